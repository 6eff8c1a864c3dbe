"""Fold the standardisation of the input into a network's weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._core.validation import Floats
from .esn import ESN


class InputStandardisation(NamedTuple):
    """The `means` and `standard_deviations` of the `active_channels` of an input."""

    channel_count: int
    active_channels: Sequence[int]
    means: Floats
    standard_deviations: Floats

    def build_network(self, W: Any, W_in: Floats, bias: Floats, leak: float) -> ESN:
        """Convert weights for standardised input to an ESN that ignores the inactive channels."""
        input_weights = np.zeros((len(W_in), self.channel_count))
        input_weights[:, self.active_channels] = scaled = W_in / self.standard_deviations
        return ESN(W, input_weights, bias=bias - (scaled * self.means).sum(axis=1), leak=leak)
