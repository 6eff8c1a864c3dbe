"""The named input signals of a sweep."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.validation import Floats
from .._io.recording import Recording
from .plan import hash_json


@dataclass(frozen=True, eq=False)
class SweepInput:
    """`source` is the file or built-in signal that the recording came from, if there is one."""

    recording: Recording
    source: str | None = None
    exponents: Floats | None = None  # the known Lyapunov exponents, per step

    def prepare_for_jobs(self, needs_geometry: bool, standardise: bool, seed: int) -> SweepInput:
        """Validate the recording, and return the input as the networks receive it."""
        recording, dt, exponents = self.recording, self.recording.dt, None
        if recording.uneven_time:
            raise InputError(recording.uneven_time)
        if needs_geometry:
            from .._inputs.sources import compute_known_exponents
            from .._inputs.validation import as_recording

            as_recording(replace(recording, source=""))  # The caller's message names the input.
            rates = compute_known_exponents(self.source, dt, seed) if self.source else None
            exponents = None if rates is None else rates * (dt or 1.0)
        recording = _standardise_recording(recording) if standardise else recording
        return SweepInput(recording, None, exponents)

    def compute_hash(self) -> str:
        """Hash every property of the input that can affect a job."""
        values = np.ascontiguousarray(self.recording.values, "<f8")
        layout = [values.shape, [*map(int, self.recording.starts)], self.recording.dt]
        exponents = None if self.exponents is None else self.exponents.tolist()
        return hash_json([hashlib.sha256(values.data).hexdigest(), layout, exponents])


def index_inputs_by_name(inputs: Any) -> dict[str, Any]:
    """Accept a mapping, a list of files and built-in signals, or one input of any kind."""
    sources = inputs if isinstance(inputs, list | tuple) else [inputs]
    if isinstance(inputs, Mapping):
        items = list(inputs.items())
    elif all(isinstance(source, str | os.PathLike) for source in sources):
        items = [(os.fspath(source), source) for source in sources]
    else:
        items = [("series", inputs)]
    names = [name for name, _ in items]
    if not names:
        raise InputError(f"inputs must have at least 1 input, got {inputs!r}")
    for name in names:
        if not isinstance(name, str) or not name or not name.isprintable():
            raise InputError(f"the name of an input must be printable text, got {name!r}")
    if len(set(names)) < len(names):
        raise InputError(f"the input {max(names, key=names.count)} is given twice")
    return dict(items)


def open_input(name: str, data: Any, dt: float | None, seed: int) -> SweepInput:
    """Read a file, simulate a built-in signal, or convert in-memory `data`."""
    from .._inputs.sources import open_source
    from .._io.objects import as_series

    if isinstance(data, str | os.PathLike):
        return SweepInput(open_source(os.fspath(data), None, None, dt, seed), os.fspath(data))
    return SweepInput(as_series(data, dt=dt, name=f"the input {name}"))


def _standardise_recording(recording: Recording) -> Recording:
    """Keep the active channels, standardised as in `diagnose`."""
    from .._series.standardised_series import standardise_series

    series = standardise_series(recording)
    return replace(
        recording,
        values=(recording.values[:, series.channels] - series.means) / series.standard_deviations,
        names=tuple(recording.names[channel] for channel in series.channels),
        notes=recording.notes + series.notes,
    )
