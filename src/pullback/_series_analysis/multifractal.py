"""Variation of the dimension over a set: the Rényi spectrum, and pointwise dimensions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .._core.plotting import STATE_COLOUR, draw_message, get_axes
from .._core.results import NOT_IN_JSON, Result
from .._core.validation import Floats, Ints, Seed, as_count, as_floats, as_seeded_rng
from .._geometry.box_counting import add_grid_error, as_order, compute_box_curves
from .._geometry.estimate import Estimate
from .._geometry.estimation import fit_curve, normalise_magnitude
from .._geometry.fixed_mass import Neighbourhoods
from .._geometry.log_curve import MIN_DUPLICATE_RATIO
from .._parallel.threads import use_serial_blas
from .._series.sampling import sample_rows
from .point_dimension import Theiler, prepare_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CENTRES = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class RenyiSpectrum(Result):
    """The generalized dimensions D_q of a set.

    Attributes
    ----------
    orders : ndarray
    estimates : tuple of Estimate
        `estimates[k]` is D_q for q = `orders[k]`.

    Examples
    --------
    >>> spectrum = pb.renyi_spectrum(np.random.default_rng(0).random(5000), [0, 2])
    >>> spectrum.orders.tolist(), len(spectrum.estimates)
    ([0.0, 2.0], 2)
    """

    orders: Floats
    estimates: tuple[Estimate, ...]

    def __str__(self) -> str:
        pairs = zip(self.orders, self.estimates, strict=True)
        return "\n".join(f"q = {q:g}: {estimate}" for q, estimate in pairs)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw D_q against q, with the intervals."""
        ax = get_axes(ax)
        pairs = zip(self.orders, self.estimates, strict=True)
        if not (rows := [(q, d_q.value, *d_q.interval) for q, d_q in pairs if d_q.interval]):
            return draw_message(ax, "no order has a dimension")
        q, value, low, high = np.array(rows, float).T
        ax.errorbar(q, value, [value - low, high - value], fmt="o-", color=STATE_COLOUR, ms=4)
        ax.set(xlabel="Rényi order q", ylabel="dimension")
        return ax


@dataclass(frozen=True, eq=False, repr=False)
class PointwiseDimensions(Result):
    """The local dimension at each of a sample of rows.

    Attributes
    ----------
    status : str
        As for `Estimate`. `rows` and `values` are empty unless it is "ok".
    reason : str
    relative_error : float
        The relative standard deviation of each value from sampling alone.
    rows : ndarray of int
    values : ndarray
        `values[k]` is the dimension at row `rows[k]`.

    Examples
    --------
    >>> result = pb.pointwise_dimensions(np.random.default_rng(0).random((1000, 2)))
    >>> result.status, result.values.shape
    ('ok', (1000,))
    """

    status: str
    reason: str
    relative_error: float
    rows: Ints = field(metadata=NOT_IN_JSON)
    values: Floats = field(metadata=NOT_IN_JSON)

    def __str__(self) -> str:
        return self.reason

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the histogram of `values`."""
        ax = get_axes(ax)
        if not len(self.values):
            return draw_message(ax, "no dimensions")
        ax.hist(self.values, 60, range=(0, 2.5 * float(np.median(self.values))), color=STATE_COLOUR)
        ax.set(xlabel="pointwise dimension", ylabel="points")
        return ax


def renyi_spectrum(
    points: ArrayLike,
    orders: ArrayLike = (0, 1, 2, 3, 4, 5),
    *,
    theiler: Theiler = "auto",
    whiten: bool = False,
    rng: Seed = None,
) -> RenyiSpectrum:
    """Estimate the generalized dimensions D_q by box counting.

    D_q = lim log(sum p^q) / ((q - 1) log r), where p is the fraction of the points in a box of
    side r.

    Parameters
    ----------
    points : array-like, shape (rows, coordinates), or list of such arrays
    orders : array-like
        The Rényi orders q, from 0 to 10.
    theiler : int or "auto"
        As for `dimension`.
    whiten : bool
        As for `dimension`.
    rng : int or numpy.random.Generator, optional
        The default is seed 0.

    Returns
    -------
    RenyiSpectrum

    References
    ----------
    Hentschel and Procaccia (1983).

    Examples
    --------
    >>> spectrum = pb.renyi_spectrum(np.random.default_rng(0).random(5000), [0, 2])
    >>> [round(estimate.value, 1) for estimate in spectrum.estimates]
    [1.0, 1.0]
    """
    q_values = [as_order(q) for q in as_floats(orders, "orders").tolist()]
    table, _, refusal = prepare_points(points, theiler, whiten, as_seeded_rng(rng))
    if refusal or not q_values:
        return RenyiSpectrum(np.array(q_values), tuple(refusal for _ in q_values if refusal))
    table, scale = normalise_magnitude(table)
    with use_serial_blas():
        curves = zip(compute_box_curves(table, q_values), q_values, strict=True)
        estimates = [add_grid_error(fit_curve(curve, scale), q) for curve, q in curves]
    return RenyiSpectrum(np.array(q_values), tuple(replace(e, method="renyi") for e in estimates))


def pointwise_dimensions(
    points: ArrayLike,
    *,
    neighbours: int = 100,
    theiler: Theiler = "auto",
    whiten: bool = False,
    rng: Seed = None,
) -> PointwiseDimensions:
    """Estimate the local dimension at each row, or at a sample of 20,000 rows.

    It is the Hill estimator 1 / mean log(r_k / r_j) over the neighbours j < k, with no correction
    for edge bias or noise. For one value with an interval, use `dimension(method="pointwise")`.

    Parameters
    ----------
    points : array-like, shape (rows, coordinates), or list of such arrays
    neighbours : int
        The rank k, which sets the scale: from 10 to half of the rows.
    theiler : int or "auto"
        As for `dimension`.
    whiten : bool
        As for `dimension`.
    rng : int or numpy.random.Generator, optional
        The default is seed 0.

    Returns
    -------
    PointwiseDimensions

    References
    ----------
    Hill (1975).

    Examples
    --------
    >>> result = pb.pointwise_dimensions(np.random.default_rng(0).random((1000, 2)), neighbours=20)
    >>> round(np.median(result.values))
    2
    """
    table, window, refusal = prepare_points(points, theiler, whiten, as_seeded_rng(rng))
    max_rank = np.inf if refusal else len(table) // 2
    k = as_count(neighbours, "neighbours", minimum=10, maximum=max_rank)
    empty = np.empty(0, np.int64), np.empty(0)
    if refusal:
        return PointwiseDimensions(refusal.status, refusal.reason, k**-0.5, *empty)
    rows = sample_rows(len(table), MAX_CENTRES)
    local = Neighbourhoods(normalise_magnitude(table)[0], window, "euclidean", rows)
    counts = local.count_neighbours(k)
    log_sums = local.sum_log_ratios(counts, k)
    usable = (counts[:, -1] >= k) & (log_sums > 0)
    if not usable.any() or k < MIN_DUPLICATE_RATIO * local.mean_duplicates:
        reason = f"too many values are repeated or quantised for neighbours={k} to resolve a scale"
        return PointwiseDimensions("no_scaling_region", reason, k**-0.5, *empty)
    values = (k - 2) / log_sums[usable]
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95])
    reason = f"median {median:.2f}; 90% of {len(values):,} points lie from {low:.2f} to {high:.2f}"
    return PointwiseDimensions("ok", reason, k**-0.5, rows[usable], values)
