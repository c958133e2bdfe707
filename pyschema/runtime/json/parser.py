"""Text -> dicts and lists, in flatc's dialect: comments, bare words, trailing commas, a schema's literals."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Final, final

from pyschema.runtime.binary.limits import DEFAULT_DEPTH, allowed_depth, too_deep
from pyschema.runtime.json import syntax
from pyschema.runtime.json.floats import POWERS_OF_TEN
from pyschema.runtime.json.scalars import Word

if TYPE_CHECKING:
    from mypy_extensions import i64

_EXTRA_NESTING: Final = 200
"""Beside an object and a list for each table: room for structs or a FlexBuffer in the last."""

_END: Final = -1
_LINE_END: Final = 10
_SPACE: Final = 32
_QUOTE: Final = 34
_APOSTROPHE: Final = 39
_OPEN_CALL: Final = 40
_CLOSE_CALL: Final = 41
_STAR: Final = 42
_PLUS: Final = 43
_COMMA: Final = 44
_MINUS: Final = 45
_POINT: Final = 46
_SLASH: Final = 47
_ZERO: Final = 48
_NINE: Final = 57
_COLON: Final = 58
_OPEN_LIST: Final = 91
_BACKSLASH: Final = 92
_CLOSE_LIST: Final = 93
_UNDERSCORE: Final = 95
_LOWER_E: Final = 101
_OPEN_OBJECT: Final = 123
_CLOSE_OBJECT: Final = 125

_RECENT_TEXTS: Final = 256
_SHORT_TEXT: Final = 32
_EXACT_DIGITS: Final = 15
"""A double holds any integer of this many digits."""
_REGISTER_DIGITS: Final = 18


@final
class Parser:
    def __init__(self, text: object, limits: object) -> None:
        self.deepest: i64 = 2 * (DEFAULT_DEPTH if limits is None else allowed_depth(limits)) + _EXTRA_NESTING
        self.data: Final[bytes] = syntax.as_bytes(text)
        self.size: i64 = len(self.data)
        self.position: i64 = 0
        self.recent: Final = [""] * _RECENT_TEXTS
        """Keys and names come again and again, so the last one with each hash is kept."""

    def is_at_end(self) -> bool:
        return self._next() == _END

    def only_document(self) -> object:
        value = self.document()
        if not self.is_at_end():
            raise self._unexpected("the end of the text")
        return value

    def document(self) -> object:
        return self._value(0)

    def _unexpected(self, expected: str) -> Exception:
        return syntax.unexpected(self.data, self.position, expected)

    def _byte(self, position: i64) -> i64:
        return self.data[position] if position < self.size else _END

    def _next(self) -> i64:
        """Pass over spaces and comments, and return the byte after them."""
        position = self.position
        while True:
            byte = self._byte(position)
            if byte == _SPACE or byte == _LINE_END or byte == 9 or byte == 13:
                position += 1
            elif byte == _SLASH and (after := self._comment_end(position)):
                position = after
            else:
                self.position = position
                return byte

    def _comment_end(self, start: i64) -> i64:
        """0 if no whole comment starts here."""
        second = self._byte(start + 1)
        if second == _SLASH:
            return self.data.find(b"\n", start) + 1 or len(self.data)
        end = self.data.find(b"*/", start + 2) if second == _STAR else -1
        return end + 2 if end >= 0 else 0

    def _value(self, level: i64) -> object:
        byte = self._next()
        if byte == _QUOTE or byte == _APOSTROPHE:
            return self._string(byte, "a value")
        if _ZERO <= byte <= _NINE or byte == _MINUS:
            number = self._number()
            if number is not None:
                return number
        if level > self.deepest:
            raise syntax.fault(self.data, self.position, too_deep((self.deepest - _EXTRA_NESTING) // 2))
        if byte == _OPEN_OBJECT:
            return self._object(level + 1)
        return self._list(level + 1) if byte == _OPEN_LIST else self._word(level + 1)

    def _object(self, level: i64) -> object:
        result: dict[str, object] = {}
        self.position += 1
        count: i64 = 0
        while self._next() != _CLOSE_OBJECT:
            start = self.position
            key = self._key()
            result[key] = self._value(level)
            count += 1
            if len(result) != count:
                raise syntax.repeated_key(self.data, start, key)
            self._end_item(_CLOSE_OBJECT, "`,` or `}`")
        self.position += 1
        return result

    def _list(self, level: i64) -> object:
        result: list[object] = []
        self.position += 1
        while self._next() != _CLOSE_LIST:
            result.append(self._value(level))
            self._end_item(_CLOSE_LIST, "`,` or `]`")
        self.position += 1
        return result

    def _end_item(self, closer: i64, expected: str) -> None:
        byte = self._next()
        if byte == _COMMA:
            self.position += 1
        elif byte != closer:
            raise self._unexpected(expected)

    def _key(self) -> str:
        expected = "a key and `:`, or `}`"
        start = self.position
        byte = self._byte(start)
        key = self._string(byte, expected) if byte == _QUOTE or byte == _APOSTROPHE else self._name()
        if self.position == start or self._next() != _COLON:
            self.position = start
            raise self._unexpected(expected)
        self.position += 1
        return key

    def _name(self) -> str:
        """A name without quotes, or nothing."""
        start = end = self.position
        mixed: i64 = 0
        while _is_letter(byte := self._byte(end)) or (end > start and _ZERO <= byte <= _NINE):
            mixed = mixed * 33 + byte & 0xFFFF
            end += 1
        self.position = end
        return self._ascii(start, end, mixed)

    def _string(self, quote: i64, expected: str) -> str:
        start = end = self.position + 1
        mixed: i64 = 0
        is_plain = True
        while (byte := self._byte(end)) != quote:
            if byte < _SPACE or byte > 126 or byte == _BACKSLASH:
                if byte == _END or byte == _LINE_END:
                    raise self._unexpected(expected)
                is_plain = False
                if byte == _BACKSLASH and self._byte(end + 1) != _LINE_END:
                    end += 1
            mixed = mixed * 33 + byte & 0xFFFF
            end += 1
        self.position = end + 1
        return self._ascii(start, end, mixed) if is_plain else syntax.string_at(self.data, start - 1, end + 1)

    def _ascii(self, start: i64, end: i64, mixed: i64) -> str:
        slot = (mixed ^ mixed >> 8) & _RECENT_TEXTS - 1
        text = self.recent[slot]
        index: i64 = 0
        if len(text) == end - start:
            while index < end - start and ord(text[index]) == self.data[start + index]:
                index += 1
            if index == end - start:
                return text
        text = self.data[start:end].decode()
        if end - start <= _SHORT_TEXT:
            self.recent[slot] = text
        return text

    def _number(self) -> object:
        """A number as JSON itself spells it, or else None."""
        start = self.position
        first = start + 1 if self._byte(start) == _MINUS else start
        end, digits = self._digits(first, 0)
        count = end - first
        if not count or (count > 1 and self._byte(first) == _ZERO):
            return None
        places: i64 = 0
        if self._byte(end) == _POINT:
            point = end
            end, digits = self._digits(point + 1, digits)
            places = end - point - 1
            if not places:
                return None
        has_exponent = self._byte(end) | 32 == _LOWER_E
        if has_exponent:
            exponent = end + 2 if self._byte(end + 1) == _PLUS or self._byte(end + 1) == _MINUS else end + 1
            end = self._digits(exponent, 0)[0]
            if end == exponent:
                return None
        if _is_letter(self._byte(end)) or self._byte(end) == _POINT:
            return None
        if not places and not has_exponent:
            if count > 20 or (first > start and not digits):  # In a float field, -0 keeps its sign.
                return None
            self.position = end
            if count > _REGISTER_DIGITS:
                return int(self.data[start:end])
            return -digits if first > start else digits
        self.position = end
        if has_exponent or count + places > _EXACT_DIGITS:
            number = float(self.data[start:end])
            return Word(self.data[start:end].decode()) if math.isinf(number) else number
        size = float(digits) / POWERS_OF_TEN[places]
        return -size if first > start else size

    def _digits(self, position: i64, number: i64) -> tuple[i64, i64]:
        """Where a run of digits ends, and `number` with them appended for as long as it fits a register."""
        while _ZERO <= (byte := self._byte(position)) <= _NINE:
            if number < 100_000_000_000_000_000:
                number = number * 10 + byte - _ZERO
            position += 1
        return position, number

    def _word(self, level: i64) -> object:
        start = self.position
        name = self._name()
        is_whole = name != "" and self._byte(self.position) != _POINT
        if is_whole and (name == "true" or name == "false" or name == "null"):
            return None if name == "null" else name == "true"
        if is_whole and self._next() == _OPEN_CALL:
            self.position += 1
            argument = self._value(level)
            if self._next() != _CLOSE_CALL:
                raise self._unexpected("`)`")
            self.position += 1
            return syntax.call(self.data, start, name, argument)
        if is_whole:
            return Word(name)
        self.position = start
        word = syntax.word_at(self.data, start)
        if word is None:
            raise self._unexpected("a value")
        self.position = start + len(word)
        return word


def _is_letter(byte: i64) -> bool:
    return 97 <= byte | 32 <= 122 or byte == _UNDERSCORE
