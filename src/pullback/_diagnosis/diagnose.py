"""`diagnose`: test for generalized synchronization and an embedding of the input's attractor."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from .._attractors.dimension_bounds import as_input_exponents
from .._core.validation import Seed, as_positive, as_seed, as_seeded_rng
from .._inputs.provenance import build_provenance
from .._inputs.validation import as_recording
from .._series_analysis.rosenstein import estimate_largest_exponent
from .._systems.arguments import as_input
from .._systems.base import System
from .._systems.networks.esn import ESN
from . import classification, spectral_radius_scan
from .attractor_analysis import measure_bounds, measure_responses
from .explanation import explain_classification
from .input_signal import DEFAULT_MARGIN, InputSignal
from .measurement import measure_network
from .projection import compute_portrait
from .result import Diagnosis


def diagnose(
    series: Any,
    system: System | None = None,
    *,
    dt: float | None = None,
    input_exponents: ArrayLike | None = None,
    margin: float = DEFAULT_MARGIN,
    rng: Seed = None,
) -> Diagnosis:
    """Test whether a network synchronizes with a series and embeds its attractor.

    The echo state test checks generalized synchronization: that the input alone determines the
    state. A nearest-neighbour test checks that the state determines the input, and the correlation
    dimensions of both are compared at matched scales.

    Parameters
    ----------
    series : array_like, Recording, table or list of them
        The input, of shape (time, channels). `system` receives it unchanged. A list holds several
        trajectories, each of which drives the system from the zero state.
    system : System, optional
        The network. By default a random reservoir is scanned over spectral radii, and the most
        suitable one is diagnosed.
    dt : float, optional
        The time between rows. By default that of the series or of `system`, if either has one.
    input_exponents : array_like, optional
        The whole Lyapunov spectrum of the series' source, per unit of time if `dt` is known and
        otherwise per step. It adds a predicted dimension and the paper's bounds.
    margin : float, default 0.1
        The largest relative difference in dimension that counts as faithful, at most 1.
    rng : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    Diagnosis
        The verdict ("faithful", "inflated", "collapsed", "no_echo_state" or "undetermined") with
        its evidence.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", Definition 2.5 and
    Theorem 3.4. Grassberger and Procaccia (1983), for the correlation dimension.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 3000, rng=0)
    >>> network = pb.ESN.random(10, 2, norm=0.1, input_scale=0.1, rng=0)
    >>> pb.diagnose(series, network, rng=0).verdict
    'faithful'
    """
    recording = as_recording(series, dt)
    if system is not None:
        as_input(system, recording.values, "the series")
        recording = replace(recording, dt=recording.dt or system.dt)
    margin = as_positive(margin, "margin", maximum=1)
    dt, exponents, per_step = recording.dt, None, None
    if input_exponents is not None:
        exponents = as_input_exponents(input_exponents, dt)
        per_step = exponents * (dt or 1.0)
    seed = as_seed(rng)
    signal = InputSignal(recording.values, per_step, margin, seed, recording.starts, dt)
    signal.check_exponents()
    dimension = signal.dimension

    scan, measurements, recipe = None, None, None
    if system is None:
        if dimension.status == "ok":
            scan, measurements = spectral_radius_scan.scan_radii(signal)
        radius = scan.chosen if scan else spectral_radius_scan.DEFAULT_RADIUS
        system, recipe = spectral_radius_scan.build_reservoir(signal, radius)
    measurements = measurements or measure_network(system, signal)
    bounds = measure_bounds(system, signal, measurements)
    index, fibre = measure_responses(system, signal, measurements)
    exponent = estimate_largest_exponent(signal.standardised, dimension, dt, as_seeded_rng(seed))

    verdict, findings = classification.classify_measurements(measurements, signal)
    findings += classification.classify_responses(index, fibre)
    if bounds:
        states = measurements.comparison
        findings += classification.classify_bounds(bounds, states.dimension, verdict)
    if scan and recipe:
        code = "scan_recommended" if scan.recommended else "scan_failed"
        values = recipe | {"recommended": scan.recommended, "detail": str(scan)}
        findings.insert(0, classification.Finding(code, values))
    options = {"margin": margin, "input_exponents": exponents, "network": None}
    outcome = classification.Classification(verdict, findings)
    return Diagnosis(
        *explain_classification(outcome, _get_network_kind(system), dt),
        recording=replace(recording, notes=recording.notes + dimension.notes),
        input_dimension=dimension,
        input_exponents=exponents,
        largest_exponent=exponent,
        system=system,
        recipe=recipe,
        echo_state=measurements.echo_state,
        conditional=measurements.spectrum and measurements.spectrum.per_time(dt),
        states=measurements.comparison,
        predicted_dimension=bounds.predicted_dimension if bounds else None,
        bounds=bounds,
        echo_index=index,
        fibre=fibre,
        margin=signal.margin,
        scan=scan,
        portrait=compute_portrait(system, signal, measurements.echo_state.washout),
        provenance=build_provenance(recording, seed, **options),
        findings=tuple(findings),
    )


def _get_network_kind(system: System) -> str:
    """Return the kind of network, which determines the parameters that advice can name."""
    if isinstance(system, ESN):
        return "esn"
    return "gated" if system.describe().get("cell") in ("gru", "lstm") else "generic"
