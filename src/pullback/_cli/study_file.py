"""The specification of `pullback sweep`, parsed from a study file and from flags."""

import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from cyclopts import App, CycloptsError

from .._core.errors import InputError
from .._core.validation import as_count
from .._io.files import read_bytes
from .._io.text.encoding import convert_to_utf8
from .._sweep.grid import Grid, build_grid, check_choice, check_grid_size, interpolate_range
from .._sweep.inputs import SweepInput, index_inputs_by_name
from .._sweep.job import DEFAULT_MEASURES
from . import console
from .options import DEFAULT_OPTIONS, Options, RunOptions

GROUPS = ("vary", "sample", "fixed")
KEYS = ("inputs", *GROUPS, "samples", "seeds", "measures")
READER_KEYS = [item.name for item in fields(Options) if item.name not in RunOptions.__annotations__]
_INPUTS_FORM = 'a list such as ["lorenz", "data.csv"], or tables [inputs.NAME] whose source is text'

Groups = dict[str, dict[str, Any]]


class SweepRequest:
    """A study file's contents, or only a list of inputs, to which `apply_flags` adds the flags."""

    def __init__(self, sources: Sequence[str], options: Options) -> None:
        self._seed, self._study, directory = options.seed, {"inputs": list(sources)}, None
        as_count(options.seed, "--seed", minimum=0)
        if not sources:
            raise InputError("give a study file, or at least one input such as lorenz")
        if any(source.lower().endswith(".toml") for source in sources):
            if len(sources) > 1:
                raise InputError(f"a study file goes alone: expected 1 source, got {len(sources)}")
            self._study, directory = _load_study(Path(sources[0])), Path(sources[0]).parent
        self._inputs = {
            name: _parse_input(name, entry, options, directory)
            for name, entry in index_inputs_by_name(self._study.get("inputs", [])).items()
        }

    @property
    def measures(self) -> Any:
        return self._study.get("measures", DEFAULT_MEASURES)

    def apply_flags(self, groups: Groups, samples: Any, seeds: Any, measures: Any) -> None:
        """Override the study file's entries with the flags that set the same key or parameter."""
        flagged = {name for members in groups.values() for name in members}
        study: dict[str, Any] = self._study
        for group, members in groups.items():
            entries = study.get(group, {}).items()
            study[group] = {k: v for k, v in entries if k in members or k not in flagged} | members
        measures = measures and [name for item in measures for name in _split_commas(item)]
        flags = {"samples": samples, "seeds": seeds, "measures": measures}
        study |= {key: value for key, value in flags.items() if value is not None}

    def build_grid(self) -> Grid:
        study: dict[str, Any] = self._study
        vary = {name: _expand_range(name, axis) for name, axis in study["vary"].items()}
        sample = {name: _parse_range(name, bounds) for name, bounds in study["sample"].items()}
        rest = sample, study.get("samples"), study["fixed"], study.get("seeds", 1)
        return build_grid(list(self._inputs), vary, *rest, self._seed)

    def read_input(self, name: str) -> SweepInput:
        sources, options = self._inputs[name]
        recording = options.read_recording(*sources)
        console.print_note(f"Read {recording}")
        return SweepInput(recording, sources[0])


def parse_parameter_flags(*flags: list[str] | None) -> Groups:
    """Parse --vary, --sample and --fix into the form that a study file gives them."""
    groups: Groups = {group: {} for group in GROUPS}
    for group, settings in zip(GROUPS, flags, strict=True):
        for setting in settings or ():
            name, equals, text = (part.strip() for part in setting.partition("="))
            name = name.replace("-", "_")
            if not equals:
                raise InputError(f"{setting!r} must have the form name=values")
            if name in groups[group]:
                raise InputError(f"{name} is given twice; list its values once, between commas")
            groups[group][name] = _parse_setting(group, name, text)
    return groups


def _parse_setting(group: str, name: str, text: str) -> Any:
    if group == "fixed":
        return _parse_scalar(text)
    if group == "vary" and ".." not in text:
        return [_parse_scalar(part) for part in _split_commas(text)]
    bounds, *rest = text.split("/")
    low, dots, high = map(_parse_scalar, bounds.partition(".."))
    if group == "sample" and dots:
        return [low, high, *rest]
    if group == "vary" and rest and rest[1:] in ([], ["log"]) and "..." not in text:
        return {"from": low, "to": high, "count": _parse_scalar(rest[0]), "log": len(rest) > 1}
    form = "0.1..1.5/15, for 15 values" if group == "vary" else "0.1..1.5"
    raise InputError(f"the range of {name} must have the form {form}; got {text!r}")


def _split_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _parse_scalar(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text.strip()


def _expand_range(name: str, axis: Any) -> Any:
    """Expand a range table into its values. `build_grid` validates any other value."""
    if not isinstance(axis, dict):
        return axis
    low, high, *spacing = _parse_range(name, axis, "count")
    check_grid_size({name: as_count(axis["count"], f"the count of {name}", minimum=2)})
    return interpolate_range(name, low, high, np.linspace(0, 1, axis["count"]), spacing)


def _parse_range(name: str, table: Any, *others: str) -> Any:
    """Convert a range table to [low, high] or [low, high, "log"]."""
    if not isinstance(table, dict):
        return table
    required = ["from", "to", *others]
    for key in table:
        check_choice(key, [*required, "log"], f"a key of the range of {name}")
    if not {*required} <= table.keys() or not isinstance(log := table.get("log", False), bool):
        expected = f"{', '.join(required)}, and may have log = true"
        raise InputError(f"the range of {name} needs {expected}; got {table}")
    return [table["from"], table["to"], *["log"] * log]


def _load_study(path: Path) -> dict[str, Any]:
    try:
        study = tomllib.loads(convert_to_utf8(read_bytes(path)).decode())
        if "seed" in study:  # The closest valid key, seeds, has another meaning.
            raise InputError("seed is not a key: seeds = 3 draws three networks, seeds = [3] one")
        inputs = study.get("inputs")
        if isinstance(inputs, list) and not all(isinstance(source, str) for source in inputs):
            raise InputError(f"got inputs = {inputs}, but inputs must be {_INPUTS_FORM}")
        for key in study:
            check_choice(key, KEYS, "a key of a study")
        for group in GROUPS:
            if not isinstance(study.get(group, {}), dict):
                raise InputError(f"{group} must be a table, begun by a line [{group}]")
            if key_inside := next((key for key in study.get(group, {}) if key in KEYS), None):
                raise InputError(f"{key_inside} is inside [{group}]; move it above the first table")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return study


def _parse_input(name: str, entry: Any, flags: Options, root: Path | None) -> tuple[list[str], Any]:
    """Return an input's sources, one per trajectory, and the options for reading them."""
    table = dict(entry) if isinstance(entry, dict) else {"source": entry}
    for key in table:
        check_choice(key, ["source", *READER_KEYS], f"a key of the input {name}")
    sources = _as_list(table.pop("source", name))
    if not sources or not all(isinstance(source, str) for source in sources):
        raise InputError(f"inputs must be {_INPUTS_FORM}; {name} has {sources}")
    parsed = _parse_reader_options(name, table) if table else DEFAULT_OPTIONS
    options = replace(flags, **{key: getattr(parsed, key) for key in table})
    return [_resolve_source(root, source) for source in sources], options


def _parse_reader_options(name: str, table: dict[str, Any]) -> Options:
    """Parse and validate an input's keys as the command-line flags of the same names."""
    parser = App(result_action="return_value", print_error=False, exit_on_error=False)

    @parser.default
    def return_options(*, options: Options = DEFAULT_OPTIONS) -> Options:
        return options

    flags = [f"--{k.replace('_', '-')}={x}" for k, v in table.items() for x in _as_list(v)]
    try:
        return parser(flags)
    except CycloptsError as error:
        raise InputError(f"the input {name}: {error}") from None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _resolve_source(directory: Path | None, source: str) -> str:
    """Resolve `source` relative to the study file's `directory`, unless it is built in."""
    if directory is None:
        return source
    path = directory / os.path.expanduser(source)  # noqa: PTH111 - It never raises.
    return source if source.isidentifier() and not os.path.isfile(path) else str(path)  # noqa: PTH113
