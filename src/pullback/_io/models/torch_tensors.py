"""Decode the tensors of a parsed torch pickle with NumPy, after `torch._utils._rebuild_*`."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..._core.errors import InputError
from ..._systems.networks.weights import MAX_WEIGHTS
from .inert_pickle import PickledObject, get_global_name
from .tensors import LazyTensor, decode_floats

# Storage class: (dtype, bytes per element)
STORAGE_TYPES = {
    "DoubleStorage": ("float64", 8),
    "FloatStorage": ("float32", 4),
    "HalfStorage": ("float16", 2),
    "BFloat16Storage": ("bfloat16", 2),
    "LongStorage": ("int64", 8),
    "IntStorage": ("int32", 4),
    "ShortStorage": ("int16", 2),
    "CharStorage": ("int8", 1),
    "ByteStorage": ("uint8", 1),
    "BoolStorage": ("bool", 1),
    "ComplexDoubleStorage": ("complex128", 16),
    "ComplexFloatStorage": ("complex64", 8),
    "QInt32Storage": ("qint32", 4),
    "QInt8Storage": ("qint8", 1),
    "QUInt8Storage": ("quint8", 1),
    "QUInt4x2Storage": ("quint4x2", 1),
    "QUInt2x4Storage": ("quint2x4", 1),
    "UntypedStorage": ("uint8", 1),
}
_SPARSE_CLASSES = {
    "torch.sparse_csr": sparse.csr_array,
    "torch.sparse_csc": sparse.csc_array,
    "torch.sparse_bsr": sparse.bsr_array,
}


@dataclass
class Storage:
    """The buffer that one or more tensors view."""

    dtype: str
    item_size: int
    byte_order: str = "<"
    data: bytes | memoryview = b""


def find_tensor(record: Any, file_size: int) -> LazyTensor | None:
    """Return the tensor that `record` describes, or None if it describes anything else."""
    if not isinstance(record, PickledObject):
        return None
    function, arguments = record.global_name, record.arguments
    if function == "torch._tensor._rebuild_from_type_v2":  # a tensor with Python attributes
        if get_global_name(arguments[1]) not in ("torch.Tensor", "torch.nn.parameter.Parameter"):
            return None
        function, arguments = arguments[0].global_name, arguments[2]
    match function.removeprefix("torch._utils._rebuild_"):
        case "parameter" | "parameter_with_state" | "device_tensor_from_cpu_tensor":
            return find_tensor(arguments[0], file_size)
        case "tensor" | "tensor_v2":
            size, decode = arguments[2], partial(_decode_dense, arguments, file_size)
        case "tensor_v3":  # float8 and other dtypes that have no storage class
            size, decode = arguments[2], partial(_reject_tensor, arguments[6].global_name)
        case "qtensor":
            size, decode = arguments[2], partial(_reject_tensor, "a quantised tensor")
        case "meta_tensor_no_storage":
            size, decode = arguments[1], partial(_reject_tensor, "a tensor on the meta device")
        case "sparse_tensor":
            layout, fields = arguments[0].arguments[0], arguments[1]
            size = _get_shape(fields[2 if layout == "torch.sparse_coo" else 3])
            decode = partial(_decode_sparse, layout, fields, size, file_size)
        case _:
            return None
    return LazyTensor(_get_shape(size), decode)


def _get_shape(size: Any) -> tuple[int, ...]:
    lengths = size.arguments[0] if get_global_name(size) == "torch.Size" else size
    if not all(isinstance(length, int) and length >= 0 for length in lengths):
        raise ValueError(f"a shape or stride must be non-negative integers, got {lengths!r:.60}")
    return tuple(lengths)


def _reject_tensor(description: str) -> None:
    raise InputError(f"the weights must hold real floats of 16, 32 or 64 bits, got {description}")


def _decode_dense(arguments: tuple[Any, ...], file_size: int, *, is_index: bool = False) -> Any:
    storage, offset = arguments[:2]
    shape, strides = _get_shape(arguments[2]), _get_shape(arguments[3])
    if math.prod(shape) > file_size:  # With a stride of 0, one element fills any shape.
        raise InputError(f"a tensor of shape {shape} is larger than the whole file")
    if is_index:
        values = np.frombuffer(storage.data, f"{storage.byte_order}i{storage.item_size}")
    else:
        values = decode_floats(storage.data, storage.dtype, storage.byte_order)
    if 0 in shape:
        return np.empty(shape, values.dtype)
    extent = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    if not 0 <= offset < len(values) - extent:
        raise ValueError(f"a tensor of shape {shape} exceeds its storage")
    byte_strides = [stride * values.itemsize for stride in strides]
    view = np.lib.stride_tricks.as_strided(values[offset:], shape, byte_strides, writeable=False)
    flags = arguments[6] if len(arguments) > 6 else None
    return -view if flags and flags.get("neg") else view


def _decode_sparse(
    layout: str, fields: tuple[Any, ...], shape: tuple[int, ...], file_size: int
) -> Any:
    if math.prod(shape) > MAX_WEIGHTS:
        raise InputError(f"a sparse tensor must have at most {MAX_WEIGHTS:,} entries, got {shape}")
    index_count = 1 if layout == "torch.sparse_coo" else 2
    decode = partial(_decode_dense, file_size=file_size)
    indices = [decode(field.arguments, is_index=True) for field in fields[:index_count]]
    values = decode(fields[index_count].arguments).astype(np.float64)
    if layout == "torch.sparse_coo":
        dense = np.zeros(shape)
        np.add.at(dense, tuple(indices[0]), values)
        return dense
    if layout not in _SPARSE_CLASSES:
        _reject_tensor(f"the layout {layout}")
    if (np.diff(indices[0]) < 0).any():  # SciPy's check misses this if the last pointer is 0.
        raise ValueError("the index pointers of a sparse tensor decrease")
    matrix = _SPARSE_CLASSES[layout]((values, indices[1], indices[0]), shape=shape, copy=True)
    matrix.check_format()
    return matrix.toarray()
