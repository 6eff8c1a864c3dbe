"""BLAS has one thread during a computation, on any thread, and the user's limit afterwards."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg  # noqa: F401 - It loads SciPy's BLAS.
from signals import simulate_orbit
from threadpoolctl import threadpool_info, threadpool_limits

import pullback as pb
from pullback._parallel import blas
from pullback._parallel.threads import map_parallel, use_serial_blas

USER_LIMIT = 3


def get_limits():
    """Return the limits of the libraries that pullback uses; torch may have loaded another."""
    paths = {library.filepath for group in blas._find_libraries() for library in group}
    return {info["num_threads"] for info in threadpool_info() if info["filepath"] in paths}


@pytest.fixture(autouse=True)
def user_limit():
    """The main thread sets a limit, and so becomes threadpoolctl's controlling thread."""
    with threadpool_limits(USER_LIMIT, "blas"):
        yield


def compute_readout():
    network = pb.ESN.random(300, 2, spectral_radius=0.5, rng=0)
    series = simulate_orbit("henon", 3000)
    return pb.train(network, series, rng=0).forecast(series, 20).tobytes()


def compute_diagnosis():
    network = pb.ESN.random(150, 2, spectral_radius=0.3, input_scale=0.1, rng=0)
    return repr(pb.diagnose(simulate_orbit("henon", 3000), network, rng=0).to_dict())


@pytest.mark.parametrize("compute", [compute_readout, compute_diagnosis])
def test_results_are_bit_identical_on_worker_threads(compute):
    expected = compute()
    with ThreadPoolExecutor(2) as executor:
        assert [*executor.map(lambda _: compute(), range(2))] == [expected] * 2
        assert get_limits() == {USER_LIMIT}


def test_overlapping_blocks_restore_the_limit_when_the_last_ends():
    entry_event, exit_event = threading.Event(), threading.Event()

    def hold_block():
        with use_serial_blas():
            entry_event.set()
            assert exit_event.wait(60)
            return get_limits()

    with ThreadPoolExecutor(1) as executor:
        with use_serial_blas():
            future = executor.submit(hold_block)
            assert entry_event.wait(60)
        exit_event.set()
        assert future.result() == {1}
        assert get_limits() == {USER_LIMIT}
        # The worker is still alive, and must not have kept control of the limit.
        with threadpool_limits(2, "blas"):
            assert get_limits() == {2}


def test_nested_blocks_restore_the_limit_after_an_exception():
    def fail_inside():
        with use_serial_blas():
            with use_serial_blas():
                pass
            raise ValueError(get_limits())

    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(fail_inside).exception().args == ({1},)
        assert get_limits() == {USER_LIMIT}


class ThreadLocalLibrary(threading.local):
    """Like MKL, or OpenBLAS built with OpenMP."""

    internal_api, thread_count = "mkl", 8

    def get_num_threads(self):
        return self.thread_count

    def set_num_threads(self, count):
        self.thread_count = count


def test_a_thread_local_limit_applies_to_every_caller_and_worker(monkeypatch):
    library = ThreadLocalLibrary()
    monkeypatch.setattr(blas, "_find_libraries", lambda: blas._Libraries([], [library]))

    def get_counts():
        with use_serial_blas():
            counts = [*map_parallel(lambda _: library.thread_count, range(4), blocking=True)]
            counts.append(library.thread_count)
        return np.unique(counts).tolist(), library.thread_count

    with use_serial_blas(), ThreadPoolExecutor(1) as executor:
        assert executor.submit(get_counts).result() == ([1], 8)
    assert library.thread_count == 8
