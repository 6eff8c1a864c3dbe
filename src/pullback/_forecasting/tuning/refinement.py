"""Refine the best trials, and select the best model that reproduces the data's climate."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..._core.progress import use_progress_callback
from ..._parallel.threads import map_parallel
from ..evaluation.coverage import calibrate_residuals
from ..evaluation.reference_statistics import ReferenceStatistics
from ..models.closed_loop import ClosedLoop
from ..models.forecaster import Forecaster
from ..training.cross_validation import LAST_FOLD, Fit
from ..training.fitting import build_forecaster
from ..training.multistep_loss import add_multistep_loss
from ..training.stabilisation import stabilise_fit
from .pruning import estimate_threshold
from .search import NOISE_FREE_ERROR, Search, Trial

BATCHES = (slice(0, 4), slice(4, 6), slice(6, 8))  # of the ranking, refined until one is accepted
LOSS_HORIZONS = (32, 64)
MAX_STABILISATIONS = 2
FORGETTING_FACTOR, MIN_FORGETTING_SCORE = 0.4, 0.93  # the second relative to the score without it
ACCEPTED_DISTANCE = 0.65  # from the training data's climate, relative to the tolerance
DISTANCE_PENALTY = 0.25  # the fraction of the score that is deducted at a distance of 1
# The fractions of the best score that a model needs to be preferred for its spectrum or climate.
MIN_SPECTRUM_SCORE, MIN_CLIMATE_SCORE = 0.85, 0.6


@dataclass(frozen=True, eq=False)
class Candidate:
    """A trial, fitted to forecasts of `loss_horizon` steps."""

    trial: Trial
    fit: Fit
    loss_horizon: int = 1
    distance: float = np.inf  # from the training data's climate, relative to the tolerance

    @property
    def ridge(self) -> float:
        return self.trial.ridge or 0.0

    @property
    def score(self) -> float:
        return self.fit.score_ridge(self.ridge)

    @property
    def sort_key(self) -> tuple[bool, bool, float]:
        """A matching climate ranks first, then a stable loop, then the penalised score."""
        score = self.score * (1 - DISTANCE_PENALTY * min(self.distance, 1))
        return self.distance <= 1, self.distance < np.inf, score

    @cached_property
    def model(self) -> Forecaster:
        return build_forecaster(self.fit, self.ridge, self.score)

    def measure_climate(self, reference: ReferenceStatistics) -> Candidate:
        """Return a copy with `distance` set."""
        return replace(self, distance=reference.measure_distance(self.model.closed_loop))


def select_candidate(search: Search, reference: ReferenceStatistics) -> Candidate | None:
    """Return the best candidate whose climate matches, or else the best of the others."""
    trials, candidates = search.rank_trials(), list[Candidate]()
    refine_trial = partial(_refine_trial, search, reference)
    with use_progress_callback(None):
        is_noise_free = search.one_step_error < NOISE_FREE_ERROR
        if is_noise_free and (candidate := _select_by_spectrum(search, reference)):
            return candidate
        for batch in BATCHES:
            candidates += filter(None, map_parallel(refine_trial, trials[batch], blocking=True))
            best = max((candidate.score for candidate in candidates), default=0)
            candidates = [item for item in candidates if item.score >= MIN_CLIMATE_SCORE * best]
            if best < 1 or any(item.distance <= ACCEPTED_DISTANCE for item in candidates):
                break
    return max(candidates, key=lambda candidate: candidate.sort_key, default=None)


def calibrate_model(candidate: Candidate) -> Forecaster:
    """Return the model, with its prediction interval calibrated on the last fold."""
    model, (origins, states) = candidate.model, candidate.fit.get_origins(LAST_FOLD)
    loop = ClosedLoop(model.network, candidate.fit.solve_readout(model.ridge, LAST_FOLD), states)
    steps = choose_coverage_steps(candidate.score)
    residuals = calibrate_residuals(loop, model.residuals, origins, states, steps)
    return replace(model, residuals=residuals)


def choose_coverage_steps(valid_steps: float) -> int:
    """Return the forecast length for measuring coverage, by which most forecasts have failed."""
    return int(np.clip(2 * valid_steps, 20, 2000))


def _select_by_spectrum(search: Search, reference: ReferenceStatistics) -> Candidate | None:
    """Return a near-best model that has the data's whole spectrum, trying short memories first.

    With excess memory, one state of the data has several representations, which adds exponents.
    """
    ranked = search.rank_trials()
    trials = [t for t in ranked if (t.score or 0) >= MIN_SPECTRUM_SCORE * (ranked[0].score or 0)]
    trials.sort(key=lambda trial: search.space.estimate_retention(trial.settings))
    for candidate in filter(None, map(partial(_refine_trial, search, reference), trials[:2])):
        is_accepted = candidate.distance <= ACCEPTED_DISTANCE
        if is_accepted and estimate_threshold(candidate.model) is not None:
            return candidate
    return None


def _refine_trial(search: Search, reference: ReferenceStatistics, trial: Trial) -> Candidate | None:
    """Fit `trial` to all training rows, refine it on noisy data, and stabilise it if needed."""
    if (fit := search.fit_trial(trial, reference.training)) is None:
        return None
    best = unrefined = Candidate(trial, fit)
    if search.one_step_error >= NOISE_FREE_ERROR:
        best = _select_forgetting_factor(_select_loss_horizon(unrefined))
    variants = [best.measure_climate(reference)]
    for iteration in range(MAX_STABILISATIONS):
        if variants[-1].distance < np.inf:
            break
        if (fit := stabilise_fit(best.fit, best.ridge)) is best.fit:
            break
        if iteration == 0 and best.loss_horizon > 1:  # This recovers most of the lost accuracy.
            fit = add_multistep_loss(fit, fit, best.ridge, best.loss_horizon * 3 // 4)
        best = replace(best, fit=fit)
        variants.append(best.measure_climate(reference))
    if variants[-1].distance > ACCEPTED_DISTANCE and best.fit is not unrefined.fit:
        variants.append(unrefined.measure_climate(reference))
    return max(variants, key=lambda candidate: candidate.sort_key)


def _select_loss_horizon(base: Candidate) -> Candidate:
    """Try multi-step losses, for one channel only: several would couple the regressions."""
    variants = [base]
    for steps in LOSS_HORIZONS if base.fit.inputs.values.shape[1] == 1 else ():
        if steps < 2 * base.score:
            fit = add_multistep_loss(base.fit, variants[-1].fit, base.ridge, steps)
            variants.append(Candidate(base.trial, fit, steps))
    return max(variants, key=lambda candidate: candidate.score)


def _select_forgetting_factor(base: Candidate) -> Candidate:
    """Weight recent rows more, to allow for nonstationarity, unless the score clearly falls."""
    if base.fit.inputs.has_multiple_trajectories:
        return base
    weighted = replace(base, fit=base.fit.copy_with(forgetting_factor=FORGETTING_FACTOR))
    return weighted if weighted.score >= MIN_FORGETTING_SCORE * base.score else base
