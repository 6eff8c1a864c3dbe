"""Matrices packed for products with a few vectors at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.validation import Floats, Ints
from ..compile import HAS_AVX512, inline_allocating_kernel, inline_kernel
from ..simd.lanes import (
    LANES,
    fill_lanes,
    gather_lanes,
    load_lanes,
    mul_add,
    pad_to_lanes,
    scatter_lanes,
    store_lanes,
    sum_lanes,
)

GROUP_SIZE = 4  # vectors that share each weight load, with independent accumulators
COLUMN_BLOCK = 64  # columns per block, so that the operands stay in the L1 cache
MAX_SPARSE_DENSITY = 0.2  # the dense and sparse layouts take equal time at this density


class PackedMatrix(NamedTuple):
    """Panels of LANES rows, each stored column by column.

    A sparse matrix has its rows sorted by length, and a panel is as wide as its longest row
    (the SELL-C-sigma layout of Kreutzer et al. 2014), so the inner loop has no branches.
    """

    values: Floats
    starts: Ints  # offset of each panel in `values`, then the total length
    columns: NDArray[np.unsignedinteger]  # column index of each value; empty if dense
    rows: NDArray[np.unsignedinteger]  # row index of each lane of each panel; empty if dense


def pack_matrix(matrix: Any) -> PackedMatrix:
    """Pack a NumPy array or a SciPy CSR array, in the layout that is faster at its density."""
    rows, width = matrix.shape
    is_dense = isinstance(matrix, np.ndarray)
    nonzero_count = np.count_nonzero(matrix) if is_dense else matrix.count_nonzero()
    if 0 < nonzero_count < MAX_SPARSE_DENSITY * rows * (width - LANES):
        from scipy.sparse import csr_array

        return _pack_sparse(csr_array(matrix))
    stored_width = width if nonzero_count else 0
    starts = np.arange(0, pad_to_lanes(rows) + 1, LANES, dtype=np.int64) * stored_width
    values = allocate_aligned_array(starts[-1])
    if nonzero_count:
        padded = np.zeros((pad_to_lanes(rows), width))
        padded[:rows] = matrix if is_dense else matrix.toarray()
        values[:] = padded.reshape(-1, LANES, width).transpose(0, 2, 1).ravel()
    return PackedMatrix(values, starts, np.empty(0, np.uint16), np.empty(0, np.uint16))


def _pack_sparse(matrix: Any) -> PackedMatrix:
    """Pack a CSR array, with 16-bit indices if they suffice, to save memory bandwidth."""
    lengths = np.zeros(pad_to_lanes(matrix.shape[0]), np.int64)
    lengths[: matrix.shape[0]] = np.diff(matrix.indptr)
    rows = np.argsort(-lengths, kind="stable")
    starts = np.concatenate([[0], np.cumsum(lengths[rows[::LANES]]) * LANES])
    row_ids = np.repeat(np.arange(len(lengths)), lengths)
    panel, lane = np.divmod(np.argsort(rows)[row_ids], LANES)
    offsets = starts[panel] + (np.arange(len(row_ids)) - matrix.indptr[row_ids]) * LANES + lane
    dtype = np.uint16 if max(len(lengths), matrix.shape[1]) <= 2**16 else np.uint32
    values, columns = allocate_aligned_array(starts[-1]), np.zeros(starts[-1], dtype)
    values[offsets], columns[offsets] = matrix.data, matrix.indices
    return PackedMatrix(values, starts, columns, rows.astype(dtype))


def allocate_aligned_array(size: int) -> Floats:
    """Allocate zeros aligned to a cache line, so that no vector load crosses a line boundary."""
    buffer = np.zeros(size + 8)
    start = -np.int64(buffer.ctypes.data) % 64 // 8
    return buffer[start : start + size]


make_scratch = inline_allocating_kernel(allocate_aligned_array)  # for calls from kernels


def pad_rows(vectors: Floats) -> Floats:
    """Return an aligned copy whose rows are zero-padded to a multiple of LANES."""
    count, size = vectors.shape
    padded = allocate_aligned_array(count * pad_to_lanes(size)).reshape(count, pad_to_lanes(size))
    padded[:, :size] = vectors
    return padded


@inline_kernel
def add_product(matrix: PackedMatrix, vectors: Floats, out: Floats, reverse: bool) -> None:
    """Compute `out[b] += matrix @ vectors[b]`. Each result is independent of the other vectors.

    Alternating `reverse` between calls makes each product begin with the rows that are still
    cached.
    """
    values, starts, columns, rows = matrix
    if not len(rows):
        width = starts[1] // LANES if len(values) else 0
        add_dense_product(values, 0, width, vectors, 0, out, reverse)
        return
    for panel in range(len(starts) - 1):
        for b in range(len(vectors)):
            base = b * out.shape[1]
            result = gather_lanes(out, base, rows, panel * LANES)
            for offset in range(starts[panel], starts[panel + 1], LANES):
                operand = gather_lanes(vectors, b * vectors.shape[1], columns, offset)
                result = mul_add(load_lanes(values, offset), operand, result)
            scatter_lanes(out, base, rows, panel * LANES, result)


@inline_kernel
def add_dense_product(
    values: Floats, start: int, width: int, x: Floats, first: int, out: Floats, reverse: bool
) -> None:
    """Compute `out[b] += M @ x[first + b]`; M has `width` columns and begins at `values[start]`."""
    count, rows = out.shape
    grouped_count = count // GROUP_SIZE * GROUP_SIZE if HAS_AVX512 else 0
    for offset in range(0, rows, LANES):
        top = rows - LANES - offset if reverse else offset
        panel = start + top * width
        for left in range(0, width, COLUMN_BLOCK):
            columns = range(np.uint64(left), np.uint64(min(left + COLUMN_BLOCK, width)))
            for b in range(0, grouped_count, GROUP_SIZE):
                i, n = top + b * rows, first + b
                p, q = load_lanes(out, i), load_lanes(out, i + rows)
                r, s = load_lanes(out, i + 2 * rows), load_lanes(out, i + 3 * rows)
                for j in columns:
                    column = load_lanes(values, panel + np.int64(j) * LANES)
                    p, q = mul_add(column, x[n, j], p), mul_add(column, x[n + 1, j], q)
                    r, s = mul_add(column, x[n + 2, j], r), mul_add(column, x[n + 3, j], s)
                store_lanes(out, i, p)
                store_lanes(out, i + rows, q)
                store_lanes(out, i + 2 * rows, r)
                store_lanes(out, i + 3 * rows, s)
            for b in range(grouped_count, count):
                p = load_lanes(out, top + b * rows)
                for j in columns:
                    p = mul_add(load_lanes(values, panel + np.int64(j) * LANES), x[first + b, j], p)
                store_lanes(out, top + b * rows, p)


@inline_kernel
def add_dot_products(rows: Floats, vectors: Floats, out: Floats) -> None:
    """Compute `out[b, i] += rows[i] @ vectors[b]`, for a few padded rows."""
    width = rows.shape[1]
    for b in range(len(vectors)):
        for i in range(len(rows)):
            sums = fill_lanes(0.0)
            for j in range(0, width, LANES):
                weights = load_lanes(rows, i * width + j)
                sums = mul_add(weights, load_lanes(vectors, b * width + j), sums)
            out[b, i] += sum_lanes(sums)


@inline_kernel
def fill_zeros(array: Floats) -> None:
    """Set `array[:] = 0`; its size must be a multiple of LANES."""
    for offset in range(0, array.size, LANES):
        store_lanes(array, offset, fill_lanes(0.0))


@inline_kernel
def copy_flat(source: Floats, start: int, target: Floats, offset: int, size: int) -> None:
    """Copy `size` values by flat offsets, avoiding the atomic reference count of a slice."""
    simd_size = size // LANES * LANES
    for j in range(0, simd_size, LANES):
        store_lanes(target, offset + j, load_lanes(source, start + j))
    for j in range(simd_size, size):
        target.flat[offset + j] = source.flat[start + j]
