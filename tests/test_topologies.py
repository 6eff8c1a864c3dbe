import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

import pullback as pb


def draw_network(topology, units=200, **settings):
    return pb.ESN.random(units, 1, topology=topology, **{"rng": 0} | settings)


@pytest.mark.parametrize("topology", ["ring", "orthogonal"])
@pytest.mark.parametrize("units", [1, 40, 600])
def test_every_eigenvalue_lies_on_the_circle(topology, units):
    network = draw_network(topology, units, spectral_radius=0.8)
    product = network.W.T @ network.W - 0.64 * np.eye(units)
    assert np.abs(product).max() < 1e-13
    assert (network.spectral_radius, network.norm) == pytest.approx((0.8, 0.8))


def test_a_ring_and_a_delay_line_shift_the_state():
    x = np.arange(1.0, 6)
    assert (draw_network("ring", 5, norm=2).W @ x).tolist() == [10, 2, 4, 6, 8]
    line = draw_network("delay_line", 5, norm=2)
    assert (line.W @ x).tolist() == [0, 2, 4, 6, 8]
    assert line.spectral_radius == 0


def test_a_small_world_is_clustered_and_has_short_paths():
    network = draw_network("small_world", 400, spectral_radius=0.9)
    adjacency = (network.W.toarray() != 0).astype(float)
    assert set(adjacency.sum(axis=1)) == {6}
    assert not adjacency.trace()
    assert np.abs(np.linalg.eigvals(network.W.toarray())).max() == pytest.approx(0.9)
    assert ((adjacency @ adjacency.T) * adjacency).sum() / (400 * 6 * 5) > 0.35  # 0.015 if random
    assert shortest_path(adjacency).mean() < 8  # 34 on the ring lattice
    assert draw_network("small_world", norm=1, density=0.1).W.nnz == 200 * 20


def test_the_topology_does_not_change_the_input_weights():
    np.testing.assert_array_equal(
        draw_network("ring", norm=1).W_in, draw_network("random", norm=1).W_in
    )


@pytest.mark.parametrize(
    ("topology", "settings", "message"),
    [
        ("delay_line", {"spectral_radius": 0.9}, "give norm"),
        ("ring", {"norm": 1, "density": 0.1}, "density must be None"),
        ("small_world", {"norm": 1, "units": 2}, "at least 3"),
        ("star", {"norm": 1}, "topology must be one of"),
    ],
)
def test_invalid_settings_raise_input_error(topology, settings, message):
    with pytest.raises(pb.InputError, match=message):
        draw_network(topology, **settings)


ILL_CONDITIONED = {
    "dense": lambda W: W,
    "sparse": lambda W: sparse.csr_array(W * (W.T > 1.9)),
    "huge": lambda W: W * 1e170,
    "tiny": lambda W: W * 1e-170,
    "positive": np.abs,
    "symmetric": lambda W: W + W.T,
    "antisymmetric": lambda W: W - W.T,
    "triangular": np.triu,
    "nilpotent": lambda W: np.triu(W, 1),
    "rank one": lambda W: np.outer(W[0], W[1]),
    "bipartite": lambda W: np.kron([[0, 1], [1, 0]], W),
    "weighted ring": lambda W: np.roll(np.diag(1 + W[0] / 9), 1, axis=0),
    "near tie": lambda W: W * np.r_[1, 1e-7 - 1, 1 - 1e-5, np.tanh(W[0, 3:])] @ np.linalg.inv(W),
    "near identity": lambda W: np.eye(len(W)) + 1e-3 * W,
    "zero": lambda W: 0 * W,
}


@pytest.mark.parametrize("kind", ILL_CONDITIONED)
def test_the_spectral_radius_matches_lapack(kind):
    for units in (121, 137, 170):
        W = ILL_CONDITIONED[kind](np.random.default_rng(units).normal(size=(units, units)))
        expected = np.abs(np.linalg.eigvals(sparse.csr_array(W).toarray())).max()
        actual = pb.ESN(W, np.ones(W.shape[0])).spectral_radius
        assert actual == pytest.approx(expected, rel=1e-10, abs=0)


def test_the_spectral_radius_with_eigenvalues_clustered_near_one():
    rng, units = np.random.default_rng(11), 1000
    weights, sources = rng.uniform(-1, 1, 6 * units), rng.integers(units, size=6 * units)
    adjacency = sparse.csr_array(
        (weights, (np.arange(units).repeat(6), sources)), shape=(units, units)
    )
    W = 0.99 * np.eye(units) + 0.01 * adjacency.toarray()
    expected = np.abs(np.linalg.eigvals(W)).max()
    assert pb.ESN(W, np.ones(units)).spectral_radius == pytest.approx(expected, rel=1e-9)
