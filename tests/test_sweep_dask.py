"""Incompatible and crashing Dask workers, on clusters that the tests start on loopback."""

import asyncio
import os
import platform
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib.metadata import version

import pytest
from sweeping import LoggingMeasure, measure_product, run_sweep, wait_until

import pullback as pb
from pullback._parallel.serialised_task import SerialisedTask

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
# Each script makes a worker differ from this process, and is listed under the expected message.
WORKER_SETUPS = {
    "on Python 3.9; it needs": """
import platform
def python_version(): return "3.9.1"
platform.python_version = python_version
""",
    "has pullback 0.0.1 on": """
import importlib.metadata as metadata
original = metadata.version
metadata.version = lambda name: "0.0.1" if name == "pullback" else original(name)
""",
    "has no pullback on": """
import importlib.metadata as metadata, sys
original = metadata.version
metadata.version = lambda name: original("not-installed" if name == "pullback" else name)
sys.modules["pullback"] = None
""",
}


@pytest.fixture
def client(optional):
    """A client whose scheduler has no workers."""
    distributed = optional("distributed")
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def start_worker(client, setup, directory):
    script = f"{setup}\nfrom distributed.cli.dask_worker import main\nmain()"
    options = ["--nthreads=1", "--no-nanny", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
    command = [sys.executable, "-c", script, client.scheduler.address, *options]
    worker = subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)
    try:
        yield worker
    finally:
        worker.kill()
        worker.wait()


@pytest.mark.parametrize("joins_late", [False, True], ids=["present", "joins late"])
@pytest.mark.parametrize("message", WORKER_SETUPS)
def test_an_incompatible_worker_is_rejected_with_its_versions(
    client, tmp_path, message, joins_late
):
    log = LoggingMeasure(tmp_path / "log")
    with ThreadPoolExecutor(1) as executor, closing(client):  # Closing ends a sweep that hangs.
        if joins_late:
            future = executor.submit(run_sweep, [1, 2], measures=log, scheduler=client)
            wait_until(lambda: client.cluster.scheduler.tasks)
        with start_worker(client, WORKER_SETUPS[message], tmp_path) as worker:
            if not joins_late:
                client.wait_for_workers(1, timeout=60)
                future = executor.submit(run_sweep, [1, 2], measures=log, scheduler=client)
            with pytest.raises(pb.InputError, match=message) as error:
                future.result(timeout=120)
            assert worker.poll() is None
            assert not log.read_entries()
    expected = f"needs pullback {version('pullback')} on Python 3.{sys.version_info.minor}"
    assert expected in str(error.value)


def test_another_python_version_does_not_unpickle_the_task(monkeypatch):
    task = SerialisedTask.from_callable(lambda item: item)
    monkeypatch.setattr(platform, "python_version", lambda: "3.99.0")
    with pytest.raises(pb.InputError, match=r"has pullback .* on Python 3\.99"):
        task(1)


def crash_if_odd(network, series, rng):
    if network[0] == 1:
        os._exit(1)
    if network[0] == 3:
        os.kill(os.getpid(), signal.SIGTERM)
    return measure_product(network, series, rng)


CLUSTERS = {
    "one worker": {"n_workers": 1, "threads_per_worker": 1},
    "threaded workers": {"n_workers": 2, "threads_per_worker": 2},
    "in this process": {"n_workers": 1, "processes": False, "protocol": "tcp://"},
}


@pytest.mark.parametrize("options", CLUSTERS.values(), ids=CLUSTERS)
def test_a_crashing_job_is_recorded_and_kills_no_worker(optional, tmp_path, options):
    distributed, psutil = optional("distributed"), optional("psutil")
    with (
        distributed.LocalCluster(**options, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        workers = client.nthreads()
        results = run_sweep(range(6), measures=crash_if_odd, scheduler=client)
        assert client.nthreads() == workers
        log = LoggingMeasure(tmp_path / "log")
        run_sweep(range(6), measures=log, scheduler=client)
        wait_until(lambda: not any(map(psutil.pid_exists, log.read_pids())))
    assert all("worker died" in reason for reason in results.reason.sel(k=[1, 3]).values.ravel())
    survivors = results.drop_sel(k=[1, 3])
    assert (survivors.status == "ok").all()
    assert (survivors.total == 10 * survivors.k).all()


def test_an_exception_of_any_class_is_recorded(client, tmp_path):
    error_types = [KeyboardInterrupt, asyncio.CancelledError, SystemExit]

    def raise_error(network, series):
        raise error_types[network[0]]

    with start_worker(client, "", tmp_path):
        results = run_sweep(range(3), measures=raise_error, scheduler=client)
    names = [reason.partition(":")[0] for reason in results.reason.values.ravel()]
    assert names == [error_type.__name__ for error_type in error_types]


CRASH_IN_METHOD = """
import os, distributed
async def crash(*arguments, **options): os._exit(1)
distributed.Worker.{} = crash
"""


def test_a_result_lost_with_its_worker_is_recomputed(client, tmp_path):
    """One worker dies as it sends the result, and the next as it recomputes it."""
    client.cluster.scheduler.allowed_failures = 0
    with ThreadPoolExecutor(1) as executor, closing(client):
        future = executor.submit(run_sweep, [1], scheduler=client)
        for method in ("get_data", "execute"):
            with start_worker(client, CRASH_IN_METHOD.format(method), tmp_path) as worker:
                assert worker.wait(120) == 1
        with start_worker(client, "", tmp_path):
            assert future.result(timeout=120).total.item() == 10
