"""A network trained to continue a series."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np
from numpy.typing import ArrayLike

from ..._core.errors import DivergenceError, InputError
from ..._core.validation import Floats, Ints, Seed, as_count, as_number, as_seed
from ..._io.objects import as_series
from ..._series.standardisation import Standardiser
from ..._systems.arguments import as_input, as_system
from ..._systems.base import System
from ..._systems.immutable import Immutable, freeze_arrays
from ..._systems.networks.esn import ESN
from . import distribution_shift as shift
from .closed_loop import ClosedLoop
from .initialisation import Initialisation
from .learned_spectrum import QUANTILE_LEVELS, LearnedSpectrum, TrainingSummary, estimate_spectrum
from .prediction_intervals import Band, Coverage, compute_interval_bounds
from .readout import Readout, as_readout, freeze_field
from .trend import MIN_COVERAGE, Trend, find_trend

ENSEMBLE_SIZE = 256
MAX_INFLATION, MAX_INFLATED_ERROR = 5.0, 1e-3  # of the residuals; the second in standard deviations
EXPONENT_COUNT, SPECTRUM_STEPS = 8, 50_000
DIVERGENCE_FACTOR = 1e6  # times the magnitude of the training data
MAX_VALUES = 100_000_000  # steps times channels


@dataclass(frozen=True, eq=False, repr=False)
class Forecaster(Immutable):
    """A driven network with a readout of the series' next row, as `train` and `tune` return it.

    Attributes
    ----------
    network : System
        It takes the series in the series' own units.
    readout : Readout
        Maps the state after one row to the next row.
    twin : Readout
        The half-sample readout, fitted to half of the rows. It measures the sampling error.
    anchors : ndarray, shape (count, states)
        Reference states from training, from which closed-loop rollouts start.
    residuals : ndarray, shape (count, channels)
        Out-of-fold one-step errors, which perturb the members of an ensemble.
    quantiles : ndarray, shape (200, channels)
        The distribution of each channel in training.
    settling : int
        The minimum rows of history: the steps after which 1% of the initial state's effect remains.
    ridge : float
        The regularisation parameter.
    noise : float
        The training noise, in standard deviations of the inputs.
    dt : float or None
        The time step of the training data.
    names : tuple of str
        The channel names of the training data.
    validation : float or None
        The cross-validated valid time in steps, weighted for accuracy, if it was measured.
    coverage : Coverage or None
        The coverage of the prediction interval on held-out data, if it was measured.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", eq. 4 to 6, for the
    network with a readout and output feedback.

    Examples
    --------
    >>> wave = np.sin(0.3 * np.arange(510))
    >>> model = pb.train(pb.ESN.random(20, 1, spectral_radius=0.5, rng=0), wave[:500])
    >>> np.allclose(model.forecast(wave[:500], 10)[:, 0], wave[500:], atol=0.01)
    True
    """

    network: System
    readout: Readout
    twin: Readout
    anchors: Floats
    residuals: Floats
    quantiles: Floats
    settling: int
    ridge: float
    noise: float = 0.0
    dt: float | None = None
    names: tuple[str, ...] = ()
    validation: float | None = None
    coverage: Coverage | None = None

    def __post_init__(self) -> None:
        channels, states = as_system(self.network).inputs, self.network.states
        for name in ("readout", "twin"):
            as_readout(getattr(self, name), name, channels, states)
        freeze_field(self, "anchors", (None, states))
        freeze_field(self, "residuals", (None, channels))
        freeze_field(self, "quantiles", (len(QUANTILE_LEVELS), channels))
        as_count(self.settling, "settling")
        for name in ("ridge", "noise", "validation"):
            as_number(getattr(self, name) or 0, name, minimum=0)
        object.__setattr__(self, "names", shift.validate_metadata(self.dt, self.names, channels))
        if not isinstance(self.coverage, Coverage | None):
            raise InputError(f"coverage must be a Coverage or None, got {self.coverage!r:.60}")

    @cached_property
    def closed_loop(self) -> ClosedLoop:
        """The network with its forecasts fed back: an autonomous `System`, for any analysis."""
        return ClosedLoop(self.network, self.readout, self.anchors, self.dt)

    @property
    def run_up(self) -> int:
        """The warm-up length: earlier rows of a history do not affect the state."""
        return 16 * self.settling

    @cached_property
    def disturbances(self) -> Floats:
        """The ensemble's perturbations: the residuals, inflated if they are very small.

        Noise-free data contain few independent windows as long as a forecast, too few to sample
        the regions where the model is least accurate.
        """
        inflation = np.clip(MAX_INFLATED_ERROR / (self.error + 1e-300), 1, MAX_INFLATION)
        # Near rounding error the residuals are mostly bias, whose sign varies between fits.
        bias = self.residuals.mean(axis=0)
        signs = np.where(np.arange(len(self.residuals)) < len(self.residuals) / 2, 1, -1)
        offsets = np.outer(signs, np.hypot(bias, self.error * np.ptp(self.quantiles, axis=0) / 4))
        return freeze_arrays(self.residuals + (inflation - 1) * (self.residuals - bias + offsets))

    def forecast(self, history: ArrayLike, steps: int) -> Floats:
        """Forecast the rows that follow `history`, by a closed-loop rollout.

        Parameters
        ----------
        history : array_like, shape (rows, channels)
            At least `settling` rows. A table's columns are selected by name.
        steps : int
            The number of rows to forecast.

        Returns
        -------
        ndarray, shape (steps, channels)
            The forecast, in the units of `history`.

        Warns
        -----
        UserWarning
            If the end of `history` is out of distribution, has a trend that the model fails to
            follow in a backtest, or is so short that the initial state affects the forecast.
        """
        initial = self._initialise_forecast(self._validate_history(history))
        if reason := self._backtest_trend(initial.history) or initial.warning:
            warnings.warn(f"this forecast cannot be trusted, as {reason}", stacklevel=2)
        return self._compute_forecast(initial, steps)

    def band(self, history: ArrayLike, steps: int) -> Band:
        """Forecast with a 95% prediction interval, from 256 rollouts perturbed by `disturbances`.

        Parameters
        ----------
        history : array_like, shape (rows, channels)
            At least `settling` rows. A table's columns are selected by name.
        steps : int
            The number of rows to forecast.

        Returns
        -------
        Band
        """
        rows = self._validate_history(history)
        return self._build_band(rows, steps, self._backtest_trend(rows))

    def run_backtest(self, rows: Floats, trend: Trend) -> str | None:
        """Forecast the last `rows` from the earlier ones; describe a coverage that is too low."""
        try:
            band = self._build_band(rows[: -trend.backtest_steps], trend.backtest_steps)
        except DivergenceError:
            return trend.describe_failure(0.0)
        coverage = trend.measure_coverage(band.low, band.high, rows)
        return trend.describe_failure(coverage) if coverage < MIN_COVERAGE else None

    def _backtest_trend(self, rows: Floats) -> str | None:
        """Describe a trend that took the history out of the training range, if the backtest fails.

        The one-step error does not show this: a model can track a trend that it cannot continue.
        """
        recent, (low, high) = rows[len(rows) // 2 :], self.readout.bounds
        if ((low <= recent) & (recent <= high)).all() or (trend := find_trend(rows)) is None:
            return None
        return self.run_backtest(rows, trend)

    def _build_band(self, rows: Floats, steps: int, failure: str | None = None) -> Band:
        initial = self._initialise_forecast(rows)
        values = self._compute_forecast(initial, steps)
        ratio = np.inf if failure else initial.error_ratio
        widened = ratio if ratio > shift.MAX_ERROR_RATIO else 1.0
        low = high = np.full_like(values, np.nan)
        if widened < np.inf:
            x, errors = initial.ensemble_states, widened * self.disturbances
            low, high = compute_interval_bounds(initial.loop, x, errors, steps, ENSEMBLE_SIZE)
        # The interval is unbounded out of distribution, and after a member has diverged.
        low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
        low, high = np.minimum(low, values), np.maximum(high, values)
        coverage, recent = self.coverage if widened == 1 else None, rows[-max(steps // 2, 50) :]
        return Band(values, low, high, coverage, widened, recent.copy(), failure)

    def lyapunov_spectrum(
        self, *, k: int | None = None, steps: int = SPECTRUM_STEPS, rng: Seed = None
    ) -> LearnedSpectrum:
        """Compute the closed loop's Lyapunov exponents, and mark those that may be spurious.

        Parameters
        ----------
        k : int, optional
            The number of exponents. The default is 8, or two more than the channels.
        steps : int
            The length of the rollout.
        rng : int or Generator, optional

        Returns
        -------
        LearnedSpectrum
            Per unit of time if the model has a `dt`, otherwise per step.
        """
        default_count = min(max(EXPONENT_COUNT, self.network.inputs + 2), self.network.states)
        k = default_count if k is None else as_count(k, "k", maximum=self.network.states)
        steps = as_count(steps, "steps", minimum=100, maximum=MAX_VALUES // self.network.inputs)
        loops = self.closed_loop, ClosedLoop(self.network, self.twin, self.anchors, self.dt)
        error = self.error + self.noise
        summary = TrainingSummary(self.quantiles, self._active_channels, error, self.validation)
        count = max(k, default_count)  # Later exponents are needed to classify earlier ones.
        return estimate_spectrum(*loops, summary, count, steps, as_seed(rng)).select_leading(k)

    def describe(self) -> dict[str, Any]:
        """Return the model's metadata, for reports."""
        names = ("ridge", "noise", "settling", "dt", "validation")
        settings = {name: getattr(self, name) for name in names}
        is_clipped = self.readout.limits is not None
        return {"network": self.network.describe(), "clipped": is_clipped, **settings}

    def _validate_history(self, history: ArrayLike) -> Floats:
        recording = as_series(history, name="the history")
        shift.check_time_step(self.dt, recording)
        rows = as_input(self.network, shift.select_channels(recording, self.names), "the history")
        if len(rows) < self.settling:
            raise InputError(
                f"history must have at least settling = {self.settling:,} rows to wash out the "
                f"network's initial state, got {len(rows):,}"
            )
        return rows

    @cached_property
    def _active_channels(self) -> Ints:
        """The channels that vary and have nonzero input weights, or all if there are none."""
        is_connected = self.network.W_in.any(axis=0) if isinstance(self.network, ESN) else True
        is_active = (np.ptp(self.quantiles, axis=0) > 0) & is_connected
        return np.flatnonzero(is_active | ~is_active.any())

    @cached_property
    def _scales(self) -> Floats:
        return Standardiser.fit(self.quantiles).standard_deviations

    @cached_property
    def error(self) -> float:
        """The root mean square one-step error, in standard deviations."""
        return shift.compute_rms(self._standardise(self.residuals))

    def _standardise(self, values: Floats) -> Floats:
        """Return the active channels of `values`, in standard deviations of the training data."""
        with np.errstate(over="ignore"):
            return np.clip(values / self._scales, -1e300, 1e300)[..., self._active_channels]

    def measure_error_ratio(self, rows: Floats) -> float:
        """Return the normalised one-step error on the last `rows`; infinite out of distribution."""
        recent = np.ascontiguousarray(rows[-self.run_up - shift.RECENT_ROWS :])
        return self._initialise_forecast(recent).error_ratio

    def adapt_closed_loop(self, rows: Floats) -> ClosedLoop:
        """Return the closed loop, with its clipping limits extended to include the last `rows`."""
        bounds, recent = self.readout.bounds, rows[-shift.RECENT_ROWS :]
        excess = recent - np.clip(recent, *bounds)
        if not excess.any():
            return self.closed_loop
        limits = bounds + 2 * np.array([excess.min(0, initial=0), excess.max(0, initial=0)])
        return ClosedLoop(self.network, replace(self.readout, limits=limits), self.anchors, self.dt)

    def _initialise_forecast(self, rows: Floats) -> Initialisation:
        loop, residuals = self.adapt_closed_loop(rows), self._standardise(self.residuals)
        return Initialisation(rows, loop, self.readout, self.settling, residuals, self._standardise)

    def _compute_forecast(self, initial: Initialisation, steps: int) -> Floats:
        steps = as_count(steps, "steps", maximum=MAX_VALUES // initial.loop.outputs)
        values = initial.loop.simulate_outputs(initial.recent_states[-1], steps)
        limit = DIVERGENCE_FACTOR * np.abs(self.quantiles).max()
        if not (is_bounded := (np.abs(values) <= limit).all(axis=1)).all():
            raise DivergenceError(
                f"the forecast diverged at step {np.argmin(is_bounded)}; train with clip=True, or "
                f"with more than noise={self.noise:g} or ridge={self.ridge:g}"
            )
        return values

    def __repr__(self) -> str:
        return f"<Forecaster: {self.network!r}, ridge {self.ridge:g}>"


@dataclass(frozen=True, eq=False, repr=False)
class UnreliableForecaster(Forecaster):
    """A model that failed the backtest of a trend in its own rows, as `failure` describes."""

    failure: str = ""

    @override
    def _backtest_trend(self, rows: Floats) -> str:
        return self.failure
