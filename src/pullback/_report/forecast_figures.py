"""The figures of a forecast and of a tuning, as SVG."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from .._core.validation import Floats
from .._forecasting.models.prediction_intervals import Band
from .._io.recording import Recording
from .diagnosis_figures import MAX_CHANNELS, set_channel_label
from .svg import as_svg, create_figure

if TYPE_CHECKING:
    from .._forecasting.evaluation.climate import Climate


@as_svg
def plot_forecast(band: Band, recording: Recording, observed: Floats | None = None) -> Figure:
    """Plot the forecast. With `observed`, lead times are in steps, as valid times are."""
    names = recording.names[:MAX_CHANNELS]
    figure = create_figure(1.2 + 1.4 * len(names))
    rows = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    step, unit = recording.axis(len(band.values)) if observed is None else (1, "steps")
    label = "lead time" if unit == "time" else f"lead time, {unit}"
    for channel, (ax, name) in enumerate(zip(rows, names, strict=True)):
        band.plot(ax, channel=channel, dt=step).set_xlabel(label)
        if observed is not None:
            time = np.arange(1, len(observed) + 1)
            ax.plot(time, observed[:, channel], "--", color="black", lw=0.7, label="observed")
        set_channel_label(ax, name)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4).set_visible(not channel)
        ax.label_outer()
    return figure


@as_svg
def plot_climate(climate: Climate) -> Figure:
    figure = create_figure(3.0)
    left, right = figure.subplots(1, 2)
    climate.plot_distribution(left).set_title("Distribution")
    climate.plot(right).set_title("Power spectrum")
    return figure
