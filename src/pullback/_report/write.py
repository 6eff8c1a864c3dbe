"""`write_report`: a diagnosis, tuning or sweep as an HTML file."""

import os
from typing import Any

from .._core.errors import InputError
from .._core.validation import as_path
from .._diagnosis.result import Diagnosis
from .._io.write import write_files
from .html import render_template


def write_report(diagnosis: Any, path: str | os.PathLike[str]) -> None:
    """Write a result as one self-contained HTML file.

    Parameters
    ----------
    diagnosis : Diagnosis, Tuning or xarray.Dataset
        The result of `diagnose`, `tune` or `sweep`.
    path : str or path-like
        The file to write. An earlier report is replaced; any other file raises `InputError`.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 1000, rng=0)
    >>> pb.write_report(pb.diagnose(series, pb.ESN([[0.0]], [[0.0, 1.0]]), rng=0), "report.html")
    >>> Path("report.html").read_text("utf-8").splitlines()[0]
    '<!doctype html>'
    """
    write_files({as_path(path): _render_report(diagnosis)})


def _render_report(result: Any) -> str:
    """Dispatch on the type of `result`. Imports are lazy because they are slow."""
    if isinstance(result, Diagnosis):
        return render_template("diagnosis.html", diagnosis=result, command=None)
    from .._forecasting.tuning.result import Tuning

    if isinstance(result, Tuning):
        from .tuning import render_tuning_report

        return render_tuning_report(result, None)
    from xarray import Dataset

    if isinstance(result, Dataset):
        from .sweep import render_sweep_report

        return render_sweep_report(result, None)
    expected = "a result of diagnose(), tune() or sweep() (others have .plot() and .to_dict())"
    raise InputError(f"diagnosis must be {expected}, got {type(result).__name__}")
