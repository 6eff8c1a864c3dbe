"""The assumptions of the dimension bounds, evaluated for one system under one input.

mu is the system's Lipschitz constant in its state, and C is that of the input's inverse map.
"""

import math
from dataclasses import dataclass

from .._core.validation import Floats
from .._dynamics.assumptions import Assumption, AssumptionStatus
from .._dynamics.echo_state import EchoState
from .._geometry.estimate import Estimate
from .._systems.base import System

DIVERGED = Assumption("the states stay bounded", "violated", "trajectories diverge")
MAX_VOLUME_GROWTH = 0.05  # the sum of an invertible input's exponents, relative to the largest
_MISSING_RATE = "it needs the input's Lyapunov exponents or Lipschitz constant"


@dataclass(frozen=True, eq=False)
class InputDynamics:
    """The invariants of the input. `exponents` (descending) and `lipschitz` (C) are per step."""

    dimension: Estimate
    exponents: Floats | None
    lipschitz: float | None = None
    dimension_given: bool = False

    @property
    def log_lipschitz(self) -> float | None:
        """log C, the separation rate of orbits in reverse time: its mean, if that is known."""
        if self.exponents is not None:
            return max(-float(self.exponents[-1]), 0.0)
        return None if self.lipschitz is None else math.log(self.lipschitz)

    def assess_finite_dimension(self) -> Assumption:
        statement, value = "the input has a finite dimension", self.dimension.value
        if value is None:
            return Assumption(statement, "unknown", self.dimension.reason)
        if self.dimension_given:
            return Assumption(statement, "proven", f"{value:g}, as given")
        detail = f"its correlation dimension, {value:.2f}, replaces the box-counting dimension"
        return Assumption(statement, "tested", detail)

    def assess_invertibility(self) -> Assumption:
        statement, exponents = "the input's dynamics are invertible", self.exponents
        if exponents is not None and exponents.sum() > MAX_VOLUME_GROWTH * abs(exponents[0]):
            return Assumption(statement, "violated", "its exponents have a positive sum")
        if self.lipschitz is not None:
            return Assumption(statement, "proven", f"C = {self.lipschitz:g}, as given")
        if exponents is None:
            return Assumption(statement, "unknown", _MISSING_RATE)
        return Assumption(statement, "tested", "its exponents show no volume expansion")


def assess_regularity(system: System, *, diverged: bool) -> tuple[Assumption, Assumption]:
    """Evaluate the assumptions of Lemma 3.3: g is Lipschitz, and continuously differentiable."""
    mu, eta = system.lipschitz, system.input_lipschitz
    statement = "the states stay bounded, and g is Lipschitz (eq. 17)"
    if diverged:
        lipschitz = Assumption(statement, "violated", DIVERGED.detail)
    elif mu is not None and eta is not None:
        status: AssumptionStatus = "proven" if system.bounded or system.contracts else "tested"
        lipschitz = Assumption(statement, status, f"μ ≤ {mu:.3g}, η ≤ {eta:.3g}")
    else:
        lipschitz = Assumption(statement, "tested", "the sampled states and Jacobians are finite")
    smoothness: dict[bool | None, tuple[AssumptionStatus, str]] = {
        True: ("proven", "its formula is smooth"),
        False: ("violated", "ReLU is not differentiable at 0"),
        None: ("tested", "it has a Jacobian at every sampled state"),
    }
    return lipschitz, Assumption("g is continuously differentiable", *smoothness[system.smooth])


def as_assumption(echo: EchoState) -> Assumption:
    """Convert the result of the echo state test to the assumption that the property holds."""
    statuses: dict[str, AssumptionStatus] = {"yes": "tested", "no": "violated"}
    status = "proven" if echo.certified else statuses.get(echo.verdict, "unknown")
    return Assumption("the echo state property holds", status, echo.reason)


def assess_rate_condition(system: System, source: InputDynamics, echo: EchoState) -> Assumption:
    """Evaluate mu C < 1, which makes the echo-state map Lipschitz. The paper omits it."""
    statement = "the network contracts faster than the input does (μ C < 1)"
    mu, log_c = system.lipschitz, source.log_lipschitz
    if mu is not None and source.lipschitz is not None and mu * source.lipschitz < 1:
        return Assumption(statement, "proven", f"μ C ≤ {mu * source.lipschitz:.3g}")
    if log_c is None:
        return Assumption(statement, "unknown", _MISSING_RATE)
    if echo.exponent is None or echo.exponent_interval is None:
        return Assumption(statement, "violated", DIVERGED.detail)
    low, high = (endpoint + log_c for endpoint in echo.exponent_interval)
    status: AssumptionStatus = "tested" if high < 0 else "violated" if low >= 0 else "unknown"
    product = math.exp(min(echo.exponent + log_c, 700))
    return Assumption(statement, status, f"on average, μ C = {product:.3g} per step")


def compute_holder_factor(
    system: System, source: InputDynamics, echo: EchoState
) -> tuple[float | None, Assumption]:
    """Return max(1, log C / log(1 / mu)) from proven constants, or else from mean rates."""
    statement, mu = "the network contracts (μ < 1), and C is finite", system.lipschitz
    if system.contracts and source.lipschitz is not None:
        factor = math.log(source.lipschitz) / -math.log(mu) if mu else 0
        return max(1.0, factor), Assumption(statement, "proven", f"μ ≤ {mu:.3g}")
    if echo.exponent_interval is None or echo.exponent_interval[0] >= 0:
        return None, Assumption(statement, "violated", "it does not contract, even on average")
    if (log_c := source.log_lipschitz) is None:
        return None, Assumption(statement, "unknown", _MISSING_RATE)
    if (log_mu := echo.exponent_interval[1]) >= 0:
        return None, Assumption(statement, "unknown", "its largest exponent is too close to 0")
    detail = f"on average, log C / log(1/μ) ≤ {log_c / -log_mu:.3g}"
    return max(1.0, log_c / -log_mu), Assumption(statement, "tested", detail)


def is_below_input_exponent(echo: EchoState, source: InputDynamics, index: int) -> bool | None:
    """Return whether the largest conditional exponent is below `source.exponents[index]` and 0.

    The result is None if either is unknown, or the confidence interval does not decide it.
    """
    if source.exponents is None or echo.exponent_interval is None:
        return None
    if not source.assess_invertibility():
        return False
    exponent = min(source.exponents[min(index, len(source.exponents) - 1)], 0)
    low, high = echo.exponent_interval
    return True if high < exponent else False if low >= exponent else None
