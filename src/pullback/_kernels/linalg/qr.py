"""LAPACK's blocked Householder QR, called through ctypes: SciPy's wrapper holds the GIL."""

import ctypes
from collections.abc import Callable, Sequence

import numpy as np
from numba.extending import get_cython_function_address

from ..._core.validation import Floats

BLOCK_SIZE = 32  # columns that are factored together


def compute_r_factor(rows: Floats) -> Floats:
    """Return R of the factorisation `rows` = Q R. A Fortran-ordered array is overwritten."""
    rows = np.require(rows, np.float64, ["F", "W"])
    height, width = rows.shape
    if block := min(BLOCK_SIZE, height, width):
        reflectors, work = np.empty((2, block * width))
        _dgeqrt(height, width, block, rows, height, reflectors, block, work, 0)
    return np.triu(rows[:width])


def merge_r_factors(factors: Sequence[Floats]) -> Floats:
    """Return R of the stacked `factors`; their triangular form saves 2/3 of the operations."""
    height, width = factors[0].shape
    if height < width:
        return compute_r_factor(np.vstack(factors))
    r, block = np.array(factors[0], order="F"), min(BLOCK_SIZE, width)
    reflectors, work = np.empty((2, block * width))
    for factor in factors[1:]:
        rows, other = len(factor), np.array(factor, order="F")
        _dtpqrt(rows, width, rows, block, r, width, other, rows, reflectors, block, work, 0)
    return r


def _load_lapack_routine(name: str, argument_count: int) -> Callable[..., None]:
    """Return the LAPACK routine `name` as a function of arrays and integers."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * argument_count)(address)

    def to_pointer(value: Floats | int) -> object:
        return ctypes.byref(ctypes.c_int(value)) if isinstance(value, int) else value.ctypes.data

    return lambda *arguments: routine(*map(to_pointer, arguments))


_dgeqrt, _dtpqrt = _load_lapack_routine("dgeqrt", 9), _load_lapack_routine("dtpqrt", 12)
