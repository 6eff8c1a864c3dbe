"""The figures of a sweep, as SVG: maps of the verdict, and curves of each measure."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .._core import plotting
from .._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, STATE_COLOUR, SUCCESS_COLOUR
from .._core.validation import Floats, Ints
from .svg import as_svg, create_figure
from .sweep_layout import SweepLayout

MAX_CURVES, MAX_TICKS, MAX_STRIPES = 6, 8, 20  # per panel, per axis and per tile
MAX_OUTLINED, MAX_VECTOR_POINTS = 40, 2500  # values per axis; points per panel before rasterising
COLOURS = {
    "faithful": SUCCESS_COLOUR,
    "inflated": STATE_COLOUR,
    "collapsed": "#E69F00",
    "undetermined": "#C9CED6",
    "no_echo_state": "#33383F",
    "yes": SUCCESS_COLOUR,
    "marginal": "#C9CED6",
    "no": "#33383F",
    "failed": "#CC79A7",
    "pending": "#F4F6F8",
}
FALLBACK_COLOURS = ("#56B4E9", INPUT_COLOUR, "#F0E442", STATE_COLOUR, "#E69F00", SUCCESS_COLOUR)
LABELS = {"exponent_1": "conditional Lyapunov exponent", "dimension": "state dimension"}
LABELS |= {"horizon": "valid prediction time, steps", "washout": "washout, steps"}
UNITLESS = ("dimension", "echo_index", "washout")  # Other measures have per-input units.


@as_svg
def plot_verdict_map(layout: SweepLayout) -> Figure:
    """Map the verdicts over two axes. Coincident grid points divide a tile in proportion."""
    assert layout.second
    x_name, y_name = layout.first, layout.second
    figure, axes = _create_panels(layout, x_name, y_name)
    labels = _get_verdicts(layout, layout.table).value_counts().index
    colours = {label: colour for label, colour in COLOURS.items() if label in labels}
    colours |= zip(labels.drop(list(colours)), FALLBACK_COLOURS, strict=False)
    palette = to_rgba_array([*colours.values(), GUIDE_COLOUR])
    for ax, (_, rows) in zip(axes, layout.panels, strict=True):
        codes = pd.Index(list(colours)).get_indexer(pd.Index(_get_verdicts(layout, rows)))
        x = _position_rows(ax.xaxis, layout, x_name, rows, not layout.sampled)
        y = _position_rows(ax.yaxis, layout, y_name, rows, y_name not in layout.sampled)
        # Group coincident grid points, in the order of the legend.
        order = np.lexsort((codes, x, y))
        position_count = len(rows.drop_duplicates([x_name, y_name]))
        if layout.sampled:
            _draw_discs(ax, x[order], y[order], palette[codes[order]], len(rows) // position_count)
        else:
            _draw_tiles(ax, palette, codes[order].reshape(y.max() + 1, x.max() + 1, -1))
    markers = [Line2D([], [], ls="", marker="s", ms=9, color=c) for c in colours.values()]
    names = [label.replace("_", " ") or "none" for label in colours]
    _add_legend(figure, dict(zip(names, markers, strict=True)))
    return figure


def _draw_tiles(ax: Axes, palette: Floats, codes: Ints) -> None:
    """Draw `codes` of shape (rows, columns, points per tile) as horizontally striped tiles."""
    height, width, count = codes.shape
    indices = np.linspace(0, count - 1, min(count, MAX_STRIPES)).round().astype(int)
    image = palette[codes[:, :, indices].swapaxes(1, 2).reshape(-1, width)]
    extent = (-0.5, width - 0.5, -0.5, height - 0.5)
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    if max(height, width) <= MAX_OUTLINED:
        ax.hlines(np.arange(height - 1) + 0.5, *extent[:2], color="white", lw=1.5)
        ax.vlines(np.arange(width - 1) + 0.5, *extent[2:], color="white", lw=1.5)


def _draw_discs(ax: Axes, x: Floats, y: Floats, colours: Floats, count: int) -> None:
    """Draw about `count` coincident grid points per sample as concentric discs."""
    areas = np.clip(9000 * count / len(x), 3, 70) * (1 - np.arange(len(x)) % count / count)
    ax.scatter(x, y, areas, colours, linewidths=0, rasterized=len(x) > MAX_VECTOR_POINTS)


@as_svg
def plot_measure_curves(layout: SweepLayout, name: str, x_name: str) -> Figure:
    """Plot the median of the pooled grid points, in a band that covers all their intervals."""
    figure, axes = _create_panels(layout, x_name, LABELS.get(name, name), name in UNITLESS)
    members: list[Any] = [None]
    if layout.family:
        values = np.sort(layout.table[layout.family].unique())
        indices = np.unique(np.linspace(0, len(values) - 1, MAX_CURVES).round()).astype(int)
        members = list(values[indices])
    shades: Any = colormaps["viridis"](np.linspace(0, 0.85, len(members)))
    for ax, (_, rows) in zip(axes, layout.panels, strict=True):
        for member, shade in zip(members, shades if layout.family else [STATE_COLOUR], strict=True):
            subset = rows[rows[layout.family] == member] if layout.family else rows
            label = f"{layout.family} {_format_tick(member)}" if layout.family else None
            _plot_curve(ax, layout, subset, name, x_name, color=shade, label=label)
        if name == "dimension" and "input_dimension" in rows:
            level = rows["input_dimension"].dropna()
            for value in level[:1]:
                ax.axhline(value, color=INPUT_COLOUR, linestyle="--", lw=1, label="input")
        if name == "exponent_1":
            ax.axhline(0, color=GUIDE_COLOUR, linewidth=0.8)
        if name == "echo_index":
            ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if name == "washout":
        axes[0].set_yscale("log")
        plotting.format_log_axis(axes[0].yaxis)
    handles = (zip(*ax.get_legend_handles_labels(), strict=True) for ax in axes)
    _add_legend(figure, {label: handle for pairs in handles for handle, label in pairs})
    return figure


def _plot_curve(
    ax: Axes, layout: SweepLayout, rows: pd.DataFrame, name: str, x_name: str, **style: Any
) -> None:
    bounds = [f"{name}_{end}" if f"{name}_{end}" in rows else name for end in ("low", "high")]
    finite = pd.DataFrame(rows[[name, *bounds]].to_numpy()).replace([np.inf, -np.inf], np.nan)
    groups = finite.groupby(rows[x_name].to_numpy())
    median, low, high = groups[0].median(), groups[1].min(), groups[2].max()
    x = _position_rows(ax.xaxis, layout, x_name, {x_name: median.index}, even=False)
    ax.update_datalim(np.column_stack([x, x]), updatey=False)  # Include missing values.
    is_line = not layout.sampled and x_name != "seed" and median.index.dtype.kind in "iuf"
    is_dense, colour = len(x) > MAX_VECTOR_POINTS, style["color"]
    if is_line:
        ax.fill_between(x, low, high, color=colour, alpha=0.15, lw=0, rasterized=is_dense)
    if len(x) <= (MAX_OUTLINED if is_line else MAX_VECTOR_POINTS):
        ax.vlines(x, low, high, color=colour, alpha=0.35, lw=0.8)
    style |= {"ms": 1 if is_dense else 3, "lw": 1.2, "rasterized": is_dense}
    ax.plot(x, median, "o-" if is_line else "o", **style)


def _position_rows(axis: Any, layout: SweepLayout, name: str, rows: Any, even: bool) -> Any:
    """Set up the axis and return the positions of `rows` on it. `even` spaces values equally."""
    values = np.sort(layout.table[name].unique())
    if even or values.dtype.kind not in "iuf" or name == "seed":
        ticks = np.arange(0, len(values), -(-len(values) // MAX_TICKS))
        axis.set_ticks(ticks, [_format_tick(value) for value in values[ticks]], parse_math=False)
        return np.searchsorted(values, rows[name].to_numpy())
    low, high = float(values[0]), float(values[-1])
    if low > 0 and high > 20 * low and np.median(values) < low + 0.25 * (high - low):
        getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
        getattr(axis.axes, f"set_{axis.axis_name}lim")(low / 1.3, high * 1.3)
        plotting.format_log_axis(axis)
    return rows[name].to_numpy()


def _create_panels(
    layout: SweepLayout, x_name: str, y_name: str, same_scale: bool = True
) -> tuple[Figure, list[Axes]]:
    """Create the panels. Those of one input share a scale and, if possible, a row."""
    count, per_input = len(layout.panels), layout.panels_per_input
    same_scale = same_scale or count == per_input
    column_count = 2 if count == 4 or per_input in (2, 4) else min(count, 3)
    row_count = -(-count // column_count)
    figure = create_figure(0.9 + 2.4 * row_count)
    grid = figure.subplots(row_count, column_count, sharex=True, sharey=same_scale, squeeze=False)
    axes = list(grid.flat)
    for k, (ax, (title, _)) in enumerate(zip(axes, layout.panels, strict=False)):
        ax.set_title(title, parse_math=False)
        if k % per_input and not same_scale:
            ax.sharey(axes[k - k % per_input])
        if k + column_count >= count:
            ax.set_xlabel(x_name.replace("_", " "))
            ax.tick_params(labelbottom=True)
        if not k % column_count:
            ax.set_ylabel(y_name.replace("_", " "))
    for ax in axes[count:]:
        ax.set_visible(False)
    return figure, axes[:count]


def _get_verdicts(layout: SweepLayout, rows: pd.DataFrame) -> pd.Series:
    return rows[layout.verdict].where(rows["status"] == "ok", rows["status"])


def _format_tick(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)[:16]


def _add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    if handles:
        labels = [label[:40].replace("$", r"\$") for label in handles]
        column_count = len(handles) if len(handles) <= 6 and len(str(labels)) < 100 else 4
        figure.legend(handles.values(), labels, loc="outside upper right", ncols=column_count)
