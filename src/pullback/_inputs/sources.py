"""Open a source: a file, or a system of the catalog."""

import os
from collections.abc import Sequence
from typing import Any

from .._core.errors import InputError
from .._core.progress import report_stage
from .._core.validation import Floats, as_count, as_positive
from .._io.objects import as_series
from .._io.read import STANDARD_INPUT, read_series
from .._io.recording import Recording


def open_source(
    source: str,
    columns: Sequence[str] | None,
    time_column: str | None,
    dt: float | None,
    seed: int,
    **options: Any,
) -> Recording:
    """Read a file, or run a catalog system. A file of the same name takes precedence."""
    as_count(seed, "--seed", minimum=0)
    dt = None if dt is None else as_positive(dt, "--dt")
    if not (name := _find_catalog_name(source)):
        with report_stage("Reading"):
            return read_series(source, columns=columns, time_column=time_column, dt=dt, **options)
    from .built_in import simulate_recording

    if time_column is not None:
        raise InputError(f"{name} is built in and has no time column; --dt sets its time step")
    for option in "sheet", "missing", "flatten", "run_column":
        if options.get(option):
            raise InputError(f"--{option.replace('_', '-')} is for files, and {name} is built in")
    recording = simulate_recording(name, columns, dt, seed)
    if recording.dt is None and (options.get("decimate") or options.get("resample")):
        raise InputError(f"{name} is a map, so it has no time step to change")
    return as_series(recording, dt=dt, name=name, **options | {"points": False})


def compute_known_exponents(source: str, dt: float | None, seed: int) -> Floats | None:
    """The spectrum of a catalog source, per unit of the time in which a step takes `dt`."""
    if not (name := _find_catalog_name(source)):
        return None
    from .built_in import compute_exponents

    return compute_exponents(name, dt, seed)


def _find_catalog_name(source: str) -> str | None:
    if source == STANDARD_INPUT or os.path.isfile(source):  # noqa: PTH113 - It never raises.
        return None
    from .. import catalog  # Loads the compiler, which reading a file does not need.

    name = source.lower().translate(str.maketrans("-öé", "_oe"))
    return name if name in catalog.__all__ else None
