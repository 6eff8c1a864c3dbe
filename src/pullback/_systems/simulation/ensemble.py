"""Evolve many initial states under one input. Orbits that have merged are simulated once."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._core.validation import Floats, Ints
from ..._parallel.threads import allow_threads, map_parallel
from ..base import System, draw_uniform_points
from .run import compute_divergence_limit, get_max_batch_size, split_into_blocks
from .traits import estimate_region_expansion, get_traits

MIN_MERGE_INTERVAL, MAX_MERGE_INTERVAL = 8, 512  # steps between checks for merged orbits


class Ensemble(NamedTuple):
    """Member `i` ended at `states[labels[i]]`, or diverged if its label is -1.

    No orbit merged or diverged after `convergence_step`.
    """

    states: Floats
    labels: Ints
    convergence_step: int

    @property
    def diverged_count(self) -> int:
        return int(np.count_nonzero(self.labels < 0))


def choose_ensemble_size(system: System, maximum: int, minimum: int) -> int:
    """Return a size within the limits, inversely proportional to the cost of a step."""
    return int(np.clip(2e4 * maximum / get_traits(system).step_cost, minimum, maximum))


def draw_initial_states(
    system: System, u: Floats, box: Floats | None, count: int, rng: np.random.Generator
) -> Floats:
    """Draw uniformly from `box`, or from `region` scaled by factors up to the one `u` needs."""
    if box is not None:
        return draw_uniform_points(box, count, rng)
    factors = np.geomspace(1, np.atleast_1d(estimate_region_expansion(system, u)), count)
    return system.draw_states(count, rng) * factors


def compute_min_width(system: System, box: Floats | None) -> float:
    """Return the minimum positive width of `box` or `region`, to which tolerances are relative."""
    widths = np.ptp(system.region if box is None else box, axis=0)
    return float(widths[widths > 0].min())


def evolve_ensemble(system: System, x: Floats, u: Floats, tolerance: float | Floats) -> Ensemble:
    """Run each row of `x` over `u`, and merge states within `tolerance` in every coordinate."""
    labels, limit = np.arange(len(x)), compute_divergence_limit(system, x, u)
    step = convergence_step = 0
    while step < len(u) and len(x):
        max_interval = MAX_MERGE_INTERVAL if len(x) > 1 else len(u)
        inputs = u[step : step + min(MIN_MERGE_INTERVAL + step // 2, max_interval)]
        step += len(inputs)
        batches = np.split(x, range(size := get_max_batch_size(system), len(x), size))
        advance = partial(_compute_final_states, system, inputs, limit)
        with allow_threads(get_traits(system).threaded):
            x = np.concatenate(list(map_parallel(advance, batches)))
        is_finite = ~np.isnan(x[:, 0])
        new_labels = np.full(len(x) + 1, -1)  # The last entry maps the label -1 to itself.
        representatives, new_labels[:-1][is_finite] = group_states(x[is_finite], tolerance)
        convergence_step = step if len(representatives) < len(x) else convergence_step
        x, labels = x[is_finite][representatives], new_labels[labels]
    return Ensemble(x, labels, convergence_step)


def group_states(x: Floats, tolerance: float | Floats) -> tuple[Ints, Ints]:
    """Cluster states within `tolerance` on every axis; return representative rows and labels.

    States are sorted by one projection, so clusters must be small relative to their separation.
    States in a continuum stay separate, or form clusters no wider than `tolerance`.
    """
    if np.ndim(tolerance):
        x, tolerance = x * (np.min(tolerance) / tolerance), float(np.min(tolerance))
    order = np.argsort(x @ np.cos(np.arange(x.shape[1])), kind="stable")
    ordered = x[order]
    # Large states that have converged can still differ by their rounding error.
    tolerances = np.maximum(tolerance, 16 * np.spacing(np.abs(ordered).max(axis=1)))
    is_first = np.ones(len(x), bool)
    is_first[1:] = np.abs(np.diff(ordered, axis=0)).max(axis=1) > tolerances[1:]
    first_rows = np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
    is_first |= np.abs(ordered - ordered[first_rows]).max(axis=1) > tolerances
    labels = np.empty(len(x), np.int64)
    labels[order] = np.cumsum(is_first) - 1
    return order[is_first], labels


def count_resolved_states(x: Floats, tolerance: float | Floats) -> int:
    """Return the number of states that are over `tolerance` from every earlier one counted.

    Unlike `group_states`, it is valid for a coarse tolerance; its cost grows with the count.
    """
    count = 0
    while len(x):
        x, count = x[(np.abs(x - x[0]) > tolerance).any(axis=1)], count + 1
    return count


def _compute_final_states(system: System, u: Floats, limit: float, x: Floats) -> Floats:
    """Return the final state from each row of `x`, or NaN if its magnitude reaches `limit`."""
    x, active = x.copy(), np.arange(len(x))
    for block in split_into_blocks(len(u), len(x) * get_traits(system).step_cost, x.size):
        orbit = np.empty((len(u[block]), len(active), system.states))
        system.advance(x[active], u[block], orbit)
        is_bounded = np.abs(orbit[-1]).max(axis=1) < limit
        x[active] = np.where(is_bounded[:, None], orbit[-1], np.nan)
        if not len(active := active[is_bounded]):
            break
    return x
