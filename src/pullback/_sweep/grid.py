"""The grid of a sweep: the product of its inputs, parameter axes, sampled points and seeds."""

import math
from collections.abc import Collection, Mapping, Sized
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError
from .._core.validation import as_count, as_number

MAX_GRID_POINTS = 1_000_000
MAX_AXES = 20
MAX_INTEGER = 2**63 - 1  # the largest that netCDF stores
SPACINGS = ("log", "whole")
RESERVED_COLUMNS = ("input", "status", "reason", "generator")
_RESERVED_PARAMETERS = {
    **dict.fromkeys(("seed", "seeds", "rng"), "the separate option seeds sets the seeds"),
    **dict.fromkeys((*RESERVED_COLUMNS, "sample"), "the results have a column of that name"),
    "inputs": "the input sets the number of channels",
}

type Value = bool | int | float | str


class GridPoint(NamedTuple):
    """What the manual calls a cell. The field names are keys of the store."""

    input: str
    parameters: dict[str, Any]
    seed: int


@dataclass(frozen=True)
class Grid:
    """`sample` maps each sampled parameter to its value at every quasi-random point.

    The field names are keys of the store.
    """

    inputs: list[str]
    vary: dict[str, list[Value]]
    sample: dict[str, list[Value]]
    seeds: list[int]
    fixed: dict[str, Any]

    @cached_property
    def axes(self) -> dict[str, list[Any]]:
        """The coordinates of each axis, in row-major order: the last axis changes fastest."""
        sample_count = max(map(len, self.sample.values()), default=0)
        sample_axis = {"sample": list(range(sample_count))} if sample_count else {}
        return {"input": self.inputs, **self.vary, **sample_axis, "seed": self.seeds}

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def get_point(self, index: int) -> GridPoint:
        """Return the grid point at a row-major flat `index`."""
        coordinates = {}
        for name, values in reversed(self.axes.items()):
            index, axis_index = divmod(index, len(values))
            coordinates[name] = values[axis_index]
        varied = {name: coordinates[name] for name in self.vary}
        sampled = {name: values[coordinates["sample"]] for name, values in self.sample.items()}
        return GridPoint(coordinates["input"], self.fixed | varied | sampled, coordinates["seed"])


def build_grid(
    inputs: list[str], vary: Any, sample: Any, samples: Any, fixed: Any, seeds: Any, seed: int
) -> Grid:
    """Validate the arguments of `sweep`. The size is checked before any axis is materialised."""
    vary, sample, fixed = _validate_groups(vary=vary, sample=sample, fixed=fixed)
    if bool(sample) != (samples is not None):
        raise InputError(f"sample and samples must be given together; got {sample=}, {samples=}")
    if not isinstance(seeds, Sized) or isinstance(seeds, str):
        seeds = range(seed, seed + as_count(seeds, "seeds", maximum=MAX_INTEGER - seed))
    sizes = {"inputs": len(inputs)} | {name: _count_values(vary[name], name) for name in vary}
    sizes |= {"samples": as_count(samples, "samples")} if sample else {}
    check_grid_size(sizes | {"seeds": _count_values(seeds, "seeds")})
    return Grid(
        inputs,
        {name: _as_axis(values, name) for name, values in vary.items()},
        _draw_sample(sample, samples, seed) if sample else {},
        [as_count(value, "a seed", minimum=0) for value in _as_axis(seeds, "seeds")],
        {name: value if value is None else _as_value(value, name) for name, value in fixed.items()},
    )


def check_grid_size(sizes: Mapping[str, int]) -> None:
    """Reject a grid whose axis `sizes` multiply to more than `MAX_GRID_POINTS`."""
    if (count := math.prod(sizes.values())) > MAX_GRID_POINTS:
        factors = " x ".join(f"{size:,} {name}" for name, size in sizes.items() if size > 1)
        limit = f"the limit is {MAX_GRID_POINTS:,}"
        raise InputError(f"the grid has {count:,} cells ({factors}); {limit}")


def check_choice(name: Any, choices: Collection[str], description: str) -> None:
    """Reject a `name` that is not in `choices`, and suggest the closest match."""
    if name not in choices:
        matches = get_close_matches(str(name), list(choices), 1)
        hint = f"; did you mean {matches[0]}?" if matches else f"; choose from {', '.join(choices)}"
        raise InputError(f"{name!r} is not {description}{hint if choices else ''}")


def interpolate_range(name: str, low: Any, high: Any, fractions: Any, spacing: Any) -> list[Value]:
    """Return the values at `fractions` of the range, whose `spacing` is a subset of `SPACINGS`.

    They are rounded to 12 digits, so that a wider range reproduces them and reuses stored results.
    """
    low, high = (as_number(bound, f"each bound of the range of {name}") for bound in (low, high))
    for option in spacing:
        check_choice(option, SPACINGS, f"a spacing for {name}")
    if not 0 < high - low < math.inf:
        raise InputError(f"the range of {name} must be increasing, got {low:g} to {high:g}")
    if "log" in spacing and low <= 0:
        raise InputError(f"a log range of {name} must start above 0, got {low:g}")
    if "log" in spacing:
        values = low ** (1 - fractions) * high**fractions
    else:
        values = low * (1 - fractions) + high * fractions
        values[np.abs(values) < 1e-15 * (high - low)] = 0
    if "whole" in spacing or name == "units":
        return [_as_value(round(value), name) for value in values.tolist()]
    return [float(f"{value:.12g}") for value in values]


def _draw_sample(ranges: Mapping[str, Any], count: int, seed: int) -> dict[str, list[Value]]:
    """Draw from a scrambled Sobol sequence, so a smaller sample is a prefix of a larger one."""
    from scipy.stats import qmc

    points = qmc.Sobol(len(ranges), rng=seed).random_base2((int(count) - 1).bit_length())[:count]
    fractions, sample = dict(zip(sorted(ranges), points.T, strict=True)), {}
    for name, bounds in ranges.items():
        if not isinstance(bounds, list | tuple) or len(bounds) < 2:
            expected = '(low, high) or (low, high, "log")'
            raise InputError(f"the range of {name} must be {expected}, got {bounds!r}")
        sample[name] = interpolate_range(name, bounds[0], bounds[1], fractions[name], bounds[2:])
    return sample


def _validate_groups(**groups: Any) -> list[Mapping[str, Any]]:
    """Check the parameter names in vary, sample and fixed, and replace None by an empty mapping."""
    group_by_name: dict[str, str] = {}
    for group, members in groups.items():
        if not isinstance(members, Mapping | None):
            raise InputError(f"{group} must map parameter names to values, got {members!r}")
        for name in members or {}:
            if not isinstance(name, str) or not name.isidentifier():
                raise InputError(f"a parameter name in {group} must be an identifier, got {name!r}")
            if name in _RESERVED_PARAMETERS:
                raise InputError(f"{name} cannot be in {group}: {_RESERVED_PARAMETERS[name]}")
            if group_by_name.setdefault(name, group) != group:
                raise InputError(f"{name} is in both {group_by_name[name]} and {group}")
    if (count := sum(group != "fixed" for group in group_by_name.values())) > MAX_AXES:
        raise InputError(f"vary and sample have {count} parameters; the limit is {MAX_AXES}")
    return [members or {} for members in groups.values()]


def _count_values(values: Any, name: str) -> int:
    if isinstance(values, range):  # len() overflows above sys.maxsize.
        count = max(-((values.start - values.stop) // values.step), 0)
    elif isinstance(values, list | tuple) or getattr(values, "ndim", 0) == 1:
        count = len(values)
    else:
        raise InputError(f"the axis {name} must be a list of values, got {values!r}")
    if not count:
        raise InputError(f"the axis {name} is empty; it needs at least 1 value")
    return count


def _as_axis(values: Any, name: str) -> list[Value]:
    axis, seen = [_as_value(value, name) for value in values], set[Value]()
    for value in axis:
        if isinstance(value, str) != isinstance(axis[0], str):
            raise InputError(f"the axis {name} mixes numbers and text: {axis[0]!r} and {value!r}")
        if value in seen:
            raise InputError(f"the axis {name} has {value!r} twice")
        seen.add(value)
    return axis


def _as_value(value: Any, name: str) -> Value:
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(value, str) and value.isprintable():
        return str(value)
    if isinstance(value, int) and abs(value) <= MAX_INTEGER:
        return value
    if isinstance(value, float) and math.isfinite(value):
        # np.linspace and np.geomspace return integer values as floats.
        return _as_value(int(value), name) if name == "units" and value.is_integer() else value
    raise InputError(f"a value of {name} must be a finite number or a string, got {value!r}")
