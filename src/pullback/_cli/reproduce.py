"""`pullback reproduce`."""

from pathlib import Path
from typing import Literal

from .._core.progress import report_stage
from . import console
from .options import DEFAULT_RUN_OPTIONS, RunOptions


def run_command(
    which: Literal["figure1", "table1", "genericity", "inflation", "all"] = "all",
    /,
    *,
    out: Path,
    quick: bool = False,
    options: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Rerun the paper's experiments, and compare the results with its published values.

    Parameters
    ----------
    which
        The experiment. genericity is Theorems 3.8 and 3.9; inflation tests Theorem 3.4.
    out
        A directory for reproduction.html, the figures, and the numbers as CSV.
    quick
        Use fewer scales, points and draws.
    """
    with console.track_execution(options.jobs), console.report_compilation():
        from .._core.validation import as_count
        from .._paper.reproduce import EXPERIMENTS, reproduce
        from .._report.paper import list_output_files, render_reproduction
        from .._report.terminal import summarise_reproduction

        names = list_output_files(EXPERIMENTS if which == "all" else [which])
        files = console.check_output_paths(out, *names)
        result = reproduce(which, quick=quick, rng=as_count(options.seed, "--seed", minimum=0))
        with report_stage("Drawing the figures"):
            texts = render_reproduction(result)
            console.save_files(files, *(texts[file.name] for file in files))
    output = result.to_dict() if options.json else summarise_reproduction(result)
    console.print_result(output, files)
