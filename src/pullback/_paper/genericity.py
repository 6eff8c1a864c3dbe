"""Theorems 3.8 and 3.9: the weights that give full rank are dense and open."""

from collections.abc import Iterator

import numpy as np

from .._core.progress import track_progress
from .._core.validation import Floats
from .._dynamics.controllability import Controllability, controllability
from .._systems.networks.esn import ESN
from .rows import Row

UNITS, NORM, INPUT = 12, 0.9, 0.5
PERTURBATIONS = (0.0, 1e-16, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2)
SIZES = (5, 10, 20, 30, 50, 75, 100)
DRAWS, QUICK_DRAWS = 200, 10


def compute_genericity(seed: int, quick: bool) -> list[Row]:
    """Return a row for each perturbation of the special weights, then for each random size."""
    rng = np.random.default_rng(seed)
    rows = []
    for name, W, W_in in _generate_special_weights(rng):
        delta = ESN.random(UNITS, 1, norm=1, rng=rng)
        for size in PERTURBATIONS:
            net = ESN(W + size * delta.W, W_in + size * delta.W_in / np.linalg.norm(delta.W_in))
            rows.append(_compute_row(name, size, [net]))
    for units in track_progress(SIZES, "Theorems 3.8 and 3.9", len(SIZES)):
        draws = range(QUICK_DRAWS if quick else DRAWS)
        nets = [ESN.random(units, 1, norm=NORM, rng=rng) for _ in draws]
        rows.append(_compute_row("random", None, nets))
    return rows


def _generate_special_weights(rng: np.random.Generator) -> Iterator[tuple[str, Floats, Floats]]:
    """Yield (name, W, W_in) for three rank-deficient networks and one generic network."""
    yield "identical units", 0.5 * np.eye(UNITS), np.ones((UNITS, 1))
    half = ESN.random(UNITS // 2, 1, norm=NORM, rng=rng)
    yield "two copies", np.kron(np.eye(2), half.W), np.vstack([half.W_in, half.W_in])
    full = ESN.random(UNITS, 1, norm=NORM, rng=rng)
    reachable = np.arange(UNITS)[:, None] < 3 * UNITS // 4
    yield "three units cut off", full.W * (reachable | ~reachable.T), full.W_in * reachable
    yield "generic", full.W, full.W_in


def _compute_row(weights: str, perturbation: float | None, nets: list[ESN]) -> Row:
    results = [controllability(net, INPUT) for net in nets]
    kalman_ranks = list(map(_compute_kalman_rank, nets, results, strict=True))
    return {
        "weights": weights,
        "units": nets[0].states,
        "perturbation": perturbation,
        "draws": len(nets),
        "full_rank": sum(bool(result.controllable) for result in results),
        "undecided": sum(not result.decided for result in results),
        "least_rank": min(result.rank or 0 for result in results),
        "least_margin": min(result.margin or 0 for result in results),
        "median_kalman_rank": float(np.median(kalman_ranks)),
    }


def _compute_kalman_rank(net: ESN, result: Controllability) -> int:
    """Return the numerical rank of the explicitly formed controllability matrix (eq. 20)."""
    assert result.state is not None
    u = np.array([[INPUT]])
    A = net.linearise(result.state, u)[1].dense()[0]
    blocks = [net.input_jacobians(result.state, u)[0]]
    while len(blocks) < net.states:
        blocks.append(A @ blocks[-1])
    return int(np.linalg.matrix_rank(np.hstack(blocks)))
