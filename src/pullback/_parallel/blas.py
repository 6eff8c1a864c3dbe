"""Limit BLAS to one thread, so that its rounding does not depend on the number of cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, NamedTuple


class _Libraries(NamedTuple):
    """threadpoolctl's controllers, by the scope of their thread limit."""

    process_wide: list[Any]
    thread_local: list[Any]


class _ThreadState(threading.local):
    is_serial = False


_thread_state = _ThreadState()
_lock = threading.Lock()
_user_count = 0
_process_limits = ExitStack()


@contextmanager
def use_serial_blas() -> Iterator[None]:
    """Use one BLAS thread inside the block. Blocks may nest, and overlap between threads."""
    if _thread_state.is_serial:
        yield
        return
    libraries = _find_libraries()
    with _limit_process(libraries.process_wide), _limit_libraries(libraries.thread_local):
        _thread_state.is_serial = True
        try:
            yield
        finally:
            _thread_state.is_serial = False


def is_blas_serial() -> bool:
    """Return whether the calling thread is inside `use_serial_blas`."""
    return _thread_state.is_serial


def limit_thread_blas() -> None:
    """Set the thread-local limits of a pool's worker thread, for its lifetime."""
    for library in _find_libraries().thread_local:
        library.set_num_threads(1)


@contextmanager
def _limit_process(libraries: list[Any]) -> Iterator[None]:
    """The first thread to enter sets the limits, and the last to leave restores them."""
    global _user_count
    with _lock:
        if not _user_count:
            _process_limits.enter_context(_limit_libraries(libraries))
        _user_count += 1
    try:
        yield
    finally:
        with _lock:
            _user_count -= 1
            if not _user_count:
                _process_limits.close()


@contextmanager
def _limit_libraries(libraries: list[Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for library in libraries:
            if (original_count := library.get_num_threads()) not in (1, None):
                stack.callback(_set_thread_count, library, original_count)
                _set_thread_count(library, 1)
        yield


def _set_thread_count(library: Any, count: int) -> None:
    if library.internal_api != "openblas" or _is_thread_local(library):
        library.set_num_threads(count)
        return
    # threadpoolctl silently ignores every thread but the one that first set OpenBLAS's limit.
    # Take that control, and release it so that the user's threads are not ignored in turn.
    library.clear_controlling_thread(force=True)
    library.set_num_threads(count)
    library.clear_controlling_thread()


def _is_thread_local(library: Any) -> bool:
    api = library.internal_api
    return api == "mkl" or (api == "openblas" and library.threading_layer == "openmp")


@cache
def _find_libraries() -> _Libraries:
    import scipy.linalg  # noqa: F401 - SciPy has a BLAS of its own, found only once loaded.
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    process_wide = [library for library in libraries if not _is_thread_local(library)]
    return _Libraries(process_wide, list(filter(_is_thread_local, libraries)))
