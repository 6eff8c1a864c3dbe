"""Nearest-neighbour prediction: whether neighbouring points have similar futures."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from .._core.formatting import format_count
from .._core.results import Result
from .._core.statistics import compute_mean_and_error, compute_t_critical
from .._core.validation import Floats, Ints
from .._geometry.scaling_curve import BLOCK_COUNT
from .._kernels.neighbours.distances import iterate_distance_blocks
from .._series.sampling import sample_rows

Outcome = Literal["pass", "fail", "unclear"]

QUERY_COUNT, CANDIDATE_COUNT = 3000, 100_000
MAX_BRUTE_FORCE = 10_000  # candidates; with few for their dimension, a k-d tree is no faster
THINNING = 16
MAX_ERROR_RATIO = 2.0  # to the error of the input's own neighbours
PASS_MARGIN, FAIL_MARGIN = 0.04, 0.08  # added to that limit
MAX_PASSING_ERROR = 0.7  # however large the input's own error is
PERSISTENT_RATIO = 0.7  # of the error to that with THINNING times fewer candidates


@dataclass(frozen=True, repr=False)
class NeighbourTest(Result):
    """The error of predicting the input `horizon` steps ahead from the nearest state.

    Errors are relative to that of a random row. `input_error` is that of the nearest input.
    """

    verdict: Outcome
    error: float
    interval: tuple[float, float]
    input_error: float
    horizon: int

    def __str__(self) -> str:
        return (
            f"neighbouring states predict the input {format_count(self.horizon, 'step')} ahead "
            f"with a normalised error of {self.error:.1%}, against {self.input_error:.1%} for the "
            "input's own neighbours"
        )


def find_neighbour_pairs(
    points: Floats,
    theiler: int,
    *,
    queries: int = QUERY_COUNT,
    candidates: int = CANDIDATE_COUNT,
    segments: int = 2,
) -> tuple[Ints, Ints]:
    """Return a sample of rows, and for each the nearest row outside its segment of the series."""
    rows, pool = sample_rows(len(points), queries), sample_rows(len(points), candidates, 0.5)
    gap = min(theiler, len(points) // 4)
    nearest = [
        find_nearest_rows(points, part, pool[(pool < part[0] - gap) | (pool > part[-1] + gap)])
        for part in np.array_split(rows, segments)
    ]
    return rows, np.concatenate(nearest)


def find_nearest_rows(points: Floats, rows: Ints, candidates: Ints) -> Ints:
    """Return, for each of `rows`, the row among `candidates` whose point is nearest."""
    if len(candidates) <= min(MAX_BRUTE_FORCE, 32 * 2 ** points.shape[1]):
        blocks = iterate_distance_blocks(points[rows], points[candidates])
        return candidates[np.concatenate([block.argmin(axis=1) for _, block in blocks])]
    return candidates[KDTree(points[candidates], balanced_tree=False).query(points[rows])[1]]


def compute_semivariances(values: Floats, pairs: tuple[Ints, Ints]) -> Floats:
    """Return half of each pair's squared difference: on average the variance, if unrelated."""
    return (values[pairs[0]] - values[pairs[1]]) ** 2 / 2


def compute_pair_error(values: Floats, pairs: tuple[Ints, Ints]) -> float:
    """Return the square root of the mean semivariance of `values` over `pairs`."""
    return float(np.sqrt(compute_semivariances(values, pairs).mean()))


def run_neighbour_test(
    states: Floats, futures: Floats, input_error: float, theiler: int, horizon: int
) -> NeighbourTest:
    """Test whether `states` predict the standardised `futures` about as well as the input does.

    The error of sparse neighbours falls as candidates are added. Only an error that persists shows
    that different inputs map to the same state.
    """
    pairs = find_neighbour_pairs(states, theiler)
    squares = compute_semivariances(futures, pairs).mean(axis=1)
    mean, standard_error = compute_mean_and_error(squares, pairs[0] * BLOCK_COUNT // len(states))
    half_width = compute_t_critical(BLOCK_COUNT - 1) * standard_error
    low, error, high = np.sqrt([max(mean - half_width, 0), mean, mean + half_width]).tolist()
    limit = MAX_ERROR_RATIO * input_error
    verdict: Outcome = "pass" if high < min(limit + PASS_MARGIN, MAX_PASSING_ERROR) else "unclear"
    if low > limit + FAIL_MARGIN:
        thinned_count = min(len(states), CANDIDATE_COUNT) // THINNING
        pairs = find_neighbour_pairs(states, theiler, candidates=thinned_count)
        is_persistent = error > PERSISTENT_RATIO * compute_pair_error(futures, pairs)
        verdict = "fail" if is_persistent else "unclear"
    return NeighbourTest(verdict, error, (low, high), input_error, horizon)
