"""Build the network of a grid point. A new model family adds a `NetworkBuilder` here."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from .._core.errors import InputError
from .._core.validation import as_count, as_positive
from .grid import Grid, GridPoint, check_choice
from .signatures import check_call, find_injected_names, get_defaults, get_function_name

# Contracting under a standardised input. The other defaults are those of `ESN.random`.
ESN_DEFAULTS = {"units": 32, "spectral_radius": 0.45, "input_scale": 0.2, "bias_scale": 0.3}


class NetworkBuilder(Protocol):
    """All that a sweep knows about a family of networks. Instances are pickled for the workers."""

    description: str  # recorded in the provenance
    identity: Any  # Its fingerprint is part of every stored key.
    standardises_input: bool
    is_seeded: bool  # whether the grid point's seed affects the network

    def resolve_defaults(self, grid: Grid) -> dict[str, Any]:
        """Validate the parameters of `grid`, and return the default of every parameter."""

    def build_network(self, point: GridPoint, channel_count: int) -> Any:
        """One seed gives the same random draws at all parameter values, so curves are paired."""


def select_builder(network: Any) -> NetworkBuilder:
    """Return the builder for the `network` argument of `sweep`."""
    if network is not None and not callable(network):
        raise InputError(f"network must be a function that returns a network, got {network!r}")
    return EsnBuilder() if network is None else FactoryBuilder(network)


class FactoryBuilder:
    """Calls the user's factory, whose network receives the input unchanged."""

    standardises_input = False

    def __init__(self, factory: Callable[..., Any]) -> None:
        self.identity = self._factory = factory
        self.description = get_function_name(factory)
        self._injected_names = find_injected_names(factory)
        self.is_seeded = "rng" in self._injected_names or "seed" in self._injected_names

    def resolve_defaults(self, grid: Grid) -> dict[str, Any]:
        keywords = grid.get_point(0).parameters | dict.fromkeys(self._injected_names)
        check_call(self._factory, "the network", **keywords)
        return get_defaults(self._factory)

    def build_network(self, point: GridPoint, channel_count: int) -> Any:
        rng = np.random.default_rng(point.seed) if "rng" in self._injected_names else None
        values = {"inputs": channel_count, "rng": rng, "seed": point.seed}
        injected = {name: values[name] for name in self._injected_names}
        return self._factory(**point.parameters, **injected)


class EsnBuilder:
    """Draws a random echo state network."""

    description = "ESN.random, on the standardised input"
    identity: Any = None
    standardises_input = is_seeded = True

    def resolve_defaults(self, grid: Grid) -> dict[str, Any]:
        from .._systems.networks.esn import ESN

        defaults = get_defaults(ESN.random) | ESN_DEFAULTS
        axes = {name: [value] for name, value in grid.fixed.items()} | grid.vary | grid.sample
        for name in axes:
            check_choice(name, defaults, "a parameter of the network")
        if "norm" in axes and "spectral_radius" in axes:
            raise InputError("give either spectral_radius or norm, not both: each scales W")
        for name, axis in axes.items():
            is_continuous = name != "units" and not isinstance(axis[0], str | None)
            for value in {min(axis), max(axis)} if is_continuous else set(axis):
                self._check_value(name, value)
        return defaults | ({"spectral_radius": None} if "norm" in axes else {})

    def build_network(self, point: GridPoint, channel_count: int) -> Any:
        from .._systems.networks.esn import ESN

        return ESN.random(inputs=channel_count, rng=point.seed, **point.parameters)

    def _check_value(self, name: str, value: Any) -> None:
        """Values that are invalid only in combination fail later, in their own jobs."""
        from .._systems.networks.weights import MAX_UNITS

        if name == "units":
            as_count(value, name, maximum=MAX_UNITS)
        elif name == "density" and value is not None:
            as_positive(value, name, maximum=1)
        else:
            scaling = {} if name == "spectral_radius" else {"norm": 1}
            self.build_network(GridPoint("", {"units": 8, **scaling, name: value}, 0), 1)
