"""Values that remember something about how they were stored, so that writing them back loses nothing.

Each marker is a subclass of the ordinary type: unlike a hidden attribute, a class survives
`dataclasses.replace`, `copy.deepcopy` and pickle.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

_T = TypeVar("_T")


class Absent:
    """Marks a vector, or a string with a default, that its buffer did not have."""

    __slots__ = ()


class AbsentList(Absent, list[Any]):
    __slots__ = ()


class AbsentBytes(Absent, bytes):
    __slots__ = ()


class AbsentStr(Absent, str):
    __slots__ = ()


class KeepsOrder:
    """Marks a vector of keyed tables or structs that is written in the order that it has."""

    __slots__ = ()


class UnsortedList(KeepsOrder, list[Any]):
    __slots__ = ()

    def copy(self) -> list[Any]:
        return UnsortedList(self)

    def __add__(self, other: list[Any]) -> list[Any]:
        return UnsortedList(super().__add__(other))


@dataclass(frozen=True, slots=True)
class UnknownMember:
    """The value of a union whose tag this schema does not list. It cannot be written."""

    tag: int


@dataclass(frozen=True, slots=True)
class TagOnly:
    """The value of a union that has a tag but no content, which the format allows."""

    tag: int


class UnknownFields:
    """Marks a table that had fields which this schema does not list."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        known = unmarked(type(self))
        values = {name: getattr(self, name) for name in known.__dataclass_fields__}
        return _blank_with_unknown_fields, (known,), (None, values)


@overload
def absent() -> list[Any]: ...
@overload
def absent(kind: type[bytes], /) -> bytes: ...
def absent(kind: type = list, /) -> Any:
    """An empty vector that is left out of the buffer while it stays empty. Pass `bytes` for a bytes field."""
    return AbsentBytes() if kind is bytes else AbsentList()


def is_absent(value: object) -> bool:
    """Whether the value of a string, vector, table or union field is one that its buffer does not store."""
    if isinstance(value, Absent):
        return isinstance(value, str) or len(value) == 0  # type: ignore[arg-type]
    return value is None


def keep_order(items: Iterable[_T]) -> list[_T]:
    """A list of keyed tables or structs that is written in this order, not sorted by key."""
    return UnsortedList(items)


def has_unknown_fields(table: object) -> bool:
    """Whether this table was read from data that has fields which its schema lacks."""
    return isinstance(table, UnknownFields)


def with_unknown_fields(cls: type[_T]) -> type[_T]:
    """The marker subclass of a table class."""
    if issubclass(cls, UnknownFields):
        return cls
    if "__marked__" not in vars(cls):
        body = {
            "__slots__": (),
            "__module__": cls.__module__,
            "__qualname__": f"{cls.__qualname__}WithUnknownFields",
            "__eq__": equal,
            "__stands_for__": cls,
        }
        cls.__marked__ = type(cls.__name__, (UnknownFields, cls), body)  # type: ignore[attr-defined]
    return cls.__marked__  # type: ignore[attr-defined, no-any-return]


def unmarked(cls: type) -> Any:
    """The mirror's own class for a marker or view class."""
    return getattr(cls, "__stands_for__", cls)


def _blank_with_unknown_fields(cls: type) -> Any:
    return object.__new__(with_unknown_fields(cls))


def equal(left: Any, right: Any) -> Any:
    """`==` for tables that are marked or that hold numpy arrays."""
    cls = unmarked(type(left))
    if cls is not unmarked(type(right)):
        return NotImplemented
    return all(_same(getattr(left, name), getattr(right, name)) for name in cls.__dataclass_fields__)


def _same(left: Any, right: Any) -> bool:
    if getattr(left, "ndim", 0) or getattr(right, "ndim", 0):
        import numpy

        return bool(numpy.array_equal(left, right, equal_nan=True))
    return left is right or bool(left == right)
