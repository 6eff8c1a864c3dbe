"""Measure the rounding error of a system that computes in less than float64 precision.

The dtype of the result does not reveal it: a step may compute in float32 and return float64.
Rounding makes a function piecewise constant, with jumps on every short segment. Refining a segment
separates such jumps from curvature and kinks, which vanish with its length. The size of the error
then comes from high-order differences (the method of Moré and Wild 2011).
"""

import math
import statistics
from collections.abc import Callable, Sequence
from functools import partial, singledispatch

import numpy as np

from ..._core.validation import Floats
from ..base import System
from .traits import get_traits

type Probe = tuple[Callable[[Floats], Floats], Floats]  # a function of rows, and a point

FLOAT64_EPSILON, FLOAT32_EPSILON = 2.0**-52, 2.0**-23
# Relative to the point. They span about 100 float32 values, float32 after cancellation, and about
# 10 bfloat16 values.
SEGMENT_LENGTHS = (2.0**-16, 2.0**-10, 2.0**-4)
MIN_SEGMENT_LENGTH = 2.0**-44
MIN_JUMP = 2.0**-42  # relative to the values: smaller jumps are float64 rounding
MAX_JUMP = 2.0**-5  # larger jumps are discontinuities of the function itself
REFINEMENT_POINTS, NOISE_POINTS, DIFFERENCE_ORDER = 9, 40, 6
SPACING_PER_DEVIATION = math.sqrt(12)  # of a uniform rounding error


@singledispatch
def get_machine_epsilon(system: System) -> float:
    """Return the step's relative rounding interval, measured once: 2^-52 for float64."""
    if get_traits(system).computes_in_float64:
        return FLOAT64_EPSILON
    if "epsilon" not in (cache := system._measurement_cache):
        probes = build_probes(system, *draw_probe_points(system))
        cache["epsilon"] = measure_epsilon(probes, np.ptp(system.region, axis=0))
    return cache["epsilon"]


@singledispatch
def estimate_exponent_bias(system: System) -> float:
    """Return the error that reduced precision adds to the largest Lyapunov exponent, per step."""
    return 0.0 if (epsilon := get_machine_epsilon(system)) == FLOAT64_EPSILON else epsilon


@singledispatch
def estimate_jacobian_error(system: System, x: Floats, u: Floats) -> float:
    """Return the relative error of the Jacobians of the steps from each `x[n]` under `u[n]`."""
    return max(get_traits(system).jacobian_error, get_machine_epsilon(system))


@singledispatch
def measure_step_noise(system: System, x: Floats, u: Floats) -> Floats | None:
    """Return each coordinate's rounding error in the steps from `x[n]` under `u[n]`.

    The result is a standard deviation, or None if the step is as precise as float64.
    """
    noise = _measure_rounding_noise(build_probes(system, x, u), np.ptp(system.region, axis=0))
    return None if noise is None else np.quantile(noise, 0.75, axis=0)


@singledispatch
def evaluate_probe(system: System, u: Floats, x: Floats) -> Floats:
    """Return the values whose rounding is measured, for each row of `x` under one input `u`."""
    system.advance(x, u[None].copy(), orbit := np.empty((1, *x.shape)))
    return orbit[0]


def build_probes(system: System, x: Floats, u: Floats) -> list[Probe]:
    return [(partial(evaluate_probe, system, row), state) for state, row in zip(x, u, strict=True)]


def draw_probe_points(system: System) -> tuple[Floats, Floats]:
    """Draw states, and inputs of several sizes: 0 may make the step constant, 1 may saturate it."""
    rng, sizes = np.random.default_rng(0), np.array([0, 0, 0.01, 0.3, 1])[:, None]
    return system.draw_states(len(sizes), rng), sizes * rng.random((len(sizes), system.inputs))


def _measure_rounding_noise(probes: Sequence[Probe], widths: Floats) -> Floats | None:
    """Return the standard deviation of each value's rounding error, as (probes, values).

    The result is None if the function is as precise as float64 at most probes. `widths` has the
    typical range of each coordinate of a point.
    """
    rng = np.random.default_rng(0)
    lines = []
    for function, point in probes:
        magnitudes = np.maximum(np.abs(point), widths / 2) * rng.uniform(0.5, 1, len(point))
        lines.append(((function, point), magnitudes * rng.choice([-1, 1], len(point))))

    def measure_typical_jump(length: float) -> float:
        jumps = [_measure_jump(probe, direction, length) for probe, direction in lines]
        return statistics.median_low([jump for jump in jumps if jump is not None] or [0.0])

    with np.errstate(all="ignore"):
        # Where the function is constant, as in saturation, it reveals no rounding error.
        lines = [line for line in lines if not _is_constant(*line)]
        for length in SEGMENT_LENGTHS:
            if jump := measure_typical_jump(length):
                break
        else:
            return None
        # Successive points must be over a rounding interval apart, for independent errors.
        length = min(max(8 * length, 16 * NOISE_POINTS * jump), 0.25)
        deviations = [_estimate_deviation(probe, direction, length) for probe, direction in lines]
    valid = [deviation for deviation in deviations if deviation is not None]
    return np.array(valid) if valid else None


def measure_epsilon(probes: Sequence[Probe], widths: Floats) -> float:
    """Return the function's machine epsilon: its rounding interval, relative to its values."""
    noise = _measure_rounding_noise(probes, widths)
    if noise is None:
        return FLOAT64_EPSILON
    with np.errstate(all="ignore"):
        values = [_evaluate_on_line(probe, widths, np.zeros(1)) for probe in probes]
    sizes = np.max([np.abs(row[0]) for row in values if row is not None] or [0 * noise[0]], axis=0)
    ratios = np.median(noise, axis=0)[sizes > 0] / sizes[sizes > 0]
    # A float64 update, as in x + dt f(x), dilutes the error but not the argument's resolution.
    return float(np.clip(SPACING_PER_DEVIATION * ratios.max(initial=0), FLOAT32_EPSILON, MAX_JUMP))


def _evaluate_on_line(probe: Probe, direction: Floats, offsets: Floats) -> Floats | None:
    """Return the values along a line, or None if the function is undefined on it."""
    function, point = probe
    try:
        values = function(point + offsets[:, None] * direction)
    except Exception:  # The caller never asked for these points, so their errors are not reported.
        return None
    return values if np.isfinite(values).all() else None


def _is_constant(probe: Probe, direction: Floats) -> bool:
    values = _evaluate_on_line(probe, direction, np.linspace(0, SEGMENT_LENGTHS[-1], 3))
    return values is not None and not np.ptp(values, axis=0).any()


def _measure_jump(probe: Probe, direction: Floats, length: float) -> float | None:
    """Return the relative size of a rounding jump on the segment: 0 if none, None if undefined."""
    start, sizes, jump = 0.0, None, 0.0
    while length > MIN_SEGMENT_LENGTH:
        offsets = start + np.linspace(0, length, REFINEMENT_POINTS)
        if (values := _evaluate_on_line(probe, direction, offsets)) is None:
            return None
        if sizes is None:
            # Near a zero of the function, its rounding error is that of its argument.
            slopes = np.median(np.abs(np.diff(values, axis=0)), axis=0) / (offsets[1] - start)
            sizes = np.abs(values).max(axis=0) + slopes + np.finfo(float).tiny
        curvature = (np.abs(np.diff(values, 2, axis=0)) / sizes).max(axis=1)
        previous, jump = jump, float(curvature.max())
        if jump < MIN_JUMP:
            return 0.0
        start, length = offsets[curvature.argmax()], 2 * length / (REFINEMENT_POINTS - 1)
    # Each refinement divides the second difference at a kink by 4, and leaves that at a jump.
    return jump if 0.9 * previous < jump < MAX_JUMP else 0.0


def _estimate_deviation(probe: Probe, direction: Floats, length: float) -> Floats | None:
    values = _evaluate_on_line(probe, direction, np.linspace(-length / 2, length / 2, NOISE_POINTS))
    if values is None:
        return None
    differences = np.abs(np.diff(values, DIFFERENCE_ORDER, axis=0))
    gain = math.sqrt(math.comb(2 * DIFFERENCE_ORDER, DIFFERENCE_ORDER))
    # Unlike the root mean square, this quantile ignores one true discontinuity. It is 1.15
    # standard deviations of a normal variable.
    return np.quantile(differences, 0.75, axis=0) / (1.15 * gain)
