"""Preprocess a series into the coordinates in which its geometry is measured."""

from dataclasses import dataclass

import numpy as np

from .._core.errors import InputError
from .._core.formatting import format_count
from .._core.validation import Floats
from .._parallel.threads import use_serial_blas
from .autocorrelation import Timescales, estimate_timescales
from .delay_embedding import Embedding
from .inactive_channels import find_inactive_channels
from .outliers import clip_outliers
from .pca import MAX_COMPONENTS, fit_principal_components
from .sampling import sample_rows
from .standardisation import Standardiser
from .time_series import TimeSeries

PCA_SAMPLE_ROWS = 4000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StandardisedSeries(TimeSeries):
    """The z-scores of the active `channels` of a series, with their time scales.

    With over MAX_COMPONENTS channels, `values` holds the leading principal components, at a mean
    variance of 1: a projection preserves any dimension below its own (Sauer and Yorke 1997).
    """

    channels: tuple[int, ...]
    means: Floats
    standard_deviations: Floats
    timescales: Timescales
    notes: tuple[str, ...]

    def make_embedding(self, lags: int, delay: int | None = None) -> Embedding:
        return Embedding(delay or self.timescales.delay, lags, self.values.shape[1])

    def embed_trajectories(self, embedding: Embedding) -> TimeSeries:
        """Return the delay vectors. A trajectory no longer than the span becomes empty."""
        points = embedding.gather_vectors(self.values, self.find_interior_rows(embedding.span))
        lengths = np.maximum(self.lengths - embedding.span, 0)
        return TimeSeries(points, starts=tuple((np.cumsum(lengths) - lengths).tolist()))

    def get_theiler_window(self, embedding: Embedding) -> int:
        """Return the window in steps. Delay vectors that overlap in time are correlated too."""
        return self.timescales.theiler + embedding.span

    def count_lags(self, embedding_dimension: int) -> int:
        """Return the minimum number of lags that gives `embedding_dimension` coordinates."""
        return -(-embedding_dimension // self.values.shape[1])


def standardise_series(series: TimeSeries) -> StandardisedSeries:
    """Clip outliers, drop inactive channels, and standardise all trajectories together."""
    values, outlier_rows = clip_outliers(series.values)
    inactive = find_inactive_channels(values)
    channels = tuple(column for column in range(values.shape[1]) if column not in inactive)
    if not channels:
        raise InputError(f"series must vary, but all {len(values):,} rows are constant")
    notes = [f"Channel {k} (counting from 0) is left out: {inactive[k]}." for k in sorted(inactive)]
    if len(outlier_rows):
        notes.append(
            f"Outliers in {format_count(len(outlier_rows), 'row')}, first in row "
            f"{outlier_rows[0]:,} (counting from 0), are clipped to the range of the other rows "
            "to measure the geometry."
        )
    standardiser, values = Standardiser.fit_transform(values[:, channels])
    if len(channels) > MAX_COMPONENTS:
        with use_serial_blas():
            # Include each channel's extreme: a sample could miss every pulse of a sparse channel.
            extremes = np.abs(values).argmax(axis=0)
            rows = np.union1d(sample_rows(len(values), PCA_SAMPLE_ROWS), extremes)
            values = fit_principal_components(values[rows]).project_points(values)
        values /= np.sqrt(values.var(axis=0).mean())
        notes.append(f"The channels are reduced to {values.shape[1]} principal components.")
    scores = TimeSeries(values, dt=series.dt, starts=series.starts)
    fields, timescales = vars(scores) | vars(standardiser), estimate_timescales(scores)
    return StandardisedSeries(**fields, channels=channels, timescales=timescales, notes=(*notes,))
