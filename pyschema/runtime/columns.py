"""One field of every table in a vector, read at once and without making the tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyschema.errors import DecodeError
from pyschema.runtime.binary.batch_decoding import read_strings
from pyschema.runtime.binary.batch_reader import Positions, Tables, numbers, runs, vectors
from pyschema.runtime.markers import UnknownFields
from pyschema.runtime.plan import FieldPlan, RecordPlan
from pyschema.runtime.views import VectorView, located, materialize


class Column(NamedTuple):
    values: Any
    """A numpy array of numbers, or a list of strings, from the `rows` in order. Vectors lie end to end."""
    rows: NDArray[np.int64]
    """The indices of the tables that have the field. A number with a default is never missing."""
    lengths: NDArray[np.int64] | None = None
    """Of each row's vector, if the field is one."""
    has_unknown_fields: bool = False
    """Whether any table that could hold the field has fields that the schema lacks."""


def read_columns(tables: Sequence[Any], *paths: str) -> list[Column]:
    """Read fields of all tables in a view's vector, such as `"key"` or `"tensor_layout.sizes"`.

    A path leads through single tables to a number, an enum (as its number), a string or a vector of numbers.
    One that ends at a table gives only its `rows`.
    """
    if not isinstance(tables, VectorView) or tables.field.kind != "table":
        if len(tables):
            raise TypeError("expected a vector of tables from a view")
        nothing = np.empty(0, np.int64)
        return [Column(nothing, nothing, nothing) for _ in paths]
    source = _Source(tables)
    try:
        return [source.column(path) for path in paths]
    except DecodeError as error:
        materialize(tables)  # Names the table and the fault.
        raise located(error, tables.trail) from None


class _Source:
    def __init__(self, vector: VectorView) -> None:
        self.reader = vector.reader.budgeted()
        rows = np.arange(len(vector))
        self.opened = {"": self._open(vector.field.record, vector.start + 4 * rows, rows)}

    def _open(
        self, plan: RecordPlan, places: Positions, rows: Positions
    ) -> tuple[RecordPlan, Tables | None, Positions]:
        return plan, Tables(self.reader, plan, places) if len(places) else None, rows

    def _find(self, path: str) -> tuple[FieldPlan, Tables | None, Positions]:
        """The field that a path names, the tables that hold it, and their rows."""
        holder, _, attr = path.rpartition(".")
        if holder not in self.opened:
            field, tables, rows = self._find(holder)
            if field.kind != "table" or field.form != "single":
                raise TypeError(f"{holder} is not a table")
            self.opened[holder] = self._open(field.record, *_present(field, tables, rows))
        plan, tables, rows = self.opened[holder]
        for field in plan.fields:
            if field.attr == attr:
                return field, tables, rows
        raise AttributeError(f"{plan.name} has no field {attr!r}")

    def column(self, path: str) -> Column:
        field, tables, rows = self._find(path)
        is_plain = field.kind == "scalar" or (field.kind in ("string", "table") and field.form == "single")
        if field.field.offset64 or not is_plain:
            raise TypeError(f"{path} is not a number, a string, a table or a vector of numbers")
        is_newer = tables is not None and any(issubclass(cls, UnknownFields) for cls in tables.classes)
        return self._read(field, tables, rows)._replace(has_unknown_fields=is_newer)

    def _read(self, field: FieldPlan, tables: Tables | None, rows: Positions) -> Column:
        if tables and field.is_inline and field.default is not None:
            return Column(
                tables.numbers(field, field.slot, field.field.default).astype(field.scalar.code), rows
            )
        places, rows = _present(field, tables, rows)
        if field.kind == "string":
            return Column(read_strings(self.reader, places), rows)
        if field.kind == "table":
            return Column(None, rows)
        if field.form == "single":
            return Column(numbers(self.reader, field, places), rows)
        starts, lengths = vectors(self.reader, places, field.item_size)
        self.reader.spend(int(lengths.sum()) * 24, 0)
        return Column(numbers(self.reader, field, runs(starts, lengths, field.item_size)), rows, lengths)


def _present(field: FieldPlan, tables: Tables | None, rows: Positions) -> tuple[Positions, Positions]:
    """Where the field lies in the tables that have it, and their rows."""
    if tables is None:
        return rows, rows
    places, present = tables.places(field.slot)
    return places, rows if present is None else rows.take(present)
