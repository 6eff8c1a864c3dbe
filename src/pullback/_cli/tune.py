"""`pullback tune`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from .._core.progress import report_stage
from . import console
from .options import DEFAULT_OPTIONS, Options

if TYPE_CHECKING:
    from .._forecasting.tuning.result import Tuning
    from .._io.recording import Recording

FILE_NAMES = ("tuning.html", "tuning.json", "model.npz")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    units: int | None = None
    """The size of the network to tune; 200 by default."""
    budget: int | None = None
    """The number of trials (hyperparameter settings); 40 by default."""

    def run_search(self, recording: Recording, seed: int) -> Tuning:
        from .._forecasting.tuning.tune import tune

        arguments = {name: value for name, value in vars(self).items() if value is not None}
        return tune(recording, rng=seed, **arguments)


DEFAULT_SEARCH = SearchOptions()


def run_command(
    source: str,
    /,
    *others: str,
    out: Path,
    search: SearchOptions = DEFAULT_SEARCH,
    options: Options = DEFAULT_OPTIONS,
) -> None:
    """Tune and train a network that forecasts a signal, and evaluate it on held-out data.

    Parameters
    ----------
    source
        A recording, or a built-in signal such as lorenz.
    others
        Further recordings of the same system, each a trajectory of its own.
    out
        A directory for model.npz, tuning.html and tuning.json.
    """
    files = console.check_output_paths(out, *FILE_NAMES)
    with console.track_execution(options.jobs), console.report_compilation():
        from .._report.tuning import summarise_tuning

        recording = options.read_recording(source, *others)
        console.print_note(f"Read {recording}")
        result = search.run_search(recording, options.seed)
        html, document, model = render_outputs(result)
        console.save_files(files, html, document, model)
    console.print_result(document if options.json else summarise_tuning(result), files)


def render_outputs(result: Tuning) -> tuple[str, dict[str, Any], bytes]:
    """Return the contents of the files in `FILE_NAMES`."""
    from .._io.models.archive import serialise_model
    from .._report.tuning import render_tuning_report

    with report_stage("Drawing the report"):
        html = render_tuning_report(result, console.format_command())
    return html, result.to_dict(), serialise_model(result.best)
