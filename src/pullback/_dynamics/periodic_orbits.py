"""The periodic orbit that a periodic input drives, and the certificate of Theorem 3.7."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.formatting import format_count
from .._core.plotting import GUIDE_COLOUR, STATE_COLOUR, draw_message, format_log_axis, get_axes
from .._core.progress import track_progress
from .._core.results import NOT_IN_JSON, Result
from .._core.validation import Floats, Seed, as_floats, as_seeded_rng
from .._parallel.threads import allow_threads, map_parallel, use_serial_blas
from .._systems.arguments import as_input, as_input_or_steps, as_system
from .._systems.base import System
from .._systems.networks.spectral_radius import compute_spectral_radius
from .._systems.networks.weights import compute_spectral_norm
from .._systems.simulation.precision import estimate_jacobian_error
from .._systems.simulation.traits import compute_coordinate_scales, get_traits
from . import newton
from .assumptions import Assumption, assess_contraction, assess_orbit_contraction
from .rank import NONZERO_MARGIN, compute_rank

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CHUNK_VALUES = 2**20  # Jacobian entries in the sequences of one parallel task
MAX_PLOTTED_RESPONSES = 50


@dataclass(frozen=True, eq=False, repr=False)
class PeriodicResponse(Result):
    """The periodic orbit driven by one periodic input, and the rank of its derivative Dh.

    Attributes
    ----------
    converged : bool
        Whether Newton's method found the orbit. If not, every number is None.
    reason : str
        A summary of the certificate, or the cause of the failure.
    g1 : Assumption
        Condition G1: every step is a contraction.
    g2 : bool or None
        Condition G2: Dh has full rank. None if the rank is undecided.
    full_dimension : bool or None
        True if G1 and G2 certify that the attractor has the dimension of the state space, False
        if either fails, and None if that is undecided.
    rank : int or None
        The number of singular values of Dh that are over 10 times `error`.
    margin : float or None
        The smallest of those singular values, divided by `error`.
    decided : bool
        If False, `rank` is only a lower bound.
    error : float or None
        The absolute error of the singular values.
    multiplier : float or None
        The spectral radius of the monodromy matrix D2F (the largest Floquet multiplier's modulus).
        Below 1, the orbit is attracting.
    singular_values : ndarray or None
        Of Dh, in descending order.
    states : ndarray of shape (period, states) or None
        The orbit: `states[n]` follows `inputs[n]`.
    derivative : ndarray of shape (states, period x inputs) or None
        Dh, the Jacobian of the last state with respect to the inputs, in time order.

    Examples
    --------
    >>> linear = pb.ESN([[0.5]], [[1.0]], activation="identity")
    >>> fixed_point = pb.periodic_response(linear, [1.0])
    >>> fixed_point.states.round(6).tolist(), round(fixed_point.multiplier, 6)
    ([[2.0]], 0.5)
    """

    converged: bool
    reason: str
    g1: Assumption
    g2: bool | None = None
    full_dimension: bool | None = None
    rank: int | None = None
    margin: float | None = None
    decided: bool = False
    error: float | None = None
    multiplier: float | None = None
    singular_values: Floats | None = None
    states: Floats | None = field(default=None, metadata=NOT_IN_JSON)
    derivative: Floats | None = field(default=None, metadata=NOT_IN_JSON)

    def __str__(self) -> str:
        return self.reason

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the singular values of Dh and the rank threshold on `ax`, or on new axes."""
        return _plot_singular_values([self], get_axes(ax))


@dataclass(frozen=True, eq=False, repr=False)
class PeriodicResponses(Result):
    """The periodic orbits of a batch of inputs. Indexing gives a `PeriodicResponse` without Dh.

    Attributes
    ----------
    responses : tuple of PeriodicResponse
    states : ndarray of shape (sequences, period, states)
        NaN where Newton's method failed.
    converged : ndarray of bool, of shape (sequences,)
    rank, singular_values : numpy.ma.MaskedArray
        Of each sequence's Dh, masked where Newton's method failed.
    g1 : Assumption
        Condition G1, which must hold on every orbit.
    full_dimension : bool or None
        As in `PeriodicResponse`. One sequence of full rank is sufficient.

    Examples
    --------
    >>> net = pb.ESN.random(3, 1, norm=0.8, rng=0)
    >>> batch = pb.periodic_response(net, pb.Sequences.of_period(4, 5, rng=0))
    >>> batch.states.shape, batch.rank.tolist(), batch[0].converged
    ((4, 5, 3), [3, 3, 3, 3], True)
    """

    responses: tuple[PeriodicResponse, ...] = field(metadata=NOT_IN_JSON)
    states: Floats = field(metadata=NOT_IN_JSON)
    converged: np.ndarray
    rank: np.ma.MaskedArray
    singular_values: np.ma.MaskedArray = field(metadata=NOT_IN_JSON)
    g1: Assumption
    full_dimension: bool | None

    def __len__(self) -> int:
        return len(self.responses)

    def __getitem__(self, index: int) -> PeriodicResponse:
        return self.responses[index]

    def __str__(self) -> str:
        best = max(self.responses, key=lambda response: (response.rank or 0, response.margin or 0))
        return f"{self.converged.sum():,} of {len(self):,} sequences converged; at best, {best}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the singular values of Dh for the first 50 sequences on `ax`, or on new axes."""
        return _plot_singular_values(self.responses[:MAX_PLOTTED_RESPONSES], get_axes(ax))


def periodic_response(
    system: System, inputs: ArrayLike, *, x0: ArrayLike | None = None, rng: Seed = None
) -> Any:
    """Find the periodic orbit that a periodic input drives; for period 1, the fixed point.

    Newton's method solves z = F(u, z), where F advances the state by one period. The solution
    z = h(u) has the Jacobian::

        Dh = inv(I - D2F) D1F

    If |dg/dx| < 1 everywhere (G1) and D1F has full rank (G2), the responses to inputs of this
    period fill an open set of the state space.

    Parameters
    ----------
    system : System
        With at most 3,000 states.
    inputs : array_like, Sequences or int
        One period, of shape (period, inputs), or a batch, of shape (sequences, period, inputs).
        For a system with no input, the period as a number of steps.
    x0 : array_like of shape (states,), optional
        The initial guess, which can select an unstable orbit. By default, the state after a
        washout.
    rng : int or numpy.random.Generator, optional
        The seed of the test of G1; None means 0.

    Returns
    -------
    PeriodicResponse or PeriodicResponses
        The latter for a batch or `Sequences`.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", Theorems 3.5 to 3.7.

    Examples
    --------
    >>> response = pb.periodic_response(pb.ESN.random(3, 1, norm=0.8, rng=0), [0.1, 0.5, -0.3, 0.2])
    >>> response.states.shape, response.rank, response.full_dimension
    ((4, 3), 3, True)
    """
    batch, is_batch = _as_periods(as_system(system), inputs)
    count, period = batch.shape[:2]
    guess = newton.as_initial_guess(system, x0, period)
    g1 = assess_contraction(system, batch.reshape(count * period, -1), as_seeded_rng(rng))
    sequence_values = period * system.states * (system.states + system.inputs)
    chunk_size = max(1, min(MAX_CHUNK_VALUES // sequence_values, 256))
    chunks = [batch[first : first + chunk_size] for first in range(0, count, chunk_size)]
    task = partial(_compute_responses, system, guess, g1, not is_batch)
    with use_serial_blas(), allow_threads(get_traits(system).threaded):
        results, label = map_parallel(task, chunks, blocking=True), "Solving for periodic orbits"
        responses = chain.from_iterable(track_progress(results, label, len(chunks)))
        if is_batch:
            return _stack_responses(responses, batch.shape, system.states)
        [response] = responses
    return response


def _as_periods(system: System, inputs: ArrayLike) -> tuple[Floats, bool]:
    """Return `inputs` with shape (sequences, period, inputs), and whether it was a batch."""
    if not system.inputs or (values := as_floats(inputs, "inputs")).ndim != 3:
        return as_input_or_steps(system, inputs, "inputs")[None], False
    rows = as_input(system, values.reshape(-1, values.shape[2] or 1), "inputs")
    return rows.reshape(values.shape), True


def _compute_responses(
    system: System, guess: Floats | None, g1: Assumption, keep_derivative: bool, inputs: Floats
) -> list[PeriodicResponse]:
    orbits = newton.find_periodic_orbits(system, inputs, guess)
    failures = map(orbits.describe_failure, range(len(inputs)))
    responses = [PeriodicResponse(False, reason, g1) for reason in failures]
    if not len(rows := np.flatnonzero(orbits.converged)):
        return responses
    states, input_jacobian = orbits.states[rows], orbits.input_jacobian[rows]
    inverse = np.linalg.inv(np.eye(system.states) - orbits.monodromy[rows])
    derivative = inverse @ input_jacobian
    values = _compute_singular_values(derivative)
    # The rank is computed with each state coordinate divided by its scale.
    scales = compute_coordinate_scales(system)[:, None]
    balanced = values if (scales == 1).all() else _compute_singular_values(derivative / scales)
    for k, row in enumerate(rows):
        previous_states, u = np.roll(states[k], 1, axis=0), inputs[row]
        gain = compute_spectral_norm(inverse[k] / scales * scales.T)
        norm_bound = gain * np.linalg.norm(input_jacobian[k] / scales)
        error = float(estimate_jacobian_error(system, previous_states, u) * norm_bound)
        orbit_g1 = assess_orbit_contraction(g1, system, previous_states[0], u)
        responses[row] = replace(
            _certify_full_dimension(balanced[k], error, orbit_g1, system, len(u)),
            singular_values=values[k],
            states=states[k],
            multiplier=compute_spectral_radius(orbits.monodromy[row]),
            derivative=derivative[k] if keep_derivative else None,
        )
    return responses


def _compute_singular_values(matrices: Any) -> Any:
    return np.linalg.svd(matrices.transpose(0, 2, 1), compute_uv=False)  # Tall SVDs are faster.


def _certify_full_dimension(
    singular_values: Floats, error: float, g1: Assumption, system: System, period: int
) -> PeriodicResponse:
    rank, size = compute_rank(singular_values, error), system.states
    too_few_inputs = len(singular_values) < size
    g2 = True if rank.value == size else False if rank.decided or too_few_inputs else None
    full_dimension = False if g1.status == "violated" else g2
    reason = f"Dh has {rank.format_summary(len(singular_values))}"
    if not system.inputs:
        orbit = "a fixed point" if period == 1 else f"a periodic orbit of {period:,} steps"
        reason = f"{orbit}; with no input, there is no Dh"
    elif too_few_inputs:
        input_values = format_count(period * system.inputs, "input value")
        reason += f"; {input_values} cannot span {format_count(size, 'dimension')}"
    elif g1.status == "violated":
        reason += f"; Theorem 3.7 does not apply, since G1 fails: {g1.detail}"
    elif full_dimension:
        reason += f", and G1 is {g1.status}: the attractor has full dimension {size}"
    else:
        reason += "; full dimension is not certified"
    return PeriodicResponse(True, reason, g1, g2, full_dimension, *rank, error)


def _stack_responses(
    results: Iterable[PeriodicResponse], input_shape: tuple[int, ...], state_count: int
) -> PeriodicResponses:
    count, period, channels = input_shape
    states, responses = np.full((count, period, state_count), np.nan), []
    values = np.ma.masked_all((count, min(state_count, period * channels)))
    for row, response in enumerate(results):
        if response.converged:
            states[row], values[row] = response.states, response.singular_values
            response = replace(response, states=states[row])  # A view, to store the states once.
        responses.append(response)
    converged = np.array([response.converged for response in responses])
    rank = np.ma.masked_array([response.rank or 0 for response in responses], ~converged)
    outcomes = {response.full_dimension for response in responses}
    g1 = next((response.g1 for response in responses if not response.g1), responses[0].g1)
    full_dimension = bool(g1) and (True in outcomes or (None if None in outcomes else False))
    return PeriodicResponses(tuple(responses), states, converged, rank, values, g1, full_dimension)


def _plot_singular_values(responses: Any, ax: Axes) -> Axes:
    if not (responses := [response for response in responses if response.error]):
        return draw_message(ax, "no singular values to show")
    threshold = NONZERO_MARGIN * max(response.error for response in responses)
    for response in responses:
        values = np.maximum(response.singular_values, threshold / 1e3)
        ax.semilogy(1 + np.arange(len(values)), values, ".-", color=STATE_COLOUR, linewidth=0.5)
    ax.axhline(threshold, color=GUIDE_COLOUR, linestyle="--", label="rank threshold")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="index", ylabel="singular value of Dh")
    format_log_axis(ax.yaxis)
    ax.legend()
    return ax
