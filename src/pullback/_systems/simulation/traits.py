"""Scheduling hints and heuristics of a system, kept out of the interface that users subclass.

Each `singledispatch` function has a default for any `System`. A built-in system registers its
specialisations in its own module.
"""

from functools import singledispatch
from typing import NamedTuple

import numpy as np

from ..._core.validation import Floats
from ..base import System


class Traits(NamedTuple):
    """Constants of a system. Costs are approximate numbers of multiplications."""

    step_cost: float  # of one step of `advance`
    jacobian_size: int  # values that `linearise` stores for one step
    jacobian_cost: float  # of one step of `linearise`
    call_cost: float = 0.0  # fixed overhead of a call to `linearise`
    batch_size: int = 1  # orbits at which `advance_batch` reaches its full throughput
    threaded: bool = True  # whether orbits should be distributed over threads
    computes_in_float64: bool = False  # if False, the precision is measured
    jacobian_error: float = 2.0**-52  # lower bound, relative to the Jacobian's norm


@singledispatch
def get_traits(system: System) -> Traits:
    """Return the traits of `system`. A subclass that is not thread-safe sets `threaded = False`."""
    size = system.states**2
    return Traits(size, size, 2 * size, threaded=getattr(system, "threaded", True))


@singledispatch
def advance_batch(system: System, x: Floats, u: Floats, orbit: Floats, row_offset: int) -> None:
    """Advance each `x[b]` under its own inputs, from row `b * row_offset` of `u` and of `orbit`."""
    steps = len(u) - (len(x) - 1) * row_offset
    for index, row in enumerate(range(0, len(x) * row_offset, row_offset)):
        system.advance(x[index : index + 1], u[row : row + steps], orbit[row : row + steps])


@singledispatch
def estimate_state_scale(system: System, u: Floats) -> float:
    """Return the state magnitude that `u` can explain, or infinity if no orbit can diverge."""
    return np.inf if system.bounded else float(np.abs(u).max(initial=1.0))


@singledispatch
def estimate_region_expansion(system: System, u: Floats) -> float | Floats:
    """Return the factor, common or per coordinate, by which `region` must grow to test `u`."""
    return 1.0


@singledispatch
def measure_saturation(system: System, states: Floats) -> float | None:
    """Return the fraction of `states` at the limits of a bounded activation, if there is one."""
    return None


def compute_coordinate_scales(system: System) -> Floats:
    """Return the width of `region` in each coordinate, relative to its maximum width."""
    widths = np.ptp(system.region, axis=0)
    return np.where(widths > 0, widths / widths.max(), 1.0)
