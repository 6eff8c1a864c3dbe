"""MATLAB files, versions 4 to 7.3."""

import io
import struct
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.io import loadmat, matlab
from scipy.sparse import csc_array

from ..files import InputFile, check_expansion, report_corruption
from ..options import ReadOptions
from ..table import Table
from ..variables import select_variables

_HEADER_BYTES, _HDF5_OFFSET = 128, 512
# From "MAT-File Format" (MathWorks): element types, then array classes and a flag.
_PLAIN_TYPES, _MATRIX, _COMPRESSED = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}, 14, 15
_STRUCT, _ARRAY_CLASSES, _SPARSE, _COMPLEX = 2, range(4, 16), 5, 0x800


def read_table(file: InputFile, options: ReadOptions) -> Table:
    return select_variables(parse_matlab(file.raw), options, wide=True)


def parse_matlab(raw: bytes) -> dict[str, Any]:
    """The dense, sparse and text arrays. Cell arrays and objects, such as strings, are skipped."""
    with report_corruption("MATLAB file"), warnings.catch_warnings(action="ignore"):
        if raw.startswith(b"\x89HDF", _HDF5_OFFSET):
            return dict(_read_hdf5_arrays(raw))
        raw = raw if 0 in raw[:4] else _filter_variables(raw)  # version 4 has no elements
        variables = loadmat(io.BytesIO(raw), spmatrix=False)
        arrays = ((name, value) for name, value in variables.items() if not name.startswith("__"))
        return dict(field for name, value in arrays for field in _flatten_struct(name, value))


def _flatten_struct(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, matlab.MatlabOpaque | matlab.MatlabFunction | matlab.MatlabObject):
        return
    if value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _flatten_struct(f"{name}.{field}", value[field].item())
    elif not value.dtype.hasobject:
        if hasattr(value, "check_format"):  # sparse, with indices that compiled code will trust
            value.check_format(full_check=True)
        yield name, value


def _filter_variables(raw: bytes) -> bytes:
    """The file with only its arrays and structs, decompressed within the limits and validated.

    SciPy decompresses without limit, and crashes on an element of an unexpected type.
    """
    order = {b"IM": "<", b"MI": ">"}[raw[_HEADER_BYTES - 2 : _HEADER_BYTES]]
    parts, size = list[bytes | memoryview]([raw[:_HEADER_BYTES]]), 0
    for kind, data in _split_elements(memoryview(raw)[_HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            decompressor, buffer = zlib.decompressobj(), io.BytesIO()
            for start in range(0, len(data), 2**14):  # deflate compresses at most 1,032 to 1
                size += buffer.write(decompressor.decompress(data[start : start + 2**14]))
                check_expansion(size, len(raw))
            [(kind, data)] = _split_elements(buffer.getbuffer(), order)
        if _check_matrix(data, order) in (_STRUCT, *_ARRAY_CLASSES):
            parts += [struct.pack(f"{order}II", kind, len(data)), data]
    return b"".join(parts)


def _check_matrix(data: memoryview, order: str) -> int:
    """Return the array class, after validating the matrix and those nested in it."""
    parts = list(_split_elements(data, order))
    flags: int = struct.unpack(f"{order}II", parts[0][1])[0] if parts else 0
    if flags & 0xFF in _ARRAY_CLASSES:
        # Flags, dimensions and a name; a sparse matrix's indices; the real and imaginary parts.
        count = 4 + 2 * (flags & 0xFF == _SPARSE) + bool(flags & _COMPLEX)
        is_plain = all(kind in _PLAIN_TYPES for kind, _ in parts)
        if len(parts) != count or len(parts[1][1]) < 8 or not is_plain:
            raise ValueError("an array has parts of the wrong number or type")
    for kind, part in parts:
        if kind == _MATRIX:
            _check_matrix(part, order)
    return flags & 0xFF


def _split_elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Each is a type, a length and its bytes. A short one packs all three into eight bytes."""
    offset = 0
    while offset < len(data):
        kind, length = struct.unpack_from(f"{order}II", data, offset)
        kind, length, tag = (kind & 0xFFFF, kind >> 16, 4) if kind >> 16 else (kind, length, 8)
        offset += tag + length
        if offset > len(data) or not kind:
            raise EOFError("a variable is incomplete")
        yield kind, data[offset - length : offset]
        offset += 0 if kind == _COMPRESSED else -(tag + length) % 8


def _read_hdf5_arrays(raw: bytes) -> Iterator[tuple[str, Any]]:
    """Version 7.3, which stores each matrix transposed."""
    from .hdf5 import open_hdf5

    with open_hdf5(raw) as items:
        for path, item in items.items():
            kind = np.bytes_(item.attrs.get("MATLAB_class", b"")).decode()
            is_array = kind.startswith(("double", "single", "int", "uint", "logical", "char"))
            if path.startswith("#") or not is_array or "MATLAB_empty" in item.attrs:
                continue
            name = path.replace("/", ".")
            if hasattr(item, "dtype") and kind == "char":
                codes = np.ascontiguousarray(np.asarray(item).T, np.uint32)
                yield name, codes.view(f"U{codes.shape[-1]}").ravel()
            elif hasattr(item, "dtype"):
                yield name, np.asarray(item).T
            elif f"{path}/data" in items:
                data, rows, ends = (items[f"{path}/{part}"][()] for part in ("data", "ir", "jc"))
                shape = (int(item.attrs["MATLAB_sparse"]), len(ends) - 1)
                yield from _flatten_struct(name, csc_array((data, rows, ends), shape))
