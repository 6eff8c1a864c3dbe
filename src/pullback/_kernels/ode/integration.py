"""Loops that iterate or integrate a user's function f(x, u), for `callback.run_loop`."""

import numpy as np

from ..._core.errors import InputError
from ..._core.validation import Floats
from ..compile import inline_kernel
from .callback import Callee, call_function, copy_vector

type Timing = tuple[float, float]  # dt and the maximum substep

WORK_ROWS = 8  # seven stage derivatives and a trial state
TOLERANCE = 1e-7  # on a substep's error estimate, relative to each coordinate
MAX_SUBSTEPS = 20_000
MAX_GROWTH = 1e12  # of the state's norm within one step; larger growth is divergence

# The Dormand-Prince (1980) 5(4) tableau: six stages, then the weights of the error estimate.
_TABLEAU = np.array(
    [
        [1 / 5, 0, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84, 0],
        [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40],
    ]
)
_STIFFNESS_MESSAGE = (
    f"the flow is too stiff, or discontinuous, to integrate one dt in {MAX_SUBSTEPS:,} substeps; "
    "reduce dt, or wrap your own integrator in a Map"
)


def evaluate_function(f: Callee, x: Floats, u: Floats, out: Floats) -> None:
    """Set `out[n] = f(x[n], u[n])`, flattened."""
    for n in range(len(x)):
        call_function(f, x[n], u[n], out[n])


def iterate_map(f: Callee, x: Floats, u: Floats, orbit: Floats) -> None:
    """Fill `orbit` by iterating the map f. A non-finite state is repeated to the last step."""
    for b in range(len(x)):
        for n in range(len(u)):
            if not call_function(f, orbit[n - 1, b] if n else x[b], u[n], orbit[n, b]):
                _repeat_state(orbit, n, b)
                break


def integrate_flow(
    f: Callee, x: Floats, u: Floats, orbit: Floats, timing: Timing, atol: Floats, work: Floats
) -> None:
    """Fill `orbit` with solutions of dx/dt = f, sampled every dt. `work` is (WORK_ROWS, states)."""
    for b in range(len(x)):
        for n in range(len(u)):
            y = orbit[n, b]
            copy_vector(y, orbit[n - 1, b] if n else x[b])
            has_rate = n > 0  # With an unchanged input, reuse the last stage (FSAL).
            for j in range(u.shape[1]):
                has_rate = has_rate and u[n, j] == u[n - 1, j]
            if not (has_rate or call_function(f, y, u[n], work[0])):
                copy_vector(y, work[0])
            elif _integrate_step(f, y, u[n], timing, atol, work):
                continue
            _repeat_state(orbit, n, b)
            break


@inline_kernel
def _integrate_step(
    f: Callee, y: Floats, u: Floats, timing: Timing, atol: Floats, work: Floats
) -> bool:
    """Advance `y` and its derivative `work[0]` by dt, in place, with adaptive substeps.

    The substep size is not kept between calls, so a step depends only on its state and input.
    Errors are relative to the magnitude of each coordinate plus its `atol`. If the solution
    diverges, `y` becomes non-finite and the result is False.
    """
    (dt, max_step), trial = timing, work[7]
    remaining, h, initial_scale = dt, max_step, _compute_scale(y)
    for substep in range(MAX_SUBSTEPS):
        h = remaining / np.ceil(remaining / min(h, max_step) - 1e-9)
        stage = 0
        while stage < 6:
            for j in range(len(y)):
                trial[j] = y[j] + h * _combine_stages(work, stage, j)
            if not call_function(f, trial, u, work[stage + 1]):
                break
            stage += 1
        error_ratio = 0.0 if stage == 6 else np.inf
        for j in range(len(y)):
            error = abs(h * _combine_stages(work, 6, j)) / (abs(y[j]) + abs(trial[j]) + atol[j])
            error_ratio = max(error_ratio, error / TOLERANCE) if error < np.inf else np.inf
        if error_ratio <= 1:
            remaining -= h
            copy_vector(y, trial)
            copy_vector(work[0], work[6])
            if remaining < 1e-6 * h:
                return True
        if substep % 64 == 0 and _compute_scale(y) > MAX_GROWTH * initial_scale:
            break
        h *= min(5.0, max(0.2, 0.9 * (error_ratio + 1e-10) ** -0.2))
        if stage < 6 and h < 1e-12 * dt:
            copy_vector(y, work[stage + 1])
            return False
        if h < 1e-40 * dt:
            break
    if _compute_scale(y) < 1e3 * initial_scale:
        raise InputError(_STIFFNESS_MESSAGE)
    for j in range(len(y)):
        y[j] = np.inf
    return False


@inline_kernel
def _combine_stages(rates: Floats, row: int, j: int) -> float:
    """Return coordinate j of the stage derivatives `rates`, weighted by `row` of the tableau."""
    total = 0.0
    for stage in range(row + 1):
        total += _TABLEAU[row, stage] * rates[stage, j]
    return total


@inline_kernel
def _compute_scale(y: Floats) -> float:
    """Return the maximum norm of `y`, or 1 if that is larger."""
    scale = 1.0
    for value in y:
        scale = max(scale, abs(value))
    return scale


@inline_kernel
def _repeat_state(orbit: Floats, step: int, trajectory: int) -> None:
    for later in range(step + 1, len(orbit)):
        copy_vector(orbit[later, trajectory], orbit[step, trajectory])
