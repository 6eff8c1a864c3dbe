"""Sweeps: throughput, the driver's overhead, and Figure 1 compared with ReservoirPy and SciPy.

A sweep is timed end to end, including process start-up, and needs two idle cores.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from timing import TABLE_HEADER, Timing, compare_with_peers, measure_best_time

JOB_SECONDS = 0.1
UNITS, INPUTS = (10, 20, 30), {"lorenz": 0.05, "rossler": 0.2}
NETWORK = {"input_scale": 0.1, "bias_scale": 0.0}
PEER_POINT_COUNT = 8  # the grid points on which the peers are timed
SMALL_STUDY = """
inputs = ["henon"]
seeds = {seeds}
measures = ["echo_state", "exponents"]
vary = {{ units = [13], norm = [0.3, 0.6, 0.9] }}
"""


def run_benchmarks(size_divisor):
    yield benchmark_throughput(1200 // size_divisor)
    yield from benchmark_overhead(100_000 // size_divisor)
    yield benchmark_figure_1(15 // size_divisor or 1, max(PEER_POINT_COUNT // size_divisor, 4))
    for seeds in (1, 10, 100) if size_divisor == 1 else (1,):
        yield from benchmark_size(seeds)


def start_subcommand(*arguments):
    command = [sys.executable, __file__, *map(str, arguments)]
    # A child inherits this process's peak memory, so a small launcher starts the command.
    launch = [sys.executable, "-c", "import subprocess, sys; subprocess.check_call(sys.argv[1:])"]
    return subprocess.Popen([*launch, *command], stdout=subprocess.PIPE)


def time_subcommands(*commands):
    """Run the subcommands concurrently. Return the wall time, and the JSON output of each."""
    start_time = time.perf_counter()
    processes = [start_subcommand(*command) for command in commands]
    outputs = [json.loads(process.communicate()[0]) for process in processes]
    return time.perf_counter() - start_time, outputs


def busy_wait(k, series):
    """Hold the GIL for JOB_SECONDS of CPU time."""
    deadline = time.process_time() + JOB_SECONDS
    while time.process_time() < deadline:
        sum(range(1000))
    return k


def benchmark_throughput(point_count):
    with tempfile.TemporaryDirectory() as directory:
        seconds, [total] = time_subcommands(["run_busy_sweep", point_count, directory])
    peer_seconds, peer_outputs = time_subcommands(
        ["run_busy_baseline", point_count, 0], ["run_busy_baseline", point_count, 1]
    )
    label = f"Sweep of {point_count:,} cells of {JOB_SECONDS} s on two workers"
    return Timing(
        label, seconds, {"two bare processes": peer_seconds}, 0.9, total == sum(peer_outputs)
    )


def benchmark_overhead(point_count):
    """The second result is the wall time, which includes the workers' time."""
    with tempfile.TemporaryDirectory() as directory:
        seconds, [(total, cpu_seconds, megabytes)] = time_subcommands(
            ["run_trivial_sweep", point_count, directory]
        )
    is_correct = total == point_count * (point_count - 1) // 2 and megabytes < 500
    label = f"Sweep of {point_count:,} trivial cells, a cell"
    limit = {"the limit": 2e-3}
    yield Timing(
        f"{label}: the driver's CPU ({megabytes:.0f} MB)",
        cpu_seconds / point_count,
        limit,
        1,
        is_correct,
    )
    yield Timing(f"{label}: start to finish", seconds / point_count, limit, 1, is_correct)


def benchmark_figure_1(norm_count, peer_point_count):
    """Echo state, exponents and dimension: 4 inputs of 30,000 steps, 3 sizes, `norm_count` norms.

    The peers also get two processes, and precomputed inputs. They are timed on a stratified sample
    of `peer_point_count` grid points, and their time is extrapolated to the grid.
    """
    import pullback as pb

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        study = [f"[vary]\nunits = {list(UNITS)}\nnorm = {list_norms(norm_count)}", "[fixed]"]
        study += [f"{key} = {value}" for key, value in NETWORK.items()]
        for (system, dt), (part, columns) in product(INPUTS.items(), {"": 3, "_x": 1}.items()):
            u = pb.trajectory(getattr(pb.catalog, system)(dt=dt), 30_000, rng=0)[:, :columns]
            np.save(directory / f"{system}{part}.npy", (u - u.mean(axis=0)) / u.std(axis=0))
            study.append(f'[inputs.{system}{part}]\nsource = "{system}{part}.npy"')
        (directory / "study.toml").write_text("\n".join(study))
        arguments = ["sweep", directory / "study.toml", "--jobs", "2"]
        command = [sys.executable, "-m", "pullback", *arguments]

        def run_in_new_directory():
            output_directory = tempfile.mkdtemp(dir=directory)
            subprocess.run([*command, "--out", output_directory], check=True, capture_output=True)
            return output_directory

        seconds, output_directory = measure_best_time(run_in_new_directory)
        results = pb.load_sweep(output_directory)
        points = list(product(results.input.values.tolist(), UNITS, list_norms(norm_count)))
        rng = np.random.default_rng(0)
        selected = [
            points[rng.choice(part)]
            for part in np.array_split(range(len(points)), peer_point_count)
        ]
        _, peer_outputs = time_subcommands(
            *(["run_peer", directory, json.dumps(selected[k::2])] for k in (0, 1))
        )
    peer_columns = np.concatenate(peer_outputs).T
    has_echo_state, exponents, slopes, full_seconds, subsampled_seconds = peer_columns
    measured = [
        results.sel(input=i, units=n, norm=s) for i, n, s in selected[0::2] + selected[1::2]
    ]
    differences = np.abs([point.dimension.item() for point in measured] - slopes)
    is_multichannel = [not point.input.item().endswith("_x") for point in measured]
    agrees = (
        np.array_equal([point.echo_state.item() == "yes" for point in measured], has_echo_state)
        and np.abs([point.exponent_1.item() for point in measured] - exponents).max() < 0.01
        # With one input channel the states are very anisotropic, and the peer's slope is too low.
        and np.nanmedian(differences[is_multichannel]) < 0.3
    )
    baseline = "ReservoirPy and SciPy"
    peers = {
        baseline: full_seconds,
        "the same around a quarter of the points, as we count": subsampled_seconds,
    }
    peers = {name: times.mean() * len(points) / 2 for name, times in peers.items()}
    return Timing(
        f"`pullback sweep`: Figure 1, {len(points)} cells", seconds, peers, 25, agrees, baseline
    )


def benchmark_size(seeds):
    """Time the command, and then the functions that read its output directory."""
    from commands import measure_command
    from workflows import benchmark_report

    import pullback as pb

    with tempfile.TemporaryDirectory() as name:
        study, output_directory, point_count = (
            Path(name, "study.toml"),
            Path(name, "out"),
            3 * seeds,
        )
        study.write_text(SMALL_STUDY.format(seeds=seeds))
        seconds, peak_bytes, _ = measure_command("sweep", study, "--out", output_directory)
        results = pb.load_sweep(output_directory)
        is_complete = int((results.status == "ok").sum()) == point_count
        yield Timing(
            f"`pullback sweep`: {point_count} cells",
            seconds,
            {},
            None,
            is_complete,
            peak_bytes=peak_bytes,
        )
        yield compare_with_peers(
            f"`load_sweep`: {point_count} cells", partial(pb.load_sweep, output_directory), {}
        )
        write = partial(pb.write_report, results, Path(name, "report.html"))
        yield benchmark_report(f"`write_report`: a sweep of {point_count} cells", write)


def list_norms(count):
    return np.linspace(0.1, 1.5, count).round(6).tolist()


def run_busy_sweep(point_count, directory):
    import pullback as pb

    vary = {"k": range(int(point_count))}
    return float(
        pb.sweep(
            [0], vary, network=build_stub_network, measures=busy_wait, out=directory, jobs=2
        ).busy_wait.sum()
    )


def run_busy_baseline(point_count, parity):
    return sum(busy_wait(k, None) for k in range(int(parity), int(point_count), 2))


def run_trivial_sweep(point_count, directory):
    import pullback as pb

    results = pb.sweep(
        [0],
        {"k": range(int(point_count))},
        network=build_stub_network,
        measures=return_parameter,
        out=directory,
    )
    return float(results["return_parameter"].sum()), time.process_time(), get_peak_megabytes()


def get_peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def build_stub_network(k):
    return k


def return_parameter(k, series):
    return k


def run_peer(directory, points_json):
    """Compute the same measures over the same radii, with no interval, verdict or report."""
    from reservoirpy.nodes import Reservoir
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    results = []
    for name, units, norm in json.loads(points_json):
        start_time, u = time.perf_counter(), np.load(Path(directory, f"{name}.npy"))
        recurrent_rng, input_rng, _ = np.random.default_rng(0).spawn(3)
        W = recurrent_rng.uniform(-1, 1, (units, units))
        W *= norm / np.linalg.norm(W, 2)
        W_in = NETWORK["input_scale"] * input_rng.uniform(-1, 1, (units, u.shape[1]))
        reservoir = Reservoir(W=W, Win=W_in, bias=0.0)
        states = reservoir.run(u)[1000:]
        has_echo_state = np.allclose(
            reservoir.run(u[:1001])[-1], states[0]
        )  # another initial state
        exponent = compute_peer_exponents(W, states).max()
        times = [time.perf_counter() - start_time]
        for stride in (4, 1):
            start_time, slope = time.perf_counter(), compute_peer_slope(states, stride)
            times.append(time.perf_counter() - start_time)
        results.append((has_echo_state, exponent, slope, times[0] + times[2], times[0] + times[1]))
    return results


def compute_peer_exponents(W, states):
    from scipy.linalg import qr

    frame, total = np.eye(len(W), 8), 0
    for x in states:
        frame, r_factor = qr((1 - x**2)[:, None] * (W @ frame), mode="economic", check_finite=False)
        total += np.log(np.abs(r_factor.diagonal()))
    return total / len(states)


def compute_peer_slope(states, stride):
    """Neighbours are counted around every `stride`-th state."""
    from scipy.spatial import KDTree
    from scipy.spatial.distance import pdist

    radii = np.geomspace(0.01, 1, 32) * np.quantile(pdist(states[::101]), 0.15)
    centres = states[::stride]
    pairs = KDTree(centres).count_neighbors(KDTree(states), radii) - len(centres)
    return np.polyfit(np.log(radii[8:24]), np.log(pairs[8:24]), 1)[0]


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
    else:
        print(TABLE_HEADER, *run_benchmarks(1), sep="\n")
