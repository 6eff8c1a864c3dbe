"""The dimension of point sets and of series, and its refusals."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, lfilter, sosfilt
from signals import (
    generate_pink_noise,
    sample_cantor_set,
    sample_sierpinski_triangle,
    sample_sphere,
    simulate_autoregression,
    simulate_orbit,
)

import pullback as pb

ROW_COUNT = 20_000
SETS = {
    "cantor": (lambda rng: sample_cantor_set(rng, ROW_COUNT), np.log(2) / np.log(3), 0.015),
    "sierpinski": (
        lambda rng: sample_sierpinski_triangle(rng, ROW_COUNT),
        np.log(3) / np.log(2),
        0.015,
    ),
    "sphere": (lambda rng: sample_sphere(rng, ROW_COUNT, 2), 2, 0.015),
    "cube": (lambda rng: rng.random((ROW_COUNT, 3)), 3, 0.03),
    "10-cube": (lambda rng: rng.random((ROW_COUNT, 10)), 10, 0.12),
    "henon": (lambda rng: simulate_orbit("henon"), 1.21, 0.03),
    "lorenz": (lambda rng: simulate_orbit("lorenz", dt=0.05), 2.05, 0.04),
    "oversampled": (lambda rng: simulate_orbit("lorenz", 100_000, dt=0.002), 2.05, 0.04),
    "noisy": (
        lambda rng: simulate_orbit("lorenz", dt=0.05) + 0.08 * rng.normal(size=(ROW_COUNT, 3)),
        2.05,
        0.05,
    ),
    "8 bits": (lambda rng: np.round(5 * simulate_orbit("lorenz", dt=0.05)), 2.05, 0.04),
}
SERIES = {
    "lorenz x": (lambda rng: simulate_orbit("lorenz")[:, 0], 2.05),
    "lorenz in odd units": (lambda rng: simulate_orbit("lorenz") * [1e-9, 1, 1e200], 2.05),
    "noisy lorenz x": (
        lambda rng: simulate_orbit("lorenz", dt=0.05)[:, 0] + rng.normal(0, 0.08, ROW_COUNT),
        2.05,
    ),
    "200 sensors": (
        lambda rng: np.tanh(simulate_orbit("lorenz") @ rng.normal(0, 0.03, (3, 200))),
        2.05,
    ),
    "rossler x": (lambda rng: simulate_orbit("rossler")[:, 0], 1.85),
    "henon x": (lambda rng: simulate_orbit("henon")[:, 0], 1.21),
    "noisy sine": (
        lambda rng: np.sin(0.3 * np.arange(ROW_COUNT)) + rng.normal(0, 0.01, ROW_COUNT),
        1,
    ),
}
NOISES = {
    "white": lambda rng: rng.normal(size=1000),
    "three channels": lambda rng: rng.random((3000, 3)),
    "heavy tails": lambda rng: rng.standard_cauchy(3000),
    "red": lambda rng: simulate_autoregression(rng, 5000, 0.9),
    "resonant": lambda rng: simulate_autoregression(rng, 4000, 1.94, -0.98),
    "clipped": lambda rng: np.tanh(simulate_autoregression(rng, 4000, 1.97, -0.98) / 20),
}


@pytest.mark.parametrize("name", SETS)
def test_dimension_matches_known_sets(name):
    generate, expected, tolerance = SETS[name]
    estimate = pb.dimension(generate(np.random.default_rng(1)))
    assert estimate.value == pytest.approx(expected, rel=tolerance)
    assert estimate.interval[0] < expected < estimate.interval[1]
    assert np.ptp(estimate.interval) < (0.3 if expected > 5 else 0.17) * expected


@pytest.mark.parametrize("name", SERIES)
def test_series_dimension_matches_known_attractors(name):
    generate, expected = SERIES[name]
    estimate = pb.series_dimension(generate(np.random.default_rng(1)))
    assert estimate.value == pytest.approx(expected, rel=0.04)
    assert estimate.interval[0] < expected < estimate.interval[1]
    assert estimate.embedding.width > 2 * expected


def test_intervals_cover_the_known_dimension_on_short_series():
    estimates = [
        pb.series_dimension(simulate_orbit("lorenz", 3000, seed, dt=0.05)[:, 0])
        for seed in range(20)
    ]
    intervals = [estimate.interval for estimate in estimates if estimate.status == "ok"]
    assert sum(low < 2.05 < high for low, high in intervals) >= 18


@pytest.mark.parametrize("name", NOISES)
def test_noise_gets_the_noise_status(name):
    for seed in range(3):
        estimate = pb.series_dimension(NOISES[name](np.random.default_rng(seed)))
        assert estimate.status == "noise"
        assert estimate.value is None
        assert estimate.interval is None


def test_pink_noise_gets_no_dimension():
    assert pb.series_dimension(generate_pink_noise(np.random.default_rng(0), 8000)).value is None


def test_a_gaussian_sample_has_full_dimension():
    estimate = pb.dimension(np.random.default_rng(0).normal(size=(1000, 5)))
    assert estimate.interval[0] < 5 < estimate.interval[1]
    assert "as noise does" in estimate.reason


@pytest.mark.parametrize("estimate", [pb.dimension, pb.series_dimension])
def test_nonstationary_series_are_refused(estimate):
    lorenz, ramp = simulate_orbit("lorenz", dt=0.05), np.linspace(0, 1, ROW_COUNT)[:, None]
    walk = np.random.default_rng(0).normal(size=(ROW_COUNT, 3)).cumsum(axis=0)
    for drifting in (walk, lorenz + 8 * ramp, lorenz * np.where(ramp < 0.5, 1, 1.5)):
        assert estimate(drifting).status == "nonstationary"


def test_sorted_points_can_be_declared_unordered():
    points = np.sort(np.random.default_rng(0).random(5000))
    assert "set theiler to 0" in pb.dimension(points).reason
    assert pb.dimension(points, theiler=0).value == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("estimate", [pb.dimension, pb.series_dimension])
def test_degenerate_series_are_refused_with_the_cause(estimate):
    short = estimate(simulate_orbit("henon")[:249])
    assert short.status == "too_few_points"
    assert "at least 250 rows" in short.reason
    for repeating in (np.r_[1, np.zeros(999)], np.tile([1.0, 2, 4, 3, 7], 400)):
        assert re.search("the same point|period of 5 steps", estimate(repeating).reason)
    with pytest.raises(pb.InputError, match="constant"):
        estimate(np.ones((500, 2)))
    with pytest.raises(pb.InputError, match="NaN at row 3"):
        estimate([1, 2, 3, np.nan])


def test_dimension_is_invariant_to_units_origin_and_rotation():
    points = simulate_orbit("henon", 5000)
    expected = pb.dimension(points)
    for transformed in (
        points * 1e-200,
        points * 1e200,
        points + 1e3,
        points @ [[0.6, 0.8], [-0.8, 0.6]],
    ):
        assert pb.dimension(transformed).value == pytest.approx(expected.value, rel=1e-4)
    np.testing.assert_allclose(
        pb.dimension(points * 7).fit.radii, np.multiply(expected.fit.radii, 7)
    )


def test_dimension_is_independent_of_the_thread_count():
    points = simulate_orbit("lorenz", 40_000)
    with pb.threads(1):
        serial = pb.dimension(points).to_dict()
    assert pb.dimension(pd.DataFrame(points)).to_dict() == serial


def test_theiler_and_metric_apply_to_the_curve():
    curve = pb.dimension(simulate_orbit("lorenz"), theiler=33, metric="chebyshev").curve
    exact = pb.correlation_sum(
        simulate_orbit("lorenz"), curve.radii, theiler=33, metric="chebyshev"
    )
    np.testing.assert_array_equal(curve.counts, 2 * exact.counts)


def test_fit_scaling_accepts_a_plain_correlation_sum():
    curve = pb.correlation_sum(simulate_orbit("henon"), np.geomspace(1e-4, 0.3, 30))
    assert pb.fit_scaling(curve).slope == pytest.approx(1.21, abs=0.03)
    assert pb.fit_scaling(curve, (1e-4, 1e-2)).sums == pytest.approx((1e-4, 1e-2))
    assert pb.fit_scaling(pb.correlation_sum(simulate_orbit("henon"), [0.1])) is None


def test_only_inactive_channels_are_excluded():
    lorenz, noise = simulate_orbit("lorenz"), np.random.default_rng(0).normal(0, 1e-3, ROW_COUNT)
    estimate = pb.series_dimension(
        np.column_stack([lorenz * [1, 1e-6, 1], noise, np.ones(ROW_COUNT)])
    )
    assert [note[:9] for note in estimate.notes] == ["Channel 3", "Channel 4"]
    assert pb.series_dimension(simulate_orbit("henon") * [1, 1e-6]).embedding.channels == 2


@pytest.mark.parametrize("name", ["electrochemical1.txt", "double_pendulum2.csv", "nifty50.txt"])
def test_nonstationary_real_recordings_are_refused(data, name):
    assert pb.series_dimension(pb.read_series(data / name)).status == "nonstationary"


@pytest.mark.parametrize("band", [0.001, 0.004, 0.02])
def test_narrow_band_noise_has_a_plateau_but_no_dimension(band):
    sections = butter(4, [0.1 - band / 2, 0.1 + band / 2], "band", output="sos")
    noise = sosfilt(sections, np.random.default_rng(1).normal(size=25_000))[5000:]
    assert pb.series_dimension(noise).value is None


def test_shot_noise_gets_no_dimension():
    shots = np.random.default_rng(1).random(20_000) < 0.02
    assert pb.series_dimension(lfilter([1], [1, -0.9], shots)).value is None


@pytest.mark.parametrize("outlier", [300.0, -9.9e37])
def test_an_outlier_is_noted_and_does_not_change_the_estimate(outlier):
    clean = simulate_orbit("lorenz", dt=0.02)[:, 0]
    corrupted = clean.copy()
    corrupted[777] = outlier
    estimate = pb.series_dimension(corrupted)
    assert estimate.value == pytest.approx(pb.series_dimension(clean).value, abs=0.01)
    assert "row 777" in estimate.notes[0]
