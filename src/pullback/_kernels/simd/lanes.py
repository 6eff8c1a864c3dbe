"""A Numba SIMD vector type of 32 lanes, and its intrinsics.

Numba's loop vectoriser cannot keep a block of accumulators in registers across an outer loop, which
matrix products and pair counts need. LLVM splits these vectors into the CPU's native registers.
Each lane rounds exactly as scalar code would, and scalar operands are broadcast. Loads and stores
take C-contiguous arrays and flat offsets, without bounds checks.
"""

import operator
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32

INT32, _INT64, _FLOAT64 = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_FLOAT_IR, _INT_IR = ir.VectorType(_FLOAT64, LANES), ir.VectorType(_INT64, LANES)


class Lanes(types.Type):
    """LANES values of one dtype: float64 or int64 here, and 32-bit types in `lanes_32bit`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


_floats, _ints = Lanes(types.float64), Lanes(types.int64)


def pad_to_lanes(count: int) -> int:
    """Round `count` up to a multiple of LANES."""
    return -(-count // LANES) * LANES


def make_shuffle_mask(lanes: Sequence[int]) -> Any:
    """Return the `shufflevector` mask that selects `lanes`."""
    return ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))


def _emit_splat(context: Any, builder: Any, value_type: Any, value: Any, lanes: Lanes) -> Any:
    if isinstance(value_type, Lanes):
        return value
    undefined = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, value_type, lanes.dtype)
    first = builder.insert_element(undefined, scalar, INT32(0))
    return builder.shuffle_vector(first, undefined, ir.Constant(ir.VectorType(INT32, LANES), None))


def map_lanes(emit_ir: Any, result: Any, *operands: Any, lanes: Lanes = _floats) -> Any:
    """Return the signature and codegen of `emit_ir(builder, *vectors)`.

    Scalar operands are broadcast to the type `lanes`.
    """

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit_ir(builder, *(_emit_splat(context, builder, *pair, lanes) for pair in pairs))

    return result(*operands), codegen


def call_llvm(name: str, builder: Any, *vectors: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name`, overloaded on the type of `vectors`."""
    vector_type = vectors[0].type
    signature = ir.FunctionType(vector_type, [vector_type] * len(vectors))
    symbol = f"llvm.{name}.v{LANES}{vector_type.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, symbol), vectors)


def emit_address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    """Emit a pointer to `array.flat[offset]`."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


@intrinsic
def fill_lanes(_: Any, value: Any) -> Any:
    """Broadcast `value` to every lane."""
    lanes = _floats if isinstance(value, types.Float) else _ints

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_splat(context, builder, signature.args[0], values[0], lanes)

    return lanes(value), codegen


@intrinsic
def load_lanes(_: Any, array: Any, offset: Any) -> Any:
    """Return `array.flat[offset : offset + LANES]`."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = emit_address(context, builder, signature.args[0], *values)
        return builder.load(builder.bitcast(address, vector.as_pointer()), align=4)

    return (Lanes(array.dtype)(array, types.intp), codegen) if array.layout == "C" else None


@intrinsic
def store_lanes(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Set `array.flat[offset : offset + LANES] = lanes`."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = emit_address(context, builder, signature.args[0], *values[:2])
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=4)

    return (types.void(array, types.intp, lanes), codegen) if array.layout == "C" else None


def _emit_pointers(
    context: Any, builder: Any, arg_types: Any, values: Any
) -> Iterator[tuple[Any, Any]]:
    """Yield each lane and its address. Hardware gather instructions are slower on many CPUs."""
    base = emit_address(context, builder, arg_types[0], *values[:2])
    indices = emit_address(context, builder, arg_types[2], *values[2:4])
    bits = arg_types[2].dtype.bitwidth
    index_words = builder.bitcast(indices, _INT64.as_pointer())
    for lane in range(LANES):
        # Load several indices in one 64-bit word: sparse products are limited by load throughput.
        word, shift = divmod(lane * bits, 64)
        packed = builder.load(builder.gep(index_words, [INT32(word)]), align=2)
        index = builder.and_(builder.lshr(packed, _INT64(shift)), _INT64(2**bits - 1))
        yield INT32(lane), builder.gep(base, [index])


@intrinsic
def gather_lanes(_: Any, array: Any, base: Any, indices: Any, offset: Any) -> Any:
    """Return `array.flat[base + indices[offset : offset + LANES]]`, for unsigned indices."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.Constant(_FLOAT_IR, ir.Undefined)
        for lane, address in _emit_pointers(context, builder, signature.args, values):
            vector = builder.insert_element(vector, builder.load(address), lane)
        return vector

    return _floats(array, types.intp, indices, types.intp), codegen


@intrinsic
def scatter_lanes(_: Any, array: Any, base: Any, indices: Any, offset: Any, lanes: Any) -> Any:
    """Store `lanes` at the addresses that `gather_lanes` reads."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for lane, address in _emit_pointers(context, builder, signature.args, values):
            builder.store(builder.extract_element(values[4], lane), address)

    return types.void(array, types.intp, indices, types.intp, lanes), codegen


@intrinsic
def mul_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return `a * b + c`, fused if the CPU has FMA."""
    return map_lanes(partial(call_llvm, "fmuladd"), _floats, a, b, c)


@intrinsic
def abs_lanes(_: Any, a: Any) -> Any:
    """Return `abs(a)`."""
    return map_lanes(partial(call_llvm, "fabs"), _floats, a)


@intrinsic
def copy_sign(_: Any, a: Any, b: Any) -> Any:
    """Return `abs(a)` with the sign of `b`."""
    return map_lanes(partial(call_llvm, "copysign"), _floats, a, b)


@intrinsic
def select_lt(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return `then if a < b else otherwise`."""

    def emit_ir(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return map_lanes(emit_ir, _floats, a, b, then, otherwise)


@intrinsic
def to_power_of_two(_: Any, a: Any) -> Any:
    """Return the power of two whose biased exponent is in the lowest bits of `a`."""

    def emit_ir(builder: Any, a: Any) -> Any:
        bits = builder.shl(builder.bitcast(a, _INT_IR), ir.Constant(_INT_IR, [52] * LANES))
        return builder.bitcast(bits, _FLOAT_IR)

    return map_lanes(emit_ir, _floats, a)


@intrinsic
def count_le(_: Any, counts: Any, a: Any, limit: Any) -> Any:
    """Return `counts + (a <= limit)`."""

    def emit_ir(builder: Any, counts: Any, a: Any, limit: Any) -> Any:
        return builder.sub(counts, builder.sext(builder.fcmp_ordered("<=", a, limit), _INT_IR))

    return map_lanes(emit_ir, _ints, counts, a, limit)


@intrinsic
def sum_lanes(_: Any, a: Any) -> Any:
    """Sum the lanes by pairwise reduction, which has the same order on every CPU."""

    def emit_ir(builder: Any, vector: Any) -> Any:
        add = builder.fadd if a == _floats else builder.add
        while (half := vector.type.count // 2) > 0:
            masks = [make_shuffle_mask(range(start, start + half)) for start in (0, half)]
            vector = add(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))
        return builder.extract_element(vector, INT32(0))

    return map_lanes(emit_ir, a.dtype, a)


def _overload_operator(operation: Any, instruction: Any) -> None:
    @intrinsic
    def apply_instruction(_: Any, a: Any, b: Any) -> Any:
        return map_lanes(instruction, _floats, a, b)

    def apply_to_lanes(a: Any, b: Any) -> Any:
        return apply_instruction(a, b)

    @overload(operation, jit_options={"forceinline": True})
    def select_overload(a: Any, b: Any) -> Any:
        return apply_to_lanes if _floats in (a, b) else None


_overload_operator(operator.add, ir.IRBuilder.fadd)
_overload_operator(operator.sub, ir.IRBuilder.fsub)
_overload_operator(operator.mul, ir.IRBuilder.fmul)
_overload_operator(operator.truediv, ir.IRBuilder.fdiv)
