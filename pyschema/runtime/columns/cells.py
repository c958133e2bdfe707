"""The cells of a table's row, which are Python's own values, become a value of a mirror here."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any, Final, assert_never

import numpy as np

from pyschema.errors import DataError, DecodeError
from pyschema.runtime.binary.limits import DEFAULT_DEPTH
from pyschema.runtime.columns.picking import PLACEHOLDER
from pyschema.runtime.json import scalars
from pyschema.runtime.plan import faults, keys
from pyschema.runtime.plan.arrays import DTYPES
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import exact
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Number, Real
from pyschema.runtime.plan.reach import parts_of
from pyschema.runtime.plan.records import Field, RecordPlan, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import (
    ArrayVector,
    BytesVector,
    FixedArray,
    NestedBuffer,
    Vector,
    as_list,
    pack_numbers,
)
from pyschema.support.wording import suggestion

_EXACT_BELOW: Final = 2**53
"""From here on, a float stands for several integers."""


class Paths(dict[str, Any]):
    """These are the cells of the columns that lie in one part of a row, by the rest of each path."""

    def by_first_step(self) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        for path, cell in self.items():
            name, _, rest = path.partition(".")
            if rest:
                parts.setdefault(name, Paths())[rest] = cell
            else:
                parts[name] = cell
        return parts


def _value(field: Field, held: Kind, cell: Any, depth: int) -> Any:
    kind = exact(held)
    if isinstance(kind, Real):  # pandas does not tell NaN from null.
        return math.nan if cell is None else kind.check(cell)
    if isinstance(kind, UnionPlan):
        return None if _is_null(cell) else _member(field, kind, cell, depth)
    if _is_null(cell):
        raise DecodeError("this cannot be null; fill the nulls first")
    if isinstance(kind, Integer):
        return kind.check(_whole(cell), "an integer")
    if isinstance(kind, Boolean):
        return kind.check(cell)
    if isinstance(kind, Enumeration):
        if type(cell) is str and cell in kind.numbers:
            return kind.member(kind.numbers[cell])
        return kind.member(scalars.read_integer(field, kind, _whole(cell)))
    if isinstance(kind, Text):
        text = cell.decode("utf-8", "surrogateescape") if isinstance(cell, bytes) else cell
        is_ascii = type(text) is str and text.isascii()
        return text if is_ascii else scalars.read_string(text, allow_non_utf8=True)
    if isinstance(kind, (TablePlan, StructPlan)):
        return read_record(kind.resolved() if isinstance(kind, TablePlan) else kind, cell, depth + 1)
    if isinstance(kind, NestedBuffer):
        return _value(field, kind.root, cell, depth)
    if isinstance(kind, (Vector, FixedArray)):
        return _elements(field, kind, cell, depth)
    assert_never(kind)


def read_record(plan: RecordPlan, cell: object, depth: int) -> object:
    if depth > DEFAULT_DEPTH:
        raise DecodeError(f"the row is nested more than {DEFAULT_DEPTH} deep")
    parts, record = _parts(plan, cell), plan.new()
    for field in plan.fields:
        try:
            field.put(record, _field_value(field, parts, plan.is_inline, depth))
        except DataError as error:
            raise error.inside(field.name) from None
    return record


def _field_value(field: Field, parts: dict[str, Any], in_struct: bool, depth: int) -> object:
    cell, value, is_needed = parts.get(field.name), None, in_struct or field.is_required
    if field.name in parts and (in_struct or field.has_number_default):
        return _value(field, field.kind, cell, depth)
    if cell is not None and (is_needed or isinstance(field.kind, Real) or not _is_unset(cell)):
        value = _value(field, field.kind, cell, depth)
    if value is None and is_needed:
        raise DecodeError(faults.MISSING)
    return field.absent() if value is None else value


def _member(field: Field, union: UnionPlan, cell: object, depth: int) -> object:
    parts = _parts(union, cell)
    cases = [case for case in union.cases if not _is_unset(parts.get(case.name))]
    if len(cases) > 1:
        raise DecodeError(f"a union has one member, but {cases[0].name} and {cases[1].name} are both set")
    for case in cases:
        try:
            value = _value(field, case.kind, parts[case.name], depth)
        except DataError as error:
            raise error.inside(case.name) from None
        return case.make_text(value) if isinstance(case.kind, Text) else value
    return None


def _elements(field: Field, kind: Vector | FixedArray, cell: Any, depth: int) -> object:
    element = kind.element
    if isinstance(kind, BytesVector) and isinstance(element, Number):
        return bytes(pack_numbers(element, cell, True))
    if isinstance(cell, Paths):
        lists = [as_list(part, "a list") for part in cell.values()]
        if len(set(map(len, lists))) > 1:
            raise DecodeError("the columns that lead through this vector have lists of different lengths")
        cell = [Paths(zip(cell, parts, strict=True)) for parts in zip(*lists, strict=True)]
    items: list[object] = []
    for part in as_list(cell, "a list"):
        try:
            items.append(_value(field, element, part, depth))
        except DataError as error:
            raise error.inside(len(items)) from None
    if isinstance(kind, FixedArray):
        kind.check_length(len(items))
        return items
    if isinstance(kind, ArrayVector) and isinstance(element, Number):
        return np.array(items, DTYPES[element.code])
    return keys.as_stored(element, items)


def _parts(holder: Kind, cell: object) -> dict[str, Any]:
    """Return the cells of a table's or struct's fields, or of a union's members, by name."""
    if not isinstance(cell, dict):
        raise faults.wrong_type("a struct", cell)
    parts, known = cell.by_first_step() if isinstance(cell, Paths) else cell, parts_of(holder)
    for name in parts:
        if name not in known and (known or name != PLACEHOLDER):
            raise DecodeError(f"the schema has no place for {name!r}; {suggestion(str(name), known)}")
    return parts


def _is_unset(cell: object) -> bool:
    """Columns that are all null cannot show that the part in which they lie is there."""
    return all(part is None for part in cell.values()) if isinstance(cell, Paths) else _is_null(cell)


def _is_null(cell: object) -> bool:
    """pandas puts NaN in place of a null, also where no float belongs."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _whole(cell: Any) -> object:
    """pandas makes floats of integers that have nulls among them, and DuckDB makes decimals of sums."""
    if not isinstance(cell, (float, Decimal)):
        return cell
    if isinstance(cell, float) and cell.is_integer() and abs(cell) >= _EXACT_BELOW:
        raise DecodeError(f"the float {cell!r} may be a rounded integer; keep this column as integers")
    return int(cell) if math.isfinite(cell) and cell == int(cell) else cell
