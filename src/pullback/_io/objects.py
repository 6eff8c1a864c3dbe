"""Convert data in memory to a recording."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.validation import as_positive, as_table
from .._series.conversion import holds_trajectories, is_labelled
from .concatenation import concatenate_recordings
from .options import OptionRequiredError, ReadOptions
from .recording import Recording
from .table import Column, Table


def as_series(
    data: Any, *, dt: float | None = None, name: str = "the series", **options: Any
) -> Recording:
    """Convert an array, a list, a tensor, or a pandas or xarray object to a recording.

    Arrays, lists and tensors are (rows, channels), and every column is kept. In pandas and xarray
    objects time gives `dt`, a run column or dimension gives trajectories, and text is left out.

    Parameters
    ----------
    data : array-like
        One signal, or several trajectories: a list of arrays or tables, or an array of shape
        (trajectories, rows, channels).
    dt : float, optional
        The time between rows, in place of the data's own.
    name : str
        What messages call `data`.
    **options
        Those of `read_series`, such as `columns`, `missing` and `decimate`.

    Returns
    -------
    Recording
        Its values are a copy, unless `data` is a recording already.

    Examples
    --------
    >>> pb.as_series([1.0, np.nan, 3.0], missing="interpolate").values.ravel().tolist()
    [1.0, 2.0, 3.0]
    """
    settings = ReadOptions(dt=None if dt is None else as_positive(dt, "dt"), **options)
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise InputError(f"{name} must hold numbers; read a file with read_series first")
    if not holds_trajectories(data, name):
        return _convert_object(data, settings, name)
    names = (f"trajectory {k} of {name}" for k in range(1, len(data) + 1))
    return concatenate_recordings([_convert_object(x, settings, next(names)) for x in data])


def _convert_object(data: Any, options: ReadOptions, name: str) -> Recording:
    if is_labelled(data):
        return _apply_options(data, options, name)
    has_options = options != ReadOptions(dt=options.dt)
    if options.strategy and np.ma.is_masked(data) and data.dtype.kind in "iuf":
        data = data.astype(np.float64).filled(np.nan)
    values = as_table(data, name, finite=not has_options)
    if isinstance(data, Recording):
        recording = replace(data, values=values)
    else:
        names = tuple(f"channel {k}" for k in range(values.shape[1]))
        recording = Recording(values.copy(), names, has_names=False)
    dated = recording.dated and options.dt in (None, recording.dt)
    if not has_options:
        return replace(recording, dt=options.dt or recording.dt, dated=dated)
    if recording.uneven_time:
        raise InputError(f"{name} has uneven time, so give the options to read_series")
    parts, template = [], Table([], notes=recording.notes, dt=recording.dt, all_signal=True)
    for values in recording.trajectories:
        columns = [Column(k + 1, recording.names[k], "number", x) for k, x in enumerate(values.T)]
        parts.append(_apply_options(replace(template, columns=columns), options, name))
    result = concatenate_recordings(parts)
    return replace(result, source=recording.source, dated=dated, has_names=recording.has_names)


def _apply_options(data: Any, options: ReadOptions, name: str) -> Recording:
    from .pipeline import build_recording  # a plain array without options needs none of the reader

    try:
        if not isinstance(data, Table):
            from .labelled import convert_labelled_data

            data = convert_labelled_data(data)
        return build_recording(data.select_row_range(options), options, in_memory=True)
    except InputError as error:
        hint = ". In Python, as_series takes these options" * isinstance(error, OptionRequiredError)
        raise InputError(f"{name}, counting from 1: {error}{hint}") from None
