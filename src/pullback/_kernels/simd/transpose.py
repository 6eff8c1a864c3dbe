"""In-register transposition of a square tile."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .lanes import emit_address, make_shuffle_mask

TILE_SIZE = 8  # float64 values in a cache line, and the side of a tile
TILE_ROW = ir.VectorType(ir.DoubleType(), TILE_SIZE)


@intrinsic
def transpose_tile(_: Any, source: Any, src_rows: Any, target: Any, dst_rows: Any) -> Any:
    """Write the transpose of `src_rows` of `source` to `dst_rows` of `target`.

    Each layout is (flat offset, row stride, row count), without bounds checks. If a count is below
    TILE_SIZE, the last source row is repeated, or the excess target rows are skipped.
    """

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sources = _emit_pointers(context, builder, signature.args[0], *values[:2])
        targets = _emit_pointers(context, builder, signature.args[2], *values[2:])
        rows = [builder.load(pointer, align=8) for pointer in sources]
        for span in (1, 2, 4):  # Swap off-diagonal blocks of side 1, 2, then 4.
            low = [j + (TILE_SIZE - span if j & span else 0) for j in range(TILE_SIZE)]
            masks = make_shuffle_mask(low), make_shuffle_mask([j + span for j in low])
            rows = [
                builder.shuffle_vector(rows[i & ~span], rows[i | span], masks[bool(i & span)])
                for i in range(TILE_SIZE)
            ]
        # In reverse order, so that the last valid row overwrites the excess rows at its address.
        for row, pointer in zip(rows[::-1], targets[::-1], strict=True):
            builder.store(row, pointer, align=8)

    layout = types.UniTuple(types.intp, 3)
    return types.void(source, layout, target, layout), codegen


def _emit_pointers(context: Any, builder: Any, kind: Any, array: Any, layout: Any) -> list[Any]:
    offset, stride, count = cgutils.unpack_tuple(builder, layout)
    rows = [emit_address(context, builder, kind, array, offset)]
    for n in range(1, TILE_SIZE):
        is_in_range = builder.icmp_signed(">", count, count.type(n))
        rows.append(builder.gep(rows[-1], [builder.select(is_in_range, stride, stride.type(0))]))
    return [builder.bitcast(row, TILE_ROW.as_pointer()) for row in rows]
