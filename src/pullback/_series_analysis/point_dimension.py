"""The dimension of a set of points, after testing that time-ordered rows are stationary."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._core.validation import Floats, Seed, as_choice, as_count, as_flag, as_seeded_rng
from .._geometry.acceptance import check_not_constant, refuse_short_series
from .._geometry.estimate import Estimate
from .._geometry.estimation import normalise_magnitude, resolve_order, run_estimators
from .._kernels.neighbours.leaf_distances import METRICS
from .._parallel.threads import use_serial_blas
from .._series.autocorrelation import estimate_timescales
from .._series.conversion import as_time_series
from .._series.pca import whiten_points
from .homogeneity import hash_rows, refuse_short_trajectories, run_stationarity_tests
from .stationarity import refuse_slow_series

Theiler = int | Literal["auto"]

_UNORDERED_HINT = "; if the rows are not in time order, shuffle them or set theiler to 0"


def dimension(
    points: ArrayLike,
    *,
    method: str = "correlation",
    q: float | None = None,
    theiler: Theiler = "auto",
    metric: str = "euclidean",
    whiten: bool = False,
    rng: Seed = None,
) -> Estimate:
    """Estimate the dimension of a set of points, or of several trajectories on one attractor.

    The default is the correlation dimension D2 = lim log C(r) / log r as r -> 0, which the paper
    reports. For a recording with fewer channels than its system has variables, use
    `series_dimension`.

    Parameters
    ----------
    points : array-like, shape (rows, coordinates), or list of such arrays
    method : {"correlation", "takens", "fixed_mass", "pointwise", "box", "renyi"}
        "takens" is the maximum-likelihood form of "correlation". "fixed_mass" and "pointwise" give
        the information dimension D1, "box" the box-counting dimension D0, and "renyi" D_q.
    q : float, optional
        The Rényi order, from 0 to 10. Required by "renyi", and refused by the other methods.
    theiler : int or "auto"
        The Theiler window, in rows; "auto" sets it from the autocorrelation. Unless it is 0, the
        rows are assumed to be in time order, and nonstationary rows or trajectories that differ
        are refused.
    metric : {"euclidean", "chebyshev", "cityblock"}
    whiten : bool
        Scale each principal component to unit variance first. This also amplifies noise.
    rng : int or numpy.random.Generator, optional
        The default is seed 0.

    Returns
    -------
    Estimate

    References
    ----------
    Grassberger and Procaccia (1983); Takens (1985); Badii and Politi (1985); Theiler (1986).

    Examples
    --------
    >>> square = np.random.default_rng(0).random((2000, 2))
    >>> round(pb.dimension(square).value, 1)
    2.0
    """
    orders = {method: resolve_order(method, q)}
    return estimate_point_dimensions(points, orders, theiler, metric, whiten, rng)[method]


def estimate_point_dimensions(
    data: Any, orders: dict[str, float], theiler: Theiler, metric: str, whiten: bool, rng: Seed
) -> dict[str, Estimate]:
    """Return `dimension` for each method in `orders`, validating and testing `data` once."""
    generator = as_seeded_rng(rng)
    as_choice(metric, "metric", METRICS)
    points, window, refusal = prepare_points(data, theiler, whiten, generator)
    if refusal:
        return {method: replace(refusal, method=method) for method in orders}
    estimates = run_estimators(points, orders, window, metric, generator)
    count = np.count_nonzero(np.diff(np.sort(hash_rows(points))) == 0)
    note = f"{count:,} rows duplicate others; only radii that hold many more pairs are used."
    notes = (note,) if count else ()
    return {name: _add_caveats(estimates[name], points.shape[1], notes) for name in estimates}


def _add_caveats(estimate: Estimate, coordinates: int, notes: tuple[str, ...]) -> Estimate:
    if estimate.interval and estimate.interval[1] >= coordinates:
        caveat = f"; the points may fill all {coordinates} of their coordinates, as noise does"
        estimate = replace(estimate, reason=estimate.reason + caveat)
    if estimate.floor:
        notes += (
            f"The slope is higher below the noise floor at r = {estimate.floor:.2g}. The cause is "
            "noise, rounding, or a direction of low variance, which whitening would include.",
        )
    return replace(estimate, notes=notes)


def prepare_points(
    data: ArrayLike, theiler: Theiler, whiten: bool, rng: np.random.Generator
) -> tuple[Floats, int, Estimate | None]:
    """Return the validated points, their Theiler window, and any refusal."""
    series = as_time_series(data, "points")
    points, is_automatic = series.values, isinstance(theiler, str) and theiler == "auto"
    window = 0 if is_automatic else as_count(theiler, 'theiler, if not "auto",', minimum=0)
    check_not_constant(points)
    if refusal := refuse_short_series(len(points), 2 * window):
        return points, window, refusal
    if as_flag(whiten, "whiten"):
        with use_serial_blas():
            points = whiten_points(normalise_magnitude(points)[0])
    series = replace(series, values=normalise_magnitude(points)[0])
    if is_automatic:
        timescales = estimate_timescales(series)
        window = timescales.theiler
        # Unordered rows may come in batches of any size.
        refusal = refuse_short_trajectories(series, timescales.decorrelation) if window else None
        refusal = refusal or refuse_slow_series(len(points), timescales.decorrelation)
    if (is_automatic or window) and not refusal:
        refusal = run_stationarity_tests(series, window, rng).to_refusal()
    return points, window, refusal and replace(refusal, reason=refusal.reason + _UNORDERED_HINT)
