"""Test whether multiple trajectories can be pooled as samples of one attractor."""

import numpy as np
from scipy.spatial import KDTree

from .._core.formatting import format_list
from .._core.statistics import compute_mean_and_error
from .._core.validation import Floats, Ints
from .._geometry.estimate import Estimate
from .._kernels.neighbours.grid import HASH_MULTIPLIER
from .._series.sampling import MIN_TRAJECTORY_ROWS, sample_rows, sample_trajectories
from .._series.time_series import TimeSeries
from . import stationarity
from .stationarity import BLOCK_COUNT, MIN_Z_SCORE, NEIGHBOURHOOD_RADIUS, DriftTest

MIN_LENGTH = 4  # of a trajectory, in decorrelation times
OVERLAP_ROWS = 64  # consecutive equal rows that show an overlap
MAX_OVERLAP_FRACTION = 0.1  # of the trajectories
MAX_TRAJECTORIES, SAMPLE_ROWS, NEIGHBOUR_COUNT = 200, 8000, 32
MIN_GROUP_FRACTION = 0.03  # of the points
MIN_CROSSING_RATIO = 0.6  # neighbours in the other group over chance: as strict as the drift test
# As fractions of a trajectory. The gap keeps the early and the late part independent.
EARLY_END, LATE_START, SHORT_LATE_START = 0.3, 0.4, 0.7
MIXING_LENGTH = 20  # Theiler windows, after which the initial state has no effect


def refuse_short_trajectories(series: TimeSeries, decorrelation: int) -> Estimate | None:
    """Return a refusal if multiple trajectories end before they decorrelate."""
    length, min_length = series.median_length, max(MIN_TRAJECTORY_ROWS, MIN_LENGTH * decorrelation)
    if not series.has_multiple_trajectories or length >= min_length:
        return None
    if length < MIN_TRAJECTORY_ROWS:
        reason = f"trajectories need at least {MIN_TRAJECTORY_ROWS} rows each, not {length}"
        return Estimate("too_few_points", f"too short: {reason}")
    rate = f"in {decorrelation:,} steps" if decorrelation < length else "too slowly to measure"
    reason = (
        f"the trajectories, of about {length:,} rows, decorrelate {rate}: they are nonstationary, "
        f"cover different sets, or are too short (each needs {MIN_LENGTH} decorrelation times)"
    )
    is_slow = series.row_count < stationarity.MIN_STATIONARY_LENGTH * decorrelation
    return Estimate("nonstationary" if is_slow else "too_few_points", reason)


def hash_rows(values: Floats) -> np.ndarray:
    """Hash each row's bit pattern to a uint64, to find duplicates without comparing pairs."""
    hashes = np.zeros(len(values), np.uint64)
    for column in values.view(np.uint64).T:
        hashes += column
        hashes *= np.uint64(HASH_MULTIPLIER)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def refuse_overlaps(series: TimeSeries) -> Estimate | None:
    """Return a refusal if trajectories share rows, since a copy would be a perfect neighbour."""
    values, size = series.values, min(OVERLAP_ROWS, series.median_length)
    starts = np.array(series.starts)[series.lengths >= size]
    starts = starts[[np.ptp(values[start : start + size], axis=0).any() for start in starts]]
    sums = np.cumsum(np.r_[np.uint64(0), hash_rows(values)])
    rows, indices = series.find_interior_rows(0, size - 1), series.trajectory_indices
    _, firsts, labels, counts = np.unique_all(sums[rows + size] - sums[rows])
    lasts = np.zeros_like(firsts)
    np.maximum.at(lasts, labels, np.arange(len(rows)))
    start_labels = labels[np.searchsorted(rows, starts)]
    first, last = indices[rows[firsts[start_labels]]], indices[rows[lasts[start_labels]]]
    # A window that occurs more often than there are trajectories belongs to the signal.
    copies = np.flatnonzero((first != last) & (counts[start_labels] <= len(series.starts)))
    if len(copies) <= MAX_OVERLAP_FRACTION * len(starts):
        return None
    reason = (
        f"trajectories {first[copies[0]] + 1} and {last[copies[0]] + 1} (counting from 1) hold the "
        "same rows, which would count as independent samples; give each segment only once"
    )
    return Estimate("too_few_points", reason)


def run_stationarity_tests(points: TimeSeries, theiler: int, rng: np.random.Generator) -> DriftTest:
    """Test whether the trajectories drift over time, or differ from one another."""
    test = stationarity.run_recurrence_test(points.values, points.step_indices, theiler, rng)
    return test if test.drifts else _detect_separate_group(points, theiler) or test


def _detect_separate_group(points: TimeSeries, theiler: int) -> DriftTest | None:
    """Return the evidence, if a group of trajectories covers a different set from the others.

    Early rows select the group and late rows test it, which avoids selection bias.
    """
    chosen, indices = np.flatnonzero(points.lengths), points.trajectory_indices
    if len(chosen) < 2:
        return None
    if len(chosen) > MAX_TRAJECTORIES:
        chosen = sample_trajectories(points, MAX_TRAJECTORIES)
    progress = points.step_indices / points.lengths[indices]
    progress[~np.isin(indices, chosen)] = np.nan
    is_short = points.median_length < MIXING_LENGTH * theiler
    early = np.flatnonzero(progress < EARLY_END)
    late = np.flatnonzero(progress >= (SHORT_LATE_START if is_short else LATE_START))
    rows, neighbours, weights = _weigh_neighbours(points.values, early, theiler)
    nodes, adjacency = np.searchsorted(chosen, indices), np.zeros((len(chosen), len(chosen)))
    np.add.at(adjacency, (nodes[rows, None], nodes[neighbours]), weights)
    group = chosen[_find_normalised_cut(adjacency + adjacency.T)]
    if not len(group) or len(late) < NEIGHBOUR_COUNT:
        return None
    rows, neighbours, weights = _weigh_neighbours(points.values, late, theiler)
    is_outside = ~np.isin(indices, group)
    is_query = ~is_outside[rows] & weights.any(axis=1)
    if np.count_nonzero(is_query) < 2 * BLOCK_COUNT or not is_outside[rows].any():
        return None
    ratios = (weights * is_outside[neighbours]).sum(axis=1)[is_query] / is_outside[rows].mean()
    blocks = np.arange(len(ratios)) * BLOCK_COUNT // len(ratios)
    ratio, error = compute_mean_and_error(ratios, blocks)
    if ratio >= min(MIN_CROSSING_RATIO, 1 - MIN_Z_SCORE * error):
        return None
    pairs = np.column_stack([rows, neighbours[np.arange(len(rows)), weights.argmax(axis=1)]])
    reason = (
        "the trajectories do not cover the same set: the points of number "
        f"{format_list((group + 1).tolist(), 4)} (counting from 1) have {1 - ratio:.0%} fewer "
        "neighbours in the others than expected by chance, so the system, its parameters or the "
        "sensor's gain differ" + ", or each still depends on its initial state" * is_short
    )
    return DriftTest(True, reason, ratio, error, pairs[::4], tuple(group.tolist()))


def _weigh_neighbours(points: Floats, rows: Ints, theiler: int) -> tuple[Ints, Ints, Floats]:
    """Return a sample of `rows`, their neighbours in it, and weights that sum to 1 for each row.

    Outside the Theiler window, the nearest neighbour and those within NEIGHBOURHOOD_RADIUS count.
    """
    rows = rows[sample_rows(len(rows), SAMPLE_ROWS)]
    sample, ranks = points[rows], np.arange(1, min(NEIGHBOUR_COUNT, len(rows)) + 1)
    distances, indices = KDTree(sample).query(sample, ranks)
    distances = np.where(np.abs(rows[indices] - rows[:, None]) > theiler, distances, np.nan)
    radius = NEIGHBOURHOOD_RADIUS * np.sqrt(sample.var(axis=0).sum())
    is_near = distances <= np.maximum(np.fmin.reduce(distances, axis=1, keepdims=True), radius)
    return rows, rows[indices], is_near / np.maximum(is_near.sum(axis=1, keepdims=True), 1)


def _find_normalised_cut(graph: Floats) -> Ints:
    """Return the smaller side of the minimum cut, by the Fiedler vector (Shi and Malik 2000)."""
    graph = graph + 0.01 * graph.mean() + 1e-9  # A connected graph has one trivial eigenvector.
    degrees = graph.sum(axis=1)
    roots, volume = np.sqrt(degrees), degrees.sum()
    vectors = np.linalg.eigh(graph / roots / roots[:, None])[1]
    order = np.argsort(vectors[:, -2:][:, 0] / roots)
    fractions = np.cumsum(degrees[order])[:-1] / volume
    within = graph[np.ix_(order, order)].cumsum(axis=0).cumsum(axis=1).diagonal()[:-1] / volume
    cuts = (fractions - within) / (fractions * (1 - fractions))
    cuts[np.minimum(fractions, 1 - fractions) < MIN_GROUP_FRACTION] = np.inf
    if not np.isfinite(cuts).any():
        return order[:0]
    best = int(np.argmin(cuts))
    return np.sort(order[: best + 1] if fractions[best] < 0.5 else order[best + 1 :])
