"""Validate the constructor arguments of networks, and compute the norms of weight matrices."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ..._core.errors import InputError
from ..._core.validation import Floats, as_floats
from ..._parallel.threads import use_serial_blas
from ..immutable import freeze_arrays

MAX_DENSE_SVD_SIZE = 500
MAX_UNITS = 1_000_000
MAX_WEIGHTS = 200_000_000

# SciPy's annotation would narrow the type to one that has no methods.
is_sparse: Callable[[Any], bool] = sparse.issparse


def as_matrix(values: Any, name: str) -> Any:
    """Return a float64 copy: a CSR array if `values` is sparse, and otherwise a read-only array."""
    if not is_sparse(values):
        return as_array(values, name)
    if values.ndim != 2 or max(values.shape) > MAX_UNITS:
        raise InputError(f"{name} must be 2-D with at most {MAX_UNITS:,} units, got {values.shape}")
    if values.format in ("csr", "csc"):
        _check_indices(values, name)
    compressed = sparse.csr_array(values, copy=True)
    compressed.sum_duplicates()
    compressed.data = as_matrix(compressed.data, f"{name}.data")
    return compressed


def _check_indices(matrix: Any, name: str) -> None:
    """Validate the index arrays: SciPy does not, and crashes on those of a corrupt file."""
    try:
        matrix.copy().check_format()
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # SciPy skips this if indptr[-1] is 0.
            raise ValueError("indptr decreases")
    except ValueError as error:
        raise InputError(f"{name} is a corrupt sparse matrix: {error}") from None


def as_array(values: Any, name: str) -> Floats:
    """Return a dense, read-only float64 copy of `values`."""
    if is_sparse(values):
        if math.prod(values.shape) > MAX_WEIGHTS:
            raise InputError(f"{name} is over {MAX_WEIGHTS:,} weights, with shape {values.shape}")
        values = as_matrix(values, name).toarray()
    with np.errstate(invalid="ignore"):  # Casting a signalling NaN warns; `as_floats` rejects it.
        return freeze_arrays(as_floats(values, name))


def as_dense(matrix: Any) -> Any:
    return matrix.toarray() if is_sparse(matrix) else matrix


def as_notes(notes: object) -> tuple[str, ...]:
    if not isinstance(notes, list | tuple) or not all(isinstance(note, str) for note in notes):
        raise InputError(f"notes must be a list of strings, got {notes!r:.60}")
    return tuple(notes)


def compute_spectral_norm(matrix: Any) -> float:
    """Return the largest singular value."""
    if not min(matrix.shape):
        return 0.0
    with use_serial_blas():
        if min(matrix.shape) > MAX_DENSE_SVD_SIZE and abs(matrix).max() > 0:
            from scipy.sparse.linalg import svds

            initial_vector = np.random.default_rng(0).normal(size=min(matrix.shape))
            return float(svds(matrix, 1, v0=initial_vector, return_singular_vectors=False)[0])
        return float(np.linalg.norm(as_dense(matrix), 2))
