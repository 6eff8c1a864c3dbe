"""Search for, train and evaluate a forecaster of a series."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.errors import DivergenceError, InputError
from ..._core.formatting import format_count
from ..._core.progress import report_stage, use_progress_callback
from ..._core.validation import Floats, Seed, as_choice, as_count, as_flag, as_seed
from ..._inputs.provenance import build_provenance
from ..._inputs.validation import as_recording
from ..._parallel.threads import use_serial_blas
from ..._series.standardised_series import standardise_series
from ..evaluation.climate import Climate
from ..evaluation.coverage import measure_coverage
from ..evaluation.held_out import HeldOutForecasts, split_series
from ..evaluation.reference_statistics import ReferenceStatistics
from ..evaluation.skill import evaluate_skill
from ..models.forecaster import Forecaster
from ..models.learned_spectrum import LearnedSpectrum
from ..models.prediction_intervals import Band
from ..scaled_series import ScaledSeries
from ..valid_time import ForecastOrigins, Horizon
from .model_families import FAMILIES
from .refinement import calibrate_model, choose_coverage_steps, select_candidate
from .result import Tuning
from .search import Search

DEFAULT_UNITS, MAX_UNITS = 200, 10_000
DEFAULT_BUDGET, MAX_BUDGET = 40, 100_000
MAX_CHANNELS = 1000
MIN_SCALE = 1e-290  # standard deviation of a channel, by which the input weights are divided
SEARCH_ROWS, DECORRELATION_TIMES, ROWS_PER_UNIT = 24_000, 500, 40  # The search uses the largest.
SPECTRUM_STEPS = 20_000
MAX_EXTRAPOLATED_FRACTION = 0.1  # of the held-out rows


def tune(
    series: Any,
    *,
    family: str = "auto",
    units: int = DEFAULT_UNITS,
    dt: float | None = None,
    budget: int = DEFAULT_BUDGET,
    screen: bool = True,
    rng: Seed = None,
) -> Tuning:
    """Search for the model that best forecasts `series`, and evaluate it on held-out data.

    Candidates are ranked by the cross-validated valid time of their closed-loop forecasts. The last
    fifth of the series is held out, and is used only for the verdicts.

    Parameters
    ----------
    series : array_like or Recording
        One trajectory of shape (rows, channels), or a list of them, with at least 250 rows.
    family : {"auto", "esn"}
        The model family. Both search echo state networks.
    units : int
        The size of the network.
    dt : float, optional
        The time between rows, which makes exponents per unit of time.
    budget : int
        The number of trials, including pruned ones.
    screen : bool
        Whether to prune, before training, the candidates that lack the echo state property or that
        fail to embed the attractor.
    rng : int or Generator, optional
        None means seed 0.

    Returns
    -------
    Tuning
        The model, in `best`, with its forecast skill, its climate and every trial.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", eq. 4 to 6, for the
    network with a readout and output feedback.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 603, rng=0)
    >>> model = pb.tune(series[:600], units=20, budget=1).best
    >>> np.allclose(model.forecast(series[:600], 3), series[600:], atol=0.1)
    True
    """
    recording, seed = as_recording(series, dt), as_seed(rng)
    family = "esn" if as_choice(family, "family", ["auto", *FAMILIES]) == "auto" else family
    units = as_count(units, "units", maximum=MAX_UNITS)
    budget = as_count(budget, "budget", maximum=MAX_BUDGET)
    as_count(recording.values.shape[1], "the number of channels", maximum=MAX_CHANNELS)
    screen = as_flag(screen, "screen")
    clipped, training = split_series(recording.values, recording.starts)
    if (scale := training.scales.min()) < MIN_SCALE:
        raise InputError(
            f"each channel of series must have a standard deviation of at least {MIN_SCALE:g}, "
            f"got {scale:.3g}; give it in smaller units"
        )
    with use_serial_blas():
        search = create_search(training, units, seed, family)
        search.run_trials(budget, screen)
        decorrelation = search.standardised.timescales.decorrelation
        reference = ReferenceStatistics(training, decorrelation, seed)
        with report_stage("Refining the best networks"):
            if (candidate := select_candidate(search, reference)) is None:
                raise InputError(
                    "the trajectories of series are too short for the washout of any network: the "
                    f"longest has {training.lengths.max():,} training rows"
                )
            model = replace(calibrate_model(candidate), dt=recording.dt, names=recording.names)
        with report_stage("Evaluating the model on held-out data"), use_progress_callback(None):
            held_out = HeldOutForecasts(model, clipped, training.row_count)
            origins, x = held_out.origins, held_out.states
            steps = choose_coverage_steps(candidate.score)
            coverage = measure_coverage(held_out.loops, model.disturbances, origins, x, steps)
            model = replace(model, coverage=coverage)
            skill = evaluate_skill(model, training, search.standardised, held_out)
            climate = reference.evaluate_climate(model, clipped)
            spectrum = _compute_spectrum(model, climate, seed)
            example, truth = _forecast_example(model, origins, skill.horizon)
    notes = _collect_notes(recording.values, clipped, training)
    return Tuning(
        best=model,
        forecast=skill,
        climate=climate,
        spectrum=spectrum,
        trials=tuple(search.trials),
        chosen=candidate.trial,
        lookahead=candidate.loss_horizon,
        fading=candidate.fit.forgetting_factor,
        recipe=search.space.build_recipe(candidate.trial.settings),
        threshold=search.pruner.threshold if search.pruner else None,
        recording=replace(recording, notes=recording.notes + notes),
        notes=notes,
        known_rows=training.row_count,
        example=example,
        truth=truth,
        provenance=build_provenance(recording, seed, units=units, budget=budget, screen=screen),
    )


def create_search(training: ScaledSeries, units: int, seed: int, family: str = "esn") -> Search:
    """Search on the end of a long series: more rows change the model, but barely the ranking."""
    scores, series = standardise_series(training), training
    decorrelation = scores.timescales.decorrelation
    row_count = max(SEARCH_ROWS, DECORRELATION_TIMES * decorrelation, ROWS_PER_UNIT * units)
    if row_count < training.row_count:
        series = training.slice_rows(-row_count)
        scores = standardise_series(series)
    rng = np.random.default_rng([seed, 1])
    space = FAMILIES[family](training, scores.timescales.delay, units, rng)
    return Search(series, scores, space, seed)


def _compute_spectrum(model: Forecaster, climate: Climate, seed: int) -> LearnedSpectrum | None:
    if climate.verdict in ("dies", "diverges"):
        return None
    try:
        spectrum = model.lyapunov_spectrum(steps=max(SPECTRUM_STEPS, climate.steps // 2), rng=seed)
    except DivergenceError:
        return None
    if climate.verdict == "holds":
        return spectrum
    reason = "all may be spurious: the closed loop was not shown to reproduce the data's climate"
    doubtful = np.ones_like(spectrum.doubtful)
    return replace(spectrum, doubtful=doubtful, kaplan_yorke=None, reason=reason)


def _forecast_example(
    model: Forecaster, origins: ForecastOrigins, horizon: Horizon
) -> tuple[Band, Floats]:
    """Return the forecast whose valid time is nearest to the median, and the actual values."""
    index = int(np.argmin(np.abs(horizon.each - horizon.steps)))
    row, series = int(origins.rows[index]), origins.series
    steps = min(choose_coverage_steps(horizon.steps), int(origins.max_steps[index]))
    history = series.values[max(series.get_span(row).start, row - model.run_up - steps) : row]
    return model.band(history, steps), series.values[row : row + steps]


def _collect_notes(raw: Floats, series: ScaledSeries, training: ScaledSeries) -> tuple[str, ...]:
    notes = [
        f"Channel {k} (counting from 0) is constant or only noise, so it is not used or scored."
        for k in sorted(set(range(raw.shape[1])) - set(series.active_channels))
    ]
    if len(outliers := np.flatnonzero((series.values != raw).any(axis=1))):
        notes.append(
            f"Outliers in {format_count(len(outliers), 'sample')}, from sample {outliers[0]:,} "
            "(counting from 0), were clipped to the range of the other values."
        )
    held_out = series.values[training.row_count :]
    is_outside = (held_out < training.values.min(axis=0)) | (held_out > training.values.max(axis=0))
    fraction = is_outside[:, series.active_channels].mean(axis=0).max()
    if fraction > MAX_EXTRAPOLATED_FRACTION:
        notes.append(
            f"{fraction:.0%} of the held-out rows lie outside the training range. A network does "
            "not extrapolate: use the reader's detrend option, or forecast the differences."
        )
    return tuple(notes)
