"""Plain, compact JSON through orjson. Each function gives None where the parser or the printer must do it."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING, Final

from librt.strings import BytesWriter, read_i16_le, read_u64_le, write_i16_le, write_u64_le

from pyschema.support.lazy import import_lazily

if TYPE_CHECKING:
    import orjson
    from mypy_extensions import i64, u64

import_lazily(globals(), orjson="orjson")

_HAS_ORJSON: Final = find_spec("orjson") is not None
"""It has no build for free-threaded Python."""
_HEX_PAIRS: Final = bytes(range(256)).hex().encode()


def loads(text: bytes) -> object:
    """Unlike the parser, this takes repeated keys, reads `-0` as 0, and makes floats of huge integers."""
    try:
        return orjson.loads(text) if _HAS_ORJSON else None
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


def dumps(data: object, sort_keys: bool, ensure_ascii: bool) -> bytes | None:
    try:
        text = orjson.dumps(data, list, orjson.OPT_SORT_KEYS if sort_keys else 0) if _HAS_ORJSON else None
    except TypeError:  # It stops at 255 levels, and at strings that are not UTF-8.
        return None
    return _as_ascii(text) if text and ensure_ascii and (0x7F in text or not text.isascii()) else text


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
                _escape(out, 0xD7C0 + (code >> 10))
            _escape(out, 0xDC00 | code & 0x3FF if code > 0xFFFF else code)
        elif index + 8 <= size and _below(eight := read_u64_le(text, index), 0x7F) == 0x0101010101010101:
            write_u64_le(out, eight)
            more = 7
        else:
            out.append(int(code))
        index += 1 + more
    return out.getvalue()


def _escape(out: BytesWriter, code: i64) -> None:
    write_i16_le(out, ord("\\") | ord("u") << 8)
    write_i16_le(out, read_i16_le(_HEX_PAIRS, 2 * (code >> 8)))
    write_i16_le(out, read_i16_le(_HEX_PAIRS, 2 * (code & 0xFF)))
