"""The model families that `tune` can search: each is a search space and a model builder.

To add one, subclass `ModelFamily` and add the class to `FAMILIES`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from ..._core.results import Result
from ..._core.validation import Floats
from ..._parallel.threads import map_parallel
from ..._systems.base import System
from ..._systems.networks.esn import ESN
from ..._systems.networks.input_standardisation import InputStandardisation
from ..models.feature_maps import IDENTITY, FeatureMap
from ..scaled_series import ScaledSeries

AXIS_COUNT = 5  # of the ESN's search space; the constants that follow are also the ESN's
MAX_RADIUS, INPUT_SCALE_RANGE, MAX_BIAS = 1.5, (0.02, 2.0), 2.0
MIN_LEAK_PER_DELAY = 0.6
NOISE_RANGE = (0.1, 2.5)  # times the initial trials' one-step error
NOISELESS_FRACTION = 0.15  # of the noise axis
IN_DEGREE = 10  # A denser matrix is slower, and forecasts no better.
DRAW_COUNT = 4  # Trials share weight matrices, because scaling one needs its eigenvalues.
# The first has no memory, which suits a fully observed state.
INITIAL_POINTS = np.array([[0.0, 0.5, 0.5, 1.0, 0.0], [0.45, 0.5, 0.5, 0.8, 0.0]])


class ModelFamily[Settings](ABC):
    """Maps the unit hypercube to hyperparameters, and hyperparameters to untrained models.

    `Settings` is a frozen dataclass derived from `Result`. Its field `noise` is the training noise,
    in standard deviations of the inputs.
    """

    initial_points: Floats  # shape (trials, axes); tried first, to measure the data's noise level

    @abstractmethod
    def decode_point(self, point: Floats, number: int, error: float) -> Settings:
        """Return the settings of trial `number`, given the initial trials' one-step `error`."""

    @abstractmethod
    def build_network(self, settings: Settings) -> System:
        """Return the driven system, which takes the series in its own units."""

    def build_feature_map(self, settings: Settings) -> FeatureMap:
        return IDENTITY

    def estimate_retention(self, settings: Settings) -> float:
        """Estimate the fraction of the state that one step retains. Ties go to the lowest."""
        return 0.0

    def build_recipe(self, settings: Settings) -> dict[str, Any]:
        """Return the arguments from which a user can rebuild the network."""
        return {name: value for name, value in vars(settings).items() if name != "noise"}


@dataclass(frozen=True, repr=False)
class ESNSettings(Result):
    """The training `noise`, and the arguments of `ESN.random` for the standardised series."""

    spectral_radius: float
    input_scale: float
    bias_scale: float
    leak: float
    noise: float
    rng: int

    def __str__(self) -> str:
        return (
            f"spectral radius {self.spectral_radius:g}, input scale {self.input_scale:g}, bias "
            f"{self.bias_scale:g}, leak {self.leak:g}, training noise {self.noise:g}"
        )


class ESNFamily(ModelFamily[ESNSettings]):
    """Sparse tanh echo state networks. The range of the leak scales with the series' `delay`."""

    initial_points = INITIAL_POINTS

    def __init__(self, series: ScaledSeries, delay: int, units: int, rng: Generator) -> None:
        self._min_leak, channels = min(MIN_LEAK_PER_DELAY / delay, 0.3), series.active_channels
        density = min(IN_DEGREE / units, 1.0)
        self._shape: dict[str, Any] = {"units": units, "inputs": len(channels), "density": density}
        self._seeds = seeds = rng.integers(2**31, size=DRAW_COUNT).tolist()
        self._draws = dict(zip(seeds, map_parallel(self._draw_network, seeds), strict=True))
        moments = series.values[:, channels].mean(axis=0), series.scales[channels]
        self._standardisation = InputStandardisation(series.values.shape[1], channels, *moments)

    def _draw_network(self, seed: int) -> ESN:
        return ESN.random(**self._shape, spectral_radius=1.0, bias_scale=1.0, rng=seed)

    def decode_point(self, point: Floats, number: int, error: float) -> ESNSettings:
        radius, scale, bias, leak, noise = point.tolist()
        noise_fraction = (noise - NOISELESS_FRACTION) / (1 - NOISELESS_FRACTION)
        radius, bias = MAX_RADIUS * radius**2, MAX_BIAS * bias
        scale = interpolate_log(*INPUT_SCALE_RANGE, scale) / self._shape["inputs"] ** 0.5
        leak = interpolate_log(self._min_leak, 1.0, min(1.25 * leak, 1.0))
        noise = min(error * interpolate_log(*NOISE_RANGE, noise_fraction), 0.5)
        values = radius, scale, bias, leak, noise * (noise_fraction >= 0)
        radius, scale, bias, leak, noise = (float(f"{value:.3g}") for value in values)
        return ESNSettings(radius, scale, bias, leak, noise, self._seeds[number % DRAW_COUNT])

    def build_network(self, settings: ESNSettings) -> ESN:
        draw = self._draws[settings.rng]
        W, W_in = settings.spectral_radius * draw.W, settings.input_scale * draw.W_in
        bias = settings.bias_scale * draw.bias
        return self._standardisation.build_network(W, W_in, bias, settings.leak)

    def estimate_retention(self, settings: ESNSettings) -> float:
        return 1 - settings.leak * (1 - settings.spectral_radius)

    def build_recipe(self, settings: ESNSettings) -> dict[str, Any]:
        return self._shape | super().build_recipe(settings)


def interpolate_log(low: float, high: float, fraction: float) -> float:
    """Return the value at `fraction` of the way from `low` to `high` on a logarithmic scale."""
    return float(low * (high / low) ** fraction)


# Takes the training series, its embedding delay, the model size and a generator.
type FamilyFactory = Callable[[ScaledSeries, int, int, Generator], ModelFamily[Any]]

FAMILIES: dict[str, FamilyFactory] = {"esn": ESNFamily}
