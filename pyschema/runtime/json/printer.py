"""The printer writes text like that of `json.dumps`, except that numbers fill their lines."""

from __future__ import annotations

from collections.abc import Callable
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import TYPE_CHECKING, Any, Final, cast, final

from librt.strings import BytesWriter

from pyschema.errors import EncodeError
from pyschema.runtime.json.plain import HAS_ORJSON
from pyschema.runtime.json.tokens import SMALL, write_as_ascii, write_integer, wrote_decimal, wrote_short_text
from pyschema.runtime.plan import faults
from pyschema.support.lazy import import_lazily

if TYPE_CHECKING:
    import orjson
    from mypy_extensions import i64

import_lazily(globals(), orjson="orjson")

PRINTED: Final = object()
"""This stands for a value whose text the printer has already."""

_ROW: Final = 100
"""A line has at most this many characters of numbers."""
_PIECE: Final = 1 << 16


@final
class Printer:
    """It hands the text piece by piece to `write`, if that is set. `bytes` print as a list of numbers."""

    def __init__(self, indent: Any, separators: Any, sort_keys: bool, ensure_ascii: bool) -> None:
        between_items, after_key = (b",", b":") if indent is None else (b", ", b": ")
        if separators:
            if [isinstance(separator, str) for separator in separators] != [True, True]:
                raise TypeError("separators must be two strings")
            between_items, after_key = separators[0].encode(), separators[1].encode()
        self.out: Final = BytesWriter()
        self.write: Callable[[bytes], object] | None = None
        self.late: Final[list[tuple[int, bytes]]] = []
        """What belongs at earlier positions of `out`, but was known only later."""
        self.sort_keys = sort_keys
        self.ensure_ascii = ensure_ascii
        self.step: Final = b"" if indent is None else _step_of(indent)
        self.within_line: Final[bytes] = between_items
        self.comma: Final = self.within_line if indent is None else self.within_line.rstrip()
        self.after_key: Final[bytes] = after_key
        self.line_starts: Final = [b"" if indent is None else b"\n"]
        self.is_compact: Final = indent is None and self.comma == b"," and self.after_key == b":"
        self.dumps: Final = orjson.dumps if self.is_compact and HAS_ORJSON else None

    def print(self, data: object) -> bytes:
        """Return the text that has not been handed to `write`."""
        try:
            self.value(data, 0)
        except RecursionError:
            raise EncodeError(faults.RECURSION) from None
        return self.out.getvalue()

    def entry(self, key: str, value: object) -> None:
        """Print a comma, a key and its value, as a part of a compact object."""
        self.out.append(ord(","))
        self._text(key)
        self.out.append(ord(":"))
        self.value(value, 0)

    def first_entry(self, start: i64, key: str, text: str) -> None:
        """Have `finished` put an entry first in the compact object that was printed from `start` on."""
        comma = "," if len(self.out) > start else ""
        self.late.append((start + 1, f'"{key}":{encode_basestring_ascii(text)}{comma}'.encode()))

    def finished(self) -> bytes:
        text = self.out.getvalue()
        if not self.late:
            return text
        pieces: list[bytes] = []
        end = 0
        for position, entry in sorted(self.late):
            pieces += (text[end:position], entry)
            end = position
        return b"".join([*pieces, text[end:]])

    def value(self, value: object, level: i64) -> None:
        if isinstance(value, str):
            self._text(value)
        elif isinstance(value, float):
            self.real(value)
        elif isinstance(value, bool):
            self.out.write(b"true" if value else b"false")
        elif isinstance(value, int) and -SMALL < (number := value) < SMALL:
            write_integer(self.out, number)
        elif not isinstance(value, (dict, list, bytes)):
            self.out.write(b"null" if value is None else repr(value).encode())
        elif level == 0 and self.write is None and self.took(value):
            return
        elif isinstance(value, dict):
            self._object(value, level)
        else:
            self._list(value, level)

    def real(self, value: object) -> None:
        if not wrote_decimal(self.out, cast(float, value)):
            text: bytes = repr(value).encode() if self.dumps is None else self.dumps(value)
            self.out.write(text)

    def took(self, data: object) -> bool:
        """Print a whole value through orjson, and return whether it could."""
        if self.dumps is None:
            return False
        try:
            text = self.dumps(data, list, orjson.OPT_SORT_KEYS if self.sort_keys else 0)
        except TypeError:  # It refuses surrogates, and more than 255 levels.
            return False
        if self.ensure_ascii and (0x7F in text or not text.isascii()):
            write_as_ascii(self.out, text)
        else:
            self.out.write(text)
        return True

    def _text(self, text: str) -> None:
        if not wrote_short_text(self.out, text, self.ensure_ascii) and not self.took(text):
            quoted = encode_basestring_ascii(text) if self.ensure_ascii else encode_basestring(text)
            self.out.write(quoted.encode("utf-8", "backslashreplace"))

    def _new_line(self, level: i64, has_comma: bool) -> None:
        if has_comma:
            self.out.write(self.comma)
        if len(self.out) >= _PIECE and self.write is not None:
            self.write(self.out.getvalue())
            self.out.truncate(0)
        while level >= len(self.line_starts):
            self.line_starts.append(self.line_starts[-1] + self.step)
        self.out.write(self.line_starts[level])

    def _object(self, data: dict[str, object], level: i64) -> None:
        self.out.append(ord("{"))
        has_comma = False
        for key, item in ({key: data[key] for key in sorted(data)} if self.sort_keys else data).items():
            self._new_line(level + 1, has_comma)
            has_comma = True
            self._text(key)
            self.out.write(self.after_key)
            self.value(item, level + 1)
        if data:
            self._new_line(level, False)
        self.out.append(ord("}"))

    def _list(self, items: list[object] | bytes, level: i64) -> None:
        count: i64 = len(items)
        self.out.append(ord("["))
        fills_lines = isinstance(items, bytes) or _has_only_numbers(items)
        start: i64 = len(self.out)
        if not (fills_lines and count * 2 < _ROW and self._fill(items, 0, _ROW - 2, level) == count):
            self.out.truncate(start)
            index: i64 = 0
            while index < count:
                self._new_line(level + 1, index > 0)
                index = self._fill(items, index, _ROW + 1 if fills_lines else -1, level)
            self._new_line(level, False)
        self.out.append(ord("]"))

    def _fill(self, items: list[object] | bytes, first: i64, room: i64, level: i64) -> i64:
        """Print one element, and the next ones for as long as they fit. Returns the index after them."""
        end: i64 = len(self.out) + room
        count: i64 = len(items)
        for index in range(first, count if room > 0 else first + 1):
            before: i64 = len(self.out)
            if index > first:
                self.out.write(self.within_line)
            if isinstance(items, bytes):
                write_integer(self.out, items[index])
            else:
                self.value(items[index], level + 1)
            if index > first and len(self.out) > end:
                self.out.truncate(before)
                return index
        return count if room > 0 else first + 1


def _step_of(indent: Any) -> bytes:
    return (indent if isinstance(indent, str) else " " * indent).encode()


def enclose(out: BytesWriter, start: i64, opener: int, closer: int) -> object:
    """Put brackets round the parts from `start` on. Each followed a comma, of which the first goes."""
    if len(out) == start:
        out.append(opener)
    out[start] = opener
    out.append(closer)
    return PRINTED


def _has_only_numbers(items: list[object]) -> bool:
    """Tell whether a list has only numbers, bools and short words such as "inf"."""
    for item in items:
        is_text = isinstance(item, str) and (len(item) > 4 or "," in item)
        if is_text or isinstance(item, (dict, list, bytes)):
            return False
    return True
