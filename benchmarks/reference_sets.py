"""Point sets of known correlation dimension, split into development and held-out sets.

The estimator's constants were chosen on `DEVELOPMENT`. `HELD_OUT` measures how they generalise.
Each sampler takes a generator and a point count. Values for Hénon and Lorenz are those of
Grassberger and Procaccia (1983); the rest are exact.
"""

from dataclasses import dataclass
from math import log

import numpy as np
from scipy.signal import lfilter

import pullback as pb

POINT_COUNT = 20_000


@dataclass(frozen=True)
class ReferenceSet:
    name: str
    true_dimension: float
    sampler: object
    tolerance: float | None = 0.015  # the target for the mean relative error
    point_count: int = POINT_COUNT

    def draw_points(self, seed):
        points = self.sampler(np.random.default_rng([seed, *self.name.encode()]), self.point_count)
        return points.reshape(len(points), -1)


def create_orbit_sampler(system):
    return lambda rng, size: pb.trajectory(system, size, rng=rng)


def create_ifs_sampler(corners, ratio, weights=None):
    """Return a sampler of the invariant measure of an iterated function system."""
    corners = np.reshape(corners, (len(corners), -1))

    def sample_points(rng, size):
        depth = int(-28 / log(ratio))
        selected_corners = corners[rng.choice(len(corners), (size, depth), p=weights)]
        return np.einsum("ijk,j->ik", selected_corners, ratio ** np.arange(depth))

    return sample_points


def create_cube_sampler(dimension):
    return lambda rng, size: rng.random((size, dimension))


def create_gaussian_sampler(dimension):
    return lambda rng, size: rng.normal(size=(size, dimension))


def create_sphere_sampler(dimension):
    def sample_points(rng, size):
        points = rng.normal(size=(size, dimension + 1))
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    return sample_points


def create_ball_sampler(dimension):
    return lambda rng, size: create_sphere_sampler(dimension + 1)(rng, size)[:, :dimension]


def embed_angles(angles):
    return np.hstack([np.cos(2 * np.pi * angles), np.sin(2 * np.pi * angles)])


def create_torus_sampler(*frequencies):
    def sample_points(rng, size):
        rates = np.array(frequencies) * rng.uniform(0.5, 1)
        return embed_angles(np.arange(size)[:, None] * rates + rng.random(len(rates)))

    return sample_points


def sample_swiss_roll(rng, size):
    angle = 1.5 * np.pi * (1 + 2 * rng.random(size))
    return np.column_stack([angle * np.cos(angle), 21 * rng.random(size), angle * np.sin(angle)])


def sample_mobius_strip(rng, size):
    angle, offset = 2 * np.pi * rng.random(size), rng.uniform(-0.5, 0.5, size)
    radius = 1 + offset * np.cos(angle / 2)
    return np.column_stack(
        [radius * np.cos(angle), radius * np.sin(angle), offset * np.sin(angle / 2)]
    )


def sample_trefoil(rng, size):
    t = 2 * np.pi * rng.random(size)
    return np.column_stack(
        [np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)]
    )


def create_product_sampler(*samplers):
    return lambda rng, size: np.hstack([sampler(rng, size) for sampler in samplers])


def add_measurement_noise(sampler, noise_fraction):
    def sample_noisy_points(rng, size):
        points = sampler(rng, size)
        return points + noise_fraction * points.std(axis=0) * rng.normal(size=points.shape)

    return sample_noisy_points


def add_quantisation(sampler, bits):
    def sample_quantised_points(rng, size):
        points = sampler(rng, size)
        step = np.ptp(points, axis=0) / (2**bits - 1)
        return np.round(points / step) * step

    return sample_quantised_points


def create_state_sampler(sampler, units, norm, input_scale):
    """Sample the states of a network that contracts fast enough to keep its input's dimension."""

    def sample_states(rng, size):
        u = sampler(rng, size + 200)
        net = pb.ESN.random(units, u.shape[1], norm=norm, input_scale=input_scale, rng=rng)
        return pb.drive(net, u)[200:]

    return sample_states


def sample_cat_map(rng, size):
    return embed_angles(pb.trajectory(pb.catalog.cat_map(), size, rng=rng))


def sample_bernoulli_network(rng, size):
    net = pb.ESN([[0.4]], [[1.0]], activation="identity")
    return pb.drive(net, rng.integers(0, 2, size + 50))[50:]


sample_lorenz, sample_henon = (
    create_orbit_sampler(pb.catalog.lorenz(dt=0.05)),
    create_orbit_sampler(pb.catalog.henon()),
)
sample_cantor = create_ifs_sampler([0, 1], 1 / 3)
sample_sierpinski = create_ifs_sampler([[0, 0], [1, 0], [0.5, 0.75**0.5]], 1 / 2)
sample_carpet = create_ifs_sampler(
    [(i, j) for i in range(3) for j in range(3) if (i, j) != (1, 1)], 1 / 3
)
sample_tetrahedron = create_ifs_sampler([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]], 1 / 2)
GOLDEN_RATIO = (1 + 5**0.5) / 2

DEVELOPMENT = [
    ReferenceSet("Hénon", 1.21, sample_henon),
    ReferenceSet("Lorenz", 2.05, sample_lorenz),
    ReferenceSet("Cantor set", log(2) / log(3), sample_cantor),
    ReferenceSet("Sierpinski triangle", log(3) / log(2), sample_sierpinski),
    ReferenceSet("Quasi-periodic 2-torus", 2, create_torus_sampler(0.05, 0.05 * GOLDEN_RATIO)),
    ReferenceSet("3-cube", 3, create_cube_sampler(3)),
    ReferenceSet("5-cube", 5, create_cube_sampler(5), 0.03),
    ReferenceSet("10-cube", 10, create_cube_sampler(10), 0.06),
    ReferenceSet("7-sphere", 7, create_sphere_sampler(7), 0.03),
    ReferenceSet("Lorenz, 1% noise", 2.05, add_measurement_noise(sample_lorenz, 0.01), 0.03),
    ReferenceSet("Lorenz, 8 bits", 2.05, add_quantisation(sample_lorenz, 8), 0.03),
    ReferenceSet(
        "Lorenz, oversampled",
        2.05,
        create_orbit_sampler(pb.catalog.lorenz(dt=0.002)),
        0.03,
        100_000,
    ),
    ReferenceSet("Network under Lorenz", 2.05, create_state_sampler(sample_lorenz, 30, 0.3, 0.02)),
    ReferenceSet(
        "Sierpinski x square",
        2 + log(3) / log(2),
        create_product_sampler(sample_sierpinski, create_cube_sampler(2)),
        0.03,
    ),
    ReferenceSet("Logistic map", 1, create_orbit_sampler(pb.catalog.logistic())),
    ReferenceSet("Hénon, 2,000 points", 1.21, sample_henon, None, 2000),
    ReferenceSet("Swiss roll", 2, sample_swiss_roll),
    ReferenceSet(
        "Quasi-periodic 3-torus", 3, create_torus_sampler(0.11, 0.11 * 2**0.5, 0.11 * 3**0.5)
    ),
]
HELD_OUT = [
    ReferenceSet(
        "Vicsek fractal",
        log(5) / log(3),
        create_ifs_sampler([(0, 0), (0, 2), (1, 1), (2, 0), (2, 2)], 1 / 3),
    ),
    ReferenceSet("Möbius strip", 2, sample_mobius_strip),
    ReferenceSet("Trefoil knot", 1, sample_trefoil),
    ReferenceSet("4-simplex", 4, lambda rng, size: rng.dirichlet(np.ones(5), size), 0.03),
    ReferenceSet("Cat map in 4-D", 2, sample_cat_map),
    ReferenceSet(
        "Uneven Cantor measure",
        log(0.3**2 + 0.7**2) / log(1 / 3),
        create_ifs_sampler([0, 1], 1 / 3, [0.3, 0.7]),
    ),
    ReferenceSet("Sierpinski carpet", log(8) / log(3), sample_carpet),
    ReferenceSet("Sierpinski tetrahedron", 2, sample_tetrahedron),
    ReferenceSet(
        "Cantor set x interval",
        1 + log(2) / log(3),
        create_product_sampler(sample_cantor, create_cube_sampler(1)),
    ),
    ReferenceSet("3-D Gaussian", 3, create_gaussian_sampler(3)),
    ReferenceSet("6-ball", 6, create_ball_sampler(6), 0.03),
    ReferenceSet(
        "Sierpinski, 1% noise",
        log(3) / log(2),
        add_measurement_noise(sample_sierpinski, 0.01),
        0.03,
    ),
    ReferenceSet("Hénon, 10 bits", 1.21, add_quantisation(sample_henon, 10), 0.03),
    ReferenceSet(
        "Network under the cat map", 2, create_state_sampler(sample_cat_map, 10, 0.3, 0.3)
    ),
    ReferenceSet("Network under a coin", log(2) / log(2.5), sample_bernoulli_network),
    ReferenceSet("2-sphere, 1,000 points", 2, create_sphere_sampler(2), None, 1000),
]


def create_ar_sampler(*coefficients):
    return lambda rng, size: lfilter([1], coefficients, rng.normal(size=size + 2000))[2000:]


def sample_pink_noise(rng, size):
    spectrum = np.fft.rfft(rng.normal(size=size))
    return np.fft.irfft(spectrum / np.sqrt(np.arange(1, len(spectrum) + 1)))


# Each system with its published largest Lyapunov exponent, per unit of time.
SIGNALS = {
    "Lorenz x": (pb.catalog.lorenz(dt=0.01), 0.906),
    "Rössler x": (pb.catalog.rossler(dt=0.1), 0.071),
    "Hénon x": (pb.catalog.henon(), 0.4192),
    "Mackey-Glass": (pb.catalog.mackey_glass(), 0.0055),
    "Logistic map": (pb.catalog.logistic(), log(2)),
}
NOISES = {
    "White noise": create_ar_sampler(1),
    "AR(1) noise": create_ar_sampler(1, -0.95),
    "AR(2) noise": create_ar_sampler(1, -2 * 0.995 * np.cos(0.3), 0.995**2),
    "1/f noise": sample_pink_noise,
    "Random walk": create_ar_sampler(1, -1),
}
