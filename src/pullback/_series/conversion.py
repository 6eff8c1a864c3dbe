"""Convert arrays and lists to a time series, and decide whether a list is rows or trajectories."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.validation import as_table
from .time_series import TimeSeries

MIN_TRAJECTORY_LENGTH = 20  # of flat arrays that differ in length
MAX_ROW_LENGTH = 100  # flat arrays of equal length up to this are always rows
MIN_CORRELATION_RATIO = 10  # to the squared lag-1 correlation that is expected by chance


def as_time_series(data: Any, name: str) -> TimeSeries:
    """Validate and wrap an array, a list of trajectories or a `TimeSeries`.

    Every column is a channel, and a single float64 array is not copied. Error messages refer to
    `data` as `name`.
    """
    if isinstance(data, TimeSeries):
        return replace(data, values=as_table(data.values, name))
    data = np.asarray(data) if is_labelled(data) else data
    if not holds_trajectories(data, name):
        return TimeSeries(as_table(data, name))
    parts = (as_time_series(item, f"trajectory {k} of {name}") for k, item in enumerate(data, 1))
    trajectories = [trajectory for part in parts for trajectory in part.trajectories]
    if len(counts := sorted({trajectory.shape[1] for trajectory in trajectories})) > 1:
        raise InputError(f"the trajectories of {name} must have equal channel counts, got {counts}")
    return TimeSeries.from_trajectories(trajectories)


def is_labelled(data: Any) -> bool:
    """Whether `data` is a pandas or xarray object, without importing either package."""
    packages = {base.__module__.partition(".")[0] for base in type(data).__mro__}
    has_labels = hasattr(data, "iloc") or hasattr(data, "dims")
    return has_labels and not packages.isdisjoint({"pandas", "xarray"})


def holds_trajectories(data: Any, name: str) -> bool:
    """Whether the items of `data` are trajectories, and not the rows of one trajectory."""
    if not isinstance(data, list | tuple):
        return getattr(data, "ndim", 0) == 3 and len(data) > 0 and not is_labelled(data)
    first = data[0] if data else None
    if isinstance(first, TimeSeries) or is_labelled(first):
        return True
    if isinstance(first, list | tuple):
        return any(isinstance(x, list | tuple) or getattr(x, "ndim", 0) for x in first[:1])
    ndim = getattr(first, "ndim", 0)
    return ndim > 1 or (ndim == 1 and _are_trajectories(data, name))


def _are_trajectories(arrays: Any, name: str) -> bool:
    """Whether flat arrays are trajectories, and not rows as a simulation appends them."""
    length = len(arrays[0])
    if any(getattr(array, "shape", None) != (length,) for array in arrays):
        return length >= MIN_TRAJECTORY_LENGTH
    if length <= MAX_ROW_LENGTH or length > len(arrays):
        return length > MAX_ROW_LENGTH
    rows = as_table(arrays, name, finite=False)
    with np.errstate(all="ignore"):
        rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
        correlations = np.nan_to_num((rows[1:] * rows[:-1]).mean(axis=0))
    if len(rows) * np.mean(correlations**2) < MIN_CORRELATION_RATIO:
        raise InputError(
            f"{name} is {len(rows):,} uncorrelated arrays of {length:,} values, which may be "
            "trajectories or rows. For trajectories, give each as a column, run[:, None]; for "
            "rows, give np.array(rows)"
        )
    return False
