"""Decorators that compile kernels with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite.binding import get_host_cpu_features
from numba import config, njit

from .cache import KernelCache

# With AVX-512, four accumulator vectors fit in the registers. Numba's cache is keyed by CPU.
_FEATURES = config.CPU_FEATURES
HAS_AVX512 = "+avx512f" in (get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)

# No fast-math: pair counts must round as SciPy's distances do, and NaN must propagate.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": True}
_INLINED = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compile_kernel(function: Callable[..., Any], *, nogil: bool = True) -> Callable[..., Any]:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    dispatcher = njit(**_OPTIONS | {"nogil": nogil})(function)
    with suppress(RuntimeError):  # Numba found no writable cache directory.
        dispatcher._cache = KernelCache(function)
    return dispatcher


def inline_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, and inline it into them.

    It must not allocate or return arrays, because it is compiled without reference counting: the
    atomic count updates would take half the time of a short step.
    """
    return njit(**_INLINED | {"_nrt": False})(function)


def inline_allocating_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `inline_kernel`, for a function that allocates or returns arrays."""
    return njit(**_INLINED)(function)
