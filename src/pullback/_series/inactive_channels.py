"""Find inactive channels: those that are constant, or only noise."""

import numpy as np

from .._core.validation import Floats
from .standardisation import Standardiser

MIN_ROWS = 200  # with fewer, correlations are too uncertain
MIN_SMOOTH_CORRELATION = 0.8  # between successive samples
MAX_R_SQUARED = 0.25  # of a prediction from the channel's own past
MAX_CORRELATION = 0.1  # with another channel's increments
MIN_KURTOSIS, MAX_KURTOSIS = 2, 6  # Gaussian noise has 3; random inputs less, and pulses more
MAX_LAG = 3
SAMPLE_ROWS = 32_000


def find_inactive_channels(values: Floats) -> dict[int, str]:
    """Return the reason to leave out each inactive column, by its index.

    A channel is left out if it is constant, or if it is only noise beside a smooth signal, as an
    unconnected converter is: neither its own past nor another channel predicts it. Every test is
    on standardised values, so units have no effect.
    """
    constant = (values == values[0]).all(axis=0)
    reasons = {int(column): "it is constant" for column in np.flatnonzero(constant)}
    varying = np.flatnonzero(~constant)
    if len(varying) < 2 or len(values) < MIN_ROWS:
        return reasons
    scores = Standardiser.fit_transform(values[:, varying])[1]
    correlations = np.einsum("ij,ij->j", scores[1:], scores[:-1]) / len(scores)
    if correlations.max() <= MIN_SMOOTH_CORRELATION:
        return reasons
    candidates = np.flatnonzero(correlations**2 < MAX_R_SQUARED)
    for index in candidates[~_find_correlated_channels(scores[:SAMPLE_ROWS], candidates)]:
        channel = scores[:, index]
        kurtosis = np.mean((channel * channel) ** 2)
        if MIN_KURTOSIS < kurtosis < MAX_KURTOSIS and not _is_predictable(channel):
            cause = "noise that neither its own past nor another channel predicts"
            reasons[int(varying[index])] = f"it is a dead channel: {cause}"
    return reasons


def _find_correlated_channels(scores: Floats, candidates: np.ndarray) -> np.ndarray:
    """Mark the candidates that correlate with the increments of another channel at a short lag."""
    is_related = np.zeros(len(candidates), bool)
    if not len(candidates):
        return is_related
    increments = np.diff(scores, axis=0)
    increments /= np.linalg.norm(increments, axis=0).clip(1e-300)
    threshold = max(MAX_CORRELATION, 4 / np.sqrt(len(scores)))
    inner = scores[MAX_LAG : -MAX_LAG - 1, candidates]
    inner = inner / np.linalg.norm(inner, axis=0).clip(1e-300)
    for offset in range(2 * MAX_LAG + 1):
        correlations = inner.T @ increments[offset : offset + len(inner)]
        correlations[np.arange(len(candidates)), candidates] = 0
        is_related |= np.abs(correlations).max(axis=1) > threshold
    return is_related


def _is_predictable(channel: Floats) -> bool:
    """Whether nearest neighbours in a delay embedding predict it, as they do a chaotic map."""
    from scipy.spatial import KDTree

    start = max(0, (len(channel) - SAMPLE_ROWS // 8) // 2)
    windows = np.lib.stride_tricks.sliding_window_view(channel[start : start + SAMPLE_ROWS // 8], 5)
    # For noise, the correlation with a neighbour's next value is 0; otherwise it is R squared.
    for dimension in 1, 2, 4:
        past, future = windows[:, -1 - dimension : -1], windows[:, -1]
        pairs = KDTree(past).query(past, 2)[1]
        neighbours = np.where(pairs[:, 0] == np.arange(len(past)), pairs[:, 1], pairs[:, 0])
        if np.mean((future - future[neighbours]) ** 2) <= 2 * (1 - MAX_R_SQUARED) * future.var():
            return True
    return False
