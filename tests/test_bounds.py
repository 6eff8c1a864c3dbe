"""Input sequence spaces, Lipschitz constants, and the upper bounds on dimension."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signals import BISTABLE, make_linear_esn, simulate_orbit, step_henon

import pullback as pb

HENON_EXPONENTS = [0.4192, -1.6232]


def test_weighted_distance_and_shift_match_their_definitions():
    u, v = pb.Sequences([8, 0, 1, 0, 6], origin=2), pb.Sequences(np.zeros(5), origin=2)
    assert u.distance(v, 0.5) == [2]
    assert u.distance(v, [1, 0.1, 0.01]) == [1]
    assert u.shift(2).at(0) == [[6]]
    assert u.shift(-1).shift(1).at(-2) == [[8]]
    assert u.shift(2).distance(v.shift(2)) == [6]
    with pytest.raises(pb.InputError, match="at most 2"):
        u.shift(3)


def test_periodic_sequences_wrap():
    u = pb.Sequences([1, 0, 0, 0], periodic=True)
    assert u.at(1) == u.at(-3) == u.shift(9).at(0) == [[1]]
    assert u.distance(pb.Sequences([0], periodic=True), 0.5) == [0.5]
    assert u.shift(1).past.ravel().tolist() == [0, 0, 0, 1]


def test_orbit_windows_satisfy_the_map_within_each_trajectory():
    orbits = pb.Sequences.orbits(pb.catalog.henon(), 5, past=2, future=1, rng=0)
    np.testing.assert_allclose(orbits.shift().at(0), [step_henon(x, 0) for x in orbits.at(0)])
    henon = simulate_orbit("henon")
    windows = pb.Sequences.orbits(pb.as_series([henon[:50], henon[90:120]]), past=1)
    assert len(windows) == 49 + 29
    np.testing.assert_allclose(
        windows.at(0), [step_henon(x, 0) for x in windows.at(-1)], atol=1e-12
    )


@pytest.mark.parametrize(
    ("sequences", "weight", "expected"),
    [
        (pb.Sequences.random(5000, symbols=[0, 1], rng=0), 1 / 3, np.log(2) / np.log(3)),
        (pb.Sequences.random(5000, symbols=[0, 1], future=30, rng=0), 0.5, 2),
        (pb.Sequences.of_period(5000, 3, rng=0), 0.01, 3),
        # Theorem 3.4
        (pb.Sequences.orbits(simulate_orbit("henon"), past=20, future=20), 0.1, 1.21),
    ],
)
def test_sequence_set_dimension_matches_the_analytic_value(sequences, weight, expected):
    assert sequences.dimension(weight).value == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("weight", [0.01, 0.5])
def test_independent_terms_have_no_finite_dimension(weight):
    assert pb.Sequences.random(3000, rng=0).dimension(weight).value is None


def test_sequences_too_short_for_their_weights_are_refused():
    sequences = pb.Sequences.orbits(simulate_orbit("henon"), past=3)
    assert sequences.dimension(0.8).status == "too_few_points"


@pytest.mark.parametrize("mu", [0.2, 0.4])
def test_bernoulli_input_gives_a_cantor_set_that_attains_the_holder_bound(mu):
    bits, expected = np.random.default_rng(0).integers(0, 2, 20_000), np.log(2) / np.log(1 / mu)
    net = make_linear_esn(mu)
    assert pb.dimension(pb.drive(net, bits)[50:]).value == pytest.approx(expected, rel=0.03)
    # With weights 0.1^n, the input histories have dimension ln 2 / ln 10, and C = 10.
    bounds = pb.dimension_bounds(net, bits, input_dimension=np.log10(2), input_lipschitz=10)
    assert (bounds.holder.value, bounds.holder.status) == (pytest.approx(expected), "proven")
    assert (bounds.corollary_3_2.value, bounds.corollary_3_2.status) == (None, "violated")


@given(st.integers(0, 1000), st.integers(1, 12))
def test_lemma_3_3_holds(seed, n):
    net = pb.ESN.random(6, 2, norm=1.3, leak=0.6, rng=seed)
    u, v = 0.1 * np.random.default_rng(seed).normal(size=(2, n + 1, 2))
    state_distance = np.linalg.norm(pb.drive(net, u[1:])[-1] - pb.drive(net, v[1:])[-1])
    distance = pb.Sequences(u, origin=0).distance(pb.Sequences(v, origin=0), 0.7)
    assert state_distance <= pb.lipschitz_constants(net).C(n, 0.7).value * distance[0]


def test_constants_are_proven_for_networks_and_sampled_for_maps():
    net = pb.ESN.random(8, 2, norm=0.8, leak=0.5, rng=0)
    proven = pb.lipschitz_constants(net)
    assert (proven.mu.value, proven.mu.kind) == (pytest.approx(0.9), "proven")
    assert proven.eta.value == pytest.approx(np.linalg.norm(net.W_in, 2) / 2)
    assert proven.C(2, 0.5).value == pytest.approx(proven.eta.value * (0.81 + 0.9 * 2 + 4))
    sine_map = pb.Map(lambda x, u: np.sin(3 * x + 1) + u**2, states=1, inputs=1)
    sampled = pb.lipschitz_constants(sine_map, np.linspace(-2, 1, 20))
    assert (sampled.mu.value, sampled.eta.value) == pytest.approx((3, 4), rel=1e-3)
    assert {sampled.mu.kind, sampled.eta.kind, sampled.C(3).kind} == {"sampled"}


@pytest.mark.parametrize(("norm", "status"), [(0.1, "tested"), (0.99, "violated")])
def test_theorem_3_4_is_reported_only_if_the_rate_condition_holds(norm, status):
    net, u = pb.ESN.random(10, 2, norm=norm, input_scale=0.1, rng=0), simulate_orbit("henon")
    bounds = pb.dimension_bounds(net, u, input_exponents=HENON_EXPONENTS)
    low = pb.dimension(pb.drive(net, u)[200:]).interval[0]
    assert bounds.theorem_3_4.status == status
    assert bounds.keeps_dimension is (norm == 0.1)
    assert (low > bounds.theorem_3_4.claimed) == (status == "violated")
    assert low < bounds.best.value


def test_the_contraction_threshold_for_lorenz_input_includes_dt():
    exponents, u = [0.906, 0, -14.572], simulate_orbit("lorenz")[:, 0]
    for mu, expected in ((0.85, True), (0.88, False)):
        bounds = pb.dimension_bounds(
            make_linear_esn(mu), u, input_exponents=exponents, dt=0.01, input_dimension=2.06
        )
        assert (round(bounds.threshold, 3), bounds.keeps_spectrum) == (0.864, expected)


def test_input_exponents_use_the_dt_of_a_spectrum_or_recording():
    spectrum = pb.lyapunov_spectrum(pb.catalog.lorenz(dt=0.01), steps=5000)
    u = simulate_orbit("lorenz")[:500, 0]
    options = {"input_exponents": spectrum, "input_dimension": 2.06}
    for dt in (None, 0.01):
        bounds = pb.dimension_bounds(make_linear_esn(0.85), u, dt=dt, **options)
        assert bounds.threshold == pytest.approx(0.864, abs=0.003)
    options["input_exponents"] = [0.906, 0, -14.572]
    bounds = pb.dimension_bounds(make_linear_esn(0.85), pb.as_series(u, dt=0.01), **options)
    assert bounds.threshold == pytest.approx(0.864, abs=0.001)


def test_bounds_are_withheld_when_an_assumption_fails_or_is_unknown():
    u = simulate_orbit("logistic", 2000)
    options = {"input_dimension": 1, "input_exponents": [np.log(2)]}
    assert pb.dimension_bounds(make_linear_esn(0.1), u, **options).holder.status == "violated"
    without_exponents = pb.dimension_bounds(make_linear_esn(0.1), u, input_dimension=1)
    assert without_exponents.holder.status == "unknown"
    assert pb.dimension_bounds(make_linear_esn(2.0), u, **options).remark_2.value is None
    assert pb.dimension_bounds(BISTABLE, u / 10, **options).remark_2.status == "violated"


def test_remark_2_includes_the_unstable_fixed_point_and_matches_henon():
    assert pb.dimension_bounds(BISTABLE, np.zeros(300), input_dimension=0).remark_2.value == 1
    uncoupled = pb.Map(step_henon, states=2, inputs=1, region=(-0.2, 0.2))
    bounds = pb.dimension_bounds(uncoupled, np.zeros(2000), input_dimension=0)
    assert bounds.remark_2.value == pytest.approx(1.26, abs=0.03)
    assert bounds.corollary_3_2.status == "violated"


def test_a_lipschitz_constant_that_the_exponents_contradict_is_refused():
    with pytest.raises(pb.InputError, match=r"input_lipschitz must be at least 5\.07.*got 1"):
        pb.dimension_bounds(
            make_linear_esn(0.5), np.ones(50), input_exponents=HENON_EXPONENTS, input_lipschitz=1
        )
