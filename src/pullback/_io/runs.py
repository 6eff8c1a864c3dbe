"""Find the runs of a long table, each of which is a trajectory."""

from dataclasses import replace

import numpy as np

from .._core.validation import Ints
from .names import RUN_NAME, TIME_NAME
from .options import RUN_OPTION, ReadOptions, is_disabled
from .table import Column, Mask, Table, find_empty_cells, number_runs
from .time_axis.detection import find_calendar_columns
from .time_axis.steps import is_ramp

MIN_RUN_ROWS = 5  # on average; with fewer, a column named "trial" counts the rows


def group_runs(table: Table, options: ReadOptions, excluded: list[int]) -> tuple[Table, list[int]]:
    """The table with its rows grouped by run, and the positions of the run identifiers.

    An identifier is declared, named as one, or numeric and constant until time restarts.
    """
    if table.all_signal or is_disabled(options.run_column) or 1 in (len(table), len(table.columns)):
        return table, []
    columns = [c for c in table.columns if c.position not in [*excluded, table.time_position]]
    if options.run_column is None:
        keys = [c.position for c in columns if RUN_NAME.fullmatch(c.label) and _is_identifier(c)]
    else:
        keys = table.find_columns([options.run_column], RUN_OPTION)
    times = [c for c in table.columns if c.kind == "date" or TIME_NAME.match(c.label)]
    if keys:
        codes = np.array([_encode_labels(table[k]) for k in keys])
        if MIN_RUN_ROWS * np.diff(codes).any(axis=0).sum() > len(table):
            # Interleaved runs share their times, unlike measurements that recur.
            others = (column for column in times or columns[:2] if column.position not in keys)
            is_shared = any(np.mean(np.diff(_encode_labels(c)) == 0) > 0.4 for c in others)
            if not (is_shared or options.run_column is not None):
                return table, []
            order = np.lexsort(codes[::-1])
            table, codes = table.take_rows(order), codes[:, order]
        breaks = np.diff(codes).any(axis=0)
        return replace(table, runs=number_runs(breaks | _find_restarts(table, breaks))), keys
    candidates = [c for c in columns if c.numbers[0] == c.numbers[1] and c not in times]
    if not candidates or any(not (np.diff(column.numbers) <= 0).any() for column in times):
        return table, []  # continuous time has no runs
    if not (options.points or find_calendar_columns(table.columns)):
        for column in candidates:
            if (restarts := _find_restarts(table, np.diff(column.numbers) != 0)).any():
                return replace(table, runs=number_runs(restarts)), [column.position]
    return table, []


def _encode_labels(column: Column) -> Ints:
    """Integers in order of first appearance. An empty cell repeats the label above it."""
    values = column.numbers if column.cells is None else column.cells
    values = values[np.maximum.accumulate(np.arange(len(values)) * ~find_empty_cells(values))]
    values = values.astype(str) if values.dtype.hasobject else values
    _, first_rows, codes = np.unique(values, return_index=True, return_inverse=True)
    return first_rows.argsort().argsort()[codes]


def _is_identifier(column: Column) -> bool:
    values = column.finite_numbers  # "epoch" may also be Unix time
    is_label = not (values % 1).any() and not (TIME_NAME.match(column.label) and any(values > 1e8))
    return is_label and 0 < int(_encode_labels(column).max()) < len(column.numbers) / MIN_RUN_ROWS


def _find_restarts(table: Table, changes: Mask) -> Mask:
    """Where a time or counter column restarts, if one does so at all of the `changes`."""
    rows, max_count = np.flatnonzero(changes), len(table) / MIN_RUN_ROWS
    for column in table.columns if 0 < len(rows) < max_count else ():
        if (column.numbers[rows + 1] < column.numbers[rows]).all():
            restarts = np.diff(column.numbers) < 0
            is_time = TIME_NAME.match(column.label) or is_ramp(column.numbers, restarts)
            if is_time and restarts.sum() < max_count:
                return restarts
    return np.zeros_like(changes)
