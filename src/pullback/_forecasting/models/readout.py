"""The trained output layer of a network."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from ..._core.errors import InputError
from ..._core.validation import Floats, as_choice, as_floats
from ..._systems.immutable import Immutable, freeze_arrays
from .feature_maps import IDENTITY, FeatureMap

OUTPUT_ACTIVATIONS = ("identity", "tanh", "sigmoid")
_OUTPUT_RANGES = {"tanh": (-1, 1), "sigmoid": (0, 1)}


@dataclass(frozen=True, eq=False)
class Readout(Immutable):
    """The output layer y = phi(W_out x + bias) (eq. 5), with optional clipping.

    Parameters
    ----------
    W_out : array_like, shape (outputs, states)
    bias : array_like, shape (outputs,)
    activation : {"identity", "tanh", "sigmoid"}
        The output activation phi.
    limits : array_like, shape (2, outputs), optional
        The lower and upper bounds to which outputs are clipped.

    Examples
    --------
    >>> readout = pb.Readout([[1.0, 2.0]], [0.5], limits=[[-3.0], [3.0]])
    >>> readout(np.array([[1.0, 0.0], [1.0, 1.0]])).tolist()
    [[1.5], [3.0]]
    """

    W_out: Floats
    bias: Floats
    activation: str = "identity"
    limits: Floats | None = None
    # Not an argument, because model files store every argument: see `FeatureReadout`.
    feature_map: FeatureMap = field(default=IDENTITY, init=False, repr=False)

    def __post_init__(self) -> None:
        as_choice(self.activation, "output_activation", OUTPUT_ACTIVATIONS)
        freeze_field(self, "W_out", (None, None))
        freeze_field(self, "bias", (len(self.W_out),))
        if self.limits is not None:
            freeze_field(self, "limits", (2, len(self.W_out)))

    @property
    def bounds(self) -> Floats:
        """`limits`, or infinite bounds if there are none."""
        unbounded = np.broadcast_to([[-np.inf], [np.inf]], (2, len(self.bias)))
        return unbounded if self.limits is None else self.limits

    def __call__(self, states: Floats, disturbance: Floats | float = 0.0) -> Floats:
        """Return the output for each row of `states`, with `disturbance` added before clipping."""
        y = self._compute_raw_output(states) + disturbance
        return y if self.limits is None else y.clip(*self.limits)

    def compute_slopes(self, states: Floats) -> Floats:
        """Return the derivative of each output with respect to its pre-activation."""
        y, (low, high) = self._compute_raw_output(states), self.bounds
        is_unclipped = (low <= y) & (y <= high)
        if self.activation == "identity":
            return is_unclipped * 1.0
        return is_unclipped * (1 - y * y if self.activation == "tanh" else y * (1 - y))

    def _compute_raw_output(self, states: Floats) -> Floats:
        features = self.feature_map.compute_features(states)
        # With BLAS, the rounding of one row would depend on the other rows.
        sums = np.einsum("...j,ij->...i", features, self.W_out) + self.bias
        if self.activation == "identity":
            return sums
        return np.tanh(sums) if self.activation == "tanh" else expit(sums)


@dataclass(frozen=True, eq=False)
class FeatureReadout(Readout):
    """The output layer y = phi(W_out f(x) + bias), for a `feature_map` f."""

    feature_map: FeatureMap = field(kw_only=True)


def as_readout(readout: object, name: str, output_count: int | None, state_count: int) -> Readout:
    """Validate the type and shape of `readout`. An `output_count` of None allows any."""
    if not isinstance(readout, Readout):
        raise InputError(f"{name} must be a Readout, got {type(readout).__name__}")
    expected = output_count or len(readout.bias), readout.feature_map.count_features(state_count)
    if readout.W_out.shape != expected:
        raise InputError(f"{name}.W_out must have shape {expected}, got {readout.W_out.shape}")
    return readout


def invert_activation(activation: str, targets: Floats) -> Floats:
    """Return the pre-activations whose outputs are `targets`."""
    if activation == "identity":
        return targets
    low, high = _OUTPUT_RANGES[activation]
    if targets.min(initial=0.5) <= low or targets.max(initial=0.5) >= high:
        raise InputError(
            f"with output_activation={activation!r}, targets must lie strictly between {low} and "
            f"{high}, got {targets.min():g} to {targets.max():g}; scale them, or use 'identity'"
        )
    return np.arctanh(targets) if activation == "tanh" else logit(targets)


def freeze_field(owner: object, name: str, shape: tuple[int | None, ...]) -> None:
    """Replace a dataclass field by a read-only array of `shape`, where None allows any length."""
    array = freeze_arrays(as_floats(getattr(owner, name), name))
    matches = all(size in (None, actual) for size, actual in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not array.size or not matches:
        expected = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"{name} must have shape ({expected}), got {array.shape}")
    object.__setattr__(owner, name, array)
