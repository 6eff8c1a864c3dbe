"""Bayesian linear regression with correlated errors, averaged over covariances and priors."""

from typing import NamedTuple

import numpy as np

from .._core.validation import Floats
from .._kernels.linalg.elimination import solve_regressions
from .._kernels.simd.lanes import LANES

LINE_PRIOR_STD = 10.0  # of the intercept and the slope


class Posterior(NamedTuple):
    """The posterior of a slope. `best_index` is that of the most probable covariance."""

    mean: float
    std: float
    log_evidence: float
    best_index: int


def fit_slopes(
    x: Floats, ys: Floats, covariances: Floats, terms: Floats, priors: Floats
) -> list[Posterior]:
    """For each column y of `ys`, infer the slope D in y = a + D x + terms @ b + error.

    The error has one of `covariances`, and b is normal, with a row of `priors` as its standard
    deviations. Each combination is weighted by its marginal likelihood (Rasmussen and Williams
    2006, chapter 5).
    """
    size = terms.shape[1] + 2
    design = np.ones((len(x), size + ys.shape[1]))
    design[:, : size - 2], design[:, size - 1], design[:, size:] = terms, x, ys
    scales = np.full((len(priors), size), LINE_PRIOR_STD)
    scales[:, :-2] = priors
    log_dets, diagonal, last_row = _solve_in_batches(covariances, design, scales)
    log_dets = log_dets + np.log(diagonal[:size]).sum(axis=0)
    if not np.isfinite(log_dets).all():
        raise np.linalg.LinAlgError("a covariance is not positive definite")
    evidence = (log_dets + diagonal[size:]).reshape(ys.shape[1], -1) / -2
    maxima = evidence.max(axis=1, keepdims=True)
    weights = np.exp(evidence - maxima)
    totals = weights.sum(axis=1, keepdims=True)
    weights /= totals
    # The slope is eliminated last, so its pivot and its row give its variance and its mean.
    pivots = diagonal[size - 1].ravel()
    means = LINE_PRIOR_STD * last_row[size:].reshape(weights.shape) / pivots
    mean = np.vecdot(weights, means)
    std = np.sqrt(np.vecdot(weights, LINE_PRIOR_STD**2 / pivots + (means - mean[:, None]) ** 2))
    log_evidence = (maxima + np.log(totals / weights.shape[1]))[:, 0]
    best_index = weights.reshape(-1, *log_dets.shape).sum(axis=1).argmax(axis=1)
    columns = (column.tolist() for column in (mean, std, log_evidence, best_index))
    return list(map(Posterior, *columns, strict=True))


def _solve_in_batches(
    covariances: Floats, design: Floats, scales: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the log determinants, and the kernel's two outputs as (column, prior, covariance)."""
    rows, columns = design.shape
    bordered, joint = (np.empty((size, size, LANES)) for size in (rows + columns, columns))
    log_dets, outputs = [], []
    for first in range(0, len(covariances), LANES):
        batch = covariances[first : first + LANES]
        output = np.empty((2, len(scales), columns, LANES))
        solve_regressions(np.ascontiguousarray(batch), design, scales, bordered, joint, output)
        log_dets.append(np.log(bordered.diagonal()[: len(batch), :rows]).sum(axis=1))
        outputs.append(output[..., : len(batch)].transpose(0, 2, 1, 3))
    diagonal, last_row = np.concatenate(outputs, axis=3)
    return np.concatenate(log_dets), diagonal, last_row
