"""Validate a system, its inputs and its initial states."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import InputError
from .._core.formatting import format_count
from .._core.validation import Floats, as_count, as_floats, as_table
from .._series.time_series import TimeSeries
from .base import System

MAX_VALUES = 2**31  # in one result: 16 GB


def as_system(system: object) -> System:
    """Return `system`, or raise `InputError` if it is not a `System`."""
    if not isinstance(system, System):
        raise InputError(
            "system must be a System, such as an ESN or catalog.lorenz(), "
            f"got {type(system).__name__}; from_torch and from_reservoirpy convert networks"
        )
    return system


def as_input(system: System, u: ArrayLike, name: str = "u") -> Floats:
    """Return `u` with shape (time, system.inputs)."""
    if not as_system(system).inputs:
        raise InputError(f"{name} was given, but the system takes no input; use trajectory()")
    series = as_table(as_single_trajectory(u, name), name)
    if series.shape[1] != system.inputs:
        hint = "; as_series removes a table's time column" if hasattr(u, "columns") else ""
        raise InputError(
            f"the system takes {format_count(system.inputs, 'input channel')}, but {name} has "
            f"{series.shape[1]}: its shape, read as (time, channels), is {series.shape}{hint}"
        )
    return np.require(series, requirements="W")


def as_single_trajectory(u: ArrayLike, name: str) -> ArrayLike:
    """Reject a series of several trajectories, which conversion to an array would concatenate."""
    if isinstance(u, TimeSeries) and (count := len(u.starts)) > 1:
        raise InputError(f"{name} must hold 1 trajectory, got {count}; pass one of .trajectories")
    return u


def get_recorded_dt(u: object) -> float | None:
    """Return the time step of `u`, if it is a time series that has one."""
    return u.dt if isinstance(u, TimeSeries) else None


def make_empty_input(system: System, steps: object, name: str = "steps") -> Floats:
    """Return the input of an autonomous system, with shape (steps, 0)."""
    if count := as_system(system).inputs:
        raise InputError(f"the system needs an input u of {format_count(count, 'channel')}")
    return np.empty((as_count(steps, name, maximum=MAX_VALUES), 0))


def as_input_or_steps(system: System, u: ArrayLike, name: str = "u") -> Floats:
    """Return `u` with shape (time, inputs). For an autonomous system, `u` is a number of steps."""
    if as_system(system).inputs:
        series = as_floats(as_single_trajectory(u, name), name)
        is_batch_of_one = series.ndim == 3 and len(series) == 1
        return as_input(system, series[0] if is_batch_of_one else series, name)
    steps = len(u) if isinstance(u, np.ndarray) and u.shape[1:] == (0,) else u
    return make_empty_input(system, steps, f"{name}, a number of steps for a system with no input,")


def as_states(system: System, x0: ArrayLike, *, batch: bool = False) -> Floats:
    """Return a copy of `x0`: one state of `system`, or several if `batch` is true."""
    x = as_floats(x0, "x0")
    if x.ndim > 1 + batch or x.shape[-1] != system.states or not x.size:
        raise InputError(f"x0 must have shape ({system.states},), got {x.shape}")
    return x.copy()
