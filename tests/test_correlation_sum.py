"""Pair counts, against brute force."""

import subprocess
import sys

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from signals import simulate_orbit

import pullback as pb
from pullback._geometry.correlation_sum import PairCounter
from pullback._kernels.neighbours.kd_tree import build_tree
from pullback._kernels.neighbours.pairs import count_neighbours

METRICS = ["euclidean", "chebyshev", "cityblock"]
POINT_SETS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "lattice": lambda rng, shape: 0.1 * rng.integers(0, 5, shape),
    "walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=0),
    "far away": lambda rng, shape: 1e9 + rng.random(shape),
    "tiny": lambda rng, shape: 1e-160 * rng.random(shape),
    "one point": lambda rng, shape: np.ones(shape),
    "huge": lambda rng, shape: 1e153 * rng.normal(size=shape),
    "all scales": lambda rng, shape: (
        rng.normal(size=shape) * 10 ** rng.uniform(-9, 9, (shape[0], 1))
    ),
    "clusters": lambda rng, shape: rng.integers(0, 2, (shape[0], 1)) + 1e-7 * rng.random(shape),
    "last bits": lambda rng, shape: np.float32(1 + 2e-7 * rng.random(shape)),
}


@settings(max_examples=200)
@given(
    size=st.integers(2, 400),
    width=st.sampled_from([1, 2, 3, 8, 9, 33]),
    point_set=st.sampled_from(list(POINT_SETS)),
    metric=st.sampled_from(METRICS),
    theiler=st.sampled_from([0, 1, 7, 40, 1000]),
    covers_all=st.booleans(),
)
def test_counts_are_exact_even_at_ties(size, width, point_set, metric, theiler, covers_all):
    rng = np.random.default_rng(size)
    points = POINT_SETS[point_set](rng, (size, width))
    ties = np.minimum(rng.choice(pdist(points, metric), 12), 1e300)
    radii = np.concatenate([ties, np.nextafter(ties, 0), [0, 1e300 * covers_all]])
    curve = pb.correlation_sum(points, radii, theiler=theiler, metric=metric)
    np.testing.assert_array_equal(curve.counts, naive.count_pairs(points, radii, theiler, metric))
    assert curve.pairs == curve.counts[-1] or not covers_all or point_set == "huge"


@pytest.mark.parametrize("width", [1, 3, 30, 200])
@pytest.mark.parametrize("point_set", ["normal", "walk", "far away", "all scales", "clusters"])
def test_pairs_within_single_precision_of_a_radius_are_counted_exactly(point_set, width):
    rng = np.random.default_rng(width)
    points = POINT_SETS[point_set](rng, (700, width))
    distances = np.sort(pdist(points))
    ties = distances[np.geomspace(1, len(distances) - 1, 40).astype(int)]
    for shift in (-1e-6, -1e-7, -1e-8, -1e-15, 0, 1e-8, 1e-7):
        radii = ties * (1 + shift)
        expected = np.searchsorted(distances, radii, "right")
        np.testing.assert_array_equal(pb.correlation_sum(points, radii).counts, expected)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-60, 0), (1e60, 0), (1, 1e9)])
def test_the_float32_pass_resolves_most_leaf_pairs_at_any_scale(scale, offset):
    tree = build_tree(scale * simulate_orbit("lorenz", 10_000) + offset)
    leaves, limits = np.flatnonzero(tree.spans[:, 2] == 0), (scale * np.geomspace(0.1, 9, 9)) ** 2
    groups, counts = np.zeros(10_000, np.int64), np.zeros((1, 9), np.int64)
    float32_count, _, float64_count = count_neighbours(
        tree, leaves, tree, limits, 0, True, groups, counts
    )
    assert float64_count < 0.1 * float32_count


def test_counts_are_exact_for_thousands_of_radii_with_a_theiler_window():
    points, radii = simulate_orbit("lorenz", 500), np.linspace(0, 30, 3000)
    counts = pb.correlation_sum(points, radii, theiler=60).counts
    np.testing.assert_array_equal(counts, naive.count_pairs(points, radii, 60))


def test_counts_on_a_line_match_the_closed_form():
    curve = pb.correlation_sum([0, 1, 2, 3, 4], [0.5, 1, 2, 4], theiler=1)
    assert curve.counts.tolist() == [0, 0, 3, 6]
    assert curve.values.tolist() == [0, 0, 0.5, 1]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_large_set_agrees_with_scipy_at_any_thread_count(threads):
    points, radii = simulate_orbit("lorenz"), np.geomspace(0.05, 5, 16)
    expected = (KDTree(points).count_neighbors(KDTree(points), radii) - len(points)) // 2
    with pb.threads(threads):
        np.testing.assert_array_equal(pb.correlation_sum(points, radii).counts, expected)


@pytest.mark.parametrize(("stride", "theiler"), [(7, 5), (1, 40), (1, 0), (7, 0)])
def test_counts_around_centres_are_grouped_by_block_of_time(stride, theiler):
    points, radii, rows = (
        simulate_orbit("henon", 600),
        np.array([0.01, 0.1, 1]),
        np.arange(0, 600, stride),
    )
    curve = PairCounter(points, theiler).count_around(rows, radii, 4)
    outside_window = np.abs(rows[:, None] - np.arange(600)) > theiler
    distances = np.linalg.norm(points[rows, None] - points, axis=2)
    counts = ((distances[..., None] <= radii) & outside_window[..., None]).sum(axis=1)
    expected = [counts[rows // 150 == block].sum(axis=0) for block in range(4)]
    np.testing.assert_array_equal(curve.block_counts, expected)
    assert curve.pairs == outside_window.sum()
    np.testing.assert_array_equal(
        PairCounter(points, theiler).count_per_centre(rows, radii), counts
    )


def test_counts_are_independent_of_memory_layout_and_dtype():
    points = np.random.default_rng(0).integers(0, 50, (6, 300)).T[::2, ::2]
    expected = naive.count_pairs(points, [5, 20])
    for form in (points, points.tolist(), np.asfortranarray(points, np.float32)):
        np.testing.assert_array_equal(pb.correlation_sum(form, [5, 20]).counts, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_memory_is_linear_in_the_points():
    script = (
        "import numpy as np, pullback as pb;"
        "pb.correlation_sum(np.random.default_rng(0).random((200_000, 3)), [0.01, 0.1], theiler=9);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 500_000  # kB


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": [[0, 1], [2, np.inf]]}, "infinite value at row 1, column 1"),
        ({"points": np.ones((2, 2, 2))}, "must have shape"),
        ({"radii": [-1]}, "radii must be at least 0, got -1"),
        ({"radii": []}, "non-empty"),
        ({"theiler": -1}, "theiler must be at least 0"),
        ({"metric": "cosine"}, "one of euclidean"),
    ],
)
def test_invalid_arguments_are_named_in_the_error(arguments, message):
    with pytest.raises(pb.InputError, match=message):
        pb.correlation_sum(**{"points": [1, 2], "radii": [1], **arguments})
