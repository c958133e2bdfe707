"""Values that remember something about how they were stored, so that writing them back loses nothing.

Each marker is a subclass of the ordinary type: unlike a hidden attribute, a class survives
`dataclasses.replace`, `copy.deepcopy` and pickle.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar, overload

from pyschema.support.pickling import public_in

_T = TypeVar("_T")

_MOST_REMEMBERED_NUMBERS = 4096
_MOST_REMEMBERED_CLASSES = 256
_COMPARISONS = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")


class Absent:
    """Marks a vector, or a string with a default, that its buffer does not store."""

    __slots__ = ()


@public_in("pyschema.runtime")
class AbsentList(Absent, list[Any]):
    __slots__ = ()


@public_in("pyschema.runtime")
class AbsentBytes(Absent, bytes):
    __slots__ = ()


@public_in("pyschema.pickles")
class AbsentStr(Absent, str):
    __slots__ = ()


@public_in("pyschema.pickles")
class NonUtf8Str(str):
    """A string whose bytes are not UTF-8. Each stray byte is a lone surrogate, as in `os.fsdecode`."""

    __slots__ = ()


@public_in("pyschema.pickles")
class UnsortedList(list[Any]):
    """A vector of keyed tables or structs that is written in the order that it has."""

    __slots__ = ()

    def copy(self) -> list[Any]:
        return UnsortedList(self)

    def __add__(self, other: list[Any]) -> list[Any]:
        return UnsortedList(super().__add__(other))

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return UnsortedList(part) if isinstance(index, slice) else part


@dataclass(frozen=True, slots=True)
class _Tag:
    tag: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "tag", operator.index(self.tag))


@public_in("pyschema")
class UnknownMember(_Tag):
    """The value of a union whose tag this schema does not list. It cannot be written."""

    __slots__ = ()


@public_in("pyschema")
class TagOnly(_Tag):
    """The value of a union that has a tag but no content, which the format allows."""

    __slots__ = ()


class Incomplete:
    """Marks a table that lacks something of what it was read from, so that writing it would lose data."""

    __slots__ = ()
    __unknown_fields__: bool
    """Whether it had fields which its schema does not list."""
    __trailing_bytes__: int
    """How many bytes followed the buffer of which it was the root; negative if that is in doubt."""

    def __init_subclass__(cls) -> None:
        """Hides the hook of the table's own class, which might register a marker in that class's place."""

    def __reduce__(self) -> tuple[Any, ...]:
        blank = (unmarked(type(self)), self.__unknown_fields__, self.__trailing_bytes__)
        return marked_blank, blank, _values_of(self)

    def __setstate__(self, state: dict[str, object] | tuple[None, dict[str, object]]) -> None:
        for name, value in (state[1] if isinstance(state, tuple) else state).items():
            object.__setattr__(self, name, value)


class _IncompleteFirst(type):
    """Looks in `Incomplete` before a table's class, where it cannot be the first of the bases."""

    def mro(cls) -> list[type]:
        if Incomplete in cls.__bases__:
            return [cls, Incomplete, *cls.__bases__[0].__mro__]
        return super().mro()


@overload
def absent() -> list[Any]: ...
@overload
def absent(kind: type[bytes], /) -> bytes: ...
def absent(kind: type = list, /) -> object:
    """Make an empty vector that is left out of the buffer while it is empty. Pass `bytes` for bytes."""
    return AbsentBytes() if kind is bytes else AbsentList()


def is_absent(value: object) -> bool:
    """Tell whether the value of a string, vector, table or union field is not stored in its buffer."""
    if isinstance(value, Absent):
        return isinstance(value, str) or len(value) == 0  # type: ignore[arg-type]
    return value is None


def keep_order(items: Iterable[_T]) -> list[_T]:
    """Return a list of keyed tables or structs that is written in this order, not sorted by key."""
    return UnsortedList(items)


def marked_class(cls: type, *, unknown_fields: bool = False, trailing_bytes: int = 0) -> type:
    """Return the subclass of a table class that has these marks, besides those that `cls` has."""
    if issubclass(cls, Incomplete):
        unknown_fields = unknown_fields or cls.__unknown_fields__
        trailing_bytes = trailing_bytes or cls.__trailing_bytes__
    plain, marks = unmarked(cls), (unknown_fields, trailing_bytes)
    known: dict[tuple[bool, int], type] = _own_cache(plain, "__marked__")
    if found := known.get(marks):
        return found
    if len(known) > _MOST_REMEMBERED_CLASSES:
        known.clear()
    suffix = ("WithUnknownFields" if unknown_fields else "") + ("WithTrailingBytes" if trailing_bytes else "")
    body = {
        "__slots__": (),
        "__module__": plain.__module__,
        "__qualname__": plain.__qualname__ + suffix,
        "__hash__": plain.__hash__,
        "__stands_for__": plain,
        "__unknown_fields__": unknown_fields,
        "__trailing_bytes__": trailing_bytes,
    }
    for name in _COMPARISONS:
        own = getattr(plain, name)
        # The comparisons of `object` and of our base classes pay no heed to marks.
        is_ours = getattr(own, "__module__", "") == "pyschema.runtime.mirror.base"
        if own is not getattr(object, name) and not is_ours:
            body[name] = _ignoring_marks(getattr(operator, name))
    if not plain.__dictoffset__:
        return known.setdefault(marks, type(plain.__name__, (Incomplete, plain), body))
    # An instance with a `__dict__` can only change to a class whose first base has one too.
    metaclass = type("Marker", (_IncompleteFirst, type(plain)), {})
    return known.setdefault(marks, metaclass(plain.__name__, (plain, Incomplete), body))


def _ignoring_marks(compare: Callable[[Any, Any], Any]) -> Callable[[object, object], Any]:
    """Wrap a class's comparison to run on unmarked copies, since it may ask for the exact class."""
    return lambda left, right: compare(_without_marks(left), _without_marks(right))


def _without_marks(value: object) -> object:
    if not isinstance(value, Incomplete):
        return value
    copy = object.__new__(unmarked(type(value)))
    Incomplete.__setstate__(copy, _values_of(value))
    return copy


def _values_of(table: Any) -> dict[str, object]:
    names = [field.name for field in fields(table)] if is_dataclass(table) else []
    return {**getattr(table, "__dict__", {}), **{name: getattr(table, name) for name in names}}


def mark(table: object, *, unknown_fields: bool = False, trailing_bytes: int = 0) -> None:
    cls = marked_class(type(table), unknown_fields=unknown_fields, trailing_bytes=trailing_bytes)
    object.__setattr__(table, "__class__", cls)


def unmarked(cls: type) -> Any:
    """Return the mirror's own class for a marker or view class."""
    return vars(cls).get("__stands_for__", cls)


@public_in("pyschema.pickles")
def marked_blank(cls: type, unknown_fields: bool = True, trailing_bytes: int = 0) -> object:
    """Return a table without values that has these marks, for pickle to fill."""
    return object.__new__(marked_class(cls, unknown_fields=unknown_fields, trailing_bytes=trailing_bytes))


@public_in("pyschema.pickles")
def non_utf8_member(cls: type, text: str) -> object:
    """Put a string that is not UTF-8 into a subclass of the class of a union's string member."""
    known = _own_cache(cls, "__marked__")
    if not known:
        body = {"__slots__": (), "__reduce__": lambda self: (non_utf8_member, (cls, str(self)))}
        known.setdefault(NonUtf8Str, type(cls.__name__, (cls, NonUtf8Str), body))
    return known[NonUtf8Str](text)


@public_in("pyschema.pickles")
def enum_member(cls: Any, number: int) -> object:
    """Return the member of an enum that has this number. One that the schema does not list is made up."""
    member = cls._value2member_map_.get(number)
    known = _own_cache(cls, "__unlisted__")
    if member is not None or (member := known.get(number)) is not None:
        return member
    if issubclass(cls, enum.Flag) and number >= 0:
        member = cls(number)
    else:
        member = int.__new__(cls, number)
        member._name_, member._value_ = f"UNKNOWN_{number}", number
        member.__reduce_ex__ = lambda protocol: (enum_member, (cls, number))
    if len(known) < _MOST_REMEMBERED_NUMBERS:
        return known.setdefault(number, member)
    cls._value2member_map_.pop(number, None)  # A Flag would keep it there for good.
    return member


def _own_cache(cls: type, name: str) -> dict[Any, Any]:
    """Return a dict on a class, which its subclasses do not share."""
    if name not in vars(cls):
        setattr(cls, name, {})
    return vars(cls)[name]  # type: ignore[no-any-return]
