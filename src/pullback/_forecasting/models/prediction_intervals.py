"""The 95% prediction interval of a forecast, from an ensemble of perturbed rollouts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..._core.errors import InputError
from ..._core.formatting import format_count
from ..._core.plotting import INPUT_COLOUR, STATE_COLOUR, get_axes
from ..._core.results import NOT_IN_JSON, Result
from ..._core.validation import Floats, as_count, as_floats, as_positive
from ..._systems.simulation import run, traits
from .closed_loop import ClosedLoop
from .distribution_shift import OUT_OF_DISTRIBUTION

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INTERVAL_LEVELS = [(1 - 0.95) / 2, 1 - (1 - 0.95) / 2]


@dataclass(frozen=True, eq=False, repr=False)
class Coverage(Result):
    """The empirical coverage of the 95% prediction interval on held-out data.

    Attributes
    ----------
    share : float
        The fraction of held-out values inside the prediction interval.
    interval : tuple of float
        A 95% confidence interval of the coverage. Coverage varies with the lead time, so it also
        applies to shorter forecasts, down to a quarter of `steps`.
    steps : int
        The length of the forecasts.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 600, rng=0)
    >>> coverage = pb.tune(series, units=20, budget=1).best.coverage
    >>> coverage.interval[0] <= coverage.share <= coverage.interval[1]
    True
    """

    share: float
    interval: tuple[float, float]
    steps: int

    def __post_init__(self) -> None:
        values = as_floats([self.share, *np.ravel(self.interval)], "the coverage")
        if values.shape != (3,) or values.min() < 0 or values.max() > 1:
            raise InputError(f"share and the two bounds of interval must be 0 to 1, got {values}")
        as_count(self.steps, "the coverage's steps")

    def __str__(self) -> str:
        low, high = self.interval
        advice = ", so do not rely on it" if high < 0.9 or self.share < 0.85 else ""
        return (
            f"the 95% prediction interval covered {self.share:.0%} ({low:.0%} to {high:.0%}) of "
            f"held-out values, up to {format_count(self.steps, 'step')} ahead{advice}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Band(Result):
    """A forecast with its 95% prediction interval.

    Attributes
    ----------
    values, low, high : ndarray, shape (steps, channels)
        The forecast, and the bounds of the interval.
    coverage : Coverage or None
        The model's measured coverage. None if it was not measured, or if `widened` exceeds 1.
    widened : float
        The factor applied to the ensemble's perturbations because the one-step error on the history
        exceeds that in training. It is infinite, and so is the interval, if the history is out of
        distribution or there is a `failure`.
    history : ndarray, shape (rows, channels)
        The last rows of the history.
    failure : str or None
        A description of a trend that the model does not follow.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=1000)
    >>> band = pb.train(pb.ESN.random(10, 1, spectral_radius=0.5, rng=0), noise).band(noise, 20)
    >>> round(band.low.mean()), round(band.high.mean())
    (-2, 2)
    """

    values: Floats
    low: Floats
    high: Floats
    coverage: Coverage | None
    widened: float
    history: Floats = field(metadata=NOT_IN_JSON)
    failure: str | None = None

    def __str__(self) -> str:
        detail = str(self.coverage or "the prediction interval's coverage has not been measured")
        if self.widened == np.inf:
            reason = self.failure or OUT_OF_DISTRIBUTION
            detail = f"they cannot be trusted, and have no prediction interval, as {reason}"
        elif self.widened > 1:
            detail = (
                f"the one-step error on this history is {self.widened:,.0f} times worse than in "
                "training, so the prediction interval is widened, and the horizon does not apply"
            )
        return f"{format_count(len(self.values), 'step')}; {detail}"

    def plot(self, ax: Axes | None = None, *, channel: int = 0, dt: float | None = None) -> Axes:
        """Plot one channel: the end of the history, then the forecast and its interval."""
        channel = as_count(channel, "channel", minimum=0, maximum=self.values.shape[1] - 1)
        step, ax = 1 if dt is None else as_positive(dt, "dt"), get_axes(ax)
        past, future = np.arange(1 - len(self.history), 1), np.arange(1, len(self.values) + 1)
        ax.plot(past * step, self.history[:, channel], color=INPUT_COLOUR, lw=0.9, label="history")
        bounds, label = (self.low[:, channel], self.high[:, channel]), "95% prediction interval"
        ax.fill_between(future * step, *bounds, color=STATE_COLOUR, alpha=0.2, lw=0, label=label)
        ax.plot(future * step, self.values[:, channel], c=STATE_COLOUR, lw=0.9, label="forecast")
        ax.set_xlabel(f"{'time' if dt else 'steps'} after the history")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
        return ax


def compute_interval_bounds(
    loop: ClosedLoop, x: Floats, residuals: Floats, steps: int, member_count: int, offset: int = 0
) -> Floats:
    """Return the interval's bounds, of shape (2, steps, channels), from the state or states `x`.

    Each member adds a different contiguous block of the one-step `residuals` to its fed-back
    output. Blocks preserve the autocorrelation and heteroscedasticity that independent draws lose.
    """
    offsets = offset + np.arange(member_count) * len(residuals) // member_count
    states, bounds = np.resize(x, (member_count, loop.states)), np.empty((2, steps, loop.outputs))
    cost = member_count * traits.get_traits(loop).step_cost
    for block in run.split_into_blocks(steps, cost, member_count * loop.outputs):
        lead_times = np.arange(block.start, block.stop)[:, None]
        outputs = residuals.take(offsets + lead_times, axis=0, mode="wrap")
        states = loop.emit(states, np.empty((len(lead_times), 0)), outputs)
        outputs[~np.isfinite(outputs).all(axis=(1, 2))] = np.nan
        # Weibull's order statistics contain a further member with the nominal probability.
        bounds[:, block] = np.quantile(outputs, INTERVAL_LEVELS, axis=1, method="weibull")
    # If all members are clipped to one limit, their agreement is an artefact.
    lower_limit, upper_limit = limits = loop.readout.bounds
    is_clipped = (bounds[1] <= lower_limit) | (bounds[0] >= upper_limit)
    return np.where(is_clipped, limits[:, None], bounds)
