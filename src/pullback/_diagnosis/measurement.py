"""The measurements of one simulated network under one input."""

from dataclasses import dataclass

import numpy as np

from .._attractors.dimension_bounds import DEFAULT_EXPONENT_COUNT
from .._core.progress import report_stage
from .._dynamics.echo_state import EchoState
from .._dynamics.lyapunov import Spectrum, compute_joint_kaplan_yorke_dimension
from .._geometry.estimate import Estimate
from .._parallel.threads import use_serial_blas
from .._series.pca import MAX_COMPONENTS
from .._series_analysis.state_comparison import Comparison
from .._systems.base import System
from .._systems.simulation.traits import measure_saturation
from .echo_state import measure_echo_state
from .input_signal import InputSignal
from .projection import compute_state_components


@dataclass(frozen=True, eq=False)
class NetworkMeasurements:
    """The evidence that `classification` turns into a verdict.

    `spectrum` is per step. `saturation` is the fraction of state values at the limits of their
    range. `trajectory_index` is the trajectory that decided the echo state test.
    """

    echo_state: EchoState
    spectrum: Spectrum | None
    comparison: Comparison
    predicted_dimension: float | None = None
    saturation: float | None = None
    trajectory_index: int = 0


def measure_network(system: System, signal: InputSignal) -> NetworkMeasurements:
    """Test the echo state property and, if the input has a dimension, compare the attractors."""
    rng, count = np.random.default_rng(signal.seed), min(DEFAULT_EXPONENT_COUNT, system.states)
    with use_serial_blas(), report_stage("Testing the echo state property"):
        test, spectrum, index = measure_echo_state(system, signal, count, rng)
    predicted, saturation = None, None
    comparison = _skip_comparison("the echo state property was not shown")
    if test.verdict == "yes" and test.washout is not None and spectrum is not None:
        spectrum = spectrum.per_time(None)
        exponents = signal.exponents, spectrum.exponents
        predicted = compute_joint_kaplan_yorke_dimension(*exponents, system.states)
        comparison, saturation = _compare_states(system, signal, test.washout)
    return NetworkMeasurements(test, spectrum, comparison, predicted, saturation, index)


def _compare_states(
    system: System, signal: InputSignal, washout: int
) -> tuple[Comparison, float | None]:
    """Return the comparison of the states after `washout` with the input, and their saturation."""
    if signal.dimension.status != "ok":
        return _skip_comparison("the input has no dimension"), None
    with use_serial_blas(), report_stage("Comparing the states with the input"):
        if (reference := signal.get_reference(washout)) is None:
            return _skip_comparison(f"too few rows follow a washout of {washout:,} steps"), None
        count = max(MAX_COMPONENTS, round(3 * reference.fit.slope))
        inputs = signal.series.trajectories
        states, sample = compute_state_components(system, inputs, reference.rows, count)
        return reference.compare_states(states), measure_saturation(system, sample)


def _skip_comparison(reason: str) -> Comparison:
    return Comparison(Estimate("skipped", reason))
