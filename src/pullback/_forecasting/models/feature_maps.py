"""Fixed functions of a system's state, on which a readout is linear.

A forecaster is a `System`, a `FeatureMap` and a `Readout`. Training, the closed loop and its
Jacobians use a feature map only through the three methods here.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..._core.validation import Floats


class FeatureMap(ABC):
    """A differentiable map f from states to features."""

    @abstractmethod
    def count_features(self, state_count: int) -> int:
        """Return the number of features of a state with `state_count` coordinates."""

    @abstractmethod
    def compute_features(self, states: Floats) -> Floats:
        """Apply f along the last axis of `states`."""

    @abstractmethod
    def compute_jacobians(self, weights: Floats, states: Floats) -> Floats:
        """Return `weights @ df/dx` at each state, broadcastable to (rows, outputs, states)."""


@dataclass(frozen=True)
class IdentityMap(FeatureMap):
    """The features are the state itself, as in an echo state network."""

    def count_features(self, state_count: int) -> int:
        return state_count

    def compute_features(self, states: Floats) -> Floats:
        return states

    def compute_jacobians(self, weights: Floats, states: Floats) -> Floats:
        return weights


IDENTITY: FeatureMap = IdentityMap()
