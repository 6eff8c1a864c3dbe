"""Signals and sets that several test files use."""

from functools import cache

import numpy as np
from scipy.signal import lfilter

import pullback as pb


@cache
def simulate_orbit(name, steps=20_000, seed=0, **settings):
    states = pb.trajectory(getattr(pb.catalog, name)(**settings), steps, rng=seed)
    states.flags.writeable = False
    return states


def simulate_autoregression(rng, steps, *coefficients):
    return lfilter([1], [1, *(-c for c in coefficients)], rng.normal(size=steps + 2000))[2000:]


def generate_pink_noise(rng, steps):
    spectrum = np.fft.rfft(rng.normal(size=steps))
    return np.fft.irfft(spectrum / np.sqrt(np.arange(1, len(spectrum) + 1)))


def sample_cantor_set(rng, size):
    return (2 * rng.integers(0, 2, (size, 34)) / 3.0 ** np.arange(1, 35)).sum(axis=1)


def sample_sierpinski_triangle(rng, size):
    corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    return (corners[rng.integers(0, 3, (size, 40))] / 2.0 ** np.arange(1, 41)[:, None]).sum(axis=1)


def sample_sphere(rng, size, dimension):
    points = rng.normal(size=(size, dimension + 1))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def step_henon(x, u):
    return np.array([1 - 1.4 * x[0] ** 2 + x[1], 0.3 * x[0]])


def make_linear_esn(W, W_in=None):
    W = np.atleast_2d(W)
    return pb.ESN(W, np.ones(len(W)) if W_in is None else W_in, activation="identity")


BISTABLE = pb.ESN([[2.0]], [[1.0]])  # x <- tanh(2 x + u)
