"""Labels that the HTML reports and the terminal summaries share."""

from pathlib import Path
from typing import TYPE_CHECKING

from .._core.formatting import format_count

if TYPE_CHECKING:
    from .._diagnosis.result import Diagnosis
    from .._io.recording import Recording


SYSTEM_NAMES = {"lorenz": "Lorenz", "rossler": "Rössler", "henon": "Hénon", "cat_map": "Cat map"}
METHOD_NAMES = {
    "correlation": "Correlation, D2",
    "takens": "Takens, D2",
    "fixed_mass": "Fixed mass, D1",
    "pointwise": "Pointwise, D1",
    "box": "Box counting, D0",
    "renyi": "Rényi, Dq",
}


def format_heading(status: str) -> str:
    """Format a verdict or status as a heading."""
    return status.replace("_", " ").capitalize()


def format_method(name: str) -> str:
    """Label a dimension estimator. One without an entry in `METHOD_NAMES` shows its name."""
    return METHOD_NAMES.get(name, format_heading(name))


def get_display_name(recording: Recording) -> str:
    if recording.has_multiple_trajectories:
        return recording.source or f"{len(recording.starts):,} trajectories"
    return Path(recording.source).name or "a series"


def describe_network(diagnosis: Diagnosis) -> str:
    """Describe the diagnosed network in one line."""
    spec = diagnosis.system.describe()
    if "cell" in spec:
        cell = spec["cell"].upper() if spec["cell"] in ("gru", "lstm") else spec["cell"]
        units = format_count(spec["units"], f"{cell} unit")
        states = f" ({spec['states']:,} states, h and c)" if cell == "LSTM" else ""
        return (f"{spec['layers']} layers of " if spec["layers"] > 1 else "") + units + states
    if "spectral_radius" not in spec:
        return f"{format_count(spec['states'], 'state')} (a {spec['kind']})"
    return (
        f"{format_count(spec['states'], spec['activation'] + ' unit')}, spectral radius "
        f"{spec['spectral_radius']:.3g}, 2-norm {spec['norm']:.3g}, leak {spec['leak']:.3g}"
        f"{', with output feedback' if spec['feedback'] else ''}"
    )
