"""The result of the climate test: the long-term statistics of a closed loop against the data's."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..._core.plotting import INPUT_COLOUR, STATE_COLOUR, draw_message, format_log_axis, get_axes
from ..._core.results import NOT_IN_JSON, Result
from ..._core.validation import Floats
from ..._geometry.estimate import Estimate
from ..._series_analysis.rosenstein import Exponent
from ..models.learned_spectrum import QUANTILE_LEVELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Verdict = Literal["holds", "differs", "dies", "diverges", "undetermined"]

# The keys of `Climate.profiles`, with each one's label and colour.
PROFILE_STYLES: dict[str, dict[str, Any]] = {
    "held-out data": {"label": "held-out data", "color": INPUT_COLOUR},
    "free run": {"label": "closed loop", "color": STATE_COLOUR},
}


@dataclass(frozen=True, repr=False)
class Distance(Result):
    """A statistical distance from a closed-loop rollout to the held-out data."""

    value: float
    spread: tuple[float, float]  # its range over the quarters of the rollout
    allowed: float  # the tolerance, from the variation between quarters of the training data

    def __str__(self) -> str:
        low, high = self.spread
        return f"{self.value:.3f} ({low:.3f} to {high:.3f}), with {self.allowed:.3f} allowed"


@dataclass(frozen=True, eq=False)
class Profile:
    """The standardised `quantiles` of each active channel, and the normalised `power` spectrum."""

    quantiles: Floats
    power: Floats

    def compute_distances(self, other: Profile) -> Floats:
        """Return the channels' largest Wasserstein distance, and the spectra's Hellinger one."""
        wasserstein = np.abs(self.quantiles - other.quantiles).mean(axis=0).max()
        overlap = min(np.sqrt(self.power * other.power).sum(), 1)
        return np.array([wasserstein, np.sqrt(1 - overlap)])


@dataclass(frozen=True, eq=False, repr=False)
class Climate(Result):
    """The climate (long-term statistics) of a closed-loop rollout, compared with the data's.

    A statistic that could not be compared is None, or has a status other than "ok".

    Attributes
    ----------
    verdict : {"holds", "differs", "dies", "diverges", "undetermined"}
    reason : str
    steps : int
        The length of the rollout.
    data_dimension, dimension : Estimate
        The correlation dimensions of the data and of the rollout.
    data_exponent, exponent : Exponent
        The largest Lyapunov exponents of the data and of the rollout.
    distribution, spectrum : Distance or None
        The Wasserstein distance between the distributions, and the Hellinger distance between the
        power spectra. Each has a `value`, its `spread` over quarters of the rollout, and the
        `allowed` tolerance.
    profiles : dict
        The quantiles and power spectra that were compared.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 600, rng=0)
    >>> climate = pb.tune(series, units=20, budget=1).climate
    >>> round(climate.exponent.value, 1)
    0.4
    """

    verdict: Verdict
    reason: str
    steps: int
    data_dimension: Estimate
    data_exponent: Exponent
    dimension: Estimate
    exponent: Exponent
    distribution: Distance | None = None
    spectrum: Distance | None = None
    profiles: dict[str, Profile] = field(default_factory=dict, metadata=NOT_IN_JSON)

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the power spectra."""
        ax = get_axes(ax)
        if not self.profiles:
            return draw_message(ax, f"the closed loop {self.verdict}")
        for name, profile in self.profiles.items():
            frequencies = np.linspace(0, 0.5, len(profile.power))
            ax.semilogy(frequencies, np.maximum(profile.power, 1e-12), lw=1, **PROFILE_STYLES[name])
        ax.set(xlabel="frequency, cycles per step", ylabel="fraction of power")
        format_log_axis(ax.yaxis)
        ax.legend()
        return ax

    def plot_distribution(self, ax: Axes | None = None) -> Axes:
        """Plot the cumulative distribution of the first active channel."""
        ax = get_axes(ax)
        if not self.profiles:
            return draw_message(ax, f"the closed loop {self.verdict}")
        for name, profile in self.profiles.items():
            ax.plot(profile.quantiles[:, 0], QUANTILE_LEVELS, lw=1, **PROFILE_STYLES[name])
        ax.set(xlabel="standard deviations from the mean", ylabel="cumulative probability")
        ax.legend()
        return ax
