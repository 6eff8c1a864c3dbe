"""Counts of the pairs of points inside a Theiler window, which the correlation sum excludes."""

import numpy as np

from ..._core.validation import Floats, Ints
from ..compile import compile_kernel
from ..simd.lanes import LANES, select_lt, store_lanes, sum_lanes
from .leaf_distances import compute_distances

TABLE_SIZE, BIN_SHIFT = 2048, 47  # Floats with equal higher bits share a bin: 32 per octave.


def build_limit_table(limits: Floats) -> Ints:
    """Return the number of `limits` below each bin, descending from the largest limit's bin."""
    bins = (np.abs(limits[-1:]).view(np.int64) >> BIN_SHIFT) - np.arange(TABLE_SIZE)
    bins[-1] = 0  # The last bin holds all smaller values.
    return np.searchsorted(limits, (np.maximum(bins, 0) << BIN_SHIFT).view(np.float64))


@compile_kernel
def count_in_window(
    points: Floats,
    columns: Floats,
    rows: Ints,
    lags: tuple[int, int],
    limits: Floats,
    table: Ints,
    metric: int,
    groups: Ints,
    point_groups: Ints,
    shells: Ints,
) -> None:
    """Count the points `lags[0]` to `lags[1]` rows after each centre `points[rows[c]]`.

    Each point increments `shells[groups[c], k]` for the smallest `limits[k]` that contains it. If
    `point_groups` is not empty, it holds the group of every point, and a pair is counted for the
    groups of both points. `columns` is `as_columns(points)`, and `table` is
    `build_limit_table(limits)`.
    """
    distances, max_limit = np.empty(lags[1] - lags[0] + 1 + LANES), limits[-1]
    bits, indices = distances.view(np.int64), np.empty(len(distances), np.uint64)
    distances[0] = abs(max_limit)
    top_bin = bits[0] >> BIN_SHIFT
    for c in range(len(rows)):
        start, group = max(0, rows[c] + lags[0]), np.uint64(groups[c])
        size = max(min(len(points), rows[c] + lags[1] + 1) - start, 0)
        near_count = np.uint64(0)
        for j in range(0, size, LANES):
            lanes = compute_distances(columns, points, rows[c], metric, start + j)
            if sum_lanes(select_lt(max_limit, lanes, 0.0, 1.0)):
                store_lanes(distances, j, lanes)
                for i in range(np.uint64(j), np.uint64(min(j + LANES, size))):
                    indices[near_count] = i
                    near_count += np.uint64(distances[i] <= max_limit)
        for n in range(near_count):
            i = indices[n]
            k = np.uint64(table[np.uint64(min(top_bin - (bits[i] >> BIN_SHIFT), TABLE_SIZE - 1))])
            k += np.uint64(limits[k] < distances[i])  # The usual single step needs no branch.
            while limits[k] < distances[i]:
                k += np.uint64(1)
            shells[group, k] += 1
            if len(point_groups):
                shells[np.uint64(point_groups[np.uint64(start) + i]), k] += 1
