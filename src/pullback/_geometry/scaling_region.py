"""Select the scaling region of a curve, where log C is linear in log r, and bound its slope."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .._core.errors import InputError
from .._core.results import Result
from .._core.statistics import compute_jackknife_error, compute_t_critical
from .._core.validation import Floats, Ints, as_floats
from .._kernels.linalg.slope_weights import compute_slope_weights
from .correlation_sum import CorrelationSum
from .log_curve import LogCurve
from .mass_curve import MassCurve

MIN_SPANS = ((1.5, 12.0), (4.0, 4.0))  # a range must span one of these factors in (r, C)
MAX_ENDPOINTS = 64  # radii at which a range may begin or end
SEGMENT_COUNT = 4
LENGTH_PENALTY = 0.06  # the relative uncertainty added to a range of one decade in C
SATURATION_PENALTY = 0.2  # and to a range that extends to C = 1
RIVAL_RATIO = 1.6  # ranges within this factor of the minimum uncertainty widen the interval
MIN_RELATIVE_ERROR = 0.02  # for slow corrections to scaling, which a straight curve can hide
TREND_FACTOR = 3.0  # extrapolates the change of slope across a range towards r = 0
PLATEAU_ROUGHNESS = 0.04
NOISE_SLOPE_RATIO = 1.15  # of the slope below a plateau to that on it, which indicates noise
NOISE_SLOPE_FRACTION = 0.75  # of the coordinates: a higher slope below a plateau is noise


@dataclass(frozen=True, eq=False, repr=False)
class ScalingFit(Result):
    """The slope of log C against log r over a scaling region.

    Attributes
    ----------
    slope : float
    interval : tuple of float
        The 95% confidence interval of `slope`.
    radii : tuple of float
        The ends of the scaling region.
    sums : tuple of float
        The values of C at those radii.
    roughness : float
        The relative scatter of the slopes of the region's quarters.
    error : float
        The standard error of `slope`, from sampling.
    bias : float
        The edge bias: how much the boundary of the set may lower `slope`.
    trend : float
        How much further the slope may change as r falls.

    Examples
    --------
    >>> points = np.random.default_rng(0).random(1000)
    >>> fit = pb.fit_scaling(pb.correlation_sum(points, np.geomspace(1e-3, 0.1, 20)))
    >>> fit.interval[0] < 1 < fit.interval[1]
    True
    """

    slope: float
    interval: tuple[float, float]
    radii: tuple[float, float]
    sums: tuple[float, float]
    roughness: float
    error: float
    bias: float
    trend: float

    def __str__(self) -> str:
        return (
            f"slope {self.slope:.3f} ({self.interval[0]:.3f} to {self.interval[1]:.3f}) "
            f"for r from {self.radii[0]:.3g} to {self.radii[1]:.3g}"
        )


def fit_scaling(
    curve: CorrelationSum | MassCurve, sums: tuple[float, float] | None = None
) -> ScalingFit | None:
    """Select the scaling region of a curve, and fit the slope of log C against log r.

    Each range of radii above the noise floor is scored by its roughness, sampling error, edge bias
    and length. The 95% interval combines the sampling error, the roughness and the slopes of
    similarly scored ranges, and extends in the direction in which the slope changes as r falls.

    Parameters
    ----------
    curve : CorrelationSum or MassCurve
        A curve from `correlation_sum` has no blocks of time, so its pairs count as independent.
    sums : tuple of float, optional
        Fixes the region instead, by the values (low, high) of C at its ends.

    Returns
    -------
    ScalingFit or None
        None if too little of the curve is usable.

    References
    ----------
    Grassberger and Procaccia (1983).

    Examples
    --------
    >>> points = np.random.default_rng(0).random(1000)
    >>> curve = pb.correlation_sum(points, np.geomspace(1e-3, 0.1, 20))
    >>> round(pb.fit_scaling(curve).slope, 1)
    1.0
    """
    if not isinstance(curve, CorrelationSum | MassCurve):
        raise InputError(f"curve must be a CorrelationSum or MassCurve, got {type(curve).__name__}")
    if sums is not None:
        limits = as_floats(sums, "sums")
        if limits.shape != (2,) or not 0 < limits[0] < limits[1]:
            raise InputError(f"sums must be (low, high) with 0 < low < high, got {sums}")
    log = LogCurve(curve)
    bounds = _list_candidate_ranges(log) if sums is None else log.locate_range(sums)
    if not len(bounds):
        return None
    ranges = _CandidateRanges(log, bounds)
    uncertainty = np.where(ranges.find_noisy_ranges(curve.coordinates), np.inf, ranges.uncertainty)
    best = int(np.argmin(uncertainty))
    return ranges.build_fit(best, rivals=uncertainty <= RIVAL_RATIO * uncertainty[best])


class _CandidateRanges:
    """The statistics of many ranges of one curve. The last axis of each array is the range."""

    def __init__(self, log: LogCurve, bounds: Floats) -> None:
        self.log, self.bounds = log, bounds
        self.x, self.y = (np.interp(bounds.T, np.arange(len(log.x)), v) for v in (log.x, log.y))
        weights = compute_slope_weights(log.x, bounds)
        self.slopes = weights @ log.y
        self.influence = log.compute_slope_influence(weights)
        self.errors = compute_jackknife_error(self.influence)
        knots = np.arange(SEGMENT_COUNT + 1)[:, None] / SEGMENT_COUNT
        self.secants = self._compute_secants(self.x[0] + knots * (self.x[1] - self.x[0]))
        self.scatter = np.sqrt(((self.secants - self.slopes) ** 2).sum(axis=0) / SEGMENT_COUNT)
        edge_coefficients = _fit_edge_coefficients(log)[bounds[:, 0].astype(int)]
        self.bias = edge_coefficients * (weights @ np.exp(log.x - log.x[-1]))
        decades = (self.y[1] - self.y[0]) / np.log(10)
        prior = (LENGTH_PENALTY / decades) ** 2 + (SATURATION_PENALTY * np.exp(self.y[1])) ** 2
        measured = (self.scatter**2 + self.errors**2 + self.bias**2) / self.slopes**2
        self.uncertainty = np.sqrt(measured + prior)

    def _compute_secants(self, knots: Floats) -> Floats:
        heights = np.interp(knots, self.log.x, self.log.y)
        return (heights[1:] - heights[:-1]) / (knots[1:] - knots[:-1])

    def find_noisy_ranges(self, coordinates: int) -> NDArray[np.bool_]:
        """Mark the steep ranges below a plateau, except those that noise cannot explain.

        As r grows, noise makes the slope fall and level off; edges make it fall ever faster.
        """
        slopes, uncertainty = self.slopes, self.uncertainty
        below = self._compute_secants(self.x[0] + np.log([[0.25], [0.5]]))[0]
        plateaus = self.scatter < PLATEAU_ROUGHNESS * slopes
        plateaus &= below > NOISE_SLOPE_RATIO * slopes
        plateaus &= below - slopes > 2 * (self.secants[0] - self.secants[-1])
        if not plateaus.any():
            return plateaus
        best = np.argmin(np.where(plateaus, uncertainty, np.inf))
        is_steep = (self.x[0] < self.x[0, best]) & (slopes > (1 + PLATEAU_ROUGHNESS) * slopes[best])
        is_low_dimensional = slopes < NOISE_SLOPE_FRACTION * coordinates
        return is_steep & ~(is_low_dimensional & (uncertainty < uncertainty[best]))

    def build_fit(self, index: int, rivals: NDArray[np.bool_]) -> ScalingFit:
        slope, scatter, bias = float(self.slopes[index]), self.scatter[index], self.bias[index]
        sampling = compute_t_critical(self.influence.shape[1] - 1) * self.errors[index]
        selection = np.quantile(self.slopes[rivals] - slope, [0.05, 0.95])
        variance = sampling**2 + scatter**2 + (MIN_RELATIVE_ERROR * slope) ** 2 + selection**2
        below, above = np.sqrt(variance)
        trend = TREND_FACTOR * self._estimate_trend(index)
        low, high = max(slope - below + min(trend, 0), 0), slope + above + max(bias, trend)
        radii, sums = (tuple(np.exp(logs[:, index]).tolist()) for logs in (self.x, self.y))
        errors = float(scatter / slope), float(self.errors[index]), float(bias)
        return ScalingFit(slope, (float(low), float(high)), radii, sums, *errors, trend)

    def _estimate_trend(self, index: int) -> float:
        """Return the fine half's slope minus the coarse half's, shrunk by its standard error."""
        first, last = self.bounds[index]
        halves = np.array([[first, (first + last) / 2], [(first + last) / 2, last]])
        fine, coarse = compute_slope_weights(self.log.x, halves)
        trend = (fine - coarse) @ self.log.y
        error = compute_jackknife_error(self.log.compute_slope_influence(fine - coarse))
        return float(np.sign(trend) * max(abs(trend) - error, 0))


def _list_candidate_ranges(log: LogCurve) -> Floats:
    """Return a row of (first, last) indices for each range that satisfies MIN_SPANS."""
    first, last = endpoints = _list_endpoint_pairs(len(log.x))
    widths, heights = log.x[last] - log.x[first], log.y[last] - log.y[first]
    steep, shallow = ((widths >= x) & (heights >= y) for x, y in np.log(MIN_SPANS))
    return endpoints.compress(steep | shallow, axis=1).T.astype(float)


@cache
def _list_endpoint_pairs(radius_count: int) -> Ints:
    indices = np.linspace(0, radius_count - 1, min(radius_count, MAX_ENDPOINTS)).astype(np.int64)
    return indices[np.array(np.triu_indices(len(indices), SEGMENT_COUNT))]


def _fit_edge_coefficients(log: LogCurve) -> Floats:
    """Fit b >= 0 in log C = a + D log r - b r / r_max, from each radius to the largest.

    The boundary of a set adds this term, which lowers the slope at every radius.
    """
    x, y = log.x[::-1] - log.x[-1], log.y[::-1] - log.y[-1]
    terms = np.array([np.ones_like(x), x, np.expm1(x) - x, y])
    products = np.cumsum(terms[:, None] * terms, axis=2)[..., SEGMENT_COUNT:]
    for _ in range(2):  # Eliminate the intercept and the slope from the normal equations.
        products = products[1:, 1:] - products[1:, :1] * products[:1, 1:] / products[0, 0]
    coefficients = np.zeros(len(x))
    coefficients[: products.shape[2]] = -(products[0, 1] / np.maximum(products[0, 0], 1e-300))[::-1]
    return np.maximum(coefficients, 0)
