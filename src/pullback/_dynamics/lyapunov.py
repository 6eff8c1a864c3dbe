"""Lyapunov exponents and conditional Lyapunov exponents by the QR method, with standard errors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import InputError
from .._core.plotting import GUIDE_COLOUR, STATE_COLOUR, get_axes
from .._core.results import Result
from .._core.statistics import compute_t_critical
from .._core.validation import Floats, Seed, as_count, as_positive, as_seeded_rng
from .._kernels.linalg.packed_matrix import pad_rows
from .._parallel.threads import allow_threads, run_concurrently, use_serial_blas
from .._systems.arguments import as_input, as_states, get_recorded_dt, make_empty_input
from .._systems.base import System
from .._systems.jacobians import Jacobians
from .._systems.simulation import run
from .._systems.simulation.precision import estimate_exponent_bias
from .._systems.simulation.traits import get_traits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_STEPS = 100_000
MIN_STEPS = 10
BATCH_COUNT = 20  # for standard errors by the method of batch means
WASHOUT_FRACTION = 0.1  # of the steps, discarded while the state and the tangent frame converge
MAX_EXPONENT_RANGE = 32.0  # per step; float64 cannot resolve an exponent further below the largest


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Result):
    """A Lyapunov spectrum: the mean exponential growth rates of small perturbations of the state.

    Attributes
    ----------
    exponents : ndarray of shape (k,)
        In descending order, per unit of time if `dt` is set and otherwise per step. An exponent
        of -inf marks a direction in the null space of a singular Jacobian.
    errors : ndarray of shape (k,)
        The standard errors, in the same unit.
    kaplan_yorke : float or None
        The Kaplan-Yorke dimension; None if it depends on exponents that were not computed.
    steps : int
        The number of steps averaged, after the washout.
    dt : float or None
        The duration of one step.

    Examples
    --------
    >>> linear = pb.ESN([[0.5]], [[1.0]], activation="identity")
    >>> spectrum = pb.lyapunov_spectrum(linear, np.ones(100))
    >>> spectrum.exponents.round(3).tolist(), spectrum.unit
    ([-0.693], 'per step')
    >>> spectrum.per_time(0.1).exponents.round(2).tolist()
    [-6.93]
    """

    exponents: Floats
    errors: Floats
    kaplan_yorke: float | None
    steps: int
    dt: float | None

    @property
    def intervals(self) -> Floats:
        """The 95% confidence interval of each exponent, as rows of (low, high)."""
        half_widths = compute_t_critical(min(BATCH_COUNT, self.steps) - 1) * self.errors
        return np.column_stack([self.exponents - half_widths, self.exponents + half_widths])

    @property
    def unit(self) -> str:
        """The unit of the exponents: "per step" or "per unit of time"."""
        return "per step" if self.dt is None else "per unit of time"

    def per_time(self, dt: float | None) -> Spectrum:
        """Convert the spectrum to another unit of time.

        Parameters
        ----------
        dt : float or None
            The duration of one step. None gives exponents per step.

        Returns
        -------
        Spectrum
        """
        dt = None if dt is None else as_positive(dt, "dt")
        factor = (self.dt or 1.0) / (dt or 1.0)
        exponents, errors = self.exponents * factor, self.errors * factor
        return Spectrum(exponents, errors, self.kaplan_yorke, self.steps, dt)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.exponents, dtype)

    def __str__(self) -> str:
        pairs = zip(self.exponents[:6], self.errors, strict=False)
        values = ", ".join(f"{value:.4g} ± {error:.2g}" for value, error in pairs)
        ellipsis = ", ..." if len(self.exponents) > 6 else ""
        suffix = "" if self.kaplan_yorke is None else f"; Kaplan-Yorke {self.kaplan_yorke:.3f}"
        return f"{values}{ellipsis} {self.unit}{suffix}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the finite exponents with their 95% intervals on `ax`, or on new axes."""
        ax = get_axes(ax)
        finite = np.flatnonzero(np.isfinite(self.exponents))
        values = self.exponents[finite]
        half_widths = self.intervals[finite, 1] - values
        ax.axhline(0, color=GUIDE_COLOUR, linewidth=0.8)
        ax.errorbar(finite + 1, values, half_widths, fmt="o", markersize=4, color=STATE_COLOUR)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.set(xlabel="index", ylabel=f"Lyapunov exponent, {self.unit}")
        return ax


def lyapunov_spectrum(
    system: System,
    u: ArrayLike | None = None,
    *,
    k: int | None = None,
    steps: int | None = None,
    x0: ArrayLike | None = None,
    rng: Seed = None,
) -> Spectrum:
    """Compute the largest Lyapunov exponents or, given an input, the conditional ones.

    Conditional Lyapunov exponents are the growth rates of perturbations of the state while the
    input is held to `u`. With the Jacobians J[n] = dg/dx and an orthonormal frame Q[n]::

        J[n] Q[n-1] = Q[n] R[n],    lambda_i = mean over n of log R[n]_ii

    The first tenth of the steps is discarded. Standard errors come from the means of 20 batches.

    Parameters
    ----------
    system : System
    u : array_like of shape (time, inputs), optional
        The input. Required if and only if `system` has inputs.
    k : int, optional
        The number of exponents. By default, `system.states`.
    steps : int, optional
        The length of the trajectory. By default, all of `u`, or 100,000 with no input.
    x0 : array_like of shape (states,), optional
        The initial state. By default it is random.
    rng : int or numpy.random.Generator, optional
        The seed of the initial state and frame; None means 0.

    Returns
    -------
    Spectrum
        Per unit of time if `system`, or else a `Recording` passed as `u`, has a `dt`. Otherwise
        per step.

    References
    ----------
    Benettin et al. (1980), for the QR method.

    "On the dimension of pullback attractors in recurrent neural networks", Remark 2.

    Examples
    --------
    >>> pb.lyapunov_spectrum(pb.catalog.henon(), steps=10_000).exponents.round(1).tolist()
    [0.4, -1.6]
    """
    generator = as_seeded_rng(rng)
    if u is None:
        inputs = make_empty_input(system, DEFAULT_STEPS if steps is None else steps)
        x = run.run_transient(system, x0, generator)
    else:
        inputs = as_input(system, u)
        if steps is not None:
            inputs = inputs[: as_count(steps, "steps", maximum=len(inputs))]
        if x0 is None:
            x = run.draw_stable_initial_state(system, inputs, generator)
        else:
            x = as_states(system, x0)
    k = system.states if k is None else as_count(k, "k", maximum=system.states)
    spectrum = compute_spectrum(system, inputs, x, k, generator)
    return spectrum.per_time(system.dt or get_recorded_dt(u))


def compute_spectrum(
    system: System, u: Floats, x: Floats, k: int, rng: np.random.Generator
) -> Spectrum:
    """Return the `k` largest exponents, per step, along the trajectory from `x` under `u`."""
    if len(u) < MIN_STEPS:
        raise InputError(f"u or steps must give at least {MIN_STEPS} steps, got {len(u)}")
    with use_serial_blas():
        frame = np.linalg.qr(rng.normal(size=(k, system.states)).T)[0].T
    sums, lengths = _accumulate_log_growth(system, x, u, pad_rows(frame))
    exponents, errors = _compute_batch_means(sums, lengths)
    if bias := estimate_exponent_bias(system):
        # The Jacobian's error is relative to its norm, so it affects the lower exponents more.
        finite = np.isfinite(exponents)
        relative_errors = bias * np.exp(exponents.max() - exponents[finite])
        errors[finite] = np.hypot(errors[finite], np.log1p(relative_errors) / 2)
    order = np.argsort(-exponents, kind="stable")
    # A zero exponent estimated as slightly negative would give a limit cycle dimension 0.
    neutral = (exponents < 0) & (exponents + compute_t_critical(len(lengths) - 1) * errors >= 0)
    complete = k == system.states
    dimension = compute_kaplan_yorke_dimension(np.where(neutral, 0, exponents), complete=complete)
    return Spectrum(exponents[order], errors[order], dimension, int(lengths.sum()), None)


def format_largest_exponent(spectrum: Spectrum, dt: float | None) -> str:
    """Return a clause that states it per unit of time, or per step if `dt` is None."""
    spectrum = spectrum.per_time(dt)
    return f"largest conditional Lyapunov exponent is {spectrum.exponents[0]:.3g} {spectrum.unit}"


def compute_kaplan_yorke_dimension(exponents: Floats, *, complete: bool = True) -> float | None:
    """Return j + (lambda_1 + ... + lambda_j) / |lambda_{j+1}| (Kaplan and Yorke 1979).

    j is the last index whose partial sum is non-negative. The result is None if it depends on
    exponents that are missing from a spectrum that is not `complete`.
    """
    ordered = np.sort(exponents)[::-1]
    sums = np.cumsum(ordered)
    j = int(np.count_nonzero(sums >= 0))
    if j == len(ordered):
        return float(j) if complete else None
    return float(j + sums[j - 1] / -ordered[j]) if j else 0.0


def compute_joint_kaplan_yorke_dimension(
    inputs: Floats | None, conditional: Floats, states: int
) -> float | None:
    """Return the Kaplan-Yorke dimension of the input's and the conditional exponents together.

    It is None if it depends on conditional exponents that were not computed, of `states` in all.
    """
    if inputs is None:
        return None
    joint, complete = np.concatenate([inputs, conditional]), len(conditional) == states
    joint = joint if complete else joint[joint >= conditional[-1]]
    return compute_kaplan_yorke_dimension(joint, complete=complete)


def _accumulate_log_growth(
    system: System, x: Floats, u: Floats, frame: Floats
) -> tuple[Floats, Floats]:
    """Return the sum of log R_ii for each batch and each row of `frame`, and the batch lengths."""
    washout = int(WASHOUT_FRACTION * len(u))
    averaged_steps = len(u) - washout
    batch_count = min(BATCH_COUNT, averaged_steps)
    sums, lengths = np.zeros((batch_count, len(frame))), np.zeros(batch_count)
    limit, traits = run.compute_divergence_limit(system, x, u), get_traits(system)
    product_cost = min(traits.step_cost, system.states**2)
    cost = traits.jacobian_cost + len(frame) * (product_cost + 2 * frame.size)

    def propagate_block(block: slice, jacobians: Jacobians) -> None:
        batches = (np.arange(block.start, block.stop) - washout) * batch_count // averaged_steps
        jacobians.propagate_frame(frame, batches, sums)
        lengths[:] += np.bincount(batches[batches >= 0], minlength=batch_count)

    # Pipeline: one thread propagates the frame through a block while another linearises the next.
    pending: list[Callable[[], Any]] = []
    with allow_threads(traits.threaded):
        for block in run.split_into_blocks(len(u), cost, traits.jacobian_size):
            linearise = partial(system.linearise, x, u[block])
            *_, (orbit, jacobians) = run_concurrently(*pending, linearise)
            run.check_orbit(orbit, limit, block.start)
            x, pending = orbit[-1], [partial(propagate_block, block, jacobians)]
    pending[0]()
    return sums, lengths


def _compute_batch_means(sums: Floats, lengths: Floats) -> tuple[Floats, Floats]:
    """Return the exponents and their standard errors; an unresolved exponent is -inf."""
    exponents = sums.sum(axis=0) / lengths.sum()
    resolved = exponents > exponents.max() - MAX_EXPONENT_RANGE
    errors = np.zeros_like(exponents)
    means = sums[:, resolved] / lengths[:, None]
    errors[resolved] = means.std(axis=0, ddof=1) / np.sqrt(len(lengths))
    return np.where(resolved, exponents, -np.inf), errors
