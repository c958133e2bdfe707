"""The rarer tokens of flatc's JSON, and the errors for text that is not JSON."""

from __future__ import annotations

import re
from contextlib import suppress
from json.decoder import scanstring  # type: ignore[attr-defined]

from pyschema.errors import DecodeError, printable
from pyschema.runtime.json.scalars import Word
from pyschema.support import literals

_WORD = rf"(?:{literals.FLOAT}|{literals.INTEGER}|[-+]?{literals.NAME})(?![\w.])".encode()
_TOKEN = rf"(?:{literals.STRING}|{literals.NAME})[ ]*+:|{literals.STRING}|[-+\w.]++|(?s:.)"


def as_bytes(text: object) -> bytes:
    """Bytes that are not UTF-8 are let through, since comments may hold them. Strings are checked later."""
    if isinstance(text, str):
        text = text.encode("utf-8", "surrogatepass")
    if not isinstance(text, bytes | bytearray | memoryview):
        raise DecodeError(f"expected JSON as str or bytes, found {type(text).__name__}")
    return bytes(text).removeprefix(b"\xef\xbb\xbf")


def word_at(data: bytes, position: int) -> Word | None:
    """A name or a number that JSON itself does not have, such as `0xff`, `.5` or `-inf`."""
    match = re.compile(_WORD).match(data, position)
    return match and Word(match[0].decode())


def string_at(data: bytes, start: int, end: int) -> str:
    """The text of a literal that has escapes, control characters or bytes that are not UTF-8."""
    literal = data[start:end].decode("utf-8", "surrogateescape")
    if literal[0] == '"':
        with suppress(ValueError):
            return scanstring(literal, 1)[0]  # type: ignore[no-any-return]
    try:
        return literals.parse_string(literal, "surrogateescape")
    except ValueError as error:
        raise fault(data, start, str(error)) from None


def call(data: bytes, position: int, function: str, argument: object) -> float:
    try:
        return literals.call(function, literals.parse_float(str(argument)))
    except ValueError as error:
        raise fault(data, position, str(error)) from None


def unexpected(data: bytes, position: int, expected: str) -> DecodeError:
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
    return fault(data, position, f"expected {expected}, found {found}")


def repeated_key(data: bytes, position: int, key: str) -> DecodeError:
    return fault(data, position, f"the key {literals.quote(key)} is given twice")


def fault(data: bytes, position: int, reason: str) -> DecodeError:
    line = data.count(b"\n", 0, position) + 1
    column = len(data[data.rfind(b"\n", 0, position) + 1 : position].decode("utf-8", "replace")) + 1
    return DecodeError(f"line {line}, column {column}: {printable(reason)}")
