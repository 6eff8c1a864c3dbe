"""Build a reservoir from arrays, with a scalar or per-unit leak rate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._systems.networks.esn import ESN
from .._systems.networks.layers import Layers
from .._systems.networks.weights import as_array


def build_reservoir(
    W: Any, W_in: Any, *, leak: Any = 1.0, notes: Sequence[str] = (), **settings: Any
) -> ESN | Layers:
    """Return an `ESN` with these `settings`, or `Layers` if `leak` differs between units."""
    leaks = as_array(leak, "leak").ravel()
    is_uniform = len(np.unique(leaks)) == 1
    network = ESN(W, W_in, leak=leaks[0] if is_uniform else 1.0, notes=notes, **settings)
    if len(leaks) not in (1, network.states):
        raise InputError(f"leak must be one number, or {network.states}, got {len(leaks)}")
    if is_uniform:
        return network
    W, W_in, bias = as_array(fold_feedback(network), "W")[None], [network.W_in], [network.bias]
    return Layers(network.activation, W, W_in, bias=bias, leak=[leaks], notes=network.notes)


def fold_feedback(network: ESN) -> Any:
    """Return W + W_fb W_out, the recurrent matrix that includes linear output feedback."""
    if network.W_fb is None or network.W_out is None:
        return network.W
    if network.output_activation != "identity":
        raise InputError(
            f"feedback through a {network.output_activation} output cannot be converted: "
            "output_activation must be identity"
        )
    return network.W + network.W_fb @ network.W_out
