"""The registry of file formats. Each module has `read_table(file, options) -> Table`."""

import re
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from ..._core.errors import InputError
from ..files import InputFile, report_corruption
from ..options import SHEET_OPTION, ReadOptions
from ..table import Table


class Format(NamedTuple):
    module: str  # imported on demand, since the libraries are slow to load
    description: str
    matches: Callable[[InputFile], object]
    has_sheets: bool = False
    requirement: tuple[str, str] | None = None  # an optional library, and the extra that has it


def _match_signature(pattern: bytes) -> Callable[[InputFile], object]:
    return lambda file: re.match(pattern, file.raw, re.DOTALL)


_is_arrow = _match_signature(rb"PAR1[^\w,;\t\r\n ]|ARROW1\0")
_is_edf = _match_signature(rb"(0 {7}|\xffBIOSEMI)[^\n]{160}(\d\d\D){2}\d\d")


def _is_npy(file: InputFile) -> bool:
    return file.raw.startswith(b"\x93NUMPY") or file.path.suffix.lower() == ".npy"


def _is_workbook(file: InputFile) -> bool:
    return file.raw.startswith(b"PK\3\4") and b"xl/workbook.xml" in file.raw[-(2**20) :]


def _is_matlab(file: InputFile) -> bool:
    """Version 4 has no signature, and Octave's own .mat files are text."""
    is_declared = file.raw.startswith(b"MATLAB") or file.path.suffix.lower() == ".mat"
    return is_declared and b"\0" in file.raw[:128] and not file.raw.startswith(b"\x89HDF")


def _is_wfdb(file: InputFile) -> bool:
    is_samples = file.path.suffix == ".dat" and file.path.with_suffix(".hea").is_file()
    return is_samples or file.path.suffix == ".hea"


def _is_json(file: InputFile) -> bool:
    """Titles and log lines can start with a bracket too, so the end must match as well."""
    start, end = (part.replace(b"\0", b"") for part in (file.raw[:256], file.raw[-256:]))
    is_declared = bool({".json", ".jsonl", ".ndjson"} & set(map(str.lower, file.path.suffixes)))
    opening = re.match(rb'[\x80-\xff]*\s*(\{\s*"|\[\s*([\[{"]|[-+.\w]+\s*[,\]]))', start)
    return bool(opening) and (is_declared or end.rstrip().endswith((b"]", b"}")))


FORMATS = (  # the first match wins
    Format("wfdb", "WFDB record", _is_wfdb, requirement=("wfdb", "wfdb")),
    Format("npy", "NumPy file", _is_npy),
    Format("workbook", "workbook", _is_workbook, has_sheets=True),
    Format("npy", "NumPy archive", _match_signature(rb"PK(\x03\x04|\x05\x06)"), has_sheets=True),
    Format("wav", "WAV file", _match_signature(rb"(RIF[FX]|RF64)....WAVE")),
    Format("matlab", "MATLAB file", _is_matlab, has_sheets=True),
    Format("hdf5", "HDF5 file", _match_signature(rb"(.{512}|.{1024})?\x89HDF"), has_sheets=True),
    Format("netcdf", "netCDF file", _match_signature(rb"CDF[\x01\x02\x05]"), has_sheets=True),
    Format("arrow", "Parquet or Feather file", _is_arrow, requirement=("pyarrow", "parquet")),
    Format("edf", "EDF file", _is_edf, requirement=("edfio", "edf")),
    Format("json", "JSON file", _is_json, has_sheets=True),
    Format("delimited", "text table", lambda file: True),
)


def read_table(file: InputFile, options: ReadOptions) -> Table:
    """The rows that `options` selects, in whichever format the file has."""
    if file.raw.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an .xls or password-protected workbook. Save it as plain .xlsx")
    entry = next(entry for entry in FORMATS if entry.matches(file))
    if options.sheet is not None and not entry.has_sheets:
        raise InputError(f"{SHEET_OPTION} does not apply to this {entry.description}")
    if entry.requirement and not find_spec(entry.requirement[0]):
        library, extra = entry.requirement
        raise InputError(
            f"the {entry.description} needs {library}: install pullback's {extra!r} extra, "
            f"or run pip install {library}"
        )
    module = import_module(f"{__name__}.{entry.module}")
    with report_corruption(entry.description):
        table: Table = module.read_table(file, options)
    return table.select_row_range(options)
