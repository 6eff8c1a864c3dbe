"""One step of a recurrent cell, and its Jacobian-vector product, on LANES units.

`wh` holds the recurrent pre-activations W h, and `wu` the input pre-activations W_in u, from flat
offset `j` with a stride of `width` between gates. `derivs` holds, from offset `k` with the same
stride, the partial derivatives of the new state with respect to the old state and to each
pre-activation. It is written only if it is not empty.
"""

from typing import Any

from ..._core.validation import Floats
from ..compile import inline_kernel
from ..simd.lanes import load_lanes, mul_add, store_lanes
from .activations import ACTIVATIONS, SIGMOID, TANH, apply_activation

CELLS = (*ACTIVATIONS, "gru", "lstm")
GRU, LSTM = CELLS.index("gru"), CELLS.index("lstm")


def count_derivative_rows(cell: int) -> int:
    """Return how many partial derivatives `cell` stores for each unit."""
    return {GRU: 5, LSTM: 6}.get(cell, 2)


@inline_kernel
def step_elman(
    activation: int, net_input: Any, h: Any, leak: Any, derivs: Floats, k: int, width: int
) -> Any:
    value, derivative = apply_activation(activation, net_input)
    if len(derivs):
        store_lanes(derivs, k, 1.0 - leak)
        store_lanes(derivs, k + width, derivative * leak)
    return mul_add(h, 1.0 - leak, value * leak)


@inline_kernel
def step_gru(wh: Floats, wu: Floats, j: int, h: Any, derivs: Floats, k: int, width: int) -> Any:
    r, dr = apply_activation(SIGMOID, load_sum(wh, wu, j))
    z, dz = apply_activation(SIGMOID, load_sum(wh, wu, j + width))
    recurrent = load_lanes(wh, j + 2 * width)
    n, dn = apply_activation(TANH, mul_add(r, recurrent, load_lanes(wu, j + 2 * width)))
    if len(derivs):
        dh_dn = (1.0 - z) * dn
        store_lanes(derivs, k, z)
        store_lanes(derivs, k + width, dh_dn * recurrent * dr)
        store_lanes(derivs, k + 2 * width, (h - n) * dz)
        store_lanes(derivs, k + 3 * width, dh_dn * r)
        store_lanes(derivs, k + 4 * width, dh_dn)
    return mul_add(z, h - n, n)


@inline_kernel
def step_lstm(
    wh: Floats, wu: Floats, j: int, c_prev: Any, derivs: Floats, k: int, width: int
) -> tuple[Any, Any]:
    """Return the next h and c."""
    i, di = apply_activation(SIGMOID, load_sum(wh, wu, j))
    f, df = apply_activation(SIGMOID, load_sum(wh, wu, j + width))
    g, dg = apply_activation(TANH, load_sum(wh, wu, j + 2 * width))
    o, do = apply_activation(SIGMOID, load_sum(wh, wu, j + 3 * width))
    c = mul_add(f, c_prev, i * g)
    tanh_c, dtanh_c = apply_activation(TANH, c)
    if len(derivs):
        store_lanes(derivs, k, f)
        store_lanes(derivs, k + width, g * di)
        store_lanes(derivs, k + 2 * width, c_prev * df)
        store_lanes(derivs, k + 3 * width, i * dg)
        store_lanes(derivs, k + 4 * width, tanh_c * do)
        store_lanes(derivs, k + 5 * width, o * dtanh_c)
    return o * tanh_c, c


@inline_kernel
def propagate_memory(
    cell: int, wh: Floats, wu: Floats, j: int, delta: Any, derivs: Floats, k: int, width: int
) -> Any:
    """Return the perturbation of the new memory (h, or an LSTM's c).

    `delta` is that of the old memory; `wh` and `wu` hold those of the pre-activations.
    """
    delta = load_lanes(derivs, k) * delta
    for gate in range(2 if cell == GRU else 3 if cell == LSTM else 1):
        derivative = load_lanes(derivs, k + (gate + 1) * width)
        delta = mul_add(derivative, load_sum(wh, wu, j + gate * width), delta)
    if cell == GRU:  # The reset gate scales only the recurrent term of the candidate state.
        delta = mul_add(load_lanes(derivs, k + 3 * width), load_lanes(wh, j + 2 * width), delta)
        delta = mul_add(load_lanes(derivs, k + 4 * width), load_lanes(wu, j + 2 * width), delta)
    return delta


@inline_kernel
def propagate_output(
    wh: Floats, wu: Floats, j: int, delta: Any, derivs: Floats, k: int, width: int
) -> Any:
    """Return the perturbation of an LSTM's new h, given that of its new c, `delta`."""
    gate_term = load_lanes(derivs, k + 4 * width) * load_sum(wh, wu, j + 3 * width)
    return mul_add(load_lanes(derivs, k + 5 * width), delta, gate_term)


@inline_kernel
def load_sum(wh: Floats, wu: Floats, j: int) -> Any:
    return load_lanes(wh, j) + load_lanes(wu, j)
