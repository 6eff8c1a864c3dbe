"""The entry point. Commands import heavy modules lazily, so that `--help` is fast."""

import gc
import os
import sys

from cyclopts import App, CycloptsError, Parameter

from .._core.errors import InputError
from . import console, diagnose, dimension, forecast, inspect, reproduce, sweep, tune
from .exhaustion import exit_if_resources_exhausted, install_exception_hooks
from .streams import guard_stream

app = App(
    name="pullback",
    help="Test whether a driven recurrent network synchronizes with its input and embeds it.",
    default_parameter=Parameter(negative=()),
    result_action="return_none",
)
for index, module in enumerate([diagnose, dimension, tune, forecast, sweep, reproduce, inspect]):
    app.command(module.run_command, name=module.__name__.rpartition(".")[2], sort_key=index)


def main() -> None:
    """Exit with 0 for any result, 1 if memory or output fails, 2 for bad input, 130 on Ctrl-C."""
    console.install_interrupt_handler()
    stdout, stderr = guard_stream("stdout"), guard_stream("stderr")
    install_exception_hooks()
    # Computations limit BLAS to one thread anyway. Its idle threads would reserve memory at import,
    # and OpenBLAS raises SIGINT if it cannot start them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports create about 500,000 long-lived objects, which the collector would scan repeatedly.
    gc.set_threshold(50_000)
    try:
        app(sys.argv[1:], print_error=False, exit_on_error=False)
    except (InputError, CycloptsError) as error:
        console.print_error(error)
        sys.exit(2)
    except Exception as error:
        exit_if_resources_exhausted(error)
        raise
    finally:
        gc.freeze()  # Skips the collections at interpreter shutdown.
    sys.stdout.flush()
    if stdout.error:
        console.print_error(f"cannot write to standard output: {stdout.error.strerror}")
    if stdout.error or stderr.error:
        sys.exit(1)
