"""Forecast skill: a model's valid time against those of the baselines."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, SUCCESS_COLOUR
from ..._core.results import Result
from ..._core.validation import Floats
from ..._series.standardised_series import StandardisedSeries
from ..driven_states import iterate_states
from ..models.forecaster import Forecaster
from ..scaled_series import ScaledSeries, slice_spans
from ..valid_time import ERROR_THRESHOLD, ForecastOrigins, Horizon
from .baselines import build_analogue_stream, build_autoregression_stream, build_constant_stream
from .held_out import HeldOutForecasts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Verdict = Literal["better", "no_better", "worse", "unpredictable"]

BASELINE_LABELS = {
    "persistence": "persistence",
    "autoregression": "a linear autoregression",
    "analogue": "the nearest analogue",
}
MAX_RELATIVE_ERROR = 0.95  # to the error of forecasting the mean; a larger one shows no skill
ONE_STEP_ROWS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Skill(Result):
    """A model's valid time on held-out data, compared with baselines from the same origins.

    Attributes
    ----------
    verdict : {"better", "no_better", "worse", "unpredictable"}
    reason : str
    horizon : Horizon
        The model's valid time.
    baselines : dict of Horizon
        The valid times of "persistence", "autoregression" and "analogue".
    lead : float
        The median difference from the best baseline's valid time, in steps.
    lead_interval : tuple of float
        The 95% confidence interval of `lead`.
    one_step_error : float
        The root mean square one-step error, relative to that of forecasting the mean.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 600, rng=0)
    >>> skill = pb.tune(series, units=20, budget=1).forecast
    >>> skill.horizon.steps > skill.baselines["persistence"].steps
    True
    """

    verdict: Verdict
    reason: str
    horizon: Horizon
    baselines: dict[str, Horizon]
    lead: float
    lead_interval: tuple[float, float]
    one_step_error: float

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot each method's fraction of valid forecasts against the lead time."""
        ax = self.horizon.plot(ax, label="network", linewidth=2)
        colours = GUIDE_COLOUR, SUCCESS_COLOUR, INPUT_COLOUR
        for (name, horizon), colour in zip(self.baselines.items(), colours, strict=True):
            horizon.plot(ax, label=name, color=colour, linewidth=1)
        ax.axhline(0.5, color=GUIDE_COLOUR, linestyle=":", linewidth=0.8)
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, columnspacing=1, handlelength=1)
        return ax


def evaluate_skill(
    model: Forecaster, training: ScaledSeries, scores: StandardisedSeries, test: HeldOutForecasts
) -> Skill:
    """Compare `model` with baselines fitted to `training`, whose timescales `standardised` has."""
    origins, horizon = test.origins, test.measure_horizon()
    streams = {
        "persistence": build_constant_stream(origins.series.values[origins.rows - 1]),
        "autoregression": build_autoregression_stream(training, origins),
        "analogue": build_analogue_stream(training, scores, origins),
    }
    baselines = {name: origins.measure_horizon(stream) for name, stream in streams.items()}
    name, best = max(baselines.items(), key=lambda item: (item[1].steps, item[1].each.mean()))
    model_errors, mean_errors = _sum_one_step_errors(model, training.values.mean(axis=0), origins)
    error = float(np.sqrt(model_errors.sum() / max(mean_errors.sum(), 1e-300)))
    leads, max_steps = horizon.each - best.each, max(horizon.steps, best.steps)
    low, high = origins.compute_median_interval(leads, max_steps)
    label = BASELINE_LABELS[name]
    comparison = f"the network's valid time is {horizon}, and that of {label} is {best}"
    # With heavy tails, even a constant forecast stays within the threshold for many steps.
    medians = np.tile(np.median(training.values, axis=0), (len(origins.rows), 1))
    constant_steps = origins.measure_horizon(build_constant_stream(medians)).interval[1]
    verdict: Verdict
    if max_steps < 1 or (error > MAX_RELATIVE_ERROR and max_steps <= constant_steps):
        verdict, criterion = "unpredictable", "does better than a constant"
        if max_steps < 1:
            criterion = f"stays within {ERROR_THRESHOLD} standard deviations for one step"
        reason = f"no method {criterion}: the network's one-step error is {error:.0%} of the mean's"
        predictable = np.flatnonzero(model_errors < ERROR_THRESHOLD**2 * mean_errors)
        if len(model_errors) > 1 and predictable.size:
            channel = origins.series.active_channels[predictable[0]]
            reason += f"; channel {channel} (counting from 0) may be predictable on its own"
    elif low > 0:
        verdict, reason = "better", f"the network beats every baseline: {comparison}"
    elif high < 0:
        verdict, reason = "worse", f"{label} wins: {comparison}"
    else:
        outcome = "wins, but not significantly" if best.steps > horizon.steps else "may do as well"
        verdict, reason = "no_better", f"{label} {outcome}: {comparison}"
    return Skill(verdict, reason, horizon, baselines, float(np.median(leads)), (low, high), error)


def _sum_one_step_errors(model: Forecaster, mean: Floats, origins: ForecastOrigins) -> Floats:
    """Return each active channel's sum of squared errors, for the model and for the mean."""
    series, squares = origins.series, []
    spans = series.find_usable_spans(int(origins.rows[0]), model.settling)
    for span in slice_spans(spans, slice(ONE_STEP_ROWS)):
        for rows, x in iterate_states(model.network, series, span, model.run_up):
            errors = [(y - series.values[rows]) / series.scales for y in (model.readout(x), mean)]
            squares.append(np.sum(np.square(errors), axis=1))
    return np.sum(squares, axis=0)[:, series.active_channels]
