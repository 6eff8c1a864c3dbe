"""The Lipschitz constants of a system, with respect to its state and to its input."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._core.errors import InputError
from .._core.results import Result
from .._core.validation import Floats, Seed, as_box, as_count, as_seeded_rng, as_weights
from .._parallel.threads import raise_if_cancelled, use_serial_blas
from .._systems.arguments import as_input, as_system
from .._systems.base import System, draw_uniform_points
from .._systems.networks.weights import compute_spectral_norm
from .._systems.simulation.traits import get_traits

type BoundKind = Literal["proven", "sampled"]

MIN_SAMPLES, MAX_SAMPLES = 4, 300
SEARCH_BUDGET = 2e9  # multiplications


@dataclass(frozen=True, repr=False)
class Constant(Result):
    """A Lipschitz constant, as a proven upper bound or a sampled estimate.

    Attributes
    ----------
    value : float
    kind : {"proven", "sampled"}
        A proven `value` is an upper bound. A sampled one is the largest value observed, so the
        true constant may be larger.

    Examples
    --------
    >>> print(pb.lipschitz_constants(pb.ESN([[0.5]], [[1.0]])).mu)
    at most 0.5 (proven bound)
    """

    value: float
    kind: BoundKind

    def __str__(self) -> str:
        if self.kind == "proven":
            return f"at most {self.value:.4g} (proven bound)"
        return f"at least {self.value:.4g} (sampled estimate)"


@dataclass(frozen=True, repr=False)
class Constants(Result):
    """The Lipschitz constants of a system's step g, in Euclidean norms (eq. 17)::

        |g(u, x) - g(v, z)| <= eta |u - v| + mu |x - z|

    Attributes
    ----------
    mu : Constant
        With respect to the state. Below 1, the step is a contraction.
    eta : Constant
        With respect to the input.

    Examples
    --------
    >>> constants = pb.lipschitz_constants(pb.ESN([[0.5]], [[2.0]]))
    >>> round(constants.mu.value, 6), round(constants.eta.value, 6)
    (0.5, 2.0)
    """

    mu: Constant
    eta: Constant

    def C(self, n: int, weight: ArrayLike = 0.5) -> Constant:
        """Compute the Lipschitz constant of `n` steps in the input sequence (Lemma 3.3)::

            C(n) = eta sum_{i=0..n} mu^(n-i) / w[i]

        Inputs at distance d in the metric with weights w move the state by at most C(n) d.

        Parameters
        ----------
        n : int
            The number of steps.
        weight : float or array_like
            A ratio, for w[i] = weight^i, or the list of weights.

        Returns
        -------
        Constant
            It is proven only if both `mu` and `eta` are.

        Examples
        --------
        >>> round(pb.lipschitz_constants(pb.ESN([[0.5]], [[1.0]])).C(1, 0.5).value, 6)
        2.5
        """
        weights = as_weights(weight, as_count(n, "n", minimum=0, maximum=10**7) + 1)
        with np.errstate(all="ignore"):
            terms = self.mu.value ** np.arange(n, -1, -1.0) / weights
        total = float(np.nan_to_num(terms, nan=np.inf, posinf=np.inf).sum())
        kind: BoundKind = "proven" if self.mu.kind == self.eta.kind == "proven" else "sampled"
        return Constant(self.eta.value and self.eta.value * total, kind)

    def __str__(self) -> str:
        return f"mu {self.mu}, eta {self.eta}"


def lipschitz_constants(
    system: System, u: ArrayLike | None = None, *, region: ArrayLike | None = None, rng: Seed = None
) -> Constants:
    """Compute the Lipschitz constants mu (in the state) and eta (in the input) of a system.

    The system's proven bounds are returned if it has them. Otherwise a random search maximises
    the 2-norms of the Jacobians dg/dx and dg/du.

    Parameters
    ----------
    system : System
    u : array_like of shape (time, inputs), optional
        The inputs to sample. Required only if `system` has inputs and no proven bounds.
    region : array_like, optional
        The (low, high) corners of the box of states to sample. By default, `system.region`.
    rng : int or numpy.random.Generator, optional
        The seed of the search; None means 0.

    Returns
    -------
    Constants

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", eq. 17 and Lemma 3.3.

    Examples
    --------
    >>> mu = pb.lipschitz_constants(pb.ESN.random(10, 1, norm=0.8, rng=0)).mu
    >>> round(mu.value, 6), mu.kind
    (0.8, 'proven')
    """
    mu, eta = as_system(system).lipschitz, system.input_lipschitz
    box = system.region if region is None else as_box(region, system.states, "region")
    if u is None and system.inputs and (mu is None or eta is None):
        raise InputError("u must give the inputs to sample, got None: system has no proven bounds")
    inputs = np.empty((1, 0)) if u is None else as_input(system, u)
    generator = as_seeded_rng(rng)

    def compute_constant(bound: float | None, wrt_input: bool) -> Constant:
        if bound is not None:
            return Constant(bound, "proven")
        norm = find_max_jacobian_norm(system, inputs, box, generator, wrt_input=wrt_input)
        return Constant(norm, "sampled")

    return Constants(compute_constant(mu, False), compute_constant(eta, True))


def find_max_jacobian_norm(
    system: System,
    u: Floats,
    box: Floats,
    rng: np.random.Generator,
    *,
    wrt_input: bool = False,
    stop_at: float = np.inf,
) -> float:
    """Maximise the 2-norm of dg/dx, or dg/du if `wrt_input`, over `box` and the rows of `u`.

    Random sampling is followed by hill climbing. A sampled norm of `stop_at` or more ends it early.
    """
    traits = get_traits(system)
    cost = traits.call_cost + traits.jacobian_cost + min(system.states**3, 300 * system.states**2)
    count = int(np.clip(SEARCH_BUDGET / cost, MIN_SAMPLES, MAX_SAMPLES))
    # A network's Jacobian peaks near the centre, which uniform samples miss in high dimensions.
    centre, scales = box.mean(axis=0), np.linspace(0, 1, count)[:, None] ** 0.5
    states = centre + (draw_uniform_points(box, count, rng) - centre) * scales
    rows = rng.integers(len(u), size=count)
    rows[0] = np.abs(u).sum(axis=1).argmin()

    def compute_norm(x: Floats, row: int) -> float:
        raise_if_cancelled()
        if wrt_input:
            return compute_spectral_norm(system.input_jacobians(x, u[row : row + 1])[0])
        jacobian = system.linearise(x, u[row : row + 1])[1].dense()[0]
        return compute_spectral_norm(jacobian.copy())  # BLAS requires a contiguous array.

    with use_serial_blas():
        norms = []
        for x, row in zip(states, rows, strict=True):
            norms.append(compute_norm(x, row))
            if norms[-1] >= stop_at:
                return norms[-1]
        best = int(np.argmax(norms))
        max_norm, x, row = norms[best], states[best], rows[best]
        for step_size in np.geomspace(0.5, 1e-3, count):
            trial = np.clip(x + step_size * np.ptp(box, axis=0) * rng.normal(size=len(x)), *box)
            trial_row = int(rng.integers(len(u))) if rng.random() < 0.3 else row
            if (norm := compute_norm(trial, trial_row)) > max_norm:
                max_norm, x, row = norm, trial, trial_row
    return max_norm
