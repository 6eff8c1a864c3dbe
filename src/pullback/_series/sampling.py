"""Deterministic subsamples of rows and of trajectories."""

import numpy as np

from .._core.validation import Ints
from .time_series import TimeSeries

INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2
MIN_TRAJECTORY_ROWS = 16  # shorter trajectories are too short to analyse


def sample_rows(row_count: int, sample_size: int, offset: float = 0.0) -> Ints:
    """Return about `sample_size` ascending rows, from the golden-ratio low-discrepancy sequence.

    Unlike a fixed stride, it cannot alias with a period of the data. `offset` shifts its phase.
    """
    if sample_size >= row_count:
        return np.arange(row_count)
    phases = offset + INVERSE_GOLDEN_RATIO * np.arange(sample_size)
    rows = np.sort(((phases - np.floor(phases)) * row_count).astype(np.int64))
    return rows[rows != np.concatenate([[-1], rows[:-1]])]


def sample_trajectories(series: TimeSeries, sample_size: int) -> Ints:
    """Return the indices of up to `sample_size` trajectories, none far shorter than the median."""
    median = series.median_length
    eligible = np.flatnonzero(series.lengths >= min(median, max(median / 4, MIN_TRAJECTORY_ROWS)))
    return eligible[sample_rows(len(eligible), sample_size)]
