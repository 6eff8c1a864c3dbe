"""Training and forecasting, compared with ReservoirPy."""

import numpy as np
from reservoirpy.nodes import Reservoir, Ridge
from timing import compare_with_peers

import pullback as pb

RIDGE, WASHOUT = 1e-4, 200


def fit_reservoirpy(network, series):
    reservoir = Reservoir(W=network.W, Win=network.W_in, bias=network.bias.copy())
    return (reservoir >> Ridge(ridge=RIDGE)).fit(series[:-1], series[1:], warmup=WASHOUT)


def run_closed_loop(model, first_output, steps):
    outputs = [first_output]
    for _ in range(steps - 1):
        outputs.append(model(outputs[-1]))
    return np.array(outputs)


def benchmark_training(units, series, steps, targets, density=0.1):
    settings = {"spectral_radius": 0.5, "input_scale": 0.3, "bias_scale": 1, "density": density}
    network = pb.ESN.random(units, series.shape[1], **settings, rng=0)

    def train_forecaster():
        return pb.train(network, series, ridge=RIDGE, washout=WASHOUT, clip=False)

    probe_states = pb.drive(network, series[:500])[-100:]
    yield compare_with_peers(
        f"`train` at a given ridge: {units:,} units, density {density:.0%}, {len(series):,} steps",
        lambda: train_forecaster().readout(probe_states),
        {"ReservoirPy": lambda: fit_reservoirpy(network, series).nodes[1].run(probe_states)},
        tolerance=1e-5,
        target=targets[0],
    )
    model, peer_model, history = (
        train_forecaster(),
        fit_reservoirpy(network, series),
        series[:WASHOUT],
    )
    yield compare_with_peers(
        f"`forecast`, a step: {units:,} units, density {density:.0%}",
        lambda: model.forecast(history, steps)[:20],
        {
            "ReservoirPy": lambda: run_closed_loop(peer_model, peer_model.run(history)[-1], steps)[
                :20
            ]
        },
        tolerance=1e-3,
        target=targets[1],
        step_count=steps,
    )


def run_benchmarks(size_divisor):
    series = pb.trajectory(pb.catalog.lorenz(dt=0.02), 200_000 // size_divisor, rng=0)
    series = (series - series.mean(axis=0)) / series.std(axis=0)
    typical, steps = series[: len(series) // 10], 10_000 // size_divisor
    yield from benchmark_training(47, series[:2000], steps, (2, 2))
    yield from benchmark_training(300, typical, steps, (2, 8))
    yield from benchmark_training(300, typical, steps, (2, 8), 10 / 300)  # as `tune` builds them
    yield from benchmark_training(300, series, steps, (2, 8))
    yield from benchmark_training(1001 // size_divisor, typical, steps, (2, 2))
