"""Time pullback and its peer libraries, and check that their results agree."""

import time
import tracemalloc
from dataclasses import dataclass

import numpy as np

MIN_REPEATS, MAX_TOTAL_SECONDS = 7, 3.0
MIN_TOTAL_SECONDS = 0.2  # The first short calls include page faults and core wake-up.


@dataclass
class Timing:
    """One row of a table. `peers` maps each peer's name to its time in seconds."""

    label: str
    seconds: float
    peers: dict[str, float]
    target: float | None  # the required speed-up over `baseline`, or over the fastest peer
    agrees: bool
    baseline: str | None = None
    peak_bytes: float | None = None  # the peak memory of the pullback call

    @property
    def ratio(self):
        peer_seconds = self.peers[self.baseline] if self.baseline else min(self.peers.values())
        return peer_seconds / self.seconds

    def __str__(self):
        peers = ", ".join(f"{name} {_format_time(seconds)}" for name, seconds in self.peers.items())
        ratio = target = ""
        if self.peers:
            ratio = f"{self.ratio:.{1 if self.ratio >= 1 else 2}f}x {self.baseline or ''}".strip()
        if self.peers and self.target:
            target = f"{self.target:g}x{'' if self.ratio >= self.target else ', MISSED'}"
        size = self.peak_bytes
        memory = "" if size is None else f"{size / 1e6:,.{int(size < 1e7)}f} MB"
        agrees = "NO" if not self.agrees else "yes" if self.peers else ""
        columns = self.label, _format_time(self.seconds), memory, peers, ratio, target, agrees
        return f"| {' | '.join(columns)} |"


TABLE_HEADER = (
    "| Work | pullback | Memory | Peers | Ratio | Target | Agree |\n|---|---|---|---|---|---|---|"
)


def measure_best_time(call):
    """Return the minimum time of at least two calls, which excludes compilation, and the result."""
    times, elapsed = [], 0.0
    while len(times) < 2 or elapsed < (
        MAX_TOTAL_SECONDS if len(times) < MIN_REPEATS else MIN_TOTAL_SECONDS
    ):
        result, start = None, time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        elapsed += times[-1] if len(times) > 1 else 0
    return min(times), result


def measure_peak_memory(call):
    """Return the peak bytes that Python and NumPy allocate during `call`."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def compare_with_peers(
    label, call, peers, *, tolerance=0, target=None, baseline=None, step_count=1
):
    """Time `call` and `peers`, a dict of calls whose results must match within `tolerance`."""
    seconds, result = measure_best_time(call)
    peer_results = {name: measure_best_time(peer_call) for name, peer_call in peers.items()}
    agrees = all(
        np.abs(result - peer_result).max() <= tolerance for _, peer_result in peer_results.values()
    )
    times = {name: peer_seconds / step_count for name, (peer_seconds, _) in peer_results.items()}
    return Timing(
        label, seconds / step_count, times, target, agrees, baseline, measure_peak_memory(call)
    )


def _format_time(seconds):
    unit, scale = next(pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 0)) if seconds >= pair[1])
    return f"{seconds / (scale or 1e-6):.3g} {unit}"
