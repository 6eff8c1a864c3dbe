"""The correlation sum over automatically chosen radii."""

from typing import Any, cast

import numpy as np
from scipy.spatial.distance import pdist

from .._core.validation import Floats, Ints
from .._series.sampling import sample_rows
from .correlation_sum import CorrelationSum, PairCounter
from .registry import CurveRequest

RADIUS_COUNT = 56
BLOCK_COUNT = 24  # blocks of consecutive rows, for the sampling error
MAX_CORRELATION_SUM = 0.15  # above it, the finite size of the set biases the slope
MIN_PAIR_COUNT = 60  # expected at the smallest radius
DUPLICATE_TOLERANCE = 1e-9  # of the largest radius: closer points are duplicates
PAIR_BUDGET = 4e8
MIN_CENTRES = 2000
PILOT_SIZE = 256  # points in the pilot sample that sets the range of radii


def choose_centres(size: int, rng: np.random.Generator, budget: float = PAIR_BUDGET) -> Ints:
    """Return the rows to count neighbours around: all `size` rows, up to a `budget` of pairs."""
    return sample_rows(size, max(MIN_CENTRES, int(budget / size)), rng.random())


def compute_correlation_curve(request: CurveRequest) -> CorrelationSum:
    """Return the curve of the "correlation" and "takens" estimators."""
    centres = choose_centres(len(request.points), request.rng)
    return compute_scaling_curve(request.points, request.theiler, centres, request.metric)


def compute_scaling_curve(
    points: Floats, theiler: int, centres: Ints, metric: str = "euclidean"
) -> CorrelationSum:
    """Return C(r) from MIN_PAIR_COUNT pairs up to MAX_CORRELATION_SUM.

    The first radius counts duplicate points.
    """
    counter = PairCounter(points, theiler, metric)
    pilot = centres[sample_rows(len(centres), PILOT_SIZE)]
    rounding = 16 * float(np.spacing(np.abs(points[pilot]).max()))
    distances = pdist(points[pilot], cast(Any, metric))
    high = max(float(np.quantile(distances, MAX_CORRELATION_SUM)), 4 * rounding)
    tolerance = max(DUPLICATE_TOLERANCE * high, rounding)
    pilot_curve = counter.count_around(pilot, np.geomspace(tolerance, high, 32)[:-1], 1)
    low = _find_min_radius(pilot_curve, MIN_PAIR_COUNT * len(pilot) / len(centres))
    radii = np.r_[tolerance, np.geomspace(max(low, 2 * tolerance), high, RADIUS_COUNT)]
    return counter.count_around(centres, radii, BLOCK_COUNT)


def _find_min_radius(pilot: CorrelationSum, target_count: float) -> float:
    """Extrapolate to the radius at which the pilot has `target_count` pairs beside duplicates."""
    counts, radii = pilot.counts - pilot.counts[0], pilot.radii
    target_count = max(target_count, pilot.counts[0])
    reliable = np.flatnonzero(counts >= max(target_count, 10))
    if not len(reliable):
        return float(radii[-1] / 2)
    k = reliable[0]
    slope = np.log(counts[k] / max(counts[k - 1], 0.5)) / np.log(radii[1] / radii[0])
    if len(reliable) > 1:
        slope = max(slope, np.log(counts[-1] / counts[k]) / np.log(radii[-1] / radii[k]))
    return float(radii[k] * (target_count / counts[k]) ** (1 / max(slope, 0.5)))
