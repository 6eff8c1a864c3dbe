"""The valid prediction time: the steps for which a forecast's error stays below a threshold."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import bdtr

from .._core.formatting import format_count
from .._core.plotting import STATE_COLOUR, get_axes
from .._core.results import NOT_IN_JSON, Result
from .._core.validation import Floats, Ints
from .._parallel.threads import raise_if_cancelled
from .models.closed_loop import ClosedLoop
from .scaled_series import ScaledSeries, partition_spans

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ERROR_THRESHOLD = 0.4  # standard deviations
ORIGIN_COUNT = 40
ORIGIN_FRACTION = 0.75  # of each span, so that rows remain to verify the last forecast
MAX_BLOCK_STEPS = 512  # between removals of the forecasts that have failed

# Takes the indices of the forecasts that are still valid and a step count, and returns their next
# values with shape (steps, forecasts, channels).
type ForecastStream = Callable[[Ints, int], Floats]


@dataclass(frozen=True, eq=False)
class ForecastOrigins:
    """Forecast `k` begins at row `rows[k]` of `series`, and can be verified for `max_steps[k]`."""

    series: ScaledSeries
    rows: Ints
    max_steps: Ints

    @classmethod
    def from_spans(
        cls, series: ScaledSeries, spans: Sequence[range], count: int = ORIGIN_COUNT
    ) -> Self:
        """Space up to `count` origins evenly over the leading part of each span."""
        leading = [span[: math.ceil(ORIGIN_FRACTION * len(span))] for span in spans]
        rows = np.array([group[0][0] for group in partition_spans(leading, count) if group])
        stops = np.array([series.get_span(row).stop for row in rows])
        return cls(series, rows, np.minimum(stops - rows, sum(map(len, spans))))

    def get_actual_values(self, indices: Ints, steps: range) -> Floats:
        """Return an array of shape (steps, forecasts, channels), with NaN beyond `max_steps`."""
        lead_times = np.arange(steps.start, steps.stop)[:, None]
        values = self.series.values.take(self.rows[indices] + lead_times, axis=0, mode="clip")
        values[lead_times >= self.max_steps[indices]] = np.nan
        return values

    def score_forecasts(self, stream: ForecastStream) -> tuple[Ints, Floats]:
        """Return each forecast's valid steps, and its score: their sum of 1 - error / threshold.

        The score also rewards accuracy, so it can rank forecasts that never fail.
        """
        valid_steps, scores = np.zeros(len(self.rows), np.int64), np.zeros(len(self.rows))
        active, start = np.arange(len(self.rows)), 0
        while len(active):
            raise_if_cancelled()
            steps = range(start, start + min(24 + start // 2, MAX_BLOCK_STEPS))
            forecast = stream(active, len(steps))
            errors = self.series.compute_errors(forecast, self.get_actual_values(active, steps))
            is_valid = np.logical_and.accumulate(errors <= ERROR_THRESHOLD)
            valid_steps[active] += is_valid.sum(axis=0)
            scores[active] += np.where(is_valid, 1 - errors / ERROR_THRESHOLD, 0).sum(axis=0)
            active, start = active[is_valid[-1]], steps.stop
        return valid_steps, scores

    def compute_median_interval(self, values: Floats | Ints, overlap: float) -> tuple[float, float]:
        """Return the 95% order-statistic interval of the median of one value for each origin.

        Origins within `overlap` steps are verified on the same rows, and count as one sample.
        """
        sample_size = 1 + int(np.minimum(np.diff(self.rows) / (overlap + 1), 1).sum())
        tail_count = np.count_nonzero(bdtr(np.arange(sample_size), sample_size, 0.5) <= 0.025)
        tail = max(int(tail_count) - 1, 0) / sample_size
        low, high = np.quantile(values, [tail, 1 - tail])
        return float(low), float(high)

    def measure_horizon(self, stream: ForecastStream) -> Horizon:
        steps = self.score_forecasts(stream)[0]
        median = float(np.median(steps))
        low, high = self.compute_median_interval(steps, median)
        # A forecast that reaches the end of the data is right-censored.
        min_censored = steps[steps == self.max_steps].min(initial=np.iinfo(np.int64).max)
        interval = low, np.inf if min_censored <= high else high
        return Horizon(median, interval, bool(min_censored <= median), steps)


def build_closed_loop_stream(loop: ClosedLoop, states: Floats) -> ForecastStream:
    """Return the closed-loop rollouts from each of `states`."""
    x = states.copy()

    def forecast_block(indices: Ints, steps: int) -> Floats:
        outputs = np.zeros((steps, len(indices), loop.outputs))
        x[indices] = loop.emit(x[indices], np.empty((steps, 0)), outputs)
        return outputs

    return forecast_block


@dataclass(frozen=True, eq=False, repr=False)
class Horizon(Result):
    """The valid prediction time: how long the error stays below 0.4 standard deviations.

    Attributes
    ----------
    steps : float
        The median over the forecast origins, in steps.
    interval : tuple of float
        The median's 95% confidence interval. Its upper bound is infinite if the data ended first.
    at_least : bool
        Whether `steps` is a lower bound, because the data ended before some forecasts failed.
    each : ndarray of int, shape (origins,)
        The valid steps from each origin.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 600, rng=0)
    >>> horizon = pb.tune(series, units=20, budget=1).forecast.horizon
    >>> horizon.steps > 5, len(horizon.each)
    (True, 40)
    """

    steps: float
    interval: tuple[float, float]
    at_least: bool
    each: Ints = field(metadata=NOT_IN_JSON)

    def __str__(self) -> str:
        steps = format_count(round(self.steps), "step")
        return f"{'at least ' * self.at_least}{steps} (95% interval {self.span})"

    @property
    def span(self) -> str:
        """`interval` as text."""
        low, high = self.interval
        return f"{low:,.0f} or more" if high == np.inf else f"{low:,.0f} to {high:,.0f}"

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Plot the fraction of forecasts that are still valid against the lead time."""
        ax, fractions = get_axes(ax), np.linspace(1, 0, len(self.each) + 1)
        style = {"color": STATE_COLOUR, "where": "post", **style}
        ax.step(np.r_[0, np.sort(self.each)], fractions, **style)
        ax.set(xlabel="lead time, steps", ylabel="fraction of valid forecasts", ylim=(0, 1.03))
        return ax
