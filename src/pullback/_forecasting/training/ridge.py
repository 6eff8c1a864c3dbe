"""Ridge regression by streamed QR, in constant memory and accurate at any ridge.

The R factor of the rows [1, x, y] is sufficient for least squares, and does not square the
condition number as the normal equations do. Its SVD gives the weights at every ridge.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from ..._core.validation import MAX_MAGNITUDE, Floats
from ..._kernels.linalg.qr import compute_r_factor, merge_r_factors

BLOCK_ROWS = 2500  # factorised at a time
MIN_PENALTY = 1e-12  # relative to the features' magnitude; rounding hides a smaller one
MIN_CHOLESKY_FEATURES = 256  # from which QR dominates the cost of training
MAX_RIDGE_ERROR = 1e-5  # relative; the Cholesky factorisation's diagonal shift adds to the ridge


def update_qr(r_factor: Floats | None, x: Floats, y: Floats, ones: Floats | float = 1) -> Floats:
    """Return the R factor of the rows of `r_factor` together with the rows [ones, x, y]."""
    width, block_count = x.shape[1], -(-len(x) // max(BLOCK_ROWS, 4 * x.shape[1])) or 1
    blocks = (np.array_split(array, block_count) for array in (np.broadcast_to(ones, len(x)), x, y))
    for intercepts, features, targets in zip(*blocks, strict=True):
        offset = 0 if r_factor is None else len(r_factor)
        stack = np.empty((offset + len(features), 1 + width + y.shape[1]), order="F")
        if r_factor is not None:
            stack[:offset] = r_factor
        new = stack[offset:]
        new[:, 0], new[:, 1 : 1 + width], new[:, 1 + width :] = intercepts, features, targets
        r_factor = compute_r_factor(stack)
    assert r_factor is not None
    return r_factor


def update_qr_for_ridge(ridge: float, r_factor: Floats | None, x: Floats, y: Floats) -> Floats:
    """`update_qr`, for a regression with at least `ridge` whose residual norm is not needed.

    The Cholesky factor of X^T X + d I takes a third of QR's time. With d just above the rounding
    error of that product, it is the R factor for a ridge larger by d, so d must be negligible.
    """
    row_count, width = x.shape
    if width < MIN_CHOLESKY_FEATURES or row_count < 2 * width:
        return update_qr(r_factor, x, y)
    means = x.mean(axis=0), y.mean(axis=0)
    centred = x - means[0]
    with np.errstate(over="ignore"):
        max_diagonal = np.einsum("ij,ij->j", centred, centred).max()
    shift = 8 * np.sqrt(width) * np.finfo(float).eps * max_diagonal
    if not np.finfo(float).tiny < shift <= MAX_RIDGE_ERROR * ridge:
        return update_qr(r_factor, x, y)
    gram = centred.T @ centred
    gram[np.diag_indices(width)] += shift
    try:
        lower = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:  # The rounding errors of repeated rows can accumulate.
        return update_qr(r_factor, x, y)
    new = np.zeros((1 + width + y.shape[1],) * 2, order="F")
    new[0] = np.sqrt(row_count) * np.r_[1, *means]
    rotated = solve_triangular(lower, centred.T @ (y - means[1]), lower=True, check_finite=False)
    new[1 : 1 + width, 1 : 1 + width], new[1 : 1 + width, 1 + width :] = lower.T, rotated
    return new if r_factor is None else merge_r_factors([new, r_factor])


def solve_ridge(r_factors: Sequence[Floats], width: int, ridge: float) -> tuple[Floats, Floats]:
    """Return W and b for `width` features and one `ridge`, with no SVD if rounding allows."""
    magnitude = max(np.abs(r_factor[:, : 1 + width]).max() for r_factor in r_factors)
    if np.sqrt(ridge) <= MIN_PENALTY * magnitude:
        return RidgePath(r_factors, width).solve_at(ridge)
    penalty = np.sqrt(ridge) * np.eye(width, r_factors[0].shape[1], 1)
    left, right = np.hsplit(merge_r_factors([*r_factors, penalty])[: 1 + width], [1 + width])
    solution = solve_triangular(left, right, check_finite=False)
    return solution[1:].T, solution[0]


def sum_squared_errors(r_factor: Floats, weights: Floats, bias: Floats) -> Floats:
    """Return each output's sum of (y - W x - b)^2 over the rows that `r_factor` represents."""
    return ((r_factor @ np.vstack([bias, weights.T, -np.eye(len(bias))])) ** 2).sum(axis=0)


class RidgePath:
    """The minimisers of sum |y - W x - b|^2 + ridge |W|^2, for `width` features and any ridge."""

    def __init__(self, r_factors: Sequence[Floats], width: int) -> None:
        r_factor = merge_r_factors(r_factors)
        self._means = np.split(r_factor[0, 1:] / r_factor[0, 0], [width])
        centred = r_factor[1 : 1 + width, 1:]
        left, self._sigma, self._right = np.linalg.svd(centred[:, :width], full_matrices=False)
        self._projections = left.T @ centred[:, width:]
        # The features were rounded before they were centred.
        magnitude = max(self._sigma[0], np.abs(r_factor[0, 1 : 1 + width]).max())
        self._noise_floor = np.finfo(float).eps * magnitude

    def solve_at(self, ridge: float) -> tuple[Floats, Floats]:
        """Return W and b. Singular values below the rounding error get no weight at any ridge."""
        filters, is_resolved = np.zeros(len(self._sigma)), self._sigma > self._noise_floor
        with np.errstate(over="ignore"):  # The form s / (s^2 + ridge) would overflow sooner.
            filters[is_resolved] = 1 / (self._sigma[is_resolved] + ridge / self._sigma[is_resolved])
        weights = (self._projections.T * filters) @ self._right
        return weights, self._means[1] - weights @ self._means[0]

    def list_ridges(self) -> list[float]:
        """Return descending powers of 100 that span the squared singular values."""
        smallest = max(self._sigma[-1] / 3, 10 * self._noise_floor, 1e-100)
        high, low = np.floor(np.log10([max(self._sigma[0] / 10, smallest), smallest])).astype(int)
        return [min(float(f"1e{2 * n}"), MAX_MAGNITUDE / 100) for n in range(high, low - 1, -1)]
