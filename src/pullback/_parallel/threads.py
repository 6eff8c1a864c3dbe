"""The thread pool. Kernels are serial and release the GIL, so threads run them concurrently."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from contextvars import Context, ContextVar
from typing import Any

from .._core.validation import as_count
from .blas import is_blas_serial, limit_thread_blas
from .blas import use_serial_blas as use_serial_blas

_limit: ContextVar[int | None] = ContextVar("limit", default=None)
_cancel_event: ContextVar[threading.Event | None] = ContextVar("cancel_event", default=None)


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    """Limit the number of threads that pullback uses inside a `with` block.

    Results are identical at any thread count. The limit applies to the calling thread only.

    Parameters
    ----------
    count : int or None
        The maximum number of threads, at least 1. None, or a value above the number of available
        CPU cores, means all of them.

    Returns
    -------
    context manager
        It restores the previous limit on exit.

    Examples
    --------
    >>> with pb.threads(1):
    ...     orbit = pb.trajectory(pb.catalog.henon(), 100, rng=0)
    >>> np.array_equal(orbit, pb.trajectory(pb.catalog.henon(), 100, rng=0))
    True
    """
    with _limit.set(None if count is None else as_count(count, "the thread count")):
        yield


def allow_threads(threaded: bool) -> AbstractContextManager[None]:
    """Keep the caller's thread limit if `threaded`; use one thread for work that holds the GIL."""
    return threads(_limit.get() if threaded else 1)


def get_thread_count() -> int:
    """Return the number of threads that the caller may use."""
    core_count = os.process_cpu_count() or 1
    return min(_limit.get() or core_count, core_count)


def raise_if_cancelled() -> None:
    """Raise `CancelledError` in a worker whose pool has been closed, as after Ctrl-C."""
    if (cancel_event := _cancel_event.get()) and cancel_event.is_set():
        raise CancelledError


class ThreadPool:
    """A pool for tasks that release the GIL."""

    def __init__(self, task: Callable[[Any], Any], count: int) -> None:
        self._task, self._count, self._cancel_event = task, count, threading.Event()
        settings = self._cancel_event, is_blas_serial()
        self._executor = ThreadPoolExecutor(count, initializer=_init_worker, initargs=settings)

    def submit(self, item: Any) -> Future[Any]:
        return self._executor.submit(self._task, item)

    def run_inline(self, item: Any) -> Future[Any]:
        """Run the task on the calling thread, with a worker's context variables."""
        context, future = Context(), Future[Any]()
        context.run(_init_worker, self._cancel_event)
        try:
            future.set_result(context.run(self._task, item))
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        self._cancel_event.set()
        self._executor.shutdown(wait=False, cancel_futures=True)


def _init_worker(cancel_event: threading.Event, limit_blas: bool = False) -> None:
    """Not a method: that would keep the pool and its task's data alive in a reference cycle."""
    _limit.set(1)
    _cancel_event.set(cancel_event)
    if limit_blas:
        limit_thread_blas()


def map_parallel[T, R](
    task: Callable[[T], R], items: Sequence[T], *, blocking: bool = False
) -> Iterator[R]:
    """Yield `task(item)` for each item, in order, and raise the first error in that order.

    Nested calls run serially. The calling thread also runs tasks: if it only waited, the workers
    would often be scheduled on one core at first. With `blocking`, it only waits, because a long
    LAPACK call would delay its handling of Ctrl-C.
    """
    worker_count = min(get_thread_count(), len(items))
    if worker_count <= 1:
        for item in items:
            raise_if_cancelled()
            yield task(item)
        return
    with closing(ThreadPool(task, worker_count if blocking else worker_count - 1)) as pool:
        futures, pending = dict(enumerate(map(pool.submit, items))), deque(range(len(items)))
        for next_index in range(len(items)):
            while pending and not blocking and not futures[next_index].done():
                if (index := pending.popleft()) >= next_index and futures[index].cancel():
                    futures[index] = pool.run_inline(items[index])
            yield futures.pop(next_index).result()


def run_concurrently(*jobs: Callable[[], Any]) -> list[Any]:
    """Call each of `jobs` through `map_parallel`, and return their results."""
    return list(map_parallel(lambda job: job(), jobs))
