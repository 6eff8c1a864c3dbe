"""Draw the recurrent weight matrix of a reservoir in one of several topologies."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._core.errors import InputError
from ..._core.validation import as_choice, as_positive
from ..._parallel.threads import use_serial_blas
from .spectral_radius import compute_spectral_radius
from .weights import compute_spectral_norm

TOPOLOGIES = ("random", "ring", "delay_line", "orthogonal", "small_world")
DENSITY_TOPOLOGIES = ("random", "small_world")  # those that take a density
SMALL_WORLD_DEGREE, REWIRING_PROBABILITY = 6, 0.1
MAX_DRAWS = 100


def as_density(density: float | None, topology: str, units: int) -> float:
    """Return the fraction of nonzero entries in W."""
    as_choice(topology, "topology", TOPOLOGIES)
    if density is None:
        degree = {"ring": 1, "delay_line": 1, "small_world": SMALL_WORLD_DEGREE}.get(topology)
        return min((degree or units) / units, 1.0)
    if topology not in DENSITY_TOPOLOGIES:
        raise InputError(f"density must be None for topology={topology!r}, got {density!r}")
    return as_positive(density, "density", maximum=1)


def draw_recurrent_weights(
    topology: str, units: int, density: float, scale: float, by_norm: bool, rng: np.random.Generator
) -> Any:
    """Draw W with a 2-norm of `scale` if `by_norm`, and otherwise a spectral radius of `scale`."""
    if topology == "delay_line" and not by_norm:
        raise InputError(f"a delay line's spectral_radius is always 0, got {scale:g}; give norm")
    if topology == "orthogonal":
        from scipy.stats import ortho_group  # Only this topology pays for the slow import.

        with use_serial_blas():
            return scale * ortho_group.rvs(units, random_state=rng)
    if topology not in DENSITY_TOPOLOGIES:
        return scale * _build_chain(units, closed=topology == "ring")
    for _ in range(MAX_DRAWS):
        matrix = (_draw_uniform if topology == "random" else _draw_small_world)(units, density, rng)
        if measured := (compute_spectral_norm if by_norm else compute_spectral_radius)(matrix):
            return matrix * (scale / measured)
    raise InputError(f"density={density:g} leaves {units} units no recurrent loop; increase it")


def _draw_uniform(units: int, density: float, rng: np.random.Generator) -> Any:
    if density == 1:
        return rng.uniform(-1, 1, (units, units))
    indices = rng.choice(units * units, round(density * units * units), replace=False)
    entries = rng.uniform(-1, 1, len(indices))
    return sparse.csr_array((entries, np.divmod(indices, units)), shape=(units, units))


def _build_chain(units: int, *, closed: bool) -> Any:
    """Connect each unit to the next with weight 1 (Rodan and Tino 2011)."""
    sources = np.arange(units if closed else units - 1)
    edges = ((sources + 1) % units, sources)
    return sparse.csr_array((np.ones(len(sources)), edges), shape=(units, units))


def _draw_small_world(units: int, density: float, rng: np.random.Generator) -> Any:
    """Draw a ring lattice with a few edges rewired at random (Watts and Strogatz 1998)."""
    if units < 3:
        raise InputError(f"units must be at least 3 for topology='small_world', got {units}")
    half_degree = int(np.clip(round(density * units / 2), 1, (units - 1) // 2))
    offsets = np.tile(np.r_[-half_degree:0, 1 : half_degree + 1], (units, 1))
    distant_count = units - 1 - 2 * half_degree
    for row, rewired in zip(offsets, rng.random(offsets.shape) < REWIRING_PROBABILITY, strict=True):
        if len(edges := np.flatnonzero(rewired)[:distant_count]):
            row[edges] = half_degree + 1 + rng.choice(distant_count, len(edges), replace=False)
    targets = np.repeat(np.arange(units), 2 * half_degree)
    indices = (targets, (targets + offsets.ravel()) % units)
    return sparse.csr_array((rng.uniform(-1, 1, offsets.size), indices), shape=(units, units))
