"""`decode` writes its tables here, as Parquet, Arrow and CSV files."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from contextlib import ExitStack
from typing import Any, BinaryIO

import pyschema
from pyschema.cli._schema_input import STANDARD_STREAM, reading, wording_faults
from pyschema.cli._writing import progress_bar
from pyschema.errors import Error
from pyschema.inspection.verified import Reading
from pyschema.runtime.binary.limits import MAX_BUFFER_SIZE
from pyschema.support.files import refuse_overwrite, replacing

_PARQUET, _ARROW, _CSV = (".parquet", ".parq", ".pq"), (".arrow", ".feather", ".ipc"), (".csv", ".tsv")
_WRITTEN = (*_PARQUET, *_ARROW, *_CSV)
_OTHERS = (".arrows", ".avro", ".db", ".duckdb", ".h5", ".hdf5", ".ods", ".orc", ".sqlite", ".xls", ".xlsx")


def names_a_table(output: str) -> bool:
    """Tell whether a file's name asks for a table. A kind of table that cannot be written is refused."""
    name = output.lower()
    if name.endswith(_WRITTEN):
        return True
    if re.sub(r"\.(gz|gzip|bz2|xz|zst|zip|lz4|snappy)$", "", name).endswith((*_WRITTEN, *_OTHERS)):
        raise Error(f"{output}: this format cannot be written; name a .parquet, .arrow, .csv or .json file")
    return False


def write_table(file: str, output: str, by_schema: Reading, **options: Any) -> None:
    """Save a file's buffers in the format that the name of `output` asks for. `options` go to `to_arrow`."""
    refuse_overwrite(output, [file], "the input")
    with ExitStack() as stack:
        stack.enter_context(wording_faults(file))
        source: object = sys.stdin.buffer if file == STANDARD_STREAM else file
        if by_schema.first:
            source = [stack.enter_context(reading(file))]
        advance = stack.enter_context(progress_bar("Decoding"))
        size = 0 if file == STANDARD_STREAM else os.path.getsize(file)
        reader = pyschema.to_arrow(
            source,
            by_schema.root.cls,
            size_prefixed=by_schema.size_prefixed,
            max_size=MAX_BUFFER_SIZE,
            check_identifier=by_schema.check_identifier,
            allow_non_utf8=by_schema.allow_non_utf8,
            limits=by_schema.limits,
            progress=(lambda done: advance(done, size)) if advance and size else None,
            **options,
        )
        stream, name = stack.enter_context(replacing(output)), output.lower()
        if name.endswith(_ARROW):
            return _write_arrow(reader, stream, os.path.dirname(os.path.abspath(output)))
        with _writer(name, stream, reader.schema) as writer:
            for batch in reader:
                writer.write_batch(batch)


def _writer(name: str, stream: BinaryIO, schema: Any) -> Any:
    import pyarrow as pa
    from pyarrow import csv, parquet

    if name.endswith(_PARQUET):
        return parquet.ParquetWriter(stream, schema)
    for column in schema:
        if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
            raise Error(
                f"CSV holds only numbers and text, and `{column.name}` is neither; "
                "pick such parts with --column, or write a .parquet file"
            )
    options = csv.WriteOptions(delimiter="," if name.endswith(".csv") else "\t")
    return csv.CSVWriter(stream, schema, write_options=options)


def _write_arrow(reader: Any, stream: BinaryIO, folder: str) -> None:
    """Batches wait in a file for the last one's dictionaries, since polars takes none that grow."""
    import pyarrow as pa

    with tempfile.TemporaryFile(dir=folder) as waiting, pa.ipc.new_file(stream, reader.schema) as writer:
        with pa.ipc.new_stream(waiting, reader.schema) as spool:
            for last in reader:
                spool.write_batch(last)
        waiting.seek(0)
        for batch in pa.ipc.open_stream(waiting):
            writer.write_batch(pa.Table.from_batches([last[:1], batch]).unify_dictionaries().to_batches()[-1])
