"""Numba kernels on plain arrays. Callers validate arguments; kernels do not."""
