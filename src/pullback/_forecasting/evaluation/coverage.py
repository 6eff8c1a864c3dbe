"""Measure and calibrate the coverage of the prediction interval."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..._core.statistics import compute_t_critical
from ..._core.validation import Floats
from ..._parallel.threads import allow_threads, map_parallel
from ..._systems.simulation.traits import get_traits
from ..models.closed_loop import ClosedLoop
from ..models.prediction_intervals import Coverage, compute_interval_bounds
from ..valid_time import ForecastOrigins

ENSEMBLE_SIZE, ORIGIN_COUNT = 64, 20
MIN_SAMPLE_SIZE = 4  # origins that are treated as independent
RESIDUAL_SCALES = (1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 30.0, 100.0)
LENGTH_FRACTIONS = (0.25, 0.5, 0.75, 1.0)  # of the longest forecast whose coverage is measured
TARGET_COVERAGE = 0.93


def measure_coverage(
    loops: Sequence[ClosedLoop], residuals: Floats, origins: ForecastOrigins, x: Floats, steps: int
) -> Coverage:
    """Measure it on the active channels, with one loop and one state in `x` for each origin."""
    steps = min(steps, int(origins.max_steps.max()))
    # On noise-free data the coverage is 100% at short lead times, and 95% at long ones.
    lengths = [math.ceil(fraction * steps) for fraction in LENGTH_FRACTIONS]

    def measure_origin(k: int) -> list[float]:
        count = min(steps, int(origins.max_steps[k]))
        low, high = compute_interval_bounds(loops[k], x[k], residuals, count, ENSEMBLE_SIZE, k)
        actual = origins.get_actual_values(np.array([k]), range(count))[:, 0]
        is_covered = ((low <= actual) & (actual <= high))[:, origins.series.active_channels]
        return [float(is_covered[:length].mean()) for length in lengths]

    indices = range(0, len(x), max(len(x) // ORIGIN_COUNT, 1))
    with allow_threads(get_traits(loops[0]).threaded):
        coverages = np.array(list(map_parallel(measure_origin, indices))).T
    compute_interval = partial(_compute_confidence_interval, int(np.ptp(origins.rows)))
    lows, highs = zip(*map(compute_interval, coverages, lengths, strict=True), strict=True)
    return Coverage(float(coverages[-1].mean()), (min(lows), max(highs)), steps)


def _compute_confidence_interval(span: int, coverages: Floats, steps: int) -> tuple[float, float]:
    """Return the 95% interval of the mean of `coverages`, from origins that cover `span` rows."""
    # Overlapping forecasts can fail independently: on noise-free data the first steps decide.
    effective = max(span / steps + 1, min(_estimate_sample_size(coverages), len(coverages) / 2))
    size = int(max(min(max(effective, MIN_SAMPLE_SIZE), len(coverages)), 2))
    mean = float(coverages.mean())
    half_width = float(compute_t_critical(size - 1) * coverages.std() / np.sqrt(size - 1))
    # Allow for one unobserved forecast with a coverage of 0, or of 1.
    return max(mean - half_width - mean / size, 0), min(mean + half_width + (1 - mean) / size, 1)


def _estimate_sample_size(values: Floats) -> float:
    """Return the effective sample size of `values` under a first-order autoregression."""
    x = values - values.mean()
    # The term 3 / n corrects the small-sample bias of the autocorrelation.
    correlation = min(float(x[1:] @ x[:-1] / (x @ x)) + 3 / len(x), 1) if x.any() else 1
    return float(len(x) * (1 - correlation) / (1 + correlation))


def calibrate_residuals(
    loop: ClosedLoop, residuals: Floats, origins: ForecastOrigins, x: Floats, steps: int
) -> Floats:
    """Return the least multiple of `residuals` that reaches `TARGET_COVERAGE`, or else them."""
    loops = [loop] * len(x)
    for scale in RESIDUAL_SCALES:
        if measure_coverage(loops, scale * residuals, origins, x, steps).share >= TARGET_COVERAGE:
            return scale * residuals
    return residuals
