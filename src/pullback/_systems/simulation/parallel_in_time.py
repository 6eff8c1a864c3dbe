"""Parallel-in-time integration of one long orbit, for systems with the echo state property.

Each segment of the input is run from an arbitrary state, after a washout. If it has not converged
to the end of the previous segment to within rounding, the exact orbit is continued into it until
the two converge. The segments depend only on the input and the system, so the states do not depend
on the number of threads.
"""

import numpy as np

from ..._core.validation import Floats
from ..._parallel.threads import raise_if_cancelled
from ..base import System
from .traits import estimate_state_scale, get_traits

MIN_COST, MIN_STEPS = 2e7, 2000  # multiplications and steps of an orbit that is segmented
MAX_BATCHES = 32
PROBE_STEPS, PROBE_FRACTION = 256, 1 / 16  # two orbits must converge within the longer of these
WASHOUT_FACTOR = 1.25  # the washout, relative to their convergence time
SHORT_SEGMENT, LONG_SEGMENT = 1.5, 16  # minimum length in washouts: for two batches; for more
CHECK_INTERVAL, SCALE_WINDOW = 16, 256  # steps between checks; steps that give a coordinate's scale
TOLERANCE = 1e-14  # relative to each coordinate's scale


def is_long_run(system: System, steps: int) -> bool:
    """Return whether a single orbit of `steps` steps may be split into segments."""
    return steps >= MIN_STEPS and steps * get_traits(system).step_cost >= MIN_COST


def plan_segments(system: System, x: Floats, u: Floats, orbit: Floats) -> tuple[int, range]:
    """Fill `orbit` until a probe orbit converges to it; return the filled steps and the segments.

    The range holds the offsets of equal segments, the first of which leaves room for a washout.
    It is empty if segments would not be faster.
    """
    if len(x) > 1 or not is_long_run(system, len(u)) or estimate_state_scale(system, u) < np.inf:
        return 0, range(0)
    pair, block = np.vstack([x, system.region[1] / 2]), np.empty((CHECK_INTERVAL, 2, system.states))
    max_steps = max(PROBE_STEPS, int(PROBE_FRACTION * len(u)))
    for stop in range(CHECK_INTERVAL, max_steps + 1, CHECK_INTERVAL):
        raise_if_cancelled()
        system.advance(pair, u[stop - CHECK_INTERVAL : stop], block)
        pair, orbit[stop - CHECK_INTERVAL : stop] = block[-1].copy(), block[:, :1]
        if not np.isfinite(pair).all():
            return 0, range(0)
        if _has_converged(orbit[:stop], pair[1]):
            return stop, _choose_segments(system, len(u), int(WASHOUT_FACTOR * stop))
    return stop, range(0)


def _choose_segments(system: System, steps: int, washout: int) -> range:
    traits, washout_count = get_traits(system), steps / washout - 1
    batch_count = min(steps * traits.step_cost / MIN_COST, MAX_BATCHES)
    short_count = min(2 * traits.batch_size, washout_count / SHORT_SEGMENT)
    long_count = min(batch_count * traits.batch_size, washout_count / LONG_SEGMENT)
    count = 2 ** int(np.log2(max(short_count, long_count)))
    length = (steps - washout) // count
    return range(steps - count * length, steps, length)


def correct_segment(system: System, u: Floats, orbit: Floats, segment: slice, x: Floats) -> None:
    """Overwrite `segment`, run from the estimate `x`, until it matches the exact orbit."""
    for start in range(segment.start, segment.stop, CHECK_INTERVAL):
        if _has_converged(orbit[:start], x):
            return
        raise_if_cancelled()
        block = slice(start, min(start + CHECK_INTERVAL, segment.stop))
        x = orbit[block.stop - 1].copy()
        system.advance(orbit[start - 1], u[block], orbit[block])


def _has_converged(orbit: Floats, state: Floats) -> bool:
    # The scales need several rows: in any one row, some coordinate is near zero.
    scales = np.abs(orbit[:-SCALE_WINDOW:-CHECK_INTERVAL]).max(axis=0)
    return bool((np.abs(orbit[-1] - state) <= TOLERANCE * scales).all())
