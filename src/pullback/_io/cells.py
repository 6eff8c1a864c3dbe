"""Classify and parse the text of cells."""

import re
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._core.validation import Floats

_DIGITS = r"[-+]?(?:\d+{0}?\d*|{0}\d+)(?:[eE][-+]?\d+)?"
NUMBER = {mark: re.compile(_DIGITS.format(re.escape(mark)), re.ASCII) for mark in ".,"}
MISSING = re.compile(
    r"[-+]?(nan|inf|infinity)|n/?a|nat|null|none|missing|[-?.]|--+|#(n/a|nv|[a-z/0]+[!?]|##+)", re.I
)
_UNIT = (
    r"[pnuµμmckMG]?(s|m|g|V|A|W|N|J|Pa|Hz|T|bar|rad|Ohm)|hPa|K|°\w?|%|dB|h|min|a\.?u\.?"
    r"|(?i:sec(ond)?s?|volts?|amp(ere)?s?|deg(rees?|C|F)?|counts?|units?|sequence)"
    r"|[rb]pm|mmHg|Torr|Nm|k?Wh|pp[mb]|psi|[mµ]?[lL]|[mµ]?mol|px|[kM]?eV|lx|Ω"
)
UNIT = re.compile(rf"[(\[].*[)\]]|({_UNIT})(/\S+)?|[-CF1]")
# A number in any spelling, such as 1,234.5 or (2.5) or 3.1 V: parsed or refused, never a label.
_NUMERAL = re.compile(
    r"(\d\d:[\d:.]+ -> )?"  # the timestamp that Arduino's monitor prefixes
    rf"[-+(<>~$€£ ]*[.,]?\d[\d.,'\s]*([eEdD][-+]?\d+)?[-)]?\s?({_UNIT}|€)?"
)
CLOCK = re.compile(r"(\d+ days?,? )?\d+:\d\d(:\d\d)?([.,:]\d+)?( ?[AP]M)?", re.I)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2}|\d{4}[-/][01]\d"
    rf"|(\d\d?[- ])?{_MONTH}[- ](\d\d?,? )?(\d\d){{1,2}})(,?[T_ ]+\d\d?[-:]\d\d.*)?",
    re.I,
)
_DECORATED_NUMBER = re.compile(r"\D*\d+[.,]\d+([eE][-+]?\d+)?\D*|[\[{]+-?\d+,?|-?\d+[\]}]+,?")

VALUE_KINDS = ("number", "date")  # of the cells in rows of data
MAX_VALUE_LENGTH = 64  # characters; anything longer is prose


@lru_cache(maxsize=2**12)  # layout detection classifies the same rows repeatedly
def classify_cell(cell: str) -> Literal["empty", "missing", "date", "number", "text"]:
    if not cell:
        return "empty"
    if len(cell) > MAX_VALUE_LENGTH:
        return "text"
    if NUMBER["."].fullmatch(cell):  # the usual case, before the slower patterns
        return "number"
    if MISSING.fullmatch(cell):
        return "missing"
    if _DATE.fullmatch(cell) or CLOCK.fullmatch(cell):
        return "date"
    return "number" if _NUMERAL.fullmatch(cell) else "text"


def classify_labels(cells: list[str], *, is_named_time: bool) -> Literal["date", "number", "text"]:
    """Text that varies like dates or measurements is parsed as such or refused, never dropped."""
    distinct = {cell for cell in cells if len(cell) <= MAX_VALUE_LENGTH and re.search(r"\d", cell)}
    if len(distinct) <= min(12, max(2, len(cells) / 2)):
        return "text"
    if 2 * sum(bool(_DECORATED_NUMBER.fullmatch(cell)) for cell in distinct) > len(distinct):
        return "date" if is_named_time else "number"
    # A serial number varies in one field, and a hash in its pattern; a date in several fields.
    patterns = {re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", cell)) for cell in distinct}
    fields = zip(*(re.findall(r"\d+|[^\W\d_]+", cell) for cell in distinct), strict=False)
    is_date = sum(len(set(field)) > 1 for field in fields) > 1 and len(patterns) <= 3
    return "date" if is_named_time or is_date else "text"


def format_cell(cell: object) -> str:
    """From a parser's value for a cell: bytes, text, a number, or NaN if it is empty."""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    return "" if cell is None or cell != cell else str(cell).strip()


def parse_numbers(cells: NDArray[Any], decimal: str, unit: str) -> Floats:
    """NaN for each cell that is not a plain number."""

    def parse_number(cell: object) -> float:
        if isinstance(cell, float):  # from a block of rows that held only numbers
            return cell
        text = format_cell(cell).removesuffix(unit).replace("D", "e")  # Fortran's exponent
        return float(text.replace(",", ".")) if NUMBER[decimal].fullmatch(text) else np.nan

    return np.fromiter(map(parse_number, cells), np.float64, len(cells))
