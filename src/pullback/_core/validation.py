"""Convert and validate arguments. Each `InputError` names the parameter and its value."""

import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Seed = int | np.random.Generator | np.random.SeedSequence | None

MAX_MAGNITUDE = 1e300  # sums and differences of larger values can overflow
MAX_SCALE = 1e100  # limit for a scale that is squared, such as a time step
_TOO_LARGE = f"a value beyond {MAX_MAGNITUDE:g}"


def as_floats(values: ArrayLike, name: str, *, finite: bool = True) -> Floats:
    """Return a C-contiguous float64 array of at least one dimension, copying only if necessary."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values; fill or remove them first")
    try:
        array = np.atleast_1d(_as_array(values))
    except InputError:  # The object's `__array__` has raised a specific message.
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must be an array with rows of equal lengths: {error}") from None
    if array.dtype.kind == "O":
        for index, item in np.ndenumerate(array):
            if not isinstance(item, Real):
                raise _create_error(f"{name} holds {_format_value(item)}, not a number,", index)
            if isinstance(item, int) and abs(item) > MAX_MAGNITUDE:
                raise _create_error(f"{name} has {_TOO_LARGE}", index)
    elif not array.size:
        array = np.zeros(array.shape)
    elif array.dtype.kind not in "biuf":
        index = _find_first_non_number(array)
        raise _create_error(f"{name} must hold real numbers, but has {array.item(index)!r}", index)
    array = np.ascontiguousarray(array, dtype=np.float64)
    if finite and array.size and not -MAX_MAGNITUDE <= array.min() <= array.max() <= MAX_MAGNITUDE:
        index = tuple(np.argwhere(~(np.abs(array) <= MAX_MAGNITUDE))[0])
        problem = "an infinite value" if np.isinf(array[index]) else _TOO_LARGE
        raise _create_error(f"{name} has {'NaN' if np.isnan(array[index]) else problem}", index)
    return array


def as_table(values: ArrayLike, name: str, *, finite: bool = True) -> Floats:
    """Return a (rows, features) array; a 1-D array is one feature."""
    array = as_floats(values, name, finite=finite)
    if array.size == 0:
        raise InputError(f"{name} is empty")
    if array.ndim > 2:
        raise InputError(f"{name} must have shape (rows, features), not {array.shape}")
    return array.reshape(len(array), -1)


def as_box(corners: ArrayLike, size: int, name: str) -> Floats:
    """Return bounds (low, high), scalars or vectors, as a read-only array of shape (2, size)."""
    box = as_floats(corners, name)
    if box.shape not in ((2,), (2, 1), (2, size)):
        raise InputError(
            f"{name} must be a pair (low, high) of scalars or {size}-vectors, not shape {box.shape}"
        )
    if (box[0] > box[1]).any() or (box[0] == box[1]).all():
        limits = _format_value(box.tolist())
        raise InputError(f"{name} must be a pair (low, high) with low below high, not {limits}")
    return np.broadcast_to(box.reshape(2, -1).copy(), (2, size))


def as_weights(weight: ArrayLike, count: int) -> Floats:
    """Return the first `count` weights of a sequence metric, from a ratio or a list."""
    values = as_floats(weight, "weight")
    if np.ndim(weight) == 0:
        if not 0 < values[0] < 1:
            raise InputError(f"weight, as a ratio, must lie between 0 and 1, not {values[0]:g}")
        return values[0] ** np.arange(count, dtype=np.float64)
    if values.ndim != 1 or len(values) < count:
        raise InputError(
            f"weight must be a ratio or a list of at least {count:,}, not of shape {values.shape}"
        )
    if values.min() <= 0 or (np.diff(values) > 0).any():
        raise InputError(f"weight must be above 0 and must not increase, not {weight!r:.60}")
    return values[:count]


def as_exponents(values: ArrayLike) -> Floats:
    """Return the argument `input_exponents` in descending order."""
    exponents = as_floats(values, "input_exponents")
    if exponents.ndim != 1 or not exponents.size:
        raise InputError(f"input_exponents must be a flat list, not of shape {exponents.shape}")
    return np.sort(exponents)[::-1]


def as_count(value: Any, name: str, *, minimum: int = 1, maximum: float = math.inf) -> int:
    """Return an integer in [minimum, maximum]."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be an integer, not {value!r}")
    if not minimum <= int(value) <= maximum:
        limit = f"at least {minimum:,}" if int(value) < minimum else f"at most {maximum:,}"
        raise InputError(f"{name} must be {limit}, not {value}")
    return int(value)


def as_number(value: Any, name: str, *, minimum: float = -math.inf) -> float:
    """Return a finite float that is at least `minimum`."""
    value = value.item() if isinstance(value, np.generic) else value
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_real and abs(value) <= MAX_MAGNITUDE):
        raise InputError(f"{name} must be a finite number, not {_format_value(value)}")
    if value < minimum:
        raise InputError(f"{name} must be at least {minimum:g}, not {value}")
    return float(value)


def as_positive(value: Any, name: str, *, maximum: float = math.inf) -> float:
    """Return a float in (0, maximum]."""
    number = as_number(value, name)
    if not 0 < number <= maximum:
        limit = "" if maximum == math.inf else f" and at most {maximum:g}"
        raise InputError(f"{name} must be above 0{limit}, not {value}")
    if not 1 / MAX_SCALE <= number <= MAX_SCALE:
        raise InputError(f"{name} must be from {1 / MAX_SCALE:g} to {MAX_SCALE:g}, not {value}")
    return number


def as_flag(value: Any, name: str) -> bool:
    """Return a bool; 0 and 1 are accepted."""
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {_format_value(value)}")
    return bool(value)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}")
    return value


def as_path(path: object, name: str = "path") -> Path:
    """Return a `Path`, with `~` expanded."""
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise InputError(f"{name} must be a path, not {path!r:.60}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - It never raises, even for ~unknown.


def as_generator(rng: Seed) -> np.random.Generator:
    """Return the generator for an `rng=` argument (SPEC 7)."""
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise InputError(f"rng must be an integer >= 0, a Generator or None, not {rng!r}") from None


def as_seeded_rng(rng: Seed) -> np.random.Generator:
    """Like `as_generator`, but None means seed 0, so that an analysis is deterministic."""
    return as_generator(0 if rng is None else rng)


def as_seed(rng: Seed) -> int:
    """Return an integer seed that reproduces the analysis, for a report to record."""
    generator = as_seeded_rng(rng)
    return int(rng or 0) if isinstance(rng, Integral | None) else int(generator.integers(2**32))


def _as_array(values: Any) -> NDArray[Any]:
    """Also convert tensors that NumPy rejects: with a gradient, on a GPU, or in bfloat16."""
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        return np.asarray(tensor.double() if tensor.is_floating_point() else tensor)
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        return np.array([_as_array(item) for item in values])
    return np.asarray(values)


def _format_value(item: object) -> str:
    text = repr(item)
    return text if len(text) <= 60 else f"a {type(item).__name__}"


def _find_first_non_number(array: NDArray[Any]) -> tuple[int, ...]:
    """One string makes NumPy convert a whole list to text: return that string's index."""
    if array.dtype.kind in "US":
        for index, item in np.ndenumerate(array):
            try:
                float(item)
            except ValueError:
                return index
    return (0,) * array.ndim


def _create_error(message: str, index: tuple[Any, ...]) -> InputError:
    """Return an error about the array element at `index`."""
    if len(index) > 2:
        return InputError(f"{message} at index {tuple(map(int, index))}")
    axes = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), index, strict=False))
    return InputError(f"{message} at {axes} (counting from 0)")
