"""The states of a network that is driven by a series, and the washout that they need."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._core.validation import Floats, Ints
from .._dynamics.noise_floor import estimate_noise_floor, is_too_coarse
from .._series.sampling import INVERSE_GOLDEN_RATIO
from .._series.time_series import TimeSeries
from .._systems.base import System
from .._systems.networks.esn import ESN
from .._systems.simulation import run, traits

BLOCK_ROWS = 8192  # enough for parallel-in-time integration
# Distances between two runs, relative to their initial distance.
CONVERGED_DISTANCE, SETTLED_DISTANCE, MAX_FINAL_DISTANCE = 1e-13, 1e-2, 1e-3
MAX_WASHOUT_FRACTION = 0.25  # of the longest trajectory


@dataclass(frozen=True)
class Memory:
    """The numbers of steps over which the state depends on its initial condition."""

    settling: int  # until the dependence falls to 1%
    warmup: int | None  # until it is below rounding error; None if that was not observed
    washout: int  # the rows to discard from each trajectory


def measure_memory(network: System, series: TimeSeries) -> Memory | None:
    """Drive two initial states with the longest trajectory; return None unless they converge."""
    span = max(series.spans, key=len)
    u = series.values[span.start : span.start + int(MAX_WASHOUT_FRACTION * len(span))]
    low, high = network.region
    # A low-discrepancy sequence shares no symmetry with the network.
    fractions = np.arange(1, network.states + 1) * INVERSE_GOLDEN_RATIO % 1
    x = np.stack([np.zeros(network.states), low + (high - low) * fractions])
    if isinstance(network, ESN) and not network.bounded:
        x *= traits.estimate_state_scale(network, u)  # the size of the zero state's error
    initial_distance, distances = np.abs(x[1]).max(), np.empty(0)
    floor = estimate_noise_floor(network, u, x) if len(u) else np.zeros(network.states)
    if is_too_coarse(floor, network.region):
        return None
    while len(distances) < len(u) and not (distances[-1:] < CONVERGED_DISTANCE).any():
        orbit = run.compute_orbit(network, x, u[len(distances) : 2 * len(distances) + 32])
        scale = max(initial_distance, np.abs(orbit[-1]).max())
        differences = np.maximum(np.abs(orbit[:, 0] - orbit[:, 1]) - floor, 0)
        x, distances = orbit[-1], np.r_[distances, differences.max(axis=1) / scale]
    if not len(distances) or distances[-1] > MAX_FINAL_DISTANCE:
        return None
    settling = 1 + int(np.count_nonzero(distances > SETTLED_DISTANCE))
    washout = 1 + int(np.count_nonzero(distances > CONVERGED_DISTANCE))
    return Memory(settling, 2 * washout if distances[-1] < CONVERGED_DISTANCE else None, washout)


def iterate_states(
    network: System,
    series: TimeSeries,
    rows: range,
    warmup: int | None,
    perturb_inputs: Callable[[Floats], Floats] = lambda values: values,
) -> Iterator[tuple[slice, Floats]]:
    """Yield consecutive blocks of `rows`, with the state that precedes each row."""
    x = compute_states_at(network, series, np.array([rows.start - 1]), warmup)
    count = -(-len(rows) // max(BLOCK_ROWS, 4 * network.states))
    for start, stop in pairwise(np.linspace(rows.start, rows.stop, count + 1).astype(int).tolist()):
        u = perturb_inputs(series.values[start - 1 : stop - 1])
        states = run.compute_orbit(network, x, u)[:, 0]
        x = states[-1:]
        yield slice(start, stop), states


def compute_states_at(system: System, series: TimeSeries, rows: Ints, warmup: int | None) -> Floats:
    """Return the state before each of the ascending `rows`, from zeros `warmup` rows earlier."""
    states, position, x = np.empty((len(rows), system.states)), 0, np.zeros(system.states)
    for index, row in enumerate(rows.tolist()):
        start = max(series.get_span(row).start, 0 if warmup is None else row - warmup)
        if start >= position:
            x, position = np.zeros(system.states), start
        states[index] = x = run.compute_final_state(system, x, series.values[position:row])
        position = row
    return states
