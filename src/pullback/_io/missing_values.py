"""Find the cells and rows that hold no sample, and refuse them unless a strategy is given."""

import re
from dataclasses import replace

import numpy as np

from .._core.errors import InputError
from .._core.formatting import format_list
from .._core.validation import Floats, Ints
from .cells import classify_cell
from .options import COLUMN_OPTION, MISSING_OPTION, OptionRequiredError, ReadOptions, format_options
from .table import Column, Mask, Table, check_shape

# The digits of usual sentinels: runs of 8 or 9, and the limits of integer types.
_SENTINEL_DIGITS = re.compile(
    r"(\d9)?99+(25)?|888+|12[78]|255|1023|4095|16383|3276[78]|65535|1677722"
)
MIN_SENTINEL, MIN_FILL_VALUE = 99, 1e9  # by magnitude
REPEATED_ISOLATION, FILL_ISOLATION = 10, 1_000
JUMP_ORDER, JUMP_RATIO, MIN_JUMP_ROWS = 3, 3, 50


def mask_missing_values(table: Table, position: int, options: ReadOptions) -> Column:
    """The column with NaN for every missing value."""
    column, values = table[position], table[position].finite_numbers
    # A cell like 1,234.5 is a sample that cannot be parsed, and never a gap.
    for row in [] if column.cells is None else np.flatnonzero(np.isnan(column.numbers)).tolist():
        kind = classify_cell(column.get_cell(row))
        if kind == "number" or (kind == "text" and not len(values)):
            raise InputError(table.describe_cell(row, position))
    sentinels = [*options.sentinels, *np.array(options.sentinels, np.float32).tolist()]
    if "none" not in (options.missing or ()):
        sentinels += _find_sentinels(values[~np.isin(values, sentinels)] if sentinels else values)
    if column.is_finite and not sentinels:
        return column
    is_missing = np.isinf(column.numbers) | np.isin(column.numbers, sentinels)
    return replace(column, numbers=np.where(is_missing, np.nan, column.numbers))


def describe_sentinels(table: Table, masked: list[Column]) -> list[str]:
    values = [table[c.position].numbers[np.isnan(c.numbers)] for c in masked if not c.is_finite]
    codes = [f"{x:g}" for x in np.unique(np.concatenate([[], *values])) if np.isfinite(x)]
    return [f"Took {format_list(codes)} to mark a missing value."] if codes else []


def restore_missing_lines(table: Table, positions: list[int], options: ReadOptions) -> Table:
    """Without a time column, insert a row of NaN for each skipped line that may be a sample.

    Such a line is a row of empty cells, or a blank line or comment at which a smooth signal jumps.
    """
    if not (skipped := table.skipped_lines) or table.lines is None:
        return table
    lines, kinds = np.array(list(skipped)), np.array(list(skipped.values()))
    rows, is_gap = np.searchsorted(table.lines, lines), np.zeros(len(lines), bool)
    is_double_spaced = len(table) > 3 and not np.ptp(np.diff(table.lines))
    if not (table.axis or options.points or is_double_spaced):
        is_cell = len(table.columns) == 1 or options.strategy == "split"
        is_gap = (kinds == "empty") | ((kinds == "blank") & is_cell)
        for position in positions if len(table) > MIN_JUMP_ROWS else ():
            roughness = np.nan_to_num(np.abs(np.diff(table[position].numbers, JUMP_ORDER)))
            windows = np.clip(rows[:, None] - np.arange(1, JUMP_ORDER + 1), 0, len(roughness) - 1)
            if len(elsewhere := np.delete(roughness, windows)) >= MIN_JUMP_ROWS and elsewhere.any():
                is_gap |= roughness[windows].max(axis=1) > JUMP_RATIO * elsewhere.max()
        is_gap &= (rows > 0) & (rows < len(table))
    if not is_gap.all():
        table = table.add_notes(f"Skipped {format_rows(lines[~is_gap])} (blank, or a comment).")
    if not is_gap.any():
        return table
    check_shape(len(table) + is_gap.sum(), len(table.columns))
    is_restored = np.insert(np.zeros(len(table), bool), rows[is_gap], True)
    all_lines = np.insert(table.get_lines(np.arange(len(table))), rows[is_gap], lines[is_gap])
    table = replace(table.take_rows(np.cumsum(~is_restored) - 1), lines=all_lines)
    for column in (table[k] for k in positions):
        column.numbers[is_restored] = np.nan
        if column.kind == "number" and column.cells is not None:
            column.cells[is_restored] = ""
    return table


def drop_untimed_rows(table: Table, options: ReadOptions) -> Table:
    """On request, drop rows such as a repeated header. The time axis then shows what is missing."""
    if table.axis is None or not (is_untimed := np.isnan(table.axis.times)).any():
        return table
    column = table[table.axis.position]
    untimed, timed = np.flatnonzero(is_untimed).tolist(), np.flatnonzero(~is_untimed)
    if table.axis.dated and column.kind != "date":
        raise InputError(f"row {table.get_lines(untimed[0])}, {column} starts an invalid date")
    for row in (k for k in untimed if table.axis.dated and re.search(r"\d", column.get_cell(k))):
        raise OptionRequiredError(
            f"{table.describe_cell(row, column.position)}. Write the dates like 2024-01-31; or, if "
            f"the rows are evenly spaced and oldest first, use {format_options(time_column='none')}"
        )
    if options.strategy and len(timed):
        lines = format_rows(table.get_lines(np.array(untimed)))
        return table.take_rows(timed, f"Left out {lines}: the time is missing.")
    raise OptionRequiredError(
        f"{table.describe_cell(untimed[0], column.position)}. Every row needs its time: correct "
        f"it, or leave such rows out with {MISSING_OPTION}",
        **{"rows": "{}:{}".format(*table.get_lines(timed[[0, -1]]))} if len(timed) else {},
    )


def find_interior(
    table: Table, columns: list[Column], values: Floats, runs: Ints, options: ReadOptions
) -> Mask:
    """The rows from the first complete one to the last in each run, if the gaps are allowed."""
    is_gap, strategy = np.isnan(values).any(axis=1), options.strategy
    before = np.maximum.accumulate(np.where(is_gap, -1, runs))
    after = np.minimum.accumulate(np.where(is_gap, runs[-1] + 1, runs)[::-1])[::-1]
    is_inside: Mask = (before == runs) & (after == runs)
    has_interior_gap = (is_gap & is_inside).any()
    if strategy and is_inside.any() and not (strategy == "trim" and has_interior_gap):
        return is_inside
    is_refused = np.isnan(values) & (is_inside[:, None] if strategy and has_interior_gap else True)
    row, index = divmod(int(is_refused.argmax()), len(columns))
    cause = table.describe_cell(row, position := columns[index].position)
    hint = f". Or choose other columns with {COLUMN_OPTION}" * (values.shape[1] > 1)
    if (line := table.get_lines(row)) in table.skipped_lines:
        state = "is a comment" if table.skipped_lines[line] == "comment" else "is empty"
        cause = f"row {line}, {table[position]} {state}, and may be a missing sample"
        hint = ". If no sample is missing, drop gives the complete signal"
    elif np.isfinite(table[position].numbers[row]):
        hint += f". If the value is a real sample, give {format_options(missing='none')}"
    if is_gap.all():
        raise InputError(f"{cause}. Every row has a gap{hint}")
    lines = table.get_lines(np.flatnonzero(is_gap) * len(table) // len(values))
    cause += f". {format_rows(lines).capitalize()} have gaps" * bool(np.ptp(lines))
    message = f"{cause}. Gaps are closed only by {MISSING_OPTION}: "
    if not has_interior_gap:
        raise OptionRequiredError(f"{message}trim cuts them off the ends{hint}", missing="trim")
    raise OptionRequiredError(
        f"{message}split makes each complete segment a trajectory, interpolate fills them in, and "
        f"drop leaves their rows out{hint}"
    )


def format_rows(lines: Ints, limit: int = 4) -> str:
    """As in "rows 5, 9 to 12 and 3 more"."""
    lines = np.unique(lines)
    groups = np.split(lines, np.flatnonzero(np.diff(lines) > 1)[:limit] + 1)
    spans = [f"{g[0]}{f' to {g[-1]}' * (len(g) > 1)}" for g in groups[:limit]]
    more = f" and {len(groups[-1]):,} more" * (len(groups) > limit)
    return f"row{'s' * (len(lines) > 1)} {format_list(spans)}{more}"


def _find_sentinels(values: Floats) -> set[float]:
    """Extreme values that lie far from all the others. A column may have two at each end."""
    candidates, rest = dict[float, float](), values
    for _ in range(2 if len(values) > 3 else 0):
        ratios = {float(x): _get_isolation_ratio(x, rest) for x in (rest.min(), rest.max())}
        ratios = {x: ratio for x, ratio in ratios.items() if ratio < np.inf}
        remainder = rest[~np.isin(rest, [*ratios])] if ratios else rest[:0]
        if len(remainder) < 3 or not np.ptp(remainder):
            break
        candidates, rest = candidates | ratios, remainder
    low, high = (float(rest.min()), float(rest.max())) if candidates else (0, 0)
    # Work outwards, so that a candidate that belongs to the signal widens its range.
    for value in sorted(candidates, key=lambda x: max(low - x, x - high)):
        if max(low - value, value - high) <= candidates[value] * (high - low):
            low, high = min(low, value), max(high, value)
    return {value for value in candidates if not low <= value <= high}


def _get_isolation_ratio(value: float, values: Floats) -> float:
    """How far from the other values this one must lie to be a sentinel, in units of their range."""
    digits = f"{abs(value):.7g}".replace(".", "")
    if abs(value) >= MIN_SENTINEL and _SENTINEL_DIGITS.fullmatch(digits):
        return 1
    if abs(value) >= 10 * MIN_SENTINEL and np.count_nonzero(values == value) > 1:
        return REPEATED_ISOLATION
    return FILL_ISOLATION if abs(value) >= MIN_FILL_VALUE else np.inf
