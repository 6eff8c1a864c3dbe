"""The dynamics workloads, as a user of each peer library would write them."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.sparse import BCOO
from reservoirpy.nodes import Reservoir
from scipy import sparse
from scipy.integrate import odeint

jax.config.update("jax_enable_x64", True)


def create_construction_peers(units, density):
    """Return calls that draw the weights and scale them to a spectral radius."""

    def run_reservoirpy():
        node = Reservoir(units, sr=0.9, rc_connectivity=density, input_dim=3, seed=0)
        node.initialize(np.zeros((1, 3)))
        return node.W.shape[0]

    return {"ReservoirPy": run_reservoirpy}


def create_drive_peers(net, u):
    """Return calls that drive `net` with one series, or with a batch of series."""

    def run_reservoirpy():
        return Reservoir(W=net.W, Win=net.W_in, bias=net.bias.copy()).run(u)

    run = partial(_create_jax_scan(net), _create_zero_state(net))
    scan = jax.jit(jax.vmap(run) if u.ndim == 3 else run)
    return {"ReservoirPy": run_reservoirpy, "JAX": lambda: np.asarray(scan(u))}


def create_batch_peers(net, u, initial_states):
    """Return calls that drive many initial states with one input."""
    scan = jax.jit(jax.vmap(_create_jax_scan(net), in_axes=(0, None), out_axes=1))

    def run_numpy():
        x, orbit = initial_states.T, np.empty((len(u), *initial_states.T.shape))
        for step, u_t in enumerate(u):
            x = np.tanh(net.W @ x + (net.W_in @ u_t + net.bias)[:, None], out=orbit[step])
        return orbit.transpose(2, 0, 1)

    return {"NumPy": run_numpy, "JAX": lambda: np.asarray(scan(initial_states, u)).swapaxes(0, 1)}


def create_exponent_peers(net, u, k):
    W = _to_jax_matrix(net)
    step = _create_jax_step(net, W)

    def propagate_frame(state, u_t):
        x = step(state[0], u_t)
        frame, r_factor = jnp.linalg.qr((1 - x**2)[:, None] * (W @ state[1]))
        return (x, frame), jnp.log(jnp.abs(jnp.diag(r_factor)))

    @jax.jit
    def compute_spectrum(u):
        log_growth = jax.lax.scan(
            propagate_frame, (_create_zero_state(net), jnp.eye(net.states, k)), u
        )[1]
        return jnp.sort(log_growth[len(u) // 10 :].mean(axis=0))[::-1]

    return {"JAX": lambda: np.asarray(compute_spectrum(u))}


def compute_lorenz_derivative(x, u):
    return np.array([10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]])


def step_henon(x, u):
    return np.array([1 - 1.4 * x[0] ** 2 + x[1], 0.3 * x[0]])


def create_flow_peers(rhs, initial_state, dt, steps):
    """Return calls whose result is the first 100 states, before chaotic divergence."""
    times = dt * np.arange(steps + 1)
    settings = {"rtol": 1e-7, "atol": 1e-7}
    return {"SciPy odeint": lambda: odeint(rhs, initial_state, times, **settings)[1:101]}


def _to_jax_matrix(net):
    """Return `net.W` in the format, sparse or dense, that is faster in JAX."""
    if net.states > 1000 and sparse.issparse(net.W):
        return BCOO.from_scipy_sparse(net.W)
    return jnp.asarray(sparse.csr_array(net.W).toarray())


def _create_jax_step(net, W):
    return lambda x, u_t: jnp.tanh(W @ x + net.W_in @ u_t + net.bias)


def _create_jax_scan(net):
    step = _create_jax_step(net, _to_jax_matrix(net))
    return lambda initial_state, u: jax.lax.scan(
        lambda x, u_t: (step(x, u_t),) * 2, initial_state, u
    )[1]


def _create_zero_state(net):
    return jnp.zeros(net.states)
