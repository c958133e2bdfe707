"""The writer of FlexBuffers sorts keys and stores equal texts once, so equal values give equal bytes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final, final

from librt.strings import BytesWriter, read_f32_le, write_f32_le, write_f64_le, write_i64_le

from pyschema.errors import EncodeError
from pyschema.runtime.flex.reader import BLOB, BOOL, FLOAT, INT, KEY, MAP, NULL, STRING, UINT, VECTOR
from pyschema.runtime.plan.faults import wrong_type
from pyschema.runtime.plan.kind import pad

if TYPE_CHECKING:
    from mypy_extensions import i64


@final
class _Item:
    """This is a number that awaits its place in a vector, or the position of something already written."""

    def __init__(self, kind: i64, width: i64, bits: i64, real: float = 0.0) -> None:
        self.kind = kind
        self.width = width
        self.bits = bits
        self.real = real
        self.is_inline = kind <= FLOAT or kind == BOOL


def _width(unsigned: i64) -> i64:
    return 1 if unsigned < 1 << 8 else 2 if unsigned < 1 << 16 else 4 if unsigned < 1 << 32 else 8


def _integer(number: int) -> _Item:
    if -(1 << 31) <= number < 1 << 31:
        return _Item(INT, _width(2 * max(number, ~number)), number)
    if not -(1 << 63) <= number < 1 << 64:
        raise EncodeError("the integer does not fit 64 bits")
    return _Item(UINT, 8, number - (1 << 64)) if number >= 1 << 63 else _Item(INT, 8, number)


@final
class Writer:
    def __init__(self, depth: i64) -> None:
        self.depth = depth
        self.out: Final = BytesWriter()
        self.keys: Final[dict[str, _Item]] = {}
        self.strings: Final[dict[str, _Item]] = {}

    def root(self, value: object) -> bytes:
        self.out.append(self.run([self.value(value, self.depth)], 1))
        return self.out.getvalue()

    def value(self, value: Any, depth: i64) -> _Item:
        if value is None or isinstance(value, bool):
            return _Item(NULL if value is None else BOOL, 1, int(value is True))
        if isinstance(value, int):
            return _integer(value)
        if isinstance(value, float):
            single = BytesWriter()
            write_f32_le(single, value)
            return _Item(FLOAT, 4 if read_f32_le(single.getvalue(), 0) == value else 8, 0, value)
        if depth < 1:
            raise EncodeError(f"the value nests more than {self.depth} deep, or contains itself")
        if isinstance(value, str):
            return self.text(value, STRING)
        if isinstance(value, (list, tuple)):
            return self.vector(self.elements(value, depth), VECTOR, [])
        if isinstance(value, (dict, Mapping)):
            return self.map(value, depth)
        if isinstance(value, (bytes, bytearray, memoryview)):
            return self.sized(bytes(value), BLOB)
        if not hasattr(value, "tolist") or hasattr(plain := value.tolist(), "tolist"):
            raise wrong_type("a JSON value, bytes or an array", value)
        if not isinstance(plain, list):
            return self.value(plain, depth)
        items = self.elements(plain, depth)
        is_typed = len({item.kind for item in items}) == 1 and items[0].is_inline
        return self.vector(items, VECTOR + items[0].kind if is_typed else VECTOR, [])

    def text(self, text: str, kind: i64) -> _Item:
        written = self.keys if kind == KEY else self.strings
        item = written.get(text)
        if item is None:
            if kind == KEY and "\0" in text:
                raise EncodeError("a key of a FlexBuffer cannot hold a NUL")
            try:
                item = written[text] = self.sized(text.encode(), kind)
            except UnicodeEncodeError as error:
                raise EncodeError(f"character {error.start} is a lone surrogate") from None
            self.out.append(0)
        return item

    def sized(self, data: bytes, kind: i64) -> _Item:
        width: i64 = 1 if kind == KEY else _width(len(data))
        if kind != KEY:
            pad(self.out, -len(self.out) & width - 1)
            self.put(len(data), width)
        self.out.write(data)
        return _Item(kind, width, len(self.out) - len(data))

    def elements(self, values: Any, depth: i64) -> list[_Item]:
        items: list[_Item] = []
        try:
            for value in values:
                items.append(self.value(value, depth - 1))
        except EncodeError as error:
            raise error.inside(len(items)) from None
        return items

    def map(self, entries: Any, depth: i64) -> _Item:
        names = list(entries)
        for name in names:
            if not isinstance(name, str):
                raise wrong_type("a str as a key", name)
        names.sort()
        keys: list[_Item] = []
        items: list[_Item] = []
        for name in names:
            keys.append(self.text(name, KEY))
            try:
                items.append(self.value(entries[name], depth - 1))
            except EncodeError as error:
                raise error.inside(name) from None
        key_vector = self.vector(keys, VECTOR + KEY, [])
        return self.vector(items, MAP, [key_vector, _Item(UINT, 1, key_vector.width)])

    def vector(self, items: list[_Item], kind: i64, head: list[_Item]) -> _Item:
        """Write `head`, the length and the items, and then their types unless `kind` implies them."""
        head.append(_Item(UINT, _width(len(items)), len(items)))
        width = self.run(head + items, len(items) if kind <= VECTOR else 0)
        return _Item(kind, width, len(self.out) - len(items) * (width + int(kind <= VECTOR)))

    def run(self, items: list[_Item], typed: i64) -> i64:
        """Write items at the least width that holds each, and the types of the last `typed` of them."""
        out = self.out
        width: i64 = 1
        index: i64 = 0
        while index < len(items):
            item, place = items[index], (len(out) + width - 1 & -width) + index * width
            index += 1
            needed = item.width if item.is_inline else _width(place - item.bits)
            if needed > width:  # Wider elements lie further from what they lead to, so all are tried again.
                width, index = needed, 0
        pad(out, -len(out) & width - 1)
        for item in items:
            if item.kind != FLOAT:
                self.put(item.bits if item.is_inline else len(out) - item.bits, width)
            elif width == 4:
                write_f32_le(out, item.real)
            else:
                write_f64_le(out, item.real)
        for index in range(len(items) - typed, len(items)):
            item = items[index]
            out.append(item.kind << 2 | min((width if item.is_inline else item.width) >> 1, 3))
        return width

    def put(self, bits: i64, width: i64) -> None:
        write_i64_le(self.out, bits)
        self.out.truncate(len(self.out) - 8 + width)
