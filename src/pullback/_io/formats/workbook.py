"""A sheet of an .xlsx workbook, through calamine. It is read as text, so the same rules apply."""

import csv
import datetime
import io
import re
import zipfile
from dataclasses import replace
from functools import partial
from string import ascii_uppercase, digits
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from ..._core.errors import InputError
from ..._core.formatting import quote_names, quote_text, sanitise_text
from ..files import CHUNK_BYTES, MAX_BYTES, TEXT_ALLOWANCE, InputFile, open_zip
from ..options import SHEET_OPTION, ReadOptions
from ..table import Table
from . import delimited

MAX_CELLS = 20_000_000
SAMPLE_ROWS = 1_000  # to decide whether a sheet holds data

_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,3}\d{1,7})[^>/]*>""")  # one with a value


def read_table(file: InputFile, options: ReadOptions) -> Table:
    _check_extent(open_zip(file.raw, TEXT_ALLOWANCE))
    book = CalamineWorkbook.from_filelike(io.BytesIO(file.raw))
    name = _select_sheet(book, options.sheet)
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    text = _format_rows(sheet.to_python(skip_empty_area=False, preserve_errors=True))
    try:
        table = delimited.read_table(InputFile(text.encode(), file.path), options, "\t")
    except InputError as error:
        error.args = (f"sheet {quote_text(name)}: {error}",)
        raise
    others = [other for other in book.sheet_names if other != name]
    notes = [f"Read sheet {quote_text(name)}, and not {quote_names(others)}."] if others else []
    return replace(table, notes=(*notes, *table.notes))


def _select_sheet(book: CalamineWorkbook, key: str | int | None) -> str:
    """The sheet `key`, or else the only visible sheet of numbers."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if key is not None:
        matches = [name for name in names if name.casefold() == str(key).casefold()]
        matches += [name for position, name in enumerate(names, 1) if str(position) == str(key)]
        if not matches:
            raise InputError(f"{SHEET_OPTION}: no sheet {key!r}; it has {quote_names(names)}")
        return matches[0]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if len(names) == 1:
        return names[0]
    load_sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
    rows = {name: load_sheet(name).to_python(nrows=SAMPLE_ROWS) for name in names}
    counts = {k: sum(any(re.match(r"[-+]?\d", str(c)) for c in r) for r in rows[k]) for k in names}
    # Beside the data there is often a short sheet of notes or settings.
    names = [name for name in names if 10 * counts[name] >= min(max(counts.values()), 500)]
    if len(names) > 1 and any(counts.values()):
        raise InputError(f"several sheets hold numbers: {quote_names(names)}. Use {SHEET_OPTION}")
    return names[0]


def _format_rows(rows: list[list[Any]]) -> str:
    """Tab-separated text, with a line for each row."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    first = next((k for k, row in enumerate(rows) if float in map(type, row)), len(rows))
    for index, row in enumerate(rows):
        if index == first:  # a header may number the columns, and every number comes as a float
            writer.writerow(re.sub(r"^(\d+)\.0$", r"\1", str(_convert_cell(c))) for c in row)
        elif {*map(type, row)} == {float}:
            text.write("\t".join(map(repr, row)) + "\n")  # faster than the writer
        else:
            writer.writerow(map(_convert_cell, row) if row != [""] else [])
    return text.getvalue()


def _convert_cell(cell: object) -> object:
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if isinstance(cell, CellError):
        return cell.value
    return sanitise_text(cell) if isinstance(cell, str) else cell


def _check_extent(archive: zipfile.ZipFile) -> None:
    """calamine allocates a sheet's whole rectangle, and copies a shared string to each cell."""
    max_string_length = string_count = 0
    for member in archive.infolist():
        if "sharedstrings" in member.filename.lower():
            max_string_length = max(map(len, re.split(rb"</(?:\w+:)?si>", archive.read(member))))
            continue
        row_count, cell_count, letters = 0, 0, {b"A"}
        with archive.open(member) as file:
            while chunk := file.read(CHUNK_BYTES):
                references = b" ".join([b"A0", *_FILLED_CELL.findall(chunk)])
                rows = references.translate(None, ascii_uppercase.encode()).split()
                letters.update(references.translate(None, digits.encode()).split())
                row_count, cell_count = max(row_count, *map(int, set(rows))), cell_count + len(rows)
                string_count += chunk.count(b'"s"') + chunk.count(b"'s'")
        width = max(sum(26**k * (c - 64) for k, c in enumerate(name[::-1])) for name in letters)
        if row_count * width > (limit := min(MAX_CELLS, max(MAX_CELLS // 10, 20 * cell_count))):
            raise InputError(
                f"a sheet spans {row_count * width:,} cells, and the limit for its values is "
                f"{limit:,}. Delete stray cells far from the data, or save it as text"
            )
    if max_string_length * string_count > MAX_BYTES:
        raise InputError("its shared strings may expand to more than the limit; save it as text")
