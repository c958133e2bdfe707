"""Text -> dicts and lists: with a JSON library where that agrees with flatc, else with our own parser."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from pyschema import literals
from pyschema.errors import DecodeError, printable

_MAX_NESTING = 10_000
"""Of objects and lists. Readers hold tables to `Limits.depth`; this only stops absurd text early."""

_GAP = r"(?:[ \t\r\n]++|//[^\n]*+|/\*(?s:.*?)\*/)*+"
_END = r"(?![\w.])"
_TOKEN = rf"""{_GAP}(?:
    ({literals.NAME}|"[\w$]*+")[ ]*+:
    |(-?[1-9][0-9]{{0,19}}+|0){_END}
    |([\[{{])
    |([\]}}])
    |({literals.STRING})({_GAP}:)?
    |({literals.NAME}){_GAP}:
    |({literals.NAME}){_GAP}\(
    |(\))
    |((?:{literals.FLOAT}|{literals.INTEGER}|[-+]?{literals.NAME}){_END})
    |(\Z)
    |([-+\w.]++|(?s:.))
)({_GAP},)?"""
"""A token with the comma after it. `_Parser.parse` names the groups."""
_NUMBERS = r"\[[-+0-9.eE, \t\r\n]*+\]"
_CONSTANTS = {"true": True, "false": False, "null": None}
_CLOSERS: dict[object, str] = {dict: "}", list: "]", str: ")"}

_NEGATIVE_ZERO = re.compile(r"-0[\s,\]}]")
_ESCAPE = re.compile(rb"\\.")
_NEITHER_QUOTE_NOR_COLON = bytes(set(range(256)) - set(b'":'))


class Word(str):
    """A name or number without quotes, whose meaning depends on the type of its field."""

    __slots__ = ()


def as_text(text: str | bytes | bytearray) -> str:
    """Bytes that are not UTF-8 are let through, since comments may hold them. Strings are checked later."""
    if isinstance(text, bytes | bytearray | memoryview):
        return str(text, "utf-8-sig", "surrogateescape")
    if not isinstance(text, str):
        raise DecodeError(f"expected JSON as str or bytes, found {type(text).__name__}")
    return text.removeprefix("\ufeff")


def parse(text: str, is_typed: bool) -> tuple[Any, bool]:
    """The document, and whether it is known to have no repeated keys.

    orjson reads an integer beyond 64 bits as a float. That does no harm if the document `is_typed`, which
    means that the schema says of every number whether it is an integer.
    """
    with suppress(ValueError, RecursionError):
        return _loads(text, orjson.loads if is_typed else json.loads), False
    return _Parser(text).parse(), True


def _loads(text: str, plain: Callable[[str], Any]) -> Any:
    if _NEGATIVE_ZERO.search(text):  # In a float field, it keeps its sign.
        return json.loads(text, parse_int=lambda digits: Word(digits) if digits == "-0" else int(digits))
    return plain(text)


def refuse_repeated_keys(text: str, keys_read: int) -> None:
    """JSON libraries keep only the last of equal keys. Counting is much quicker than looking for them."""
    skeleton = _quotes_and_colons(text)
    # Every key leaves `"":`, and so do a few strings. The second count is of the colons outside strings.
    if keys_read == skeleton.count(b'"":') or keys_read == len(b"".join(skeleton.split(b'"')[::2])):
        return
    lost: list[int] = []
    json.loads(text, object_pairs_hook=lambda pairs: lost.append(len(pairs) - len(dict(pairs))))
    if any(lost):
        _Parser(text).parse()  # Raises, with the line and column.


def _quotes_and_colons(text: str) -> bytes:
    """Without the quotes that are escaped."""
    data = text.encode(errors="replace")
    first, last = data.find(b"\\"), data.rfind(b"\\") + 2
    parts = [data] if first < 0 else [data[:first], _ESCAPE.sub(b"", data[first:last]), data[last:]]
    return b"".join(part.translate(None, _NEITHER_QUOTE_NOR_COLON) for part in parts)


class _Parser:
    """flatc's JSON: comments, bare words, trailing commas, and every literal that a schema can have."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.token = re.compile(_TOKEN, re.VERBOSE | re.ASCII).match
        self.numbers = re.compile(_NUMBERS).match

    def parse(self) -> Any:
        text, position = self.text, 0
        stack: list[tuple[Any, str | None]] = []
        holder: Any = None  # The dict or list being filled, or the name of the function being called.
        key: str | None = None
        value: Any = None
        may_go_on = True  # False after a value that has no comma.
        while True:
            match: Any = self.token(text, position)
            plain_key, integer, opener, closer, string, colon, name, function, paren, word, end, _, comma = (
                match.groups()
            )
            start, position = position, match.end()
            wants_key = key is None and type(holder) is dict
            if closer or paren:
                if (
                    (closer or paren) != _CLOSERS.get(type(holder))
                    or key is not None
                    or (paren and may_go_on)
                ):
                    raise self.unexpected(start, holder, key, may_go_on)
                value = self.call(holder, value, start) if paren else holder
                holder, key = stack.pop()
            elif plain_key or name or colon:
                if not (wants_key and may_go_on) or comma:
                    raise self.unexpected(start, holder, key, may_go_on)
                key = plain_key.strip('"') if plain_key else name or self.string(string, start)
                if key in holder:
                    raise self.fault(f"the key {literals.quote(key)} is given twice", start)
                continue
            elif wants_key or not may_go_on:
                if end is not None and holder is None:
                    return value
                raise self.unexpected(start, holder, key, may_go_on)
            elif integer:
                value = int(integer)
            elif string:
                value = self.string(string, start)
            elif word:
                value = _CONSTANTS[word] if word in _CONSTANTS else Word(word)
            elif opener == "[" and (run := self.number_list(match.start(3))):
                # Go on at the closing bracket, as if the numbers had been read one by one.
                stack.append((holder, key))
                (holder, position), key = run, None
                continue
            elif (opener or function) and not comma:
                if len(stack) > _MAX_NESTING:
                    raise self.fault(f"the text nests more than {_MAX_NESTING} deep", start)
                stack.append((holder, key))
                holder, key = function or ({} if opener == "{" else []), None
                continue
            elif opener or function:
                raise self.fault("expected a value, found `,`", position - 1)
            else:
                raise self.unexpected(start, holder, key, may_go_on)

            if key is not None:
                holder[key], key = value, None
            elif type(holder) is list:
                holder.append(value)
            elif comma:
                raise self.unexpected(position - 1, holder, key, False)
            may_go_on = bool(comma)

    def number_list(self, start: int) -> tuple[list[Any], int] | None:
        """A list of ordinary numbers and the place of its `]`. Such lists are most of a large document."""
        if match := self.numbers(self.text, start):
            with suppress(ValueError):
                return _loads(match[0], json.loads), match.end() - 1
        return None

    def string(self, literal: str, start: int) -> str:
        try:
            return literals.parse_string(literal)
        except ValueError as error:
            raise self.fault(str(error), start) from None

    def call(self, function: str, argument: Any, start: int) -> float:
        try:
            return literals.call(function, literals.parse_float(str(argument)))
        except ValueError as error:
            raise self.fault(str(error), start) from None

    def unexpected(self, start: int, holder: Any, key: str | None, may_go_on: bool) -> DecodeError:
        if self.text.startswith(("\udcff\udcfe", "\udcfe\udcff")) or self.text[1:4:2] == "\0\0":
            return DecodeError("the text seems to be UTF-16, or binary; JSON must be UTF-8")
        closer = _CLOSERS.get(type(holder))
        if may_go_on:
            expected = "a key and `:`, or `}`" if key is None and closer == "}" else "a value"
        else:
            expected = {None: "the end of the text", ")": "`)`"}.get(closer, f"`,` or `{closer}`")
        start = self.skip_gap(start)
        match: Any = self.token(self.text, start)
        token = self.text[
            start : match.start(13) if match[13] and not (match[1] or match[7]) else match.end()
        ]
        if token in ("'", '"'):
            found = "a string that does not end on its line"
        elif self.text.startswith("/*", start):
            found = "a comment that does not end"
        else:
            found = literals.quote(token) if token else "the end of the text"
        return self.fault(f"expected {expected}, found {found}", start)

    def skip_gap(self, position: int) -> int:
        return re.compile(_GAP).match(self.text, position).end()  # type: ignore[union-attr]

    def fault(self, reason: str, position: int) -> DecodeError:
        position = self.skip_gap(position)
        line, column = self.text.count("\n", 0, position) + 1, position - self.text.rfind("\n", 0, position)
        return DecodeError(f"line {line}, column {column}: {printable(reason)}")
