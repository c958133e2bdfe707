"""The order of a vector of keyed tables or structs."""

from __future__ import annotations

import math
import operator
import struct
from typing import Any, assert_never, cast

from pyschema.runtime.mirror.markers import NonUtf8Str, UnsortedList
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import AnyKind
from pyschema.runtime.plan.numbers import Number, Real
from pyschema.runtime.plan.records import Field, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text, as_utf8
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, Vector


def key_field(element: Kind) -> Field | None:
    """Return the field by which a vector of these elements is ordered, if there is one."""
    if isinstance(element, TablePlan):
        return element.resolved().key
    return element.key if isinstance(element, StructPlan) else None


def comparable(held: Kind, key: Any) -> Any:
    """Return a key in a form that Python orders as flatc orders what is stored."""
    kind = cast(AnyKind, held)
    if isinstance(kind, Text):
        if not isinstance(key, str) or key.isascii():
            return key
        # One character for each byte orders strings as their bytes do, also those that are not UTF-8.
        return as_utf8(NonUtf8Str(key)).decode("latin-1")
    if isinstance(kind, Real):
        number = kind.check(key)
        if number != number:
            return math.inf  # A NaN would derail the sort.
        return struct.unpack("f", struct.pack("f", number))[0] if kind.size == 4 else number
    if isinstance(kind, Number):
        if isinstance(key, (int, float)):
            return key
        return operator.index(key.item() if hasattr(key, "item") else key)
    if isinstance(kind, StructPlan):
        return tuple([comparable(field.kind, field.value_in(key)) for field in kind.fields])
    if isinstance(kind, FixedArray):
        return tuple([comparable(kind.element, item) for item in key])
    assert not isinstance(kind, (TablePlan, Vector, UnionPlan))  # These cannot be keys.
    assert_never(kind)


def key_of(field: Field, item: object) -> Any:
    key = field.value_in(item)
    if key is not None:
        return comparable(field.kind, key)
    # Only a deprecated key can be missing.
    if isinstance(field.kind, Text):
        return field.declaration.default or ""
    return () if isinstance(field.kind, StructPlan) else field.declaration.default or 0


def sorted_indices(field: Field, items: list[object]) -> list[int] | None:
    """Return the indices of valid elements in the order of their keys, or None if they are in that order."""
    keys = [key_of(field, item) for item in items]
    for index in range(1, len(keys)):
        if keys[index] < keys[index - 1]:
            return sorted(range(len(keys)), key=keys.__getitem__)
    return None


def order_to_write(element: Kind, items: list[object]) -> list[int] | None:
    field = key_field(element)
    if field is None or isinstance(items, UnsortedList):
        return None
    try:
        return sorted_indices(field, items)
    except (AttributeError, TypeError, ValueError):
        return None  # An element is not valid, and writing it will say which and why.


def as_stored(element: Kind, items: list[object]) -> list[object]:
    """Indices may point into a keyed vector that was stored unsorted, so it must not be sorted later."""
    field = key_field(element)
    return items if field is None or sorted_indices(field, items) is None else UnsortedList(items)
