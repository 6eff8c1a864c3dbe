"""The tests of a series, and its largest exponent."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from signals import simulate_autoregression, simulate_orbit

import pullback as pb
from pullback._series.pca import fit_principal_components
from pullback._series.standardised_series import standardise_series
from pullback._series_analysis.state_comparison import InputReference

TIME = np.arange(10_000)
NOISE = np.random.default_rng(0).normal(size=len(TIME))


@pytest.mark.parametrize(
    ("series", "dt", "expected"),
    [
        (simulate_orbit("lorenz", 10_000)[:, 0], 0.01, 0.906),
        (simulate_orbit("lorenz", dt=0.05)[:, 2], 0.05, 0.906),
        (simulate_orbit("henon")[:, 0], None, 0.4192),
        (simulate_orbit("logistic"), None, np.log(2)),
    ],
)
def test_largest_exponent_of_one_coordinate_matches_the_known_value(series, dt, expected):
    result = pb.largest_exponent(series, dt=dt)
    assert result.value == pytest.approx(expected, rel=0.1)
    assert result.interval[0] < expected < result.interval[1]
    assert ("per step" if dt is None else "per unit of time") in str(result)


@pytest.mark.parametrize(
    ("name", "low", "high"), [("shinriki1.txt", 0.033 / 5, 0.044 / 5), ("laser.txt", 0.02, 0.03)]
)
def test_exponents_of_real_recordings_are_in_the_expected_range(data, name, low, high):
    assert low < pb.largest_exponent(pb.read_series(data / name)).value < high


@pytest.mark.parametrize("degrade", [lambda x: np.round(100 * x), lambda x: x + 0.007 * NOISE])
def test_exponent_interval_covers_noise_and_quantisation_bias(degrade):
    low, high = pb.largest_exponent(degrade(simulate_orbit("henon", 10_000)[:, 0])).interval
    assert 0.25 < low < 0.4192 < high < 0.6


@pytest.mark.parametrize("seed", [2, 5])
def test_phase_diffusion_has_no_positive_exponent(seed):
    steps = 0.2 + 0.005 * np.random.default_rng(seed).normal(size=20_000)
    assert not pb.largest_exponent(np.sin(steps.cumsum())).value


def test_nonchaotic_series_have_no_exponent_or_zero():
    assert pb.largest_exponent(NOISE).status == "noise"
    assert pb.largest_exponent(NOISE.cumsum()).status == "nonstationary"
    assert pb.largest_exponent(np.sin(TIME / 7)).value == 0


@pytest.mark.parametrize(
    ("series", "periods"),
    [
        (np.sin(2 * np.pi * TIME / 20) + 0.2 * NOISE, [20]),
        (np.tanh(4 * np.sin(2 * np.pi * TIME / 37.3)), [37.3]),
        (np.sin(TIME / 5) + 0.1 * np.sin(TIME / 10), [20 * np.pi]),  # after a period doubling
        (np.exp(np.sin(0.4 * TIME) + np.sin(0.4 * 2**0.5 * TIME)), [5 * np.pi, 5 * np.pi / 2**0.5]),
        (np.sign(np.sin(TIME / 7.3)), [14.6 * np.pi]),
        (np.resize(NOISE[:50], 10_000), [50]),
        (simulate_orbit("rossler", 10_000, dt=0.3)[:, 0], []),
        (simulate_orbit("logistic", 10_000, r=3.6), []),  # chaos in two bands
        (simulate_autoregression(np.random.default_rng(0), 10_000, 1.9, -0.998), []),
    ],
)
def test_periodicity_finds_the_fundamental_periods(series, periods):
    result = pb.periodicity(series)
    assert result.periods == pytest.approx(periods, rel=1e-4)
    assert result.kind == ["aperiodic", "periodic", "quasi_periodic"][len(periods)]
    if periods:
        assert "periodic" in pb.series_dimension(series).reason


def test_a_surrogate_preserves_values_and_spectra_but_not_determinism():
    series = simulate_orbit("lorenz", 4096, dt=0.05)[:, :2]
    surrogate = pb.surrogate(series, rng=0)
    np.testing.assert_array_equal(np.sort(surrogate, axis=0), np.sort(series, axis=0))
    for lag in (1, 5, 20):
        before, after = (np.corrcoef(x[lag:, 0], x[:-lag, 1])[0, 1] for x in (series, surrogate))
        assert after == pytest.approx(before, abs=0.04)
    observed, null = pb.surrogate_test(series), pb.surrogate_test(surrogate)
    assert observed.verdict == "deterministic"
    assert observed.p_value == 0.05
    assert null.verdict == "noise"


def test_drift_test_detects_a_trend():
    x = simulate_orbit("henon", 10_000)[:, 0]
    assert not pb.drift_test(x).drifts
    assert pb.drift_test(x + TIME / 20_000).drifts


def test_embedding_selection_saturates_for_chaos_but_not_for_noise():
    x = simulate_orbit("henon", 10_000)[:, 0]
    selection = pb.choose_embedding(x)
    assert selection.slopes[-2:] == pytest.approx([1.21, 1.21], rel=0.04)
    np.testing.assert_array_equal(
        selection.embedding.points(x)[0], x[selection.embedding.span :: -1]
    )
    rising = pb.choose_embedding(NOISE[:3000])
    assert rising.embedding is None
    assert rising.slopes[-1] > 2 * rising.slopes[0]


def test_a_diagnosis_holds_each_series_test_with_its_plot():
    result = pb.diagnose(simulate_orbit("henon", 4000), pb.ESN.random(10, 2, norm=0.1, rng=0))
    tests = result.input_dimension.tests
    assert result.to_dict()["input"]["largest_exponent"]["value"] == pytest.approx(0.42, rel=0.1)
    for test in (*vars(tests).values(), result.largest_exponent):
        assert test.plot(Figure().subplots()).has_data()
    assert tests.unfolding.plot_delay(Figure().subplots()).has_data()


def test_unrelated_channels_get_the_sum_of_their_dimensions_or_none():
    henon = simulate_orbit("henon")[:, 0]
    result = pb.series_dimension(np.column_stack([simulate_orbit("lorenz")[:, 0], henon]))
    assert result.value is None
    assert "unrelated sources" in result.reason
    low, high = pb.series_dimension(
        np.column_stack([simulate_orbit("henon", seed=1)[:, 0], henon])
    ).interval
    assert low < 2 * 1.21 < high


def test_interval_of_a_spiking_channel_covers_the_attractor_dimension():
    low, high = pb.series_dimension(simulate_orbit("rossler", seed=1)[:, 2]).interval
    assert low < 1.85
    assert high > 1.95


def test_the_spectrum_of_a_long_oversampled_record_peaks_at_its_frequency():
    result = pb.periodicity(np.sin(2 * np.pi * np.arange(200_000) / 500.3))
    frequencies, power = result.plot(Figure().subplots()).lines[-1].get_data()
    assert frequencies[power.argmax()] == pytest.approx(1 / 500.3, rel=0.01)


def test_channels_that_each_mix_unrelated_sources_are_refused():
    sources = np.column_stack(
        [simulate_orbit("lorenz")[:, 0] / 8, simulate_orbit("henon")[:, 0] / 0.7]
    )
    result = pb.series_dimension(sources @ [[1, 0.5], [-0.6, 1]])
    assert result.value is None
    assert "mixtures of unrelated sources, whose dimensions add to 3." in result.reason


@pytest.mark.parametrize(("name", "width"), [("henon", 3), ("lorenz", 6)])
def test_the_selected_embedding_uses_all_pairs(name, width):
    result = pb.series_dimension(simulate_orbit(name, 12_000)[:, 0])
    assert result.embedding.width in (width, width + 1)
    assert result.curve.pairs > 0.9 * 12_000**2


def test_the_reason_gives_the_period_in_units_of_time_if_dt_is_known():
    wave = np.sin(2 * np.pi * TIME[:2000] / 20)
    assert "period of 20 steps" in pb.periodicity(wave).reason
    assert "period of 10 units of time" in pb.periodicity(pb.as_series(wave, dt=0.5)).reason


@pytest.mark.parametrize(("seed", "verdict"), [(0, "pass"), (1, "fail")])
def test_recorded_states_are_compared_with_an_input_without_a_system(seed, verdict):
    recording = pb.as_series(simulate_orbit("henon", 4000))
    series, rng = standardise_series(recording), np.random.default_rng(0)
    reference = InputReference(series, pb.series_dimension(recording), 10, rng)
    states = np.tanh(simulate_orbit("henon", 4000, seed) @ rng.normal(0, 0.3, (2, 5)))
    states = states[reference.rows]
    comparison = reference.compare_states(fit_principal_components(states).project_points(states))
    assert comparison.dimension.value == pytest.approx(1.21, abs=0.1)
    assert comparison.neighbours.verdict == verdict
