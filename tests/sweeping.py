"""Sweeps that the tests share, with results that can be computed analytically."""

import os
import signal
import time
from pathlib import Path

import numpy as np

import pullback as pb

SERIES = np.arange(5.0)
STORED_SWEEP = Path(__file__).parent / "stored" / "sweep-1"


def build_gain(k, rng):
    """A stand-in for a network: the parameter `k` and one random draw."""
    return k, rng.random()


def measure_product(network, series, rng):
    return {"total": network[0] * series.sum(), "drawn": network[1], "noise": rng.random()}


def run_sweep(values, **options):
    """Sweep the parameter `k` over `values`. By default, the column `total` is 10 k."""
    options = {"network": build_gain, "measures": measure_product} | options
    return pb.sweep(options.pop("inputs", SERIES), {"k": values}, **options)


class LoggingMeasure:
    """`measure_product`, which also appends `k` and the process id to a file after `delay` s."""

    def __init__(self, path, delay=0.0):
        self.path, self.delay = str(path), delay

    def __call__(self, network, series, rng):
        time.sleep(self.delay)
        with Path(self.path).open("a") as file:
            file.write(f"{network[0]} {os.getpid()}\n")
        return measure_product(network, series, rng)

    def read_entries(self):
        lines = Path(self.path).read_text().splitlines() if Path(self.path).exists() else []
        return [(float(line.split()[0]), int(line.split()[1])) for line in lines]

    def read_gains(self):
        return [k for k, _ in self.read_entries()]

    def read_pids(self):
        return {pid for _, pid in self.read_entries()}


def crash_at_gain_3(network, series, rng):
    if network[0] == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return measure_product(network, series, rng)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} s"
        time.sleep(0.005)
