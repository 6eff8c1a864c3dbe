"""The assumptions of the paper's theorems, and the status of the evidence for each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._core.results import Result
from .._core.validation import Floats
from .._systems.base import System
from .._systems.simulation.run import split_into_blocks
from .._systems.simulation.traits import get_traits
from .lipschitz import find_max_jacobian_norm

type AssumptionStatus = Literal["violated", "unknown", "tested", "proven"]
_WEAKEST_FIRST: tuple[AssumptionStatus, ...] = ("violated", "unknown", "tested", "proven")


@dataclass(frozen=True, repr=False)
class Assumption(Result):
    """A hypothesis of a theorem, evaluated for one system. It is truthy if proven or tested.

    Attributes
    ----------
    statement : str
        The hypothesis.
    status : {"proven", "tested", "violated", "unknown"}
        "tested" means that the hypothesis holds on every sample that was examined.
    detail : str
        The evidence for `status`.

    Examples
    --------
    >>> g1 = pb.periodic_response(pb.ESN([[0.5]], [[1.0]]), [0.3]).g1
    >>> g1.status, bool(g1)
    ('proven', True)
    """

    statement: str
    status: AssumptionStatus
    detail: str

    def __bool__(self) -> bool:
        return self.status in ("proven", "tested")

    def __str__(self) -> str:
        return f"{self.statement}: {self.status} ({self.detail})"


def get_weakest_status(assumptions: Iterable[Assumption]) -> AssumptionStatus:
    """Return the status of a result that requires all of `assumptions`."""
    return min((assumption.status for assumption in assumptions), key=_WEAKEST_FIRST.index)


def assess_contraction(system: System, u: Floats, rng: np.random.Generator) -> Assumption:
    """Evaluate condition G1 of Theorem 3.7, |dg/dx| < 1, on `system.region` and the rows of `u`."""
    statement = "every step is a contraction (G1)"
    if system.contracts:
        return Assumption(statement, "proven", f"|dg/dx| is at most {system.lipschitz:.4g}")
    norm = find_max_jacobian_norm(system, u, system.region, rng, stop_at=1)
    status: AssumptionStatus = "tested" if norm < 1 else "violated"
    return Assumption(statement, status, f"|dg/dx| reaches {norm:.4g}")


def assess_orbit_contraction(g1: Assumption, system: System, x: Floats, u: Floats) -> Assumption:
    """Retest a sampled `g1` along the orbit from `x`, which may lie outside `system.region`."""
    if g1.status != "tested":
        return g1
    cost = get_traits(system).jacobian_cost + system.states**3
    for block in split_into_blocks(len(u), cost, system.states**2):
        orbit, jacobians = system.linearise(x, u[block])
        x, dense = orbit[-1], np.ascontiguousarray(jacobians.dense())
        try:  # |J| < 1 if and only if I - J'J is positive definite; Cholesky is faster than SVD.
            np.linalg.cholesky(np.eye(system.states) - dense.transpose(0, 2, 1) @ dense)
        except np.linalg.LinAlgError:
            norm = np.linalg.norm(dense, 2, axis=(1, 2)).max()
            return Assumption(g1.statement, "violated", f"|dg/dx| reaches {norm:.4g} on the orbit")
    return g1
