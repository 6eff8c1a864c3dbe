"""JSON and JSON Lines."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..._core.errors import InputError
from ..._core.formatting import quote_names
from ..files import InputFile
from ..labelled import convert_labelled_data
from ..options import SHEET_OPTION, ReadOptions
from ..table import Table
from ..text.encoding import convert_to_utf8
from ..variables import select_variables


def read_table(file: InputFile, options: ReadOptions) -> Table:
    text = convert_to_utf8(file.raw).decode()
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        document = json.loads("[" + re.sub(r"\n\s*", r",\g<0>", text.strip()) + "]")  # JSON Lines
    if isinstance(document, list):
        return convert_labelled_data(_create_frame(document))
    fields: Any = pd.json_normalize(document).iloc[0].to_dict()
    lists = {k: v for k, v in fields.items() if isinstance(v, list) and v and k != "schema.fields"}
    arrays = {name: _create_array(value) for name, value in fields.items() if lists}
    tables = [k for k in lists if isinstance(lists[k][0], dict | list) and arrays[k].dtype == "O"]
    if len(tables := [name for name in tables if options.sheet in (None, name)]) > 1:
        raise InputError(f"it has several tables: {quote_names(tables)}. Use {SHEET_OPTION}")
    if {"columns", "data"} <= document.keys():  # pandas' orient="split"
        frame = pd.DataFrame(document["data"], document.get("index"), document["columns"])
    elif not lists:  # pandas' orient="columns" or "index"
        frame = pd.DataFrame({k: v if isinstance(v, dict) else [v] for k, v in document.items()})
        frame = frame.T if frame.shape[1] > len(frame) else frame
    elif tables and (options.sheet or len(lists[tables[0]]) == max(map(len, lists.values()))):
        frame = _create_frame(lists[tables[0]])
    else:
        return select_variables(arrays, options, wide=True)
    frame.attrs = {name: value for name, value in fields.items() if lists and name not in lists}
    return convert_labelled_data(frame)


def _create_frame(rows: list[Any]) -> pd.DataFrame:
    if len(rows[:1]) and isinstance(rows[0], list) and all(isinstance(c, str) for c in rows[0]):
        return pd.DataFrame(rows[1:], columns=rows[0])
    return pd.json_normalize(rows) if rows and isinstance(rows[0], dict) else pd.DataFrame(rows)


def _create_array(value: Any) -> np.ndarray:
    with suppress(TypeError, ValueError):
        return np.array(value, np.float64)  # null becomes NaN
    return np.array(value, object)
