"""Inspect the signatures of users' network factories and measures."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

from .._core.errors import InputError
from .grid import check_choice

INJECTED_NAMES = ("inputs", "rng", "seed")  # passed to a factory that declares them


def get_function_name(function: Any) -> str:
    """Return the name for provenance, and for a measure's column unless it returns a dict."""
    name = getattr(getattr(function, "func", function), "__name__", "")
    return function if isinstance(function, str) else name if name.isidentifier() else "value"


def accepts_rng(function: Callable[..., Any]) -> bool:
    return "rng" in _get_signature(function).parameters


def find_injected_names(factory: Callable[..., Any]) -> list[str]:
    """A factory with `**kwargs` and no seed parameter gets `rng`, or it would be unseeded."""
    names = [name for name in INJECTED_NAMES if name in _get_signature(factory).parameters]
    return [*names, "rng"] if _has_kwargs(factory) and not {"rng", "seed"} & {*names} else names


def check_call(function: Any, description: str, /, *arguments: Any, **keywords: Any) -> None:
    """Reject a `function` whose signature does not accept these arguments."""
    signature = _get_signature(function)
    if not _has_kwargs(function):
        choices = [name for name in signature.parameters if name not in INJECTED_NAMES]
        for name in (name for name in keywords if name not in INJECTED_NAMES):
            check_choice(name, choices, f"a parameter of {description}")
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"{description} cannot be called: {error}") from None


def get_defaults(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the default values that a grid can hold."""
    return {
        name: parameter.default
        for name, parameter in _get_signature(function).parameters.items()
        if name not in INJECTED_NAMES
        and parameter.kind is not parameter.POSITIONAL_ONLY
        and type(parameter.default) in (bool, int, float, str, type(None))
        and parameter.default == parameter.default  # excludes NaN
    }


def _has_kwargs(function: Callable[..., Any]) -> bool:
    parameters = _get_signature(function).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _get_signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        # Annotations may name what is imported only for type checking.
        return inspect.signature(function, annotation_format=Format.STRING)
    except ValueError:  # Some compiled functions have no signature.
        return inspect.signature(lambda *arguments, **keywords: None)
