"""End-to-end analyses that have no peer, at small, typical and tenfold sizes."""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from timing import Timing, compare_with_peers, measure_peak_memory
from workloads import build_network, describe_network, select_cases, simulate_lorenz

import pullback as pb


def run_benchmarks(size_divisor):
    for group in (
        generate_diagnosis_cases,
        generate_model_cases,
        generate_tuning_cases,
        generate_sequence_cases,
    ):
        for label, call in group(size_divisor):
            yield compare_with_peers(label, call, {})
    yield from benchmark_reports(size_divisor)


def generate_diagnosis_cases(size_divisor):
    u = simulate_lorenz(20_000)
    for units, density in select_cases([(13, 1), (101, 0.1), (1009, 0.01)], size_divisor):
        yield (
            f"`diagnose`: {describe_network(units, density)}",
            partial(pb.diagnose, u, build_network(units, density)),
        )
    wide = np.tanh(u @ np.random.default_rng(0).normal(size=(3, 41)) / 50).astype(np.float32)
    yield (
        "`diagnose`, with its scan: 41 float32 channels",
        partial(pb.diagnose, wide[: 20_000 // size_divisor]),
    )


def generate_model_cases(size_divisor):
    u = simulate_lorenz(10_000)
    for units in select_cases([13, 61, 601], size_divisor):
        net, name = build_network(units, min(10 / units, 1), spectral_radius=0.3), f"{units} units"
        model, predictor = pb.train(net, u), pb.train(net, u, targets=u**2, ridge=1e-6)
        yield f'`train`, ridge="auto": {name}, 10,000 steps', partial(pb.train, net, u)
        yield f"`train` to targets: {name}, 10,000 steps", partial(pb.train, net, u, targets=u**2)
        yield f"`Predictor.predict`: {name}, 10,000 steps", partial(predictor.predict, u)
        yield f"`Forecaster.band`: {name}, 1,000 steps", partial(model.band, u, 1000)
        spectrum = partial(model.lyapunov_spectrum, steps=10_000)
        yield f"`Forecaster.lyapunov_spectrum`: {name}, 10,000 steps", spectrum


def generate_tuning_cases(size_divisor):
    """`benchmarks/commands.py` varies the row count."""
    series = pb.trajectory(pb.catalog.henon(), 3000, rng=0)
    for units in select_cases([13, 41, 401], size_divisor):
        search = partial(pb.tune, series, units=units, budget=6)
        yield f"`tune`: {units} units, 6 candidates, 3,000 rows", search


def generate_sequence_cases(size_divisor):
    henon, net = pb.trajectory(pb.catalog.henon(), 100_100, rng=0), build_network(13, 1)
    for count in select_cases([1000, 10_000, 100_000], size_divisor):
        draw_sequences = partial(pb.Sequences.random, count, symbols=[0, 1], rng=0)
        extract_orbits = partial(pb.Sequences.orbits, henon, count, past=20, future=20)
        yield f"`Sequences.random`: {count:,}", draw_sequences
        yield f"`Sequences.orbits`: {count:,}", extract_orbits
        yield (
            f"`Sequences.distance`: {count:,} pairs",
            partial(extract_orbits().distance, extract_orbits().shift()),
        )
        yield f"`Sequences.dimension`: {count:,} orbits", partial(extract_orbits().dimension, 0.1)
        draw_periodic = partial(pb.Sequences.of_period, count // 50, 7, 3, rng=0)
        periods = draw_periodic()
        yield f"`Sequences.of_period`: {len(periods):,}", draw_periodic
        solve = partial(pb.periodic_response, net, periods)
        yield f"`periodic_response`: {len(periods):,} sequences of period 7, 13 units", solve


def benchmark_reports(size_divisor):
    """`sweeps.py` times a sweep's report, and `commands.py` the full set of experiments."""
    henon = partial(pb.trajectory, pb.catalog.henon(), rng=0)
    with tempfile.TemporaryDirectory() as directory:
        write = partial(pb.write_report, path=Path(directory, "report.html"))
        for count in select_cases([2000, 20_000, 200_000], size_divisor):
            diagnosis = pb.diagnose(henon(count), build_network(13, 1, 2))
            yield benchmark_report(
                f"`write_report`: a diagnosis of {count:,} rows", partial(write, diagnosis)
            )
        tuning = pb.tune(henon(2000), units=13, budget=2)
        yield benchmark_report("`write_report`: a tuning of 2,000 rows", partial(write, tuning))
        yield compare_with_peers(
            "`reproduce`: inflation, quick", partial(pb.reproduce, "inflation", quick=True), {}
        )
        for experiment in select_cases(["inflation", "genericity", "figure1"], size_divisor):
            write = partial(
                pb.write_reproduction,
                pb.reproduce(experiment, quick=True),
                Path(directory, experiment),
            )
            yield benchmark_report(f"`write_reproduction`: {experiment}, quick", write)


def benchmark_report(label, write):
    """Reports are slow and have low variance: time one call, after the one that measures memory."""
    peak_bytes = measure_peak_memory(write)
    return Timing(label, timeit.timeit(write, number=1), {}, None, True, peak_bytes=peak_bytes)
