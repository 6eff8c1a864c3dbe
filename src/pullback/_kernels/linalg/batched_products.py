"""Matrix products with LANES vectors at once: row j holds coordinate j of each, one per lane.

Each weight is read once for the whole batch, and a sparse matrix needs no gather. Terms are added
in the order of `packed_matrix.add_product`, so the results are bit-identical.
"""

import numpy as np

from ..._core.validation import Floats
from ..compile import HAS_AVX512, compile_kernel, inline_kernel
from ..simd.lanes import LANES, fill_lanes, load_lanes, mul_add, store_lanes
from .packed_matrix import COLUMN_BLOCK, GROUP_SIZE, PackedMatrix


@compile_kernel
def add_batched_product(matrix: PackedMatrix, vectors: Floats, out: Floats, count: int) -> None:
    """Compute `out += matrix @ vectors` for a matrix of `count` rows; `out` has padded rows."""
    values, starts, columns, rows = matrix
    if len(rows):
        for first in range(0, len(rows), 2):
            panel, lane = divmod(first, LANES)
            offset_a, offset_b = rows[first] * LANES, rows[first + 1] * LANES
            a, b = load_lanes(out, offset_a), load_lanes(out, offset_b)
            for entry in range(starts[panel] + lane, starts[panel + 1], LANES):
                k, k_next = np.uint64(entry), np.uint64(entry + 1)
                a = mul_add(values[k], load_lanes(vectors, columns[k] * LANES), a)
                b = mul_add(values[k_next], load_lanes(vectors, columns[k_next] * LANES), b)
            store_lanes(out, offset_a, a)
            store_lanes(out, offset_b, b)
        return
    width = starts[1] // LANES if len(values) else 0
    grouped_count = count // GROUP_SIZE * GROUP_SIZE if HAS_AVX512 else 0
    for left in range(0, width, COLUMN_BLOCK):
        offsets = range(left * LANES, min(left + COLUMN_BLOCK, width) * LANES, LANES)
        for first in range(0, grouped_count, GROUP_SIZE):
            panel, lane = divmod(first, LANES)
            i, start = first * LANES, starts[panel] + lane
            a, b = load_lanes(out, i), load_lanes(out, i + LANES)
            c, d = load_lanes(out, i + 2 * LANES), load_lanes(out, i + 3 * LANES)
            for j in offsets:
                x = load_lanes(vectors, j)
                a = mul_add(values[np.uint64(start + j)], x, a)
                b = mul_add(values[np.uint64(start + j + 1)], x, b)
                c = mul_add(values[np.uint64(start + j + 2)], x, c)
                d = mul_add(values[np.uint64(start + j + 3)], x, d)
            store_lanes(out, i, a)
            store_lanes(out, i + LANES, b)
            store_lanes(out, i + 2 * LANES, c)
            store_lanes(out, i + 3 * LANES, d)
        for row in range(grouped_count, count):
            a, start = load_lanes(out, row * LANES), starts[row // LANES] + row % LANES
            for j in offsets:
                a = mul_add(values[np.uint64(start + j)], load_lanes(vectors, j), a)
            store_lanes(out, row * LANES, a)


@inline_kernel
def add_batched_dot_products(rows: Floats, vectors: Floats, out: Floats, partial: Floats) -> None:
    """Compute `out[i] += rows[i] @ vectors`, in the summation order of `add_dot_products`.

    `partial` is a (LANES, LANES) workspace for the partial sums.
    """
    for i in range(len(rows)):
        for lane in range(LANES):
            sums = fill_lanes(0.0)
            for j in range(lane, rows.shape[1], LANES):
                sums = mul_add(rows[i, j], load_lanes(vectors, j * LANES), sums)
            store_lanes(partial, lane * LANES, sums)
        half = partial.size // 2
        while half >= LANES:
            for k in range(0, half, LANES):
                store_lanes(partial, k, load_lanes(partial, k) + load_lanes(partial, k + half))
            half //= 2
        store_lanes(out, i * LANES, load_lanes(out, i * LANES) + load_lanes(partial, 0))
