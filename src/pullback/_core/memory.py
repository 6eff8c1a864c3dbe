"""Detect out-of-memory conditions, which libraries report through many exception types."""

import errno
import mmap

# Larger than any one mapping that an import, a thread's stack or the compiler needs.
_PROBE_BYTES = 256 * 2**20
_MESSAGES = ("can't start new thread", "failed to map segment", "std::bad_alloc")


def is_out_of_memory(error: BaseException | None) -> bool:
    """Return whether `error`, or one in its chain, reports a failed allocation or thread start."""
    visited = set()
    while error is not None and id(error) not in visited:
        is_enomem = isinstance(error, OSError) and error.errno == errno.ENOMEM
        if is_enomem or isinstance(error, MemoryError) or any(m in str(error) for m in _MESSAGES):
            return True
        visited.add(id(error))
        error = error.__cause__ or error.__context__
    return False


def is_memory_low() -> bool:
    """Return whether the process is near its memory limit, where libraries fail in any way."""
    try:
        mmap.mmap(-1, _PROBE_BYTES, access=mmap.ACCESS_COPY).close()
    except MemoryError, OSError:
        return True
    return False
