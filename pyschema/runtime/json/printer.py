"""Dicts and lists -> text. `bytes` print as a list of numbers."""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib.util import find_spec
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import TYPE_CHECKING, Any, Final, final

from librt.strings import BytesWriter

from pyschema.errors import EncodeError
from pyschema.runtime.plan import faults
from pyschema.support.lazy import import_lazily

if TYPE_CHECKING:
    import orjson
    from mypy_extensions import i64

import_lazily(globals(), orjson="orjson")

_HAS_ORJSON: Final = find_spec("orjson") is not None
"""It has no build for free-threaded Python."""
_ROW: Final = 100
"""The most characters of numbers on one line."""
_PIECE: Final = 1 << 16
_SMALL: Final = 10**18
_MOST_LABELS: Final = 4096


def dumps(data: object, indent: Any, separators: Any, sort_keys: bool, ensure_ascii: bool) -> str:
    """Like `json.dumps`, but compact without an indent; and with one, numbers fill their lines."""
    if _HAS_ORJSON and indent is None and (separators is None or tuple(separators) == (",", ":")):
        try:
            text: str = orjson.dumps(data, list, orjson.OPT_SORT_KEYS if sort_keys else 0).decode()
        except orjson.JSONEncodeError:
            pass  # It stops at 255 levels, and at strings that are not UTF-8.
        else:
            is_ready = not ensure_ascii or (text.isascii() and "\x7f" not in text)
            return text if is_ready else re.sub(r"[^ -~]+", _escaped, text)
    printer = Printer(indent, separators, sort_keys, ensure_ascii, None)
    printer.print(data)
    return printer.out.getvalue().decode()


def _escaped(found: re.Match[str]) -> str:
    return encode_basestring_ascii(found[0])[1:-1]


@final
class Printer:
    """Gathers the text in `out`, or hands it piece by piece to `write`."""

    def __init__(
        self,
        indent: Any,
        separators: Any,
        sort_keys: bool,
        ensure_ascii: bool,
        write: Callable[[bytes], object] | None,
    ) -> None:
        if separators and [isinstance(each, str) for each in separators] != [True, True]:
            raise TypeError("separators must be two strings")
        between_items, after_key = separators or ((",", ":") if indent is None else (", ", ": "))
        self.out: Final = BytesWriter()
        self.write: Final = write
        self.sort_keys = sort_keys
        self.ensure_ascii = ensure_ascii
        self.has_lines = indent is not None
        self.step: Final = (indent if isinstance(indent, str) else " " * (indent or 0)).encode()
        self.within_line: Final[bytes] = between_items.encode()
        self.comma: Final = self.within_line.rstrip() if self.has_lines else self.within_line
        self.after_key: Final[bytes] = after_key.encode()
        self.line_starts: Final = [b"\n" if self.has_lines else b""]
        """For each level."""
        self.labels: Final[dict[object, bytes]] = {}

    def print(self, data: object) -> None:
        try:
            self._value(data, 0)
        except RecursionError:
            raise EncodeError(faults.RECURSION) from None

    def print_line(self, data: object) -> None:
        self.print(data)
        self.out.write(b"\n")
        self._flush(0)

    def _flush(self, least: i64) -> None:
        if len(self.out) >= least and self.write is not None:
            self.write(self.out.getvalue())
            self.out.truncate(0)

    def _new_line(self, level: i64) -> None:
        self._flush(_PIECE)
        while level >= len(self.line_starts):
            self.line_starts.append(self.line_starts[-1] + self.step)
        self.out.write(self.line_starts[level])

    def _value(self, value: object, level: i64) -> None:
        if isinstance(value, dict):
            self._object(value, level)
        elif isinstance(value, (list, bytes)):
            self._list(value, level)
        else:
            self._scalar(value)

    def _scalar(self, value: object) -> None:
        if isinstance(value, bool):
            self.out.write(b"true" if value else b"false")
        elif isinstance(value, int) and -_SMALL < value < _SMALL:
            self._integer(value)
        elif isinstance(value, str):
            self.out.write(self._quoted(value))
        else:
            self.out.write(b"null" if value is None else repr(value).encode())

    def _integer(self, number: i64) -> None:
        if number < 0:
            self.out.append(45)
            number = -number
        if number >= 10:
            self._integer(number // 10)
        self.out.append(48 + int(number % 10))

    def _quoted(self, text: str) -> bytes:
        quoted = self.labels.get(text)
        if quoted is None:
            spelled = encode_basestring_ascii(text) if self.ensure_ascii else encode_basestring(text)
            quoted = spelled.encode("utf-8", "backslashreplace")
            if len(text) < _ROW and len(self.labels) < _MOST_LABELS:
                self.labels[text] = quoted
        return quoted

    def _object(self, data: dict[str, object], level: i64) -> None:
        out = self.out
        out.append(123)
        is_first = True
        for key, item in (dict(sorted(data.items())) if self.sort_keys else data).items():
            if not is_first:
                out.write(self.comma)
            is_first = False
            self._new_line(level + 1)
            out.write(self._quoted(key))
            out.write(self.after_key)
            self._value(item, level + 1)
        if not is_first:
            self._new_line(level)
        out.append(125)

    def _list(self, items: list[object] | bytes, level: i64) -> None:
        out = self.out
        count: i64 = len(items)
        out.append(91)
        fills_lines = isinstance(items, bytes) or _is_numbers(items)
        if fills_lines and count * 2 < _ROW:
            start: i64 = len(out)
            for index in range(count):
                if index:
                    out.write(self.within_line)
                self._element(items, index, level)
            if len(out) - start + 2 <= _ROW or not self.has_lines:
                out.append(93)
                return
            out.truncate(start)
        line_start: i64 = 0
        for index in range(count):
            if index and fills_lines:
                before: i64 = len(out)
                out.write(self.within_line)
                self._element(items, index, level)
                if len(out) - line_start <= _ROW + 1:
                    continue
                out.truncate(before)
            if index:
                out.write(self.comma)
            self._new_line(level + 1)
            line_start = len(out)
            self._element(items, index, level)
        self._new_line(level)
        out.append(93)

    def _element(self, items: list[object] | bytes, index: i64, level: i64) -> None:
        if isinstance(items, bytes):
            self._integer(items[index])
        else:
            self._value(items[index], level + 1)


def _is_numbers(items: list[object]) -> bool:
    """Whether a list has only numbers, bools and short words such as "inf"."""
    for item in items:
        if isinstance(item, (dict, list, bytes)) or (
            isinstance(item, str) and (len(item) > 4 or "," in item)
        ):
            return False
    return True
