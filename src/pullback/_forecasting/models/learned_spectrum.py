"""The Lyapunov spectrum of a trained closed loop, and the detection of spurious exponents."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..._core.errors import DivergenceError, InputError
from ..._core.plotting import GUIDE_COLOUR
from ..._core.validation import Floats, Ints
from ..._dynamics.lyapunov import Spectrum, lyapunov_spectrum
from ..._parallel.threads import map_parallel
from ..._series.standardisation import Standardiser
from ..._systems.simulation import run
from .closed_loop import ClosedLoop

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CONDITIONAL_FRACTION = 0.9  # of the largest conditional exponent, which a valid exponent exceeds
RELATIVE_TOLERANCE = 0.15  # of an exponent's magnitude, or of the largest exponent
CONDITIONAL_STEPS = 2000
QUANTILE_LEVELS = np.linspace(0.0025, 0.9975, 200)
MAX_WASSERSTEIN_DISTANCE = 0.2  # between a rollout and the data, in standard deviations
MIN_GAP_RATIO = 1.5  # of the first spurious exponent to the last valid one
MAX_ERROR = 1e-5  # one-step, in standard deviations; a larger one hides negative exponents
# Model error biases the exponents by BIAS / T^1.5 of the largest, for a valid time of T Lyapunov
# times. The constant was fitted on Hénon, Lorenz and the logistic map, with up to 10% of noise.
BIAS = 0.25


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """The distribution of the training data, and the model's accuracy on them."""

    quantiles: Floats
    active_channels: Ints
    one_step_error: float  # in standard deviations
    valid_steps: float | None  # weighted for accuracy

    def estimate_valid_time(self, exponent: float) -> float:
        """Return it in Lyapunov times; if unmeasured, half of what the one-step error implies."""
        if self.valid_steps is None:
            return max(-float(np.log(self.one_step_error + 1e-300)) / 2, 1e-3)
        return max(self.valid_steps * exponent, 1e-3)


@dataclass(frozen=True, eq=False, repr=False)
class LearnedSpectrum(Spectrum):
    """The `Spectrum` of a closed loop, which contains the data's exponents and spurious ones.

    The standard errors include the change in each exponent when the readout is fitted to half of
    the data with a larger ridge, and the bias of a model with a short valid time. Converted to an
    array, it gives the exponents that are not spurious, for `diagnose(input_exponents=...)`.

    Attributes
    ----------
    doubtful : ndarray of bool
        Whether each exponent may be spurious: a property of the network and not of the data.
    conditional : float
        The network's largest conditional Lyapunov exponent, in the unit of `exponents`.
    reason : str
        Why the first doubtful exponent is marked.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", section 5.
    Benettin et al. (1980), for the QR method.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 1000, rng=0)
    >>> network = pb.ESN.random(60, 2, spectral_radius=0, input_scale=0.2, bias_scale=1, rng=0)
    >>> spectrum = pb.train(network, series).lyapunov_spectrum(steps=3000)
    >>> spectrum.exponents[~spectrum.doubtful].round(1).tolist()
    [0.4, -1.6]
    """

    doubtful: NDArray[np.bool_]
    conditional: float
    reason: str

    def per_time(self, dt: float | None) -> LearnedSpectrum:
        rescaled, factor = Spectrum.per_time(self, dt), (self.dt or 1.0) / (dt or 1.0)
        return replace(self, **vars(rescaled), conditional=self.conditional * factor)

    def select_leading(self, k: int) -> LearnedSpectrum:
        """Return the spectrum of the first `k` exponents."""
        arrays = {name: getattr(self, name)[:k] for name in ("exponents", "errors", "doubtful")}
        dimension = self.kaplan_yorke if k > (self.kaplan_yorke or 0) else None
        return replace(self, **arrays, kaplan_yorke=dimension)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if self.kaplan_yorke is None:
            raise InputError(f"too few of the learned exponents are the data's: {self.reason}")
        return np.array(self.exponents[~self.doubtful], dtype=dtype)

    def __str__(self) -> str:
        return f"{Spectrum.__str__(self)}; {self.reason}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the exponents, and shade those that may be spurious."""
        ax = Spectrum.plot(self, ax)
        if self.doubtful.any():
            limits = np.argmax(self.doubtful) + 0.5, len(self.doubtful) + 0.5
            ax.axvspan(*limits, color=GUIDE_COLOUR, alpha=0.12, lw=0, label="may be spurious")
            ax.legend(loc="lower left")
        return ax


def compute_quantiles(values: Floats) -> Floats:
    """Return each channel's quantiles at `QUANTILE_LEVELS`, faster than `np.quantile` does."""
    return np.sort(values, axis=0)[(QUANTILE_LEVELS * len(values)).astype(int)]


def estimate_spectrum(
    loop: ClosedLoop, half_sample: ClosedLoop, data: TrainingSummary, k: int, steps: int, seed: int
) -> LearnedSpectrum:
    """Compute `k` exponents of `loop`, and test their stability against those of `half_sample`."""

    def compute_spectrum(system: ClosedLoop) -> Spectrum | None:
        try:
            return lyapunov_spectrum(system, k=k, steps=steps, rng=seed).per_time(None)
        except DivergenceError:
            if system is loop:
                raise
            return None

    spectrum, replicate = map_parallel(compute_spectrum, [loop, half_sample])
    assert spectrum
    outputs = loop.simulate_outputs(loop.anchors[0], steps)
    run.check_orbit(outputs, np.inf, 0)
    outputs = outputs[steps // 4 :]
    driven = lyapunov_spectrum(loop.network, outputs[:CONDITIONAL_STEPS], k=1).per_time(None)
    conditional, exponents = float(driven.exponents[0]), spectrum.exponents
    is_finite, shifts = np.isfinite(exponents), np.full(k, np.inf)
    if replicate:
        shifts[is_finite] = np.abs(exponents[is_finite] - replicate.exponents[is_finite])
    count, cause = _count_valid_exponents(spectrum, shifts, conditional, data)
    errors = np.hypot(spectrum.errors, np.where(np.isfinite(shifts), shifts, 0))
    if (largest := float(exponents[0])) >= _compute_tolerances(spectrum)[0]:
        valid_time = data.estimate_valid_time(largest)
        errors = np.hypot(errors, largest * min(BIAS / valid_time**1.5, 1))
        if count and valid_time < 1:
            count, cause = 0, "the model's forecasts fail within one Lyapunov time"
    scales = Standardiser.fit(data.quantiles).standard_deviations
    distances = np.abs(compute_quantiles(outputs) - data.quantiles) / scales
    if distances[:, data.active_channels].mean() > MAX_WASSERSTEIN_DISTANCE:
        count, cause = 0, "the closed loop's distribution differs from the data's"
    subject = f"those after the first {count}" if count else "all"
    reason = "all are the data's" if count == k else f"{subject} may be spurious: {cause}"
    dimension = spectrum.kaplan_yorke if count > (spectrum.kaplan_yorke or 0) else None
    evidence = np.arange(k) >= count, conditional, reason
    per_step = LearnedSpectrum(exponents, errors, dimension, spectrum.steps, None, *evidence)
    return per_step.per_time(loop.dt)


def _compute_tolerances(spectrum: Spectrum) -> Floats:
    """Return a bound on the finite-time error of each exponent."""
    return 4 * spectrum.errors + 10 / spectrum.steps


def _count_valid_exponents(
    spectrum: Spectrum, shifts: Floats, conditional: float, data: TrainingSummary
) -> tuple[int, str]:
    """Return how many leading exponents are the data's, and why the next may be spurious."""
    exponents, tolerances = spectrum.exponents, _compute_tolerances(spectrum)
    error, channel_count = data.one_step_error, len(data.active_channels)
    if exponents[0] < tolerances[0]:
        is_limit_cycle = exponents[0] > -tolerances[0] and error <= MAX_ERROR
        return int(is_limit_cycle), "the closed loop is not chaotic, so it samples only one orbit"
    for rank, exponent in enumerate(exponents):
        if spectrum.kaplan_yorke is not None and rank > spectrum.kaplan_yorke:
            return rank, "they lie beyond the attractor's Kaplan-Yorke dimension"
        if exponent <= CONDITIONAL_FRACTION * conditional:
            return rank, "they do not exceed the network's largest conditional exponent"
        if exponent < -RELATIVE_TOLERANCE * exponents[0] - tolerances[rank]:
            if error > MAX_ERROR:
                return rank, f"errors of {error:.1g} standard deviations hide the contraction"
            # A readout that averages over past inputs adds a cluster of exponents.
            last, *later = exponents[min(max(rank, channel_count - 1), len(exponents) - 1) :]
            if later and later[0] > MIN_GAP_RATIO * last:
                return rank, "no spectral gap separates them from the later exponents"
        if shifts[rank] > RELATIVE_TOLERANCE * max(abs(exponent), exponents[0]) + tolerances[rank]:
            return rank, "they change when the readout is fitted to half the data"
    return len(exponents), ""
