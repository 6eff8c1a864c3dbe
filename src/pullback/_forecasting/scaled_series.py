"""A time series with the scale of its forecast errors, and operations on spans of its rows."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from .._core.validation import Floats
from .._series.inactive_channels import find_inactive_channels
from .._series.standardisation import Standardiser
from .._series.time_series import TimeSeries


class ScaledSeries(TimeSeries):
    """A `TimeSeries` in its own units, which caches the statistics that normalise errors."""

    @cached_property
    def scales(self) -> Floats:
        """Each channel's standard deviation, or 1 for a constant channel."""
        return Standardiser.fit(self.values).standard_deviations

    @cached_property
    def active_channels(self) -> list[int]:
        """The channels that are neither constant nor only noise. Only their errors are scored."""
        inactive = find_inactive_channels(self.values)
        return [channel for channel in range(self.values.shape[1]) if channel not in inactive]

    def compute_errors(self, forecast: Floats, actual: Floats) -> Floats:
        """Return the root mean square error over the active channels, in standard deviations."""
        with np.errstate(over="ignore", invalid="ignore"):
            errors = ((forecast - actual) / self.scales)[..., self.active_channels]
            return np.sqrt((errors**2).mean(axis=-1))


def partition_spans(spans: Sequence[range], count: int) -> list[list[range]]:
    """Partition the rows of `spans` into `count` consecutive groups of equal size."""
    edges = np.linspace(0, sum(map(len, spans)), count + 1).astype(int).tolist()
    return [slice_spans(spans, slice(*pair)) for pair in pairwise(edges)]


def slice_spans(spans: Sequence[range], selection: slice) -> list[range]:
    """Apply `selection` to the concatenated rows of `spans`."""
    *offsets, total = accumulate(map(len, spans), initial=0)
    start, stop, _ = selection.indices(total)
    pairs = zip(spans, offsets, strict=True)
    sliced = (span[max(start - offset, 0) : max(stop - offset, 0)] for span, offset in pairs)
    return [span for span in sliced if span]
