"""The drive kernels on one core, against their arithmetic and memory bandwidth limits."""

from functools import partial

import numba
import numpy as np
from timing import Timing, measure_best_time
from workloads import build_network, describe_network, simulate_lorenz

from pullback._kernels.linalg.packed_matrix import allocate_aligned_array
from pullback._kernels.simd.lanes import LANES, fill_lanes, load_lanes, mul_add, sum_lanes
from pullback._parallel.threads import use_serial_blas
from pullback._systems.simulation.traits import get_traits


def run_benchmarks(size_divisor):
    repeats, rng = 1000 // size_divisor, np.random.default_rng(0)

    def time_step(net, count):
        """Return the seconds per step of `count` states, including tanh and the output writes."""
        initial_states, u = (
            rng.uniform(-1, 1, (count, net.states)),
            simulate_lorenz(repeats // count + 8),
        )
        run = partial(net.advance, initial_states, u, np.zeros((len(u), *initial_states.shape)))
        return measure_best_time(run)[0] / len(u)

    def time_load(size):
        """Return the seconds to load one float from the cache level that holds `size` floats."""
        return measure_best_time(partial(_sum_values, allocate_aligned_array(size), repeats))[0] / (
            size * repeats
        )

    def create_result(label, seconds, limits):
        return Timing(f"Drive kernel, one core, a step: {label}", seconds, limits, None, True)

    sums, dense = rng.random(2 * LANES), build_network(300, 1)
    multiply_add_seconds = measure_best_time(partial(_run_multiply_adds, sums, 1000 * repeats))[
        0
    ] / (sums.size * 1000 * repeats)
    with use_serial_blas():
        blas_seconds = measure_best_time(partial(np.matmul, dense.W, rng.random((300, 256))))[0]
    limits = {
        "BLAS's product": blas_seconds,
        "arithmetic limit": multiply_add_seconds * dense.W.size * 256,
    }
    yield create_result(f"256 states of {describe_network(300, 1)}", time_step(dense, 256), limits)
    limits = {"reading the weights": dense.W.size * time_load(dense.W.size)}
    yield create_result(f"one run of {describe_network(300, 1)}", time_step(dense, 1), limits)
    for units, density in ((300, 0.1), (2000, 0.01)):
        net = build_network(units, density)
        for count in (get_traits(net).batch_size, LANES):
            limits = {
                "reading a state for each weight": net.W.nnz * count * time_load(units * count)
            }
            yield create_result(
                f"{count} segments of {describe_network(units, density)}",
                time_step(net, count),
                limits,
            )


@numba.njit
def _run_multiply_adds(sums, repeats):
    """Use enough independent accumulators to hide the instruction latency."""
    a, b = load_lanes(sums, 0), load_lanes(sums, LANES)
    for _ in range(repeats):
        a, b = mul_add(a, 0.5, 1.0), mul_add(b, 0.5, 1.0)
    return sum_lanes(a + b)


@numba.njit
def _sum_values(values, repeats):
    sums = fill_lanes(0.0)
    for _ in range(repeats):
        for offset in range(0, len(values), LANES):
            sums = sums + load_lanes(values, offset)
    return sum_lanes(sums)
