"""Networks that have the echo state property, but violate the bound of Theorem 3.4."""

from itertools import product

import numpy as np

from .. import catalog
from .._attractors.bound_assumptions import InputDynamics
from .._attractors.dimension_bounds import DEFAULT_EXPONENT_COUNT, compute_bounds
from .._core.progress import track_progress, use_progress_callback
from .._core.validation import Floats
from .._dynamics.echo_state import assess_echo_state
from .._dynamics.lyapunov import lyapunov_spectrum
from .._parallel.threads import use_serial_blas
from .._series_analysis.point_dimension import dimension
from .._systems.networks.esn import ESN
from .._systems.simulation.run import drive, trajectory
from .rows import Row, to_columns

UNITS, INPUT_SCALE, WASHOUT = 10, 0.1, 1000
NORMS = (0.1, 0.3, 0.6, 0.9, 0.99)
POINTS, QUICK_POINTS = 40_000, 10_000


def compute_inflation(seed: int, quick: bool) -> list[Row]:
    """Return a row for each input and each 2-norm of W."""
    inputs = {}
    for name in ("henon", "cat_map"):
        system = getattr(catalog, name)()
        u = trajectory(system, WASHOUT + (QUICK_POINTS if quick else POINTS), rng=seed)
        u = INPUT_SCALE * (_embed_torus(u) if name == "cat_map" else u)
        with use_progress_callback(None):
            inputs[name] = u, lyapunov_spectrum(system, rng=seed).exponents, dimension(u, rng=seed)
    rows = []
    for name, norm in track_progress(product(inputs, NORMS), "Inflation", len(inputs) * len(NORMS)):
        u, exponents, input_estimate = inputs[name]
        net = ESN.random(UNITS, u.shape[1], norm=norm, rng=seed)
        rng = np.random.default_rng(seed)
        with use_progress_callback(None):
            with use_serial_blas():
                echo, spectrum = assess_echo_state(net, u, DEFAULT_EXPONENT_COUNT, rng)
                source = InputDynamics(input_estimate, exponents)
                bounds = compute_bounds(net, u, source, echo, spectrum, rng)
            measured = dimension(drive(net, u)[WASHOUT:], rng=seed)
        row = {
            "input": name,
            "norm": norm,
            "echo_state": echo.verdict,
            "conditional_exponent": echo.exponent,
            "input_most_negative_exponent": exponents[-1],
            **to_columns(input_estimate, "input_dimension"),
            "theorem_3_4": bounds.theorem_3_4.claimed,
            "corrected_condition": bounds.theorem_3_4.assumptions[-1].status,
            "holder_bound": bounds.holder.value,
            "predicted": bounds.predicted_dimension,
            **to_columns(measured, "measured"),
        }
        rows.append(row)
    return rows


def _embed_torus(angles: Floats) -> Floats:
    """Embed two angles in four dimensions, where the cat map is continuous."""
    return np.hstack([np.cos(2 * np.pi * angles), np.sin(2 * np.pi * angles)])
