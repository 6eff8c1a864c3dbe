"""Recognise torch's recurrent layers by the names and shapes of their weights, without torch."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.validation import Floats
from .._systems.networks.layers import GATE_COUNTS, Layers
from .._systems.networks.weights import MAX_WEIGHTS, as_array
from .names import format_names, get_basename, get_parent

ROLES = ("weight_hh", "weight_ih", "bias_ih", "bias_hh")
# The optional affixes mark a reverse direction, pruning or a parametrisation.
_RECURRENT = re.compile(r"(?:(.*?)\.)??(?:parametrizations\.)?weight_hh(?:_l0)?(?:_[a-z]+|\.\w+)?")
_WEIGHT = re.compile(rf"({'|'.join(ROLES)})(_l\d+)?")
_CELLS = {gates: cell for cell, gates in GATE_COUNTS.items()}


def find_layer_names(arrays: Mapping[str, Any]) -> list[str]:
    """Return the dotted name of each recurrent layer; it is empty for a top-level layer."""
    matches = (_RECURRENT.fullmatch(name) for name in arrays if "weight_hh" in name)
    return list(dict.fromkeys(match[1] or "" for match in matches if match))


def split_layer(arrays: Mapping[str, Any], layer: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the arrays of `layer` without their prefix, and all other arrays."""
    prefix = f"{layer}." if layer else (*ROLES, "weight_hr", "parametrizations.")
    prefix_length = len(layer) + 1 if layer else 0
    others = {name: array for name, array in arrays.items() if not name.startswith(prefix)}
    return {name[prefix_length:]: arrays[name] for name in arrays if name not in others}, others


def stack_weights(layer_arrays: Mapping[str, Any]) -> dict[str, list[Floats]]:
    """Return the weights for each of `ROLES`, in layer order."""
    weights = _apply_pruning_masks(dict(layer_arrays))
    _check_module_support(weights)
    if sum(math.prod(array.shape) for array in weights.values()) > MAX_WEIGHTS:
        raise InputError(f"the recurrent layer must have at most {MAX_WEIGHTS:,} weights")
    depth = sum(name.startswith("weight_hh_l") for name in weights)
    suffixes = [f"_l{layer}" for layer in range(depth)] or [""]
    roles = ROLES if any(name.startswith("bias") for name in weights) else ROLES[:2]
    expected = [role + suffix for suffix in suffixes for role in roles]
    if missing := [name for name in expected if name not in weights]:
        raise InputError(f"the recurrent layer lacks {format_names(missing)}")
    if extra := [name for name in weights if name not in expected]:
        names = format_names(extra)
        raise InputError(f"the recurrent layer lacks the weight_hh that goes with {names}")
    return {role: [_as_weight(weights, role + suffix) for suffix in suffixes] for role in roles}


def infer_gated_cell(weights: Mapping[str, Sequence[Floats]]) -> str | None:
    """Return "gru" or "lstm", or None for a plain RNN, whose activation is not in its weights."""
    shape = weights["weight_hh"][0].shape
    gates = shape[0] / shape[1] if len(shape) == 2 and shape[1] else 0
    if gates != 1 and gates not in _CELLS:
        raise InputError(f"weight_hh must have shape (1, 3 or 4 x units, units), got {shape}")
    return _CELLS.get(int(gates))


def build_layers(cell: str, weights: Mapping[str, Any], notes: Sequence[str]) -> Layers:
    """Build `Layers` from the result of `stack_weights`."""
    W, W_in = weights["weight_hh"], weights["weight_ih"]
    bias, recurrent_bias = weights.get("bias_ih"), weights.get("bias_hh")
    return Layers(cell, W, W_in, bias=bias, recurrent_bias=recurrent_bias, notes=notes)


def describe_omitted_parts(
    layer: str, weights: Mapping[str, Any], other_arrays: Mapping[str, Any]
) -> list[str]:
    """Return notes on the model's other tensors, whose connections only its code defines."""
    arrays = {name: array for name, array in other_arrays.items() if array.shape}  # no scalars
    if not arrays:
        return []
    unit_count, input_count = (weights[role][0].shape[-1] for role in ROLES[:2])
    subject = f"The layer {format_names([layer])}" if layer else "The recurrent layer"
    parts = {name: get_parent(name) if _is_layer_parameter(name) else name for name in arrays}
    omitted = format_names(parts.values())
    notes = [f"{subject} is driven directly by the signal; left out: {omitted}."]
    sizes = unit_count, input_count
    if preceding := [parts[key] for key in arrays if _may_precede_layer(key, arrays[key], *sizes)]:
        notes.append(
            f"By its shape, {format_names(preceding)} may act on the input before the recurrent "
            "layer. If so, this is not the state of the whole model: give the signal that the "
            "layer receives."
        )
    return notes


def _as_weight(weights: Mapping[str, Any], name: str) -> Floats:
    return as_array(np.asarray(weights[name]), name)


def _is_layer_parameter(name: str) -> bool:
    prefixes = ("weight", "bias", "running_", "num_batches")
    return "." in name and get_basename(name).startswith(prefixes)


def _may_precede_layer(name: str, array: Any, unit_count: int, input_count: int) -> bool:
    """Test whether `array` produces or rescales `input_count` features, and is no readout."""
    shape = tuple(size for size in array.shape if size != 1 or array.shape == (1,))
    if get_basename(name).startswith("bias"):
        return False
    if get_basename(name) == "weight" and len(array.shape) > 1:
        return array.shape[0] == input_count and array.shape[1] != unit_count
    return shape == (input_count,)


def _apply_pruning_masks(weights: dict[str, Any]) -> dict[str, Any]:
    """Multiply each `_orig` weight of torch.nn.utils.prune by its `_mask`."""
    for name in [name.removesuffix("_mask") for name in weights if name.endswith("_mask")]:
        parts = [f"{name}_orig", f"{name}_mask"]
        if parts[0] in weights and weights[parts[0]].shape == weights[parts[1]].shape:
            weights[name] = np.multiply(*(_as_weight(weights, part) for part in parts))
            del weights[parts[0]], weights[parts[1]]
    return weights


def _check_module_support(names: Mapping[str, Any]) -> None:
    if any("_reverse" in name for name in names):
        raise InputError(
            "the layer is bidirectional: half of its state depends on the input's future, so it "
            "is not a driven system"
        )
    if any("weight_hr" in name for name in names):
        raise InputError("the layer is a projected LSTM (proj_size), which is not supported")
    unknown = [name for name in names if not _WEIGHT.fullmatch(name)]
    if any(_WEIGHT.search(name) for name in unknown):
        raise InputError(
            f"the layer's weights are parametrised ({format_names(unknown)}), and only its code "
            "can compute them; in Python, run pullback.save(pullback.from_torch(layer), path)"
        )
    if unknown:
        raise InputError(
            f"the layer also has {format_names(unknown)}, so it is not torch's RNN, GRU or LSTM; "
            "write its step as a Map"
        )
