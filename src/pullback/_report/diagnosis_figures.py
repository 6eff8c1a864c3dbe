"""The figures of a diagnosis, as SVG."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, STATE_COLOUR, draw_message
from .._core.validation import Floats
from .svg import as_svg, create_figure

if TYPE_CHECKING:
    from .._diagnosis.projection import Portrait
    from .._diagnosis.result import Diagnosis
    from .._geometry.estimate import Estimate
    from .._io.recording import Recording
    from .._series_analysis.rosenstein import Exponent
    from .._series_analysis.series_dimension import SeriesTests

MAX_CHANNELS = 4
MAX_TRAJECTORY_MARKERS = 30
DETAIL_ROW_COUNT = 600


@as_svg
def plot_result(result: Any, height: float = 3.0) -> Figure:
    """Draw `result.plot` as a figure of one panel."""
    figure = create_figure(height)
    result.plot(figure.subplots())
    return figure


@as_svg
def plot_signal(recording: Recording) -> Figure:
    """Plot each channel over the whole series, and over its first rows in detail."""
    values = recording.values[:, :MAX_CHANNELS]
    figure = create_figure(0.9 + 0.95 * values.shape[1])
    grid = figure.add_gridspec(values.shape[1], 2, width_ratios=[3, 2])
    rows = grid.subplots(sharex="col", sharey="row", squeeze=False)
    step, unit = recording.axis(len(values))
    time = np.arange(len(values), dtype=np.float64) * step
    detail = slice(0, min(DETAIL_ROW_COUNT, len(values) // 4, *recording.starts[1:2]))
    for (full_ax, detail_ax), channel, name in zip(rows, values.T, recording.names, strict=False):
        _plot_envelope(full_ax, time, channel)
        if len(recording.starts) <= MAX_TRAJECTORY_MARKERS:
            for start in recording.starts[1:]:
                full_ax.axvline(time[start], color="black", linewidth=0.6)
        detail_ax.plot(time[detail], channel[detail], color=INPUT_COLOUR, linewidth=0.8)
        set_channel_label(full_ax, name)
    for column, title in enumerate(["Whole series", f"First {detail.stop} samples"]):
        rows[0, column].set_title(title)
        rows[-1, column].set_xlabel(unit)
    figure.align_ylabels()
    return figure


def set_channel_label(ax: Axes, name: str) -> None:
    """Label the axis with a channel's name, as plain text."""
    ax.set_ylabel(name if len(name) < 16 else name[:14] + "…", parse_math=False)


def _plot_envelope(ax: Axes, time: Floats, channel: Floats) -> None:
    """Plot the minimum and maximum of each bin, which looks the same as the full line."""
    starts = np.arange(0, len(channel), max(1, len(channel) // 600))
    extremes = [np.minimum.reduceat(channel, starts), np.maximum.reduceat(channel, starts)]
    ax.plot(time[starts].repeat(2), np.ravel(extremes, "F"), color=INPUT_COLOUR, linewidth=0.4)


@as_svg
def plot_portraits(portrait: Portrait) -> Figure:
    figure = create_figure(3.7)
    views = {"Input (delay embedding)": portrait.inputs, "Network states": portrait.states}
    for ax, (title, points) in zip(figure.subplots(1, 2), views.items(), strict=True):
        ax.set(title=title, xticks=[], yticks=[])
        if not points.shape[1]:
            draw_message(ax, "no finite, varying states")
            continue
        is_1d = points.shape[1] == 1
        height = np.zeros(len(points)) if is_1d else _project_obliquely(points)
        ax.scatter(points[:, 0], height, 1.2, portrait.signal, lw=0, rasterized=True)
        ax.set(xlabel="first principal component", ylabel="" if is_1d else "components 2 and 3")
    return figure


def _project_obliquely(points: Floats) -> Floats:
    """Return the vertical coordinate of an oblique projection of components 2 and 3."""
    scores = points[:, 1:] / points[:, 1:].std(axis=0)
    return scores @ np.array([1.0, 0.35])[: scores.shape[1]]


@as_svg
def plot_scaling(estimates: dict[str, Estimate]) -> Figure:
    """Plot each correlation sum above its local slopes. The first estimate is the input's."""
    figure = create_figure(5.2)
    columns = figure.subplots(2, len(estimates), sharex="col", squeeze=False).T
    panels = zip(columns, estimates.items(), [INPUT_COLOUR, STATE_COLOUR], strict=False)
    for (top, bottom), (title, estimate), colour in panels:
        assert estimate.curve
        estimate.curve.plot(top, colour=colour)
        estimate.plot(bottom, colour=colour)
        top.set(title=title, xlabel="")
        if estimate.value and estimate.fit:
            top.axvspan(*estimate.fit.radii, color=GUIDE_COLOUR, alpha=0.12, lw=0)
            top.plot(estimate.fit.radii, estimate.fit.sums, color="black", linewidth=1)
    return figure


@as_svg
def plot_echo_state(diagnosis: Diagnosis) -> Figure:
    assert diagnosis.conditional
    figure = create_figure(3.3)
    left, right = figure.subplots(1, 2)
    diagnosis.echo_state.plot(left).set_title("Convergence from different initial states")
    diagnosis.conditional.plot(right).set_title("Largest conditional Lyapunov exponents")
    return figure


@as_svg
def plot_responses(diagnosis: Diagnosis) -> Figure:
    """Plot the responses if there is an echo index, and otherwise the pullback fibre."""
    figure = create_figure(3.5)
    index, fibre = diagnosis.echo_index, diagnosis.fibre
    if index and index.index:
        index.plot(figure.subplots()).set_title("Attracting responses to one input")
    elif fibre:
        left, right = figure.subplots(1, 2, width_ratios=[5, 4])
        fibre.plot(left).set_title("Ensembles after the last input")
        fibre.plot_convergence(right).set_title("Convergence with pullback time")
    return figure


@as_svg
def plot_series_tests(tests: SeriesTests, exponent: Exponent) -> Figure:
    """Plot up to four of the tests that were run, in order of priority."""
    divergence = None if exponent.times is None else exponent
    panels = {
        "Stationarity: time between nearest neighbours": tests.drift,
        "Delay embedding: saturation of the slope": tests.unfolding,
        "Surrogate test: prediction error": tests.surrogates,
        "Divergence of neighbours (Rosenstein's method)": divergence,
        "Periodicity: spectral peaks": tests.periodicity,
    }
    selected = [(title, test) for title, test in panels.items() if test][:4]
    rows = -(-len(selected) // 2)
    figure = create_figure(2.7 * rows)
    for index, (title, test) in enumerate(selected, 1):
        test.plot(figure.add_subplot(rows, 2, index)).set_title(title)
    return figure
