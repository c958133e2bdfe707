"""Integers, bools, floats and enums: which Python values each takes, and how it is stored."""

from __future__ import annotations

import enum
import math
import operator
import struct
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Final, final

from librt.strings import BytesWriter, write_f32_le, write_f64_le, write_i64_le, write_u16_le, write_u32_le

from pyschema import model
from pyschema.errors import EncodeError
from pyschema.model import Scalar
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.mirror.markers import enum_member
from pyschema.runtime.plan import faults
from pyschema.runtime.plan.kind import Kind
from pyschema.support.wording import folded

if TYPE_CHECKING:
    from mypy_extensions import i64

_SMALL: Final = 1 << 61
"""Compiled code holds integers below this in a register."""
_TWO_TO_THE_64: Final = 1 << 64
_FLOAT32_OVERFLOW: Final = 3.4028235677973366e38
"""From here on, a double rounds to an infinite float32."""
_LISTED_MEMBERS: Final = 256


class Number(Kind):
    def __init__(self, scalar: Scalar) -> None:
        super().__init__(scalar.size, scalar.size, min(8 * scalar.size, 40), True)
        self.scalar: Final = scalar
        self.code: Final[str] = scalar.code

    @abstractmethod
    def is_stored_as(self, value: object, default: object) -> bool:
        """Tell whether a value would be stored just as this default is, so that a table can leave it out."""


@final
class Integer(Number):
    def __init__(self, scalar: Scalar) -> None:
        super().__init__(scalar)
        low, high = scalar.bounds
        self.low: Final = low
        self.high: Final = high
        self.small_low: i64 = max(low, -_SMALL)
        self.small_high: i64 = min(high, _SMALL)
        self.is_signed = low < 0

    def read(self, buffer: Buffer, position: i64) -> int:
        size = self.size
        if size == 4:
            return buffer.int32(position) if self.is_signed else buffer.uint32(position)
        if size == 8:
            wide = buffer.int64(position)
            return int(wide) if wide >= 0 or self.is_signed else int(wide) + _TWO_TO_THE_64
        number = buffer.uint8(position) if size == 1 else buffer.uint16(position)
        return number - (number >> 8 * size - 1 << 8 * size) if self.is_signed else number

    def load(self, buffer: Buffer, position: i64) -> object:
        return self.read(buffer, position)

    def holds(self, number: int) -> bool:
        if -_SMALL < number < _SMALL:
            small: i64 = number
            return self.small_low <= small <= self.small_high
        return self.low <= number <= self.high

    def holds_as_it_is(self, value: object) -> bool:
        """Tell whether a value is a plain int, rather than a bool or an enum's member, and fits."""
        is_plain = type(value) is int
        return is_plain and isinstance(value, int) and self.holds(value)

    def holds_all(self, items: list[object]) -> bool:
        for item in items:
            if not self.holds_as_it_is(item):
                return False
        return True

    def check(self, value: object, expected: str | type) -> int:
        """Return the value as an integer within this type's range."""
        number = value if isinstance(value, int) else _as_index(value, expected)
        if not self.holds(number):
            raise _out_of_range(number, self.scalar)
        return number

    def write(self, out: BytesWriter, number: int) -> None:
        bits: i64 = number - _TWO_TO_THE_64 if number > _SMALL and number >> 63 else number
        size = self.size
        if size == 4:
            write_u32_le(out, int(bits & 0xFFFFFFFF))
        elif size == 8:
            write_i64_le(out, bits)
        elif size == 1:
            out.append(int(bits & 0xFF))
        else:
            write_u16_le(out, int(bits & 0xFFFF))

    def store(self, out: BytesWriter, value: object) -> None:
        self.write(out, self.check(value, "an integer"))

    def is_stored_as(self, value: object, default: object) -> bool:
        assert isinstance(default, int)
        return (value if isinstance(value, int) else _as_index(value, "an integer")) == default


@final
class Boolean(Number):
    def load(self, buffer: Buffer, position: i64) -> object:
        return buffer.uint8(position) != 0

    def check(self, value: object) -> bool:
        """Take a bool, numpy's bool, 0 or 1."""
        if isinstance(value, bool):
            return value
        number = _as_index(value, "a bool")
        if number != 0 and number != 1:
            raise faults.wrong_type("a bool", value)
        return number == 1

    def store(self, out: BytesWriter, value: object) -> None:
        out.append(1 if self.check(value) else 0)

    def is_stored_as(self, value: object, default: object) -> bool:
        return self.check(value) is default


@final
class Real(Number):
    def load(self, buffer: Buffer, position: i64) -> object:
        return buffer.float32(position) if self.size == 4 else buffer.float64(position)

    def check(self, value: object) -> float:
        number = float(value) if isinstance(value, float) else self._convert(value)
        if self.size == 4 and abs(number) >= _FLOAT32_OVERFLOW and not math.isinf(number):
            raise _out_of_range(value, self.scalar)
        return number

    def _convert(self, value: Any) -> float:
        if not isinstance(value, int) and not _is_real(value):
            raise faults.wrong_type("a number", value)
        try:
            number = float(value)
        except OverflowError:
            raise _out_of_range(value, self.scalar) from None
        except (RuntimeError, TypeError, ValueError):
            raise faults.wrong_type("a number", value) from None
        if math.isinf(number) and "inf" not in str(value).lower():  # A Decimal or long double goes further.
            raise _out_of_range(value, self.scalar)
        return number

    def write(self, out: BytesWriter, number: float) -> None:
        if self.size == 4:
            write_f32_le(out, number)
        else:
            write_f64_le(out, number)

    def store(self, out: BytesWriter, value: object) -> None:
        self.write(out, self.check(value))

    def is_stored_as(self, value: object, default: object) -> bool:
        """The bits decide, since -0.0 == 0.0 and NaN != NaN."""
        assert isinstance(default, float)
        number = self.check(value)
        if number == default:
            return math.copysign(1.0, number) == math.copysign(1.0, default)
        is_far_off = abs(number - default) > 1e-6 * abs(default) + 1e-40
        return not is_far_off and struct.pack(self.code, number) == struct.pack(self.code, default)


@final
class Enumeration(Number):
    def __init__(self, cls: type, declaration: model.Enum, members: dict[int, object]) -> None:
        super().__init__(declaration.underlying)
        self.cls: Final = cls
        self.declaration: Final = declaration
        self.integer: Final = Integer(declaration.underlying)
        self.members: Final = members
        """The enum's members, by their numbers."""
        self.listed: Final[list[object]] = [members.get(number) for number in range(_LISTED_MEMBERS)]
        """The members that have small numbers, where an index finds them sooner than a key."""
        self.numbers: Final[dict[str, int]] = {member.name: member.value for member in declaration.members}
        self.numbers_by_folded_name: Final = {folded(name): number for name, number in self.numbers.items()}
        self.names: Final = {member.value: member.name for member in reversed(declaration.members)}

    def member(self, number: int) -> object:
        member = self.listed[number] if 0 <= number < _LISTED_MEMBERS else self.members.get(number)
        return enum_member(self.cls, number) if member is None else member

    def load(self, buffer: Buffer, position: i64) -> object:
        return self.member(self.integer.read(buffer, position))

    def check(self, value: object) -> int:
        """Take a member, or any number of the underlying type, but no member that means something else."""
        if type(value) is not self.cls and type(value) is not int:
            self._check_other_class(value)
        return self.integer.check(value, self.cls)

    def _check_other_class(self, value: object) -> None:
        """Refuse another enum's member that means something else. Two mirrors of one enum may be mixed."""
        if hasattr(type(value), "__wire__") and type(value).__name__ != self.cls.__name__:
            raise faults.wrong_type(self.cls, value)
        if not isinstance(value, enum.Enum) or not isinstance(value, int):
            return
        member: Any
        for member in list(value) if isinstance(value, enum.Flag) else [value]:
            name = folded(member.name)
            number = self.numbers_by_folded_name.get(name, member.value)
            if number != member.value and folded(self.names.get(member.value, "")) != name:
                raise EncodeError(f"{member!r} is {number} in the schema's {self.declaration.name}")

    def store(self, out: BytesWriter, value: object) -> None:
        self.integer.write(out, self.check(value))

    def is_stored_as(self, value: object, default: object) -> bool:
        assert isinstance(default, int)
        return self.check(value) == default


def _as_index(value: Any, expected: str | type) -> int:
    """Return the number of something that is not an int, such as one of numpy's integers or bools."""
    _refuse_masked(value)
    if getattr(getattr(value, "dtype", None), "kind", "") == "b" and not value.ndim:
        return 1 if value else 0
    try:
        return operator.index(value)
    except TypeError:
        raise faults.wrong_type(expected, value) from None


def _is_real(value: Any) -> bool:
    """`float` alone would take text, a duration, an array of one, and the real part of numpy's complex."""
    _refuse_masked(value)
    if getattr(value, "ndim", 0) or getattr(getattr(value, "dtype", None), "kind", "f") in "cmMOSU":
        return False
    return hasattr(value, "__float__") or hasattr(value, "__index__")


def _refuse_masked(value: Any) -> None:
    if getattr(value, "ndim", 1) == 0 and hasattr(value, "mask") and value.mask.any():
        raise faults.masked()


def _out_of_range(number: object, scalar: Scalar) -> EncodeError:
    if isinstance(number, int):
        number = f"an integer of {number.bit_length()} bits" if number.bit_length() > 128 else number + 0
    bounds = f" ({scalar.bounds[0]} to {scalar.bounds[1]})" if scalar.is_integer else ""
    return EncodeError(f"{number!s} is out of range for {scalar}{bounds}")
