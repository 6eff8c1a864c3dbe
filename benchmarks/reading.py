"""Reading signals, compared with the underlying library call given the correct options."""

import gzip
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import PchipInterpolator
from scipy.io import loadmat, savemat, wavfile
from scipy.signal import decimate, detrend
from timing import compare_with_peers
from workloads import select_cases

import pullback as pb

SIZES = (2000, 20_000, 200_000)  # rows
WIDE_CHANNEL_COUNT = 1001  # channels


def write_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["x"] = values


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["x"][()]


FORMATS = {  # suffix: (writer, peer library, peer reader)
    "csv": (
        lambda path, x: pd.DataFrame(x).add_prefix("x").to_csv(path, index=False),
        "pandas",
        pd.read_csv,
    ),
    "xlsx": (
        lambda path, x: pd.DataFrame(x).add_prefix("x").to_excel(path, index=False),
        "pandas",
        partial(pd.read_excel, engine="calamine"),
    ),
    "parquet": (
        lambda path, x: pd.DataFrame(x).add_prefix("x").to_parquet(path, index=False),
        "pandas",
        pd.read_parquet,
    ),
    "h5": (write_hdf5, "h5py", read_hdf5),
    "mat": (lambda path, x: savemat(path, {"x": x}), "SciPy", lambda path: loadmat(path)["x"]),
    "npy": (np.save, "NumPy", np.load),
    "npz": (np.savez, "NumPy", lambda path: np.load(path)["arr_0"]),
    "wav": (
        lambda path, x: wavfile.write(path, 8000, x),
        "SciPy",
        lambda path: wavfile.read(path)[1],
    ),
}


def run_benchmarks(size_divisor):
    sizes = select_cases(SIZES, size_divisor)
    with tempfile.TemporaryDirectory() as directory:
        yield from benchmark_dialects(Path(directory, "signal.csv"), 1_000_000 // size_divisor)
        yield from benchmark_formats(directory, sizes)
        yield from benchmark_options(Path(directory, "signal.csv"), sizes)
    yield from benchmark_objects(sizes)


def generate_signal(row_count, channels=3):
    noise = np.random.default_rng(0).normal(scale=0.01, size=(row_count, channels))
    frequencies = np.linspace(0.01, 0.037, channels)
    return (np.sin(np.outer(np.arange(row_count), frequencies)) + noise).round(6)


def generate_dialects(row_count):
    """Yield the name, the bytes and the pandas options of each text dialect."""
    steps, frame = np.arange(row_count), pd.DataFrame(generate_signal(row_count), columns=[*"xyz"])
    plain = frame.to_csv(index=False, lineterminator="\n")

    def prepend_column(column_name, timestamps):
        return "".join(
            map("{},{}\n".format, [column_name, *timestamps], plain.splitlines(), strict=True)
        )

    with_time = prepend_column("time", (steps / 1000).tolist())
    dates = np.datetime_as_string(np.datetime64("2024-01-01T00:00:00") + 10 * steps).tolist()
    european = with_time.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    yield "commas", plain.encode(), {}
    yield "one column", frame["x"].to_csv(index=False).encode(), {}
    yield "comments", plain.replace("\n0.5000", "\n# mark\n0.5000").encode(), {"comment": "#"}
    yield "a time column", with_time.encode(), {}
    yield "dates", prepend_column("date", dates).encode(), {"parse_dates": ["date"]}
    yield "decimal commas", european.encode("utf-8-sig"), {"sep": ";", "decimal": ","}
    yield (
        "UTF-16",
        with_time.replace(",", "\t").encode("utf-16"),
        {"sep": "\t", "encoding": "utf-16"},
    )
    yield "gzip", gzip.compress(with_time.encode(), 1), {"compression": "gzip"}


def benchmark_dialects(path, row_count):
    for name, content, options in generate_dialects(row_count):
        path.write_bytes(content)
        yield compare_with_peers(
            f"Read {row_count:,} rows: {name}",
            lambda: pb.read_series(path).values[:, 0],
            {"pandas": lambda options=options: pd.read_csv(path, **options)["x"].to_numpy()},
            tolerance=1e-15,
            target=0.5,
        )


def benchmark_formats(directory, sizes):
    for suffix, (write, library, read) in FORMATS.items():
        path = Path(directory, f"signal.{suffix}")
        wide_shapes = [(sizes[-1] // 200, WIDE_CHANNEL_COUNT)] * (
            suffix in ("csv", "npy") and len(sizes) > 1
        )
        for row_count, channels in [*((row_count, 3) for row_count in sizes), *wide_shapes]:
            row_count //= 10 if suffix == "xlsx" else 1  # Workbooks are slow to write.
            write(path, generate_signal(row_count, channels))
            label = f"Read {row_count:,} rows of {channels:,} channels: {suffix}"
            yield compare_reader(label, partial(pb.read_series, path), library, partial(read, path))


def benchmark_options(path, sizes):
    """SciPy decimates with another filter, so that result agrees only to the noise level."""
    for row_count in sizes:
        rng, steps = np.random.default_rng(0), np.arange(row_count)
        even = pd.DataFrame(
            generate_signal(row_count), pd.Index(steps / 100, name="time"), [*"xyz"]
        )
        with_gaps, missing_rows = (
            even.copy(),
            rng.choice(steps[1:-1], row_count // 100, replace=False),
        )
        with_gaps.iloc[missing_rows, 0] = np.nan
        cases = [
            (even, {"decimate": 5}, lambda x: decimate(x, 5, axis=0), 0.1),
            (even, {"detrend": True}, lambda x: detrend(x, axis=0), 1e-9),
            (
                even.drop(even.index[missing_rows]),
                {"resample": 0.01},
                lambda x, times=even.index: PchipInterpolator(x.index, x)(times),
                1e-6,
            ),
            (with_gaps, {"missing": "interpolate"}, pd.DataFrame.interpolate, 1e-9),
        ]
        for frame, options, transform, tolerance in cases:
            frame.to_csv(path)
            yield compare_reader(
                f"Read {row_count:,} rows: " + "`{}={!r}`".format(*next(iter(options.items()))),
                partial(pb.read_series, path, **options),
                "pandas" if "missing" in options else "pandas and SciPy",
                lambda transform=transform: transform(pd.read_csv(path, index_col="time")),
                tolerance,
            )


def benchmark_objects(sizes):
    for row_count in sizes:
        x = generate_signal(row_count)
        frame = pd.DataFrame(x, pd.date_range("2024-01-01", periods=row_count, freq="s"), [*"xyz"])
        kinds = {
            "an array": x,
            "strided float32": np.asfortranarray(x, np.float32)[:, ::-1],
            "a list": x.tolist(),
            "a dated frame": frame,
            "xarray": xr.DataArray(frame),
        }
        for name, data in kinds.items():
            label, copy = f"`as_series`, {row_count:,} rows: {name}", partial(np.array, data, float)
            yield compare_reader(label, partial(pb.as_series, data), "NumPy's copy", copy)


def compare_reader(label, read, library, peer_read, tolerance=1e-15):
    peers = {library: lambda: np.asarray(peer_read())}
    return compare_with_peers(label, lambda: read().values, peers, tolerance=tolerance)
