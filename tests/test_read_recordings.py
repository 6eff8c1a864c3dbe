"""Files that real instruments and archives wrote."""

import pytest

import pullback as pb


@pytest.mark.parametrize(
    ("name", "shape", "dt"),
    [
        ("shinriki1.txt", (50_000, 3), None),
        ("laser.txt", (10_093, 1), None),
        ("electrochemical1.txt", (49_551, 1), None),
        ("double_pendulum2.csv", (18_199, 6), None),
        ("nifty50.txt", (3_340, 1), None),
        ("rigol_DS2072A-1.csv", (1_400, 2), None),
        ("hobo_20024370.txt", (101, 2), 1800),
        ("labview_short.lvm", (10, 2), None),
    ],
)
def test_recordings_have_the_expected_shape_and_step(data, name, shape, dt):
    recording = pb.read_series(data / name)
    assert recording.values.shape == shape
    assert recording.dt == dt
    assert recording.uneven_time is None


@pytest.mark.parametrize(
    ("name", "column", "rows", "mean"),
    [
        ("SN_m_tot_V2.0.csv", 4, 3_257, 81.948941),
        ("rigol_DS2072A-1.csv", "CH1", 1_400, 0.164886),
        ("hobo_20024370.txt", 2, 101, 12.663356),
        ("labview_short.lvm", 2, 10, 0.691714),
        ("vostok_17.csv", 2, 3_311, -4.523914),
    ],
)
def test_the_first_channel_has_the_expected_mean(data, name, column, rows, mean):
    for columns in None, column:
        values = pb.read_series(data / name, columns=columns).values[:, 0]
        assert len(values) == rows
        assert values.mean() == pytest.approx(mean, abs=1e-6)


def test_a_dead_channel_is_named_and_can_be_asked_for(data):
    assert "column 4: it is a dead channel" in pb.read_series(data / "shinriki1.txt").notes[0]
    assert pb.read_series(data / "shinriki1.txt", columns=4).values[0, 0] == -0.000328125


def test_a_long_table_of_beats_has_a_trajectory_for_each_run(data):
    recording = pb.read_series(data / "df_chick.csv")
    assert recording.names == ("IBI (s)",)
    assert len(recording.starts) == 46


def test_a_device_with_jittered_timestamps_has_a_step_and_keeps_its_random_input(data):
    recording = pb.read_series(data / "nanowire_011.txt")
    assert recording.dt == pytest.approx(0.2, rel=1e-3)
    assert recording.names[0] == "8_V[V]"


def test_an_ice_core_has_uneven_time(data):
    recording = pb.read_series(data / "vostok_17.csv")
    assert recording.dt is None
    assert "column 1 is uneven" in recording.uneven_time


def test_a_year_to_a_row_is_refused_with_the_options_that_read_it(data):
    path = data / "nina34.data"
    with pytest.raises(pb.InputError, match="read with --rows 2:73 --flatten --missing trim"):
        pb.read_series(path)
    with pytest.raises(pb.InputError, match="twelve months"):
        pb.read_series(path, rows="2:73", missing="trim")
    values = pb.read_series(path, rows="2:73", flatten=True, missing="trim").values
    assert values.shape == (836, 1)
    assert values.mean() == pytest.approx(26.903146, abs=1e-6)
