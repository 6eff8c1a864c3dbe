"""Validate, evaluate and differentiate a user's function f(x, u)."""

import inspect
import math
from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba.extending import is_jitted

from .._core.errors import InputError
from .._core.validation import Floats
from .._kernels.ode import callback, integration
from .simulation.precision import FLOAT64_EPSILON

OPTIMAL_STEP = 6e-6  # relative step of a central difference: the cube root of float64's epsilon
MAX_RESOLVED_ERROR = 0.1  # relative discrepancy above which both step sizes are too large
STEP_TOLERANCE = 1e-8  # relative discrepancy at which the derivatives from two step sizes agree
JUMP_RATIO = 1e3  # of the one-sided derivatives, above which the function is discontinuous
PROBE_COUNT = 5
JACOBIAN_TOLERANCE = 1e-3  # relative error above which a user's Jacobian is rejected


class UserFunction:
    """A function that was passed as the parameter `name`, and must return an array of `shape`."""

    def __init__(self, function: callback.Function, name: str, shape: tuple[int, ...]) -> None:
        if not callable(function):
            raise InputError(f"{name} must be a function of (x, u), got {function!r}")
        try:
            python_function = getattr(function, "py_func", function)
            inspect.signature(python_function, annotation_format=Format.STRING).bind("x", "u")
        except TypeError as error:
            message = f"{name} must take two arguments, (x, u), even if u is empty: {error}"
            raise InputError(message) from None
        except ValueError:  # A built-in function may have no signature.
            pass
        self.function, self.name, self.shape = function, name, shape
        self.compiled = is_jitted(function) and bool(function.targetoptions.get("nopython"))  # type: ignore[attr-defined]

    def run_loop(self, loop: Callable[..., Any], x: Floats, u: Floats, *arguments: Any) -> None:
        """Validate the function's first result, then run the kernel `loop` that calls it."""
        if not (len(x) and len(u)):
            return
        with np.errstate(all="ignore"):  # Callers report non-finite values.
            self._validate_result(x[0], u[0])
            x, u = (np.require(array, requirements=["C", "W"]) for array in (x, u))
            sizes = x.shape[1], u.shape[1], math.prod(self.shape)
            callback.run_loop(loop, self.function, self.compiled, sizes, x, u, *arguments)

    def __call__(self, x: Floats, u: Floats) -> Floats:
        """Return f(x[n], u[n]) for each n."""
        values = np.empty((len(x), math.prod(self.shape)))
        self.run_loop(integration.evaluate_function, x, u, values)
        return values.reshape(len(x), *self.shape)

    def compute_differences(self, x: Floats, u: Floats, columns: range, steps: Floats) -> Floats:
        """Return central differences in `columns` of (x, u), as (points, values, columns)."""
        points, centre_values = np.hstack([x, u]), self(x, u)
        result = np.empty((len(x), self.shape[0], len(columns)))
        for index, (column, step) in enumerate(zip(columns, steps, strict=True)):
            shifted = np.stack([points, points])
            shifted[:, :, column] += [[step], [-step]]
            rows = shifted.reshape(-1, points.shape[1])
            values = self(rows[:, : x.shape[1]], rows[:, x.shape[1] :]).reshape(2, len(x), -1)
            with np.errstate(all="ignore"):
                offsets = shifted[:, :, column] - points[:, column]
                right, left = (values - centre_values) / offsets[..., None]
                # At a discontinuity, as in x mod 1, use the one-sided difference that avoids it.
                central = np.where(abs(left) > JUMP_RATIO * abs(right), right, (right + left) / 2)
                result[:, :, index] = np.where(abs(right) > JUMP_RATIO * abs(left), left, central)
        return result

    def estimate_error(self, x: Floats, u: Floats, columns: range, epsilon: float) -> float:
        """Return the relative discrepancy between the finite differences of two step sizes."""
        steps = self.choose_step_sizes(x, u, columns, epsilon)
        a, b = (self.compute_differences(x, u, columns, steps * factor) for factor in (1, 2.3))
        return float(np.nan_to_num(np.linalg.norm(a - b) / (np.linalg.norm(a) or 1), nan=1))

    def choose_step_sizes(self, x: Floats, u: Floats, columns: range, epsilon: float) -> Floats:
        """Return each column's largest step whose differences agree with those of a tenth of it.

        No fixed step suits every unit, or a phase that has grown to thousands. `epsilon` is the
        function's machine epsilon.
        """
        scales = np.abs(np.hstack([x, u])).max(axis=0)[columns]
        rows, is_reduced = _sample_indices(len(x), 3), epsilon > FLOAT64_EPSILON
        x, u = x[rows], u[rows]
        steps = (np.cbrt(epsilon) if is_reduced else OPTIMAL_STEP) * np.maximum(scales, 1)
        min_steps = np.maximum(OPTIMAL_STEP / 100 * scales.clip(1e-30, 1), 100 * np.spacing(scales))
        min_steps = np.maximum(min_steps, 10 * epsilon * scales)
        best_steps, min_errors = steps.copy(), np.full(len(columns), np.inf)
        coarse = self.compute_differences(x, u, columns, steps)
        while (searching := (min_errors > STEP_TOLERANCE) & (steps > min_steps)).any():
            fine = self.compute_differences(x, u, columns, steps / 10)
            # After the first step size, two zeros result from rounding and do not show agreement.
            errors = _compare_columns(coarse, fine, 0.0 if np.isinf(min_errors).all() else np.inf)
            errors = np.sort(errors, axis=0)[len(errors) // 2]
            improved = searching & (errors < min_errors)
            best_steps[improved], min_errors[improved] = steps[improved], errors[improved]
            if is_reduced:  # Far smaller steps also agree, but only on the function's float64 part.
                min_steps[~improved & (min_errors < MAX_RESOLVED_ERROR)] = np.inf
            steps, coarse = steps / 10, fine
        return best_steps

    def check_jacobian(self, jacobian: UserFunction, x: Floats, u: Floats, epsilon: float) -> None:
        """Raise unless `jacobian` matches finite differences at most probe points near `x`."""
        rows = np.resize(_sample_indices(len(x), PROBE_COUNT), PROBE_COUNT)
        # The jitter moves the probes off points where the function is not differentiable.
        jitter = 1e-3 * np.random.default_rng(0).normal(size=(PROBE_COUNT, x.shape[1]))
        x, u, columns = x[rows] + jitter * np.abs(x).max(axis=0), u[rows], range(x.shape[1])
        x[:, ~x.any(axis=0)] = 1e-3 * jitter[:, ~x.any(axis=0)]
        steps = self.choose_step_sizes(x, u, columns, epsilon)
        actual, expected = jacobian(x, u), self.compute_differences(x, u, columns, steps)
        # Differences cannot resolve a derivative far smaller than the value, as in saturation.
        resolution = max(1e-7, 10 * epsilon ** (2 / 3)) * np.abs(self(x, u)).max(axis=1)
        rounding = resolution / np.abs(x).max(axis=1)
        with np.errstate(all="ignore"):
            errors, norms = np.abs(actual - expected), np.abs(expected).max(axis=(1, 2))
            is_wrong = errors.max(axis=(1, 2)) > JACOBIAN_TOLERANCE * norms + rounding
        if is_wrong.sum() > PROBE_COUNT // 2:
            index = int(np.argmax(is_wrong))
            row, column = np.unravel_index(errors[index].argmax(), errors[index].shape)
            raise InputError(
                f"jacobian is not the derivative of {self.name} in x: at "
                f"{format_point(x[index], u[index])}, finite differences give entry [{row}, "
                f"{column}] as {expected[index, row, column]:.6g}, "
                f"got {actual[index, row, column]:.6g}"
            )

    def _validate_result(self, x: Floats, u: Floats) -> None:
        try:
            result = self.function(x.copy(), u.copy())
        except OverflowError:
            return
        value = np.asarray(None)
        with suppress(ValueError):  # The result is ragged.
            value = np.asarray(result)
        if value.dtype.kind not in "biuf":
            raise InputError(f"{self.name} must return an array of real numbers, got {result!r}")
        if value.shape != self.shape and not value.size == 1 == math.prod(self.shape):
            raise InputError(f"{self.name} must return shape {self.shape}, got {value.shape}")


def format_point(x: Floats, u: Floats) -> str:
    x_text, u_text = (np.array2string(array, precision=4, threshold=6) for array in (x, u))
    return f"x = {x_text}" + (f" and u = {u_text}" if len(u) else "")


def _sample_indices(size: int, count: int) -> Any:
    return np.unique(np.linspace(0, size - 1, count).astype(int))


def _compare_columns(a: Floats, b: Floats, if_zero: float) -> Floats:
    """Return the relative difference of each Jacobian column, or `if_zero` where both are zero."""
    with np.errstate(all="ignore"):
        norms = np.maximum(np.abs(a), np.abs(b)).max(axis=1)
        errors = np.where(norms == 0, if_zero, np.abs(a - b).max(axis=1) / norms)
    return np.nan_to_num(errors, nan=1e300, posinf=1e300)
