"""Build a recording from a table: find its runs, time and channels, and apply the options."""

from dataclasses import replace

import numpy as np

from .._core.errors import InputError
from .._core.formatting import format_list
from .._core.validation import Floats
from .._parallel.threads import map_parallel
from . import channels, missing_values
from .gaps import Samples, close_gaps
from .options import COLUMN_OPTION, TIME_OPTION, OptionRequiredError, ReadOptions, is_disabled
from .recording import Recording
from .resampling import transform_samples
from .runs import group_runs
from .table import Column, Table, number_runs
from .time_axis.detection import find_time_columns
from .time_axis.timing import Timing, is_reversed, measure_timing, select_time_axis

type Reasons = dict[int, str]  # why a column is not a channel, by position


# Steps between values near the largest float overflow, and correctly compare as uneven.
@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def build_recording(table: Table, options: ReadOptions, *, in_memory: bool = False) -> Recording:
    """Data `in_memory` keep their inactive channels."""
    selected = [] if options.columns is None else table.find_columns(options.columns, COLUMN_OPTION)
    table, roles = _order_rows(table, options, selected)
    others, reasons = [c.position for c in table.columns if c.position not in roles], {}
    if not selected:
        reasons = channels.find_unusable_columns(table, roles)
        selected = [position for position in others if position not in reasons]
        if table.is_text and not (options.flatten or options.points):
            channels.check_monthly_grid([table[k] for k in roles], [table[k] for k in selected])
    table = missing_values.restore_missing_lines(table, selected, options)
    columns = [missing_values.mask_missing_values(table, k, options) for k in selected]
    if len(table) == 1 and not (options.flatten or in_memory):
        message = "it has only one row of numbers, and time must run down the rows"
        raise OptionRequiredError(message, **{"flatten": True} if len(selected) > 1 else {})
    if not (in_memory or options.columns or options.flatten or options.points):
        channels.check_orientation(columns)
        reasons |= channels.find_inactive_columns(columns)
    columns = [column for column in columns if column.position not in reasons]
    unused = sorted((roles | reasons).keys() - {table.axis and table.axis.position})
    notes = [f"Left out {table[k]}: {roles.get(k) or reasons[k]}." for k in unused]
    notes += missing_values.describe_sentinels(table, columns)
    samples = transform_samples(_collect_samples(table, columns, others, options), options)
    is_computed = options.strategy or options.resample or options.decimate or options.detrend
    if is_computed and not np.isfinite(samples.values).all():
        raise InputError("its values are too large to compute with; use other units")
    timing = samples.timing
    uneven = [f"{timing.uneven}. So there is no dt."] if timing.uneven else []
    return Recording(
        samples.values,
        ("flattened",) if options.flatten else tuple(column.name for column in columns),
        dt=timing.dt,
        notes=(*table.notes, *uneven, *timing.notes, *notes, *samples.notes),
        uneven_time=timing.uneven and f"{timing.uneven}. {timing.remedy}.",
        starts=tuple(samples.starts),
        dated=timing.dated,
        trend=samples.trend,
    )


def _order_rows(table: Table, options: ReadOptions, selected: list[int]) -> tuple[Table, Reasons]:
    """The table in order of run and time, and the role of each column that is either."""
    is_untimed = is_disabled(options.time_column)
    if options.time_column is not None and not is_untimed:
        [position] = table.find_columns([options.time_column], TIME_OPTION)
        table = replace(table, time_position=position)
    table, keys = group_runs(table, options, selected)
    times = find_time_columns(table, selected + keys, points=options.points)
    roles = {k: "it counts the rows" if times[k] == "counter" else "it is time" for k in times}
    roles |= dict.fromkeys(keys, f"it identifies {table.breaks.sum() + 1:,} trajectories")
    if not (is_untimed or options.points):
        table = replace(table, axis=select_time_axis(table, times))
        table = missing_values.drop_untimed_rows(table, options)
    # Numbers that decrease may be an age or a countdown, so only dates are reversed.
    if table.axis and table.axis.dated and is_reversed(table):
        order = np.lexsort((-np.arange(len(table)), number_runs(table.breaks)))
        table = table.take_rows(order, "Reversed the rows, since the newest came first.")
    return table, roles


def _collect_samples(
    table: Table, columns: list[Column], others: list[int], options: ReadOptions
) -> Samples:
    values, breaks = _interleave_columns(columns), table.breaks
    per_row, gap_lines, notes = len(columns) if options.flatten else 1, np.zeros(0, int), []
    if options.flatten:
        values = values.reshape(-1, 1)
        breaks = np.diff(number_runs(breaks).repeat(per_row)) > 0
        notes.append(f"Read {format_list(columns, max_items=3)} row by row, as one channel.")
    if not all(column.is_finite for column in columns):
        runs, rows = number_runs(breaks), np.arange(len(values)) // per_row
        is_inside = missing_values.find_interior(table, columns, values, runs, options)
        gap_lines = table.get_lines(rows[is_inside & np.isnan(values).any(axis=1)])
        if not is_inside.all():
            lines = missing_values.format_rows(table.get_lines(rows[~is_inside]))
            notes.append(f"Cut off the gaps at the ends, in {lines}.")
            values, breaks = values[is_inside], np.diff(runs[is_inside]) > 0
            table = table.take_rows(np.unique(rows[is_inside]))
    timing = _resolve_step(measure_timing(table, others), table.dt, per_row, options.dt)
    samples = Samples(values, breaks, timing, tuple(notes))
    has_gaps = options.strategy not in (None, "trim") and (len(gap_lines) or timing.axis)
    return close_gaps(samples, options, gap_lines) if has_gaps else samples


def _interleave_columns(columns: list[Column]) -> Floats:
    """Copy in blocks that fit in the cache, and on all cores: most of the time is page faults."""
    values = np.empty((len(columns[0].numbers), len(columns)))

    def fill_block(rows: slice) -> None:
        np.stack([column.numbers[rows] for column in columns], axis=1, out=values[rows])

    size = max(2**17 // len(columns), 2**10)
    list(map_parallel(fill_block, [slice(k, k + size) for k in range(0, len(values), size)]))
    return values


def _resolve_step(timing: Timing, stated: float | None, per_row: int, dt: float | None) -> Timing:
    """The step between values: the option `dt`, the measured step, or the one the file `stated`."""
    if timing.uneven and per_row > 1:
        raise InputError(f"flattening needs even time. {timing.uneven}")
    step = (timing.dt or stated or 0) / per_row or None
    if dt and step and not np.isclose(dt, step, rtol=1e-9, atol=0):
        note = f"Used dt = {dt:g} as given, in place of {step:g}."
        timing = replace(timing, notes=(*timing.notes, note), dated=False)
    return timing if timing.uneven else replace(timing, dt=dt or step)
