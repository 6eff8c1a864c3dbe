"""Least-squares slopes over many index ranges of one curve."""

import numpy as np

from ..._core.validation import Floats
from ..compile import compile_kernel


def compute_slope_weights(x: Floats, ranges: Floats) -> Floats:
    """Return weights w such that w @ y is the slope of y on x, for each (first, last) range.

    Indices may be fractional: the point just outside the range then has a fractional weight.
    """
    weights = np.zeros((len(ranges), len(x)))
    _fill_weights(x, np.ascontiguousarray(ranges, np.float64), weights)
    return weights


@compile_kernel
def _fill_weights(x: Floats, ranges: Floats, weights: Floats) -> None:
    for row in range(len(ranges)):
        first, last = ranges[row, 0], ranges[row, 1]
        start, end = np.uint64(first), np.uint64(np.ceil(last) + 1)
        count = sums = squares = 0.0
        for k in range(start, end):
            w = 1 + (k - first if k < first else last - k if k > last else 0.0)
            weights[row, k], offset = w, x[k] - x[start]
            count, sums, squares = count + w, sums + w * offset, squares + w * offset**2
        mean, scale = x[start] + sums / count, 1 / (squares - sums**2 / count)
        for k in range(start, end):
            weights[row, k] *= (x[k] - mean) * scale
