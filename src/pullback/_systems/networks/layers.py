"""Stacked recurrent layers: Elman, GRU or LSTM."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.errors import InputError
from ..._core.formatting import format_count
from ..._core.validation import Floats, as_choice
from ..._kernels.linalg.packed_matrix import GROUP_SIZE, allocate_aligned_array, pad_rows
from ..._kernels.recurrent import cells, layers
from ..._kernels.simd.lanes import LANES, pad_to_lanes
from ..base import System
from ..jacobians import CompiledJacobians, Jacobians
from ..simulation import run, traits
from . import activations
from .weights import as_array, as_notes, compute_spectral_norm

GATE_COUNTS = {"gru": 3, "lstm": 4}
CELL_STATE_BOUND = 3.0  # of an LSTM's initial c: tanh(c), which other units read, saturates beyond
PROBE_STEPS = 4000  # over which the magnitude of an LSTM's c is measured


class Layers(System):
    """Stacked recurrent layers of equal size, each driven by the new state of the previous one.

    With a = W_in u + bias, b = W h + recurrent_bias, and s the sigmoid, the cells are

        "gru" (blocks r, z, n; the reset gate applies after the product, as in PyTorch):
            r, z = s(a + b);  n = tanh(a + r b);  h <- (1 - z) n + z h
        "lstm" (blocks i, f, g, o):
            i, f, o = s(a + b);  g = tanh(a + b);  c <- f c + i g;  h <- o tanh(c)
        an activation f, as for `ESN`:  h <- (1 - leak) h + leak f(a + b)

    The state is every layer's h, first layer first, and then for an LSTM every layer's c.

    Parameters
    ----------
    cell : {"gru", "lstm", "tanh", "identity", "relu", "sigmoid"}
        The type of every layer.
    W : array_like, shape (layers, gates x units, units)
        The recurrent weights, with a block of rows for each gate.
    W_in : sequence of array_like
        Each layer's input weights, with the same rows as `W`.
    bias, recurrent_bias : float or array_like, shape (layers, gates x units), optional
        Zero by default.
    leak : float or array_like, shape (layers, units), optional
        The leak rates of ungated cells, above 0 and at most 1. The default is 1.
    notes : sequence of str
        Remarks that reports show with the network.

    References
    ----------
    Cho et al. 2014, for the GRU; Gers et al. 2000, for the LSTM.

    Examples
    --------
    >>> network = pb.Layers("lstm", np.zeros((1, 8, 2)), [np.ones((8, 1))])
    >>> pb.drive(network, [1.0, 0.0, -1.0]).shape
    (3, 4)
    """

    def __init__(
        self,
        cell: str,
        W: ArrayLike,
        W_in: Sequence[ArrayLike],
        *,
        bias: ArrayLike | None = None,
        recurrent_bias: ArrayLike | None = None,
        leak: ArrayLike | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.cell = as_choice(cell, "cell", cells.CELLS)
        self.W = _as_recurrent_weights(W, gates := GATE_COUNTS.get(cell, 1))
        self.depth, rows, self.units = self.W.shape
        self.W_in = _as_input_weights(W_in, self.W.shape)
        self.bias = _as_layer_rows(bias, 0.0, "bias", self.W.shape[:2])
        self.recurrent_bias = _as_layer_rows(recurrent_bias, 0.0, "recurrent_bias", self.bias.shape)
        leaks = _as_layer_rows(leak, 1.0, "leak", (self.depth, self.units))
        if leak is not None and cell in GATE_COUNTS:
            raise InputError(f"{cell.upper()} units take no leak: expected None, got {leak!r:.60}")
        if len(invalid := leaks[(leaks <= 0) | (leaks > 1)]):
            raise InputError(f"each leak must be above 0 and at most 1, got {invalid[0]:g}")
        self.leak = None if leak is None else leaks
        self.notes = as_notes(notes)
        self.states = self.depth * self.units * (2 if cell == "lstm" else 1)
        self.inputs = self.W_in[0].shape[1]
        self.bounded = cell == "gru" or cell in activations.RANGES
        self.smooth = cell != "relu"
        upper_weights = np.reshape(self.W_in[1:], (self.depth - 1, rows, self.units))
        vectors = (v.reshape(-1, self.units) for v in (self.bias, self.recurrent_bias, leaks))
        self._stack = layers.LayerStack(
            cells.CELLS.index(cell),
            *(_pack_panels(stack, gates) for stack in (self.W, self.W_in[0][None], upper_weights)),
            *(pad_rows(vector).reshape(self.depth, -1) for vector in vectors),
        )

    def advance(self, x: Floats, u: Floats, orbit: Floats) -> None:
        _advance_batch(self, x, u, orbit, 0)

    def linearise(self, x: Floats, u: Floats) -> tuple[Floats, Jacobians]:
        orbit, tangent = self._compute_tangent(x, u)
        return orbit, CompiledJacobians(tangent, len(u), self.states)

    def input_jacobians(self, x: Floats, u: Floats) -> Floats:
        transposed = np.empty((len(u), self.inputs, self.states))
        layers.compute_input_jacobians(self._compute_tangent(x, u)[1], transposed)
        return transposed.mT

    def _compute_tangent(self, x: Floats, u: Floats) -> tuple[Floats, layers.LayerJacobians]:
        orbit, shape = np.empty((len(u), 1, self.states)), (len(u), *self._derivative_shape)
        derivatives = allocate_aligned_array(math.prod(shape)).reshape(shape)
        layers.advance_layers(self._stack, x[None].copy(), u, orbit, derivatives, 0)
        return orbit[:, 0], layers.LayerJacobians(self._stack, derivatives)

    @property
    def _derivative_shape(self) -> tuple[int, int, int]:
        return self.depth, cells.count_derivative_rows(self._stack.cell), pad_to_lanes(self.units)

    @property
    def lipschitz(self) -> float | None:
        """A bound on mu, or None for gated cells: a saturated gate can prevent any contraction."""
        return None if self.cell in GATE_COUNTS else compute_spectral_norm(self._gains[:, 1:])

    @property
    def input_lipschitz(self) -> float | None:
        return None if self.cell in GATE_COUNTS else float(np.linalg.norm(self._gains[:, 0]))

    @cached_property
    def _gains(self) -> Floats:
        """Lipschitz bounds of each layer in the input (column 0) and in each layer's state."""
        gains = np.zeros((self.depth + 1, self.depth + 1))
        gains[0, 0] = bool(self.inputs)
        for layer, leak in enumerate(self._stack.leak[:, : self.units]):
            row, derivative = layer + 1, activations.MAX_DERIVATIVES[self.cell] * leak[:, None]
            gains[row] = gains[layer] * compute_spectral_norm(derivative * self.W_in[layer])
            gains[row, row] = 1 - leak.min() + compute_spectral_norm(derivative * self.W[layer])
        return gains[1:]

    @property
    def _is_cell_state(self) -> Any:
        """A mask of the coordinates that hold an LSTM's c."""
        return np.arange(self.states) >= self.depth * self.units

    @property
    def region(self) -> Floats:
        scales = np.where(self._is_cell_state, CELL_STATE_BOUND, 1.0)
        return activations.get_initial_range(self.cell) * scales

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"cell": self.cell, "layers": self.depth, "units": self.units}

    def __repr__(self) -> str:
        size = f"{format_count(self.depth, 'layer')} of {self.units} {self.cell} units"
        return f"<Layers: {size}, {self.inputs} in>"


@traits.get_traits.register
def _get_traits(network: Layers) -> traits.Traits:
    cost = 30 * network._stack.bias.size + sum(matrix.size for matrix in network._stack[1:4])
    size = math.prod(network._derivative_shape)
    return traits.Traits(cost, size, cost + size, batch_size=GROUP_SIZE, computes_in_float64=True)


@traits.advance_batch.register
def _advance_batch(network: Layers, x: Floats, u: Floats, orbit: Floats, row_offset: int) -> None:
    layers.advance_layers(network._stack, x.copy(), u, orbit, np.empty((0,) * 4), row_offset)


@traits.estimate_state_scale.register
def _estimate_state_scale(network: Layers, u: Floats) -> float:
    if network.bounded or network.cell == "lstm":  # An LSTM's c grows by less than 1 per step.
        return np.inf
    bias = network.bias + network.recurrent_bias
    return activations.estimate_input_scale(u, network.W_in[0], bias)


@traits.estimate_region_expansion.register
def _estimate_region_expansion(network: Layers, u: Floats) -> float | Floats:
    if network.cell == "relu":
        return activations.RELU_EXPANSION * traits.estimate_state_scale(network, u)
    if network.cell != "lstm":
        return 1.0
    blocks = run.run_in_blocks(network, np.zeros((1, network.states)), u[:PROBE_STEPS])
    maxima = np.max([np.abs(orbit).max(axis=(0, 1)) for orbit in blocks], axis=0, initial=0)
    return np.where(network._is_cell_state, np.maximum(2 * maxima / CELL_STATE_BOUND, 1), 1.0)


@traits.measure_saturation.register
def _measure_saturation(network: Layers, states: Floats) -> float | None:
    activation = "tanh" if network.cell in GATE_COUNTS else network.cell
    return activations.compute_saturation(activation, states[..., : network.depth * network.units])


def _as_recurrent_weights(values: ArrayLike, gates: int) -> Floats:
    stack = as_array(values, "W")
    if stack.ndim != 3 or stack.shape[1] != gates * stack.shape[2] or not stack.size:
        rows = "units" if gates == 1 else f"{gates} x units"
        raise InputError(f"W must have shape (layers, {rows}, units), got {stack.shape}")
    return stack


def _as_input_weights(values: Any, shape: tuple[int, ...]) -> tuple[Floats, ...]:
    depth, rows, units = shape
    is_sequence = isinstance(values, list | tuple) or getattr(values, "ndim", 0) == 3
    if (received := len(values) if is_sequence else type(values).__name__) != depth:
        raise InputError(f"W_in must list one matrix for each layer ({depth}), got {received}")
    matrices = tuple(as_array(matrix, f"W_in[{layer}]") for layer, matrix in enumerate(values))
    for layer, matrix in enumerate(matrices):
        if matrix.ndim != 2 or len(matrix) != rows or (layer and matrix.shape[1] != units):
            expected = f"({rows}, {units if layer else 'inputs'})"
            raise InputError(f"W_in[{layer}] must have shape {expected}, got {matrix.shape}")
    return matrices


def _as_layer_rows(values: Any, default: float, name: str, shape: tuple[int, ...]) -> Floats:
    array = as_array(default if values is None else values, name)
    if array.shape not in ((1,), shape):
        raise InputError(f"{name} must be a scalar or have shape {shape}, got {array.shape}")
    return np.broadcast_to(array, shape)


def _pack_panels(matrices: Floats, gates: int) -> Floats:
    """Convert (layers, gates x units, columns) to column-major panels of LANES rows."""
    depth, rows, columns = matrices.shape
    units, width = rows // gates, pad_to_lanes(rows // gates)
    padded = np.zeros((depth, gates, width, columns))
    padded[:, :, :units] = matrices.reshape(depth, gates, units, columns)
    panels = allocate_aligned_array(padded.size).reshape(
        depth, gates * width // LANES, columns, LANES
    )
    panels[:] = padded.reshape(*panels.shape[:2], LANES, columns).swapaxes(2, 3)
    return panels
