"""Apply a missing-value strategy to rows with NaN, and to the rows that the time axis lacks."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.errors import InputError
from .._core.formatting import format_count
from .._core.validation import Floats, Ints
from .missing_values import format_rows
from .options import MISSING_OPTION, ReadOptions
from .table import Mask, number_runs
from .time_axis.steps import STEP_TOLERANCE, find_gaps
from .time_axis.timing import Timing

LONG_STEP = 3  # times the median: a gap, among steps that all differ


@dataclass(frozen=True, eq=False)
class Samples:
    """The selected values, on their way to a `Recording`."""

    values: Floats
    breaks: Mask  # for each step, whether it ends a trajectory
    timing: Timing
    notes: tuple[str, ...] = ()
    trend: Floats | None = None

    @property
    def starts(self) -> list[int]:
        return [0, *(np.flatnonzero(self.breaks) + 1).tolist()]

    def add_note(self, note: str) -> Samples:
        return replace(self, notes=(*self.notes, note))

    def keep_rows(self, mask: Mask) -> Samples:
        breaks = np.diff(number_runs(self.breaks)[mask]) > 0
        axis = self.timing.axis and self.timing.axis._replace(times=self.timing.axis.times[mask])
        timing = replace(self.timing, axis=axis)
        return replace(self, values=self.values[mask], breaks=breaks, timing=timing)


def close_gaps(samples: Samples, options: ReadOptions, lines: Ints) -> Samples:
    """Split at, interpolate or drop the gaps. `lines` are those of the rows with NaN."""
    is_missing, axis = np.isnan(samples.values).any(axis=1), samples.timing.axis
    step, gaps = find_gaps(axis.times, samples.breaks) if axis else (None, samples.breaks)
    dt = step.value if step else None
    if len(lines):
        action = "Interpolated" if options.strategy == "interpolate" else "Left out"
        samples = samples.add_note(f"{action} {format_rows(lines)}: a gap.")
    if options.strategy == "interpolate":
        return _interpolate_gaps(samples, dt, gaps)
    if options.strategy == "drop":
        return _set_step(samples.keep_rows(~is_missing), dt, "Took the rows as consecutive")
    if axis and not step:
        steps = np.diff(axis.times)
        longest = LONG_STEP * max(np.median(steps), options.resample or 0)
        gaps = gaps | (steps <= 0) | (steps > longest)
    gaps = gaps | is_missing[1:] | is_missing[:-1]
    is_isolated = np.append(True, gaps) & np.append(gaps, True)
    if is_isolated.all():
        raise InputError(f"no two successive rows of {len(is_missing):,} are without a gap")
    samples = replace(samples, breaks=gaps).keep_rows(~is_isolated)
    if count := int(np.sum(is_isolated & ~is_missing)):
        samples = samples.add_note(f"Left out {format_count(count, 'isolated row')} between gaps.")
    if len(lengths := np.diff(samples.starts, append=len(samples.values))) > 1:
        rows = f"{lengths.min():,} to {lengths.max():,} rows"
        samples = samples.add_note(f"The gaps separate {len(lengths):,} trajectories, of {rows}.")
    return _set_step(samples, dt, "Split it there")


def _interpolate_gaps(samples: Samples, dt: float | None, gaps: Mask) -> Samples:
    values, axis = samples.values, samples.timing.axis
    steps = np.where(samples.breaks, dt or 1, np.diff(axis.times)) if axis else np.zeros(len(gaps))
    strides = np.where(gaps, steps / (dt or np.nan), 1)
    if dt and strides.min() > 0.5 and np.abs(strides - strides.round()).max() < STEP_TOLERANCE:
        strides = strides.round()
    else:  # only cells are filled in, and the time stays uneven
        strides, dt = steps if (steps > 0).all() else np.ones(len(steps)), None
    positions, is_valid = np.append(0, np.cumsum(strides)), ~np.isnan(values)
    if (positions[-1] + 1 if dt else len(values)) > 2 * is_valid.sum(axis=0).min():
        raise InputError(
            "interpolation would create more than half of a channel; give split in place of "
            f"interpolate to {MISSING_OPTION}"
        )
    grid = np.arange(positions[-1] + 1) if dt else positions
    channels = zip(values.T, is_valid.T, strict=True)
    filled = np.stack([np.interp(grid, positions[k], x[k]) for x, k in channels], axis=1)
    breaks = np.isin(grid[:-1], positions[:-1][samples.breaks])
    action = f"Filled in {format_count(len(grid) - len(values), 'row')} by linear interpolation"
    return _set_step(replace(samples, values=filled, breaks=breaks), dt, action)


def _set_step(samples: Samples, step: float | None, action: str) -> Samples:
    timing = samples.timing
    if step is None or timing.axis is None:
        return samples
    dt = None if timing.axis.is_counter else step
    note = f"{timing.uneven}. {action}{f': dt = {step:.10g}' * bool(dt)}."
    return replace(samples, timing=Timing(dt, (*timing.notes, note), timing.dated))
