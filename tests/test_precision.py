"""Tolerances follow the precision in which a step computes."""

import math

import numba
import numpy as np
import pytest

import pullback as pb
from pullback._systems.simulation.precision import get_machine_epsilon

RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(1200, 1))
UNITS = 8
W = RNG.normal(size=(UNITS, UNITS))
W *= 0.8 / np.linalg.norm(W, 2)
W_IN = 0.5 * RNG.normal(size=(UNITS, 1))
W32, W_IN32 = np.float32(W), np.float32(W_IN)


def step_float32(x, u):
    return np.tanh(W32 @ x.astype(np.float32) + W_IN32 @ u.astype(np.float32))


def step_float16(x, u):
    return np.tanh(np.float16(W) @ np.float16(x) + np.float16(W_IN) @ np.float16(u))


def build_leaky_step(leak):
    return lambda x, u: (1 - leak) * x + leak * np.float64(step_float32(x, u))


def build_map(step, **options):
    return pb.Map(step, states=UNITS, inputs=1, **options)


class Float32Network(pb.System):
    states, inputs = UNITS, 1
    region = np.repeat([[-1.0], [1.0]], UNITS, axis=1)

    def advance(self, x, u, orbit):
        for step, row in enumerate(np.float32(u)):
            x = orbit[step] = np.tanh(np.float32(x) @ W32.T + W_IN32 @ row)

    def linearise(self, x, u):
        orbit = np.empty((len(u), 1, UNITS))
        self.advance(x[None], u, orbit)
        return orbit[:, 0], pb.Jacobians.from_stack((1 - orbit[:, 0, :, None] ** 2) * W)

    def input_jacobians(self, x, u):
        return (1 - self.linearise(x, u)[0][:, :, None] ** 2) * W_IN


# Each system, and the leak of the float64 ESN that has the same equations.
SYSTEMS = {
    "float32": (build_map(step_float32), 1),
    "cast to float64": (build_map(lambda x, u: step_float32(x, u).tolist()), 1),
    "float64 leak": (build_map(build_leaky_step(0.3)), 0.3),
    "numba": (build_map(numba.njit(lambda x, u: np.tanh(W @ x + W_IN @ u).astype(np.float32))), 1),
    "analytic jacobian": (
        build_map(step_float32, jacobian=lambda x, u: (1 - step_float32(x, u)[:, None] ** 2) * W32),
        1,
    ),
    "subclass": (Float32Network(), 1),
}


@pytest.fixture(params=SYSTEMS)
def system_pair(request):
    system, leak = SYSTEMS[request.param]
    return system, pb.ESN(W, W_IN, leak=leak)


def test_a_contraction_has_the_echo_state_property(system_pair):
    result, expected = (pb.echo_state_test(system, INPUTS) for system in system_pair)
    assert result.verdict == "yes"
    assert expected.washout / 3 < result.washout <= expected.washout
    assert result.exponent == pytest.approx(expected.exponent, abs=2e-3)


def test_a_contraction_has_one_response(system_pair):
    system, reference = system_pair
    assert pb.echo_index(system, INPUTS[:400], starts=30).index == 1
    assert pb.pullback_fibre(system, INPUTS[:400], points=30).size == 1
    result = pb.echo_state_map(system, INPUTS[:400])
    error = np.linalg.norm(result.state - pb.drive(reference, INPUTS[:400])[-1])
    assert error <= result.error_bound < 1e-4


def test_derivatives_match_those_in_float64(system_pair):
    response, expected = (pb.periodic_response(system, INPUTS[:3]) for system in system_pair)
    np.testing.assert_allclose(response.states, expected.states, atol=1e-5)
    np.testing.assert_allclose(response.derivative, expected.derivative, atol=1e-3)
    assert response.rank == 3
    assert pb.controllability(system_pair[0], 0.2).converged
    assert (
        pb.lipschitz_constants(system_pair[0], INPUTS).mu.value <= system_pair[1].lipschitz + 1e-3
    )


def test_the_washout_of_training_ends_at_the_rounding_error(system_pair):
    wave = np.sin(0.3 * np.arange(800))
    model, expected = (pb.train(system, wave, ridge=1e-6) for system in system_pair)
    assert model.settling == pytest.approx(expected.settling, abs=1)
    np.testing.assert_allclose(model.forecast(wave, 20), expected.forecast(wave, 20), atol=1e-3)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e4])
@pytest.mark.parametrize("inputs", [INPUTS, np.full((3000, 1), 0.3)], ids=["random", "constant"])
def test_a_slow_contraction_has_one_response_at_any_scale(scale, inputs):
    system = pb.Map(
        lambda x, u: np.float32(0.97) * np.float32(x) + np.float32(0.03 * scale * u),
        states=1,
        inputs=1,
        region=(-scale, scale),
    )
    result = pb.echo_state_test(system, inputs)
    assert result.verdict == "yes"
    assert result.exponent == pytest.approx(math.log(0.97), abs=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_bistability_and_chaos_are_still_found(dtype):
    bistable = pb.Map(lambda x, u: np.tanh(dtype(2 * x + 0.05 * u)), states=1, inputs=1)
    assert "2 different responses" in pb.echo_state_test(bistable, INPUTS).reason
    assert pb.echo_index(bistable, INPUTS, starts=40).index == 2
    assert pb.pullback_fibre(bistable, INPUTS, points=40).size == 2
    chaotic = pb.Map(
        lambda x, u: dtype(1 - (1.9 + 0.01 * np.tanh(u)) * dtype(x) ** 2), states=1, inputs=1
    )
    assert pb.echo_state_test(chaotic, INPUTS).verdict == "no"


def test_close_responses_are_resolved_beside_a_large_coordinate():
    def compute_step(x, u):
        return np.float32([0.5 * x[0] + 1e4 + u[0], 1e-3 * np.tanh(2e3 * x[1])])

    result = pb.echo_state_test(pb.Map(compute_step, states=2, inputs=1), INPUTS)
    assert "2 different responses" in result.reason


def test_a_neutral_system_is_not_a_contraction():
    rotation = np.float32([[0.6, -0.8], [0.8, 0.6]])
    system = pb.Map(lambda x, u: rotation @ np.float32(x) + np.float32(u), states=2, inputs=1)
    assert pb.echo_state_test(system, INPUTS).verdict == "marginal"
    identity = pb.Map(lambda x, u: np.float32(x), states=1, region=(0, 1))
    assert not pb.periodic_response(identity, 1).converged


def test_half_precision_does_not_refute_the_echo_state_property():
    result = pb.echo_state_test(build_map(step_float16), INPUTS)
    low, high = result.exponent_interval
    assert result.verdict == "yes"
    assert low < pb.echo_state_test(pb.ESN(W, W_IN), INPUTS).exponent < high
    slow = pb.Map(lambda x, u: np.float16(0.985 * x + 0.015 * u), states=1, inputs=1)
    assert pb.echo_state_test(slow, np.full(3000, 0.7)).verdict != "no"


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_tolerances_of_a_flow_follow_the_precision_of_its_vector_field(dtype):
    def build_flow(rate):
        return pb.Flow(lambda x, u: rate(dtype(x), dtype(u)), states=1, inputs=1, dt=0.2)

    inputs = INPUTS[:400]
    result = pb.echo_state_test(build_flow(lambda x, u: u - x), inputs)
    assert result.verdict == "yes"
    assert result.exponent == pytest.approx(-0.2, rel=math.sqrt(np.finfo(dtype).eps))
    bistable = build_flow(lambda x, u: x - x**3 + u / 20)
    assert pb.echo_state_test(bistable, inputs).verdict == "no"


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_torch_step_has_the_echo_state_property(optional, dtype):
    torch = optional("torch")

    def to_tensor(array):
        return torch.tensor(array).to(getattr(torch, dtype))

    recurrent, input_weights = to_tensor(W), to_tensor(W_IN)
    system = build_map(
        lambda x, u: (
            torch.tanh(recurrent @ to_tensor(x) + input_weights @ to_tensor(u)).double().numpy()
        )
    )
    assert pb.echo_state_test(system, INPUTS[:300]).verdict == "yes"


def test_henon_has_its_published_exponents_in_float32():
    system = pb.Map(
        lambda x, u: np.float32([1 - 1.4 * x[0] ** 2 + x[1], 0.3 * x[0]]), states=2, region=(0, 0.1)
    )
    exponents = pb.lyapunov_spectrum(system, steps=10_000).exponents
    assert exponents == pytest.approx([0.4192, -1.6232], abs=0.015)
    assert exponents.sum() == pytest.approx(math.log(0.3), abs=1e-4)


@pytest.mark.parametrize(
    "step",
    [
        lambda x, u: np.maximum(W @ x, 0),
        lambda x, u: 2 * x % 1,
        lambda x, u: np.sign(W @ x) + x / 2,
        lambda x, u: np.sin(1000 * x),
        lambda x, u: np.sqrt(np.abs(x)),
        lambda x, u: 0.5 * x + 1e6,
        lambda x, u: np.floor(4 * x),
    ],
)
def test_nonsmooth_and_oscillatory_steps_are_measured_as_float64(step):
    assert get_machine_epsilon(build_map(step)) == np.finfo(float).eps


@pytest.mark.parametrize(("step", "dtype"), [(step_float32, "f4"), (step_float16, "f2")])
def test_the_measured_epsilon_is_that_of_the_dtype(step, dtype):
    assert 0.25 < get_machine_epsilon(build_map(step)) / np.finfo(dtype).eps < 4
