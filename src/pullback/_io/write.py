"""Write output files atomically, and never over a file that another program wrote."""

import os
import re
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from .._core.errors import InputError

# Near the top of every page, JSON document, figure and table that pullback writes.
_SIGNATURE = re.compile(
    rb'<meta name="generator" content="pullback|"generator": "pullback"|<!-- Made by pullback -->'
    rb"|\Agenerator,.*\r?\npullback |\Astep,.*_low_95"
)


def check_writable(paths: Iterable[Path]) -> None:
    """Raise unless each file can be written, and is either new or an earlier output."""
    for path in paths:
        try:
            directory = next(filter(os.path.lexists, path.absolute().parents))
            if not directory.is_dir():
                raise InputError(f"cannot write {path}: {directory} is not a directory")
            if not os.access(directory, os.W_OK | os.X_OK):
                raise InputError(f"cannot write {path}: no permission to write in {directory}")
            if os.path.lexists(path) and not (path.is_file() and _has_signature(path)):
                raise InputError(f"{path} exists and was not written by pullback; move it first")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file to a temporary path first, so that a full disk changes none of them."""
    check_writable(contents)
    temp_paths = {path: path.with_name(f".{path.name}.{secrets.token_hex(4)}") for path in contents}
    try:
        for path, data in contents.items():
            raw = data.encode(errors="backslashreplace") if isinstance(data, str) else data
            path.parent.mkdir(parents=True, exist_ok=True)
            with temp_paths[path].open("xb") as file:
                file.write(raw)
                file.flush()
                os.fsync(file.fileno())
        for path, temp_path in temp_paths.items():
            temp_path.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for temp_path in filter(os.path.lexists, temp_paths.values()):
            temp_path.unlink()


def _has_signature(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(1024)
        if head.startswith((b"generator,", b"step,")):  # a table's header can be long
            head += file.readline(2**20) + file.read(16)
    return bool(_SIGNATURE.search(head))
