"""The echo state test for an input of one or more trajectories."""

from dataclasses import replace

import numpy as np

from .._core.statistics import compute_jackknife_error
from .._dynamics.echo_state import EchoState, assess_echo_state
from .._dynamics.lyapunov import Spectrum, compute_kaplan_yorke_dimension
from .._series.sampling import sample_trajectories
from .._systems.base import System
from .input_signal import InputSignal

MAX_TRAJECTORIES = 12
_VERDICTS_WORST_FIRST = ("no", "marginal", "yes")


def measure_echo_state(
    system: System, signal: InputSignal, k: int, rng: np.random.Generator
) -> tuple[EchoState, Spectrum | None, int]:
    """Return the test, `k` conditional exponents, and the index of the deciding trajectory.

    Each trajectory drives the system separately. The worst verdict and longest washout are kept.
    """
    inputs = signal.series.trajectories
    indices = sample_trajectories(signal.series, MAX_TRAJECTORIES).tolist()
    results = {i: assess_echo_state(system, inputs[i], k, rng, signal.series.dt) for i in indices}

    def get_sort_key(index: int) -> tuple[bool, int, int]:
        test, spectrum = results[index]
        washout = test.washout or len(inputs[index])
        return spectrum is not None, _VERDICTS_WORST_FIRST.index(test.verdict), -washout

    worst = min(results, key=get_sort_key)
    test, spectrum = results[worst]
    if len(inputs) > 1 and not test.certified:
        subject = f"trajectory {worst + 1}"
        subject = f"the slowest of {len(results)} trajectories tested" if test.washout else subject
        test = replace(test, reason=f"under {subject}, {test.reason}")
    if len(results) == 1 or spectrum is None:
        return test, spectrum, worst
    spectra = [spectrum.per_time(None) for _, spectrum in results.values() if spectrum]
    spectrum = _pool_spectra(spectra, system.states)
    low, high = spectrum.intervals[0].tolist()
    test = replace(test, exponent=float(spectrum.exponents[0]), exponent_interval=(low, high))
    return test, spectrum.per_time(system.dt), worst


def _pool_spectra(spectra: list[Spectrum], state_count: int) -> Spectrum:
    """Average per-step spectra. The error is the larger of the within- and between-run errors."""
    steps = np.array([spectrum.steps for spectrum in spectra])
    weights = steps / steps.sum()
    samples = np.array([spectrum.exponents for spectrum in spectra]).T
    finite = np.isfinite(samples).all(axis=1)
    samples[~finite] = 0
    means = samples @ weights
    within = np.linalg.norm(np.array([spectrum.errors for spectrum in spectra]).T * weights, axis=1)
    between = compute_jackknife_error((samples - means[:, None]) * weights)
    errors = np.maximum(within, between) * finite
    exponents = np.where(finite, means, -np.inf)
    dimension = compute_kaplan_yorke_dimension(exponents, complete=len(exponents) == state_count)
    return Spectrum(exponents, errors, dimension, int(steps.sum()), None)
