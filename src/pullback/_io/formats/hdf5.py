"""HDF5, through h5py."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np

from ..._core.errors import InputError
from ..files import InputFile, check_expansion
from ..options import ReadOptions
from ..table import Table
from ..variables import select_variables


def read_table(file: InputFile, options: ReadOptions) -> Table:
    variables = {}
    with open_hdf5(file.raw) as items:
        if any("_Netcdf4Dimid" in item.attrs for item in items.values()):
            from . import netcdf

            return netcdf.read_table(file, options)
        for path, item in items.items():
            name = path.replace("/", ".")
            if isinstance(item, h5py.Dataset):
                variables[name] = np.asarray(item[()])
            for key, value in item.attrs.items():
                if np.size(value) == 1 or np.asarray(value).dtype.kind in "SUO":  # not a signal
                    variables[f"{name}.{key}".lstrip(".")] = np.asarray(value)
    return select_variables(variables, options, wide=True)


@contextmanager
def open_hdf5(raw: bytes) -> Iterator[dict[str, Any]]:
    """The groups and datasets by path, after checking that all are in this file and its limits."""
    with h5py.File(io.BytesIO(raw)) as file:
        items, links = {"": file}, dict[str, Any]()
        file.visititems(items.__setitem__)
        file.visititems_links(links.__setitem__)
        datasets = [item for item in items.values() if isinstance(item, h5py.Dataset)]
        has_links = any(isinstance(link, h5py.ExternalLink) for link in links.values())
        if has_links or any(data.external or data.is_virtual for data in datasets):
            raise InputError("it refers to data in other files, which are never opened")
        sizes = (max(d.size or 0, math.prod(d.chunks or ())) * d.dtype.itemsize for d in datasets)
        check_expansion(sum(sizes), len(raw))
        yield items
