"""Propagate an orthonormal frame through Jacobians: the QR method of Benettin et al. 1980."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from ..._core.validation import Floats, Ints
from ..compile import compile_kernel, inline_allocating_kernel, inline_kernel
from ..linalg.packed_matrix import PackedMatrix, add_product, copy_flat, fill_zeros, make_scratch
from ..linalg.sparse_products import add_square_product, allocate_tiles
from ..simd.lanes import LANES, fill_lanes, load_lanes, mul_add, store_lanes, sum_lanes
from . import layers

# If the squared norm shrinks by this factor, one projection pass leaves errors above 1e-10.
_CANCELLATION_RATIO = 1e-12
_MAX_PASSES = 12
_BLOCK_SIZE = 8  # rows that stay in the L1 cache while earlier rows are projected out
_MIN_SQUARED_NORM = 1e-290
# A large frame costs more to orthonormalise than to propagate, so several steps share one QR.
_MIN_STRIDED_ROWS, _MAX_STRIDE = 16, 8
_MAX_LOG_RANGE = 12.0  # range of log R_ii within one stride; keeps rounding errors near 1e-11


class Tangent(NamedTuple):
    """The Jacobians J[t] along an orbit.

    J[t] = stack[t].T if `stack` is not empty, and otherwise
    J[t] = retention I + diag(gains[t]) (matrix + left diag(inner[t]) right).
    """

    stack: Floats
    retention: float
    gains: Floats
    matrix: PackedMatrix
    left: PackedMatrix
    inner: Floats
    right: PackedMatrix


type AnyTangent = Tangent | layers.LayerJacobians


@compile_kernel
def propagate_frame(
    tangent: AnyTangent, frame: Floats, units: int, batches: Ints, sums: Floats
) -> None:
    """Advance the padded rows of `frame` in place; step t adds its log R_ii to `sums[batches[t]]`.

    Under strong contraction the frame becomes ill-conditioned in a few steps, so a stride whose log
    R_ii span more than _MAX_LOG_RANGE is repeated one step at a time. Steps with a negative batch
    index are not accumulated.
    """
    work = _allocate_workspace(tangent, len(frame))
    squares, growth = np.empty(len(frame)), np.empty(len(frame))
    image, previous, saved = _allocate_like(frame), _allocate_like(frame), _allocate_like(frame)
    step, stride = 0, 1
    while step < len(batches):
        length = 0
        while length < stride and step + length < len(batches):
            if batches[step + length] != batches[step]:
                break
            image, previous = previous, image
            _apply_jacobian(tangent, step + length, previous if length else frame, image, work)
            length += 1
        if length > 1:
            copy_flat(frame, 0, saved, 0, frame.size)
        log_range = _factor_qr(image, frame, units, squares, growth)
        if length > 1 and not log_range < _MAX_LOG_RANGE:
            copy_flat(saved, 0, frame, 0, frame.size)
            stride = 1
            continue
        for i in range(len(frame) if batches[step] >= 0 else 0):
            sums[batches[step], i] += growth[i]
        step += length
        is_safe = log_range * (length + 1) < 0.9 * _MAX_LOG_RANGE * length
        stride = min(length + (is_safe and len(frame) >= _MIN_STRIDED_ROWS), _MAX_STRIDE)


@inline_kernel
def _factor_qr(image: Floats, frame: Floats, units: int, squares: Floats, growth: Floats) -> float:
    """Orthonormalise `image` into `frame`, store log R_ii in `growth`, and return their range.

    This is modified Gram-Schmidt, whose R is as accurate as Householder's (Björck and Paige 1992).
    """
    low, high = np.inf, -np.inf
    for first in range(0, len(frame), _BLOCK_SIZE):
        end = min(first + _BLOCK_SIZE, len(frame))
        for i in range(first, end):
            squares[i] = _dot_rows(image, i, image, i)
        for i in range(end):
            if i >= first:
                growth[i] = np.log(_normalise_row(image, i, frame, units, squares[i]))
                low = min(low, growth[i])
                high = max(high, growth[i]) if growth[i] < np.inf else np.inf
            for later in range(max(first, i + 1), end):
                _project_out(image, later, frame, i)
    return high - low


@inline_allocating_kernel
def _allocate_like(frame: Floats) -> Floats:
    return make_scratch(frame.size).reshape(frame.shape)


@compile_kernel
def apply_jacobians(tangent: AnyTangent, frame: Floats, images: Floats) -> None:
    """Set `images[t, i] = J[t] @ frame[i]`."""
    work = _allocate_workspace(tangent, len(frame))
    for step in range(len(images)):
        _apply_jacobian(tangent, step, frame, images[step], work)


# Dispatch on the Jacobian's type at compile time, so that only the form in use is compiled.
def _allocate_workspace(tangent: Any, count: int) -> Any:
    return np.empty((count, tangent.inner.shape[1])), allocate_tiles(tangent.matrix)


def _apply_jacobian(tangent: Any, step: int, frame: Floats, image: Floats, work: Any) -> None:
    fill_zeros(image)
    if len(tangent.stack):
        _apply_dense(tangent.stack, step, frame, image)
    else:
        _apply_structured_jacobian(tangent, step, frame, image, work)


@overload(_allocate_workspace, strict=False)
def _choose_workspace(tangent: Any, count: Any) -> Any:
    return _allocate_workspace if tangent.instance_class is Tangent else _allocate_layers_workspace


@overload(_apply_jacobian, strict=False, jit_options={"forceinline": True, "_nrt": False})
def _choose_apply(tangent: Any, step: Any, frame: Any, image: Any, work: Any) -> Any:
    return _apply_jacobian if tangent.instance_class is Tangent else _apply_layers


def _allocate_layers_workspace(tangent: Any, count: int) -> Any:
    return layers.allocate_workspace(tangent.stack, count, 0)


def _apply_layers(tangent: Any, step: int, frame: Floats, image: Floats, work: Any) -> None:
    layers.apply_step(tangent, step, frame, image, work)


@inline_kernel
def _apply_dense(stack: Floats, step: int, frame: Floats, image: Floats) -> None:
    units = stack.shape[1]
    for column in range(units):
        for i in range(len(frame)):
            weight = frame[i, column]
            for row in range(units):
                image[i, row] += stack[step, column, row] * weight


@inline_kernel
def _apply_structured_jacobian(
    tangent: Tangent, step: int, frame: Floats, image: Floats, work: Any
) -> None:
    projected, tiles = work
    add_square_product(tangent.matrix, frame, image, step % 2 == 1, tiles)
    if projected.size:
        fill_zeros(projected)
        add_product(tangent.right, frame, projected, False)
        for i in range(len(projected)):
            for j in range(projected.shape[1]):
                projected[i, j] *= tangent.inner[step, j]
        add_product(tangent.left, projected, image, False)
    width = frame.shape[1]
    for i in range(len(frame)):
        for j in range(0, width, LANES):
            k = i * width + j
            scaled = load_lanes(image, k) * load_lanes(tangent.gains, step * width + j)
            store_lanes(image, k, mul_add(load_lanes(frame, k), tangent.retention, scaled))


@inline_kernel
def _normalise_row(image: Floats, i: int, frame: Floats, units: int, old_square: float) -> float:
    """Normalise `image[i]`, already orthogonal to the earlier rows, into `frame[i]`; return R_ii.

    `old_square` is its squared norm before projection. A row that has nearly cancelled is
    reorthogonalised (Daniel, Gragg, Kaufman and Stewart 1976).
    """
    axis, passes, width = -1, 0, frame.shape[1]
    while axis < units:
        square = _dot_rows(image, i, image, i)
        if square < _MIN_SQUARED_NORM or passes == _MAX_PASSES:
            # A singular Jacobian annihilated this direction: continue with a basis vector.
            axis, passes, square = axis + 1, 0, 1.0
            for j in range(units):
                image[i, j] = j == axis
        elif not square < (_CANCELLATION_RATIO if axis < 0 and not passes else 0.5) * old_square:
            norm = np.sqrt(square)
            for k in range(i * width, (i + 1) * width, LANES):
                store_lanes(frame, k, load_lanes(image, k) * (1.0 / norm))
            return norm if axis < 0 else 0.0
        old_square, passes = square, passes + 1
        for earlier in range(i):
            _project_out(image, i, frame, earlier)
    return 0.0


@inline_kernel
def _project_out(image: Floats, i: int, frame: Floats, j: int) -> None:
    width, coefficient = frame.shape[1], -_dot_rows(image, i, frame, j)
    for k in range(0, width, LANES):
        value = load_lanes(image, i * width + k)
        residual = mul_add(load_lanes(frame, j * width + k), coefficient, value)
        store_lanes(image, i * width + k, residual)


@inline_kernel
def _dot_rows(a: Floats, i: int, b: Floats, j: int) -> float:
    width = a.shape[1]
    products = fill_lanes(0.0)
    for k in range(0, width, LANES):
        products = mul_add(load_lanes(a, i * width + k), load_lanes(b, j * width + k), products)
    return sum_lanes(products)
