"""Detect a trend, and backtest whether a forecaster's prediction interval follows it."""

from dataclasses import dataclass

import numpy as np

from ..._core.validation import Floats

BLOCK_COUNT, MIN_BLOCK_ROWS = 8, 5
MAX_INVERSIONS = 2  # among the blocks: exchangeable ones have so few with probability 0.002
WINDOW_FRACTIONS = (1, 0.5, 0.25)  # of the rows, at the end: a trend may begin late, or reverse
BACKTEST_FRACTION, MAX_BACKTEST_STEPS = 0.2, 2000  # of the window
TOLERANCE = 0.01  # standard deviations of the series: smaller changes and errors are ignored
MIN_COVERAGE = 0.8
MAX_EXTRAPOLATED = 0.1  # of the backtest: more values beyond the earlier range are not outliers
TREND_ADVICE = (
    "remove the trend with the reader's detrend option, or forecast the differences; only "
    "an unbounded network with clip=False can extrapolate"
)


@dataclass(frozen=True, eq=False)
class Trend:
    """A monotonic change in the level or amplitude of `channels`, up to the series' last row."""

    channels: list[int]
    backtest_steps: int
    tolerances: Floats  # for each of the channels

    def measure_coverage(self, low: Floats, high: Floats, rows: Floats) -> float:
        """Return the lowest fraction of a trending channel's last `rows` that lie in an interval.

        Values beyond the earlier range also count separately, since the future holds more of them.
        """
        low, high, rows = (array[:, self.channels] for array in (low, high, rows))
        earlier, actual = np.split(rows, [-len(low)])
        inside = (low - self.tolerances <= actual) & (actual <= high + self.tolerances)
        inside &= np.isfinite(high - low)
        beyond = (actual < earlier.min(axis=0)) | (actual > earlier.max(axis=0))
        frequent = beyond.mean(axis=0) > MAX_EXTRAPOLATED
        extrapolated = (inside & beyond).sum(axis=0)[frequent] / beyond.sum(axis=0)[frequent]
        return float(min(inside.mean(axis=0).min(), extrapolated.min(initial=1)))

    def describe_channel(self) -> str:
        return f"channel {self.channels[0]} (counting from 0) has a trend"

    def describe_failure(self, coverage: float) -> str:
        return (
            f"{self.describe_channel()} that the network does not follow: in a backtest on the "
            f"last {self.backtest_steps:,} rows, its 95% prediction interval held {coverage:.0%} "
            f"of the values; {TREND_ADVICE}"
        )


def find_trend(values: Floats) -> Trend | None:
    """Apply the Mann-Kendall test to the means and standard deviations of blocks of rows."""
    sizes = np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    scaled = values / sizes  # Squares of the values themselves could overflow.
    tolerances = TOLERANCE * scaled.std(axis=0)
    earlier, later = np.triu_indices(BLOCK_COUNT, 1)
    for fraction in WINDOW_FRACTIONS:
        if (block_rows := int(fraction * len(values)) // BLOCK_COUNT) < MIN_BLOCK_ROWS:
            break
        blocks = scaled[-BLOCK_COUNT * block_rows :].reshape(BLOCK_COUNT, block_rows, -1)
        statistics = np.stack([blocks.mean(axis=1), blocks.std(axis=1)], axis=1)
        changes = statistics[later] - statistics[earlier]
        inversions = np.minimum((changes <= 0).sum(axis=0), (changes >= 0).sum(axis=0))
        trending = (inversions <= MAX_INVERSIONS) & (np.ptp(statistics, axis=0) > tolerances)
        if channels := np.flatnonzero(trending.any(axis=0)).tolist():
            steps = min(int(BACKTEST_FRACTION * BLOCK_COUNT * block_rows), MAX_BACKTEST_STEPS)
            return Trend(channels, steps, (tolerances * sizes)[channels])
    return None
