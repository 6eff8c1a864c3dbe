"""The test of the echo state property, which implies generalized synchronization."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import DivergenceError, InputError
from .._core.plotting import GUIDE_COLOUR, STATE_COLOUR, format_log_axis, get_axes
from .._core.results import NOT_IN_JSON, Result
from .._core.validation import Floats, Seed, as_seeded_rng
from .._parallel.threads import raise_if_cancelled
from .._systems.arguments import as_input, get_recorded_dt
from .._systems.base import System
from .._systems.simulation import run
from .._systems.simulation.ensemble import count_resolved_states, draw_initial_states, group_states
from .._systems.simulation.traits import compute_coordinate_scales, get_traits
from .lyapunov import Spectrum, format_largest_exponent, lyapunov_spectrum
from .noise_floor import RESOLUTION, describe_coarse_floor, estimate_noise_floor, is_too_coarse

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Verdict = Literal["yes", "no", "marginal"]

ENSEMBLE_SIZE = 32
TRIAL_COUNT = 4  # ensembles, initialised at evenly spaced times in the first half of the input
TOLERANCE = 1e-8  # of convergence, relative to the ensemble's initial diameter
SAFETY_FACTOR = 3.0  # on the convergence time that the largest exponent predicts
MIN_LOG_GROWTH = 5.0  # e-folds over the trajectory, below which an exponent counts as zero
LOCAL_SCALE = 1e-3  # of the region: the size of the ensemble that tests local separation
MIN_SEPARATION = 30.0  # the growth of that ensemble's diameter that refutes the property
LIPSCHITZ_SLACK = 1e-3  # when `system.lipschitz` is checked against the largest exponent
UNSTABLE_STEPS = 500  # simulated only for the plot, once a positive exponent has decided the test


@dataclass(frozen=True, eq=False, repr=False)
class EchoState(Result):
    """Whether the state becomes independent of its initial condition: the echo state property.

    Attributes
    ----------
    verdict : {"yes", "no", "marginal"}
    reason : str
        The evidence for `verdict`, with the exponent per unit of time if `dt` is known.
    certified : bool
        Whether the property is proven for every input. Otherwise the verdict is for the input
        given.
    washout : int or None
        The number of steps after which trajectories differ by 1e-8 of their initial distance, or
        by the rounding error of a step that computes in less than float64 precision.
    lipschitz : float or None
        The system's proven bound on its Lipschitz constant mu, if it has one.
    exponent : float or None
        The largest conditional Lyapunov exponent, per step; None after divergence.
    exponent_interval : tuple of float, or None
        Its 95% confidence interval.
    spread : ndarray
        `spread[n]` is the distance between trajectories after n steps, over the initial distance.

    Examples
    --------
    >>> result = pb.echo_state_test(pb.ESN([[0.5]], [[1.0]], activation="identity"), np.ones(200))
    >>> result.verdict, result.certified, result.washout
    ('yes', True, 27)
    """

    verdict: Verdict
    reason: str
    certified: bool = False
    washout: int | None = None
    lipschitz: float | None = None
    exponent: float | None = None
    exponent_interval: tuple[float, float] | None = None
    spread: Floats = field(default_factory=lambda: np.ones(1), metadata=NOT_IN_JSON)

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot `spread`, and the decay that `exponent` predicts, on `ax` or on new axes."""
        ax = get_axes(ax)
        steps, floor = np.arange(len(self.spread)), TOLERANCE / 100
        ax.semilogy(steps, np.maximum(self.spread, floor), color=STATE_COLOUR, label="measured")
        if self.exponent is not None and -np.inf < self.exponent < 0:
            predicted = np.exp(self.exponent * steps)
            ax.semilogy(steps, predicted, "--", color=GUIDE_COLOUR, label="from the exponent")
        if self.washout is not None and self.washout < len(steps):
            label = f"washout, {self.washout:,} steps"
            ax.axvline(self.washout, linestyle=":", color=GUIDE_COLOUR, label=label)
        ax.set(xlabel="steps", ylabel="relative distance between trajectories")
        ax.set_ylim(floor, 10 * self.spread.max())
        format_log_axis(ax.yaxis)
        ax.legend()
        return ax


def echo_state_test(system: System, u: ArrayLike, *, rng: Seed = None) -> EchoState:
    """Test the echo state property: all initial states converge to one response to the input.

    If the input comes from an invertible dynamical system, the property makes the state a function
    of that system's state, which is generalized synchronization.

    The property is certified if the Lipschitz constant mu is proven below 1. Otherwise "yes"
    requires a negative largest conditional Lyapunov exponent, and the convergence of 32 random
    initial states from each of four times. A positive exponent, divergence, or trajectories that
    stay apart give "no". Tolerances follow the step's measured precision.

    Parameters
    ----------
    system : System
    u : array_like of shape (time, inputs)
        The input, of at least 10 steps.
    rng : int or numpy.random.Generator, optional
        The seed of the initial states; None means 0.

    Returns
    -------
    EchoState

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", Definition 2.5 and
    Theorem 2.1.

    Examples
    --------
    A strong input synchronizes a bistable unit, and a weak one does not:

    >>> bistable, u = pb.ESN([[2.0]], [[1.0]]), np.random.default_rng(0).normal(size=1000)
    >>> pb.echo_state_test(bistable, 3 * u).verdict, pb.echo_state_test(bistable, u / 100).verdict
    ('yes', 'no')
    """
    inputs, dt = as_input(system, u), system.dt or get_recorded_dt(u)
    return assess_echo_state(system, inputs, 1, as_seeded_rng(rng), dt)[0]


def assess_echo_state(
    system: System, u: Floats, k: int, rng: np.random.Generator, dt: float | None = None
) -> tuple[EchoState, Spectrum | None]:
    """Return the test's result, and the `k` largest conditional exponents unless it diverged.

    `dt` (default: `system.dt`) sets only the unit of time in the result's `reason`.
    """
    try:
        spectrum = lyapunov_spectrum(system, u, k=k, rng=rng)
        result = _classify_response(system, u, spectrum.per_time(None), dt or system.dt, rng)
        return result, spectrum
    except DivergenceError as error:
        return EchoState("no", str(error), lipschitz=system.lipschitz), None


def _classify_response(
    system: System, u: Floats, spectrum: Spectrum, dt: float | None, rng: np.random.Generator
) -> EchoState:
    exponent, (low, high) = float(spectrum.exponents[0]), map(float, spectrum.intervals[0])
    mu, certified = system.lipschitz, system.contracts
    evidence = f"the {format_largest_exponent(spectrum, dt)}"
    log_mu = math.log(max(mu or 0.0, LIPSCHITZ_SLACK))
    if certified and low > log_mu + LIPSCHITZ_SLACK + MIN_LOG_GROWTH / len(u):
        raise InputError(
            f"system.lipschitz is {mu:.4g}, but {evidence}, which implies at least "
            f"{math.exp(min(exponent, 700)):.4g}: the bound is wrong, or the system has changed"
        )
    unstable = low * len(u) > MIN_LOG_GROWTH and not certified
    floor = np.zeros(system.states)
    if not unstable and not get_traits(system).computes_in_float64:
        probes = draw_initial_states(system, u, None, ENSEMBLE_SIZE, np.random.default_rng(0))
        floor = estimate_noise_floor(system, u, probes)
    trials = [_run_trial(system, u[:UNSTABLE_STEPS] if unstable else u, floor, rng)]
    spread, response_count, _ = trials[0]
    if response_count == 1 and not unstable:
        for offset in np.arange(1, TRIAL_COUNT) * len(u) // (2 * TRIAL_COUNT):
            if len(u) - offset > 2 * len(spread):  # A shorter input leaves no time to converge.
                trials.append(_run_trial(system, u[offset:], floor, rng))
    converged = all(trial.converged for trial in trials)
    washout = max(len(trial.spread) for trial in trials) - 1 if converged else None

    def build_result(verdict: Verdict, reason: str, washout: int | None = None) -> EchoState:
        return EchoState(verdict, reason, certified, washout, mu, exponent, (low, high), spread)

    if certified and mu is not None:
        washout = washout or math.ceil(math.log(TOLERANCE) / math.log(mu))
        reason = f"every step contracts distances by at least {min(100 * (1 - mu), 99):.2g}%"
        return build_result("yes", f"{reason}, for any input", washout)
    if unstable:
        return build_result("no", f"{evidence}, so nearby trajectories separate")
    if is_too_coarse(floor, system.region) and response_count == 1:
        return build_result("marginal", describe_coarse_floor(floor))
    if converged and high < 0:
        reason = f"{ENSEMBLE_SIZE} initial states converge within {washout:,} steps"
        return build_result("yes", f"{reason}, and {evidence}", washout)
    if response_count > 1:
        if high * len(u) < SAFETY_FACTOR * math.log(TOLERANCE):
            responses = f"{response_count} different responses"
            return build_result("no", f"{ENSEMBLE_SIZE} initial states converge to {responses}")
        if _run_trial(system, u, floor, rng, LOCAL_SCALE).spread[-1] > MIN_SEPARATION:
            return build_result("no", "nearby initial states separate, and do not reconverge")
    elif not converged:
        return build_result("marginal", "trajectories converge on only some segments of the input")
    return build_result("marginal", f"{evidence}, too close to 0 for {len(u):,} steps")


class _Trial(NamedTuple):
    spread: Floats  # the ensemble's diameter at each step, relative to its initial diameter
    response_count: int
    converged: bool


def _run_trial(
    system: System, u: Floats, floor: Floats, rng: np.random.Generator, scale: float | None = None
) -> _Trial:
    """Evolve an ensemble until it converges to `TOLERANCE` or to the noise `floor`, or `u` ends.

    If `scale` is given, the initial states are drawn from `scale` times the system's region.
    """
    x = draw_initial_states(system, u, system.region * scale if scale else None, ENSEMBLE_SIZE, rng)
    scales, step_cost = compute_coordinate_scales(system), get_traits(system).step_cost
    diameter = float(np.abs((x - x[0]) / scales).max())
    if scale:  # Rounding error alone would separate a smaller ensemble.
        diameter = max(diameter, float((floor / scales).max()) / MIN_SEPARATION * RESOLUTION)
    limit = run.compute_divergence_limit(system, x, u)
    spreads, step = [np.ones(1)], 0
    while step < len(u):
        raise_if_cancelled()
        block_length = run.compute_block_length(len(x) * step_cost, x.size)
        segment = u[step : step + min(block_length, 16 + step // 2)]
        orbit = np.empty((len(segment), *x.shape))
        system.advance(x, segment, orbit)
        run.check_orbit(orbit, limit, step)
        # Large states differ by rounding error after convergence, so the unit grows with them.
        unit = max(diameter, 1e-6 * float(np.abs(orbit[-1] / scales).max()))
        distances = np.abs(orbit - orbit[:, :1]).max(axis=1)
        relative = distances / scales / unit
        spread = relative.max(axis=1)
        unconverged = np.flatnonzero(((relative > TOLERANCE) & (distances > floor)).any(axis=1))
        if (convergence_index := unconverged.max(initial=-1) + 1) < len(spread):
            return _Trial(np.concatenate([*spreads, spread[: convergence_index + 1]]), 1, True)
        spreads.append(spread)
        distinct = np.sort(group_states(orbit[-1] / scales, TOLERANCE * unit / 100)[0])
        x, step = orbit[-1, distinct], step + len(segment)
    tolerance = TOLERANCE * diameter
    if floor.any():
        count = count_resolved_states(x, np.maximum(tolerance * scales, RESOLUTION * floor))
    else:
        count = len(group_states(x / scales, tolerance)[0])
    return _Trial(np.concatenate(spreads), count, False)
