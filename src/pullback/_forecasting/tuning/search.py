"""Hyperparameter search: quasi-random exploration, then shrinking steps around the best trials."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.stats import qmc

from ..._core.progress import report_progress, use_progress_callback
from ..._core.results import Result
from ..._core.validation import Floats
from ..._parallel.threads import map_parallel
from ..._series.standardised_series import StandardisedSeries
from ..._systems.base import System
from ..driven_states import Memory, measure_memory
from ..scaled_series import ScaledSeries
from ..training.cross_validation import LAST_FOLD, MIN_TRAINING_ROWS, Fit, Task
from ..training.fitting import build_forecaster
from .model_families import ModelFamily
from .pruning import Pruner, Rejection, estimate_threshold

BATCH_SIZE = 8  # fixed, so that the result does not depend on the thread count
EXPLORATION_FRACTION = 0.35  # of the budget
ELITE_COUNT = 5
FIRST_STEP_SIZE, LAST_STEP_SIZE = 0.2, 0.08
MIN_RELATIVE_SCORE = 0.8  # of the best on the last fold, to be validated on the other folds
RIDGE_CANDIDATES = 2
# The one-step error, in standard deviations, below which data count as noise-free. With noise, a
# longer memory improves forecasts by averaging, although it inflates the attractor.
NOISE_FREE_ERROR = 1e-3


@dataclass(frozen=True, repr=False)
class Trial(Result):
    """One candidate of the hyperparameter search.

    Attributes
    ----------
    number : int
        Its index in `Tuning.trials`.
    settings : Result
        Its hyperparameters. For an ESN they are `spectral_radius`, `input_scale`, `bias_scale`,
        `leak`, `noise` and `rng`.
    outcome : {"validated", "dropped", "no_echo_state", "inflated", "collapsed"}
        It was validated on every fold, dropped after one, or pruned before training.
    exponent : float or None
        Its largest conditional Lyapunov exponent, per step.
    ridge : float or None
        The selected regularisation parameter.
    first_score, score : float or None
        Its mean valid time in steps, weighted for accuracy: on the first fold tried, and on all.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 600, rng=0)
    >>> trial = pb.tune(series, units=20, budget=1).chosen
    >>> trial.outcome, trial.settings.spectral_radius
    ('validated', 0.0)
    """

    number: int
    settings: Any
    outcome: Literal["validated", "dropped"] | Rejection
    exponent: float | None = None
    ridge: float | None = None
    first_score: float | None = None
    score: float | None = None

    def __str__(self) -> str:
        score = "" if self.score is None else f", score {self.score:.4g}"
        return f"{self.settings}: {self.outcome}{score}"


class Search:
    """The trials of one model family's search `space` on `series`."""

    def __init__(
        self, series: ScaledSeries, scores: StandardisedSeries, space: ModelFamily[Any], seed: int
    ) -> None:
        self.series, self.standardised, self.space, self.seed = series, scores, space, seed
        self.trials: list[Trial] = []
        self.pruner: Pruner | None = None
        self.one_step_error = 1.0  # the initial trials' least, in standard deviations
        self._points: list[Floats] = []

    def run_trials(self, budget: int, prune: bool) -> None:
        rng = np.random.default_rng(self.seed)
        initial_count, axis_count = self.space.initial_points[:budget].shape
        self.run_initial_trials(initial_count, prune)
        halton = qmc.Halton(axis_count, rng=rng).random(int(EXPLORATION_FRACTION * budget))
        halton = halton[: budget - initial_count]
        while (count := len(self.trials)) < budget:
            report_progress("Trying networks", count, budget)
            points = halton[count - initial_count :][:BATCH_SIZE]
            if not len(points):
                progress = (count - len(halton)) / (budget - len(halton))
                step_size = FIRST_STEP_SIZE + progress * (LAST_STEP_SIZE - FIRST_STEP_SIZE)
                points = self._sample_near_elite(min(BATCH_SIZE, budget - count), step_size, rng)
            self._points += list(points)
            with use_progress_callback(None):
                numbers = range(count, len(self._points))
                self.trials += list(map_parallel(self._run_trial, numbers, blocking=True))
        report_progress("Trying networks", budget, budget)

    def rank_trials(self) -> list[Trial]:
        """Return the trained trials, best first."""
        trained = [trial for trial in self.trials if trial.first_score is not None]
        return sorted(trained, key=lambda trial: (-(trial.score or 0), -(trial.first_score or 0)))

    def fit_trial(self, trial: Trial, series: ScaledSeries) -> Fit | None:
        """Fit `trial` to `series`, or return None if its washout leaves too few rows."""
        network = self.space.build_network(trial.settings)
        return self._fit_network(network, measure_memory(network, series), trial, series)

    def _fit_network(
        self, network: System, memory: Memory | None, trial: Trial, series: ScaledSeries
    ) -> Fit | None:
        spans = series.find_usable_spans(0, memory.washout) if memory else []
        if not memory or sum(map(len, spans)) < MIN_TRAINING_ROWS:
            return None
        feature_map = self.space.build_feature_map(trial.settings)
        task = Task(series, series.values, trial.settings.noise, feature_map=feature_map)
        return Fit(network, task, memory, np.random.default_rng([self.seed, trial.number]))

    def run_initial_trials(self, count: int, prune: bool) -> None:
        """Measure the noise level and, on noise-free data, the pruning threshold."""
        self._points = list(self.space.initial_points[:count])

        def run_trial(number: int) -> tuple[Trial, float, float | None]:
            trial = self._create_trial(number, 0)
            if not (fit := self.fit_trial(trial, self.series)):
                return trial, 1.0, None
            trial = self._validate_trial(trial, fit)
            model = build_forecaster(fit, trial.ridge or 0.0)
            errors = self.series.compute_errors(model.residuals, np.zeros(1))
            error = float(np.sqrt(np.mean(errors**2)))
            needs_threshold = prune and error < NOISE_FREE_ERROR
            return trial, error, estimate_threshold(model) if needs_threshold else None

        results = map_parallel(run_trial, range(count), blocking=True)
        trials, errors, thresholds = zip(*results, strict=True)
        self.trials, self.one_step_error = list(trials), min(errors)
        threshold = next((value for value in thresholds if value is not None), None)
        self.pruner = Pruner(self.series, self.standardised, threshold) if prune else None

    def _create_trial(self, number: int, error: float) -> Trial:
        settings = self.space.decode_point(self._points[number], number, error)
        return Trial(number, settings, "no_echo_state")

    def _run_trial(self, number: int) -> Trial:
        trial = self._create_trial(number, self.one_step_error)
        network = self.space.build_network(trial.settings)
        memory = measure_memory(network, self.series)
        if memory and self.pruner:
            rejection, exponent = self.pruner.test_network(network, memory.settling)
            trial = replace(trial, exponent=exponent)
            if rejection:
                return replace(trial, outcome=rejection)
        fit = self._fit_network(network, memory, trial, self.series)
        return self._validate_trial(trial, fit) if fit else trial

    def _validate_trial(self, trial: Trial, fit: Fit) -> Trial:
        ridges = fit.rank_ridges(RIDGE_CANDIDATES)
        trial = replace(trial, first_score=(score := fit.score_fold(ridges[0], LAST_FOLD)))
        best_score = max((other.first_score or 0 for other in self.trials), default=0)
        if score < MIN_RELATIVE_SCORE * best_score:
            return replace(trial, outcome="dropped", ridge=ridges[0])
        ridge = fit.select_ridge(ridges)
        return replace(trial, outcome="validated", ridge=ridge, score=fit.score_ridge(ridge))

    def _sample_near_elite(self, count: int, step_size: float, rng: np.random.Generator) -> Floats:
        """Perturb midpoints of an elite point and the elite's mean, which has less variance."""
        points = [self._points[trial.number] for trial in self.rank_trials()[:ELITE_COUNT]]
        elite = np.array(points or self.space.initial_points)
        weights = 1 / np.arange(1, len(elite) + 1)
        weights /= weights.sum()
        parents = (elite[rng.choice(len(elite), count, p=weights)] + weights @ elite) / 2
        return np.clip(parents + step_size * rng.standard_normal(parents.shape), 0, 1)
