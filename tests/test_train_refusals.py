"""Saturation and trends raise an error that names them; stationary series do not."""

import numpy as np
import pytest

import pullback as pb

HENON = pb.trajectory(pb.catalog.henon(), 2000, rng=0)
TIME = np.arange(2000.0)
NOISE = np.random.default_rng(0).normal(size=2000)
TRENDS = {
    "linear": TIME / 1000 + 0.02 * NOISE,
    "falling": -TIME / 1000 + 0.3 * np.sin(0.3 * TIME) + 0.02 * NOISE,
    "logarithmic": np.log(TIME + 20) / 3 + 0.01 * NOISE,
    "seasonal": TIME / 500 + np.sin(0.03 * TIME) + 0.05 * NOISE,
    "late": np.maximum(TIME - 1500, 0) / 300 + 0.05 * NOISE,
    "raw units": 0.4 * TIME + 5 * np.sin(TIME / 3) + NOISE,
}


def build_network(inputs, **options):
    options = {"spectral_radius": 0.5, "bias_scale": 1, "rng": 0} | options
    return pb.ESN.random(60, inputs, **options)


def measure_coverage(band, actual):
    return np.mean((band.low[:, 0] <= actual) & (actual <= band.high[:, 0]))


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu"])
@pytest.mark.parametrize(("scale", "offset"), [(100, 1000), (1e-3, -500), (3e4, 1e6)])
def test_saturation_is_refused(activation, scale, offset):
    with pytest.raises(pb.InputError, match="saturation"):
        pb.train(build_network(2, activation=activation), scale * HENON + offset)


@pytest.mark.parametrize("options", [{"ridge": 1e-6}, {"targets": HENON[:, 0] ** 2}])
def test_saturation_is_refused_with_a_given_ridge_or_targets(options):
    with pytest.raises(pb.InputError, match=r"saturation.*has mean 10\d\d"):
        pb.train(build_network(2), 100 * HENON + 1000, **options)


def test_saturation_is_refused_for_any_system_and_input_scale():
    with pytest.raises(pb.InputError, match="saturation"):
        pb.train(build_network(2, input_scale=100), HENON)
    network = build_network(2)
    system = pb.Map(lambda x, u: np.tanh(network.W @ x + network.W_in @ u), states=60, inputs=2)
    with pytest.raises(pb.InputError, match="saturation"):
        pb.train(system, 100 * HENON[:600] + 1000, ridge=1e-6, washout=50)
    with pytest.raises(pb.InputError, match="too small in scale"):
        pb.train(network, 1e-9 * HENON)


def test_a_partly_saturated_network_that_forecasts_well_is_not_refused():
    series = pb.trajectory(pb.catalog.rossler(), 5500, rng=0)
    model = pb.train(pb.ESN.random(100, 3, spectral_radius=0.9, rng=0), series[:5000])
    origins = range(5000, 5500, 25)
    errors = [model.forecast(series[:row], 5) - series[row : row + 5] for row in origins]
    persistence_errors = [series[row - 1] - series[row : row + 5] for row in origins]
    assert np.median(np.abs(errors)) < np.median(np.abs(persistence_errors)) / 2
    bands = {row: model.band(series[:row], 25) for row in origins}
    assert np.mean([measure_coverage(bands[row], series[row : row + 25, 0]) for row in bands]) > 0.9


def test_raw_units_are_forecast_by_a_network_with_matching_input_weights():
    series = 100 * HENON + 1000
    tuned = pb.tune(series[:1900], units=40, budget=4).best
    for model in (tuned, pb.train(tuned.network, series[:1900])):
        np.testing.assert_allclose(model.forecast(series[:1900], 5), series[1900:1905], atol=1)


@pytest.mark.parametrize("activation", ["tanh", "relu", "identity"])
@pytest.mark.parametrize("name", TRENDS)
def test_a_trend_is_refused(name, activation):
    with pytest.raises(pb.InputError, match="has a trend"):
        pb.train(build_network(1, activation=activation), TRENDS[name])


@pytest.mark.parametrize("name", ["linear", "falling", "raw units"])
def test_a_linear_network_without_clipping_follows_a_trend(name):
    history, future = np.split(TRENDS[name], [1900])
    model = pb.train(build_network(1, activation="identity"), history, clip=False)
    band = model.band(history, 100)
    assert measure_coverage(band, future) > 0.8
    assert np.ptp([band.low, band.high]) < np.ptp(history)


@pytest.mark.parametrize("name", TRENDS)
def test_a_tuned_model_covers_a_trend_or_names_it(name):
    history, future = np.split(TRENDS[name], [1900])
    model = pb.tune(history, units=30, budget=4).best
    band = model.band(history, 100)
    assert measure_coverage(band, future) > 0.8
    if np.isinf(band.high).any():
        assert "has a trend" in str(band)
        with pytest.warns(UserWarning, match="has a trend"):
            model.forecast(history, 5)


@pytest.mark.parametrize("seed", range(8))
def test_stationary_noise_in_any_unit_is_not_refused(seed):
    series = 50 + 20 * np.random.default_rng(seed).normal(size=1200)
    band = pb.train(build_network(1), series[:1000]).band(series[:1000], 200)
    assert measure_coverage(band, series[1000:]) > 0.85


@pytest.mark.parametrize("name", ["shinriki1.txt", "laser.txt", "electrochemical1.txt"])
def test_real_recordings_are_not_refused(data, name):
    series = np.loadtxt(data / name, ndmin=2)[:10_000, 0]
    network = build_network(1, input_scale=0.5 / np.abs(series).max())
    assert pb.train(network, series).error < 0.2
