"""Bayesian linear regressions by Gaussian elimination, with one noise covariance per lane."""

import numpy as np

from ..._core.validation import Floats
from ..compile import compile_kernel, inline_kernel
from ..simd.lanes import LANES, fill_lanes, load_lanes, mul_add, store_lanes

JITTER = 1e-10  # added to each variance, so that no covariance is singular


@compile_kernel
def solve_regressions(
    covs: Floats, design: Floats, scales: Floats, bordered: Floats, joint: Floats, out: Floats
) -> None:
    """Regress the last columns of `design` on the first, whose coefficients have normal priors.

    `bordered[:, :, c]` receives the elimination of [[K, X], [X^T, 0]], for K = `covs[c]` and
    X = `design`. With S the diagonal matrix of `scales[p]`, extended by 1 for each response column,
    the coefficients are then eliminated from I + S X^T K^-1 X S. `out[0, p, :, c]` receives the
    diagonal of the result, and `out[1, p, :, c]` the column of the last coefficient.
    """
    (rows, columns), (priors, unknowns) = design.shape, scales.shape
    size = rows + columns
    for i in range(rows):
        for lane in range(LANES):
            source = np.uint64(min(lane, len(covs) - 1))
            for j in range(i + 1):
                bordered[i, j, lane] = covs[source, i, j]
            bordered[i, i, lane] += JITTER
    for i in range(rows, size):
        for j in range(i + 1):
            value = design[j, i - rows] if j < rows else 0.0
            store_lanes(bordered, (i * size + j) * LANES, fill_lanes(value))
    _eliminate_columns(bordered, rows)
    for p in range(priors):
        for i in range(columns):
            row_scale = scales[p, i] if i < unknowns else 1.0
            for j in range(i + 1):
                scale = -row_scale * (scales[p, j] if j < unknowns else 1.0)
                entry = load_lanes(bordered, ((rows + i) * size + rows + j) * LANES) * scale
                if i == j and i < unknowns:
                    entry = mul_add(entry, 1 + 1e-13, 1.0)  # Stay nonsingular despite rounding.
                store_lanes(joint, (i * columns + j) * LANES, entry)
        _eliminate_columns(joint, unknowns)
        for i in range(columns):
            diagonal, last = i * columns + i, i * columns + min(i, unknowns - 1)
            store_lanes(out, (p * columns + i) * LANES, load_lanes(joint, diagonal * LANES))
            store_lanes(out, ((priors + p) * columns + i) * LANES, load_lanes(joint, last * LANES))


@inline_kernel
def _eliminate_columns(matrices: Floats, steps: int) -> None:
    """Run `steps` steps of the L D L^T factorisation in place, on each lane's matrix.

    The first `steps` columns of the lower triangle become L D, and the rest the Schur complement.
    The upper triangle is overwritten with -L^T.
    """
    size, stride = len(matrices), len(matrices) * LANES
    for j in range(size):
        pivot_count, column = min(j, steps), j * LANES
        for i in range(j, size, 2):  # Two rows per load; an odd last row is computed twice.
            upper, lower = i * stride, min(i + 1, size - 1) * stride
            a, b = load_lanes(matrices, upper + column), load_lanes(matrices, lower + column)
            for k in range(pivot_count):
                ratio = load_lanes(matrices, k * stride + column)
                a = mul_add(load_lanes(matrices, upper + k * LANES), ratio, a)
                b = mul_add(load_lanes(matrices, lower + k * LANES), ratio, b)
            store_lanes(matrices, upper + column, a)
            store_lanes(matrices, lower + column, b)
        inverse = -1.0 / load_lanes(matrices, j * stride + column)
        for i in range(j + 1, size if j < steps else 0):
            ratio = load_lanes(matrices, i * stride + column) * inverse
            store_lanes(matrices, j * stride + i * LANES, ratio)
