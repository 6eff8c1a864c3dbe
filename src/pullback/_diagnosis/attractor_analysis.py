"""Measurements of the pullback attractor: dimension bounds, the echo index and the fibre."""

import numpy as np

from .._attractors.bound_assumptions import InputDynamics
from .._attractors.dimension_bounds import Bounds, compute_bounds
from .._attractors.fibre import Fibre
from .._attractors.fibre_search import pullback_fibre
from .._core.errors import DivergenceError
from .._core.progress import report_stage
from .._dynamics.echo_index import EchoIndex, echo_index
from .._parallel.threads import use_serial_blas
from .._series.time_series import TimeSeries
from .._systems.base import System
from .input_signal import InputSignal
from .measurement import NetworkMeasurements

MAX_PULLBACK_STEPS = 1024  # limits the cost of an ensemble whose members never merge


def measure_bounds(
    system: System, signal: InputSignal, result: NetworkMeasurements
) -> Bounds | None:
    """Evaluate the paper's bounds, which need the input's exponents."""
    if signal.exponents is None:
        return None
    source = InputDynamics(signal.dimension, signal.exponents)
    rng = np.random.default_rng(signal.seed)
    with report_stage("Checking the bounds"), use_serial_blas():
        u = signal.series.trajectories[result.trajectory_index]
        return compute_bounds(system, u, source, result.echo_state, result.spectrum, rng)


def measure_responses(
    system: System, signal: InputSignal, result: NetworkMeasurements
) -> tuple[EchoIndex | None, Fibre | None]:
    """Return the echo index and the fibre if the echo state test failed; otherwise None."""
    if result.echo_state.verdict != "no":
        return None, None
    u = signal.series.trajectories[result.trajectory_index]
    index = echo_index(system, TimeSeries(u, dt=signal.series.dt), rng=signal.seed)
    history = u if index.index else u[-MAX_PULLBACK_STEPS:]
    try:
        return index, pullback_fibre(system, history, rng=signal.seed)
    except DivergenceError:
        return index, None
