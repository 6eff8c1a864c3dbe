"""The range and maximum derivative of each activation function, and what follows from them."""

import numpy as np

from ..._core.validation import Floats

RELU_EXPANSION = 100.0  # times the state scale: ReLU units can have other responses at any scale
MAX_DERIVATIVES = {"tanh": 1.0, "identity": 1.0, "relu": 1.0, "sigmoid": 0.25}
RANGES = {"tanh": (-1.0, 1.0), "sigmoid": (0.0, 1.0)}


def get_initial_range(activation: str) -> Floats:
    """Return the lower and upper limits of a unit's initial state, with shape (2, 1)."""
    return np.array([[0.0 if activation in ("relu", "sigmoid") else -1.0], [1.0]])


def estimate_input_scale(u: Floats, W_in: Floats, bias: Floats) -> float:
    """Return the largest term that the input or the bias adds to a unit, and at least 1."""
    return float(max(np.abs(u).max(initial=0) * np.abs(W_in).max(initial=0), np.abs(bias).max(), 1))


def compute_saturation(activation: str, states: Floats) -> float | None:
    """Return the fraction of `states` at the limits of `activation`, or None if it is unbounded."""
    if activation not in RANGES:
        return None
    low, high = RANGES[activation]
    return float(np.mean(np.minimum(states - low, high - states) < 0.005 * (high - low)))
