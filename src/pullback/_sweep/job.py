"""The code that a worker runs: one job builds and measures the network of one grid point."""

import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._parallel.executor import run_batch
from .._parallel.serialised_task import is_user_file
from .._parallel.threads import threads, use_serial_blas
from .grid import RESERVED_COLUMNS, Grid, GridPoint, check_choice
from .inputs import SweepInput
from .network_builders import NetworkBuilder
from .plan import canonicalise_point, hash_json
from .signatures import accepts_rng, check_call, get_function_name
from .store import Record

MEASURE_NAMES = ("diagnosis", "echo_state", "echo_index", "dimension", "exponents", "horizon")
DEFAULT_MEASURES = ("diagnosis", "echo_state", "dimension", "exponents")
MAX_COLUMNS, MAX_TEXT_LENGTH = 1000, 2000  # for one grid point; characters in one value

type Measure = str | Callable[..., Any]


def as_measures(measures: Any) -> list[Measure]:
    """Return the built-in measures in canonical order, followed by the user's functions."""
    requested = [measures] if isinstance(measures, str) or callable(measures) else measures
    if not isinstance(requested, list | tuple | set) or not requested:
        raise InputError(f"measures must list at least one name or function, got {measures!r}")
    for measure in requested:
        if callable(measure):
            description = f"the measure {get_function_name(measure)}(network, series)"
            check_call(measure, description, 0, 0, **{"rng": None} if accepts_rng(measure) else {})
        else:
            check_choice(measure, MEASURE_NAMES, "a measure")
    return [*(name for name in MEASURE_NAMES if name in requested), *filter(callable, requested)]


def requires_geometry(measures: Sequence[Measure]) -> bool:
    """Return whether any of `measures` estimates a dimension."""
    return "dimension" in measures or "diagnosis" in measures


@dataclass
class JobRunner:
    """Maps grid indices to records. It is sent once to each worker, a single-threaded process."""

    grid: Grid
    inputs: dict[str, SweepInput]
    builder: NetworkBuilder
    measures: list[Measure]
    seed: int

    def __post_init__(self) -> None:
        self._measure_names = [item for item in self.measures if isinstance(item, str)]
        self._user_measures = [(f, accepts_rng(f)) for f in self.measures if callable(f)]
        self._reserved_names = {*self.grid.axes, *self.grid.sample, *RESERVED_COLUMNS}

    def __call__(self, indices: Sequence[int]) -> tuple[list[Record], float]:
        # Rounding must not depend on a worker's core count.
        with threads(1), use_serial_blas():
            return run_batch(self._run_job, indices)

    def _run_job(self, index: int) -> Record:
        try:
            return {"values": self._collect_columns(self.grid.get_point(index))}
        except BaseException as error:  # Even KeyboardInterrupt, which would stop a Dask worker.
            return {"error": _sanitise_text(_format_error(error))}

    def _collect_columns(self, point: GridPoint) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for name, value in self._evaluate_measures(point):
            if not isinstance(name, str) or not name.isidentifier():
                raise InputError(f"a measure's keys must be identifiers, got {name!r}")
            if name in columns or name in self._reserved_names:
                raise InputError(f"two columns are named {name}; return a dict with another key")
            if len(columns) == MAX_COLUMNS:
                raise InputError(f"the measures return more than {MAX_COLUMNS:,} values for a cell")
            columns[name] = value
        return columns

    def _evaluate_measures(self, point: GridPoint) -> Iterator[tuple[Any, Any]]:
        recording = self.inputs[point.input].recording
        _seed_global_generators(point.seed)
        system = self.builder.build_network(point, recording.values.shape[1])
        if self._measure_names:
            from .measures import BuiltInMeasures

            geometry = requires_geometry(self._measure_names)
            measures = BuiltInMeasures(system, self.inputs[point.input], self.seed, geometry)
            for name in self._measure_names:
                yield from _flatten_value(name, getattr(measures, f"measure_{name}")())
        for measure, is_random in self._user_measures:
            copies = [array.copy() for array in recording.trajectories]  # It may modify them.
            seed = int(hash_json(canonicalise_point(point)), 16) if is_random else None
            options = {"rng": np.random.default_rng(seed)} if is_random else {}
            value = measure(system, copies if len(copies) > 1 else copies[0], **options)
            yield from _flatten_value(get_function_name(measure), value)


def _seed_global_generators(seed: int) -> None:
    """User code that draws from these would otherwise depend on the worker's earlier jobs."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        generator.manual_seed(seed)


def _format_error(error: BaseException) -> str:
    """Include the innermost frame of user code, since the traceback stays on the worker."""
    if isinstance(error, InputError):
        return str(error)
    locations = [
        f" (in {frame.f_code.co_name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == "__main__"
        or is_user_file(frame.f_globals.get("__file__"))
    ]
    return f"{type(error).__name__}: {error}{''.join(locations[-1:])}"


def _flatten_value(name: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield a measure's value as (column name, scalar) pairs. A list gives name_1, name_2, ..."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _flatten_value(key, item)
    elif isinstance(value, list | tuple):
        for number, item in enumerate(value, 1):
            yield from _flatten_value(f"{name}_{number}", item)
    elif isinstance(value, str):
        yield name, _sanitise_text(value)
    elif isinstance(value, Real | None):
        yield name, None if value is None else float(value)
    else:
        expected = "a number, a string, or a list or dict of those"
        raise InputError(f"the measure {name} must return {expected}, got {type(value).__name__}")


def _sanitise_text(text: str) -> str:
    """Truncate `text` and replace unprintable characters, which netCDF or CSV cannot hold."""
    return "".join(char if char.isprintable() else " " for char in text[:MAX_TEXT_LENGTH])
