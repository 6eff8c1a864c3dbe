"""Classify measurements into a verdict and coded findings. `explanation` words them."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from .._attractors.dimension_bounds import Bounds
from .._attractors.fibre import Fibre
from .._core.results import Result
from .._dynamics.echo_index import EchoIndex
from .._dynamics.echo_state import EchoState
from .._geometry.estimate import Estimate
from .._series_analysis.state_comparison import Comparison
from .input_signal import InputSignal
from .measurement import NetworkMeasurements

Verdict = Literal["no_echo_state", "undetermined", "collapsed", "inflated", "faithful"]

MAX_SATURATION = 0.25  # fraction of the state values that lie at the activation's limits


@dataclass(frozen=True)
class Finding(Result):
    """One classified measurement: a stable `code`, and the `values` that it is based on."""

    code: str
    values: dict[str, Any]


class Classification(NamedTuple):
    """A verdict and its findings, in the order in which they are reported."""

    verdict: Verdict
    findings: list[Finding]


def create_finding(code: str, **values: Any) -> Finding:
    return Finding(code, values)


def classify_measurements(measurements: NetworkMeasurements, signal: InputSignal) -> Classification:
    """Classify a simulated network. The first rule that applies determines the verdict."""
    echo_state, comparison = measurements.echo_state, measurements.comparison
    echo_finding = _classify_echo_state(echo_state)
    if echo_state.verdict == "no":
        return Classification("no_echo_state", [create_finding("no_synchronization"), echo_finding])
    if signal.dimension.status != "ok":
        return Classification("undetermined", [classify_input(signal.dimension), echo_finding])
    predicted, expected = measurements.predicted_dimension, signal.kaplan_yorke
    excess = 0.0 if predicted is None or expected is None else predicted - expected
    verdict, findings = classify_comparison(comparison, signal, excess)
    findings.insert(0, echo_finding)
    if verdict == "faithful":
        findings.append(create_finding("washout", steps=echo_state.washout))
    elif (measurements.saturation or 0) > MAX_SATURATION:
        findings.insert(0, create_finding("saturation", fraction=measurements.saturation))
    if predicted is not None:
        findings.append(create_finding("predicted_dimension", states=predicted, input=expected))
    return Classification(verdict, findings)


def classify_input(dimension: Estimate) -> Finding:
    """Classify the cause of an input's dimension estimate having no value."""
    tests, cause = dimension.tests, str(dimension.status)
    if tests and tests.periodicity and tests.periodicity.periods:
        cause = "periodic"
    elif tests and tests.drift and tests.drift.apart:
        cause = "heterogeneous"
    return create_finding(f"input_{cause}", detail=dimension.reason)


def classify_comparison(
    comparison: Comparison, signal: InputSignal, predicted_excess: float = 0.0
) -> Classification:
    """Classify simulated or recorded states against an input that has a dimension.

    `predicted_excess` is the Kaplan-Yorke dimension of the states minus that of the input.
    """
    verdict, cause = _determine_verdict(comparison, signal, predicted_excess)
    findings = [create_finding(cause, directions=comparison.directions)]
    if verdict == "collapsed":
        findings.append(create_finding("not_injective"))
    if test := comparison.neighbours:
        findings.append(Finding("neighbour_test", asdict(test)))
    if difference := comparison.difference:
        assert signal.margin and signal.dimension.fit
        (low, high), margin = difference.interval, signal.margin
        position = "within" if -margin < low and high < margin else "overlapping"
        position = "above" if low > margin else "below" if high < -margin else position
        values = asdict(difference) | {"margin": margin, "position": position}
        findings.append(Finding("dimension_difference", values))
        findings.append(create_finding("scaling_region", radii=signal.dimension.fit.radii))
    else:
        findings.append(create_finding("no_difference", detail=comparison.dimension.reason))
    return Classification(verdict, findings)


def classify_responses(echo_index: EchoIndex | None, fibre: Fibre | None) -> list[Finding]:
    """Classify the echo index and the fibre of a network without the echo state property."""
    findings = []
    if echo_index:
        code = "no_echo_index" if echo_index.index is None else "echo_index"
        findings.append(create_finding(code, index=echo_index.index, detail=echo_index.reason))
    if fibre and not fibre.converged:
        findings.append(create_finding("fibre_not_converged", detail=fibre.reason))
    elif fibre and fibre.size:
        findings.append(create_finding("fibre_finite", size=fibre.size))
    elif fibre:
        findings.append(create_finding("fibre_infinite", detail=fibre.shape))
    return findings


def classify_bounds(bounds: Bounds, dimension: Estimate, verdict: Verdict) -> list[Finding]:
    """Compare the tightest applicable bound with the states' measured `dimension`."""
    findings, best = [], bounds.best
    if best is not bounds.theorem_3_4 and verdict != "no_echo_state":
        findings.append(create_finding("theorem_3_4", detail=str(bounds.theorem_3_4)))
    if best and best.interval:
        is_exceeded = dimension.interval and dimension.interval[0] > best.interval[1]
        values = {key: getattr(best, key) for key in ("name", "value", "interval", "status")}
        findings.append(Finding("bound_exceeded" if is_exceeded else "bound", values))
    return findings


def _classify_echo_state(test: EchoState) -> Finding:
    values = {"washout": test.washout, "exponent_per_step": test.exponent, "detail": test.reason}
    code = str(test.verdict)
    if test.verdict == "yes" and not test.certified:
        code = "measured"
    elif test.verdict == "no" and test.exponent_interval and test.exponent_interval[0] > 0:
        code = "unstable"
    return Finding(f"echo_state_{code}", values)


def _determine_verdict(
    comparison: Comparison, signal: InputSignal, predicted_excess: float
) -> tuple[Verdict, str]:
    """Return the verdict of the first rule that applies, and that rule's finding code."""
    assert signal.margin and signal.dimension.interval
    neighbours, difference, margin = comparison.neighbours, comparison.difference, signal.margin
    is_higher = difference is not None and difference.value > 0
    if neighbours and neighbours.verdict == "fail":
        return "collapsed", "slow_contraction" if is_higher else "short_memory"
    if difference and difference.interval[0] > margin:
        return "inflated", "inflation_measured"
    if predicted_excess > margin:
        return "inflated", "inflation_predicted"
    if not neighbours:
        return "undetermined", "comparison_skipped"
    if difference and difference.interval[1] >= margin and is_higher:
        return "undetermined", "possible_inflation"
    if not difference or difference.interval[0] <= -margin or neighbours.verdict != "pass":
        return "undetermined", "possible_collapse"
    if (comparison.directions or 0) <= signal.dimension.interval[1]:
        return "undetermined", "too_few_directions"
    return "faithful", "embedding"
