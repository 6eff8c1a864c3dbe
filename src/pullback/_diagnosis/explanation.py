"""The wording of a diagnosis: the summary, reason and advice of each finding code.

A code can be in any of the three tables. Their templates are formatted with the finding's values
and with the entries of `_REMEDIES`.
"""

from typing import NamedTuple

from .classification import Classification, Verdict, classify_measurements
from .input_signal import InputSignal
from .measurement import NetworkMeasurements


class Explanation(NamedTuple):
    """A verdict with its findings as English sentences."""

    verdict: Verdict
    summary: str
    reasons: tuple[str, ...]
    advice: tuple[str, ...]


# By kind of network, the parameter changes that have each effect.
_REMEDIES = {
    "esn": {
        "contract": "lower the spectral radius. A 2-norm below 1 guarantees it for every input",
        "shorten_memory": "lower the spectral radius, or raise the leak rate",
        "lengthen_memory": "raise the spectral radius, or lower the leak rate",
        "vary_memory": "try another spectral radius",
    },
    "gated": {
        "contract": "shrink the recurrent weights, as weight decay does. Otherwise always use the "
        "initial state that training used, since the output depends on it",
        "shorten_memory": "lower the bias of the gate that retains the state (an LSTM's forget "
        "gate, a GRU's update gate), or train with weight decay",
        "lengthen_memory": "raise the bias of the gate that retains the state",
        "vary_memory": "train on longer sequences",
    },
    "generic": {
        "contract": "increase the damping or the input. A contraction at every step guarantees it",
        "shorten_memory": "increase the damping",
        "lengthen_memory": "reduce the damping",
        "vary_memory": "try another damping",
    },
}
_SHORTEN_MEMORY = "Make the state contract faster: {shorten_memory}."
_RECORD_LONGER = "A longer or less noisy recording would narrow the intervals."
_EXPONENT = "The largest conditional Lyapunov exponent is {exponent:.3g} {rate_unit}."
_INPUT_ADVICE = {
    "input_periodic": "Use a sampling rate that is no simple multiple of its own, or less noise.",
    "input_heterogeneous": "Pool only trajectories recorded in equal conditions, or longer ones.",
    "input_nonstationary": "Analyse a stationary segment (without drift), or remove the trend.",
    "input_noise": "If the source is deterministic, record it for longer or with less noise. Noise "
    "has no attractor for a network to embed.",
    "input_too_few_points": "Record for longer: the number of cycles matters, not of samples.",
    "input_no_scaling_region": "Record for longer, with less noise or finer resolution, and with "
    "the system's parameters held fixed.",
}

# Only a finding that decides the verdict has a summary. The default is for inconclusive evidence.
DEFAULT_SUMMARY = "The evidence is too weak to say whether the states embed the input's attractor."
SUMMARIES = {
    **dict.fromkeys(_INPUT_ADVICE, "The input has no measurable attractor for a network to embed."),
    "no_synchronization": "There is no generalized synchronization: the network's state depends on "
    "its initial condition, and not only on the input.",
    "embedding": "The input alone determines the network's state (generalized synchronization), "
    "and the states are an embedding of its attractor: a one-to-one copy of equal dimension.",
    "not_injective": "The states are not an embedding (a one-to-one copy) of the input's "
    "attractor: different states of the input give the same network state.",
    "inflation_measured": "The states' attractor has a higher dimension than the input's, because "
    "the network contracts (forgets its past) more slowly than the input does.",
    "inflation_predicted": "The Lyapunov exponents predict that, below the measured scales, the "
    "states' attractor has a higher dimension than the input's: the network contracts too slowly.",
}
REASONS = {
    **dict.fromkeys(_INPUT_ADVICE, "The input has no dimension: {detail}."),
    "echo_state_no": "The echo state property does not hold: {detail}.",
    "echo_state_unstable": "The echo state property does not hold: states diverge. " + _EXPONENT,
    "echo_state_marginal": "The echo state property is marginal: {detail}.",
    "echo_state_yes": "The echo state property holds: {detail}.",
    "echo_state_measured": "The echo state property holds for this input: the state is independent "
    "of its initial condition after a {washout:,}-step transient. " + _EXPONENT,
    "neighbour_test": "Nearest-neighbour test of injectivity ({verdict}): neighbouring states "
    "predict the input's {horizon:,}-step future with a relative error of {error:.1%}, against "
    "{input_error:.1%} for the input's own neighbours.",
    "dimension_difference": "The states' dimension minus the input's is {value:+.2f} (95% interval "
    "{interval[0]:+.2f} to {interval[1]:+.2f}), {position} the margin of ±{margin:.2f}.",
    "no_difference": "The dimensions could not be compared: {detail}.",
    "scaling_region": "The scaling region (the fitted distances) is {radii[0]:.2g} to "
    "{radii[1]:.2g} standard deviations of the input; smaller scales are not tested.",
    "predicted_dimension": "The Lyapunov exponents predict a Kaplan-Yorke dimension of "
    "{states:.2f} for the states, against {input:.2f} for the input.",
    "echo_index": "The echo index (the number of attracting responses) is {index}: {detail}.",
    "no_echo_index": "There is no echo index (a number of attracting responses): {detail}.",
    "fibre_not_converged": "The fibre (the set of possible states) did not converge: {detail}.",
    "fibre_finite": "The fibre (the set of possible states) has size {size:,} and dimension 0.",
    "fibre_infinite": "The fibre (the set of possible states) is {detail}.",
    "theorem_3_4": "{detail}.",
    "bound": "The tightest upper bound on the states' dimension ({name}) is {value:.2f} (95% "
    "interval {interval[0]:.2f} to {interval[1]:.2f}); its assumptions are {status}.",
    "bound_exceeded": "The input's exponents imply an upper bound of {value:.2f}, which the "
    "states' dimension exceeds. Check the exponents, and their unit of time.",
}
# Each line of a template is one item of advice.
ADVICE = _INPUT_ADVICE | {
    "no_synchronization": "To obtain the echo state property, {contract}.",
    "slow_contraction": _SHORTEN_MEMORY,
    "short_memory": "Add units, or lengthen the memory: {lengthen_memory}.",
    "inflation_measured": _SHORTEN_MEMORY,
    "inflation_predicted": _SHORTEN_MEMORY,
    "comparison_skipped": _SHORTEN_MEMORY + "\nOr drive the network with a longer recording.",
    "possible_inflation": _SHORTEN_MEMORY + "\n" + _RECORD_LONGER,
    "possible_collapse": "To lose less detail, add units or {vary_memory}.\n" + _RECORD_LONGER,
    "too_few_directions": "Add units: the states' rank, {directions}, is too low for an embedding.",
    "washout": "Discard a {steps:,}-step washout (the initial transient) from every run.",
    "saturation": "Scale the input down: the activation saturates in {fraction:.0%} of the states.",
    "scan_recommended": "Use spectral radius {spectral_radius:g}, leak rate {leak:g} and input "
    "scale {input_scale:g} on the standardised signal: this reservoir is {detail}.",
    "scan_failed": "In the scan, {detail}; the closest, {spectral_radius:g}, is diagnosed here.",
}


def explain_classification(
    classification: Classification, network_kind: str = "generic", dt: float | None = None
) -> Explanation:
    """Word the findings. `network_kind` ("esn", "gated" or "generic") selects the advice."""
    summary, reasons, advice = DEFAULT_SUMMARY, list[str](), list[str]()
    context = _REMEDIES[network_kind] | {"rate_unit": "per unit of time" if dt else "per step"}
    for finding in classification.findings:
        code, values = finding.code, context | finding.values
        values["exponent"] = (finding.values.get("exponent_per_step") or 0) / (dt or 1)
        summary = SUMMARIES.get(code, summary)
        reasons += [REASONS[code].format_map(values)] if code in REASONS else []
        advice += ADVICE.get(code, "").format_map(values).splitlines()
    return Explanation(classification.verdict, summary, tuple(reasons), tuple(advice))


def explain_measurements(measurements: NetworkMeasurements, signal: InputSignal) -> Explanation:
    """Classify and word the measurements of an echo state network."""
    return explain_classification(classify_measurements(measurements, signal), "esn")
