"""Run registered estimators. Each computes a curve, and all share the fit of its slope."""

from copy import deepcopy
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np

from .._core.errors import InputError
from .._core.progress import report_stage
from .._core.validation import Floats, as_choice
from .._parallel.threads import use_serial_blas
from .acceptance import build_estimate
from .box_counting import as_order
from .estimate import Estimate
from .log_curve import Curve
from .registry import ESTIMATORS, CurveRequest
from .scaling_region import fit_scaling


def resolve_order(method: str, q: float | None) -> float:
    """Validate `method` with `q`, and return the Rényi order, or 0 if the method takes none."""
    takes_order = ESTIMATORS[as_choice(method, "method", ESTIMATORS)].takes_order
    if takes_order != (q is not None):
        expected = "a number (the Rényi order)" if takes_order else "None"
        raise InputError(f"q must be {expected} for method={method!r}, got {q!r}")
    return 0.0 if q is None else as_order(q)


def run_estimators(
    points: Floats, orders: dict[str, float], theiler: int, metric: str, rng: np.random.Generator
) -> dict[str, Estimate]:
    """Return the estimate of each method in `orders`, equal to what it gives when run alone."""
    points, scale = normalise_magnitude(points)
    generators = [rng, *(deepcopy(rng) for _ in range(len(orders) - 1))]
    fitted: dict[tuple[str, float], Estimate] = {}
    estimates = {}
    for (method, order), generator in zip(orders.items(), generators, strict=True):
        estimator = ESTIMATORS[method]
        if (key := (estimator.compute_curve, order)) not in fitted:
            compute_curve = resolve_name(estimator.compute_curve)
            with report_stage("Measuring the dimension"), use_serial_blas():
                curve = compute_curve(CurveRequest(points, theiler, metric, order, generator))
                fitted[key] = fit_curve(curve, scale)
        estimates[method] = replace(fitted[key], method=method)
        if estimator.adjust_estimate:
            estimates[method] = resolve_name(estimator.adjust_estimate)(estimates[method], order)
    return estimates


def normalise_magnitude(points: Floats) -> tuple[Floats, float]:
    """Return `points / scale` and `scale`, a power of two, so squares stay in range exactly."""
    scale = float(np.ldexp(0.5, np.frexp(np.abs(points).max())[1]))
    return points / scale, scale


def fit_curve(curve: Curve, scale: float = 1.0) -> Estimate:
    """Estimate the dimension from `curve`, after multiplying its radii by `scale`."""
    curve = replace(curve, radii=curve.radii * scale)
    return build_estimate(curve, fit_scaling(curve))
