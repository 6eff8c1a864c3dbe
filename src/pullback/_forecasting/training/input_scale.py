"""Detect a series whose offset or scale leaves a network unable to represent it.

Saturated states alone prove nothing, since a partly saturated network may forecast well, and a
ReLU network fails with no bound to reach. So the test is an experiment: the same network is fitted
to the rescaled series, and must not do far better on it.
"""

from dataclasses import replace

import numpy as np

from ..._core.errors import InputError
from ..._core.validation import Floats
from ..._series.time_series import TimeSeries
from ..._systems.base import System
from ..._systems.simulation.traits import measure_saturation
from ..driven_states import iterate_states, measure_memory
from ..models.readout import Readout
from ..scaled_series import ScaledSeries
from .cross_validation import LAST_FOLD, Fit, Task

SAMPLE_ROWS, FITTED_ROWS, ROWS_PER_STATE = 1000, 4000, 5
MAX_ERROR = 0.1  # standard deviations: a smaller one-step error is always accepted
MAX_ERROR_RATIO = 3.0  # to the error on the rescaled series
MAX_LOST_VARIANCE = 0.1  # the fraction that only the fit to the rescaled series explains
STANDARD_RANGE = 2.0  # a standard deviation within this factor of 1 needs no rescaling
MAX_SATURATION = 0.25  # the fraction of saturated states at which smaller scales are tried
SMALLER_SCALES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6)


def check_input_scale(
    network: System, task: Task, readout: Readout, settling: int, ridge: float | None
) -> None:
    """Raise `InputError` if `readout` is poor because of the offset or scale of the inputs."""
    series, targets = task.inputs, ScaledSeries(task.targets)
    channels = series.active_channels
    if (sample := _sample_states(network, series, settling)) is None:
        return
    rows, states = sample
    saturation = measure_saturation(network, states)
    means = (series.values / series.scales).mean(axis=0) * series.scales
    offsets = np.abs(means / series.scales)[channels]
    factors = np.abs(np.log(series.scales[channels]))
    is_standardised = offsets.max() < 1 and factors.max() < np.log(STANDARD_RANGE)
    if is_standardised and (saturation or 0) <= MAX_SATURATION:
        return
    actual = task.targets[rows]
    # On a finely sampled series, a small error may still be no better than persistence.
    limits = np.minimum(MAX_ERROR, _measure_error(np.diff(actual, axis=0), targets) / 2)
    if (_measure_error(readout(states) - actual, targets) <= limits).all():
        return
    row_count = max(FITTED_ROWS, ROWS_PER_STATE * network.states, 40 * settling)
    first = max(series.row_count - row_count, 0)
    task = replace(task, inputs=series.slice_rows(first), targets=task.targets[first:])
    rescaled = _rescale_series(network, task.inputs, means, series.scales, settling)
    errors = _cross_validate(network, task, ridge)
    reference = _cross_validate(network, replace(task, inputs=rescaled), ridge)
    if errors is None or reference is None:
        return
    errors, reference = errors[targets.active_channels], reference[targets.active_channels]
    failed = errors > np.maximum(limits, MAX_ERROR_RATIO * reference)
    failed |= np.minimum(errors, 1) ** 2 - reference**2 > MAX_LOST_VARIANCE
    if failed.any():
        output, channel = int(failed.argmax()), channels[int((offsets + factors).argmax())]
        mean, deviation = means[channel], series.scales[channel]
        raise InputError(
            f"{_describe_cause(saturation, mean, deviation)}: input channel {channel} (counting "
            f"from 0) has mean {mean:.4g} and standard deviation {deviation:.4g}, and the one-step "
            f"error is {errors[output]:.2g} standard deviations, against {reference[output]:.2g} "
            "on the rescaled series; standardise the series and keep input_scale near 1 or below, "
            "or use tune, which does both"
        )


def _describe_cause(saturation: float | None, mean: float, deviation: float) -> str:
    if saturation and saturation > MAX_SATURATION:
        return f"the series drives the network into saturation ({saturation:.0%} of its states)"
    if abs(mean) + deviation < 1:
        return "the series is too small in scale for the network's nonlinearity"
    return "the series' offset or scale drives the units into saturation, or leaves them linear"


def _sample_states(network: System, data: TimeSeries, settling: int) -> tuple[slice, Floats] | None:
    """Return the last rows of the longest trajectory, and the state before each."""
    span = max(data.spans, key=len)[5 * settling :][-SAMPLE_ROWS:]
    return next(iterate_states(network, data, span, 8 * settling)) if len(span) > 2 else None


def _measure_error(errors: Floats, targets: ScaledSeries) -> Floats:
    """Return the root mean square of each active output, in its standard deviations."""
    squares = np.clip(errors / targets.scales, -1e9, 1e9) ** 2
    return np.sqrt(np.mean(squares, axis=0))[targets.active_channels]


def _rescale_series(
    network: System, series: ScaledSeries, means: Floats, deviations: Floats, settling: int
) -> ScaledSeries:
    """Return the standardised series, scaled down further if it still saturates the network."""
    standardised = (series.values - means) / deviations
    for scale in (1.0, *SMALLER_SCALES):
        rescaled = replace(series, values=scale * standardised)
        sample = _sample_states(network, rescaled, settling)
        if sample is None or (measure_saturation(network, sample[1]) or 0) <= MAX_SATURATION:
            return rescaled
    return replace(series, values=standardised)


def _cross_validate(network: System, task: Task, ridge: float | None) -> Floats | None:
    """Return each output's least one-step error on the last fold, in standard deviations.

    The result is None if the network cannot be trained on this series.
    """
    try:
        if (memory := measure_memory(network, task.inputs)) is None:
            return None
        fit = Fit(network, task, memory, np.random.default_rng(0))
    except InputError:
        return None
    ridges = fit.get_ridge_path(LAST_FOLD).list_ridges() if ridge is None else [ridge]
    with np.errstate(over="ignore", invalid="ignore"):
        squares = [fit.sum_one_step_errors(candidate, LAST_FOLD) for candidate in ridges]
    return np.sqrt(np.fmin.reduce(squares) / sum(map(len, fit.folds[-1])))
