"""Standard streams that record a failed write, so that it is reported once, at the end."""

import errno
import io
import os
import select
import sys
from typing import Any


class GuardedStream(io.RawIOBase):
    """Forwards to `raw` until a write fails; then it keeps `error` and discards the rest."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self.error: OSError | None = None

    def write(self, data: Any) -> int:
        if self.error is None:
            try:
                if self._raw is None:
                    raise OSError(errno.EBADF, os.strerror(errno.EBADF))
                while (byte_count := self._raw.write(data)) is None:
                    select.select([], [self._raw], [])  # A non-blocking pipe is full.
                return byte_count
            except OSError as error:
                self.error = error
        return len(data)

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._raw is not None and self._raw.isatty()

    def fileno(self) -> int:
        return super().fileno() if self._raw is None else self._raw.fileno()


def guard_stream(name: str) -> GuardedStream:
    """Replace `sys.stdout` or `sys.stderr`, which is None if its descriptor was closed."""
    original = getattr(sys, name)
    if original is not None and original is not getattr(sys, f"__{name}__"):
        return GuardedStream(None)  # A program that calls `main` has redirected it.
    buffer = getattr(original, "buffer", None)
    guard = GuardedStream(getattr(buffer, "raw", buffer))
    encoding = getattr(original, "encoding", "utf-8")
    errors = getattr(original, "errors", "replace")
    by_line = name == "stderr" or guard.isatty()
    stream = io.TextIOWrapper(io.BufferedWriter(guard), encoding, errors, line_buffering=by_line)
    setattr(sys, name, stream)
    return guard
