"""The largest Lyapunov exponent from the divergence of nearest neighbours (Rosenstein's method)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from .._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, draw_message, get_axes
from .._core.progress import report_stage
from .._core.statistics import compute_jackknife_error, compute_t_critical
from .._core.validation import Floats, Ints, Seed, as_seeded_rng
from .._geometry.acceptance import MIN_POINTS
from .._geometry.estimate import Estimate
from .._geometry.mass_curve import compute_block_influence
from .._geometry.scaling_curve import BLOCK_COUNT
from .._kernels.linalg.slope_weights import compute_slope_weights
from .._parallel.threads import raise_if_cancelled, use_serial_blas
from .._series.delay_embedding import Embedding
from .._series.standardised_series import StandardisedSeries
from . import series_dimension
from .neighbour_prediction import find_neighbour_pairs
from .series_dimension import CYCLE_DIMENSIONS, SCREENING_SURROGATES, make_default_embedding
from .stationarity import MIN_STATIONARY_LENGTH
from .surrogate_test import run_surrogate_test

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NEIGHBOUR_SEARCH = {"queries": 8000, "candidates": 200_000, "segments": 8}
MAX_HORIZON = 150  # decorrelation times
MAX_TIME_COUNT = 400  # times at which distances are measured
LINEAR_FRACTIONS = (0.45, 0.35)  # of the total rise, for full and for transverse distances
MIN_TANGENTIAL_GAP = 0.3  # of full over transverse log distance, to use the transverse one
TRIMMED_FRACTION = 0.88  # of the pairs, which enter the mean transverse distance
SATURATION_GAP = 0.8  # in log distance, below that of random pairs
MIN_RISE = 0.5  # in log distance, over the fitted range
NOISE_BIAS, METHOD_ERROR = 0.2, 0.12  # relative to the exponent, from calibration
PER_STEP, PER_TIME = "per step", "per unit of time"


@dataclass(frozen=True, eq=False, repr=False)
class Exponent(Estimate):
    """An `Estimate` of the largest Lyapunov exponent, with its divergence curve.

    Attributes
    ----------
    unit : {"per step", "per unit of time"}
        The unit of `value` and `interval`, which also sets that of `times`.
    times : ndarray or None
    distances : ndarray or None
        The mean log distance between initial neighbours after each of `times`.
    fitted : tuple of float or None
        The range of `times` over which the slope was fitted.

    Examples
    --------
    >>> exponent = pb.largest_exponent(np.sin(np.arange(2000) / 7), dt=0.1)
    >>> exponent.value, exponent.unit
    (0.0, 'per unit of time')
    """

    unit: str = PER_STEP
    times: Floats | None = None
    distances: Floats | None = None
    fitted: tuple[float, float] | None = None

    def __str__(self) -> str:
        if self.value is None or self.interval is None:
            return f"no exponent ({self.status.replace('_', ' ')}): {self.reason}"
        low, high = self.interval
        return f"{self.value:.3g} {self.unit} (95% interval {low:.3g} to {high:.3g})"

    def plot(self, ax: Axes | None = None, *, colour: str = INPUT_COLOUR) -> Axes:
        """Draw the divergence curve, with the fitted line."""
        ax = get_axes(ax)
        if self.times is None or self.distances is None:
            return draw_message(ax, "no divergence curve")
        ax.plot(self.times, self.distances, color=colour)
        if self.fitted and self.value:
            inside = (self.times >= self.fitted[0]) & (self.times <= self.fitted[1])
            x = self.times[inside]
            line = self.distances[inside].mean() + self.value * (x - x.mean())
            ax.axvspan(*self.fitted, color=GUIDE_COLOUR, alpha=0.12, lw=0)
            ax.plot(x, line, color="black", linewidth=1, label=f"{self.value:.3g} {self.unit}")
            ax.legend(loc="lower right")
        ax.set(xlabel="steps" if self.unit == PER_STEP else "time", ylabel="mean log distance")
        return ax


def estimate_largest_exponent(
    series: StandardisedSeries, dimension: Estimate, dt: float | None, rng: Generator
) -> Exponent:
    """Return `largest_exponent`, from the tests and the embedding of the series' `dimension`."""
    tests, step, unit = dimension.tests, dt or 1.0, PER_TIME if dt else PER_STEP
    result = Exponent("ok", "", method="parting", notes=dimension.notes, unit=unit)
    if tests and tests.periodicity and tests.periodicity.periods:
        bound = 1 / (series.median_length * step)
        return replace(result, reason=str(tests.periodicity), value=0.0, interval=(-bound, bound))
    if not (embedding := _choose_embedding(series, dimension, rng)):
        reason = f"it needs an attractor; {dimension.reason}"
        return replace(result, status=dimension.status, reason=reason)
    if dimension.value:
        if dimension.value < CYCLE_DIMENSIONS[1] and series.timescales.decorrelation > 1:
            reason = "a flow on a closed curve cannot be chaotic, so this is phase diffusion"
            return replace(result, status="noise", reason=reason)
        # Extra lags, which quantisation or noise require, only increase the initial distances.
        max_lags = series.count_lags(round(2 * dimension.value + 2))
        embedding = series.make_embedding(min(embedding.lags, max_lags))
    quanta = np.array([_estimate_quantisation_step(column) for column in series.values.T])
    if quanta.any():  # Dither, or neighbours at one level would seem to diverge after a delay.
        dither = quanta * (rng.random(series.values.shape) - 0.5)
        series = replace(series, values=series.values + dither)
    with report_stage("Estimating the largest exponent"), use_serial_blas():
        steps, means, influence, (first, last) = _compute_divergence(series, embedding)
    times = steps.astype(np.float64) * step
    result = replace(result, embedding=embedding, times=times, distances=means)
    if last - first < 2 or means[last] - means[first] < MIN_RISE:
        reason = "neighbours diverge over too short a range; it needs more or cleaner data"
        return replace(result, status="no_scaling_region", reason=reason)
    middle = (first + last) // 2
    ranges = np.array([[first, last], [first, middle], [middle, last]])
    weights = compute_slope_weights(times, ranges)
    value, early, late = (weights @ means).tolist()
    sampling = compute_t_critical(BLOCK_COUNT - 1) * compute_jackknife_error(influence @ weights[0])
    variance = sampling**2 + ((early - late) / 2) ** 2 + (METHOD_ERROR * value) ** 2
    half_width = float(np.sqrt(variance))
    if half_width > 0.6 * value:
        reason = "neighbours do not diverge at a constant exponential rate"
        return replace(result, status="no_scaling_region", reason=reason)
    factor = np.exp(means[last] - means[first])
    reason = f"nearest neighbours diverge exponentially, by a factor of {factor:.3g}"
    bias = NOISE_BIAS if dimension.floor or quanta.any() or not dimension.value else 0
    interval = value - half_width, value + half_width + bias * value
    fitted = float(times[first]), float(times[last])
    return replace(result, reason=reason, value=value, interval=interval, fitted=fitted)


def estimate_invariants(
    series: StandardisedSeries, dt: float | None, rng: Seed
) -> tuple[Estimate, Exponent]:
    """Estimate the dimension and the largest exponent. An integer `rng` seeds each afresh."""
    dimension = series_dimension.estimate_series_dimension(series, as_seeded_rng(rng))
    return dimension, estimate_largest_exponent(series, dimension, dt, as_seeded_rng(rng))


def _choose_embedding(
    series: StandardisedSeries, dimension: Estimate, rng: Generator
) -> Embedding | None:
    """A deterministic series too short or too noisy for a dimension gets the default embedding."""
    if dimension.value:
        return dimension.embedding
    min_rows = max(MIN_POINTS, MIN_STATIONARY_LENGTH * series.timescales.decorrelation)
    if dimension.status in ("noise", "nonstationary") or series.row_count < min_rows:
        return None
    # Multiple trajectories are pooled only after they have passed the homogeneity test.
    if series.has_multiple_trajectories and not (dimension.tests and dimension.tests.drift):
        return None
    embedding = make_default_embedding(series)
    test = run_surrogate_test(series, embedding, SCREENING_SURROGATES, rng)
    return embedding if test.verdict == "deterministic" else None


def _estimate_quantisation_step(column: Floats) -> float:
    """Return the median step between levels if most values repeat, and otherwise 0."""
    levels = np.unique(column)
    return float(np.median(np.diff(levels))) if 1 < len(levels) < len(column) / 4 else 0.0


def _compute_divergence(
    series: StandardisedSeries, embedding: Embedding
) -> tuple[Ints, Floats, Floats, tuple[int, int]]:
    """Return the steps, the mean log distances, each block's influence, and the linear range."""
    embedded, decorrelation = series.embed_trajectories(embedding), series.timescales.decorrelation
    points, theiler = embedded.values, series.get_theiler_window(embedding)
    horizon = min(MAX_HORIZON * decorrelation, len(points) // 10, embedded.median_length // 2)
    usable = embedded.find_interior_rows(0, horizon)
    pairs = find_neighbour_pairs(points[usable], theiler, **NEIGHBOUR_SEARCH)
    rows, neighbours = usable[pairs[0]], usable[pairs[1]]
    gradients = [np.gradient(x, axis=0) if len(x) > 1 else x for x in embedded.trajectories]
    tangents = np.vstack(gradients)
    tangents /= np.maximum(np.linalg.norm(tangents, axis=1, keepdims=True), 1e-300)

    def compute_log_distances(a: Ints, b: Ints, transverse: bool) -> Floats:
        gaps = points.take(a, axis=0) - points.take(b, axis=0)
        if transverse:
            tangent = tangents.take(a, axis=0)
            gaps -= tangent * np.einsum("ij,ij->i", gaps, tangent)[:, None]
        distances = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
        return np.log(np.maximum(distances, distances[distances > 0].min(initial=1)))

    # The separation along a flow has exponent 0, so it is removed unless noise dominates it.
    full, projected = (compute_log_distances(rows, neighbours, flag) for flag in (False, True))
    transverse = bool(decorrelation > 1 and np.mean(full - projected) > MIN_TANGENTIAL_GAP)
    ceiling = float(compute_log_distances(rows, np.roll(rows, len(rows) // 3), transverse).mean())
    steps, logs = np.arange(0, horizon, -(-horizon // MAX_TIME_COUNT)), []
    for step in steps:
        raise_if_cancelled()
        logs.append(compute_log_distances(rows + step, neighbours + step, transverse))
        if logs[-1].mean() > ceiling - SATURATION_GAP:
            break
    # Trim the few pairs that take different branches, whose transverse distance jumps.
    table, count = np.array(logs), int(TRIMMED_FRACTION * len(rows))
    means = (np.partition(table, count)[:, :count] if transverse else table).mean(axis=1)
    influence = 2**0.5 * compute_block_influence(table.T, rows * BLOCK_COUNT // (rows[-1] + 1))
    # Skip the steps in which the delay vectors still hold the values that made them neighbours.
    start = decorrelation // 2 if transverse else decorrelation + embedding.span // 3
    limit = means[0] + LINEAR_FRACTIONS[transverse] * (ceiling - means[0])
    first, last = int(np.searchsorted(steps, start)), int(np.argmax(np.r_[means, np.inf] > limit))
    return steps[: len(logs)], means, influence, (first, min(last, len(logs) - 1))
