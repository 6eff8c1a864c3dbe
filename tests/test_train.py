import copy
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import pullback as pb


def simulate_standardised_series(system, rows):
    values = pb.trajectory(system, rows, rng=0)
    return (values - values.mean(axis=0)) / values.std(axis=0)


LORENZ = simulate_standardised_series(pb.catalog.lorenz(dt=0.02), 8000)
HENON = simulate_standardised_series(pb.catalog.henon(), 6000)


def build_reservoir(units, inputs, radius=0.2, **settings):
    settings = {"input_scale": 0.2, "bias_scale": 1.0, "rng": 0} | settings
    return pb.ESN.random(units, inputs, spectral_radius=radius, **settings)


def compute_reference_states(network, u, targets=None, W_fb=None):
    x, states = np.zeros(network.states), []
    for n, row in enumerate(u):
        drive = network.W @ x + network.W_in @ row + network.bias
        drive += 0 if targets is None else W_fb @ targets[n]
        states.append(x := (1 - network.leak) * x + network.leak * np.tanh(drive))
    return np.array(states)


def solve_reference_ridge(x, y, ridge):
    stacked = np.vstack([x - x.mean(axis=0), np.sqrt(ridge) * np.eye(x.shape[1])])
    centred_targets = np.vstack([y - y.mean(axis=0), np.zeros((x.shape[1], y.shape[1]))])
    weights = np.linalg.lstsq(stacked, centred_targets, rcond=None)[0].T
    return weights, y.mean(axis=0) - weights @ x.mean(axis=0)


@pytest.fixture(scope="module")
def lorenz_model():
    return pb.train(build_reservoir(150, 3, 0.05), LORENZ[:7000], dt=0.02)


@given(
    units=st.integers(1, 70),
    row_count=st.integers(150, 400),
    ridge=st.sampled_from([1e-6, 1e-2, 10.0]),
    trajectory_count=st.integers(1, 3),
)
def test_the_readout_is_the_ridge_solution(units, row_count, ridge, trajectory_count):
    network = build_reservoir(units, 2, leak=0.8)
    series = [HENON[1000 * k : 1000 * k + row_count + k] for k in range(trajectory_count)]
    x = np.vstack([compute_reference_states(network, rows)[30:-1] for rows in series])
    weights, bias = solve_reference_ridge(x, np.vstack([rows[31:] for rows in series]), ridge)
    readout = pb.train(network, series, ridge=ridge, washout=30).readout
    np.testing.assert_allclose(readout.W_out, weights, atol=1e-7 * np.abs(weights).max())
    np.testing.assert_allclose(readout.bias, bias, atol=1e-6 * np.abs(weights).max())


@pytest.mark.parametrize(("ridge", "tolerance"), [(1e-2, 1e-7), (1e-5, 1e-5), (1e-12, 1e-5)])
def test_the_cholesky_path_gives_the_ridge_solution_at_any_ridge(ridge, tolerance):
    network = build_reservoir(260, 2, density=0.05)
    weights, bias = solve_reference_ridge(
        compute_reference_states(network, HENON[:3000])[30:-1], HENON[31:3000], ridge
    )
    readout = pb.train(network, HENON[:3000], ridge=ridge, washout=30).readout
    np.testing.assert_allclose(
        readout.W_out, weights, atol=tolerance * np.abs(weights).max(), rtol=0
    )
    np.testing.assert_allclose(
        readout.bias, bias, atol=10 * tolerance * np.abs(weights).max(), rtol=0
    )


def test_a_forecast_starts_after_the_history_and_is_in_its_units():
    wave = 500 + 30 * np.sin(0.3 * np.arange(1500))
    network = pb.ESN.random(12, 1, spectral_radius=0.6, activation="identity", rng=0)
    forecast = pb.train(network, wave[:1000]).forecast(wave[:1200], 300)
    np.testing.assert_allclose(forecast, wave[1200:, None], atol=1e-5)


def test_a_forecast_equals_the_network_driven_by_its_readout():
    network = build_reservoir(40, 2, leak=0.9)
    model = pb.train(network, HENON, ridge=1e-4, clip=False)
    history = HENON[:200]
    for _ in range(8):
        output = (
            model.readout.W_out @ compute_reference_states(network, history)[-1]
            + model.readout.bias
        )
        history = np.vstack([history, output])
    np.testing.assert_allclose(model.forecast(HENON[:200], 8), history[200:], atol=1e-9)


def test_cross_validation_selects_a_tiny_ridge_that_forecasts_accurately(lorenz_model):
    assert lorenz_model.ridge < 1e-14  # where the normal equations have no digits left
    errors = np.abs(lorenz_model.forecast(LORENZ[:7200], 550) - LORENZ[7200:7750])
    assert errors.max() < 0.4  # for ten Lyapunov times


def test_noisy_data_get_a_larger_ridge_than_clean():
    noisy = HENON[:400] + 0.2 * np.random.default_rng(0).normal(size=(400, 2))
    network = build_reservoir(200, 2, input_scale=1.0)
    assert pb.train(network, noisy).ridge > 1e4 * pb.train(network, HENON[:400]).ridge


def test_the_learned_spectra_are_the_published_ones(lorenz_model):
    spectrum = lorenz_model.lyapunov_spectrum()
    np.testing.assert_allclose(spectrum.exponents[:3], [0.906, 0, -14.572], rtol=0.03, atol=0.02)
    assert spectrum.doubtful.tolist() == [False] * 3 + [True] * 5
    assert spectrum.kaplan_yorke == pytest.approx(2.062, abs=0.01)
    spectrum = pb.train(build_reservoir(100, 2, 0), HENON).lyapunov_spectrum(k=2)
    np.testing.assert_allclose(spectrum, [0.4192, -1.6232], rtol=0.03)


@pytest.mark.parametrize("noise", [1e-6, 1e-4, 1e-2])
@pytest.mark.parametrize("radius", [0.05, 0.7])
def test_exponents_not_marked_doubtful_match_the_published_values(noise, radius):
    noisy = HENON + noise * np.random.default_rng(0).normal(size=HENON.shape)
    spectrum = pb.train(build_reservoir(100, 2, radius), noisy).lyapunov_spectrum(steps=10_000)
    trusted = spectrum.exponents[~spectrum.doubtful]
    assert len(trusted) <= 2
    np.testing.assert_allclose(trusted, [0.4192, -1.6232][: len(trusted)], rtol=0.1)
    if len(trusted) < 2:
        with pytest.raises(pb.InputError, match="too few of the learned exponents"):
            pb.diagnose(noisy, build_reservoir(10, 2), input_exponents=spectrum)


@pytest.mark.parametrize("ridge", ["auto", 1e-3])
@pytest.mark.parametrize(("noise", "radius"), [(0, 0.7), (0.03, 0.7), (0.1, 0.1), (0.25, 0.1)])
def test_the_largest_exponents_interval_covers_the_true_value_despite_bias(noise, radius, ridge):
    noisy = HENON + noise * np.random.default_rng(0).normal(size=HENON.shape)
    model = pb.train(build_reservoir(60, 2, radius, input_scale=1), noisy, ridge=ridge)
    spectrum = model.lyapunov_spectrum(k=1, steps=10_000)
    low, high = spectrum.intervals[0]
    assert low < 0.4192 < high or (noise >= 0.1 and spectrum.doubtful[0])
    if noise < 0.1:
        assert high - low < 0.25
        assert not spectrum.doubtful[0]


def test_the_learned_spectrum_predicts_inflation_in_any_unit_of_time():
    learned = pb.train(build_reservoir(100, 2, 0), HENON).lyapunov_spectrum(steps=10_000)
    slow = pb.ESN.random(10, 2, norm=0.99, input_scale=0.1, rng=0)
    expected = pb.diagnose(HENON, slow, input_exponents=[0.4192, -1.6232]).predicted_dimension
    actual = pb.diagnose(HENON, slow, dt=0.01, input_exponents=learned).predicted_dimension
    assert actual == pytest.approx(expected, abs=0.02)
    assert expected > 1.4


def test_the_closed_loop_has_the_datas_attractor(lorenz_model):
    outputs = lorenz_model.readout(pb.trajectory(lorenz_model.closed_loop, 20_000, rng=0))
    assert pb.dimension(outputs).value == pytest.approx(2.05, abs=0.1)


def test_any_system_can_be_trained():
    inner = build_reservoir(30, 2, 0.1)
    equivalent = pb.Map(
        lambda x, u: np.tanh(inner.W @ x + inner.W_in @ u + inner.bias), states=30, inputs=2
    )
    models = [pb.train(system, HENON[:800], ridge=1e-6) for system in (inner, equivalent)]
    np.testing.assert_allclose(*(model.forecast(HENON[:900], 10) for model in models), atol=1e-6)


@pytest.mark.parametrize("phi", ["identity", "tanh", "sigmoid"])
def test_given_targets_are_recovered_through_the_output_activation(phi):
    network, rng = build_reservoir(20, 1, 0.5, input_scale=1), np.random.default_rng(0)
    u, weights = rng.normal(size=(600, 1)), rng.normal(size=(2, 20)) / 5
    sums = compute_reference_states(network, u) @ weights.T + 0.1
    targets = {"identity": sums, "tanh": np.tanh(sums), "sigmoid": 1 / (1 + np.exp(-sums))}[phi]
    model = pb.train(network, u, targets=targets, output_activation=phi)
    np.testing.assert_allclose(model.readout.W_out, weights, atol=1e-3)
    np.testing.assert_allclose(model.predict(u), targets, atol=1e-5)


def test_feedback_is_teacher_forced_and_gives_a_memory_that_the_network_lacks():
    rng = np.random.default_rng(0)
    pulses = rng.choice([-1.0, 0, 1], size=(6000, 1), p=[0.01, 0.98, 0.01])
    latch = pd.Series(pulses[:, 0]).replace(0, np.nan).ffill().fillna(1).to_numpy()[:, None]
    network, W_fb = build_reservoir(50, 1, input_scale=2), rng.uniform(-1, 1, (50, 1))
    fixed = pb.train(network, pulses, targets=latch, W_fb=W_fb, ridge=1e-3, washout=50)
    x = compute_reference_states(network, pulses, np.roll(latch, 1), W_fb)
    weights = solve_reference_ridge(x[51:], latch[51:], 1e-3)[0]
    np.testing.assert_allclose(fixed.readout.W_out, weights, atol=1e-6)
    with_feedback, without_feedback = (
        pb.train(network, pulses[:4000], targets=latch[:4000], W_fb=weights, noise=0.02)
        for weights in (W_fb, None)
    )
    np.testing.assert_array_equal(with_feedback.predict(pulses)[4000:].round(), latch[4000:])
    assert np.abs(without_feedback.predict(pulses) - latch)[4000:].mean() > 0.5


def train_clipped_model(network, growth):
    """Return a model clipped to the range of `growth`, a trend that `train` refuses to clip."""
    with pytest.raises(pb.InputError, match="has a trend"):
        pb.train(network, growth, ridge=0)
    model = pb.train(network, growth, ridge=0, clip=False)
    return copy.replace(model, readout=copy.replace(model.readout, limits=[[1.0], [growth.max()]]))


def test_clipping_bounds_a_forecast_that_would_diverge():
    growth = 1.02 ** np.arange(400)
    network = pb.ESN([[0.1]], [[1.0]], activation="identity")
    assert train_clipped_model(network, growth).forecast(growth, 5000).max() < 1.1 * growth[-1]
    with pytest.raises(pb.DivergenceError, match="diverged at step 69"):
        pb.train(network, growth, ridge=0, clip=False).forecast(growth, 5000)


def test_a_history_beyond_the_training_range_is_not_clipped_back():
    wave = np.sin(0.3 * np.arange(1000))
    model = pb.train(pb.ESN.random(6, 1, spectral_radius=0.5, activation="identity", rng=0), wave)
    np.testing.assert_allclose(model.forecast(3 * wave[:900], 100)[:, 0], 3 * wave[900:], atol=1e-6)
    band = model.band(3 * wave[:900], 100)
    assert (band.high - band.low).max() < 1e-6


def test_models_stored_in_version_1_still_open():
    wave, stored = np.sin(0.3 * np.arange(400)), Path(__file__).parent / "stored"
    forecaster = pb.load(stored / "forecaster-v1.pullback")
    band = forecaster.band(wave[:350], 50)
    np.testing.assert_allclose(band.values[:, 0], wave[350:], atol=0.01)
    assert (forecaster.dt, forecaster.names) == (0.5, ("channel 0",))
    assert band.coverage.share > 0.8
    doubled = pb.load(stored / "predictor-v1.pullback").predict(wave)[100:, 0]
    np.testing.assert_allclose(doubled, 2 * wave[100:], atol=0.01)


def test_training_noise_causes_the_errors_in_variables_attenuation():
    series = np.sin(0.2 * np.arange(40_000))
    memoryless = pb.ESN([[0.0]], [[1.0]], activation="identity")
    slope = pb.train(memoryless, series, ridge=0, noise=0.5).readout.W_out[0, 0]
    assert slope == pytest.approx(np.cos(0.2) / (1 + 0.5**2), rel=0.02)


def test_the_prediction_interval_matches_that_of_an_ar1_process():
    innovations, series = np.random.default_rng(0).normal(size=20_000), [0.0]
    for innovation in innovations:
        series.append(0.8 * series[-1] + innovation)
    model = pb.train(pb.ESN([[0.0]], [[1.0]], activation="identity"), series, ridge=0)
    band = model.band(series, 30)
    exact = 2 * 1.96 * np.sqrt(np.cumsum(0.64 ** np.arange(30)))
    assert np.mean((band.high - band.low)[:, 0] / exact) == pytest.approx(1, abs=0.08)
    assert band.widened == 1
    assert band.coverage is None


def test_a_distribution_shift_widens_the_prediction_interval(lorenz_model):
    noisy = LORENZ + 1e-3 * np.random.default_rng(0).normal(size=LORENZ.shape)
    band = lorenz_model.band(noisy[:7500], 50)
    assert band.widened > 100
    assert "worse" in str(band)
    assert np.mean((band.low <= noisy[7500:7550]) & (noisy[7500:7550] <= band.high)) > 0.8


@pytest.mark.parametrize("scale", [30, 1e290])
def test_an_out_of_distribution_history_gets_an_infinite_interval(lorenz_model, scale):
    band = lorenz_model.band(scale * LORENZ, 5)
    assert band.widened == np.inf
    assert np.isinf([band.low, band.high]).all()
    assert "cannot be trusted" in str(band)
    np.testing.assert_array_equal(
        band.plot(Figure().subplots()).lines[-1].get_ydata(), band.values[:, 0]
    )
    with pytest.warns(UserWarning, match="cannot be trusted.*other units"):
        np.testing.assert_array_equal(lorenz_model.forecast(scale * LORENZ, 5), band.values)


def test_the_interval_after_a_short_history_allows_for_the_initial_state():
    noisy = LORENZ[:, :1] + 0.01 * np.random.default_rng(0).normal(size=(8000, 1))
    model, inside = pb.train(build_reservoir(60, 1, 0.9, leak=0.5), noisy[:6000]), []
    for row in range(6100, 7900, 90):
        band, actual = model.band(noisy[row - model.settling : row], 20), noisy[row : row + 20]
        inside.append((band.low <= actual) & (actual <= band.high))
    assert np.mean(inside) > 0.9
    with pytest.warns(UserWarning, match="initial state changes its first row"):
        model.forecast(noisy[: model.settling], 5)
    assert model.band(noisy[: 6 * model.settling], 5).widened == 1
    assert model.band(30 * noisy[: 6 * model.settling], 5).widened == np.inf


@pytest.mark.parametrize("ridge", ["auto", 1.0])
def test_states_whose_squares_overflow_are_fitted(ridge):
    wave = 1e200 * np.sin(0.3 * np.arange(600))
    network = pb.ESN.random(6, 1, spectral_radius=0.5, activation="identity", rng=0)
    forecast = pb.train(network, wave[:500], ridge=ridge).forecast(wave[:500], 100)
    np.testing.assert_allclose(forecast[:, 0], wave[500:], atol=1e194)


def test_a_fully_clipped_ensemble_does_not_give_a_zero_width_interval():
    growth = 1.02 ** np.arange(400) * (1 + 1e-3 * np.random.default_rng(0).normal(size=400))
    model = train_clipped_model(pb.ESN([[0.1]], [[1.0]], activation="identity"), growth)
    band = model.band(growth, 500)
    assert (band.high - band.low)[50:].min() > 0.5 * growth[-1]


def test_memory_does_not_grow_with_the_series():
    network, peaks = build_reservoir(100, 1, density=0.1), []
    for rows in (20_000, 200_000):
        series = np.sin(np.arange(rows) ** 1.1)
        tracemalloc.start()
        with pb.threads(1):
            pb.train(network, series, ridge=1e-6)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 180_000 * 8 * 5  # a few copies of the series; no states


def test_results_are_bit_identical_across_thread_counts_and_storage(lorenz_model, tmp_path):
    with pb.threads(1):
        serial = pb.train(lorenz_model.network, LORENZ[:7000], dt=0.02)
    pb.save(serial, tmp_path / "model.npz")
    loaded = pb.load(tmp_path / "model.npz")
    bands = [model.band(LORENZ, 300) for model in (lorenz_model, loaded)]
    np.testing.assert_array_equal(*([band.values, band.low, band.high] for band in bands))
    predictor = pb.train(build_reservoir(9, 2), HENON, targets=HENON**2, W_fb=np.full((9, 2), 0.1))
    pb.save(predictor, tmp_path / "model.npz")
    loaded = pb.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict(HENON), predictor.predict(HENON))


def test_a_table_gives_its_time_step_and_its_columns_by_name():
    table = pd.DataFrame({"time": 0.5 * np.arange(6000), "x": HENON[:, 0], "y": HENON[:, 1]})
    model, unnamed = (pb.train(build_reservoir(20, 2), data, ridge=1e-6) for data in (table, HENON))
    assert (model.dt, model.names) == (0.5, ("x", "y"))
    np.testing.assert_array_equal(model.forecast(table, 9), unnamed.forecast(HENON, 9))
    shuffled = table.assign(other=HENON[::-1, 0])[["time", "y", "other", "x"]]
    np.testing.assert_array_equal(model.forecast(shuffled, 9), unnamed.forecast(HENON, 9))
    with pytest.raises(pb.InputError, match=r"time step of 0\.5"):
        model.forecast(table.assign(time=2 * table.time), 9)
    with pytest.raises(pb.InputError, match="takes 2 input channels"):
        unnamed.forecast(LORENZ, 9)
    predictor = pb.train(build_reservoir(20, 2), table, targets=HENON**2)
    np.testing.assert_array_equal(predictor.predict(shuffled), predictor.predict(HENON))
    with pytest.raises(pb.InputError, match=r"time step of 0\.5, but u has 1"):
        predictor.predict(table.assign(time=2 * table.time))
    overridden = pb.train(build_reservoir(20, 2), table, targets=HENON**2, dt=7.0)
    np.testing.assert_array_equal(overridden.predict(table), overridden.predict(HENON))


@pytest.mark.parametrize(("radius", "seed"), [(4, 1), (4, 7), (2, 22)])
def test_a_network_whose_two_initial_states_converge_by_chance_is_refused(radius, seed):
    series = simulate_standardised_series(pb.catalog.henon(), 3000)
    network = pb.ESN.random(8, 2, spectral_radius=radius, rng=seed)
    assert pb.echo_state_test(network, series).verdict == "no"
    with pytest.raises(pb.InputError, match="no echo state property"):
        pb.train(network, series)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ridge": -1}, "ridge must be at least 0"),
        ({"ridge": "best"}, "must be one of auto"),
        ({"noise": np.nan}, "noise must be a finite"),
        ({"noise": 1e200}, "noise must be at most"),
        ({"clip": "no"}, "clip must be"),
        ({"output_activation": "relu"}, "invertible"),
        ({"output_activation": "tanh"}, "strictly between -1 and 1"),
        ({"targets": HENON[:99]}, r"targets has \[99\] rows"),
        ({"targets": np.where(HENON > 1, np.nan, HENON)}, "targets has NaN at row"),
        ({"targets": np.ones(6000)}, "constant"),
        ({"W_fb": np.ones((3, 2))}, "W_fb must have shape"),
        ({"washout": 5990}, "too short"),
    ],
)
def test_an_invalid_option_is_named_in_the_error(options, message):
    with pytest.raises(pb.InputError, match=message):
        pb.train(build_reservoir(10, 2), HENON, **options)


def test_a_network_without_the_echo_state_property_is_refused():
    with pytest.raises(pb.InputError, match="still depends on its initial condition after 1,500"):
        pb.train(build_reservoir(100, 2, 4.0), HENON)


def test_a_history_shorter_than_the_settling_time_is_refused():
    model = pb.train(build_reservoir(20, 2, leak=0.1), HENON)
    with pytest.raises(pb.InputError, match=f"at least settling = {model.settling} rows.* got 5"):
        model.forecast(HENON[:5], 5)


@pytest.mark.parametrize(
    ("history", "steps", "message"),
    [(HENON, 5, "takes 3 input channels"), (LORENZ, 0, "steps must be at least 1")],
)
def test_invalid_forecast_arguments_are_refused(lorenz_model, history, steps, message):
    with pytest.raises(pb.InputError, match=message):
        lorenz_model.forecast(history, steps)


def test_a_readout_of_the_wrong_shape_is_refused_with_both_shapes(lorenz_model):
    twin = pb.Readout(np.ones((2, 150)), np.ones(2))
    with pytest.raises(pb.InputError, match=r"twin.W_out must have shape \(3, 150\), got \(2, 150"):
        copy.replace(lorenz_model, twin=twin)


def test_columns_named_like_those_of_an_array_are_selected_by_name():
    table = pd.DataFrame(HENON, columns=["channel 0", "channel 1"]).assign(other=HENON[::-1, 0])
    model = pb.train(build_reservoir(20, 2), HENON, ridge=1e-6)
    np.testing.assert_array_equal(model.forecast(table, 9), model.forecast(HENON, 9))
