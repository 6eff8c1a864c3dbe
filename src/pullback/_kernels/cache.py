"""The on-disk cache of compiled kernels, keyed by the source of this whole package.

Numba's own cache hashes only the file that defines a kernel, not the files that it inlines. It also
writes its index before the data, so a failed write would pair a new index with old machine code.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile

_PYTHON_TAG = f".py{sys.version_info.major}{sys.version_info.minor}{getattr(sys, 'abiflags', '')}."


def _hash_sources() -> str:
    """Hash the package's sources and the versions of the libraries that compile them."""
    versions = [library.__version__ for library in (numba, llvmlite, np)]
    return _hash_value([versions, *_hash_files(files(__package__))])


def _hash_files(directory: Traversable) -> Iterator[tuple[str, Any]]:
    for entry in sorted(directory.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py") and entry.is_file():
            yield entry.name, hashlib.sha256(entry.read_bytes()).hexdigest()
        elif entry.name != "__pycache__" and entry.is_dir():
            yield entry.name, list(_hash_files(entry))


def _hash_value(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


_SOURCE_HASH = _hash_sources()


class KernelCache(FunctionCache):
    """A cache whose read and write failures only cost a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        file_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, file_stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            # After an edit or an upgrade, this process may have imported files of both versions.
            if _hash_sources() == _SOURCE_HASH:
                _delete_stale_files(Path(self.cache_path))
                super().save_overload(signature, result)


class _CacheFiles(IndexDataCacheFile):
    """One atomically written file for each signature, with no index to keep consistent."""

    def __init__(self, directory: str, base_name: str, file_stamp: Any) -> None:
        super().__init__(directory, base_name, file_stamp)
        self._prefix = f"{base_name}.{_SOURCE_HASH}"

    def load(self, key: Any) -> Any:
        stored_key, data = self._load_data(self._get_file_name(key))
        return data if stored_key == key else None

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._get_file_name(key), (key, data))

    def _get_file_name(self, key: Any) -> str:
        identity = [key, self._source_stamp, numba.config.BOUNDSCHECK]
        return f"{self._prefix}.{_hash_value(identity)}.nbc"


def _delete_stale_files(directory: Path) -> None:
    """Delete what this Python compiled from other sources.

    Numba uses one cache directory for each source directory, so it holds no other package's files.
    """
    for path in directory.glob(f"*{_PYTHON_TAG}*nb[ci]*"):
        if _SOURCE_HASH not in path.name:
            with suppress(OSError):
                path.unlink()
