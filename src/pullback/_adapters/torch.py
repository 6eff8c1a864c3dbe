"""Import from PyTorch. The weights are copied, so no analysis calls torch."""

import sys
from typing import Any

from .._core.errors import InputError
from .._core.validation import Floats
from .._systems.networks.layers import Layers
from . import state_dict
from .names import select_layer
from .torch_check import ImportCheck, call_layer, isolate_module


def from_torch(module: Any, *, layer: str | None = None) -> Layers:
    """Copy a torch recurrent layer in eval mode, and check the copy against it on probe inputs.

    Parameters
    ----------
    module : torch.nn.Module
        An `RNN`, `GRU` or `LSTM`, one of their cells, or a model that contains one. It is called,
        with its hooks; its attributes, its mode and torch's RNG state are then restored.
    layer : str, optional
        The dotted name, or a suffix of it, of the layer to import if the model has several.

    Returns
    -------
    Layers
        The recurrent layer alone, in float64. The state is `h_n.flatten()`, followed for an LSTM
        by `c_n.flatten()`. `notes` lists what was omitted.

    Raises
    ------
    InputError
        If the layer is unsupported, or a hook or a custom `forward` changes its results.

    References
    ----------
    PyTorch, `torch.nn.RNN`, `torch.nn.GRU` and `torch.nn.LSTM`: the update equations.

    Examples
    --------
    >>> import pullback as pb
    >>> import torch
    >>> pb.from_torch(torch.nn.LSTM(3, 8, num_layers=2)).states
    32
    """
    torch = sys.modules.get("torch")  # A caller with a module has already imported torch.
    if torch is None or not isinstance(module, torch.nn.Module):
        raise InputError(
            f"module must be a torch module, got {type(module).__name__}; "
            "read_network reads a saved state dict"
        )
    classes = (torch.nn.RNNBase, torch.nn.RNNCellBase)
    candidates = {name: part for name, part in module.named_modules() if isinstance(part, classes)}
    if not candidates:
        raise InputError(
            f"{type(module).__name__} holds no RNN, GRU or LSTM of torch.nn (scripted and "
            "quantised layers do not count); write its step as a Map"
        )
    recurrent = candidates[name := select_layer(candidates, layer)]
    with isolate_module(torch, module, recurrent):
        tensors = _read_weights(recurrent)
        arrays = {key: _convert_tensor(tensor) for key, tensor in tensors.items()}
        weights = state_dict.stack_weights(arrays)
        cell = state_dict.infer_gated_cell(weights) or _get_nonlinearity(recurrent)
        notes = _build_notes(torch, module, name, weights, cell)
        system = state_dict.build_layers(cell, weights, notes)
        check = ImportCheck(torch, recurrent, tensors, system)
        check.check_layer()
        model_notes = check.check_model(module) if name else []
    return state_dict.build_layers(cell, weights, notes + model_notes) if model_notes else system


def _convert_tensor(tensor: Any) -> Floats:
    """Convert a floating-point tensor on any device to a float64 array."""
    if tensor.is_meta or not tensor.is_floating_point():
        received = "no values (they are on the meta device)" if tensor.is_meta else tensor.dtype
        raise InputError(f"the weights must hold real floats, got {received}")
    return tensor.detach().to_dense().cpu().double().numpy()


def _read_weights(layer: Any) -> dict[str, Any]:
    """Return the tensors that `layer` computes with, in the order of torch's operators."""
    layer_count = getattr(layer, "num_layers", 0)
    suffixes = ["", *(f"_l{index}" for index in range(layer_count)), "_l0_reverse"]
    roles = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")
    names = [role + suffix for suffix in suffixes for role in roles]
    parameter = next(layer.parameters(), None)
    if parameter is not None and parameter.is_floating_point() and not parameter.is_meta:
        # Pre-hooks, such as those of pruning and weight_norm, update a weight only on a call.
        shape = (1, 1, layer.input_size) if layer_count else (1, layer.input_size)
        call_layer(layer, parameter.new_zeros(shape, layout=sys.modules["torch"].strided))
    return {name: tensor for name in names if (tensor := getattr(layer, name, None)) is not None}


def _get_nonlinearity(layer: Any) -> str:
    """`RNN.forward` reads `mode`, and `RNNCell.forward` reads `nonlinearity`."""
    mode = getattr(layer, "mode", None) or getattr(layer, "nonlinearity", None)
    return "relu" if mode in ("RNN_RELU", "relu") else "tanh"


def _build_notes(torch: Any, model: Any, name: str, weights: Any, cell: str) -> list[str]:
    """Describe what the import of the layer `name` leaves out."""
    layer, notes = model.get_submodule(name), []
    if name:
        other_tensors = {
            key: value
            for key, value in state_dict.split_layer(model.state_dict(), name)[1].items()
            if torch.is_tensor(value) and not torch.nn.parameter.is_lazy(value)
        }
        notes = state_dict.describe_omitted_parts(name, weights, other_tensors)
        notes = notes or [f"The layer {name!r} is driven directly by the signal."]
    if getattr(layer, "dropout", 0) and getattr(layer, "num_layers", 1) > 1:
        notes.append("Dropout between the layers is off, as in eval mode.")
    if (nonlinearity := getattr(layer, "nonlinearity", cell)) != cell:
        notes.append(
            f"The attribute nonlinearity is {nonlinearity!r}, but the layer computes {cell}: "
            "torch reads that attribute only in the constructor."
        )
    return notes
