"""Tensors that are decoded on demand, and the .safetensors format."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.errors import InputError
from ..files import report_corruption

_SAFETENSORS_DTYPES = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}


@dataclass(frozen=True)
class LazyTensor:
    """A tensor that is decoded on first use, since most of a large model is never used."""

    shape: tuple[int, ...]
    decode: Callable[[], Any]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        with report_corruption("file of tensors"):
            return self.decode()


@dataclass(frozen=True)
class OpaqueValue(LazyTensor):
    """A pickled object that is never built. `label` is its enum value, or its class's name."""

    label: str


def decode_floats(data: Any, dtype: str, byte_order: str = "<") -> Any:
    """Decode a buffer of floats whose `dtype` has torch's name."""
    if dtype not in _SAFETENSORS_DTYPES.values():
        raise InputError(f"the weights must hold real floats of 16, 32 or 64 bits, got {dtype}")
    if dtype == "bfloat16":  # the upper half of a float32
        return (np.frombuffer(data, f"{byte_order}u2").astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(data, f"{byte_order}f{np.dtype(dtype).itemsize}")


def is_safetensors(raw: bytes) -> bool:
    """Test for an 8-byte header length followed by a JSON object."""
    return raw[4:9] == b"\0\0\0\0{"


def read_safetensors(raw: bytes) -> dict[str, Any]:
    """Return the tensors and the metadata strings in the file, by name."""
    from safetensors import deserialize

    with report_corruption("safetensors file"):
        tensors = sorted(deserialize(raw), key=lambda item: item[0])
        header = json.loads(raw[8 : 8 + int.from_bytes(raw[:8], "little")])
    metadata = {key: np.array(text) for key, text in (header.get("__metadata__") or {}).items()}
    return metadata | {name: _wrap_tensor(tensor) for name, tensor in tensors}


def _wrap_tensor(tensor: Mapping[str, Any]) -> LazyTensor:
    dtype, shape = _SAFETENSORS_DTYPES.get(tensor["dtype"], tensor["dtype"]), tuple(tensor["shape"])
    return LazyTensor(shape, lambda: decode_floats(tensor["data"], dtype).reshape(shape))
