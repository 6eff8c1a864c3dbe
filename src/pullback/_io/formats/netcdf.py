"""netCDF 3 and 4, through xarray."""

import io
import warnings
from contextlib import suppress
from typing import Any

import xarray as xr

from ..._core.errors import InputError
from ..._core.formatting import quote_names
from ..files import InputFile
from ..labelled import convert_labelled_data
from ..options import SHEET_OPTION, ReadOptions
from ..table import Table


def read_table(file: InputFile, options: ReadOptions) -> Table:
    stream = io.BytesIO(file.raw)
    settings: dict[str, Any] = {"decode_times": False, "decode_coords": "all"}
    with warnings.catch_warnings(action="ignore"):
        if file.raw.startswith(b"CDF"):
            tree = xr.DataTree(xr.load_dataset(stream, engine="scipy", **settings))
        else:
            tree = xr.load_datatree(stream, engine="h5netcdf", **settings)
        groups = {n.path.strip("/"): n.to_dataset() for n in tree.subtree if n.data_vars}
        variables = {f"{k}/{v}".lstrip("/"): g[[v]] for k, g in groups.items() for v in g.data_vars}
        choices = groups if options.sheet is None else groups | variables
        names = [name for name in choices if options.sheet in (None, name, f"/{name}")]
        if len(names) != 1:
            raise InputError(f"{SHEET_OPTION} must name a group or one of {quote_names(variables)}")
        dataset = choices[names[0]]
        with suppress(ValueError, OverflowError):  # other calendars stay in the file's own units
            dataset = xr.decode_cf(dataset, decode_times=xr.coders.CFDatetimeCoder(False, "s"))
    return convert_labelled_data(dataset)
