"""The echo state network."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core import validation
from ..._core.errors import InputError
from ..._core.validation import Floats, Seed, as_choice, as_count, as_number
from ..._kernels.linalg.packed_matrix import GROUP_SIZE, pack_matrix, pad_rows
from ..._kernels.recurrent import esn
from ..._kernels.recurrent.activations import ACTIVATIONS
from ..._kernels.simd.lanes import pad_to_lanes
from ..._kernels.simd.transpose import TILE_SIZE
from ..base import System
from ..jacobians import CompiledJacobians, Jacobians
from ..simulation import traits
from . import activations
from .activations import MAX_DERIVATIVES
from .spectral_radius import compute_spectral_radius
from .topologies import as_density, draw_recurrent_weights
from .weights import MAX_UNITS, MAX_WEIGHTS, as_array, as_matrix, as_notes, compute_spectral_norm


class ESN(System):
    """An echo state network (eq. 4-6).

    x <- (1 - leak) x + leak f(W x + W_in u + W_fb y + bias), with y = phi(W_out x).

    Parameters
    ----------
    W : array_like or SciPy sparse matrix, shape (units, units)
        The recurrent weights.
    W_in : array_like, shape (units, inputs)
        The input weights. A flat array is one input.
    bias : float or array_like, shape (units,), optional
        Zero by default.
    leak : float
        The leak rate, above 0 and at most 1.
    activation, output_activation : {"tanh", "identity", "relu", "sigmoid"}
        The functions f and phi.
    W_fb : array_like, shape (units, outputs), optional
        The output feedback weights. They require `W_out`.
    W_out : array_like, shape (outputs, units), optional
        The output weights.
    notes : sequence of str
        Remarks that reports show with the network.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", eq. 4 to 6.

    Examples
    --------
    >>> network = pb.ESN([[0.0, 0.5], [0.5, 0.0]], [1.0, -1.0], leak=0.5)
    >>> network.states, network.inputs, round(network.lipschitz, 2)
    (2, 1, 0.75)
    """

    def __init__(
        self,
        W: Any,
        W_in: ArrayLike,
        *,
        bias: ArrayLike | None = None,
        leak: float = 1.0,
        activation: str = "tanh",
        W_fb: ArrayLike | None = None,
        W_out: ArrayLike | None = None,
        output_activation: str = "identity",
        notes: Sequence[str] = (),
    ) -> None:
        self.W = _as_square(as_matrix(W, "W"))
        self.states = units = self.W.shape[0]
        self.W_in = _as_unit_rows(W_in, "W_in", units)
        self.inputs = self.W_in.shape[1]
        self.bias = _as_bias(0.0 if bias is None else bias, units)
        self.leak = validation.as_positive(leak, "leak", maximum=1)
        self.activation = as_choice(activation, "activation", ACTIVATIONS)
        self.output_activation = as_choice(output_activation, "output_activation", ACTIVATIONS)
        self.W_fb = None if W_fb is None else _as_unit_rows(W_fb, "W_fb", units)
        self.W_out = None if W_out is None else _as_output_weights(W_out, self.W_fb, units)
        if self.W_fb is not None and self.W_out is None:
            raise InputError("W_fb feeds back the output W_out x, so it needs W_out; got None")
        self.notes = as_notes(notes)
        self.bounded = activation in activations.RANGES
        self.smooth = activation != "relu" and (self.W_fb is None or output_activation != "relu")
        self._network = esn.Network(
            pack_matrix(self.W),
            pack_matrix(self.W_in),
            pack_matrix(np.empty((0, units)) if self.W_fb is None else self.W_out),
            pack_matrix(np.empty((units, 0)) if self.W_fb is None else self.W_fb),
            pad_rows(self.bias[None])[0],
            self.leak,
            ACTIVATIONS.index(activation),
            ACTIVATIONS.index(output_activation),
        )

    @classmethod
    def random(
        cls,
        units: int,
        inputs: int,
        *,
        spectral_radius: float | None = None,
        norm: float | None = None,
        input_scale: float = 1.0,
        bias_scale: float = 0.0,
        leak: float = 1.0,
        density: float | None = None,
        topology: str = "random",
        activation: str = "tanh",
        rng: Seed = None,
    ) -> ESN:
        """Draw weights uniformly from (-1, 1), as in the paper's section 4, and scale them.

        Parameters
        ----------
        units, inputs : int
            The dimensions of the state and of the input.
        spectral_radius, norm : float, optional
            The spectral radius or the 2-norm of W. Give exactly one.
        input_scale, bias_scale : float
            The factors of W_in and of the bias.
        leak : float
            The leak rate, above 0 and at most 1.
        density : float, optional
            The fraction of nonzero entries in W. By default "random" is dense, and "small_world"
            has 6 connections into each unit. The other topologies take no density.
        topology : {"random", "small_world", "orthogonal", "ring", "delay_line"}
            In the last two, each unit feeds the next with the same weight. "delay_line" requires
            `norm`.
        activation : {"tanh", "identity", "relu", "sigmoid"}
            The activation function.
        rng : int or numpy.random.Generator, optional
            W, W_in and the bias use independent streams of it, so the settings of one do not
            change the others.

        Returns
        -------
        ESN
            A network without output feedback.

        Examples
        --------
        >>> round(pb.ESN.random(50, 3, spectral_radius=0.9, rng=0).spectral_radius, 6)
        0.9
        """
        units = as_count(units, "units", maximum=MAX_UNITS)
        inputs = as_count(inputs, "inputs", minimum=0, maximum=MAX_WEIGHTS)
        density = as_density(density, topology, units)
        if (count := units * (units * density + inputs)) > MAX_WEIGHTS:
            raise InputError(f"{count:,.0f} weights exceed {MAX_WEIGHTS:,}; lower units or density")
        if (spectral_radius is None) == (norm is None):
            raise InputError(f"give either spectral_radius or norm, got {spectral_radius}, {norm}")
        name, scale = ("spectral_radius", spectral_radius) if norm is None else ("norm", norm)
        scale = as_number(scale, name, minimum=0)
        input_scale = as_number(input_scale, "input_scale", minimum=0)
        bias_scale = as_number(bias_scale, "bias_scale", minimum=0)
        recurrent_rng, input_rng, bias_rng = validation.as_generator(rng).spawn(3)
        W = draw_recurrent_weights(topology, units, density, scale, name == "norm", recurrent_rng)
        W_in = input_scale * input_rng.uniform(-1, 1, (units, inputs))
        bias = bias_scale * bias_rng.uniform(-1, 1, units)
        return cls(W, W_in, bias=bias, leak=leak, activation=activation)

    @cached_property
    def spectral_radius(self) -> float:
        """The largest modulus of an eigenvalue of W."""
        return compute_spectral_radius(self.W)

    @cached_property
    def norm(self) -> float:
        """The 2-norm of W."""
        return compute_spectral_norm(self.W)

    @cached_property
    def lipschitz(self) -> float:
        """mu <= 1 - leak + leak max|f'| (|W| + |W_fb| max|phi'| |W_out|), in 2-norms."""
        gain = self.norm
        if self.W_fb is not None:
            feedback_gain = compute_spectral_norm(self.W_fb) * compute_spectral_norm(self.W_out)
            gain += MAX_DERIVATIVES[self.output_activation] * feedback_gain
        return 1 - self.leak + self.leak * MAX_DERIVATIVES[self.activation] * gain

    @cached_property
    def input_lipschitz(self) -> float:
        """eta <= leak max|f'| |W_in|."""
        return self.leak * MAX_DERIVATIVES[self.activation] * compute_spectral_norm(self.W_in)

    def advance(self, x: Floats, u: Floats, orbit: Floats) -> None:
        esn.run_network(self._network, x, u, orbit)

    def linearise(self, x: Floats, u: Floats) -> tuple[Floats, Jacobians]:
        orbit, tangent = esn.linearise_network(self._network, x, u)
        return orbit, CompiledJacobians(tangent, len(u), self.states)

    def input_jacobians(self, x: Floats, u: Floats) -> Floats:
        _, tangent = esn.linearise_network(self._network, x, u)
        return tangent.gains[:, : self.states, None] * self.W_in

    @property
    def region(self) -> Floats:
        return np.broadcast_to(activations.get_initial_range(self.activation), (2, self.states))

    def describe(self) -> dict[str, Any]:
        names = ("activation", "spectral_radius", "norm", "leak")
        settings = {name: getattr(self, name) for name in names}
        return super().describe() | settings | {"feedback": self.W_fb is not None}

    def __repr__(self) -> str:
        return f"<ESN: {self.states} {self.activation} units, {self.inputs} in, leak {self.leak:g}>"


@traits.get_traits.register
def _get_traits(network: ESN) -> traits.Traits:
    size, matrices = pad_to_lanes(network.states), network._network[:4]
    cost = 30 * size + sum(len(matrix.values) + 4 * len(matrix.columns) for matrix in matrices)
    batch_size = TILE_SIZE if len(network._network.recurrent.rows) else GROUP_SIZE
    return traits.Traits(cost, size, cost + size, batch_size=batch_size, computes_in_float64=True)


@traits.advance_batch.register
def _advance_batch(network: ESN, x: Floats, u: Floats, orbit: Floats, row_offset: int) -> None:
    esn.run_network(network._network, x, u, orbit, row_offset=row_offset)


@traits.estimate_state_scale.register
def _estimate_state_scale(network: ESN, u: Floats) -> float:
    if network.bounded:
        return np.inf
    return activations.estimate_input_scale(u, network.W_in, network.bias)


@traits.estimate_region_expansion.register
def _estimate_region_expansion(network: ESN, u: Floats) -> float:
    has_linear_feedback = network.W_fb is None or network.output_activation == "identity"
    if network.bounded or (network.activation == "identity" and has_linear_feedback):
        return 1.0
    return activations.RELU_EXPANSION * traits.estimate_state_scale(network, u)


@traits.measure_saturation.register
def _measure_saturation(network: ESN, states: Floats) -> float | None:
    return activations.compute_saturation(network.activation, states)


def _as_square(matrix: Any) -> Any:
    if matrix.shape == (1,):
        return matrix.reshape(1, 1)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(f"W must have shape (units, units), got {matrix.shape}")
    return matrix


def _as_unit_rows(values: ArrayLike, name: str, units: int) -> Floats:
    matrix = as_array(values, name)
    if matrix.ndim > 2 or len(matrix) != units:
        raise InputError(f"{name} must have a row for each of {units} units, got {matrix.shape}")
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _as_bias(values: ArrayLike, units: int) -> Floats:
    bias = as_array(values, "bias")
    if bias.size != 1 and bias.squeeze().shape != (units,):
        raise InputError(f"bias must be a scalar or have shape ({units},), got {bias.shape}")
    return np.broadcast_to(bias.ravel(), units)


def _as_output_weights(values: ArrayLike, W_fb: Floats | None, units: int) -> Floats:
    matrix = np.atleast_2d(as_array(values, "W_out"))
    expected = (len(matrix) if W_fb is None else W_fb.shape[1], units)
    if matrix.shape != expected:
        raise InputError(f"W_out must have shape (outputs, units) = {expected}, got {matrix.shape}")
    return matrix
