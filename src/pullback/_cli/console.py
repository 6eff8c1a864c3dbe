"""Terminal and file output. Only the result goes to standard output."""

import json
import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType

from .._core.formatting import escape_name
from .._core.progress import use_progress_callback
from .._io.write import check_writable, write_files
from .._report.terminal import escape_text
from .exhaustion import exit_lock

_stderr = Console(stderr=True)


def print_note(message: str, style: str = "") -> None:
    _stderr.print(escape_text(message, style), soft_wrap=True)


def print_error(error: object) -> None:
    print_note(f"Error: {error}", "red")


def print_result(result: dict[str, Any] | RenderableType | None, files: list[Path]) -> None:
    """Print a JSON document or a summary, and the paths of the output files."""
    if isinstance(result, dict):
        sys.stdout.write(_format_json(result))
    elif result is not None:
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        Console().print(result)
    if files:
        others = files[1] if len(files) == 2 else f"{len(files) - 1} other files"
        print_note(f"\nWrote {files[0]} and {others}")


def format_command() -> str:
    """Return the command line, quoted for a shell."""
    return shlex.join(["pullback", *map(escape_name, sys.argv[1:])])


def check_output_paths(directory: Path | None, *names: str) -> list[Path]:
    """Return the output paths, checking before any computation that they are writable."""
    files = [directory / name for name in names] if directory else []
    check_writable(files)
    return files


def save_files(files: list[Path], *contents: str | bytes | dict[str, Any]) -> None:
    """Write texts, bytes and JSON documents, ignoring SIGINT until all are written."""
    texts = [_format_json(item) if isinstance(item, dict) else item for item in contents]
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with exit_lock:
            write_files(dict(zip(files, texts, strict=True)))
    finally:
        signal.signal(signal.SIGINT, handler)


def install_interrupt_handler() -> None:
    """Exit at once on SIGINT: an exception could be lost in the compiler or block on threads."""

    def handle_interrupt(*_: object) -> None:
        show_cursor = "\x1b[?25h" if _stderr.is_terminal else ""
        os.write(2, f"{show_cursor}\nInterrupted.\n".encode())
        os._exit(130)

    signal.signal(signal.SIGINT, handle_interrupt)


@contextmanager
def track_execution(jobs: int | None) -> Iterator[None]:
    """Limit the thread count, and show a progress bar for each stage on a terminal."""
    from rich.progress import BarColumn, Progress, TaskID, TimeElapsedColumn

    from .._parallel.threads import threads

    columns = "{task.description}", BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=_stderr, transient=True, disable=not _stderr.is_terminal)
    tasks: dict[str, TaskID] = {}

    def update_progress(label: str, completed_count: int, total: int) -> None:
        if label not in tasks:
            tasks[label] = bars.add_task(label, total=None)
        # A stage of one step has an indeterminate bar until it completes.
        length = total if completed_count or total > 1 else None
        bars.update(tasks[label], completed=completed_count, total=length)

    with threads(jobs), bars, use_progress_callback(update_progress):
        yield


@contextmanager
def report_compilation() -> Iterator[None]:
    """Print a note when Numba first compiles, which explains the delay."""
    from numba.core import event

    class CompilationListener(event.Listener):
        has_reported = False

        def on_start(self, _: object) -> None:
            if not self.has_reported:
                print_note("Compiling for this processor. Later runs reuse the result.", "dim")
            self.has_reported = True

        def on_end(self, _: object) -> None:
            """Do nothing; the interface requires this method."""

    with event.install_listener("numba:compile", CompilationListener()):
        yield


def _format_json(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2, allow_nan=False) + "\n"
