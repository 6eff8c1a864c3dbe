"""Sets of input sequences, and the weighted metric on them (the paper's section 2.2)."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core import validation
from .._core.errors import InputError
from .._core.validation import Floats, Seed, as_count, as_table
from .._geometry.estimate import Estimate
from .._series.time_series import TimeSeries
from .._systems.base import System, draw_uniform_points
from .._systems.immutable import Immutable
from .._systems.simulation.run import trajectory
from .sequence_dimension import estimate_weighted_dimension

MAX_VALUES = 2**28
NORMS = {"euclidean": 2, "cityblock": 1, "chebyshev": np.inf}
TRAJECTORY_STRIDE = 10  # steps between the origins of orbits from a flow


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Sequences(Immutable):
    """An immutable set of input sequences, with the shift map and the weighted metric.

    As an array, and therefore as an argument of the analyses, a set is its `past`.

    Parameters
    ----------
    values : array_like of shape (sequences, time, channels)
        In time order. One sequence can be given as (time, channels), or flat.
    origin : int, optional
        The row that is time 0. By default the last, so that the rows are an input history.
    periodic : bool
        Whether the rows are one period of a periodic sequence.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", sections 2.2 and 2.4.

    Examples
    --------
    >>> u = pb.Sequences([8, 0, 1, 0, 6], origin=2)
    >>> u.at(0).tolist(), u.shift(2).at(0).tolist()
    ([[1.0]], [[6.0]])
    >>> u.distance(pb.Sequences(np.zeros(5), origin=2), weight=0.5).tolist()
    [2.0]
    """

    values: Floats
    origin: int
    periodic: bool
    _theiler: int  # sequences whose indices are this close overlap on one orbit

    def __init__(
        self, values: ArrayLike, *, origin: int | None = None, periodic: bool = False
    ) -> None:
        array = validation.as_floats(values, "values")
        if array.ndim != 3 or not array.size:
            array = as_table(array, "values")[None]
        last = array.shape[1] - 1
        origin = last if origin is None else as_count(origin, "origin", minimum=0, maximum=last)
        periodic = validation.as_flag(periodic, "periodic")
        vars(self).update(values=array, origin=origin, periodic=periodic, _theiler=0)

    @classmethod
    def random(
        cls,
        count: int,
        channels: int = 1,
        *,
        past: int = 30,
        future: int = 0,
        box: ArrayLike = (0.0, 1.0),
        symbols: ArrayLike | None = None,
        rng: Seed = None,
    ) -> Sequences:
        """Draw sequences of independent, identically distributed terms.

        Parameters
        ----------
        count, channels : int
            The number of sequences, and of channels.
        past, future : int
            The terms have times from -`past` to `future`.
        box : array_like
            The (low, high) bounds of uniformly distributed terms.
        symbols : array_like, optional
            An alphabet to draw from instead: numbers, or rows with a value for each channel.
        rng : int or numpy.random.Generator, optional
            The seed; None draws fresh entropy.

        Returns
        -------
        Sequences
        """
        shape = _as_shape(count, _as_length(past, future), channels)
        return cls(_draw_terms(shape, box, symbols, rng), origin=past)

    @classmethod
    def of_period(
        cls,
        count: int,
        period: int,
        channels: int = 1,
        *,
        box: ArrayLike = (0.0, 1.0),
        symbols: ArrayLike | None = None,
        rng: Seed = None,
    ) -> Sequences:
        """Draw periodic sequences (Theorem 3.7), with independent terms within one period.

        Parameters
        ----------
        count, period, channels : int
            The number of sequences, of terms in a period, and of channels.
        box : array_like
            The (low, high) bounds of uniformly distributed terms.
        symbols : array_like, optional
            An alphabet to draw from instead: numbers, or rows with a value for each channel.
        rng : int or numpy.random.Generator, optional
            The seed; None draws fresh entropy.

        Returns
        -------
        Sequences
        """
        shape = _as_shape(count, as_count(period, "period"), channels)
        return cls(_draw_terms(shape, box, symbols, rng), periodic=True)

    @classmethod
    def orbits(
        cls,
        source: System | ArrayLike,
        count: int | None = None,
        *,
        past: int = 30,
        future: int = 0,
        rng: Seed = None,
    ) -> Sequences:
        """Extract the orbits V(U, phi) of Theorem 3.4 as windows of a trajectory.

        Parameters
        ----------
        source : System, Recording or array_like of shape (time, channels)
            An autonomous system to simulate, or a recorded series.
        count : int, optional
            The number of sequences. By default 10,000 for a system, and every window of a series.
        past, future : int
            The terms have times from -`past` to `future`.
        rng : int or numpy.random.Generator, optional
            The seed of a system's initial state.

        Returns
        -------
        Sequences
        """
        length = _as_length(past, future)
        if isinstance(source, System):
            count = as_count(10_000 if count is None else count, "count")
            stride = TRAJECTORY_STRIDE if source.dt else 1
            source = trajectory(source, (count - 1) * stride + length, rng=rng)
        series = as_table(source, "source")
        # No window crosses a boundary between a recording's trajectories.
        edges = [*(source.starts if isinstance(source, TimeSeries) else [0]), len(series)]
        offsets = np.concatenate([np.arange(a, b - length + 1) for a, b in pairwise(edges)])
        if not (max_count := len(offsets)):
            expected = f"a trajectory of at least past + future + 1 = {length:,} rows"
            raise InputError(f"source must have {expected}, got {np.diff(edges).max():,}")
        count = max_count if count is None else as_count(count, "count", maximum=max_count)
        _as_shape(count, length, series.shape[1])
        stride = max(1, (max_count - 1) // max(count - 1, 1))
        sequences = cls(series[offsets[::stride][:count, None] + np.arange(length)], origin=past)
        vars(sequences)["_theiler"] = -(-length // stride)
        return sequences

    @property
    def times(self) -> np.ndarray:
        """The time of each row."""
        return np.arange(self.values.shape[1]) - self.origin

    @property
    def past(self) -> Floats:
        """The terms up to time 0, as (sequences, time, channels)."""
        if self.periodic:
            return np.roll(self.values, -1 - self.origin, axis=1)
        return self.values[:, : self.origin + 1]

    def at(self, n: int) -> Floats:
        """Return the projection pi_n: the terms at time `n`, as (sequences, channels)."""
        return self.values[:, self._get_row(n)]

    def shift(self, n: int = 1) -> Sequences:
        """Apply the shift map theta^n, after which time 0 is the former time `n`."""
        return self._copy_with(origin=self._get_row(n))

    def distance(
        self, other: Sequences | ArrayLike, weight: ArrayLike = 0.5, *, norm: str = "euclidean"
    ) -> Floats:
        """Compute the weighted distance, over the times that both sets contain::

            d(u, v) = sup_n w[|n|] |u[n] - v[n]|

        Parameters
        ----------
        other : Sequences or array_like
            As many sequences as this set, or one. An array is a history that ends at time 0.
        weight : float or array_like
            A ratio, for w[n] = weight^n, or the list of weights.
        norm : {"euclidean", "cityblock", "chebyshev"}
            The norm within a term.

        Returns
        -------
        ndarray of shape (sequences,)
        """
        other = other if isinstance(other, Sequences) else Sequences(other)
        order = NORMS[validation.as_choice(norm, "norm", NORMS)]
        count, _, channels = self.values.shape
        other_count, _, other_channels = other.values.shape
        if channels != other_channels or (count != other_count and 1 not in (count, other_count)):
            raise InputError(
                f"other must match {count:,} sequences (or be 1) of {channels} channels, got "
                f"{other_count:,} of {other_channels}"
            )
        times = _find_common_times(self, other)
        distances = np.linalg.norm(self._get_terms(times) - other._get_terms(times), order, axis=2)
        return (distances * _compute_weights(times, weight)).max(axis=1)

    def dimension(self, weight: ArrayLike = 0.5, *, rng: Seed = None) -> Estimate:
        """Estimate the correlation dimension in the weighted metric: dim V of Theorem 3.1.

        Parameters
        ----------
        weight : float or array_like
            A ratio, for w[n] = weight^n, or the list of weights.
        rng : int or numpy.random.Generator, optional
            The seed of the reference points; None means 0.

        Returns
        -------
        Estimate
            It depends on the weights. It is refused if the sequences are too short for the fitted
            scales, or if the dimension is infinite, as for independent terms from an interval.
        """
        times = _find_common_times(self, self)
        terms, weights = self._get_terms(times), _compute_weights(times, weight)
        return estimate_weighted_dimension(terms, weights, times, self.periodic, self._theiler, rng)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Sequences:
        if isinstance(index, tuple):
            message = f"index must select sequences only, got {index!r:.60}; at() selects times"
            raise InputError(message)
        return self._copy_with(values=self.values[index].reshape(-1, *self.values.shape[1:]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.past, dtype, copy=copy)

    def __repr__(self) -> str:
        count, length, channels = self.values.shape
        span = f"period {length}" if self.periodic else f"times {self.times[0]} to {self.times[-1]}"
        return f"<Sequences: {count:,} of {channels} channels, {span}>"

    def _copy_with(self, **changes: Any) -> Sequences:
        duplicate = object.__new__(Sequences)
        vars(duplicate).update(vars(self) | changes)
        return duplicate

    def _get_row(self, n: int) -> int:
        length = self.values.shape[1]
        if self.periodic:
            return (self.origin + as_count(n, "n", minimum=-(2**62))) % length
        first, last = -self.origin, length - 1 - self.origin
        return self.origin + as_count(n, "n", minimum=first, maximum=last)

    def _get_terms(self, times: np.ndarray) -> Floats:
        return self.values[:, (self.origin + times) % self.values.shape[1]]


def _find_common_times(a: Sequences, b: Sequences) -> np.ndarray:
    """Return the times in both sets; if both are periodic, one common period centred on 0."""
    if ends := [operand.times[[0, -1]] for operand in (a, b) if not operand.periodic]:
        return np.arange(max(end[0] for end in ends), min(end[1] for end in ends) + 1)
    period = int(np.lcm(a.values.shape[1], b.values.shape[1]))
    return np.arange(period) - period // 2


def _compute_weights(times: np.ndarray, weight: ArrayLike) -> Floats:
    return validation.as_weights(weight, int(np.abs(times).max()) + 1)[np.abs(times)]


def _as_length(past: int, future: int) -> int:
    return as_count(past, "past", minimum=0) + 1 + as_count(future, "future", minimum=0)


def _as_shape(count: int, length: int, channels: int) -> tuple[int, int, int]:
    shape = as_count(count, "count"), length, as_count(channels, "channels")
    as_count(shape[0] * shape[1] * shape[2], "count x length x channels", maximum=MAX_VALUES)
    return shape


def _draw_terms(
    shape: tuple[int, int, int], box: ArrayLike, symbols: ArrayLike | None, rng: Seed
) -> Floats:
    generator = validation.as_generator(rng)
    if symbols is not None:
        table = as_table(symbols, "symbols")
        if (width := table.shape[1]) not in (1, shape[2]):
            raise InputError(f"symbols must be numbers or rows of {shape[2]}, got rows of {width}")
        if width > 1:
            return generator.choice(table, shape[:2])
        return generator.choice(table[:, 0], shape)
    bounds = validation.as_box(box, shape[2], "box")
    return draw_uniform_points(bounds, shape[0] * shape[1], generator).reshape(shape)
