"""One or more trajectories, stored consecutively in the rows of one array."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._core.validation import Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class TimeSeries:
    """Evenly sampled trajectories of one system. No time step crosses a trajectory boundary.

    Attributes
    ----------
    values : ndarray, shape (rows, channels)
    names : tuple of str
        The channel names; empty if the channels are unnamed.
    dt : float or None
        The time between rows, if it is known.
    starts : tuple of int
        The first row of each trajectory, in ascending order from 0.
    """

    values: Floats
    names: tuple[str, ...] = ()
    dt: float | None = None
    starts: tuple[int, ...] = field(default=(0,), kw_only=True)

    @classmethod
    def from_trajectories(cls, trajectories: Iterable[Floats]) -> Self:
        """Concatenate arrays of shape (rows, channels)."""
        arrays = list(trajectories)
        starts = tuple(accumulate(map(len, arrays[:-1]), initial=0))
        return cls(np.concatenate(arrays), starts=starts)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype=dtype, copy=copy)

    @property
    def row_count(self) -> int:
        """The number of rows in all trajectories together."""
        return len(self.values)

    @property
    def has_multiple_trajectories(self) -> bool:
        """Whether there is more than one trajectory."""
        return len(self.starts) > 1

    @property
    def trajectories(self) -> list[Floats]:
        """The values of each trajectory."""
        return self.split_rows(self.values)

    @property
    def spans(self) -> list[range]:
        """The row indices of each trajectory."""
        return [range(*bounds) for bounds in pairwise([*self.starts, self.row_count])]

    @property
    def lengths(self) -> Ints:
        """The row count of each trajectory."""
        return np.diff([*self.starts, self.row_count])

    @property
    def median_length(self) -> int:
        """The row-weighted median: half of all rows are in trajectories at least this long."""
        lengths = np.sort(self.lengths)
        return int(lengths[np.argmax(np.cumsum(lengths) > self.row_count / 2)])

    @property
    def trajectory_indices(self) -> Ints:
        """For each row, the index of its trajectory."""
        return np.repeat(np.arange(len(self.starts)), self.lengths)

    @property
    def step_indices(self) -> Ints:
        """For each row, its index within its trajectory."""
        return np.arange(self.row_count) - np.repeat(self.starts, self.lengths)

    def get_span(self, row: int) -> range:
        """Return the row indices of the trajectory that contains `row`."""
        index = bisect(self.starts, row)
        stop = self.starts[index] if index < len(self.starts) else self.row_count
        return range(self.starts[index - 1], stop)

    def split_rows(self, array: Floats) -> list[Floats]:
        """Split an array that is aligned with `values` at the trajectory boundaries."""
        return np.split(array, self.starts[1:])

    def slice_rows(self, start: int = 0, stop: int | None = None) -> Self:
        """Return a view of `values[start:stop]`, with the trajectory boundaries inside it."""
        start, stop, _ = slice(start, stop).indices(self.row_count)
        starts = (0, *(row - start for row in self.starts if start < row < stop))
        return replace(self, values=self.values[start:stop], starts=starts)

    def find_interior_rows(self, before: int, after: int = 0) -> Ints:
        """Return the rows with `before` earlier and `after` later rows in their own trajectory."""
        steps, lengths = self.step_indices, self.lengths
        return np.flatnonzero((steps >= before) & (np.repeat(lengths, lengths) - steps > after))

    def find_usable_spans(self, first_row: int, washout: int) -> list[range]:
        """Return the nonempty spans of rows from `first_row` that follow `washout` earlier rows."""
        spans = (range(max(span.start + washout, first_row), span.stop) for span in self.spans)
        return [span for span in spans if span]
