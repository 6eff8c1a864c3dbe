"""Detect the separator and the decimal mark from a sample of rows."""

import csv
import re
from itertools import pairwise, zip_longest

from ..._core.errors import InputError
from ..._core.formatting import quote_text
from ..cells import NUMBER, VALUE_KINDS, classify_cell

WHITESPACE = " "  # as a separator: any run of spaces and tabs
TAIL_LINE = 2**62  # the number of a line sampled from the end of a long file

# Spreadsheet errors (#N/A, #DIV/0!) are missing values, not comments.
COMMENT = re.compile(r"[ \t]*(?:#(?!N/A|NV\b|[A-Z/0]+[!?]|##+[,;])|%|//)")
NONEMPTY = re.compile(r'[^\s,;"]|^""$')  # two quotes are the empty cell of a single column

_UNDERLINE = re.compile(r"(?=[-=_*+|,;\s]*$).*[-=_*]{3}.*")
_WORD = re.compile(r'"([^"]*)"|([^ \t]+)')
_INTEGER_PAIR = re.compile(r"\s*([-+]?\d{1,20}),(\d+)\s*")

type Line = tuple[int, str]  # its number from 1, and its text


def is_content(line: str) -> bool:
    return bool(NONEMPTY.search(line)) and not (COMMENT.match(line) or _UNDERLINE.fullmatch(line))


def split_line(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return list(map(str.strip, next(reader) if '"' in line else line.split(separator)))


def detect_separator(sample: list[Line], head: list[Line]) -> str:
    """The separator of the `sample` rows. `head` is the start of the file, with any header."""
    lines = [line for _, line in sample]
    for separator in (mark for mark in ";\t|" if _is_separator(mark, lines)):
        is_numeric = "text" not in map(classify_cell, split_line(lines[-1], separator))
        if is_numeric or _count_points(separator, lines) >= _count_points(",", lines):
            return separator
    words = [word for line in lines for word in split_line(line, WHITESPACE) if "," in word]
    decimal_count = sum(bool(NUMBER[","].fullmatch(word)) and word[-1] != "," for word in words)
    has_sign = any(re.search(r"\d,-\d", word) for word in words)
    if _is_separator(",", lines) and (has_sign or decimal_count < 0.9 * len(words)):
        return ","
    pairs = [pair for line in lines if (pair := _INTEGER_PAIR.fullmatch(line))]
    return "," if len(pairs) >= 0.9 * len(lines) and _are_two_columns(pairs, head) else WHITESPACE


def detect_decimal_mark(sample: list[Line], separator: str) -> str:
    """1,234 beside 987 is refused, unless another number shows which mark is the decimal one."""
    rows = [split_line(line, separator) for _, line in sample]
    numbers = {
        mark: [cell for row in rows for cell in row if mark in cell and number.fullmatch(cell)]
        for mark, number in NUMBER.items()
    }
    mark = "," if len(numbers[","]) > len(numbers["."]) else "."
    grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}")
    if (mark == "." and separator != ";") or not all(map(grouped.fullmatch, numbers[mark])):
        return mark
    for position, cells in enumerate(zip_longest(*rows, fillvalue=""), 1):
        is_ambiguous = separator == "," or any(re.fullmatch(r"[-+]?[1-9]\d?\d?", c) for c in cells)
        for (number, _), cell in zip(sample, cells, strict=True):
            if is_ambiguous and grouped.fullmatch(cell):
                row = "one of the last rows" if number == TAIL_LINE else f"row {number}"
                raise InputError(
                    f"{row}, column {position} holds {quote_text(cell)}, whose mark may separate "
                    "decimals or thousands. Save the numbers without thousands separators, and "
                    "with a fixed count of decimals other than three"
                )
    return mark


def _is_separator(separator: str, lines: list[str]) -> bool:
    """Whether it splits most lines, and yields a value. A tab after a comma is padding."""
    rows = [split_line(line.replace(",\t", ","), separator) for line in lines]
    split_rows = [row for row in rows if len(row) > 1]
    has_value = any(classify_cell(cell) in VALUE_KINDS for row in split_rows for cell in row)
    return has_value and 2 * len(split_rows) >= len(rows)


def _count_points(separator: str, lines: list[str]) -> int:
    """The numbers with a decimal point that it yields. Text may contain other separators."""
    cells = (cell for line in lines for cell in split_line(line, separator))
    return sum("." in cell and bool(NUMBER["."].fullmatch(cell)) for cell in cells)


def _are_two_columns(pairs: list[re.Match[str]], head: list[Line]) -> bool:
    """Whether lines like 12,5 are two integers, or one number with a decimal comma."""
    text_lines = (line for line in reversed(head) if re.search(r"[^\W\d]", line[1]))
    names = (line for line in text_lines if not NUMBER[","].fullmatch(line[1].strip()))
    header_line, header = next(names, (-1, ""))
    # A space after the comma, where the data have none, may be in one name: "Temperature, C".
    if len(split_line(header, ",")) == 2 and ", " not in header:
        return True
    if any(re.match(r"-0,|.*,0\d", pair[0].strip()) for pair in pairs):
        return False
    if len(pairs) > 3 and all(int(a[1]) < int(b[1]) for a, b in pairwise(pairs)):
        return True
    # A column name is directly above its column, unlike a title.
    if header_line + 1 in dict(head) and not re.search("[:,]", header):
        return False
    number, line = next((row for row in head if _INTEGER_PAIR.fullmatch(row[1])), head[-1])
    raise InputError(
        f"row {number} holds {quote_text(line)}, which may be two integers or one number with "
        "a decimal comma. Add a header line that shows which: 'x,y' or 'x'"
    )
