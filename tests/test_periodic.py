"""Periodic responses and controllability."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signals import BISTABLE, make_linear_esn

import pullback as pb


def draw_uniform(*shape):
    return np.random.default_rng(0).random(shape)


def simulate_steady_state(net, period):
    return naive.drive_esn(net, np.tile(period, (100, 1)), np.zeros(net.states))[-len(period) :]


def test_the_orbit_and_its_derivative_match_simulation_and_finite_differences():
    net, u = pb.ESN.random(4, 2, norm=0.9, leak=0.7, bias_scale=0.3, rng=0), draw_uniform(3, 2)
    result = pb.periodic_response(net, u)
    np.testing.assert_allclose(result.states, simulate_steady_state(net, u), atol=1e-11)
    perturbations = 1e-6 * np.eye(6).reshape(6, 3, 2)
    columns = [
        (simulate_steady_state(net, u + d)[-1] - simulate_steady_state(net, u - d)[-1]) / 2e-6
        for d in perturbations
    ]
    np.testing.assert_allclose(result.derivative, np.transpose(columns), atol=1e-8)
    assert result.singular_values == pytest.approx(np.linalg.svd(columns)[1], abs=1e-8)


@given(st.integers(0, 1000), st.integers(1, 10), st.integers(1, 3), st.integers(1, 14))
def test_a_generic_network_has_the_maximum_rank_for_its_input_count(seed, units, inputs, period):
    net = pb.ESN.random(units, inputs, norm=0.99, rng=seed)
    result = pb.periodic_response(net, draw_uniform(period, inputs))
    assert (result.rank, result.decided) == (min(units, period * inputs), True)
    assert result.full_dimension is (period * inputs >= units)


def test_singular_values_that_decay_to_rounding_error_leave_the_rank_undecided():
    result = pb.periodic_response(pb.ESN.random(100, 1, norm=0.99, rng=0), draw_uniform(200))
    assert 25 < result.rank < 50
    assert (result.decided, result.full_dimension) == (False, None)
    assert "undecided" in str(result)


def test_identical_units_have_rank_one():
    result = pb.periodic_response(pb.ESN(0.5 * np.eye(5), np.ones(5)), draw_uniform(20))
    assert (result.rank, result.decided, result.full_dimension) == (1, True, False)


def test_g1_is_proven_tested_or_violated():
    as_map = pb.Map(lambda x, u: np.tanh(x / 2 + u), states=1, inputs=1)
    results = [
        pb.periodic_response(s, [0.9, 0.8]) for s in (make_linear_esn(0.5), as_map, BISTABLE)
    ]
    assert [result.g1.status for result in results] == ["proven", "tested", "violated"]
    assert [result.full_dimension for result in results] == [True, True, False]


def test_a_batch_matches_separate_calls():
    net, sequences = pb.ESN.random(6, 2, norm=0.9, rng=0), pb.Sequences.of_period(300, 5, 2, rng=0)
    batch = pb.periodic_response(net, sequences)
    assert batch.states.shape == (300, 5, 6)
    assert (batch.rank == 6).all()
    assert batch.full_dimension
    for k in (0, 299):
        single = pb.periodic_response(net, sequences.values[k])
        np.testing.assert_array_equal(batch.states[k], single.states)
        np.testing.assert_allclose(batch[k].singular_values, single.singular_values)


def test_newton_finds_an_unstable_orbit():
    result = pb.periodic_response(pb.catalog.henon(), 1, x0=[0.5, 0.2])
    assert result.states[0, 0] == pytest.approx((-0.7 + np.sqrt(0.49 + 5.6)) / 2.8)
    assert result.multiplier == pytest.approx(1.9237, abs=1e-4)
    assert pb.periodic_response(make_linear_esn(2.0), [1.0]).states[0] == pytest.approx([-1])


@pytest.mark.parametrize(
    "step", [lambda x, u: x + u, lambda x, u: x * x + u, lambda x, u: x + np.exp(-(x**2) * u)]
)
def test_a_failed_newton_iteration_gives_no_rank(step):
    system = pb.Map(step, states=1, inputs=1)
    for result in (pb.periodic_response(system, [1.0, 2.0]), pb.controllability(system, 1.0)):
        assert (result.converged, result.rank, result.margin) == (False, None, None)
        assert "Newton's method failed" in str(result)


def test_one_failure_in_a_batch_is_masked():
    system = pb.Map(lambda x, u: x * x + u, states=1, inputs=1)
    batch = pb.periodic_response(system, np.reshape([0.1, 1.0], (2, 1, 1)))
    assert batch.converged.tolist() == [True, False]
    assert batch.rank.tolist() == [1, None]
    assert np.isnan(batch.states[1]).all()


@pytest.mark.parametrize(
    ("net", "rank"),
    [
        (pb.ESN(0.5 * np.eye(20), draw_uniform(20)), 1),
        (pb.ESN(0.5 * np.eye(20), draw_uniform(20, 3)), 3),
        (pb.ESN(0.5 * np.eye(20), np.zeros(20)), 0),
        (pb.ESN(0.5 * np.eye(20) + 1e-9 * draw_uniform(20, 20), draw_uniform(20)), 20),
        (pb.ESN(0.5 * np.roll(np.eye(200), 1, 0), np.eye(200)[0]), 200),
        (pb.ESN.random(100, 1, norm=0.9, rng=0), 100),
    ],
)
def test_controllability_rank_matches_the_network_structure(net, rank):
    result = pb.controllability(net, 0)
    assert (result.rank, result.decided, result.controllable) == (rank, True, rank == net.states)


@given(st.integers(0, 1000), st.sampled_from([8, 40, 120]))
def test_rounding_error_does_not_increase_the_controllability_rank(seed, units):
    rng, half = np.random.default_rng(seed), units // 2
    A, b = rng.normal(size=(units, units)) / units, rng.normal(size=units)
    A[half:, :half] = b[half:] = 0
    rotation = np.linalg.qr(rng.normal(size=A.shape))[0]
    result = pb.controllability(make_linear_esn(rotation @ A @ rotation.T, rotation @ b), 0)
    assert result.rank <= half
    if result.decided:
        assert result.rank == half


@pytest.mark.parametrize(
    "step",
    [
        lambda x, u: 0.5 * x + 1 + 1e-4 * u * [1, 0.7, 0.3],
        lambda x, u: (0.5 * x + u * [1, 0.7, 0.3]).astype(np.float32),
        lambda x, u: 0.5 * x + 1e6 + u * [1, 0.7, 0.3],
    ],
)
def test_finite_difference_error_does_not_increase_the_rank(step):
    system = pb.Map(step, states=3, inputs=1)
    assert (pb.periodic_response(system, draw_uniform(12)).rank or 0) <= 1
    assert (pb.controllability(system, 0.3).rank or 0) <= 1


def test_ranks_are_invariant_to_the_scales_of_the_states():
    box = ([-1, -1e-9], [1, 1e-9])
    system = pb.Map(lambda x, u: x * [0.5, 0.3] + u * [1, 1e-9], states=2, inputs=1, region=box)
    assert (
        pb.periodic_response(system, draw_uniform(6)).rank
        == pb.controllability(system, 0).rank
        == 2
    )
    short_step_flow = pb.Flow(lambda x, u: u - x * [1, 2], states=2, inputs=1, dt=1e-5)
    assert pb.controllability(short_step_flow, 0).controllable is not False


def test_g1_is_checked_on_an_orbit_outside_the_region():
    shifted = pb.Map(lambda x, u: 300 + np.tanh(2 * (x - 300) + u), states=1, inputs=1)
    result = pb.periodic_response(shifted, [0.01, -0.01], x0=[300])
    assert (result.g1.status, result.full_dimension) == ("violated", False)
