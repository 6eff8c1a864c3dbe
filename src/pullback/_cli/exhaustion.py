"""End a command that runs out of memory or disk space with one message."""

import errno
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .._core.formatting import sanitise_text
from .._core.memory import is_memory_low, is_out_of_memory

_RESOURCE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EAGAIN)
_MAX_DETAIL_LENGTH = 200

# Held while output files are replaced, so that no other thread ends the process between two.
exit_lock = threading.RLock()


def exit_if_resources_exhausted(error: BaseException) -> None:
    """Exit with status 1 if a lack of memory or disk space caused `error`; otherwise return."""
    try:
        message = _describe_exhaustion(error)
    except MemoryError:
        message = b"Error: out of memory\n"
    if message is None:
        return
    # A normal exit would wait for threads, and run finalisers that fail for the same reason.
    with exit_lock:
        try:
            with suppress(OSError):
                os.write(2, b"\x1b[?25h" if os.isatty(2) else b"")  # Progress bars hide the cursor.
                os.write(2, message)
        finally:
            os._exit(1)


def install_exception_hooks() -> None:
    """Do the same for exceptions in background threads and finalisers, which no caller catches."""
    threading.excepthook = _wrap_hook(threading.excepthook)
    sys.unraisablehook = _wrap_hook(sys.unraisablehook)


def _wrap_hook(default_hook: Callable[[Any], object]) -> Callable[[Any], None]:
    def handle_exception(arguments: Any) -> None:
        if is_out_of_memory(arguments.exc_value):
            exit_if_resources_exhausted(arguments.exc_value)
        default_hook(arguments)

    return handle_exception


def _describe_exhaustion(error: BaseException) -> bytes | None:
    if isinstance(error, OSError) and error.errno in _RESOURCE_ERRNOS:
        text = f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}"
    elif is_out_of_memory(error) or is_memory_low():
        # Import errors end with their cause, after lines of advice.
        detail = str(error).strip().rpartition("\n")[2][:_MAX_DETAIL_LENGTH] or type(error).__name__
        text = f"out of memory ({detail}). Raise the memory limit, or use fewer --jobs or --rows"
    else:
        return None
    return f"Error: {sanitise_text(text)}\n".encode(errors="replace")
