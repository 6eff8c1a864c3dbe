"""The networks and the input signal that the benchmarks share."""

from functools import cache

import pullback as pb


@cache
def build_network(units, density, inputs=3, spectral_radius=0.9):
    settings = {"input_scale": 0.02, "bias_scale": 0.1, "density": density, "rng": 0}
    return pb.ESN.random(units, inputs, spectral_radius=spectral_radius, **settings)


def simulate_lorenz(steps):
    return pb.trajectory(pb.catalog.lorenz(), steps, rng=0)


def describe_network(units, density):
    return f"{units:,} units, {'dense' if density == 1 else f'density {density:.0%}'}"


def select_cases(cases, size_divisor):
    """Return all `cases`, or only the first in a quick run."""
    return cases if size_divisor == 1 else cases[:1]
