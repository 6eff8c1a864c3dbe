"""Detect a periodic or quasi-periodic series from its spectral peaks."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.random import Generator
from scipy import fft

from .._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, format_log_axis, get_axes
from .._core.results import NOT_IN_JSON, Result
from .._core.validation import Floats, Ints
from .._geometry.acceptance import MIN_POINTS
from .._series.sampling import sample_trajectories
from .._series.standardised_series import StandardisedSeries, standardise_series
from .._series.time_series import TimeSeries
from .stationarity import NEIGHBOURHOOD_RADIUS, refuse_slow_series
from .surrogate_test import run_surrogate_test

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS, MAX_PEAKS, PADDING_FACTOR = 65_536, 40, 4
MIN_PEAK_FRACTION = 0.8  # of the variance, in all peaks together
MIN_PROMINENCE = 100.0  # times the median power around a peak
MAX_INTEGER_PERIOD = 300  # steps
MIN_PEAK_SEPARATION = 6  # frequency bins between peaks, and below the lowest
FREQUENCY_TOLERANCE = 0.1  # bins, between a peak and a combination of the fundamentals
MAX_HARMONICS = {1: 200, 2: 7, 3: 3}  # by the number of fundamental frequencies
MIN_EXPLAINED_POWER = 0.9995  # of the peaks' power
MAX_COMPARED_TRAJECTORIES = 6
NEGLIGIBLE_RESIDUAL = 1e-7  # of the variance


@dataclass(frozen=True, eq=False, repr=False)
class Periodicity(Result):
    """The fundamental periods of a series, if it has any.

    Attributes
    ----------
    kind : {"periodic", "quasi_periodic", "aperiodic"}
    reason : str
    periods : tuple of float
        In steps: one if the series is periodic, and two or three if it is quasi-periodic.
    share : float
        The fraction of the variance in sharp spectral peaks.
    power : ndarray
        The power spectrum of a mixture of the channels, from 0 to half a cycle per `stride` steps.
    stride : int
        The decimation factor of the spectrum.
    notes : tuple of str
        A sentence for each preprocessing step.

    Examples
    --------
    >>> pb.periodicity(np.random.default_rng(0).normal(size=1000)).periods
    ()
    """

    kind: Literal["periodic", "quasi_periodic", "aperiodic"]
    reason: str
    periods: tuple[float, ...]
    share: float
    power: Floats = field(metadata=NOT_IN_JSON)
    stride: int = field(default=1, metadata=NOT_IN_JSON)
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.reason

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the power spectrum, with the fundamental frequencies marked."""
        ax = get_axes(ax)
        frequencies = np.linspace(0, 0.5 / self.stride, len(self.power))[1:]
        power = np.maximum(self.power[1:] / self.power.max(), 1e-14)
        for period in self.periods:
            ax.axvline(1 / period, color=GUIDE_COLOUR, linestyle=":")
        ax.loglog(frequencies, power, color=INPUT_COLOUR, linewidth=0.6, rasterized=True)
        ax.set(xlabel="frequency, in cycles per step", ylabel="relative power")
        format_log_axis(ax.xaxis)
        format_log_axis(ax.yaxis)
        return ax


def detect_periodicity(series: StandardisedSeries, rng: Generator) -> Periodicity:
    """Return the periods of the longest trajectory, if a sample of the others shares them."""
    trajectories, longest = series.trajectories, int(series.lengths.argmax())
    result = _find_periods(trajectories[longest], series, rng)
    if not result.periods or not series.has_multiple_trajectories:
        return result
    sample = sample_trajectories(series, MAX_COMPARED_TRAJECTORIES)
    others = (trajectories[k] for k in sample if k != longest)
    if series.median_length < MIN_POINTS:
        reason = "the trajectories are too short to show whether it is periodic"
    elif _have_equal_moments(trajectories, series.lengths, max(result.periods)) and all(
        _have_equal_periods(result, _find_periods(x, series, rng), len(x)) for x in others
    ):
        return result
    else:
        reason = "it is not periodic: the trajectories differ in period, mean or amplitude"
    return replace(result, kind="aperiodic", reason=reason, periods=())


def _have_equal_moments(trajectories: list[Floats], lengths: Ints, period: float) -> bool:
    """Whether means and standard deviations agree, within the effect of an incomplete cycle."""
    moments = np.array([[values.mean(axis=0), values.std(axis=0)] for values in trajectories])
    errors = np.abs(moments - np.median(moments, axis=0)).max(axis=(1, 2))
    return bool(np.all(errors < NEIGHBOURHOOD_RADIUS + period / lengths))


def _have_equal_periods(first: Periodicity, second: Periodicity, row_count: int) -> bool:
    a, b = np.divide(row_count, first.periods), np.divide(row_count, second.periods)
    return len(a) == len(b) and np.allclose(a, b, 0, FREQUENCY_TOLERANCE)


def _find_periods(trajectory: Floats, series: StandardisedSeries, rng: Generator) -> Periodicity:
    """Peaks must hold most of the variance, leave only noise, and have at most 3 fundamentals."""
    stride = max(1, min(len(trajectory) // MAX_ROWS, series.timescales.delay // 8))
    values = trajectory[::stride][:MAX_ROWS]
    signal = values @ np.cos(np.arange(values.shape[1]))  # A mixture has every channel's peaks.
    frequencies, powers, residual, power = _extract_peaks(signal - signal.mean())
    share = float(1 - residual.var() / signal.var()) if np.ptp(signal) else 0.0

    def reject_periods(reason: str) -> Periodicity:
        return Periodicity("aperiodic", f"it is not periodic: {reason}", (), share, power, stride)

    if share < MIN_PEAK_FRACTION:
        return reject_periods(f"spectral peaks hold only {max(share, 0):.0%} of its variance")
    if not (basis := _find_fundamentals(frequencies * len(signal), powers, len(signal))):
        return reject_periods("its spectral peaks need more than three fundamental frequencies")
    if 1 - share > NEGLIGIBLE_RESIDUAL and _has_dynamics(residual, rng):
        return reject_periods("it has strong spectral peaks, but the residual is not noise")
    periods = tuple(sorted((stride * len(signal) / cycles for cycles in basis), reverse=True))
    *longer, shortest = (f"{period * (series.dt or 1):.5g}" for period in periods)
    shortest += " units of time" if series.dt else " steps"
    if len(periods) == 1:
        reason = f"it is periodic, with a period of {shortest}"
        return Periodicity("periodic", reason, periods, share, power, stride)
    reason = f"it is quasi-periodic, with periods of {', '.join(longer)} and {shortest}"
    return Periodicity("quasi_periodic", reason, periods, share, power, stride)


def _extract_peaks(signal: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the strongest peaks' frequencies and powers, the residual, and the spectrum."""
    size, time = len(signal), np.arange(len(signal))
    window, length = np.kaiser(size, 14), fft.next_fast_len(PADDING_FACTOR * size, real=True)
    power = np.abs(fft.rfft(signal * window, length)) ** 2 + 1e-300
    remaining, width = power.copy(), MIN_PEAK_SEPARATION * length // size
    remaining[:width] = 0
    min_power, mirrored = 1e-10 * power.max(), np.r_[power, power[-2]]
    frequencies, powers, residual = [], [], signal.copy()
    for _ in range(MAX_PEAKS):
        k = int(remaining.argmax())
        if remaining[k] < min_power:
            break
        remaining[max(k - width, 0) : k + width] = 0
        if power[k] < MIN_PROMINENCE * np.median(power[max(k - 4 * width, 0) : k + 4 * width]):
            continue
        left, centre, right = np.log(mirrored[k - 1 : k + 2])
        frequency = (k + (left - right) / (2 * min(left - 2 * centre + right, -1e-9))) / length
        basis = np.column_stack([f(2 * np.pi * frequency * time) for f in (np.cos, np.sin)])
        weighted = basis.T * window
        sinusoid = basis @ np.linalg.lstsq(weighted @ basis, weighted @ residual, 1e-9)[0]
        residual -= sinusoid
        frequencies.append(frequency)
        powers.append(sinusoid.var())
    return np.array(frequencies), np.array(powers), residual, power[::PADDING_FACTOR]


def _find_fundamentals(peaks: Floats, powers: Floats, size: int) -> tuple[float, ...]:
    """Return a minimal basis, in cycles per `size` rows, whose aliased integer sums are `peaks`."""
    strongest = peaks[np.argsort(-powers)][:5].tolist()
    # Try integer periods first: with those, aliasing makes almost any peak fit as the fundamental.
    periods = range(2, min(MAX_INTEGER_PERIOD, size // 10) if len(peaks) > 1 else 0)
    candidates: list[tuple[float, ...]] = [(size / period,) for period in periods]
    candidates += [(strongest[0] / k,) for k in range(1, 9)]
    for basis in [*candidates, *combinations(strongest, 2), *combinations(strongest, 3)]:
        order = min(MAX_HARMONICS[len(basis)], size // 20)
        multiples = np.indices((2 * order + 1,) * len(basis)).reshape(len(basis), -1).T - order
        sums = multiples @ basis % size
        explained = powers[np.abs(sums[:, None] - peaks).min(axis=0) < FREQUENCY_TOLERANCE].sum()
        if explained >= MIN_EXPLAINED_POWER * powers.sum() and min(basis) > MIN_PEAK_SEPARATION:
            return basis
    return ()


def _has_dynamics(residual: Floats, rng: Generator) -> bool:
    """Detect banded chaos, or amplitude or phase diffusion. Weak harmonics count as regular."""
    series = standardise_series(TimeSeries(residual[:, None]))
    if refuse_slow_series(len(residual), series.timescales.decorrelation):
        return True
    test = run_surrogate_test(series, series.make_embedding(4), 2, rng)
    return test.verdict == "deterministic" or (test.verdict == "noise" and test.errors[0] < 0.3)
