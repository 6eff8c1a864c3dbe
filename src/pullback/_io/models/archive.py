"""The pullback model format: a zip of versioned JSON and .npy arrays (docs/model-format.md)."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..._core.errors import InputError
from ..._core.validation import as_count, as_path
from ..files import MAX_BYTES, open_zip, read_bytes, report_corruption
from ..formats.npy import parse_npy
from ..write import write_files
from .serialisation import UPGRADE_ADVICE, deserialise_value, is_storable, serialise_value

VERSION = 1
MANIFEST = "pullback.json"
MAX_MANIFEST_BYTES = 2**20
_FIRST_NAME_OFFSET = 30  # of the first member's name in a zip archive


def save(model: object, path: str | os.PathLike[str]) -> None:
    """Write a model to a file atomically, in the format of docs/model-format.md.

    Parameters
    ----------
    model : ESN, Layers, Forecaster or Predictor
        The same model always gives the same bytes.
    path : str or os.PathLike
        The output file. An existing file is replaced only if pullback wrote it.

    Raises
    ------
    InputError
        If `model` holds code, as a `Map` does, or `path` cannot be written.

    Examples
    --------
    >>> import pullback as pb
    >>> pb.save(pb.ESN.random(20, 2, spectral_radius=0.9, rng=0), "network.pullback")
    """
    raw = serialise_model(model)
    write_files({as_path(path): raw})


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code is run from the file.

    Parameters
    ----------
    path : str or os.PathLike
        A file in the format of docs/model-format.md.

    Returns
    -------
    ESN, Layers, Forecaster or Predictor
        The saved model, bit for bit.

    Raises
    ------
    InputError
        If the file is corrupt, in another format, or from a newer release.

    Examples
    --------
    >>> import pullback as pb
    >>> pb.save(pb.ESN.random(20, 2, spectral_radius=0.9, rng=0), "network.pullback")
    >>> pb.load("network.pullback").states
    20
    """
    with open_model_file(path) as raw:
        return deserialise_model(raw)


def serialise_model(model: object) -> bytes:
    """Serialise `model` to the bytes that `save` writes."""
    if not is_storable(model):
        raise InputError(
            f"a {type(model).__name__} cannot be saved: a model file holds weights and no code, "
            "so model must be an ESN, Layers, Forecaster or Predictor"
        )
    arrays: dict[str, Any] = {}
    data = serialise_value(model, "model", arrays)
    manifest = {"generator": "pullback", "version": VERSION, "model": data}
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        text = json.dumps(manifest, indent=1, allow_nan=False)
        archive.writestr(_create_zip_entry(MANIFEST), text)
        for name, array in arrays.items():
            member = io.BytesIO()
            np.save(member, array, allow_pickle=False)
            archive.writestr(_create_zip_entry(name), member.getbuffer())
    if stream.tell() > MAX_BYTES:
        raise InputError(f"the model is over the limit of {MAX_BYTES / 2**30:g} GiB for a file")
    return stream.getvalue()


def is_model_file(raw: bytes) -> bool:
    """Test the start of the file only, so that a truncated one is still recognised."""
    return raw.startswith(b"PK\3\4") and raw.startswith(MANIFEST.encode(), _FIRST_NAME_OFFSET)


def deserialise_model(raw: bytes) -> Any:
    """Deserialise the result of `serialise_model`."""
    if not is_model_file(raw):
        raise InputError(
            "the file is not a pullback model, which save writes; read_network and --network "
            "read other programs' networks"
        )
    with report_corruption("pullback model"), open_zip(raw) as archive:
        unread_members = set(archive.namelist())

        def read_array(name: str) -> Any:
            if name not in unread_members:  # Repeated references could exhaust memory.
                problem = f"the array {name[:80]!r} is missing or repeated"
                raise InputError(f"the file is corrupt: {problem}")
            unread_members.remove(name)
            return parse_npy(archive.read(name)).copy()

        model = deserialise_value(_read_manifest(archive)["model"], read_array)
    if not is_storable(model):
        raise InputError("the file is corrupt: it holds no model")
    return model


@contextmanager
def open_model_file(path: str | os.PathLike[str]) -> Iterator[bytes]:
    """Yield the file's bytes, and prefix `path` to any `InputError` raised in the block."""
    file = as_path(path)
    try:
        yield read_bytes(file)
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None


def _read_manifest(archive: zipfile.ZipFile) -> Any:
    if archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise InputError(f"{MANIFEST} is over the limit of {MAX_MANIFEST_BYTES // 2**20} MiB")
    manifest = json.loads(archive.read(MANIFEST))
    version = as_count(manifest["version"], "the format version")
    if version > VERSION:
        raise InputError(f"the format is version {version}, not {VERSION}, so {UPGRADE_ADVICE}")
    return manifest


def _create_zip_entry(name: str) -> zipfile.ZipInfo:
    """Create an entry with a fixed timestamp and platform, for reproducible bytes."""
    entry = zipfile.ZipInfo(name)
    entry.create_system, entry.external_attr = 3, 0o644 << 16
    return entry
