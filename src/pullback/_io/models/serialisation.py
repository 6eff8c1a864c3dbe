"""Serialise an object to JSON data and a set of arrays, and deserialise it."""

import inspect
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy import sparse

from ..._core.errors import InputError
from ..._systems.networks.weights import as_matrix
from .registry import KINDS

_SPARSE_PARTS = ("data", "indices", "indptr")
UPGRADE_ADVICE = "the file is from a newer release; upgrade pullback"


def is_storable(value: object) -> bool:
    kind = type(value)
    return f"{kind.__module__}:{kind.__qualname__}" in KINDS.values()


def serialise_value(value: Any, path: str, arrays: dict[str, Any]) -> Any:
    """Return `value` as JSON data, and add its arrays to `arrays` under names from `path`."""

    def serialise_child(key: str | int, child: Any) -> Any:
        return serialise_value(child, f"{path}/{key}", arrays)

    if is_storable(value):
        names = inspect.signature(type(value)).parameters
        arguments = {name: serialise_child(name, getattr(value, name)) for name in names}
        return {"kind": type(value).__name__, "arguments": arguments}
    if isinstance(value, np.ndarray):
        arrays[f"{path}.npy"] = np.asarray(value, value.dtype.newbyteorder("<"), order="C")
        return {"array": f"{path}.npy"}
    if isinstance(value, sparse.csr_array):
        csr_arrays = value.data, value.indices.astype(np.int64), value.indptr.astype(np.int64)
        parts = map(serialise_child, _SPARSE_PARTS, csr_arrays, strict=True)
        return {"sparse": list(value.shape), **dict(zip(_SPARSE_PARTS, parts, strict=True))}
    if isinstance(value, list | tuple):
        return [serialise_child(index, item) for index, item in enumerate(value)]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"{path} is a {type(value).__name__}, which the format cannot hold")


def deserialise_value(node: Any, read_array: Callable[[str], Any]) -> Any:
    """Invert `serialise_value` for possibly corrupt data. `read_array` loads a named array."""
    match node:
        case list():
            return [deserialise_value(item, read_array) for item in node]
        case {"array": str(name)}:
            return read_array(name)
        case {"sparse": [int(rows), int(columns)]}:
            parts = tuple(deserialise_value(node.get(name), read_array) for name in _SPARSE_PARTS)
            return _build_sparse_matrix(parts, (rows, columns))
        case {"kind": str(name), "arguments": dict(arguments)}:
            values = {key: deserialise_value(item, read_array) for key, item in arguments.items()}
            return _build_object(name, values)
        case dict():
            message = "the file is corrupt: an entry is not an array, sparse matrix or object"
            raise InputError(message)
    return node


def _build_sparse_matrix(parts: tuple[Any, ...], shape: tuple[int, int]) -> Any:
    if any(np.asarray(part).dtype.kind != "i" for part in parts[1:]):
        raise InputError("the file is corrupt: a sparse matrix's indices must be integers")
    return as_matrix(sparse.csr_array(parts, shape=shape), "the matrix")


def _build_object(name: str, arguments: dict[str, Any]) -> Any:
    if name not in KINDS:
        raise InputError(f"the manifest has the unknown kind {name[:40]!r}, so {UPGRADE_ADVICE}")
    signature = inspect.signature(kind := resolve_name(KINDS[name]))
    if unknown := sorted(set(arguments) - set(signature.parameters)):
        raise InputError(f"{name} has the unknown setting {unknown[0][:40]!r}, so {UPGRADE_ADVICE}")
    return kind(**arguments)
