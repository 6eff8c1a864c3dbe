"""Workbooks, archives, MATLAB and WAV files and pipes, and the limits on them."""

import datetime
import gzip
import io
import itertools
import json
import struct
import sys
import types
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat, wavfile

import pullback as pb
from pullback._io import formats
from pullback._io.variables import stack_signals

VALUES = np.random.default_rng(0).normal(size=(200, 2)).round(9)
X, Y = VALUES.T
TIME = np.arange(200) / 4
ROWS = [["time", "x", "y"], *np.column_stack([TIME, VALUES]).tolist()]
TEXT = "".join(",".join(map(str, row)) + "\n" for row in ROWS).encode()


def serialise_file(save, *arguments, **keywords):
    stream = io.BytesIO()
    save(stream, *arguments, **keywords)
    return stream.getvalue()


def create_npz(**arrays):
    return serialise_file(np.savez_compressed, **arrays)


def create_mat(**arrays):
    return serialise_file(savemat, arrays, do_compression=True)


def create_mat73(**arrays):
    stream = io.BytesIO()
    with h5py.File(stream, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            stored = array if isinstance(array, dict) else {"data": np.atleast_2d(array).T}
            file.create_dataset(name, **stored).attrs["MATLAB_class"] = np.bytes_("double")
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + stream.getvalue()[128:]


@pytest.fixture
def create_xlsx(optional):
    def create_xlsx(**sheets):
        book = optional("openpyxl").Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        return serialise_file(book.save)

    return create_xlsx


def rewrite_zip_member(raw, part, change):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(raw)) as old, zipfile.ZipFile(stream, "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if part in name else old.read(name))
    return stream.getvalue()


CONTENTS = {
    "gzip": gzip.compress(TEXT),
    "gzipped UTF-16": gzip.compress(TEXT.decode().encode("utf-16")),
    "npz of vectors": create_npz(x=X, y=Y, t=TIME),
    "npz of a table": create_npz(data=np.column_stack([TIME, VALUES])),
    "npz with settings": create_npz(data=VALUES, dt=0.25, start=[1.0, 2.0, 3.0], by="me"),
    "npz with channels as rows": create_npz(t=TIME, y=VALUES.T),
    "npy of records": serialise_file(np.save, np.rec.fromarrays([TIME, X, Y], names="t,x,y")),
    "mat of vectors": create_mat(t=TIME, x=X, y=Y[:, None]),
    "mat with a rate": create_mat(data=VALUES.T, Fs=4),
    "mat of a struct": create_mat(run={"time": TIME, "values": VALUES, "note": "first"}),
    "mat 7.3": create_mat73(t=TIME, data=VALUES),
    "wav": serialise_file(wavfile.write, 4, VALUES),
}


@pytest.mark.parametrize("case", CONTENTS)
def test_every_format_gives_the_same_recording_whatever_its_name(read_content, case):
    recording = read_content(CONTENTS[case])
    assert_array_equal(recording.values, VALUES)
    assert recording.dt == 0.25
    assert recording.notes


def test_version_4_matlab_files_are_read(read_content):
    assert_array_equal(
        read_content(serialise_file(savemat, {"a": VALUES}, format="4"), "a.mat").values, VALUES
    )


def test_every_wav_channel_is_signal(read_content):
    samples = np.column_stack([np.arange(200), X * 1000]).astype(np.int16)
    assert_array_equal(read_content(serialise_file(wavfile.write, 8000, samples)).values, samples)


def test_candidate_arrays_are_listed_and_selectable(read_content):
    content = create_npz(t=TIME, train=VALUES, test=VALUES[:150], x=X)
    with pytest.raises(pb.InputError, match=r"'train' \(200, 2\).*--sheet"):
        read_content(content)
    recording = read_content(content, sheet="train", rows="3:")
    assert_array_equal(recording.values, VALUES[2:])
    assert recording.dt == 0.25
    assert "not 'test', 'x'" in recording.notes[0]
    assert_array_equal(read_content(content, columns="x").values[:, 0], X)


def test_a_workbook_reads_as_its_text_does(read_content, create_xlsx):
    titled = [["Run 7"], [], ROWS[0], ["s", "mV", "mV"], *ROWS[1:]]
    shifted = [[], [], *([None, *row] for row in ROWS)]
    as_text = [[str(cell).replace(".", ",") for cell in row] for row in ROWS]
    for rows in ROWS, titled, shifted, as_text:
        recording = read_content(create_xlsx(Notes=[["Gain", 2], ["by me"]], Data=rows))
        assert_array_equal(recording.values, VALUES)
        assert recording.names == ("x", "y")
        assert recording.dt == 0.25
        assert "sheet 'Data'" in recording.notes[0]


def test_workbook_dates_give_the_step(read_content, create_xlsx):
    start, step = datetime.datetime(2024, 1, 1), datetime.timedelta(minutes=30)
    recording = read_content(create_xlsx(Data=[[start + k * step, x] for k, x in enumerate(X)]))
    assert recording.values.shape == (200, 1)
    assert recording.dt == 1800


def test_sheets_and_rows_are_selectable(read_content, create_xlsx):
    content = create_xlsx(One=ROWS, Two=[[], ["x"], [1.5], [None], [2.5], [0.5]], Three=ROWS[:99])
    with pytest.raises(pb.InputError, match=r"several sheets.*'One', 'Three'.*--sheet"):
        read_content(content)
    with pytest.raises(pb.InputError, match="no sheet 'Four'"):
        read_content(content, sheet="Four")
    with pytest.raises(pb.InputError, match=r"row 4, column 1 \('x'\) is empty"):
        read_content(content, sheet=2)
    assert_array_equal(read_content(content, sheet="three", rows="3:9").values, VALUES[1:8])


def test_standard_input_is_read(run_command):
    arguments = "inspect", "-", "--json", "--rows", "2:101"
    done = run_command(*arguments, input=gzip.compress(TEXT), encoding=None, check=True)
    document = json.loads(done.stdout)
    assert document["source"] == "standard input"
    assert document["rows"] == 100
    assert document["dt"] == 0.25
    assert_allclose(document["columns"][0]["mean"], X[:100].mean())


@pytest.mark.parametrize("case", ["gzip", "npz of vectors", "mat of vectors", "mat 7.3", "wav"])
def test_a_truncated_file_is_refused(read_content, case):
    with pytest.raises(pb.InputError, match="truncated"):
        read_content(CONTENTS[case][:-304])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (create_npz(a=np.array([{}, 1], dtype=object)), "pickled"),
        (create_npz(a=X * 1j), "real numbers"),
        (create_npz(dt=0.1), "no array of numbers"),
        (create_mat(a=np.ones((3, 4, 5))), "shape"),
        (
            create_mat73(a={"shape": (9,), "dtype": "f8", "external": [("other", 0, 72)]}),
            "other files",
        ),
        (b"\xd0\xcf\x11\xe0" + bytes(600), r"\.xls"),
        (b"\x89HDF" + bytes(600), "HDF5"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(read_content, content, message):
    with pytest.raises(pb.InputError, match=message):
        read_content(content)


def test_no_corrupt_byte_of_a_matlab_file_crashes_the_reader(read_content):
    content = serialise_file(savemat, {"a": X[:3], "b": Y[:3]})
    outcomes = set()
    for offset, byte in itertools.product(range(128, 192), (0, 8, 14, 255)):
        try:
            outcomes.add(
                len(read_content(content[:offset] + bytes([byte]) + content[offset + 1 :]).values)
            )
        except pb.InputError:
            outcomes.add(None)
    assert outcomes == {3, None}


def test_files_past_the_decompression_limit_are_refused(read_content, create_xlsx):
    zeros = bytes(2**20)
    compressor = zlib.compressobj()
    first, more = (
        compressor.compress(zeros) + compressor.flush(zlib.Z_FULL_FLUSH) for _ in range(2)
    )
    stream = first + more * 4000
    book = create_xlsx(Data=ROWS)
    far_cell = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    for content in (
        gzip.compress(b"1,2\n" * 2**18) * 4000,
        create_mat()[:128] + struct.pack("<II", 15, len(stream)) + stream,
        create_mat73(a={"shape": (10**6, 10**4), "dtype": "f8", "chunks": (100, 100)}),
        rewrite_zip_member(book, "sheet1", lambda xml: xml + b" " * 2**26),
        rewrite_zip_member(book, "sheet1", lambda xml: xml.replace(b"</sheetData>", far_cell)),
    ):
        with pytest.raises(pb.InputError, match="the limit"):
            read_content(content)


@pytest.mark.parametrize(("size", "message"), [(2**31, "the limit"), (200, "corrupt")])
def test_an_archive_must_match_its_declared_size(read_content, size, message):
    content = bytearray(create_npz(a=X))
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, size)
    with pytest.raises(pb.InputError, match=message):
        read_content(content)


def test_a_new_format_needs_one_module_and_one_registry_entry(read_content, monkeypatch):
    def read_table(file, options):
        return stack_signals([("x", 4.0, np.frombuffer(file.raw, offset=8))], options)

    module = types.SimpleNamespace(read_table=read_table)
    entry = formats.Format("toy", "toy file", lambda file: file.raw.startswith(b"TOY FILE"))
    monkeypatch.setitem(sys.modules, f"{formats.__name__}.toy", module)
    monkeypatch.setattr(formats, "FORMATS", (entry, *formats.FORMATS))
    recording = read_content(b"TOY FILE" + X.tobytes(), rows="3:")
    assert_array_equal(recording.values[:, 0], X[2:])
    assert recording.dt == 0.25
