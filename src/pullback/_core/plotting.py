"""Helpers for the results' `plot` methods. Matplotlib is imported on first use."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Distinguishable with every common colour vision deficiency (Okabe and Ito).
INPUT_COLOUR = "#D55E00"
STATE_COLOUR = "#0072B2"
SUCCESS_COLOUR = "#009E73"
GUIDE_COLOUR = "#6B7280"

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def get_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure if it is None."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def draw_message(ax: Axes, message: str) -> Axes:
    """Draw `message` in the centre of axes that have no data."""
    ax.text(0.5, 0.5, message, ha="center", transform=ax.transAxes)
    return ax


def format_log_axis(axis: Axis) -> None:
    """Label a logarithmic axis in plain text: mathtext would dominate a report's run time."""
    from matplotlib.ticker import LogLocator, NullLocator

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1.0,) if high > 100 * low else (1.0, 2.0, 5.0)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: _format_tick(value))


def _format_tick(value: float) -> str:
    exponent = math.floor(math.log10(value) + 1e-9)
    if -2 <= exponent <= 3:
        return f"{value:g}"
    digit = round(value / 10.0**exponent)
    return f"{'' if digit == 1 else f'{digit}·'}10{str(exponent).translate(_SUPERSCRIPTS)}"
