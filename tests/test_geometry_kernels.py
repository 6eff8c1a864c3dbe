"""The estimators' optimised kernels agree with direct NumPy and SciPy computations."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import multivariate_normal
from signals import simulate_orbit

import pullback as pb
from pullback._geometry import scaling_curve
from pullback._geometry.bayesian_regression import LINE_PRIOR_STD, fit_slopes
from pullback._geometry.fixed_mass import Neighbourhoods
from pullback._kernels.linalg.slope_weights import compute_slope_weights
from pullback._kernels.neighbours.grid import fill_boxes
from pullback._series_analysis import stationarity
from pullback._series_analysis.neighbour_prediction import find_nearest_rows

RNG = np.random.default_rng(0)
POINT_SETS = {
    "square": RNG.random((900, 2)),
    "lattice": RNG.integers(0, 7, (900, 3)) / 7,
    "high-dimensional": RNG.random((900, 40)),
    "nonuniform": RNG.random((900, 2)) ** 3,
}
for_each_point_set = pytest.mark.parametrize("points", POINT_SETS.values(), ids=POINT_SETS)


@for_each_point_set
@pytest.mark.parametrize("side", [2.0, 9.0, 1e12])
def test_box_assignment_matches_floor_quantisation(points, side):
    size, shifts = len(points), np.linspace(0, 0.9, points.shape[1])
    blocks, (box, counts, visits, last_block) = (
        np.arange(size) // 100,
        np.empty((4, size), np.int64),
    )
    table = np.zeros(1024, np.int32), np.empty(size, np.uint64)
    box_count = fill_boxes(
        points.T.copy(), side, shifts, blocks, *table, box, counts, visits, last_block
    )
    corners = np.floor(points * side + shifts)
    same_box = (corners[:, None] == corners).all(axis=2)
    assert box_count == len(np.unique(corners, axis=0))
    np.testing.assert_array_equal(box[:, None] == box, same_box)
    np.testing.assert_array_equal(counts[box], same_box.sum(axis=1))
    np.testing.assert_array_equal(
        visits[box], same_box.reshape(size, -1, 100).any(axis=2).sum(axis=1)
    )


@for_each_point_set
@pytest.mark.parametrize("theiler", [0, 50])
def test_time_separation_ratio_matches_the_full_distance_matrix(points, theiler):
    rows = np.arange(len(points))
    result = stationarity.run_recurrence_test(points, rows % 300, theiler, np.random.default_rng(0))
    allowed, separations = (
        abs(rows[:, None] - rows) > theiler,
        abs(rows[:, None] % 300 - rows % 300),
    )
    distances = np.where(allowed, cdist(points, points, "sqeuclidean"), np.inf)
    min_square = stationarity.NEIGHBOURHOOD_RADIUS**2 * points.var(axis=0).sum()
    is_neighbour = distances <= np.maximum(np.sort(distances)[:, [3]], min_square)
    ratios = separations.mean(axis=1, where=is_neighbour) / separations.mean(axis=1, where=allowed)
    assert result.ratio == pytest.approx(ratios.mean())
    nearest = stationarity.run_recurrence_test(
        points, rows, theiler, np.random.default_rng(0)
    ).pairs.T
    np.testing.assert_allclose(distances[*nearest], distances.min(axis=1)[nearest[0]])


@for_each_point_set
@pytest.mark.parametrize("target_count", [10, 200, 5000])
def test_neighbour_counts_are_exact_up_to_the_target_count(points, target_count):
    neighbourhoods = Neighbourhoods(points, 0, "euclidean", np.arange(0, len(points), 3))
    distances = cdist(points[neighbourhoods.rows], points)[..., None]
    expected = ((distances > 1e-8) & (distances <= neighbourhoods.radii)).sum(axis=1)
    counts = neighbourhoods.count_neighbours(target_count)
    counts = np.pad(counts, [(0, 0), (0, expected.shape[1] - counts.shape[1])], "edge")
    np.testing.assert_array_equal(
        np.minimum(counts, target_count), np.minimum(expected, target_count)
    )
    counts = neighbourhoods.count_neighbours(target_count, on_average=True)
    np.testing.assert_array_equal(counts, expected[:, : counts.shape[1]])
    assert counts[:, -1].mean() > target_count or counts.shape == expected.shape


@for_each_point_set
@pytest.mark.parametrize("stride", [2, 9, 900])
def test_nearest_candidate_matches_brute_force(points, stride):
    rows, candidates = np.arange(1, 900, 2), np.arange(0, 900, stride)
    actual = np.linalg.norm(
        points[rows] - points[find_nearest_rows(points, rows, candidates)], axis=1
    )
    np.testing.assert_allclose(actual, cdist(points[rows], points[candidates]).min(axis=1))


@pytest.mark.parametrize("count", [1, 35])
def test_slope_posterior_matches_gaussian_conditioning(count):
    rng, x = np.random.default_rng(count), np.linspace(-3, 0, 9)
    roots, ys = 0.3 * rng.normal(size=(count, 9, 20)), 2 * x[:, None] + rng.normal(size=(9, 2))
    covariances, terms, priors = roots @ roots.mT, np.exp(np.outer(x, [1, 2])), rng.random((3, 2))
    joints = [
        covariance + terms * prior**2 @ terms.T + LINE_PRIOR_STD**2 * (1 + np.outer(x, x))
        for covariance in covariances
        for prior in priors
    ]
    gains = np.array([LINE_PRIOR_STD**2 * np.linalg.solve(joint, x) for joint in joints])
    for y, posterior in zip(ys.T, fit_slopes(x, ys, covariances, terms, priors), strict=True):
        likelihoods = np.array([multivariate_normal(cov=joint).pdf(y) for joint in joints])
        mean = np.average(gains @ y, weights=likelihoods)
        variances = LINE_PRIOR_STD**2 * (1 - gains @ x) + (gains @ y - mean) ** 2
        assert posterior.mean == pytest.approx(mean)
        assert posterior.std**2 == pytest.approx(np.average(variances, weights=likelihoods))
        assert posterior.log_evidence == pytest.approx(
            np.log(likelihoods.mean() * (2 * np.pi) ** 4.5)
        )


def test_box_counts_are_independent_of_thread_count():
    with pb.threads(1):
        serial = pb.box_counts(simulate_orbit("lorenz"), 2)
    np.testing.assert_array_equal(
        pb.box_counts(simulate_orbit("lorenz"), 2).influence, serial.influence
    )


def test_slope_weights_match_weighted_least_squares():
    rng = np.random.default_rng(0)
    x, y = np.sort(rng.random(9)), rng.random(9)
    ranges = np.array([[0, 8], [2, 3], [1.25, 3.5]])
    weights = [[1] * 9, [0, 0, 1, 1, 0, 0, 0, 0, 0], [0, 0.75, 1, 1, 0.5, 0, 0, 0, 0]]
    expected = [np.polyfit(x, y, 1, w=np.sqrt(row))[0] for row in weights]
    np.testing.assert_allclose(compute_slope_weights(x, ranges) @ y, expected)


@for_each_point_set
@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "cityblock"])
def test_maximum_radius_is_a_quantile_of_pairwise_distances(points, metric):
    max_radius = scaling_curve.compute_scaling_curve(points[:250], 0, np.arange(250), metric).radii[
        -1
    ]
    assert max_radius == pytest.approx(
        np.quantile(pdist(points[:250], metric), scaling_curve.MAX_CORRELATION_SUM)
    )
