"""Echo states, pullback attractors and their dimension, for driven recurrent networks."""

from importlib import import_module
from typing import Any

from lazy_loader import attach_stub

# The names in __init__.pyi load on first use, so that importing and `--help` do not wait for Numba.
_load, __dir__, __all__ = attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    globals()[name] = _load(name)
    return globals()[name]
