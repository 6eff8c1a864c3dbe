"""The raw columns of a file: what every format produces, before any is selected."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.errors import InputError
from .._core.formatting import format_list, quote_text, sanitise_text
from .._core.validation import Floats, Ints
from .cells import MISSING, classify_cell, classify_labels, format_cell, parse_numbers
from .names import TIME_NAME
from .options import ReadOptions

MAX_COLUMNS = 10_000
MAX_VALUES = 2**27  # 1 GiB as float64
SAMPLE_CELLS = 500  # spread over a column, to classify it
ORIENTATION = "Time must run down the rows, with a column for each channel"

type Kind = Literal["number", "date", "text", "empty"]
type Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Column:
    position: int  # in the file, from 1
    label: str  # from the header; empty if there is none
    kind: Kind
    numbers: Floats  # NaN where a cell holds no number
    cells: NDArray[Any] | None = None  # text, bytes or datetime64, unless all are numbers or empty

    @property
    def name(self) -> str:
        return self.label or f"column {self.position}"

    @cached_property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.numbers).all())

    @property
    def finite_numbers(self) -> Floats:
        return self.numbers if self.is_finite else self.numbers[np.isfinite(self.numbers)]

    def get_cell(self, row: int) -> str:
        return "" if self.cells is None else format_cell(self.cells[row])

    def take_rows(self, rows: slice | Ints) -> Column:
        cells = None if self.cells is None else self.cells[rows]
        return replace(self, numbers=self.numbers[rows], cells=cells)

    def __str__(self) -> str:
        return f"column {self.position}" + (f" ({quote_text(self.label)})" if self.label else "")


class TimeAxis(NamedTuple):
    position: int  # of the column that it came from
    times: Floats  # NaN where the time is missing
    dated: bool = False  # the times are in seconds
    origin: float | None = None  # of dates with no zone: the seconds since 1970 at time 0
    is_counter: bool = False  # its step is not a dt


@dataclass(frozen=True, eq=False)
class Table:
    columns: list[Column]
    lines: Ints | None = None  # the file's line number of each row; None counts from 1
    notes: tuple[str, ...] = ()
    is_text: bool = False
    dt: float | None = None  # if the format states it
    all_signal: bool = False  # no column is time or a run identifier
    time_position: int | None = None  # of the column that is declared to be time
    counter_position: int | None = None  # of a pandas index that counts the rows
    runs: Ints | None = None  # the index of each row's run
    axis: TimeAxis | None = None
    # The lines skipped among the data, each a "comment", a "blank" line or "empty" cells.
    skipped_lines: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0].numbers)

    def __getitem__(self, position: int) -> Column:
        return self.columns[position - 1]

    @cached_property
    def breaks(self) -> Mask:
        """For each step between rows, whether it ends a run."""
        return np.zeros(len(self) - 1, bool) if self.runs is None else np.diff(self.runs) != 0

    def get_lines(self, rows: Any) -> Any:
        return rows + 1 if self.lines is None else self.lines[rows]

    def take_rows(self, rows: slice | Ints, *notes: str) -> Table:
        indices = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        columns = [column.take_rows(rows) for column in self.columns]
        table = replace(self.add_notes(*notes), columns=columns, lines=self.get_lines(indices))
        axis = self.axis and self.axis._replace(times=self.axis.times[rows])
        return replace(table, runs=None if self.runs is None else self.runs[rows], axis=axis)

    def add_notes(self, *notes: str) -> Table:
        return replace(self, notes=(*self.notes, *notes))

    def select_row_range(self, options: ReadOptions) -> Table:
        """Apply `rows`. The text parser has done so already, since it must skip other lines."""
        if options.rows is None:
            return self
        first, last = options.row_range
        note = f"Read only rows {first} to {last or 'the end'}."
        if self.is_text:
            return self.add_notes(note)
        options.check_first_row(len(self))
        return self.take_rows(slice(first - 1, last), note)

    def find_columns(self, keys: Iterable[object], option: str) -> list[int]:
        """The positions of columns given by name, or by position from 1."""
        positions = [self._find_column(key, option) for key in keys]
        if not positions:
            raise InputError(f"{option} names no column")
        if (duplicate := Counter(positions).most_common(1)[0])[1] > 1:
            raise InputError(f"{option} names {self[duplicate[0]]} twice")
        return positions

    def _find_column(self, key: object, option: str) -> int:
        if isinstance(key, bool) or not isinstance(key, str | Integral):
            raise InputError(f"{option} takes a name or a position from 1, not {key!r}")
        name, columns = " ".join(str(key).split()), self.columns
        matches = [column for column in columns if str(column.position) == name]
        if not matches and isinstance(key, str):
            matches = [column for column in columns if column.name == name]
            matches = matches or [c for c in columns if c.name.casefold() == name.casefold()]
        if len(matches) > 1:
            raise InputError(f"{option}: {key!r} names {format_list(matches)}. Give its position")
        if not matches:
            raise InputError(f"{option}: no column {key!r}; from 1, it has {format_list(columns)}")
        return matches[0].position

    def describe_cell(self, row: int, position: int) -> str:
        """The location of a cell that holds no valid value, and the cause."""
        column = self[position]
        location = f"row {self.get_lines(row)}, {column}"
        number, cell = column.numbers[row], column.get_cell(row)
        if np.isfinite(number):
            return f"{location} holds {number:g}, a usual code for a missing value"
        if np.isinf(number):
            return f"{location} holds an infinite value ({number})"
        if not cell:
            return f"{location} {'is empty' if self.is_text else 'holds NaN'}"
        if MISSING.fullmatch(cell):
            return f"{location} holds {quote_text(cell)}, a missing value"
        if column.kind == "date":
            return f"{location} holds {quote_text(cell)}, which is not a date in a known format"
        hint = " as written (save plain numbers, with no thousands separators or units)"
        has_digits = any(map(str.isdigit, cell))
        return f"{location} holds {quote_text(cell)}, which is not a number{hint * has_digits}"


def create_column(position: int, label: str, cells: NDArray[Any], decimal: str = ".") -> Column:
    """Classify an array of numbers, dates or text, and convert its numbers to float64."""
    label = sanitise_text(label)
    if cells.dtype.kind in "biuf":
        with np.errstate(over="ignore", invalid="ignore"):  # reported later, with the row
            numbers = cells.astype(np.float64, copy=False)
        is_empty = np.isnan(numbers[0]) and np.isnan(numbers).all()
        return Column(position, label, "empty" if is_empty else "number", numbers)
    kind = "date" if cells.dtype.kind == "M" else _classify_column(label, cells)
    if kind != "number":
        return Column(position, label, kind, np.broadcast_to(np.nan, len(cells)), cells)
    unit = " sec" if TIME_NAME.match(label) else ""  # as MATLAB writes a timetable
    return Column(position, label, kind, parse_numbers(cells, decimal, unit), cells)


def number_runs(breaks: Mask) -> Ints:
    """The index of each row's run, from the steps that end a run."""
    return np.cumulative_sum(breaks, dtype=np.int64, include_initial=True)


def find_empty_cells(cells: NDArray[Any]) -> Mask:
    return np.asarray(cells == b"" if cells.dtype.kind == "S" else cells != cells)


def check_shape(row_count: int, column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise InputError(f"{column_count:,} columns pass the limit, {MAX_COLUMNS:,}. {ORIENTATION}")
    if (cell_count := row_count * column_count) > MAX_VALUES:
        raise InputError(f"it spans {cell_count:,} cells, and the limit is {MAX_VALUES:,}")


def _classify_column(label: str, cells: NDArray[Any]) -> Kind:
    blocks = np.array_split(cells, 5)  # consecutive cells, since a stride can alias with a cycle
    sample = [format_cell(cell) for block in blocks for cell in block[: SAMPLE_CELLS // 5]]
    counts = Counter(map(classify_cell, sample))
    if 2 * (counts["empty"] + counts["missing"]) > len(sample):  # the sample may miss the rest
        sample = [format_cell(cell) for cell in set(cells[~find_empty_cells(cells)].tolist())]
        counts = Counter(map(classify_cell, sample))
    if not (filled_count := counts["number"] + counts["date"] + counts["text"]):
        return "empty"
    if 2 * counts["date"] > filled_count:
        return "date"
    # Even a minority of numbers makes it a corrupt channel, which is refused and not dropped.
    if 5 * counts["number"] >= filled_count:
        return "number"
    return classify_labels(sample, is_named_time=bool(TIME_NAME.match(label)))
