"""Lyapunov exponents and conditional Lyapunov exponents."""

import naive
import numpy as np
import pytest
from signals import simulate_orbit

import pullback as pb

NOISE = np.random.default_rng(0).normal(size=(6000, 1))


@pytest.mark.parametrize(
    ("system", "exponents", "tolerance", "kaplan_yorke"),
    [
        (pb.catalog.lorenz(), [0.906, 0, -14.572], 0.02, 2.062),
        (pb.catalog.lorenz(dt=1.0), [0.906, 0, -14.572], 0.02, 2.062),
        (pb.catalog.rossler(), [0.071, 0, -5.394], 0.01, 2.013),
        (pb.catalog.henon(), [0.4192, -1.6232], 0.004, 1.258),
        (pb.catalog.logistic(), [np.log(2)], 0.001, 1),
        (pb.catalog.cat_map(), [0.9624, -0.9624], 1e-4, 2),
    ],
    ids=repr,
)
def test_spectra_match_the_published_values(system, exponents, tolerance, kaplan_yorke):
    spectrum = pb.lyapunov_spectrum(system, steps=5000 if system.dt == 1 else None)
    np.testing.assert_allclose(spectrum.exponents, exponents, atol=tolerance)
    assert spectrum.kaplan_yorke == pytest.approx(kaplan_yorke, abs=0.003)


@pytest.mark.parametrize(
    ("system", "total"),
    [
        (pb.catalog.lorenz(), -41 / 3),
        (pb.catalog.henon(), np.log(0.3)),
        (pb.catalog.lorenz96(37), -37),
    ],
    ids=repr,
)
def test_exponents_sum_to_the_rate_of_volume_change(system, total):
    assert pb.lyapunov_spectrum(system, steps=500).exponents.sum() == pytest.approx(total, rel=1e-4)


def test_mackey_glass_is_weakly_chaotic():
    spectrum = pb.lyapunov_spectrum(pb.catalog.mackey_glass(), k=3, steps=300_000)
    np.testing.assert_allclose(spectrum.exponents, [0.0055, 0, -0.04], atol=0.0012)


def test_intervals_cover_the_true_exponent_and_errors_match_the_scatter():
    spectra = [pb.lyapunov_spectrum(pb.catalog.henon(), steps=5000, rng=seed) for seed in range(60)]
    assert (
        sum(spectrum.intervals[0, 0] < 0.4192 < spectrum.intervals[0, 1] for spectrum in spectra)
        >= 53
    )
    standard_deviation = np.std([spectrum.exponents[0] for spectrum in spectra])
    assert np.mean([spectrum.errors[0] for spectrum in spectra]) == pytest.approx(
        standard_deviation, rel=0.35
    )


def test_exponents_of_a_linear_network_are_its_log_eigenvalue_moduli():
    net = pb.ESN.random(12, 1, spectral_radius=0.8, activation="identity", rng=1)
    expected = np.sort(np.log(np.abs(np.linalg.eigvals(net.W))))[::-1]
    np.testing.assert_allclose(pb.lyapunov_spectrum(net, NOISE).exponents, expected, atol=2e-3)


@pytest.mark.parametrize(
    "settings",
    [{"norm": 0.01}, {"spectral_radius": 0.9, "leak": 0.4}, {"norm": 1, "input_scale": 3}],
)
def test_conditional_exponents_match_a_reference_qr_loop(settings):
    net = pb.ESN.random(8, 1, bias_scale=0.3, rng=2, **settings)
    expected = naive.compute_tanh_exponents(net, NOISE, skip=600)
    np.testing.assert_allclose(pb.lyapunov_spectrum(net, NOISE).exponents, expected, atol=3e-3)


def test_fewer_exponents_are_the_first_of_the_full_spectrum():
    net = pb.ESN.random(5, 1, norm=0.9, rng=3)
    full, leading = (pb.lyapunov_spectrum(net, NOISE, k=k).exponents for k in (5, 4))
    np.testing.assert_allclose(leading, full[:4], atol=1e-3)
    assert pb.lyapunov_spectrum(pb.catalog.lorenz(), k=1).kaplan_yorke is None


def test_a_trajectory_shorter_than_the_batch_count_gives_the_exact_exponent():
    spectrum = pb.lyapunov_spectrum(pb.ESN([[0.5]], [[1]], activation="identity"), np.ones(11))
    assert spectrum.exponents[0] == pytest.approx(np.log(0.5))


@pytest.mark.parametrize("rotated", [False, True])
def test_null_directions_of_a_singular_jacobian_have_exponent_minus_infinity(rotated):
    rotation = np.linalg.qr(NOISE[:9].reshape(3, 3))[0] if rotated else np.eye(3)
    net = pb.ESN(rotation @ np.diag([0.5, 0, 0.25]) @ rotation.T, np.ones(3), activation="identity")
    spectrum = pb.lyapunov_spectrum(net, NOISE)
    np.testing.assert_allclose(spectrum.exponents, [np.log(0.5), np.log(0.25), -np.inf])
    assert spectrum.to_dict()["exponents"][2] is None


def test_saturated_units_keep_finite_exponents():
    net = pb.ESN.random(6, 3, norm=0.5, rng=0)
    assert np.isfinite(pb.lyapunov_spectrum(net, simulate_orbit("lorenz"), k=1).exponents).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs an input"),
        ({"u": NOISE, "k": 3}, "k must be at most 2"),
        ({"u": NOISE[:5]}, "at least 10 steps"),
        ({"u": NOISE, "steps": 10**6}, "steps must be at most 6,000"),
    ],
)
def test_errors_name_the_invalid_argument(arguments, message):
    with pytest.raises(pb.InputError, match=message):
        pb.lyapunov_spectrum(pb.ESN.random(2, 1, norm=0.5), **arguments)


@pytest.mark.parametrize("k", [2, 5, 19])
def test_a_sparse_network_has_the_exponents_of_its_dense_jacobians(k):
    net = pb.ESN.random(75, 1, spectral_radius=0.9, density=0.06, leak=0.8, rng=0)
    W, u = net.W.toarray(), np.random.default_rng(0).normal(size=60)

    def compute_step(x, row):
        return 0.2 * x + 0.8 * np.tanh(W @ x + net.W_in @ row)

    def compute_jacobian(x, row):
        return 0.2 * np.eye(75) + 0.8 * W / np.cosh(W @ x + net.W_in @ row)[:, None] ** 2

    dense = pb.Map(compute_step, states=75, inputs=1, jacobian=compute_jacobian)
    actual, expected = (
        pb.lyapunov_spectrum(system, u, k=k, x0=np.zeros(75)) for system in (net, dense)
    )
    np.testing.assert_allclose(actual, expected.exponents, rtol=0, atol=1e-9)


def test_a_recordings_time_step_sets_the_unit():
    halving = pb.ESN([[0.5]], [[1.0]], activation="identity")
    spectrum = pb.lyapunov_spectrum(halving, pb.as_series(np.sin(np.arange(200)), dt=0.25))
    assert spectrum.dt == 0.25
    assert spectrum.exponents[0] == pytest.approx(4 * np.log(0.5))
