"""Dicts and lists -> text like that of `json.dumps`, except that numbers fill their lines."""

from __future__ import annotations

from collections.abc import Callable
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import TYPE_CHECKING, Any, Final, final

from librt.strings import BytesWriter, read_i16_le, write_i16_le

from pyschema.errors import EncodeError
from pyschema.runtime.plan import faults

if TYPE_CHECKING:
    from mypy_extensions import i64

_ROW: Final = 100
"""The most characters of numbers on one line."""
_PIECE: Final = 1 << 16
SMALL: Final = 1 << 61
_MOST_LABELS: Final = 4096
_PAIRS: Final = "".join([f"{number:02}" for number in range(100)]).encode()


def write_integer(out: BytesWriter, number: i64) -> None:
    if number < 0:
        out.append(ord("-"))
        number = -number
    if number >= 100:
        write_integer(out, number // 100)
    if number >= 10:
        write_i16_le(out, read_i16_le(_PAIRS, number % 100 * 2))
    else:
        out.append(ord("0") + int(number))


@final
class Printer:
    """It hands the text piece by piece to `write`, if that is set. `bytes` print as a list of numbers."""

    def __init__(self, indent: Any, separators: Any, sort_keys: bool, ensure_ascii: bool) -> None:
        if separators and [isinstance(each, str) for each in separators] != [True, True]:
            raise TypeError("separators must be two strings")
        between_items, after_key = separators or ((",", ":") if indent is None else (", ", ": "))
        self.out: Final = BytesWriter()
        self.write: Callable[[bytes], object] | None = None
        self.sort_keys = sort_keys
        self.quote: Final = encode_basestring_ascii if ensure_ascii else encode_basestring
        self.has_lines = indent is not None
        self.step: Final = (indent if isinstance(indent, str) else " " * (indent or 0)).encode()
        self.within_line: Final[bytes] = between_items.encode()
        self.comma: Final = self.within_line.rstrip() if self.has_lines else self.within_line
        self.after_key: Final[bytes] = after_key.encode()
        self.line_starts: Final = [b"\n" if self.has_lines else b""]
        self.labels: Final[dict[str, bytes]] = {}

    def print(self, data: object) -> bytes:
        """Returns the text that has not been handed to `write`."""
        try:
            self._value(data, 0)
        except RecursionError:
            raise EncodeError(faults.RECURSION) from None
        return self.out.getvalue()

    def _new_line(self, level: i64, has_comma: bool) -> None:
        if has_comma:
            self.out.write(self.comma)
        if len(self.out) >= _PIECE and self.write is not None:
            self.write(self.out.getvalue())
            self.out.truncate(0)
        while level >= len(self.line_starts):
            self.line_starts.append(self.line_starts[-1] + self.step)
        self.out.write(self.line_starts[level])

    def _value(self, value: object, level: i64) -> None:
        if isinstance(value, dict):
            self._object(value, level)
        elif isinstance(value, (list, bytes)):
            self._list(value, level)
        elif isinstance(value, bool):
            self.out.write(b"true" if value else b"false")
        elif isinstance(value, int) and -SMALL < value < SMALL:
            write_integer(self.out, value)
        elif isinstance(value, str):
            self.out.write(self._quoted(value))
        else:
            self.out.write(b"null" if value is None else repr(value).encode())

    def _quoted(self, text: str) -> bytes:
        quoted = self.labels.get(text)
        if quoted is None:
            quoted = self.quote(text).encode("utf-8", "backslashreplace")
            if len(text) < _ROW and len(self.labels) < _MOST_LABELS:
                self.labels[text] = quoted
        return quoted

    def _object(self, data: dict[str, object], level: i64) -> None:
        self.out.append(ord("{"))
        has_comma = False
        for key, item in (dict(sorted(data.items())) if self.sort_keys else data).items():
            self._new_line(level + 1, has_comma)
            has_comma = True
            self.out.write(self._quoted(key))
            self.out.write(self.after_key)
            self._value(item, level + 1)
        if data:
            self._new_line(level, False)
        self.out.append(ord("}"))

    def _list(self, items: list[object] | bytes, level: i64) -> None:
        count: i64 = len(items)
        self.out.append(ord("["))
        fills_lines = isinstance(items, bytes) or _is_numbers(items)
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
                self._value(items[index], level + 1)
            if index > first and len(self.out) > end:
                self.out.truncate(before)
                return index
        return count if room > 0 else first + 1


def _is_numbers(items: list[object]) -> bool:
    """Whether a list has only numbers, bools and short words such as "inf"."""
    for item in items:
        is_text = isinstance(item, str) and (len(item) > 4 or "," in item)
        if is_text or isinstance(item, (dict, list, bytes)):
            return False
    return True
