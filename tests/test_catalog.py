import numpy as np
import pytest
from scipy.integrate import solve_ivp
from signals import simulate_orbit

import pullback as pb

VECTOR_FIELDS = {
    "lorenz": lambda x: [10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]],
    "rossler": lambda x: [-x[1] - x[2], x[0] + 0.2 * x[1], 0.2 + x[2] * (x[0] - 5.7)],
    "lorenz96": lambda x: (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8,
}


@pytest.mark.parametrize("name", VECTOR_FIELDS)
@pytest.mark.parametrize("dt", [0.004, 0.13])
def test_flows_match_a_reference_integrator(name, dt):
    states = simulate_orbit(name, 6, dt=dt)
    times = dt * np.arange(6)
    reference = solve_ivp(
        lambda _, x: VECTOR_FIELDS[name](x),
        times[[0, -1]],
        states[0],
        t_eval=times,
        rtol=1e-11,
        atol=1e-11,
    )
    np.testing.assert_allclose(states, reference.y.T, atol=2e-3)


def test_maps_satisfy_their_equations():
    x, y = simulate_orbit("henon", 100).T
    np.testing.assert_allclose([x[1:], y[1:]], [1 - 1.4 * x[:-1] ** 2 + y[:-1], 0.3 * x[:-1]])
    x, y = simulate_orbit("cat_map", 100).T
    np.testing.assert_allclose([x[1:], y[1:]], [(2 * x + y)[:-1] % 1, (x + y)[:-1] % 1])
    (x,) = simulate_orbit("logistic", 100).T
    np.testing.assert_allclose(x[1:], 4 * x[:-1] * (1 - x[:-1]))


def test_mackey_glass_satisfies_its_equation():
    x = simulate_orbit("mackey_glass", 3000, dt=0.1)[:, 0]
    delayed = x[:-170]
    rate = 0.2 * delayed / (1 + delayed**10) - 0.1 * x[170:]
    np.testing.assert_allclose(np.gradient(x, 0.1)[170:-1], rate[:-1], atol=2e-5)


def test_trajectories_are_reproducible_and_discard_the_transient():
    lorenz = pb.catalog.lorenz()
    first, repeated, other = (pb.trajectory(lorenz, 50, rng=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, repeated)
    assert not np.allclose(first, other)
    assert np.abs(pb.trajectory(lorenz, 50, x0=[100, 100, 100])).max() < 50
