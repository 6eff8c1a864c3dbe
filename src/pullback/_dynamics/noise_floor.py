"""The distance that rounding error keeps between trajectories of one attracting response."""

import math
from contextlib import suppress

import numpy as np

from .._core.errors import DivergenceError
from .._core.validation import Floats
from .._parallel.threads import raise_if_cancelled
from .._systems.base import System
from .._systems.simulation import run
from .._systems.simulation.precision import measure_step_noise
from .._systems.simulation.traits import get_traits
from .lyapunov import MIN_STEPS, compute_spectrum

MAX_TRAJECTORIES, PROBE_COUNT = 3, 5
PROBE_STEPS, WASHOUT_STEPS, PERTURBED_STEPS = 50, 500, 500
PERTURBATION = 4.0  # standard deviations: over one rounding interval, or rounding would undo it
MARGIN = 2.0  # times the largest deviation of a perturbed trajectory
MAX_RELATIVE_FLOOR = 0.1  # of the initial states' range; above it, responses cannot be resolved
RESOLUTION = 4.0  # times the floor: the minimum distance between responses that count as distinct


def estimate_noise_floor(system: System, u: Floats, initial_states: Floats) -> Floats:
    """Return the tolerance that the step's rounding error demands, for each state coordinate.

    It is zero for a step that computes in float64. Otherwise the measured error is injected into
    a few trajectories, because slow contraction, coupling and transient growth all amplify it.
    """
    floor = np.zeros(system.states)
    if get_traits(system).computes_in_float64:
        return floor
    head, measured_count = u[:PROBE_STEPS], 0
    for state in initial_states[: 10 * MAX_TRAJECTORIES]:
        with suppress(DivergenceError):
            orbit = run.compute_orbit(system, state[None].copy(), head)[:, 0]
            rows = np.linspace(0, len(head) - 1, PROBE_COUNT).astype(int)
            noise = measure_step_noise(system, np.vstack([state, orbit])[rows], head[rows])
            if noise is not None:
                floor = np.maximum(floor, _amplify_noise(system, u, state, noise))
                measured_count += 1
            if measured_count in (0, MAX_TRAJECTORIES):  # 0: the step shows no rounding error.
                break
    return floor


def is_too_coarse(floor: Floats, box: Floats) -> bool:
    """Return whether `floor` is too large to distinguish responses in `box`."""
    widths = np.ptp(box, axis=0)
    return bool((floor > MAX_RELATIVE_FLOOR * widths)[widths > 0].any())


def describe_coarse_floor(floor: Floats) -> str:
    """Return the reason given when rounding error prevents an answer."""
    return (
        f"the step's rounding error accumulates to {floor.max():.2g}, too much to resolve its "
        "responses; compute the step in a higher precision"
    )


def _amplify_noise(system: System, u: Floats, state: Floats, noise: Floats) -> Floats:
    """Return the deviation that a per-step error of `noise` causes on the orbit from `state`."""
    washout = min(WASHOUT_STEPS, len(u) // 2)
    state = run.compute_final_state(system, state, u[:washout])
    inputs = u[washout:][:PERTURBED_STEPS]
    if len(inputs) < MIN_STEPS:
        return MARGIN * PERTURBATION * noise
    # The states, and so their rounding errors, may have grown since the first steps.
    orbit = run.compute_orbit(system, state[None], inputs)[:, 0]
    rows = np.linspace(1, len(inputs) - 1, PROBE_COUNT).astype(int)
    if (later_noise := measure_step_noise(system, orbit[rows - 1], inputs[rows])) is not None:
        noise = np.maximum(noise, later_noise)
    rng = np.random.default_rng(0)
    spectrum = compute_spectrum(system, inputs, state, 1, rng)
    if spectrum.intervals[0, 1] >= 0:  # Without contraction, deviations have no bound.
        return MARGIN * PERTURBATION * noise
    # Under a constant input the error repeats at every step, so constant signs are the worst case.
    signs = rng.choice([-1.0, 1.0], (3, system.states))
    signs = np.vstack([np.ones(system.states), signs])
    x, output = np.tile(state, (len(signs), 1)), np.empty((1, *signs.shape))
    deviations = np.zeros(signs.shape)
    for step, reference in enumerate(orbit):
        raise_if_cancelled()
        signs[-1] = rng.choice([-1.0, 1.0], system.states)
        try:
            system.advance(x + PERTURBATION * noise * signs, inputs[step : step + 1], output)
        except ValueError, ArithmeticError:  # The perturbation left the step's domain.
            output[:] = reference
        x = output[0].copy()
        deviations = np.fmax(deviations, np.abs(x - reference))
    # The second largest, since one perturbed trajectory may cross into another basin.
    deviation = np.sort(deviations, axis=0)[-2] + PERTURBATION * noise
    # A slow contraction has reached only this fraction of its limit.
    exponent = float(spectrum.exponents[0])
    fraction = math.expm1(exponent * len(inputs)) / math.expm1(exponent * len(u))
    return MARGIN * deviation / fraction
