"""A closed loop conforms to the System interface, in the kernel and in Python."""

import numpy as np
import pytest
from test_conformance import (  # noqa: F401  (collected here, for this file's `case`)
    SYSTEMS,
    test_a_batch_equals_separate_orbits,
    test_a_pickled_copy_gives_the_same_orbit,
    test_arguments_are_not_modified,
    test_attributes_cannot_be_assigned,
    test_cocycle_property,
    test_every_analysis_accepts_the_system,
    test_input_jacobians_match_finite_differences,
    test_jacobian_products_match_the_dense_matrices,
    test_state_jacobians_match_finite_differences,
)
from test_model_families import QuadraticFeatures

import pullback as pb
from pullback._forecasting.models.readout import FeatureReadout

# The network, its outputs (its other inputs are exogenous), their activation and their limit.
# "quadratic" is an identity activation on a nonlinear feature map.
LOOPS = [
    ("tanh", 3, "identity", None),
    ("tanh", 1, "sigmoid", None),
    ("sparse", 2, "identity", 0.3),
    ("tanh", 2, "quadratic", None),
    ("three panels", 1, "tanh", None),
    ("feedback", 1, "identity", None),
    ("3 x 5 gru", 2, "identity", 0.3),
    ("3 x 5 lstm", 1, "tanh", None),
    ("map with jacobian", 1, "sigmoid", None),
]


@pytest.fixture(params=[1, 40], ids="batch of {}".format)
def batch_size(request):
    return request.param


@pytest.fixture(params=LOOPS, ids=str)
def case(request, batch_size):
    (name, outputs, activation, limit), rng = request.param, np.random.default_rng(0)
    network = SYSTEMS[name]
    limits = limit and np.outer([-limit, limit], np.ones(outputs))
    weights = rng.normal(size=(outputs, network.states)) / np.sqrt(network.states)
    bias = rng.normal(size=outputs) / 10
    if activation == "quadratic":
        readout = FeatureReadout(
            np.hstack([weights, weights]), bias, feature_map=QuadraticFeatures()
        )
    else:
        readout = pb.Readout(weights, bias, activation, limits)
    loop = pb.ClosedLoop(network, readout, x := network.draw_states(batch_size, rng))
    return loop, x, rng.normal(size=(12, loop.inputs))


def test_emit_equals_the_network_driven_by_its_perturbed_output(case):
    loop, x, u = case
    perturbations = np.random.default_rng(1).normal(size=(len(u), len(x), loop.outputs)) / 10
    outputs = perturbations.copy()
    final_states = loop.emit(x, u, outputs)
    phi = {"identity": np.positive, "tanh": np.tanh, "sigmoid": lambda z: 1 / (1 + np.exp(-z))}
    state, readout = x[-1], loop.readout
    for step, exogenous in enumerate(u):
        features = np.r_[state, state**2] if isinstance(readout, FeatureReadout) else state
        y = (
            phi[readout.activation](readout.W_out @ features + readout.bias)
            + perturbations[step, -1]
        )
        y = np.clip(y, *readout.bounds)
        np.testing.assert_allclose(outputs[step, -1], y, atol=1e-10)
        state = pb.drive(loop.network, [np.r_[exogenous, y]], x0=state)[0]
    np.testing.assert_allclose(final_states[-1], state, atol=1e-10)
