"""Takens' maximum-likelihood estimator of the correlation dimension."""

from dataclasses import replace

import numpy as np

from .estimate import Estimate
from .log_curve import LogCurve


def apply_takens_estimator(estimate: Estimate, _order: float) -> Estimate:
    """Return D = (C(r1) - C(r0)) / integral of C(r) / r over the scaling region (Takens 1985).

    It assumes a pure power law, so its interval also covers that of the corrected slope.
    """
    if not (estimate.interval and estimate.value and estimate.fit and estimate.curve):
        return estimate
    log, (low, high) = LogCurve(estimate.curve), estimate.fit.radii
    x = np.log(np.geomspace(low, high, 2000))
    sums = np.exp(np.interp(x, log.x, log.y))
    value = float((sums[-1] - sums[0]) / np.trapezoid(sums, x))
    bounds = [*estimate.interval, *np.add(estimate.interval, value - estimate.value).tolist()]
    interval = min(bounds), max(bounds)
    reason = f"the maximum-likelihood power law for distances from {low:.3g} to {high:.3g}"
    return replace(estimate, value=value, interval=interval, reason=reason, model=None)
