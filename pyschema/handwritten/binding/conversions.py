"""A conversion goes between the form in which the codecs hold a value and the one that is annotated."""

from __future__ import annotations

import array
import enum
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from pyschema.errors import EncodeError
from pyschema.runtime.mirror.markers import Absent, AbsentBytes, AbsentList, UnsortedList, is_absent
from pyschema.runtime.plan.numbers import Enumeration, Number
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


def each_element(element: Conversion) -> Conversion:
    def convert(function: Callable[[Any], Any], items: Any) -> Any:
        if not isinstance(items, list | tuple) or not items:
            return items
        return [None if item is None else function(item) for item in items]

    return Conversion(
        lambda items: convert(element.to_codec, items), lambda items: convert(element.from_codec, items)
    )


def chained(inner: Conversion | None, outer: Conversion | None) -> Conversion | None:
    """Apply both conversions, of which `inner` is the nearer to the codec."""
    if inner is None or outer is None:
        return inner or outer
    return Conversion(
        lambda value: inner.to_codec(outer.to_codec(value)),
        lambda value: outer.from_codec(inner.from_codec(value)),
    )


def _as_tuple(items: list[Any]) -> tuple[Any, ...]:
    if isinstance(items, UnsortedList):
        return UnsortedTuple(items)
    return AbsentTuple() if is_absent(items) else tuple(items)


TUPLE = Conversion(lambda items: UnsortedList(items) if type(items) is UnsortedTuple else items, _as_tuple)
BYTEARRAY = Conversion(unchanged, lambda data: AbsentBytearray() if is_absent(data) else bytearray(data))


def bytes_of_list(code: str) -> Conversion:
    """Convert to `bytes` where the codec has a list: signed bytes, and the fixed arrays of structs."""

    def as_numbers(data: Any) -> Any:
        if not isinstance(data, bytes | bytearray | memoryview):
            return data
        return AbsentList() if is_absent(data) else array.array(code, bytes(data)).tolist()

    return Conversion(
        as_numbers, lambda items: AbsentBytes() if is_absent(items) else array.array(code, items).tobytes()
    )


def numpy_array_of_list(element: Number) -> Conversion:
    """Convert to numpy where the codec has a list: the fixed arrays of structs, and enums."""

    def as_array(items: list[Any]) -> Any:
        import numpy

        dtype = element.scalar.value
        return arrays.AbsentArray(0, dtype) if is_absent(items) else numpy.array(items, dtype)

    return Conversion(unchanged, as_array)


def array_of_list(element: Number) -> Conversion:
    """Convert to the standard library's `array.array`, which has no type for bools."""
    code = element.code.replace("?", "B")
    return Conversion(
        unchanged, lambda items: AbsentStandardArray(code) if is_absent(items) else array.array(code, items)
    )
