"""Resolve the lazy imports (PEP 810, Python 3.15) in a user's code, as their first use would.

Until then a global holds a proxy, which can be neither hashed nor pickled.
"""

import sys
import types
from collections.abc import Collection
from contextlib import suppress
from typing import Any


def is_lazy_import(value: Any) -> bool:
    return isinstance(value, getattr(types, "LazyImportType", ()))


def get_import_name(proxy: Any) -> str:
    """Return the dotted name that a proxy imports, which only its repr exposes."""
    return repr(proxy).split("'")[1]


def resolve_import(proxy: Any) -> Any:
    """Return the imported object, or the proxy if the import fails: the code may never use it."""
    try:
        return proxy.resolve()
    except ImportError:
        return proxy


def resolve_names(namespace: dict[str, Any], names: Collection[str]) -> None:
    """Replace the proxies that `namespace` holds under any of `names`."""
    for name in sorted(names):
        if is_lazy_import(namespace.get(name)):
            namespace[name] = resolve_import(namespace[name])


def import_submodules(module: Any, names: Collection[str] | None) -> None:
    """Import the submodules that `lazy import a.b` left pending, if among `names` (None: all)."""
    if not isinstance(module, types.ModuleType):
        return
    prefix = f"{module.__name__}."
    lazy_modules = getattr(sys, "lazy_modules", ())
    for pending in [name for name in sorted(lazy_modules) if name.startswith(prefix)]:
        parent = module
        with suppress(ImportError, AttributeError):
            for name in pending.removeprefix(prefix).split("."):
                if names is not None and name not in names:
                    break
                parent = getattr(parent, name)


def create_failing_import(name: str) -> Any:
    """Return a proxy that raises ImportError on first use, for a worker's copy of a failed one."""
    description = f"{name.replace('.', '/')} (its import failed in the calling process)"
    namespace: dict[str, Any] = {}
    exec(f"proxy = __lazy_import__({description!r})", namespace)  # It needs module scope.
    return namespace["proxy"]
