"""Build a reservoir from named arrays, accepting the common spellings of each name."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._adapters.names import format_names, get_basename, get_parent
from ..._adapters.reservoir import build_reservoir
from ..._core.errors import InputError
from ..._systems.base import System
from .activation import decode_string
from .tensors import LazyTensor

# Case and underscores are ignored.
SPELLINGS = {
    "W": ("w", "wres", "wrec", "wr", "wreservoir", "wrecurrent"),
    "W_in": ("win", "winput", "wi"),
    "bias": ("bias", "b", "wbias", "wb", "bin", "bres", "biases"),
    "leak": ("leak", "lr", "leakrate", "leakingrate", "leakyrate", "leakage"),
    "W_fb": ("wfb", "wback", "wfeedback"),
    "W_out": ("wout", "woutput"),
    "output_activation": ("outputactivation",),
}
_POSSIBLE_LEAK = re.compile(r"leak|^(a|alpha|lr)$", re.I)  # alpha may be the ridge parameter
_POSSIBLE_BIAS = re.compile(r"bias|^b(_|.?$)", re.I)
_ROLES = {spelling: role for role, spellings in SPELLINGS.items() for spelling in spellings}


def find_group_names(arrays: Mapping[str, Any]) -> list[str]:
    """Return the name of each struct that holds a W; it is empty for a top-level W."""
    return list(dict.fromkeys(get_parent(name) for name in arrays if _get_role(name) == "W"))


def has_input_weights(arrays: Mapping[str, Any], group: str) -> bool:
    """Test whether `group` has a W_in, which distinguishes a reservoir from any array named W."""
    return any(get_parent(name) == group and _get_role(name) == "W_in" for name in arrays)


def build_network(
    arrays: Mapping[str, Any], group: str, activation: str, notes: Sequence[str], *, matlab: bool
) -> System:
    """Build the reservoir in `group`, with notes on renamed, absent and ignored arrays."""
    names = _assign_roles(arrays, group)
    arguments = {role: _load_array(arrays[name]) for role, name in names.items()}
    W, W_in = arguments["W"], arguments["W_in"]
    arguments["W_in"] = _orient_input_weights(W_in, W.shape, names["W_in"], matlab)
    if "output_activation" in arguments:
        arguments["output_activation"] = decode_string(arguments["output_activation"])
    renamed = [f"{format_names([name])} as {role}" for role, name in names.items() if name != role]
    import_notes = [f"Read {', '.join(renamed)}."] if renamed else []
    if absent := [role for role in ("bias", "leak") if role not in names]:
        import_notes.append(f"The file has no {' and no '.join(absent)}, so the network has none.")
    if ignored := [name for name in arrays if name not in names.values()]:
        import_notes.append(f"Ignored in the file: {format_names(ignored)}.")
    return build_reservoir(**arguments, activation=activation, notes=[*import_notes, *notes])


def _load_array(array: Any) -> Any:
    return np.asarray(array) if isinstance(array, LazyTensor) else array


def _get_role(name: str) -> str | None:
    return _ROLES.get(get_basename(name).lower().replace("_", ""))


def _assign_roles(arrays: Mapping[str, Any], group: str) -> dict[str, str]:
    # MATLAB programs write [] for a part that they do not use.
    members = [key for key in arrays if get_parent(key) == group and arrays[key].shape != (0, 0)]
    candidates = {role: [name for name in members if _get_role(name) == role] for role in SPELLINGS}
    if not candidates["W_fb"]:  # A readout that is not fed back does not affect the states.
        candidates["W_out"] = candidates["output_activation"] = []
    for role, names in candidates.items():
        if exact := [name for name in names if get_basename(name) == role]:
            names[:] = exact
        if len(names) > 1:
            listed = format_names(names)
            raise InputError(f"any of {listed} could be {role}; name exactly one {role}")
    if missing := [role for role in ("W", "W_in") if not candidates[role]]:
        raise InputError(f"the file has no {missing[0]}, among {format_names(members)}")
    W = arrays[candidates["W"][0]]
    if isinstance(W, LazyTensor):  # Beside tensors, lr is a learning rate too.
        leaks = candidates["leak"]
        leaks[:] = [name for name in leaks if get_basename(name).lower() != "lr"]
    for role, default, is_candidate in ("leak", 1, _could_be_leak), ("bias", 0, _could_be_bias):
        if candidates[role]:
            continue
        if ambiguous := [name for name in members if is_candidate(name, arrays[name], W.shape[:1])]:
            raise InputError(
                f"{format_names(ambiguous)} may or may not be the {role}; store that as {role} "
                f"({default} for none)"
            )
    return {role: names[0] for role, names in candidates.items() if names}


def _could_be_bias(name: str, array: Any, unit_shape: tuple[int, ...]) -> bool:
    basename = get_basename(name)
    name_matches = _POSSIBLE_BIAS.search(basename) and "out" not in basename.lower()
    return bool(name_matches) and tuple(size for size in array.shape if size != 1) == unit_shape


def _could_be_leak(name: str, array: Any, unit_shape: tuple[int, ...]) -> bool:
    size_matches = math.prod(array.shape) in (1, *unit_shape)
    if not (size_matches and _POSSIBLE_LEAK.search(get_basename(name))):
        return False
    array = _load_array(array)
    if not isinstance(array, np.ndarray) or array.dtype.kind != "f":
        return False
    return bool(((array > 0) & (array < 1)).all())


def _orient_input_weights(W_in: Any, shape: tuple[int, ...], name: str, matlab: bool) -> Any:
    if len(W_in.shape) != 2 or W_in.shape[:1] == shape[:1] or W_in.shape[1:] != shape[:1]:
        return W_in
    if matlab and W_in.shape[0] == 1:  # how savemat writes a flat array
        return W_in.T
    raise InputError(
        f"{format_names([name])} has shape {W_in.shape}, a column for each unit, so W may be "
        "transposed too; save both as they stand in W @ x + W_in @ u"
    )
