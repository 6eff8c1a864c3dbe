"""Delimited text."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.errors import InputError
from ..._core.formatting import quote_text
from ..._core.validation import Ints
from ..files import InputFile
from ..options import ROWS_OPTION, ReadOptions
from ..table import Column, Table, check_shape, create_column, find_empty_cells
from ..text.dialect import COMMENT
from ..text.encoding import convert_to_utf8
from ..text.layout import detect_layout, read_head
from ..text.parser import Body, parse_body

MIN_COUNTED_ROWS = 20  # fewer rows may equal the first value by chance

_TOTAL = re.compile(r"(grand )?(totals?|summe?|mean|average|gesamt)\W*", re.I)


def read_table(file: InputFile, options: ReadOptions, separator: str = "") -> Table:
    """The rows in `options.row_range`, named by the header. An empty `separator` is detected."""
    try:
        body = _find_body(convert_to_utf8(file.raw), options, separator)
        return _drop_event_rows(_read_body(body))
    except csv.Error as error:
        raise InputError(f"it is not a table of numbers ({error})") from None


def _find_body(text: bytes, options: ReadOptions, separator: str) -> Body:
    first, last = options.row_range
    text = text if last is None else text[: _skip_lines(text, last)]
    if (offset := _skip_lines(text, first - 1)) == len(text):
        options.check_first_row(text.count(b"\n"))
    preamble = []
    # The file's header still names the columns, but what is cut off may not be a table.
    with suppress(InputError):
        head = list(read_head(text, 0, 1)) if first > 1 else []
        if head and (data_line := detect_layout(head, text, separator).first_line) <= first:
            preamble = head[: data_line - 1]
    layout = detect_layout([*preamble, *read_head(text, offset, first)], text, separator, offset)
    layout = replace(layout, first_line=max(layout.first_line, first))
    return Body(text, _skip_lines(text, layout.first_line - first, offset), layout)


def _skip_lines(text: bytes, count: int, offset: int = 0) -> int:
    (stream := io.BytesIO(text)).seek(offset)
    return offset + sum(map(len, islice(stream, count)))


def _read_body(body: Body) -> Table:
    layout, cells = body.layout, parse_body(body)
    lines = body.number_records(cells)
    empty_rows = _find_empty_rows(cells)
    if len(empty_rows) == len(lines):
        raise InputError("it has no rows of numbers")
    skipped = {n: _classify_line(body.get_line(n)) for n in lines[empty_rows]}
    # A quoted empty cell in a single column is an explicit missing value.
    empty_rows = empty_rows[[skipped[number] != "quoted" for number in lines[empty_rows]]]
    if len(empty_rows):
        lines, *cells = (np.delete(column, empty_rows) for column in (lines, *cells))
    labels = layout.labels + [""] * len(cells)
    columns = [create_column(k + 1, labels[k], c, layout.decimal) for k, c in enumerate(cells)]
    _check_short_rows(columns, body)
    while len(columns) > 1 and columns[-1].kind == "empty" and not columns[-1].label:
        columns.pop()  # created by a trailing separator
    check_shape(len(lines), len(columns))
    skipped = {int(n): kind for n, kind in skipped.items() if n < lines[-1] and kind != "quoted"}
    table = Table(columns, lines, tuple(layout.notes), is_text=True, skipped_lines=skipped)
    _check_footer(table, body)
    if not layout.labels and _starts_with_row_count(columns[0]):
        note = f"Skipped row {layout.first_line}: it gives the number of rows."
        return table.take_rows(slice(1, None), note)
    return table


def _find_empty_rows(cells: list[NDArray[Any]]) -> Ints:
    numeric_first = sorted(cells, key=lambda column: column.dtype.kind not in "iuf")
    rows = np.flatnonzero(find_empty_cells(numeric_first[0]))
    for column in numeric_first[1:]:
        rows = rows[find_empty_cells(column[rows])]
    return rows


def _classify_line(line: bytes) -> str:
    kind = {b'""': "quoted", b"": "blank"}.get(line.strip(b" "), "empty")
    return "comment" if COMMENT.match(line.decode()) else kind


def _check_short_rows(columns: list[Column], body: Body) -> None:
    """A lost cell shifts its neighbours, so it matters even if its own column is not selected."""
    numeric = [column for column in columns[: body.layout.width] if column.kind == "number"]
    if numeric and not numeric[-1].is_finite:
        for number, cells in body.iterate_records():
            if any(cells) and len(cells) < numeric[-1].position:
                raise body.create_ragged_error(number, cells)


def _starts_with_row_count(column: Column) -> bool:
    """Whether the first row counts the others, as C and Fortran programs often write."""
    first, rest = column.numbers[0], column.numbers[1:]
    is_count = first == len(rest) >= MIN_COUNTED_ROWS
    return bool(is_count and first > rest.max() + np.ptp(rest) and (rest % 1).any())


def _check_footer(table: Table, body: Body) -> None:
    last = len(table) - 1
    for column in table.columns if last else ():
        if _TOTAL.fullmatch(cell := column.get_cell(last)) and cell != column.get_cell(last - 1):
            raise InputError(
                f"row {table.get_lines(last)}, {column} holds {quote_text(cell)}. A row of "
                f"totals is not a sample: remove it, or stop above it with {ROWS_OPTION}"
            )
    for number in table.skipped_lines:  # Octave writes one variable below another
        if body.get_line(number).startswith(b"# name: "):
            raise InputError(
                f"row {number} starts another variable. Choose one with {ROWS_OPTION}, or save "
                "them in Octave with save -v7"
            )


def _drop_event_rows(table: Table) -> Table:
    """Loggers end with rows that name an event, but hold no sample."""
    numeric = [column for column in table.columns if column.kind == "number"]
    labels = [column for column in table.columns if column.kind == "text"]
    stop = len(table)
    while (
        stop > 1
        and all(np.isnan(c.numbers[stop - 1]) and not c.get_cell(stop - 1) for c in numeric)
        and any(column.get_cell(stop - 1) and not column.get_cell(stop // 2) for column in labels)
    ):
        stop -= 1
    if stop == len(table) or not numeric:
        return table
    note = f"Left out the end of the file, from row {table.get_lines(stop)}: it has no samples."
    return table.take_rows(slice(stop), note)
