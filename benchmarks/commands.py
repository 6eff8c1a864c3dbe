"""End-to-end commands, including their imports and reports."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from geometry_peers import PAIRS
from timing import Timing, measure_best_time

import pullback as pb

PULLBACK = [sys.executable, "-m", "pullback"]
# A child inherits this process's peak memory, so a small launcher starts the command.
LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
)


def measure_command(*arguments, **environment):
    """Run the command once, and return its seconds, peak bytes and JSON output."""
    with tempfile.TemporaryDirectory() as output_directory:
        command = [*PULLBACK, *map(str, arguments), "--json"]
        if arguments[0] != "inspect" and "--out" not in arguments:
            command += ["--out", output_directory]
        start = time.perf_counter()
        process = subprocess.run(
            [sys.executable, "-c", LAUNCHER, *command],
            capture_output=True,
            check=True,
            env=os.environ | environment,
        )
    peak_bytes = int(process.stderr.split()[-1]) * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak_bytes, json.loads(process.stdout)


def benchmark_start_up():
    def time_command(*command):
        run = partial(subprocess.run, command, capture_output=True, check=True)
        return measure_best_time(run)[0]

    peer = {"`import reservoirpy`": time_command(sys.executable, "-c", "import reservoirpy")}
    yield Timing("`pullback --help`", time_command(*PULLBACK, "--help"), peer, 3, True)
    yield Timing(
        "`import pullback`", time_command(sys.executable, "-c", "import pullback"), peer, 3, True
    )


def benchmark_against_scipy():
    """The targets are relative to SciPy's time for the first pair count of the geometry group."""
    points = pb.trajectory(pb.catalog.lorenz(), 100_000, rng=0)
    radii = np.geomspace(0.01, 1, 32) * 0.05 * np.linalg.norm(np.ptp(points, axis=0))
    peer = {"SciPy's first count": measure_best_time(partial(PAIRS["SciPy"][0], points, radii))[0]}
    recording = Path(os.environ.get("PULLBACK_DATA", "")) / "shinriki1.txt"
    source = recording if recording.is_file() else Path("lorenz")
    with tempfile.TemporaryDirectory() as cache_directory:
        cold, warm = (
            measure_command("diagnose", source, NUMBA_CACHE_DIR=cache_directory) for _ in range(2)
        )
    is_correct = warm[2]["verdict"] == "faithful"
    yield Timing(
        f"`pullback diagnose {source.name}`", warm[0], peer, 0.5, is_correct, peak_bytes=warm[1]
    )
    yield Timing(
        "Compiling, on the first `diagnose`", cold[0] - warm[0], peer, 0.2, cold[2] == warm[2]
    )
    for arguments, target in ((["--quick"], 0.1), ([], 0.01)):
        seconds, peak_bytes, document = measure_command("reproduce", "all", *arguments)
        dimensions = [row["certified_dimension"] for row in document["tables"]["table1"]]
        is_correct = dimensions == [5, 10, 15]
        label = f"`{' '.join(['pullback reproduce all', *arguments])}`"
        yield Timing(label, seconds, peer, target, is_correct, peak_bytes=peak_bytes)


def benchmark_sizes(sizes):
    """Run each command on Lorenz x with 1% noise, read from a text file."""
    clean = pb.trajectory(pb.catalog.lorenz(dt=0.05), max(sizes), rng=0)[:, 0]
    series = clean + 0.01 * clean.std() * np.random.default_rng(0).normal(size=len(clean))
    with tempfile.TemporaryDirectory() as directory:
        series_path, model_path = Path(directory, "series.csv"), Path(directory, "model.npz")
        for size in sizes:
            np.savetxt(series_path, series[:size], "%.6f")
            for command, *arguments in (
                ["inspect"],
                ["dimension"],
                ["diagnose"],
                ["tune", "--out", directory],
                ["forecast", "--model", model_path],
            ):
                seconds, peak_bytes, _ = measure_command(command, series_path, *arguments)
                label = f"`pullback {command}`: {size:,} rows"
                yield Timing(label, seconds, {}, None, True, peak_bytes=peak_bytes)


def run_benchmarks(size_divisor):
    yield from benchmark_start_up()
    if size_divisor == 1:
        yield from benchmark_against_scipy()
        yield from benchmark_sizes((2000, 20_000, 200_000))
