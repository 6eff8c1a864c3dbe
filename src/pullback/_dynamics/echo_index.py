"""The echo index: the number of distinct attracting responses to one input."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from .._core.errors import DivergenceError
from .._core.formatting import format_count
from .._core.plotting import draw_message, get_axes
from .._core.progress import report_stage
from .._core.results import NOT_IN_JSON, Result
from .._core.statistics import compute_binomial_intervals
from .._core.validation import Floats, Ints, Seed, as_box, as_count, as_seeded_rng
from .._systems.arguments import as_input_or_steps, get_recorded_dt
from .._systems.base import System
from .._systems.simulation import ensemble, run
from .._systems.simulation.ensemble import Ensemble
from .echo_state import MIN_LOG_GROWTH, TOLERANCE
from .lyapunov import Spectrum, compute_spectrum, format_largest_exponent
from .noise_floor import RESOLUTION, describe_coarse_floor, estimate_noise_floor, is_too_coarse

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Status = Literal["ok", "not_finite", "unresolved", "diverged"]

DEFAULT_SIZE, MIN_DEFAULT_SIZE, MAX_SIZE = 2000, 200, 1_000_000  # of the ensemble
MAX_SINGLETON_FRACTION = 0.01  # of trajectories alone in their basin; more implies missed basins
STABLE_FRACTION = 0.2  # the final fraction of the input, during which no responses may merge
MAX_RESPONSE_VALUES = 2**24  # stored in `EchoIndex.responses`
EXPONENT_STEPS = 20_000  # divided among the responses, to test that each is attracting
MAX_PLOTTED_STEPS, MAX_PLOTTED_RESPONSES = 300, 8


@dataclass(frozen=True, eq=False, repr=False)
class EchoIndex(Result):
    """The attracting responses to one input, in descending order of their basins' size.

    Attributes
    ----------
    status : {"ok", "not_finite", "unresolved", "diverged"}
    reason : str
        The evidence for `status`.
    index : int or None
        The number of responses; None unless `status` is "ok".
    starts : int
        The number of initial states.
    escaped : int
        The number of those whose trajectories diverged.
    washout : int or None
        The step after which no trajectories merged or diverged.
    basin_fractions : ndarray of shape (index,)
        The fraction of all the initial states in each basin of attraction.
    basin_intervals : ndarray of shape (index, 2)
        Their 95% confidence intervals.
    exponents : ndarray of shape (index,)
        Each response's largest conditional Lyapunov exponent, per step.
    responses : ndarray of shape (index, time, states)
        One trajectory from each basin, up to the last input. Its first `washout` steps still
        depend on its initial state.

    Examples
    --------
    >>> result = pb.echo_index(pb.ESN([[2.0]], [[1.0]]), np.zeros(300))
    >>> result.status, result.basin_fractions.round(1).tolist()
    ('ok', [0.5, 0.5])
    """

    status: Status
    reason: str
    index: int | None = None
    starts: int = 0
    escaped: int = 0
    washout: int | None = None
    basin_fractions: Floats = field(default_factory=lambda: np.empty(0))
    basin_intervals: Floats = field(default_factory=lambda: np.empty((0, 2)))
    exponents: Floats = field(default_factory=lambda: np.empty(0))
    responses: Floats = field(default_factory=lambda: np.empty((0, 0, 0)), metadata=NOT_IN_JSON)

    def __str__(self) -> str:
        prefix = self.status.replace("_", " ") if self.index is None else f"echo index {self.index}"
        return f"{prefix}: {self.reason}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the end of each response, in the coordinate that differs most, on `ax`."""
        ax = get_axes(ax)
        if not self.index:
            return draw_message(ax, "no finite set of responses")
        responses = self.responses[:MAX_PLOTTED_RESPONSES, -MAX_PLOTTED_STEPS:]
        column = int(np.argmax(np.ptp(responses[:, -1], axis=0) + 1e-3 * responses[0].std(axis=0)))
        for response, fraction in zip(responses, self.basin_fractions, strict=False):
            steps = np.arange(1 - len(response), 1)
            ax.plot(steps, response[:, column], linewidth=1, label=f"basin: {fraction:.1%}")
        ax.set(xlabel="steps before the last input", ylabel=f"state {column}")
        ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
        return ax


def echo_index(
    system: System,
    u: ArrayLike,
    *,
    starts: int | None = None,
    region: ArrayLike | None = None,
    rng: Seed = None,
) -> EchoIndex:
    """Count the distinct attracting responses to an input. The echo state property implies 1.

    Random initial states are driven by all of `u`. Trajectories that end within 1e-8 of the
    region's width of each other, or within the step's rounding error, are one response. Each
    response must have a negative largest conditional Lyapunov exponent.

    Parameters
    ----------
    system : System
    u : array_like of shape (time, inputs), or int
        The input. For a system with no input, a number of steps.
    starts : int, optional
        The number of initial states: by default 2,000, or fewer for a costly system. A basin
        that covers less than about 3 / `starts` of the region can be missed.
    region : array_like, optional
        The (low, high) corners of the box of initial states. By default, the system's.
    rng : int or numpy.random.Generator, optional
        The seed of the initial states; None means 0.

    Returns
    -------
    EchoIndex

    References
    ----------
    Ceni et al. (2020), for the echo index.

    "On the dimension of pullback attractors in recurrent neural networks", Remark 1.

    Examples
    --------
    >>> bistable = pb.ESN([[2.0]], [[1.0]])
    >>> [pb.echo_index(bistable, np.full(300, level)).index for level in (0.0, 1.0)]
    [2, 1]
    """
    u, dt = as_input_or_steps(system, u), system.dt or get_recorded_dt(u)
    generator = as_seeded_rng(rng)
    box = None if region is None else as_box(region, system.states, "region")
    if starts is None:
        starts = ensemble.choose_ensemble_size(system, DEFAULT_SIZE, MIN_DEFAULT_SIZE)
    count = as_count(starts, "starts", minimum=20, maximum=MAX_SIZE)
    x = ensemble.draw_initial_states(system, u, box, count, generator)
    tolerance = TOLERANCE * ensemble.compute_min_width(system, box)
    with report_stage("Counting the responses"):
        try:
            probe = _compute_largest_exponent(system, u, x[0], generator)
        except DivergenceError:
            probe = None
        # One trajectory that is not attracting makes the whole ensemble unnecessary.
        if probe and probe.intervals[0, 1] >= 0:
            return _build_refusal(probe, dt)
        final, floor = _evolve_to_noise_floor(system, u, x, tolerance)
        result = _count_responses(system, u, x, final, dt, generator)
    if result.index and floor.any():
        resolved = ensemble.count_resolved_states(final.states, RESOLUTION * floor) == result.index
        if not resolved or is_too_coarse(floor, system.region if box is None else box):
            reason = describe_coarse_floor(floor)
            return EchoIndex("unresolved", reason, None, count, result.escaped)
    return result


def _evolve_to_noise_floor(
    system: System, u: Floats, x: Floats, tolerance: float
) -> tuple[Ensemble, Floats]:
    """Return the ensemble evolved from `x`, and the noise floor that limited its `tolerance`."""
    floor = estimate_noise_floor(system, u, x)
    limit = np.maximum(tolerance, floor) if floor.any() else tolerance
    final = ensemble.evolve_ensemble(system, x, u, limit)
    if floor.any() and len(final.states) > 1:
        # A response with a small basin may contract more slowly than those measured, and split.
        indices, sizes = _find_basins(final.labels)
        rare_floor = estimate_noise_floor(system, u, x[indices[np.argsort(sizes, kind="stable")]])
        if (rare_floor > 2 * floor).any():
            floor = np.maximum(floor, rare_floor)
            final = ensemble.evolve_ensemble(system, x, u, np.maximum(tolerance, floor))
    return final, floor


def _find_basins(labels: Ints) -> tuple[Ints, Ints]:
    """Return the index of the first initial state in each basin, and the basins' sizes."""
    values, indices, sizes = np.unique(labels, return_index=True, return_counts=True)
    return indices[values >= 0], sizes[values >= 0]


def _count_responses(
    system: System, u: Floats, x: Floats, final: Ensemble, dt: float | None, rng: Generator
) -> EchoIndex:
    indices, sizes = _find_basins(final.labels)
    if not (index := len(sizes)):
        return EchoIndex("diverged", f"all {len(x):,} trajectories diverged", None, len(x), len(x))
    order = np.argsort(-sizes, kind="stable")
    representatives, sizes = x[indices[order]], sizes[order]
    diverged, washout = final.diverged_count, final.convergence_step
    # The fraction of singletons estimates the probability of an unobserved response (Good 1953).
    singletons = np.count_nonzero(sizes == 1)
    undersampled = singletons > MAX_SINGLETON_FRACTION * sizes.sum()
    exponents = []
    for state in representatives[-3:] if undersampled else representatives:
        spectrum = _compute_largest_exponent(system, u, state, rng, EXPONENT_STEPS // index)
        exponents.append(spectrum.exponents[0])
        too_slow = index > 1 and exponents[-1] * len(u) > math.log(TOLERANCE)
        if spectrum.intervals[0, 1] >= 0 or too_slow:
            return _build_refusal(spectrum, dt)
    if index > 1 and washout > (1 - STABLE_FRACTION) * len(u):
        reason = f"trajectories still merge at step {washout:,} of {len(u):,}; give a longer input"
        return EchoIndex("unresolved", reason, None, len(x), diverged)
    if undersampled:
        reason = (
            f"there are at least {index:,} responses, but {singletons:,} were reached only once, "
            f"so others were missed; use more than {len(x):,} initial states"
        )
        return EchoIndex("unresolved", reason, None, len(x), diverged)
    reason = f"{sizes.sum():,} initial states converge to {format_count(index, 'response')}"
    reason += f" within {washout:,} steps" + (f", and {diverged:,} diverge" if diverged else "")
    basins = sizes / len(x), compute_binomial_intervals(sizes, len(x))
    responses = _simulate_responses(system, u, representatives)
    return EchoIndex(
        "ok", reason, index, len(x), diverged, washout, *basins, np.array(exponents), responses
    )


def _compute_largest_exponent(
    system: System, u: Floats, x: Floats, rng: Generator, steps: int = EXPONENT_STEPS
) -> Spectrum:
    """Return the exponent, per step, over the last max(`steps`, 2000) of the orbit from `x`."""
    offset = max(len(u) - max(steps, 2000), 0)
    x = run.compute_final_state(system, x, u[:offset])
    return compute_spectrum(system, u[offset:], x, 1, rng)


def _build_refusal(spectrum: Spectrum, dt: float | None) -> EchoIndex:
    """Return the refusal for a response that `spectrum` does not show to be attracting."""
    evidence = f"a response's {format_largest_exponent(spectrum, dt)}"
    if spectrum.intervals[0, 0] * spectrum.steps > MIN_LOG_GROWTH:
        return EchoIndex("not_finite", f"{evidence}, so nearby trajectories never converge")
    return EchoIndex("unresolved", f"{evidence}, too close to 0 for an input of this length")


def _simulate_responses(system: System, u: Floats, x: Floats) -> Floats:
    """Return the trajectories from `x`, truncated to their last `MAX_RESPONSE_VALUES` values."""
    offset = max(len(u) - max(MAX_RESPONSE_VALUES // x.size, 1), 0)
    for orbit in run.run_in_blocks(system, x, u[:offset]):
        x = orbit[-1]
    return run.compute_orbit(system, x, u[offset:]).swapaxes(0, 1)
