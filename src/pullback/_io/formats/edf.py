"""EDF, EDF+ and BDF, through edfio. Samples are in physical units."""

import warnings

import edfio

from ..._core.errors import InputError
from ..files import InputFile
from ..options import ReadOptions
from ..table import Table
from ..variables import stack_signals


def read_table(file: InputFile, options: ReadOptions) -> Table:
    read_file = edfio.read_bdf if file.raw.startswith(b"\xff") else edfio.read_edf
    with warnings.catch_warnings(action="error", category=UserWarning):  # such as truncation
        if file.raw[236:244].strip() == b"-1":  # the recorder left the record count unknown
            warnings.simplefilter("ignore")
        record = read_file(file.raw, header_encoding="latin-1")
    if not record.is_continuous:
        raise InputError("it is a discontinuous recording (EDF+D). Export each segment as a file")
    return stack_signals([(s.label, s.sampling_frequency, s.data) for s in record.signals], options)
