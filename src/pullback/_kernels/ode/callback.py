"""Calls from a kernel to a user's function f(x, u).

The kernel receives the function's address as data, so it is compiled once and cached on disk.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import carray, cfunc, types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._core.errors import InputError
from ..._core.validation import Floats
from ..compile import compile_kernel, inline_kernel

type Loop = Callable[..., Any]
type Function = Callable[[Floats, Floats], Any]


class Callee(NamedTuple):
    """Two entry points that set `value = f(x, u)`. If `native` fails, `python` is called."""

    python: int
    native: int | None
    x: Floats
    u: Floats
    value: Floats


def run_loop(
    loop: Loop, function: Function, compiled: bool, sizes: tuple[int, int, int], *arguments: Any
) -> Any:
    """Compile and run `loop(callee, *arguments)`. `sizes` are those of x, u and f(x, u)."""
    x, u, out = map(np.empty, sizes)

    def call_in_python() -> None:
        try:
            value = np.asarray(function(x.copy(), u.copy()))
        except OverflowError:
            value = np.full(out.size, np.inf)
        if value.size != out.size:
            raise InputError(
                "the function returned a different number of values from one call to another: "
                f"expected {out.size}, got {value.size}"
            )
        out[:] = value if value.ndim == 1 else value.ravel()

    native = _compile_callback(function, *sizes) if compiled else None
    callee = Callee(id(call_in_python), native and native.address, x, u, out)
    return _compile_loop(loop, compiled)(callee, *arguments)


@cache
def _compile_loop(loop: Loop, nogil: bool) -> Loop:
    """Hold the GIL if the loop calls Python: reacquiring it for each call causes contention."""
    return compile_kernel(loop, nogil=nogil)


@lru_cache(maxsize=64)
def _compile_callback(function: Function, states: int, inputs: int, size: int) -> Any:
    def run_function(x: Any, u: Any, out: Any) -> int:
        try:
            value = np.asarray(function(carray(x, states), carray(u, inputs)))
        except Exception:
            return 0
        if value.size != size:
            return 0
        for j, entry in enumerate(value.flat):
            out[j] = entry
        return 1

    return cfunc(types.int64(*[types.CPointer(types.float64)] * 3))(run_function)


@inline_kernel
def call_function(callee: Callee, x: Floats, u: Floats, out: Floats) -> bool:
    """Write f(x, u) to the flat array `out`, and return whether it is finite. f receives copies."""
    for use_python in (False, True):
        copy_vector(callee.x, x)
        copy_vector(callee.u, u)
        if use_python:
            _call_python(callee.python)
        elif _call_native_function(callee.native, callee.x, callee.u, callee.value):
            break
    squares = 0.0
    for j in range(len(out)):
        out[j] = callee.value[j]
        squares += out[j] * out[j]
    return math.isfinite(squares)


@inline_kernel
def copy_vector(target: Floats, source: Floats) -> None:
    """Set `target[:] = source`; Numba compiles slice assignment slowly."""
    for j in range(len(target)):
        target[j] = source[j]


@intrinsic
def _call_native_function(_: Any, address: Any, x: Any, u: Any, out: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if address == types.none:
            return ir.IntType(64)(0)
        data = [context.make_array(x)(context, builder, value).data for value in values[1:]]
        function_type = ir.FunctionType(ir.IntType(64), [value.type for value in data])
        return builder.call(builder.inttoptr(values[0], function_type.as_pointer()), data)

    return types.int64(address, x, u, out), codegen


@intrinsic
def _call_python(_: Any, address: Any) -> Any:
    """Call the object whose `id` is `address`, and propagate any exception through the kernel."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        state = python.gil_ensure()
        result = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), [])
        python.decref(result)
        python.gil_release(state)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)

    return types.void(address), codegen
