"""Recognise the columns that hold time or count rows."""

from typing import Literal

import numpy as np

from ..._core.validation import Floats
from ..names import INDEX_NAME, TIME_HINT, TIME_NAME
from ..table import Column, Mask, Table
from .steps import find_gaps, is_ramp

CALENDAR_FIELDS = ("year", "month", "day", "hour", "minute", "second")
CALENDAR_RANGES = ((1000, 2200), (1, 12), (1, 31), (0, 23), (0, 59), (0, 59))
MAJORITY = 0.8  # of the steps; the rest may be gaps or restarts
MIN_ROWS, MIN_LEADING_ROWS = 10, 4  # fewer may be evenly spaced by chance
SAMPLE_ROWS = 50_000

type Role = Literal["time", "date", "calendar", "counter"]
type Roles = dict[int, Role]


def find_time_columns(table: Table, excluded: list[int], *, points: bool) -> Roles:
    """The role of each column that is not signal, by position and in order of precedence."""
    roles: Roles = {k: "time" for k in [table.time_position] if k}
    roles |= {k: "counter" for k in [table.counter_position] if k and k not in roles}
    roles |= {column.position: "date" for column in table.columns if column.kind == "date"}
    if table.all_signal or sum(column.kind != "empty" for column in table.columns) == 1:
        return roles
    numeric = [column for column in table.columns if column.kind == "number"]
    calendar = [] if points else find_calendar_columns(numeric)
    if set(calendar).isdisjoint([*excluded, *roles]):
        roles |= dict.fromkeys(calendar, "calendar")
    candidates = [c for c in numeric if c.position not in {*excluded, *roles}]
    # A name outranks a shape: beside uneven times, an even count of steps is not the time.
    named = [column for column in candidates if TIME_NAME.match(column.label)]
    named += [c for c in candidates if TIME_HINT.search(c.label) and len(candidates) > 1]
    roles |= {column.position: "time" for column in named if _is_named_time(column, table.breaks)}
    is_leading = True
    for column in (column for column in numeric if column.position not in roles):
        # Shape never takes the last column that could be signal. Points may be sorted or on a
        # grid, so among them it takes only an unnamed leading column.
        has_other = any(c is not column and c.position not in roles for c in numeric)
        is_eligible = not points or (is_leading and not column.label and is_ramp(column.numbers))
        is_index = bool(column.label and INDEX_NAME.fullmatch(column.label))
        is_tested = column.position not in excluded and (is_index or (has_other and is_eligible))
        if is_tested and (role := _classify_shape(table, column, roles, is_leading or is_index)):
            roles[column.position] = role
        is_leading = is_leading and column.position in roles
    return roles


def find_calendar_columns(numeric: list[Column]) -> list[int]:
    """Columns named year, month and so on, or leading columns that behave like them."""
    named = {column.label.lower(): column for column in numeric}
    is_named = "year" in named and "month" in named
    columns = [named.get(name) for name in CALENDAR_FIELDS] if is_named else numeric
    fields: list[Column] = []
    for column, name, bounds in zip(columns, CALENDAR_FIELDS, CALENDAR_RANGES, strict=False):
        if not column or len(fields) == len(numeric) - 1 or not _is_within(column.numbers, bounds):
            break
        # An unnamed field must run in one direction while the larger fields are constant.
        is_constant = np.all([np.diff(field.numbers) == 0 for field in fields], axis=0)
        steps = np.diff(column.numbers)[is_constant]
        is_ordered = steps.size and steps.min() * steps.max() >= 0
        if not (is_named or (is_ordered and (steps.any() or column.label[:1].lower() in name[0]))):
            break
        fields.append(column)
    return [field.position for field in fields] if len(fields) > 1 else []


def is_packed_date(values: Floats) -> bool:
    """Whether integers are written like 202401, 20240131 or 202401311200, in uneven steps."""
    if (digit_count := len(f"{values[0]:.0f}")) not in (6, 8, 10, 12, 14) or (values % 1).any():
        return False
    fields = [values // 10 ** (digit_count - 4)]
    fields += [values // 10**power % 100 for power in range(digit_count - 6, -1, -2)]
    return all(map(_is_within, fields, CALENDAR_RANGES, strict=False)) and not is_ramp(values)


def _is_within(values: Floats, bounds: tuple[int, int]) -> bool:
    low, high = bounds
    return low <= values[0] <= high and bool((values.clip(low, high).round() == values).all())


def _sample_values(column: Column, breaks: Mask) -> tuple[Floats, Mask, Floats]:
    """The first finite values, their run boundaries, and their steps within the runs."""
    values = column.finite_numbers[:SAMPLE_ROWS]
    breaks = breaks[: len(values[1:])] & column.is_finite
    return values, breaks, np.diff(values)[~breaks]


def _is_monotonic(steps: Floats) -> bool:
    counts = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return any(counts) and bool(min(counts) <= (1 - MAJORITY) * len(steps))


def _is_named_time(column: Column, breaks: Mask) -> bool:
    values, breaks, steps = _sample_values(column, breaks)
    is_long, is_monotonic = len(steps) >= MIN_ROWS, _is_monotonic(steps)
    if TIME_NAME.match(column.label):  # monotonic, or an even grid that was shuffled
        return is_monotonic or (is_long and is_ramp(np.sort(column.finite_numbers)))
    return bool(is_long and is_monotonic and find_gaps(np.abs(values - values[0]), breaks)[0])


def _classify_shape(table: Table, column: Column, roles: Roles, is_candidate: bool) -> Role | None:
    """A column must be an exact ramp, unless it `is_candidate`: leading, or named as an index."""
    values, breaks, steps = _sample_values(column, table.breaks)
    is_long, is_index = len(values) >= MIN_ROWS, column.label and INDEX_NAME.fullmatch(column.label)
    if len(steps) < 2 or not _is_monotonic(steps):
        return None
    is_even = is_ramp(values, breaks) or (is_candidate and is_long and is_ramp(-values, breaks))
    if is_long and not is_even:  # gaps are allowed, but not the many falls of a sawtooth
        is_uniform = np.mean(np.abs(steps / abs(np.median(steps)) - 1) <= 1e-4) >= MAJORITY
        is_even = bool(is_uniform and np.sum(steps < 0) <= 1)
    if not (is_candidate or (is_even and (not column.label or (is_long and not roles)))):
        return None
    has_time = not {"time", "date"}.isdisjoint(roles.values())
    if is_long and is_packed_date(values):
        return "time"
    if np.mean(steps == 1) >= MAJORITY and not values[0] % 1 and (is_long or is_index or not roles):
        return "counter"
    if has_time:  # an even count in larger steps, as of a simulation that saves seldom
        is_count = is_long and is_even and (is_index or column.position < min(roles))
        return "counter" if is_count else None
    if is_even or not is_long or (steps <= 0).any():
        return "time" if is_even and len(values) >= MIN_LEADING_ROWS else None
    years = [table[k].numbers for k, role in roles.items() if role == "calendar"]
    is_decimal_year = years and np.abs(column.numbers - years[0]).max() <= 1
    return "time" if is_decimal_year or (table.is_text and not (column.label or roles)) else None
