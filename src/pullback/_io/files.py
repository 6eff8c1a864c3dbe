"""The bytes of a file, within limits on its size and on its decompressed size.

Messages call the file "it": callers prefix its name.
"""

import copy
import gzip
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .._core.errors import InputError

MAX_BYTES = 2**30
MAX_RATIO = 100  # measurements seldom compress to less than a tenth
MAX_MEMBERS = 10_000
# Below these decompressed sizes any ratio is accepted. Parsing text takes many times its size in
# memory, unlike arrays, and a sparse weight matrix compresses very well.
TEXT_ALLOWANCE, ARRAY_ALLOWANCE = 2**25, 2**28
CHUNK_BYTES = 2**20

ZIP_SIGNATURE = b"PK"


class InputFile(NamedTuple):
    raw: bytes
    path: Path


def read_bytes(path: Path) -> bytes:
    try:
        check_file_size(path.stat().st_size)
        with path.open("rb") as file:
            raw = file.read() if path.is_file() else read_stream(file, check_file_size)
    except OSError as error:
        raise InputError(f"it cannot be read ({(error.strerror or '').lower()})") from None
    if not raw:
        raise InputError("it is empty")
    return raw


def read_stream(stream: io.BufferedIOBase | BinaryIO, check: Callable[[int], None]) -> bytes:
    """A stream whose size is not known in advance. `check` gets the size read so far."""
    buffer = io.BytesIO()
    while buffer.write(stream.read(CHUNK_BYTES)):
        check(buffer.tell())
    return buffer.getvalue()


def decompress_gzip(raw: bytes) -> bytes:
    with report_corruption("gzip file"), gzip.open(source := io.BytesIO(raw)) as file:
        return read_stream(file, lambda size: check_expansion(size, source.tell(), TEXT_ALLOWANCE))


def open_zip(raw: bytes, allowance: int = ARRAY_ALLOWANCE) -> zipfile.ZipFile:
    """The archive, after checking that every member is intact and all are within the limits."""
    with report_corruption("zip archive"):
        archive = zipfile.ZipFile(io.BytesIO(raw))
        members = archive.infolist()
        if len(members) > MAX_MEMBERS:
            raise InputError(f"it has {len(members):,} members, and the limit is {MAX_MEMBERS:,}")
        check_expansion(sum(member.file_size for member in members), len(raw), allowance)
        for member in members:
            _check_member(archive, member)
    return archive


def check_file_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES / 2**30:g} GiB")


def check_expansion(size: int, file_size: int, allowance: int = ARRAY_ALLOWANCE) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it decompresses to more than the limit of {MAX_BYTES / 2**30:g} GiB")
    if size > max(allowance, MAX_RATIO * file_size):
        raise InputError(
            f"it decompresses to over {allowance // 2**20} MiB and over {MAX_RATIO} times its "
            "size, which is past the limit. If it is valid, save it uncompressed"
        )


@contextmanager
def report_corruption(kind: str) -> Iterator[None]:
    """Libraries raise exceptions of every type for a corrupt file."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(f"the {kind} is truncated or corrupt ({error!s:.100})") from None


def _check_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    """Other libraries decompress past the size that a member declares, so verify that size."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"zip members must use deflate, got compression {member.compress_type}")
    extended = copy.copy(member)
    extended.file_size += 1
    with archive.open(extended) as file:
        if sum(map(len, iter(lambda: file.read(CHUNK_BYTES), b""))) != member.file_size:
            raise zipfile.BadZipFile(f"{member.filename!r} is not {member.file_size:,} bytes long")
