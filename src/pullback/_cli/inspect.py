"""`pullback inspect`."""

from . import console
from .options import DEFAULT_OPTIONS, Options


def run_command(*sources: str, options: Options = DEFAULT_OPTIONS) -> None:
    """Show the columns and rows that would be read from a file, and those excluded.

    Parameters
    ----------
    sources
        A file (delimited text, JSON, .xlsx, Parquet, Feather, .npy, .npz, .mat, HDF5, netCDF, WAV,
        EDF or WFDB), - for standard input, or a built-in signal such as lorenz. Several files are
        several trajectories.
    """
    with console.track_execution(options.jobs):
        from .._core.results import JSON_HEADER
        from .._report.terminal import summarise_columns

        recording = options.read_recording(*sources)
    result = JSON_HEADER | recording.to_dict() if options.json else summarise_columns(recording)
    console.print_result(result, [])
