"""Long tables and labelled arrays that hold several trajectories."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

RUNS = np.random.default_rng(0).normal(size=(4, 50, 2)).round(4)
STARTS = (0, 50, 100, 150)
TIME = np.arange(50) / 4
DATES = pd.date_range("2024-01-01", periods=50, freq="h")
LONG = pd.DataFrame(RUNS.reshape(-1, 2), columns=["x", "y"])
INDEX, TIMES = np.repeat(np.arange(4), 50), np.tile(TIME, 4)

TABLES = {
    "run_id and a counter": (LONG.assign(beat=np.tile(range(50), 4), run_id=INDEX + 1), None),
    "Trial alone": (LONG.assign(Trial=INDEX), None),
    "text labels": (LONG.assign(subject=np.repeat([*"dcab"], 50), t=TIMES), 0.25),
    "labels on first rows": (LONG.assign(run=np.where(TIMES == 0, INDEX, np.nan), t=TIMES), 0.25),
    "two levels": (LONG.assign(subject=INDEX // 2, trial=INDEX % 2, t=TIMES), 0.25),
    "any name": (LONG.assign(Versuch=INDEX + 7, t=TIMES), 0.25),
    "a parameter": (LONG.assign(run=INDEX, rho=28 + INDEX / 2, t=TIMES), 0.25),
    "a reused number": (LONG.assign(run=INDEX // 2, kind=np.repeat([*"abab"], 50), t=TIMES), 0.25),
    "continuous time": (LONG.assign(episode=INDEX, t=np.arange(200) / 4), 0.25),
    "dates": (LONG.assign(id=INDEX, date=np.tile(DATES, 4)), 3600),
    "interleaved": (LONG.assign(run=INDEX, t=TIMES).sort_values(["t", "run"]), 0.25),
}


@pytest.mark.parametrize("case", TABLES)
def test_a_long_table_becomes_trajectories(read_content, case):
    frame, dt = TABLES[case]
    frame = frame[[*frame.columns[2:], "x", "y"]].reset_index(drop=True)
    for recording in read_content(frame.to_csv(index=False)), pb.as_series(frame):
        assert_array_equal(recording.trajectories, RUNS)
        assert recording.dt == dt


def test_a_table_without_a_header_has_runs_where_time_restarts(read_content):
    frame = LONG.assign(run=INDEX, t=TIMES)[["run", "t", "x", "y"]]
    recording = read_content(frame.to_csv(index=False, header=False))
    assert_array_equal(recording.trajectories, RUNS)
    assert recording.dt == 0.25


def test_a_multi_index_holds_runs_and_time():
    recording = pb.as_series(LONG.assign(run=INDEX, time=TIMES).set_index(["run", "time"]))
    assert recording.starts == STARTS
    assert recording.dt == 0.25
    assert recording.names == ("x", "y")


def test_the_run_column_can_be_declared_or_disabled(read_content):
    content = LONG.assign(mouse=np.repeat([*"abcd"], 50), t=TIMES).to_csv(index=False)
    assert "--run-column" in read_content(content).uneven_time
    assert read_content(content, run_column="mouse").starts == STARTS
    content = LONG.assign(run=INDEX).to_csv(index=False)
    assert read_content(content, run_column="none").names == ("x", "y", "run")
    assert read_content(content, columns=["x", "run"]).starts == (0,)


def test_signals_that_resemble_identifiers_stay_channels(read_content):
    frame = LONG.assign(t=np.arange(200), setpoint=INDEX, sweep=RUNS[..., 0].ravel() ** 2)
    recording = read_content(frame.to_csv(index=False))
    assert recording.names == ("x", "y", "setpoint", "sweep")
    assert recording.starts == (0,)


def test_interleaved_sensors_are_not_a_coarse_clock(read_content):
    frame = pd.DataFrame({"t": np.repeat(TIME, 4), "sensor": [*"abcd"] * 50, "value": LONG.x})
    assert (
        "each value of column 2 ('sensor')" in read_content(frame.to_csv(index=False)).uneven_time
    )


def test_gaps_are_closed_within_each_run():
    frame = LONG.assign(run=INDEX, t=TIMES)
    frame.loc[[49, 50], "x"] = np.nan
    assert pb.as_series(frame, missing="trim").starts == (0, 49, 98, 148)
    frame = frame.drop(index=120).reset_index(drop=True)
    assert "0.5 at row 121" in pb.as_series(frame, missing="trim").uneven_time
    assert pb.as_series(frame, missing="split").starts == (0, 49, 98, 118, 147)
    filled = pb.as_series(frame, missing="interpolate")
    assert filled.starts == (0, 49, 98, 148)
    assert_allclose(filled.trajectories[2][20], RUNS[2, [19, 21]].mean(axis=0))


def test_runs_with_different_steps_are_uneven():
    assert pb.as_series(LONG.assign(run=INDEX, t=TIMES * (1 + INDEX / 10))).uneven_time


@pytest.mark.parametrize("names", [("run", "channel"), ("member", "site"), ("draw", "feature")])
@pytest.mark.parametrize("order", [(1, 0, 2), (2, 1, 0), (1, 2, 0), (0, 1, 2)])
def test_a_data_array_is_read_along_its_time_dimension(names, order):
    array = xr.DataArray(RUNS, dims=(names[0], "when", names[1]), coords={"when": DATES})
    recording = pb.as_series(array.transpose(*(array.dims[k] for k in order)))
    assert_array_equal(recording.trajectories, RUNS)
    assert recording.dt == 3600


def test_a_data_array_without_names_is_runs_rows_and_channels():
    assert_array_equal(pb.as_series(xr.DataArray(RUNS)).trajectories, RUNS)


def test_a_dataset_with_a_run_dimension():
    variables = {"x": (("time", "run"), RUNS[..., 0].T), "y": (("run", "time"), RUNS[..., 1])}
    recording = pb.as_series(xr.Dataset(variables, coords={"time": TIME}))
    assert_array_equal(recording.trajectories, RUNS)
    assert recording.names == ("x", "y")
    assert recording.dt == 0.25


def test_a_field_is_not_taken_for_runs():
    with pytest.raises(pb.InputError, match="'lat', 'lon'"):
        pb.as_series(xr.DataArray(RUNS, dims=("time", "lat", "lon")))


@pytest.mark.parametrize("labels", [["probe", "probe"], [7, 7]])
def test_repeated_labels_keep_every_channel(labels):
    array = xr.DataArray(RUNS[0], dims=("time", "channel"), coords={"channel": labels})
    assert_array_equal(pb.as_series(array).values, RUNS[0])


@pytest.mark.parametrize(("name", "times", "dt"), [("time", TIME, 0.25), ("stamp", DATES, 3600)])
def test_a_time_coordinate_need_not_be_the_index(name, times, dt):
    array = xr.DataArray(RUNS[0].T, dims=("channel", "sample"), coords={name: ("sample", times)})
    assert pb.as_series(array).dt == dt
    assert "at row 21" in pb.as_series(array.drop_isel(sample=20)).uneven_time


@pytest.mark.parametrize(
    "columns",
    [
        {"series": np.random.default_rng(0).integers(20, size=200)},
        {"time": np.arange(200) / 10, "sweep": np.arange(200) % 20},
        {"time": np.arange(200) / 10, "cycle": INDEX, "phase": TIMES},
    ],
    ids=lambda columns: "-".join(columns),
)
def test_a_continuous_record_is_never_reordered_or_split(read_content, columns):
    recording = read_content(LONG.assign(**columns).to_csv(index=False))
    assert_array_equal(recording.values[:, :2], LONG)
    assert recording.starts == (0,)


def test_the_time_dimension_outranks_the_dates_of_the_channels():
    coordinates = {"time": TIME, "installed": ("probe", DATES[:2])}
    assert pb.as_series(xr.DataArray(RUNS[0], coordinates, ("time", "probe"))).dt == 0.25


def test_dimensions_of_length_one_are_ignored():
    array = xr.DataArray(RUNS[0, :, :1, None, None], dims=("time", "level", "lat", "lon"))
    assert_array_equal(pb.as_series(array).values, RUNS[0, :, :1])
