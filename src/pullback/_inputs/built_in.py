"""The catalog's systems as recordings."""

from collections.abc import Sequence

from .. import catalog
from .._core.errors import InputError
from .._core.progress import report_stage
from .._core.validation import Floats
from .._dynamics.lyapunov import lyapunov_spectrum
from .._io.recording import Recording
from .._systems.base import System
from .._systems.simulation.run import trajectory

STEP_COUNT = 30_000


def simulate_recording(
    name: str, columns: Sequence[str] | None, dt: float | None, seed: int
) -> Recording:
    """A trajectory of the system, sampled every `dt` if it is a flow."""
    system = _create_system(name, dt)
    names = _get_variable_names(name, system.states)
    indices = [_find_variable(column, names, name) for column in columns or names]
    with report_stage(f"Running {name}"):
        values = trajectory(system, STEP_COUNT, rng=seed)[:, indices]
    note = f"The signal is the built-in {system!r}, with an initial state from seed {seed}."
    return Recording(values, tuple(names[k] for k in indices), system.dt, (note,), name)


def compute_exponents(name: str, dt: float | None, seed: int) -> Floats:
    with report_stage("Computing the input's exponents"):
        return lyapunov_spectrum(_create_system(name, dt), rng=seed).per_time(dt).exponents


def _create_system(name: str, dt: float | None) -> System:
    factory = getattr(catalog, name)
    return factory() if dt is None or factory().dt is None else factory(dt=dt)


def _get_variable_names(name: str, states: int) -> list[str]:
    if name == "mackey_glass":  # The rest of its state is the same signal, delayed.
        return ["x"]
    return [*"xyz"[:states]] if states <= 3 else [f"x{k + 1}" for k in range(states)]


def _find_variable(column: str, names: list[str], source: str) -> int:
    for index, name in enumerate(names):
        if column.lower() in (name, str(index + 1)):
            return index
    raise InputError(f"{source} has no column {column!r}; its columns are {', '.join(names)}")
