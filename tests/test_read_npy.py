"""NumPy files."""

import io
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pullback as pb

VALUES = np.random.default_rng(0).integers(-90, 90, size=(40, 3))


def serialise_npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def create_npy_header(shape):
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + bytes(80)


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "i1"])
@pytest.mark.parametrize("order", "CF")
def test_any_real_array_is_read(tmp_path, dtype, order):
    np.save(tmp_path / "a.npy", VALUES.astype(dtype, order=order))
    values = pb.read_series(tmp_path / "a.npy").values
    assert_array_equal(values, VALUES)
    assert values.dtype == np.float64
    assert values.flags.c_contiguous
    assert values.flags.writeable


def test_single_precision_time_is_even(tmp_path):
    table = np.column_stack([1000 + np.arange(40) / 1000, VALUES]).astype(np.float32)
    np.save(tmp_path / "a.npy", table)
    recording = pb.read_series(tmp_path / "a.npy")
    assert_array_equal(recording.values, VALUES)
    assert recording.dt == pytest.approx(0.001, rel=2e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (serialise_npy(VALUES)[:-9], "truncated"),
        (serialise_npy(VALUES)[:30], "header is corrupt"),
        (serialise_npy(VALUES) * 2, "more than one array"),
        (b"1,2,3\n", "not a NumPy"),
        (create_npy_header((10**15, 3)), "truncated"),
        (serialise_npy(np.array([{}, 1], dtype=object)), "pickled"),
        (serialise_npy(VALUES * 1j), "real numbers"),
        (serialise_npy(np.ones((2, 2, 2))), "shape"),
        (serialise_npy(np.ones((0, 2))), "empty"),
        (serialise_npy(np.ones((2, 10_001))), "10,001 columns"),
        (serialise_npy([1, 2, np.nan]), "row 3, column 1 holds NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(tmp_path, content, message):
    (tmp_path / "a.npy").write_bytes(content)
    with pytest.raises(pb.InputError, match=message):
        pb.read_series(tmp_path / "a.npy")


def test_pandas_is_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    code = "import sys, pullback; pullback.read_series('a.npy'); assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
