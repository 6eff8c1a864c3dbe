"""Read the files of `torch.save` without torch, whose `weights_only` loader rejects many."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..._adapters.names import format_names
from ..._core.errors import InputError
from ..files import ZIP_SIGNATURE, open_zip, report_corruption
from .inert_pickle import PickledObject, get_global_name, parse_pickle
from .tensors import OpaqueValue
from .torch_tensors import STORAGE_TYPES, Storage, find_tensor

# The pickled magic number that starts a file saved without the zip container.
LEGACY_MAGIC = b"\x8a\x0a" + 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
MAX_KEY_LENGTH = 1000
MAX_VISIT_COUNT = 16  # per container: nested shared references multiply exponentially
_OPTIMISER_KEY = re.compile(r"(^|\.)(state\.\d+|param_groups)\.")
_CONTENT_FIELDS = ("_content", "_val", "__dict__")  # of OmegaConf nodes and Pydantic models
_SAVE_ADVICE = "save the weights alone, with torch.save(model.state_dict(), path)"


def is_checkpoint(raw: bytes) -> bool:
    """Test the start of the file only, so that a truncated one is still recognised."""
    if raw.startswith(ZIP_SIGNATURE):
        return b"/data.pkl" in raw[:1024]
    return raw.startswith(b"\x80") and LEGACY_MAGIC in raw[:32]


def read_checkpoint(raw: bytes) -> dict[str, Any]:
    """Return the tensors, numbers, strings and opaque objects in the file, by dotted name."""
    with report_corruption("torch file"):
        parse_file = _parse_zip if raw.startswith(ZIP_SIGNATURE) else _parse_legacy
        entries = _flatten_content(*parse_file(raw))
        return {name: value for name, value in entries if not _OPTIMISER_KEY.search(name)}


def _parse_zip(raw: bytes) -> tuple[Any, int]:
    archive = open_zip(raw)
    members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
    if "constants.pkl" in members:
        raise InputError(f"the file is a TorchScript program, which is never run; {_SAVE_ADVICE}")
    is_big_endian = "byteorder" in members and archive.read(members["byteorder"]) == b"big"
    storages: dict[str, Storage] = {}
    stream = io.BytesIO(archive.read(members["data.pkl"]))
    content = parse_pickle(stream, partial(_resolve_persistent_id, storages))
    for key, storage in storages.items():
        storage.data = archive.read(members[f"data/{key}"])
        storage.byte_order = ">" if is_big_endian else "<"
    return content, sum(member.file_size for member in members.values())


def _parse_legacy(raw: bytes) -> tuple[Any, int]:
    """Parse three header pickles, the content, the storage keys, and then each storage."""
    stream = io.BytesIO(raw)
    for _ in range(3):
        parse_pickle(stream)
    storages: dict[str, Storage] = {}
    content = parse_pickle(stream, partial(_resolve_persistent_id, storages))
    keys = parse_pickle(stream)
    end = stream.tell()
    for key in keys:
        offset = end + 8
        end = offset + int.from_bytes(raw[end:offset], "little") * storages[key].item_size
        if end > len(raw):
            raise ValueError(f"expected at least {end:,} bytes, got {len(raw):,}")
        storages[key].data = memoryview(raw)[offset:end]
    return content, len(raw)


def _resolve_persistent_id(storages: dict[str, Storage], persistent_id: Any) -> Any:
    match persistent_id:
        case ("module", placeholder, *_):
            return placeholder
        case ("storage", storage_class, str(key), _, _, *view) if not any(view):
            dtype, item_size = STORAGE_TYPES[storage_class.global_name.rpartition(".")[2]]
            storage = storages.setdefault(key, Storage(dtype, item_size))
            if storage.dtype != dtype:
                raise ValueError(f"one storage is both {storage.dtype} and {dtype}")
            return storage
    raise ValueError("unknown persistent ID")


def _flatten_content(content: Any, file_size: int) -> Iterator[tuple[str, Any]]:
    """Yield the leaves. A shared container repeats its settings, but not its tensors."""
    pending: list[tuple[str, Any, tuple[int, ...], bool]] = [("", content, (), False)]
    visit_counts: Counter[int] = Counter()
    while pending:
        name, value, ancestors, is_repeat = pending.pop()
        if (size := len(name)) > MAX_KEY_LENGTH:
            raise InputError(f"a key must have at most {MAX_KEY_LENGTH:,} characters, got {size:,}")
        value = _unwrap_content(value)
        if (tensor := find_tensor(value, file_size)) is not None:
            if not is_repeat:
                yield name, tensor
        elif isinstance(value, str | float | int):
            yield name, np.array(value)
        elif children := _list_children(value):
            visit_counts[id(value)] += 1
            if id(value) not in ancestors and visit_counts[id(value)] <= MAX_VISIT_COUNT:
                context = (*ancestors, id(value)), visit_counts[id(value)] > 1
                prefix = f"{name}." if name else ""
                pending += [(f"{prefix}{key}", child, *context) for key, child in children[::-1]]
        elif get_global_name(value):
            yield name, OpaqueValue((), partial(_reject_object, name), _get_label(value))


def _unwrap_content(value: Any) -> Any:
    if isinstance(value, PickledObject) and isinstance(value.state, dict):
        return next((value.state[key] for key in _CONTENT_FIELDS if key in value.state), value)
    return value


def _list_children(value: Any) -> list[tuple[str | int, Any]]:
    if isinstance(value, PickledObject):
        value = _get_fields(value)
    if isinstance(value, dict):
        return [(key, child) for key, child in value.items() if isinstance(key, str | int)]
    return list(enumerate(value)) if isinstance(value, list | tuple) else []


def _get_fields(record: PickledObject) -> Any:
    """Return the items of a mapping or sequence, or the attributes of any other object."""
    if record.global_name == "collections.OrderedDict":  # Its state is torch's `_metadata`.
        return record.entries or dict(*record.arguments)
    match record.state:
        case {"_modules": modules, "_parameters": parameters}:
            # A loss or an activation has neither, and is only a hyperparameter.
            if any(getattr(mapping, "entries", mapping) for mapping in (modules, parameters)):
                raise InputError(
                    f"the file holds Python objects such as {format_names([record.global_name])}, "
                    f"a whole model, whose code is never run; {_SAVE_ADVICE}"
                )
            return None
        case dict(attributes) | (None | dict(), dict(attributes)):
            return record.entries or record.elements or attributes
    return record.entries or record.elements


def _get_label(value: Any) -> str:
    match getattr(value, "arguments", ()):
        case (str(label),):
            return label
    return value.global_name.rpartition(".")[2]


def _reject_object(name: str) -> None:
    raise InputError(f"{format_names([name])} is no tensor or plain number, so it is never loaded")
