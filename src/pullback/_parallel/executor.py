"""Submit work to a process or Dask pool in batches, and retry the items of workers that die."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, Protocol

BATCH_SECONDS = 0.02  # target duration of a batch; messaging would dominate shorter ones
MAX_BATCH_SIZE = 500
POLL_SECONDS = 1.0  # interval for polling the pool's capacity while nothing completes


class WorkerLostError(Exception):
    """A worker died, possibly because of the item that it was processing."""


class Pool(Protocol):
    """Workers that all run the same task."""

    def get_capacity(self) -> int:
        """Return how many submissions to keep in flight so that no worker is idle."""

    def submit(self, item: Any) -> Future[Any]:
        """Schedule the task for one item."""


def _iterate_completed_batches[T](
    pool: Pool, items: Iterable[T], max_running: int | None = None
) -> Iterator[tuple[T, Future[Any]]]:
    """Yield (item, future) in order of completion, consuming `items` lazily."""
    pending, running = iter(items), dict[Future[Any], T]()
    finished: SimpleQueue[Future[Any]] = SimpleQueue()
    while True:
        capacity = pool.get_capacity()  # It also raises if the pool has become unusable.
        for item in islice(pending, max((max_running or capacity) - len(running), 0)):
            future = pool.submit(item)
            running[future] = item
            future.add_done_callback(finished.put)
        if not running:
            return
        with suppress(Empty):
            future = finished.get(timeout=POLL_SECONDS)
            yield running.pop(future), future


def map_in_batches[T](
    pool: Pool, items: Iterable[T], *, isolated: bool
) -> Iterator[list[tuple[T, Any]]]:
    """Yield lists of (item, result) as they complete, from a pool whose task calls `run_batch`.

    Items whose worker died are retried individually at the end; after a second death, the result is
    a `WorkerLostError`. `isolated` means that a death fails only one submission, so that the
    retries may run concurrently.
    """
    pending, retries, size = deque(items), list[list[T]](), 1

    def generate_batches() -> Iterator[list[T]]:
        while pending:
            fair_size = -(-len(pending) // pool.get_capacity())
            yield [pending.popleft() for _ in range(min(size, fair_size))]

    while pending:
        for batch, future in _iterate_completed_batches(pool, generate_batches()):
            try:
                results, seconds = future.result()
            except WorkerLostError:
                retries += [[item] for item in batch]
                continue
            size = int(min(max(BATCH_SECONDS * len(results) / (seconds + 1e-9), 1), MAX_BATCH_SIZE))
            pending.extendleft(reversed(batch[len(results) :]))
            yield list(zip(batch, results, strict=False))
    for [item], future in _iterate_completed_batches(pool, retries, None if isolated else 1):
        try:
            [result], _ = future.result()
        except WorkerLostError as error:
            result = error
        yield [(item, result)]


def run_batch[T](task: Callable[[T], Any], batch: Sequence[T]) -> tuple[list[Any], float]:
    """Run items until BATCH_SECONDS have elapsed; return their results and the elapsed seconds."""
    start, results = time.perf_counter(), []
    for item in batch:
        results.append(task(item))
        if (seconds := time.perf_counter() - start) > BATCH_SECONDS:
            break
    return results, seconds
