"""`read_columns` and `group_rows`: fields of all tables in a view's vector, as numpy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from librt.strings import BytesWriter
from numpy.typing import NDArray

from pyschema.runtime.columns.gathering import ColumnReader, Groups, TableReader
from pyschema.runtime.plan.arrays import DTYPES
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Boolean, Number
from pyschema.runtime.plan.records import Field, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.vectors import NestedBuffer, Vector
from pyschema.runtime.views.parts import VectorView
from pyschema.support.pickling import public_in

_INT64 = np.dtype(np.int64)


@public_in("pyschema")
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
    vector = _vector_of_tables(tables)
    if vector is None:
        nothing = np.empty(0, np.int64)
        return [Column(nothing, nothing, nothing) for _ in paths]
    root = _root_reader(vector, None)
    readers = [_add_column(root, path) for path in paths]
    root.read(vector)
    return [_column(*each) for each in readers]


def group_rows(tables: Sequence[object], *paths: str) -> tuple[list[int], NDArray[np.int64]]:
    """Group the tables of a view's vector by what they store in some numbers and vectors of numbers.

    Returns the index of each group's first table, and for each table the number of its group.
    """
    groups = Groups()
    if (vector := _vector_of_tables(tables)) is not None:
        root = _root_reader(vector, groups)
        for path in paths:
            if not isinstance(_number_in(_add_column(root, path)[1].field.kind), Number):
                raise TypeError(f"{path} is not a number or a vector of numbers")
        root.read(vector)
    return groups.first_rows, _array(groups.numbers, _INT64)


def _vector_of_tables(tables: Any) -> VectorView | None:
    """None for an absent vector, which a view gives as an empty list."""
    if isinstance(tables, VectorView) and isinstance(tables.element, TablePlan):
        return tables
    if len(tables):
        raise TypeError("expected a vector of tables from a view, whole and not a slice of one")
    return None


def _root_reader(vector: VectorView, groups: Groups | None) -> TableReader:
    assert isinstance(vector.element, TablePlan)
    return TableReader(vector.element.resolved(), groups)


def _array(gathered: BytesWriter, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(gathered.getvalue(), dtype).copy()


def _add_column(table: TableReader, path: str) -> tuple[TableReader, ColumnReader]:
    *way, last = _fields_along(table.plan, path)
    if not isinstance(_number_in(last.kind), Number) and not isinstance(last.kind, (Text, TablePlan)):
        raise TypeError(f"{path} is not a number, a string, a table or a vector of numbers")
    for field in way:
        table = table.branch(field)
    table.columns.append(ColumnReader(last, table.groups))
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
        values = _array(reader.numbers, DTYPES[number.code])
    lengths = None if number is kind else _array(reader.lengths, _INT64)
    return Column(values, _array(reader.rows, _INT64), lengths, table.has_unknown_fields)


def _fields_along(kind: Kind, path: str) -> list[Field]:
    fields: list[Field] = []
    for attr in path.split("."):
        if not isinstance(kind, TablePlan):
            raise TypeError(f"{'.'.join(field.attr for field in fields)} is not a table")
        for field in kind.resolved().fields:
            if field.attr == attr:
                break
        else:
            raise AttributeError(f"{kind.name} has no field {attr!r}")
        fields.append(field)
        kind = field.kind
    return fields
