"""Tables for spreadsheets, in which text never runs as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

import numpy as np

from .._core.formatting import sanitise_text
from .cells import NUMBER

# Also after a semicolon, where spreadsheets in many languages start a new cell.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-+=@])")


def format_csv(header: Sequence[object], rows: Iterable[Iterable[object]]) -> str:
    """Comma-separated text. Numbers keep every digit, and None is an empty cell.

    Text that would start a formula gets an apostrophe before it.
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_escape_cell, header))
    writer.writerows(map(_escape_cell, row) for row in rows)
    return text.getvalue()


def _escape_cell(value: object) -> object:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, int | float):
        return value
    text = sanitise_text(str(value))
    return text if NUMBER["."].fullmatch(text) else _FORMULA.sub(r"\1'", text)
