"""A dimension with its interval and evidence, or a refusal with its reason."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._core.plotting import GUIDE_COLOUR, STATE_COLOUR, draw_message, format_log_axis, get_axes
from .._core.results import Result
from .._series.delay_embedding import Embedding
from .log_curve import Curve, LogCurve
from .scaling_region import ScalingFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Status = Literal["ok", "noise", "nonstationary", "too_few_points", "no_scaling_region", "skipped"]


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Result):
    """A dimension with its 95% interval and its evidence, or a refusal with its reason.

    Attributes
    ----------
    status : str
        "ok", "noise", "nonstationary", "too_few_points", "no_scaling_region" or "skipped".
    reason : str
        Why the estimate has this status.
    value : float or None
        The dimension; None unless `status` is "ok".
    interval : tuple of float or None
        Its 95% confidence interval; None unless `status` is "ok".
    curve : CorrelationSum or MassCurve or None
        The scaling curve, whose logarithmic slope is the dimension.
    fit : ScalingFit or None
        The scaling region of `curve`, with its uncorrected slope.
    embedding : Embedding or None
        The delay embedding of a series: `delay` in steps, `lags`, `channels`, and the embedding
        dimension `width`.
    notes : tuple of str
        A sentence for each preprocessing step or caveat.
    method : str
        The name of the estimator.
    model : str or None
        The best model of the curve: "smooth", "peaked", "fractal" or "bent fractal".
    floor : float or None
        The noise floor: the radius below which noise or rounding dominates.
    lower_bound : float or None
        A lower bound on the dimension, where the points are too few for a value.
    tests : object or None
        For a series, the results `periodicity`, `drift`, `unfolding` and `surrogates`. Each is
        None if that test was not needed.

    Examples
    --------
    >>> estimate = pb.dimension(np.random.default_rng(0).random((100, 2)))
    >>> estimate.status, estimate.value
    ('too_few_points', None)
    """

    status: Status
    reason: str
    value: float | None = None
    interval: tuple[float, float] | None = None
    curve: Curve | None = None
    fit: ScalingFit | None = None
    embedding: Embedding | None = None
    notes: tuple[str, ...] = ()
    method: str = "correlation"
    model: str | None = None
    floor: float | None = None
    lower_bound: float | None = None
    tests: Any = None  # a SeriesTests, which the layer above defines and sets

    def refused(self, status: Status, reason: str) -> Estimate:
        """Return a copy with this `status` and `reason`, the same evidence, and no value."""
        cleared = replace(self, value=None, interval=None, lower_bound=None)
        return replace(cleared, status=status, reason=reason)

    def __str__(self) -> str:
        if self.value is None or self.interval is None:
            return f"no dimension ({self.status.replace('_', ' ')}): {self.reason}"
        return f"{self.value:.2f} (95% interval {self.interval[0]:.2f} to {self.interval[1]:.2f})"

    def plot(self, ax: Axes | None = None, *, colour: str = STATE_COLOUR) -> Axes:
        """Draw the local slopes of the curve, with the scaling region and the interval."""
        ax = get_axes(ax)
        ax.set(xlabel="radius r", ylabel="local slope")
        log = None if self.curve is None else LogCurve(self.curve)
        if log is None or len(log.x) < 3:
            return draw_message(ax, "no scaling curve")
        slopes = (log.y[2:] - log.y[:-2]) / (log.x[2:] - log.x[:-2])
        ax.semilogx(np.exp(log.x[1:-1]), slopes, ".-", color=colour, markersize=4, linewidth=0.8)
        format_log_axis(ax.xaxis)
        ax.set_ylim(0, 1.1 * slopes.max() if self.value is None else 2 * self.value)
        if self.fit is not None and self.interval is not None:
            radii = self.fit.radii
            ax.axvspan(*radii, color=GUIDE_COLOUR, alpha=0.12, lw=0, label="scaling region")
            ax.fill_between(radii, *self.interval, color=colour, alpha=0.25, lw=0)
            ax.hlines(self.value or 0, *radii, color="black", lw=1, label=str(self))
            ax.legend(loc="lower left")
        return ax
