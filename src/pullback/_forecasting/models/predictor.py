"""A network trained to map an input series to a target series."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._core.errors import InputError
from ..._core.formatting import format_count
from ..._core.validation import Floats, as_count, as_number
from ..._io.objects import as_series
from ..._systems.arguments import as_system
from ..._systems.base import System
from ..._systems.immutable import Immutable
from ..._systems.simulation import run
from .closed_loop import ClosedLoop
from .distribution_shift import check_time_step, select_channels, validate_metadata
from .readout import Readout, as_readout


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(Immutable):
    """A driven network with a readout of given targets, as `train(targets=...)` returns it.

    Attributes
    ----------
    network : System
    readout : Readout
    feedback : bool
        Whether the outputs are fed back as the network's last inputs.
    settling : int
        The number of leading outputs of a run that still depend on the initial state.
    ridge : float
        The regularisation parameter.
    dt : float or None
        The time step of the training inputs.
    names : tuple of str
        The channel names of the training inputs.

    Examples
    --------
    >>> u = np.sin(0.3 * np.arange(500))
    >>> model = pb.train(pb.ESN.random(20, 1, spectral_radius=0.5, rng=0), u, targets=u**3)
    >>> np.allclose(model.predict(u)[100:, 0], u[100:] ** 3, atol=0.01)
    True
    """

    network: System
    readout: Readout
    feedback: bool
    settling: int
    ridge: float
    dt: float | None = None
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.feedback, bool):
            raise InputError(f"feedback must be True or False, got {self.feedback!r:.60}")
        as_readout(self.readout, "readout", None, as_system(self.network).states)
        as_count(self.settling, "settling")
        as_number(self.ridge, "ridge", minimum=0)
        as_count(self._input_count, "network.inputs minus the fed-back outputs", minimum=0)
        object.__setattr__(self, "names", validate_metadata(self.dt, self.names, self._input_count))

    @property
    def _input_count(self) -> int:
        return self.network.inputs - self.feedback * len(self.readout.bias)

    def predict(self, u: ArrayLike) -> Floats:
        """Drive the network from the zero state, and return its outputs (eq. 5).

        Parameters
        ----------
        u : array_like, shape (rows, inputs)
            One trajectory. A table's columns are selected by name.

        Returns
        -------
        ndarray, shape (rows, outputs)
            Row n is the output after `u[n]`.
        """
        recording = select_channels(as_series(u, name="u"), self.names)
        if self.dt is not None:
            check_time_step(self.dt, recording, "u")
        if len(recording.starts) > 1:
            raise InputError(f"u must be one trajectory, got {len(recording.starts)} trajectories")
        series = np.require(recording.values, np.float64, ["C", "W"])
        if series.shape[1] != self._input_count:
            expected = format_count(self._input_count, "input channel")
            raise InputError(f"the model takes {expected}, but u has shape {series.shape}")
        x = np.zeros((1, self.network.states))
        system = ClosedLoop(self.network, self.readout, x) if self.feedback else self.network
        orbits = run.run_in_blocks(system, x, series)
        return np.concatenate([self.readout(orbit[:, 0]) for orbit in orbits])

    def __repr__(self) -> str:
        return f"<Predictor: {self.network!r}, ridge {self.ridge:g}>"
