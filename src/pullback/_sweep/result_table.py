"""Accumulate the results of a sweep, and convert them to a Dataset, CSV and netCDF."""

import io
import json
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._io.csv_writer import format_csv
from .plan import Plan
from .store import Record

if TYPE_CHECKING:
    from xarray import Dataset

CSV_FILE_NAME, NETCDF_FILE_NAME = "results.csv", "results.nc"
CSV_BLOCK_ROWS = 2000


class ResultTable:
    """Columns with one row for each grid point. Grid points with equal keys share one job."""

    def __init__(self, plan: Plan) -> None:
        self.plan, size = plan, len(plan.grid)
        self._index_by_key: dict[str, int] = {}
        keys = enumerate(map(plan.compute_key, map(plan.grid.get_point, range(size))))
        self._job_indices = np.array([self._index_by_key.setdefault(key, i) for i, key in keys])
        self._status, self._reasons = np.full(size, "pending", object), np.full(size, "", object)
        self._columns: dict[str, NDArray[Any]] = {}
        self._order: dict[str, tuple[int, int]] = {}  # the first (row, position) of each column

    def add_record(self, record: Record) -> bool:
        """Add the result of a job. Return False if its key is not in this plan."""
        if (index := self._index_by_key.get(record["key"])) is None:
            return False
        self._status[index] = "failed" if "error" in record else "ok"
        self._reasons[index] = record.get("error", "")
        for position, (name, value) in enumerate(record.get("values", {}).items()):
            if name not in self._columns:
                self._columns[name] = np.full(len(self._status), np.nan)
            if isinstance(value, str):
                self._columns[name] = self._columns[name].astype(object, copy=False)
                value = sys.intern(value)
            self._columns[name][index] = np.nan if value is None else value
            self._order[name] = min(self._order.get(name, (index, position)), (index, position))
        return True

    def find_unfinished_indices(self) -> list[int]:
        """Include the failed jobs, since their errors may be transient."""
        return [index for index in self._index_by_key.values() if self._status[index] != "ok"]

    def count_status(self, status: str) -> int:
        return int(np.count_nonzero(self._status[self._job_indices] == status))

    def get_first_error(self) -> str:
        return self._reasons[np.argmax(self._status == "failed")]

    def to_dataset(self) -> Dataset:
        from xarray import Dataset

        grid, provenance = self.plan.grid, self.plan.provenance
        shape = [len(values) for values in grid.axes.values()]
        columns = dict(sorted(self._columns.items(), key=lambda item: self._order[item[0]]))
        columns |= {"status": self._status, "reason": self._reasons}
        variables = {
            name: (list(grid.axes), _unify_dtype(column)[self._job_indices].reshape(shape))
            for name, column in columns.items()
        }
        sampled = {name: ("sample", values) for name, values in grid.sample.items()}
        generator = f"pullback {provenance['version']}"
        attributes = {"generator": generator, "provenance": json.dumps(provenance)}
        return Dataset(variables, grid.axes | sampled, attributes)


def _unify_dtype(column: NDArray[Any]) -> NDArray[Any]:
    """Convert a column that has any string to all strings, with "" for a missing value."""
    if column.dtype != object:
        return column
    texts = (item if isinstance(item, str) else str(_to_csv_value(float(item))) for item in column)
    return np.fromiter(texts, object, len(column))


def _to_csv_value(value: Any) -> Any:
    """Convert an integer-valued float to an integer, and NaN to an empty string."""
    if not isinstance(value, float):
        return value
    return "" if value != value else int(value) if abs(value) < 1e15 and value % 1 == 0 else value


def serialise_results(results: Dataset) -> dict[str, bytes]:
    """Return the CSV and netCDF files, each with the generator tag that `write_files` checks."""
    tagged = results.copy()
    # HDF5 keeps the first attribute at the start of the file, if it has a fixed length.
    tagged.attrs = {"about": np.bytes_(json.dumps({"generator": "pullback"}))} | results.attrs
    netcdf = bytes(tagged.to_netcdf(engine="h5netcdf"))
    return {NETCDF_FILE_NAME: netcdf, CSV_FILE_NAME: _serialise_csv(results)}


def _serialise_csv(results: Dataset) -> bytes:
    """Format in blocks of rows, since formatting needs several times the memory of the text."""
    status = results["status"].variable
    sampled = [name for name in results.coords if name not in status.dims]
    names = [*status.dims[:-1], *sampled, "seed", *results]
    columns = [results[name].variable.set_dims(status.sizes).values.flat for name in names]
    buffer = io.BytesIO()
    buffer.write(format_csv(["generator", *names], []).encode())
    for start in range(0, status.size, CSV_BLOCK_ROWS):
        block = [column[start : start + CSV_BLOCK_ROWS].tolist() for column in columns]
        rows = zip(*block, strict=True)
        first, *rest = ([results.attrs["generator"], *map(_to_csv_value, row)] for row in rows)
        buffer.write(format_csv(first, rest).encode())
    return buffer.getvalue()
