"""The options that commands share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    from .._io.recording import Recording


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    seed: int = 0
    """The seed of every random choice."""
    jobs: int | None = None
    """How many cores to use (default: all). Results do not depend on it."""
    json: bool = False
    """Print one JSON document instead of the summary."""


_READING = Parameter(group=Group("Reading the signal", sort_key=1))
_MAY_BE_NEGATIVE = Parameter(allow_leading_hyphen=True)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options(RunOptions):
    column: Annotated[list[str] | None, _READING] = None
    """A column to use, by name or by position in the file from 1. Repeat it for several."""
    time_column: Annotated[str | None, _READING] = None
    """The column that holds time, if it is not recognised; none ignores the file's times."""
    run_column: Annotated[str | None, _READING] = None
    """The column that identifies each row's trajectory, if it is not recognised; or none."""
    dt: Annotated[float | None, _READING] = None
    """The time between the file's rows; for a built-in flow, how often it is sampled."""
    sheet: Annotated[str | None, _READING] = None
    """The sheet of a workbook, or the array or group of a file that holds several."""
    rows: Annotated[str | None, _READING] = None
    """The rows to read, as in 2:500, by the file's own line numbers. Both ends are included."""
    missing: Annotated[list[str] | None, _READING, _MAY_BE_NEGATIVE] = None
    """The strategy for gaps: trim, split, interpolate or drop. Or a sentinel number, or none."""
    flatten: Annotated[bool, _READING] = False
    """Read the columns row by row, as one channel."""
    resample: Annotated[float | None, _READING] = None
    """Interpolate to this time step, with an anti-aliasing filter."""
    decimate: Annotated[int | None, _READING] = None
    """Downsample by this integer factor, with an anti-aliasing filter."""
    detrend: Annotated[bool, _READING] = False
    """Subtract each channel's linear trend."""

    def read_recording(self, *sources: str, points: bool = False) -> Recording:
        """Read each source as a trajectory. With `points`, the rows are a point cloud."""
        from .._inputs.sources import open_source
        from .._io.concatenation import concatenate_recordings

        shared = self.column, self.time_column, self.dt, self.seed
        names = "sheet", "rows", "missing", "flatten", "resample", "decimate", "detrend"
        options = {name: getattr(self, name) for name in (*names, "run_column")}
        recordings = [open_source(source, *shared, points=points, **options) for source in sources]
        return concatenate_recordings(recordings)


DEFAULT_OPTIONS, DEFAULT_RUN_OPTIONS = Options(), RunOptions()
