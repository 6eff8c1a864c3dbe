"""Decide which activation setting in a file, if any, belongs to the recurrent layer.

A setting's scope is the tokens of its dotted key, without generic ones: `config.head.activation`
and `args.head_activation` both have the scope ("head",).
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from ..._adapters.names import format_names, get_basename, get_parent
from ..._core.errors import InputError
from ..._kernels.recurrent.activations import ACTIVATIONS
from ..files import report_corruption
from .tensors import LazyTensor, OpaqueValue

type Tokens = tuple[str, ...]

_SETTING_KEY = re.compile(
    r"(?P<scope>(?:.*[._/-])?)(?:(?P<torch_term>non_?lin(?:earity)?)|activation|act(?=_f))"
    r"(?:_?(?:fn|func|function|name|type))?"
)
_WEIGHT_KEY = re.compile(r"(\w+_)?weight(_\w+)?|original\d*|kernel|W\w*|w(_\w+|\d*)")
_TORCH_MODES = {"rnn_tanh": "tanh", "rnn_relu": "relu"}
_TYPE_KEYS = ("type", "kind", "class", "class_path", "_target_", "name")
_GENERIC_TOKENS = frozenset(
    {"args", "arguments", "cfg", "conf", "config", "configuration", "dict", "hparams", "hyper"}
    | {"hyperparameters", "hyperparams", "kwargs", "meta", "metadata", "model", "module", "net"}
    | {"network", "opt", "options", "opts", "parameters", "params", "settings", "state"}
)
_RECURRENT_TOKENS = frozenset({"cell", "esn", "recurrent", "res", "reservoir", "rnn", "rnncell"})
_FEEDFORWARD_TOKENS = frozenset(
    {"attention", "classifier", "cnn", "conv", "dense", "embed", "embedding", "fc", "feedforward"}
    | {"ffn", "final", "head", "init", "linear", "mlp", "out", "output", "proj", "projection"}
    | {"readout", "regressor"}
)
_CODER_TOKENS = frozenset({"decoder", "encoder"})
_OPTION = "--activation (activation= in Python)"


class _Owner(Enum):
    LAYER = auto()
    OTHER_LAYER = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class LayerContext:
    """The recurrent layer, and the other layers to which a setting could belong."""

    name: str
    unit_count: int
    is_torch_layer: bool
    is_only_recurrent_layer: bool
    other_arrays: Mapping[str, Any]


def decode_string(array: Any) -> str:
    """Return the text that a file stores in `array`, in lower case."""
    if isinstance(array, OpaqueValue):
        return array.label.lower()
    values = np.ravel(array)
    with report_corruption("network file"):
        text = values[0] if len(values) == 1 else values
        return (text.decode() if isinstance(text, bytes) else str(text)).strip().lower()


def is_activation_key(name: str) -> bool:
    """Test whether `name` is an activation setting with no scope in its last component."""
    return get_basename(name).lower() in ("activation", "nonlinearity")


def resolve_activation(entries: Mapping[str, Any], layer: LayerContext) -> tuple[str, list[str]]:
    """Return the layer's activation, and the notes that state its source."""
    settings: dict[_Owner, dict[str, str]] = {owner: {} for owner in _Owner}
    for key, entry in entries.items():
        if _is_string(entry) and (mode := _TORCH_MODES.get(decode_string(entry))):
            settings[_find_owner(f"{get_parent(key)}.rnn", True, layer)][key] = mode
        elif is_activation_key(key) and get_parent(key) == layer.name and not layer.is_torch_layer:
            settings[_Owner.LAYER][key] = decode_string(entry)  # stored beside a reservoir's W
        elif (match := _SETTING_KEY.fullmatch(_to_snake_case(key))) and (
            _is_string(entry) or is_activation_key(key)
        ):
            scope = f"{match['scope']}.{_get_section_type(entries, get_parent(key))}"
            is_recurrent_term = bool(match["torch_term"]) or not layer.is_torch_layer
            owner, value = _find_owner(scope, is_recurrent_term, layer), decode_string(entry)
            # The only activations of torch's RNN are tanh and ReLU.
            if owner is _Owner.UNKNOWN and not is_recurrent_term and value != "relu":
                continue
            settings[owner][key] = value
    if values := set(settings[_Owner.LAYER].values()):
        keys = format_names(settings[_Owner.LAYER])
        if len(values) > 1 or not values <= set(ACTIVATIONS):
            raise InputError(
                f"the activation must be one of {', '.join(ACTIVATIONS)}, got "
                f"{format_names(sorted(values))} from {keys}; choose it with {_OPTION}"
            )
        (value,) = values
        return value, [f"The activation is {value}, from {keys}."]
    for key, value in settings[_Owner.UNKNOWN].items():
        if value != "tanh":
            raise InputError(
                f"{format_names([key])} is {value[:40]}, which may belong to the recurrent layer "
                f"or to another layer; give the recurrent layer's with {_OPTION}"
            )
    assumption = "The file does not record the activation, so tanh is assumed"
    notes = [f"{assumption}; {_OPTION} gives another."]
    if ignored := settings[_Owner.OTHER_LAYER]:
        notes.append(f"Ignored as the activation of another layer: {format_names(ignored)}.")
    return "tanh", notes


def _is_string(entry: Any) -> bool:
    if isinstance(entry, LazyTensor):
        return isinstance(entry, OpaqueValue)
    return entry.dtype.kind in "SU" and math.prod(entry.shape) == 1


def _get_section_type(entries: Mapping[str, Any], section: str) -> str:
    """Return the layer type that a section declares, as in `{"type": "Linear", ...}`."""
    for key in _TYPE_KEYS:
        if (entry := entries.get(f"{section}.{key}")) is not None and _is_string(entry):
            layer_type = re.sub(r"\dd$", "", get_basename(decode_string(entry)))
            if layer_type in _RECURRENT_TOKENS | _FEEDFORWARD_TOKENS:
                return f"type:{layer_type}"
    return ""


def _to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])(?<!Non)(?<!non)", "_", name).lower()


def _split_tokens(name: str) -> Tokens:
    # Lightning's `init_args` are constructor arguments; `init` alone is weight initialisation.
    return tuple(re.findall(r"[^\W_]+", _to_snake_case(name).replace("init_args", "args")))


def _contains_tokens(path: Tokens, scope: Tokens) -> bool:
    return any(path[index : index + len(scope)] == scope for index in range(len(path) + 1))


def _find_owner(section: str, is_recurrent_term: bool, layer: LayerContext) -> _Owner:
    """Classify a setting. `is_recurrent_term` is False for a key that any layer could use."""
    section, _, declared_type = section.partition("type:")
    weights = {
        name: array.shape
        for name, array in layer.other_arrays.items()
        if array.shape and _WEIGHT_KEY.fullmatch(get_basename(name))
    }
    paths = {name: _split_tokens(get_parent(name) or name) for name in weights}
    own_tokens = set(_split_tokens(layer.name))
    other_tokens = {token for path in paths.values() for token in path} - own_tokens

    def remove_generic(tokens: Tokens) -> Tokens:
        return tuple(t for t in tokens if t not in _GENERIC_TOKENS or t in other_tokens)

    scope, own_path = (remove_generic(_split_tokens(name)) for name in (section, layer.name))
    in_scope = [name for name in paths if _contains_tokens(remove_generic(paths[name]), scope)]
    if declared_type in _FEEDFORWARD_TOKENS:
        return _Owner.OTHER_LAYER
    if scope and scope == own_path:
        return _Owner.LAYER
    if _contains_tokens(own_path, scope):  # the layer itself, or a module that contains it
        matrices = [weights[name] for name in in_scope if len(weights[name]) > 1]
        if scope and own_path[-len(scope) :] == scope and not matrices:
            return _Owner.LAYER
        # A single linear readout takes no activation, so the setting has no other owner.
        only_readout = [shape[1:] for shape in matrices] in ([], [(layer.unit_count,)])
        is_declared = bool(declared_type) and layer.is_only_recurrent_layer
        is_own = is_declared or (is_recurrent_term and only_readout)
        return _Owner.LAYER if is_own else _Owner.UNKNOWN
    foreign_tokens = {token for token in scope if token not in own_tokens}
    names = {token for token in foreign_tokens if not token.isdigit()}
    if names & other_tokens or {name.rstrip("0123456789") for name in names} & _FEEDFORWARD_TOKENS:
        return _Owner.OTHER_LAYER
    if names & _CODER_TOKENS and own_tokens & _CODER_TOKENS:
        return _Owner.OTHER_LAYER
    if layer.is_only_recurrent_layer and (declared_type or foreign_tokens <= _RECURRENT_TOKENS):
        return _Owner.LAYER
    return _Owner.OTHER_LAYER if in_scope else _Owner.UNKNOWN
