"""Delay embedding: reconstruct a state from the current and past values of a series."""

from dataclasses import dataclass

import numpy as np

from .._core.formatting import format_count
from .._core.results import Result
from .._core.validation import Floats, Ints


@dataclass(frozen=True, repr=False)
class Embedding(Result):
    """A delay vector holds `lags` values, `delay` steps apart, of each of `channels` channels."""

    delay: int
    lags: int
    channels: int

    @property
    def span(self) -> int:
        """The steps between the oldest and the newest value of a delay vector."""
        return (self.lags - 1) * self.delay

    @property
    def width(self) -> int:
        """The embedding dimension."""
        return self.lags * self.channels

    def points(self, scores: Floats) -> Floats:
        """Return the delay vectors: row n is (s[t], s[t - delay], ...) at t = n + span."""
        scores = np.reshape(scores, (len(scores), -1))
        return self.gather_vectors(scores, np.arange(self.span, len(scores)))

    def gather_vectors(self, values: Floats, rows: Ints) -> Floats:
        """Return the delay vectors whose newest values are at `rows`."""
        lags = range(0, self.span + 1, self.delay)
        return np.hstack([values.take(rows - lag, axis=0) for lag in lags])

    def __str__(self) -> str:
        delay = f", with a delay of {format_count(self.delay, 'step')}" if self.lags > 1 else ""
        channels = format_count(self.channels, "channel")
        return f"{format_count(self.lags, 'lag')} of {channels}{delay}"
