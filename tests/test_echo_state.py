"""The test of the echo state property."""

import numpy as np
import pytest
from signals import BISTABLE, make_linear_esn, simulate_orbit

import pullback as pb

NOISE = np.random.default_rng(0).normal(size=4000)


def test_a_contraction_is_certified_with_the_washout_of_its_rate():
    result = pb.echo_state_test(make_linear_esn([[0.5]]), NOISE)
    assert (result.verdict, result.certified) == ("yes", True)
    assert result.washout == np.ceil(np.log(1e-8) / np.log(0.5))


def test_a_certified_washout_may_exceed_the_input_length():
    result = pb.echo_state_test(make_linear_esn([[0.9999]]), NOISE)
    assert (result.verdict, result.washout) == ("yes", np.ceil(np.log(1e-8) / np.log(0.9999)))


def test_trajectories_from_other_initial_states_agree_after_the_washout():
    net = pb.ESN.random(50, 1, spectral_radius=0.95, rng=0)
    result = pb.echo_state_test(net, NOISE)
    assert (result.verdict, result.certified) == ("yes", False)
    trajectories = pb.drive(net, NOISE, x0=np.outer([1, -1], np.ones(50)))
    assert np.ptp(trajectories[:, result.washout :], axis=0).max() < 1e-7


@pytest.mark.parametrize(
    ("level", "verdict"), [(0, "no"), (0.53, "no"), (0.54, "yes"), (-1, "yes")]
)
def test_a_bistable_unit_becomes_monostable_at_its_fold_bifurcation(level, verdict):
    result = pb.echo_state_test(BISTABLE, np.full(2000, level))
    assert result.verdict == verdict
    assert ("2 different responses" in result.reason) == (verdict == "no")


def test_strong_input_gives_the_echo_state_property_without_a_contraction():
    result = pb.echo_state_test(BISTABLE, 3 * NOISE)
    assert (result.verdict, result.certified, result.lipschitz) == ("yes", False, 2)


def test_convergence_after_one_initial_pulse_is_marginal():
    assert pb.echo_state_test(BISTABLE, np.r_[9, np.zeros(2000)]).verdict == "marginal"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("units", [10, 100])
def test_a_weakly_driven_network_of_spectral_radius_three_does_not_synchronize(units, seed):
    net = pb.ESN.random(units, 3, spectral_radius=3, input_scale=0.001, rng=seed)
    result = pb.echo_state_test(net, simulate_orbit("lorenz"))
    assert (result.verdict, result.washout) == ("no", None)


def test_an_oscillator_retains_its_initial_phase():
    rotation = np.array([[np.cos(1), -np.sin(1)], [np.sin(1), np.cos(1)]])
    assert pb.echo_state_test(pb.ESN(1.2 * rotation, [0, 0]), NOISE).verdict == "no"
    assert pb.echo_state_test(make_linear_esn(rotation), NOISE).verdict == "marginal"


def test_a_contraction_time_longer_than_the_input_is_marginal():
    assert pb.echo_state_test(make_linear_esn([[0.999, 1], [0, 0.5]]), NOISE).verdict == "marginal"


def test_divergence_refutes_the_echo_state_property():
    result = pb.echo_state_test(make_linear_esn([[1.5]]), NOISE)
    assert result.verdict == "no"
    assert "diverged at step" in result.reason


def test_output_feedback_is_included_in_the_lipschitz_bound():
    net = pb.ESN([[0.1]], [[1.0]], W_fb=[[1.9]], W_out=[[1.0]])
    assert pb.echo_state_test(net, np.zeros(2000)).verdict == "no"


def test_rounding_error_of_large_states_does_not_mask_convergence():
    net = make_linear_esn([[0.5, 2], [0, 0.3]])
    assert pb.echo_state_test(net, 1e13 * NOISE).verdict == "yes"


def test_a_relu_response_far_from_the_origin_is_found():
    net = pb.ESN([[2, -2], [2, -2]], [0.01, 0.01], bias=[-2, -7], activation="relu")
    u = np.random.default_rng(0).normal(size=2000)
    assert np.abs(pb.drive(net, u, x0=[5, 0])[-1] - pb.drive(net, u)[-1]).max() > 7
    assert pb.echo_state_test(net, u).verdict == "no"


@pytest.mark.parametrize("analysis", [pb.echo_state_test, pb.echo_index])
@pytest.mark.parametrize(
    ("dt", "expected"), [(None, "0.693 per step"), (0.1, "6.93 per unit of time")]
)
def test_the_reason_states_the_exponent_in_the_unit_of_the_input(analysis, dt, expected):
    doubling = pb.Map(
        lambda x, u: (2 * x + u) % 1,
        states=1,
        inputs=1,
        jacobian=lambda x, u: [[2.0]],
        region=(0, 1),
    )
    assert expected in analysis(doubling, pb.as_series(NOISE[:300], dt=dt)).reason
