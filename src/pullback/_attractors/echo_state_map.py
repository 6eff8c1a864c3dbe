"""The echo-state map H: the state that the past of an input determines."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import DivergenceError
from .._core.formatting import format_count
from .._core.results import Result
from .._core.validation import Floats, Seed, as_positive
from .._dynamics.lipschitz import BoundKind
from .._dynamics.noise_floor import estimate_noise_floor
from .._systems.arguments import as_input_or_steps
from .._systems.base import System
from .._systems.simulation.run import compute_final_state
from .fibre_search import pullback_fibre

ENSEMBLE_SIZE = 200


@dataclass(frozen=True, eq=False, repr=False)
class EchoMap(Result):
    """The value of the echo-state map H at one input history u, with an error bound.

    Attributes
    ----------
    reason : str
        A summary of the error bound, or why there is no state.
    kind : {"proven", "sampled"}
        Whether `error_bound` and `washout` follow from a Lipschitz bound, or from an ensemble.
    tolerance : float
        The error for which `washout` was computed.
    state : ndarray of shape (states,) or None
        The approximation of H(u); None if the history does not determine the state.
    error_bound : float or None
        The maximum Euclidean distance from `state` to H(u).
    washout : int or None
        The number of steps of history that brings the error within `tolerance`.

    Examples
    --------
    >>> result = pb.echo_state_map(pb.ESN([[0.5]], [[1.0]]), np.ones(100), tolerance=1e-6)
    >>> result.kind, result.washout, result.error_bound < 1e-6
    ('proven', 21, True)
    """

    reason: str
    kind: BoundKind
    tolerance: float
    state: Floats | None = None
    error_bound: float | None = None
    washout: int | None = None

    def __str__(self) -> str:
        return self.reason


def echo_state_map(
    system: System, past: ArrayLike, *, tolerance: float = 1e-8, rng: Seed = None
) -> EchoMap:
    """Evaluate H(u), the state after an input history u, independent of the initial state.

    If an invertible dynamical system generates the input, H is its generalized synchronization
    function. If the Lipschitz constant mu is proven below 1, n steps leave a Euclidean error of::

        mu^n diam(X)

    at most, plus rounding. For unbounded states, X is the ball that is invariant under inputs like
    those of `past`. Otherwise an ensemble must contract to a point, and its diameter is the error.

    Parameters
    ----------
    system : System
    past : array_like of shape (time, inputs), Sequences or int
        The input history, in time order. For a system with no input, a number of steps.
    tolerance : float
        The error for which the washout is reported.
    rng : int or numpy.random.Generator, optional
        The seed of the ensemble; None means 0.

    Returns
    -------
    EchoMap

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", Theorems 2.1 and 2.2.

    Examples
    --------
    >>> linear = pb.ESN([[0.5]], [[1.0]], activation="identity")
    >>> pb.echo_state_map(linear, np.ones(100)).state.round(6).tolist()
    [2.0]
    """
    u, tolerance = as_input_or_steps(system, past, "past"), as_positive(tolerance, "tolerance")
    if system.contracts:
        return _evaluate_contraction(system, u, tolerance)
    return _evaluate_by_sampling(system, u, tolerance, rng)


def _evaluate_contraction(system: System, u: Floats, tolerance: float) -> EchoMap:
    mu, x0 = system.lipschitz or 0.0, np.zeros(system.states)
    state, diameter = compute_final_state(system, x0, u), _compute_diameter_bound(system, u, x0, mu)
    rounding = 4 * np.spacing(diameter) * math.sqrt(system.states) / (1 - mu)
    rounding += np.linalg.norm(estimate_noise_floor(system, u, x0[None]))
    error = float(mu ** len(u) * diameter + rounding)
    reason = f"the state is within {error:.2g} of H(u) (proven)"
    if tolerance <= rounding:
        reason += f"; the rounding error, {rounding:.2g}, exceeds tolerance={tolerance:.2g}"
        return EchoMap(reason, "proven", tolerance, state, error)
    steps = math.log((tolerance - rounding) / diameter) / math.log(mu) if mu and diameter else 1
    washout = max(math.ceil(steps), 1)
    reason += f"; a washout of {format_count(washout, 'step')} brings it within {tolerance:.2g}"
    return EchoMap(reason, "proven", tolerance, state, error, washout)


def _compute_diameter_bound(system: System, u: Floats, x0: Floats, mu: float) -> float:
    """Return the diameter of a forward-invariant set that contains `x0`."""
    if system.bounded:
        return float(np.linalg.norm(np.ptp(system.region, axis=0)))
    first_step = np.linalg.norm(compute_final_state(system, x0, u[:1]) - x0)
    input_radius = float(np.linalg.norm(u - u[0], axis=1).max())
    return float(2 * (first_step + (system.input_lipschitz or 0.0) * input_radius) / (1 - mu))


def _evaluate_by_sampling(system: System, u: Floats, tolerance: float, rng: Seed) -> EchoMap:
    try:
        fibre = pullback_fibre(system, u, points=ENSEMBLE_SIZE, tolerance=tolerance, rng=rng)
    except DivergenceError as divergence:
        return EchoMap(f"no echo state: {divergence}", "sampled", tolerance)
    if not fibre.converged:
        return EchoMap(f"no state is determined: {fibre.reason}", "sampled", tolerance)
    if fibre.size != 1 or fibre.escaped:
        return EchoMap(f"no echo state: {fibre.reason}", "sampled", tolerance)
    # Reduced precision raises the tolerance, and the error can then be no smaller.
    min_error = fibre.tolerance if fibre.tolerance > tolerance else tolerance / 1e4
    tolerance = fibre.tolerance
    state = compute_final_state(system, system.region.mean(axis=0), u)
    radius = float(np.linalg.norm(fibre.points - state, axis=1).max())
    if radius > 4 * tolerance:  # The centre of the region can be an unstable solution.
        state, radius = fibre.points[0], fibre.diameter
    error = max(radius, min_error)
    washout = int(min(fibre.ages[fibre.diameters <= tolerance], default=fibre.ages[-1]))
    reason = f"the state is within {error:.2g} of H(u) (sampled from {ENSEMBLE_SIZE} trajectories)"
    reason += f"; a washout of {format_count(washout, 'step')} brings it within {tolerance:.2g}"
    return EchoMap(reason, "sampled", tolerance, state, error, washout)
