"""One walk reads and verifies a FlexBuffer, so all that can be read has been verified.

A `place` is where a value or the offset to it lies. Its type byte has the type above two bits of width.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from librt.strings import read_f32_le, read_f64_le, read_i64_le, read_u16_le, read_u32_le

from pyschema.errors import DecodeError
from pyschema.runtime.binary.buffer import SHARED_FROM, open_buffer
from pyschema.runtime.binary.limits import Limits

if TYPE_CHECKING:
    from mypy_extensions import i64

FIELD_LIMITS: Final = Limits(depth=64)
"""A FlexBuffer in a table's field must pass the C++ verifier, which follows this many levels."""

NULL: Final = 0
INT: Final = 1
UINT: Final = 2
FLOAT: Final = 3
KEY: Final = 4
STRING: Final = 5
MAP: Final = 9
VECTOR: Final = 10
"""A vector whose elements have one type has the sum of this number and that type's."""
BLOB: Final = 25
BOOL: Final = 26
_FIRST_FIXED: Final = 16
"""The types from here to `BLOB` are two, three and four of each of `INT`, `UINT` and `FLOAT`."""
_VALUE_COST: Final = 32


def read(data: bytes, limits: Limits | None) -> object:
    return _Reader(data, limits, True).root()


def verify_flexbuffer(data: bytes) -> None:
    """Check what the C++ verifier checks, in time proportional to the size however much is shared."""
    _Reader(data, FIELD_LIMITS, False).root()


def _fault(what: str, position: i64) -> DecodeError:
    return DecodeError(f"the FlexBuffer {what}", offset=position)


@final
class _Reader:
    def __init__(self, data: bytes, limits: Limits | None, makes_values: bool) -> None:
        self.data: Final = data
        self.budgets: Final = open_buffer(data, limits, False)
        self.makes_values = makes_values
        self.last_nul: i64 = data.rfind(0)
        self.met: Final[dict[int, object]] = {}
        """By position and type byte: keys and long strings or, without values, the verified vectors."""
        self.unverified: i64 = 2 * len(data)
        """How many more elements may be verified. Only vectors that overlap can use this up."""

    def root(self) -> object:
        size: i64 = len(self.data)
        if size < 3:
            raise _fault("is too short to have a root", 0)
        width: i64 = self.data[-1]
        if width not in (1, 2, 4, 8) or width > size - 2:
            raise _fault(f"has a root of {width} bytes", size - 1)
        return self.value(size - 2 - width, width, self.data[-2], self.budgets.depth)

    def bits(self, position: i64, width: i64) -> i64:
        """Read an unsigned number, except that one from 2**63 on is negative."""
        if position < 0:
            raise _fault("has a value that starts before it does", 0)
        if width <= 2:
            return self.data[position] if width == 1 else int(read_u16_le(self.data, position))
        return int(read_u32_le(self.data, position)) if width == 4 else read_i64_le(self.data, position)

    def follow(self, place: i64, width: i64) -> i64:
        offset = self.bits(place, width)
        if not 0 <= offset <= place:
            raise _fault("has an offset that leads outside it", place)
        return place - offset

    def need(self, start: i64, count: i64, width: i64) -> None:
        if not 0 <= count < len(self.data) or count * width > len(self.data) - max(start, 1):
            raise _fault("has a value that runs past its end", start)

    def number(self, kind: i64, position: i64, width: i64) -> object:
        if kind == NULL or not self.makes_values:
            return None
        if kind == FLOAT:
            if width < 4:
                raise _fault(f"has a float of {width} bytes", position)
            return read_f32_le(self.data, position) if width == 4 else read_f64_le(self.data, position)
        bits = self.bits(position, width)
        if kind == INT:
            return bits if width == 8 else bits - (bits >> 8 * width - 1 << 8 * width)
        return bits != 0 if kind == BOOL else bits if bits >= 0 else int(bits) + (1 << 64)

    def value(self, place: i64, place_width: i64, type_byte: i64, depth: i64) -> object:
        kind = type_byte >> 2
        if kind <= FLOAT or kind == BOOL:
            return self.number(kind, place, place_width)
        start, width = self.follow(place, place_width), 1 << (type_byte & 3)
        if start & width - 1:
            raise _fault("has a misaligned value", start)
        if kind == KEY:
            if start > self.last_nul:
                raise _fault("has a key without an end", start)
            return self.text(start, -1, type_byte)
        if STRING < kind < MAP:  # These are the three types of number, behind an offset.
            self.need(start, 1, width)
            return self.number(kind - STRING, start, width)
        if _FIRST_FIXED <= kind < BLOB:
            count, kind = (kind - _FIRST_FIXED) // 3 + 2, (kind - _FIRST_FIXED) % 3 + INT
            self.need(start, count, width)
            return self.elements(start, count, width, kind, [], depth)
        if kind > BLOB and kind != VECTOR + BOOL:
            raise _fault(f"has a value of the unknown type {kind}", place)
        return self.sized(start, width, type_byte, depth)

    def sized(self, start: i64, width: i64, type_byte: i64, depth: i64) -> object:
        """Read a value that its length precedes."""
        if depth < 1:
            raise _fault(f"nests more than {self.budgets.depth} deep", start)
        kind, count = type_byte >> 2, self.bits(start - width, width)
        if kind == STRING or kind == BLOB:
            self.need(start + int(kind == STRING), count, 1)
            return self.text(start, count, type_byte)
        self.need(start, count, width + int(kind <= VECTOR))
        if not self.makes_values and start << 8 | type_byte in self.met:
            return None
        keys: object = []
        if kind == MAP:
            first_key, key_width = self.follow(start - 3 * width, width), self.bits(start - 2 * width, width)
            if key_width not in (1, 2, 4, 8):
                raise _fault(f"has a map whose keys are {key_width} bytes wide", start)
            keys = self.sized(first_key, key_width, VECTOR + KEY << 2 | min(key_width >> 1, 3), depth)
        # A vector of strings does not say how wide their lengths are, so every reader takes them for keys.
        element: i64 = NULL if kind <= VECTOR else KEY if kind == VECTOR + STRING else kind - VECTOR
        names = keys if isinstance(keys, list) else []
        items = self.elements(start, count, width, element, names, depth)
        if not self.makes_values:
            self.met[start << 8 | type_byte] = None
        elif kind == MAP:
            entries = {names[index]: items[index] for index in range(min(len(names), len(items)))}
            if len(entries) != count or len(names) != count:
                raise _fault("has a map that lacks one key for each value", start)
            return entries
        return items

    def elements(
        self, start: i64, count: i64, width: i64, kind: i64, keys: list[str], depth: i64
    ) -> list[object]:
        """Read a vector's elements. If `kind` is `NULL`, their type bytes follow them."""
        items: list[object] = []
        if self.makes_values:
            self.budgets.spend((count + 1) * _VALUE_COST, start)
            self.budgets.tables -= int(kind == NULL)
            if self.budgets.tables < 0:
                raise _fault("expands into more vectors and maps than Limits(tables=...) allows", start)
        elif kind == NULL or kind == KEY:
            self.unverified -= count
            if self.unverified < 0:
                raise _fault("has vectors that overlap or hold themselves", start)
        else:
            return items
        try:
            for index in range(count):
                type_byte = self.data[start + count * width + index] if kind == NULL else kind << 2
                items.append(self.value(start + index * width, width, type_byte, depth - 1))
        except DecodeError as error:
            if self.makes_values:
                error.inside(keys[len(items)] if len(items) < len(keys) else len(items))
            raise
        return items

    def text(self, start: i64, count: i64, type_byte: i64) -> object:
        """Read a string, a blob or, for a negative `count`, a key."""
        if not self.makes_values:
            return None
        is_shared = count < 0 or count >= SHARED_FROM
        made = self.met.get(start << 8 | type_byte) if is_shared else None
        if isinstance(made, (str, bytes)):
            self.budgets.spend(len(made) >> 3, start)
            return made
        data = self.data[start : self.data.find(0, start) if count < 0 else start + count]
        self.budgets.spend(len(data), start)
        try:
            made = data if type_byte >> 2 == BLOB else data.decode()
        except UnicodeDecodeError as error:
            raise _fault("has text that is not valid UTF-8", start + error.start) from None
        if is_shared:
            self.met[start << 8 | type_byte] = made
        return made
