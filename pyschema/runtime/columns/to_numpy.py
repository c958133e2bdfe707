"""`read_columns` and `group_rows` read fields of all tables in a view's vector into numpy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from librt.strings import BytesWriter
from numpy.typing import DTypeLike, NDArray

from pyschema.runtime.columns.gathering import Gatherer, gather_rows
from pyschema.runtime.columns.picking import pick, pick_all
from pyschema.runtime.plan.arrays import DTYPES
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Boolean, Number
from pyschema.runtime.plan.records import TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.vectors import NestedBuffer, Vector
from pyschema.runtime.views.parts import VectorView
from pyschema.support.pickling import public_in


@public_in("pyschema")
class Column(NamedTuple):
    values: Any
    """A numpy array of numbers, or a list of strings, from the `rows` in order. Vectors lie end to end."""
    rows: NDArray[np.int64]
    """The indices of the tables that have the field. A number with a default is never missing."""
    lengths: NDArray[np.int64] | None = None
    """The length of each row's vector, if the field is a vector."""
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
    row = Gatherer(vector.element.name, vector.element, None, None)
    chains = [_pick_column(row, path) for path in paths]
    gather_rows(row, vector)
    return [_column(chain, len(vector)) for chain in chains]


def group_rows(tables: Sequence[object], *paths: str) -> tuple[list[int], NDArray[np.int64]]:
    """Group the tables of a view's vector by what they store in some numbers and vectors of numbers.

    Returns the index of each group's first table, and for each table the number of its group.
    """
    vector = _vector_of_tables(tables)
    if vector is None:
        return [], np.empty(0, np.int64)
    row = Gatherer(vector.element.name, vector.element, None, BytesWriter())
    for path in paths:
        if not isinstance(_number_in(_pick_column(row, path)[-1].kind), Number):
            raise TypeError(f"{path} is not a number or a vector of numbers")
    first_rows, numbers = gather_rows(row, vector)
    return first_rows, _array(numbers, np.int64)


def _vector_of_tables(tables: Any) -> Any:
    """Check a view's vector. Returns None for an absent one, which a view gives as an empty list."""
    if isinstance(tables, VectorView) and isinstance(tables.element, TablePlan):
        tables.element.resolved()
        return tables
    if len(tables):
        raise TypeError("expected a vector of tables from a view, whole and not a slice of one")
    return None


def _array(gathered: BytesWriter, dtype: DTypeLike) -> NDArray[Any]:
    return np.frombuffer(gathered.getvalue(), dtype).copy()


def _pick_column(row: Gatherer, path: str) -> list[Gatherer]:
    *way, last = chain = next(pick(row, path))
    for step in way:
        if not isinstance(step.kind, TablePlan):
            raise TypeError(f"{step.name} in {path} is not a table")
    if isinstance(last.kind, Text):
        last.strings = []
    elif isinstance(_number_in(last.kind), Number):
        pick_all(chain)
    elif not isinstance(last.kind, TablePlan):
        raise TypeError(f"{path} is not a number, a string, a table or a vector of numbers")
    return chain


def _number_in(kind: Kind) -> Kind:
    return kind.element if isinstance(kind, Vector) and not isinstance(kind, NestedBuffer) else kind


def _column(chain: list[Gatherer], count: int) -> Column:
    rows = np.arange(count, dtype=np.int64)
    for step in chain:
        if len(step.present):
            rows = rows[_array(step.present, bool)]
    last = chain[-1]
    number = _number_in(last.kind)
    data = (last if number is last.kind else last.children[0]).data
    values: object = last.strings
    if isinstance(number, Boolean):
        values = _array(data, np.uint8) != 0
    elif isinstance(number, Number):
        values = _array(data, DTYPES[number.code])
    lengths = None if number is last.kind else _array(last.lengths, np.int64)
    return Column(values, rows, lengths, chain[-2].has_unknown_fields)
