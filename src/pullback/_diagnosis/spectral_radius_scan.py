"""A scan of one random reservoir over spectral radii: the paper's Figure 1, for any input."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, STATE_COLOUR, SUCCESS_COLOUR, get_axes
from .._core.progress import track_progress, use_progress_callback
from .._core.results import Result
from .._parallel.threads import map_parallel
from .._series_analysis.state_comparison import Difference
from .._systems.networks.esn import ESN
from .._systems.networks.input_standardisation import InputStandardisation
from .classification import Verdict, classify_measurements
from .input_signal import InputSignal
from .measurement import NetworkMeasurements, measure_network

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RADII = (0.03, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9, 1.1, 1.4, 2.0)
DEFAULT_RADIUS = 0.45  # for an input without a dimension, which cannot rank the radii
UNIT_COUNT = 32
INPUT_SCALE = 0.3  # of the summed input: tanh is nonlinear there, but not saturated
BIAS_SCALE = 0.3  # breaks the symmetry of tanh
ERROR_FACTOR, ERROR_TOLERANCE = 1.3, 0.02  # on the lowest nearest-neighbour error of the scan
LEAK_FACTOR = 3  # leak = LEAK_FACTOR / embedding delay, so memory follows the input's timescale

_MARKERS = {
    "faithful": ("o", SUCCESS_COLOUR),
    "inflated": ("^", STATE_COLOUR),
    "collapsed": ("v", STATE_COLOUR),
    "undetermined": ("s", GUIDE_COLOUR),
}


@dataclass(frozen=True, repr=False)
class ScanPoint(Result):
    """One network of a scan. `exponent` is its largest conditional Lyapunov exponent, per step."""

    spectral_radius: float
    verdict: Verdict
    echo_state: str
    exponent: float | None
    difference: Difference | None
    predicted_dimension: float | None

    def __str__(self) -> str:
        return f"spectral radius {self.spectral_radius:g}: {self.verdict}"


@dataclass(frozen=True, repr=False)
class Scan(Result):
    """`recommended` is the longest run of faithful radii, and `chosen` the one diagnosed."""

    points: tuple[ScanPoint, ...]
    recommended: tuple[float, float] | None
    chosen: float
    input_dimension: float
    margin: float

    def __str__(self) -> str:
        if self.recommended is None and any(p.verdict == "faithful" for p in self.points):
            return "the only faithful networks predict the input much worse than others do"
        if self.recommended is None:
            return f"no spectral radius from {RADII[0]:g} to {RADII[-1]:g} is faithful"
        low, high = self.recommended
        span = f"radius {low:g}" if low == high else f"radii from {low:g} to {high:g}"
        return f"faithful at spectral {span}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the input's dimension plus the paired difference against the spectral radius."""
        ax = get_axes(ax)
        level, margin = self.input_dimension, self.margin
        ax.axhline(level, color=INPUT_COLOUR, linestyle="--", label="input, with the margin")
        ax.axhspan(level - margin, level + margin, color=INPUT_COLOUR, alpha=0.1, lw=0)
        if self.recommended:
            low, high = np.add(self.recommended, [-0.02, 0.02])
            ax.axvspan(low, high, 0, 0.035, fc=SUCCESS_COLOUR, alpha=0.6, lw=0, label="recommended")
        for verdict, (marker, colour) in _MARKERS.items():
            rows = [
                (p.spectral_radius, level + p.difference.value, np.ptp(p.difference.interval) / 2)
                for p in self.points
                if p.verdict == verdict and p.difference
            ]
            if rows:
                x, y, half_width = np.transpose(rows)
                ax.errorbar(x, y, half_width, fmt=marker, color=colour, ms=5, label=verdict)
        predicted = [(p.spectral_radius, d) for p in self.points if (d := p.predicted_dimension)]
        if predicted:
            ax.plot(*np.transpose(predicted), ":", color="black", label="predicted (Kaplan-Yorke)")
        if radii := [p.spectral_radius for p in self.points if p.echo_state != "yes"]:
            label, transform = "echo state property not shown", ax.get_xaxis_transform()
            ax.plot(radii, [0.96] * len(radii), "kx", transform=transform, label=label)
        ax.set(xlabel="spectral radius (slower contraction →)", ylabel="correlation dimension")
        ax.margins(y=0.12)
        ax.set_xlim(0, RADII[-1] + 0.06)
        ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
        return ax


def build_reservoir(signal: InputSignal, spectral_radius: float) -> tuple[ESN, dict[str, Any]]:
    """Return a reservoir for the input, and its `ESN.random` arguments for standardised input."""
    series = signal.standardised
    channels = len(series.channels)
    recipe: dict[str, Any] = {
        "units": UNIT_COUNT,
        "inputs": channels,
        "spectral_radius": spectral_radius,
        "input_scale": float(f"{INPUT_SCALE / channels**0.5:.2g}"),
        "bias_scale": BIAS_SCALE,
        "leak": float(f"{min(1, LEAK_FACTOR / series.timescales.delay):.2g}"),
        "rng": signal.seed,
    }

    esn = ESN.random(**recipe)
    moments = series.means, series.standard_deviations
    standardisation = InputStandardisation(signal.series.values.shape[1], series.channels, *moments)
    return standardisation.build_network(esn.W, esn.W_in, esn.bias, esn.leak), recipe


def scan_radii(signal: InputSignal) -> tuple[Scan, NetworkMeasurements]:
    """Measure the reservoir at every radius. Return the scan and the chosen measurements."""

    def measure_radius(radius: float) -> NetworkMeasurements:
        with use_progress_callback(None):
            return measure_network(build_reservoir(signal, radius)[0], signal)

    label = "Scanning the spectral radius"
    results = list(track_progress(map_parallel(measure_radius, RADII), label, len(RADII)))
    points = []
    for radius, result in zip(RADII, results, strict=True):
        verdict, test = classify_measurements(result, signal).verdict, result.echo_state
        dimensions = result.comparison.difference, result.predicted_dimension
        points.append(ScanPoint(radius, verdict, test.verdict, test.exponent, *dimensions))
    tests = [result.comparison.neighbours for result in results]
    errors = np.array([test.error if test else np.inf for test in tests])
    # A network that low-pass filters a noisy input can match its dimension by chance.
    is_accurate = errors <= ERROR_FACTOR * errors.min() + ERROR_TOLERANCE
    groups = groupby(range(len(points)), lambda k: points[k].verdict == "faithful")
    runs = [list(run) for faithful, run in groups if faithful]
    best = max((run for run in runs if is_accurate[run].any()), key=len, default=None)
    closest = min(np.flatnonzero(is_accurate), key=lambda k: _rank_by_faithfulness(results[k]))
    chosen = best[len(best) // 2] if best else int(closest)
    recommended = (RADII[best[0]], RADII[best[-1]]) if best else None
    assert signal.dimension.value and signal.margin
    scan = Scan(tuple(points), recommended, RADII[chosen], signal.dimension.value, signal.margin)
    return scan, results[chosen]


def _rank_by_faithfulness(result: NetworkMeasurements) -> tuple[bool, float]:
    """Return a sort key that is lowest for the network closest to faithful."""
    neighbours, difference = result.comparison.neighbours, result.comparison.difference
    passes = neighbours is not None and neighbours.verdict == "pass"
    return not passes, max(map(abs, difference.interval)) if difference else np.inf
