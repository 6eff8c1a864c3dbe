"""Gated layers whose behaviour is known in closed form."""

import numpy as np
import pytest
from scipy.special import expit, logit

import pullback as pb
from pullback._kernels.linalg.packed_matrix import pad_rows
from pullback._systems.simulation.traits import estimate_region_expansion

NOISE = np.random.default_rng(0).normal(size=(4000, 1))


def build_single_lstm(forget, *, self_weight=0.0, drive=0.1, offset=0.0):
    """c <- forget c + tanh(self_weight h + drive u + offset), and h = tanh(c)."""
    W, W_in = [[[0], [0], [self_weight], [0]]], [[[0], [0], [drive], [0]]]
    return pb.Layers("lstm", W, W_in, bias=[[50, logit(forget), offset, 50]])


def test_an_lstm_with_a_fixed_point_far_outside_its_region():
    network = build_single_lstm(0.98, drive=0, offset=2)
    fixed_point = np.tanh(2) / 0.02
    assert pb.drive(network, NOISE)[-1, 1] == pytest.approx(fixed_point)
    assert pb.periodic_response(network, NOISE[:2]).states[0, 1] == pytest.approx(fixed_point)
    np.testing.assert_allclose(pb.pullback_fibre(network, NOISE).points[:, 1], fixed_point)
    assert pb.lyapunov_spectrum(network, NOISE).exponents == pytest.approx([np.log(0.98), -np.inf])
    echo = pb.echo_state_test(network, NOISE)
    assert echo.verdict == "yes"
    assert not echo.certified
    assert echo.washout == pytest.approx(np.log(1e-8) / np.log(0.98), rel=0.05)
    expansion = estimate_region_expansion(network, NOISE)
    assert expansion * network.region[1] == pytest.approx([1, 2 * fixed_point])


def test_a_bistable_lstm_has_two_responses():
    network = build_single_lstm(0.9, self_weight=2)
    assert pb.echo_state_test(network, NOISE).verdict == "no"
    actual = pb.echo_index(network, NOISE)
    assert actual.index == 2
    assert np.abs(actual.responses[:, -1, 1]).min() > 9


def test_an_integrating_lstm_is_marginal_and_does_not_diverge():
    network = build_single_lstm(expit(36), offset=2)
    assert pb.echo_state_test(network, NOISE).verdict == "marginal"
    assert pb.echo_index(network, NOISE).status == "unresolved"
    assert not pb.periodic_response(network, NOISE[:2]).converged


def test_a_gru_with_fixed_gates_is_a_leaky_reservoir():
    esn = pb.ESN.random(20, 1, spectral_radius=0.9, leak=0.3, rng=0)
    W, W_in = (np.vstack([0 * item, 0 * item, item]) for item in (esn.W, esn.W_in))
    gru = pb.Layers("gru", [W], [W_in], bias=[np.repeat([50, logit(0.7), 0], 20)])
    np.testing.assert_allclose(pb.drive(gru, NOISE), pb.drive(esn, NOISE), atol=1e-13)
    actual, expected = (pb.lyapunov_spectrum(item, NOISE).exponents for item in (gru, esn))
    np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_a_stack_of_contracting_layers_is_certified():
    network = pb.Layers("tanh", [0.3 * np.eye(2)] * 2, [np.ones((2, 1)), 0.5 * np.eye(2)])
    assert network.lipschitz == pytest.approx(np.linalg.norm([[0.3, 0], [0.15, 0.3]], 2))
    assert pb.echo_state_test(network, NOISE).certified


@pytest.mark.parametrize("factor", [1e-9, 1e-100, 1e100, 0.0])
def test_frame_propagation_matches_qr_across_ill_conditioned_steps(factor):
    rng = np.random.default_rng(0)
    stack = np.eye(20) + 0.02 * rng.normal(size=(80, 20, 20))
    stack[37:42] *= factor if factor in (1e-100, 1e100) else np.r_[np.ones(19), factor][:, None]
    frame, expected = np.eye(20), np.zeros(20)
    for jacobian in stack:
        frame, r_factor = np.linalg.qr(jacobian @ frame)
        with np.errstate(divide="ignore"):
            expected += np.log(np.abs(r_factor.diagonal()))
    log_growth, jacobians = np.zeros((1, 20)), pb.Jacobians.from_stack(stack)
    jacobians.propagate_frame(pad_rows(np.eye(20)), np.zeros(80, np.int64), log_growth)
    rank = 20 if factor else 19
    np.testing.assert_allclose(log_growth[0, :rank], expected[:rank], atol=1e-6)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"cell": "mgu"}, "cell must be one of"),
        ({"W": np.ones((6, 2))}, r"W must have shape \(layers, 3 x units, units\)"),
        ({"W_in": np.ones((6, 1))}, "one matrix for each layer"),
        ({"W_in": [np.ones((5, 1))]}, r"W_in\[0\] must have shape \(6, inputs\)"),
        ({"bias": np.ones(2)}, "bias must be a scalar or have shape"),
        ({"leak": 0.5}, "GRU units take no leak"),
        ({"cell": "tanh", "W": [[[1]]], "W_in": [[[1]]], "leak": 0}, "above 0"),
        ({"notes": "one"}, "notes must be a list"),
    ],
)
def test_invalid_arguments_raise_input_error(overrides, message):
    arguments = {"cell": "gru", "W": np.ones((1, 6, 2)), "W_in": [np.ones((6, 1))]}
    with pytest.raises(pb.InputError, match=message):
        pb.Layers(**arguments | overrides)
