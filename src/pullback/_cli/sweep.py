"""`pullback sweep`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from .._core.progress import report_stage
from . import console
from .options import DEFAULT_OPTIONS, Options


def run_command(
    *sources: str,
    out: Path,
    vary: list[str] | None = None,
    sample: list[str] | None = None,
    samples: int | None = None,
    fixed: Annotated[list[str] | None, Parameter(name="--fix")] = None,
    seeds: int | None = None,
    measure: list[str] | None = None,
    scheduler: str | None = None,
    options: Options = DEFAULT_OPTIONS,
) -> None:
    """Measure many random reservoirs under many inputs. Run it again to resume.

    Parameters
    ----------
    sources
        A study file (.toml), or the inputs: files, or built-in signals such as lorenz.
    out
        A directory for the finished grid points, and for report.html, results.csv and results.nc.
    vary
        An axis of the grid, as in units=10,20,30, or as in norm=0.1..1.5/15 for 15 values (add
        /log for equal ratios). Repeat it for several. The parameters are units, spectral_radius,
        norm, input_scale, bias_scale, leak, density, topology and activation.
    sample
        A range to sample, as in leak=0.1..1 or input_scale=0.01..1/log. Repeat it for several.
    samples
        How many quasi-random points to draw from those ranges.
    fixed
        A parameter that is the same at every grid point, as in leak=0.5. Repeat it for several.
    seeds
        How many networks to draw at each point (default: 1).
    measure
        What to measure, as in echo_state,horizon. Choose from diagnosis, echo_state, dimension
        and exponents (by default, these four), echo_index and horizon.
    scheduler
        The address of a Dask scheduler, whose workers then replace the local cores.
    """
    with console.track_execution(options.jobs), _print_log_records():
        from .._sweep.result_table import CSV_FILE_NAME, NETCDF_FILE_NAME, serialise_results
        from .._sweep.runner import SweepRunner
        from .study_file import SweepRequest, parse_parameter_flags

        paths = console.check_output_paths(out, "report.html", CSV_FILE_NAME, NETCDF_FILE_NAME)
        request = SweepRequest(sources, options)
        request.apply_flags(parse_parameter_flags(vary, sample, fixed), samples, seeds, measure)
        grid = request.build_grid()
        runner = SweepRunner(grid, request.read_input, None, request.measures, options.seed)
        running = runner.run(out, scheduler, "pullback._report.sweep")
        with running as (results, computed), report_stage("Drawing the report"):
            from .._report import sweep as report

            html = report.render_sweep_report(results, console.format_command())
            tables = serialise_results(results)
            console.save_files(paths, html, tables[CSV_FILE_NAME], tables[NETCDF_FILE_NAME])
    document = report.build_sweep_document(results) | {"computed": computed}
    console.print_result(document if options.json else report.summarise_sweep(results), paths)


@contextmanager
def _print_log_records() -> Iterator[None]:
    class NoteHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            console.print_note(record.getMessage())

    log, handler = logging.getLogger("pullback"), NoteHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
