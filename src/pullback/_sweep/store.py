"""The durable store of a sweep: an append-only log of checksummed lines. See docs/sweeps.md."""

import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .._core.errors import InputError
from .._io.write import check_writable, write_files

FILE_NAME, LOCK_FILE_NAME = "cells.jsonl", ".cells.lock"
FORMAT_VERSION = 1
_HEADER = {"generator": "pullback", "format": "sweep"}
_LINE_TEMPLATE = b'{"crc32": "%08x", "record": %s}\n'
_RECORD_SLICE = slice(_LINE_TEMPLATE.index(b"%s") + 4, -2)

type Record = dict[str, Any]
type Appender = Callable[[Iterable[Record]], None]


def read_records(directory: Path) -> Iterator[Record]:
    """Yield every intact record, oldest first. Truncated or corrupt lines are skipped."""
    path = directory / FILE_NAME
    try:
        with path.open("rb") as file:
            _check_header(file.readline(1000), path)
            for line in file:
                payload = line[_RECORD_SLICE]
                if line == _LINE_TEMPLATE % (zlib.crc32(payload), payload):
                    yield json.loads(payload)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def open_for_append(directory: Path) -> Iterator[Appender]:
    """Lock `directory`, and yield a function that appends records and syncs them to disk."""
    path = directory / FILE_NAME
    check_writable([path])
    with ExitStack() as stack:
        with _translate_write_errors(path):
            directory.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(directory / LOCK_FILE_NAME, timeout=0))
            if not path.exists():
                write_files({path: json.dumps(_HEADER | {"version": FORMAT_VERSION}) + "\n"})
                _sync_directory(directory)
            file = stack.enter_context(path.open("a+b", buffering=0))
            file.seek(0)
            _check_header(file.readline(1000), path)

        def write(data: bytes) -> None:
            with _translate_write_errors(path):
                while data:
                    data = data[file.write(data) :]
                os.fsync(file.fileno())

        file.seek(-1, os.SEEK_END)
        if file.read(1) != b"\n":  # The previous run was killed while it wrote a line.
            write(b"\n")
        yield lambda records: write(b"".join(map(_encode_record, records)))


def _encode_record(record: Record) -> bytes:
    payload = json.dumps(record).encode()
    return _LINE_TEMPLATE % (zlib.crc32(payload), payload)


def _check_header(line: bytes, path: Path) -> None:
    try:
        header = json.loads(line)
        is_store, is_newer = _HEADER.items() <= header.items(), header["version"] > FORMAT_VERSION
    except ValueError, AttributeError, KeyError, TypeError:
        is_store = is_newer = False
    if not is_store:
        raise InputError(f"{path} is not the store of a sweep: its header is {line[:60]!r}")
    if is_newer:
        hint = f"this release reads up to version {FORMAT_VERSION}, so upgrade pullback"
        raise InputError(f"{path} has format version {header['version']}; {hint}")


@contextmanager
def _translate_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(f"another sweep is running in {path.parent}") from None
    except OSError as error:
        hint = "The stored cells are intact; run again to resume"
        raise InputError(f"cannot write {path}: {error.strerror}. {hint}") from None


def _sync_directory(directory: Path) -> None:
    """A new file survives a power failure only once its directory entry is synced too."""
    with suppress(OSError):  # Windows cannot open a directory.
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
