"""Progress reporting: computations report their stages to an optional callback."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ProgressCallback = Callable[[str, int, int], None]  # (label, completed, total)

_callback: ContextVar[ProgressCallback | None] = ContextVar("callback", default=None)


@contextmanager
def use_progress_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Send the progress reported inside the block to `callback`."""
    with _callback.set(callback):
        yield


def report_progress(label: str, completed: int, total: int) -> None:
    """Report that `completed` of the `total` steps of the stage `label` are finished."""
    if callback := _callback.get():
        callback(label, completed, total)


def track_progress[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield `items`, reporting each as one step of the stage `label`."""
    report_progress(label, 0, total)
    for completed, item in enumerate(items, 1):
        yield item
        report_progress(label, completed, total)


@contextmanager
def report_stage(label: str) -> Iterator[None]:
    """Report the beginning and the end of a stage that has no countable steps."""
    report_progress(label, 0, 1)
    yield
    report_progress(label, 1, 1)
