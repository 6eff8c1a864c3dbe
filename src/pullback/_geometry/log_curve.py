"""A scaling curve on logarithmic axes, and the sampling error of its slopes."""

import numpy as np

from .._core.validation import Floats
from .correlation_sum import CorrelationSum
from .mass_curve import MassCurve

type Curve = CorrelationSum | MassCurve

MIN_COUNT = 200
MIN_RADII = 5
MIN_DUPLICATE_RATIO = 30  # a usable radius holds this many times the duplicate pairs
MAX_OVERHANG = 0.7  # in log C, of a fixed range beyond the ends of the curve


class LogCurve:
    """The usable part of a curve, as x = log r and y = log C."""

    def __init__(self, curve: Curve) -> None:
        self.counts: np.ndarray
        self.influence: Floats | None  # of each block of time on each y
        if isinstance(curve, MassCurve):
            self.x, self.y = np.log(curve.radii), np.log(curve.values)
            self.counts, self.influence = curve.counts, curve.influence
            return
        radii, rows = np.unique(curve.radii, return_index=True)
        counts, blocks = curve.counts[rows], curve.block_counts
        # In the curve of an estimate, the first radius counts the duplicates.
        duplicates = counts[0] if blocks is not None or radii[0] == 0 else 0
        usable = counts >= max(MIN_COUNT, MIN_DUPLICATE_RATIO * duplicates)
        usable &= (radii > 0) & (counts < curve.pairs)
        self.counts = counts[usable]
        self.x, self.y = np.log(radii[usable]), np.log(self.counts / max(curve.pairs, 1))
        # Doubled, since a block supplies both centres and neighbours (Hoeffding 1948).
        self.influence = None if blocks is None else 2 * blocks[:, rows[usable]] / self.counts

    def locate_range(self, sums: tuple[float, float]) -> Floats:
        """Return one row of the fractional indices at which C equals `sums`, or else no row."""
        low, high = np.log(sums)
        y = self.y
        if len(y) < MIN_RADII or low < y[0] - MAX_OVERHANG or high > y[-1] + MAX_OVERHANG:
            return np.empty((0, 2))
        bounds = np.interp([low, high], y, np.arange(len(y)))[None]
        return bounds if bounds[0, 1] - bounds[0, 0] >= 1 else bounds[:0]

    def compute_slope_influence(self, weights: Floats) -> Floats:
        """Return the influence of each block of time on the slope `weights @ y`.

        Without blocks, pairs are assumed independent, and each shell between radii is a block.
        """
        if self.influence is not None:
            return weights @ self.influence.T
        tail_sums = np.cumsum((weights / self.counts)[..., ::-1], axis=-1)[..., ::-1]
        return tail_sums * np.sqrt(np.diff(self.counts, prepend=0))
