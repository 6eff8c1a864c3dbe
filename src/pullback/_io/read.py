"""Read a recording from files."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from .._core.errors import InputError
from .._core.formatting import escape_name
from .._core.validation import as_path
from .concatenation import concatenate_recordings
from .files import InputFile, check_file_size, decompress_gzip, read_bytes, read_stream
from .formats import read_table
from .options import OptionRequiredError, ReadOptions, format_options
from .pipeline import build_recording
from .recording import Recording

STANDARD_INPUT = "-"
MAX_RETRY_BYTES = 2**23  # a refused file up to this size is read again, to verify a suggestion

type FilePath = str | os.PathLike[str]


def read_series(
    path: FilePath | Sequence[FilePath],
    *,
    columns: str | int | Iterable[str | int] | None = None,
    time_column: str | int | None = None,
    run_column: str | int | None = None,
    dt: float | None = None,
    sheet: str | int | None = None,
    rows: str | tuple[int | None, int | None] | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    flatten: bool = False,
    resample: float | None = None,
    decimate: int | None = None,
    detrend: bool = False,
    points: bool = False,
) -> Recording:
    """Read a time series from a table, an array file or a signal file, gzipped or not.

    The formats are delimited text, JSON, .xlsx, Parquet, Feather, .npy, .npz, .mat, HDF5, netCDF,
    WAV, EDF and WFDB. Time runs down the rows.

    Parameters
    ----------
    path : path-like or list of path-like
        The file, ``"-"`` for standard input, or several files that are each a trajectory.
    columns : str, int or list, optional
        The channels, by name or by position from 1, even if they look like noise or time.
    time_column : str or int, optional
        The column that gives `dt`. With ``"none"``, the rows are taken as evenly spaced.
    run_column : str or int, optional
        The column that identifies each row's trajectory. With ``"none"``, no column does.
    dt : float, optional
        The time between rows, in place of the file's own.
    sheet : str or int, optional
        The sheet of a workbook, or the array or group of a file that holds several.
    rows : str or tuple, optional
        The first and last line to read, from 1, as ``"2:500"`` or ``(2, None)``.
    missing : str, float or list, optional
        The strategy for gaps: ``"trim"``, ``"split"``, ``"interpolate"`` or ``"drop"``. A number
        declares a sentinel, and ``"none"`` turns off the detection of sentinels such as -999.
    flatten : bool
        Read the columns row by row, as one channel.
    resample : float, optional
        Interpolate to this time step, filtering out what would alias.
    decimate : int, optional
        Keep one row in this many, filtering out what would alias.
    detrend : bool
        Subtract each channel's least-squares straight line.
    points : bool
        The rows are points of a set: keep constant and noise-like coordinates, and take no `dt`.

    Returns
    -------
    Recording
        The values, with a note for each column left out and each rule applied.

    Raises
    ------
    InputError
        If a file cannot be read, is ambiguous, or has a gap.

    Examples
    --------
    >>> _ = Path("run.csv").write_text("t,x\\n0,1.5\\n0.5,2.5\\n1,0.5\\n")
    >>> pb.read_series("run.csv").dt
    0.5
    """
    options = ReadOptions(**{name: value for name, value in locals().items() if name != "path"})
    paths = path if isinstance(path, list | tuple) else [path]
    return concatenate_recordings([_read_file(item, options) for item in paths])


def _read_file(path: Any, options: ReadOptions) -> Recording:
    location = as_path(path)
    source = "standard input" if path == STANDARD_INPUT else escape_name(os.fspath(path))
    try:
        if path != STANDARD_INPUT:
            raw = read_bytes(location)
        elif sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped in")
        else:
            raw = read_stream(sys.stdin.buffer, check_file_size)
        file = InputFile(decompress_gzip(raw) if raw.startswith(b"\x1f\x8b") else raw, location)
        try:
            return replace(build_recording(read_table(file, options), options), source=source)
        except OptionRequiredError as error:
            advice = _verify_suggestion(file, options, error.suggestion)
            raise InputError(f"{error}{advice}") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except MemoryError:
        raise InputError(f"{source}: it is too large for the memory available") from None


def _verify_suggestion(file: InputFile, options: ReadOptions, suggestion: dict[str, Any]) -> str:
    """One refusal may hide another, so name all the options at once, if they read the file."""
    if not suggestion or len(file.raw) > MAX_RETRY_BYTES:
        return ""
    try:
        build_recording(read_table(file, retry := replace(options, **suggestion)), retry)
    except OptionRequiredError as error:
        is_new = error.suggestion and not error.suggestion.keys() & suggestion.keys()
        return _verify_suggestion(file, options, suggestion | error.suggestion) if is_new else ""
    except InputError:
        return ""
    return f". It can be read with {format_options(**suggestion)}"
