"""A network whose output is fed back as its input."""

from typing import Any

import numpy as np

from ..._core.errors import InputError
from ..._core.validation import Floats, as_count, as_floats, as_positive
from ..._kernels.linalg.packed_matrix import pack_matrix, pad_rows
from ..._kernels.recurrent import esn
from ..._kernels.recurrent.activations import ACTIVATIONS
from ..._systems.arguments import as_system
from ..._systems.base import System
from ..._systems.immutable import freeze_arrays
from ..._systems.jacobians import CompiledJacobians, Jacobians
from ..._systems.networks.esn import ESN
from ..._systems.simulation import run, traits
from ..._systems.simulation.precision import estimate_exponent_bias, get_machine_epsilon
from .feature_maps import IDENTITY
from .readout import Readout, as_readout

MAX_ROW_OUTPUTS = 16  # up to which the kernel computes each output as a dot product
INITIAL_JITTER = 1e-11  # relative; a readout with a small ridge can amplify it by 1e6


class ClosedLoop(System):
    """The system x <- g((u, y), x) with output feedback y = readout(x).

    The outputs y are the network's last inputs. Its other inputs u are exogenous, and are the
    inputs of the closed loop. A forecaster's loop has none, so it is autonomous.

    Parameters
    ----------
    network : System
        Any driven system g. An `ESN` runs in a compiled kernel.
    readout : Readout
    anchors : array_like, shape (count, states)
        Reference states from a run driven by the data. Initial states are drawn near them, because
        the readout is not valid far from the training distribution.
    dt : float, optional
        The time step.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", eq. 4 to 6, for the
    network with a readout and output feedback.

    Examples
    --------
    >>> network = pb.ESN([[0.0]], [[1.0]], activation="identity")
    >>> loop = pb.ClosedLoop(network, pb.Readout([[0.5]], [1.0]), [[0.0]])
    >>> pb.trajectory(loop, 1, rng=0).tolist()  # the fixed point of x <- x / 2 + 1
    [[2.0]]
    """

    def __init__(
        self, network: System, readout: Readout, anchors: Floats, dt: float | None = None
    ) -> None:
        self.network, self.dt = as_system(network), None if dt is None else as_positive(dt, "dt")
        self.readout = as_readout(readout, "readout", None, network.states)
        self.anchors, self.outputs = freeze_arrays(as_floats(anchors, "anchors")), len(readout.bias)
        as_count(self.outputs, "the number of outputs of readout", maximum=network.inputs)
        if (shape := self.anchors.shape)[1:] != (network.states,) or not len(self.anchors):
            raise InputError(f"anchors must have shape (any, {network.states}), got {shape}")
        self.states, self.inputs = network.states, network.inputs - self.outputs
        self.bounded = network.bounded and readout.limits is not None
        self.smooth = network.smooth if readout.limits is None else None
        self._kernel = _build_kernel(network, readout, self.inputs)

    def emit(self, x: Floats, u: Floats, outputs: Floats, orbit: Floats | None = None) -> Floats:
        """Advance the states `x` under the exogenous inputs `u`, and return the final states.

        `outputs[n]` is added to the output that is fed back at step n, and is overwritten with the
        sum. `orbit`, if given, is filled with the states.
        """
        if self._kernel is not None:
            stored_orbit = np.empty((0, 0, 0)) if orbit is None else orbit
            return esn.run_network(self._kernel, x, u, stored_orbit, outputs)
        inputs = np.empty((len(x), self.network.inputs))
        x, next_x = x.copy(), np.empty((len(x), 1, self.states))
        with np.errstate(over="ignore", invalid="ignore"):  # Callers detect divergence.
            for step, exogenous in enumerate(u):
                inputs[:, : self.inputs] = exogenous
                inputs[:, self.inputs :] = outputs[step] = self.readout(x, outputs[step])
                traits.advance_batch(self.network, x, inputs, next_x, 1)
                x[:] = next_x[:, 0]
                if orbit is not None:
                    orbit[step] = x
        return x

    def simulate_outputs(self, x: Floats, steps: int) -> Floats:
        """Return the (steps, outputs) of a rollout from `x`: not finite after divergence."""
        x, outputs = x[None], np.zeros((steps, 1, self.outputs))
        for block in run.split_into_blocks(steps, traits.get_traits(self).step_cost, 1):
            x = self.emit(x, np.empty((len(outputs[block]), 0)), outputs[block])
        return outputs[:, 0]

    def advance(self, x: Floats, u: Floats, orbit: Floats) -> None:
        self.emit(x, u, np.zeros((len(u), len(x), self.outputs)), orbit)

    def linearise(self, x: Floats, u: Floats) -> tuple[Floats, Jacobians]:
        if self._kernel is not None:
            orbit, tangent = esn.linearise_network(self._kernel, x, u)
            return orbit, CompiledJacobians(tangent, len(u), self.states)
        inputs, readout = self._compute_network_inputs(x, u), self.readout
        orbit, open_loop = self.network.linearise(x, inputs)
        previous = np.vstack([x, orbit[:-1]])
        gains = self.network.input_jacobians(x, inputs)[:, :, self.inputs :]
        gains = gains * readout.compute_slopes(previous)[:, None]
        feedback = gains @ readout.feature_map.compute_jacobians(readout.W_out, previous)
        return orbit, Jacobians.from_stack(open_loop.dense() + feedback)

    def input_jacobians(self, x: Floats, u: Floats) -> Floats:
        inputs = self._compute_network_inputs(x, u)
        return self.network.input_jacobians(x, inputs)[:, :, : self.inputs]

    def _compute_network_inputs(self, x: Floats, u: Floats) -> Floats:
        """Return the exogenous and fed-back inputs along the run from `x`."""
        outputs = np.zeros((len(u), 1, self.outputs))
        self.emit(x[None], u, outputs)
        return np.hstack([u, outputs[:, 0]])

    @property
    def region(self) -> Floats:
        return self.network.region

    def draw_states(self, count: int, rng: np.random.Generator) -> Floats:
        chosen = self.anchors[rng.integers(len(self.anchors), size=count)]
        return chosen * (1 + INITIAL_JITTER * rng.uniform(-1, 1, chosen.shape))

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"network": self.network.describe()}

    def __repr__(self) -> str:
        return f"<ClosedLoop of {self.network!r}>"


@traits.get_traits.register
def _get_traits(loop: ClosedLoop) -> traits.Traits:
    network, is_compiled = traits.get_traits(loop.network), loop._kernel is not None
    cost = network.step_cost + 32 * loop.states + (0 if is_compiled else 1e5)
    size = network.jacobian_size + 32 if is_compiled else loop.states**2
    own = traits.Traits(cost, size, cost + size, jacobian_error=network.jacobian_error)
    return own._replace(threaded=is_compiled, computes_in_float64=network.computes_in_float64)


@traits.estimate_state_scale.register
def _estimate_state_scale(loop: ClosedLoop, u: Floats) -> float:
    return np.inf if loop.bounded else float(max(np.abs(loop.anchors).max(), 1.0))


get_machine_epsilon.register(ClosedLoop, lambda loop: get_machine_epsilon(loop.network))
estimate_exponent_bias.register(ClosedLoop, lambda loop: estimate_exponent_bias(loop.network))


def _build_kernel(network: System, readout: Readout, inputs: int) -> esn.Network | None:
    """Return the equivalent ESN with output feedback (eq. 4-6), if there is one."""
    if not isinstance(network, ESN) or network.W_fb is not None or readout.feature_map != IDENTITY:
        return None
    row_count = len(readout.bias) if len(readout.bias) <= MAX_ROW_OUTPUTS else 0
    return network._network._replace(
        input_weights=pack_matrix(network.W_in[:, :inputs]),
        readout=pack_matrix(readout.W_out),
        feedback=pack_matrix(network.W_in[:, inputs:]),
        output_activation=ACTIVATIONS.index(readout.activation),
        output=pad_rows(np.vstack([readout.bias, readout.bounds])),
        readout_rows=pad_rows(readout.W_out[:row_count]),
    )
