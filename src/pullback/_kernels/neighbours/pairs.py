"""Exact counts of the pairs of points within each of several radii.

Each leaf of centres, one per lane, traverses the k-d tree of points. Bounding boxes resolve most
radii for entire nodes; the radii that remain at a leaf are counted from vectors of distances.
"""

import numpy as np

from ..._core.validation import Floats, Ints
from ..._parallel.threads import raise_if_cancelled
from ..compile import compile_kernel
from ..linalg.packed_matrix import allocate_aligned_array
from ..simd.lanes import LANES, fill_lanes, load_lanes, store_lanes
from ..simd.lanes_32bit import add_uint32, any_ge, to_32bit
from .box_bounds import bound_distances, bound_distances_simd
from .kd_tree import MIN_SIMD_AXES, KDTree
from .leaf_distances import (
    EUCLIDEAN,
    compute_distances,
    convert_leaf,
    count_exact_pairs,
    count_float32,
    estimate_squares,
    prepare_float32,
    transpose_leaf,
)

MAX_DEPTH = 64
WORK_PER_CALL = 500_000  # axes plus radii, summed over pairs of leaves: 0.02 to 0.1 s


def compute_limits(radii: Floats, metric: int) -> Floats:
    """Return the kernels' thresholds: for a Euclidean radius r, the largest d with sqrt(d) <= r."""
    if metric != EUCLIDEAN:
        return radii
    with np.errstate(over="ignore", under="ignore"):
        limits = radii * radii
        while (over := np.sqrt(limits) > radii).any():
            limits[over] = np.nextafter(limits[over], 0)
        while (under := np.sqrt(np.nextafter(limits, np.inf)) <= radii).any():
            limits[under] = np.nextafter(limits[under], np.inf)
    return limits


def count_neighbours(
    centres: KDTree,
    leaves: Ints,
    tree: KDTree,
    limits: Floats,
    metric: int,
    earlier_only: bool,
    groups: Ints,
    counts: Ints,
) -> Ints:
    """Add to `counts[groups[c], k]` the points within `limits[k]` of each centre c in `leaves`.

    With `earlier_only`, `centres` must be `tree`, and each pair is counted once, for its later
    point. Returns three statistics: the pairs of leaves approximated in float32, the radii counted
    from those approximations, and the pairs of leaves measured exactly.
    """
    axes, radii = tree.points.shape[1], len(limits)
    block, origins, distances = (_make_vectors(size, np.float64) for size in (axes, axes, LANES))
    columns, rows, squares = (_make_vectors(size, np.float32) for size in (axes, axes, LANES))
    bounds, lane_counts = np.empty((2, radii), np.float32), _make_vectors(radii, np.uint32)
    node_counts, stack = np.empty(radii + 1, np.int64), np.empty((MAX_DEPTH, 3), np.int64)
    scratch = (
        (block, distances, lane_counts, node_counts, stack),
        (origins.ravel(), columns, rows.ravel(), squares, bounds),
        (squares.view(np.uint32), bounds.view(np.uint32)),
    )
    arguments, statistics = (limits, metric, earlier_only, groups, counts), np.zeros(3, np.int64)
    while len(leaves):
        raise_if_cancelled()
        leaves = leaves[_traverse_tree(centres, leaves, tree, *arguments, scratch, statistics) :]
    return statistics


def _make_vectors(count: int, dtype: type) -> np.ndarray:
    float64_count = count * LANES * np.dtype(dtype).itemsize // 8
    return allocate_aligned_array(float64_count).view(dtype).reshape(count, LANES)


@compile_kernel
def _traverse_tree(
    centres: KDTree,
    leaves: Ints,
    tree: KDTree,
    limits: Floats,
    metric: int,
    earlier_only: bool,
    groups: Ints,
    counts: Ints,
    scratch: tuple[tuple[np.ndarray, ...], ...],
    statistics: Ints,
) -> int:
    """Process `leaves` until WORK_PER_CALL is reached, and return how many were processed."""
    block, distances, lane_counts, node_counts, stack = scratch[0]
    origins, columns, rows, squares, bounds = scratch[1]
    square_bits, bound_bits = scratch[2]
    radii, axes = len(limits), len(block)
    points, _, spans, boxes = tree
    leaf_count = work = 0
    while leaf_count < len(leaves) and work < WORK_PER_CALL:
        leaf, leaf_count, work = leaves[leaf_count], leaf_count + 1, work + axes + radii
        first, last, box = centres.spans[leaf, 0], centres.spans[leaf, 1], centres.boxes[leaf]
        scale = prepare_float32(box, limits, origins, bounds) if metric == EUCLIDEAN else 0.0
        transpose_leaf(centres.points, first, last, block)
        for axis in range(axes if scale else 0):
            centred = load_lanes(block, axis * LANES) - origins[axis]
            store_lanes(columns, axis * LANES, to_32bit(centred * scale))
        for k in range(radii):
            store_lanes(lane_counts, k * LANES, to_32bit(fill_lanes(0)))
            node_counts[k] = 0  # differences between successive radii
        stack[0, 0], stack[0, 1], stack[0, 2] = 0, 0, radii
        depth = 1
        while depth:
            depth -= 1
            node, low, parent_high = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            start, end, right = spans[node, 0], spans[node, 1], spans[node, 2]
            if earlier_only and start > first:
                continue
            high = parent_high
            holds_leaf = earlier_only and end > first
            if not holds_leaf:
                if metric == EUCLIDEAN and axes >= MIN_SIMD_AXES:
                    near, far = bound_distances_simd(box, boxes, node)
                else:
                    near, far = bound_distances(box, boxes, node, axes, metric)
                while low < high and limits[low] < near:
                    low += 1
                while low < high and limits[high - 1] >= far:
                    high -= 1
                node_counts[high] += end - start
                node_counts[parent_high] -= end - start
            if low == high:
                continue
            if right:
                for child in (right, node + 1):
                    stack[depth, 0], stack[depth, 1], stack[depth, 2] = child, low, high
                    depth += 1
                continue
            work += axes + high - low
            use_float32 = scale > 0 and end - start == LANES and not holds_leaf
            is_measured = False
            if use_float32:
                convert_leaf(points, start * axes, origins, scale, rows)
                estimate_squares(columns, rows, axes, squares)
                statistics[0] += 1
            for k in range(high - 1, low - 1, -1):
                within, needs_exact = to_32bit(fill_lanes(0)), True
                if use_float32:
                    within, maximum = count_float32(square_bits, bound_bits[1, k])
                    needs_exact = any_ge(maximum, bound_bits[0, k]) and any_ge(within, 1)
                    statistics[1] += 1
                if needs_exact:
                    if not is_measured:
                        for j in range(end - start):
                            lanes = compute_distances(block, points, start + j, metric, 0)
                            store_lanes(distances, j * LANES, lanes)
                            for lane in range(j + 1 if holds_leaf else 0):
                                distances[j, lane] = np.nan
                        is_measured = True
                        statistics[2] += 1
                    within = count_exact_pairs(distances, end - start, limits[k])
                if not any_ge(within, 1):
                    break
                total = add_uint32(load_lanes(lane_counts, k * LANES), within)
                store_lanes(lane_counts, k * LANES, total)
        for lane in range(last - first):
            group, cumulative = groups[centres.order[first + lane]], 0
            for k in range(radii):
                cumulative += node_counts[k]
                counts[group, k] += cumulative + lane_counts[k, lane]
    return leaf_count
