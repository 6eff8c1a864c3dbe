"""The analysis of an input series, shared by all networks that it drives."""

import math
import threading
from collections.abc import Sequence

import numpy as np

from .._core.errors import InputError
from .._core.formatting import format_count
from .._core.validation import Floats
from .._dynamics.lyapunov import compute_kaplan_yorke_dimension
from .._geometry.acceptance import MIN_POINTS
from .._series.standardised_series import standardise_series
from .._series.time_series import TimeSeries
from .._series_analysis.series_dimension import estimate_series_dimension
from .._series_analysis.state_comparison import InputReference

DEFAULT_MARGIN = 0.1  # largest relative difference in dimension of a faithful embedding
MIN_WASHOUT = 128
MAX_PREDICTION_ERROR = 0.5  # relative nearest-neighbour error of a predictable input
MAX_EXCESS_GROWTH = 3.0  # e-foldings that the exponent predicts beyond the measured divergence


class InputSignal:
    """An input series with its dimension, its exponents and a cache of comparison references."""

    def __init__(
        self,
        values: Floats,
        exponents: Floats | None,
        margin: float,
        seed: int,
        starts: Sequence[int] = (0,),
        dt: float | None = None,
    ) -> None:
        """`exponents` are per step, and `margin` is relative to the dimension.

        `starts` holds the offset of each trajectory, and `dt` sets the unit of time in reasons.
        """
        self.series = TimeSeries(values, dt=dt, starts=tuple(starts))
        self.exponents, self.seed = exponents, seed
        self.standardised = standardise_series(self.series)
        self.dimension = estimate_series_dimension(self.standardised, np.random.default_rng(seed))
        self.margin = None if self.dimension.value is None else margin * self.dimension.value
        self.kaplan_yorke = None if exponents is None else compute_kaplan_yorke_dimension(exponents)
        self._references: dict[int, InputReference] = {}
        self._lock = threading.Lock()

    def check_exponents(self) -> None:
        """Raise if `exponents` contradict the series, since they alone can decide a verdict."""
        if self.exponents is None or not self.dimension.interval:
            return
        if self.exponents.sum() > 0 and len(self.exponents) < self.dimension.interval[0]:
            raise InputError(
                "input_exponents is incomplete: expected the whole spectrum, negative exponents "
                f"included, got {len(self.exponents)} for a series of dimension {self.dimension}"
            )
        reference = self.get_reference(0)
        if not reference or not 0 < reference.prediction_error < MAX_PREDICTION_ERROR:
            return
        growth = math.log(reference.prediction_error / max(reference.neighbour_distance, 1e-300))
        if self.exponents[0] * reference.horizon > max(growth, 0) + MAX_EXCESS_GROWTH:
            raise InputError(
                f"the largest input exponent is {self.exponents[0]:.3g} per step, but the "
                f"series stays predictable for {format_count(reference.horizon, 'step')}; if the "
                "exponents are per unit of time, give dt, the time between rows"
            )

    def get_reference(self, washout: int) -> InputReference | None:
        """Return the reference for the rows after `washout`, or None if too few remain."""
        # Rounded up to a power of two, so that the networks of a scan share a few references.
        start = max(MIN_WASHOUT, 1 << washout.bit_length())
        series = self.standardised
        start = min(start, series.median_length // 2)
        horizon = series.timescales.decorrelation if series.has_multiple_trajectories else 0
        if start < washout or np.maximum(series.lengths - start - horizon, 0).sum() < MIN_POINTS:
            return None
        with self._lock:
            if start not in self._references:
                rng = np.random.default_rng(self.seed)
                self._references[start] = InputReference(series, self.dimension, start, rng)
            return self._references[start]
