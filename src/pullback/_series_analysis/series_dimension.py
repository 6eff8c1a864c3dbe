"""The dimension of the attractor that a series observes, with the tests that it must pass."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from .._core.progress import report_stage
from .._core.results import Result
from .._core.validation import Ints
from .._geometry.acceptance import refuse_short_series
from .._geometry.estimate import Estimate
from .._geometry.estimation import run_estimators
from .._parallel.threads import use_serial_blas
from .._series.delay_embedding import Embedding
from .._series.standardised_series import StandardisedSeries
from .embedding_selection import Unfolding, refuse_long_embedding, select_embedding
from .homogeneity import refuse_overlaps, refuse_short_trajectories, run_stationarity_tests
from .periodicity import Periodicity, detect_periodicity
from .source_separation import add_dither, group_channels, select_channels, separate_sources
from .stationarity import DriftTest, refuse_slow_series
from .surrogate_test import MAX_REGULAR_ERROR, SurrogateTest, run_surrogate_test

DEFAULT_EMBEDDING_DIMENSION = 6
SCREENING_SURROGATES = 2  # enough to detect a series that is far more predictable than noise
CYCLE_DIMENSIONS = (0.85, 1.3)  # of a closed curve; Gaussian noise has a dimension of at least 2


@dataclass(frozen=True, eq=False, repr=False)
class SeriesTests(Result):
    """The tests behind an estimate from a series. Those that were not needed are None."""

    periodicity: Periodicity | None = None
    drift: DriftTest | None = None
    unfolding: Unfolding | None = None
    surrogates: SurrogateTest | None = None

    def __str__(self) -> str:
        return "; ".join(str(test) for test in vars(self).values() if test)


def estimate_series_dimension(series: StandardisedSeries, rng: Generator) -> Estimate:
    """Return the correlation dimension in an automatically selected delay embedding."""
    with report_stage("Estimating the dimension"), use_serial_blas():
        refusal = refuse_short_series(series.row_count)
        refusal = refusal or refuse_short_trajectories(series, series.timescales.decorrelation)
        return replace(refusal or _test_and_estimate(series, rng), notes=series.notes)


def estimate_by_methods(
    series: StandardisedSeries, base: Estimate, orders: dict[str, float], rng: Generator
) -> dict[str, Estimate]:
    """Return each method's estimate in the embedding of the correlation dimension `base`."""
    estimates = {method: replace(base, method=method) for method in orders}
    others = {method: q for method, q in orders.items() if method != base.method}
    if others and base.value and (embedding := base.embedding):
        points = series.embed_trajectories(embedding).values
        theiler = series.get_theiler_window(embedding)
        for key, other in run_estimators(points, others, theiler, "euclidean", rng).items():
            estimates[key] = replace(other, embedding=embedding, notes=base.notes, tests=base.tests)
    return estimates


def make_default_embedding(series: StandardisedSeries) -> Embedding:
    """Return the embedding that tests use where none has been selected."""
    return series.make_embedding(series.count_lags(DEFAULT_EMBEDDING_DIMENSION))


def refuse_untestable_series(series: StandardisedSeries) -> Estimate | None:
    """Return a refusal if `series` is too short, or too slow, for nearest-neighbour tests."""
    return (
        refuse_short_series(series.row_count)
        or refuse_short_trajectories(series, series.timescales.decorrelation)
        or refuse_slow_series(series.row_count, series.timescales.decorrelation)
        or refuse_long_embedding(series, make_default_embedding(series))
    )


def run_drift_test(series: StandardisedSeries, rng: Generator) -> DriftTest:
    embedding = make_default_embedding(series)
    theiler = series.get_theiler_window(embedding)
    return run_stationarity_tests(series.embed_trajectories(embedding), theiler, rng)


def _test_and_estimate(series: StandardisedSeries, rng: Generator) -> Estimate:
    periodicity = detect_periodicity(series, rng.spawn(1)[0])
    is_periodic, tests = bool(periodicity.periods), SeriesTests(periodicity)
    estimate = refuse_untestable_series(series)
    if series.has_multiple_trajectories and not is_periodic:
        estimate = refuse_overlaps(series) or estimate
    if not estimate and not is_periodic:  # A torus that fills slowly would look nonstationary.
        drift = run_drift_test(series, rng)
        tests, estimate = replace(tests, drift=drift), drift.to_refusal()
    if not estimate:
        estimate, selection = select_embedding(series, rng)
        tests = replace(tests, unfolding=selection)
    if is_periodic:
        estimate = _reconcile_with_periods(estimate, periodicity)
    elif estimate.value and estimate.embedding:
        test = run_surrogate_test(series, estimate.embedding, SCREENING_SURROGATES, rng)
        tests = replace(tests, surrogates=test)
        estimate = _reject_mixture(_reject_noise(estimate, test, series), series, rng)
    return replace(estimate, tests=tests)


def _reject_noise(estimate: Estimate, test: SurrogateTest, series: StandardisedSeries) -> Estimate:
    assert estimate.value
    is_cycle = CYCLE_DIMENSIONS[0] < estimate.value < CYCLE_DIMENSIONS[1]
    if is_cycle and test.errors[0] < MAX_REGULAR_ERROR:
        return estimate
    evidence = f"its slope is {estimate.value:.1f}, but {test.reason}"
    if test.verdict == "noise":
        return estimate.refused("noise", f"it behaves as noise: {evidence}")
    if test.verdict == "regular" and series.has_multiple_trajectories:
        cause = "the trajectories are too short to distinguish it from narrow-band noise"
        return estimate.refused("too_few_points", f"{cause}: {evidence}, the longest horizon")
    return estimate


def _reject_mixture(estimate: Estimate, series: StandardisedSeries, rng: Generator) -> Estimate:
    """Dimensions of unrelated sources add, but one delay and one scale may not resolve them all."""
    if not estimate.interval or series.values.shape[1] == 1:
        return estimate
    groups = group_channels(series) if len(series.channels) == series.values.shape[1] else []
    if len(groups) > 1:
        values = _estimate_groups(series, groups, rng)
        names = " and ".join(str([series.channels[k] for k in group]) for group in groups)
        cause = f"channels {names} (counting from 0) come from unrelated sources"
    else:
        sources = separate_sources(series)
        groups = group_channels(add_dither(sources))
        values = _estimate_groups(sources, groups, rng) if len(groups) > 1 else []
        values = values if np.count_nonzero(values) > 1 else []  # One source with noise is valid.
        cause = "the channels are mixtures of unrelated sources"
    if sum(values) <= estimate.interval[1]:
        return estimate
    reason = (
        f"{cause}, whose dimensions add to {'' if all(values) else 'over '}{sum(values):.1f}; "
        f"their joint slope is only {estimate.value:.1f}, so measure each source separately"
    )
    return estimate.refused("no_scaling_region", reason)


def _estimate_groups(series: StandardisedSeries, groups: list[Ints], rng: Generator) -> list[float]:
    """Return the dimension of each group of columns, or 0 where it is refused."""
    parts = (select_channels(series, group) for group in groups)
    return [(refuse_untestable_series(x) or select_embedding(x, rng)[0]).value or 0 for x in parts]


def _reconcile_with_periods(estimate: Estimate, periodicity: Periodicity) -> Estimate:
    """Accept a slope only if it agrees with the number of periods, which is the dimension."""
    count = len(periodicity.periods)
    if estimate.value and estimate.interval and abs(estimate.value - count) < 0.15 * count:
        interval = min(estimate.interval[0], count), max(estimate.interval[1], count)
        return replace(estimate, interval=interval, reason=f"{periodicity}; {estimate.reason}")
    shape = "a closed curve" if count == 1 else "a torus"
    reason = (
        f"{periodicity}, so it traces {shape} of dimension {count}; its samples cover that too "
        "unevenly, or too noisily, for the correlation sum to confirm it"
    )
    return estimate.refused("no_scaling_region", reason)
