"""Fault injection: killed processes, write failures and corrupt stores."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sweeping import LoggingMeasure, crash_at_gain_3, run_sweep, wait_until

import pullback as pb

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc, and sends signals")


def start_driver(target, *arguments, **settings):
    """Run `target` in a process from the fork server, which has preloaded the imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pullback._sweep.sweep", "xarray", "h5netcdf"])
    process = context.Process(target=target, args=arguments, kwargs=settings, daemon=True)
    process.start()
    return process


def is_alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    return False


def get_parent_pid(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def read_stored_gains(directory):
    with suppress(pb.InputError):  # The store may not exist yet.
        results = pb.load_sweep(directory).squeeze()
        return set(results.k.values[results.status == "ok"].tolist())
    return set()


@pytest.fixture(scope="module")
def expected():
    return run_sweep(range(120), jobs=1)


def assert_results_equal(results, expected):
    xr.testing.assert_equal(results, expected.sel(k=results.k))


def test_a_driver_killed_at_random_times_loses_no_stored_result(tmp_path, expected):
    log, directory, rng = (
        LoggingMeasure(tmp_path / "log", 0.03),
        tmp_path / "out",
        np.random.default_rng(0),
    )
    for attempt in range(10):
        before, log_length = read_stored_gains(directory), len(log.read_gains())
        process = start_driver(run_sweep, range(120), measures=log, out=directory, jobs=2)
        if attempt % 3:  # Otherwise it is killed during start-up.
            wait_until(lambda log_length=log_length: len(log.read_gains()) > log_length)
        time.sleep(rng.uniform(0, 0.12))
        process.kill()
        process.join()
        wait_until(lambda: not any(map(is_alive, log.read_pids())))
        after, computed = read_stored_gains(directory), set(log.read_gains()[log_length:])
        assert before <= after
        assert not before & computed
        assert len(computed - after) <= 3  # results in transit to the driver
    assert read_stored_gains(directory)
    assert_results_equal(run_sweep(range(120), measures=log, out=directory), expected)


def test_the_lock_is_released_and_busy_workers_exit_when_the_driver_dies(tmp_path):
    log = LoggingMeasure(tmp_path / "log")
    first = start_driver(run_sweep, [1], measures=BlockingMeasure(log), out=tmp_path)
    try:
        wait_until(log.read_pids)
        with pytest.raises(pb.InputError, match="another sweep is running"):
            run_sweep([1], out=tmp_path)
        assert pb.load_sweep(tmp_path).status.item() == "pending"
    finally:
        first.kill()
        first.join()
    assert run_sweep([1], out=tmp_path).total.item() == 10
    wait_until(lambda: not any(map(is_alive, log.read_pids())), 10)


class BlockingMeasure:
    def __init__(self, log):
        self.log = log

    def __call__(self, network, series, rng):
        self.log(network, series, rng)
        return sum(range(10**10))  # Holds the GIL for minutes.


def test_the_job_of_a_killed_local_worker_is_retried(tmp_path, expected):
    log = LoggingMeasure(tmp_path / "log", 0.03)
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(run_sweep, range(30), measures=log)
        wait_until(log.read_pids)
        os.kill(log.read_pids().pop(), signal.SIGKILL)
        assert_results_equal(future.result(), expected)
    assert not any(map(is_alive, log.read_pids()))


def run_with_file_size_limit(limit, error_path, **settings):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    try:
        run_sweep(range(40), jobs=1, **settings)
    except pb.InputError as error:
        error_path.write_text(str(error))


@pytest.mark.parametrize("limit, file", [(5000, "cells.jsonl"), (12_000, "results.nc")])
def test_a_failed_write_is_reported_and_the_sweep_resumes(tmp_path, expected, limit, file):
    log, directory = LoggingMeasure(tmp_path / "log"), tmp_path / "out"
    start_driver(
        run_with_file_size_limit, limit, tmp_path / "error", measures=log, out=directory
    ).join()
    assert f"cannot write {directory / file}" in (tmp_path / "error").read_text()
    assert {path.name for path in directory.iterdir()} <= {"cells.jsonl", ".cells.lock"}
    stored, log_length = read_stored_gains(directory), len(log.read_gains())
    assert_results_equal(run_sweep(range(40), measures=log, out=directory, jobs=1), expected)
    assert stored
    assert sorted(log.read_gains()[log_length:]) == sorted(set(range(40)) - stored)
    assert_results_equal(pb.load_sweep(directory), expected)


def test_corruption_of_the_store_drops_records_but_never_alters_one(tmp_path, expected):
    run_sweep(range(6), out=tmp_path, jobs=1)
    path, rng = tmp_path / "cells.jsonl", np.random.default_rng(0)
    content = path.read_bytes()
    first_result_offset = sum(map(len, content.splitlines(keepends=True)[:2]))
    for offset in rng.integers(first_result_offset, len(content), 40):
        flipped = content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]
        for corrupt, min_count in (
            (flipped, 4),
            (content[:offset], content[:offset].count(b"\n") - 2),
        ):
            path.write_bytes(corrupt)
            results = pb.load_sweep(tmp_path).sel(k=sorted(read_stored_gains(tmp_path)))
            assert min_count <= results.sizes["k"] < 6
            if results.sizes["k"]:
                assert_results_equal(results, expected)


@pytest.fixture
def cluster(optional, tmp_path):
    """A scheduler and two workers on loopback, which cannot import the tests' modules."""
    distributed, processes = optional("distributed"), []
    (directory := tmp_path / "cluster").mkdir()

    def start_dask(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(directory)}
        environment["PYTHONPATH"] = str(Path(pb.__file__).parent.parent)
        environment["DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES"] = "0"
        processes.append(
            subprocess.Popen(command, cwd=directory, env=environment, stderr=subprocess.DEVNULL)
        )

    try:
        start_dask("scheduler", "--port", "0")
        for _ in range(2):
            start_dask("worker", "--nthreads", "1", "--no-nanny")
        file = str(directory / "scheduler.json")
        with distributed.Client(scheduler_file=file, set_as_default=False, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes, lambda: start_dask("worker", "--nthreads", "1", "--no-nanny")
    finally:
        for process in processes:
            process.kill()
            process.wait()
        shutil.rmtree(directory)


def test_dask_results_are_unchanged_by_worker_and_scheduler_crashes(cluster, tmp_path, expected):
    client, (scheduler, *workers), add_worker = cluster
    address, log = client.scheduler.address, LoggingMeasure(tmp_path / "log", 0.03)
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(
            run_sweep, range(120), measures=log, scheduler=address, out=tmp_path
        )
        wait_until(lambda: len(log.read_pids()) == 2)
        assert set(map(get_parent_pid, log.read_pids())) == {worker.pid for worker in workers}
        # Kill the Dask worker that first received the serialised task.
        os.kill(get_parent_pid(log.read_entries()[0][1]), signal.SIGKILL)
        assert_results_equal(future.result(), expected)

        arguments = {"inputs": pb.trajectory(pb.catalog.henon(), 3000, rng=0), "seeds": 2}

        xr.testing.assert_identical(
            pb.sweep(**arguments, scheduler=client), pb.sweep(**arguments, jobs=2)
        )

        add_worker()
        results = run_sweep(range(12), measures=crash_at_gain_3, scheduler=client)
        assert "worker died" in results.reason.sel(k=3).item()
        assert_results_equal(results.drop_sel(k=3), expected)
        wait_until(lambda: not client.who_has())  # The client is open, and holds no results.

        log, directory = LoggingMeasure(tmp_path / "second", 0.03), tmp_path / "out"
        future = executor.submit(
            run_sweep, range(40), measures=log, scheduler=address, out=directory
        )
        wait_until(lambda: read_stored_gains(directory))
        scheduler.kill()
        with pytest.raises(pb.InputError, match="scheduler went away"):
            future.result()
    assert_results_equal(run_sweep(range(40), measures=log, out=directory), expected)


def test_an_invalid_address_starts_no_cluster_and_no_client(optional):
    optional("distributed")
    with pytest.raises(pb.InputError, match="must be an address"):
        run_sweep([1], scheduler="")
    with pytest.raises(pb.InputError, match="cannot reach") as error:
        run_sweep([1], scheduler="tcp://127.0.0.1:port")
    frames = traceback.extract_tb(error.value.__context__.__traceback__)
    assert not any(frame.filename.endswith("client.py") for frame in frames)  # It hangs at exit.
