"""The rows of a table of Arrow, pandas, polars or DuckDB are read as tuples of Python's own values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from pyschema.runtime.columns.picking import ColumnsError

_ROWS_AT_ONCE = 256
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def names_and_rows(table: Any) -> tuple[list[str], Iterator[tuple[object, ...]]]:
    """Return the names of a table's columns, and its rows. An index of pandas counts if it has a name."""
    if hasattr(table, "iloc") and table.ndim == 2:
        frame = table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
        return list(map(str, frame.columns)), _rows_of_frame(frame)
    try:
        reader = table if isinstance(table, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(table)
    except (TypeError, pa.ArrowInvalid):
        raise ColumnsError(f"expected an Arrow table or a data frame, found {type(table).__name__}") from None
    reader = _with_range_index(reader)
    names = reader.schema.names
    kept = [index for index, name in enumerate(names) if not _UNNAMED_INDEX.fullmatch(name)]
    return [names[index] for index in kept], _rows_of_reader(reader, kept)


def _rows_of_frame(frame: Any) -> Iterator[tuple[object, ...]]:
    """Arrow would guess the types of pandas' objects, and fail on large integers, so it is not asked."""
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        part = frame.iloc[start : start + _ROWS_AT_ONCE]
        yield from map(tuple, part.astype(object).where(part.notna(), None).to_numpy())


def _rows_of_reader(reader: Any, kept: list[int]) -> Iterator[tuple[object, ...]]:
    for batch in reader:
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            part = batch.slice(start, _ROWS_AT_ONCE)
            columns = [part[index].to_pylist() for index in kept]
            yield from zip(*columns, strict=True) if columns else [()] * len(part)


def _with_range_index(reader: Any) -> Any:
    """pandas stores an index of evenly spaced integers as a range in the metadata, and not as a column."""
    for index in (reader.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *reader.schema.names):
            name, table = str(index["name"]), reader.read_all()
            numbers = range(index["start"], index["stop"], index["step"])
            if len(numbers) != len(table):
                raise ColumnsError(
                    f"pandas stored {name!r} as an index of {len(numbers)} rows, but this table has "
                    f"{len(table)}; take all the rows, or call reset_index() before saving the frame"
                )
            return table.append_column(name, pa.array(numbers, pa.int64())).to_reader()
    return reader
