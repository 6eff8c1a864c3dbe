"""Dates in many spellings, their order, daylight saving time, and timestamps that jitter."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pullback as pb

DAY, MONTH = 86_400, 2_629_746
X = np.random.default_rng(0).normal(size=600).round(4)
DAYS = [datetime(2021, 3, 1) + timedelta(days=k) for k in range(600)]
WEEKS = [date(2010, 1, 4) + timedelta(weeks=k) for k in range(600)]
MONTHS = [date(1950 + k // 12, k % 12 + 1, 1) for k in range(600)]
LATE_MONTHS = [date(1970 + k // 12, k % 12 + 1, 1) for k in range(600)]
HOURS = [datetime(2023, 12, 20) + timedelta(hours=k) for k in range(600)]
SPANISH = ["ene", "feb", "mar", "abr", "may", "jun", "jul", "ago", "sep", "oct", "nov", "dic"]


def format_table(timestamps, values=X, header="when,x"):
    rows = (f'"{t}",{x}' for t, x in zip(timestamps, values, strict=False))
    return "\n".join([header, *rows])


def format_dates(dates, pattern):
    return [f"{item:{pattern}}" for item in dates]


SPELLINGS = {
    **{
        pattern: (format_dates(DAYS, pattern), DAY)
        for pattern in (
            *("%a, %d %b %Y", "%A, %B %d, %Y", "%d-%b-%y", "%Y/%m/%d", "%m/%d/%y", "%d.%m.%Y"),
            *("%Y%m%d", "%Y-%j", "%Y年%m月%d日", "%Y_%m_%d", "%d%b%Y"),
        )
    },
    **{
        pattern: (format_dates(HOURS, pattern), 3600)
        for pattern in (
            *("%Y-%m-%d_%H-%M-%S", "%Y%m%dT%H%M%S", "%Y%m%d%H", "%Y%m%d%H%M"),
            *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S UTC %Y", "%b %d, %Y %I:%M %p"),
        )
    },
    **{
        pattern: (format_dates(MONTHS, pattern), MONTH)
        for pattern in (
            "%m/%Y",
            "%Y%m",
            "%b-%y",
            "%YM%m",
            "%B %Y",
            "%Y-%b",
            "%b%Y",
            "%b%y",
            "%y-%b",
            "%m/%y",
            "%d/%m/%Y",
        )
    },
    "%b-%y past 2000": (format_dates(LATE_MONTHS, "%b-%y"), MONTH),
    "ctime": ([item.ctime() for item in HOURS], 3600),
    "ISO week": (format_dates(WEEKS, "%G-W%V"), 7 * DAY),
    "1870Q1": ([f"{1870 + k // 4}Q{k % 4 + 1}" for k in range(600)], 3 * MONTH),
    "Q1 1870": ([f"Q{k % 4 + 1} {1870 + k // 4}" for k in range(600)], 3 * MONTH),
    "1Q70": ([f"{k % 4 + 1}Q{(k // 4) % 100:02}" for k in range(600)], 3 * MONTH),
    "600 years": ([f"{1400 + k}-01-01" for k in range(600)], 12 * MONTH),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("direction", [1, -1], ids=["oldest first", "newest first"])
def test_dates_give_the_step_and_the_order(read_content, spelling, direction):
    timestamps, dt = SPELLINGS[spelling]
    recording = read_content(format_table(timestamps[::direction], X[::direction]))
    assert_array_equal(recording.values, X[:, None])
    assert recording.dt == dt


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_gap_in_the_dates_is_named(read_content, spelling):
    timestamps, dt = SPELLINGS[spelling]
    content = format_table(timestamps[:200] + timestamps[260:])
    assert "at row 202" in read_content(content).uneven_time
    filled = read_content(content, missing="interpolate")
    assert len(filled.values) == 600
    assert filled.dt == dt


@pytest.mark.parametrize(
    "timestamps",
    [
        [f"{SPANISH[item.month - 1]} {item.year}" for item in MONTHS],
        [f"{SPANISH[item.month - 1]}-{item:%y}" for item in MONTHS],
        [f"{item.day} {SPANISH[item.month - 1]} {item:%y}" for item in DAYS],
        [f"{1700 + k // 2}-H{k % 2 + 1}" for k in range(600)],
    ],
    ids=lambda timestamps: timestamps[0],
)
@pytest.mark.parametrize("missing", [None, "drop"])
def test_a_date_like_column_that_does_not_parse_is_refused(read_content, timestamps, missing):
    content = format_table(timestamps)
    with pytest.raises(pb.InputError, match=r"not a date.*--time-column none"):
        read_content(content, missing=missing)
    assert_array_equal(read_content(content, time_column="none").values, X[:, None])


@pytest.mark.parametrize(
    "label",
    ["sample_{k:03}", "A{k}", "cam1_{k:04}.png", "{digest:032x}", "run of 2024", "site {site}"],
)
def test_labels_that_are_not_dates_are_left_out(read_content, label):
    labels = [label.format(k=k, site=k % 3, digest=7 ** (k + 99) % 2**128) for k in range(600)]
    assert_array_equal(read_content(format_table(labels)).values, X[:, None])


@pytest.mark.parametrize("header", ["Year,Month,x,Date", "label,x,month,year"])
def test_calendar_columns_outrank_a_label_that_does_not_parse(read_content, header):
    label = [f"{SPANISH[item.month - 1]} {item.year}" for item in MONTHS]
    years, months = [item.year for item in MONTHS], [item.month for item in MONTHS]
    columns = {"year": years, "month": months, "x": X, "date": label, "label": label}
    frame = pd.DataFrame({name: columns[name.lower()] for name in header.split(",")})
    for rows in frame, frame[::-1]:
        recording = read_content(rows.to_csv(index=False))
        assert_array_equal(recording.values, X[:, None])
        assert recording.dt == MONTH


def test_decreasing_numbers_are_not_reversed(read_content):
    recording = read_content(format_table(range(600, 0, -1), header="age,x"))
    assert "runs backwards" in recording.uneven_time


LOCAL_TIMES = {
    "Berlin, spring": ("Europe/Berlin", "2024-03-20", "h"),
    "London, autumn": ("Europe/London", "2023-10-27", "10min"),
    "New York, autumn": ("America/New_York", "2024-10-25", "h"),
    "Sydney, spring": ("Australia/Sydney", "2024-10-01", "30min"),
}


def create_local_times(case):
    zone, start, step = LOCAL_TIMES[case]
    times = pd.date_range(start, periods=600, freq=step, tz=ZoneInfo(zone))
    return times, (times[1] - times[0]).total_seconds()


@pytest.mark.parametrize("case", LOCAL_TIMES)
@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M %Z", "%a %b %d %T %Z %Y", "%FT%T%z"])
def test_a_zone_resolves_daylight_saving_time(read_content, case, pattern):
    times, dt = create_local_times(case)
    recording = read_content(format_table(times.strftime(pattern)))
    assert len(recording.values) == 600
    assert recording.dt == dt
    assert (
        "at row 502" in read_content(format_table(times.delete(500).strftime(pattern))).uneven_time
    )


@pytest.mark.parametrize("case", LOCAL_TIMES)
@pytest.mark.parametrize("pattern", ["%F %T", "%d.%m.%Y %H:%M"])
def test_daylight_saving_time_without_a_zone_is_named(read_content, case, pattern):
    times, dt = create_local_times(case)
    content = format_table(times.strftime(pattern))
    message = read_content(content).uneven_time
    assert "daylight saving" in message
    assert "interpolate" not in message
    recording = read_content(content, missing="drop")
    assert len(recording.values) == 600
    assert recording.dt == dt


def test_an_hour_missing_on_a_weekday_is_not_daylight_saving_time(read_content):
    assert "daylight" not in read_content(format_table(HOURS[:30] + HOURS[31:])).uneven_time


@pytest.mark.parametrize("unit", ["ns", "us", "s"])
def test_dates_may_span_more_than_292_years(unit):
    years = np.arange("1700", "2250", dtype="M8[Y]").astype(f"M8[{unit}]")
    assert pb.as_series(pd.Series(X[: len(years)], years)).dt == 12 * MONTH


def create_jittered_times(kind, row_count=3000, seed=0):
    rng, grid = np.random.default_rng(seed), np.arange(row_count) * 0.01
    return {
        "a clock tick of 1/64 s": np.floor(grid * 64) / 64,
        "a clock tick of 1 s": np.floor(grid + 0.37),
        "uniform": grid + rng.uniform(-0.004, 0.004, row_count),
        "latency": np.maximum.accumulate(grid + rng.exponential(0.0015, row_count)),
        "a loop that sleeps": np.cumsum(rng.uniform(0.009, 0.011, row_count)),
    }[kind]


JITTERS = [
    "a clock tick of 1/64 s",
    "a clock tick of 1 s",
    "uniform",
    "latency",
    "a loop that sleeps",
]
WAVE = np.sin(np.arange(3000) / 9).round(5)


@pytest.mark.parametrize("kind", JITTERS)
@pytest.mark.parametrize("dated", [False, True])
def test_timestamps_that_jitter_give_the_step(read_content, kind, dated):
    times = create_jittered_times(kind)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(times, "s").round("us") if dated else times
    recording = read_content(format_table(times, WAVE, "time,x"))
    assert_array_equal(recording.values[:, 0], WAVE)
    assert recording.dt == pytest.approx(0.01, rel=3e-3)
    assert "jitter" in " ".join(recording.notes)


@given(kind=st.sampled_from(JITTERS), row=st.integers(300, 2700), seed=st.integers(0, 99))
def test_jitter_does_not_hide_one_missing_row(kind, row, seed):
    times = np.delete(create_jittered_times(kind, seed=seed), row)
    assert pb.as_series(pd.DataFrame({"time": times, "x": WAVE[1:]})).uneven_time


@pytest.mark.parametrize("kind", JITTERS)
def test_jittered_timestamps_split_at_a_long_gap(kind):
    times = np.delete(create_jittered_times(kind), slice(1063, 1563))
    recording = pb.as_series(pd.DataFrame({"time": times, "x": WAVE[:2500]}), missing="split")
    assert recording.starts == (0, 1063)
    assert recording.dt == pytest.approx(0.01, rel=0.01)


@pytest.mark.parametrize(
    "times",
    [
        np.delete(np.arange(700) / 10, slice(None, None, 7)),
        np.cumsum(np.repeat([0.1, 0.12], 300)),
        np.cumsum(np.random.default_rng(0).exponential(size=600)),
        np.sort(np.append(np.arange(599), 300)),
    ],
    ids=["every seventh row lost", "a change of rate", "Poisson", "a repeated row"],
)
def test_other_irregularities_are_not_jitter(read_content, times):
    assert read_content(format_table(times, header="time,x")).uneven_time


def test_a_date_beside_an_hour_of_the_day(read_content):
    rows = (f"{item:%F},{item.hour},{x}" for item, x in zip(HOURS, X, strict=True))
    recording = read_content("\n".join(["date,hour,x", *rows]))
    assert recording.names == ("x",)
    assert recording.dt == 3600


@pytest.mark.parametrize("header", ["ts,x", ""])
def test_unix_time_that_decreases_is_not_a_channel(read_content, header):
    recording = read_content(format_table(1.7e9 - 60 * np.arange(600), header=header))
    assert "runs backwards" in recording.uneven_time


def test_calendar_columns_in_another_language(read_content):
    rows = (f"{item.year},{item.month},{x}" for item, x in zip(MONTHS, X, strict=True))
    recording = read_content("\n".join(["Jahr,Monat,x", *rows]))
    assert recording.names == ("x",)
    assert recording.dt == MONTH
    assert recording.starts == (0,)


def test_local_days_are_even_across_daylight_saving_time():
    days = pd.date_range("2023-01-01", periods=600, tz="Europe/Berlin")
    assert pb.as_series(pd.Series(X, days)).dt == DAY
