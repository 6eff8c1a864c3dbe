"""Find the first row of data in a text table, and describe its columns."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest

from ..._core.errors import InputError
from ..._core.formatting import quote_text
from ..cells import UNIT, VALUE_KINDS, classify_cell
from ..names import TIME_NAME
from ..table import ORIENTATION, check_shape
from . import dialect, header
from .dialect import Line, is_content, split_line

HEAD_LINES = 1_000  # searched for the first row of data
MAX_CELL_LINES = 10
MAX_LINE_LENGTH = 2**20
SAMPLE_LINES = 50  # from the end of the head, and from the end of the file
SAMPLE_CHARACTERS = 200_000  # bounds the time spent on wide tables

_OPEN_QUOTE = re.compile(r'(^|[,;\t]) *"([^"]|"")*$')


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    first_line: int  # of the data, from 1
    width: int  # cells in a typical row
    labels: list[str]
    notes: list[str]
    dates: dict[int, str]  # the longest sampled cell of each date column, by index from 0


def detect_layout(head: list[Line], text: bytes, separator: str, offset: int = 0) -> Layout:
    """From the `head` lines and the end of `text[offset:]`. An empty `separator` is detected."""
    content = [line for line in head if is_content(line[1])]
    is_long = head[-1][0] - head[0][0] + MAX_CELL_LINES >= HEAD_LINES
    sample = _sample_rows(content, text[max(offset, len(text) - SAMPLE_CHARACTERS) :] * is_long)
    if not sample:
        scope = f" in its first {HEAD_LINES:,} lines" * is_long
        raise InputError(f"it has no rows of numbers{scope}")
    last_line = sample[-1][1].rstrip(",;\t")
    check_shape(0, max(len(last_line.split(mark)) for mark in (*",;\t|", None)))
    separator = separator or dialect.detect_separator(sample, content)
    rows = [split_line(line, separator) for _, line in sample]
    # Lines without a value are titles, however many there are.
    data_rows = [row for row in rows if any(classify_cell(cell) in VALUE_KINDS for cell in row)]
    width = Counter(map(len, data_rows or rows)).most_common(1)[0][0]
    kinds = [_find_typical_kind(cells) for cells in zip_longest(*rows, fillvalue="")][:width]
    first = _find_first_row(content, separator, kinds)
    first_line = content[first][0]
    decimal = dialect.detect_decimal_mark([s for s in sample if s[0] >= first_line], separator)
    preamble = [line for line in head if line[0] < first_line]
    labels, header_line = header.find_header(preamble, separator, kinds)
    if first and not labels:
        lines = content[first - 1 : first + 2]
        labels, header_line = header.find_indexed_header(lines, separator, width)
    name_count = len(split_line(content[first - 1][1], ",")) if first and not labels else 0
    has_points = any("." in line for _, line in sample)
    if separator == "," and not has_points and 1 < name_count < width <= 2 * name_count:
        raise InputError(
            f"row {content[first - 1][0]} names {name_count} columns, but the rows below have "
            f"{width} values. If they have decimal commas, separate them with semicolons or tabs"
        )
    date_indices = [k for k, kind in enumerate(kinds) if kind == "date"]
    dates = {k: max((row[k] for row in rows if k < len(row)), key=len) for k in date_indices}
    notes = ["Commas in numbers were read as decimal marks."] if decimal == "," else []
    skipped = [s for s in preamble if s[0] != header_line and dialect.NONEMPTY.search(s[1])]
    for number, line in skipped[-1:]:
        more = f" and {len(skipped) - 1:,} more" * (len(skipped) > 1)
        notes.append(f"Skipped row {number} ({quote_text(line.strip())}){more} above the data.")
    if labels and "text" not in map(classify_cell, labels):
        notes.append(f"Took row {header_line} as a header that numbers the columns.")
    return Layout(separator, decimal, first_line, width, labels, notes, dates)


def read_head(text: bytes, offset: int, number: int) -> Iterator[Line]:
    """The lines from `offset`, which starts line `number`. Multi-line quoted cells are joined."""
    stream = io.BytesIO(text)
    stream.seek(offset)
    encoded = list(islice(iter(lambda: stream.readline(MAX_LINE_LENGTH + 1), b""), HEAD_LINES))
    if max(map(len, encoded)) > MAX_LINE_LENGTH:
        raise InputError(f"a line exceeds the limit of {MAX_LINE_LENGTH:,} bytes. {ORIENTATION}")
    lines, start = [line.decode().rstrip("\r\n") for line in encoded], 0
    while start < len(lines):
        stop = start + 1
        if lines[start].count('"') % 2 and _OPEN_QUOTE.search(lines[start]):
            later = enumerate(lines[stop : stop + MAX_CELL_LINES], stop + 1)
            stop = next((end for end, line in later if line.count('"') % 2), stop)
        yield number + start, " ".join(lines[start:stop])
        start = stop


def _sample_rows(content: list[Line], tail: bytes) -> list[Line]:
    """The lines most likely to be data: late ones, past any preamble."""
    with_digits = (line for line in reversed(content) if re.search(r"\d", line[1]))
    if not (lines := list(islice(with_digits, SAMPLE_LINES))[::-1]):
        return []
    count = min(SAMPLE_LINES, max(3, SAMPLE_CHARACTERS // len(lines[-1][1])))
    # In a short file these include the preamble: keep the lines shaped like the last few.
    lines = lines[-count:]
    shapes = [(s.lstrip(' "')[:1].isalpha(), s.count(";"), s.count("\t")) for _, s in lines]
    typical = set(shapes[-max(5, len(shapes) // 3) :])
    sample = [line for line, shape in zip(lines, shapes, strict=True) if shape in typical]
    tail_lines = map(bytes.decode, tail.splitlines()[1:][-count:])
    return sample + [(dialect.TAIL_LINE, line) for line in tail_lines if is_content(line)]


def _find_typical_kind(cells: tuple[str, ...]) -> str:
    counts = Counter(map(classify_cell, cells))
    if counts["number"] + counts["date"] >= len(cells) / 3:
        return "number" if counts["number"] >= counts["date"] else "date"
    return "text" if counts["text"] > counts["empty"] else "empty"


def _find_first_row(content: list[Line], separator: str, kinds: list[str]) -> int:
    """The first valid row, or corrupt rows just above it, which must be refused and not skipped."""
    rows = (split_line(line, separator) for _, line in content)
    start = next((k for k, row in enumerate(rows) if _is_valid_row(row, kinds)), None)
    if start is None or "number" not in kinds:
        raise InputError(
            "it has no rows of numbers separated by commas, semicolons, tabs or spaces "
            f"(row {content[-1][0]} is {quote_text(content[-1][1])})"
        )
    stop = start + header.LOOKAHEAD_ROWS
    head = [split_line(line, separator) for _, line in content[:stop]]
    while start and _is_corrupt_row(
        head[start - 1], kinds, is_detached=content[start][0] - content[start - 1][0] > 1
    ):
        start -= 1
    first_word = start - 1
    while first_word > 0 and head[first_word] == head[first_word - 1]:
        first_word -= 1
    if first_word > 0 and _is_placeholder_row(head[first_word], head[first_word - 1], len(kinds)):
        return first_word
    later = content[start + header.LOOKAHEAD_ROWS :: len(content) // header.LOOKAHEAD_ROWS + 1]
    later_rows = head[start + 1 :] + [split_line(line, separator) for _, line in later]
    return start + header.is_numeric_header(head[start], later_rows)


def _is_valid_row(row: list[str], expected: list[str]) -> bool:
    actual = [classify_cell(cell) for cell in row] + ["empty"] * (len(expected) - len(row))
    if actual[0] == "text" and expected[0] != "text":  # the name of a setting, before its values
        return False
    return all(a == b for a, b in zip(actual, expected, strict=False) if b in VALUE_KINDS)


def _is_corrupt_row(row: list[str], expected: list[str], *, is_detached: bool) -> bool:
    actual = [classify_cell(cell) for cell in row]
    if "text" not in actual:
        return len(row) == 1 or not set(row) <= {"", "-"}  # dashes may stand for units
    # Numbers may name channels, as wavelengths do, and 1 is the unit of a pure number.
    is_header = TIME_NAME.match(row[0]) or (UNIT.fullmatch(row[0]) and "1" in row[1:])
    has_unit = expected[0] != "text" and actual[-1] == "text" and UNIT.fullmatch(row[-1])
    is_setting = is_detached or has_unit or row[0].endswith((":", "=", ";"))  # "Rate: 50"
    if actual[0] == "text" and (is_header or is_setting):
        return False
    has_value = any(a == b in VALUE_KINDS for a, b in zip(actual, expected, strict=False))
    return has_value and len(row) == len(expected)


def _is_placeholder_row(row: list[str], previous: list[str], width: int) -> bool:
    """Below a plain header, words that are neither units nor names replace the first values."""
    is_below_header = len(previous) == width and all(map(str.isidentifier, previous))
    has_no_names = len(set(row)) == 1 or "number" in map(classify_cell, row[:width])
    has_words = any(map(str.isalnum, "".join(row))) and not header.is_unit_row(row)
    return is_below_header and has_no_names and has_words
