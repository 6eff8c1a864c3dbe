"""Assignment of points to the boxes of a grid, for box counting."""

import numpy as np
from numpy.typing import NDArray

from ..._core.validation import Floats, Ints
from ..compile import compile_kernel

HASH_MULTIPLIER = 0x9E3779B97F4A7C15


@compile_kernel
def fill_boxes(
    columns: Floats,
    side: float,
    shifts: Floats,
    blocks: Ints,
    slots: NDArray[np.int32],
    keys: NDArray[np.uint64],
    box: Ints,
    counts: Ints,
    visits: Ints,
    last_block: Ints,
) -> int:
    """Index the boxes `floor(columns * side + shifts)` by first visit, and return their count.

    Point i is in `box[i]`. Box b contains `counts[b]` points, from `visits[b]` of the ascending
    time `blocks`, of which `last_block[b]` is the last. Boxes are identified by a 64-bit hash.
    `slots` is the hash table: zeros, with a length that is a power of two above the number of
    boxes.
    """
    size, mask = len(keys), np.uint64(len(slots) - 1)
    for i in range(size):
        keys[i] = 0
    for axis in range(len(columns)):
        for i in range(size):
            coordinate = np.uint64(columns[axis, i] * side + shifts[axis])
            key = (keys[i] + coordinate) * np.uint64(HASH_MULTIPLIER)
            keys[i] = key ^ (key >> np.uint64(29))
    box_count = 0
    for i in range(size):
        key = keys[i]
        slot = key & mask
        while slots[slot] and keys[np.uint64(slots[slot] - 1)] != key:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            keys[box_count] = key  # Keys up to i are no longer needed.
            counts[box_count], visits[box_count], last_block[box_count] = 0, 0, -1
            box_count += 1
            slots[slot] = box_count
        box[i] = index = np.uint64(slots[slot] - 1)
        counts[index] += 1
        visits[index] += last_block[index] != blocks[i]
        last_block[index] = blocks[i]
    return box_count


@compile_kernel
def sum_by_block(
    terms: Floats, box: Ints, counts: Ints, visits: Ints, starts: Ints, sums: Floats
) -> None:
    """Accumulate sums over each time block b, the points from `starts[b]` to `starts[b + 1]`.

    A point in a box of n points adds `terms[k, n - 1]` to `sums[k, b]`. The last three rows receive
    the number of points in boxes visited by one block, the number of such boxes, and the number of
    boxes visited by two blocks.
    """
    for b in range(len(starts) - 1):
        start, end = np.uint64(starts[b]), np.uint64(starts[b + 1])
        for k in range(len(terms)):
            total = 0.0
            for i in range(start, end):
                total += terms[k, np.uint64(counts[np.uint64(box[i])] - 1)]
            sums[k, b] = total
        isolated = once = twice = 0.0
        for i in range(start, end):
            visit_count, weight = visits[np.uint64(box[i])], 1 / counts[np.uint64(box[i])]
            isolated += visit_count == 1
            once, twice = once + (visit_count == 1) * weight, twice + (visit_count == 2) * weight
        k = len(terms)
        sums[k, b], sums[k + 1, b], sums[k + 2, b] = isolated, once, twice
