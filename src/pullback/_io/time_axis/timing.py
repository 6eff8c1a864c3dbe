"""Select a table's time axis and measure its step, or describe where the step varies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._core.formatting import format_count, format_list
from ..._core.validation import Floats, Ints
from ..cells import CLOCK
from ..options import COLUMN_OPTION, MISSING_OPTION, RUN_OPTION, format_options
from ..table import Column, Table, TimeAxis
from . import dates
from .detection import Role, Roles, is_packed_date
from .steps import estimate_step, find_gaps


@dataclass(frozen=True, eq=False)
class Timing:
    dt: float | None = None
    notes: tuple[str, ...] = ()
    dated: bool = False
    uneven: str | None = None  # where the step varies
    remedy: str = ""  # the options that would help
    axis: TimeAxis | None = None  # if a missing-value strategy or resampling can make it even


def select_time_axis(table: Table, roles: Roles) -> TimeAxis | None:
    """The first candidate with exactly even steps; failing that, the most regular."""
    ranked: list[tuple[bool, int, int, TimeAxis]] = []
    for axis in _iterate_candidates(table, roles):
        step = None if len(roles) == 1 else estimate_step(axis.times, table.breaks)
        if step and not step.jitter:
            return axis
        ranked.append((not step, np.isnan(axis.times).sum(), len(ranked), axis))
    return min(ranked)[-1] if ranked else None


def measure_timing(table: Table, others: list[int]) -> Timing:
    """`others` are the positions of the columns that are neither time nor run identifiers."""
    if (axis := table.axis) is None:
        return Timing()
    column, step = table[axis.position], estimate_step(axis.times, table.breaks)
    if table.breaks.all() or (axis.is_counter and step and not step.jitter):
        role = "counts the rows" if axis.is_counter else "is time"
        return Timing(notes=(f"Left out {column}: it {role}.",))
    if (not step or step.jitter) and (key := _find_cycling_column(table, axis.times, others)):
        uneven = f"Time in {column} repeats, with a row for each value of {key}"
        remedy = f"If those are runs, use {RUN_OPTION}; if parts of the time, --time-column none"
        return Timing(None, (), axis.dated, uneven, f"{remedy}; if channels, pivot the table")
    kind, units = ("dates", "seconds") if axis.dated else ("time", "its units")
    if step and not axis.is_counter:
        note = f"Took {column} as {kind}: dt = {step.value:.10g}, in {units}."
        jitter = f"The timestamps jitter by up to {step.jitter:.2g} steps about that steady rate."
        return Timing(step.value, (note, jitter) if step.jitter else (note,), axis.dated)
    steps = np.diff(axis.times)
    typical = float(np.median(steps[~table.breaks]))
    errors = np.abs(steps - typical) * ~table.breaks  # name the gaps, and not the rounding
    rows = np.flatnonzero((errors >= min(errors.max(), abs(typical)) / 2) & (errors > 0))
    examples = [f"{_format_step(axis, steps[k])} at row {table.get_lines(k + 1)}" for k in rows[:3]]
    cause = f"is uneven: the step is usually {_format_step(axis, typical)}, but is "
    cause += format_list(examples) + f", and differs at {len(rows) - 3:,} more" * (len(rows) > 3)
    remedy = _suggest_remedy(table, axis, typical, rows)
    if is_reversed(table):
        cause, remedy = "runs backwards", "Sort the rows, oldest first"
    elif not len(rows):
        cause = "is constant"
    remedy += f"; if the column is signal, name it with {COLUMN_OPTION}" * (not axis.dated)
    note = f"Took {column} as {kind}, in {units}."
    return Timing(None, (note,), axis.dated, f"Time in {column} {cause}", remedy, axis)


def is_reversed(table: Table) -> bool:
    steps = np.diff(table.axis.times)[~table.breaks] if table.axis else np.zeros(0)
    return bool(np.sum(steps < 0) > 4 * np.sum(steps > 0))


def _format_step(axis: TimeAxis, step: float) -> str:
    if axis.dated and step and not step % dates.MONTH:
        return format_count(int(step / dates.MONTH), "month")
    return f"{step:g}{' s' * axis.dated}"


def _iterate_candidates(table: Table, roles: Roles) -> Iterator[TimeAxis]:
    def select_columns(role: Role) -> list[Column]:
        return [table[k] for k in roles if roles[k] == role]

    declared = table.time_position
    for column in (c for c in select_columns("time") if declared in (None, c.position)):
        times = column.numbers
        times = times if column.is_finite else np.where(np.isinf(times), np.nan, times)
        axis = TimeAxis(column.position, times)
        yield dates.parse_dates(column) if is_packed_date(times) else axis
    clocks = [column for column in select_columns("date") if CLOCK.fullmatch(column.get_cell(0))]
    days = [column for column in select_columns("date") if column not in clocks]
    clocks.sort(key=lambda column: column.position != declared)
    for column in days or clocks:
        if declared in (None, column.position, *(clock.position for clock in clocks)):
            yield dates.parse_dates(column, *clocks[: bool(days)])
    if not declared and (fields := select_columns("calendar")):
        yield dates.combine_calendar_fields(fields)
    if set(roles.values()) == {"counter"}:
        yield TimeAxis(min(roles), table[min(roles)].numbers, is_counter=True)


def _find_cycling_column(table: Table, times: Floats, positions: list[int]) -> Column | None:
    """A column of a few labels that differs wherever time repeats: the table is in long form."""
    repeats = np.flatnonzero(np.diff(times) == 0)
    rows_per_time = len(table) / (len(table) - len(repeats))
    for column in (table[k] for k in positions if rows_per_time >= 1.5):
        values = column.numbers if column.cells is None else column.cells
        is_cycling = (values[repeats] != values[repeats + 1]).all()
        if is_cycling and len(set(values.tolist())) <= 1.5 * rows_per_time:
            return column
    return None


def _suggest_remedy(table: Table, axis: TimeAxis, typical: float, rows: Ints) -> str:
    is_increasing = (np.diff(axis.times)[~table.breaks] > 0).all()
    if dates.is_daylight_saving(axis, rows, typical):
        return (
            "That is when clocks change for daylight saving time. If they did, take the rows as "
            f"consecutive with {format_options(missing='drop')}; if rows are missing, use split"
        )
    if find_gaps(axis.times, table.breaks)[0]:
        fill = "interpolate fills in the missing rows, " * bool(is_increasing)
        runs = f". If a column identifies runs, name it with {RUN_OPTION}" * (not is_increasing)
        return (
            f"Choose a strategy with {MISSING_OPTION}: split makes each even segment a trajectory, "
            f"{fill}and drop takes the rows as consecutive, as suits trading days{runs}"
        )
    step = float(f"{min(typical, 1e300):.2g}")
    resample = f"Resample it with {format_options(resample=int(step) if step >= 10 else step)}"
    ignore = f"take the rows as evenly spaced with {format_options(time_column='none')}"
    return f"{resample if is_increasing else 'Correct the times'}, or {ignore}"
