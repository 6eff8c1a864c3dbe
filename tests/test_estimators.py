"""Corrections, lower bounds, and the estimators beside the correlation sum."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from scipy.stats import special_ortho_group
from signals import sample_cantor_set, sample_sierpinski_triangle, sample_sphere, simulate_orbit

import pullback as pb
from pullback._diagnosis.dimension_report import build_dimension_report
from pullback._geometry.registry import ESTIMATORS, Estimator


def sample_uniform(*shape):
    return np.random.default_rng(5).random(shape)


@cache
def sample_binomial_measure():
    digits = np.random.default_rng(0).random((20_000, 30)) < 0.7
    return 2 * digits @ 3.0 ** -np.arange(1, 31)


def is_covered(estimate, expected):
    return estimate.interval[0] <= expected <= estimate.interval[1]


@pytest.mark.parametrize(
    ("make_points", "expected", "tolerance"),
    [
        (lambda: sample_uniform(20_000, 5), 5, 0.03),
        (lambda: sample_uniform(20_000, 10), 10, 0.06),
        (lambda: sample_sphere(np.random.default_rng(5), 20_000, 7), 7, 0.03),
    ],
)
def test_edge_and_curvature_bias_is_corrected(make_points, expected, tolerance):
    estimate = pb.dimension(make_points())
    assert estimate.value == pytest.approx(expected, rel=tolerance)
    assert is_covered(estimate, expected)
    assert estimate.model == "smooth"


def test_a_near_integer_fractal_selects_the_fractal_model():
    estimate = pb.dimension(simulate_orbit("lorenz", dt=0.05, seed=41))
    assert estimate.value == pytest.approx(2.05, rel=0.015)
    assert estimate.model == "fractal"


def test_the_noise_floor_is_detected_and_excluded():
    points = sample_sierpinski_triangle(np.random.default_rng(5), 20_000)
    estimate = pb.dimension(points + 0.002 * np.random.default_rng(6).normal(size=points.shape))
    assert estimate.value == pytest.approx(np.log2(3), rel=0.02)
    assert 0.004 < estimate.floor < 0.1
    assert pb.dimension(points).floor is None


def test_too_few_points_give_a_lower_bound():
    estimate = pb.dimension(sample_uniform(5000, 20))
    assert estimate.status == "too_few_points"
    assert estimate.value is None
    assert 10 < estimate.lower_bound < 20


@pytest.mark.parametrize("method", ["correlation", "takens", "fixed_mass", "pointwise"])
def test_estimates_are_invariant_to_scale_translation_and_rotation(method):
    points = simulate_orbit("lorenz", 5000, dt=0.05)
    expected = pb.dimension(points, method=method).value
    rotated = points @ special_ortho_group(3, seed=0).rvs()
    for changed in (1e-12 * points, 1e12 * points, points + 1e6, rotated):
        assert pb.dimension(changed, method=method).value == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("method", ["takens", "fixed_mass", "pointwise", "box"])
def test_every_method_measures_self_similar_sets(method):
    for make_points, expected in (
        (sample_cantor_set, np.log(2) / np.log(3)),
        (sample_sierpinski_triangle, np.log2(3)),
    ):
        estimate = pb.dimension(make_points(np.random.default_rng(5), 20_000), method=method)
        assert estimate.method == method
        assert is_covered(estimate, expected)
        assert estimate.value == pytest.approx(expected, rel=0.08 if method == "takens" else 0.03)


def test_renyi_spectrum_matches_a_binomial_measure():
    p, q = np.array([[0.3], [0.7]]), np.array([0, 1 + 1e-9, 2, 3, 5])
    expected = np.log((p**q).sum(axis=0)) / ((1 - q) * np.log(3))
    spectrum = pb.renyi_spectrum(sample_binomial_measure(), q.round())
    assert [estimate.value for estimate in spectrum.estimates] == pytest.approx(expected, rel=0.06)
    assert all(map(is_covered, spectrum.estimates, expected, strict=True))
    assert spectrum.plot(Figure().subplots()).has_data()
    for method in ("fixed_mass", "pointwise"):
        assert pb.dimension(sample_binomial_measure(), method=method).value == pytest.approx(
            expected[1], rel=0.03
        )


def test_box_mass_of_a_uniform_square_equals_box_area():
    curve = pb.box_counts(sample_uniform(20_000, 2))
    np.testing.assert_allclose(curve.values[-8:], curve.radii[-8:] ** 2, rtol=1e-3)


@pytest.mark.parametrize("unit", [2.0**-700, 2.0**700])
def test_box_counts_of_a_thin_set_are_scale_invariant(unit):
    slab = sample_uniform(2000, 4) * [1, 1, 1e-3, 1e-3] @ special_ortho_group(4, seed=0).rvs()
    np.testing.assert_allclose(pb.box_counts(unit * slab).values, pb.box_counts(slab).values)


def test_box_counting_handles_many_coordinates():
    assert pb.dimension(sample_uniform(100_000, 4), method="box").value == pytest.approx(
        4, abs=0.05
    )
    lorenz = simulate_orbit("lorenz", dt=0.05)
    for points in (lorenz, lorenz @ np.linalg.qr(sample_uniform(200, 3))[0].T):
        estimate = pb.dimension(points, method="box")
        assert estimate.value == pytest.approx(2, abs=0.13)
        assert is_covered(estimate, 2.06)


def test_pointwise_dimensions_match_the_hill_estimator_on_a_line_and_a_square():
    points = np.vstack([sample_uniform(3000, 2), sample_uniform(3000, 2) * [1, 0] + 5])
    result = pb.pointwise_dimensions(points, neighbours=50, theiler=0)
    distances = KDTree(points).query(points, 51)[0][:, 1:]
    exact = 48 / np.log(distances[:, -1:] / distances).sum(axis=1)
    assert np.median(np.abs(result.values / exact - 1)) < 0.02
    assert np.median(result.values.reshape(2, -1), axis=1) == pytest.approx([2, 1], rel=0.05)
    assert result.plot(Figure().subplots()).has_data()


def test_whitening_resolves_a_low_variance_direction():
    slab = sample_uniform(5000, 3) * [1, 1, 1e-6]
    assert pb.dimension(slab).value == pytest.approx(2, abs=0.05)
    assert pb.dimension(slab, whiten=True).value == pytest.approx(3, abs=0.07)


def test_duplicate_trajectories_are_noted_and_do_not_bias_the_estimate():
    trajectories = [simulate_orbit("henon", 1000 + 100 * seed, seed) for seed in range(8)]
    assert is_covered(pb.dimension(trajectories), 1.21)
    doubled = pb.dimension([*trajectories, trajectories[0]])
    assert doubled.value == pytest.approx(1.21, rel=0.03)
    assert "1,000 rows dup" in doubled.notes[0]


@pytest.mark.parametrize("options", [{"method": "renyi"}, {"q": 2}, {"method": "renyi", "q": -1}])
def test_q_is_validated_against_the_method(options):
    with pytest.raises(pb.InputError, match="q"):
        pb.dimension(sample_uniform(300, 2), **options)


@pytest.mark.parametrize(
    "quantise", [lambda x: x.astype(np.float32), lambda x: x.round(4), lambda x: x + 1e9]
)
def test_whitening_does_not_amplify_rounding_error(quantise):
    plane = sample_uniform(5000, 2) @ np.random.default_rng(1).normal(size=(2, 6))
    assert pb.dimension(quantise(plane), whiten=True).value == pytest.approx(2, abs=0.05)


def test_quantised_values_have_no_pointwise_dimensions():
    assert (
        pb.pointwise_dimensions(np.round(255 * sample_uniform(5000))).status == "no_scaling_region"
    )


@pytest.mark.parametrize("method", ["fixed_mass", "pointwise"])
def test_a_tight_helix_is_not_estimated_as_two_dimensional(method):
    angle = 2 * np.pi * sample_uniform(20_000)
    estimate = pb.dimension(np.c_[np.cos(40 * angle), np.sin(40 * angle), angle], method=method)
    assert estimate.value is None or is_covered(estimate, 1)


def test_a_reported_lower_bound_is_positive_and_rounded_down():
    points = np.random.default_rng(0).random((2000, 2))
    samples = (
        simulate_orbit("lorenz", 2000, dt=0.05),
        np.hstack([np.cos(6.3 * points), np.sin(6.3 * points)]),
    )
    estimates = [estimate for sample in samples for estimate in pb.renyi_spectrum(sample).estimates]
    bounded = [estimate for estimate in estimates if estimate.lower_bound is not None]
    assert bounded
    assert any(
        "too few points to correct" in estimate.reason and estimate not in bounded
        for estimate in estimates
    )
    for estimate in bounded:
        assert 0 < float(estimate.reason.split()[-1]) <= estimate.lower_bound


NEW_ESTIMATOR = """
import numpy as np
from scipy.spatial import KDTree

from pullback._geometry.mass_curve import MassCurve, compute_block_influence


def compute_curve(request):
    points, radii = request.points, np.geomspace(0.03, 0.3, 20)
    tree, size = KDTree(points), len(points)
    counts = np.transpose([tree.query_ball_point(points, r, return_length=True) - 1 for r in radii])
    means = counts.mean(axis=0)
    influence = 2 * compute_block_influence(counts / means, np.arange(size) * 24 // size)
    masses, width = means / size, points.shape[1]
    return MassCurve("ball", radii, masses, means * size, size**2, 0, width, influence)
"""


def test_one_module_and_one_registry_entry_add_an_estimator(tmp_path, monkeypatch):
    (tmp_path / "ball_mass.py").write_text(NEW_ESTIMATOR)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(ESTIMATORS, "ball", Estimator("ball_mass:compute_curve"))
    square = sample_uniform(2000, 2)
    estimate = pb.dimension(square, method="ball")
    assert estimate.method == "ball"
    assert estimate.value == pytest.approx(2, abs=0.1)
    assert (
        pb.series_dimension(simulate_orbit("henon", 3000)[:, 0], method="ball").curve.name == "ball"
    )
    report = build_dimension_report(pb.as_series(square), True, "all", None, None, False, 0)
    assert report.estimates["ball"].value == estimate.value


def test_the_registry_imports_no_numerical_library():
    script = "import sys, pullback._geometry.registry; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
