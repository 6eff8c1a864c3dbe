"""Stability analyses of a `System`: Lyapunov exponents, echo states and periodic orbits."""
