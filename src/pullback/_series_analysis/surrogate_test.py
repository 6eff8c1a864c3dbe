"""Test whether a series is more predictable than surrogate noise with the same spectrum.

A plateau alone is no evidence: narrow-band noise has one near 2, and shot noise one below 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy import fft

from .._core.formatting import format_count
from .._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, format_log_axis, get_axes
from .._core.results import Result
from .._core.validation import Floats, Ints
from .._parallel.threads import map_parallel
from .._series.delay_embedding import Embedding
from .._series.standardised_series import StandardisedSeries
from .._series.time_series import TimeSeries
from .neighbour_prediction import compute_pair_error, find_neighbour_pairs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS, QUERY_COUNT = 20_000, 1000
IAAFT_ITERATIONS = 8
STEPS_PER_DELAY = 4  # after decimation; finer sampling adds no information
MIN_NULL_ERROR = 0.3  # a lower normalised error of the surrogates may be spectral leakage
MAX_ERROR_RATIO = 0.7  # of a deterministic series, to the surrogates' error
MAX_REGULAR_ERROR = 0.2  # at the longest horizon


@dataclass(frozen=True, eq=False, repr=False)
class SurrogateTest(Result):
    """Nearest-neighbour prediction errors of a series and of its IAAFT surrogates.

    Attributes
    ----------
    verdict : {"deterministic", "regular", "noise"}
        "deterministic" needs an error under 0.7 of every surrogate's: IAAFT surrogates are
        imperfect, so a small p-value is not enough. A "regular" series stays predictable, as a
        periodic series and its surrogates both do.
    reason : str
    p_value : float
        From the rank of the series' mean error among the surrogates'.
    horizons : ndarray of int
        The prediction horizons, in steps.
    errors : ndarray
        The error at each horizon, relative to that of a random row.
    surrogate_errors : ndarray, shape (surrogates, horizons)
    notes : tuple of str
        A sentence for each preprocessing step.

    Examples
    --------
    >>> test = pb.surrogate_test(np.random.default_rng(0).normal(size=1000), surrogates=3)
    >>> test.verdict, len(test.surrogate_errors)
    ('noise', 3)
    """

    verdict: Literal["deterministic", "regular", "noise"]
    reason: str
    p_value: float
    horizons: Ints
    errors: Floats
    surrogate_errors: Floats
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the errors against the horizon."""
        ax = get_axes(ax)
        lines = ax.semilogx(self.horizons, self.surrogate_errors.T, color=GUIDE_COLOUR, lw=0.7)
        lines[0].set_label("surrogates")
        ax.semilogx(self.horizons, self.errors, "o-", color=INPUT_COLOUR, ms=4, label="series")
        ax.set(xlabel="horizon, in steps", ylabel="normalised prediction error", ylim=(0, None))
        format_log_axis(ax.xaxis)
        ax.legend()
        return ax


def run_surrogate_test(
    series: StandardisedSeries, embedding: Embedding, count: int, rng: np.random.Generator
) -> SurrogateTest:
    """Compare `series` with `count` surrogates of each trajectory (Theiler et al. 1992).

    Horizons run from one decorrelation time to a fifth of the rows, and with multiple trajectories
    to at most half of what the embedding leaves of one.
    """
    stride = max(1, embedding.delay // STEPS_PER_DELAY)
    embedding = series.make_embedding(embedding.lags, round(embedding.delay / stride))
    theiler = series.timescales.theiler // stride + embedding.span
    sample = _decimate_series(series, stride)
    horizons = max(1, series.timescales.decorrelation // stride) * 3 ** np.arange(10)
    limit = sample.row_count / 5
    if series.has_multiple_trajectories:
        limit = min(limit, (sample.median_length - embedding.span) / 2)
    horizons = horizons[: max(1, np.count_nonzero(horizons < limit))]
    rows = sample.find_interior_rows(embedding.span, horizons[-1])

    def compute_errors(stream: np.random.Generator | None) -> Floats:
        values = sample.values
        if stream is not None:
            values = np.vstack([generate_iaaft_surrogate(x, stream) for x in sample.trajectories])
        points = embedding.gather_vectors(values, rows)
        queries, neighbours = find_neighbour_pairs(points, theiler, queries=QUERY_COUNT)
        pairs = rows[queries], rows[neighbours]
        return np.array([compute_pair_error(values[h:], pairs) for h in horizons])

    errors = np.array(list(map_parallel(compute_errors, [None, *rng.spawn(count)])))
    observed, null = errors[0], errors[1:].min(axis=0)
    p_value = float(np.mean(errors[:, :3].mean(axis=1) <= observed[:3].mean()))
    evidence = (p_value, stride * horizons, observed, errors[1:])
    if observed[-1] < MAX_REGULAR_ERROR:
        reason = f"neighbours still predict it {format_count(stride * horizons[-1], 'step')} ahead"
        return SurrogateTest("regular", reason, *evidence)
    ratio = np.where(null > MIN_NULL_ERROR, observed / np.maximum(null, MIN_NULL_ERROR), 1).min()
    size = f"{ratio:.2f} of" if ratio < MAX_ERROR_RATIO else "not clearly below"
    reason = f"its prediction error is {size} that on IAAFT surrogates (noise of the same spectrum)"
    return SurrogateTest("deterministic" if ratio < MAX_ERROR_RATIO else "noise", reason, *evidence)


def generate_iaaft_surrogate(values: Floats, rng: np.random.Generator) -> Floats:
    """Apply the iterated amplitude-adjusted Fourier transform (Schreiber and Schmitz 1996).

    All channels share the phase shifts, which keeps cross-spectra (Prichard and Theiler 1994).
    """
    channels = np.ascontiguousarray(values.T)
    channels, sorted_values = channels - channels.mean(axis=1, keepdims=True), np.sort(channels)
    spectrum = fft.rfft(channels)
    phasors = np.exp(2j * np.pi * rng.random(spectrum.shape[1]))
    result = np.empty_like(channels)
    for _ in range(IAAFT_ITERATIONS):
        ranks = np.argsort(fft.irfft(spectrum * phasors, len(values)))
        np.put_along_axis(result, ranks, sorted_values, axis=1)
        cross_spectrum = (fft.rfft(result) * spectrum.conj()).sum(axis=0)
        phasors = cross_spectrum / np.maximum(np.abs(cross_spectrum), 1e-300)
    return result.T


def _decimate_series(series: TimeSeries, stride: int) -> TimeSeries:
    """Take every `stride`-th row of the trajectories, longest first, up to MAX_ROWS in all."""
    trajectories, remaining = [], MAX_ROWS
    for values in sorted(series.trajectories, key=len, reverse=True):
        if remaining > 0:
            trajectories.append(values[::stride][:remaining])
            remaining -= len(trajectories[-1])
    return TimeSeries.from_trajectories(trajectories)
