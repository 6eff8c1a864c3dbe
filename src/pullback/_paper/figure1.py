"""Figure 1: the dimension of a network's states against the scaling of W.

The paper's protocol pools the ends of short trajectories. The reference protocol (the "sound"
columns) subsamples one long trajectory, and estimates its dimension as `diagnose` does.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from .. import catalog
from .._core.progress import report_stage, track_progress, use_progress_callback
from .._core.validation import Floats
from .._diagnosis.input_signal import DEFAULT_MARGIN, InputSignal
from .._diagnosis.projection import compute_state_components
from .._dynamics.echo_state import echo_state_test
from .._dynamics.lyapunov import lyapunov_spectrum
from .._geometry.estimate import Estimate
from .._parallel.threads import map_parallel
from .._series.pca import MAX_COMPONENTS
from .._series_analysis.point_dimension import dimension
from .._systems.networks.esn import ESN
from .._systems.simulation import run
from .rows import Row, get_raw_slope, to_columns

DT, INPUT_SCALE = 0.01, 0.01
UNITS = (10, 20, 30)
SCALED_BY = ("norm", "spectral_radius")
SCALES = (0.05, *(k / 10 for k in range(1, 16)))
QUICK_SCALES = (0.1, 0.8, 1.4)
PUBLISHED_DIMENSIONS = {"lorenz": 2.08, "rossler": 1.85}
OBSERVED_COLUMNS = {"full state": slice(None), "first coordinate": slice(1)}

# The paper's protocol
TRAJECTORY_COUNT, TRANSIENT_STEPS, DRIVEN_STEPS, RECORDED_STEPS = 20, 1000, 4000, 200
# The reference protocol
POINTS, QUICK_POINTS, WASHOUT = 20_000, 10_000, 5000
STRIDES = {"lorenz": 10, "rossler": 40}  # steps between points: about 8 and 15 points per orbit
ECHO_TEST_STEPS = 30_000


@dataclass(frozen=True, eq=False)
class _Input:
    """One input under both protocols. `signal` is `long_series`, subsampled by `STRIDES`."""

    source: str
    observed: str
    short_batch: Floats
    long_series: Floats
    signal: InputSignal
    min_exponent: float
    paper_slope: float | None


def compute_figure1(seed: int, quick: bool) -> list[Row]:
    """Return a row for each input, network size, normalisation of W, and scale."""
    with report_stage("Figure 1: the inputs"), use_progress_callback(None):
        inputs = [item for name in STRIDES for item in _simulate_inputs(name, seed, quick)]
    grid = list(product(inputs, UNITS, SCALED_BY, QUICK_SCALES if quick else SCALES))

    def evaluate_point(point: tuple[_Input, int, str, float]) -> Row:
        with use_progress_callback(None):
            return _compute_row(*point, seed)

    rows = map_parallel(evaluate_point, grid)
    return list(track_progress(rows, "Figure 1: the networks", len(grid)))


def _simulate_inputs(source: str, seed: int, quick: bool) -> list[_Input]:
    system, rng = getattr(catalog, source)(dt=DT), np.random.default_rng(seed)
    x0 = np.array([run.run_transient(system, None, rng) for _ in range(TRAJECTORY_COUNT)])
    x0 += 0.01 * rng.normal(size=x0.shape)
    short = run.compute_orbit(system, x0, np.empty((TRANSIENT_STEPS + DRIVEN_STEPS, 0)))
    short, stride = short[TRANSIENT_STEPS:].swapaxes(0, 1), STRIDES[source]
    long = run.trajectory(system, WASHOUT + stride * (QUICK_POINTS if quick else POINTS), rng=rng)
    min_exponent = float(lyapunov_spectrum(system, steps=300_000, rng=rng).exponents[-1])
    slope = get_raw_slope(dimension(short.reshape(-1, 3), theiler=0, rng=seed))
    inputs = []
    for observed, columns in OBSERVED_COLUMNS.items():
        batch, series = INPUT_SCALE * short[..., columns], INPUT_SCALE * long[:, columns]
        signal = InputSignal(series[WASHOUT::stride].copy(), None, DEFAULT_MARGIN, seed)
        inputs.append(_Input(source, observed, batch, series, signal, min_exponent, slope))
    return inputs


def _compute_row(u: _Input, units: int, scaled_by: str, scale: float, seed: int) -> Row:
    net = ESN.random(units, u.long_series.shape[1], rng=[seed, units], **{scaled_by: scale})  # type: ignore[arg-type]
    echo = echo_state_test(net, u.long_series[:ECHO_TEST_STEPS], rng=seed)
    recorded_states = run.drive(net, u.short_batch)[:, -RECORDED_STEPS:].reshape(-1, units)
    return {
        "source": u.source,
        "observed": u.observed,
        "units": units,
        "scaled_by": scaled_by,
        "scale": scale,
        "norm": net.norm,
        "spectral_radius": net.spectral_radius,
        "echo_state": echo.verdict,
        "conditional_exponent": None if echo.exponent is None else echo.exponent / DT,
        "input_most_negative_exponent": u.min_exponent,
        "paper_threshold": -1 / u.min_exponent,
        "corrected_threshold": math.exp(u.min_exponent * DT),
        "input_in_paper": PUBLISHED_DIMENSIONS[u.source],
        "input_paper_protocol": u.paper_slope,
        "states_paper_protocol": get_raw_slope(dimension(recorded_states, theiler=0, rng=seed)),
        **to_columns(u.signal.dimension, "input_sound"),
        **to_columns(_estimate_state_dimension(net, u), "states_sound"),
    }


def _estimate_state_dimension(net: ESN, u: _Input) -> Estimate:
    """Apply the reference protocol."""
    if not u.signal.dimension.value or not (reference := u.signal.get_reference(0)):
        return Estimate("skipped", "the input has no dimension")
    rows = WASHOUT + STRIDES[u.source] * reference.rows
    components = compute_state_components(net, [u.long_series], rows, MAX_COMPONENTS)[0]
    return reference.compare_states(components).dimension
