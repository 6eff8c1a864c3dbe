"""The tests that reject a network before it is trained."""

from typing import Literal

import numpy as np

from ..._core.errors import DivergenceError
from ..._dynamics.lyapunov import lyapunov_spectrum
from ..._series.pca import equalise_variances, fit_principal_components
from ..._series.standardised_series import StandardisedSeries
from ..._series.time_series import TimeSeries
from ..._series_analysis import neighbour_prediction as prediction
from ..._systems.base import System
from ..._systems.simulation import run
from ..models.forecaster import Forecaster

type Rejection = Literal["no_echo_state", "inflated", "collapsed"]

EXPONENT_ROWS, NEIGHBOUR_ROWS = 400, 1200  # after the washout
COMPONENT_COUNT, WHITENED_COUNT = 12, 3  # principal components of the states
EMBEDDING_DIMENSION = 6
SPECTRUM_STEPS = 5000


class Pruner:
    """Rejects networks that lack the echo state property, or that do not embed the attractor.

    `threshold`, if known, is the input's first Lyapunov exponent beyond its Kaplan-Yorke dimension,
    per step. A larger conditional exponent inflates the attractor's dimension.
    """

    def __init__(self, u: TimeSeries, scores: StandardisedSeries, threshold: float | None) -> None:
        span, self.threshold = max(u.spans, key=len), threshold
        self._u, self._scores = (data.values[span.start : span.stop] for data in (u, scores))
        self._embedding = scores.make_embedding(scores.count_lags(EMBEDDING_DIMENSION))
        self._stride = max(scores.timescales.delay // 4, 1)  # Oversampled rows add no neighbours.
        self._theiler = scores.get_theiler_window(self._embedding) // self._stride
        self._lead_time = scores.timescales.decorrelation
        self._reference_errors: dict[int, float] = {}  # of the delay embedding, by first row

    def test_network(self, network: System, settling: int) -> tuple[Rejection | None, float]:
        """Return the reason to reject `network`, if any, and its largest conditional exponent."""
        spectrum = lyapunov_spectrum(network, self._u[: settling + EXPONENT_ROWS], k=1)
        exponent, low = float(spectrum.exponents[0]), float(spectrum.intervals[0, 0])
        if low > 0:
            return "no_echo_state", exponent
        if self.threshold is not None and low > self.threshold:
            return "inflated", exponent
        return ("collapsed" if self._is_collapsed(network, settling) else None), exponent

    def _is_collapsed(self, network: System, settling: int) -> bool:
        """Apply the nearest-neighbour prediction test of `diagnose` to a short segment."""
        start = max(1 << (2 * settling).bit_length(), self._embedding.span)
        stop = min(start + NEIGHBOUR_ROWS * self._stride, len(self._u) - self._lead_time)
        if len(rows := np.arange(start, stop, self._stride)) < NEIGHBOUR_ROWS // 2:
            return False
        futures = self._scores[rows + self._lead_time]
        if start not in self._reference_errors:
            points = self._embedding.gather_vectors(self._scores, rows)
            pairs = prediction.find_neighbour_pairs(points, self._theiler)
            self._reference_errors[start] = prediction.compute_pair_error(futures, pairs)
        states = run.compute_orbit(network, np.zeros((1, network.states)), self._u[:stop])[rows, 0]
        components = fit_principal_components(states[::8], COMPONENT_COUNT).project_points(states)
        if not components.shape[1]:
            return True
        points = equalise_variances(components, WHITENED_COUNT, np.zeros(components.shape[1]))
        reference, theiler = self._reference_errors[start], self._theiler
        test = prediction.run_neighbour_test(points, futures, reference, theiler, self._lead_time)
        return test.verdict == "fail"


def estimate_threshold(model: Forecaster) -> float | None:
    """Return the last exponent of the Kaplan-Yorke sum, per step, unless it may be spurious."""
    try:
        spectrum = model.lyapunov_spectrum(steps=SPECTRUM_STEPS).per_time(None)
    except DivergenceError:
        return None
    return None if spectrum.kaplan_yorke is None else float(np.asarray(spectrum)[-1])
