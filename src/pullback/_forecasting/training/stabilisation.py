"""Stabilise the closed loop by adding diverged states to the regression.

The readout is unconstrained away from the training data, so a rollout that leaves them can stay
at its clipping limits indefinitely. Such states are far from the training states, so rows that map
them to the data's mean barely change the rest of the fit.
"""

from dataclasses import replace

import numpy as np

from ..._series.sampling import sample_rows
from ..._systems.simulation import run
from ..models.closed_loop import ClosedLoop
from .cross_validation import FOLD_COUNT, Fit
from .ridge import update_qr

ROW_WEIGHTS = (0.02, 0.04, 0.07, 0.1, 0.1, 0.1, 0.2, 0.2)  # in each iteration
ROLLOUT_STEPS, MAX_ROWS = 1000, 200  # in each iteration
MARGIN = 0.5  # standard deviations beyond a clipping limit, from which an output has diverged
MIN_DIVERGED_FRACTION = 0.25  # of a rollout's steps, for its states to be used
SKIPPED_STEPS = 5  # The first diverged states are near the data, and would bias the fit.


def stabilise_fit(fit: Fit, ridge: float) -> Fit:
    """Add diverged states until no rollout diverges. Return `fit` itself if there are none."""
    limits, mean = fit.task.limits, fit.inputs.values.mean(axis=0)
    assert limits is not None
    low, high = limits + MARGIN * fit.inputs.scales * [[-1], [1]]
    for iteration, weight in enumerate(ROW_WEIGHTS):
        readout, x = fit.solve_readout(ridge), fit.get_origins(iteration % FOLD_COUNT)[1]
        loop, samples = ClosedLoop(fit.network, readout, x), []
        for orbit in run.run_in_blocks(loop, x, np.empty((ROLLOUT_STEPS, 0))):
            outputs = replace(readout, limits=None)(orbit)
            is_outside = ((outputs < low) | (outputs > high)).any(axis=-1)
            is_persistent = is_outside.mean(axis=0) > MIN_DIVERGED_FRACTION
            states = orbit[is_outside & is_persistent & (is_outside.cumsum(axis=0) > SKIPPED_STEPS)]
            samples.append(states[sample_rows(len(states), MAX_ROWS)])
        if not len(states := np.vstack(samples)):
            break
        features = readout.feature_map.compute_features(states[sample_rows(len(states), MAX_ROWS)])
        targets = np.tile(mean, (len(features), 1))
        r_factor = update_qr(fit.extra_r_factor, weight * features, weight * targets, weight)
        fit = fit.copy_with(extra_r_factor=r_factor)
    return fit
