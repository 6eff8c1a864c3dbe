"""Decide whether timestamps have a steady rate.

`breaks` marks the steps that do not count: gaps, and the boundaries between runs.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._core.validation import Floats
from ..table import Mask

# In steps.
EXACT_TOLERANCE = 0.05  # from the even grid, below which jitter is not reported
STEP_TOLERANCE = 0.35  # in each step, within which no row can be missing
SHIFT_TOLERANCE = 0.3  # in the moving average of the residuals; a missing row gives 0.5 or more
MAX_JITTER = 1.5
MAX_DRIFT = 0.005  # per row
MIN_JITTER_ROWS = 16


class Step(NamedTuple):
    value: float
    jitter: float = 0.0  # the largest distance from the even grid, in steps; 0 if it is negligible


def estimate_step(times: Floats, breaks: Mask | None = None) -> Step | None:
    """The step, if the timestamps increase at a steady rate and no row is missing."""
    starts = np.append(0, [] if breaks is None else np.flatnonzero(breaks) + 1).astype(int)
    lengths = np.diff(starts, append=len(times))
    first, last = times[starts[lengths.argmax()] + np.array([0, count := lengths.max() - 1])]
    if not 0 < (step := (last - first) / max(count, 1)) < np.inf:
        return None
    lags = np.arange(len(times), dtype=np.float64)
    np.subtract(np.multiply(lags, step, out=lags), times, out=lags)
    extremes = np.array([np.minimum.reduceat(lags, starts), np.maximum.reduceat(lags, starts)])
    if (deviation := np.abs(extremes - lags[starts]).max()) <= EXACT_TOLERANCE * step:
        return Step(_round_step(step, 2 * max(deviation, np.spacing(abs(last))) / count))
    steps = np.diff(times) if breaks is None else np.diff(times)[~breaks]
    segments = np.repeat(np.arange(len(starts)), lengths)
    return _fit_jittered_step(times, steps, segments) if steps.min() >= 0 else None


def find_gaps(times: Floats, breaks: Mask) -> tuple[Step | None, Mask]:
    """The step and all the breaks, if the rate is steady apart from gaps, repeats and restarts."""
    steps = np.diff(times)
    typical = np.median(steps[steps > 0]) if (steps > 0).any() else np.nan
    strict = np.abs(steps - typical) > typical / 2
    tolerant = (steps < 0) | (steps > (1 + MAX_JITTER) * typical)
    if step := estimate_step(times, tolerant | breaks):
        return step, tolerant | breaks
    # Among repeated or jittered timestamps, a step of twice the typical one is not a gap.
    if strict.mean() < 0.5 and np.mean(steps == 0) <= EXACT_TOLERANCE:
        step = estimate_step(times, strict | breaks)
        if step and step.jitter < STEP_TOLERANCE:
            return step, strict | breaks
    return None, breaks


def is_ramp(values: Floats, breaks: Mask | None = None) -> bool:
    """Whether values rise in steps that are equal but for rounding, which a signal's do not."""
    if len(values) < 2 or not values[0] < values[1] or not (step := estimate_step(values, breaks)):
        return False
    steps = np.diff(values) if breaks is None else np.diff(values)[~breaks]
    is_rounded = len(np.unique((steps / step.value).round(2))) <= min(4, len(steps) / 3)
    return not step.jitter or (is_rounded and step.jitter < STEP_TOLERANCE)


def _fit_jittered_step(times: Floats, steps: Floats, segments: np.ndarray) -> Step | None:
    """Jitter averages out, whereas a missing row shifts all the timestamps after it."""
    median = np.median(steps)
    if np.sum(steps > 1.51 * median) > 2 * np.sum(steps <= 0.75 * median):
        return None  # long steps that no short steps make up for
    # A coarse clock repeats its value: only the rows at which it ticks give the time.
    is_tick = (np.diff(times, prepend=0) != 0) & (np.diff(segments, prepend=-1) == 0)
    rows = np.flatnonzero(is_tick | steps.all())
    segments = np.unique(segments[rows], return_inverse=True)[1]
    counts, elapsed = np.bincount(segments), times - times[0]
    x, y = (v - (np.bincount(segments, v) / counts)[segments] for v in (rows, elapsed[rows]))
    if len(rows) < 3 or not (step := float(x @ y / (x @ x))) > 0:
        return None
    residuals = y / step - x
    jitter = float(np.abs(residuals).max())
    if np.abs(steps / step - 1).max() < STEP_TOLERANCE:
        is_steady = (np.abs(residuals) - MAX_DRIFT * counts[segments]).max() <= SHIFT_TOLERANCE
    else:
        window = math.ceil(np.diff(residuals).var() / 2 / EXACT_TOLERANCE**2)
        window = max(1, min(max(window, 8), len(rows) // 8))
        sums = np.append(0, np.cumsum(residuals))
        shift = np.abs(sums[window:] - sums[:-window]).max() / window
        is_long = len(counts) == 1 or len(times) >= MIN_JITTER_ROWS * len(counts)
        is_covered = max(rows[0], len(times) - rows[-1]) <= steps.max() / step + MAX_JITTER
        is_steady = is_long and is_covered and shift <= SHIFT_TOLERANCE and jitter <= MAX_JITTER
    value = _round_step(step, 2 * step * min(jitter, 1) / np.ptp(x))
    return Step(value, max(jitter, float(steps.max()) / step - 1)) if is_steady else None


def _round_step(step: float, error: float) -> float:
    """The shortest decimal within `error`: 0.01 and not 0.010000000000000002."""
    candidates = (float(f"{step:.{digits}g}") for digits in range(1, 18))
    return next((value for value in candidates if abs(value - step) <= error), step)
