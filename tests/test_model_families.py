"""The architecture page's recipe for a model family, with polynomial features of the last row."""

from dataclasses import dataclass

import numpy as np
import pytest

import pullback as pb
from pullback._core.results import Result
from pullback._forecasting.driven_states import measure_memory
from pullback._forecasting.models.feature_maps import FeatureMap
from pullback._forecasting.scaled_series import ScaledSeries
from pullback._forecasting.training.cross_validation import Fit, Task
from pullback._forecasting.training.multistep_loss import add_multistep_loss
from pullback._forecasting.tuning.model_families import FAMILIES, ModelFamily, interpolate_log

HENON = pb.trajectory(pb.catalog.henon(), 2020, rng=0)


class QuadraticFeatures(FeatureMap):
    def count_features(self, state_count):
        return 2 * state_count

    def compute_features(self, states):
        return np.concatenate([states, states**2], axis=-1)

    def compute_jacobians(self, weights, states):
        linear, quadratic = np.hsplit(weights, 2)
        return linear + 2 * quadratic * states[:, None]


@dataclass(frozen=True)
class QuadraticSettings(Result):
    input_scale: float
    noise: float = 0.0


class QuadraticFamily(ModelFamily):
    initial_points = np.array([[0.5]])

    def __init__(self, series, delay, units, rng):
        self.identity = np.eye(series.values.shape[1])

    def decode_point(self, point, number, error):
        return QuadraticSettings(interpolate_log(0.5, 2, point[0]))

    def build_network(self, settings):
        W_in = settings.input_scale * self.identity
        return pb.ESN(0 * self.identity, W_in, activation="identity")

    def build_feature_map(self, settings):
        return QuadraticFeatures()


def tune_quadratic(series, budget):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(FAMILIES, "quadratic", QuadraticFamily)
        return pb.tune(series, family="quadratic", budget=budget)


@pytest.fixture(scope="module")
def result():
    return tune_quadratic(HENON[:2000], 4)


def test_every_trial_comes_from_the_registered_search_space(result):
    assert [type(trial.settings) for trial in result.trials] == [QuadraticSettings] * 4


def test_the_readout_recovers_the_coefficients_of_the_henon_map(result):
    scale = result.recipe["input_scale"]
    weights = result.best.readout.W_out * [scale, scale, scale**2, scale**2]
    np.testing.assert_allclose(weights, [[0, 1, -1.4, 0], [0.3, 0, 0, 0]], atol=1e-3)


def test_the_forecast_uses_the_feature_map(result):
    np.testing.assert_allclose(result.best.forecast(HENON[:2000], 5), HENON[2000:2005], atol=0.01)


def test_the_verdicts_are_those_of_an_accurate_model(result):
    assert (result.forecast.verdict, result.climate.verdict) == ("better", "holds")


def test_the_spectrum_uses_the_feature_maps_jacobians(result):
    np.testing.assert_allclose(result.spectrum.exponents, [0.4192, -1.6232], rtol=0.03)


def test_the_result_serialises_the_familys_settings(result):
    assert result.to_dict()["trials"][0]["settings"] == {"input_scale": 1.0, "noise": 0.0}


def test_the_multistep_loss_reduces_the_attenuation_of_the_quadratic_coefficient():
    values = pb.trajectory(pb.catalog.logistic(r=3.6), 2000, rng=0)
    series = ScaledSeries(values + 0.01 * np.random.default_rng(0).normal(size=values.shape))
    network = pb.ESN([[0.0]], [[1.0]], activation="identity")
    task = Task(series, series.values, feature_map=QuadraticFeatures())
    fit = Fit(network, task, measure_memory(network, series), np.random.default_rng(0))
    one_step_error, multistep_error = (
        abs(variant.solve_readout(0).W_out[0, 1] + 3.6)
        for variant in (fit, add_multistep_loss(fit, fit, 0, 8))
    )
    assert multistep_error < one_step_error
