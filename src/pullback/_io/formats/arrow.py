"""Parquet and Feather, through pyarrow."""

import pyarrow as pa
from pyarrow import parquet

from ..files import InputFile, check_expansion
from ..labelled import convert_labelled_data
from ..options import ReadOptions
from ..table import Table, check_shape


def read_table(file: InputFile, options: ReadOptions) -> Table:
    buffer = pa.py_buffer(file.raw)
    if file.raw.startswith(b"PAR1"):
        metadata = parquet.read_metadata(pa.BufferReader(buffer))
        check_shape(metadata.num_rows, metadata.num_columns)
        groups = [metadata.row_group(k) for k in range(metadata.num_row_groups)]
        chunks = (group.column(k) for group in groups for k in range(group.num_columns))
        sizes = (max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks)
        check_expansion(sum(sizes), len(file.raw))
        # As dictionaries, repeated strings are not expanded.
        paths = [metadata.schema.column(k).path for k in range(metadata.num_columns)]
        table = parquet.ParquetFile(pa.BufferReader(buffer), read_dictionary=paths).read()
    else:
        reader = pa.ipc.open_file(buffer)
        check_shape(row_count := reader.count_rows(), len(reader.schema))
        check_expansion(8 * row_count * len(reader.schema), len(file.raw))
        table = reader.read_all()
    table.validate(full=True)
    frame = table.flatten().to_pandas()
    frame.attrs |= {key.decode(): value for key, value in (table.schema.metadata or {}).items()}
    return convert_labelled_data(frame)
