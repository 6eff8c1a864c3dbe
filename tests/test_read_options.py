"""Rows, gaps, time steps, trends and several files."""

import re
import shlex

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

TIME = np.arange(60) / 4
VALUES = np.random.default_rng(0).normal(size=(60, 2)).round(4)
X = VALUES[:, 0]


@pytest.fixture
def write_table(tmp_path):
    def write_table(*columns, header="time,x,y", name="signal.csv", above="", below=""):
        rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
        (tmp_path / name).write_text(above + "\n".join([header, *rows]) + "\n" + below)
        return tmp_path / name

    return write_table


def insert_gaps(rows, mark=""):
    return [mark if k in rows else x for k, x in enumerate(X)]


@pytest.mark.parametrize(
    ("rows", "kept"),
    [("5:20", slice(2, 18)), ((5, None), slice(2, None)), (":20", slice(18)), ("2-99", slice(60))],
)
def test_rows_are_the_lines_of_the_file_and_keep_its_header(write_table, rows, kept):
    recording = pb.read_series(write_table(TIME, *VALUES.T, above="Run 7\n"), rows=rows)
    assert_array_equal(recording.values, VALUES[kept])
    assert recording.names == ("x", "y")
    assert recording.dt == 0.25


def test_rows_choose_among_tables_and_messages_keep_the_numbering(write_table):
    path = write_table(TIME, insert_gaps([30]), VALUES[:, 1], above="a;b\n" + "1;2\n3;5\n" * 700)
    assert pb.read_series(path, rows=":1401").names == ("a", "b")
    assert_array_equal(pb.read_series(path, rows="1402:1432").values, VALUES[:30])
    with pytest.raises(pb.InputError, match=r"row 1433, column 2 \('x'\) is empty"):
        pb.read_series(path, rows="1402:")


def test_a_footer_is_refused_with_the_rows_that_work(write_table):
    with pytest.raises(pb.InputError, match="It can be read with --rows 2:61 "):
        pb.read_series(write_table(TIME, *VALUES.T, below="End of run\n"))


@pytest.mark.parametrize("mark", ["", "NaN", "inf", "#N/A", "OVER", -999])
def test_each_strategy_closes_gaps(write_table, mark):
    path = write_table(TIME, insert_gaps([0, 10, 11, 30], mark), VALUES[:, 1])
    for strategy in None, "trim":
        with pytest.raises(pb.InputError, match=r"12 to 13, 32 have gaps.*--missing"):
            pb.read_series(path, missing=strategy)
    split, filled, dropped = (
        pb.read_series(path, missing=strategy) for strategy in ("split", "interpolate", "drop")
    )
    assert_array_equal(dropped.values, np.delete(VALUES, [0, 10, 11, 30], axis=0))
    assert_array_equal(split.values, dropped.values)
    assert split.starts == (0, 9, 27)
    assert dropped.starts == (0,)
    expected = VALUES.copy()
    expected[[10, 11, 30], 0] = (2 * X[9] + X[12]) / 3, (X[9] + 2 * X[12]) / 3, (X[29] + X[31]) / 2
    assert_allclose(filled.values, expected[1:])
    for recording in split, filled, dropped:
        assert recording.dt == 0.25
        assert "rows 12 to 13, 32" in " ".join(recording.notes)


def test_a_declared_sentinel_is_a_gap(write_table):
    path = write_table(TIME, insert_gaps([20], -1), header="time,x")
    assert pb.read_series(path).values[20] == -1
    assert pb.read_series(path, missing=[-1, "split"]).starts == (0, 20)


def test_a_misspelt_number_is_never_a_gap(write_table):
    with pytest.raises(pb.InputError, match="'1 234', which is not a number"):
        pb.read_series(
            write_table(TIME, insert_gaps([20], "1 234"), header="t,x"), missing="interpolate"
        )


def test_rows_that_time_lacks_are_gaps(write_table):
    kept = np.delete(np.arange(60), [20, 21])
    path = write_table(TIME[kept], X[kept], header="time,x")
    assert re.search("0.75 at row 22.*--missing", pb.read_series(path).uneven_time)
    split, filled = (
        pb.read_series(path, missing=strategy) for strategy in ("split", "interpolate")
    )
    assert split.starts == (0, 20)
    assert split.dt == 0.25
    assert split.uneven_time is None
    assert_allclose(filled.values[:, 0], np.interp(TIME, TIME[kept], X[kept]))
    assert filled.dt == 0.25
    assert filled.uneven_time is None


def test_a_restart_of_time_splits_trajectories(write_table):
    recording = pb.read_series(write_table(TIME % 5, *VALUES.T), missing="split")
    assert recording.starts == (0, 20, 40)
    assert recording.dt == 0.25


def test_a_repeated_header_is_refused_or_splits_runs(write_table):
    path = write_table(TIME, *VALUES.T, above=write_table(TIME, *VALUES.T).read_text())
    with pytest.raises(pb.InputError, match="row 62"):
        pb.read_series(path)
    assert pb.read_series(path, missing="split").starts == (0, 60)


def test_drop_takes_trading_days_as_consecutive(write_table):
    days = np.busday_offset("2024-01-02", np.arange(60), holidays=["2024-01-15"])
    path = write_table(days, X, header="date,x")
    assert "drop" in pb.read_series(path).uneven_time
    recording = pb.read_series(path, missing="drop")
    assert len(recording.values) == 60
    assert recording.dt == 86_400
    assert recording.uneven_time is None


def test_interpolation_is_limited_to_half_of_a_channel(write_table):
    with pytest.raises(pb.InputError, match="more than half"):
        pb.read_series(write_table(TIME + 1e9 * (TIME > 7), *VALUES.T), missing="interpolate")


def test_uneven_time_is_resampled(write_table):
    time = np.cumsum(np.random.default_rng(1).uniform(0.02, 0.1, 900))
    path = write_table(time, np.sin(time), header="time,x")
    for strategy in None, "drop", "split", "interpolate":
        assert "--resample 0.059 " in pb.read_series(path, missing=strategy).uneven_time
    recording = pb.read_series(path, resample=0.05)
    assert recording.dt == 0.05
    assert recording.uneven_time is None
    assert_allclose(recording.values[:, 0], np.sin(np.arange(time[0], time[-1], 0.05)), atol=2e-3)
    untimed = pb.read_series(path, time_column="none")
    assert untimed.names == ("x",)
    assert untimed.dt is None
    assert untimed.uneven_time is None


@pytest.mark.parametrize("option", [{"decimate": 10}, {"resample": 0.1}])
def test_a_longer_step_does_not_alias(write_table, option):
    time = np.arange(4000) / 100
    slow, fast = 5 + np.sin(time), np.sin(2 * np.pi * 5.2 * time)
    smooth = pb.read_series(write_table(time, slow, header="t,x"), **option)
    assert_allclose(smooth.values[:, 0], slow[::10], atol=1e-12)
    mixed = pb.read_series(write_table(time, slow + fast, header="t,x"), **option)
    assert_allclose(mixed.values[30:-30, 0], slow[::10][30:-30], atol=1e-3)
    assert smooth.dt == 0.1
    assert mixed.dt == 0.1
    assert "No filter" in smooth.notes[-1]
    assert "low-pass" in mixed.notes[-1]


def test_each_trajectory_is_detrended_separately(write_table):
    paths = [write_table(TIME, X + k * TIME, header="t,x", name=f"{k}.csv") for k in (3, -8)]
    for values in pb.read_series(paths, detrend=True).trajectories:
        assert_allclose(values[:, 0], X - np.polyval(np.polyfit(TIME, X, 1), TIME), atol=1e-12)


def test_a_year_to_a_row_is_read_as_its_message_says(write_table):
    months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".replace(" ", ",")
    grid = X.reshape(5, 12)
    path = write_table(
        range(1990, 1995), *grid.T, grid.mean(axis=1), header=f"Year,{months},Annual"
    )
    with pytest.raises(pb.InputError, match="twelve months") as refusal:
        pb.read_series(path)
    arguments = shlex.split(re.search(r"read with (.*?) \(", str(refusal.value))[1])
    assert arguments[-1] == "--flatten"
    recording = pb.read_series(path, columns=arguments[1:-1:2], flatten=True)
    assert_array_equal(recording.values[:, 0], X)
    assert recording.dt == 1 / 12


def test_several_files_are_trajectories_that_must_agree(write_table):
    first = write_table(TIME, *VALUES.T, name="a.csv")
    swapped = write_table(TIME[:40], *VALUES[:40, ::-1].T, header="time,y,x", name="b.csv")
    recording = pb.read_series([first, swapped])
    assert recording.starts == (0, 60)
    assert recording.dt == 0.25
    assert len(recording.notes) == 1
    assert_array_equal(recording.trajectories[1], VALUES[:40])
    with pytest.raises(pb.InputError, match=r"c.csv has dt = 0.5"):
        pb.read_series([first, write_table(2 * TIME, *VALUES.T, name="c.csv")])
    with pytest.raises(pb.InputError, match=r"d.csv has 'x', 'z'"):
        pb.read_series([first, write_table(TIME, *VALUES.T, header="time,x,z", name="d.csv")])


def test_points_keep_their_coordinates(write_table):
    cloud = np.column_stack([np.sort(X), np.zeros(60), VALUES[:, 1]])
    assert_array_equal(pb.read_series(write_table(*cloud.T, header=""), points=True).values, cloud)
    indexed = write_table(range(60), *cloud.T, header=",x,y,z")
    assert_array_equal(pb.read_series(indexed, points=True).values, cloud)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": "7"}, "FIRST:LAST"),
        ({"rows": "0:9"}, "at least 1"),
        ({"rows": "9:3"}, "at least 9"),
        ({"rows": "99:"}, "the last is 61"),
        ({"missing": "fill"}, "one of trim, split"),
        ({"missing": ["split", "drop"]}, "one strategy"),
        ({"decimate": 0}, "at least 1"),
        ({"decimate": 60}, "only one row"),
        ({"resample": 1e9}, "only one row"),
        ({"resample": 1e-12}, "the limit"),
        ({"resample": 1, "decimate": 2}, "not both"),
        ({"resample": 1, "time_column": "none"}, "needs a time column"),
        ({"sheet": 1}, "does not apply"),
    ],
)
def test_invalid_options_are_refused(write_table, options, message):
    with pytest.raises(pb.InputError, match=message):
        pb.read_series(write_table(TIME, *VALUES.T), **options)
