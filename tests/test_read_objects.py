"""Data that is already in memory, and tables on their way out."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import pullback as pb
from pullback._io.csv_writer import format_csv

VALUES = np.random.default_rng(0).normal(size=(200, 2))
TIME = np.arange(200) / 4
FRAME = pd.DataFrame(VALUES, columns=["x", "y"])
DATES = pd.date_range("2024-03-31 00:59:50", periods=200, freq="250ms", tz="Europe/London")

TIMED = {
    "time column": FRAME.assign(t=TIME, site="A"),
    "unnamed first column": pd.DataFrame(np.column_stack([TIME, VALUES])),
    "float index": FRAME.set_index(TIME),
    "date index": FRAME.set_index(DATES),
    "duration index": FRAME.set_index(DATES - DATES[0]),
    "date column": FRAME.assign(when=DATES),
    "dates as text": FRAME.assign(when=DATES.astype(str)),
    "numbers as text": FRAME.map(repr).set_index(TIME),
    "nullable": FRAME.astype("Float64").set_index(TIME),
    "array": xr.DataArray(VALUES.T, dims=("channel", "time"), coords={"time": TIME}),
    "dataset": FRAME.set_index(DATES.tz_convert(None)).to_xarray().assign(gain=2),
}


@pytest.mark.parametrize("case", TIMED)
def test_time_gives_the_step_and_is_not_signal(case):
    recording = pb.as_series(TIMED[case])
    assert_array_equal(recording.values, VALUES)
    assert recording.dt == 0.25
    assert "dt = 0.25" in " ".join(recording.notes)
    assert pb.as_series(TIMED[case], dt=3).dt == 3


def test_months_are_even():
    months = pd.period_range("2000-01", periods=200, freq="M")
    assert pb.as_series(FRAME.x.set_axis(months)).dt == 2_629_746


def test_arrays_are_taken_as_given_and_copied():
    values = np.column_stack([TIME, np.ones(200), VALUES])
    for data in values, values.tolist(), list(values):
        recording = pb.as_series(data)
        assert_array_equal(recording.values, values)
        assert recording.dt is None
        assert recording.notes == ()
        assert recording.starts == (0,)
        assert not np.shares_memory(recording.values, values)
    assert pb.as_series(FRAME.assign(bias=1, on=TIME > 9)).names == ("x", "y", "bias", "on")


def test_tensors_are_converted(optional):
    torch = optional("torch")
    exact = np.arange(12.0).reshape(6, 2) % 5
    tensor = torch.tensor(exact, dtype=torch.bfloat16, requires_grad=True)
    for data in tensor, list(tensor), tensor[None]:
        assert_array_equal(pb.as_series(data).values, exact)


def test_lists_and_stacks_are_trajectories():
    for data in (
        [VALUES, VALUES[:150]],
        [FRAME, FRAME[:150]],
        [VALUES.tolist(), VALUES.tolist()],
        [VALUES[:, 0], VALUES[:, 1]],
        [VALUES[:, 0], VALUES[:50, 1]],
        np.stack([VALUES, VALUES]),
        [pb.as_series(VALUES)] * 2,
    ):
        recording = pb.as_series(data)
        assert recording.starts == (0, 200)
        assert_array_equal(recording.trajectories[1][:, 0], np.c_[data[1]][:, 0])


def test_gaps_are_not_closed_silently():
    with_gap = FRAME.mask(FRAME.index.to_series() == 50, axis=0)
    with pytest.raises(pb.InputError, match=r"row 51, column 1 \('x'\) holds NaN.*as_series"):
        pb.as_series(with_gap)
    assert "2 at row 51" in pb.as_series(with_gap.dropna()).uneven_time
    for data in with_gap, with_gap.dropna(), with_gap.to_numpy():
        assert pb.as_series(data, missing="split").starts == (0, 50)
    assert pb.as_series(FRAME[::2]).uneven_time is None


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "empty"),
        (FRAME[:0], "empty"),
        ("run.csv", "read_series"),
        (FRAME * 1j, "real numbers"),
        (pd.Series([1.5, "oops", 2.5, 3.5]), "row 2, column 1 holds 'oops'"),
        (FRAME.set_index([TIME, TIME]), "several levels"),
        ([VALUES, VALUES[:, :1]], "same columns"),
        ([VALUES, VALUES * np.nan], "trajectory 2 of the series has NaN"),
        ([[[1, 2], [3]], [[1, 2]]], "equal lengths"),
    ],
)
def test_refusals_name_the_cause(data, message):
    with pytest.raises(pb.InputError, match=message):
        pb.as_series(data)


def test_written_text_is_escaped_and_numbers_stay_exact():
    names = ["=1+1", "+a", "-a", "@a", "\t=a", 'a;"=1', "a\r=1", "a-b"]
    numbers = [-0.1, np.float64(1) / 3, -7, "-1e-3", None]
    header, row = csv.reader(io.StringIO(format_csv(names, [numbers])))
    assert header == ["'=1+1", "'+a", "'-a", "'@a", "'=a", "a;'\"=1", "a =1", "a-b"]
    assert row == ["-0.1", repr(1 / 3), "-7", "-1e-3", ""]


def test_many_flat_arrays_are_rows_only_if_each_follows_from_the_last():
    x = pb.trajectory(pb.catalog.henon(), 36_000, rng=0)[:, 0]
    with pytest.raises(pb.InputError, match=r"run\[:, None\]"):
        pb.as_series(list(x.reshape(300, 120)))
    assert len(pb.as_series([run[:, None] for run in x.reshape(300, 120)]).starts) == 300
    assert pb.as_series([x[:89], x[100:190]]).starts == (0, 89)
    states = pb.drive(pb.ESN.random(120, 1, spectral_radius=0.8, rng=0), x[:1000])
    np.testing.assert_array_equal(pb.as_series(list(states)).values, states)
