"""Exact and approximate distances between two leaves of a k-d tree, and their counts.

Exact distances are summed axis by axis in float64, without FMA, as in
`scipy.spatial.distance.pdist`. Euclidean distances are first approximated in float32, relative to
the midpoint of the leaf of centres. The error is bounded, so the approximate count is exact at
every radius that no distance is within that bound of.
"""

from typing import Any

import numpy as np

from ..._core.validation import Floats
from ..compile import inline_kernel
from ..simd.lanes import LANES, abs_lanes, count_le, fill_lanes, load_lanes, select_lt, store_lanes
from ..simd.lanes_32bit import add_squared_difference, count_lt, max_lt, to_32bit

METRICS = ("euclidean", "chebyshev", "cityblock")
EUCLIDEAN, CHEBYSHEV, CITYBLOCK = range(3)
ROUNDOFF = 1.1 * 2.0**-24  # of float32, with a margin for second-order terms
MAX_LENGTH = 1e150  # lengths in (1 / MAX_LENGTH, MAX_LENGTH) can be squared


def as_columns(points: Floats) -> Floats:
    """Return the transposed points, with each row padded by LANES infinities."""
    columns = np.full((points.shape[1], len(points) + LANES), np.inf)
    columns[:, :-LANES] = points.T
    return columns


@inline_kernel
def transpose_leaf(points: Floats, first: int, last: int, columns: Floats) -> None:
    """Copy `points[first:last]` to `columns`. Unused lanes are infinite, and never counted."""
    for axis in range(points.shape[1]):
        store_lanes(columns, axis * LANES, fill_lanes(np.inf))
        for i in range(first, last):
            columns[axis, i - first] = points[i, axis]


@inline_kernel
def compute_distances(columns: Floats, points: Floats, row: int, metric: int, offset: int) -> Any:
    """Return the distances from `points[row]` to the LANES points at `columns[:, offset:]`.

    Euclidean distances are squared.
    """
    axes, width = columns.shape
    row = np.uint64(row)  # type: ignore[assignment]
    result = fill_lanes(0.0)
    if metric == EUCLIDEAN:
        for axis in range(axes):
            delta = load_lanes(columns, axis * width + offset) - points[row, axis]
            result = result + delta * delta
    elif metric == CHEBYSHEV:
        for axis in range(axes):
            delta = abs_lanes(load_lanes(columns, axis * width + offset) - points[row, axis])
            result = select_lt(delta, result, result, delta)
    else:
        for axis in range(axes):
            delta = load_lanes(columns, axis * width + offset) - points[row, axis]
            result = result + abs_lanes(delta)
    return result


@inline_kernel
def count_exact_pairs(distances: Floats, rows: int, limit: float) -> Any:
    """Count, for each lane, the distances that are at most `limit`."""
    counts = fill_lanes(0)
    for j in range(rows):
        counts = count_le(counts, load_lanes(distances, j * LANES), limit)
    return to_32bit(counts)


@inline_kernel
def prepare_float32(box: Floats, limits: Floats, origins: Floats, bounds: np.ndarray) -> float:
    """Prepare the float32 approximation for the centres in `box`, and return its scale factor.

    The result is 0 if float32 is unsafe. `origins` receives LANES copies of the box's midpoint.
    An approximate squared distance below `bounds[0, k]` is certainly within `limits[k]`, and one of
    at least `bounds[1, k]` is certainly outside.
    """
    axes, extent = len(origins) // LANES, 0.0
    for axis in range(axes):
        origin = box[0, axis] / 2 + box[1, axis] / 2
        extent += max(box[1, axis] - origin, origin - box[0, axis]) ** 2
        for j in range(LANES):
            origins[j * axes + axis] = origin
    extent = np.sqrt(extent)
    size = extent + 1e-9 * np.sqrt(limits[-1])  # No bound overflows in units of `size`.
    if not 1 / MAX_LENGTH < size < MAX_LENGTH:
        return 0.0
    for k in range(len(limits)):
        radius = np.sqrt(limits[k])
        # Rounding errors scale with `extent` for a centre, and `extent + radius` for a point.
        # The differences, their sum and the bounds are also rounded, and may underflow.
        error = ROUNDOFF * (2 * extent + (axes / 2 + 4) * radius) + 1e-15 * size + 1 / MAX_LENGTH
        bounds[0, k] = (max(radius - error, 0.0) / size) ** 2
        bounds[1, k] = ((radius + error) / size) ** 2
    return 1 / size


@inline_kernel
def convert_leaf(data: Floats, start: int, origins: Floats, scale: float, out: np.ndarray) -> None:
    """Centre, scale and convert to float32 the leaf that begins at `data.flat[start]`."""
    for i in range(0, len(origins), LANES):
        centred = load_lanes(data, start + i) - load_lanes(origins, i)
        store_lanes(out, i, to_32bit(centred * scale))


@inline_kernel
def estimate_squares(columns: np.ndarray, rows: np.ndarray, axes: int, squares: np.ndarray) -> None:
    """Compute squared distances in float32. Four independent accumulators hide the FMA latency."""
    width = np.uint64(axes)
    for j in range(0, LANES, 4):
        a = b = c = d = to_32bit(fill_lanes(0.0))
        for axis in range(axes):
            column, i = load_lanes(columns, axis * LANES), np.uint64(j * axes + axis)
            a = add_squared_difference(a, column, rows[i])
            b = add_squared_difference(b, column, rows[i + width])
            c = add_squared_difference(c, column, rows[i + width + width])
            d = add_squared_difference(d, column, rows[i + width + width + width])
        store_lanes(squares, j * LANES, a)
        store_lanes(squares, (j + 1) * LANES, b)
        store_lanes(squares, (j + 2) * LANES, c)
        store_lanes(squares, (j + 3) * LANES, d)


@inline_kernel
def count_float32(squares: np.ndarray, bound: int) -> tuple[Any, Any]:
    """Return each lane's count and maximum of the `squares` below `bound`, compared as uint32."""
    one = squares.size // LANES**2  # With a literal 1, LLVM emits two instructions per sum.
    counts = max_even = max_odd = to_32bit(fill_lanes(0))
    for j in range(0, LANES, 2):
        even, odd = load_lanes(squares, j * LANES), load_lanes(squares, (j + 1) * LANES)
        counts = count_lt(count_lt(counts, even, bound, one), odd, bound, one)
        max_even, max_odd = max_lt(max_even, even, bound), max_lt(max_odd, odd, bound)
    return counts, max_lt(max_even, max_odd, bound)
