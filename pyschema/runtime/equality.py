"""`==` for tables and structs."""

from __future__ import annotations

from typing import Any

from pyschema.runtime.markers import Absent, is_absent, unmarked


def equal(left: object, right: object) -> object:
    cls: Any = type(left)
    if cls is not type(right):
        cls = unmarked(cls)
        if cls is not unmarked(type(right)):
            return NotImplemented
    fields: dict[str, object] = cls.__dataclass_fields__
    for name in fields:
        if not _same(getattr(left, name), getattr(right, name)):
            return False
    return True


def _same(left: Any, right: Any) -> bool:
    if left is right:
        return True
    if type(left) is type(right) and isinstance(left, (int, list, str, float)):
        return bool(left == right)
    if left is None or right is None:
        vector = right if left is None else left
        return isinstance(vector, Absent) and not isinstance(vector, str) and is_absent(vector)
    if _is_array(left) or _is_array(right):
        return _same_elements(left, right)
    return bool(left == right)


def _is_array(value: Any) -> bool:
    return hasattr(value, "ndim") and bool(value.ndim)


def _same_elements(left: object, right: object) -> bool:
    import numpy

    first, second = (numpy.asarray(memoryview(it) if isinstance(it, bytes) else it) for it in (left, right))
    has_floats = first.dtype.kind == "f" and second.dtype.kind == "f"
    return bool(numpy.array_equal(first, second, equal_nan=has_floats))
