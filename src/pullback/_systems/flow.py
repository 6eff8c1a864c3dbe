"""A continuous-time system defined by a user's vector field."""

import math
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import InputError
from .._core.validation import Floats, as_positive
from .._kernels.ode.callback import Function, run_loop
from .._kernels.ode.integration import TOLERANCE, WORK_ROWS, integrate_flow
from .function_system import FunctionSystem, estimate_derivative_bias, get_function_traits
from .simulation import precision
from .simulation.traits import Traits, get_traits

TANGENT_ERROR_SCALE = 20.0  # relaxes the tolerance: the worst Jacobian sets the substep of all
TRANSIENT_TIME, MAX_TRANSIENT_STEPS = 30.0, 30_000


class Flow(FunctionSystem):
    """The flow dx/dt = rhs(x, u), sampled every `dt`, with `u` held constant over each step.

    Parameters
    ----------
    rhs : callable
        A function of two flat arrays, as for `Map`.
    states, inputs : int
        The dimensions of x and u.
    dt : float
        The sampling interval. It need not be small: substeps adapt to a relative error of 1e-7.
    jacobian : callable, optional
        `jacobian(x, u)` is d rhs / dx. It is checked once against finite differences, which are
        the default.
    region : (low, high)
        The box of random initial states: two numbers, or two arrays of length `states`.
    transient : int, optional
        The number of steps that `trajectory` discards. The default is 30 units of time, limited
        to between 1,000 and 30,000 steps.

    References
    ----------
    Dormand and Prince 1980, for the Runge-Kutta method.

    Examples
    --------
    >>> system = pb.Flow(lambda x, u: u - x, states=1, inputs=1, dt=np.log(2))
    >>> pb.drive(system, [1.0, 1.0]).round(4).tolist()
    [[0.5], [0.75]]
    """

    dt: float

    def __init__(
        self,
        rhs: Function,
        *,
        states: int,
        dt: float,
        inputs: int = 0,
        jacobian: Function | None = None,
        region: ArrayLike = (-1.0, 1.0),
        transient: int | None = None,
    ) -> None:
        self.dt = as_positive(dt, "dt")
        if transient is None:
            transient = max(1000, math.ceil(min(TRANSIENT_TIME / self.dt, MAX_TRANSIENT_STEPS)))
        super().__init__(rhs, "rhs", states, inputs, jacobian, region, transient)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"dt": self.dt}

    @property
    def _state_scales(self) -> Floats:
        return np.maximum(np.abs(self._region).max(axis=0), 1e-293)

    @cached_property
    def _displacement(self) -> Floats:
        """Each coordinate's typical change in a step; 0 for a float64 `rhs`, which needs none."""
        rates = [np.zeros(self.states)]
        if precision.get_machine_epsilon(self) > precision.FLOAT64_EPSILON:
            for function, point in precision.build_probes(self, *precision.draw_probe_points(self)):
                with suppress(Exception):  # `rhs` need not be defined at every probe.
                    rates.append(np.nan_to_num(np.abs(function(point[None])[0]), posinf=0))
        return self.dt * np.median(rates, axis=0)

    @cached_property
    def _error_floor(self) -> Floats:
        """The magnitude below which a coordinate's tolerance is absolute, not relative.

        It includes the rounding error of `rhs`, which no smaller substep can reduce.
        """
        rounding = precision.get_machine_epsilon(self) * self._displacement
        return 1e-7 * self._state_scales + rounding / (10 * TOLERANCE)

    def _advance_states(self, x: Floats, u: Floats, orbit: Floats) -> None:
        settings = (self.dt, self.dt), self._error_floor, np.zeros((WORK_ROWS, self.states))
        self._function.run_loop(integrate_flow, x, u, orbit, *settings)

    def _differentiate_step(self, x: Floats, u: Floats, columns: range) -> Floats:
        """Integrate the variational equation V' = (df/dx) V + df/du, for all steps as one ODE."""
        state_derivative = self._build_derivative(x, u, range(self.states))
        input_derivative = self._build_derivative(x, u, columns) if columns.start else None
        initial = np.zeros((*x.shape, 1 + len(columns)))
        initial[:, :, 0], initial[:, :, 1:] = x, 0 if input_derivative else np.eye(self.states)

        def compute_rates(flat: Floats, _: Floats) -> Floats:
            augmented = flat.reshape(initial.shape)
            rates = state_derivative(state := augmented[:, :, 0], u) @ augmented
            rates[:, :, 0] = self._function(state, u)
            if input_derivative:
                rates[:, :, 1:] += input_derivative(state, u)
            return rates

        # Limit the substep, or directions that decay within a step stop decaying at the tolerance.
        jacobians = self._evaluate_derivative(state_derivative, x, u)
        max_rate = np.sqrt(np.abs(jacobians * jacobians.mT).sum(axis=(1, 2)).max())
        timing = self.dt, self.dt / max(1.0, float(max_rate) * self.dt)
        floor, size = np.full_like(initial, TANGENT_ERROR_SCALE), initial.size
        floor[:, :, 0] *= np.abs(x).max(axis=0) + self._error_floor
        floor[:, :, 1:] += precision.estimate_exponent_bias(self) / (10 * TOLERANCE)
        final, workspace = np.empty((1, 1, size)), np.zeros((WORK_ROWS, size))
        problem = initial.reshape(1, -1), np.empty((1, 0)), final, timing, floor.ravel(), workspace
        with np.errstate(all="ignore"):
            run_loop(integrate_flow, compute_rates, False, (size, 0, size), *problem)
        if not np.isfinite(final).all():
            raise InputError("the derivative of rhs is NaN or infinite along the orbit")
        return final.reshape(initial.shape)[:, :, 1:]


@get_traits.register
def _get_traits(flow: Flow) -> Traits:
    return get_function_traits(flow, calls_per_step=20)._replace(call_cost=5e7, jacobian_error=1e-6)


@precision.measure_step_noise.register
def _measure_step_noise(flow: Flow, x: Floats, u: Floats) -> Floats | None:
    if (noise := precision.measure_step_noise.dispatch(FunctionSystem)(flow, x, u)) is None:
        return None
    # Noise in rhs also changes the substeps, and with them the integration error.
    return noise * flow.dt + TOLERANCE * (np.abs(x).max(axis=0) + flow._error_floor) / 10


@precision.estimate_exponent_bias.register
def _estimate_exponent_bias(flow: Flow) -> float:
    relative_displacement = (flow._displacement / flow._state_scales).max()
    return estimate_derivative_bias(flow) * float(min(1, relative_displacement))
