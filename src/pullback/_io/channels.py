"""Select the columns that are signal."""

import numpy as np

from .._core.errors import InputError
from .._core.formatting import format_count, format_list
from .._series.inactive_channels import find_inactive_channels
from .cells import classify_cell
from .options import COLUMN_OPTION, OptionRequiredError, format_options
from .table import Column, Table

MIN_FILL = 0.02  # of the fullest column; less is a setting or a remark beside the data
MAX_UNNAMED_COLUMNS = 100  # in a table that is ten times as wide as it is long
MAX_LEVELS = 0.1  # of the distinct values in the richest channel
SAMPLE_SEGMENTS, SEGMENT_ROWS = 32, 1_000  # of a long recording, to find inactive channels


def find_unusable_columns(table: Table, roles: dict[int, str]) -> dict[int, str]:
    """Why each column that has no role cannot be a channel, by position."""
    columns = [column for column in table.columns if column.position not in roles]
    reasons = {c.position: f"it is {c.kind}" for c in columns if c.kind != "number"}
    counts = {c: len(c.finite_numbers) for c in columns if c.kind == "number"}
    min_count = MIN_FILL * max(counts.values(), default=0)
    for column, count in counts.items():
        if table.runs is not None and not np.diff(column.numbers)[~table.breaks].any():
            reasons[column.position] = "it is constant within each run"
        elif 0 < count < min_count:
            reasons[column.position] = f"it holds only {format_count(count, 'number')}"
    if len(reasons) == len(columns):
        causes = [f"{table[k]}: {reason}" for k, reason in sorted((roles | reasons).items())]
        raise InputError(f"it has no column of numbers to analyse ({format_list(causes)})")
    return reasons


def find_inactive_columns(columns: list[Column]) -> dict[int, str]:
    """Why a column carries no signal, by position. Rows with a missing value are ignored."""
    row_count = len(columns[0].numbers)
    rows = np.arange(min(row_count, SAMPLE_SEGMENTS * SEGMENT_ROWS))
    if row_count > len(rows):
        rows += rows // SEGMENT_ROWS * ((row_count - len(rows)) // (SAMPLE_SEGMENTS - 1))
        # With its extremes, a channel of rare pulses looks neither constant nor like noise.
        values = (c.numbers if c.is_finite else np.nan_to_num(c.numbers) for c in columns)
        rows = np.append(rows, [(v.argmin(), v.argmax()) for v in values])
    sample = np.array([column.numbers[rows] for column in columns]).T
    sample = sample[np.isfinite(sample).all(axis=1)]
    reasons = find_inactive_channels(sample) if len(sample) else {}
    # Noise is data too, unless it spans a few levels about zero, as an unconnected input does.
    levels = [np.unique(values) for values in sample.T] if reasons else []
    limit = MAX_LEVELS * max(map(len, levels), default=0)
    is_dead = [len(x) == 1 or (len(x) <= limit and x[0] < 0 < x[-1]) for x in levels]
    reasons = {index: reason for index, reason in reasons.items() if is_dead[index]}
    if len(reasons) == len(columns):
        raise InputError(f"there is no signal: every channel is constant ({format_list(columns)})")
    return {columns[index].position: reason for index, reason in reasons.items()}


def check_orientation(columns: list[Column]) -> None:
    """Refuse far more columns than rows, unless names show that the columns are channels."""
    row_count = len(columns[0].numbers)
    is_wide = len(columns) > max(10 * row_count, MAX_UNNAMED_COLUMNS)
    if is_wide and classify_cell(columns[-1].label) != "text":
        raise InputError(
            f"it has {row_count:,} rows and {len(columns):,} columns, but time must run down the "
            f"rows: transpose it. If they are channels, name them in a header or {COLUMN_OPTION}"
        )


def check_monthly_grid(time_columns: list[Column], columns: list[Column]) -> None:
    """Climate records store one signal as a year and its twelve months in each row."""
    if len(time_columns) != 1 or len(columns) < 12:
        return
    years, names = time_columns[0].numbers, [column.label.lower()[:3] for column in columns]
    is_unnamed = len(columns) == 12 and names[:2] in (["", ""], ["1", "2"], ["01", "02"])
    is_annual = years[0] > 1000 and years[-1] < 2400 and (np.diff(years) == 1).all()
    if is_annual and (is_unnamed or names[:2] == ["jan", "feb"]):
        raise OptionRequiredError(
            "each row seems to hold a year and its twelve months. Read them as one signal with "
            f"{format_options(flatten=True)}, or as channels by naming them with {COLUMN_OPTION}",
            **{"columns": [c.position for c in columns[:12]]} if len(columns) > 12 else {},
            flatten=True,
        )
