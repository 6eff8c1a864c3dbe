"""Select a delay embedding: add lags until the correlation dimension saturates."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from .._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, get_axes
from .._core.results import NOT_IN_JSON, Result
from .._core.validation import Floats
from .._geometry.acceptance import IMPRECISE_REASON, MIN_POINTS
from .._geometry.estimate import Estimate
from .._geometry.estimation import fit_curve
from .._geometry.scaling_curve import choose_centres, compute_scaling_curve
from .._geometry.scaling_region import fit_scaling
from .._series.autocorrelation import DECORRELATION_LEVEL, DELAY_CORRELATION
from .._series.delay_embedding import Embedding
from .._series.sampling import sample_rows
from .._series.standardised_series import StandardisedSeries

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EMBEDDING_DIMENSIONS = (3, 4, 6, 8, 11, 14, 18)  # tried in this order
SATURATION_TOLERANCE = 0.04  # the relative change of slope from one embedding to the next
LAST_RISE, TOTAL_RISE = 1.05, 1.5  # for noise: the last slope over the previous, and over the first
MIN_HORIZON = 2  # decorrelation times by which a trajectory must exceed the embedding's span
MAX_SCREENED_DIMENSION = 4  # coordinates: too few to embed most flows
SCREENING_POINTS = 3000
TYPICAL_SUMS = (4e-3, 4e-2)  # the range of C in which a slope is read if there is no plateau


@dataclass(frozen=True, eq=False, repr=False)
class Unfolding(Result):
    """The selection of a delay embedding, with its evidence.

    Attributes
    ----------
    embedding : Embedding or None
        The first embedding whose dimension the next one repeats, or None. Its `points` method
        builds delay vectors.
    delay : int
        In steps.
    decorrelation : int
        The decorrelation time: the lag at which the autocorrelation falls to 1/e, in steps.
    widths : tuple of int
        The embedding dimensions that were tried.
    slopes : ndarray
        The slope of the correlation sum in each of them, whether accepted or not.
    autocorrelation : ndarray
        At lags from 0 to ten decorrelation times.
    notes : tuple of str
        A sentence for each preprocessing step.

    Examples
    --------
    >>> x = pb.trajectory(pb.catalog.henon(), 3000, rng=0)[:, 0]
    >>> pb.choose_embedding(x).embedding.points(x).shape[0] < len(x)
    True
    """

    embedding: Embedding | None
    delay: int
    decorrelation: int
    widths: tuple[int, ...]
    slopes: Floats
    autocorrelation: Floats = field(metadata=NOT_IN_JSON)
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return str(self.embedding or f"no saturation up to embedding dimension {self.widths[-1]}")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the slope against the embedding dimension. It saturates, except for noise."""
        ax = get_axes(ax)
        ax.plot([0, self.widths[-1]], [0, self.widths[-1]], ":", color=GUIDE_COLOUR, label="noise")
        ax.plot(self.widths, self.slopes, "o-", color=INPUT_COLOUR, ms=4, label="series")
        if self.embedding:
            ax.axvline(self.embedding.width, color=GUIDE_COLOUR, lw=0.8, label="selected")
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="embedding dimension", ylabel="slope")
        ax.set_ylim(0, 1.5 * np.nan_to_num(self.slopes, nan=1).max())
        ax.legend()
        return ax

    def plot_delay(self, ax: Axes | None = None) -> Axes:
        """Draw the autocorrelation, with the delay and the decorrelation time."""
        ax, lag = get_axes(ax), self.decorrelation
        ax.plot(self.autocorrelation, color=INPUT_COLOUR)
        ax.plot(self.delay, DELAY_CORRELATION, "o", color="black", label="delay")
        ax.plot(lag, DECORRELATION_LEVEL, "s", color=GUIDE_COLOUR, label="decorrelation time")
        ax.set(xlabel="lag, in steps", ylabel="autocorrelation")
        ax.legend()
        return ax


def select_embedding(series: StandardisedSeries, rng: Generator) -> tuple[Estimate, Unfolding]:
    """Find the first embedding with over 2 D coordinates whose slope the next one repeats."""
    trials: list[Estimate] = []
    accepted, length_refusal = None, None
    # 3 lags are always tried: with any number of channels, lags must be shown to add nothing.
    for lags in sorted({3, *map(series.count_lags, EMBEDDING_DIMENSIONS)}):
        embedding = series.make_embedding(lags)
        if length_refusal := refuse_long_embedding(series, embedding):
            break
        points = series.embed_trajectories(embedding).values
        theiler, centres = series.get_theiler_window(embedding), choose_centres(len(points), rng)
        trial = None if trials and _is_embedded(trials[-1]) else _screen_embedding(points, theiler)
        trial = trial or fit_curve(compute_scaling_curve(points, theiler, centres))
        trials.append(replace(trial, embedding=embedding))
        accepted = _confirm_saturation(*trials[-2:]) if len(trials) > 1 else None
        if accepted or (len(trials) > 2 and _exceeds_sample_limit(trial, len(points))):
            break
    accepted = accepted and _extend_interval(accepted, trials[:-2])
    estimate, timescales = accepted or _refuse_trials(trials, length_refusal), series.timescales
    widths = tuple(trial.embedding.width for trial in trials if trial.embedding)
    slopes = np.array([trial.value or _fit_typical_slope(trial) or np.nan for trial in trials])
    selected = accepted.embedding if accepted else None
    times = timescales.delay, timescales.decorrelation
    return estimate, Unfolding(selected, *times, widths, slopes, timescales.autocorrelation)


def _screen_embedding(points: Floats, theiler: int) -> Estimate | None:
    """Return an estimate from a subsample, if it shows that the embedding dimension is too low."""
    size, width = points.shape
    if width > MAX_SCREENED_DIMENSION or size < 2 * SCREENING_POINTS:
        return None
    sample = points[sample_rows(size, SCREENING_POINTS)]
    window = math.ceil(theiler * SCREENING_POINTS / size)
    trial = fit_curve(compute_scaling_curve(sample, window, np.arange(len(sample))))
    return trial if trial.interval and not _can_embed(width, trial.interval[0]) else None


def refuse_long_embedding(series: StandardisedSeries, embedding: Embedding) -> Estimate | None:
    """Return a refusal if the span of `embedding` leaves too little of multiple trajectories."""
    span, length = embedding.span, series.median_length
    decorrelation = series.timescales.decorrelation
    usable_rows = np.maximum(series.lengths - span - decorrelation, 0).sum()
    is_long_enough = length > span + MIN_HORIZON * decorrelation and usable_rows >= MIN_POINTS
    if is_long_enough or not series.has_multiple_trajectories:
        return None
    reason = (
        f"the trajectories, of about {length:,} rows, are too short for a delay embedding that "
        f"spans {span:,} steps"
    )
    return Estimate("too_few_points", reason)


def _confirm_saturation(estimate: Estimate, wider: Estimate) -> Estimate | None:
    """Return `estimate` if `wider` repeats it, with their difference added to the interval."""
    if not (estimate.interval and estimate.value and wider.value):
        return None
    assert estimate.embedding and estimate.curve and estimate.fit and wider.curve and wider.fit
    slope, change = estimate.value, wider.value - estimate.value
    if not _is_embedded(estimate) or abs(change) > SATURATION_TOLERANCE * slope:
        return None
    # Slopes over different ranges of C can agree by chance, so compare them over one range.
    refit, other = fit_scaling(estimate.curve, wider.fit.sums), wider.fit
    if refit is None:  # With quantised values, the wider curve extends to lower C.
        refit, other = fit_scaling(wider.curve, estimate.fit.sums), estimate.fit
    if refit is None or abs(refit.slope - other.slope) > 2 * SATURATION_TOLERANCE * slope:
        return None
    low, high = estimate.interval
    interval = (slope - math.hypot(slope - low, change), slope + math.hypot(high - slope, change))
    reason = f"{estimate.reason}, and changes by {abs(change) / slope:.1%} in the next embedding"
    return replace(estimate, interval=interval, reason=reason)


def _extend_interval(accepted: Estimate, narrower: list[Estimate]) -> Estimate:
    """Extend the interval to cover each `narrower` valid embedding whose slope is above it.

    Noise and folding never make those slopes higher. Spikes do, because each lag adds points near
    the baseline; the higher slope is then the more accurate.
    """
    assert accepted.interval
    low, high = accepted.interval
    higher = [trial for trial in narrower if (trial.value or 0) > high and _is_embedded(trial)]
    high = max([high, *(trial.interval[1] for trial in higher if trial.interval)])
    return replace(accepted, interval=(low, high))


def _can_embed(width: int, dimension: float) -> bool:
    """Whether `width` exceeds twice the `dimension` (Sauer et al. 1991), with a margin."""
    return width > 2 * dimension + 0.5


def _is_embedded(estimate: Estimate) -> bool:
    assert estimate.embedding
    return estimate.value is not None and _can_embed(estimate.embedding.width, estimate.value)


def _exceeds_sample_limit(trial: Estimate, row_count: int) -> bool:
    """Whether the slope nears the limit of 2 log10 N for N points (Eckmann and Ruelle 1992)."""
    return trial.status != "ok" and (_fit_typical_slope(trial) or 0) > 1.2 * math.log10(row_count)


def _refuse_trials(trials: list[Estimate], length_refusal: Estimate | None) -> Estimate:
    """Return the refusal that explains why no embedding was accepted."""
    slopes = [(trial, slope) for trial in trials if (slope := _fit_typical_slope(trial))]
    values = [slope for _, slope in slopes]
    if len(values) > 1 and values[-1] > max(LAST_RISE * values[-2], TOTAL_RISE * values[0]):
        (first, low), (last, high) = slopes[0], slopes[-1]
        assert first.embedding and last.embedding
        reason = (
            f"it behaves as noise: the slope keeps rising, from {low:.1f} at embedding dimension "
            f"{first.embedding.width} to {high:.1f} at {last.embedding.width} (as it would for "
            "dynamics of a dimension too high for a series of this length)"
        )
        return last.refused("noise", reason)
    if length_refusal:
        return length_refusal
    if refusals := [trial for trial in trials if trial.status != "ok"]:
        last = refusals[-1]  # Its lower bound is dropped: without saturation, noise has one too.
        return last.refused(last.status, IMPRECISE_REASON if last.lower_bound else last.reason)
    reason = "the slope does not saturate as the embedding dimension increases"
    return trials[-1].refused("no_scaling_region", reason)


def _fit_typical_slope(estimate: Estimate) -> float | None:
    assert estimate.curve
    fit = fit_scaling(estimate.curve, TYPICAL_SUMS)
    return fit.slope if fit else None
