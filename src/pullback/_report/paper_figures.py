"""The figures of the paper's experiments, as SVG."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .._core import plotting
from .._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, STATE_COLOUR, SUCCESS_COLOUR
from .labels import SYSTEM_NAMES
from .svg import as_svg, create_figure

_SIZES = {10: ("o", "#56B4E9"), 20: ("s", STATE_COLOUR), 30: ("^", "#332288")}
_SCALINGS = {"norm": "2-norm of W", "spectral_radius": "spectral radius of W"}
_COLOURS = (STATE_COLOUR, INPUT_COLOUR, SUCCESS_COLOUR, GUIDE_COLOUR)


@as_svg
def plot_figure1(table: pd.DataFrame, scaled_by: str) -> Figure:
    """Plot one row per input: the paper's protocol on the left, the reference one on the right."""
    figure, table = create_figure(9.0), table[table.scaled_by == scaled_by]
    grid = figure.subplots(4, 2, sharex=True, sharey="row")
    inputs = table.groupby(["source", "observed"], sort=False)
    for (left, right), ((source, observed), rows) in zip(grid, inputs, strict=True):
        first, name = rows.iloc[0], f"{SYSTEM_NAMES[str(source)]}, {observed}"
        _plot_by_size(left, rows, "states_paper_protocol")
        _plot_by_size(right, rows, "states_sound")
        left.axhline(first.input_paper_protocol, color=INPUT_COLOUR, ls="--", lw=1)
        if pd.notna(first.input_sound):
            right.axhline(first.input_sound, color=INPUT_COLOUR, ls="--", lw=1)
            interval = first.input_sound_low, first.input_sound_high
            right.axhspan(*interval, color=INPUT_COLOUR, alpha=0.1, lw=0)
        for ax, protocol in ((left, "the paper's protocol"), (right, "reference protocol")):
            ax.axvline(first.paper_threshold, color="black", ls=":", lw=1)
            ax.axvline(first.corrected_threshold, color=SUCCESS_COLOUR, lw=1)
            ax.set_title(f"{name}: {protocol}")
        left.set_ylabel("dimension")
    for ax in grid[-1]:
        ax.set(xlabel=_SCALINGS[scaled_by], xlim=(0, 1.55))
    handles = [
        *(Line2D([], [], marker=m, c=c, ms=4, label=f"{n} units") for n, (m, c) in _SIZES.items()),
        Line2D([], [], marker="o", mfc="w", color=GUIDE_COLOUR, ls="", label="no echo state shown"),
        Line2D([], [], marker="x", color=GUIDE_COLOUR, ls="", label="no scaling region (top)"),
        Line2D([], [], color=INPUT_COLOUR, ls="--", label="input"),
        Line2D([], [], color="black", ls=":", label="the paper's threshold"),
        Line2D([], [], color=SUCCESS_COLOUR, label="corrected threshold"),
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=4)
    return figure


def _plot_by_size(ax: Axes, rows: pd.DataFrame, column: str) -> None:
    for units, (marker, colour) in _SIZES.items():
        line = rows[rows.units == units]
        x, y = line.scale.to_numpy(float), line[column].to_numpy(float)
        unsynchronized = (line.echo_state != "yes").to_numpy()
        ax.plot(x, y, marker=marker, color=colour, ms=3.5, lw=0.8)
        ax.plot(x[unsynchronized], y[unsynchronized], marker, color=colour, mfc="white", ms=4.5)
        if f"{column}_low" in line:
            low, high = (line[f"{column}_{end}"].to_numpy(float) for end in ("low", "high"))
            ax.vlines(x + (units - 20) / 1500, low, high, color=colour, lw=0.7, alpha=0.5)
        missing = x[np.isnan(y)]
        height = np.full(len(missing), 1.02 - units / 200)
        ax.plot(missing, height, "x", color=colour, ms=4, transform=ax.get_xaxis_transform())


@as_svg
def plot_table1(table: pd.DataFrame) -> Figure:
    figure = create_figure(3.2)
    labels = {
        "paper": ("the paper", INPUT_COLOUR),
        "raw_slope": ("raw", GUIDE_COLOUR),
        "whitened_slope": ("whitened", GUIDE_COLOUR),
        "straightened_slope": ("straightened", GUIDE_COLOUR),
        "straightened": ("straightened, edge bias removed", STATE_COLOUR),
    }
    for ax, (_, row) in zip(figure.subplots(1, 3, sharey=True), table.iterrows(), strict=True):
        for index, (column, (_, colour)) in enumerate(labels.items()):
            ax.plot(row[column], index, "o", color=colour)
        ax.hlines(len(labels) - 1, row.straightened_low, row.straightened_high, color=STATE_COLOUR)
        if pd.notna(row.certified_dimension):
            ax.axvline(row.certified_dimension, color=SUCCESS_COLOUR, label="certified")
        ax.set(title=f"{row.units} units, {row.points:,} points", xlabel="dimension")
        ax.set_yticks(range(len(labels)), [label for label, _ in labels.values()])
        ax.set(ylim=(len(labels) - 0.5, -0.5), xlim=(0.55 * row.units, 1.3 * row.units))
    figure.axes[0].legend(loc="center right", handlelength=1)
    return figure


@as_svg
def plot_genericity(table: pd.DataFrame) -> Figure:
    figure = create_figure(3.6)
    left, right = figure.subplots(1, 2)
    special, random = table[table.weights != "random"], table[table.weights == "random"]
    for k, (name, rows) in enumerate(special.groupby("weights", sort=False)):
        rows = rows[rows.perturbation > 0]
        height = rows.least_rank + 0.1 * (k - 1.5)  # offset against overlap
        left.semilogx(rows.perturbation, height, ".-", color=_COLOURS[k], lw=1, label=name)
    left.set(title="Special weights, perturbed", xlabel="size of the perturbation", ylabel="rank")
    plotting.format_log_axis(left.xaxis)
    left.legend(loc="lower right")
    right.plot(random.units, random.least_rank, "o-", c=STATE_COLOUR, label="staircase, minimum")
    kalman = "the matrix of eq. 20, median"
    right.plot(random.units, random.median_kalman_rank, "s--", color=GUIDE_COLOUR, label=kalman)
    right.set(title="Random weights", xlabel="units", ylabel="rank")
    right.legend()
    return figure


@as_svg
def plot_inflation(table: pd.DataFrame) -> Figure:
    figure = create_figure(3.4)
    inputs = table.groupby("input", sort=False)
    for ax, (name, rows) in zip(figure.subplots(1, 2), inputs, strict=True):
        y, low, high = rows[["measured", "measured_low", "measured_high"]].to_numpy(float).T
        errors = np.array([y - low, high - y])
        ax.errorbar(rows.norm, y, errors, fmt="o", color=STATE_COLOUR, ms=4, label="measured")
        ax.plot(rows.norm, rows.predicted, ":", color="black", label="predicted (Kaplan-Yorke)")
        ax.plot(rows.norm, rows.theorem_3_4, "--", color=INPUT_COLOUR, label="Theorem 3.4's bound")
        ax.set(title=SYSTEM_NAMES[str(name)], xlabel="2-norm of W", ylabel="dimension")
    figure.axes[0].legend()
    return figure
