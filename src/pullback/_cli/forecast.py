"""`pullback forecast`."""

import sys
from pathlib import Path

from .._core.errors import InputError
from .._core.formatting import format_sentence
from .._core.progress import report_stage
from . import console, tune
from .options import DEFAULT_OPTIONS, Options

FILE_NAMES = ("forecast.csv", "forecast.svg")
MAX_STEPS = 1_000_000


def run_command(
    source: str,
    /,
    *others: str,
    steps: int = 100,
    model: Path | None = None,
    out: Path | None = None,
    search: tune.SearchOptions = tune.DEFAULT_SEARCH,
    options: Options = DEFAULT_OPTIONS,
) -> None:
    """Forecast a signal in its own units, with a 95% prediction interval.

    Parameters
    ----------
    source
        A recording, or a built-in signal such as lorenz.
    others
        Further recordings of the same system. The forecast continues the last.
    steps
        The number of rows to forecast.
    model
        A model from `pullback tune`. Without one, a model is tuned first.
    out
        A directory for forecast.csv, the plot forecast.svg, and a model that is tuned here. Without
        it, the CSV goes to standard output.
    """
    if model and search != tune.DEFAULT_SEARCH:
        raise InputError(
            f"--units and --budget are for tuning, and --model {model} is tuned already"
        )
    files = console.check_output_paths(out, *FILE_NAMES, *(() if model else tune.FILE_NAMES))
    with console.track_execution(options.jobs), console.report_compilation():
        from .._core.validation import as_count
        from .._forecasting import recording_forecast as forecasting
        from .._report.forecast import build_document, format_forecast_csv

        as_count(steps, "--steps", maximum=MAX_STEPS)
        forecaster, tuning = model and forecasting.load_forecaster(model), None
        recording = options.read_recording(source, *others)
        if not forecaster:
            seed = options.seed
            tuning = search.run_search(recording, seed)
            forecaster, recording = forecasting.retrain_if_shifted(tuning.best, recording, seed)
        history = forecasting.select_history(forecaster, recording)
        console.print_note(f"Read {history}")
        if not tuning:
            forecasting.check_in_distribution(forecaster, history)
        with report_stage("Forecasting"):
            band = forecasting.restore_trend(forecaster.band(history, steps), forecaster, recording)
        table = format_forecast_csv(band, history)
        if files:
            from .._report.forecast_figures import plot_forecast

            outputs = tune.render_outputs(tuning) if tuning else ()
            console.save_files(files, table, plot_forecast(band, history), *outputs)
    if tuning:
        console.print_note(str(tuning))
    console.print_note(f"Forecast {format_sentence(str(band))}")
    if options.json:
        console.print_result(build_document(band, history, tuning), files)
    elif files:
        console.print_result(None, files)
    else:
        sys.stdout.buffer.write(table.encode())
