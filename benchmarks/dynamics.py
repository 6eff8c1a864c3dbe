"""Simulation and analysis of systems, at small, typical and tenfold sizes."""

import tempfile
from functools import partial
from pathlib import Path

import drive_roofline
import dynamics_peers as peers
import numba
import numpy as np
from timing import compare_with_peers
from workloads import build_network, describe_network, select_cases, simulate_lorenz

import pullback as pb

STEPS = 20_000
SIZES = ((13, 1), (101, 0.1), (1009, 0.01))  # units and density; no multiple of the SIMD width


def run_benchmarks(size_divisor):
    for group in (
        benchmark_drive,
        benchmark_batches,
        drive_roofline.run_benchmarks,
        benchmark_exponents,
        benchmark_flows,
        benchmark_construction,
        benchmark_analyses,
    ):
        yield from group(size_divisor)


def benchmark_drive(size_divisor):
    u = simulate_lorenz(STEPS // size_divisor)
    channels = np.random.default_rng(0).normal(size=(41, len(u))).astype(np.float32).T
    cases = [
        (300, 0.1, u, "", 3),
        (30, 1, u, "", 2),
        (2000, 0.01, u, "", 4),
        (7, 1, u[:500], ", 500 steps", 2),
        (333, 1, u[:2000], ", 2,000 steps", 2),
        (101, 0.1, channels, ", 41 strided float32 channels", 2),
        (101, 0.1, simulate_lorenz(10 * STEPS // size_divisor), ", ten times as long", 2),
    ]
    for units, density, series, suffix, target in select_cases(cases, size_divisor):
        net = build_network(units, density, series.shape[1])
        yield compare_with_peers(
            f"`drive`, a step: {describe_network(units, density)}{suffix}",
            partial(pb.drive, net, series),
            peers.create_drive_peers(net, series.astype(float)),
            tolerance=1e-12,
            target=target,
            step_count=len(series),
        )


def benchmark_batches(size_divisor):
    rng, u = np.random.default_rng(0), simulate_lorenz(200 // size_divisor)
    cases = [(300, 0.1, 256), (300, 1, 256), (30, 1, 256), (2000, 0.01, 256), (101, 1, 13)]
    for units, density, count in select_cases(cases, size_divisor):
        net, initial_states = build_network(units, density), rng.uniform(-1, 1, (count, units))
        series = u[: 40_000 // units]
        yield compare_with_peers(
            f"`drive`, a step of {count} states: {describe_network(units, density)}",
            partial(pb.drive, net, series, x0=initial_states),
            peers.create_batch_peers(net, series, initial_states),
            tolerance=1e-12,
            target=2,
            step_count=len(series),
        )
    series_batch = simulate_lorenz(101 * len(u)).reshape(101, -1, 3)
    for units, density in select_cases([(101, 0.1), (13, 1), (333, 1)], size_divisor):
        yield compare_with_peers(
            f"`drive`, a step of 101 series: {describe_network(units, density)}",
            partial(pb.drive, build_network(units, density), series_batch),
            peers.create_drive_peers(build_network(units, density), series_batch),
            tolerance=1e-12,
            target=2,
            step_count=len(u),
        )


def benchmark_exponents(size_divisor):
    full_input = simulate_lorenz(STEPS // size_divisor)
    cases = [
        (30, 1, 30, full_input, 3),
        (300, 0.1, 5, full_input, 4),
        (7, 1, 7, full_input, 2),
        (101, 1, 101, full_input[:300], 2),
        (2000, 0.01, 3, full_input[:2000], 2),
    ]
    for units, density, k, u, target in select_cases(cases, size_divisor):
        net = build_network(units, density)
        yield compare_with_peers(
            f"Conditional exponents, a step: {k} of {units:,}",
            lambda net=net, k=k, u=u: pb.lyapunov_spectrum(net, u, k=k).exponents,
            peers.create_exponent_peers(net, u, k),
            tolerance=30 / len(u),  # The initial frames differ.
            target=target,
            step_count=len(u),
        )


def benchmark_flows(size_divisor):
    """Time user-defined and catalog systems. A flow's local error is about 1e-7 per step."""
    steps, initial_state = STEPS // size_divisor, [1.0, 2, 20]
    kinds = [
        ("Numba", numba.njit(peers.compute_lorenz_derivative), 2),
        ("Python", peers.compute_lorenz_derivative, None),
    ]
    for kind, rhs, target in select_cases(kinds, size_divisor):
        flow = pb.Flow(rhs, states=3, dt=0.01, transient=0)
        yield compare_with_peers(
            f"`Flow` from a {kind} function, a step",
            lambda flow=flow: pb.trajectory(flow, steps, x0=initial_state)[:100],
            peers.create_flow_peers(rhs, initial_state, 0.01, steps),
            tolerance=1e-3,
            target=target,
            step_count=steps,
        )
    systems = {
        "Lorenz": pb.catalog.lorenz(),
        "Lorenz 96": pb.catalog.lorenz96(),
        "Mackey-Glass": pb.catalog.mackey_glass(),
        "Hénon as a Python `Map`": pb.Map(peers.step_henon, states=2, region=(-0.1, 0.1)),
        "Hénon as a Numba `Map`": pb.Map(
            numba.njit(peers.step_henon), states=2, region=(-0.1, 0.1)
        ),
    }
    for name, system in select_cases(list(systems.items()), size_divisor):
        run = partial(pb.trajectory, system, steps, rng=0)
        yield compare_with_peers(f"`trajectory`, a step: {name}", run, {}, step_count=steps)
        spectrum = partial(pb.lyapunov_spectrum, system, k=2, steps=steps)
        yield compare_with_peers(f"Two exponents, a step: {name}", spectrum, {}, step_count=steps)


def benchmark_construction(size_divisor):
    for units, density in select_cases([*SIZES, (301, 1), (2000, 0.01)], size_divisor):
        draw = partial(pb.ESN.random, units, 3, spectral_radius=0.9, density=density, rng=0)
        yield compare_with_peers(
            f"`ESN.random`: {describe_network(units, density)}",
            lambda draw=draw: draw().states,
            peers.create_construction_peers(units, density),
            target=2,
        )
    with tempfile.TemporaryDirectory() as directory:
        for units in select_cases([13, 301, 1009], size_divisor):
            net, path = build_network(units, 1), Path(directory, str(units))
            yield compare_with_peers(
                f"`save`: {describe_network(units, 1)}", partial(pb.save, net, path), {}
            )
            yield compare_with_peers(
                f"`load`: {describe_network(units, 1)}", partial(pb.load, path), {}
            )


def benchmark_analyses(size_divisor):
    """These have no peer. Networks not labelled chaotic have the echo state property."""
    u, spectrum = simulate_lorenz(STEPS // size_divisor), [0.906, 0, -14.57]
    analyses = {
        "`echo_state_test`": lambda net: pb.echo_state_test(net, u),
        "`echo_index`": lambda net: pb.echo_index(net, u),
        "`pullback_fibre`, 1,000 points": lambda net: pb.pullback_fibre(net, u, points=1000),
        "`echo_state_map`": lambda net: pb.echo_state_map(net, u),
        "`periodic_response`, period 5": lambda net: pb.periodic_response(net, u[:5]),
        "`controllability`": lambda net: pb.controllability(net, u[0]),
        "`lipschitz_constants`": lambda net: pb.lipschitz_constants(pb.ESN(net.W, net.W_in)),
        "`dimension_bounds`": partial(pb.dimension_bounds, u=u, input_exponents=spectrum, dt=0.01),
    }
    for name, analysis in analyses.items():
        for units, density in select_cases(SIZES, size_divisor):
            label = f"{name}: {describe_network(units, density)}"
            yield compare_with_peers(label, partial(analysis, build_network(units, density)), {})
    if size_divisor == 1:
        chaotic = build_network(101, 0.1, spectral_radius=2.5)
        for analysis in (pb.echo_state_test, pb.echo_index, pb.pullback_fibre):
            label = f"`{analysis.__name__}`, 1,000 steps: 101 chaotic units"
            yield compare_with_peers(label, partial(analysis, chaotic, u[:1000]), {})
