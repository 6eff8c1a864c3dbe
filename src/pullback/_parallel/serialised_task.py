"""Serialise a task for workers that share neither the caller's memory nor its file system."""

import io
import operator
import os
import pickle
import platform
import re
import site
import sys
import sysconfig
import threading
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable
from functools import cache
from importlib.metadata import distributions, version
from types import FunctionType
from typing import Any

import cloudpickle

from .._core import lazy_imports
from .._core.errors import InputError
from .._core.memory import is_out_of_memory

_get_version = cache(version)


def is_user_file(path: str | None) -> bool:
    """Return whether `path` is the user's own Python source, not part of an installed package."""
    if not path or not path.endswith(".py"):
        return False
    return not (os.path.realpath(path) + os.sep).startswith(_find_prefixes(*map(str, sys.path)))


@cache
def _find_prefixes(*search_path: str) -> tuple[str, ...]:
    """Return the standard install prefixes, and the packages that pip installed on `search_path`.

    The environment modules of a compute cluster install packages that way.
    """
    package_root = os.path.dirname(os.path.dirname(__file__))  # noqa: PTH120
    prefixes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    for directory in {*search_path} - {*prefixes}:
        records = (dist.read_text("RECORD") or "" for dist in distributions(path=[directory]))
        names = {name for text in records for name in re.findall(r"^\w[^/,]*", text, re.MULTILINE)}
        prefixes += [os.path.join(directory, name) for name in names]  # noqa: PTH118
    return tuple(os.path.realpath(prefix) + os.sep for prefix in [*prefixes, package_root])


class SerialisedTask:
    """A pickled callable that is deserialised once in each process."""

    def __init__(self, payload: bytes, environment: str) -> None:
        self._payload, self.environment = payload, environment
        self._task: Callable[[Any], Any] | None = None
        self._lock = threading.Lock()

    @classmethod
    def from_callable(cls, task: Callable[[Any], Any]) -> SerialisedTask:
        try:
            _Pickler(buffer := io.BytesIO()).dump(task)
        except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
            raise create_pickling_error(error) from None
        return cls(buffer.getvalue(), _describe_this_environment())

    def __reduce__(self) -> tuple[Any, ...]:
        return SerialisedTask, (self._payload, self.environment)

    def __call__(self, item: Any) -> Any:
        with self._lock:
            self._task = self._task or self._deserialise_task()
        return self._task(item)

    def check_environment(self) -> None:
        """Running another Python version's bytecode would crash the interpreter."""
        check_environment("a worker", _describe_this_environment(), self.environment)

    def _deserialise_task(self) -> Callable[[Any], Any]:
        self.check_environment()
        try:
            return pickle.loads(self._payload)
        except Exception as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from None
            raise InputError(
                f"a worker cannot load your functions: {error}. Install what they import on every "
                "worker, and define cached functions in a module, not in the script itself"
            ) from None


class _Pickler(cloudpickle.Pickler):
    """Also pickles lazy imports, and functions whose deferred annotations cannot be evaluated."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._registered_modules: list[Any] = []

    def dump(self, value: Any) -> None:
        try:
            self._register_user_modules()
            super().dump(value)
        finally:
            for module in self._registered_modules:
                cloudpickle.unregister_pickle_by_value(module)

    def reducer_override(self, value: Any) -> Any:
        if lazy_imports.is_lazy_import(value):
            if (imported := lazy_imports.resolve_import(value)) is value:
                return lazy_imports.create_failing_import, (lazy_imports.get_import_name(value),)
            self._register_user_modules()
            return operator.getitem, ((imported,), 0)
        if isinstance(value, ForwardRef):  # A dataclass's field, which holds its class's namespace.
            return ForwardRef, (value.__forward_arg__,)
        try:
            return super().reducer_override(value)
        except NameError, AttributeError, ImportError:
            if not isinstance(value, FunctionType):
                raise
            return super().reducer_override(_copy_with_string_annotations(value))

    def _register_user_modules(self) -> None:
        """Pickle the user's modules by value: a worker may lack them, or have another version."""
        registered = cloudpickle.list_registry_pickle_by_value()
        for name, module in list(sys.modules.items()):
            namespace = getattr(module, "__dict__", {})
            is_unregistered = name == namespace.get("__name__") and name not in registered
            if is_unregistered and is_user_file(namespace.get("__file__")):
                cloudpickle.register_pickle_by_value(module)
                self._registered_modules.append(module)


def _copy_with_string_annotations(function: FunctionType) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__"):
        setattr(copy, name, getattr(function, name))
    copy.__annotations__ = get_annotations(function, format=Format.STRING)
    vars(copy).update(vars(function))
    return copy


def describe_environment(release: str | None, python_version: str) -> str:
    """Describe what the caller and its workers must share. `release` is pullback's version."""
    package = f"pullback {release}" if release else "no pullback"
    return f"{package} on Python {'.'.join(python_version.split('.')[:2])}"


def check_environment(worker_name: str, actual: str, expected: str) -> None:
    if actual != expected:
        raise InputError(f"{worker_name} has {actual}; it needs {expected}, like the caller")


def _describe_this_environment() -> str:
    return describe_environment(_get_version("pullback"), platform.python_version())


def create_pickling_error(error: Exception) -> InputError:
    return InputError(
        f"your functions use an object that cannot be sent to a worker ({error}); "
        "create it inside the function"
    )
