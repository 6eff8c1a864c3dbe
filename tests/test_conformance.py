"""The contract of every `System`. Add each new subclass to SYSTEMS."""

import ast
import json
import pickle
import re
from pathlib import Path

import numba
import numpy as np
import pytest

import pullback as pb

ARCHITECTURE_PAGE = Path(__file__).parent.parent / "docs" / "architecture.md"


def build_recipe_system():
    """Instantiate the class of the recipe "Add a system" on the architecture page."""
    pattern = r"(?is)## Add a system\n.*?```python\n(.*?)```"
    code = re.search(pattern, ARCHITECTURE_PAGE.read_text("utf-8"))[1]
    definition = next(node for node in ast.parse(code).body if isinstance(node, ast.ClassDef))
    exec(ast.unparse(definition), globals())  # Pickle finds the class in this module.
    return globals()[definition.name]()


class DelayJacobians(pb.Jacobians):
    def multiply_vectors(self, step, vectors):
        return 0.5 * np.roll(vectors, 1, axis=1) * np.linspace(1, 1.5, self.states)


class DelayRing(pb.System):
    """A system with a Jacobian structure that the kernels do not know."""

    states, inputs = 5, 1
    region = np.repeat([[-1.0], [1.0]], 5, axis=1)

    def advance(self, x, u, orbit):
        for step, row in enumerate(u):
            x = orbit[step] = DelayJacobians(1, self.states).multiply_vectors(0, x) + row

    def linearise(self, x, u):
        return compute_orbit(self, x[None], u)[:, 0], DelayJacobians(len(u), self.states)

    def input_jacobians(self, x, u):
        return np.ones((len(u), self.states, 1))


def build_feedback_network(output_activation, density=1.0):
    base = pb.ESN.random(70, 2, norm=0.8, density=density, rng=3)
    rng = np.random.default_rng(4)
    return pb.ESN(
        base.W,
        base.W_in,
        leak=0.7,
        W_fb=0.3 * rng.normal(size=(70, 3)),
        W_out=0.1 * rng.normal(size=(3, 70)),
        output_activation=output_activation,
    )


def build_layers(cell, depth, units, **settings):
    rng, rows = np.random.default_rng(5), units * {"gru": 3, "lstm": 4}.get(cell, 1)
    W, upper_weights = rng.uniform(-1, 1, (2, depth, rows, units)) / np.sqrt(units)
    bias, recurrent_bias = rng.uniform(-0.5, 0.5, (2, depth, rows))
    W_in = [rng.normal(size=(rows, 2)), *upper_weights[1:]]
    return pb.Layers(cell, W, W_in, bias=bias, recurrent_bias=recurrent_bias, **settings)


def evaluate_field(x, u):
    return np.array([np.sin(x[1]) + u[0] * x[0] / 4, 0.5 * x[0] - np.tanh(u[1] + x[1])])


def evaluate_jacobian(x, u):
    return np.array([[u[0] / 4, np.cos(x[1])], [0.5, -1 / np.cosh(u[1] + x[1]) ** 2]])


COMPILED_FIELD = numba.njit(evaluate_field)
SYSTEMS = {
    "recipe": build_recipe_system(),
    "structured jacobians": DelayRing(),
    "map": pb.Map(evaluate_field, states=2, inputs=2),
    "map with jacobian": pb.Map(evaluate_field, states=2, inputs=2, jacobian=evaluate_jacobian),
    "compiled map": pb.Map(COMPILED_FIELD, states=2, inputs=2),
    "flow": pb.Flow(evaluate_field, states=2, inputs=2, dt=0.05),
    "flow with jacobian": pb.Flow(
        evaluate_field, states=2, inputs=2, dt=0.1, jacobian=evaluate_jacobian
    ),
    "compiled flow": pb.Flow(COMPILED_FIELD, states=2, inputs=2, dt=0.05),
    **{
        name: pb.ESN.random(7, 3, norm=0.9, bias_scale=0.5, leak=0.6, activation=name, rng=1)
        for name in ("tanh", "identity", "relu", "sigmoid")
    },
    "one unit": pb.ESN([[0.5]], [[1.0]]),
    "three panels": pb.ESN.random(65, 1, spectral_radius=0.9, rng=2),
    "sparse": pb.ESN.random(150, 2, spectral_radius=0.9, density=0.05, leak=0.5, rng=2),
    **{
        topology: pb.ESN.random(60, 2, norm=0.9, topology=topology, rng=2)
        for topology in ("ring", "delay_line", "orthogonal", "small_world")
    },
    **{
        f"{depth} x {units} {cell}": build_layers(cell, depth, units)
        for cell in ("tanh", "relu", "gru", "lstm")
        for depth, units in ((1, 1), (1, 33), (3, 5))
    },
    "a leak for each unit": build_layers(
        "sigmoid", 2, 4, leak=np.linspace(0.2, 1, 8).reshape(2, 4)
    ),
    "feedback": build_feedback_network("identity"),
    "sparse feedback": build_feedback_network("tanh", density=0.05),
    **{name: getattr(pb.catalog, name)() for name in pb.catalog.__all__},
    "coarse lorenz": pb.catalog.lorenz(dt=0.07),
    "mackey_glass off the grid": pb.catalog.mackey_glass(dt=2.3, tau=21.7),
}


@pytest.fixture(params=SYSTEMS)
def case(request):
    system, rng = SYSTEMS[request.param], np.random.default_rng(0)
    return system, system.draw_states(5, rng), rng.normal(size=(12, system.inputs))


def compute_orbit(system, x, u):
    orbit = np.empty((len(u), *x.shape))
    system.advance(x, u, orbit)
    return orbit


def compute_differences(function, point, step=1e-6):
    columns = [
        function(point + step * axis) - function(point - step * axis) for axis in np.eye(len(point))
    ]
    return np.transpose(columns) / (2 * step)


def test_cocycle_property(case):
    system, x, u = case
    orbit = compute_orbit(system, x, u)
    np.testing.assert_array_equal(compute_orbit(system, orbit[4], u[5:]), orbit[5:])


def test_a_batch_equals_separate_orbits(case):
    system, x, u = case
    separate = np.concatenate([compute_orbit(system, state[None], u) for state in x], axis=1)
    np.testing.assert_array_equal(compute_orbit(system, x, u), separate)


def test_arguments_are_not_modified(case):
    system, x, u = case
    previous = x.copy(), u.copy()
    compute_orbit(system, x, u)
    system.linearise(x[0], u)
    np.testing.assert_array_equal(x, previous[0])
    np.testing.assert_array_equal(u, previous[1])


def test_state_jacobians_match_finite_differences(case):
    system, x, u = case
    orbit, jacobians = system.linearise(x[0], u)
    np.testing.assert_array_equal(orbit, compute_orbit(system, x[:1], u)[:, 0])
    for n, previous in ((0, x[0]), (7, orbit[6])):
        expected = compute_differences(
            lambda y, n=n: compute_orbit(system, y[None], u[n : n + 1])[0, 0], previous
        )
        np.testing.assert_allclose(jacobians.dense()[n], expected, atol=1e-7)


def test_jacobian_products_match_the_dense_matrices(case):
    system, x, u = case
    jacobians = system.linearise(x[0], u)[1]
    np.testing.assert_allclose(
        jacobians.multiply_vectors(7, x), x @ jacobians.dense()[7].T, atol=1e-12
    )


def test_a_new_jacobian_structure_gives_the_spectrum_of_its_dense_matrices():
    class DenseRing(DelayRing):
        def linearise(self, x, u):
            orbit, jacobians = super().linearise(x, u)
            return orbit, pb.Jacobians.from_stack(jacobians.dense())

    u = np.random.default_rng(0).normal(size=200)
    actual, expected = (pb.lyapunov_spectrum(kind(), u, k=3) for kind in (DelayRing, DenseRing))
    np.testing.assert_allclose(actual.exponents, expected.exponents, atol=1e-12)
    np.testing.assert_allclose(np.sort(actual.errors), np.sort(expected.errors), atol=1e-12)


def test_the_public_members_of_system_are_fixed():
    names = {*dir(pb.System), *pb.System.__annotations__}
    required = {"states", "inputs", "region", "advance", "linearise", "input_jacobians"}
    optional = {"dt", "transient", "draw_states", "notes", "describe"}
    properties = {"smooth", "bounded", "lipschitz", "input_lipschitz", "contracts"}
    assert {name for name in names if name[0] != "_"} == required | optional | properties


def test_input_jacobians_match_finite_differences(case):
    system, x, u = case
    actual = system.input_jacobians(x[0], u)
    assert actual.shape == (len(u), system.states, system.inputs)
    if system.inputs:
        previous = compute_orbit(system, x[:1], u)[6]
        expected = compute_differences(
            lambda v: compute_orbit(system, previous, v[None])[0, 0], u[7]
        )
        np.testing.assert_allclose(actual[7], expected, atol=1e-7)


def test_lipschitz_bound_is_never_exceeded(case):
    system, x, u = case
    max_norm = np.linalg.norm(system.linearise(x[0], u)[1].dense(), 2, axis=(1, 2)).max()
    has_bound = isinstance(system, pb.ESN) or getattr(system, "cell", "gru") not in ("gru", "lstm")
    assert (system.lipschitz is not None) == has_bound
    assert max_norm <= (system.lipschitz or np.inf) + 1e-12


def test_input_lipschitz_bound_is_never_exceeded(case):
    system, x, u = case
    if system.inputs:
        max_norm = np.linalg.norm(system.input_jacobians(x[0], u), 2, axis=(1, 2)).max()
        assert max_norm <= (system.input_lipschitz or np.inf) + 1e-12


def test_every_analysis_accepts_the_system(case):
    system, x, _ = case
    u = np.random.default_rng(1).normal(size=(40, system.inputs))
    fibre = pb.pullback_fibre(system, u, points=20)
    assert fibre.points.shape == (20, system.states)
    index = pb.echo_index(system, u, starts=20)
    constants = pb.lipschitz_constants(system, u if system.inputs else None)
    assert constants.mu.value >= 0.9 * np.linalg.norm(
        system.linearise(x[0], u[:1])[1].dense()[0], 2
    )
    response = pb.periodic_response(system, u[:3])
    if response.converged:
        repeated = compute_orbit(system, response.states[-1:], u[:3])[:, 0]
        np.testing.assert_allclose(repeated, response.states, atol=1e-7)
    for result in (fibre, index, constants, response):
        document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        assert document.keys() == result.to_dict().keys()
        assert " nan" not in str(result)


def test_a_bounded_system_stays_in_its_region(case):
    system, x, u = case
    orbit, (low, high) = compute_orbit(system, x, 100 * u), system.region
    assert not system.bounded or ((low <= orbit) & (orbit <= high)).all()


def test_attributes_cannot_be_assigned(case):
    with pytest.raises(AttributeError):
        case[0].inputs = 5


def test_a_pickled_copy_gives_the_same_orbit(case):
    system, x, u = case
    copy = pickle.loads(pickle.dumps(system))
    np.testing.assert_array_equal(compute_orbit(copy, x, u), compute_orbit(system, x, u))
