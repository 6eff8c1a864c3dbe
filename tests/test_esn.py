import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import pullback as pb
from pullback._systems.simulation.parallel_in_time import plan_segments

U = np.random.default_rng(0).normal(size=(250, 3))


@pytest.mark.parametrize(("units", "density"), [(30, 1), (300, 0.1), (2000, 0.01)])
def test_drive_matches_the_reference_loop(units, density):
    network = pb.ESN.random(units, 3, spectral_radius=0.9, density=density, bias_scale=0.2, rng=1)
    np.testing.assert_allclose(
        pb.drive(network, U), naive.drive_esn(network, U, np.zeros(units)), 0, 1e-12
    )


@given(
    units=st.integers(1, 140),
    inputs=st.integers(1, 40),
    outputs=st.sampled_from([0, 1, 35]),
    density=st.sampled_from([0.0, 0.03, 0.5]),
    leak=st.floats(0.05, 1),
    names=st.tuples(*[st.sampled_from(list(naive.ACTIVATIONS))] * 2),
)
def test_any_shape_matches_the_reference_loop(units, inputs, outputs, density, leak, names):
    rng = np.random.default_rng(units)
    feedback = {
        "W_fb": rng.normal(size=(units, outputs)) / 40,
        "W_out": rng.normal(size=(outputs, units)) / units,
        "output_activation": names[1],
    }
    network = pb.ESN(
        sparse.random_array((units, units), density=density, rng=rng) / units,
        rng.normal(size=(units, inputs)),
        bias=rng.normal(size=units),
        leak=leak,
        activation=names[0],
        **(feedback if outputs else {}),
    )
    u, x0 = rng.normal(size=(20, inputs)), rng.normal(size=units)
    np.testing.assert_allclose(
        pb.drive(network, u, x0=x0), naive.drive_esn(network, u, x0), 1e-12, 1e-12
    )


def test_unit_indices_may_exceed_sixteen_bits():
    units = 70_000
    ring = sparse.eye_array(units, k=1) + sparse.eye_array(units, k=1 - units)
    network = pb.ESN(0.9 * ring, np.linspace(-1, 1, units))
    expected = naive.drive_esn(network, U[:5, :1], np.zeros(units))
    np.testing.assert_allclose(pb.drive(network, U[:5, 0]), expected, 0, 1e-14)


@pytest.mark.parametrize("name", ["tanh", "sigmoid"])
def test_activations_are_accurate_from_tiny_to_saturated(name):
    sizes = np.concatenate([np.geomspace(1e-300, 1, 2000), np.linspace(0, 140, 20_000)])
    x = np.concatenate([sizes, -sizes])[:, None]
    network = pb.ESN([[0.0]], [[1.0]], activation=name)
    np.testing.assert_allclose(pb.drive(network, x), naive.ACTIVATIONS[name](x), rtol=1e-15)
    derivatives = 1 / np.cosh(x) ** 2 if name == "tanh" else 0.25 / np.cosh(x / 2) ** 2
    np.testing.assert_allclose(
        network.input_jacobians(np.zeros(1), x)[:, 0], derivatives, rtol=2e-15
    )
    assert pb.drive(network, [1e300])[0, 0] == 1


def test_agrees_with_reservoirpy(optional):
    network = pb.ESN.random(
        100, 3, spectral_radius=0.9, density=0.1, bias_scale=0.3, leak=0.4, rng=5
    )
    reference = optional("reservoirpy.nodes").Reservoir(
        W=network.W, Win=network.W_in, bias=network.bias, lr=0.4
    )
    np.testing.assert_allclose(pb.drive(network, U), reference.run(U), 0, 1e-12)


def test_a_flat_array_is_one_channel():
    assert pb.drive(pb.ESN.random(5, 1, norm=0.5), U[:, 0]).shape == (250, 5)


def test_batched_series_and_initial_states_equal_separate_runs():
    network, series = pb.ESN.random(9, 3, norm=0.9, rng=0), U.reshape(5, 50, 3)
    initial_states = np.random.default_rng(1).uniform(-1, 1, (5, 9))
    separate = [pb.drive(network, u, x0=x) for u, x in zip(series, initial_states, strict=True)]
    np.testing.assert_array_equal(pb.drive(network, series, x0=initial_states), separate)
    np.testing.assert_array_equal(pb.drive(network, series)[3], pb.drive(network, series[3]))
    np.testing.assert_array_equal(
        pb.drive(network, U, x0=initial_states)[2], pb.drive(network, U, x0=initial_states[2])
    )


def get_segments(network, u):
    return plan_segments(
        network, np.zeros((1, network.states)), u, np.empty((len(u), 1, network.states))
    )[1]


def build_system(kind):
    rng = np.random.default_rng(2)
    network = pb.ESN.random(
        70, 3, norm=0.9, leak=0.7, density=1 if kind == "dense" else 0.05, rng=0
    )
    if kind == "feedback":
        return pb.ESN(
            network.W, network.W_in, W_fb=rng.normal(size=70), W_out=rng.normal(size=70) / 99
        )
    if kind == "lstm":
        W_in = [rng.normal(size=(20, 3)), rng.normal(size=(20, 5))]
        return pb.Layers("lstm", rng.normal(size=(2, 20, 5)), W_in, bias=0.1)
    return pb.Map(lambda x, u: np.tanh(x / 2 + u), states=3, inputs=3) if kind == "map" else network


@pytest.mark.parametrize("kind", ["dense", "sparse", "feedback", "lstm", "map"])
@pytest.mark.parametrize("count", [1, 7, 61])
def test_batches_of_any_size_are_bit_identical_to_single_runs(kind, count, monkeypatch):
    monkeypatch.setattr("pullback._systems.simulation.run.MIN_THREADED_COST", 0)
    monkeypatch.setattr("pullback._systems.simulation.run.MAX_BLOCK_COST", 2e5)
    network, rng = build_system(kind), np.random.default_rng(count)
    series = rng.normal(size=(3, 23, count)).astype(np.float32).T
    initial_states = rng.uniform(-1, 1, (count, network.states))
    separate = [pb.drive(network, u, x0=x) for u, x in zip(series, initial_states, strict=True)]
    np.testing.assert_array_equal(pb.drive(network, series, x0=initial_states), separate)
    shared = [pb.drive(network, series[0], x0=x) for x in initial_states]
    np.testing.assert_array_equal(pb.drive(network, series[0], x0=initial_states), shared)


def test_a_batch_of_long_series_is_bit_identical_to_single_runs():
    network = pb.ESN.random(120, 1, spectral_radius=0.7, rng=0)
    series = np.random.default_rng(0).normal(size=(3, 5000, 1))
    assert get_segments(network, series[0])
    np.testing.assert_array_equal(pb.drive(network, series), [pb.drive(network, u) for u in series])


def test_one_series_of_a_batch_diverges_at_its_own_step():
    series = np.stack([-np.ones((200, 1)), np.ones((200, 1))])
    with pytest.raises(pb.DivergenceError, match="step 66,"):
        pb.drive(pb.ESN([[1.5]], [[1.0]], activation="relu"), series)


def test_the_state_is_continuous_across_blocks():
    network, u = pb.ESN.random(40, 1, norm=0.9, leak=0.1, rng=0), np.sin(np.arange(30_000))[:, None]
    np.testing.assert_allclose(
        pb.drive(network, u), naive.drive_esn(network, u, np.zeros(40)), 0, 1e-12
    )


@pytest.mark.parametrize(("units", "density"), [(20, 1), (200, 0.02), (600, 0.02), (520, 1)])
def test_scaling_is_exact_and_repeatable(units, density):
    def draw_weights(**size):
        return sparse.csr_array(pb.ESN.random(units, 1, density=density, rng=7, **size).W).toarray()

    W = draw_weights(spectral_radius=0.8)
    assert np.abs(np.linalg.eigvals(W)).max() == pytest.approx(0.8, rel=1e-9)
    assert np.linalg.norm(draw_weights(norm=0.8), 2) == pytest.approx(0.8, rel=1e-9)
    assert np.count_nonzero(W) == round(density * units**2)
    np.testing.assert_array_equal(draw_weights(spectral_radius=0.8), W)


def test_spectral_radius_of_a_large_ring_with_equal_moduli():
    ring = sparse.eye_array(520, k=1) + sparse.eye_array(520, k=-519)
    assert pb.ESN(0.7 * ring, np.ones(520)).spectral_radius == pytest.approx(0.7)


def test_each_matrix_has_its_own_random_stream():
    a, b = (pb.ESN.random(30, 2, norm=1, density=density, rng=3) for density in (1, 0.2))
    np.testing.assert_array_equal(a.W_in, b.W_in)


def test_an_acyclic_matrix_is_redrawn_or_rejected():
    for seed in range(20):
        W = pb.ESN.random(10, 1, spectral_radius=0.9, density=0.03, rng=seed).W.toarray()
        assert np.abs(np.linalg.eigvals(W)).max() == pytest.approx(0.9)
    with pytest.raises(pb.InputError, match="no recurrent loop"):
        pb.ESN.random(10, 1, spectral_radius=0.9, density=0.001)


def test_weights_are_copied_and_read_only():
    W = np.eye(2) / 2
    network = pb.ESN(W, [1.0, 1.0])
    W[0, 0] = 9
    assert network.W[0, 0] == 0.5
    with pytest.raises(ValueError, match="read-only"):
        network.W[0, 0] = 9


def test_divergence_is_reported_with_its_step():
    network = pb.ESN([[1.5]], [[1.0]], activation="relu")
    # x[n] = 2 (1.5^(n+1) - 1) first passes 1e12 at n = 66.
    with pytest.raises(pb.DivergenceError, match="step 66,"):
        pb.drive(network, np.ones(5000))


def test_a_large_input_is_not_divergence():
    network = pb.ESN([[0.5]], [[1.0]], activation="identity")
    assert pb.drive(network, np.full(100, 1e30))[-1, 0] == pytest.approx(2e30)


NETWORK = pb.ESN.random(4, 3, norm=0.5, rng=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pb.ESN(np.ones((2, 3)), np.ones(2)), r"W must have shape.*\(2, 3\)"),
        (lambda: pb.ESN(np.eye(2), np.ones((3, 1))), r"W_in must have a row for each of 2"),
        (lambda: pb.ESN([[np.nan]], [[1]]), "W has NaN at row 0, column 0"),
        (lambda: pb.ESN(sparse.eye_array(2) * np.inf, [1, 1]), "infinite"),
        (lambda: pb.ESN(np.eye(2), [1, 1], bias=[1, 2, 3]), "bias must be"),
        (lambda: pb.ESN(np.eye(2), [1, 1], leak=0), "leak must be above 0"),
        (lambda: pb.ESN(np.eye(2), [1, 1], activation="gelu"), "one of tanh"),
        (lambda: pb.ESN(np.eye(2), [1, 1], W_fb=[1, 1]), "needs W_out"),
        (lambda: pb.ESN(np.eye(2), [1, 1], W_fb=[1, 1], W_out=np.eye(2)), r"\(1, 2\)"),
        (lambda: pb.ESN.random(5, 1), "either spectral_radius or norm"),
        (lambda: pb.ESN.random(5, 1, norm=1, spectral_radius=1), "either"),
        (lambda: pb.ESN.random(2.5, 1, norm=1), "units must be an integer"),
        (lambda: pb.ESN.random(10**5, 1, norm=1), "exceed 200,000,000; lower units"),
        (lambda: pb.ESN.random(5, 1, norm=1, rng="seed"), "rng must be"),
        (lambda: pb.drive(NETWORK, U[:, :2]), "takes 3 input channels, but u has 2"),
        (lambda: pb.drive(NETWORK, U, x0=np.zeros(3)), r"x0 must have shape \(4,\)"),
        (lambda: pb.drive(NETWORK, pb.as_series([U, U[::-1]])), "1 trajectory, got 2"),
        (lambda: pb.drive(NETWORK, []), "u is empty"),
        (lambda: pb.drive(NETWORK, [[1, 2, 3], [4, 5]]), "equal lengths"),
        (lambda: pb.drive(NETWORK, [[1, 2, 3], [4, "five", 6]]), "'five' at row 1, column 1"),
        (lambda: pb.drive(NETWORK, [[1, None, 3]]), "None, not a number, at row 0, column 1"),
        (lambda: pb.drive(NETWORK, U * 1j), "real numbers"),
        (lambda: pb.drive(NETWORK, np.ma.masked_less(U, 0)), "masked"),
        (lambda: pb.drive(pb.catalog.lorenz, U), "must be a System"),
        (lambda: pb.drive(pb.catalog.lorenz(), U), "takes no input"),
        (lambda: pb.trajectory(NETWORK, 10), "needs an input"),
        (lambda: pb.trajectory(pb.catalog.henon(), 0), "steps must be at least 1"),
        (lambda: pb.trajectory(pb.catalog.henon(), 10, x0=[9, 9]), "diverged"),
        (lambda: pb.catalog.lorenz(dt=-1), "dt must be above 0"),
    ],
)
def test_errors_name_the_invalid_argument(call, message):
    with pytest.raises(pb.InputError, match=message):
        call()


@pytest.mark.parametrize("density", [1, 0.05])
@pytest.mark.parametrize("bistable", [False, True])
def test_parallel_in_time_integration_matches_the_reference_loop(bistable, density):
    network = pb.ESN.random(200, 1, spectral_radius=0.8, density=density, rng=0)
    u = np.random.default_rng(0).normal(size=(9000, 1))
    if bistable:  # Unit 0 keeps the sign of the last large input, which a washout cannot recover.
        W, W_in = sparse.csr_array(network.W).toarray(), network.W_in.copy()
        W[0], W_in[0] = 3 * np.eye(200)[0], 0.1
        network, u[[5, 1000, 5000], 0] = pb.ESN(W, W_in), [100, -100, 100]
    assert len(get_segments(network, u)) > 1
    states = pb.drive(network, u)
    np.testing.assert_allclose(
        states, naive.drive_esn(network, u, np.zeros(200)), rtol=0, atol=1e-12
    )
    with pb.threads(1):
        np.testing.assert_array_equal(pb.drive(network, u), states)
