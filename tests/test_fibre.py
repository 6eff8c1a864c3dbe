"""Fibres, the echo-state map and the echo index."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.spatial.distance import cdist, pdist
from signals import BISTABLE, make_linear_esn, step_henon

import pullback as pb
from pullback._geometry.set_distances import compute_diameter, compute_hausdorff_distance

NOISE = np.random.default_rng(0).uniform(-1, 1, 1000)
UNCOUPLED_HENON = pb.Map(numba.njit(step_henon), states=2, inputs=1)


def test_the_fibre_of_a_contraction_is_one_point():
    net = pb.ESN.random(20, 1, norm=0.8, rng=0)
    fibre = pb.pullback_fibre(net, NOISE, points=100)
    assert (fibre.converged, fibre.size, fibre.dimension.value) == (True, 1, 0)
    assert np.abs(fibre.points - pb.drive(net, NOISE)[-1]).max() < 1e-8


def test_the_fibre_of_an_uncoupled_henon_map_is_its_attractor():
    fibre = pb.pullback_fibre(UNCOUPLED_HENON, NOISE)
    assert fibre.converged
    assert fibre.size is None
    assert fibre.dimension.value == pytest.approx(1.21, abs=0.03)
    assert fibre.kaplan_yorke == pytest.approx(1.258, abs=0.03)
    assert 0 < fibre.escaped == 10_000 - len(fibre.points)
    assert pb.echo_state_test(UNCOUPLED_HENON, NOISE).verdict == "no"
    assert pb.echo_index(UNCOUPLED_HENON, NOISE).status == "not_finite"


def test_the_ensemble_mixes_over_the_lorenz_attractor_before_convergence():
    fibre = pb.pullback_fibre(pb.catalog.lorenz(dt=0.02), 5000, points=5000)
    assert fibre.dimension.interval[0] < 2.05 < fibre.dimension.interval[1] < 2.25


def test_an_early_pulse_selects_one_fixed_point():
    bistable = pb.pullback_fibre(BISTABLE, np.zeros(900), points=50)
    root = brentq(lambda x: np.tanh(2 * x) - x, 0.5, 1)
    assert (bistable.size, bistable.diameter) == (2, pytest.approx(2 * root))
    pulsed = pb.pullback_fibre(BISTABLE, np.r_[np.zeros(50), -5, np.zeros(850)], points=50)
    assert pulsed.size == 1
    assert pulsed.points == pytest.approx(-root)


@pytest.mark.parametrize(
    ("system", "steps"),
    [
        (UNCOUPLED_HENON, 4),
        (make_linear_esn(0.9999 * np.eye(12), np.zeros(12)), 500),
        (make_linear_esn(0.9), 30),
    ],
)
def test_a_fibre_that_has_not_converged_gets_no_dimension(system, steps):
    fibre = pb.pullback_fibre(system, NOISE[:steps], points=300)
    assert (fibre.converged, fibre.dimension.value, fibre.size) == (False, None, None)
    assert str(fibre).startswith("not converged")


def test_a_diverging_ensemble_is_reported():
    with pytest.raises(pb.DivergenceError, match="100 of 100 trajectories diverged"):
        pb.pullback_fibre(make_linear_esn(2.0), NOISE, points=100)
    assert pb.echo_index(make_linear_esn(2.0), NOISE).status == "diverged"
    assert pb.echo_state_map(make_linear_esn(2.0), NOISE).state is None


def test_a_fibre_is_independent_of_the_thread_count():
    parallel = pb.pullback_fibre(UNCOUPLED_HENON, NOISE, points=600)
    with pb.threads(1):
        np.testing.assert_array_equal(
            pb.pullback_fibre(UNCOUPLED_HENON, NOISE, points=600).points, parallel.points
        )


@given(st.integers(0, 1000), st.integers(2, 700), st.integers(1, 60), st.booleans())
def test_diameters_and_hausdorff_distances_are_exact(seed, size, width, clustered):
    points = np.random.default_rng(seed).normal(size=(size, width)) ** 3
    if clustered:
        points = 1e-11 * points + np.arange(size)[:, None] // 2 % 3
    assert compute_diameter(points) == pytest.approx(pdist(points).max())
    distances = cdist(points[::2], points[1::2])
    expected = max(distances.min(axis=0).max(), distances.min(axis=1).max())
    assert compute_hausdorff_distance(points[::2], points[1::2]) == pytest.approx(expected, abs=0)


@given(st.integers(0, 1000), st.integers(1, 60), st.sampled_from(["identity", "tanh"]))
def test_the_error_bound_of_the_echo_state_map_holds(seed, steps, activation):
    net = pb.ESN.random(5, 1, norm=0.9, bias_scale=1, activation=activation, rng=seed)
    u = np.resize(NOISE[:steps], 1000 * steps)[-1000:]
    result = pb.echo_state_map(net, u[-steps:], tolerance=1e-6)
    assert result.kind == "proven"
    assert np.linalg.norm(result.state - pb.drive(net, u)[-1]) <= result.error_bound
    if activation == "tanh":
        assert pb.echo_state_map(net, u[-result.washout :]).error_bound <= 1e-6


def test_the_echo_state_map_of_a_linear_network_equals_its_power_series():
    net = pb.ESN.random(6, 1, norm=0.7, activation="identity", rng=0)
    powers = [np.linalg.matrix_power(net.W, k) @ net.W_in[:, 0] for k in range(200)]
    series = NOISE[::-1][:200] @ np.array(powers)
    np.testing.assert_allclose(pb.echo_state_map(net, NOISE).state, series, atol=1e-12)


def test_without_a_proof_the_echo_state_map_is_sampled_or_refused():
    result = pb.echo_state_map(BISTABLE, 3 * NOISE)
    assert result.kind == "sampled"
    assert result.state == pytest.approx(pb.drive(BISTABLE, 3 * NOISE, x0=[0.7])[-1], abs=1e-8)
    assert pb.echo_state_map(BISTABLE, 0 * NOISE).state is None


@pytest.mark.parametrize(("u", "index"), [(0, 2), (0.53, 2), (-0.53, 2), (0.536, 1), (-2, 1)])
def test_the_echo_index_of_one_unit_changes_at_its_fold(u, index):
    assert pb.echo_index(BISTABLE, np.full(600, float(u))).index == index


def test_strong_noise_leaves_one_response_although_mu_is_two():
    assert pb.echo_index(BISTABLE, 3 * NOISE).index == 1
    assert pb.lipschitz_constants(BISTABLE).mu.value == 2


def test_the_basin_boundary_is_the_unstable_fixed_point():
    result = pb.echo_index(BISTABLE, np.full(300, 0.3))
    boundary = brentq(lambda x: np.tanh(2 * x + 0.3) - x, -0.6, 0)
    assert result.basin_intervals[0, 0] < (1 - boundary) / 2 < result.basin_intervals[0, 1]
    final_states = result.responses[:, -1, 0]
    assert final_states[0] > 0
    assert final_states[1] < 0
    assert np.tanh(2 * final_states + 0.3) == pytest.approx(final_states)


def test_uncoupled_units_multiply_the_echo_index_until_it_is_undersampled():
    assert pb.echo_index(pb.ESN(2 * np.eye(3), np.ones(3)), NOISE / 10).index == 8
    undersampled = pb.echo_index(pb.ESN(2 * np.eye(14), np.ones(14)), NOISE / 10)
    assert (undersampled.index, undersampled.status) == (None, "unresolved")


def test_slow_contraction_is_not_counted_as_many_responses():
    assert pb.echo_index(make_linear_esn(0.999), NOISE).status == "unresolved"


def test_trajectories_that_merge_by_rounding_give_no_echo_state():
    doubling = pb.Map(lambda x, u: (2 * x + u) % 1, states=1, inputs=1, region=(0, 1))
    assert pb.pullback_fibre(doubling, NOISE[:200], points=100).size is None
    assert pb.echo_state_map(doubling, NOISE[:200]).state is None


def test_bistability_in_a_small_scale_coordinate_is_detected():
    def compute_step(x, u):
        return [0.5 * x[0] + 1e3 * u[0], 1e-6 * np.tanh(2e6 * x[1])]

    system = pb.Map(compute_step, states=2, inputs=1, region=([-1e3, -1e-6], [1e3, 1e-6]))
    assert pb.echo_state_test(system, NOISE).verdict == "no"
    assert pb.echo_index(system, NOISE, starts=50).index == 2
    assert pb.pullback_fibre(system, NOISE, points=50).size == 2


def test_a_sequence_argument_is_converted_to_its_past():
    sequence = pb.Sequences.random(3, past=60, future=5, rng=0)[1]
    expected = pb.drive(make_linear_esn(0.5), sequence.values[0, :61])[-1]
    assert pb.echo_state_map(make_linear_esn(0.5), sequence).state == expected
