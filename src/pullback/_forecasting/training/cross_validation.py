"""Blocked cross-validation of a readout, from one pass over the series."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from ..._core.errors import InputError
from ..._core.validation import Floats
from ..._parallel.threads import map_parallel
from ..._series.standardisation import Standardiser
from ..._systems.base import System
from ..driven_states import Memory, compute_states_at, iterate_states
from ..models.closed_loop import ClosedLoop
from ..models.feature_maps import IDENTITY, FeatureMap
from ..models.readout import FeatureReadout, Readout, invert_activation
from ..scaled_series import ScaledSeries, partition_spans
from ..valid_time import ForecastOrigins, build_closed_loop_stream
from .ridge import RidgePath, solve_ridge, sum_squared_errors, update_qr_for_ridge

FOLD_COUNT, LAST_FOLD = 4, 3
FOLD_WEIGHTS = np.array([0.2, 0.2, 0.2, 0.4])  # Only the last fold is forecast from its past alone.
MIN_TRAINING_ROWS = 40  # after the washout
ORIGINS_PER_FOLD = 32  # the kernel's batch size
TAIL_FRACTION = 0.002  # of the targets, whose range sets the margin of the clipping limits


@dataclass(frozen=True, eq=False)
class Task:
    """Predict row n of `targets` from the features of the state driven by the `inputs` before n.

    As in `ClosedLoop`, exogenous channels precede fed-back ones in `inputs`.
    """

    inputs: ScaledSeries
    targets: Floats
    noise: float = 0.0  # added to the inputs, in their standard deviations
    clip: bool = True
    activation: str = "identity"
    feature_map: FeatureMap = IDENTITY
    has_feedback: bool = True  # whether the targets are the last channels of `inputs`

    @cached_property
    def limits(self) -> Floats | None:
        """The extremes, each extended by the width of its tail, so a hard bound has no margin."""
        if not self.clip:
            return None
        levels = np.array([[0, 1], [TAIL_FRACTION, 1 - TAIL_FRACTION]])
        extremes, tails = np.quantile(self.targets, levels, axis=0)
        return 2 * extremes - tails

    @cached_property
    def preactivation_scales(self) -> Floats:
        preactivations = invert_activation(self.activation, self.targets)
        return Standardiser.fit(preactivations).standard_deviations


class Fit:
    """The R factor of each fold, from which a readout follows for any ridge and subset of folds.

    Giving `ridge` allows a faster factorisation, which is valid only for that ridge or larger.
    """

    def __init__(
        self, system: System, task: Task, memory: Memory, rng: Generator, ridge: float | None = None
    ) -> None:
        self.network, self.task, self.memory, self.inputs = system, task, memory, task.inputs
        self._ridge, self._feature_count = ridge, task.feature_map.count_features(system.states)
        spans = self.inputs.find_usable_spans(0, memory.washout)
        if (row_count := sum(map(len, spans))) < MIN_TRAINING_ROWS:
            raise InputError(
                f"the series is too short: training needs {MIN_TRAINING_ROWS} rows after a washout "
                f"of {memory.washout:,}, got {row_count}"
            )
        self.folds = partition_spans(spans, FOLD_COUNT)
        jobs = list(zip(self.folds, rng.spawn(FOLD_COUNT), strict=True))
        self.r_factors = list(map_parallel(lambda job: self._factorise_fold(*job), jobs))
        self.extra_r_factor: Floats | None = None  # of rows that belong to no fold
        self.forgetting_factor = 1.0  # the weight of a fold, relative to the next nearer one
        self._paths: dict[tuple[int, ...], RidgePath] = {}
        self._scores: dict[tuple[float, int], float] = {}
        self._origins: dict[int, tuple[ForecastOrigins, Floats]] = {}

    def _factorise_fold(self, spans: list[range], rng: Generator) -> Floats:
        task, r_factor, warmup = self.task, None, self.memory.warmup
        ridge_per_row = (self._ridge or 0) / (FOLD_COUNT * sum(map(len, spans)))

        def add_noise(values: Floats) -> Floats:
            if not task.noise:
                return values
            return values + task.noise * self.inputs.scales * rng.standard_normal(values.shape)

        for span in spans:
            for rows, states in iterate_states(self.network, self.inputs, span, warmup, add_noise):
                x = task.feature_map.compute_features(states)
                y = invert_activation(task.activation, task.targets[rows])
                r_factor = update_qr_for_ridge(ridge_per_row * len(x), r_factor, x, y)
        assert r_factor is not None
        return r_factor

    def get_ridge_path(self, *held_out: int) -> RidgePath:
        """Return the cached ridge path of all folds except `held_out`."""
        if held_out not in self._paths:
            self._paths[held_out] = RidgePath(self._select_r_factors(held_out), self._feature_count)
        return self._paths[held_out]

    def solve_readout(self, ridge: float, *held_out: int) -> Readout:
        if self._ridge is not None:  # An SVD is faster only for several ridges.
            weights = solve_ridge(self._select_r_factors(held_out), self._feature_count, ridge)
        else:
            weights = self.get_ridge_path(*held_out).solve_at(ridge)
        task = self.task
        if task.feature_map == IDENTITY:
            return Readout(*weights, task.activation, task.limits)
        return FeatureReadout(*weights, task.activation, task.limits, feature_map=task.feature_map)

    def _select_r_factors(self, held_out: tuple[int, ...]) -> list[Floats]:
        # Weights decay with the distance from the one held-out fold, or else from the series' end.
        centre, decay = held_out[0] if len(held_out) == 1 else FOLD_COUNT, self.forgetting_factor
        selected = [
            r_factor if decay == 1 else r_factor * decay ** ((abs(fold - centre) - 1) / 2)
            for fold, r_factor in enumerate(self.r_factors)
            if fold not in held_out
        ]
        return selected if self.extra_r_factor is None else [*selected, self.extra_r_factor]

    def get_origins(self, fold: int) -> tuple[ForecastOrigins, Floats]:
        """Return the cached forecast origins of `fold`, and the network's states there."""
        if fold not in self._origins:
            origins = ForecastOrigins.from_spans(self.inputs, self.folds[fold], ORIGINS_PER_FOLD)
            states = compute_states_at(self.network, self.inputs, origins.rows, self.memory.warmup)
            self._origins[fold] = origins, states
        return self._origins[fold]

    def sum_one_step_errors(self, ridge: float, fold: int) -> Floats:
        """Return each output's sum of squared standardised errors on the held-out `fold`."""
        scales = self.task.preactivation_scales  # Unscaled squares could overflow.
        r_factor = self.r_factors[fold] / np.r_[np.ones(1 + self._feature_count), scales]
        weights, bias = self.get_ridge_path(fold).solve_at(ridge)
        return sum_squared_errors(r_factor, weights / scales[:, None], bias / scales)

    def score_fold(self, ridge: float, fold: int) -> float:
        """Return the mean valid time, weighted for accuracy, of forecasts of a held-out `fold`."""
        if (ridge, fold) not in self._scores:
            origins, states = self.get_origins(fold)
            loop = ClosedLoop(self.network, self.solve_readout(ridge, fold), states)
            scores = origins.score_forecasts(build_closed_loop_stream(loop, states))[1]
            self._scores[ridge, fold] = float(scores.mean())
        return self._scores[ridge, fold]

    def score_ridge(self, ridge: float) -> float:
        """Return the weighted mean of the folds' scores."""
        return float(FOLD_WEIGHTS @ [self.score_fold(ridge, fold) for fold in range(FOLD_COUNT)])

    def rank_ridges(self, count: int) -> list[float]:
        """Return the best `count` ridges on the last fold, by a coarse-to-fine search."""
        ridges = self.get_ridge_path(LAST_FOLD).list_ridges()

        def compute_loss(ridge: float) -> float:
            return -self.score_fold(ridge, LAST_FOLD)

        best = ridges.index(min(coarse := ridges[::-2], key=compute_loss))
        candidates = {*coarse, *ridges[max(best - 1, 0) : best + 2]}
        return sorted(sorted(candidates, reverse=True), key=compute_loss)[:count]

    def select_ridge(self, ridges: list[float]) -> float:
        """Return the ridge with the best score on all folds."""

        def cache_scores(fold: int) -> list[float]:
            return [self.score_fold(ridge, fold) for ridge in ridges]

        list(map_parallel(cache_scores, range(FOLD_COUNT), blocking=True))
        return max(ridges, key=self.score_ridge)

    def copy_with(self, **changes: Any) -> Self:
        """Return a copy with other `r_factors`, `extra_r_factor` or `forgetting_factor`."""
        other = copy.copy(self)
        vars(other).update(changes, _paths={}, _scores={})
        return other
