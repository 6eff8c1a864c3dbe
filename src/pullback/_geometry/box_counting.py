"""Box counting, and the Rényi entropies of a grid."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, poch

from .._core.errors import InputError
from .._core.validation import Floats, Ints, as_number, as_table
from .._kernels.neighbours.grid import fill_boxes, sum_by_block
from .._parallel.threads import allow_threads, map_parallel
from .._series.pca import fit_principal_components
from .._series.sampling import sample_rows
from .acceptance import check_not_constant
from .estimate import Estimate
from .mass_curve import MassCurve
from .registry import CurveRequest
from .scaling_curve import BLOCK_COUNT

MAX_ORDER = 10.0
GRID_GROWTH = 1.12  # of the number of boxes per axis, from one grid to the next
MAX_GRIDS, MAX_RESOLUTION = 64, 1e12
GRID_OFFSETS = (0.0, 0.5, 1.0)  # as fractions of the slack between the points and the grid
MIN_PARALLEL_SIZE = 20_000  # array elements; with fewer, the Python overhead dominates
PSEUDO_BOX_COUNT = 30  # added to the box count, so that coarse grids tolerate a singleton
THIN_RATIO = 0.1  # of the smallest to the largest principal standard deviation
MAX_SINGLETON_BOXES, MAX_SINGLETON_POINTS = 0.12, 0.03  # fractions, for a well-sampled grid
# Relative errors that a curve does not show: unvisited boxes, and the alignment of the grid.
BOX_ERROR, GRID_ERROR = 0.08, 0.05


def box_counts(points: ArrayLike, q: float = 0) -> MassCurve:
    """Compute the typical mass of a box against its side r, on successively finer grids.

    M_q = (sum p^q)^(1 / (q - 1)), where p is the fraction of the points in a box. For q = 0 it is
    1 / N(r), the reciprocal of the number of occupied boxes. Refinement stops when the boxes are
    undersampled. Memory is linear in the number of points, in any dimension.

    Parameters
    ----------
    points : array-like, shape (rows, coordinates)
    q : float
        The Rényi order, from 0 to 10.

    Returns
    -------
    MassCurve

    References
    ----------
    Rényi (1959); Definition 3.1 of the paper.

    Examples
    --------
    >>> curve = pb.box_counts(np.random.default_rng(0).random((2000, 2)))
    >>> (1 / curve.values[-3:]).round().tolist()
    [16.0, 9.0, 4.0]
    """
    table = as_table(points, "points")
    check_not_constant(table)
    return compute_box_curves(table, [as_order(q)])[0]


def as_order(q: object) -> float:
    """Validate a Rényi order. Negative ones depend on the rarest boxes, which samples miss."""
    order = as_number(q, "q", minimum=0)
    if order > MAX_ORDER:
        raise InputError(f"q must be at most {MAX_ORDER:g}, got {order:g}")
    return order


def compute_box_curve(request: CurveRequest) -> MassCurve:
    """Return the curve of the "box" and "renyi" estimators."""
    return compute_box_curves(request.points, [request.order])[0]


def add_grid_error(estimate: Estimate, order: float) -> Estimate:
    """Widen the interval by GRID_ERROR, and upwards by up to BOX_ERROR for orders below 1."""
    if estimate.value is None or estimate.interval is None:
        return estimate
    value, (low, high) = estimate.value, estimate.interval
    upper_error = GRID_ERROR + (BOX_ERROR - GRID_ERROR) * max(1 - order, 0)
    low = float(value - np.hypot(value - low, GRID_ERROR * value))
    high = float(value + np.hypot(high - value, upper_error * value))
    return replace(estimate, interval=(low, high))


def compute_box_curves(points: Floats, orders: list[float]) -> list[MassCurve]:
    """Return a curve for each of `orders`, from the same grids."""
    cube, finest = _UnitCube(_align_axes(points)), 2.0
    limit = 4 * MAX_SINGLETON_POINTS
    while finest < MAX_RESOLUTION and cube.count_boxes([finest], (0.0,), []).singleton_mass < limit:
        finest *= 2
    grid_count = min(MAX_GRIDS, 1 + int(np.log(finest / 2) / np.log(GRID_GROWTH)))
    sides = np.unique(np.geomspace(max(2, finest**0.2), finest, grid_count).round())[::-1]
    grids = cube.count_boxes(sides.tolist(), GRID_OFFSETS, orders)
    curves, pairs = [], len(points) ** 2
    for q in orders:
        logs, sparsity, influence = (array.mean(axis=1) for array in grids.compute_log_masses(q))
        # Keep the consecutive well-sampled grids, from the coarsest, that have over one box.
        usable = np.logical_and.accumulate(sparsity[::-1] < 1)[::-1] & (logs < 0)
        name = "1 / boxes" if q == 0 else f"box mass of order {q:g}"
        radii, masses = cube.length / sides[usable], np.exp(logs[usable])
        evidence = (pairs * masses, pairs, 0, len(cube.columns), influence[usable].T)
        curves.append(MassCurve(name, radii, masses, *evidence, gridded=True))
    return curves


def _align_axes(points: Floats) -> Floats:
    """Rotate a thin set to its principal axes, since an oblique grid cuts it on every axis."""
    if (width := points.shape[1]) <= 3:
        return points
    pca = fit_principal_components(points[sample_rows(len(points), 5000)], width)
    if not (rotated := pca.project_points(points)).size:
        return points
    deviations = (rotated / np.abs(rotated).max()).std(axis=0)
    is_thin = len(deviations) < width or deviations.min() < THIN_RATIO * deviations.max()
    return rotated if is_thin else points


def _tabulate_terms(q: float, size: int) -> Floats:
    """Return bias-corrected log n (q = 1) or n^(q - 1), for n from 1 (Grassberger 1988)."""
    n = np.arange(1.0, size + 1)
    return digamma(n) if q == 1 else (n + 1 > q) * poch(np.maximum(n + 1 - q, 1e-9), q) / n


@dataclass(frozen=True)
class _GridCounts:
    """Arrays have shape (grid, offset), and sums over points have a third axis for the block.

    Successive rows may share a box, so sampling is judged by the blocks that visit it: one for a
    singleton, and two for a doubleton.
    """

    boxes: Floats
    singleton_mass: Floats  # the fraction of the points in singletons
    singletons: Floats
    doubletons: Floats
    sums: dict[float, tuple[Floats, float]]  # of each order's terms, and the term of a full box
    block_sizes: Ints

    def compute_log_masses(self, q: float) -> tuple[Floats, Floats, Floats]:
        """Return log M_q, the undersampling (1 at the limit), and each block's influence."""
        once, twice = self.singletons.sum(axis=2).round(), self.doubletons.sum(axis=2).round()
        size, sparsity = self.block_sizes.sum(), self.singleton_mass / MAX_SINGLETON_POINTS
        if q < 1:
            sparsity = once / (self.boxes + PSEUDO_BOX_COUNT) / MAX_SINGLETON_BOXES
        if q == 0:  # Add an estimate of the unvisited boxes (Chao 1987).
            boxes = self.boxes + once * (once - 1) / (2 * twice + 2)
            logs, terms = -np.log(boxes), (self.singletons + self.doubletons) / -boxes[..., None]
        elif q == 1:
            sums, full = self.sums[q]
            logs, terms = sums.sum(axis=2) / size - full, sums / size
        else:
            sums, full = self.sums[q]
            moments = sums.sum(axis=2)
            sparsity, moments = np.where(moments, sparsity, np.inf), np.where(moments, moments, 1)
            logs = np.log(moments / (size * full or 1)) / (q - 1)
            terms = sums * (q / (q - 1) / moments[..., None])
        return logs, sparsity, terms - terms.sum(axis=2, keepdims=True) * (self.block_sizes / size)


class _UnitCube:
    """The points as columns, scaled to a unit cube whose side is `length` in their own units."""

    def __init__(self, points: Floats) -> None:
        self.columns = np.array(points.T, order="C")
        self.columns -= self.columns.min(axis=1, keepdims=True)
        self.length = float(self.columns.max()) * (1 + 1e-12)
        self.columns /= self.length
        self.extents = self.columns.max(axis=1)
        self.blocks = np.arange(len(points)) * BLOCK_COUNT // len(points)
        self.block_starts = np.searchsorted(self.blocks, np.arange(BLOCK_COUNT + 1))

    def count_boxes(
        self, sides: list[float], offsets: tuple[float, ...], orders: list[float]
    ) -> _GridCounts:
        """Count on a grid of each of `sides` boxes per axis, shifted by each of `offsets`."""
        (width, size), orders = self.columns.shape, [q for q in orders if q]
        terms = np.array([_tabulate_terms(q, size) for q in orders]).reshape(-1, size)
        slack = np.maximum(-np.outer(sides, self.extents) % 1 - 1e-3, 0)
        shifts = slack[:, None] * np.array(offsets)[:, None]
        boxes = np.empty(shifts.shape[:2])
        sums = np.empty((*boxes.shape, len(orders) + 3, BLOCK_COUNT))

        def count_grid(k: int) -> None:
            max_boxes = min(size, int(sides[k] + 1) ** min(width, 64))
            slots = np.zeros((len(offsets), 2 << max_boxes.bit_length()), np.int32)
            keys, box = np.empty(size, np.uint64), np.empty(size, np.int64)
            counts, visits, last_block = np.empty((3, max_boxes), np.int64)
            for j in range(len(offsets)):
                grid = (self.columns, sides[k], shifts[k, j], self.blocks)
                boxes[k, j] = fill_boxes(*grid, slots[j], keys, box, counts, visits, last_block)
                sum_by_block(terms, box, counts, visits, self.block_starts, sums[k, j])

        with allow_threads(self.columns.size > MIN_PARALLEL_SIZE):
            list(map_parallel(count_grid, range(len(sides))))
        *order_sums, singleton_points, singletons, doubletons = sums.transpose(2, 0, 1, 3)
        by_order = {q: (order_sums[k], terms[k, -1]) for k, q in enumerate(orders)}
        mass, block_sizes = singleton_points.sum(axis=2) / size, np.diff(self.block_starts)
        return _GridCounts(boxes, mass, singletons, doubletons, by_order, block_sizes)
