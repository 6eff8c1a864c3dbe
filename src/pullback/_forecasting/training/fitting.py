"""Train a forecaster or a predictor on validated arrays."""

from dataclasses import replace

import numpy as np

from ..._core.errors import InputError
from ..._dynamics.echo_state import echo_state_test
from ..._parallel.threads import map_parallel, use_serial_blas
from ..._systems.base import System
from ..driven_states import Memory, compute_states_at, iterate_states, measure_memory
from ..models.closed_loop import ClosedLoop
from ..models.forecaster import Forecaster
from ..models.learned_spectrum import compute_quantiles
from ..models.predictor import Predictor
from ..models.trend import TREND_ADVICE, find_trend
from ..scaled_series import ScaledSeries, slice_spans
from .cross_validation import FOLD_COUNT, LAST_FOLD, Fit, Task
from .input_scale import check_input_scale

RIDGE_CANDIDATES = 3  # that are validated on every fold
MIN_ECHO_STATE_ROWS = 300
RESIDUAL_COUNT, ANCHOR_COUNT = 2048, 16  # that a forecaster stores
HALF_SAMPLE_RIDGE_FACTOR = 10.0
MAX_FEEDBACK_ROWS = 2000  # of each fold, on which a predictor with feedback is validated


def train_forecaster(
    network: System, task: Task, ridge: float | None, washout: int | None, rng: np.random.Generator
) -> Forecaster:
    """If `ridge` is None, select the one with the longest cross-validated valid time."""
    with use_serial_blas():
        fit = Fit(network, task, _require_memory(network, task.inputs, washout), rng, ridge)
        if ridge is not None:
            return build_forecaster(fit, ridge)
        ridge = fit.select_ridge(fit.rank_ridges(RIDGE_CANDIDATES))
        return build_forecaster(fit, ridge, fit.score_ridge(ridge))


def build_forecaster(fit: Fit, ridge: float, validation: float | None = None) -> Forecaster:
    """Return the model of all folds, with the out-of-fold residuals of the last."""
    jobs = [(ridge, []), (HALF_SAMPLE_RIDGE_FACTOR * ridge, [0, 2]), (ridge, [LAST_FOLD])]
    readouts = map_parallel(lambda job: fit.solve_readout(job[0], *job[1]), jobs, blocking=True)
    readout, half_sample, out_of_fold = readouts
    spans, errors, anchors = slice_spans(fit.folds[-1], slice(-RESIDUAL_COUNT, None)), [], []
    for span in spans:
        for rows, x in iterate_states(fit.network, fit.inputs, span, fit.memory.warmup):
            errors.append(fit.task.targets[rows] - out_of_fold(x))
            anchors.append(x[:: max(len(x) * len(spans) // ANCHOR_COUNT, 1)])
    arrays = np.vstack(anchors), np.vstack(errors), compute_quantiles(fit.task.targets)
    settings = fit.memory.settling, ridge, fit.task.noise
    return Forecaster(fit.network, readout, half_sample, *arrays, *settings, validation=validation)


def train_predictor(
    network: System, task: Task, ridge: float | None, washout: int | None, rng: np.random.Generator
) -> Predictor:
    """If `ridge` is None, select the one with the least cross-validated squared error."""
    with use_serial_blas():
        fit = Fit(network, task, _require_memory(network, task.inputs, washout), rng, ridge)
        selected = _select_predictor_ridge(fit) if ridge is None else ridge
        readout, settling = fit.solve_readout(selected), fit.memory.settling
        check_input_scale(network, task, readout, settling, ridge)
        return Predictor(network, readout, task.has_feedback, settling, selected)


def _select_predictor_ridge(fit: Fit) -> float:
    ridges, targets = [*fit.get_ridge_path().list_ridges(), 0.0], ScaledSeries(fit.task.targets)

    def validate_fold(fold: int) -> list[float]:
        if not fit.task.has_feedback:
            return [float(fit.sum_one_step_errors(ridge, fold).sum()) for ridge in ridges]
        span = max(fit.folds[fold], key=len)[:MAX_FEEDBACK_ROWS]
        x = compute_states_at(fit.network, fit.inputs, np.array([span.start]), fit.memory.warmup)
        actual, losses = targets.values[span.start : span.stop], []
        u = np.ascontiguousarray(fit.inputs.values[span.start : span.stop, : -actual.shape[1]])
        for ridge in ridges:
            outputs = np.zeros((len(u), 1, actual.shape[1]))
            ClosedLoop(fit.network, fit.solve_readout(ridge, fold), x).emit(x, u, outputs)
            errors = targets.compute_errors(outputs[:, 0], actual)
            losses.append(float(np.mean(np.fmin(errors, 1e6) ** 2)))
        return losses

    losses = list(map_parallel(validate_fold, range(FOLD_COUNT), blocking=True))
    return ridges[int(np.sum(losses, axis=0).argmin())]


def check_forecaster(
    model: Forecaster, task: Task, ridge: float | None, washout: int | None
) -> None:
    """Raise `InputError` if saturation or a trend makes the model's forecasts wrong."""
    try:
        with use_serial_blas():
            check_input_scale(model.network, task, model.readout, model.settling, ridge)
    except InputError as error:
        if trend := find_trend(task.inputs.trajectories[-1]):
            raise InputError(f"{error}. Also, {trend.describe_channel()}; {TREND_ADVICE}") from None
        raise
    if failure := backtest_trend(model, task, washout):
        raise InputError(failure)


def backtest_trend(model: Forecaster, task: Task, washout: int | None) -> str | None:
    """Describe a trend that the model misses when it is refitted without the last rows."""
    rows = task.inputs.trajectories[-1]
    if (trend := find_trend(rows)) is None:
        return None
    earlier = task.inputs.slice_rows(stop=-trend.backtest_steps)
    backtest, rng = replace(task, inputs=earlier, targets=earlier.values), np.random.default_rng(0)
    try:
        refitted = train_forecaster(model.network, backtest, model.ridge, washout, rng)
    except InputError:
        return f"{trend.describe_channel()}, and too few rows for a backtest; {TREND_ADVICE}"
    return refitted.run_backtest(rows, trend)


def _require_memory(network: System, series: ScaledSeries, washout: int | None) -> Memory:
    """Measure the memory. With no `washout`, a network without the echo state property fails."""
    memory = measure_memory(network, series)
    if washout is not None:
        settling = memory.settling if memory else max(washout, 1)
        return Memory(settling, memory.warmup if memory else None, washout + 1)
    u = max(series.trajectories, key=len)
    if memory is None:
        raise InputError(
            f"the network's state still depends on its initial condition after {len(u) // 4:,} of "
            f"the series' {len(u):,} rows, so it shows no echo state property; lower its spectral "
            "radius, raise its leak, or give a longer series"
        )
    # Two initial states can converge by chance: with two responses, they do half of the time.
    u = u[: max(MIN_ECHO_STATE_ROWS, 4 * memory.washout)]
    if not network.contracts and (test := echo_state_test(network, u, rng=0)).verdict == "no":
        raise InputError(
            f"the network has no echo state property under this series, as {test.reason}; lower "
            "its spectral radius"
        )
    return memory
