"""An autonomous system whose equations are compiled into the kernels."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from .._core.validation import Floats
from .._kernels.ode import equations
from .base import System
from .jacobians import Jacobians
from .simulation.traits import Traits, get_traits


@dataclass(frozen=True, eq=False, repr=False)
class CatalogSystem(System):
    """Initial states are drawn within `half_width` of `centre`."""

    name: str
    equation_code: int
    parameter_items: tuple[tuple[str, float], ...]
    centre: tuple[float, ...]
    half_width: float
    dt: float | None = None
    substeps: int = 1
    transient: int = 1000
    inputs: int = 0
    smooth: bool = True

    @property
    def states(self) -> int:  # type: ignore[override]
        return len(self.centre)

    @property
    def parameters(self) -> MappingProxyType[str, float]:
        return MappingProxyType(dict(self.parameter_items))

    def advance(self, x: Floats, u: Floats, orbit: Floats) -> None:
        equations.advance_states(*self._get_kernel_arguments(), x, orbit)

    def linearise(self, x: Floats, u: Floats) -> tuple[Floats, Jacobians]:
        orbit = np.empty((len(u) + 1, 1, self.states))
        orbit[0] = x
        self.advance(orbit[0], u, orbit[1:])
        transposed = np.empty((len(u), self.states, self.states))
        equations.compute_jacobians(*self._get_kernel_arguments(), orbit[:-1, 0], transposed)
        return orbit[1:, 0], Jacobians.from_stack(transposed.mT)

    def input_jacobians(self, x: Floats, u: Floats) -> Floats:
        return np.empty((len(u), self.states, 0))

    @property
    def region(self) -> Floats:
        return np.add(self.centre, [[-self.half_width], [self.half_width]])

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"kind": self.name, "dt": self.dt, **self.parameters}

    def _get_kernel_arguments(self) -> tuple[int, Floats, float, int]:
        values = np.array([value for _, value in self.parameter_items], np.float64)
        return self.equation_code, values, (self.dt or 1.0) / self.substeps, self.substeps

    def __repr__(self) -> str:
        settings = self.parameters | ({"dt": self.dt} if self.dt else {})
        return f"{self.name}({', '.join(f'{key}={value:g}' for key, value in settings.items())})"


@get_traits.register
def _get_traits(system: CatalogSystem) -> Traits:
    cost, size = 100 * system.states * system.substeps, system.states**2
    return Traits(cost, size, cost + size, computes_in_float64=True)
