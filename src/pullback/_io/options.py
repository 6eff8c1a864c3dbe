"""The reader's options, and their spelling in messages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._core.errors import InputError
from .._core.validation import as_count, as_flag, as_number, as_positive

STRATEGIES = ("trim", "split", "interpolate", "drop")
DISABLED = "none"  # the value that turns a detection rule off

_ROW_RANGE = re.compile(r"\s*(\d{0,12})\s*(?::|-|\.\.)\s*(\d{0,12})\s*")


def format_options(**options: object) -> str:
    """As in "--rows 2:9 --flatten (rows='2:9', flatten=True in Python)". None omits the value."""
    flags, keywords = [], []
    for name, value in options.items():
        flag = "--column" if name == "columns" else f"--{name.replace('_', '-')}"
        for item in value if isinstance(value, list) else [value]:
            flags.append(flag if item is None or item is True else f"{flag} {item}")
        keywords.append(f"{name}={'' if value is None else repr(value)}")
    return f"{' '.join(flags)} ({', '.join(keywords)} in Python)"


COLUMN_OPTION, TIME_OPTION, RUN_OPTION, ROWS_OPTION, SHEET_OPTION, MISSING_OPTION = (
    format_options(**{name: None})
    for name in ("columns", "time_column", "run_column", "rows", "sheet", "missing")
)


class OptionRequiredError(InputError):
    """The data need a reading option. `suggestion` holds values that would resolve the error."""

    def __init__(self, message: str, **suggestion: Any) -> None:
        super().__init__(message)
        self.suggestion = suggestion


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read_series`, which documents them."""

    columns: Any = None
    time_column: str | int | None = None
    run_column: str | int | None = None
    dt: float | None = None
    sheet: str | int | None = None
    rows: str | tuple[int | None, int | None] | None = None
    missing: Any = None
    flatten: bool = False
    resample: float | None = None
    decimate: int | None = None
    detrend: bool = False
    points: bool = False

    def __post_init__(self) -> None:
        for name, check in ("dt", as_positive), ("resample", as_positive), ("decimate", as_count):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check(value, format_options(**{name: None})))
        for name in "flatten", "detrend", "points":
            as_flag(getattr(self, name), name)
        for name in "columns", "missing":
            value = getattr(self, name)
            value = value.tolist() if hasattr(value, "tolist") else value
            is_collection = isinstance(value, Iterable) and not isinstance(value, str | bytes)
            if value is not None:
                object.__setattr__(self, name, tuple(value) if is_collection else (value,))
        if self.resample and self.decimate:
            raise InputError(f"give resample={self.resample} or decimate={self.decimate}, not both")
        if self.points and (self.resample or self.detrend or self.strategy == "interpolate"):
            raise InputError("points have no time order to resample, detrend or interpolate in")
        _ = self.row_range, self.strategy, self.sentinels  # validated before any file is read

    @cached_property
    def row_range(self) -> tuple[int, int | None]:
        """The first and last row, from 1."""
        bounds: Any = (None, None) if self.rows is None else self.rows
        if isinstance(bounds, str) and (match := _ROW_RANGE.fullmatch(bounds)):
            bounds = [int(bound) if bound else None for bound in match.groups()]
        if not isinstance(bounds, list | tuple) or len(bounds) != 2:
            raise InputError(f"{ROWS_OPTION} takes FIRST:LAST, as in 2:500, not {self.rows!r}")
        first = as_count(1 if bounds[0] is None else bounds[0], f"the first of {ROWS_OPTION}")
        last = None if bounds[1] is None else as_count(bounds[1], "the last row", minimum=first)
        return first, last

    @cached_property
    def sentinels(self) -> list[float]:
        """The numbers that the user declares to be missing values."""
        items = (item for item in self.missing or () if item not in (*STRATEGIES, DISABLED))
        return [_parse_sentinel(item) for item in items]

    @cached_property
    def strategy(self) -> str | None:
        """The missing-value strategy. A declared sentinel implies "trim"."""
        strategies = sorted({item for item in self.missing or () if item in STRATEGIES})
        if len(strategies) > 1:
            raise InputError(f"{MISSING_OPTION} takes one strategy, not {' and '.join(strategies)}")
        return next(iter(strategies), "trim" if self.sentinels else None)

    def check_first_row(self, row_count: int) -> None:
        if (first := self.row_range[0]) > row_count:
            raise InputError(f"{ROWS_OPTION} starts at {first:,}, but the last is {row_count:,}")


def is_disabled(key: object) -> bool:
    return isinstance(key, str) and key.lower() == DISABLED


def _parse_sentinel(item: object) -> float:
    try:
        return as_number(float(str(item)), "the sentinel")
    except ValueError:
        raise InputError(
            f"{MISSING_OPTION} takes one of {', '.join(STRATEGIES)}, a number that marks a "
            f"missing value, or {DISABLED}; not {item!r}"
        ) from None
