"""The time separation between points and their nearest neighbours, for stationarity tests."""

import numpy as np

from ..._core.validation import Floats, Ints
from ..compile import compile_kernel
from ..simd.lanes import LANES, abs_lanes, fill_lanes, load_lanes, select_lt, store_lanes, sum_lanes
from .box_bounds import bound_distances
from .kd_tree import build_tree
from .leaf_distances import EUCLIDEAN, as_columns, compute_distances


def compute_time_separations(
    points: Floats, rows: Ints, times: Ints, theiler: int, min_square: float
) -> tuple[Floats, Ints]:
    """Return each point's relative time separation, and the index of its nearest neighbour.

    The separation is the mean absolute difference in `times` from the point's neighbours, divided
    by that from all points. Only points whose `rows` differ by more than `theiler` count. The
    neighbours are the four nearest of those, including ties, and any whose squared distance is at
    most `min_square`. The index is an entry of `rows`.
    """
    tree = build_tree(points)
    boxes = tree.boxes[tree.spans[:, 2] == 0]
    columns = as_columns(tree.points)
    time_axes = as_columns(np.column_stack([rows, times])[tree.order].astype(np.float64))
    out, distances = np.empty_like(time_axes), np.empty((len(points), LANES))
    _scan_leaves(tree.points, columns, boxes, time_axes, theiler, min_square, distances, out)
    out[:, tree.order] = out[:, :-LANES].copy()
    return out[0, :-LANES], out[1, :-LANES].astype(np.int64)


@compile_kernel
def _scan_leaves(
    points: Floats,
    columns: Floats,
    boxes: Floats,
    times: Floats,
    theiler: int,
    min_square: float,
    distances: Floats,
    out: Floats,
) -> None:
    (size, axes), width = points.shape, times.shape[1]
    for leaf in range(len(boxes)):
        first, box = leaf * LANES, boxes[leaf]
        rows, t = load_lanes(times, first), load_lanes(times, width + first)
        sums = count = fill_lanes(0.0)
        for j in range(size):
            allowed = select_lt(theiler, abs_lanes(rows - times[0, j]), 1.0, 0.0)
            sums, count = sums + allowed * abs_lanes(t - times[1, j]), count + allowed
        baseline = sums / count
        a = b = c = d = radius = fill_lanes(1e300)  # the four smallest distances, ascending
        sums = count = nearest = fill_lanes(0.0)
        # The first pass over the leaves finds the radius; the second accumulates points within it.
        for visit in range(2 * len(boxes)):
            other = (leaf + visit) % len(boxes)
            box_distance = bound_distances(box, boxes, other, axes, EUCLIDEAN)[0]
            if not sum_lanes(select_lt(radius, box_distance, 0.0, 1.0)):
                continue
            for j in range(other * LANES, min((other + 1) * LANES, size)):
                if visit < len(boxes):
                    new = compute_distances(columns, points, j, EUCLIDEAN, first)
                    new = select_lt(theiler, abs_lanes(rows - times[0, j]), new, np.inf)
                    store_lanes(distances, j * LANES, new)
                    a, new = select_lt(new, a, new, a), select_lt(a, new, new, a)
                    b, new = select_lt(new, b, new, b), select_lt(b, new, new, b)
                    c, new = select_lt(new, c, new, c), select_lt(c, new, new, c)
                    d = select_lt(new, d, new, d)
                else:
                    new = load_lanes(distances, j * LANES)
                    sums = select_lt(radius, new, sums, sums + abs_lanes(t - times[1, j]))
                    count = select_lt(radius, new, count, count + 1.0)
                    nearest = select_lt(a, new, nearest, times[0, j])
            radius = select_lt(d, min_square, min_square, d)
        store_lanes(out, first, sums / count / baseline)
        store_lanes(out, width + first, nearest)
