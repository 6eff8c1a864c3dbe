"""Bounds on the distance between points in two bounding boxes; squared, if Euclidean.

Rounding is monotonic, so bounds summed in the order of the exact distances need no tolerance.
"""

import numpy as np

from ..._core.validation import Floats
from ..compile import inline_kernel
from ..simd.lanes import LANES, fill_lanes, load_lanes, select_lt, sum_lanes
from .leaf_distances import CHEBYSHEV, EUCLIDEAN

MAX_FLOAT = np.finfo(np.float64).max


@inline_kernel
def bound_distances(
    box: Floats, boxes: Floats, node: int, axes: int, metric: int
) -> tuple[float, float]:
    """Return the minimum and maximum distance between `box` and `boxes[node]`."""
    near = far = 0.0
    j = np.uint64(node)
    for axis in range(axes):
        above, below = box[0, axis] - boxes[j, 1, axis], boxes[j, 0, axis] - box[1, axis]
        gap, span = max(max(above, below), 0.0), -min(above, below)
        if metric == EUCLIDEAN:
            near, far = near + gap * gap, far + span * span
        elif metric == CHEBYSHEV:
            near, far = max(near, gap), max(far, span)
        else:
            near, far = near + gap, far + span
    return near, far


@inline_kernel
def bound_distances_simd(box: Floats, boxes: Floats, node: int) -> tuple[float, float]:
    """Like `bound_distances` for the Euclidean metric, vectorised over the axes."""
    width = box.shape[1]
    near = far = fill_lanes(0.0)
    for axis in range(0, width, LANES):
        above = load_lanes(box, axis) - load_lanes(boxes, (2 * node + 1) * width + axis)
        below = load_lanes(boxes, 2 * node * width + axis) - load_lanes(box, width + axis)
        gap, span = select_lt(below, above, above, below), select_lt(above, below, above, below)
        gap = select_lt(0.0, gap, gap, 0.0)
        near, far = near + gap * gap, far + span * span
    margin = width * 2.0**-51  # The summation order differs from that of the distances.
    return min(sum_lanes(near), MAX_FLOAT) * (1 - margin), sum_lanes(far) * (1 + margin)
