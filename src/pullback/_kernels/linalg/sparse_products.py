"""Products of a sparse matrix with up to TILE_SIZE vectors at once.

The vectors are transposed so that row j holds coordinate j of each, and one load replaces a gather
for each vector. Terms are added in the order of `packed_matrix.add_product`, so the results are
bit-identical.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..._core.validation import Floats
from ..compile import compile_kernel, inline_allocating_kernel, inline_kernel
from ..simd.lanes import INT32, LANES, Lanes, emit_address, make_shuffle_mask, mul_add
from ..simd.transpose import TILE_ROW, TILE_SIZE, transpose_tile
from .packed_matrix import PackedMatrix, add_product, make_scratch

_ROWS = LANES // TILE_SIZE  # matrix rows per SIMD vector
_MIN_VECTORS = 3  # with fewer, the transposition costs more than it saves


@inline_allocating_kernel
def allocate_tiles(matrix: PackedMatrix) -> Floats:
    """Allocate the `tiles` workspace of `add_square_product`."""
    return make_scratch(2 * len(matrix.rows) * TILE_SIZE).reshape((2, len(matrix.rows), TILE_SIZE))


@inline_kernel
def add_square_product(
    matrix: PackedMatrix, vectors: Floats, out: Floats, reverse: bool, tiles: Floats
) -> None:
    """Like `add_product`, for a square matrix; tile the vectors if that is faster."""
    if len(matrix.rows) and len(vectors) >= _MIN_VECTORS:
        _add_sparse_product(matrix, vectors, out, tiles[0], tiles[1])
    else:
        add_product(matrix, vectors, out, reverse)


@compile_kernel
def _add_sparse_product(
    matrix: PackedMatrix, vectors: Floats, out: Floats, inputs: Floats, sums: Floats
) -> None:
    values, starts, columns, rows = matrix
    width = vectors.shape[1]
    for first in range(0, len(vectors), TILE_SIZE):
        count, start = min(TILE_SIZE, len(vectors) - first), first * width
        for j in range(0, width, TILE_SIZE):
            tile = (j * TILE_SIZE, TILE_SIZE, TILE_SIZE)
            transpose_tile(vectors, (start + j, width, count), inputs, tile)
            transpose_tile(out, (start + j, width, count), sums, tile)
        for lane in range(0, width, 2 * _ROWS):
            a, b = _gather_rows(sums, rows, lane), _gather_rows(sums, rows, lane + _ROWS)
            panel = lane // LANES
            for k in range(starts[panel] + lane % LANES, starts[panel + 1], LANES):
                a = mul_add(_load_tiled_lanes(values, k), _gather_rows(inputs, columns, k), a)
                weights = _load_tiled_lanes(values, k + _ROWS)
                b = mul_add(weights, _gather_rows(inputs, columns, k + _ROWS), b)
            _scatter_rows(sums, rows, lane, a)
            _scatter_rows(sums, rows, lane + _ROWS, b)
        for j in range(0, width, TILE_SIZE):
            tile = (j * TILE_SIZE, TILE_SIZE, TILE_SIZE)
            transpose_tile(sums, tile, out, (start + j, width, count))


@intrinsic
def _load_tiled_lanes(_: Any, values: Any, offset: Any) -> Any:
    """Load _ROWS consecutive values, and repeat each TILE_SIZE times."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        undefined, zeros = ir.Constant(TILE_ROW, ir.Undefined), make_shuffle_mask([0] * TILE_SIZE)
        scalars = _emit_loads(context, builder, signature.args[0], *arguments)
        vectors = [builder.insert_element(undefined, item, INT32(0)) for item in scalars]
        splats = [builder.shuffle_vector(item, undefined, zeros) for item in vectors]
        return _join_vectors(builder, splats)

    return Lanes(types.float64)(values, types.intp), codegen


@intrinsic
def _gather_rows(_: Any, table: Any, indices: Any, offset: Any) -> Any:
    """Load the rows of `table` at _ROWS consecutive unsigned `indices`."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = _emit_pointers(context, builder, signature.args, arguments)
        return _join_vectors(builder, [builder.load(pointer, align=8) for pointer in pointers])

    return Lanes(types.float64)(table, indices, types.intp), codegen


@intrinsic
def _scatter_rows(_: Any, table: Any, indices: Any, offset: Any, lanes: Any) -> Any:
    """Store `lanes` at the addresses that `_gather_rows` reads."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for n, pointer in enumerate(_emit_pointers(context, builder, signature.args, arguments)):
            row = make_shuffle_mask(range(n * TILE_SIZE, (n + 1) * TILE_SIZE))
            builder.store(builder.shuffle_vector(arguments[3], arguments[3], row), pointer, align=8)

    return types.void(table, indices, types.intp, lanes), codegen


def _emit_pointers(context: Any, builder: Any, arg_types: Any, arguments: Any) -> list[Any]:
    start = context.make_array(arg_types[0])(context, builder, arguments[0]).data
    rows = builder.bitcast(start, TILE_ROW.as_pointer())
    indices = _emit_loads(context, builder, arg_types[1], *arguments[1:3])
    return [builder.gep(rows, [builder.zext(index, ir.IntType(64))]) for index in indices]


def _emit_loads(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> list[Any]:
    first = emit_address(context, builder, array_type, array, offset)
    return [builder.load(builder.gep(first, [INT32(n)])) for n in range(_ROWS)]


def _join_vectors(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        mask = make_shuffle_mask(range(2 * parts[0].type.count))
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [builder.shuffle_vector(a, b, mask) for a, b in pairs]
    return parts[0]
