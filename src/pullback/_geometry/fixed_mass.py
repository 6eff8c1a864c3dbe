"""Estimators from each centre's own neighbours: fixed mass, and pointwise dimensions."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from scipy.special import digamma

from .._core.validation import Floats, Ints
from .._series.sampling import sample_rows
from .correlation_sum import PairCounter
from .log_curve import MIN_DUPLICATE_RATIO
from .mass_curve import MassCurve, compute_block_influence
from .registry import CurveRequest
from .scaling_curve import BLOCK_COUNT, DUPLICATE_TOLERANCE, PILOT_SIZE

Counts = NDArray[np.int32]

CENTRE_COUNT, RADIUS_COUNT, RANK_COUNT = 5000, 128, 40
EXTRA_RADII = 4  # counted beyond the radius at which the median centre has enough neighbours
MIN_RANK = 4
MAX_MASS = 0.1  # as a fraction of all points
MIN_COVERAGE = 0.98  # the fraction of centres that must have a neighbour within a radius


class Neighbourhoods:
    """Neighbour counts within `radii` of the centres at `rows`, excluding duplicates."""

    def __init__(self, points: Floats, theiler: int, metric: str, rows: Ints) -> None:
        self._counter = PairCounter(points, theiler, metric)
        self.rows, self.size = rows, len(points)
        pilot = rows[sample_rows(len(rows), PILOT_SIZE)]
        high = 2 * float(pdist(points[pilot], cast(Any, metric)).max()) or 1.0
        coarse = np.geomspace(DUPLICATE_TOLERANCE * high, high, 48)
        counts = self._counter.count_per_centre(pilot, coarse)
        counts -= counts[:, :1].copy()
        low = coarse[max(int(np.argmax(counts.mean(axis=0) > 0.1)) - 1, 1)]
        self.radii = np.geomspace(low, high, RADIUS_COUNT)
        self._pilot = coarse, np.log1p(np.median(counts, axis=0))
        self._duplicates = self._counter.count_per_centre(rows, coarse[:1])
        self.mean_duplicates = float(self._duplicates.mean())
        self.blocks = rows * BLOCK_COUNT // self.size
        self.curve_fields = (self.size**2, theiler, points.shape[1])

    @classmethod
    def from_request(cls, request: CurveRequest) -> Neighbourhoods:
        rows = sample_rows(len(request.points), CENTRE_COUNT, request.rng.random())
        return cls(request.points, request.theiler, request.metric, rows)

    def count_neighbours(self, target: float, *, on_average: bool = False) -> Counts:
        """Return counts as (centres, radii), until each centre, or their mean, reaches `target`.

        A centre's last count is repeated at the larger radii.
        """
        coarse, logs = self._pilot
        expected_radius = np.exp(np.interp(np.log1p(target), logs, np.log(coarse)))
        start, stop = 0, int(np.searchsorted(self.radii, expected_radius)) + EXTRA_RADII
        pending, passes = np.arange(len(self.rows)), []
        while start < RADIUS_COUNT and len(pending):
            block = self._counter.count_per_centre(self.rows[pending], self.radii[start:stop])
            if self.mean_duplicates:
                block -= self._duplicates[pending]
            passes.append((pending, start, block))
            start, stop = start + block.shape[1], stop + 2 * EXTRA_RADII
            if not on_average:
                pending = pending[block[:, -1] < target]
            elif block[:, -1].mean() > target:
                break
        counts = np.empty((len(self.rows), start), np.int32)
        for centres, first, block in passes:
            last = first + block.shape[1]
            counts[centres, first:last], counts[centres, last:] = block, block[:, -1:]
        return counts

    def sum_log_ratios(self, counts: Counts, k: int) -> Floats:
        """Return each centre's sum of log(r_k / r_j) over its neighbours j < k.

        That is the integral of its count over log r up to neighbour k, by the trapezoidal rule.
        """
        first, second = np.log(self.radii[:2])
        steps = (self.find_log_distances(counts, np.array([k]))[:, 0] - first) / (second - first)
        last = np.minimum(steps.astype(np.int64), counts.shape[1] - 2)  # complete trapezoids
        heights = np.minimum(counts, k - 1)
        inner, outer = (heights[np.arange(len(counts)), last + side] for side in (0, 1))
        excess = outer + (k - 1) * (counts.shape[1] - 2 - last)
        area = heights.sum(axis=1) - excess - (heights[:, 0] + inner) / 2
        return (second - first) * (area + (steps - last) * (inner + outer) / 2)

    def find_log_distances(self, counts: Counts, ranks: Ints) -> Floats:
        """Interpolate the log distance from each centre to its neighbour of each rank."""
        bases = np.arange(len(counts))[:, None] * counts.shape[1]
        if len(ranks) == 1:
            outer = (counts < ranks[0]).sum(axis=1, keepdims=True)
        else:  # Offset each row above the previous one, so that one binary search serves all.
            offsets = bases * self.size
            outer = np.searchsorted((counts + offsets).ravel(), ranks + offsets) - bases
        outer = np.clip(outer, 1, counts.shape[1] - 1)
        low, high = counts.take(bases + outer - 1), counts.take(bases + outer)
        logs, fraction = np.log(self.radii), np.clip((ranks - low) / (high - low + 1), 0, 1)
        return logs[outer - 1] + (logs[1] - logs[0]) * fraction


def compute_fixed_mass_curve(request: CurveRequest) -> MassCurve:
    """Return exp(digamma(k)) / N against the distance to neighbour k (Badii and Politi 1985)."""
    local = Neighbourhoods.from_request(request)
    neighbour_counts = local.count_neighbours(max(MAX_MASS * local.size, MIN_RANK))
    max_rank = max(min(MAX_MASS * local.size, int(neighbour_counts[:, -1].min())), MIN_RANK)
    min_rank = min(MIN_RANK + MIN_DUPLICATE_RATIO * local.mean_duplicates, max_rank)
    ranks = np.unique(np.geomspace(min_rank, max_rank, RANK_COUNT).astype(int))
    logs = local.find_log_distances(neighbour_counts, ranks)
    x, y = logs.mean(axis=0), digamma(ranks) - np.log(local.size)
    usable = np.diff(x, prepend=-np.inf) > 0
    slope = np.ptp(y) / (np.ptp(x) or 1)
    influence = -2 * slope * compute_block_influence(logs, local.blocks)[:, usable]
    radii, masses, counts = np.exp(x[usable]), np.exp(y[usable]), 1.0 * len(logs) * ranks[usable]
    return MassCurve("fixed mass", radii, masses, counts, *local.curve_fields, influence)


def compute_pointwise_curve(request: CurveRequest) -> MassCurve:
    """Return the geometric mean of C_i(r), whose slope is the mean pointwise dimension."""
    local = Neighbourhoods.from_request(request)
    max_count = 1.5 * MAX_MASS * local.size
    neighbour_counts = local.count_neighbours(max_count, on_average=True)
    means = neighbour_counts.mean(axis=0)
    usable = ((neighbour_counts > 0).mean(axis=0) >= MIN_COVERAGE) & (means <= max_count)
    usable &= means >= MIN_DUPLICATE_RATIO * local.mean_duplicates
    logs = np.log((neighbour_counts[:, usable] + 0.5) / local.size)  # 0.5 corrects the log's bias.
    masses, influence = np.exp(logs.mean(axis=0)), 2 * compute_block_influence(logs, local.blocks)
    radii, counts = local.radii[: len(usable)][usable], len(logs) * local.size * masses
    return MassCurve("mean mass", radii, masses, counts, *local.curve_fields, influence)
