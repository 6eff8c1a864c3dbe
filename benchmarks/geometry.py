"""Pair counts, dimensions and tests of a series: `python benchmarks/geometry.py [--quick]`.

Pair counts must agree exactly. The peers' estimators differ, and must agree within a tolerance.
"""

import sys
from functools import partial

import geometry_peers as peers
import numba
import numpy as np
from reference_sets import create_state_sampler, sample_cantor, sample_henon, sample_lorenz
from timing import TABLE_HEADER, Timing, compare_with_peers, measure_best_time

import pullback as pb
from pullback._kernels.neighbours.kd_tree import build_tree
from pullback._kernels.neighbours.leaf_distances import EUCLIDEAN
from pullback._kernels.neighbours.pairs import compute_limits, count_neighbours
from pullback._kernels.simd.lanes import LANES, load_lanes, store_lanes
from pullback._kernels.simd.lanes_32bit import add_squared_difference

SMALL, TYPICAL, TENFOLD = 2000, 20_000, 200_000
DIMENSION_TOLERANCE = 0.5


def run_benchmarks(size_divisor):
    sizes = (SMALL, TYPICAL, TENFOLD) if size_divisor == 1 else (SMALL,)
    yield from benchmark_pair_counts(size_divisor)
    yield from benchmark_other_pair_counts(sizes)
    for size in sizes:
        yield from benchmark_point_sets(size)
    for size in sizes:
        yield from benchmark_series(size)
    yield from benchmark_edge_cases(size_divisor)


def benchmark_pair_counts(size_divisor):
    """Count at 32 radii over two decades, up to a fraction of the bounding box's diagonal."""
    simulate_lorenz = partial(pb.trajectory, pb.catalog.lorenz(), rng=0)
    net = pb.ESN.random(
        30, 3, spectral_radius=0.9, input_scale=0.02, bias_scale=0.1, density=1, rng=0
    )
    workloads = [
        ("Lorenz", simulate_lorenz(100_000 // size_divisor), 0.05),
        (
            "states of 30 units",
            pb.drive(net, simulate_lorenz(20_000 // size_divisor + 200))[200:],
            0.1,
        ),
        ("uniform in 15-D", np.random.default_rng(0).random((10_000 // size_divisor, 15)), 0.4),
    ]
    for name, points, radius_fraction in workloads:
        yield _compare_pair_counts(name, points, radius_fraction, peers.PAIRS, 40)
    for name, points, radius_fraction in workloads:
        yield _compare_with_arithmetic_limit(name, points, _choose_radii(points, radius_fraction))


def benchmark_other_pair_counts(sizes):
    scipy = {"SciPy": peers.PAIRS["SciPy"]}
    for size in sizes:
        yield _compare_pair_counts("Hénon", sample_henon(_create_rng(), size), 0.01, scipy, 2)
    for name, points in _create_edge_cases(min(sizes[-1], 5000)).items():
        yield _compare_pair_counts(name, points, 0.1, scipy, 2)


def benchmark_point_sets(size):
    points = sample_lorenz(_create_rng(), size)
    curve = pb.correlation_sum(points, _choose_radii(points, 0.02))
    cases = {
        "`dimension`": (_wrap_estimator(pb.dimension), peers.CORRELATION),
        "`dimension`, takens": (_wrap_estimator(pb.dimension, method="takens"), {}),
        "`dimension`, fixed_mass": (
            _wrap_estimator(pb.dimension, method="fixed_mass"),
            peers.FIXED_MASS,
        ),
        "`dimension`, pointwise": (_wrap_estimator(pb.dimension, method="pointwise"), {}),
        "`fit_scaling`": (lambda _: pb.fit_scaling(curve), {}),
        "`pointwise_dimensions`, no window": (_estimate_pointwise_median, peers.POINTWISE),
    }
    box_cases = {  # On Lorenz, these need far more points than SMALL.
        "`dimension`, box": (_wrap_estimator(pb.dimension, method="box"), peers.BOX),
        "`dimension`, renyi": (_wrap_estimator(pb.dimension, method="renyi", q=2), peers.RENYI),
        "`renyi_spectrum`": (lambda x: pb.renyi_spectrum(x).estimates[2].value, peers.SPECTRUM),
        "`box_counts`": (pb.box_counts, {}),
    }
    for label, case in cases.items():
        yield _compare_estimator(f"{label}: Lorenz", points, *case, DIMENSION_TOLERANCE)
    for label, case in box_cases.items():
        yield _compare_estimator(
            f"{label}: Hénon", sample_henon(_create_rng(), size), *case, DIMENSION_TOLERANCE
        )
    for name, sampler in (("Cantor set", sample_cantor), ("Hénon", sample_henon)):
        yield _compare_estimator(
            f"`dimension`: {name}",
            sampler(_create_rng(), size),
            *cases["`dimension`"],
            DIMENSION_TOLERANCE,
        )


def benchmark_series(size):
    dt = 0.05 if size == SMALL else 0.01  # A short series must still cover enough orbits.
    x = pb.trajectory(pb.catalog.lorenz(dt=dt), size, rng=0)[:, 0]
    cases = {
        "`series_dimension`": (
            _wrap_estimator(pb.series_dimension),
            peers.SERIES,
            DIMENSION_TOLERANCE,
        ),
        "`largest_exponent`": (_wrap_estimator(pb.largest_exponent), peers.EXPONENT, 0.3 * dt),
        "`choose_embedding`": (
            _choose_embedding_dimension,
            peers.EMBEDDING,
            3,
        ),  # By design, ours exceeds 2 D.
    }
    for call in (pb.surrogate, pb.surrogate_test, pb.drift_test, pb.periodicity):
        cases[f"`{call.__name__}`"] = call, {}, 0
    for label, case in cases.items():
        yield _compare_estimator(f"{label}: Lorenz x", x, *case)


def benchmark_edge_cases(size_divisor):
    datasets, cases = _create_edge_cases(max(10_000 // size_divisor, SMALL)), []
    for method in ("correlation", "fixed_mass", "box"):
        estimator = partial(pb.dimension, method=method)
        cases += [(f"`dimension`, {method}", estimator, name) for name in datasets]
    for call in (pb.pointwise_dimensions, pb.renyi_spectrum):
        cases += [(f"`{call.__name__}`", call, name) for name in ("clusters", "101 channels")]
    tests = pb.choose_embedding, pb.surrogate, pb.surrogate_test, pb.drift_test, pb.periodicity
    for call in (pb.series_dimension, pb.largest_exponent, *tests):
        cases += [
            (f"`{call.__name__}`", call, name) for name in ("101 channels", "strided float32")
        ]
    for label, estimator, name in cases[::size_divisor]:
        yield _compare_estimator(f"{label}: {name}", datasets[name], estimator)


def _create_edge_cases(size):
    rng = _create_rng()
    centres, standard_deviations = rng.normal(size=(20, 5)), np.geomspace(1e-6, 0.1, 20)[:, None]
    cluster = rng.integers(0, 20, size)
    return {
        "clusters": centres[cluster] + standard_deviations[cluster] * rng.normal(size=(size, 5)),
        "duplicates": rng.choice(sample_henon(rng, size // 10), size),
        "101 channels": create_state_sampler(sample_lorenz, 101, 0.3, 0.02)(rng, size),
        "strided float32": np.asfortranarray(sample_lorenz(rng, 2 * size), np.float32)[::2, ::-1],
    }


def _create_rng():
    return np.random.default_rng(0)


def _choose_radii(points, radius_fraction):
    return np.geomspace(0.01, 1, 32) * radius_fraction * np.linalg.norm(np.ptp(points, axis=0))


def _wrap_estimator(estimator, **options):
    return lambda data: estimator(data, **options).value


def _estimate_pointwise_median(points):
    return np.median(pb.pointwise_dimensions(points, neighbours=peers.NEIGHBOURS, theiler=0).values)


def _choose_embedding_dimension(x):
    embedding = pb.choose_embedding(x).embedding
    return embedding and embedding.width


def _compare_estimator(label, data, estimator, peer_calls=None, tolerance=0):
    peer_calls = peers.bind_available_peers(peer_calls or {}, data)
    label = f"{label}, {len(data):,} rows"
    if peer_calls and estimator(data) is None:
        return compare_with_peers(f"{label} (refused)", partial(estimator, data), {})
    return compare_with_peers(
        label, partial(estimator, data), peer_calls, tolerance=tolerance, target=2
    )


def _compare_pair_counts(name, points, radius_fraction, peer_calls, target):
    radii = _choose_radii(points, radius_fraction)
    return compare_with_peers(
        f"Pair counts: {name}, {len(points):,} points",
        lambda: pb.correlation_sum(points, radii).counts,
        peers.bind_available_peers(peer_calls, points, radii),
        target=target,
    )


def _compare_with_arithmetic_limit(name, points, radii):
    """Compare the tree traversal on one core with its float32 arithmetic alone, in registers.

    Each examined pair costs two operations per coordinate, and three per unresolved radius.
    """
    tree, limits = build_tree(points), compute_limits(radii, EUCLIDEAN)
    leaves, groups = np.flatnonzero(tree.spans[:, 2] == 0), np.zeros(len(points), np.int64)
    counts = np.zeros((1, len(radii)), np.int64)
    seconds, (distance_count, comparison_count, _) = measure_best_time(
        lambda: count_neighbours(tree, leaves, tree, limits, EUCLIDEAN, True, groups, counts)
    )
    steps, values = 2_000_000, np.ones((8, LANES), np.float32)
    operation_seconds = measure_best_time(lambda: _run_peak_arithmetic(values.copy(), steps))[0] / (
        8 * steps
    )
    limit = (
        operation_seconds * LANES * (2 * points.shape[1] * distance_count + 3 * comparison_count)
    )
    return Timing(
        f"Pair kernel, one core: {name}", seconds, {"arithmetic limit": limit}, None, True
    )


@numba.njit
def _run_peak_arithmetic(values, steps):
    """Run eight independent SIMD operations per step."""
    a, b = load_lanes(values, 0), load_lanes(values, LANES)
    c, d = load_lanes(values, 2 * LANES), load_lanes(values, 3 * LANES)
    w, x = load_lanes(values, 4 * LANES), load_lanes(values, 5 * LANES)
    y, z = load_lanes(values, 6 * LANES), load_lanes(values, 7 * LANES)
    for step in range(steps):
        value = values[0, step & 7]
        a, b = add_squared_difference(a, w, value), add_squared_difference(b, x, value)
        c, d = add_squared_difference(c, y, value), add_squared_difference(d, z, value)
    for k, sums in enumerate((a, b, c, d)):
        store_lanes(values, k * LANES, sums)


if __name__ == "__main__":
    print(TABLE_HEADER)
    quick = "--quick" in sys.argv
    for result in run_benchmarks(10 if quick else 1):
        result.target = None if quick else result.target
        print(result, flush=True)
