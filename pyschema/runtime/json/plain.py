"""Plain, compact JSON through orjson. What it cannot do is left to the parser and the printer."""

from __future__ import annotations

import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Final, cast

from librt.strings import BytesWriter, read_u64_le, write_i16_le, write_i32_le, write_u64_le

from pyschema.runtime.binary.buffer import SHARED_FROM
from pyschema.runtime.json import floats
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Integer, Real
from pyschema.runtime.plan.text import Text
from pyschema.support.lazy import import_lazily

if TYPE_CHECKING:
    import orjson
    from mypy_extensions import i64, u64

import_lazily(globals(), orjson="orjson")

HAS_ORJSON: Final = find_spec("orjson") is not None
"""It has no build for free-threaded Python."""


def is_text(value: object, meets_orjson: bool) -> bool:
    """Whether a value is exactly a str, and known to have no surrogates. orjson finds those by itself."""
    is_exact = type(value) is str
    return is_exact and (meets_orjson or cast(str, value).isascii() or cast(str, value).isprintable())


def needs_no_work(element: Kind, items: list[object], meets_orjson: bool) -> bool:
    """Whether a vector's elements are the same in JSON as in a mirror, and need no further check."""
    if isinstance(element, Text):
        return all(is_text(item, meets_orjson) and len(cast(str, item)) < SHARED_FROM for item in items)
    if isinstance(element, Real):
        return element.size == 8 and all(floats.is_plain(item, math.inf) for item in items)
    return isinstance(element, Integer) and element.holds_all(items)


def loads(text: bytes) -> object:
    """Unlike the parser, this takes repeated keys, reads `-0` as 0, and makes floats of huge integers."""
    try:
        return orjson.loads(text) if HAS_ORJSON else None
    except ValueError:
        return None


def has_only(key_count: i64, text: bytes) -> bool:
    """Whether a text that has so many keys can have no more. Each key's colon follows a quote or a space."""
    colons: i64 = 0
    index: i64 = 1
    while index + 8 <= len(text):
        is_colon = _below(read_u64_le(text, index) ^ 0x3A3A3A3A3A3A3A3A, 1)
        colons += int((is_colon & _below(read_u64_le(text, index - 1), 0x23)) % 255)
        index += 8
    colons += text.count(b":", index)
    # A quote after just one backslash lies inside a string.
    return colons == key_count or colons - text.count(b'\\":') + text.count(b'\\\\":') == key_count


def _below(eight: u64, limit: u64) -> u64:
    """Eight bytes, each 1 where the given byte is below `limit`, and else 0."""
    tops = (eight & 0x7F7F7F7F7F7F7F7F) + (128 - limit) * 0x0101010101010101 | eight
    return tops >> 7 & 0x0101010101010101 ^ 0x0101010101010101


def dumps(data: object, sort_keys: bool, ensure_ascii: bool) -> bytes:
    """Raises `TypeError` beyond 255 levels, and for strings that are not UTF-8."""
    text = orjson.dumps(data, list, orjson.OPT_SORT_KEYS if sort_keys else 0)
    return _as_ascii(text) if ensure_ascii and (0x7F in text or not text.isascii()) else text


def bare_dumps() -> Callable[[object], bytes]:
    """orjson's own function, for a caller that prints many floats one by one."""
    return orjson.dumps


def _as_ascii(text: bytes) -> bytes:
    """UTF-8 with an escape for each character from DEL on."""
    out = BytesWriter()
    size: i64 = len(text)
    index: i64 = 0
    while index < size:
        code: i64 = text[index]
        more: i64 = 0 if code < 0x80 else 1 if code < 0xE0 else 2 if code < 0xF0 else 3
        if code >= 0x7F:
            code &= 0x7F >> more
            for position in range(index + 1, index + 1 + more):
                code = code << 6 | text[position] & 0x3F
            if code > 0xFFFF:
                write_escape(out, 0xD7C0 + (code >> 10))
            write_escape(out, 0xDC00 | code & 0x3FF if code > 0xFFFF else code)
        elif index + 8 <= size and _below(eight := read_u64_le(text, index), 0x7F) == 0x0101010101010101:
            write_u64_le(out, eight)
            more = 7
        else:
            out.append(int(code))
        index += 1 + more
    return out.getvalue()


def write_escape(out: BytesWriter, code: i64) -> None:
    """Write `\\u` and four hexadecimal digits. Each gets a byte, and those from 10 on become letters."""
    digits = code >> 12 | code & 0xF00 | (code & 0xF0) << 12 | (code & 0xF) << 24
    write_i16_le(out, 0x755C)
    write_i32_le(out, int(digits + 0x30303030 + (digits + 0x06060606 >> 4 & 0x01010101) * 39))
