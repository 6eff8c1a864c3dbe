"""Extrapolate the slope of a curve to r = 0, by Bayesian model averaging.

With t = r / r_max, each model is log C = a + D log r, plus sampling error, plus terms in r^-2 and
r^-4 for noise or rounding below the range, plus:

- smooth: a power series in t, for edge bias and curvature. Only an integer D can have this form.
- peaked: the same and log(c - log t), for a density that is singular at a fold.
- fractal: lacunarity oscillations, as a Matérn process in log r, within the scaling region.
- bent fractal: the oscillations and the power series together.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.validation import Floats
from .bayesian_regression import Posterior, fit_slopes
from .log_curve import LogCurve
from .scaling_region import ScalingFit

Model = Literal["smooth", "peaked", "fractal", "bent fractal"]

MAX_RADII = 32
OVERDISPERSIONS = (10.0, 100.0, 1e3, 1e4)  # times the variance of independent pairs
AMPLITUDES, SMALL_AMPLITUDES = (0.01, 0.03, 0.1), (0.001, 0.003)  # of oscillations, over D
LENGTH_SCALES = (0.15, 0.5, 1.5)  # of oscillations, in log r
EDGE_SCALES = (0.03, 0.1, 0.2, 0.35, 0.6, 1.0)  # r_max over the power series' radius of convergence
NOISE_SCALES = (0.0, 0.3, 1.0)  # the noise amplitude over r_min
PEAK_OFFSETS = (1.5, 2.5, 4.0, 5.5, 8.0)  # c
SMOOTH_ODDS, PEAKED_ODDS = 4.0, 2.0  # log prior odds against a bent fractal
MODEL_ERRORS = {"smooth": 0.004, "peaked": 0.015, "fractal": 0.01, "bent fractal": 0.01}  # over D
REGION_EXTENSION = 1.3  # the fractal model is fitted up to this times the region's largest radius
SLOPE_JUMP = 0.08  # over D: a rise in the local slope that ends the fitted segment
MAX_SLOPE_STD = 0.06  # over D: beyond it, a model does not constrain the slope
EDGE_DIMENSION = 3.3  # above it, edge bias affects every curve
MIN_EDGE_BIAS = 0.08  # over D: a smaller bias is not removed from a fractal
_POWERS, _INVERSE_POWERS = np.arange(1, 5), np.array([2, 4])


def _build_priors(edge_priors: list[Floats]) -> Floats:
    """Return prior standard deviations over D: a row for each edge prior with each noise scale."""
    noise_priors = [scale**_INVERSE_POWERS / _INVERSE_POWERS for scale in NOISE_SCALES]
    return np.array([[*edge, *noise] for edge in edge_priors for noise in noise_priors])


_MASKS = (1, _POWERS % 2 == 0)  # A set without a boundary has only even powers.
_SERIES_PRIORS = _build_priors([b**_POWERS / _POWERS * m for b in EDGE_SCALES for m in _MASKS])
# No edge bias, or a quartic term that affects only the largest radii.
_LINEAR_PRIORS = _build_priors([np.zeros(4), np.array([0, 0, 0, 0.7**4 / 4])])


class SlopeLimit(NamedTuple):
    """`model` is the most probable one; the 95% `interval` also accounts for the others."""

    value: float
    interval: tuple[float, float]
    model: Model


def extrapolate_slope(log: LogCurve, fit: ScalingFit) -> SlopeLimit:
    """Average the models over the curve above the start of the scaling region `fit`."""
    slope, above = fit.slope, log.x >= np.log(fit.radii[0]) - 1e-9
    full = _CurveSegment(log, above & (log.x <= _find_slope_jump(log, fit)), slope)
    region = _CurveSegment(log, above & (log.x <= np.log(REGION_EXTENSION * fit.radii[1])), slope)
    peaks, max_std = PEAK_OFFSETS if slope < EDGE_DIMENSION else (), MAX_SLOPE_STD * slope
    smooth = full.fit_models(full.covariances, _SERIES_PRIORS, peaks)
    likely = full.covariances[sorted({0, smooth[0].best_index})]
    oscillating = full.add_oscillations(likely, SMALL_AMPLITUDES + AMPLITUDES)
    bent = full.fit_models(oscillating, _SERIES_PRIORS)[0]
    oscillating = region.add_oscillations(region.covariances, AMPLITUDES)
    fractal = region.fit_models(oscillating, _LINEAR_PRIORS)[0]
    # Slow oscillations resemble edge bias, so only a large and significant bias is removed.
    gap = abs(bent.mean - fractal.mean)
    is_bent = slope > EDGE_DIMENSION or gap > max(MIN_EDGE_BIAS * fractal.mean, 2.5 * bent.std)
    names: list[Model] = ["bent fractal" if is_bent else "fractal", "smooth"]
    names += ["peaked"] * len(peaks)
    posteriors = [bent if is_bent else fractal, *smooth]
    means, stds = np.array([p.mean for p in posteriors]), np.array([p.std for p in posteriors])
    odds = np.r_[0, [p.log_evidence - bent.log_evidence - _penalise_noninteger(p) for p in smooth]]
    odds[1:] += [SMOOTH_ODDS] + [PEAKED_ODDS] * len(peaks)
    if slope < EDGE_DIMENSION:  # A short segment fits any smooth model, which is no evidence.
        odds[1:] -= (stds[1:] / max_std) ** 4
    weights = np.exp(odds - odds.max())
    weights /= weights.sum()
    stds = np.hypot(stds, means * [MODEL_ERRORS[name] for name in names])
    stds[0] = np.hypot(stds[0], fit.error)  # Few orbits give clustering that no model includes.
    value = float(weights @ means)
    half_width = 2 * float(np.sqrt(weights @ (stds**2 + (means - value) ** 2)))
    bounds = [value - half_width, value + half_width]
    if weights[0] > 0.5 and slope < EDGE_DIMENSION and fractal.std > max_std:
        # The segment is too short to correct. Noise shortens it, and noise raises the slope.
        return SlopeLimit(slope, (max(fit.interval[0] - max_std, 0.0), fit.interval[1]), "fractal")
    if weights[0] > 0.5:  # Either fractal model may hold, and the slope may not have converged.
        corrected = fractal.mean + (bent.mean - fractal.mean) * gap / np.hypot(gap, bent.std)
        bounds += [fractal.mean, corrected, value + fit.trend]
    interval = float(max(min(bounds), 0)), float(max(bounds))
    return SlopeLimit(value, interval, names[int(weights.argmax())])


def _find_slope_jump(log: LogCurve, fit: ScalingFit) -> float:
    """Return the log r at which a falling slope jumps, as r spans the gap to another fold."""
    above = log.x >= np.log(fit.radii[1])
    x, slopes = log.x[above], np.diff(log.y[above]) / np.diff(log.x[above])
    minima = np.minimum.accumulate(slopes)
    jumps = np.flatnonzero((slopes > minima + SLOPE_JUMP * fit.slope) & (minima < fit.slope))
    return float(x[max(jumps[0] - 1, 0)]) + 1e-9 if len(jumps) else np.inf


def _penalise_noninteger(posterior: Posterior) -> float:
    """Return the log odds against an integer slope: small within two standard errors."""
    mean = posterior.mean
    z_score = abs(mean - max(1, round(mean))) / np.hypot(posterior.std, 0.002 * mean)
    return float((z_score / 2) ** 4)


class _CurveSegment:
    """Part of a curve minus a line of `slope`, with the candidate covariances of its errors."""

    def __init__(self, log: LogCurve, mask: NDArray[np.bool_], slope: float) -> None:
        rows = np.flatnonzero(mask)
        if len(rows) > MAX_RADII:
            rows = rows[np.linspace(0, len(rows) - 1, MAX_RADII).round().astype(int)]
        self.x, self.slope = log.x[rows] - log.x[rows[-1]], slope
        self.y = log.y[rows] - slope * self.x - log.y[rows[-1]]
        variances = 2 / log.counts[rows]  # Each pair is counted from both of its points.
        nested = np.minimum.outer(variances, variances)
        influence = np.zeros((1, len(rows))) if log.influence is None else log.influence[:, rows]
        influence = influence - influence[:, -1:]
        excess = np.multiply.outer(OVERDISPERSIONS, [nested, np.diag(variances)])
        sampling = influence.T @ influence + nested
        self.covariances = np.concatenate([0 * nested[None], *excess]) + sampling
        x = self.x[:, None]
        self.terms = np.exp(np.hstack([x * _POWERS, (x[0] - x) * _INVERSE_POWERS]))

    def add_oscillations(self, covariances: Floats, amplitudes: tuple[float, ...]) -> Floats:
        """Return each covariance plus a Matérn 3/2 kernel of each amplitude and length scale."""
        lags = np.sqrt(3) * np.abs(self.x[:, None] - self.x) / np.reshape(LENGTH_SCALES, (-1, 1, 1))
        variances = np.square(amplitudes) * self.slope**2
        kernels = np.multiply.outer(variances, (1 + lags) * np.exp(-lags))
        return (covariances[:, None, None] + kernels).reshape(-1, *lags.shape[1:])

    def fit_models(
        self, covariances: Floats, priors: Floats, peaks: tuple[float, ...] = ()
    ) -> list[Posterior]:
        """Return the slope's posterior with no peak term, and then with each c in `peaks`."""
        ys = self.y[:, None] - np.log1p(-self.x[:, None] / [np.inf, *peaks])
        posteriors = fit_slopes(self.x, ys, covariances, self.terms, self.slope * priors)
        return [posterior._replace(mean=posterior.mean + self.slope) for posterior in posteriors]
