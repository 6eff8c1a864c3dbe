"""Initialise a forecast by driving the network with a history, and assess the result."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._core.validation import Floats
from ..._systems.simulation import run
from .closed_loop import ClosedLoop
from .distribution_shift import OUT_OF_DISTRIBUTION, RECENT_ROWS, compute_error_ratio, compute_rms
from .readout import Readout

MIN_RECENT_ROWS = 5  # to estimate the one-step error
MAX_SENSITIVITY = 0.01  # of the output to the initial state, in standard deviations
WASHOUT_FACTOR = 8  # settling times, after which the initial state has no measurable effect


@dataclass(frozen=True, eq=False)
class Initialisation:
    """The network of `loop`, driven from the zero state by `history`."""

    history: Floats
    loop: ClosedLoop  # whose clipping limits include the history
    readout: Readout  # with the limits from training
    settling: int
    residuals: Floats  # from training, in standard deviations
    standardise: Callable[[Floats], Floats]

    @cached_property
    def recent_states(self) -> Floats:
        """The states after the history's last rows. The forecast starts from the final one."""
        network, start = self.loop.network, max(len(self.history) - RECENT_ROWS - 1, 0)
        x = run.compute_final_state(network, np.zeros(network.states), self.history[:start])
        return run.compute_orbit(network, x[None], self.history[start:])[:, 0]

    @cached_property
    def error_ratio(self) -> float:
        """`compute_error_ratio` of the last rows, or 1 if too few follow the transient."""
        start = len(self.history) - RECENT_ROWS
        if start < WASHOUT_FACTOR * self.settling:
            transient = np.flatnonzero(self._sensitivities > compute_rms(self.residuals) / 10)
            start = max(start, self.settling, int(transient.max(initial=0)) + 2)
        if len(actual := self.history[start:]) < MIN_RECENT_ROWS:
            return 1.0
        predicted = self.standardise(self.loop.readout(self.recent_states[-len(actual) - 1 : -1]))
        return compute_error_ratio(self.standardise(actual), predicted, self.residuals)

    @property
    def warning(self) -> str | None:
        """The reason why the forecast is unreliable, if it is."""
        if self.error_ratio == np.inf:
            return OUT_OF_DISTRIBUTION
        washout = WASHOUT_FACTOR * self.settling
        sensitivity = self._sensitivities[-1] if len(self.history) < washout else 0
        if sensitivity <= max(compute_rms(self.residuals), MAX_SENSITIVITY):
            return None
        return (
            f"the network's initial state changes its first row by {sensitivity:.2g} standard "
            f"deviations; history should have {washout:,} rows, got {len(self.history):,}"
        )

    @property
    def ensemble_states(self) -> Floats:
        """One state or, after a short history, one for each reference initial state."""
        if len(self.history) >= WASHOUT_FACTOR * self.settling:
            return self.recent_states[-1:]
        orbits = run.run_in_blocks(self.loop.network, self.loop.anchors.copy(), self.history)
        states = deque(orbits, maxlen=1)[0][-1]
        return 2 * states - states.mean(axis=0)  # A small ensemble underestimates the dispersion.

    @cached_property
    def _sensitivities(self) -> Floats:
        """The standardised difference between the outputs from two initial states, for each row."""
        x = np.stack([np.zeros(self.loop.states), self.loop.anchors[0]])
        u = self.history[: WASHOUT_FACTOR * self.settling]
        outputs = np.vstack(list(map(self.readout, run.run_in_blocks(self.loop.network, x, u))))
        return np.abs(self.standardise(outputs[:, 0] - outputs[:, 1])).max(axis=1)
