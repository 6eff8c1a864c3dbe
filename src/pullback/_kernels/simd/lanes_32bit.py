"""Vectors of float32 and uint32, for approximate distances at twice the SIMD throughput.

Squared distances are compared by their bit patterns, which preserve the order of non-negative
floats. Comparisons are signed, because AVX2 has no unsigned ones.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .lanes import LANES, Lanes, call_llvm, map_lanes

_floats, _uints = Lanes(types.float32), Lanes(types.uint32)
_FLOAT_IR, _UINT_IR = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


@intrinsic
def to_32bit(_: Any, a: Any) -> Any:
    """Convert lanes of float64 to float32, or of int64 to uint32."""
    if a.dtype == types.float64:
        return map_lanes(lambda builder, a: builder.fptrunc(a, _FLOAT_IR), _floats, a)
    return map_lanes(lambda builder, a: builder.trunc(a, _UINT_IR), _uints, a)


@intrinsic
def add_squared_difference(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """Return `sums + (a - b) ** 2`, fused if the CPU has FMA."""

    def emit_ir(builder: Any, sums: Any, a: Any, b: Any) -> Any:
        delta = builder.fsub(a, b)
        return call_llvm("fmuladd", builder, delta, delta, sums)

    return map_lanes(emit_ir, _floats, sums, a, b, lanes=_floats)


@intrinsic
def count_lt(_: Any, counts: Any, a: Any, limit: Any, step: Any) -> Any:
    """Return `counts + step * (a < limit)`."""

    def emit_ir(builder: Any, counts: Any, a: Any, limit: Any, step: Any) -> Any:
        incremented = builder.add(counts, step)
        return builder.select(builder.icmp_signed("<", a, limit), incremented, counts)

    return map_lanes(emit_ir, _uints, counts, a, limit, step, lanes=_uints)


@intrinsic
def max_lt(_: Any, maximum: Any, a: Any, limit: Any) -> Any:
    """Return `max(maximum, a) if a < limit else maximum`."""

    def emit_ir(builder: Any, maximum: Any, a: Any, limit: Any) -> Any:
        larger = builder.select(builder.icmp_signed(">", a, maximum), a, maximum)
        return builder.select(builder.icmp_signed("<", a, limit), larger, maximum)

    return map_lanes(emit_ir, _uints, maximum, a, limit, lanes=_uints)


@intrinsic
def any_ge(_: Any, a: Any, minimum: Any) -> Any:
    """Return `any(a >= minimum)`."""

    def emit_ir(builder: Any, a: Any, minimum: Any) -> Any:
        flags = builder.bitcast(builder.icmp_signed(">=", a, minimum), ir.IntType(LANES))
        return builder.icmp_signed("!=", flags, flags.type(0))

    return map_lanes(emit_ir, types.boolean, a, minimum, lanes=_uints)


@intrinsic
def add_uint32(_: Any, a: Any, b: Any) -> Any:
    """Return `a + b`, for uint32."""
    return map_lanes(ir.IRBuilder.add, _uints, a, b, lanes=_uints)
