"""Check a history against a model's training data: time step, channels and one-step error."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import norm

from ..._core.errors import InputError
from ..._core.validation import Floats, as_positive
from ..._io.recording import Recording

RECENT_ROWS = 100  # of a history, on which the one-step error is measured
TIME_STEP_TOLERANCE = 1e-3  # relative
MAX_ERROR_RATIO = 4.0  # to the training error; a larger one indicates a distribution shift
OUT_OF_DISTRIBUTION = (
    "the end of the history is out of distribution (the one-step error far exceeds that in "
    "training, and that of a naive forecast): the signal has drifted, or is another, or is in "
    "other units"
)


def validate_metadata(dt: float | None, names: object, channel_count: int) -> tuple[str, ...]:
    """Validate a model's time step and channel names, and return the names as a tuple."""
    as_positive(1 if dt is None else dt, "dt")
    items: tuple[Any, ...] = tuple(names) if isinstance(names, list | tuple) else (None,)
    if len(items) not in (0, channel_count) or not all(isinstance(item, str) for item in items):
        raise InputError(f"names must be a list of {channel_count} str, got {names!r:.60}")
    return items


def check_time_step(dt: float | None, recording: Recording, name: str = "the history") -> None:
    """Raise `InputError` unless `recording` is evenly sampled at the model's time step `dt`."""
    name = recording.source or name
    if recording.uneven_time:
        raise InputError(f"{name}: {recording.uneven_time}")
    if dt and recording.dt and not math.isclose(dt, recording.dt, rel_tol=TIME_STEP_TOLERANCE):
        raise InputError(
            f"the model was trained at a time step of {dt:g}, but {name} has {recording.dt:g}; "
            "match it with the reader's dt, decimate or resample option"
        )


def select_channels(recording: Recording, names: tuple[str, ...]) -> Recording:
    """Return the channels called `names`, in that order, or `recording` itself if it lacks any."""
    if indices := find_channel_indices(names, recording):
        return replace(recording, values=recording.values[:, indices], names=names)
    return recording


def find_channel_indices(names: tuple[str, ...], recording: Recording) -> list[int]:
    """Return the index of each name in `recording`, or an empty list if it lacks any."""
    if not recording.has_names or len(set(names) & set(recording.names)) < len(names):
        return []
    return [recording.names.index(name) for name in names]


def compute_error_ratio(actual: Floats, predicted: Floats, residuals: Floats) -> float:
    """Return the one-step error relative to that of the worst equally long window of `residuals`.

    The result is infinite if the data are out of distribution: the median error exceeds both that
    reference and a naive forecast's error, and is over `MAX_ERROR_RATIO` times the smaller of the
    two. All three arrays are in standard deviations.
    """
    windows = np.array_split(residuals, -(-len(residuals) // len(actual)))
    reference = max(*map(compute_rms, windows), np.finfo(float).eps)
    naive_errors = np.diff(actual, axis=0), actual - np.median(actual, axis=0)
    smaller, larger = sorted([reference, min(map(_compute_median_rms, naive_errors))])
    if _compute_median_rms(actual - predicted) > max(larger, MAX_ERROR_RATIO * smaller):
        return np.inf
    return compute_rms(actual - predicted) / reference


def compute_rms(errors: Floats) -> float:
    """Return the root mean square, by a scaled norm that cannot overflow."""
    return float(norm(errors.ravel(), check_finite=False) / math.sqrt(errors.size))


def _compute_median_rms(errors: Floats) -> float:
    """Return the median of the rows' root mean squares, which is robust to outliers."""
    return float(np.median(np.hypot.reduce(np.abs(errors), axis=1)) / np.sqrt(errors.shape[1]))
