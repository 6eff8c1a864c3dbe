"""The result of `diagnose`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._attractors.dimension_bounds import Bounds
from .._attractors.fibre import Fibre
from .._core.results import JSON_HEADER, Result, to_json_data
from .._core.validation import Floats
from .._dynamics.echo_index import EchoIndex
from .._dynamics.echo_state import EchoState
from .._dynamics.lyapunov import Spectrum
from .._geometry.estimate import Estimate
from .._inputs.provenance import summarise_input
from .._io.recording import Recording
from .._series_analysis.rosenstein import Exponent
from .._series_analysis.state_comparison import Comparison
from .._systems.base import System
from .classification import Finding, Verdict
from .projection import Portrait
from .spectral_radius_scan import Scan

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Result):
    """The result of `diagnose`: a verdict with its evidence.

    Lyapunov exponents are per unit of time if `recording.dt` is known, and otherwise per step.
    Those inside `echo_state`, `scan` and `findings` are always per step.

    Attributes
    ----------
    verdict : {"faithful", "inflated", "collapsed", "no_echo_state", "undetermined"}
        Respectively: the states embed the input's attractor; their dimension is higher; they do not
        determine the input; there is no generalized synchronization; the data cannot decide.
    summary : str
        The verdict as one sentence.
    reasons, advice : tuple of str
        The findings as sentences: the evidence, and the changes to make.
    findings : tuple of Finding
        The same information for programs. Each has a `code` and a dictionary of `values`.
    recording : Recording
        The input.
    input_dimension : Estimate
        The correlation dimension of the input's attractor.
    input_exponents : ndarray or None
        The input's Lyapunov spectrum, if it was given.
    largest_exponent : Exponent
        The input's largest Lyapunov exponent, by Rosenstein's method.
    system : System
        The diagnosed network. It takes the series unchanged.
    recipe : dict or None
        The arguments of `ESN.random`, for standardised input, if `diagnose` built the network.
    echo_state : EchoState
        The test of the echo state property.
    conditional : Spectrum or None
        The largest conditional Lyapunov exponents; None if the state diverged.
    states : Comparison
        The states' dimension, its difference from the input's, and the nearest-neighbour test.
    predicted_dimension : float or None
        The Kaplan-Yorke dimension of the input's and the conditional exponents together.
    bounds : Bounds or None
        The paper's upper bounds on the dimension. They need `input_exponents`.
    echo_index, fibre : EchoIndex, Fibre or None
        The attracting responses and the pullback fibre, if the verdict is "no_echo_state".
    margin : float or None
        The largest absolute difference in dimension that counts as faithful.
    scan : Scan or None
        The verdict at each spectral radius, if no network was given and the input has a dimension.
    portrait : Portrait
        Principal components of the input and of the states, for plotting.
    provenance : dict
        The version, seed, options and input checksum.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 3000, rng=0)
    >>> result = pb.diagnose(series, pb.ESN([[0.0]], [[0.0, 1.0]]), rng=0)
    >>> result.verdict
    'collapsed'
    >>> "neighbour_test" in [finding.code for finding in result.findings]
    True
    """

    verdict: Verdict
    summary: str
    reasons: tuple[str, ...]
    advice: tuple[str, ...]
    recording: Recording
    input_dimension: Estimate
    input_exponents: Floats | None
    largest_exponent: Exponent
    system: System
    recipe: dict[str, Any] | None
    echo_state: EchoState
    conditional: Spectrum | None
    states: Comparison
    predicted_dimension: float | None
    bounds: Bounds | None
    echo_index: EchoIndex | None
    fibre: Fibre | None
    margin: float | None
    scan: Scan | None
    portrait: Portrait
    provenance: dict[str, Any]
    findings: tuple[Finding, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `result.json`. Every key is always present."""
        spectrum = self.conditional
        source = summarise_input(self.recording) | {"dimension": self.input_dimension}
        source |= {"exponents": self.input_exponents, "largest_exponent": self.largest_exponent}
        states = {"predicted_dimension": self.predicted_dimension, "margin": self.margin}
        document = {
            **self._select_fields("verdict", "summary", "reasons", "advice", "findings"),
            "input": source,
            "network": self.system.describe() | {"recipe": self.recipe},
            "echo_state": self.echo_state,
            "conditional_exponents": spectrum.exponents if spectrum else [],
            "conditional_exponent_errors": spectrum.errors if spectrum else [],
            "states": self.states.to_dict() | states,
            **self._select_fields("bounds", "echo_index", "fibre", "scan", "provenance"),
        }
        return JSON_HEADER | to_json_data(document)

    def _select_fields(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        lines = [f"{self.verdict}. {self.summary}", *(f"- {reason}" for reason in self.reasons)]
        return "\n".join([*lines, *(f"Advice: {advice}" for advice in self.advice)])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the scan if there is one, and otherwise the evidence that decided the verdict."""
        if self.scan:
            return self.scan.plot(ax)
        if self.echo_state.verdict != "yes":
            return self.echo_state.plot(ax)
        return (self.states.dimension if self.states.neighbours else self.input_dimension).plot(ax)
