"""A pool of local processes, for tasks that hold the GIL or may crash.

Each worker is a new interpreter, connected by pipes to one thread of the caller. So a crash fails
only one item, scripts need no `__main__` guard, and no worker inherits a lock or outlives the
caller.
"""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from .executor import WorkerLostError
from .serialised_task import SerialisedTask
from .threads import ThreadPool, raise_if_cancelled

_COMMAND = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"
_SERIAL_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_PR_SET_PDEATHSIG = 1


class ProcessPool(ThreadPool):
    """Up to `count` workers, started on demand and replaced when they die."""

    def __init__(self, task: SerialisedTask, count: int) -> None:
        super().__init__(self._call_worker, count)
        self._serialised_task, self._lock = task, threading.Lock()
        self._workers: dict[int, subprocess.Popen[bytes]] = {}

    def get_capacity(self) -> int:
        """Keep the queue short: results that the caller has not stored are lost if it dies."""
        return self._count + -(-self._count // 2)

    def close(self) -> None:
        with self._lock:
            super().close()
            for worker in self._workers.values():
                worker.kill()
        self._executor.shutdown()
        for worker in self._workers.values():
            _reap_worker(worker)

    def _call_worker(self, item: Any) -> Any:
        thread_id, messages = threading.get_ident(), [item]
        with self._lock:
            raise_if_cancelled()
            if thread_id not in self._workers:
                self._workers[thread_id], messages = _start_worker(), [self._serialised_task, item]
        worker = self._workers[thread_id]
        assert worker.stdin and worker.stdout
        try:
            for message in messages:
                _send_message(message, worker.stdin)
            result, error = pickle.load(worker.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            with self._lock:
                del self._workers[thread_id]
            status = _reap_worker(worker)
            cause = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise WorkerLostError(cause) from None
        if error:
            raise error
        return result


def _start_worker() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-u", "-c", _COMMAND, *map(str, sys.path)]
    pipe, env = subprocess.PIPE, os.environ | _SERIAL_ENVIRONMENT
    # In a new session, so that only the caller receives Ctrl-C.
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, start_new_session=True)


def _reap_worker(worker: subprocess.Popen[bytes]) -> int:
    """Close the pipes, which makes a running worker exit, and return its exit status."""
    with suppress(OSError), worker:
        pass
    return worker.wait()


def _send_message(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def main() -> None:
    """Run a worker's main loop: read the serialised task, then respond to each item."""
    # Compiled code that holds the GIL would keep `read_requests` from detecting the caller's exit.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    requests, responses = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # A task's output must reach neither the pipe nor the caller's stdout.
    queue: SimpleQueue[Any] = SimpleQueue()

    def read_requests() -> None:
        try:
            while True:
                queue.put(pickle.load(requests))
        finally:
            os._exit(1)

    threading.Thread(target=read_requests, daemon=True).start()
    task = queue.get()
    while True:
        try:
            _send_message((task(queue.get()), None), responses)
        except Exception as error:
            _send_message((None, error), responses)
