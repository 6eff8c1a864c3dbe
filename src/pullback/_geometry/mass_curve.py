"""Scaling curves of mass against radius, other than the correlation sum."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .._core.plotting import STATE_COLOUR, format_log_axis, get_axes
from .._core.results import NOT_IN_JSON, Result
from .._core.validation import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class MassCurve(Result):
    """A typical mass (a fraction of the points) within radius r, which grows as r^D.

    Attributes
    ----------
    name : str
        The label of the mass in plots.
    radii : ndarray
        In ascending order.
    values : ndarray
        The mass at each radius.
    counts : ndarray
        The number of pairs whose count would be as precise as each value.
    pairs : int
        The square of the number of rows.
    theiler : int
        The Theiler window, in rows.
    coordinates : int
        The number of coordinates of a point.
    influence : ndarray, shape (blocks, radii)
        The change in the logarithm of each value that is due to each block of rows.
    gridded : bool
        Whether the curve comes from box counting.

    Examples
    --------
    >>> curve = pb.box_counts(np.random.default_rng(0).random((2000, 2)))
    >>> float(curve.values[-1])  # each of the 4 largest boxes
    0.25
    """

    name: str
    radii: Floats
    values: Floats
    counts: Floats
    pairs: int
    theiler: int
    coordinates: int
    influence: Floats = field(metadata=NOT_IN_JSON)
    gridded: bool = False

    def __str__(self) -> str:
        return f"{self.name} at {len(self.radii)} radii"

    def plot(self, ax: Axes | None = None, *, colour: str = STATE_COLOUR) -> Axes:
        """Draw the curve on logarithmic axes."""
        ax = get_axes(ax)
        ax.loglog(self.radii, self.values, ".", color=colour, markersize=4)
        ax.set(xlabel="radius r", ylabel=self.name)
        format_log_axis(ax.xaxis)
        format_log_axis(ax.yaxis)
        return ax


def compute_block_influence(terms: Floats, blocks: np.ndarray) -> Floats:
    """Return each block's contribution to the deviation of each column mean of `terms`."""
    membership = blocks == np.arange(blocks.max() + 1)[:, None]
    return membership @ ((terms - terms.mean(axis=0)) / len(terms))
