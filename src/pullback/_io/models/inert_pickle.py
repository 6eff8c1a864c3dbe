"""Parse a pickle into inert records. No name in the file is imported, and none is called."""

import pickle
from collections.abc import Callable, Iterable
from typing import IO, Any, ClassVar

from ..._core.errors import InputError

# These decide only between ignoring an object and refusing the file: neither runs anything.
_DATA_PACKAGES = frozenset(
    {"_codecs", "array", "collections", "copyreg", "datetime", "dateutil", "functools", "numpy"}
    | {"pandas", "pytz", "re", "time", "torch", "zoneinfo"}
)
_DATA_BUILTINS = frozenset(
    {"bytearray", "bytes", "complex", "frozenset", "object", "range", "set", "slice", "xrange"}
)


class PickledObject:
    """What a pickle would pass to a class or function. Each global gets its own subclass."""

    global_name: ClassVar[str]
    arguments: tuple[Any, ...]
    state: Any
    entries: dict[Any, Any]
    elements: list[Any]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        match cls.global_name, arguments:
            case "builtins.getattr", (type(global_name=parent), str(attribute)):  # type: ignore[misc]
                return _create_placeholder(f"{parent}.{attribute}")
        record = super().__new__(cls)
        record.arguments, record.state, record.entries, record.elements = arguments, None, {}, []
        return record

    def __init__(self, *arguments: Any) -> None:
        """Reached only where the pickle calls the global; `__new__` alone creates an instance."""
        package, _, name = self.global_name.partition(".")
        is_class = name.rpartition(".")[2].lstrip("_")[:1].isupper()
        is_builtin = package == "builtins" and name in _DATA_BUILTINS
        if not (is_class or is_builtin or package in _DATA_PACKAGES):
            raise InputError(
                f"the file calls the function {self.global_name[:80]!r} when unpickled, and code "
                "from a file is never run; expected tensors and metadata"
            )

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, element: Any) -> None:
        self.elements.append(element)

    def extend(self, elements: Iterable[Any]) -> None:
        self.elements.extend(elements)


# The C unpickler allocates its memo up to any index that a corrupt file gives.
class _InertUnpickler(pickle._Unpickler):
    def find_class(self, module: str, name: str) -> type[PickledObject]:
        package = {"__builtin__": "builtins", "copy_reg": "copyreg"}.get(module, module)
        return _create_placeholder(f"{package}.{name}")


def _create_placeholder(global_name: str) -> type[PickledObject]:
    return type("Placeholder", (PickledObject,), {"global_name": global_name})


def parse_pickle(stream: IO[bytes], load_persistent: Callable[[Any], Any] | None = None) -> Any:
    """Parse the next pickle in `stream`; `load_persistent` resolves its persistent IDs."""
    unpickler = _InertUnpickler(stream, encoding="latin-1")
    if load_persistent is not None:
        unpickler.persistent_load = load_persistent  # type: ignore[method-assign, assignment]
    return unpickler.load()


def get_global_name(value: Any) -> str | None:
    """Return the dotted name of a pickled class or function, or of a pickled object's class."""
    return getattr(value, "global_name", None)
