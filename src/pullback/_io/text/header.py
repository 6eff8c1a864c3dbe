"""Find the line that names the columns of a text table."""

import re

import numpy as np

from ..._core.validation import Floats
from ..cells import NUMBER, UNIT, VALUE_KINDS, classify_cell
from ..names import TIME_NAME
from .dialect import COMMENT, NONEMPTY, WHITESPACE, Line, is_content, split_line

MAX_HEADER_LINES = 3  # names, units and aggregation methods
LOOKAHEAD_ROWS = 10

_SETTING = re.compile(r"[\w ]+[:=] *[-+]?\d[^\s,;]*( \w+)?|; \w.*\d")  # or SoX's "; Channels 2"
_PROSE = re.compile(  # a word or phrase of a citation or a sentence
    r"^[(\[]|://|[:,;]$|\w{3}\.$|^(1[89]|20)\d\d\W*$|^(and|by|of|from|the|et|see)$|(\w+ ){3}\d"
)

type Header = tuple[list[str], int]  # the column names, and their line number


def find_header(preamble: list[Line], separator: str, kinds: list[str]) -> Header:
    """The last line above the data, or an earlier one that is followed by lines of units."""
    lines = [line for line in preamble if is_content(line[1])]
    lines = (lines or [line for line in preamble if NONEMPTY.search(line[1])])[-MAX_HEADER_LINES:]
    rows = [(_split_header(line, separator, kinds), number) for number, line in lines]
    if not rows:
        return [], 0
    last_row = rows[-1][0] or split_line(lines[-1][1], separator)
    time_index = kinds.index("date") if "date" in kinds else 0
    cell = last_row[time_index] if time_index < len(last_row) else ""
    if kinds[time_index] == "date" or not cell or UNIT.fullmatch(cell):
        for names, number in reversed(rows):
            if set(map(classify_cell, names)) == {"text"} and _is_time_name(names[time_index]):
                return names, number
    has_units = len(rows) > 1 and rows[-2][0] and is_unit_row(last_row)
    if has_units and (rows[-1][0] or is_content(lines[-1][1])):
        return rows[-2]
    return rows[-1] if rows[-1][0] else ([], 0)


def find_indexed_header(lines: list[Line], separator: str, width: int) -> Header:
    """From a line and the two below it: R and pandas may omit the index from the header."""
    names, *rows = [split_line(line, separator) for _, line in lines] or [[]]
    has_index = [row[0] for row in rows] in (["0", "1"], ["1", "2"])
    if has_index and [classify_cell(name) for name in names] == ["text"] * (width - 1):
        return ["", *names], lines[0][0]
    return [], 0


def is_unit_row(row: list[str]) -> bool:
    words = [cell for cell in row if classify_cell(cell) == "text" or cell == "-"]
    return 2 * sum(bool(UNIT.fullmatch(word)) for word in words) >= len(words)


def is_numeric_header(row: list[str], later_rows: list[list[str]]) -> bool:
    """Whether a row like 0,1,2 or time,1,2 is a header, as pandas and oscilloscopes write."""
    offset = int(not row[0].isdigit())
    labels = row[offset:]
    if not labels or all(labels != [str(k + base) for k in range(len(labels))] for base in (0, 1)):
        return False
    if not row[0]:
        return True
    is_number = NUMBER["."].fullmatch
    cells = ([cell.replace(",", ".") for cell in other[offset:]] for other in later_rows)
    numeric_rows = [c for c in cells if len(c) == len(labels) and all(map(is_number, c))]
    values = np.array([labels, *numeric_rows], np.float64)
    if len(values) < 3 or np.count_nonzero(values % 1) < 0.8 * values[1:].size:
        return False
    if offset:
        return classify_cell(row[0]) == "text" and len(labels) > 1
    # Time, or a simulation, can start from 0.
    is_increasing = len(row) > 1 and (np.diff(values[:, 0]) > 0).all()
    return row[0] == "0" and not (is_increasing or all(map(_is_smooth, values[:LOOKAHEAD_ROWS].T)))


def _is_smooth(values: Floats) -> bool:
    """Whether the values, the first included, nearly lie on one sinusoid or straight line."""
    steps = np.diff(values)
    middle, sides = steps[1:-1], steps[:-2] + steps[2:]
    residuals = sides - middle * (middle @ sides / (middle @ middle or 1))
    return bool(len(middle) > 1 and np.abs(residuals).max() <= 0.25 * np.abs(steps[1:]).max())


def _is_time_name(cell: str) -> bool:
    return bool(TIME_NAME.match(cell)) and not UNIT.fullmatch(cell)


def _split_header(line: str, separator: str, kinds: list[str]) -> list[str]:
    """The cells of the line, if there is a name for each column of values."""
    comment = COMMENT.match(line)
    line = line[comment.end() :].strip(" #") if comment else line
    if _SETTING.fullmatch(line.strip()):
        return []
    names = split_line(line, separator)
    if separator == WHITESPACE:
        whole_line = [] if comment else [line.strip()]
        with_units = re.findall(r"\S+(?: [(\[]\D.*?[)\]])?", line)
        # A date and its clock time are two columns here, but often have one name.
        with_clock = [*names[:1], *names] if kinds[:2] == ["date", "date"] else []
        splits = (names, re.split(r"\s{2,}", line.strip()), with_units, whole_line, with_clock)
        names = next((cells for cells in splits if len(cells) == len(kinds)), [])
        is_setting = [classify_cell(name) for name in names[:2]] == ["text", "number"]
        is_valid = not is_setting or _is_time_name(names[0])  # unlike "Rate 50 Hz"
    else:
        indices = [k for k, kind in enumerate(kinds) if kind in VALUE_KINDS]
        is_valid = len(names) > indices[-1] and sum(map(bool, names)) >= min(2, len(indices) - 1)
    return names if is_valid and not (comment and any(map(_PROSE.search, names))) else []
