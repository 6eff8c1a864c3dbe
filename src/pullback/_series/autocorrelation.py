"""The autocorrelation function, and the embedding delay and Theiler window derived from it."""

from dataclasses import dataclass, field

import numpy as np
from scipy import fft

from .._core.validation import Floats
from .time_series import TimeSeries

DELAY_CORRELATION = 0.65  # balances redundancy against folding in the delay embedding
DECORRELATION_LEVEL = 1 / np.e
THEILER_MULTIPLE = 4  # the Theiler window, in decorrelation times
MAX_CHANNELS = 32  # that contribute to the autocorrelation


@dataclass(frozen=True)
class Timescales:
    """The embedding delay and the decorrelation time, in steps.

    `decorrelation` is 1 for unordered rows. `autocorrelation` covers ten decorrelation times.
    """

    delay: int
    decorrelation: int
    autocorrelation: Floats = field(compare=False, repr=False)

    @property
    def theiler(self) -> int:
        return 0 if self.decorrelation == 1 else THEILER_MULTIPLE * self.decorrelation


def compute_autocorrelation(series: TimeSeries) -> Floats:
    """Return the normalised sum of the channels' autocovariances, about their overall means."""
    channels = np.argsort(-np.ptp(series.values, axis=0), kind="stable")[:MAX_CHANNELS]
    means = [series.values[:, channel].mean() for channel in channels]
    lags = np.arange(series.median_length)
    covariance, pair_counts = np.zeros(len(lags)), np.zeros(len(lags))
    for values in series.trajectories:
        size, lag_count = fft.next_fast_len(2 * len(values), real=True), min(len(values), len(lags))
        power = np.zeros(size // 2 + 1)
        for channel, mean in zip(channels, means, strict=True):
            power += np.abs(fft.rfft(values[:, channel] - mean, size)) ** 2
        covariance[:lag_count] += fft.irfft(power, size)[:lag_count]
        pair_counts[:lag_count] += len(values) - lags[:lag_count]
    # Compensate for the pairs lost at trajectory boundaries, which would look like decorrelation.
    covariance *= (series.row_count - lags) / pair_counts
    return covariance / (covariance[0] or 1)


def estimate_timescales(series: TimeSeries) -> Timescales:
    """Return the first lags at which the autocorrelation is below each level, or the last lag."""
    correlation = compute_autocorrelation(series)
    levels = DELAY_CORRELATION, DECORRELATION_LEVEL
    delay, decorrelation = (max(1, int(np.argmax(np.r_[correlation, 0] < x))) for x in levels)
    return Timescales(delay, decorrelation, correlation[: 10 * decorrelation + 1].copy())
