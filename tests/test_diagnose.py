import json
from dataclasses import replace

import numpy as np
import pytest
from signals import simulate_orbit

import pullback as pb
from pullback._diagnosis.classification import Classification, Finding, classify_comparison
from pullback._diagnosis.explanation import ADVICE, DEFAULT_SUMMARY, explain_classification
from pullback._diagnosis.input_signal import InputSignal
from pullback._geometry.estimate import Estimate
from pullback._series_analysis.state_comparison import Comparison, Difference

LORENZ_EXPONENTS = [0.906, 0, -14.572]


def create_network(units, inputs, seed=0, **settings):
    return pb.ESN.random(units, inputs, rng=seed, **settings)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("source", "shape", "settings", "verdict"),
    [
        ("lorenz", (30, 3), {"norm": 0.3, "input_scale": 0.01}, "faithful"),
        ("henon", (10, 2), {"norm": 0.1, "input_scale": 0.1}, "faithful"),
        ("henon", (10, 2), {"norm": 0.99, "input_scale": 0.1}, "inflated"),
        ("lorenz", (1, 3), {"norm": 0.3, "input_scale": 0.02}, "collapsed"),
        ("lorenz", (50, 3), {"spectral_radius": 3, "input_scale": 0.001}, "no_echo_state"),
    ],
)
def test_reference_networks_get_the_expected_verdict(source, shape, settings, verdict, seed):
    result = pb.diagnose(
        simulate_orbit(source, seed=seed), create_network(*shape, seed, **settings)
    )
    assert result.verdict == verdict
    assert result.reasons
    assert result.advice
    assert result.predicted_dimension is None


def test_bernoulli_input_is_undetermined_although_the_states_form_a_cantor_set():
    bits = np.random.default_rng(0).integers(0, 2, 20_000)
    esn = pb.ESN([[0.3]], [[1.0]], activation="identity")
    assert pb.diagnose(bits, esn).verdict == "undetermined"
    states = pb.dimension(pb.drive(esn, bits)[50:])
    assert states.value == pytest.approx(np.log(2) / np.log(1 / 0.3), rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_two_units_do_not_embed_lorenz(seed):
    result = pb.diagnose(
        simulate_orbit("lorenz"), create_network(2, 3, seed, norm=0.3, input_scale=0.02)
    )
    assert result.verdict in ("collapsed", "undetermined")


def test_non_injective_response_of_equal_dimension_is_collapsed():
    """z is equal on Lorenz's two symmetric lobes, yet its attractor has the same dimension."""
    base = create_network(30, 3, spectral_radius=0.6, input_scale=0.02, leak=0.3)
    result = pb.diagnose(simulate_orbit("lorenz"), pb.ESN(base.W, base.W_in * [0, 0, 1], leak=0.3))
    assert result.verdict == "collapsed"
    assert abs(result.states.difference.value) < 0.2


def test_a_network_that_ignores_its_input_is_collapsed():
    result = pb.diagnose(simulate_orbit("henon"), create_network(5, 2, norm=0.5, input_scale=0))
    assert result.verdict == "collapsed"


def test_saturation_is_the_first_finding_and_advice():
    result = pb.diagnose(simulate_orbit("lorenz"), create_network(30, 3, norm=0.3))
    assert result.verdict != "faithful"
    assert result.findings[0].code == "saturation"
    assert result.findings[0].values["fraction"] > 0.25
    assert result.advice[0].startswith("Scale the input down")


def test_interval_wider_than_the_margin_is_undetermined():
    arguments = simulate_orbit("lorenz"), create_network(30, 3, norm=0.3, input_scale=0.01)
    assert pb.diagnose(*arguments, margin=0.002).verdict == "undetermined"


def test_no_echo_state_takes_precedence_over_an_input_without_dimension():
    noise = np.random.default_rng(0).normal(size=1000)
    diverging = pb.diagnose(noise, pb.ESN([[1.5]], [[1.0]], activation="identity"))
    assert diverging.verdict == "no_echo_state"
    assert diverging.input_dimension.status == "noise"


def test_washout_longer_than_the_series_is_undetermined():
    result = pb.diagnose(simulate_orbit("henon", 3000), create_network(5, 2, norm=0.5, leak=1e-3))
    assert result.verdict == "undetermined"
    assert result.states.dimension.status == "skipped"


def test_predicted_dimension_uses_one_time_unit_for_both_spectra():
    esn = pb.ESN(0.97 * np.eye(3), 0.01 * np.eye(3), activation="identity")
    result = pb.diagnose(simulate_orbit("lorenz"), esn, dt=0.01, input_exponents=LORENZ_EXPONENTS)
    rate = np.log(0.97) / 0.01
    np.testing.assert_allclose(result.conditional.exponents, rate)
    assert result.predicted_dimension == pytest.approx(2 + 0.906 / -rate)
    assert result.verdict == "inflated"


def test_the_scan_recommends_a_network_that_works_on_the_raw_series():
    series = 1000 + 50 * simulate_orbit("lorenz")[:, 0]
    result = pb.diagnose(series)
    low, high = result.scan.recommended
    assert result.verdict == "faithful"
    assert low < result.system.spectral_radius < high
    assert result.scan.points[-1].verdict != "faithful"
    assert pb.diagnose(series, result.system).to_dict()["states"] == result.to_dict()["states"]
    rebuilt = pb.drive(pb.ESN.random(**result.recipe), (series - series.mean()) / series.std())
    np.testing.assert_allclose(rebuilt, pb.drive(result.system, series), atol=1e-10)


def test_the_scan_finds_where_henon_inflates_at_any_thread_count():
    series = simulate_orbit("henon", 8000)
    result = pb.diagnose(series, rng=4)
    assert 0.2 <= result.scan.recommended[1] <= 0.45  # Kaplan-Yorke puts it near 0.35
    with pb.threads(1):
        assert pb.diagnose(series, rng=4).to_dict() == result.to_dict()


def test_every_key_is_always_present_and_strict_json():
    def list_keys(document):
        return {name: list(document[name]) for name in ("input", "states", "echo_state")}

    henon = simulate_orbit("henon", 3000)
    cases = [(henon, None), (henon.cumsum(axis=0), None), (henon, create_network(40, 2, norm=30))]
    documents = [pb.diagnose(*case).to_dict() for case in cases]
    for document in documents:
        assert json.loads(json.dumps(document, allow_nan=False)) == document
        assert list(document) == list(documents[0])
        assert list_keys(document) == list_keys(documents[0])
        assert {"value", "interval", "status", "reason"} <= set(document["states"]["dimension"])


@pytest.mark.parametrize(
    ("name", "low", "high"), [("shinriki1.txt", 1.8, 2.05), ("laser.txt", 1.95, 2.35)]
)
def test_experimental_chaotic_series_get_a_faithful_network(data, name, low, high):
    result = pb.diagnose(pb.read_series(data / name))
    assert result.verdict == "faithful"
    assert low < result.input_dimension.value < high
    assert low < result.states.dimension.value < high


def test_a_stock_index_is_undetermined(data):
    result = pb.diagnose(pb.read_series(data / "nifty50.txt"))
    assert result.verdict == "undetermined"
    assert result.scan is None
    assert result.findings[0].code == "input_nonstationary"
    assert result.input_dimension.reason in result.reasons[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"series": []}, "empty"),
        ({"series": np.ones(999)}, "constant"),
        ({"series": np.arange(30)}, "at least 250 rows.* 30"),
        ({"series": simulate_orbit("henon", 3000).T}, "rows are times"),
        ({"system": create_network(4, 3, norm=0.5)}, "3 input channels.* 2"),
        ({"system": "esn"}, "must be a System"),
        ({"dt": 0}, "dt must be above 0"),
        ({"input_exponents": [[1, 2]]}, "flat list"),
    ],
)
def test_invalid_arguments_raise_input_error(arguments, message):
    with pytest.raises(pb.InputError, match=message):
        pb.diagnose(**{"series": simulate_orbit("henon", 3000), **arguments})


def test_collapse_is_detected_despite_an_outlier():
    u = simulate_orbit("lorenz", dt=0.05) / 8 - [0, 0, 3]
    u[5000] = 9999
    esn = pb.ESN.random(30, 3, spectral_radius=0.5, input_scale=0.3, bias_scale=0.3, rng=0)
    only_z = pb.ESN(esn.W, esn.W_in * [0, 0, 1], bias=esn.bias)  # z is equal on both lobes.
    assert pb.diagnose(u, only_z).verdict == "collapsed"


@pytest.mark.parametrize("noise", [0.05, 0.1])
def test_scan_of_a_noisy_series_avoids_large_spectral_radii(noise):
    x = simulate_orbit("lorenz", dt=0.02)[:, 0]
    noisy = x + noise * x.std() * np.random.default_rng(0).normal(size=len(x))
    assert pb.diagnose(noisy).scan.chosen <= 1.1


def test_input_exponents_inconsistent_with_the_series_are_rejected():
    with pytest.raises(pb.InputError, match="give dt"):
        pb.diagnose(simulate_orbit("lorenz", dt=0.02)[:, 0], input_exponents=[0.906, 0, -14.57])
    with pytest.raises(pb.InputError, match="incomplete"):
        pb.diagnose(simulate_orbit("henon"), input_exponents=[0.42])


@pytest.fixture(scope="module")
def henon_signal():
    return InputSignal(simulate_orbit("henon", 3000), None, 0.1, 0)


@pytest.fixture(scope="module")
def identity_comparison(henon_signal):
    """The comparison of the input with states that are the input itself."""
    reference = henon_signal.get_reference(0)
    return reference.compare_states(henon_signal.standardised.values[reference.rows])


def test_recorded_states_are_classified_without_a_system(henon_signal, identity_comparison):
    verdict, findings = classify_comparison(identity_comparison, henon_signal)
    assert verdict == "faithful"
    codes = [finding.code for finding in findings]
    assert codes == ["embedding", "neighbour_test", "dimension_difference", "scaling_region"]


@pytest.mark.parametrize(
    ("outcome", "interval", "directions", "excess", "verdict", "code"),
    [
        ("fail", (0.3, 0.5), 2, 0, "collapsed", "slow_contraction"),
        ("fail", (-0.5, -0.3), 2, 0, "collapsed", "short_memory"),
        ("pass", (0.3, 0.5), 2, 0, "inflated", "inflation_measured"),
        ("pass", (-0.01, 0.01), 2, 0.5, "inflated", "inflation_predicted"),
        ("pass", (0.0, 0.5), 2, 0, "undetermined", "possible_inflation"),
        ("pass", (-0.5, 0.0), 2, 0, "undetermined", "possible_collapse"),
        ("unclear", (-0.01, 0.01), 2, 0, "undetermined", "possible_collapse"),
        ("pass", (-0.01, 0.01), 1, 0, "undetermined", "too_few_directions"),
    ],
)
def test_each_classification_rule_has_a_code_and_messages(
    henon_signal, identity_comparison, outcome, interval, directions, excess, verdict, code
):
    difference = Difference(np.mean(interval), interval, (0.001, 0.1))
    neighbours = replace(identity_comparison.neighbours, verdict=outcome)
    comparison = Comparison(identity_comparison.dimension, difference, neighbours, directions)
    classification = classify_comparison(comparison, henon_signal, excess)
    assert classification.verdict == verdict
    assert classification.findings[0].code == code
    explanation = explain_classification(classification)
    assert (explanation.summary == DEFAULT_SUMMARY) == (verdict == "undetermined")
    assert len(explanation.advice) == len(ADVICE[code].splitlines())


def test_skipped_comparison_reports_its_cause(henon_signal):
    classification = classify_comparison(Comparison(Estimate("skipped", "no rows")), henon_signal)
    assert classification.verdict == "undetermined"
    assert "no rows" in explain_classification(classification).reasons[0]


@pytest.mark.parametrize(
    ("kind", "parameter"), [("esn", "spectral radius"), ("gated", "gate"), ("generic", "damping")]
)
def test_advice_names_a_parameter_that_the_network_has(kind, parameter):
    classification = Classification("inflated", [Finding("inflation_measured", {})])
    assert parameter in explain_classification(classification, kind).advice[0]


@pytest.mark.parametrize(("dt", "expected"), [(None, "0.2 per step"), (0.1, "2 per unit of time")])
def test_reasons_give_exponents_in_the_time_unit_of_the_series(dt, expected):
    findings = [Finding("echo_state_unstable", {"exponent_per_step": 0.2})]
    explanation = explain_classification(Classification("no_echo_state", findings), dt=dt)
    assert expected in explanation.reasons[0]


def test_findings_are_in_the_json_document():
    result = pb.diagnose(
        simulate_orbit("henon", 3000), create_network(10, 2, norm=0.1, input_scale=0.1)
    )
    values = {finding["code"]: finding["values"] for finding in result.to_dict()["findings"]}
    assert values["washout"] == {"steps": result.echo_state.washout}
    assert values["dimension_difference"]["value"] == result.states.difference.value
