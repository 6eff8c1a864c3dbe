"""Conversion to and from ReservoirPy, compared with its own runs."""

import numpy as np
import pytest

import pullback as pb

U = np.random.default_rng(0).normal(size=(100, 2))


@pytest.fixture
def nodes(optional):
    return optional("reservoirpy.nodes")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lr": 0.3, "bias": 0.2, "input_scaling": [0.5, 2.0], "rc_connectivity": 1.0},
        {"lr": np.linspace(0.1, 1, 50), "bias": np.linspace(-1, 1, 50)},
        {"dtype": np.float32},
        *({"activation": activation} for activation in ("sigmoid", "relu", "id", np.tanh)),
    ],
)
def test_round_trip_preserves_states(nodes, settings):
    node = nodes.Reservoir(50, sr=0.8, seed=1, **settings)
    expected = node.run(U)
    system = pb.from_reservoirpy(node)
    np.testing.assert_allclose(pb.drive(system, U), expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(pb.to_reservoirpy(system).run(U), expected, rtol=0, atol=1e-12)


def test_a_node_of_the_jax_backend(optional):
    node = optional("reservoirpy.jax.nodes").Reservoir(20, sr=0.8, bias=0.1, seed=0)
    expected = node.run(U)  # in float32
    np.testing.assert_allclose(pb.drive(pb.from_reservoirpy(node), U), expected, atol=1e-5)


def test_uninitialised_node(nodes):
    with pytest.raises(pb.InputError, match="no weights yet"):
        pb.from_reservoirpy(nodes.Reservoir(20))
    node = nodes.Reservoir(20, input_dim=2)
    np.testing.assert_allclose(pb.drive(pb.from_reservoirpy(node), U), node.run(U), atol=1e-12)


def test_the_reservoir_of_a_model(nodes, optional):
    model = optional("reservoirpy").ESN(units=20, ridge=1e-6, input_to_readout=True, seed=0)
    system = pb.from_reservoirpy(model.fit(U, U))
    model.reset()
    np.testing.assert_allclose(pb.drive(system, U), model.reservoir.run(U), atol=1e-12)


def test_linear_feedback_is_folded_into_w(nodes):
    base, rng = pb.ESN.random(60, 2, norm=0.5, density=0.1, rng=0), np.random.default_rng(0)
    feedback = {"W_fb": rng.normal(size=(60, 1)), "W_out": rng.normal(size=(1, 60)) / 100}
    system = pb.ESN(base.W, base.W_in, leak=0.5, **feedback)
    np.testing.assert_allclose(pb.to_reservoirpy(system).run(U), pb.drive(system, U), atol=1e-12)
    with pytest.raises(pb.InputError, match="tanh output"):
        pb.to_reservoirpy(pb.ESN(base.W, base.W_in, output_activation="tanh", **feedback))


def test_unsupported_nodes_are_refused(nodes, optional):
    def create_reservoir(**settings):
        return nodes.Reservoir(20, input_dim=2, seed=0, **settings)

    for node, cause in [
        (create_reservoir(activation="softplus"), "softplus"),
        (create_reservoir(activation=lambda x: np.clip(x, 0, 6)), "none of tanh"),
        (nodes.ES2N(20), "ES2N has an update of its own"),
        (create_reservoir() >> create_reservoir(), "2 Reservoir nodes"),
        (nodes.Tanh() >> create_reservoir(), "its input from a Tanh"),
        (optional("reservoirpy").ESN(units=20, feedback=True), "feedback from a Ridge"),
        (np.eye(2), "not a ndarray"),
    ]:
        with pytest.raises(pb.InputError, match=cause):
            pb.from_reservoirpy(node)
    with pytest.raises(pb.InputError, match="one layer of plain units"):
        pb.to_reservoirpy(pb.catalog.lorenz())


@pytest.mark.parametrize("method", ["_step", "_run", "step", "run"])
@pytest.mark.parametrize("target", ["instance", "class"])
@pytest.mark.parametrize("transform", [lambda u: 1.001 * u, lambda u: np.clip(u, -50, 50)])
def test_replaced_method_is_refused(nodes, monkeypatch, method, target, transform):
    node = nodes.Reservoir(20, input_dim=2, seed=0, activation="relu", sr=0.5)
    patched_object = node if target == "instance" else nodes.Reservoir
    original = getattr(patched_object, method)

    def call_with_transformed_input(*arguments, **keywords):
        if "x" in keywords:
            return original(*arguments, **keywords | {"x": transform(keywords["x"])})
        return original(*arguments[:-1], transform(arguments[-1]), **keywords)

    monkeypatch.setattr(patched_object, method, call_with_transformed_input)
    with pytest.raises(pb.InputError, match="does not compute Reservoir's update"):
        pb.from_reservoirpy(node)


@pytest.mark.parametrize("activation", ["tanh", "identity"])
def test_probes_keep_the_state_of_an_unstable_node(nodes, activation):
    node = nodes.Reservoir(50, sr=5.0, seed=0, activation=activation)
    expected = node.run(U)[-1]
    pb.from_reservoirpy(node)
    np.testing.assert_array_equal(node.state["out"], expected)
