"""Periodic orbits and fixed points, by damped Newton iteration on a batch of periodic inputs.

F(u, z) is the state after one period of the input u from the state z. D1F and D2F are its
Jacobians with respect to u and z; D2F is the monodromy matrix.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import DivergenceError, InputError
from .._core.validation import Floats
from .._parallel.threads import raise_if_cancelled
from .._systems.arguments import as_states
from .._systems.base import System
from .._systems.simulation import run
from .._systems.simulation.precision import estimate_exponent_bias, get_machine_epsilon

MAX_ITERATIONS, MAX_HALVINGS = 40, 12
RESIDUAL_TOLERANCE = 1e-12  # on |F(u, z) - z|, relative to the magnitude of the states
STEP_TOLERANCE = 1e-6  # on the relative Newton step, which stays large if I - D2F is singular
TRUST_RADIUS = 2.0  # the maximum damped step, relative to the first orbit and the region
MAX_MAGNITUDE = 1e6  # in trust radii; beyond it, rounding hides any residual
MAX_COUPLED_SCALE = 1e3  # times the state scale: limits the rounding that coordinates share
FULL_STEP_REDUCTION = 1e-3  # of the residual, which an undamped step must achieve
WASHOUT_STEPS, MIN_WASHOUT_PERIODS = 2000, 2  # the washout is the longer of the two
MAX_BLOCK_VALUES = 2**22  # Jacobian entries held at once
MAX_STATES = 3000
MAX_DERIVATIVE_VALUES = 2**27  # entries of Dh


@dataclass(frozen=True, eq=False)
class PeriodicOrbits:
    """Newton's result, with a row for each input sequence. Only `converged` rows are valid.

    `monodromy` is D2F, and `input_jacobian` is D1F with shape (states, period x inputs).
    `residuals` are |F(u, z) - z| relative to the magnitude of the states.
    """

    states: Floats
    monodromy: Floats
    input_jacobian: Floats
    residuals: Floats
    converged: np.ndarray
    tolerance: float

    def describe_failure(self, row: int) -> str:
        """Return why the iteration did not converge for sequence `row`."""
        if not np.isfinite(residual := self.residuals[row]):
            return "Newton's method failed: the orbit diverges within one period"
        if residual < self.tolerance:
            return "Newton's method failed: I - D2F is singular, so the orbit is not isolated"
        return (
            f"Newton's method failed: the relative residual is still {residual:.2g}; there may be "
            "no periodic orbit or fixed point, or it may need another x0"
        )


def as_initial_guess(system: System, x0: ArrayLike | None, period: int) -> Floats | None:
    """Validate `x0`, after checking that the dense Jacobians of one `period` fit in memory."""
    if (count := system.states) > MAX_STATES:  # The Jacobians are dense.
        raise InputError(f"system must have at most {MAX_STATES:,} states, got {count:,}")
    if (size := count * period * system.inputs) > MAX_DERIVATIVE_VALUES:
        limit = f"states x period x inputs must be at most {MAX_DERIVATIVE_VALUES:,}"
        raise InputError(f"{limit}, got {size:,}; shorten the period of inputs")
    return None if x0 is None else as_states(system, x0)


def find_periodic_orbits(system: System, inputs: Floats, guess: Floats | None) -> PeriodicOrbits:
    """Solve z = F(u, z) for each period u in `inputs`, by z <- z + inv(I - D2F) (F - z).

    If `guess` is None, a washout supplies it, which selects an attracting orbit if one exists.
    """
    z = np.array([_run_washout(system, u) if guess is None else guess for u in inputs])
    states, residuals = _run_period(system, z, inputs, DivergenceError)
    monodromy = np.zeros((len(z), system.states, system.states))
    input_jacobian = np.zeros((len(z), system.states, inputs[0].size))
    converged, active = np.zeros(len(z), bool), np.flatnonzero(np.isfinite(residuals))
    trust_radii = TRUST_RADIUS * (_compute_magnitudes(system, states) + np.abs(system.region).max())
    epsilon = get_machine_epsilon(system)
    tolerance = max(RESIDUAL_TOLERANCE, 4 * epsilon * math.sqrt(inputs.shape[1]))
    max_step = max(STEP_TOLERANCE, math.sqrt(epsilon))
    for _ in range(MAX_ITERATIONS):
        if not len(active):
            break
        jacobians = _compute_period_jacobians(system, z[active], states[active], inputs[active])
        monodromy[active], input_jacobian[active] = jacobians
        steps = _compute_newton_steps(monodromy[active], states[active, -1] - z[active])
        small = np.abs(steps).max(axis=1) <= max_step * _compute_magnitudes(system, states[active])
        # The expansion over one period amplifies the rounding error of the residual.
        expansion = np.clip(np.abs(monodromy[active]).max(axis=(1, 2)), 1, 1e4)
        done = small & (residuals[active] <= tolerance * expansion)
        converged[active[done]] = _is_isolated(system, monodromy[active[done]], inputs.shape[1])
        active, steps = active[~done], steps[~done]
        pending = np.flatnonzero(np.isfinite(steps).all(axis=1))
        damping = 1 / np.maximum(np.abs(steps).max(axis=1) / trust_radii[active], 1)
        updated = np.zeros(len(active), bool)
        # Backtracking line search. Pass -1 tries the undamped step, which solves a linear system.
        for halving in range(-1, MAX_HALVINGS):
            rows = active[pending]
            factor = 1 if halving < 0 else damping[pending, None] / 2**halving
            trial = z[rows] + factor * steps[pending]
            # InputError: a trial point may lie outside the domain of the step.
            orbits, trial_residuals = _run_period(system, trial, inputs[rows], InputError)
            reduction = FULL_STEP_REDUCTION if halving < 0 else 1
            threshold = np.abs(states[rows, -1] - z[rows]).max(axis=1) * reduction
            accepted = np.abs(orbits[:, -1] - trial).max(axis=1) < threshold
            accepted &= np.abs(trial).max(axis=1) < MAX_MAGNITUDE * trust_radii[rows]
            rows = rows[accepted]
            z[rows], states[rows] = trial[accepted], orbits[accepted]
            residuals[rows] = trial_residuals[accepted]
            updated[pending[accepted]], pending = True, pending[~accepted]
            if not len(pending):
                break
        active = active[updated]
    return PeriodicOrbits(states, monodromy, input_jacobian, residuals, converged, tolerance)


def _is_isolated(system: System, monodromy: Floats, period: int) -> np.ndarray | bool:
    """Return whether each multiplier differs from 1 by more than reduced precision explains."""
    if not (bias := estimate_exponent_bias(system)):
        return True
    return np.abs(np.linalg.eigvals(monodromy) - 1).min(axis=1) > 2 * bias * math.sqrt(period)


def _compute_period_jacobians(
    system: System, z: Floats, states: Floats, inputs: Floats
) -> tuple[Floats, Floats]:
    """Return D2F and D1F along the orbits `states` from `z`, by the chain rule.

    The product accumulates in reverse mode, so that each step costs one matrix multiplication.
    """
    count, period, size = states.shape
    product = np.broadcast_to(np.eye(size), (count, size, size))
    input_jacobian = np.zeros((count, size, period, system.inputs))
    block_length = max(1, MAX_BLOCK_VALUES // (count * size * (size + system.inputs)))
    with np.errstate(over="ignore", invalid="ignore"):
        for first in reversed(range(0, period, block_length)):
            raise_if_cancelled()
            x0 = states[:, first - 1] if first else z
            segments = list(zip(x0, inputs[:, first : first + block_length], strict=True))
            dg_dx = np.stack([system.linearise(x, u)[1].dense() for x, u in segments], axis=1)
            if input_jacobian.size:
                dg_du = np.stack([system.input_jacobians(x, u) for x, u in segments], axis=1)
            for step in reversed(range(len(dg_dx))):
                if input_jacobian.size:
                    input_jacobian[:, :, first + step] = product @ dg_du[step]
                product = dg_dx[step] if first + step == period - 1 else product @ dg_dx[step]
    return product, input_jacobian.reshape(count, size, -1)


def _run_washout(system: System, u: Floats) -> Floats:
    """Repeat the period `u` from the region's centre. Return the centre if the orbit diverges."""
    z = centre = system.region.mean(axis=0)
    periods = max(MIN_WASHOUT_PERIODS, 64 // len(u))
    try:
        for _ in range(max(1, WASHOUT_STEPS // (periods * len(u)))):
            previous = run.compute_final_state(system, z, np.tile(u, (periods - 1, 1)))
            z = run.compute_final_state(system, previous, u)
            if np.abs(z - previous).max() <= RESIDUAL_TOLERANCE * np.abs(z).max():
                return z
    except DivergenceError:
        return centre
    return z if np.abs(z).max() < MAX_MAGNITUDE * _compute_state_scale(system, u) else centre


def _run_period(
    system: System, z: Floats, inputs: Floats, ignored_error: type[InputError]
) -> tuple[Floats, Floats]:
    """Return the orbit over one period from each row of `z`, and its relative residual.

    A row that raises `ignored_error` has NaN states and an infinite residual.
    """
    states = np.full((*inputs.shape[:2], system.states), np.nan)
    for x, u, orbit in zip(z, inputs, states, strict=True):
        with suppress(ignored_error):
            orbit[:] = run.compute_orbit(system, x[None], u)[:, 0]
    # The cap keeps one very large coordinate from masking the residuals of the others.
    cap = MAX_COUPLED_SCALE * _compute_state_scale(system, inputs)
    coupled = np.minimum(_compute_magnitudes(system, states), cap)
    scales = np.abs(states).max(axis=1) + coupled[:, None]
    return states, np.nan_to_num((np.abs(states[:, -1] - z) / scales).max(axis=1), nan=np.inf)


def _compute_magnitudes(system: System, states: Floats) -> Floats:
    """Return each orbit's maximum norm, with an offset that keeps it positive at the origin."""
    return np.abs(states).max(axis=(1, 2)) + 1e-9 * np.abs(system.region).max()


def _compute_state_scale(system: System, inputs: Floats) -> float:
    return float(max(np.abs(system.region).max(), np.abs(inputs).max(initial=0)))


def _compute_newton_steps(monodromy: Floats, residuals: Floats) -> Floats:
    """Solve (I - D2F) step = residual for each row; the step is NaN if the matrix is singular."""
    matrices = np.eye(residuals.shape[1]) - monodromy
    regular = np.flatnonzero(np.isfinite(matrices).all(axis=(1, 2)))
    regular = regular[np.linalg.slogdet(matrices[regular])[0] != 0]
    steps = np.full(residuals.shape, np.nan)
    steps[regular] = np.linalg.solve(matrices[regular], residuals[regular, :, None])[:, :, 0]
    return steps
