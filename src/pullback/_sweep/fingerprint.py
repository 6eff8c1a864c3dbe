"""Hash a user's function, so that results stored before an edit are not reused after it.

The hash covers the function's bytecode and every user-defined value, function and class that it
references. It ignores comments, line numbers and file names, and is the same in every process.
It is part of each stored key: a change to the bytes hashed here invalidates users' stores.
"""

import dis
import hashlib
import json
import pickle
import random
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec, resolve_name
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from .._core.errors import InputError
from .._core.lazy_imports import get_import_name, import_submodules, is_lazy_import, resolve_names
from .._parallel.serialised_task import create_pickling_error, is_user_file

_GENERATOR_TYPES = (np.random.Generator, np.random.RandomState, random.Random)
_FIELDS = ("code", "exceptiontable", "names", "varnames", "freevars", "argcount", "kwonlyargcount")
_IGNORED = {"__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"}
_IGNORED |= {"__dataclass_fields__", "__annotations__", "_abc_impl"}
# Deferred annotations (PEP 649) close over the class's whole namespace, its line number included.
_IGNORED |= {"__annotate__", "__annotate_func__", "__annotations_cache__", "__classdictcell__"}
# Frozen by format version 1, so that moving a public name between private modules keeps its hash.
_HASHED_MODULES = json.loads(Path(__file__).with_name("hashed_module_names.json").read_bytes())


def compute_fingerprint(value: Any) -> str:
    """Return the SHA-256 of `value` and of everything that it references."""
    # Resolving an import adds a submodule to a package that may have been hashed already.
    while True:
        hasher, module_count = _Hasher(), len(sys.modules)
        try:
            hasher.add_value(value)
        except (TypeError, pickle.PicklingError, RuntimeError) as error:
            raise create_pickling_error(error) from None
        if len(sys.modules) == module_count:
            return hasher.hash.hexdigest()


class _Hasher:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self._visited: dict[int, tuple[int, Any]] = {}  # The reference prevents reuse of the id.

    def add_value(self, value: Any) -> None:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            self._add_bytes(value if isinstance(value, bytes) else ascii(value).encode())
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._add_sequence("array", [str(value.dtype), value.shape, value.tobytes()])
        elif type(value) is tuple:
            self._add_sequence("tuple", value)
        elif isinstance(value, set | frozenset):
            self._add_sequence("set", sorted(map(compute_fingerprint, value)))
        elif id(value) in self._visited:
            self._add_sequence("again", [self._visited[id(value)][0]])
        else:
            self._visited[id(value)] = len(self._visited), value
            self._add_sequence(_get_type_name(value), _decompose_value(value))

    def _add_sequence(self, tag: str, components: Any) -> None:
        self._add_bytes(f"{tag} of {len(components)}".encode())
        for component in components:
            self.add_value(component)

    def _add_bytes(self, data: bytes) -> None:
        self.hash.update(len(data).to_bytes(8, "little"))
        self.hash.update(data)


def _get_type_name(value: Any) -> str:
    """Hash pullback's private metaclass as the standard one that format version 1 expects."""
    if not isinstance(value, type) or not type(value).__module__.startswith("pullback._"):
        return type(value).__qualname__
    return "ABCMeta" if any(base.__name__ == "System" for base in value.__mro__) else "type"


def _decompose_value(value: Any) -> list[Any]:
    """Return the components that determine the behaviour of `value`."""
    if type(value) is list:
        return value
    if type(value) in (dict, MappingProxyType):
        return list(value.items())
    if is_lazy_import(value):  # Its import has failed.
        return [get_import_name(value)]
    if isinstance(value, ModuleType):
        if not _is_user_module(value.__name__):
            return [value.__name__, _get_package_version(value.__name__)]
        import_submodules(value, None)
        names = [name for name in vars(value) if not name.startswith("__")]
        resolve_names(vars(value), names)
        return [{name: vars(value)[name] for name in names}]  # Submodules are hashed in full too.
    if isinstance(value, CodeType):
        return _decompose_code(value)
    if isinstance(value, FunctionType | type) and _is_library_object(value):
        name, module = value.__qualname__, value.__module__
        if module.startswith("pullback._"):
            module = _HASHED_MODULES.get(name, "pullback")
        return [name, module, _get_package_version(module)]
    if isinstance(value, FunctionType):
        return _decompose_function(value)
    if isinstance(value, type):
        return [value.__bases__, *(item for item in vars(value).items() if item[0] not in _IGNORED)]
    if isinstance(value, cached_property):
        return [value.func]
    if hasattr(type(value), "detach") and hasattr(value, "numpy"):  # Its pickle holds an address.
        return [value.detach().cpu().numpy()]
    if hasattr(value, "__wrapped__") and _is_library_object(type(value)):  # Numba or lru_cache
        return [value.__wrapped__]
    return _decompose_object(value)


def _decompose_code(code: CodeType) -> list[Any]:
    if "__firstlineno__" not in code.co_names:
        return [code.co_consts, *(getattr(code, f"co_{name}") for name in _FIELDS)]
    # The body of a class that a function defines stores its own line number.
    instructions = [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]
    return [
        (current.opname, current.argval)
        for current, following in pairwise(instructions)
        if (following.opname, following.argval) != ("STORE_NAME", "__firstlineno__")
    ]


def _decompose_object(value: Any) -> list[Any]:
    """Return the pickled state of `value`, without the values of its cached properties."""
    reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [reduced]
    components = [list(item) if isinstance(item, Iterator) else item for item in reduced]
    if len(components) > 2 and isinstance(components[2], dict):
        components[2] = {
            name: attribute
            for name, attribute in components[2].items()
            if not isinstance(getattr(type(value), str(name), None), cached_property)
        }
    return components


def _decompose_function(function: FunctionType) -> list[Any]:
    code, namespace = function.__code__, function.__globals__
    instructions = list(_iterate_instructions(code))
    loaded = {item.argval for item in instructions if item.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    resolve_names(namespace, loaded)
    references = {name: namespace[name] for name in sorted(loaded & {*namespace})}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The closure cell is empty.
            references[name] = cell.cell_contents
    names = sorted({item.argval for item in instructions if item.opcode in dis.hasname})
    for name, value in references.items():
        if isinstance(value, _GENERATOR_TYPES):
            hint = "its results would depend on the order of the cells, so give it a parameter rng"
            raise InputError(f"{function.__name__} uses the shared random generator {name}; {hint}")
        import_submodules(value, names)  # cloudpickle sends only those already imported.
    sources = []
    for name, module in _find_local_imports(function, instructions):
        references[f"import {name}"] = module
        sources.append(Path(module.__file__).read_bytes())  # A worker imports it from this file.
    if not {"getattr", "vars", "__dict__"} & {*names}:  # These can read any member.
        references = {name: _select_members(value, names) for name, value in references.items()}
    defaults = function.__defaults__, function.__kwdefaults__
    return [code, *defaults, list(references.items()), sources, vars(function)]


def _iterate_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Include nested code objects, and skip the EXTENDED_ARG prefixes."""
    yield from (item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_instructions(constant)


def _select_members(value: Any, names: list[str]) -> Any:
    """Reduce a user module to its members in `names`. Return any other value unchanged."""
    import_submodules(value, names)
    if not isinstance(value, ModuleType) or not _is_user_module(value.__name__):
        return value
    resolve_names(vars(value), names)
    return {
        name: _select_members(vars(value)[name], [other for other in names if other != name])
        for name in names
        if name in vars(value)
    }


def _find_local_imports(function: FunctionType, instructions: list[Any]) -> Iterator[Any]:
    """Yield (name, module) for the user modules imported in the body. No library is imported."""
    package = function.__globals__.get("__package__")
    for level, members, item in zip(instructions, instructions[1:], instructions[2:], strict=False):
        if item.opname != "IMPORT_NAME":
            continue
        with suppress(Exception):  # The jobs then fail with the same error, and record it.
            name = resolve_name("." * level.argval + item.argval, package)
            spec = find_spec(name.partition(".")[0])
            if spec and (spec.origin is None or is_user_file(spec.origin)):
                __import__(name, fromlist=members.argval)
                for module in [name, *(f"{name}.{member}" for member in members.argval or ())]:
                    if is_user_file(getattr(sys.modules.get(module), "__file__", None)):
                        yield module, sys.modules[module]


def _is_user_module(name: str) -> bool:
    module = sys.modules.get(name)
    return name == "__main__" or not module or is_user_file(getattr(module, "__file__", None))


def _is_library_object(value: Any) -> bool:
    """A function or class that a library generated or decorated for the user does not count."""
    if _is_user_module(value.__module__):
        return False
    resolved: Any = sys.modules[value.__module__]
    for name in value.__qualname__.split("."):
        resolved = getattr(resolved, name, None)
    is_compiled = isinstance(value, type) and FunctionType not in map(type, vars(value).values())
    return resolved is value or is_compiled


def _get_package_version(module_name: str) -> str:
    package = sys.modules.get(module_name.partition(".")[0])
    return str(getattr(package, "__dict__", {}).get("__version__"))
