"""The result of `pullback dimension`: the dimension and largest exponent of a recording."""

from dataclasses import dataclass
from typing import Any

from numpy.random import default_rng

from .._core.results import JSON_HEADER, to_json_data
from .._geometry.estimate import Estimate
from .._geometry.estimation import resolve_order
from .._geometry.registry import ESTIMATORS
from .._inputs.provenance import build_provenance, summarise_input
from .._io.recording import Recording
from .._series.standardised_series import standardise_series
from .._series_analysis.point_dimension import Theiler, estimate_point_dimensions
from .._series_analysis.rosenstein import Exponent, estimate_invariants
from .._series_analysis.series_dimension import estimate_by_methods


@dataclass(frozen=True, eq=False)
class DimensionReport:
    """`estimates` has each requested method; the first is the primary `estimate`."""

    estimates: dict[str, Estimate]
    exponent: Exponent
    document: dict[str, Any]

    @property
    def estimate(self) -> Estimate:
        return next(iter(self.estimates.values()))


def build_dimension_report(
    recording: Recording,
    points: bool,
    method: str,
    q: float | None,
    theiler: int | None,
    whiten: bool,
    seed: int,
) -> DimensionReport:
    """Measure the rows as `points`, or as a series.

    `method="all"` runs every estimator; those that take an order run only if `q` is given.
    """
    requested = {method: q}
    if method == "all":
        requested = {name: None for name in ESTIMATORS if not ESTIMATORS[name].takes_order}
        requested |= {name: q for name in ESTIMATORS if name not in requested and q is not None}
    orders = {name: resolve_order(name, order) for name, order in requested.items()}
    if points:
        window: Theiler = "auto" if theiler is None else theiler
        estimates = estimate_point_dimensions(recording, orders, window, "euclidean", whiten, seed)
        exponent = Exponent("skipped", "the rows were taken as points", method="parting")
    else:
        series = standardise_series(recording)
        dimension, exponent = estimate_invariants(series, series.dt, seed)
        estimates = estimate_by_methods(series, dimension, orders, default_rng(seed))
    options = {"points": points, "method": method, "q": q, "theiler": theiler, "whiten": whiten}
    document = {
        "dimension": next(iter(estimates.values())),
        "methods": estimates,
        "largest_exponent": exponent,
        "input": summarise_input(recording),
        "provenance": build_provenance(recording, seed, **options),
    }
    return DimensionReport(estimates, exponent, JSON_HEADER | to_json_data(document))
