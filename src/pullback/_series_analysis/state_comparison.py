"""Compare states with the input that drove them, row for row. Only arrays are needed."""

from dataclasses import dataclass

import numpy as np

from .._core.results import Result
from .._core.statistics import compute_jackknife_error, compute_t_critical
from .._core.validation import Floats
from .._geometry.acceptance import build_estimate, has_plateau
from .._geometry.estimate import Estimate
from .._geometry.log_curve import LogCurve
from .._geometry.scaling_curve import BLOCK_COUNT, choose_centres, compute_scaling_curve
from .._geometry.scaling_region import fit_scaling
from .._kernels.linalg.slope_weights import compute_slope_weights
from .._series.pca import equalise_variances
from .._series.standardised_series import StandardisedSeries
from . import neighbour_prediction as prediction

PAIR_BUDGET = 2e8
MAX_NOISE_RATIO = 1.5  # to the distance between neighbours in the input's own coordinates


@dataclass(frozen=True, repr=False)
class Difference(Result):
    """The states' dimension minus the input's, over the range `sums` of the correlation sum."""

    value: float
    interval: tuple[float, float]
    sums: tuple[float, float]

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:+.2f} (95% interval {low:+.2f} to {high:+.2f})"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """`difference` is None if the states' curve does not cover the input's scaling region.

    `directions` is the number of principal components that were compared.
    """

    dimension: Estimate
    difference: Difference | None = None
    neighbours: prediction.NeighbourTest | None = None
    directions: int | None = None

    def __str__(self) -> str:
        return str(self.dimension)


class InputReference:
    """The statistics of an input at `rows`, which exclude each trajectory's `washout`."""

    def __init__(
        self, series: StandardisedSeries, estimate: Estimate, washout: int, rng: np.random.Generator
    ) -> None:
        assert estimate.embedding and estimate.curve and estimate.fit
        horizon = series.timescales.decorrelation
        self.fit, self.theiler, self.horizon = estimate.fit, estimate.curve.theiler, horizon
        self.rows = series.find_interior_rows(max(washout, estimate.embedding.span), horizon)
        points = estimate.embedding.gather_vectors(series.values, self.rows)
        self.centres = choose_centres(len(points), rng, PAIR_BUDGET)
        self.curve = LogCurve(compute_scaling_curve(points, self.theiler, self.centres))
        self.pairs = pairs = prediction.find_neighbour_pairs(points, self.theiler)
        self.neighbour_distance = prediction.compute_pair_error(points, pairs)
        self.futures = series.values[self.rows + horizon]
        self.prediction_error = prediction.compute_pair_error(self.futures, pairs)

    def compare_states(self, components: Floats) -> Comparison:
        """Compare the principal `components` of the states at `rows` with the input."""
        if not components.shape[1]:
            dimension = Estimate("no_scaling_region", "the states are constant")
            neighbours = self._test_neighbours(np.zeros((len(components), 1)))
            return Comparison(dimension, None, neighbours, 0)
        # At this resolution, the variation between rows with neighbouring inputs is noise.
        scatter = np.sqrt(prediction.compute_semivariances(components, self.pairs).mean(axis=0))
        noise = scatter / max(MAX_NOISE_RATIO * self.neighbour_distance, 1e-9)
        states = equalise_variances(components, round(2 * self.fit.slope + 1), noise)
        curve = compute_scaling_curve(states, self.theiler, self.centres)
        log = LogCurve(curve)
        fit = fit_scaling(curve, self._find_shared_range(log))
        dimension = build_estimate(curve, fit)
        difference = self._compare_slopes(log, is_plateau=fit is not None and has_plateau(fit))
        return Comparison(dimension, difference, self._test_neighbours(states), states.shape[1])

    def _test_neighbours(self, states: Floats) -> prediction.NeighbourTest:
        error, horizon = self.prediction_error, self.horizon
        return prediction.run_neighbour_test(states, self.futures, error, self.theiler, horizon)

    def _find_shared_range(self, other: LogCurve) -> tuple[float, float]:
        """Return the input's range of C, without any of its lower half that either curve lacks."""
        low, high = self.fit.sums
        minima = [float(np.exp(curve.y[0])) for curve in (self.curve, other) if len(curve.y)]
        return min(max([low, *minima]), (low * high) ** 0.5), high

    def _compare_slopes(self, states: LogCurve, *, is_plateau: bool) -> Difference | None:
        """Return the difference of the slopes at equal C, paired by block of time.

        The interval also covers the difference in each half of the range or, if the states' slope
        has no plateau (as when noise raises it), at each end.
        """
        low, high = sums = self._find_shared_range(states)
        middle = (low * high) ** 0.5
        slopes, influence = [], []
        for curve in (states, self.curve):
            ranges = [curve.locate_range(part) for part in (sums, (low, middle), (middle, high))]
            if not all(map(len, ranges)):
                return None
            weights = compute_slope_weights(curve.x, np.concatenate(ranges))
            slopes.append(weights @ curve.y)
            influence.append(curve.compute_slope_influence(weights[0]))
        value, fine, coarse = (slopes[0] - slopes[1]).tolist()
        error = compute_jackknife_error(influence[0] - influence[1])
        curvature = (fine - coarse) / (2 if is_plateau else 1)
        half_width = float(np.hypot(compute_t_critical(BLOCK_COUNT - 1) * error, curvature))
        return Difference(value, (value - half_width, value + half_width), sums)
