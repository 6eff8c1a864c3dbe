"""Maps and flows from users' functions."""

from functools import partial

import numba
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from signals import step_henon

import pullback as pb

with_and_without_numba = pytest.mark.parametrize(
    "decorator", [lambda f: f, numba.njit], ids=["python", "compiled"]
)


VAN_DER_POL = pb.Flow(
    lambda x, u: [x[1], (1 - x[0] ** 2) * x[1] - x[0]], states=2, dt=0.1, transient=300
)


def evaluate_lorenz(x, u):
    return np.array([10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]])


@with_and_without_numba
def test_henon_has_its_published_exponents_from_a_random_initial_state(decorator):
    henon = pb.Map(decorator(step_henon), states=2, region=(-3, 3))  # Most orbits diverge.
    exponents = pb.lyapunov_spectrum(henon, steps=20_000).exponents
    assert exponents == pytest.approx([0.4192, -1.6232], abs=0.01)
    assert exponents.sum() == pytest.approx(np.log(0.3), abs=1e-8)


def test_lorenz_has_its_published_exponents_even_at_a_long_step():
    flow = pb.Flow(numba.njit(evaluate_lorenz), states=3, dt=0.5)
    spectrum = pb.lyapunov_spectrum(flow, steps=3000)
    assert spectrum.exponents == pytest.approx([0.906, 0, -14.572], abs=0.03)
    assert spectrum.exponents.sum() == pytest.approx(-41 / 3, abs=1e-3)


@pytest.mark.parametrize("dt", [0.01, 0.7])
def test_a_flow_agrees_with_scipy(dt):
    actual = pb.trajectory(
        pb.Flow(evaluate_lorenz, states=3, dt=dt, transient=0), 3, x0=[1, 2, 20]
    )[-1]
    reference = solve_ivp(
        lambda _, x: evaluate_lorenz(x, 0), (0, 3 * dt), [1, 2, 20], rtol=1e-12, atol=1e-12
    )
    np.testing.assert_allclose(actual, reference.y[:, -1], atol=1e-4)


def test_a_linear_flow_matches_its_zero_order_hold_solution_and_exponents():
    A, u = np.array([[-1.0, 2.0], [0.0, -150.0]]), np.random.default_rng(0).normal(size=60)
    flow = pb.Flow(lambda x, u: A @ x + u, states=2, inputs=1, dt=0.1)
    step, x = expm(0.1 * A), np.zeros(2)
    for value in u:
        x = step @ x + np.linalg.solve(A, (step - np.eye(2)) @ [value, value])
    np.testing.assert_allclose(pb.drive(flow, u)[-1], x, atol=1e-6)
    assert pb.lyapunov_spectrum(flow, u).exponents == pytest.approx([-1, -150], rel=2e-3)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_finite_differences_are_scale_invariant(unit):
    system = pb.Map(lambda x, u: unit * np.cos(x / unit), states=1)
    exponent = pb.lyapunov_spectrum(system, steps=50, x0=[0.3 * unit]).exponents[0]
    assert exponent == pytest.approx(np.log(np.sin(0.7390851332151607)), abs=1e-7)


@with_and_without_numba
def test_a_function_may_mutate_its_arguments_and_return_a_tuple(decorator):
    def mutate_arguments(x, u):
        x *= 0.5
        u += 1
        return x[0] + u[0], x[1]

    u = np.zeros(3)
    states = pb.drive(
        pb.Map(decorator(mutate_arguments), states=2, inputs=1), u, x0=np.ones((2, 2))
    )
    np.testing.assert_array_equal(states[:, -1], [[1.875, 0.125]] * 2)
    assert not u.any()


@pytest.mark.parametrize(
    "constructor", [pb.Map, lambda f, **options: pb.Flow(f, dt=0.5, **options)]
)
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, u: np.sqrt(x - 0.9) - 1, "returned NaN"),
        (numba.njit(lambda x, u: np.sqrt(x - 0.9) - 1), "returned NaN"),
        (lambda x, u: x[:1], r"shape \(2,\), got \(1,\)"),
        (lambda x, u: 0.5, r"shape \(2,\), got \(\)"),
        (lambda x, u: -x if x[0] == 1 else x[:1], "different number of values"),
        (lambda x, u: None, "real numbers, got None"),
        (lambda x, u: x * 1j, "real numbers"),
        (lambda x: x, "two arguments"),
        (lambda x, u: 2 * x * x, "diverged at step"),
        (lambda x, u: [float(x[0]) ** 9 + 2, 0], "diverged at step"),
    ],
)
def test_an_invalid_function_raises_input_error(constructor, function, message):
    with pytest.raises(pb.InputError, match=message):
        pb.drive(constructor(function, states=2, inputs=1), np.ones(50), x0=[1, 1])


def test_nan_raises_in_every_analysis():
    system = pb.Map(lambda x, u: np.log(x) + u, states=1, inputs=1)
    for analysis in (pb.echo_state_test, pb.echo_index, pb.pullback_fibre, pb.lyapunov_spectrum):
        with pytest.raises(pb.InputError, match="NaN"):
            analysis(system, np.zeros(100))


@pytest.mark.parametrize(
    ("jacobian", "message"),
    [
        (lambda x, u: [[-2.8 * x[0], 0.3], [1, 0]], "not the derivative"),
        (lambda x, u: np.ones(4), r"jacobian must return shape \(2, 2\)"),
        (lambda x, u: np.full((2, 2), np.nan), "jacobian is NaN"),
    ],
)
def test_an_invalid_jacobian_raises_input_error(jacobian, message):
    with pytest.raises(pb.InputError, match=message):
        pb.lyapunov_spectrum(pb.Map(step_henon, states=2, jacobian=jacobian), steps=100)


def test_a_stiff_flow_raises_input_error():
    with pytest.raises(pb.InputError, match="too stiff"):
        pb.drive(pb.Flow(lambda x, u: u - 1e9 * x, states=1, inputs=1, dt=1), [1.0])


def test_finite_differences_avoid_a_discontinuity():
    circle = pb.Map(lambda x, u: (x - 0.1 * np.sin(2 * np.pi * x)) % 1, states=1)
    exponent = pb.lyapunov_spectrum(circle, steps=100, x0=[0.2]).exponents[0]
    assert exponent == pytest.approx(np.log(1 - 0.2 * np.pi), abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_limit_cycle_has_kaplan_yorke_dimension_one(seed):
    assert pb.lyapunov_spectrum(VAN_DER_POL, steps=2000, rng=seed).kaplan_yorke == pytest.approx(
        1, abs=0.01
    )


@pytest.mark.parametrize("constructor", [pb.Map, partial(pb.Flow, dt=0.1)])
@with_and_without_numba
def test_an_exception_in_the_function_propagates(constructor, decorator):
    def reject_large_input(x, u):
        if u[0] > 5:
            raise LookupError("no such input")
        return -x / 2

    with pytest.raises(LookupError, match="no such input"):
        pb.drive(constructor(decorator(reject_large_input), states=2, inputs=1), np.arange(9))


def test_keyboard_interrupt_propagates_through_the_kernel():
    def raise_interrupt(x, u):
        if u[0] > 5:
            raise KeyboardInterrupt
        return x

    with pytest.raises(KeyboardInterrupt):
        pb.drive(pb.Map(raise_interrupt, states=1, inputs=1), np.arange(9))


def test_a_flow_run_step_by_step_is_bit_identical():
    flow = pb.Flow(lambda x, u: np.sin(u - x[::-1]) - x, states=2, inputs=1, dt=0.7)
    u, x, states = np.repeat([0.0, 2, -1, 2], 5), np.ones(2), []
    for value in u:
        states.append(x := pb.drive(flow, [value], x0=x)[0])
    np.testing.assert_array_equal(pb.drive(flow, u, x0=[1, 1]), states)


def test_a_step_may_be_annotated_with_names_that_exist_only_for_type_checkers():
    def compute_step(x: Tensor, u: Tensor) -> Tensor:  # noqa: F821
        return x / 2 + u

    assert pb.drive(pb.Map(compute_step, states=1, inputs=1), [1.0, 1.0])[-1] == 1.5
