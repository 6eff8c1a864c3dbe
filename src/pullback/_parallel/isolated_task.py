"""Run a Dask worker's tasks in child processes, so that a crash never kills the worker.

Dask would rerun a crashing task on one worker after another. A `LocalCluster` permanently closes
workers that keep restarting, and the remaining tasks would then never run.
"""

import weakref
from contextlib import ExitStack, closing
from typing import Any

from .process_pool import ProcessPool
from .serialised_task import SerialisedTask


class IsolatedTask:
    """Runs each concurrent call in its own child process, kept until this object is collected."""

    def __init__(self, task: SerialisedTask) -> None:
        self._task = task
        self._idle_pools: list[ProcessPool] = []
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return IsolatedTask, (self._task,)

    def __call__(self, item: Any) -> tuple[Any, BaseException | None]:
        """Return (result, error): Dask would log a raised error, and keep this object alive."""
        self._task.check_environment()
        try:
            pool = self._idle_pools.pop()
        except IndexError:
            pool = self._cleanup.enter_context(closing(ProcessPool(self._task, 1)))
        try:
            future = pool.submit(item)
            error = future.exception()
            return None if error else future.result(), error
        finally:
            self._idle_pools.append(pool)
