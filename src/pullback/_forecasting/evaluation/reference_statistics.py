"""The long-term statistics of the training data, and the test of a closed loop against them."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._core.validation import Floats
from ..._dynamics.lyapunov import lyapunov_spectrum
from ..._geometry.estimate import Estimate
from ..._parallel.threads import run_concurrently
from ..._series.standardisation import Standardiser
from ..._series.standardised_series import standardise_series
from ..._series_analysis.rosenstein import Exponent, estimate_invariants
from ..._series_analysis.series_dimension import estimate_series_dimension
from ..models.closed_loop import ClosedLoop
from ..models.forecaster import Forecaster
from ..models.learned_spectrum import compute_quantiles
from ..scaled_series import ScaledSeries
from .climate import Climate, Distance, Profile, Verdict

MIN_STEPS, MAX_STEPS, DECORRELATION_TIMES = 30_000, 300_000, 1000  # the length of a rollout
SEGMENT_COUNT = 4
FIXED_POINT_TOLERANCE = 0.02  # standard deviations
MAX_CLIPPED_FRACTION = 0.1  # of a rollout; with more, it has diverged
BASE_TOLERANCE, VARIATION_FACTOR = 0.06, 1.25  # the second times the distance between segments
MAX_TOLERANCE = 0.6  # beyond which a match is uninformative
INVARIANT_TOLERANCE = 0.1  # relative to the data's dimension or exponent


class ReferenceStatistics:
    """The distribution, power spectrum and invariants of `training`, with their tolerances."""

    def __init__(self, training: ScaledSeries, decorrelation: int, seed: int) -> None:
        self.training, self.seed, self.channels = training, seed, training.active_channels
        self.standardiser = Standardiser(training.values.mean(axis=0), training.scales)
        self.steps = int(np.clip(DECORRELATION_TIMES * decorrelation, MIN_STEPS, MAX_STEPS))
        limits = training.row_count // (8 * SEGMENT_COUNT), int(np.median(training.lengths)) // 2
        self.window = max(min(64 * decorrelation, *limits), 4)

    def compute_profile(self, values: Floats) -> Profile:
        """Estimate the power spectrum by Welch's method, with Hann windows that overlap by half.

        `scipy.signal.welch` is up to 50 times slower on the many short windows of a rollout.
        """
        scores = self.standardiser.transform(values)[-MAX_STEPS:, self.channels]
        power = np.full(self.window // 2 + 1, 1e-300)
        for channel in scores.T:
            windows = sliding_window_view(channel - channel.mean(), self.window)
            tapered = windows[:: self.window // 2] * np.hanning(self.window + 2)[1:-1]
            power += (np.abs(np.fft.rfft(tapered)) ** 2).sum(axis=0)
        return Profile(compute_quantiles(scores), power / power.sum())

    @cached_property
    def exponent(self) -> Exponent:
        return estimate_invariants(standardise_series(self.training), None, self.seed)[1]

    @cached_property
    def profile(self) -> Profile:
        return self.compute_profile(self.training.values)

    @cached_property
    def tolerances(self) -> Floats:
        """For both distances, from the largest between a segment and the other training rows."""
        segments, distances = np.array_split(self.training.values, SEGMENT_COUNT), []
        for index, segment in enumerate(segments):
            others = self.compute_profile(np.vstack(segments[:index] + segments[index + 1 :]))
            distances.append(self.compute_profile(segment).compute_distances(others))
        return BASE_TOLERANCE + VARIATION_FACTOR * np.max(distances, axis=0)

    def simulate_rollout(self, loop: ClosedLoop) -> tuple[Floats, tuple[Verdict, str] | None]:
        """Return a long rollout and, if it diverges or reaches a fixed point, the verdict."""
        rollout = loop.simulate_outputs(loop.anchors[-1], self.steps)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.standardiser.transform(rollout)[:, self.channels]
        if not (is_bounded := (np.abs(scores) < 1e6).all(axis=1)).all():
            return rollout, ("diverges", f"the closed loop diverges at step {is_bounded.argmin()}")
        low, high = loop.readout.bounds
        is_clipped = ((rollout <= low) | (rollout >= high))[:, self.channels].any(axis=1)
        if is_clipped[self.steps // 2 :].mean() > MAX_CLIPPED_FRACTION:
            reason = f"the closed loop leaves the data's range at step {is_clipped.argmax():,}"
            return rollout, ("diverges", f"{reason}, and only clipping bounds it")
        transient = np.flatnonzero(np.abs(scores - scores[-1]).max(axis=1) > FIXED_POINT_TOLERANCE)
        if (step := int(transient.max(initial=0))) < self.steps * 3 // 4:
            return rollout, ("dies", f"the closed loop converges to a fixed point by step {step:,}")
        return rollout, None

    def measure_distance(self, loop: ClosedLoop) -> float:
        """Return the distance of a rollout's second half from the data, relative to the tolerance.

        It is infinite for divergence or a fixed point. A wrong largest exponent adds 1.
        """
        rollout, failure = self.simulate_rollout(loop)
        if failure:
            return np.inf
        profile = self.compute_profile(rollout[self.steps // 2 :])
        distance = float((profile.compute_distances(self.profile) / self.tolerances).max())
        if distance > 1 or self.exponent.value is None:
            return distance
        return distance + (_compare_estimates(self.exponent, self._compute_exponent(loop)) is False)

    def evaluate_climate(self, model: Forecaster, series: ScaledSeries) -> Climate:
        """Test `model` against `series`, which is the training rows and then the held-out rows."""
        rollout, failure = self.simulate_rollout(model.closed_loop)
        # The held-out rows are too few for the invariants, and the model was not fitted to those.
        jobs = [lambda: estimate_invariants(standardise_series(series), model.dt, self.seed)]
        if not failure:
            jobs.append(lambda: self._estimate_invariants(rollout[-series.row_count :], model))
        invariants: list[tuple[Estimate, Exponent]] = list(run_concurrently(*jobs))
        expected, actual = invariants[0], invariants[-1]
        if failure:
            skipped = Estimate("skipped", failure[1]), Exponent("skipped", failure[1])
            return Climate(*failure, self.steps, *expected, *skipped)
        held_out = self.compute_profile(series.values[self.training.row_count :])
        profile, segments = self.compute_profile(rollout), np.array_split(rollout, SEGMENT_COUNT)
        distances = [self.compute_profile(rows).compute_distances(held_out) for rows in segments]
        ranges = np.min(distances, axis=0), np.max(distances, axis=0)
        table = np.transpose([profile.compute_distances(held_out), *ranges, self.tolerances])
        distribution, spectrum = (
            Distance(value, (low, high), allowed) for value, low, high, allowed in table.tolist()
        )
        checks = {
            "distribution": _check_distance(distribution),
            "power spectrum": _check_distance(spectrum),
            "dimension": _compare_estimates(expected[0], actual[0]),
            "largest exponent": _compare_estimates(expected[1], actual[1]),
        }
        profiles = {"held-out data": held_out, "free run": profile}
        verdict = _classify_climate(checks, self.steps)
        return Climate(*verdict, self.steps, *expected, *actual, distribution, spectrum, profiles)

    def _estimate_invariants(self, rollout: Floats, model: Forecaster) -> tuple[Estimate, Exponent]:
        scores = standardise_series(ScaledSeries(rollout[:, self.channels]))
        dimension = estimate_series_dimension(scores, np.random.default_rng(self.seed))
        return dimension, self._compute_exponent(model.closed_loop)

    def _compute_exponent(self, loop: ClosedLoop) -> Exponent:
        spectrum = lyapunov_spectrum(loop, k=1, steps=self.steps, x0=loop.anchors[-1])
        # With a zero exponent, a perturbation can still grow by e^2 over the rollout.
        value, margin = float(spectrum.exponents[0]), 2 / (spectrum.steps * (loop.dt or 1))
        low, high = spectrum.intervals[0].tolist()
        reason, interval = "from the closed loop's Jacobians", (low - margin, high + margin)
        return Exponent("ok", reason, value, interval, method="jacobian", unit=spectrum.unit)


def _check_distance(distance: Distance) -> bool | None:
    """Return whether `distance` is within its tolerance, or None if that is undetermined."""
    if distance.value > distance.allowed:
        return None if distance.spread[0] <= distance.allowed else False
    return None if distance.allowed > MAX_TOLERANCE else True


def _compare_estimates(expected: Estimate, actual: Estimate) -> bool | None:
    """Return whether the intervals overlap within the tolerance, or None if either is missing."""
    if expected.value is None or not expected.interval or not actual.interval:
        return None
    gap = max(expected.interval[0] - actual.interval[1], actual.interval[0] - expected.interval[1])
    return gap <= INVARIANT_TOLERANCE * abs(expected.value)


def _classify_climate(checks: dict[str, bool | None], steps: int) -> tuple[Verdict, str]:
    def format_names(outcome: bool | None) -> str:
        names = [name for name, result in checks.items() if result is outcome]
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    rollout = f"a closed-loop rollout of {steps:,} steps"
    if format_names(False):
        return "differs", f"{rollout} differs from the data in its {format_names(False)}"
    if not (checks["distribution"] and checks["power spectrum"]):
        return "undetermined", f"the data, or {rollout}, vary too much between segments to compare"
    caveat = f"; the {format_names(None)} could not be compared" if format_names(None) else ""
    return "holds", f"{rollout} matches the data in its {format_names(True)}{caveat}"
