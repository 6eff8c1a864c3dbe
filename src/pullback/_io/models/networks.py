"""Read a network from any supported file format."""

import os
from collections.abc import Mapping
from typing import Any

from ..._adapters import state_dict
from ..._adapters.names import format_names, get_parent, select_layer
from ..._core.errors import InputError
from ..._core.validation import as_choice
from ..._kernels.recurrent.activations import ACTIVATIONS
from ..._systems.base import System
from ..files import ZIP_SIGNATURE
from ..formats.matlab import parse_matlab
from ..formats.npy import parse_npz
from . import archive, checkpoint, named_arrays, tensors
from .activation import LayerContext, is_activation_key, resolve_activation

type Arrays = Mapping[str, Any]


def read_network(
    path: str | os.PathLike[str], *, layer: str | None = None, activation: str | None = None
) -> System:
    """Read a network from a file, whose format is detected from its content. No code is run.

    Parameters
    ----------
    path : str or os.PathLike
        A file that `save` wrote, a .npz or .mat file that holds `W` and `W_in`, or a torch state
        dict or checkpoint (.pt or .safetensors). docs/networks.md specifies each.
    layer : str, optional
        The dotted name, or a suffix of it, of the recurrent layer to read if there are several.
    activation : {"tanh", "relu", "sigmoid", "identity"}, optional
        The activation of a plain RNN or a reservoir. The default is the file's setting for that
        layer, or tanh if it has none.

    Returns
    -------
    System
        An `ESN` or `Layers`, whose `notes` list what was assumed or omitted.

    Raises
    ------
    InputError
        If the file is corrupt or unsupported, or the layer or its activation is ambiguous.

    Examples
    --------
    >>> import numpy as np
    >>> import pullback as pb
    >>> np.savez("reservoir.npz", W=0.5 * np.eye(4), W_in=np.ones((4, 1)), leak=0.3)
    >>> pb.read_network("reservoir.npz").leak
    0.3
    """
    if activation is not None:
        as_choice(activation, "activation", ACTIVATIONS)
    with archive.open_model_file(path) as raw:
        if archive.is_model_file(raw):
            if layer is not None or activation is not None:
                raise InputError(f"a pullback model takes no {layer=} or {activation=}")
            model = archive.deserialise_model(raw)
            return model if isinstance(model, System) else model.network
        entries = _read_entries(raw)
        arrays = {name: entry for name, entry in entries.items() if not is_activation_key(name)}
        layers = state_dict.find_layer_names(arrays)
        groups = named_arrays.find_group_names(arrays)
        reservoirs = [group for group in groups if named_arrays.has_input_weights(arrays, group)]
        if not (candidates := layers + reservoirs or groups):
            message = "the file holds no matrix W, and no RNN, GRU or LSTM of torch's"
            raise InputError(f"{message}, only {format_names(arrays)}" if arrays else message)
        name, is_only_layer = select_layer(candidates, layer), len(candidates) == 1
        if name in layers:
            return _build_torch_layer(entries, arrays, name, activation, is_only_layer)
        notes: list[str] = []
        if activation is None:
            # Only a struct or a module can have settings of its own.
            others = {key: arrays[key] for key in arrays if get_parent(key) not in (name, "")}
            context = LayerContext(name, 0, False, is_only_layer, others)
            activation, notes = resolve_activation(entries, context)
        is_matlab = raw.startswith(b"MATLAB")
        return named_arrays.build_network(arrays, name, activation, notes, matlab=is_matlab)


def _read_entries(raw: bytes) -> dict[str, Any]:
    if checkpoint.is_checkpoint(raw):
        return checkpoint.read_checkpoint(raw)
    if tensors.is_safetensors(raw):
        return tensors.read_safetensors(raw)
    if raw.startswith(ZIP_SIGNATURE):
        return parse_npz(raw)
    if raw.startswith(b"MATLAB"):
        return parse_matlab(raw)
    kind = "a pickle, which is never loaded" if raw.startswith(b"\x80") else "no network file"
    raise InputError(
        f"it is {kind}; expected a pullback model, a .npz or .mat file holding W and W_in, or a "
        "torch state dict (.pt or .safetensors)"
    )


def _build_torch_layer(
    entries: Arrays, arrays: Arrays, name: str, activation: str | None, is_only_layer: bool
) -> System:
    layer_arrays, other_arrays = state_dict.split_layer(arrays, name)
    weights = state_dict.stack_weights(layer_arrays)
    notes = state_dict.describe_omitted_parts(name, weights, other_arrays)
    if cell := state_dict.infer_gated_cell(weights):
        if activation is not None:
            raise InputError(f"the layer has {cell.upper()} units, which take no --activation")
        return state_dict.build_layers(cell, weights, notes)
    if activation is None:
        unit_count = weights["weight_hh"][0].shape[1]
        context = LayerContext(name, unit_count, True, is_only_layer, other_arrays)
        activation, activation_notes = resolve_activation(entries, context)
        notes += activation_notes
    return state_dict.build_layers(activation, weights, notes)
