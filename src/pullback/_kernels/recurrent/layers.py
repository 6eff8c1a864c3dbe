"""Stacked recurrent layers: their update and Jacobian-vector products."""

from typing import NamedTuple

import numpy as np

from ..._core.validation import Floats
from ..compile import compile_kernel, inline_allocating_kernel, inline_kernel
from ..linalg.packed_matrix import add_dense_product, copy_flat, fill_zeros, make_scratch
from ..simd.lanes import LANES, load_lanes, store_lanes
from . import cells
from .cells import GRU, LSTM


class LayerStack(NamedTuple):
    """The packed weights. Matrices have shape (layers, panels, columns, LANES).

    Each gate's rows are padded to a multiple of LANES. `input_weights` maps the input to layer 0,
    and `interlayer[l]` maps layer l to layer l + 1.
    """

    cell: int
    recurrent: Floats
    input_weights: Floats
    interlayer: Floats
    bias: Floats  # (layers, padded rows), added to the input term
    recurrent_bias: Floats
    leak: Floats  # (layers, padded units)


class LayerJacobians(NamedTuple):
    """The Jacobians along an orbit: `values[t, l]` holds layer l's derivatives (see `cells`)."""

    stack: LayerStack
    values: Floats


class Workspace(NamedTuple):
    """`state` has a padded row for each layer and vector: all h rows, then any c rows."""

    state: Floats
    inputs: Floats  # (vectors, inputs)
    wh: Floats
    wu: Floats


@compile_kernel
def advance_layers(
    stack: LayerStack, x: Floats, u: Floats, orbit: Floats, derivs: Floats, row_offset: int
) -> None:
    """Fill `orbit` from the initial states `x`, and `derivs` (one trajectory) if it is not empty.

    If `row_offset` is not 0, trajectory b begins at row `b * row_offset` of `u` and of a single
    shared `orbit`.
    """
    (depth, width), (batch, size) = stack.leak.shape, x.shape
    units, rows = stack.recurrent.shape[2], stack.bias.shape[1]
    work = allocate_workspace(stack, batch, u.shape[1])
    state, inputs, wh, wu = work
    _split_state(x, units, state)
    for step in range(len(u) - (batch - 1) * row_offset):
        for b in range(batch):
            for j in range(u.shape[1]):
                inputs[b, j] = u[step + b * row_offset, j]
        for layer in range(depth):
            for b in range(batch):
                copy_flat(stack.recurrent_bias, layer * rows, wh, b * rows, rows)
                copy_flat(stack.bias, layer * rows, wu, b * rows, rows)
            _add_sums(stack, layer, work, step % 2 == 1)
            for b in range(batch):
                for j in range(0, width, LANES):
                    i, h_pos = b * rows + j, (layer * batch + b) * width + j
                    k = (step * depth + layer) * derivs.shape[2] * width + j
                    if stack.cell == LSTM:
                        c_pos = h_pos + depth * batch * width
                        c = load_lanes(state, c_pos)
                        h, c = cells.step_lstm(wh, wu, i, c, derivs, k, width)
                        store_lanes(state, c_pos, c)
                    elif stack.cell == GRU:
                        h = cells.step_gru(wh, wu, i, load_lanes(state, h_pos), derivs, k, width)
                    else:
                        net_input, h = cells.load_sum(wh, wu, i), load_lanes(state, h_pos)
                        leak = load_lanes(stack.leak, layer * width + j)
                        h = cells.step_elman(stack.cell, net_input, h, leak, derivs, k, width)
                    store_lanes(state, h_pos, h)
        start = step * orbit.shape[1] * size
        _join_state(state, batch, units, orbit, start, max(row_offset, 1) * size)


@compile_kernel
def compute_input_jacobians(tangent: LayerJacobians, images: Floats) -> None:
    """Set `images[t, i]` to the derivative of step t's state with respect to input i."""
    inputs = images.shape[1]
    zeros = np.zeros((inputs, images.shape[2]))
    work = allocate_workspace(tangent.stack, inputs, inputs)
    for i in range(inputs):
        work.inputs[i, i] = 1.0
    for step in range(len(images)):
        apply_step(tangent, step, zeros, images[step], work)


@inline_allocating_kernel
def allocate_workspace(stack: LayerStack, count: int, inputs: int) -> Workspace:
    """Allocate the workspace for `count` vectors."""
    (depth, width), rows = stack.leak.shape, stack.bias.shape[1]
    blocks = 2 * depth if stack.cell == LSTM else depth
    state = make_scratch(blocks * count * width).reshape((blocks * count, width))
    wh = make_scratch(count * rows).reshape((count, rows))
    wu = make_scratch(count * rows).reshape((count, rows))
    return Workspace(state, np.zeros((count, inputs)), wh, wu)


@inline_kernel
def apply_step(tangent: LayerJacobians, t: int, dx: Floats, image: Floats, work: Workspace) -> None:
    """Set `image[b] = dg/dx @ dx[b] + dg/du @ work.inputs[b]`; the inputs may have no columns."""
    (stack, values), (delta, _, wh, wu) = tangent, work
    (depth, width), count, units = stack.leak.shape, len(dx), stack.recurrent.shape[2]
    _split_state(dx, units, delta)
    for layer in range(depth):
        fill_zeros(wh)
        fill_zeros(wu)
        _add_sums(stack, layer, work, t % 2 == 1)
        for b in range(count):
            for j in range(0, width, LANES):
                i, h_pos = b * wh.shape[1] + j, (layer * count + b) * width + j
                k = (t * depth + layer) * values.shape[2] * width + j
                c_pos = h_pos + depth * count * width if stack.cell == LSTM else h_pos
                previous = load_lanes(delta, c_pos)
                memory = cells.propagate_memory(stack.cell, wh, wu, i, previous, values, k, width)
                store_lanes(delta, c_pos, memory)
                if stack.cell == LSTM:
                    dh = cells.propagate_output(wh, wu, i, memory, values, k, width)
                    store_lanes(delta, h_pos, dh)
    _join_state(delta, count, units, image, 0, image.shape[1])


@inline_kernel
def _add_sums(stack: LayerStack, layer: int, work: Workspace, reverse: bool) -> None:
    state, inputs, wh, wu = work
    (count, rows), units = wh.shape, stack.recurrent.shape[2]
    start = layer * rows * units
    add_dense_product(stack.recurrent, start, units, state, layer * count, wh, reverse)
    matrix, source = (stack.interlayer, state) if layer else (stack.input_weights, inputs)
    n, width = max(layer - 1, 0), units if layer else inputs.shape[1]
    add_dense_product(matrix, n * rows * units, width, source, n * count, wu, reverse)


@inline_kernel
def _split_state(x: Floats, units: int, state: Floats) -> None:
    count, size = x.shape
    for block in range(len(state) // count):
        for b in range(count):
            row = (block * count + b) * state.shape[1]
            copy_flat(x, b * size + block * units, state, row, units)


@inline_kernel
def _join_state(state: Floats, count: int, units: int, x: Floats, start: int, stride: int) -> None:
    for block in range(len(state) // count):
        for b in range(count):
            row = (block * count + b) * state.shape[1]
            copy_flat(state, row, x, start + b * stride + block * units, units)
