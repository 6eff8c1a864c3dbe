"""Fit a readout to multi-step forecasts.

In a closed loop, a change dW in the weights changes the output at step t by sum_s H[t, s] dW f[s],
where f are the features and H is the loop's impulse response. So the errors of short forecasts are,
to first order, further rows of the same regression: one Gauss-Newton step of the prediction error
method.
"""

import numpy as np

from ..._core.validation import Floats
from ..._parallel.threads import map_parallel, raise_if_cancelled
from ..driven_states import iterate_states
from ..models.closed_loop import ClosedLoop
from ..scaled_series import slice_spans
from .cross_validation import FOLD_COUNT, Fit
from .ridge import update_qr

PERTURBATION = 1e-5  # standard deviations, as are the next two
LINEAR_ERROR = 0.1  # beyond which rows are down-weighted, because the linearisation is inaccurate
MAX_ERROR = 0.8  # beyond which the rest of a forecast is discarded
MAX_ROWS = 3000  # at the end of each fold


def add_multistep_loss(fit: Fit, reference: Fit, ridge: float, steps: int) -> Fit:
    """Extend a single-channel `fit` by forecasts of `steps` steps, linearised about `reference`."""
    loop = ClosedLoop(fit.network, reference.solve_readout(ridge), fit.get_origins(0)[1])

    def extend_fold(fold: int) -> Floats:
        r_factor = fit.r_factors[fold]
        for span in slice_spans(fit.folds[fold], slice(-MAX_ROWS, None)):
            for rows, x in iterate_states(fit.network, fit.inputs, span, fit.memory.warmup):
                if count := len(x) // steps:
                    actual = fit.inputs.values[rows][: count * steps].reshape(count, steps)
                    new = _linearise_loss(loop, x[::steps][:count], actual, fit.inputs.scales[0])
                    r_factor = update_qr(r_factor, new[:, 1:-1], new[:, -1:], new[:, 0])
        return r_factor

    r_factors = list(map_parallel(extend_fold, range(FOLD_COUNT), blocking=True))
    return fit.copy_with(r_factors=r_factors)


def _linearise_loss(loop: ClosedLoop, x: Floats, actual: Floats, scale: float) -> Floats:
    """Return the weighted rows [dy/d bias, dy/dW, target] of the forecasts from the states `x`."""
    raise_if_cancelled()
    (count, steps), x = actual.shape, np.ascontiguousarray(x)
    u, readout = np.empty((steps, 0)), loop.readout
    outputs, orbit = np.zeros((steps, count, 1)), np.empty((steps, count, loop.states))
    loop.emit(x, u, outputs, orbit)
    previous = np.concatenate([x[None], orbit[:-1]])
    responses = np.zeros((count, steps, steps))
    for step in range(steps):
        perturbed = np.zeros_like(outputs[step:])
        perturbed[0] = PERTURBATION * scale
        loop.emit(previous[step], u[step:], perturbed)
        responses[:, step:, step] = (perturbed - outputs[step:])[..., 0].T / (PERTURBATION * scale)
    features = readout.feature_map.compute_features(previous).swapaxes(0, 1)
    jacobians = responses @ np.dstack([np.ones((count, steps)), features])
    errors = actual - outputs[..., 0].T
    targets = jacobians @ np.r_[readout.bias, readout.W_out[0]] + errors
    mean_squares = np.cumsum((errors / scale) ** 2, axis=1) / np.arange(1, steps + 1)
    rows = np.dstack([jacobians, targets]) / np.sqrt(1 + mean_squares / LINEAR_ERROR**2)[..., None]
    return rows[np.logical_and.accumulate(np.abs(errors) < MAX_ERROR * scale, axis=1)]
