"""Check that a series can be analysed."""

from dataclasses import replace
from typing import Any

from .._core.errors import InputError
from .._geometry.acceptance import refuse_short_series
from .._io.objects import as_series
from .._io.recording import Recording
from .._series_analysis.homogeneity import refuse_short_trajectories


def as_even_recording(series: Any, dt: float | None = None) -> Recording:
    """`series` as a recording, unless its time step varies. `dt` overrides its own."""
    recording = as_series(series, dt=dt)
    if recording.uneven_time:
        raise InputError(f"{recording.source or 'the series'}: {recording.uneven_time}")
    return recording


def as_recording(series: Any, dt: float | None = None, *, points: bool = False) -> Recording:
    """A copy of `series`, checked to be evenly sampled and long enough. `dt` overrides its own.

    As `points`, its trajectories may be of any length.
    """
    recording = as_even_recording(series, dt)
    row_count, channel_count = recording.values.shape
    refusal = refuse_short_series(row_count)
    if refusal := refusal or (None if points else refuse_short_trajectories(recording, 1)):
        hint = f" (rows are times, and it has {channel_count:,} columns)"
        name = recording.source or "the series"
        raise InputError(f"{name} is {refusal.reason}{hint * (channel_count > row_count)}")
    values = recording.values
    return replace(recording, values=values.copy()) if isinstance(series, Recording) else recording
