"""The public tests and estimates of a series: an array, a table, or a list of trajectories."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.validation import Floats, Seed, as_count, as_generator, as_seeded_rng
from .._geometry.acceptance import refuse_short_series
from .._geometry.estimate import Estimate
from .._geometry.estimation import resolve_order
from .._inputs.validation import as_even_recording
from .._parallel.threads import use_serial_blas
from .._series.standardised_series import StandardisedSeries, standardise_series
from .._series_analysis import series_dimension as analysis
from .._series_analysis import surrogate_test as surrogate_data
from .._series_analysis.embedding_selection import Unfolding, select_embedding
from .._series_analysis.homogeneity import refuse_short_trajectories
from .._series_analysis.periodicity import Periodicity, detect_periodicity
from .._series_analysis.rosenstein import Exponent, estimate_invariants
from .._series_analysis.stationarity import DriftTest
from .._series_analysis.surrogate_test import SurrogateTest, run_surrogate_test


def series_dimension(
    series: Any, *, method: str = "correlation", q: float | None = None, rng: Seed = None
) -> Estimate:
    """Estimate the dimension of the attractor that a series observes, by delay embedding.

    The channels are standardised, and the estimate is from the first embedding with over 2 D
    coordinates whose slope the next one repeats. A nonstationary series is refused. So is noise: a
    slope that never saturates, or a series that is no more predictable than its surrogates.

    Parameters
    ----------
    series : array-like, shape (rows,) or (rows, channels), Recording, or list of these
        A list holds trajectories of one system, which are refused if they cover different sets.
    method : str
        As for `dimension`.
    q : float, optional
        As for `dimension`.
    rng : int or numpy.random.Generator, optional
        The default is seed 0.

    Returns
    -------
    Estimate
        Its `tests` holds the evidence.

    References
    ----------
    Takens (1981); Sauer et al. (1991); Grassberger and Procaccia (1983).

    Examples
    --------
    >>> x = pb.trajectory(pb.catalog.henon(), 3000, rng=0)[:, 0]
    >>> round(pb.series_dimension(x).value, 1)
    1.2
    """
    order, generator = resolve_order(method, q), as_seeded_rng(rng)
    prepared = _prepare_series(series)
    base = analysis.estimate_series_dimension(prepared, generator)
    return analysis.estimate_by_methods(prepared, base, {method: order}, as_seeded_rng(rng))[method]


def largest_exponent(series: Any, *, dt: float | None = None, rng: Seed = None) -> Exponent:
    """Estimate the largest Lyapunov exponent of a series by Rosenstein's method.

    It is the slope of the mean log distance between nearest neighbours against time, with
    distances taken transverse to the flow. Noise and nonstationary series are refused, since their
    neighbours diverge too. A periodic or quasi-periodic series has exponent 0.

    Parameters
    ----------
    series : array-like, shape (rows,) or (rows, channels), Recording, or list of these
    dt : float, optional
        The time between rows, which overrides that of `series`.
    rng : int or numpy.random.Generator, optional
        The default is seed 0.

    Returns
    -------
    Exponent
        Per unit of time if the time step is known, and otherwise per step.

    References
    ----------
    Rosenstein, Collins and De Luca (1993).

    Examples
    --------
    >>> x = pb.trajectory(pb.catalog.henon(), 3000, rng=0)[:, 0]
    >>> round(pb.largest_exponent(x).value, 1)
    0.4
    """
    prepared = _prepare_series(series, dt)
    return estimate_invariants(prepared, prepared.dt, rng)[1]


def choose_embedding(series: Any, *, rng: Seed = None) -> Unfolding:
    """Select the delay and the embedding dimension at which the correlation dimension saturates.

    Parameters
    ----------
    series : array-like, shape (rows,) or (rows, channels), Recording, or list of these
    rng : int or numpy.random.Generator, optional
        The default is seed 0.

    Returns
    -------
    Unfolding

    References
    ----------
    Takens (1981); Sauer et al. (1991).

    Examples
    --------
    >>> x = pb.trajectory(pb.catalog.henon(), 3000, rng=0)[:, 0]
    >>> pb.choose_embedding(x).delay
    1
    """
    standardised = _prepare_embeddable_series(series)
    with use_serial_blas():
        selection = select_embedding(standardised, as_seeded_rng(rng))[1]
    return replace(selection, notes=standardised.notes)


def drift_test(series: Any, *, rng: Seed = None) -> DriftTest:
    """Test whether a series is nonstationary.

    It is if it spans under 50 decorrelation times, if its nearest neighbours are close in time, or
    if its trajectories cover different sets.

    Parameters
    ----------
    series : array-like, shape (rows,) or (rows, channels), Recording, or list of these
    rng : int or numpy.random.Generator, optional
        The default is seed 0.

    Returns
    -------
    DriftTest

    References
    ----------
    Kennel (1997).

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=2000)
    >>> pb.drift_test(noise).drifts, pb.drift_test(noise.cumsum()).drifts
    (False, True)
    """
    prepared = _prepare_series(series)
    refusal = analysis.refuse_untestable_series(prepared)
    if not refusal:
        return replace(analysis.run_drift_test(prepared, as_seeded_rng(rng)), notes=prepared.notes)
    if refusal.status != "nonstationary":
        raise InputError(f"series cannot be tested for stationarity: {refusal.reason}")
    return DriftTest(True, refusal.reason, notes=prepared.notes)


def surrogate_test(series: Any, *, surrogates: int = 19, rng: Seed = None) -> SurrogateTest:
    """Test whether nearest neighbours predict a series better than its IAAFT surrogates.

    Parameters
    ----------
    series : array-like, shape (rows,) or (rows, channels), Recording, or list of these
    surrogates : int
        The number of surrogates, up to 10,000. The smallest p-value is 1 / (surrogates + 1).
    rng : int or numpy.random.Generator, optional
        The default is seed 0.

    Returns
    -------
    SurrogateTest

    References
    ----------
    Theiler et al. (1992); Schreiber and Schmitz (1996).

    Examples
    --------
    >>> test = pb.surrogate_test(pb.trajectory(pb.catalog.henon(), 1000, rng=0)[:, 0])
    >>> test.verdict, test.p_value
    ('deterministic', 0.05)
    """
    prepared = _prepare_embeddable_series(series)
    count = as_count(surrogates, "surrogates", maximum=10_000)
    embedding = analysis.make_default_embedding(prepared)
    test = run_surrogate_test(prepared, embedding, count, as_seeded_rng(rng))
    return replace(test, notes=prepared.notes)


def surrogate(series: Any, *, rng: Seed = None) -> Floats | list[Floats]:
    """Generate an IAAFT surrogate: a random permutation of a series that keeps its spectrum.

    Parameters
    ----------
    series : array-like, shape (rows,) or (rows, channels), Recording, or list of these
        A table's time column is left out.
    rng : int or numpy.random.Generator, optional
        The default is fresh entropy.

    Returns
    -------
    ndarray or list of ndarray
        In the shape of `series`; for multiple trajectories, a surrogate of each.

    References
    ----------
    Schreiber and Schmitz (1996); Prichard and Theiler (1994).

    Examples
    --------
    >>> x = np.sin(np.arange(500) / 7)
    >>> np.array_equal(np.sort(pb.surrogate(x, rng=0)), np.sort(x))
    True
    """
    recording, generator = as_even_recording(series), as_generator(rng)
    draws = [surrogate_data.generate_iaaft_surrogate(x, generator) for x in recording.trajectories]
    is_multiple = len(draws) > 1
    if np.ndim(series[0] if is_multiple and isinstance(series, list | tuple) else series) == 1:
        draws = [values[:, 0] for values in draws]
    return draws if is_multiple else draws[0]


def periodicity(series: Any, *, rng: Seed = None) -> Periodicity:
    """Test whether a series is periodic, or quasi-periodic with up to three periods, plus noise.

    Sharp spectral peaks must hold 80% of the variance, be integer combinations of the fundamental
    frequencies, and leave a residual that is only noise.

    Parameters
    ----------
    series : array-like, shape (rows,) or (rows, channels), Recording, or list of these
    rng : int or numpy.random.Generator, optional
        The default is seed 0.

    Returns
    -------
    Periodicity

    References
    ----------
    Theiler et al. (1992), for the test of the residual.

    Examples
    --------
    >>> result = pb.periodicity(np.sin(2 * np.pi * np.arange(2000) / 37.3))
    >>> result.kind, round(result.periods[0], 1)
    ('periodic', 37.3)
    """
    prepared = _prepare_series(series)
    if refusal := refuse_short_series(prepared.row_count) or refuse_short_trajectories(prepared, 1):
        raise InputError(f"series cannot be tested for periodicity: {refusal.reason}")
    with use_serial_blas():
        return replace(detect_periodicity(prepared, as_seeded_rng(rng)), notes=prepared.notes)


def _prepare_series(series: Any, dt: float | None = None) -> StandardisedSeries:
    recording = as_even_recording(series, dt)
    standardised = standardise_series(recording)
    return replace(standardised, notes=recording.notes + standardised.notes)


def _prepare_embeddable_series(series: Any) -> StandardisedSeries:
    standardised = _prepare_series(series)
    if refusal := analysis.refuse_untestable_series(standardised):
        raise InputError(f"series cannot be embedded: {refusal.reason}")
    return standardised
