"""Build a table from named arrays. Fields, group members and attributes are `parent.name`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.errors import InputError
from .._core.formatting import format_list, quote_names, quote_text, sanitise_text
from .cells import NUMBER, format_cell
from .names import CHANNEL_NAME, RATE_NAME, RUN_NAME, STEP_NAME, TIME_NAME
from .options import COLUMN_OPTION, SHEET_OPTION, ReadOptions
from .table import Column, Table, check_shape, create_column

SOLVER_TIME_NAMES = ("T", "tout")  # MATLAB's
MIN_SIZE = 100  # a smaller array, beside one ten times as long, is not a signal

type Arrays = dict[str, NDArray[Any]]


def select_variables(variables: Arrays, options: ReadOptions, *, wide: bool = False) -> Table:
    """One matrix or several vectors, with time. With `wide`, a wide matrix is transposed."""
    arrays = {sanitise_text(k): a for k, a in variables.items() if isinstance(a, np.ndarray)}
    series = {
        name: array.ravel() if max(array.shape) == array.size else array
        for name, array in arrays.items()
        if array.size > 1 and (array.dtype.kind in "biufcMV" or _is_time(name, array))
    }
    if not series:
        raise InputError("it holds no array of numbers (tables and cell arrays are not read)")
    time_names = [name for name, array in series.items() if _is_time(name, array)]
    lengths = {len(series[name]) for name in time_names}
    transposed = [name for name, a in series.items() if _is_channel_major(a, lengths, wide)]
    series |= {name: series[name].T for name in transposed}
    names = _select_names(series, time_names, options)
    shape = series[names[0]].shape[:1]  # text of the same length may be dates or run labels
    series |= (texts := {k: a for k, a in arrays.items() if k not in series and a.shape == shape})
    names += [name for name in texts if not CHANNEL_NAME.fullmatch(_get_leaf(name))]
    notes = [f"Transposed the matrix {quote_text(k)}." for k in transposed if k in names]
    if other_names := [name for name in variables if sanitise_text(name) not in names]:
        notes.append(f"Read {quote_names(names)}, and not {quote_names(other_names)}.")
    labels = {name: _find_labels(name, series[name], arrays) for name in names}
    table = stack_arrays({name: series[name] for name in names}, labels).add_notes(*notes)
    return table if set(time_names) & set(names) else apply_stated_step(table, names, arrays)


def stack_arrays(arrays: Arrays, labels: dict[str, list[str]] | None = None) -> Table:
    """The arrays as adjacent columns. The fields of a structured array are its columns."""
    fields = {
        field or name: array[field] if field else array
        for name, array in arrays.items()
        for field in array.dtype.names or [""]
    }
    for name, array in fields.items():
        subject = f"array {quote_text(name)}" if name else "its array"
        if array.dtype.kind not in "biuf" and not (name and array.dtype.kind in "MSUO"):
            raise InputError(f"{subject} must hold real numbers, not {array.dtype}")
        if array.ndim not in (1, 2):
            raise InputError(f"{subject} must have shape (rows, channels), not {array.shape}")
        if not array.size:
            raise InputError(f"{subject} is empty, with shape {array.shape}")
    check_shape(max(map(len, fields.values())), sum(array[:1].size for array in fields.values()))
    columns: list[Column] = []
    for name, array in fields.items():
        label, leaf = "" if array.ndim > 1 or name.startswith("arr_") else name, _get_leaf(name)
        label = leaf if label and (TIME_NAME.match(leaf) or RUN_NAME.fullmatch(leaf)) else label
        names = (labels or {}).get(name) or [label] * array[:1].size
        for label, cells in zip(names, array.reshape(len(array), -1).T, strict=True):
            columns.append(create_column(len(columns) + 1, label, np.ascontiguousarray(cells)))
    return Table(columns)


def apply_stated_step(table: Table, names: list[str], metadata: dict[str, Any]) -> Table:
    """Take `dt` from the rate or step in `metadata` that is nearest to the arrays `names`."""
    steps = {}
    for key, value in metadata.items():
        is_step = STEP_NAME.fullmatch(_get_leaf(key))
        if (is_step or RATE_NAME.fullmatch(_get_leaf(key))) and np.size(value) == 1:
            text = format_cell(np.asarray(value).item()).removesuffix("Hz").strip()
            if NUMBER["."].fullmatch(text) and 1e-300 < (number := float(text)) < np.inf:
                steps[key] = number if is_step else 1 / number
    keys = [key for name in names for key in _sort_by_scope(name, list(steps), metadata)[:1]]
    if len({steps[key] for key in keys}) > 1:
        raise InputError(f"{quote_names(keys)} differ. Choose one array with {SHEET_OPTION}")
    notes = [f"Took dt = {steps[key]:g} from {quote_text(key)}." for key in keys[:1]]
    return replace(table.add_notes(*notes), dt=steps[keys[0]]) if keys else table


def stack_signals(signals: list[tuple[str, float, NDArray[Any]]], options: ReadOptions) -> Table:
    """From each channel's name, rate in hertz and samples. Selected channels must share a rate."""
    if not any(len(samples) for _, _, samples in signals):
        raise InputError("it holds no samples")
    table = Table([create_column(k, s[0], s[2]) for k, s in enumerate(signals, 1)], all_signal=True)
    rates = {position: signal[1] for position, signal in enumerate(signals, 1)}
    selected = table.find_columns(options.columns or rates, COLUMN_OPTION)
    if len({rates[k] for k in selected}) > 1:
        channels = format_list([f"{table[k]} at {rates[k]:g} Hz" for k in selected])
        raise InputError(f"the rates differ: {channels}. Choose among them with {COLUMN_OPTION}")
    rate, filler = rates[selected[0]], np.broadcast_to(np.nan, len(table[selected[0]].numbers))
    columns = [c if c.position in selected else replace(c, numbers=filler) for c in table.columns]
    check_shape(len(filler), len(selected))
    note = f"Took dt = {1 / rate:g} s from the rate of {rate:,g} Hz."
    return replace(table, columns=columns, notes=(note,), dt=1 / rate)


def _get_leaf(name: str) -> str:
    return name.rpartition(".")[2]


def _sort_by_scope(name: str, keys: list[str], variables: dict[str, Any]) -> list[str]:
    """The `keys` that can describe the array `name`: its attributes first, then its group's."""
    parents = {key: key.rpartition(".")[0] for key in keys}
    signals = [k for k, value in variables.items() if k not in keys and np.size(value) >= MIN_SIZE]
    is_own = {key: not parents[key] or f"{name}.".startswith(f"{parents[key]}.") for key in keys}
    keys = [k for k in keys if is_own[k] or not any(s.startswith(parents[k]) for s in signals)]
    return sorted(keys, key=lambda key: (not is_own[key], -len(parents[key])))


def _find_labels(name: str, array: NDArray[Any], arrays: Arrays) -> list[str]:
    """The channel names stored beside a matrix."""
    texts = (k for k, a in arrays.items() if a.dtype.kind in "SUO" and (a.size,) == array.shape[1:])
    keys = [key for key in texts if CHANNEL_NAME.fullmatch(_get_leaf(key))]
    nearest = _sort_by_scope(name, keys, arrays)[:1]
    return [format_cell(label) for key in nearest for label in arrays[key].flat]


def _is_time(name: str, array: NDArray[Any]) -> bool:
    if array.ndim != 1 or TIME_NAME.match(_get_leaf(name)):
        return array.ndim == 1
    is_solver_time = _get_leaf(name) in SOLVER_TIME_NAMES and array.dtype.kind in "iuf"
    return is_solver_time and bool((array[1:] > array[:-1]).all())


def _is_channel_major(array: NDArray[Any], time_lengths: set[int], wide: bool) -> bool:
    if array.ndim != 2 or len(array) in time_lengths:
        return False
    rows, columns = array.shape
    return columns in time_lengths or (wide and columns > max(10 * rows, MIN_SIZE))


def _select_names(series: Arrays, time_names: list[str], options: ReadOptions) -> list[str]:
    shapes = format_list([f"{quote_text(name)} {array.shape}" for name, array in series.items()])
    if options.sheet is not None:
        key = str(options.sheet).strip("/").replace("/", ".")
        names = [k for k in series if k == key] or [k for k in series if f".{key}." in f".{k}."]
        if not names:
            raise InputError(f"{SHEET_OPTION} must name one of its arrays, {shapes}; not {key!r}")
    elif options.columns and set(map(str, options.columns)) <= set(series):
        names = [name for name in series if name in options.columns]
    else:
        longest = max(map(len, series.values()))
        names = [k for k, a in series.items() if a.size >= MIN_SIZE or 10 * len(a) > longest]
    signals = [series[k] for k in names if k not in time_names and not RUN_NAME.fullmatch(k)]
    has_matrix = len(signals) > 1 and any(array.ndim > 1 for array in signals)
    if has_matrix or len({len(series[name]) for name in names}) > 1:
        raise InputError(f"it holds several arrays: {shapes}. Choose one with {SHEET_OPTION}")
    row_count = len(series[names[0]])
    times = _sort_by_scope(names[0], [k for k in time_names if len(series[k]) == row_count], series)
    runs = [name for name in series if RUN_NAME.fullmatch(name)]
    axes = {*times[:1], *runs, str(options.time_column), str(options.run_column)}
    return [k for k, a in series.items() if k in names or (k in axes and len(a) == row_count)]
