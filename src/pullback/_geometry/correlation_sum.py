"""The correlation sum: the fraction of pairs of points within each distance."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import iadd
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import InputError
from .._core.plotting import STATE_COLOUR, format_log_axis, get_axes
from .._core.results import NOT_IN_JSON, Result
from .._core.validation import Floats, Ints, as_choice, as_count, as_floats, as_table
from .._kernels.neighbours import pairs, theiler_window
from .._kernels.neighbours.kd_tree import build_tree
from .._kernels.neighbours.leaf_distances import METRICS, as_columns
from .._kernels.simd.lanes import LANES
from .._parallel.threads import get_thread_count, map_parallel, raise_if_cancelled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHUNK_COST = 3e8  # coordinate differences in one call of the window kernel: about 0.05 s
MIN_PARALLEL_COST = 2e7  # below it, starting threads costs more than it saves
WINDOW_PAIR_COST = 200  # of a pair in the Theiler window, which the tree cannot prune


@dataclass(frozen=True, eq=False, repr=False)
class CorrelationSum(Result):
    """The number of pairs of points within each radius.

    Attributes
    ----------
    radii : ndarray
    counts : ndarray of int
        `counts[k]` of the examined pairs are within `radii[k]`.
    pairs : int
        The number of pairs that were examined.
    theiler : int
        The Theiler window: pairs up to this many rows apart are excluded.
    metric : str
    coordinates : int
        The number of coordinates of a point.
    block_counts : ndarray, shape (blocks, radii), or None
        The counts for each block of consecutive rows, in the curve of an `Estimate`.

    Examples
    --------
    >>> curve = pb.correlation_sum([0, 1, 2, 3, 4], [1, 4])
    >>> curve.pairs, curve.values.tolist()
    (10, [0.4, 1.0])
    """

    radii: Floats
    counts: Ints
    pairs: int
    theiler: int
    metric: str
    coordinates: int
    block_counts: Ints | None = field(default=None, metadata=NOT_IN_JSON)

    @property
    def values(self) -> Floats:
        """C(r), the fraction of pairs within each radius."""
        return self.counts / max(self.pairs, 1)

    def __str__(self) -> str:
        return (
            f"{len(self.radii)} radii from {self.radii.min():.3g} to {self.radii.max():.3g}, "
            f"{self.pairs:,} pairs, Theiler window {self.theiler}"
        )

    def plot(self, ax: Axes | None = None, *, colour: str = STATE_COLOUR) -> Axes:
        """Draw C(r) on logarithmic axes."""
        ax = get_axes(ax)
        mask = (self.counts > 0) & (self.radii > 0)
        mask[0] &= self.block_counts is None  # In an estimate, radii[0] only counts duplicates.
        ax.loglog(self.radii[mask], self.values[mask], ".", color=colour, markersize=4)
        ax.set(xlabel="radius r", ylabel="correlation sum C(r)")
        format_log_axis(ax.xaxis)
        format_log_axis(ax.yaxis)
        return ax


def correlation_sum(
    points: ArrayLike, radii: ArrayLike, *, theiler: int = 0, metric: str = "euclidean"
) -> CorrelationSum:
    """Count the pairs of points within each radius, exactly and in linear memory.

    C(r) = #{(i, j): j - i > w, |x_i - x_j| <= r} / #{(i, j): j - i > w}. Ties are resolved as in
    `scipy.spatial.distance.pdist(points, metric) <= radius`.

    Parameters
    ----------
    points : array-like, shape (rows, coordinates)
    radii : array-like, shape (n,)
        Non-negative, in any order.
    theiler : int
        The Theiler window w, in rows, which excludes pairs that are correlated in time.
    metric : {"euclidean", "chebyshev", "cityblock"}

    Returns
    -------
    CorrelationSum

    References
    ----------
    Grassberger and Procaccia (1983); Theiler (1986) for the window.

    Examples
    --------
    >>> pb.correlation_sum([0, 1, 2, 3, 4], [1, 2, 4], theiler=1).counts.tolist()
    [0, 3, 6]
    """
    table, radii = as_table(points, "points"), as_floats(radii, "radii")
    if radii.ndim != 1 or radii.size == 0:
        raise InputError(f"radii must be a non-empty 1-D array, got shape {radii.shape}")
    if radii.min() < 0:
        raise InputError(f"radii must be at least 0, got {radii.min():g}")
    theiler = as_count(theiler, "theiler", minimum=0)
    counter = PairCounter(table, theiler, as_choice(metric, "metric", METRICS))
    ascending, indices = np.unique(radii, return_inverse=True)
    usable = max(len(table) - 1 - theiler, 0)
    counts = counter.count_pairs(ascending)[indices] if usable else np.zeros(len(radii), np.int64)
    pair_count = usable * (usable + 1) // 2
    return CorrelationSum(radii.copy(), counts, pair_count, theiler, metric, table.shape[1])


class PairCounter:
    """A k-d tree over `points`, for repeated neighbour counts outside the Theiler window."""

    def __init__(self, points: Floats, theiler: int, metric: str = "euclidean") -> None:
        # One array type, so that read-only input needs no second compilation.
        self.points = np.require(points, requirements=["C", "W"])
        self.theiler = min(theiler, len(points))
        self.metric = metric
        self._metric_code = METRICS.index(metric)
        self._tree = build_tree(self.points)

    def count_pairs(self, radii: Floats) -> Ints:
        """Return the number of unordered pairs within each of the ascending `radii`."""
        rows = np.arange(len(self.points))
        return self._count_by_group(rows, np.zeros_like(rows), radii, once=True)[0]

    def count_around(self, rows: Ints, radii: Floats, block_count: int) -> CorrelationSum:
        """Count pairs (centre, any point) for the centres at `rows`, by block of time."""
        size, width = self.points.shape
        counts = self._count_by_group(rows, rows * block_count // size, radii)
        window = np.minimum(rows + self.theiler, size - 1) - np.maximum(rows - self.theiler, 0) + 1
        totals, pair_count = counts.sum(axis=0), int((size - window).sum())
        return CorrelationSum(radii, totals, pair_count, self.theiler, self.metric, width, counts)

    def count_per_centre(self, rows: Ints, radii: Floats) -> Ints:
        """Return the neighbour counts of the centres at `rows`, with shape (centres, radii)."""
        return self._count_by_group(rows, np.arange(len(rows)), radii)

    @cached_property
    def _columns(self) -> Floats:
        return as_columns(self.points)

    def _count_by_group(self, rows: Ints, groups: Ints, radii: Floats, once: bool = False) -> Ints:
        """Count neighbours in the tree, minus those in the window. `rows` and `groups` ascend."""
        size, width = self.points.shape
        centres = self._tree if len(rows) == size else build_tree(self.points[rows])
        leaves = np.flatnonzero(centres.spans[:, 2] == 0)
        limits, group_sizes = pairs.compute_limits(radii, self._metric_code), np.bincount(groups)
        cost = len(rows) * (size * (width + 4) + self.theiler * WINDOW_PAIR_COST)
        task_count = min(len(leaves), get_thread_count() if cost > MIN_PARALLEL_COST else 1)
        # Tasks can share one output array if each centre writes only to its own row.
        is_shared = group_sizes.max() == 1
        shape = (1 if is_shared else task_count, len(group_sizes), len(radii))
        counts, shells = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
        # If every point is a centre, a pair in the window is measured from its earlier row only.
        is_symmetric = len(rows) == size and not (once or is_shared)
        window = (groups if is_symmetric else groups[:0], once or is_symmetric)

        def run_task(index: int) -> None:
            part, output = slice(index, None, task_count), index % len(counts)
            arguments = (self._tree, limits, self._metric_code, once, groups, counts[output])
            pairs.count_neighbours(centres, leaves[part].copy(), *arguments)
            if self.theiler:
                self._count_window(rows[part], groups[part], *window, limits, shells[output])

        list(map_parallel(run_task, range(task_count)))
        totals = reduce(iadd, counts)
        if self.theiler:
            totals -= reduce(iadd, shells).cumsum(axis=1, out=shells[0])
        if is_symmetric or not (once or self.theiler):
            totals -= group_sizes[:, None]  # the centres themselves
        return totals

    def _count_window(
        self, rows: Ints, groups: Ints, partners: Ints, once: bool, limits: Floats, shells: Ints
    ) -> None:
        """Add the pairs in the Theiler window to `shells`; if `once`, only with later rows."""
        lags = (1 if once else -self.theiler, self.theiler)
        options = (lags, limits, theiler_window.build_limit_table(limits), self._metric_code)
        step = 1 + int(CHUNK_COST / (lags[1] - lags[0] + LANES) / (self.points.shape[1] + 20))
        for first in range(0, len(rows), step):
            raise_if_cancelled()
            inputs = (self.points, self._columns, rows[first : first + step].copy())
            outputs = (groups[first : first + step].copy(), partners, shells)
            theiler_window.count_in_window(*inputs, *options, *outputs)
