"""Branch-free SIMD activation functions and their derivatives."""

import math
from typing import Any

import numpy as np

from ..compile import inline_kernel
from ..simd.lanes import abs_lanes, copy_sign, fill_lanes, mul_add, select_lt, to_power_of_two

ACTIVATIONS = ("tanh", "identity", "relu", "sigmoid")
TANH, IDENTITY, RELU, SIGMOID = range(4)

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDING_SHIFT = 1.5 * 2.0**52 + 1023  # moves the rounded, biased exponent to the lowest bits
_TAYLOR = np.array([1 / math.factorial(n) for n in range(13, 1, -1)])
_MIN_EXPONENT = -300.0  # keeps products of two exponentials out of the slow subnormal range


@inline_kernel
def apply_activation(kind: int, x: Any) -> tuple[Any, Any]:
    """Return f(x) and f'(x), each with a relative error of a few 1e-16, even in saturation."""
    if kind == IDENTITY:
        return x, fill_lanes(1.0)
    if kind == RELU:
        return select_lt(x, 0.0, 0.0, x), select_lt(0.0, x, 1.0, 0.0)
    exp, expm1 = _compute_exp_and_expm1(abs_lanes(x) * (-2.0 if kind == TANH else -1.0))
    inverse = 1.0 / (exp + 1.0)
    derivative = exp * inverse * inverse
    if kind == TANH:
        return copy_sign(expm1 * inverse, x), derivative * 4.0
    return select_lt(x, 0.0, exp, 1.0) * inverse, derivative


@inline_kernel
def clip_output(value: Any, derivative: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Clip `value` to [low, high], and set its derivative to 0 where it is clipped."""
    clipped = select_lt(value, low, low, select_lt(high, value, high, value))
    return clipped, select_lt(value, low, 0.0, select_lt(high, value, 0.0, derivative))


@inline_kernel
def _compute_exp_and_expm1(x: Any) -> tuple[Any, Any]:
    """For x <= 0, use exp(x) = 2^k exp(r) with |r| <= ln(2) / 2 (Cody and Waite 1980)."""
    x = select_lt(x, _MIN_EXPONENT, _MIN_EXPONENT, x)
    shifted = mul_add(x, 1 / math.log(2), _ROUNDING_SHIFT)
    k = shifted - _ROUNDING_SHIFT
    r = mul_add(k, -_LN2_LOW, mul_add(k, -_LN2_HIGH, x))
    series = fill_lanes(_TAYLOR[0])
    for n in range(1, len(_TAYLOR)):
        series = mul_add(series, r, _TAYLOR[n])
    expm1_r = mul_add(series, r * r, r)
    power = to_power_of_two(shifted)
    return mul_add(power, expm1_r, power), mul_add(power, expm1_r, power - 1.0)
