"""The parser reads flatc's dialect: JSON with comments, bare words, trailing commas and more literals."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import TYPE_CHECKING, Final, final

from pyschema.errors import DecodeError, printable
from pyschema.runtime.binary.limits import too_deep
from pyschema.runtime.json.floats import power_of_ten
from pyschema.runtime.json.scalars import Word
from pyschema.runtime.plan.faults import RECURSION
from pyschema.support import literals

if TYPE_CHECKING:
    from mypy_extensions import i64

_EXTRA_NESTING: Final = 200
"""Each table takes an object and a list. This is the room for structs or a FlexBuffer in the last one."""
_END: Final = -1
_EXACT_DIGITS: Final = 15
"""A double holds any integer of this many digits."""
_EXPONENT: Final = re.compile(rb"[eE][-+]?[0-9]+")
_COMMENT: Final = re.compile(rb"//.*|/\*(?s:.*?)\*/")
_WORD: Final = rf"(?:{literals.FLOAT}|{literals.INTEGER}|[-+]?{literals.NAME})(?![\w.])".encode()
_TOKEN: Final = rf"(?:{literals.STRING}|{literals.NAME})[ ]*+:|{literals.STRING}|[-+\w.]++|(?s:.)"


def as_bytes(text: object) -> bytes:
    """Bytes that are not UTF-8 are let through, since comments may hold them. Strings are checked later."""
    if isinstance(text, str):
        text = text.encode("utf-8", "surrogatepass")
    if not isinstance(text, bytes | bytearray | memoryview):
        raise DecodeError(f"expected JSON as str or bytes, found {type(text).__name__}")
    return bytes(text).removeprefix(b"\xef\xbb\xbf")


@final
class Parser:
    def __init__(self, data: bytes, depth: i64) -> None:
        self.depth = depth
        self.data: Final = data
        self.chars: Final = data.decode("latin-1")
        """This has one character for each byte, so that a string of ASCII is one slice."""
        self.size: i64 = len(self.data)
        self.position: i64 = 0
        self.keys: Final[dict[str, str]] = {}

    def is_at_end(self) -> bool:
        return self._next() == _END

    def document(self, is_last: bool) -> object:
        try:
            value = self._value(0)
        except RecursionError:
            raise DecodeError(RECURSION) from None
        if is_last and not self.is_at_end():
            raise self._unexpected("the end of the text")
        return value

    def _byte(self, position: i64) -> i64:
        return self.data[position] if position < self.size else _END

    def _next(self) -> i64:
        """Pass over spaces and comments, and return the byte after them."""
        position = self.position
        while True:
            byte = self._byte(position)
            if byte == ord(" ") or byte == ord("\n") or byte == ord("\t") or byte == ord("\r"):
                position += 1
            elif byte == ord("/") and (comment := _COMMENT.match(self.data, position)):
                position = comment.end()
            else:
                self.position = position
                return byte

    def _has_item(self, closer: i64, is_first: bool) -> bool:
        """Pass over the opening bracket or a comma, and over the closing bracket if that follows."""
        if is_first or self._next() == ord(","):
            self.position += 1
            if self._next() != closer:
                return True
        elif self._next() != closer:
            raise self._unexpected(f"`,` or `{chr(closer)}`")
        self.position += 1
        return False

    def _value(self, level: i64) -> object:
        """Read a whole value, as dicts and lists, inside `level` others."""
        byte = self._next()
        if byte == ord('"') or byte == ord("'"):
            return self._string(byte, "a value")
        if (ord("0") <= byte <= ord("9") or byte == ord("-")) and (number := self._number()) is not None:
            return number
        if level > 2 * self.depth + _EXTRA_NESTING:
            raise self._fault(self.position, too_deep(self.depth))
        if byte == ord("["):
            items: list[object] = []
            while self._has_item(ord("]"), not items):
                items.append(self._value(level + 1))
            return items
        if byte != ord("{"):
            return self._word(level + 1)
        entries: dict[str, object] = {}
        while self._has_item(ord("}"), not entries):
            start, count = self.position, len(entries)
            key = self._key()
            entries[key] = self._value(level + 1)
            if len(entries) == count:
                raise self._fault(start, f"the key {literals.quote(key)} is given twice")
        return entries

    def _key(self) -> str:
        expected = "a key and `:`, or `}`"
        start = self.position
        byte = self._byte(start)
        key = self._string(byte, expected) if byte == ord('"') or byte == ord("'") else self._name()
        if self.position == start or self._next() != ord(":"):
            self.position = start
            raise self._unexpected(expected)
        self.position += 1
        return self.keys.setdefault(key, key)

    def _name(self) -> str:
        """Read a name without quotes. It is empty if none is here."""
        start = end = self.position
        while _is_letter(byte := self._byte(end)) or (end > start and ord("0") <= byte <= ord("9")):
            end += 1
        self.position = end
        return self.chars[start:end]

    def _string(self, closer: i64, expected: str) -> str:
        start = end = self.position + 1
        is_plain = True
        while (byte := self._byte(end)) != closer:
            if byte < ord(" ") or byte > 127 or byte == ord("\\"):
                if byte == _END or byte == ord("\n"):
                    raise self._unexpected(expected)
                is_plain = False
                if byte == ord("\\") and self._byte(end + 1) != ord("\n"):
                    end += 1
            end += 1
        self.position = end + 1
        return self.chars[start:end] if is_plain else self._unescaped(start - 1, end + 1)

    def _unescaped(self, start: i64, end: i64) -> str:
        """Return the text of a literal that has escapes, control characters or bytes beyond ASCII."""
        literal = self.data[start:end].decode("utf-8", "surrogateescape")
        if literal[0] == '"':
            with suppress(ValueError):
                return scanstring(literal, 1)[0]  # type: ignore[no-any-return]
        try:
            return literals.parse_string(literal, "surrogateescape")
        except ValueError as error:
            raise self._fault(start, str(error)) from None

    def _number(self) -> object:
        """Read a number as JSON itself spells it, or else return None."""
        start = self.position
        first = start + 1 if self._byte(start) == ord("-") else start
        point, digits = self._digits(first, 0)
        end, digits = self._digits(point + 1, digits) if self._byte(point) == ord(".") else (point, digits)
        if point == first or (point > first + 1 and self._byte(first) == ord("0")) or end == point + 1:
            return None
        is_exact = end - first <= _EXACT_DIGITS
        if self._byte(end) | 32 == ord("e") and (exponent := _EXPONENT.match(self.data, end)):
            end, is_exact = exponent.end(), False
        is_minus_zero = end == point and first > start and not digits  # In a float field it keeps its sign.
        if _is_letter(self._byte(end)) or self._byte(end) == ord(".") or is_minus_zero:
            return None
        self.position = end
        if is_exact and end == point:
            return -digits if first > start else digits
        if is_exact:
            return float(digits) / power_of_ten(end - point - 1) * (-1.0 if first > start else 1.0)
        text = self.chars[start:end]
        if end == point:
            return int(text) if end - first <= 20 else Word(text)
        return Word(text) if math.isinf(number := float(text)) else number

    def _digits(self, position: i64, number: i64) -> tuple[i64, i64]:
        """Return where a run of digits ends, and `number` with them appended while a double holds it."""
        while ord("0") <= (byte := self._byte(position)) <= ord("9"):
            number = number * 10 + byte - ord("0") if number < 1_000_000_000_000_000 else number
            position += 1
        return position, number

    def _word(self, level: i64) -> object:
        start = self.position
        name = self._name()
        if name == "" or self._byte(self.position) == ord("."):
            self.position = start  # It may be a number that JSON lacks, such as `0xff`, `.5` or `-inf`.
            if not (word := re.compile(_WORD).match(self.data, start)):
                raise self._unexpected("a value")
            self.position = word.end()
            return Word(word[0].decode())
        if name == "true" or name == "false" or name == "null":
            return None if name == "null" else name == "true"
        if self._next() != ord("("):
            return Word(name)
        self.position += 1
        argument = self._value(level)
        if self._next() != ord(")"):
            raise self._unexpected("`)`")
        self.position += 1
        try:
            return literals.call(name, literals.parse_float(str(argument)))
        except ValueError as error:
            raise self._fault(start, str(error)) from None

    def _unexpected(self, expected: str) -> DecodeError:
        data, position = self.data, self.position
        if data.startswith((b"\xff\xfe", b"\xfe\xff")) or data[1:4:2] == b"\0\0":
            return DecodeError("the text seems to be UTF-16, or binary; JSON must be UTF-8")
        rest = data[position : position + 400].decode("utf-8", "surrogateescape")
        token = re.match(_TOKEN, rest, re.ASCII)
        if token is None:
            found = "the end of the text"
        elif (token[0] in "'\"" and len(data) - position <= 400) or re.match(r"""['"][^'"]*\n""", rest):
            found = "a string that does not end on its line"
        else:
            found = "a comment that does not end" if rest.startswith("/*") else literals.quote(token[0])
        return self._fault(position, f"expected {expected}, found {found}")

    def _fault(self, position: int, reason: str) -> DecodeError:
        before = self.data[:position]
        line, column = before.count(b"\n"), len(before.rpartition(b"\n")[2].decode("utf-8", "replace"))
        return DecodeError(f"line {line + 1}, column {column + 1}: {printable(reason)}")


def _is_letter(byte: i64) -> bool:
    return ord("a") <= byte | 32 <= ord("z") or byte == ord("_")
