"""A conversion goes between the form in which the codecs hold a value and the one that is annotated."""

from __future__ import annotations

import array
import enum
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from pyschema.errors import EncodeError
from pyschema.runtime.mirror.markers import Absent, AbsentBytes, UnsortedList, is_absent
from pyschema.runtime.plan.numbers import Enumeration, Number
from pyschema.runtime.plan.vectors import ArrayVector, BytesVector, FixedArray, Vector
from pyschema.support.lazy import import_lazily
from pyschema.support.pickling import public_in

if TYPE_CHECKING:
    from pyschema.runtime.plan import arrays

import_lazily(globals(), arrays="pyschema.runtime.plan.arrays")


class Conversion(NamedTuple):
    """Neither function is given None. What `to_codec` does not know, it leaves for the codec to refuse."""

    to_codec: Callable[[Any], Any]
    from_codec: Callable[[Any], Any]


@public_in("pyschema.pickles")
class AbsentTuple(Absent, tuple[Any, ...]):
    __slots__ = ()


@public_in("pyschema.pickles")
class UnsortedTuple(tuple[Any, ...]):
    """Keyed tables or structs that were stored in another order than that of their keys."""

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return UnsortedTuple(part) if isinstance(index, slice) else part


@public_in("pyschema.pickles")
class AbsentBytearray(Absent, bytearray):
    __slots__ = ()


@public_in("pyschema.pickles")
class AbsentStandardArray(Absent, array.array):  # type: ignore[type-arg]
    __slots__ = ()


def unchanged(value: Any) -> Any:
    return value


def _float_of_text(value: Any) -> Any:
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


FLOAT_OR_TEXT = Conversion(_float_of_text, lambda number: str(number) if math.isinf(number) else number)
"""`Union[float, str]` is how classes that went through JSON hold "inf" and "-inf"."""


def subclass(cls: type) -> Conversion:
    """Convert to a class that derives from `int`, `float` or `str`."""
    return Conversion(unchanged, lambda value: value if is_absent(value) else cls(value))


def enum_members(kind: Enumeration, members: Mapping[int, object], takes_names: bool) -> Conversion:
    """Convert to members that are not ints. A number that has no member stays a number."""
    numbers: dict[object, int] = {member: number for number, member in members.items()}
    if takes_names:
        numbers.update(kind.numbers.items())

    def number_of(value: Any) -> Any:
        if not isinstance(value, enum.Enum | str) or isinstance(value, int):
            return value
        if value not in numbers:
            raise EncodeError(f"{value!r} is no member of the schema's {kind.declaration.name}")
        return numbers[value]

    return Conversion(number_of, lambda number: members.get(number, int(number)))


def flags(cls: Any) -> Conversion:
    """Convert to an `enum.Flag` that is no int. Bits that it lacks make the value a number."""
    known_bits = sum(member.value for member in cls)
    return Conversion(
        lambda value: value.value if isinstance(value, cls) else value,
        lambda number: int(number) if int(number) & ~known_bits else cls(int(number)),
    )


def container(kind: Vector | FixedArray, name: str | None, element: Conversion | None) -> Conversion | None:
    """Convert a vector or array to the container of that name, and each of its elements."""
    outer = _container(kind, name)
    if element is None:
        return outer
    to_codec, from_codec = outer or (unchanged, unchanged)

    def convert(function: Callable[[Any], Any], items: Any) -> Any:
        if not isinstance(items, list | tuple) or not items:
            return items
        return [None if item is None else function(item) for item in items]

    return Conversion(
        lambda items: convert(element.to_codec, to_codec(items)),
        lambda items: from_codec(convert(element.from_codec, items)),
    )


def _container(kind: Vector | FixedArray, name: str | None) -> Conversion | None:
    if name == "tuple":
        return _TUPLE
    if not isinstance(kind.element, Number) or isinstance(kind, ArrayVector):
        return None
    if isinstance(kind, BytesVector):
        return _read_as(bytearray, AbsentBytearray) if name == "bytearray" else None
    code, dtype = kind.element.code.replace("?", "B"), kind.element.scalar.value  # `array` has no bools.
    if name == "bytes":
        return _read_as(lambda items: bytes(array.array(code, items)), AbsentBytes)
    if name == "bytearray":
        return _read_as(lambda items: bytearray(array.array(code, items)), AbsentBytearray)
    if name == "array":
        return _read_as(partial(array.array, code), partial(AbsentStandardArray, code))
    if name == "ndarray":
        import numpy

        return _read_as(partial(numpy.array, dtype=dtype), partial(arrays.AbsentArray, 0, dtype))
    return None


def _read_as(make: Callable[[Any], object], make_absent: Callable[[], object]) -> Conversion:
    """The codecs write every container of numbers as it is, so only reading converts."""
    return Conversion(unchanged, lambda items: make_absent() if is_absent(items) else make(items))


def _tuple(items: list[Any]) -> tuple[Any, ...]:
    if isinstance(items, UnsortedList):
        return UnsortedTuple(items)
    return AbsentTuple() if is_absent(items) else tuple(items)


_TUPLE = Conversion(lambda items: UnsortedList(items) if type(items) is UnsortedTuple else items, _tuple)
