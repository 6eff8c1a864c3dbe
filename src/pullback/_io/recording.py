"""A time series, with its source and the reader's notes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.formatting import format_list
from .._core.plotting import get_axes
from .._core.results import Result, to_json_data
from .._core.validation import Floats
from .._series.time_series import TimeSeries

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NAMES_SHOWN = 8
_UNIT_SECONDS = {"years": 365.2425 * 86_400, "days": 86_400, "hours": 3600, "minutes": 60}


@dataclass(frozen=True, eq=False, repr=False)
class Recording(TimeSeries, Result):
    """A time series, ready for analysis.

    Attributes
    ----------
    values : ndarray, shape (rows, channels)
    names : tuple of str
    dt : float or None
        The time between rows, if it is known and even.
    notes : tuple of str
        A sentence for each column left out and each rule applied.
    source : str
        The path, as it was given.
    uneven_time : str or None
        Where the time step varies, if it does. Analyses refuse such a recording.
    starts : tuple of int
        The first row of each trajectory.
    dated : bool
        Whether time came from dates or clock times, so that `dt` is in seconds.
    trend : ndarray, shape (2, channels), or None
        The line that `detrend` subtracted: its value at the last row, and its slope per row.
    has_names : bool
        False if the values came from a plain array, so that `names` are generated.

    Examples
    --------
    >>> pb.as_series([np.zeros((3, 2)), np.ones((4, 2))], dt=0.1).starts
    (0, 3)
    """

    notes: tuple[str, ...] = ()
    source: str = ""
    uneven_time: str | None = None
    dated: bool = field(default=False, kw_only=True)
    trend: Floats | None = field(default=None, kw_only=True)
    has_names: bool = field(default=True, kw_only=True)

    def axis(self, rows: int) -> tuple[float, str]:
        """Return the step and the unit of a plot's time axis that spans `rows` rows."""
        if self.dt is None or not self.dated:
            return (1, "steps") if self.dt is None else (self.dt, "time")
        units = (unit for unit, size in _UNIT_SECONDS.items() if rows * self.dt >= 3 * size)
        unit = next(units, "seconds")
        return self.dt / _UNIT_SECONDS.get(unit, 1), unit

    def __str__(self) -> str:
        names = format_list(self.names, MAX_NAMES_SHOWN)
        source = f"{self.source}: " if self.source else ""
        step = "" if self.dt is None else f", dt = {self.dt:g}"
        return "\n  ".join([f"{source}{len(self.values):,} rows of {names}{step}", *self.notes])

    def to_dict(self) -> dict[str, Any]:
        """Return a summary of each channel and the notes, as strict JSON data."""
        columns = list(map(_summarise_channel, self.names, self.values.T, strict=True))
        summary = {"source": self.source, "rows": len(self.values), "columns": columns}
        return to_json_data(summary | {"dt": self.dt, "notes": self.notes})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each channel against time, or against the row index if `dt` is unknown."""
        ax, (step, unit) = get_axes(ax), self.axis(len(self.values))
        lines = ax.plot(np.arange(len(self.values)) * step, self.values, linewidth=0.8)
        ax.set_xlabel(unit)
        # Matplotlib would parse dollar signs in a name as mathematics.
        labels = [name.replace("$", r"\$") for name in self.names[:MAX_NAMES_SHOWN]]
        ax.legend(lines[:MAX_NAMES_SHOWN], labels, loc="upper right")
        return ax


def _summarise_channel(name: str, values: Floats) -> dict[str, Any]:
    # Scaling by a power of two is exact, and prevents overflow in any units.
    exponent = np.frexp(np.abs(values).max())[1]
    scaled = np.ldexp(values, -exponent)
    mean, std = np.ldexp([scaled.mean(), scaled.std()], exponent)
    return {"name": name, "mean": mean, "std": std, "min": values.min(), "max": values.max()}
