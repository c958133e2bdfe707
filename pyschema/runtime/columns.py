"""`read_columns`: fields of all tables in a view's vector, as numpy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyschema.runtime.binary.columns import ColumnReader, TableReader
from pyschema.runtime.binary.view import VectorView
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Boolean, Number
from pyschema.runtime.plan.records import Field, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.vectors import NestedBuffer, Vector


class Column(NamedTuple):
    values: Any
    """A numpy array of numbers, or a list of strings, from the `rows` in order. Vectors lie end to end."""
    rows: NDArray[np.int64]
    """The indices of the tables that have the field. A number with a default is never missing."""
    lengths: NDArray[np.int64] | None = None
    """Of each row's vector, if the field is one."""
    has_unknown_fields: bool = False
    """Whether any table that could hold the field has fields that the schema lacks."""


def read_columns(tables: Sequence[object], *paths: str) -> list[Column]:
    """Read fields of all tables in a view's vector, such as `"key"` or `"tensor_layout.sizes"`.

    A path leads through single tables to a number, an enum (as its number), a string or a vector of numbers.
    One that ends at a table gives only its `rows`.
    """
    vector: object = tables
    if isinstance(vector, VectorView) and isinstance(vector.element, TablePlan):
        root = TableReader(vector.element.resolved())
        readers = [_add_column(root, path) for path in paths]
        root.read(vector)
        return [_column(*each) for each in readers]
    if len(tables):
        raise TypeError("expected a vector of tables from a view")
    nothing = np.empty(0, np.int64)
    return [Column(nothing, nothing, nothing) for _ in paths]


def _add_column(table: TableReader, path: str) -> tuple[TableReader, ColumnReader]:
    *way, last = _fields_along(table.plan, path)
    if not isinstance(_number_in(last.kind), Number) and not isinstance(last.kind, Text | TablePlan):
        raise TypeError(f"{path} is not a number, a string, a table or a vector of numbers")
    for field in way:
        table = table.branch(field)
    table.columns.append(ColumnReader(last))
    return table, table.columns[-1]


def _number_in(kind: Kind) -> Kind:
    return kind.element if isinstance(kind, Vector) and not isinstance(kind, NestedBuffer) else kind


def _column(table: TableReader, reader: ColumnReader) -> Column:
    kind = reader.field.kind
    number = _number_in(kind)
    values: object = reader.strings if isinstance(kind, Text) else None
    if isinstance(number, Boolean):
        values = np.frombuffer(reader.numbers.getvalue(), np.uint8) != 0
    elif isinstance(number, Number):
        values = np.frombuffer(reader.numbers.getvalue(), number.scalar.value).copy()
    rows = np.frombuffer(reader.rows.getvalue(), np.int64).copy()
    lengths = None if number is kind else np.frombuffer(reader.lengths.getvalue(), np.int64).copy()
    return Column(values, rows, lengths, table.has_unknown_fields)


def _fields_along(kind: Kind, path: str) -> list[Field]:
    fields: list[Field] = []
    for attr in path.split("."):
        if not isinstance(kind, TablePlan):
            raise TypeError(f"{'.'.join(field.attr for field in fields)} is not a table")
        found = next((field for field in kind.resolved().fields if field.attr == attr), None)
        if found is None:
            raise AttributeError(f"{kind.name} has no field {attr!r}")
        fields.append(found)
        kind = found.kind
    return fields
