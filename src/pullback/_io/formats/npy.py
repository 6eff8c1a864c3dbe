"""NumPy's .npy and .npz. No pickle is loaded, and each shape is checked against its size."""

import io
import math
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..._core.errors import InputError
from ..._core.formatting import quote_text
from ..files import ZIP_SIGNATURE, InputFile, open_zip, report_corruption
from ..options import ReadOptions
from ..table import Table
from ..variables import select_variables, stack_arrays


def read_table(file: InputFile, options: ReadOptions) -> Table:
    if not file.raw.startswith(ZIP_SIGNATURE):
        return stack_arrays({"": parse_npy(file.raw)})
    if not (arrays := parse_npz(file.raw)):
        raise InputError("it is a zip archive, but neither .xlsx nor .npz. Extract it first")
    return select_variables(arrays, options)


def parse_npz(raw: bytes) -> dict[str, NDArray[Any]]:
    archive, arrays = open_zip(raw), {}
    for member in archive.infolist():
        if (name := member.filename.removesuffix(".npy")) != member.filename:
            try:
                arrays[name] = parse_npy(archive.read(member))
            except InputError as error:
                raise InputError(f"array {quote_text(name)}: {error}") from None
    return arrays


def parse_npy(raw: bytes) -> NDArray[Any]:
    """A read-only view of the array."""
    stream = io.BytesIO(raw)
    try:
        is_version_1 = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
    except ValueError, TypeError, SyntaxError, TokenError:
        raise InputError("it is not a NumPy .npy file, or its header is corrupt") from None
    if dtype.hasobject:
        raise InputError("it holds pickled Python objects, which are never loaded; save numbers")
    expected, actual = math.prod(shape) * dtype.itemsize, len(raw) - stream.tell()
    if actual != expected:
        cause = "is truncated" if actual < expected else "holds more than one array"
        raise InputError(f"it {cause}: shape {shape} takes {expected:,} bytes, not {actual:,}")
    with report_corruption("NumPy file"):
        return np.ndarray(shape, dtype, raw, stream.tell(), order="F" if fortran_order else "C")
