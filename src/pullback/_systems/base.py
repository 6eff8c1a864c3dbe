"""The interface of a discrete-time dynamical system."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from .._core.validation import Floats
from .immutable import Immutable
from .jacobians import Jacobians


class System(Immutable):
    """An immutable map x[n+1] = g(u[n+1], x[n]) (eq. 1). An autonomous one has no inputs.

    A subclass defines `states`, `inputs`, `region`, `advance`, `linearise` and `input_jacobians`,
    and assigns its attributes in `__init__`. If it overrides `lipschitz` or `input_lipschitz`, its
    public arrays become read-only copies, because a proof depends on them.

    The methods do not validate their arguments, which are C-ordered float64 arrays. `drive` and the
    analyses validate them, split long runs into blocks, and may call from several threads at once.

    Attributes
    ----------
    states, inputs : int
        The dimensions of x and u.
    dt : float or None
        The time step, if it is known.
    transient : int
        The number of steps that a random initial state needs to reach the attractor.
    smooth : bool or None
        Whether g is continuously differentiable, if that is known.
    bounded : bool
        Whether `region` is forward invariant under every input.
    notes : tuple of str
        What was assumed or omitted when the system was imported.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", eq. 1.

    Examples
    --------
    >>> system = pb.catalog.henon()
    >>> isinstance(system, pb.System), system.states, system.inputs
    (True, 2, 0)
    """

    states: int
    inputs: int
    dt: float | None = None
    transient: int = 1000
    smooth: bool | None = None
    bounded: bool = False
    notes: tuple[str, ...] = ()

    @abstractmethod
    def advance(self, x: Floats, u: Floats, orbit: Floats) -> None:
        """Fill `orbit[n, b]` with the state after `u[n]`, from the initial state `x[b]`."""

    @abstractmethod
    def linearise(self, x: Floats, u: Floats) -> tuple[Floats, Jacobians]:
        """Return the state after each `u[n]` from one initial state `x`, and each step's dg/dx."""

    @abstractmethod
    def input_jacobians(self, x: Floats, u: Floats) -> Floats:
        """Return each step's dg/du along the same orbit, with shape (steps, states, inputs)."""

    @property
    @abstractmethod
    def region(self) -> Floats:
        """The lower and upper corners of the box of initial states, with shape (2, states)."""

    def draw_states(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw initial states from `region`, with shape (count, states)."""
        return draw_uniform_points(self.region, count, rng)

    @property
    def lipschitz(self) -> float | None:
        """A proven bound on mu, the Lipschitz constant of g in the state (eq. 17), if known."""
        return None

    @property
    def input_lipschitz(self) -> float | None:
        """A proven bound on eta, the Lipschitz constant of g in the input (eq. 17), if known."""
        return None if self.inputs else 0.0

    @property
    def contracts(self) -> bool:
        """Whether g is a proven contraction: mu is below 1 by more than the rounding error."""
        return self.lipschitz is not None and self.lipschitz < 1 - 1e-12

    def describe(self) -> dict[str, Any]:
        """Return the system's metadata, for reports and JSON output."""
        sizes = {"states": self.states, "inputs": self.inputs}
        return {"kind": type(self).__name__, **sizes, "notes": list(self.notes)}

    @cached_property
    def _measurement_cache(self) -> dict[str, Any]:
        """Results of one-time measurements. A sweep's fingerprint ignores cached properties."""
        return {}

    def _is_assignable(self, name: str) -> bool:
        # Built-in systems derive values from their attributes in `__init__`; `System` does not.
        extends_built_in = any(
            base.__module__.startswith("pullback.") and base not in System.__mro__
            for base in type(self).__mro__
        )
        if extends_built_in or name not in vars(self):
            return super()._is_assignable(name)
        is_private = name[0] == "_" and not hasattr(System, name)
        return not self._is_initialised or (is_private and not self._has_frozen_arrays())

    def _has_frozen_arrays(self) -> bool:
        return not self._is_user_defined() or any(
            getattr(type(self), name) is not getattr(System, name)
            for name in ("lipschitz", "input_lipschitz")
        )


def draw_uniform_points(box: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw `count` points uniformly between the two rows of `box`."""
    low, high = box
    return (low + high) / 2 + (high - low) / 2 * rng.uniform(-1, 1, (count, len(low)))
