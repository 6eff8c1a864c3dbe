"""Compute the spectral radius of a weight matrix."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..._core.validation import Floats
from ..._kernels.recurrent import esn
from ..._parallel.threads import allow_threads, map_parallel, raise_if_cancelled, use_serial_blas
from .weights import as_dense, is_sparse

MAX_DENSE_SOLVER_SIZE = 120
POWERS = (21, 29)  # coprime, so that no two eigenvalues coincide in both powers
MIN_THREADED_WEIGHTS = 5000  # from which the products, not the interpreter, dominate the time
SCALING_POWERS = (1, 4, 16)  # their growth rates rescale the matrix, to keep its powers near 1


def compute_spectral_radius(matrix: Any) -> float:
    """Return the largest modulus of an eigenvalue.

    A sparse matrix is split into strongly connected components, which have all its eigenvalues.
    An acyclic matrix then gives exactly 0, where an eigensolver would return its rounding error.
    """
    if not is_sparse(matrix):
        return _compute_block_radius(matrix)
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(matrix, connection="strong")
    if count == 1:
        return _compute_block_radius(matrix)
    sizes = np.bincount(labels)
    components = (np.flatnonzero(labels == label) for label in np.flatnonzero(sizes > 1))
    radii = [_compute_block_radius(matrix[rows][:, rows]) for rows in components]
    return max([float(np.abs(matrix.diagonal()[sizes[labels] == 1]).max(initial=0.0)), *radii])


def _compute_block_radius(matrix: Any) -> float:
    with use_serial_blas(), np.errstate(all="ignore"):
        is_large = matrix.shape[0] > MAX_DENSE_SOLVER_SIZE
        if is_large and (radius := _find_orthogonal_scale(matrix) or _run_arnoldi(matrix)):
            return radius
        return float(np.abs(np.linalg.eigvals(as_dense(matrix))).max())


def _find_orthogonal_scale(matrix: Any) -> float | None:
    """Return c if `matrix` is c times an orthogonal matrix, on whose spectrum ARPACK stalls."""
    probe = np.random.default_rng(0).normal(size=matrix.shape[0])
    image = matrix @ probe
    square = float(image @ image / (probe @ probe))
    is_orthogonal = 0 < square < np.inf and np.abs(image @ matrix / square - probe).max() < 1e-12
    return math.sqrt(square) if is_orthogonal else None


def _run_arnoldi(matrix: Any) -> float | None:
    """Return the spectral radius if two Arnoldi runs agree: one can miss the largest eigenvalue.

    Each run uses a different high power of the matrix, which separates clustered moduli. Near a
    multiple of the identity it does not, so both runs compute four eigenvalues.
    """
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    network, scale = esn.build_linear_network(matrix), 1.0

    def apply_power(x: Floats, power: int) -> Floats:
        raise_if_cancelled()
        return esn.run_network(network, x.reshape(1, -1), np.empty((power, 0)))[0]

    x = np.random.default_rng(0).normal(size=matrix.shape[0])
    for power in SCALING_POWERS:
        x = apply_power(x / np.linalg.norm(x), power)
        if not 0 < (growth := float(np.linalg.norm(x)) ** (1 / power)) < np.inf:
            return None
        network.recurrent.values[:] /= growth
        scale *= growth

    def estimate_radius(power: int) -> float:
        operator = LinearOperator(matrix.shape, partial(apply_power, power=power), dtype=float)
        initial, restarts = np.random.default_rng(power).normal(size=len(x)), min(len(x) // 8, 300)
        eigenvalues = eigs(
            operator, 4, v0=initial, ncv=32, maxiter=restarts, tol=1e-11, return_eigenvectors=False
        )
        return scale * float(np.abs(eigenvalues).max()) ** (1 / power)

    try:
        with allow_threads(network.recurrent.values.size > MIN_THREADED_WEIGHTS):
            radii = list(map_parallel(estimate_radius, POWERS))
    except ArpackError:
        return None
    return max(radii) if np.ptp(radii) <= 1e-10 * max(radii) else None
