"""Dotted names of a model's submodules and tensors."""

from collections.abc import Collection, Iterable

from .._core.errors import InputError
from .._core.formatting import format_list

MAX_LISTED_NAMES = 8
MAX_DISPLAYED_LENGTH = 80


def select_layer(candidates: Collection[str], layer: str | None) -> str:
    """Return the candidate whose name or suffix is `layer`, or the only one if it is None."""
    if layer is not None and not isinstance(layer, str):
        raise InputError(f"layer must be a string, got {layer!r}")
    if layer is not None and layer in candidates:
        return layer
    matches = [name for name in candidates if layer is None or name.endswith(f".{layer}")]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"there are {len(matches)} recurrent layers, {format_names(matches)}; "
            "choose one with --layer (layer= in Python)"
        )
    if list(candidates) == [""]:
        raise InputError(f"there is no layer {layer!r}, only an unnamed network: omit layer")
    raise InputError(f"there is no recurrent layer {layer!r}, only {format_names(candidates)}")


def format_names(names: Iterable[str]) -> str:
    """Quote the first names. A long one keeps its suffix, where dotted names differ."""
    quoted_names = [repr(name[-MAX_DISPLAYED_LENGTH:]) for name in dict.fromkeys(names)]
    return format_list(quoted_names, MAX_LISTED_NAMES)


def get_parent(name: str) -> str:
    """Return `name` without its last component."""
    return name.rpartition(".")[0]


def get_basename(name: str) -> str:
    """Return the last component of `name`."""
    return name.rpartition(".")[2]
