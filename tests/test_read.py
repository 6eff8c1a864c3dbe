"""Text tables as people save them, and the ways in which they go wrong."""

import json
import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pullback as pb

VALUES = np.random.default_rng(0).normal(size=(30, 2)).round(4)
ROWS = [f"{k * 0.5},{x},{y}" for k, (x, y) in enumerate(VALUES)]
HEADERLESS = "\n".join(ROWS) + "\n"
CLEAN = "time,x,y\n" + HEADERLESS
X = VALUES[:, 0]


def format_with_times(timestamps, header="", separator=","):
    return header + "".join(f"{t}{separator}{x}\n" for t, x in zip(timestamps, X, strict=False))


def replace_row(index, row):
    return "\n".join(["time,x,y", *ROWS[:index], row, *ROWS[index + 1 :]])


def _insert_record_number(match):
    return f"{match[1]},{2 * float(match[1]) + 700:.0f},"


CONTENTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " , "),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted decimal commas": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(".", ","),
    "units": "time,x,y\ns,mV,(furlongs)\n" + HEADERLESS,
    "dashes for units": "time,x,y\n,-,-\n" + HEADERLESS,
    "groups": ",Probe,Probe\n" + CLEAN,
    "titles": "Run 7, of 2024\n\nRate,1000\nGain,2,2\n" + CLEAN,
    "long preamble": "".join(f"setting {k}: {k}\n" for k in range(200)) + CLEAN,
    "commented header": "# a run\n# " + CLEAN.replace(",", " "),
    "comments": "# a run\n" + CLEAN.replace("\n2.0,", " # hm\n% pause, 3\n2.0,") + "# end",
    "blank rows": CLEAN.replace("\n2.0,", "\n\n  \n,,\n2.0,") + "\n,,,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "some trailing separators": CLEAN.replace("\n2.0,", ",,\n2.0,"),
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "wrapped cells": CLEAN.replace("x,y", 'x,y,"a\nnote"').replace("\n0.5,", ',"so\nfar"\n0.5,'),
    "underlined": "====\ntime x y\n---- --- ---\n" + HEADERLESS.replace(",", " "),
    "record numbers": "time,RECORD,x,y\n"
    + re.sub(r"(?m)^([\d.]+),", _insert_record_number, HEADERLESS),
    "R": '"time" "x" "y"\n'
    + "".join(f'"{k}" {r}\n' for k, r in enumerate(ROWS, 1)).replace(",", " "),
    "Fortran": "time x y\n" + re.sub(r"[^,\n]+", r"\g<0>D+00", HEADERLESS).replace(",", " "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize("case", CONTENTS)
def test_every_dialect_gives_the_same_recording(read_content, case):
    recording = read_content(CONTENTS[case])
    assert_array_equal(recording.values, VALUES)
    assert recording.values.flags.c_contiguous
    assert recording.names == ("x", "y")
    assert recording.dt == 0.5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["T (°C)", "Höhe µm", "débit"])
def test_names_survive_each_encoding(read_content, encoding, name):
    assert read_content(CLEAN.replace("x", name).encode(encoding)).names == (name, "y")


def test_utf_8_is_not_decoded_as_windows_1252(read_content):
    rows = [f"North,{x}".replace("-", "\N{MINUS SIGN}") for x in X]
    assert_array_equal(read_content("\n".join(["site,level", *rows])).values[:, 0], X)


def test_a_late_non_ascii_character_is_decoded(read_content):
    content = "1.5,a\r\n2.5,b\r\n" * 9000 + "0.5,Zürich\r\n"
    for encoding in "utf-8", "utf-16", "cp1252":
        assert len(read_content(content.encode(encoding)).values) == 18_001


def test_an_exponent_is_not_a_header(read_content):
    lines = [f"0,00{k}" for k in range(11, 41)] + ["4,5e-05"]
    assert read_content("\n".join(lines)).values[-2:].tolist() == [[0.004], [4.5e-05]]


@given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.integers(25, 60), st.integers(1, 4)),
    power=st.integers(-200, 200),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,"]),
    header=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_round_trip_is_exact(tmp_path_factory, seed, shape, power, marks, header, encoding):
    values = np.random.default_rng(seed).normal(size=shape) * 10.0**power
    rows = [[repr(x).replace(".", marks[1]) for x in row] for row in values.tolist()]
    rows = [[f"µ{k}" for k in range(shape[1])]] * header + rows
    path = tmp_path_factory.mktemp("round") / "signal.txt"
    path.write_text("\n".join(marks[0].join(row) for row in rows), encoding=encoding)
    assert_array_equal(pb.read_series(path).values, values)


def test_a_long_file_keeps_its_values_and_line_numbers(read_content, monkeypatch):
    monkeypatch.setattr("pullback._io.text.parser.BLOCK_BYTES", 1)
    values = np.random.default_rng(1).normal(size=(6000, 2))
    rows = [f"{x};{y}".replace(".", ",") for x, y in values]
    assert_array_equal(read_content("\n".join(rows)).values, values)
    for corrupt_row, message in (
        ("1,5;oops", "row 4001, column 2 holds 'oops'"),
        ("1;2;3", "row 4001"),
    ):
        with pytest.raises(pb.InputError, match=message):
            read_content("\n".join([*rows[:4000], corrupt_row, *rows[4000:]]))


_CELLS = ["1", "2.5", "3,5", "", " ", '"', "#", "t", "nan", "-999", "1e308", "2024-01-02", "12:30"]


@given(
    rows=st.lists(st.lists(st.sampled_from(_CELLS), min_size=1, max_size=3), max_size=9),
    separator=st.sampled_from(",;\t "),
    missing=st.sampled_from([None, "trim", "split", "interpolate", "drop"]),
)
def test_any_text_is_read_or_refused(tmp_path_factory, rows, separator, missing):
    path = tmp_path_factory.mktemp("any") / "signal.txt"
    path.write_text("\n".join(separator.join([str(k), *row]) for k, row in enumerate(rows)))
    try:
        values = pb.read_series(path, missing=missing, detrend=True).values
    except pb.InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert values.size
        assert np.isfinite(values).all()


def test_late_decimal_commas_are_parsed(read_content):
    assert read_content("0;1\n" * 2000 + "0,5;2\n1,5;3\n").values[-1].tolist() == [1.5, 3]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n7\n3,25\n", [[1.5], [7], [3.25]]),
        ("1,5\n7,05\n3,2\n", [[1.5], [7.05], [3.2]]),
        ("x,y\n1,5\n7,2\n3,2\n", [[1, 5], [7, 2], [3, 2]]),
        ("1,5\n7,-2\n3,2\n", [[1, 5], [7, -2], [3, 2]]),
        ("0,1\n1.5,2.5\n0.5,3.5\n", [[1.5, 2.5], [0.5, 3.5]]),
        (",0,1\n0,1.5,2.5\n1,0.5,3.5\n2,0.7,3.0\n", [[1.5, 2.5], [0.5, 3.5], [0.7, 3]]),
        ("Laser power\nrun of May\nx\n3\n1\n2\n", [[3], [1], [2]]),
        ("Temp, C\n1,5\n-0,2\n3,2\n", [[1.5], [-0.2], [3.2]]),
        ("1.5,2.5,a; 3; b\n0.5,3.5,c; 4; d\n", [[1.5, 2.5], [0.5, 3.5]]),
        ("3.5 0.0\n1.5 0.1\n2.5 0.2\n0.5 0.3\n", [[3.5], [1.5], [2.5], [0.5]]),
        ("0, 5.5\n1, 2.5\n2, 4.5\n", [[5.5], [2.5], [4.5]]),
        ("x\nmV\n3\n1\n2\n", [[3], [1], [2]]),
    ],
)
def test_small_tables_are_parsed(read_content, content, expected):
    assert read_content(content).values.tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("time,x,y\n", "no rows of numbers"),
        ("t,CH1,CH2\n", "no rows of numbers"),
        ("1.5,2.5,3.5\n", "only one row"),
        ("a,b\n" + "1.5,2\n" * 9, "constant"),
        (bytes(range(256)) * 9, "binary"),
        (replace_row(0, "0.0,oops,1"), r"row 2, column 2 \('x'\) holds 'oops'"),
        (replace_row(0, "oops,1.5,1"), r"row 2, column 1 \('time'\) holds 'oops'"),
        (replace_row(1, "a,b,c"), "row 3, column 1 .* holds 'a'"),
        (replace_row(29, "14.5,1,#DIV/0!"), "row 31, column 3 .* holds '#DIV/0!'"),
        (replace_row(4, "2.0,NaN,1"), "row 6, column 2 .* 'NaN'"),
        (replace_row(4, "2.0,1,-inf"), "row 6, column 3 .* infinite"),
        (replace_row(4, "2.0,,1"), "row 6, column 2 .* empty"),
        (replace_row(29, "14.5,,"), "row 31, column 2 .* empty"),
        (replace_row(4, "2.0,1\0\0,1"), "row 6, column 2"),
        (replace_row(4, "2.0,-999,1"), "row 6, column 2 .* -999, a usual code"),
        (replace_row(4, "2.0,1"), "row 6 has 2 values"),
        (replace_row(4, "2.0,1,2,3"), "row 6 has 4 values"),
        (replace_row(0, "0.0,1,2,3"), "row 2 has 4 values"),
        (replace_row(4, '2.0,"1,2'), "row 6 opens a quotation"),
        ('x,y\n1.5,"a\n2.5,b\n3.5,"\n0.5,c\n0.7,d\n', "row 2 opens a quotation"),
        ('x,y\n1.5,"a\nb"\n2.5,c\n\noops,d\n1,e\n2,f\n', "row 6, column 1"),
        ("1\n2\noops\n4\n3\n", "row 3, column 1 holds 'oops'"),
        ("x\noops\n4\n3\n5\n", "row 2, column 1 .* holds 'oops'"),
        (replace_row(0, "oops"), "row 2 has 1 value"),
        ("x\nOVER\nOVER\n4\n3\n5\n", "row 2, column 1 .* holds 'OVER'"),
        (replace_row(4, "####,1,2"), "row 6, column 1"),
        ("Temp, C\n1,5\n7,2\n3,2\n", "row 2 .* decimal comma"),
        ("nan\n4\n3\n5\n", "row 1, column 1 holds 'nan'"),
        ("1\n#N/A\n4\n3\n", "row 2, column 1 holds '#N/A'"),
        ('x\n1\n""\n4\n3\n', "row 3, column 1 .* empty"),
        ('x\n""\n1\n4\n3\n', "row 2, column 1 .* empty"),
        ("a,b\n1.5,3 V\n2.5,4 V\n0.5,1 V\n", "row 2, column 2 .* '3 V'"),
        ("site,x\na,1.5\nb,2.5\nTotal,4.0\n", "row 4, column 1 .* totals"),
        ("1,5\n7,2\n3,2\n", "two integers or one number with a decimal comma"),
        ("x\ty\n1,234\t5\n987\t3\n", "row 2, column 1 .* decimals or thousands"),
        ("x;y\n1.200,5;0,12\n1.201,25;0,5\n", "row 2, column 1 .* thousands"),
        ("x,y\n1,5,2,5\n3,5,1,5\n", "names 2 columns, but the rows below have 4"),
        (format_with_times(["01/01/2024", "01/02/2024", "01/03/2024"]), "day or the month"),
        (
            format_with_times(["2024-01-01", "2024-01-02", "soon", "2024-01-04"]),
            "row 3, column 1 .* 'soon'",
        ),
        ("Gain,2,2\n" + HEADERLESS, "It can be read with --rows 2:31"),
        (
            format_with_times(["2024-01-01 00:00", "2024-01-01 01:00", "2024-01-01 25:00"]),
            "row 3, .* not a date",
        ),
        (
            format_with_times(["2024-01-01 00:00", "", "2024-01-01 02:00"]),
            "row 2, column 1 is empty",
        ),
        ("1.5," * 10_001, "10,001 columns"),
    ],
    ids=lambda value: ascii(value)[-28:],
)
def test_refusals_name_the_cause(read_content, content, message):
    with pytest.raises(pb.InputError, match=message):
        read_content(content)


def test_unreadable_paths_are_refused(tmp_path, monkeypatch):
    for path in "~no-such-user/a.csv", "a\0.csv", "", 3:
        with pytest.raises(pb.InputError, match=r"no such file|must be a path"):
            pb.read_series(path)
    with pytest.raises(pb.InputError, match="no such file"):
        pb.read_series(tmp_path / "absent.csv")
    with pytest.raises(pb.InputError, match="directory"):
        pb.read_series(tmp_path)
    monkeypatch.setattr("pullback._io.files.MAX_BYTES", 100)
    (tmp_path / "large.csv").write_text(CLEAN)
    with pytest.raises(pb.InputError, match="larger than the limit"):
        pb.read_series(tmp_path / "large.csv")


@pytest.mark.parametrize(
    ("timestamps", "header", "dt"),
    [
        ([f"{k / 3:.3f}" for k in range(30)], "", 1 / 3),
        ([f"{9.9 + k / 300:.5g}" for k in range(30)], "Time (s),x\n", 1 / 300),
        ([1.7e9 + k / 100 for k in range(30)], "timestamp,x\n", 0.01),
        (range(30), "t,x\n", 1),
        (range(30), "", None),
        (range(1, 31), "sample,x\n", None),
        ([f"2024-03-{k:02}T10:00:00Z" for k in range(1, 31)], "", 86400),
        ([f"{k:02}/03/2024" for k in range(1, 31)], "", 86400),
        ([f"3/{k}/24 1:00 PM" for k in range(1, 31)], "", 86400),
        ([f"{k} May 2024" for k in range(1, 31)], "date,x\n", 86400),
        ([f"{2000 + k // 12}-{k % 12 + 1:02}" for k in range(30)], "", 2629746),
        ([f"{2000 + k // 12},{k % 12 + 1}" for k in range(30)], "year,month,x\n", 2629746),
        ([f"{k % 24}:00:00" for k in range(30)], "", 3600),
        ([f"2024-01-{1 + k // 24:02},{k % 24:02}:00" for k in range(30)], "date,time,x\n", 3600),
        ([f"{k},{k / 4}" for k in range(30)], "", 0.25),
    ],
)
def test_time_gives_the_step_and_is_not_signal(read_content, timestamps, header, dt):
    recording = read_content(format_with_times(timestamps, header))
    assert_array_equal(recording.values, X[:, None])
    assert recording.dt == (dt and pytest.approx(dt, rel=2e-3))
    assert recording.uneven_time is None
    assert "column 1" in " ".join(recording.notes)


@pytest.mark.parametrize(
    ("timestamps", "header", "location"),
    [
        ([k / 10 for k in range(31) if k != 7], "t,x\n", "0.2 at row 9"),
        ([k for k in range(31) if k != 7], "X,x\n", "2 at row 9"),
        ([f"{k / 3:.3f}" for k in range(31) if k != 7], "", "at row 8"),
        ([f"2024-03-{k:02}" for k in range(1, 32) if k != 8], "", "172800 s at row 8"),
        ([-k / 10 for k in range(30)], "t,x\n", "backwards"),
    ],
)
def test_uneven_time_is_read_and_flagged(read_content, timestamps, header, location):
    recording = read_content(format_with_times(timestamps, header))
    assert_array_equal(recording.values, X[:, None])
    assert recording.dt is None
    assert location in recording.uneven_time
    assert location in recording.notes[0]


def test_increasing_signals_are_not_time(read_content):
    rising = np.cumsum(np.abs(X))
    assert read_content(format_with_times(rising, "charge,x\n")).names == ("charge", "x")
    assert read_content(format_with_times(rising, "T,x\n")).names == ("T", "x")
    assert read_content(format_with_times(np.arange(30) % 10 / 2, "saw,x\n")).names == ("saw", "x")
    assert read_content("t\n0\n1\n2\n3\n4\n").values.ravel().tolist() == [0, 1, 2, 3, 4]


def test_each_column_left_out_has_a_note(read_content):
    recording = read_content("site,gap,level,x\n" + format_with_times(["A 1,,7"] * 30))
    assert recording.names == ("x",)
    assert recording.notes == (
        "Left out column 1 ('site'): it is text.",
        "Left out column 2 ('gap'): it is empty.",
        "Left out column 3 ('level'): it is constant.",
    )


def test_a_sparse_column_is_not_a_channel(read_content):
    rows = [f"{k / 4},{np.sin(k):.3f},{'0.5' * (k == 3)}" for k in range(100)]
    recording = read_content("\n".join(["t,x,mean", *rows]))
    assert recording.names == ("x",)
    assert "holds only 1 number" in recording.notes[-1]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%S.%f+05:30",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d.%m.%Y;%H:%M:%S,%f",
        "%H:%M:%S.%f",
    ],
)
def test_timestamps_agree_with_the_calendar(read_content, pattern):
    start, step = datetime(2023, 12, 31, 11, 58), timedelta(seconds=317.125)
    timestamps = [start + k * step for k in range(300)]
    rows = [f"{timestamp:{pattern}};{np.sin(k):.4f}" for k, timestamp in enumerate(timestamps)]
    assert read_content("\n".join(rows)).dt == 317.125
    assert "634.25 s at row 201" in read_content("\n".join(rows[:200] + rows[201:])).uneven_time


def test_columns_are_selected_by_name_or_position(read_content):
    assert read_content(HEADERLESS).names == ("column 2", "column 3")
    for columns in ["Y", 2], ("3", "x"), np.array([3, 2]):
        assert_array_equal(read_content(CLEAN, columns=columns).values, VALUES[:, ::-1])
    assert read_content(CLEAN, columns="time").dt is None
    assert read_content(replace_row(4, "2.0,oops,1"), columns="y").dt == 0.5
    assert read_content(format_with_times([7] * 30), columns=1).values[0] == 7
    late_time = read_content(
        "x,when\n" + "".join(f"{x},{k / 8}\n" for k, x in enumerate(X)), time_column=2
    )
    assert late_time.names == ("x",)
    assert late_time.dt == 0.125


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("z", r"no column 'z'.*column 3 \('AB'\)"),
        (0, "from 1"),
        ("Ab", "Give its position"),
        ([2, "ab"], "twice"),
        ([], "no column"),
        (1.5, "a name or a position"),
    ],
)
def test_invalid_column_selections_are_refused(read_content, columns, message):
    with pytest.raises(pb.InputError, match=message):
        read_content("t,ab,AB\n" + HEADERLESS, columns=columns)


def test_a_recording_has_a_summary_a_string_and_a_plot(read_content):
    from matplotlib.figure import Figure

    recording = read_content(CLEAN)
    summary = json.loads(json.dumps(recording.to_dict(), allow_nan=False))
    assert list(summary) == ["source", "rows", "columns", "dt", "notes"]
    expected = {"name": "x", "mean": X.mean(), "std": X.std(), "min": X.min(), "max": X.max()}
    assert summary["columns"][0] == pytest.approx(expected)
    assert "30 rows of x, y, dt = 0.5" in str(recording)
    assert_array_equal(np.asarray(recording), VALUES)
    assert recording.plot(Figure().subplots()).lines[0].get_xdata()[-1] == 14.5


def test_dates_packed_into_numbers_are_dates(tmp_path):
    days = np.arange("2023-12-20", "2024-03-05", dtype="datetime64[D]")
    rows = [f"{str(day).replace('-', '')},{np.sin(k):.3f}" for k, day in enumerate(days)]
    (tmp_path / "daily.csv").write_text("\n".join(["date,x", *rows]))
    recording = pb.read_series(tmp_path / "daily.csv")
    assert recording.names == ("x",)
    assert recording.dt == 86_400
    assert recording.uneven_time is None


@pytest.mark.parametrize(("offset", "rows"), [(500, 20), (0.5, 20), (0, 21)])
def test_a_lone_zero_is_a_header_unless_it_leads_into_the_values(tmp_path, offset, rows):
    values = [f"{offset + np.sin(k):.3f}" for k in range(1, 21)]
    (tmp_path / "one.csv").write_text("\n".join(["0", *values]))
    assert len(pb.read_series(tmp_path / "one.csv").values) == rows
