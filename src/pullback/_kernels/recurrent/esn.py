"""The update of an echo state network, vectorised over units or over trajectories."""

from typing import Any, NamedTuple

import numpy as np

from ..._core.validation import Floats
from ..compile import compile_kernel, inline_kernel
from ..linalg.batched_products import add_batched_dot_products, add_batched_product
from ..linalg.packed_matrix import (
    PackedMatrix,
    add_dot_products,
    add_product,
    allocate_aligned_array,
    copy_flat,
    make_scratch,
    pack_matrix,
    pad_rows,
)
from ..linalg.sparse_products import add_square_product, allocate_tiles
from ..simd.lanes import LANES, fill_lanes, load_lanes, mul_add, pad_to_lanes, store_lanes
from ..simd.transpose import TILE_SIZE, transpose_tile
from .activations import IDENTITY, apply_activation, clip_output
from .tangent import Tangent

_EMPTY_2D, _EMPTY_3D = np.empty((0, 0)), np.empty((0, 0, 0))


class Network(NamedTuple):
    """The packed weights of an echo state network.

    Without feedback, `readout` has no rows and `feedback` no columns. `output` is empty or has
    three rows: the output bias, and the lower and upper clipping limits. `readout_rows` is empty or
    repeats the readout as padded rows, which is faster when a panel would be mostly padding.
    """

    recurrent: PackedMatrix
    input_weights: PackedMatrix
    readout: PackedMatrix
    feedback: PackedMatrix
    bias: Floats
    leak: float
    activation: int
    output_activation: int
    output: Floats = _EMPTY_2D
    readout_rows: Floats = _EMPTY_2D


class Batch(NamedTuple):
    """The trajectories that one kernel call advances: `size` of them, from index `first`."""

    first: int
    size: int
    steps: int
    row_offset: int


def build_linear_network(matrix: Any) -> Network:
    """Return the network whose update is x <- matrix @ x."""
    units = matrix.shape[0]
    empty, no_readout = pack_matrix(np.empty((units, 0))), pack_matrix(np.empty((0, units)))
    zeros = allocate_aligned_array(pad_to_lanes(units))
    return Network(pack_matrix(matrix), empty, no_readout, empty, zeros, 1.0, IDENTITY, IDENTITY)


def run_network(
    network: Network,
    x: Floats,
    u: Floats,
    orbit: Floats = _EMPTY_3D,
    outputs: Floats = _EMPTY_3D,
    row_offset: int = 0,
) -> Floats:
    """Advance the initial states `x` under the input `u`, and return the final states.

    If `orbit` is not empty, `orbit[step]` receives each step's states. If `outputs` is not empty,
    `outputs[step]` is added to that step's output, and is then overwritten with the sum. If
    `row_offset` is not 0, trajectory b begins at row `b * row_offset` of `u` and of a single shared
    `orbit`.
    """
    (count, units), steps = x.shape, len(u) - (len(x) - 1) * row_offset
    final, first = np.empty_like(x), 0
    while count - first >= _compute_min_batch(network, units):
        group = x[first : first + LANES]
        lanes = allocate_aligned_array(pad_to_lanes(units) * LANES).reshape(-1, LANES)
        lanes[:units, : len(group)] = group.T
        batch = Batch(first, len(group), steps, row_offset)
        _advance_lanes(network, lanes, u, units, batch, orbit, outputs)
        final[first : first + LANES] = lanes[:units, : len(group)].T
        first += LANES
    if first < count:
        remainder, batch = pad_rows(x[first:]), Batch(first, count - first, steps, row_offset)
        _advance_rows(network, remainder, u, batch, orbit, _EMPTY_2D, _EMPTY_2D, outputs)
        final[first:] = remainder[:, :units]
    return final


def _compute_min_batch(network: Network, units: int) -> float:
    """Return the batch size from which one lane per trajectory beats one lane per unit."""
    return max((0.8 if len(network.recurrent.rows) else 1) * LANES * units / pad_to_lanes(units), 8)


def linearise_network(network: Network, x: Floats, u: Floats) -> tuple[Floats, Tangent]:
    """Return the orbit of the single initial state `x`, and each step's Jacobian."""
    orbit = np.empty((len(u), 1, len(x)))
    gains = np.empty((len(u), len(network.bias)))
    output_gains = np.empty((len(u), (len(network.readout.starts) - 1) * LANES))
    batch = Batch(0, 1, len(u), 0)
    _advance_rows(network, pad_rows(x[None]), u, batch, orbit, gains, output_gains, _EMPTY_3D)
    loop = network.feedback, output_gains, network.readout
    return orbit[:, 0], Tangent(_EMPTY_3D, 1 - network.leak, gains, network.recurrent, *loop)


@compile_kernel
def _advance_rows(
    network: Network,
    x: Floats,
    u: Floats,
    batch: Batch,
    orbit: Floats,
    gains: Floats,
    output_gains: Floats,
    outputs: Floats,
) -> None:
    """Advance the padded rows of `x` in place.

    If `gains` is not empty (for a single state only), it receives leak * f', and `output_gains`
    receives phi'.
    """
    W, W_in, W_out, W_fb, bias, leak, activation, phi, output, readout_rows = network
    (first, count, steps, row_offset), width, units = batch, x.shape[1], orbit.shape[2]
    y_width, input_count = (len(W_out.starts) - 1) * LANES, count if row_offset else 1
    inputs, offset = np.empty((input_count, u.shape[1])), np.zeros(y_width)
    sums, y = make_scratch(x.size).reshape(x.shape), np.empty((count, y_width))
    input_sums, tiles = sums[:input_count], allocate_tiles(W)
    for step in range(steps):
        for b in range(input_count):
            for j in range(u.shape[1]):
                inputs[b, j] = u[step + (first + b) * row_offset, j]
            copy_flat(bias, 0, sums, b * width, width)
        add_product(W_in, inputs, input_sums, False)
        for b in range(input_count, count):
            copy_flat(sums, 0, sums, b * width, width)
        add_square_product(W, x, sums, step % 2 == 1, tiles)
        if y_width:
            for b in range(count):
                for j in range(0, y_width, LANES):
                    value = load_lanes(output, j) if len(output) else fill_lanes(0.0)
                    store_lanes(y, b * y_width + j, value)
            if len(readout_rows):
                add_dot_products(readout_rows, x, y)
            else:
                add_product(W_out, x, y, False)
            for b in range(count):
                for j in range(outputs.shape[2]):
                    offset[j] = outputs[step, first + b, j]
                for j in range(0, y_width, LANES):
                    value, deriv = apply_activation(phi, load_lanes(y, b * y_width + j))
                    if len(output):
                        low = load_lanes(output, y_width + j)
                        high = load_lanes(output, 2 * y_width + j)
                        value, deriv = clip_output(value + load_lanes(offset, j), deriv, low, high)
                    store_lanes(y, b * y_width + j, value)
                    if len(gains):
                        store_lanes(output_gains, step * y_width + j, deriv)
                for j in range(outputs.shape[2]):
                    outputs[step, first + b, j] = y[b, j]
            add_product(W_fb, y, sums, False)
        for i in range(0, x.size, LANES):
            deriv = _update_state(activation, leak, sums, x, i)
            if len(gains):
                store_lanes(gains, step * width + i, deriv * leak)
        for b in range(count if len(orbit) else 0):
            copy_flat(x, b * width, orbit, _get_orbit_row(batch, orbit, step, b) * units, units)


@compile_kernel
def _advance_lanes(
    network: Network, x: Floats, u: Floats, units: int, batch: Batch, orbit: Floats, outputs: Floats
) -> None:
    """Like `_advance_rows`, with bit-identical results, for states in the columns of `x`."""
    W, W_in, W_out, W_fb, bias, leak, activation, phi, output, readout_rows = network
    first, count, steps, row_offset = batch
    y_width = (len(W_out.starts) - 1) * LANES
    channels = outputs.shape[2] or y_width
    sums, inputs = make_scratch(x.size).reshape(x.shape), np.zeros((u.shape[1], LANES))
    y, offset = np.zeros((y_width, LANES)), np.zeros(LANES)
    partial = np.empty((LANES, LANES))
    for step in range(steps):
        for b in range(count):
            for j in range(u.shape[1]):
                inputs[j, b] = u[step + (first + b) * row_offset, j]
        for j in range(units):
            store_lanes(sums, j * LANES, fill_lanes(bias[j]))
        add_batched_product(W_in, inputs, sums, units)
        add_batched_product(W, x, sums, units)
        if y_width:
            for j in range(y_width):
                store_lanes(y, j * LANES, fill_lanes(output[0, j] if len(output) else 0.0))
            if len(readout_rows):
                add_batched_dot_products(readout_rows, x, y, partial)
            else:
                add_batched_product(W_out, x, y, channels)
            for j in range(channels):
                for b in range(count if len(outputs) else 0):
                    offset[b] = outputs[step, first + b, j]
                value, deriv = apply_activation(phi, load_lanes(y, j * LANES))
                if len(output):
                    low, high = output[1, j], output[2, j]
                    value = clip_output(value + load_lanes(offset, 0), deriv, low, high)[0]
                store_lanes(y, j * LANES, value)
                for b in range(count if len(outputs) else 0):
                    outputs[step, first + b, j] = y[j, b]
            add_batched_product(W_fb, y, sums, units)
        for j in range(units):
            _update_state(activation, leak, sums, x, j * LANES)
        if len(orbit):
            _write_lanes(x, batch, orbit, step)


@inline_kernel
def _write_lanes(x: Floats, batch: Batch, orbit: Floats, step: int) -> None:
    """Copy the columns of `x` to their rows of `orbit`."""
    units = orbit.shape[2]
    stride = max(batch.row_offset, 1) * units
    for b in range(0, batch.size, TILE_SIZE):
        i, count = _get_orbit_row(batch, orbit, step, b) * units, min(TILE_SIZE, batch.size - b)
        if units < TILE_SIZE:
            for k in range(count):
                for j in range(units):
                    orbit.flat[i + k * stride + j] = x[j, b + k]
            continue
        for top in range(0, units, TILE_SIZE):
            j = min(top, units - TILE_SIZE)
            transpose_tile(x, (j * LANES + b, LANES, TILE_SIZE), orbit, (i + j, stride, count))


@inline_kernel
def _get_orbit_row(batch: Batch, orbit: Floats, step: int, b: int) -> int:
    """Return the row of trajectory b at `step`, with the first two axes of `orbit` flattened."""
    return step * orbit.shape[1] + (batch.first + b) * max(batch.row_offset, 1)


@inline_kernel
def _update_state(activation: int, leak: float, sums: Floats, x: Floats, i: int) -> Any:
    """Update one vector of `x` from its pre-activations `sums`, and return f'."""
    value, deriv = apply_activation(activation, load_lanes(sums, i))
    store_lanes(x, i, mul_add(load_lanes(x, i), 1.0 - leak, value * leak))
    return deriv
