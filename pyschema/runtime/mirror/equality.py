"""Tables and structs are compared with `==` here, field by field."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pyschema.runtime.mirror.generated import LEVELS_AT_ONCE, generated_fields
from pyschema.runtime.mirror.markers import Absent, is_absent, unmarked

if TYPE_CHECKING:
    from mypy_extensions import i64


def equal(left: object, right: object) -> object:
    cls: Any = type(left)
    if cls is not type(right):
        cls = unmarked(cls)
        if cls is not unmarked(type(right)):
            return NotImplemented
    names = generated_fields(cls)
    return _same_fields(
        left, right, list(cls.__dataclass_fields__) if names is None else names, LEVELS_AT_ONCE
    )


def _same_fields(left: object, right: object, names: list[object], levels: i64) -> bool:
    name: Any
    for name in names:
        first, second = getattr(left, name), getattr(right, name)
        if first is not second and not _same(first, second, levels):
            return False
    return True


def _same(left: object, right: object, levels: i64) -> bool:
    cls = type(left)
    if cls is type(right) and (cls is int or cls is str or cls is float):
        return bool(left == right)
    if isinstance(left, list) and isinstance(right, list):
        return _same_lists(left, right, levels)
    names = generated_fields(cls) if levels and cls is type(right) else None
    return _same_otherwise(left, right) if names is None else _same_fields(left, right, names, levels - 1)


def _same_lists(left: list[object], right: list[object], levels: i64) -> bool:
    if len(left) != len(right):
        return False
    if not left or not levels or isinstance(left[0], (int, str, float)):
        return not left or left == right
    for index in range(len(left)):
        if left[index] is not right[index] and not _same(left[index], right[index], levels - 1):
            return False
    return True


def _same_otherwise(left: Any, right: Any) -> bool:
    if left is None or right is None:
        vector = right if left is None else left
        return isinstance(vector, Absent) and not isinstance(vector, str) and is_absent(vector)
    if getattr(left, "ndim", 0) or getattr(right, "ndim", 0):
        return _same_elements(left, right)
    if left == right:
        return True
    is_comparable = type(left) is not type(right) and _is_sequence(left) and _is_sequence(right)
    return is_comparable and len(left) == len(right) and list(left) == list(right)


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _same_elements(left: object, right: object) -> bool:
    import numpy

    first = numpy.asarray(memoryview(left) if isinstance(left, bytes) else left)
    second = numpy.asarray(memoryview(right) if isinstance(right, bytes) else right)
    has_floats = first.dtype.kind == "f" and second.dtype.kind == "f"
    return bool(numpy.array_equal(first, second, equal_nan=has_floats))
