"""Parse the rows of a text table with pandas, keeping the file's line numbers."""

import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._core.errors import InputError
from ..._core.formatting import format_count, quote_text
from ..._core.validation import Ints
from ..._parallel.threads import map_parallel
from ..cells import classify_cell, format_cell
from ..options import ROWS_OPTION, OptionRequiredError
from ..table import check_shape
from .dialect import COMMENT, WHITESPACE, split_line
from .layout import Layout

MAX_UNCOUNTED_WIDTH = 8  # narrower tables are parsed without counting their lines first
DATE_PADDING = 24  # bytes, for dates longer than those sampled
BLOCK_BYTES = 2**22  # smaller blocks pay for more calls, and larger ones for more page faults

_ISO_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?")
_COMMENT_LINE = re.compile(rf"\n{COMMENT.pattern}[^\r\n]*".encode())
_TRAILING_COMMENT = re.compile(rb' # [^\r\n",;\t]*\r?\n')


@dataclass(frozen=True)
class Body:
    """The rows of data, from `offset` in `text`. They are split into lines only on demand."""

    text: bytes
    offset: int
    layout: Layout

    @cached_property
    def has_quotes(self) -> bool:
        return self.text.find(b'"', self.offset) >= 0

    @cached_property
    def line_ends(self) -> Ints:
        return np.flatnonzero(np.frombuffer(self.text, np.uint8) == ord("\n"))

    def get_line(self, number: int) -> bytes:
        stop = self.line_ends[number - 1]
        return self.text[self.text.rfind(b"\n", 0, stop) + 1 : stop].removesuffix(b"\r")

    def get_block(self, start: int, stop: int) -> bytes:
        """Whole lines of the text. Comments are emptied, to keep the line numbers."""
        block = self.text[start:stop]
        if not (b"#" in block or b"%" in block or (b"/" in block and b"//" in block)):
            return block
        # Patterns are slow and comments are few, so bisect down to the parts that have one.
        if start + 2**13 < (middle := self.text.index(b"\n", (start + stop) // 2) + 1) < stop:
            return self.get_block(start, middle) + self.get_block(middle, stop)
        return _TRAILING_COMMENT.sub(b"\n", _COMMENT_LINE.sub(b"\n", b"\n" + block)[1:])

    def iterate_records(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and the cells of each row. A quoted cell may span lines."""
        first_line, separator = self.layout.first_line, self.layout.separator
        lines = map(bytes.decode, self.get_block(self.offset, len(self.text)).splitlines())
        if separator == WHITESPACE:
            yield from enumerate((split_line(line, separator) for line in lines), first_line)
            return
        reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True), first_line
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = first_line + reader.line_num

    def number_records(self, columns: list[NDArray[Any]]) -> Ints:
        """The line number of each parsed row."""
        if not self.has_quotes or self.text.count(b"\n", self.offset) == len(columns[0]):
            return np.arange(self.layout.first_line, self.layout.first_line + len(columns[0]))
        numbers = np.array([number for number, _ in self.iterate_records()])
        # Two stray quotation marks would turn the rows between them into one cell.
        for number, *cells in zip(numbers, *columns, strict=False):
            inner_lines = [line for cell in cells for line in format_cell(cell).split("\n")[1:]]
            words = [word for line in inner_lines for word in line.split(self.layout.separator)]
            if any(classify_cell(word.strip()) == "number" for word in words):
                raise InputError(f"row {number} opens a quotation mark that spans the next rows")
        return numbers

    def create_ragged_error(self, number: int, cells: list[str]) -> InputError:
        message = (
            f"row {number} has {format_count(len(cells), 'value')} where other rows have "
            f"{self.layout.width:,}: {quote_text(self.layout.separator.join(cells))}. Correct the "
            f"row; or, if it is not data, leave it out with {ROWS_OPTION}"
        )
        widths = [(line, len(row)) for line, row in self.iterate_records() if any(row)]
        groups = groupby(widths, key=lambda row: row[1] == self.layout.width)
        longest = max((list(group) for is_valid, group in groups if is_valid), key=len, default=[])
        if 2 * len(longest) <= len(widths):
            return InputError(message)
        return OptionRequiredError(message, rows=f"{longest[0][0]}:{longest[-1][0]}")


def parse_body(body: Body) -> list[NDArray[Any]]:
    """The cells of each column: one for each row of the file, blank or not."""
    width = max(body.layout.width, len(body.layout.labels))
    if width > MAX_UNCOUNTED_WIDTH:  # pandas pads even a blank row to the full width
        check_shape(len(body.line_ends), width - 1)
    try:
        return _parse_blocks(body, width)
    except pd.errors.ParserError:
        return _parse_irregular_rows(body, width)


def _parse_blocks(body: Body, width: int) -> list[NDArray[Any]]:
    """pandas uses threads only for a file that it opens itself, so divide the rows here."""
    text, length = body.text, len(body.text) - body.offset
    count = 4 * math.ceil(length / (4 * BLOCK_BYTES))  # a multiple of 4 balances the threads
    count = min(count, length // max(BLOCK_BYTES // 4, 2**14 * width))
    # A boundary inside a quoted cell leaves the block unclosed, which pandas refuses.
    bounds = [text.index(b"\n", body.offset + k * length // count) + 1 for k in range(1, count)]
    blocks = list(pairwise(sorted({body.offset, *bounds, len(text)})))
    # pandas parses plain ISO timestamps at almost no cost, unless a block has any other cell.
    iso_indices = [k for k, cell in body.layout.dates.items() if _ISO_TIMESTAMP.fullmatch(cell)]

    def parse_block(bounds: tuple[int, int]) -> list[NDArray[Any]]:
        return _read_csv(body.get_block(*bounds), body.layout, width, iso_indices)

    parts = list(map_parallel(parse_block, blocks))
    if any(part[k].dtype.kind != "M" for k in iso_indices for part in parts):
        iso_indices = []
        parts = list(map_parallel(parse_block, blocks))
    columns = list(zip(*parts, strict=True))
    return parts[0] if len(parts) == 1 else list(map_parallel(np.concatenate, columns))


def _parse_irregular_rows(body: Body, width: int) -> list[NDArray[Any]]:
    """Rows may exceed the typical width, but only with trailing separators."""
    max_width = width
    for number, cells in body.iterate_records():
        if any(cells[width:]):
            raise body.create_ragged_error(number, cells)
        max_width = max(max_width, len(cells))
    check_shape(len(body.line_ends), max_width - 1)
    block = body.get_block(body.offset, len(body.text))
    try:
        return _read_csv(block, body.layout, max_width, [])[:width]
    except pd.errors.ParserError as error:
        if "memory" in str(error):
            raise MemoryError from None
        unpaired = (k for k, line in enumerate(block.splitlines()) if line.count(b'"') % 2)
        number = body.layout.first_line + next(unpaired, 0)
        raise InputError(f"row {number} opens a quotation mark that is never closed") from None


def _read_csv(block: bytes, layout: Layout, width: int, iso: list[int]) -> list[NDArray[Any]]:
    # pandas accepts a first row that is too long, and takes the surplus for an index.
    first_row = block[: block.index(b"\n") + 1].splitlines()[0].decode()
    if len(split_line(first_row, layout.separator)) > width:
        raise pd.errors.ParserError
    dates = {k: cell for k, cell in layout.dates.items() if k not in iso}
    frame = pd.read_csv(
        io.BytesIO(block),
        sep=r"\s+" if layout.separator == WHITESPACE else layout.separator,
        decimal=layout.decimal,
        header=None,
        names=range(width),
        skipinitialspace=layout.separator != WHITESPACE and b" " in block,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
        # As bytes, since creating a string for each date would take longer than all the rest.
        dtype={k: f"S{len(cell) + DATE_PADDING}" for k, cell in dates.items()},
        parse_dates=iso,
        date_format="ISO8601",
    )
    columns = (np.asarray(column) for _, column in frame.items())
    return [cells.astype(object) if cells.dtype.kind == "b" else cells for cells in columns]
