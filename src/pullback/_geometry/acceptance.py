"""Accept the slope of a curve as a dimension, or refuse it with a reason."""

import math

import numpy as np

from .._core.errors import InputError
from .._core.validation import Floats
from .correlation_sum import CorrelationSum
from .estimate import Estimate
from .extrapolation import extrapolate_slope
from .log_curve import MIN_COUNT, MIN_DUPLICATE_RATIO, Curve, LogCurve
from .mass_curve import MassCurve
from .scaling_region import NOISE_SLOPE_RATIO, ScalingFit

MIN_POINTS = 250
MAX_ROUGHNESS = 0.07  # of a plateau
MAX_FIT_ERROR = 0.3  # from a plateau's slope to either end of its interval, over the slope
MAX_HALF_WIDTH = 0.2  # of the final interval, over the value
MAX_DIMENSION_PER_DECADE = 2.7  # times log10 of the points: the limit that calibration shows
MIN_FINE_SLOPE_RATIO = 0.7  # of the slope at the finest scales to the fitted slope
MIN_FLOOR_COUNT = 2000  # pairs, for a radius to count as evidence of a noise floor
IMPRECISE_REASON = "there are too few points to correct the edge bias of the slope"
_CORRECTIONS = {
    "smooth": " (corrected for edge bias and curvature)",
    "peaked": " (corrected for singularities of the density)",
    "bent fractal": " (corrected for edge bias)",
    "fractal": "",
}


def check_not_constant(points: Floats) -> None:
    if (points == points[0]).all():
        raise InputError(f"points must vary, but all {len(points):,} rows are constant")


def refuse_short_series(row_count: int, discarded_rows: int = 0) -> Estimate | None:
    """Return a refusal if fewer than MIN_POINTS rows remain after `discarded_rows`."""
    if row_count >= (required := MIN_POINTS + discarded_rows):
        return None
    reason = f"too short: an analysis needs at least {required:,} rows, not {row_count:,}"
    return Estimate("too_few_points", reason)


def has_plateau(fit: ScalingFit) -> bool:
    error = max(fit.slope - fit.interval[0], fit.interval[1] - fit.slope)
    return error <= MAX_FIT_ERROR * fit.slope and fit.roughness <= MAX_ROUGHNESS


def build_estimate(curve: Curve, fit: ScalingFit | None) -> Estimate:
    """Return the dimension that `fit` supports, or a refusal."""
    if fit is None:
        return _refuse_unfitted_curve(curve)
    log = LogCurve(curve)
    if isinstance(curve, MassCurve) and _is_flatter_below(log, fit):
        reason = "the slope is much lower at the finest scales than in the scaling region"
        return Estimate("no_scaling_region", reason, curve=curve, fit=fit)
    value, (low, high), model = extrapolate_slope(log, fit)
    # A grid aliases with a self-similar set, which gives large lacunarity oscillations.
    is_grid = isinstance(curve, MassCurve) and curve.gridded
    if has_plateau(fit) or model == "smooth" or (is_grid and fit.roughness <= 3 * MAX_ROUGHNESS):
        max_dimension = MAX_DIMENSION_PER_DECADE * math.log10(curve.pairs) / 2
        if high - low > 2 * MAX_HALF_WIDTH * value or value > max_dimension:
            return _refuse_imprecise_slope(curve, fit, low)
        reason = (
            f"the slope is constant to {fit.roughness:.1%} in the scaling region, for radii from "
            f"{fit.radii[0]:.3g} to {fit.radii[1]:.3g}{_CORRECTIONS[model]}"
        )
        floor = _find_noise_floor(log, fit)
        return Estimate("ok", reason, value, (low, high), curve, fit, model=model, floor=floor)
    interval = f"95% interval is {fit.interval[0]:.1f} to {fit.interval[1]:.1f}"
    if fit.error > fit.roughness * fit.slope:
        reason = f"there are too few independent points: the slope's {interval}"
        return Estimate("too_few_points", reason, curve=curve, fit=fit)
    reason = f"the slope varies with the radius and has no plateau; where flattest, its {interval}"
    return Estimate("no_scaling_region", reason, curve=curve, fit=fit)


def _refuse_unfitted_curve(curve: Curve) -> Estimate:
    if isinstance(curve, CorrelationSum) and MIN_DUPLICATE_RATIO * curve.counts[0] > MIN_COUNT:
        reason = (
            f"{curve.values[0]:.2%} of all pairs are the same point, which hides the small scales: "
            "the values repeat exactly, or are quantised too coarsely"
        )
        return Estimate("no_scaling_region", reason, curve=curve)
    reason = "too few pairs are close enough to span a scaling region; more points are needed"
    return Estimate("too_few_points", reason, curve=curve)


def _refuse_imprecise_slope(curve: Curve, fit: ScalingFit, lower_bound: float) -> Estimate:
    """Return the refusal, with `lower_bound` if that is informative."""
    if lower_bound < 0.1:
        return Estimate("too_few_points", IMPRECISE_REASON, curve=curve, fit=fit)
    reason = f"{IMPRECISE_REASON}: the dimension is at least {math.floor(10 * lower_bound) / 10}"
    return Estimate("too_few_points", reason, curve=curve, fit=fit, lower_bound=lower_bound)


def _is_flatter_below(log: LogCurve, fit: ScalingFit) -> bool:
    """Noise only raises a slope, so a lower slope at finer scales belongs to the set."""
    fine = log.y <= log.y[0] + 1
    if fine.sum() < 4 or log.x[fine][-1] > np.log(fit.radii[0]):
        return False
    return bool(np.ptp(log.y[fine]) / np.ptp(log.x[fine]) < MIN_FINE_SLOPE_RATIO * fit.slope)


def _find_noise_floor(log: LogCurve, fit: ScalingFit) -> float | None:
    """Return the start of the scaling region, if the curve is significantly steeper below it."""
    below = np.flatnonzero((log.x <= np.log(fit.radii[0])) & (log.counts >= MIN_FLOOR_COUNT))
    if len(below) < 3:
        return None
    slope = np.ptp(log.y[below]) / np.ptp(log.x[below])
    return fit.radii[0] if slope > NOISE_SLOPE_RATIO * fit.slope else None
