"""The equations of the catalog's systems.

Each runs on real or complex numbers: complex-step differentiation gives the Jacobian of the
numerical update itself, to machine precision (Squire and Trapp 1998).
"""

from typing import Any

import numpy as np

from ..._core.validation import Floats
from ..compile import compile_kernel, inline_kernel

HENON, CAT, LOGISTIC, MACKEY_GLASS, LORENZ, ROSSLER, LORENZ96 = range(7)
_COMPLEX_STEP = 1e-100


@compile_kernel
def advance_states(kind: int, p: Floats, h: float, substeps: int, x: Floats, orbit: Floats) -> None:
    """Write the orbit of each initial state `x[b]` to `orbit[:, b]`."""
    state, work = np.empty(x.shape[1]), np.empty((3, x.shape[1]))
    for b in range(len(x)):
        for j in range(len(state)):
            state[j] = x[b, j]
        for step in range(len(orbit)):
            _step_model(kind, p, h, substeps, state, work)
            for j in range(len(state)):
                orbit[step, b, j] = state[j]


@compile_kernel
def compute_jacobians(
    kind: int, p: Floats, h: float, substeps: int, x: Floats, out: Floats
) -> None:
    """Set `out[t]` to the transposed Jacobian of one step from `x[t]`."""
    size = x.shape[1]
    state, work = np.empty(size, np.complex128), np.empty((3, size), np.complex128)
    for t in range(len(x)):
        for column in range(size):
            for j in range(size):
                state[j] = x[t, j]
            state[column] += 1j * _COMPLEX_STEP
            _step_model(kind, p, h, substeps, state, work)
            for j in range(size):
                out[t, column, j] = state[j].imag / _COMPLEX_STEP


@inline_kernel
def _step_model(kind: int, p: Floats, h: float, substeps: int, x: Any, work: Any) -> None:
    for _ in range(substeps):
        if kind == HENON:
            x[0], x[1] = 1 - p[0] * x[0] * x[0] + x[1], p[1] * x[0]
        elif kind == CAT:
            a, b = 2 * x[0] + x[1], x[0] + x[1]
            x[0], x[1] = a - np.floor(a.real), b - np.floor(b.real)
        elif kind == LOGISTIC:
            x[0] = p[0] * x[0] * (1 - x[0])
        elif kind == MACKEY_GLASS:
            _step_mackey_glass(p, h, x)
        else:
            _step_runge_kutta(kind, p, h, x, work)


@inline_kernel
def _step_runge_kutta(kind: int, p: Floats, h: float, x: Any, work: Any) -> None:
    """Take one RK4 step. `work` holds the trial state, its derivative and the stage sum."""
    for j in range(len(x)):
        work[0, j], work[2, j] = x[j], 0.0
    for stage in range(4):
        _evaluate_rhs(kind, p, work)
        weight, offset = (2.0 if 0 < stage < 3 else 1.0), (h if stage == 2 else h / 2)
        for j in range(len(x)):
            work[2, j] += weight * work[1, j]
            work[0, j] = x[j] + offset * work[1, j]
    for j in range(len(x)):
        x[j] += h / 6 * work[2, j]


@inline_kernel
def _evaluate_rhs(kind: int, p: Floats, work: Any) -> None:
    if kind == LORENZ96:
        sites = work.shape[1]
        for j in range(sites):
            next_site = work[0, j + 1 - sites]
            work[1, j] = (next_site - work[0, j - 2]) * work[0, j - 1] - work[0, j] + p[0]
        return
    x, y, z = work[0, 0], work[0, 1], work[0, 2]
    if kind == LORENZ:
        work[1, 0], work[1, 1], work[1, 2] = p[0] * (y - x), x * (p[1] - z) - y, x * y - p[2] * z
    else:
        work[1, 0], work[1, 1], work[1, 2] = -y - z, x + p[0] * y, p[1] + z * (x - p[2])


@inline_kernel
def _step_mackey_glass(p: Floats, h: float, x: Any) -> None:
    """`x[j]` is the value j steps ago. The decay is exact; the delayed term uses Simpson's rule."""
    beta, gamma, power, lag = p[0], p[1], p[2], p[3] / h
    value = x[0] * np.exp(-gamma * h)
    for node in range(3):
        delayed = _interpolate_cubic(x, lag - node / 2)
        weight = (4.0 if node == 1 else 1.0) * h / 6 * np.exp(-gamma * h * (1 - node / 2))
        size = abs(delayed.real) ** power
        # |delayed|^power, to first order in the complex step.
        hill = size * (1 + power * (delayed - delayed.real) * (1 / (delayed.real + 1e-300)))
        value += weight * beta * delayed / (1 + hill)
    for j in range(len(x) - 1, 0, -1):
        x[j] = x[j - 1]
    x[0] = value


@inline_kernel
def _interpolate_cubic(x: Any, position: float) -> Any:
    """Evaluate the Lagrange polynomial through the four entries around the index `position`."""
    first = min(int(position) - 1, len(x) - 4)
    value = 0 * x[0]
    for i in range(4):
        weight = 1.0
        for j in range(4):
            if j != i:
                weight *= (position - first - j) / (i - j)
        value += weight * x[first + i]
    return value
