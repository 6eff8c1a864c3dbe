"""The controllability rank of a system linearised at a fixed point."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from .._core.plotting import GUIDE_COLOUR, STATE_COLOUR, draw_message, format_log_axis, get_axes
from .._core.results import NOT_IN_JSON, Result
from .._core.validation import Floats, Seed, as_floats, as_seeded_rng
from .._parallel.threads import raise_if_cancelled, use_serial_blas
from .._systems.arguments import as_input, as_system
from .._systems.base import System
from .._systems.simulation.precision import estimate_jacobian_error
from .._systems.simulation.traits import compute_coordinate_scales
from . import newton
from .rank import DECISIVE_MARGIN, NONZERO_MARGIN, Rank

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_GAP_RATIO = 1e4  # shortest accepted residual over longest rejected one, for a decided rank
MAX_SPARSE_DENSITY = 0.1  # the fraction of nonzero entries below which CSR products are faster


@dataclass(frozen=True, eq=False, repr=False)
class Controllability(Result):
    """The number of directions in which the input can move the state from a fixed point.

    Attributes
    ----------
    converged : bool
        Whether Newton's method found the fixed point. If not, every number is None.
    reason : str
        A summary of the rank, or the cause of the failure.
    controllable : bool or None
        Whether `rank` equals the number of states; None unless `decided`.
    rank : int or None
        The number of directions whose length is over 10 times its error.
    margin : float or None
        The minimum ratio of length to error among those directions.
    decided : bool
        If False, `rank` is only a lower bound.
    state : ndarray of shape (states,) or None
        The fixed point.
    lengths, errors : ndarray or None
        The length of each candidate direction, relative to the Jacobian's norm, and its error.

    Examples
    --------
    >>> result = pb.controllability(pb.ESN(0.5 * np.eye(3), np.ones(3)), 0)
    >>> result.rank, result.decided, result.controllable
    (1, True, False)
    """

    converged: bool
    reason: str
    controllable: bool | None = None
    rank: int | None = None
    margin: float | None = None
    decided: bool = False
    state: Floats | None = field(default=None, metadata=NOT_IN_JSON)
    lengths: Floats | None = field(default=None, metadata=NOT_IN_JSON)
    errors: Floats | None = field(default=None, metadata=NOT_IN_JSON)

    def __str__(self) -> str:
        return self.reason

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the length and the error of each candidate direction on `ax`, or on new axes."""
        ax = get_axes(ax)
        if self.lengths is None or self.errors is None or not self.rank:
            return draw_message(ax, "no controllable directions")
        index = 1 + np.arange(len(self.lengths))
        ax.semilogy(index, np.maximum(self.lengths, 1e-18), ".", color=STATE_COLOUR, label="length")
        ax.semilogy(index, self.errors, "--", color=GUIDE_COLOUR, label="error")
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.set(xlabel="Krylov direction", ylabel="length, relative to the Jacobian's norm")
        format_log_axis(ax.yaxis)
        ax.legend()
        return ax


def controllability(
    system: System, u0: ArrayLike, *, x0: ArrayLike | None = None, rng: Seed = None
) -> Controllability:
    """Compute the rank of [B, A B, A^2 B, ...] at the fixed point under a constant input.

    A = dg/dx and B = dg/du; for the paper's ESN they are D W and D W_in. The powers of A are never
    formed, because rounding destroys their rank: the orthogonal staircase algorithm adds one
    Krylov direction at a time.

    Parameters
    ----------
    system : System
        With at most 3,000 states.
    u0 : float or array_like of shape (inputs,)
        The constant input. A scalar applies to every channel.
    x0 : array_like of shape (states,), optional
        The initial guess of Newton's method. By default, the state after a washout.
    rng : int or numpy.random.Generator, optional
        The seed of the perturbation that measures the error; None means 0.

    Returns
    -------
    Controllability

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", eq. 20 and 21.

    Paige (1981), for the staircase algorithm.

    Examples
    --------
    >>> pb.controllability(pb.ESN.random(10, 1, norm=0.9, rng=0), 0.5).rank
    10
    """
    u, channels = as_floats(u0, "u0").reshape(1, -1), as_system(system).inputs
    u = as_input(system, u.repeat(channels, 1) if u.size == 1 else u, "u0")
    guess = newton.as_initial_guess(system, x0, period=1)
    with use_serial_blas():
        orbits = newton.find_periodic_orbits(system, u[None], guess)
        if not orbits.converged[0]:
            return Controllability(False, orbits.describe_failure(0))
        state, scales = orbits.states[0, 0], compute_coordinate_scales(system)[:, None]
        A, B = orbits.monodromy[0] / scales * scales.T, orbits.input_jacobian[0] / scales
        error = estimate_jacobian_error(system, state[None], u)
        lengths, errors = _compute_staircase(A, B, error, as_seeded_rng(rng))
    rank = _compute_staircase_rank(lengths, errors, system.states)
    controllable = rank.value == system.states if rank.decided else None
    reason = rank.format_summary(system.states)
    return Controllability(True, reason, controllable, *rank, state, lengths, errors)


def _compute_staircase(
    A: Floats, B: Floats, error: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the length of each Krylov vector after orthogonalisation, and its error.

    Rounding error can grow until it resembles a new direction. To measure it, a second staircase
    runs on `A` and `B` perturbed by their relative `error`, and the two are compared.
    """
    size = len(A)
    A = A / (np.linalg.norm(A) / np.sqrt(size) or 1)
    B = B / np.where(B.any(axis=0), np.abs(B).max(axis=0), 1)  # Each input has its own unit.

    def perturb_nonzeros(values: Floats) -> Floats:
        """Zeros are exact, so the perturbation keeps the sparsity pattern."""
        return values + 4 * error / np.sqrt(size) * rng.normal(size=values.shape) * (values != 0)

    is_sparse = np.mean(A != 0) < MAX_SPARSE_DENSITY
    matrices = [csr_array(matrix) if is_sparse else matrix for matrix in (A, perturb_nonzeros(A))]
    queue = deque(np.stack([b, perturb_nonzeros(b)])[:, :, None] for b in B.T)
    basis, rank, lengths, errors = np.zeros((2, size, size)), 0, [], []
    while queue and rank < size:
        raise_if_cancelled()
        vectors, accepted = queue.popleft(), basis[:, :rank]
        for _ in range(2):  # Gram-Schmidt with reorthogonalisation
            vectors = vectors - accepted.transpose(0, 2, 1) @ (accepted @ vectors)
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        lengths.append(norms[0].item())
        errors.append(max(float(np.linalg.norm(vectors[0] - vectors[1])), error))
        if lengths[-1] > NONZERO_MARGIN * errors[-1]:
            vectors = vectors / norms
            basis[:, rank], rank = vectors[:, :, 0], rank + 1
            queue.append(np.stack([matrices[0] @ vectors[0], matrices[1] @ vectors[1]]))
    return np.array(lengths), np.array(errors)


def _compute_staircase_rank(lengths: Floats, errors: Floats, max_rank: int) -> Rank:
    accepted = lengths > NONZERO_MARGIN * errors
    rank, margin = int(accepted.sum()), float((lengths / errors)[accepted].min(initial=np.inf))
    max_rejected = np.maximum(lengths, errors)[~accepted].max(initial=0)
    zero_threshold = min(lengths[accepted].min(initial=1) / MIN_GAP_RATIO, 1 / DECISIVE_MARGIN)
    return Rank(rank, margin, rank == max_rank or bool(max_rejected < zero_threshold))
