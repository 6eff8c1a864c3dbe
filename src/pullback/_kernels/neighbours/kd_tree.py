"""A k-d tree with one SIMD vector of points in each leaf."""

from typing import NamedTuple

import numpy as np

from ..._core.validation import Floats, Ints
from ..compile import compile_kernel, inline_kernel
from ..simd.lanes import LANES, pad_to_lanes

MIN_SIMD_AXES = 8  # dimension from which bounding boxes are processed as SIMD vectors


class KDTree(NamedTuple):
    """Nodes are in preorder: node 0 is the root, and a node's left child is the next node."""

    points: Floats  # in the order of the leaves
    order: Ints  # the index of each point in the caller's array
    spans: Ints  # each node's first point, end point, and right child (0 for a leaf)
    boxes: Floats  # each node's minimum and maximum coordinates; padded from MIN_SIMD_AXES


def build_tree(points: Floats) -> KDTree:
    """Split the points along their widest axis until each leaf has at most LANES."""
    nodes, axes = 2 * -(-len(points) // LANES) - 1, points.shape[1]
    tree = KDTree(
        points.copy(),
        np.arange(len(points), dtype=np.int64),
        np.zeros((nodes, 3), np.int64),
        np.zeros((nodes, 2, pad_to_lanes(axes) if axes >= MIN_SIMD_AXES else axes)),
    )
    _split_nodes(tree, np.empty(len(points)))
    np.take(points, tree.order, axis=0, out=tree.points, mode="clip")
    _fit_boxes(tree)
    return tree


@compile_kernel
def _split_nodes(tree: KDTree, keys: Floats) -> None:
    points, order, spans, _ = tree
    spans[0, 1] = len(points)
    for node in range(len(spans)):
        start, end = spans[node, 0], spans[node, 1]
        left_leaves = (end - start + LANES - 1) // LANES // 2
        if left_leaves == 0:
            continue
        axis = _find_widest_axis(points, order, start, end)
        for i in range(start, end):
            keys[i] = points[order[i], axis]
        middle = start + left_leaves * LANES
        _select_kth(keys, order, start, end, middle)
        right = node + 2 * left_leaves
        spans[node, 2] = right
        spans[node + 1, 0], spans[node + 1, 1] = start, middle
        spans[right, 0], spans[right, 1] = middle, end


@inline_kernel
def _find_widest_axis(points: Floats, order: Ints, start: int, end: int) -> int:
    """Estimate the widest axis from a sample: the choice affects only speed."""
    stride = max(1, (end - start) // 24)
    widest, max_range = 0, -1.0
    for axis in range(points.shape[1]):
        low, high = np.inf, -np.inf
        for i in range(start, end, stride):
            value = points[order[i], axis]
            low, high = min(low, value), max(high, value)
        if high - low > max_range:
            widest, max_range = axis, high - low
    return widest


@inline_kernel
def _select_kth(keys: Floats, order: Ints, start: int, end: int, middle: int) -> None:
    """Quickselect: no key before `middle` exceeds any key from there on."""
    while start < middle < end:
        # Pseudo-random pivots avoid the worst case on periodic data.
        pivot = keys[start + (start * 7919 + end * 104729 + 15485863) % (end - start)]
        below = _split_keys(keys, order, start, end, pivot, False)
        if middle <= below:
            end = below
        elif below > start:
            start = below
        else:
            start = _split_keys(keys, order, start, end, pivot, True)


@inline_kernel
def _split_keys(keys: Floats, order: Ints, start: int, end: int, pivot: float, ties: bool) -> int:
    """Move keys below `pivot` (or equal to it, if `ties`) to the front, without branches."""
    front = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(end)):
        key, row = keys[i], order[i]
        keys[i], order[i] = keys[front], order[front]
        keys[front], order[front] = key, row
        front += np.uint64((key < pivot) | (ties & (key == pivot)))
    return np.int64(front)  # type: ignore[return-value]


@compile_kernel
def _fit_boxes(tree: KDTree) -> None:
    points, _, spans, boxes = tree
    for node in range(len(spans) - 1, -1, -1):
        right = spans[node, 2]
        for axis in range(points.shape[1]):
            if right:
                low = min(boxes[node + 1, 0, axis], boxes[right, 0, axis])
                high = max(boxes[node + 1, 1, axis], boxes[right, 1, axis])
            else:
                low, high = np.inf, -np.inf
                for i in range(spans[node, 0], spans[node, 1]):
                    low, high = min(low, points[i, axis]), max(high, points[i, axis])
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
