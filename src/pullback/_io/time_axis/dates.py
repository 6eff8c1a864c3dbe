"""Parse dates and clock times into seconds. pandas is imported late, since it is slow to load."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.errors import InputError
from ..._core.formatting import quote_text
from ..._core.validation import Floats, Ints
from ..cells import MAX_VALUE_LENGTH, format_cell
from ..table import Column, TimeAxis
from .detection import CALENDAR_FIELDS
from .steps import estimate_step

HOUR, DAY = 3_600.0, 86_400.0
MONTH = 2_629_746.0  # a twelfth of the Gregorian year

# Of a date's fields, once they are separated by single spaces.
DATE_FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y%m%d"),
    *("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %d", "%d %b", "%y %b"),
    *("%Y %m", "%m %Y", "%m %y", "%Y%m", "%b %Y", "%Y %b", "%b %y", "%Y %j", "%G w %V %u", "%Y"),
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_IGNORED_WORD = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)\w*|st|nd|rd|th|of|at|[tm年月日]")
_CLOCK_WITHOUT_COLONS = re.compile(
    rb"^(\d{4}\D?\d\d\D?\d\d|\d\d\D\d\d\D\d{4})[-_T ]?(\d\d)[-._h]?(\d\d|)[-._m]?(\d\d|)s?"
)
_HOUR = re.compile(r"(?:([-+]?\d+) days?,? \+?)?(?<!\d)(\d{1,3})$")
_MINUTES = re.compile(r"([0-5]\d)?(?::([0-5]\d|60)?)?(?:[.,:](\d+))?,?")
_SUFFIX = re.compile(
    r"\s*(?i:([ap])\.?m\b\.?)?\s*(Z|[A-Z]{2,5}\b)?\s*(?:([-+])(\d\d):?(\d\d)?\b)?(?:\s*\(.*\))?(.*)"
)


def parse_dates(column: Column, clock: Column | None = None) -> TimeAxis:
    """From a column of dates or timestamps, and perhaps a separate column of clock times."""
    if column.cells is not None and column.cells.dtype.kind == "M" and not clock:
        return _convert_datetimes(column, column.cells)
    text = _encode_cells(column)
    if clock and b":" not in text[0]:
        text = text + b" " + _encode_cells(clock)
    if b":" not in text[0] and _CLOCK_WITHOUT_COLONS.match(text[0]):
        text = np.array([_CLOCK_WITHOUT_COLONS.sub(rb"\1 \2:\3:\4", x) for x in text.tolist()])
    if (is_date := (np.strings.find(text, b":") < 0) & (text != b"")).any():
        text = np.where(is_date, text + b" 0:00", text)
    axes = _parse_timestamps(column, text + b" ")
    estimates = (
        estimate_step(np.abs(axis.times - axis.times[0])) for axis in axes if len(axes) > 1
    )
    if len({step.value for step in estimates if step}) > 1:
        raise InputError(
            f"{column} holds {quote_text(column.get_cell(1))}, and nothing shows whether the "
            "day or the month comes first. Write the dates like 2024-01-31"
        )
    return axes[0] if len(axes) == 1 else min(axes, key=_rank_axis)


def combine_calendar_fields(columns: list[Column]) -> TimeAxis:
    import pandas as pd

    fields = {name: column.numbers for name, column in zip(CALENDAR_FIELDS, columns, strict=False)}
    dates = pd.to_datetime(pd.DataFrame({"day": 1} | fields), errors="coerce")
    return _convert_datetimes(columns[0], dates.to_numpy())


def is_daylight_saving(axis: TimeAxis, rows: Ints, step: float) -> bool:
    """Whether most of the steps after `rows` are off by an hour, in the first hours of a Sunday."""
    after_sunday = ((axis.origin or np.nan) + axis.times[rows + 1] - 3 * DAY) % (7 * DAY)
    is_shift = np.abs(np.abs(np.diff(axis.times)[rows] - step) - HOUR) < 60
    return bool(2 * np.sum(is_shift & (after_sunday <= 4 * HOUR + step)) >= max(len(rows), 1))


def _encode_cells(column: Column) -> NDArray[np.bytes_]:
    cells = column.numbers.astype(np.int64) if column.kind == "number" else np.asarray(column.cells)
    if cells.dtype.kind == "M" and not (cells > cells.astype("M8[D]")).any():
        cells = cells.astype("M8[D]")
    if cells.dtype.kind in "SiM":
        return np.strings.strip(cells.astype("S"))
    return np.array([format_cell(cell).encode()[:MAX_VALUE_LENGTH] for cell in cells])


def _convert_datetimes(column: Column, dates: NDArray[np.datetime64]) -> TimeAxis:
    ticks = dates.astype(np.result_type(dates, "M8[s]"), copy=False)
    if int(ticks.view(np.int64).max()) - int(ticks.view(np.int64).min()) >= 2**63:
        ticks = ticks.astype("M8[us]")  # differences in nanoseconds overflow after 292 years
    first, second = ticks[np.isnat(ticks).argmin()], np.timedelta64(1, "s")
    return _create_axis(column, (ticks - first) / second, (first - np.datetime64(0, "s")) / second)


def _create_axis(column: Column, seconds: Floats, origin: float | None) -> TimeAxis:
    # Calendar months are even steps, although their lengths differ.
    if (np.abs(np.diff(seconds[:3])) >= 27 * DAY).any() and np.ptp(np.diff(seconds)):
        months = np.round(seconds / MONTH) * MONTH
        seconds = months if np.nanmax(np.abs(seconds - months)) < 4 * DAY else seconds
    return TimeAxis(column.position, seconds, dated=True, origin=origin)


def _rank_axis(axis: TimeAxis) -> tuple[float, float, float]:
    """The most valid rows come first, then the most equal steps, then the shortest span."""
    steps = np.diff(axis.times)
    equal_count = np.unique_counts(steps).counts.max(initial=0)
    return np.isnan(axis.times).sum(), -int(equal_count), np.nansum(np.abs(steps))


def _map_distinct(function: Callable[[str], Any], text: NDArray[Any]) -> tuple[Any, Ints]:
    """The fields that `function` gives for the distinct cells, and each row's index into them."""
    is_new = np.append(True, text[1:] != text[:-1])
    distinct, codes = np.unique(text[is_new], return_inverse=True)
    fields = zip(*map(function, map(format_cell, distinct.tolist())), strict=True)
    return [np.array(field) for field in fields], codes[np.cumsum(is_new) - 1]


def _parse_timestamps(column: Column, text: NDArray[np.bytes_]) -> list[TimeAxis]:
    """An axis for each date format that fits. Hours and minutes recur, so parse each only once."""
    head, _, tail = np.strings.partition(text, b":")
    suffix = np.strings.lstrip(tail, b"0123456789:.,")
    clock = np.strings.slice(tail, np.strings.str_len(tail) - np.strings.str_len(suffix))
    (past_hour, fraction), clock_rows = _map_distinct(_parse_minutes, clock)
    (days, hours, zones), rows = _map_distinct(_parse_hour, head + b":" + suffix)
    seconds, fraction = hours[rows] + past_hour[clock_rows], fraction[clock_rows]
    if np.mean((days == "")[rows]) > 0.5:  # clock times alone
        seconds /= 60 if re.fullmatch(rb"\d\d[.,]\d+", clock[0]) else 1  # 12:30.5 is in minutes
        seconds[days[rows] != ""] = np.nan
        steps = np.diff(seconds, prepend=seconds[0])  # midnight is a step against the direction
        direction = -1 if np.sum(steps < 0) > np.sum(steps > 0) else 1
        seconds += direction * DAY * np.cumsum(direction * steps < -DAY / 2)
        return [_create_axis(column, seconds + fraction, None)]
    changes, axes = np.flatnonzero(np.diff(np.unique_inverse(zones)[1][rows])), []
    for midnights in _parse_days(days, rows, has_dashes=b"-" in head[0]):
        times = midnights + seconds
        for row in changes[:1000]:  # a change of abbreviation, as from CET to CEST, moves the clock
            steps = np.diff(times[max(row - 9, 0) : row + 9])
            excess = times[row + 1] - times[row] - np.median(steps)
            times[row + 1 :] -= np.sign(excess) * HOUR * (abs(abs(excess) - HOUR) < 60)
        origin = times[np.isfinite(times).argmax()]  # subtracted first, to keep the fractions exact
        axes.append(_create_axis(column, times - origin + fraction, None if any(zones) else origin))
    return axes


def _parse_minutes(text: str) -> tuple[float, float]:
    """The whole seconds past the hour, and their fraction."""
    if not (match := _MINUTES.fullmatch(text)):
        return np.nan, np.nan
    return 60.0 * int(match[1] or 0) + int(match[2] or 0), float(f"0.{match[3] or 0}")


def _parse_hour(text: str) -> tuple[str, float, str]:
    """From a timestamp without its minutes: the date's fields, the hour in seconds and the zone."""
    head, _, tail = text.partition(":")
    if not ((hour := _HOUR.search(head)) and (suffix := _SUFFIX.match(tail))):
        return "", np.nan, ""
    half, zone, sign, offset_hours, offset_minutes, rest = suffix.groups()
    date = _normalise_date(f"{head[: hour.start()]} {rest}")
    hours = int(hour[2]) % 12 + 12 * (half in "pP") if half else int(hour[2])
    offset = int(f"{sign}{60 * int(offset_hours) + int(offset_minutes or 0)}") if sign else 0
    seconds = DAY * int(hour[1] or 0) + HOUR * hours - 60 * offset
    return date, np.nan if date and hours > 24 else seconds, "UTC" if sign else zone or ""


def _normalise_date(text: str) -> str:
    """The fields separated by spaces. A quarter becomes its first month, and a week its Monday."""
    text = re.sub(r"^([1-4])q", r"q\1 ", text.lower())
    text = re.sub(r"q([1-4])", lambda match: f" {_MONTHS[3 * int(match[1]) - 3]} ", text)
    words = re.findall(r"\d+|[^\W\d_]+", text)
    words = [w[:3] if w[:3] in _MONTHS else w for w in words if not _IGNORED_WORD.fullmatch(w)]
    return " ".join([*words, "1"] if words[-2:-1] == ["w"] else words)


def _parse_days(days: NDArray[np.str_], rows: Ints, *, has_dashes: bool) -> Iterator[Floats]:
    """The seconds since 1970 of `days[rows]`, under each format that fits the most dates."""
    import pandas as pd

    def parse_texts(texts: NDArray[np.str_], pattern: str) -> NDArray[np.datetime64]:
        if not re.search("%[yYG]", pattern):  # a leap year admits 29 February
            texts, pattern = texts + " 2000", f"{pattern} %Y"
        return pd.to_datetime(texts, format=pattern, errors="coerce").to_numpy("M8[D]")

    formats = [f for f in DATE_FORMATS if has_dashes or not f.startswith("%y")]
    counts = {f: np.isfinite(parse_texts(days[:: len(days) // 50 + 1], f)).sum() for f in formats}
    for pattern in [f for f in formats if counts[f] == max(*counts.values(), 1)] or formats[:1]:
        dates = parse_texts(days, pattern)[rows]
        if "%y" in pattern:  # the century follows from the previous row
            months = dates[is_valid := ~np.isnat(dates)].astype("M8[M]")
            unwrapped = np.unwrap(months.astype(int), period=1200).astype("M8[M]")
            dates[is_valid] += unwrapped.astype("M8[D]") - months.astype("M8[D]")
        yield (dates - np.datetime64(0, "D")) / np.timedelta64(1, "s")
