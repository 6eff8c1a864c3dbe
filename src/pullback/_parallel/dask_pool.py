"""A pool of Dask workers on the user's scheduler. This module opens no listening port."""

import asyncio
import logging
import math
import operator
import pickle
import platform
import time
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from .._core.errors import InputError
from .executor import POLL_SECONDS, WorkerLostError
from .isolated_task import IsolatedTask
from .serialised_task import SerialisedTask, check_environment, describe_environment

CONNECT_TIMEOUT = 10  # seconds

_log = logging.getLogger("pullback")


class DaskPool:
    """Runs a serialised task through `scheduler`, an address or a `distributed.Client`."""

    def __init__(self, task: SerialisedTask, scheduler: Any) -> None:
        # Dask warns of version mismatches as it connects; our error should be the only message.
        with warnings.catch_warnings(record=True) as deferred_warnings:
            self._client = _connect_client(scheduler)
        self._is_borrowed = self._client is scheduler
        self._task, self._remote_task = task, None
        self._pending: set[Any] = set()
        self._checked_workers: set[str] = set()
        self._thread_count, self._poll_time, self._has_warned = 0, -math.inf, False
        try:
            self.get_capacity()
        except BaseException:
            self.close()
            raise
        for warning in deferred_warnings:
            warnings.warn(warning.message, stacklevel=2)

    def get_capacity(self) -> int:
        """Poll the thread count, because workers may join and leave at any time."""
        if time.monotonic() - self._poll_time > POLL_SECONDS:
            self._poll_workers()
        return 3 * max(self._thread_count, 1)

    def submit(self, item: Any) -> Future[Any]:
        submit = self._client.submit
        # Unlike scattered data, a task's result is recomputed if the workers that hold it die.
        if self._remote_task is None or self._remote_task.status == "error":
            # As bytes: a worker that lacks pullback would die deserialising the task itself.
            serialised = pickle.dumps(IsolatedTask(self._task))
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._remote_task = self._call_client(submit, pickle.loads, serialised, pure=False)
        task = self._call_client(submit, operator.call, self._remote_task, item, pure=False)
        future: Future[Any] = Future()
        self._pending.add(task)
        self._client.loop.add_callback(self._forward_result, task, future)
        return future

    def close(self) -> None:
        if self._client.status == "running":
            self._client.cancel(list(self._pending.copy()))
            if self._remote_task is not None:
                self._remote_task.release()
        if not self._is_borrowed:
            self._client.close()

    async def _forward_result(self, task: Any, future: Future[Any]) -> None:
        """Always resolve `future`.

        Dask's own executor never resolves a future whose task finishes, loses its result with a
        worker, and then fails when it is recomputed.
        """
        from distributed import KilledWorker

        try:
            result, job_error = await task
        except KilledWorker:
            future.set_exception(WorkerLostError("as Dask reports"))
        except CancelledError, asyncio.CancelledError:
            future.set_exception(_create_disconnection_error())
        except BaseException as error:
            future.set_exception(await asyncio.to_thread(self._explain_error, error))
        else:
            if job_error:
                future.set_exception(job_error)
            else:
                future.set_result(result)
        finally:
            self._pending.discard(task)
            task.release()

    def _explain_error(self, error: BaseException) -> BaseException:
        """A worker that joined since the last poll may have failed for lack of pullback."""
        try:
            self._poll_workers()
        except Exception as cause:
            return cause
        if isinstance(error, ImportError | AttributeError):
            return InputError(f"a Dask worker has another build of pullback: {error}")
        return error

    def _poll_workers(self) -> None:
        thread_counts = self._call_client(self._client.nthreads)
        if new_workers := sorted(thread_counts.keys() - self._checked_workers):
            self._check_workers(new_workers)
        if not thread_counts and not self._has_warned:
            self._has_warned = True
            _log.warning("The Dask scheduler has no workers. Waiting for one to join.")
        self._thread_count, self._poll_time = sum(thread_counts.values()), time.monotonic()

    def _check_workers(self, addresses: list[str]) -> None:
        """Send only references to the standard library, which every Python can load."""
        options = {"workers": addresses, "on_error": "return"}
        pythons = self._call_client(self._client.run, platform.python_version, **options)
        releases = self._call_client(self._client.run, version, "pullback", **options)
        for address, python in pythons.items():
            release = releases.get(address)
            if isinstance(python, str) and isinstance(release, str | PackageNotFoundError):
                actual = describe_environment(release if isinstance(release, str) else None, python)
                check_environment(f"the Dask worker {address}", actual, self._task.environment)
                self._checked_workers.add(address)

    def _call_client(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise _create_disconnection_error() from None
            raise


def _create_disconnection_error() -> InputError:
    return InputError("the Dask scheduler went away, or cancelled the work; run again to resume")


def _connect_client(scheduler: Any) -> Any:
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise InputError('a scheduler needs Dask: pip install "pullback[dask]"') from None
    if isinstance(scheduler, Client):
        if scheduler.status != "running":
            raise InputError(f"scheduler must be a running Dask client; it is {scheduler.status}")
        return scheduler
    # Without an address, `Client` would start a local cluster.
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(f"scheduler must be an address or a Dask Client, not {scheduler!r}")
    try:
        if not scheduler.startswith("inproc:"):
            get_address_host_port(scheduler)  # A client that fails on this hangs as it is deleted.
        return Client(scheduler, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
