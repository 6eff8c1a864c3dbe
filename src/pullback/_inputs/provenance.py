"""The provenance that a result records: its input, seed, options and version."""

import hashlib
from importlib.metadata import version
from typing import Any

import numpy as np

from .._core.results import to_json_data
from .._io.recording import Recording


def summarise_input(recording: Recording) -> dict[str, Any]:
    """The source, shape and notes of the analysed recording."""
    return {
        "source": recording.source,
        "rows": len(recording.values),
        "trajectories": len(recording.starts),
        "columns": list(recording.names),
        "dt": recording.dt,
        "notes": list(recording.notes),
    }


def build_provenance(recording: Recording, seed: int, **options: Any) -> dict[str, Any]:
    """The hash covers the values and trajectory offsets, so the file format has no effect."""
    digest = hashlib.sha256(np.ascontiguousarray(recording.values, "<f8").data)
    digest.update(np.array(recording.starts[1:], "<i8").tobytes())
    return {
        "version": version("pullback"),
        "seed": seed,
        "options": to_json_data({"dt": recording.dt, **options}),
        "input_sha256": digest.hexdigest(),
    }
