"""The base class of `Map` and `Flow`: a system defined by a user's function."""

from abc import abstractmethod
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import InputError
from .._core.validation import Floats, as_box, as_count
from .._kernels.ode.callback import Function
from .base import System
from .immutable import freeze_arrays
from .jacobians import Jacobians
from .simulation import precision
from .simulation.traits import Traits, estimate_state_scale, get_traits
from .user_function import UserFunction, format_point

MAX_STATES = 100_000
OVERFLOW_MAGNITUDE = 1e30  # a NaN computed from a state this large counts as divergence


class FunctionSystem(System):
    """`columns` always indexes the concatenation (x, u): all of the state, or all of the input."""

    def __init__(
        self,
        function: Function,
        name: str,
        states: int,
        inputs: int,
        jacobian: Function | None,
        region: ArrayLike,
        transient: int,
    ) -> None:
        self.states = states = as_count(states, "states", maximum=MAX_STATES)
        self.inputs = as_count(inputs, "inputs", minimum=0, maximum=MAX_STATES)
        self.transient = as_count(transient, "transient", minimum=0)
        self._region = freeze_arrays(as_box(region, states, "region"))
        self._function, shape = UserFunction(function, name, (states,)), (states, states)
        self._jacobian = None if jacobian is None else UserFunction(jacobian, "jacobian", shape)

    @abstractmethod
    def _advance_states(self, x: Floats, u: Floats, orbit: Floats) -> None:
        """Run `advance` without checking for NaN."""

    @abstractmethod
    def _differentiate_step(self, x: Floats, u: Floats, columns: range) -> Floats:
        """Return the derivatives in `columns` of one step from each `x[n]` under `u[n]`."""

    @property
    def region(self) -> Floats:
        return freeze_arrays(self._region)

    def advance(self, x: Floats, u: Floats, orbit: Floats) -> None:
        self._advance_states(x, u, orbit)
        for index in np.flatnonzero(np.isnan(orbit[-1:]).any(axis=(0, 2))):
            step = int(np.isnan(orbit[:, index]).any(axis=1).argmax())
            previous = orbit[step - 1, index] if step else x[index]
            if np.abs(previous).max() < OVERFLOW_MAGNITUDE:
                raise InputError(
                    f"{self._function.name} returned NaN in the step from "
                    f"{format_point(previous, u[step])}; choose x0 or region within its domain"
                )
            orbit[step:, index] = np.inf

    def linearise(self, x: Floats, u: Floats) -> tuple[Floats, Jacobians]:
        orbit, stack = self._differentiate_orbit(x, u, range(self.states))
        return orbit, Jacobians.from_stack(stack)

    def input_jacobians(self, x: Floats, u: Floats) -> Floats:
        return self._differentiate_orbit(x, u, range(self.states, self.states + self.inputs))[1]

    @cached_property
    def _input_epsilon(self) -> float:
        """The machine epsilon in `u`: a function may round its input but not its state."""

        def evaluate_inputs(x: Floats, u: Floats) -> Floats:
            return self._function(np.tile(x, (len(u), 1)), u)

        points = zip(*precision.draw_probe_points(self), strict=True)
        probes = [(partial(evaluate_inputs, x), u) for x, u in points]
        epsilon = precision.measure_epsilon(probes, np.ones(self.inputs))
        return max(epsilon, precision.get_machine_epsilon(self))

    def _get_epsilon(self, columns: range) -> float:
        return self._input_epsilon if columns.start else precision.get_machine_epsilon(self)

    def _differentiate_orbit(self, x: Floats, u: Floats, columns: range) -> tuple[Floats, Floats]:
        orbit = np.empty((len(u) + 1, 1, self.states))
        orbit[0] = x
        self.advance(orbit[0], u, orbit[1:])
        previous, states = orbit[:-1, 0], orbit[1:, 0]
        if not (len(u) and columns and np.abs(states[-1]).max() < OVERFLOW_MAGNITUDE):
            return states, np.zeros((*states.shape, len(columns)))  # The caller reports divergence.
        if self._jacobian and "jacobian_checked" not in self._measurement_cache:
            epsilon = precision.get_machine_epsilon(self)
            self._function.check_jacobian(self._jacobian, previous, u, epsilon)
            self._measurement_cache["jacobian_checked"] = True
        return states, self._differentiate_step(previous, u, columns)

    def _build_derivative(self, x: Floats, u: Floats, columns: range) -> Function:
        """Return the function's derivative in `columns`, with step sizes chosen at (x, u)."""
        if self._jacobian and not columns.start:
            return self._jacobian
        steps = self._function.choose_step_sizes(x, u, columns, self._get_epsilon(columns))
        return partial(self._function.compute_differences, columns=columns, steps=steps)

    def _evaluate_derivative(self, derivative: Function, x: Floats, u: Floats) -> Floats:
        values = derivative(x, u)
        if len(rows := np.flatnonzero(~np.isfinite(values).all(axis=(1, 2)))):
            name = getattr(derivative, "name", f"the derivative of {self._function.name}")
            raise InputError(f"{name} is NaN or infinite at {format_point(x[rows[0]], u[rows[0]])}")
        return values

    def __repr__(self) -> str:
        name = getattr(self._function.function, "__name__", "a function")
        return f"<{type(self).__name__}: {name}, {self.states} states, {self.inputs} in>"


@get_traits.register
def get_function_traits(system: FunctionSystem, calls_per_step: int = 1) -> Traits:
    size, compiled = system.states**2, system._function.compiled
    step_cost = calls_per_step * (500 + size + (0 if compiled else 20_000))
    jacobian_cost = step_cost * (2 if system._jacobian else 1 + 2 * system.states)
    return Traits(step_cost, size, jacobian_cost, threaded=compiled, jacobian_error=1e-9)


@estimate_state_scale.register
def _estimate_state_scale(system: FunctionSystem, u: Floats) -> float:
    return max(estimate_state_scale.dispatch(System)(system, u), np.abs(system._region).max())


@precision.evaluate_probe.register
def _evaluate_probe(system: FunctionSystem, u: Floats, x: Floats) -> Floats:
    return system._function(x, np.tile(u, (len(x), 1)))


@precision.estimate_jacobian_error.register
def _estimate_jacobian_error(system: FunctionSystem, x: Floats, u: Floats) -> float:
    errors = [precision.estimate_jacobian_error.dispatch(System)(system, x, u)]
    input_columns = range(system.states, system.states + system.inputs)
    for columns in filter(None, [input_columns, range(0 if system._jacobian else system.states)]):
        epsilon = system._get_epsilon(columns)
        errors += [system._function.estimate_error(x, u, columns, epsilon), epsilon ** (2 / 3)]
    return max(errors)


@precision.estimate_exponent_bias.register
def estimate_derivative_bias(system: FunctionSystem) -> float:
    bias = precision.estimate_exponent_bias.dispatch(System)(system)
    return bias if system._jacobian else bias ** (2 / 3)
