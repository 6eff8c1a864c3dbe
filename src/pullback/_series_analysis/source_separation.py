"""Detect channels that come from unrelated sources, and separate linear mixtures."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._core.validation import Ints
from .._series.autocorrelation import estimate_timescales
from .._series.pca import fit_principal_components
from .._series.sampling import sample_rows
from .._series.standardised_series import StandardisedSeries
from .neighbour_prediction import compute_semivariances, find_neighbour_pairs

LAG_COUNT, QUERY_COUNT, MAX_ROWS = 5, 1000, 20_000
MAX_RELATED_ERROR = 0.7  # the squared cross-prediction error, relative to that of a random row
MAX_SOURCES, MIN_AMPLITUDE = 4, 0.1  # relative to the first principal component
DITHER = 0.1  # in standard deviations: more than the crosstalk that separation leaves


def select_channels(series: StandardisedSeries, columns: Ints) -> StandardisedSeries:
    """Return these `columns` of `series`, with their own time scales."""
    subset = replace(series, values=np.ascontiguousarray(series.values[:, columns]))
    return replace(subset, timescales=estimate_timescales(subset))


def separate_sources(series: StandardisedSeries) -> StandardisedSeries:
    """Return the combinations that are uncorrelated at lag 0 and at the delay (Tong et al. 1991).

    If the channels are sums of sources with different autocorrelations, these are the sources.
    """
    sample = series.values[sample_rows(series.row_count, MAX_ROWS)]
    values = fit_principal_components(sample, MAX_SOURCES).project_points(series.values)
    deviations = values.std(axis=0)
    values = (values / deviations)[:, deviations >= MIN_AMPLITUDE * deviations[0]]
    rows = series.find_interior_rows(series.timescales.delay)
    increments = values[rows] - values[rows - series.timescales.delay]
    return replace(series, values=values @ np.linalg.eigh(increments.T @ increments)[1])


def add_dither(sources: StandardisedSeries) -> StandardisedSeries:
    """Mask the crosstalk, from which close neighbours in one source would predict another."""
    noise = np.random.default_rng(0).uniform(-DITHER, DITHER, sources.values.shape)
    return replace(sources, values=sources.values + noise)


def group_channels(series: StandardisedSeries) -> list[Ints]:
    """Partition the columns into groups of which none predicts another.

    One channel's delay vectors determine the other channels of its system, up to symmetry (Takens
    1981).
    """
    count = series.values.shape[1]
    is_related, labels = np.eye(count, dtype=bool), np.arange(count, dtype=np.int32)
    for column in range(count):
        if not labels.any():
            break
        channel = select_channels(series, np.array([column]))
        embedding = channel.make_embedding(LAG_COUNT)
        rows = series.find_interior_rows(embedding.span)
        stride = 1 + len(rows) // MAX_ROWS
        if len(rows := rows[::stride]) < QUERY_COUNT / 4:
            return [np.arange(count)]
        points = embedding.gather_vectors(channel.values, rows)
        theiler = channel.get_theiler_window(embedding) // stride
        pairs = find_neighbour_pairs(points, theiler, queries=QUERY_COUNT)
        errors = compute_semivariances(series.values[rows], pairs).mean(axis=0)
        is_related[column] |= errors < MAX_RELATED_ERROR
        labels = connected_components(is_related, directed=False)[1]
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
