"""WFDB records (a .hea header and its signal files), through wfdb, in physical units."""

import wfdb

from ..._core.errors import InputError
from ..files import InputFile
from ..options import ReadOptions
from ..table import Table, check_shape
from ..variables import stack_signals


def read_table(file: InputFile, options: ReadOptions) -> Table:
    path = file.path.absolute().with_suffix(".hea")  # wfdb would fetch a name that is a URL
    try:
        header = wfdb.read_header(path)
        sizes = [signal.samples_per_frame or 1 for signal in getattr(header, "signals", ())]
        check_shape(header.n_frames or len(file.raw), sum(sizes) or header.n_signals)
        record = wfdb.read_record(path, layout="expanded")
    except FileNotFoundError as error:
        raise InputError(f"a file that its header lists is missing: {error.filename}") from None
    names = (signal.name or "" for signal in record.metadata.signals)
    rates = (count * header.fs for count in record.signals.samples_per_frame)
    return stack_signals(list(zip(names, rates, record.signals.values, strict=True)), options)
