"""Change the time step without aliasing, and remove trends. Each trajectory is treated alone."""

import math
from dataclasses import replace

import numpy as np

from .._core.errors import InputError
from .._core.validation import Floats
from .gaps import Samples
from .options import ReadOptions, format_options
from .table import MAX_VALUES
from .time_axis.timing import Timing

MAX_ALIASED = 1e-3  # of a channel's variance; with less above the new Nyquist frequency, no filter


def transform_samples(samples: Samples, options: ReadOptions) -> Samples:
    """Apply `resample` or `decimate`, and then `detrend`."""
    if options.resample:
        samples = _resample_values(samples, options.resample)
    if options.decimate and options.decimate > 1:
        samples = _decimate_values(samples, options.decimate, points=options.points)
    return _remove_trend(samples) if options.detrend else samples


def _resample_values(samples: Samples, step: float) -> Samples:
    """A shape-preserving cubic (PCHIP) on a grid as fine as the data's, downsampled to `step`."""
    from scipy.interpolate import PchipInterpolator

    timing = samples.timing
    if timing.axis is None and timing.dt is None:
        raise InputError(f"resampling needs a time column, or {format_options(dt=None)}")
    trajectories = _split_trajectories(samples)
    steps = np.concatenate([np.diff(times) for times, _ in trajectories])
    if not len(steps) or steps.min() <= 0:
        raise InputError(f"resampling needs increasing time. {timing.uneven}. {timing.remedy}")
    factor = math.ceil(min(step / np.quantile(steps, 0.25), len(samples.values)) - 0.01) or 1
    if not steps.sum() / step * factor * samples.values.shape[1] < MAX_VALUES:
        raise InputError(
            f"resampling a span of {steps.sum():g} every {step / factor:g} would pass the limit of "
            f"{MAX_VALUES:,} values; give a longer step, or split at long gaps"
        )
    parts = []
    for times, values in trajectories:
        count = math.floor((times[-1] - times[0]) / step * factor + 1e-6) + 1
        grid = np.arange(count) * step / factor
        parts.append(PchipInterpolator(times - times[0], values)(grid) if count > 1 else values[:1])
    parts, remark = _reduce_rate(parts, factor)
    previous = f"{steps.min():g} to {steps.max():g}" if timing.uneven else f"{timing.dt:g}"
    note = f"Resampled to dt = {step:g} by cubic interpolation, from steps of {previous}.{remark}"
    timing = Timing(step, timing.notes, timing.dated)
    return _replace_values(replace(samples, timing=timing), parts, note)


def _decimate_values(samples: Samples, factor: int, *, points: bool) -> Samples:
    timing, parts = samples.timing, np.split(samples.values, samples.starts[1:])
    if timing.uneven:
        raise InputError(f"decimating needs even time. {timing.uneven}. {timing.remedy}")
    parts, remark = ([x[::factor] for x in parts], "") if points else _reduce_rate(parts, factor)
    dt = timing.dt and float(f"{timing.dt * factor:.15g}")
    note = f"Kept 1 row in {factor:,}{f': dt = {dt:g}' if dt else ''}.{remark}"
    return _replace_values(replace(samples, timing=replace(timing, dt=dt)), parts, note)


def _reduce_rate(parts: list[Floats], factor: int) -> tuple[list[Floats], str]:
    """Every `factor`th row, unfiltered if nothing would alias, since a filter distorts geometry."""
    if factor == 1:
        return parts, ""
    lengths = [len(part) for part in parts]
    if max(lengths) <= factor:
        raise InputError(f"a step of {factor:,} rows leaves only one row of {max(lengths):,}")
    aliased = np.average([_measure_power_above(x, 0.5 / factor) for x in parts], weights=lengths)
    if aliased < MAX_ALIASED:
        remark = f" No filter was needed: under {MAX_ALIASED:.1%} of the variance could alias."
        return [part[::factor] for part in parts], remark
    from scipy.signal import firwin, resample_poly

    # Flat to 0.8 of the new Nyquist frequency and 80 dB down beyond it, with no delay.
    taps = firwin(60 * factor + 1, 0.9 / factor, window=("kaiser", 8.0))
    settings = {"window": taps, "padtype": "antireflect"}
    parts = [resample_poly(x, 1, factor, **settings) if len(x) > 1 else x for x in parts]  # type: ignore[call-overload]
    return parts, f" A low-pass filter came first: {aliased:.1%} of the variance would alias."


def _measure_power_above(values: Floats, frequency: float) -> float:
    """The largest fraction of a channel's variance above `frequency`, in cycles per row."""
    from scipy.fft import dct

    fractions = [0.0]
    for channel in values.T:
        if scale := np.ptp(channel):
            # The cosine transform mirrors the ends, so that no jump between them leaks upwards.
            power = dct((channel - channel.mean()) / scale) ** 2
            fractions.append(power[math.ceil(2 * frequency * len(power)) :].sum() / power.sum())
    return max(fractions)


def _remove_trend(samples: Samples) -> Samples:
    parts = []
    for times, values in _split_trajectories(samples):
        times, mean = times - times.mean(), values.mean(axis=0)
        slope = times @ (values - mean) / (times @ times or 1)
        parts.append(values - mean - np.outer(times, slope))
    trend = np.array([mean + slope * times[-1], slope * (samples.timing.dt or 1)])
    note = "Subtracted each channel's least-squares straight line."
    return _replace_values(replace(samples, trend=trend), parts, note)


def _split_trajectories(samples: Samples) -> list[tuple[Floats, Floats]]:
    """The times and the values of each trajectory."""
    axis, cuts = samples.timing.axis, samples.starts[1:]
    times = axis.times if axis else np.arange(len(samples.values)) * (samples.timing.dt or 1.0)
    return list(zip(np.split(times, cuts), np.split(samples.values, cuts), strict=True))


def _replace_values(samples: Samples, parts: list[Floats], note: str) -> Samples:
    breaks = np.diff(np.repeat(np.arange(len(parts)), [len(part) for part in parts])) > 0
    values = np.ascontiguousarray(np.concatenate(parts))
    return replace(samples.add_note(note), values=values, breaks=breaks)
