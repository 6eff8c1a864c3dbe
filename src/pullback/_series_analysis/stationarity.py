"""Test stationarity: whether a trajectory stays on one set, or drifts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from .._core.plotting import INPUT_COLOUR, draw_message, get_axes
from .._core.results import NOT_IN_JSON, Result
from .._core.statistics import compute_mean_and_error
from .._core.validation import Floats, Ints
from .._geometry.estimate import Estimate
from .._kernels.neighbours.time_separation import compute_time_separations

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_STATIONARY_LENGTH, MIN_DIMENSION_LENGTH = 50, 100  # of the series, in decorrelation times
NEIGHBOURHOOD_RADIUS = 0.03  # of the set's RMS radius: smaller drift is ignored
SAMPLE_ROWS, BLOCK_COUNT = 1200, 12
MIN_SEPARATION_RATIO = 0.8  # of the time between neighbours to that between random points
MIN_Z_SCORE = 3.0  # for a ratio to be significantly below 1


def refuse_slow_series(row_count: int, decorrelation: int) -> Estimate | None:
    """Return a refusal if `row_count` spans too few decorrelation times to show an attractor."""
    if row_count >= MIN_DIMENSION_LENGTH * decorrelation:
        return None
    if row_count >= MIN_STATIONARY_LENGTH * decorrelation:
        reason = (
            f"too short: its decorrelation time is {decorrelation:,} steps, so a dimension needs "
            f"at least {MIN_DIMENSION_LENGTH * decorrelation:,} rows, not {row_count:,}"
        )
        return Estimate("too_few_points", reason)
    reason = (
        f"it is nonstationary (it drifts): its decorrelation time is {decorrelation:,} of its "
        f"{row_count:,} steps, as for a trend, a random walk, or a far too short series"
    )
    return Estimate("nonstationary", reason)


@dataclass(frozen=True, eq=False, repr=False)
class DriftTest(Result):
    """A test of stationarity, from the times at which neighbouring points occur.

    Attributes
    ----------
    drifts : bool
        Whether the series is nonstationary, or its trajectories cover different sets.
    reason : str
    ratio : float or None
        The mean time between neighbours over that between any two points: 1 if stationary. Time
        counts from the start of each trajectory. If `apart` is not empty, it is instead that
        group's fraction of neighbours in the other trajectories, relative to chance.
    error : float or None
        The standard error of `ratio`.
    pairs : ndarray of int, shape (n, 2)
        The rows of a sample of points and of their nearest neighbours.
    apart : tuple of int
        The trajectories that cover a different set from the others, counting from 0.
    notes : tuple of str
        A sentence for each preprocessing step.

    Examples
    --------
    >>> test = pb.drift_test(np.random.default_rng(0).normal(size=2000))
    >>> test.drifts, round(test.ratio, 1)
    (False, 1.0)
    """

    drifts: bool
    reason: str
    ratio: float | None = None
    error: float | None = None
    pairs: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64), metadata=NOT_IN_JSON)
    apart: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    def to_refusal(self) -> Estimate | None:
        return Estimate("nonstationary", self.reason) if self.drifts else None

    def __str__(self) -> str:
        return self.reason

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the time of each point's nearest neighbour. Drift moves it to the diagonal."""
        ax = get_axes(ax)
        if not len(self.pairs):
            return draw_message(ax, "too few decorrelation times to find neighbours")
        ax.plot(*self.pairs.T, ".", color=INPUT_COLOUR, markersize=2.5)
        label = "step, through all the trajectories" if self.apart else "step"
        ax.set(xlabel=label, ylabel="step of its nearest neighbour")
        return ax


def run_recurrence_test(points: Floats, steps: Ints, theiler: int, rng: Generator) -> DriftTest:
    """Test whether neighbours in space are closer in time than chance allows (Kennel 1997).

    `steps` has the index of each point within its trajectory.
    """
    rows = rng.choice(len(points), min(SAMPLE_ROWS, len(points)), replace=False)
    sample = points[rows]
    squared_radius = NEIGHBOURHOOD_RADIUS**2 * sample.var(axis=0).sum()
    ratios, nearest = compute_time_separations(sample, rows, steps[rows], theiler, squared_radius)
    ratio, error = compute_mean_and_error(ratios, rows * BLOCK_COUNT // len(points))
    drifts = ratio < min(MIN_SEPARATION_RATIO, 1 - MIN_Z_SCORE * error)
    reason = "it is stationary: the neighbours of a point come from all parts of the series"
    if drifts:
        reason = (
            f"it is nonstationary (it drifts): neighbouring points are {1 - ratio:.0%} closer in "
            "time than expected by chance, so late parts of the series do not revisit early "
            "states, or the series is too short for its slowest time scale"
        )
    return DriftTest(drifts, reason, ratio, error, steps[np.column_stack([rows, nearest])])
