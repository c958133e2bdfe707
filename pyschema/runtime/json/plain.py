"""These functions tell which JSON is plain enough for orjson. The parser and the printer do the rest."""

from __future__ import annotations

import math
from importlib.util import find_spec
from typing import TYPE_CHECKING, Final, cast

from librt.strings import read_u64_le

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
"""orjson has no build for free-threaded Python."""
EVERY_BYTE: Final = 0x0101010101010101


def is_text(value: object, meets_orjson: bool) -> bool:
    """Tell whether a value is exactly a str, and has no surrogates. orjson finds those by itself."""
    is_exact = type(value) is str
    return is_exact and (meets_orjson or cast(str, value).isascii() or _is_unicode(cast(str, value)))


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def needs_no_work(element: Kind, items: list[object], meets_orjson: bool) -> bool:
    """Tell whether a vector's elements are the same in JSON as in a mirror, and need no further check."""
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
    """Tell whether a text can have no more than so many keys. A key's colon follows a quote or a space."""
    colons: i64 = 0
    index: i64 = 1
    while index + 8 <= len(text):
        is_colon = bytes_below(read_u64_le(text, index) ^ 0x3A3A3A3A3A3A3A3A, 1)
        colons += int((is_colon & bytes_below(read_u64_le(text, index - 1), 0x23)) % 255)
        index += 8
    colons += text.count(b":", index)
    # A quote after just one backslash lies inside a string.
    return colons == key_count or colons - text.count(b'\\":') + text.count(b'\\\\":') == key_count


def bytes_below(eight: u64, limit: u64) -> u64:
    """Return eight bytes, each 1 where the given byte is below `limit`, and else 0."""
    tops = (eight & 0x7F7F7F7F7F7F7F7F) + (128 - limit) * EVERY_BYTE | eight
    return tops >> 7 & EVERY_BYTE ^ EVERY_BYTE
