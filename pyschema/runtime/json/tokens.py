"""These functions write one number or string of JSON, sooner than a call of a library would."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from librt.strings import BytesWriter, read_i16_le, read_u64_le, write_i16_le, write_i32_le, write_u64_le

from pyschema.runtime.json.plain import EVERY_BYTE, bytes_below

if TYPE_CHECKING:
    from mypy_extensions import i64

SMALL: Final = 1 << 61
"""`write_integer` takes the numbers that are nearer to 0 than this."""
_LONG_TEXT: Final = 48
"""From this length on, a library escapes a string sooner than our loop does."""
_BACKSLASH_U: Final = 0x755C
_SCALE: Final = 10_000_000_000
_PAIRS: Final = "".join([f"{number:02}" for number in range(100)]).encode()


def write_integer(out: BytesWriter, number: i64) -> None:
    if number < 0:
        out.append(ord("-"))
        number = -number
    if number >= 10_000:
        write_integer(out, number // 10_000)
        write_i16_le(out, read_i16_le(_PAIRS, number % 10_000 // 100 * 2))
    elif number >= 100:
        write_integer(out, number // 100)
    if number >= 10:
        write_i16_le(out, read_i16_le(_PAIRS, number % 100 * 2))
    else:
        out.append(ord("0") + int(number))


def wrote_decimal(out: BytesWriter, value: float) -> bool:
    """Write a double that a decimal of at most 15 digits reads as. No shorter one can, but for its zeros."""
    if not 1e-4 <= abs(value) < 1e5:
        return False
    scaled: i64 = int(abs(value) * _SCALE + 0.5)
    if float(scaled) / _SCALE != abs(value):
        return False
    if value < 0:
        out.append(ord("-"))
    write_integer(out, scaled // _SCALE)
    point: i64 = len(out)
    write_integer(out, scaled % _SCALE + _SCALE)  # The leading 1 keeps the zeros after it.
    out[point] = ord(".")
    end: i64 = len(out)
    while end > point + 2 and out[end - 1] == ord("0"):
        end -= 1
    out.truncate(end)
    return True


def wrote_short_text(out: BytesWriter, text: str, ensure_ascii: bool) -> bool:
    """Write a short string whose characters each stand as they are, or as one `\\u` escape."""
    start: i64 = len(out)
    count: i64 = len(text)
    if count >= _LONG_TEXT:
        return False
    out.append(ord('"'))
    for index in range(count):
        code: i64 = ord(text[index])
        if ord(" ") <= code < 0x7F and code != ord('"') and code != ord("\\"):
            out.append(int(code))
        elif ensure_ascii and 0x7F <= code < 0xD800:
            _write_escape(out, code)
        else:
            out.truncate(start)
            return False
    out.append(ord('"'))
    return True


def write_as_ascii(out: BytesWriter, text: bytes) -> None:
    """Write UTF-8 with an escape for each character from DEL on, which orjson cannot do."""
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
                _write_escape(out, 0xD7C0 + (code >> 10))
            _write_escape(out, 0xDC00 | code & 0x3FF if code > 0xFFFF else code)
        elif index + 8 <= size and bytes_below(eight := read_u64_le(text, index), 0x7F) == EVERY_BYTE:
            write_u64_le(out, eight)
            more = 7
        else:
            out.append(int(code))
        index += 1 + more


def _write_escape(out: BytesWriter, code: i64) -> None:
    """Write `\\u` and four hexadecimal digits. Each gets a byte, and those from 10 on become letters."""
    digits = code >> 12 | code & 0xF00 | (code & 0xF0) << 12 | (code & 0xF) << 24
    write_i16_le(out, _BACKSLASH_U)
    write_i32_le(out, int(digits + 0x30303030 + (digits + 0x06060606 >> 4 & 0x01010101) * 39))
