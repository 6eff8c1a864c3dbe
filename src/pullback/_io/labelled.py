"""Convert pandas and xarray objects to tables."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.errors import InputError
from .._core.formatting import quote_text
from .names import CHANNEL_NAME, RUN_NAME, TIME_NAME
from .table import Column, Table, check_shape, create_column
from .variables import apply_stated_step


def convert_labelled_data(data: Any) -> Table:
    """The columns, followed by the index if it holds time, so that they keep their positions."""
    frame, notes = _convert_xarray(data) if hasattr(data, "dims") else (pd.DataFrame(data), [])
    if not frame.size:
        raise InputError("it is empty")
    if frame.index.nlevels > 1 and not all(frame.index.names):
        raise InputError(f"an index of several levels needs names, got {frame.index.names}")
    items = list(frame.items())
    if frame.index.nlevels > 1:
        items += frame.index.to_frame().items()
    columns: list[Column] = []
    for label, cells in items:
        name = " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
        name = "" if isinstance(label, int | np.integer) else name  # pandas' default labels
        array = _convert_cells(cells, name)
        channels = [(name, array)]
        if isinstance(array[0], list | np.ndarray):  # a vector in each cell, or a null
            vectors = pd.DataFrame(list(cell) if np.ndim(cell) else [] for cell in array)
            channels = [("", part.to_numpy()) for _, part in vectors.items()]
        columns += [create_column(k, *c) for k, c in enumerate(channels, len(columns) + 1)]
    check_shape(len(frame), len(columns))
    table = Table(columns, notes=tuple(notes))
    table = _append_index(table, frame.index) if frame.index.nlevels == 1 else table
    if table.time_position:
        return table
    variables = getattr(data, "data_vars", {})
    metadata = {f"{k}.{key}": x for k, v in variables.items() for key, x in v.attrs.items()}
    metadata |= {str(key): value for key, value in (dict(variables) | data.attrs).items()}
    return apply_stated_step(table, list(map(str, variables)) or [""], metadata)


def _convert_cells(cells: pd.Series | pd.Index, name: str) -> NDArray[Any]:
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = pd.PeriodIndex(cells).to_timestamp()
    match cells.dtype.kind:
        case "M":
            dates = pd.DatetimeIndex(cells)
            return (dates if dates.tz is None else dates.tz_convert(None)).to_numpy()
        case "m":
            return np.datetime64(0, "s") + pd.TimedeltaIndex(cells).to_numpy()
        case "c":
            raise InputError(f"column {quote_text(name)} must hold real numbers, not {cells.dtype}")
        case "b" | "i" | "u" | "f":
            return cells.to_numpy(dtype=np.float64, na_value=np.nan)
    return cells.astype(object).to_numpy(na_value=np.nan)


def _append_index(table: Table, index: pd.Index) -> Table:
    """Dates and fractions are time. Integers count the rows, unless their name says otherwise."""
    name, position = str(index.name or ""), len(table.columns) + 1
    column = create_column(position, name or "index", _convert_cells(index, name))
    extended = replace(table, columns=[*table.columns, column])
    if RUN_NAME.fullmatch(name):
        return extended
    is_time = TIME_NAME.match(name) or index.dtype.kind == "f" or (column.numbers % 1).any()
    if column.kind == "date" or (column.kind == "number" and is_time):
        return replace(extended, time_position=position)
    # Unequal steps show rows that were dropped or shuffled.
    is_uneven = column.kind == "number" and len(index) > 2 and np.ptp(np.diff(column.numbers))
    return replace(extended, counter_position=position) if is_uneven else table


def _convert_xarray(data: Any) -> tuple[pd.DataFrame, list[str]]:
    """A long table, with a row for each time of each run."""
    data = data.squeeze([k for k, size in data.sizes.items() if size == 1 < len(data.dims) - 1])
    arrays = dict(data.data_vars) if hasattr(data, "data_vars") else {data.name or "": data}
    time, runs = _find_axes(data, max((a.dims for a in arrays.values()), key=len, default=()))
    sizes = {name: data.sizes[name] for name in (*runs, *time.dims)}
    labels, columns, notes = list[Any](), [], []
    arrays |= {k: c for k, c in time.coords.items() if c.ndim and RUN_NAME.fullmatch(str(k))}
    for name, array in arrays.items():
        channels = {k: size for k, size in array.sizes.items() if k not in sizes}
        if time.dims[0] not in array.dims:
            notes.append(f"Left out {quote_text(str(name))}: it does not vary with {time.name}.")
        elif len(channels) > 1:
            raise InputError(
                f"an array has dimensions {array.dims}, but at most time, runs and "
                "channels are expected. Select along the others, or rename one of them to 'run'"
            )
        else:
            names = [f"{name} {label}".strip() for k in channels for label in array[k].to_numpy()]
            labels.extend(names if channels else [name or 0])
            values = array.variable.set_dims(sizes | channels).to_numpy()
            columns += list(values.reshape(-1, len(names) or 1).T)
    run_index, time_index = np.divmod(np.arange(math.prod(sizes.values())), time.size)
    frame = pd.DataFrame(dict(enumerate(columns + [run_index] * len(runs))))
    frame.columns = pd.Index(labels + ["run"] * len(runs))
    if time.name in data.coords:
        frame.index = time.to_index()[time_index].rename(time.name)
    return frame, notes


def _find_axes(data: Any, dimensions: tuple[Any, ...]) -> tuple[Any, list[Any]]:
    """The time coordinate, and the dimension of the runs if there is one."""
    if not dimensions:
        raise InputError("it holds no array with a dimension")
    runs = [name for name in dimensions if RUN_NAME.fullmatch(str(name)) and len(dimensions) > 1]
    axes = [data[name] for name in (*data.dims, *data.coords) if data[name].ndim == 1]
    axes = [axis for axis in axes if axis.dims[0] not in runs]  # such as each run's start date
    times = [a for a in axes if a.dtype.kind in "mM" or TIME_NAME.match(str(a.name))]
    time_dims = {axis.name for axis in times}  # a dimension that is time outranks a coordinate
    times.sort(key=lambda a: (a.dims[0] not in time_dims, a.name not in data.coords))
    others = [name for name in dimensions if name not in runs] or runs
    others.sort(key=lambda name: bool(CHANNEL_NAME.fullmatch(str(name))))
    time = times[0] if times else data[others[len(others) == 3]]
    others = [name for name in others if name != time.dims[0]]
    if len(others) == 2:
        runs = [name for name in others if not CHANNEL_NAME.fullmatch(str(name))]
        runs = runs if len(runs) == 1 else others[: dimensions[1] == time.dims[0]]
    return time, [name for name in runs if name != time.dims[0]][:1]
