"""Table 1: periodic inputs fill the state space."""

from collections.abc import Callable

import numpy as np

from .._attractors.sequences import Sequences
from .._core.progress import track_progress, use_progress_callback
from .._core.validation import Floats
from .._dynamics.periodic_orbits import periodic_response
from .._geometry.estimate import Estimate
from .._geometry.extrapolation import extrapolate_slope
from .._geometry.log_curve import LogCurve
from .._series.pca import whiten_points
from .._series_analysis.point_dimension import dimension
from .._systems.networks.esn import ESN
from .rows import Row, get_raw_slope

NORM = 0.99
# Units, input channels, period, sequences, and the paper's estimate.
CASES = ((5, 2, 30, 50, 4.368), (10, 5, 60, 100, 9.075), (15, 10, 100, 10_000, 13.327))
QUICK_SEQUENCES = 500


def compute_table1(seed: int, quick: bool) -> list[Row]:
    """Return a row for each of `CASES`."""
    return [_compute_row(*case, seed, quick) for case in CASES]


def _compute_row(
    units: int, channels: int, period: int, count: int, published: float, seed: int, quick: bool
) -> Row:
    count = min(count, QUICK_SEQUENCES) if quick else count
    net_rng, input_rng = np.random.default_rng([seed, units]).spawn(2)
    net = ESN.random(units, channels, norm=NORM, rng=net_rng)
    batch = periodic_response(net, Sequences.of_period(count, period, channels, rng=input_rng))
    solved = slice(None) if batch.converged.all() else batch.converged  # A slice avoids a copy.
    states = batch.states[solved].reshape(-1, units)

    def estimate_dimension(transform: Callable[[Floats], Floats]) -> Estimate:
        with use_progress_callback(None):
            return dimension(transform(states), theiler=0, rng=seed)

    # Both transforms are bi-Lipschitz on the attractor, so they preserve its dimension.
    transforms: list[Callable[[Floats], Floats]]
    transforms = [np.asarray, whiten_points, lambda x: whiten_points(np.arctanh(x))]
    label = f"Table 1: {len(states):,} points in {units} dimensions"
    raw, whitened, straightened = map(estimate_dimension, track_progress(transforms, label, 3))
    curve, fit = straightened.curve, straightened.fit
    # Extrapolate directly, because `dimension` refuses so high a value from so few points.
    limit = extrapolate_slope(LogCurve(curve), fit) if curve and fit else None
    value, low, high = (limit.value, *limit.interval) if limit else (None, None, None)
    return {
        "units": units,
        "inputs": channels,
        "period": period,
        "sequences": count,
        "solved": int(batch.converged.sum()),
        "points": len(states),
        "paper": published,
        "certified_dimension": units if batch.full_dimension else None,
        "least_rank": int(batch.rank.min()),
        "least_margin": min(orbit.margin for orbit in batch.responses if orbit.converged),
        "g1": batch.g1.status,
        "raw_slope": get_raw_slope(raw),
        "whitened_slope": get_raw_slope(whitened),
        "straightened_slope": get_raw_slope(straightened),
        "straightened": value,
        "straightened_low": low,
        "straightened_high": high,
    }
