"""The paper's upper bounds on the dimension of a pullback attractor, with their assumptions."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import DivergenceError, InputError
from .._core.plotting import GUIDE_COLOUR, INPUT_COLOUR, SUCCESS_COLOUR, get_axes
from .._core.results import Result
from .._core.validation import Floats, Seed, as_exponents, as_number, as_positive, as_seeded_rng
from .._dynamics import lyapunov
from .._dynamics.assumptions import Assumption, AssumptionStatus, get_weakest_status
from .._dynamics.echo_state import EchoState, assess_echo_state
from .._dynamics.lyapunov import Spectrum, compute_kaplan_yorke_dimension
from .._geometry.estimate import Estimate
from .._parallel.threads import use_serial_blas
from .._series.standardised_series import standardise_series
from .._series.time_series import TimeSeries
from .._series_analysis.series_dimension import estimate_series_dimension
from .._systems.arguments import as_input, get_recorded_dt
from .._systems.base import System
from .._systems.simulation.ensemble import draw_initial_states
from . import bound_assumptions
from .bound_assumptions import DIVERGED, InputDynamics, is_below_input_exponent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_EXPONENT_COUNT, MAX_EXPONENT_COUNT = 8, 128
SAMPLED_STATES, SAMPLED_STEPS = 4, 3000  # for the supremum over states in Remark 2


@dataclass(frozen=True, repr=False)
class Bound(Result):
    """One upper bound on a dimension, with the assumptions that it requires.

    Attributes
    ----------
    name : str
        The theorem that gives the bound.
    formula : str
    status : {"proven", "tested", "violated", "unknown"}
        That of the weakest assumption.
    value : float or None
        The bound; None unless `status` is "proven" or "tested".
    interval : tuple of float, or None
        The 95% interval of `value`, propagated from that of the input's dimension.
    claimed : float or None
        The value of `formula`, whether or not the assumptions hold.
    assumptions : tuple of Assumption

    Examples
    --------
    >>> net, u = pb.ESN([[0.5]], [[1.0]]), np.sin(np.arange(200))
    >>> bound = pb.dimension_bounds(net, u, input_dimension=1, input_lipschitz=9).theorem_3_4
    >>> bound.status, bound.value, bound.claimed
    ('violated', None, 1.0)
    """

    name: str
    formula: str
    status: AssumptionStatus
    value: float | None
    interval: tuple[float, float] | None
    claimed: float | None
    assumptions: tuple[Assumption, ...]

    def __str__(self) -> str:
        if self.value is not None:
            return f"{self.name}: at most {self.value:.2f} ({self.status})"
        weakest = next(item for item in self.assumptions if item.status == self.status)
        verb = "fails" if weakest.status == "violated" else "is not known to hold"
        cause = f"the assumption that {weakest.statement} {verb} ({weakest.detail})"
        return f"{self.name} gives no bound: {cause}"


@dataclass(frozen=True, repr=False)
class Bounds(Result):
    """The upper bounds on the dimension of a pullback attractor, and its predicted dimension.

    The last four attributes are None without the input's Lyapunov exponents.

    Attributes
    ----------
    theorem_3_1, corollary_3_2, theorem_3_4, holder : Bound
        The bounds on the whole pullback attractor.
    remark_2 : Bound
        The bound on one fibre.
    input_dimension : float or None
        dim U, as given or estimated.
    predicted_dimension : float or None
        The Kaplan-Yorke dimension of the input's and the conditional exponents together.
    threshold : float or None
        exp(lambda_min dt), the input's strongest contraction factor per step.
    keeps_spectrum : bool or None
        Whether the network contracts faster than `threshold`.
    keeps_dimension : bool or None
        Whether it contracts faster than the input's first exponent past its Kaplan-Yorke index.

    Examples
    --------
    >>> net, u = pb.ESN([[0.1]], [[1.0]]), pb.trajectory(pb.catalog.henon(), 300, rng=0)[:, 0]
    >>> bounds = pb.dimension_bounds(net, u, input_exponents=[0.419, -1.623], input_dimension=1.26)
    >>> round(bounds.threshold, 2), bounds.keeps_spectrum
    (0.2, True)
    """

    theorem_3_1: Bound
    corollary_3_2: Bound
    remark_2: Bound
    theorem_3_4: Bound
    holder: Bound
    input_dimension: float | None
    predicted_dimension: float | None
    threshold: float | None
    keeps_spectrum: bool | None
    keeps_dimension: bool | None

    @property
    def all(self) -> tuple[Bound, ...]:
        """The five bounds, in the paper's order and then the Hölder bound."""
        return self.theorem_3_1, self.corollary_3_2, self.remark_2, self.theorem_3_4, self.holder

    @property
    def best(self) -> Bound | None:
        """The smallest bound on the whole attractor whose assumptions hold."""
        by_preference = self.theorem_3_4, self.corollary_3_2, self.theorem_3_1, self.holder
        valid = [bound for bound in by_preference if bound.value is not None]
        return min(valid, key=lambda bound: bound.value or 0, default=None)

    def __str__(self) -> str:
        lines = [str(bound) for bound in self.all]
        if self.predicted_dimension is not None:
            lines.append(f"Predicted (Kaplan-Yorke): {self.predicted_dimension:.2f}")
        return "\n".join(lines)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot each `claimed` value as a bar, filled if its assumptions hold, on `ax`."""
        ax = get_axes(ax)
        for row, bound in enumerate(self.all):
            valid = bound.value is not None
            colour = SUCCESS_COLOUR if valid else GUIDE_COLOUR
            ax.barh(row, bound.claimed or 0, 0.6, color=colour, fill=valid, ec=colour)
        labels = [f"{bound.name} ({bound.status})" for bound in self.all]
        ax.set_yticks(range(len(labels)), labels)
        if self.predicted_dimension is not None:
            ax.axvline(self.predicted_dimension, color=INPUT_COLOUR, ls="--", label="predicted")
            ax.legend()
        ax.invert_yaxis()
        ax.set(xlabel="dimension")
        return ax


def dimension_bounds(
    system: System,
    u: ArrayLike,
    *,
    input_exponents: ArrayLike | None = None,
    dt: float | None = None,
    input_dimension: float | None = None,
    input_lipschitz: float | None = None,
    rng: Seed = None,
) -> Bounds:
    """Evaluate the upper bounds on the dimension of the pullback attractor H under an input.

    The paper's bounds also require mu C < 1, where mu is the system's Lipschitz constant in its
    state and C is the factor by which the input's orbits separate per step in reverse time. For
    any mu < 1 the generalized synchronization is Hölder continuous, and::

        dim H <= dim U max(1, log C / log(1 / mu))

    Parameters
    ----------
    system : System
    u : array_like of shape (time, inputs)
        The input.
    input_exponents : array_like or Spectrum, optional
        The input's Lyapunov spectrum, which gives the mean of log C. Plain numbers are per unit
        of time if there is a `dt`, and otherwise per step.
    dt : float, optional
        The duration of one step. By default, that of a `Recording` passed as `u`, or of `system`.
    input_dimension : float, optional
        dim U. By default, the correlation dimension of `u`.
    input_lipschitz : float, optional
        A proven value of C, at least 1.
    rng : int or numpy.random.Generator, optional
        The seed of the estimates; None means 0.

    Returns
    -------
    Bounds

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", Theorem 3.1,
    Corollary 3.2, Remark 2 and Theorem 3.4.

    Examples
    --------
    >>> net, u = pb.ESN.random(5, 1, norm=0.5, rng=0), np.sin(np.arange(200))
    >>> print(pb.dimension_bounds(net, u, input_dimension=1, input_lipschitz=1).best)
    Theorem 3.4: at most 1.00 (proven)
    """
    series, generator = as_input(system, u), as_seeded_rng(rng)
    dt = (get_recorded_dt(u) or system.dt) if dt is None else as_positive(dt, "dt")
    exponents = None
    if input_exponents is not None:
        exponents = as_input_exponents(input_exponents, dt) * (dt or 1)
    if input_lipschitz is not None:
        input_lipschitz = as_number(input_lipschitz, "input_lipschitz", minimum=1)
        if exponents is not None and math.log(input_lipschitz) < -0.95 * exponents[-1]:
            raise InputError(
                f"input_lipschitz must be at least {math.exp(min(-exponents[-1], 700)):.3g}, which "
                f"the most negative of input_exponents implies, got {input_lipschitz:g}"
            )
    if input_dimension is None:
        estimate = estimate_series_dimension(standardise_series(TimeSeries(series)), generator)
    else:
        value = as_number(input_dimension, "input_dimension", minimum=0)
        estimate = Estimate("ok", "as given", value, (value, value))
    source = InputDynamics(estimate, exponents, input_lipschitz, input_dimension is not None)
    with use_serial_blas():
        k = min(DEFAULT_EXPONENT_COUNT, system.states)
        echo, spectrum = assess_echo_state(system, series, k, generator, dt)
        return compute_bounds(system, series, source, echo, spectrum, generator)


def as_input_exponents(exponents: ArrayLike, dt: float | None) -> Floats:
    """Return `exponents` per unit of the time in which a step takes `dt`.

    Plain numbers are assumed to be in that unit; a `Spectrum` is converted from its own.
    """
    return as_exponents(exponents.per_time(dt) if isinstance(exponents, Spectrum) else exponents)


def compute_bounds(
    system: System,
    u: Floats,
    source: InputDynamics,
    echo: EchoState,
    spectrum: Spectrum | None,
    rng: np.random.Generator,
) -> Bounds:
    """Evaluate the bounds from the echo state test's results; `spectrum` is None if it diverged."""
    lipschitz, smooth = bound_assumptions.assess_regularity(system, diverged=spectrum is None)
    echo_property = bound_assumptions.as_assumption(echo)
    finite, invertible = source.assess_finite_dimension(), source.assess_invertibility()
    rate = bound_assumptions.assess_rate_condition(system, source, echo)
    fibre, supremum = _compute_fibre_bound(system, u, echo, rng) if spectrum else (None, DIVERGED)
    holder_factor, contraction = bound_assumptions.compute_holder_factor(system, source, echo)
    exponents, estimate = source.exponents, source.dimension

    def build_bound(
        name: str, formula: str, factor: float | None, offset: float | None, *required: Assumption
    ) -> Bound:
        """Evaluate min(`factor` dim U + `offset`, `system.states`)."""
        status = get_weakest_status(required)
        if factor is None or offset is None or (factor and estimate.value is None):
            return Bound(name, formula, status, None, None, None, required)
        inputs = (estimate.value, *estimate.interval) if factor and estimate.interval else (0, 0, 0)
        value, low, high = (float(min(factor * (d or 0) + offset, system.states)) for d in inputs)
        if not all(required):
            return Bound(name, formula, status, None, None, value, required)
        return Bound(name, formula, status, value, (low, high), value, required)

    predicted, threshold, index = None, None, 0
    if exponents is not None:
        index = int(compute_kaplan_yorke_dimension(exponents) or 0)
        threshold = math.exp(min(exponents[-1], 0)) if invertible else None
    if spectrum:
        per_step, size = spectrum.per_time(None).exponents, system.states
        predicted = lyapunov.compute_joint_kaplan_yorke_dimension(exponents, per_step, size)
    for_fibre, for_input = (lipschitz, smooth, supremum), (finite, invertible, rate)
    for_echo_state = lipschitz, smooth, echo_property, *for_input
    for_holder = lipschitz, echo_property, finite, invertible, contraction
    holder_formula = "dim H ≤ dim U · max(1, log C / log(1/μ))"
    return Bounds(
        build_bound("Theorem 3.1", "dim H ≤ sup dim A_u + dim V", 1, fibre, *for_fibre, *for_input),
        build_bound("Corollary 3.2", "dim H ≤ dim V", 1, 0, *for_echo_state),
        build_bound("Remark 2", "dim A_u ≤ Kaplan-Yorke dimension", 0, fibre, *for_fibre),
        build_bound("Theorem 3.4", "dim H ≤ dim U", 1, 0, *for_echo_state),
        build_bound("Hölder bound", holder_formula, holder_factor, 0, *for_holder),
        input_dimension=estimate.value,
        predicted_dimension=predicted,
        threshold=threshold,
        keeps_spectrum=is_below_input_exponent(echo, source, -1),
        keeps_dimension=is_below_input_exponent(echo, source, index),
    )


def _compute_fibre_bound(
    system: System, u: Floats, echo: EchoState, rng: np.random.Generator
) -> tuple[float | None, Assumption]:
    """Evaluate Remark 2 from each exponent's maximum over several initial states (eq. 16)."""
    statement = "the exponents are the largest over all states (eq. 16)"
    if system.contracts:
        return 0.0, Assumption(statement, "proven", "every step contracts, so all are negative")
    u, k, bound = u[-SAMPLED_STEPS:], min(DEFAULT_EXPONENT_COUNT, system.states), None
    # The centre is often an unstable solution, which random initial states would miss.
    random_states = draw_initial_states(system, u, None, SAMPLED_STATES, rng)
    states = [system.region.mean(axis=0), *random_states]
    while bound is None and k <= MAX_EXPONENT_COUNT:
        spectra = []
        for x in states:
            with suppress(DivergenceError):
                spectra.append(lyapunov.compute_spectrum(system, u, x, k, rng).exponents)
        if not spectra:
            return None, DIVERGED
        bound = compute_kaplan_yorke_dimension(np.max(spectra, axis=0), complete=k == system.states)
        k = min(2 * k, system.states)
    if bound is None:
        detail = f"it needs over {MAX_EXPONENT_COUNT} exponents"
        return None, Assumption(statement, "unknown", detail)
    if bound < 1 and echo.verdict == "no":  # A fibre is connected, so its dimension is 1 or more.
        return bound, Assumption(statement, "violated", "the samples miss the unstable solutions")
    detail = f"{len(spectra)} initial states, so the bound is approached from below"
    return bound, Assumption(statement, "tested", detail)
