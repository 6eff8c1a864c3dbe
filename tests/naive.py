"""Slow reference implementations. They share no code with the package."""

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import expit

ACTIVATIONS = {
    "tanh": np.tanh,
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": expit,
}


def drive_esn(net, u, x):
    states = []
    for row in u:
        preactivation = net.W @ x + net.W_in @ row + net.bias
        if net.W_fb is not None:
            preactivation = preactivation + net.W_fb @ ACTIVATIONS[net.output_activation](
                net.W_out @ x
            )
        x = (1 - net.leak) * x + net.leak * ACTIVATIONS[net.activation](preactivation)
        states.append(x)
    return np.array(states)


def compute_tanh_exponents(net, u, skip):
    """Conditional exponents of a tanh network without feedback, by Householder QR."""
    x, frame, logs = np.zeros(net.states), np.eye(net.states), []
    for row in u:
        preactivation = net.W @ x + net.W_in @ row + net.bias
        x = (1 - net.leak) * x + net.leak * np.tanh(preactivation)
        image = (1 - net.leak) * frame + net.leak / np.cosh(preactivation)[:, None] ** 2 * (
            net.W @ frame
        )
        frame, r_factor = np.linalg.qr(image)
        logs.append(np.log(np.abs(np.diag(r_factor))))
    return np.sort(np.mean(logs[skip:], axis=0))[::-1]


def count_pairs(points, radii, theiler=0, metric="euclidean"):
    i, j = np.triu_indices(len(points), 1)
    distances = pdist(points, metric)[j - i > theiler]
    return np.array([np.count_nonzero(distances <= radius) for radius in radii])
