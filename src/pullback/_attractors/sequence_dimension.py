"""The correlation dimension of a set of sequences in a weighted metric."""

import numpy as np

from .._core.progress import report_stage
from .._core.validation import Floats, Seed, as_seeded_rng
from .._geometry.acceptance import build_estimate, refuse_short_series
from .._geometry.correlation_sum import CorrelationSum, PairCounter
from .._geometry.estimate import Estimate
from .._geometry.scaling_curve import BLOCK_COUNT, choose_centres, compute_scaling_curve
from .._geometry.scaling_region import fit_scaling
from .._parallel.threads import use_serial_blas

MIN_RELATIVE_RANGE = 1e-10  # of a weighted term, relative to the largest; smaller ones are dropped
MAX_SYMBOLS = 16  # distinct values, for the terms to count as a discrete alphabet
MIN_INCREMENT = 0.3  # of one term's dimension; a term that adds this much counts as independent
MAX_MEASURABLE_DIMENSION = 8.0


def estimate_weighted_dimension(
    terms: Floats, weights: Floats, times: np.ndarray, periodic: bool, theiler: int, rng: Seed
) -> Estimate:
    """Estimate the dimension of `terms`, of shape (sequences, time, channels), under `weights`.

    The weighted metric is the Chebyshev distance between the weighted terms. It uses the maximum
    norm within a term, which gives the same dimension as any other norm.
    """
    if refusal := refuse_short_series(len(terms), 2 * theiler):
        return refusal
    ranges = np.ptp(terms, axis=0).max(axis=1)
    if not ranges.any():
        return Estimate("ok", "all the sequences are the same", 0.0, (0.0, 0.0))
    if periodic:  # With finitely many terms, all weights give one dimension; equal ones scale best.
        weights = np.ones_like(weights)
    weighted_ranges = weights * ranges
    included = weighted_ranges > MIN_RELATIVE_RANGE * weighted_ranges.max()
    points = (terms[:, included] * weights[included, None]).reshape(len(terms), -1)
    centres = choose_centres(len(points), as_seeded_rng(rng))
    with report_stage("Counting pairs"), use_serial_blas():
        curve = compute_scaling_curve(points, theiler, centres, "chebyshev")
        if not periodic and len(np.unique(terms[:1000])) <= MAX_SYMBOLS:
            curve = _resample_at_jumps(points, curve, np.unique(weighted_ranges[included]), centres)
        elif not periodic and _has_unbounded_dimension(terms, times, theiler, centres):
            reason = (
                "each further term adds to the dimension, as independent terms do: it is infinite, "
                "or too high to measure"
            )
            return Estimate("noise", reason, curve=curve)
        estimate = build_estimate(curve, fit_scaling(curve))
    if not estimate.value or not estimate.fit:
        return estimate
    # The terms outside the window are unknown, and could contribute this much to a distance.
    ends = [end for end in (0, -1) if times[end]] or [0]
    truncation_error = 0 if periodic else weights[ends].max() * ranges.max()
    if estimate.fit.radii[0] < truncation_error:
        reason = (
            f"the sequences are too short: their truncation error is up to {truncation_error:.2g}"
            f", but the scaling region extends down to {estimate.fit.radii[0]:.2g}"
        )
        return estimate.refused("too_few_points", reason)
    return estimate


def _has_unbounded_dimension(
    terms: Floats, times: np.ndarray, theiler: int, centres: np.ndarray
) -> bool:
    """Return whether the dimension of the k unweighted terms nearest time 0 keeps growing with k.

    Small weights move that growth below the scales that a finite sample resolves.
    """
    terms, slopes = terms[:, np.argsort(np.abs(times), kind="stable")], [0.0]
    for k in range(1, terms.shape[1] + 1):
        points = terms[:, :k].reshape(len(terms), -1)
        fit = fit_scaling(compute_scaling_curve(points, theiler, centres, "chebyshev"))
        if fit is None or fit.slope > MAX_MEASURABLE_DIMENSION:
            return fit is not None or k > 1
        slopes.append(fit.slope)
        if slopes[-1] - slopes[-2] < MIN_INCREMENT * slopes[1]:
            return False
    return True


def _resample_at_jumps(
    points: Floats, curve: CorrelationSum, jumps: Floats, centres: np.ndarray
) -> CorrelationSum:
    """Evaluate a discrete alphabet's step-shaped correlation sum once above each of its `jumps`."""
    radii = np.concatenate([curve.radii[:1], jumps[jumps > curve.radii[1] / 2] * (1 + 1e-9)])
    return PairCounter(points, curve.theiler, "chebyshev").count_around(centres, radii, BLOCK_COUNT)
