"""Tables as particular programs and instruments write them."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat, wavfile

import pullback as pb

TIME = np.arange(300) / 4
VALUES = np.column_stack([3 * np.sin(TIME / 4 + 0.3), 10 + np.cos(TIME / 3)]).round(4)
NOISE = np.random.default_rng(0).normal(size=(300, 3))
STAMPS = pd.date_range("2024-03-05", periods=300, freq="250ms")
FRAME = pd.DataFrame(VALUES, columns=["a", "b"])


def format_lines(template):
    rows = enumerate(zip(TIME, STAMPS, VALUES, strict=True))
    return "".join(
        template.format(k=k, tens=10 * k, t=t, date=f"{date:%F %T.%f}", a=a, b=b) + "\n"
        for k, (t, date, (a, b)) in rows
    )


CONTENTS = {
    "Campbell": '"TOA5","Station","CR1000","1234"\n"TIMESTAMP","RECORD","a","b"\n'
    '"TS","RN","Deg C","W/m^2"\n"","","Avg","Smp"\n' + format_lines('"{date}",{k},{a},{b}'),
    "rare units": "time,a,b\ns,NTU,µS\n" + format_lines("{t},{a},{b}"),
    "pure numbers": "t,a,b\ns,1,1\n" + format_lines("{t},{a},{b}"),
    "commented units": "# t a b\n# s V V\n" + format_lines("{t} {a} {b}"),
    "one name for date and clock": "timestamp a b\n" + format_lines("{date} {a} {b}"),
    "bars": "t|a|b\n" + format_lines("{t}|{a}|{b}"),
    "DOS": "t,a,b\n" + format_lines("{t},{a},{b}") + "\x1a",
    "MATLAB timetable": "Time,a,b\n" + format_lines("{t} sec,{a},{b}"),
    "pandas durations": FRAME.set_index(pd.to_timedelta(TIME + 86_390, unit="s")).to_csv(),
    "time by any name": "a,Zeitachse,b\n" + format_lines("{a},{t},{b}"),
    "time for each channel": "t1,a,t2,b\n" + format_lines("{t},{a},{t},{b}"),
    "steps before time": "Step Time a b\n" + format_lines("{tens} {t} {a} {b}"),
    "frames after time": "t,a,b,frame\n" + format_lines("{t},{a},{b},{tens}"),
    "thinned index before dates": ",date,a,b\n" + format_lines("{tens},{date},{a},{b}"),
}


@pytest.mark.parametrize("case", CONTENTS)
def test_every_program_gives_the_names_values_and_step(read_content, case):
    recording = read_content(CONTENTS[case])
    assert_array_equal(recording.values, VALUES)
    assert recording.names == ("a", "b")
    assert recording.dt == 0.25


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (
            "# name: x\n# rows: 300\n# columns: 2\n" + format_lines(" {a} {b}"),
            ("column 1", "column 2"),
        ),
        (
            "; Sample Rate 4\n; Channels 2\n" + format_lines(" {t} {a} {b}"),
            ("column 2", "column 3"),
        ),
        ("Date: 2024-01-01\n" + format_lines("{a} {b}"), ("column 1", "column 2")),
        ("Gain 2\n\n" + format_lines("{a} {b}"), ("column 1", "column 2")),
        ("Rate 4 Hz\n" + format_lines("{t} {a} {b}"), ("column 2", "column 3")),
        ("300 2\n" + format_lines("{a} {b}"), ("column 1", "column 2")),
        ("time,450,520\n" + format_lines("{t},{a},{b}"), ("450", "520")),
        (FRAME.to_string(), ("a", "b")),
    ],
    ids=[
        "Octave",
        "SoX",
        "dated",
        "set apart",
        "rate",
        "size first",
        "wavelengths",
        "printed frame",
    ],
)
def test_numbers_above_the_data_are_not_data(read_content, content, names):
    recording = read_content(content)
    assert_array_equal(recording.values, VALUES)
    assert recording.names == names


@pytest.mark.parametrize("values", [VALUES, VALUES[:, :1], NOISE, NOISE[:, :1], NOISE[:, 1:2]])
def test_default_pandas_labels_are_a_header(read_content, optional, values):
    optional("openpyxl")
    frame = pd.DataFrame(values)
    for index in True, False:
        assert_array_equal(read_content(frame.to_csv(index=index)).values, values)
        frame.to_excel(book := io.BytesIO(), index=index)
        assert_allclose(read_content(book.getvalue()).values, values, rtol=1e-14)


@pytest.mark.parametrize("step", [0.01, 0.3, 1.0])
def test_a_run_may_start_from_zero_and_one(read_content, step):
    angles = step * np.arange(100)
    assert (
        len(read_content("\n".join(f"{np.sin(x):g},{np.cos(x):g}" for x in angles)).values) == 100
    )


def test_an_even_count_of_steps_does_not_hide_uneven_time(read_content):
    rows = [f"{10 * k},{(k + 1) ** 1.5:.2f},{a}" for k, a in enumerate(VALUES[:, 0])]
    recording = read_content("\n".join(["step,time,a", *rows]))
    assert recording.names == ("a",)
    assert recording.dt is None
    assert "column 2 ('time')" in recording.uneven_time


def test_an_increasing_temperature_is_signal(read_content):
    rows = [f"{t},{20 + np.sqrt(t):.3f},{a}" for t, a in zip(TIME, VALUES[:, 0], strict=True)]
    assert read_content("\n".join(["time,T1,a", *rows])).names == ("T1", "a")


@pytest.mark.parametrize("frame", [FRAME, FRAME.assign(t=TIME)])
def test_shuffled_or_sampled_rows_are_uneven_time(read_content, frame):
    shuffled = frame.sample(frac=1, random_state=0)
    recordings = [pb.as_series(shuffled), pb.as_series(shuffled[:100].sort_index())]
    recordings += [read_content(shuffled.to_csv(index=False))] if "t" in frame else []
    for recording in recordings:
        assert recording.names == ("a", "b")
        assert recording.uneven_time


def test_a_first_value_in_other_digits_is_not_taken_for_a_header(read_content):
    wide = "\uff10\uff0e\uff15"  # 0.5, as East Asian keyboards type it
    with pytest.raises(pb.InputError, match=r"row 2, column 1 .* not a number"):
        read_content(f"x\n{wide}\n{format_lines('{a}')}")


def test_a_sheets_errors_are_gaps(read_content, optional):
    optional("openpyxl")
    frame = pd.DataFrame(NOISE, columns=[*"abc"], dtype=object)
    frame.iloc[50] = "#DIV/0!"
    frame.to_excel(book := io.BytesIO(), index=False)
    with pytest.raises(pb.InputError, match=r"row 52, column 1 .* '#DIV/0!'"):
        read_content(book.getvalue())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "# name: a\n" + format_lines("{a}") + "\n# name: b\n" + format_lines("{b}"),
            "row 303 starts another",
        ),
        (format_lines("10:00:{t:06.3f} -> {a},{b}"), "row 1, column 1 .* not a number"),
        ("Run of the day\n\n" + "52,28\n47,22\n42,16\n" * 9, "two integers or one"),
    ],
    ids=["Octave", "Arduino", "title over pairs"],
)
def test_no_channel_is_lost_or_joined_to_another(read_content, content, message):
    with pytest.raises(pb.InputError, match=message):
        read_content(content)


def test_comments_throughout_a_long_file(read_content):
    values = np.random.default_rng(1).normal(size=(3000, 2))
    rows = [f"{x},{y}" + "\n# mark, 3" * (k % 700 == 9) for k, (x, y) in enumerate(values)]
    assert_array_equal(read_content("\n".join(rows)).values, values)
    with pytest.raises(pb.InputError, match="row 3006, column 2"):
        read_content("\n".join([*rows, "1.5,oops"]))


def test_a_transposed_table_is_refused_unless_its_columns_are_named(read_content):
    content = "\n".join(",".join(map(str, row)) for row in VALUES.T)
    with pytest.raises(pb.InputError, match=r"2 rows and 300 columns.*transpose"):
        read_content(content)
    header = ",".join(f"unit{k}" for k in range(300))
    assert read_content(f"{header}\n{content}").values.shape == (2, 300)
    assert read_content(content, points=True).values.shape == (2, 300)


def test_plots_of_dated_recordings_have_a_unit_that_suits_them(read_content):
    days = pd.date_range("2024-01-01", periods=300, freq="D")
    content = FRAME.set_index(days).to_csv()
    for recording in (
        read_content(content),
        pb.as_series(FRAME.set_index(days), decimate=1, detrend=True),
    ):
        ax = pb.as_series(recording).plot(Figure().subplots())
        assert ax.get_xlabel() == "days"
        assert ax.lines[0].get_xdata()[-1] == 299
    assert read_content(content, resample=43_200).axis(20) == (0.5, "days")
    assert read_content(content).axis(2) == (24, "hours")
    assert (
        read_content(content, dt=2).axis(20)
        == pb.as_series(read_content(content), dt=2).axis(20)
        == (2, "time")
    )


@pytest.mark.parametrize("name", ["T", "tout"])
def test_matlab_solver_times_give_the_step(read_content, name):
    savemat(file := io.BytesIO(), {name: TIME, "Y": VALUES})
    recording = read_content(file.getvalue())
    assert_array_equal(recording.values, VALUES)
    assert recording.dt == 0.25


def test_a_wav_file_of_unknown_size_is_read(read_content):
    wavfile.write(file := io.BytesIO(), 4, samples := (1000 * VALUES).astype(np.int16))
    raw = bytearray(file.getvalue())
    raw[4:8] = raw[40:44] = b"\xff" * 4
    assert_array_equal(read_content(bytes(raw)).values, samples)


def test_masked_values_are_gaps():
    masked = np.ma.masked_array(VALUES[:, 0], mask=np.arange(300) == 50)
    assert pb.as_series(masked, missing="split").starts == (0, 50)


@pytest.mark.parametrize(
    ("data", "message"), [(np.zeros(0, complex), "is empty"), ({"a": VALUES}, "holds a dict, not")]
)
def test_other_objects_get_a_short_refusal(data, message):
    with pytest.raises(pb.InputError, match=message):
        pb.as_series(data)


def test_a_built_in_flow_takes_the_sampling_options(run_command):
    done = run_command("inspect", "lorenz", "--json", "--decimate=3", "--detrend", check=True)
    document = json.loads(done.stdout)
    assert document["rows"] == 10_000
    assert document["dt"] == 0.03
    assert abs(document["columns"][2]["mean"]) < 1e-9


def test_comments_are_spacing_in_a_signal_that_follows_a_quiet_baseline(tmp_path):
    x = np.random.default_rng(0).normal(size=5000) * np.repeat([0.01, 1], [4900, 100])
    rows = (f"{value:.6g}\n" + "# block\n" * (n % 50 == 49) for n, value in enumerate(x))
    (tmp_path / "blocks.csv").write_text("x\n" + "".join(rows))
    np.testing.assert_allclose(pb.read_series(tmp_path / "blocks.csv").values[:, 0], x, rtol=1e-5)
