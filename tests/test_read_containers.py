"""Parquet, Feather, JSON, HDF5, netCDF, EDF, WFDB, WAV encodings, and hidden content."""

import gzip
import io
import json
import struct
import sys

import edfio
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import soundfile
import wfdb
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat, wavfile

import pullback as pb

VALUES = np.random.default_rng(0).normal(size=(200, 2)).round(6)
X, Y = VALUES.T
TIME = np.arange(200) / 4
FRAME = pd.DataFrame({"time": TIME, "x": X, "y": Y})
DATED = FRAME[["x", "y"]].set_index(pd.date_range("2024-01-01", periods=200, freq="250ms"))
DATASET = FRAME.set_index("time").to_xarray()


def serialise_file(write, *arguments, **keywords):
    write(stream := io.BytesIO(), *arguments, **keywords)
    return stream.getvalue()


def create_hdf5(datasets, attributes=()):
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.update(datasets)
        for path, key, value in attributes:
            file[path].attrs[key] = value
    return stream.getvalue()


def create_netcdf(dataset, engine="h5netcdf", **keywords):
    return bytes(dataset.to_netcdf(engine=engine, **keywords))


def set_attributes(data, **attributes):
    data = data.copy()
    data.attrs = attributes
    return data


CONTENTS = {
    "Parquet": FRAME.to_parquet(),
    "Parquet with a date index": DATED.to_parquet(),
    "Parquet with a rate": set_attributes(FRAME[["x", "y"]], sampling_rate=4).to_parquet(),
    "Parquet with labels": FRAME.assign(site="north").to_parquet(compression="zstd"),
    "Feather": serialise_file(FRAME.to_feather),
    "Feather with text dates": serialise_file(
        DATED.assign(d=DATED.index.astype(str)).reset_index(drop=True).to_feather
    ),
    **{
        f"JSON {orient}": FRAME.to_json(orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
    "JSON columns with a rate": json.dumps(
        {"fs": 4, "columns": ["x", "y"], "data": VALUES.tolist()}
    ),
    "JSON arrays with dates": json.dumps(
        {"when": [*DATED.index.astype(str)], "x": [*X], "y": [*Y]}
    ),
    "HDF5 timestamps": create_hdf5({"data": VALUES, "timestamps": TIME, "labels": [b"x", b"y"]}),
    "JSON with dates": DATED.to_json(date_format="iso"),
    "JSON arrays": json.dumps({"x": X.tolist(), "y": Y.tolist(), "meta": {"fs": 4}}, indent=1),
    "JSON matrix": json.dumps({"data": VALUES.tolist(), "channels": ["x", "y"], "dt": 0.25}),
    "JSON nested records": json.dumps({"fs": 4, "rows": FRAME[["x", "y"]].to_dict("records")}),
    "JSON rows below a header": json.dumps([[*FRAME], *FRAME.to_numpy().tolist()]),
    "JSON Lines": FRAME.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n"),
    "JSON Lines, gzipped": gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "JSON in UTF-16": FRAME.to_json(orient="records").encode("utf-16"),
    "HDF5 vectors": create_hdf5({"t": TIME, "x": X, "y": Y}),
    "HDF5 records": create_hdf5({"table": FRAME.to_records(index=False)}),
    "HDF5 attributes": create_hdf5(
        {"a/eeg": VALUES}, [("a", "sampling_rate", 4), ("a/eeg", "channel_names", ["x", "y"])]
    ),
    "HDF5 channels as rows": create_hdf5(
        {"data": VALUES.T, "labels": [b"x", b"y"]}, [("/", "fs", 4.0)]
    ),
    "netCDF 4": create_netcdf(DATASET),
    "netCDF 3": create_netcdf(DATASET, "scipy"),
    "netCDF in a group": create_netcdf(DATASET, group="run"),
    "netCDF with dates": create_netcdf(DATED.to_xarray()),
    "netCDF with a rate": create_netcdf(set_attributes(DATASET.drop_vars("time"), fs=4)),
}


@pytest.mark.parametrize("case", CONTENTS)
def test_every_container_gives_the_values_names_and_step(read_content, case):
    recording = read_content(CONTENTS[case])
    assert_array_equal(recording.values, VALUES)
    assert sorted(recording.names) == ["x", "y"]
    assert recording.dt == 0.25


@pytest.mark.parametrize(
    "case",
    ["Parquet", "Feather", "HDF5 vectors", "netCDF 4", "netCDF 3", "JSON records", "JSON Lines"],
)
def test_a_truncated_container_is_refused(read_content, case):
    with pytest.raises(pb.InputError, match="truncated"):
        read_content(CONTENTS[case][:-307], "signal.json")


@pytest.mark.parametrize("wrap", ["{}", '{{"state": {}}}'])
def test_json_lines_of_arrays_keep_every_column(read_content, wrap):
    values = np.column_stack([VALUES, VALUES**2])
    content = "\n".join(wrap.format(row) for row in values.tolist())
    assert_array_equal(read_content(content).values, values)


def test_null_in_json_is_a_gap(read_content):
    content = json.dumps([*X[:50], None, *X[51:]])
    with pytest.raises(pb.InputError, match="row 51"):
        read_content(content)
    assert read_content(content, missing="split").starts == (0, 50)


def test_each_hdf5_dataset_has_its_own_rate(read_content):
    datasets = {"ecg/signal": X, "resp/signal": Y, "other": VALUES}
    content = create_hdf5(datasets, [("ecg/signal", "fs", 4), ("resp", "fs", 8)])
    with pytest.raises(pb.InputError, match="--sheet"):
        read_content(content)
    assert [read_content(content, sheet=k).dt for k in ("ecg", "/resp/signal", "other")] == [
        0.25,
        0.125,
        None,
    ]


def test_oversized_or_externally_linked_hdf5_is_refused(read_content):
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.create_dataset("x", (10**6, 10**4), "f8", chunks=(100, 100))
    with pytest.raises(pb.InputError, match="the limit"):
        read_content(stream.getvalue())
    with pytest.raises(pb.InputError, match="other files"):
        read_content(create_hdf5({"x": X, "y": h5py.ExternalLink("other.h5", "y")}))


@pytest.mark.parametrize("method", ["to_parquet", "to_feather"])
def test_oversized_arrow_files_are_refused(read_content, monkeypatch, method):
    monkeypatch.setattr("pullback._io.table.MAX_VALUES", 100)
    monkeypatch.setattr("pullback._io.formats.arrow.convert_labelled_data", None)
    with pytest.raises(pb.InputError, match="600 cells, and the limit"):
        read_content(serialise_file(getattr(FRAME, method)))


def test_netcdf_fill_values_scales_and_calendars(read_content):
    dataset = xr.Dataset({"x": ("time", np.where(TIME == 5, np.nan, X))})
    dataset["time"] = (
        "time",
        30 * np.arange(200),
        {"units": "days since 1-1-1", "calendar": "360_day"},
    )
    encoding = {"x": {"dtype": "i2", "scale_factor": 1e-3, "_FillValue": -5}}
    recording = read_content(create_netcdf(dataset, encoding=encoding), missing="split")
    assert_allclose(recording.values[:, 0], np.delete(X, 20), atol=1e-3)
    assert recording.starts == (0, 20)
    assert recording.dt in (30, 30 * 86_400)  # in seconds if cftime is installed


@pytest.mark.parametrize(
    ("record", "signal"), [(edfio.Edf, edfio.EdfSignal), (edfio.Bdf, edfio.BdfSignal)]
)
def test_edf_gives_physical_values_names_and_the_rate(read_content, record, signal):
    signals = [signal(X, 4, label="EEG Fz"), signal(100 * Y, 4, label="ECG")]
    content = record(signals, annotations=[edfio.EdfAnnotation(1, None, "start")]).to_bytes()
    recording = read_content(content)
    assert_allclose(recording.values / [1, 100], VALUES, atol=1e-3)
    assert recording.names == ("EEG Fz", "ECG")
    assert recording.dt == 0.25
    with pytest.raises(pb.InputError, match="truncated"):
        read_content(content[:-7])


def test_channels_of_different_rates_must_be_chosen(read_content):
    signals = [edfio.EdfSignal(X, 4, label="fast"), edfio.EdfSignal(Y[:50], 1, label="slow")]
    content = edfio.Edf(signals).to_bytes()
    with pytest.raises(pb.InputError, match=r"'slow'\) at 1 Hz.*--column"):
        read_content(content)
    recording = read_content(content, columns="slow")
    assert_allclose(recording.values[:, 0], Y[:50], atol=1e-3)
    assert recording.dt == 1


@pytest.mark.parametrize("name", ["100.hea", "100.dat"])
@pytest.mark.parametrize("encoding", ["16", "212"])
def test_wfdb_is_read_from_either_of_its_files(tmp_path, name, encoding):
    settings = {"p_signal": VALUES, "fmt": [encoding] * 2, "write_dir": tmp_path}
    wfdb.wrsamp("100", 4, ["mV", "mV"], ["MLII", "V5"], **settings)
    recording = pb.read_series(tmp_path / name)
    assert_allclose(recording.values, VALUES, atol=2e-3)
    assert recording.names == ("MLII", "V5")
    assert recording.dt == 0.25
    (tmp_path / "100.dat").unlink()
    with pytest.raises(pb.InputError, match=r"missing: .*100\.dat"):
        pb.read_series(tmp_path / "100.hea")


def test_a_missing_library_is_named_with_its_extra(read_content, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(pb.InputError, match=r"needs pyarrow.*'parquet' extra"):
        read_content(CONTENTS["Parquet"])


@pytest.mark.parametrize("encoding", ["ULAW", "ALAW"])
def test_companded_wav_is_expanded_to_16_bits(read_content, encoding):
    samples = (8000 * X).astype(np.int16)
    recording = read_content(serialise_file(soundfile.write, samples, 8000, encoding, format="WAV"))
    assert_allclose(recording.values[:, 0], samples, rtol=1 / 16, atol=16)
    assert recording.dt == 1 / 8000


@pytest.mark.parametrize("encoding", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"])
@pytest.mark.filterwarnings("ignore:Chunk")
def test_linear_wav_agrees_with_scipy(read_content, encoding):
    content = serialise_file(soundfile.write, VALUES / 4, 8000, encoding, format="WAV")
    assert_array_equal(read_content(content).values, wavfile.read(io.BytesIO(content))[1])


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_on_request(read_content, state):
    book = openpyxl.Workbook()
    for name, values in ("Cache", np.tile(Y, 20)), ("Data", X):
        sheet = book.create_sheet(name)
        for value in values:
            sheet.append([value])
    book["Cache"].sheet_state = state
    content = serialise_file(book.save)
    assert_array_equal(read_content(content).values[:, 0], X)
    assert len(read_content(content, sheet="Cache").values) == 4000


def pack_element(kind, data):
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def pack_array(name, array_class, kind, values):
    flags, shape = struct.pack("<II", array_class, 0), struct.pack("<ii", 1, len(values))
    parts = (6, flags), (5, shape), (1, name), (kind, values.tobytes())
    return pack_element(14, b"".join(pack_element(*part) for part in parts))


def pack_object(name, class_name):
    """An opaque MATLAB object: a reference into the file's unnamed workspace array."""
    parts = (6, struct.pack("<II", 17, 0)), (1, name), (1, b"MCOS"), (1, class_name)
    reference = pack_array(b"", 13, 6, np.array([0xDD000000, 2, 1, 1, 1, 1], np.uint32))
    return pack_element(14, b"".join(pack_element(*part) for part in parts) + reference)


@pytest.mark.parametrize("class_name", [b"string", b"datetime", None])
@pytest.mark.parametrize("size", [200, 5000])
def test_matlab_objects_and_their_workspace_are_not_the_signal(read_content, class_name, size):
    workspace = pack_array(b"", 9, 2, np.random.default_rng(0).integers(0, 255, size, np.uint8))
    label = pack_object(b"label", class_name) if class_name else b""
    content = serialise_file(savemat, {"x": X, "fs": 4})
    recording = read_content(content[:128] + label + content[128:] + workspace)
    assert_array_equal(recording.values, X[:, None])
    assert recording.dt == 0.25


def test_nested_values_are_channels(read_content):
    frame = pd.DataFrame({"state": FRAME[["x", "y"]].to_dict("records")})
    assert_array_equal(read_content(frame.to_parquet()).values, VALUES)
    assert_array_equal(read_content(FRAME.x.to_json()).values[:, 0], X)
