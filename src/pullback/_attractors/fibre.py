"""A fibre of the pullback attractor: the states that are possible after an input history."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .._core import plotting
from .._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, STATE_COLOUR
from .._core.results import NOT_IN_JSON, Result
from .._core.validation import Floats, Ints
from .._geometry.estimate import Estimate
from .._series.pca import fit_principal_components

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PLOTTED_SNAPSHOTS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Fibre(Result):
    """A fibre of the pullback attractor, approximated by ensembles of increasing pullback time.

    The pullback time is the number of steps between an ensemble's initialisation and the last
    input. Every ensemble is observed after the last input.

    Attributes
    ----------
    converged : bool
        Whether `points` samples the fibre. Otherwise it only encloses the fibre.
    reason : str
        The evidence for `converged`.
    diameter : float
        Of `points`.
    size : int or None
        The number of points in a finite fibre.
    dimension : Estimate
        The fibre's correlation dimension. It has no value unless `converged`.
    kaplan_yorke : float or None
        For a fibre that is not finite, the dimension that the conditional exponents predict.
    escaped : int
        The number of trajectories that diverged, which are excluded from `points`.
    tolerance : float
        The Hausdorff distance below which two ensembles count as equal.
    ages : ndarray of int
        The pullback time of each ensemble.
    diameters : ndarray
        The diameter of each ensemble.
    distances : ndarray
        The Hausdorff distance from each ensemble to the previous one.
    floors : ndarray
        The sampling floor: the Hausdorff distance between two independent halves of each.
    points : ndarray of shape (points, states)
        The ensemble with the longest pullback time.
    snapshots : tuple of ndarray
        Up to 1,500 points of each ensemble.

    Examples
    --------
    >>> fibre = pb.pullback_fibre(pb.ESN([[0.5]], [[1.0]]), np.ones(200), points=50)
    >>> fibre.converged, fibre.size, fibre.dimension.value
    (True, 1, 0.0)
    """

    converged: bool
    reason: str
    diameter: float
    size: int | None
    dimension: Estimate
    kaplan_yorke: float | None
    escaped: int
    tolerance: float
    ages: Ints
    diameters: Floats
    distances: Floats
    floors: Floats
    points: Floats = field(metadata=NOT_IN_JSON)
    snapshots: tuple[Floats, ...] = field(metadata=NOT_IN_JSON)

    def __str__(self) -> str:
        if not self.converged:
            return f"not converged: {self.reason}"
        return self.reason if self.size else f"{self.reason}: {self.shape}"

    @property
    def shape(self) -> str:
        """A description of the diameter and dimension of a fibre that is not finite."""
        text = f"a set of diameter {self.diameter:.3g} and "
        text += f"{'dimension ' if self.dimension.value else ''}{self.dimension}"
        if self.kaplan_yorke is not None:
            text += f"; its conditional exponents predict {self.kaplan_yorke:.2f} (Kaplan-Yorke)"
        return text

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot ensembles of increasing pullback time on `ax`, or on new axes."""
        from matplotlib import colormaps

        ax, state_count = plotting.get_axes(ax), self.points.shape[1]
        if state_count == 1:
            for age, points in zip(self.ages, self.snapshots, strict=True):
                ax.semilogx(np.full(len(points), age), points, "_", color=STATE_COLOUR, ms=9)
            ax.set(xlabel="pullback time, steps", ylabel="state")
            plotting.format_log_axis(ax.xaxis)
            return ax
        basis, names = np.eye(state_count, 2), ("state 0", "state 1")
        if state_count > 2:
            # A single point has no principal axes, so the first ensemble supplies them.
            sample = self.snapshots[0 if self.size == 1 or not self.converged else -1]
            basis = np.linalg.qr(np.hstack([fit_principal_components(sample, 2).axes, basis]))[0]
            basis, names = basis[:, :2], ("first principal component", "second principal component")
        changing = np.flatnonzero(self.distances[1:] > 0.01 * self.diameters[0])
        count = changing[-1] + 1 if len(changing) else min(1, len(self.ages) - 1)
        indices = range(0, count, max(1, -(-count // MAX_PLOTTED_SNAPSHOTS)))
        for shade, k in zip(np.linspace(0.25, 0.75, len(indices)), indices, strict=True):
            colour, label = colormaps["Blues"](shade), f"{self.ages[k]:,}"
            x, y = (self.snapshots[k] @ basis).T
            ax.scatter(x, y, 5, color=colour, lw=0, label=label, rasterized=True)
        x, y = (final := self.points[:20_000] @ basis).T
        label = f"{self.ages[-1]:,}" + (" (the fibre)" if self.converged else "")
        marker_size = 30 if self.size else 1.5
        ax.scatter(x, y, marker_size, color=INPUT_COLOUR, lw=0, label=label, rasterized=True)
        # The limits ignore the intermediate ensembles, which may hold diverging trajectories.
        visible = np.vstack([self.snapshots[0] @ basis, final])
        centre = visible.mean(axis=0)
        limits = centre + 1.1 * (np.quantile(visible, [0, 1], axis=0) - centre)
        if (limits[0] < limits[1]).all():
            ax.set(xlim=limits[:, 0], ylim=limits[:, 1])
        ax.set(xlabel=names[0], ylabel=names[1])
        legend = ax.legend(title="pullback time, steps", loc="upper left", bbox_to_anchor=(1.01, 1))
        for handle in legend.legend_handles:
            handle.set_sizes([25])  # type: ignore[union-attr]
        return ax

    def plot_convergence(self, ax: Axes | None = None) -> Axes:
        """Plot `distances`, `floors` and `diameters` against the pullback time on `ax`."""
        ax = plotting.get_axes(ax)
        if len(self.ages) < 2:
            return plotting.draw_message(ax, "only one pullback time")
        lines = {
            "to the previous ensemble": (self.distances, "o-", STATE_COLOUR),
            "between independent halves": (self.floors, ".--", GUIDE_COLOUR),
            "diameter": (self.diameters, ".-", INPUT_COLOUR),
        }
        for label, (values, style, colour) in lines.items():
            clipped = np.maximum(values, self.tolerance / 10)
            ax.loglog(self.ages, clipped, style, color=colour, ms=4, lw=1, label=label)
        ax.set(xlabel="pullback time, steps", ylabel="distance")
        plotting.format_log_axis(ax.xaxis)
        plotting.format_log_axis(ax.yaxis)
        ax.legend()
        return ax
