"""`pullback dimension`."""

from pathlib import Path
from typing import Literal

from .._core.errors import InputError
from .._geometry.registry import ESTIMATORS
from . import console
from .options import DEFAULT_OPTIONS, Options


def run_command(
    source: str,
    /,
    *others: str,
    method: Literal[*ESTIMATORS, "all"] = "correlation",  # type: ignore[valid-type]
    q: float | None = None,
    points: bool = False,
    theiler: int | None = None,
    whiten: bool = False,
    out: Path | None = None,
    options: Options = DEFAULT_OPTIONS,
) -> None:
    """Estimate the fractal dimension of a signal's attractor, or say why it has none.

    The signal is first delay-embedded: each point holds several successive samples.

    Parameters
    ----------
    source
        A recording, or a built-in signal such as lorenz.
    others
        Further recordings of the same system, each a trajectory of its own.
    method
        The estimator; all compares them.
    q
        The order of the renyi method, from 0 to 10.
    whiten
        With --points, rescale the principal components to equal variance.
    points
        Take the rows as points and the columns as they are, with no standardising or embedding.
    theiler
        With --points, the Theiler window: exclude pairs up to this many rows apart. Use 0 for
        unordered rows.
    out
        A directory for dimension.html and dimension.json.
    """
    if not points and (whiten or theiler is not None):
        option = "--whiten" if whiten else "--theiler"
        raise InputError(f"{option} requires --points; a series is preprocessed automatically")
    files = console.check_output_paths(out, "dimension.html", "dimension.json")
    with console.track_execution(options.jobs), console.report_compilation():
        from .._diagnosis.dimension_report import build_dimension_report
        from .._inputs.validation import as_recording
        from .._report.terminal import summarise_dimension

        recording = options.read_recording(source, *others, points=points)
        recording = as_recording(recording, points=points)
        console.print_note(f"Read {recording}")
        report = build_dimension_report(recording, points, method, q, theiler, whiten, options.seed)
        if files:
            from .._report.html import render_dimension_report

            html = render_dimension_report(recording, report, console.format_command())
            console.save_files(files, html, report.document)
    console.print_result(report.document if options.json else summarise_dimension(report), files)
