"""Clip isolated outliers, which would otherwise dominate means and standard deviations."""

import numpy as np

from .._core.validation import Floats, Ints

TAIL_FRACTION, MIN_TAIL_ROWS = 0.002, 3  # rows in each tail that may be outliers
OUTLIER_MARGIN = 0.5  # distance beyond the other rows, as a fraction of their range


def clip_outliers(values: Floats) -> tuple[Floats, Ints]:
    """Return `values` with outliers clipped to the range of the other rows, and their rows."""
    tail_rows = max(MIN_TAIL_ROWS, int(TAIL_FRACTION * len(values)))
    if len(values) < 20 * tail_rows:
        return values, np.empty(0, np.int64)
    ranks = [tail_rows, len(values) - 1 - tail_rows]
    low, high = np.partition(values, ranks, axis=0)[ranks]
    margin = np.where(high > low, OUTLIER_MARGIN * high - OUTLIER_MARGIN * low, np.inf)
    is_outlier = (values < low - margin) | (values > high + margin)
    rows = np.flatnonzero(is_outlier.any(axis=1))
    return np.where(is_outlier, np.clip(values, low, high), values) if len(rows) else values, rows
