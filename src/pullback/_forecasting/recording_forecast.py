"""Apply a saved or newly tuned forecaster to a recording."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from .._core.errors import InputError
from .._core.formatting import quote_names
from .._core.progress import report_stage
from .._core.validation import as_seeded_rng
from .._io.models.archive import load
from .._io.recording import Recording
from .models import distribution_shift as shift
from .models.forecaster import Forecaster, UnreliableForecaster
from .models.learned_spectrum import LearnedSpectrum
from .models.prediction_intervals import Band
from .scaled_series import ScaledSeries
from .training.cross_validation import Task
from .training.fitting import backtest_trend, train_forecaster

RETRAINED_NOTE = (
    "The end of the signal is out of the tuned model's distribution, so this forecast comes from "
    "its network trained again on every row. The verdicts and model.npz are the tuned model's."
)


def load_forecaster(path: Path) -> Forecaster:
    model = load(path)
    if not isinstance(model, Forecaster):
        raise InputError(f"{path} holds {type(model).__name__!r}, not a forecaster; tune makes one")
    return model


def select_history(model: Forecaster, recording: Recording) -> Recording:
    """Return the last trajectory in the model's channels, matched by name where possible."""
    shift.check_time_step(model.dt, recording)
    history, notes = shift.select_channels(recording, model.names), recording.notes
    expected, received = quote_names(model.names), quote_names(history.names)
    if len(history.names) != model.network.inputs:
        raise InputError(
            f"the model forecasts {expected or model.network.inputs}, but {recording.source} gives "
            f"{received}; select the model's columns, in that order"
        )
    if model.names not in ((), history.names):
        notes += (f"The model was trained on {expected}; it is given {received}.",)
    if len(history.starts) > 1:
        notes += ("The forecast continues the last trajectory.",)
    values = np.ascontiguousarray(history.trajectories[-1])
    return replace(history, values=values, notes=notes, starts=(0,), dt=history.dt or model.dt)


def restore_trend(band: Band, model: Forecaster, recording: Recording) -> Band:
    """Extrapolate the line that was subtracted from `recording`, and add it to the forecast."""
    if recording.trend is None:
        return band
    indices = shift.find_channel_indices(model.names, recording)
    level, slope = recording.trend[:, indices or slice(None)]
    line = level + np.outer(np.arange(1 - len(band.history), len(band.values) + 1), slope)
    past, future = np.split(line, [len(band.history)])
    values, low, high = (array + future for array in (band.values, band.low, band.high))
    return replace(band, values=values, low=low, high=high, history=band.history + past)


def check_in_distribution(model: Forecaster, history: Recording) -> None:
    if model.measure_error_ratio(history.values) == np.inf:
        raise InputError(f"{history.source}: {shift.OUT_OF_DISTRIBUTION}; tune a new model on it")


def retrain_if_shifted(
    model: Forecaster, recording: Recording, seed: int
) -> tuple[Forecaster, Recording]:
    """Refit a tuned `model` to all rows if the distribution shifted in the held-out ones."""
    if model.measure_error_ratio(recording.trajectories[-1]) <= shift.MAX_ERROR_RATIO:
        return model, recording
    series = ScaledSeries(recording.values, starts=recording.starts)
    task = Task(series, series.values, model.noise, feature_map=model.readout.feature_map)
    retrained = train_forecaster(model.network, task, None, None, as_seeded_rng(seed))
    if failure := backtest_trend(retrained, task, None):
        arguments = {field.name: getattr(retrained, field.name) for field in fields(Forecaster)}
        retrained = UnreliableForecaster(**arguments, failure=failure)
    # The clipping limits allow for a second shift of the same size.
    new, old = retrained.readout.bounds, model.readout.bounds
    readout = replace(retrained.readout, limits=np.sort([*new, *(2 * new - old)], axis=0)[[0, -1]])
    retrained = replace(retrained, readout=readout, dt=recording.dt, names=recording.names)
    return retrained, replace(recording, notes=(*recording.notes, RETRAINED_NOTE))


def compute_learned_spectrum(path: Path, recording: Recording, seed: int) -> LearnedSpectrum:
    """Return a saved model's spectrum, after validating it on `recording` if the channels match."""
    model = load_forecaster(path)
    shift.check_time_step(model.dt, recording)
    is_named = shift.find_channel_indices(model.names, recording)
    if is_named and model.measure_error_ratio(select_history(model, recording).values) == np.inf:
        raise InputError(f"the exponents of {path} may not apply, as {shift.OUT_OF_DISTRIBUTION}")
    with report_stage("Computing the model's exponents"):
        return model.lyapunov_spectrum(rng=seed)
