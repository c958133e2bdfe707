"""The strings and numbers that schemas and flatc's JSON have in common.

The functions raise ValueError with a sentence for the user; the caller adds the place.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from pyschema.model import Scalar

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
"""A quoted string. `parse_string` judges what is in it."""
INTEGER = r"[-+]?(?:0[xX][0-9a-fA-F]++|[0-9]++)"
FLOAT = (
    r"[-+]?(?:0[xX](?:[0-9a-fA-F]++\.?[0-9a-fA-F]*+|\.[0-9a-fA-F]++)[pP][-+]?[0-9]++"
    r"|(?:[0-9]++\.[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?|[0-9]++[eE][-+]?[0-9]++)"
)
"""A number with a point or an exponent. A lexer must try it before `INTEGER`."""

FUNCTIONS: dict[str, Callable[[float], float]] = {
    "deg": lambda x: x / math.pi * 180,
    "rad": lambda x: x * math.pi / 180,
    "sin": math.sin,
    "cos": math.cos,
    "tan": math.tan,
    "asin": math.asin,
    "acos": math.acos,
    "atan": math.atan,
}

_INTEGER = re.compile(INTEGER)
_ESCAPES = dict(zip(b"ntrbf\"'\\/", b"\n\t\r\b\f\"'\\/", strict=True))
_ESCAPE = rb"(?s)((?:\\u[0-9a-fA-F]{4})++)|\\x([0-9a-fA-F]{2})|\\(.?)|[\x00-\x1f]"
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


def parse_string(literal: str, errors: str = "strict") -> str:
    """Read the text of a string literal, given with its quotes. `errors` is as for `bytes.decode`."""
    body = literal[1:-1]
    if "\\" not in body and body.isprintable():
        return body
    try:
        return re.sub(_ESCAPE, _unescape, body.encode("utf-8", errors)).decode("utf-8", errors)
    except UnicodeError:
        raise ValueError("the string is not valid UTF-8") from None


def _unescape(match: re.Match[bytes]) -> bytes:
    units, byte, letter = match.groups()
    if units:
        try:
            return bytes.fromhex(units.replace(b"\\u", b"").decode()).decode("utf-16-be").encode()
        except UnicodeError:
            raise ValueError("the string has a \\u surrogate without its pair") from None
    if byte:
        return bytes([int(byte, 16)])
    if letter is None:
        raise ValueError(f"the string holds a control character; write it as \\x{match[0][0]:02x}")
    if letter in (b"u", b"x"):
        raise ValueError(f"\\{letter.decode()} takes {4 if letter == b'u' else 2} hexadecimal digits")
    if not letter or letter[0] not in _ESCAPES:
        raise ValueError(f"unknown escape \\{letter.decode(errors='replace')}; write a backslash as \\\\")
    return bytes([_ESCAPES[letter[0]]])


def parse_scalar(text: str, scalar: Scalar) -> bool | int | float:
    """Read a value of type `scalar` from a number, a word such as `true` or `-inf`, or a string's content."""
    if scalar.is_float:
        value = parse_float(text)
        overflows = scalar is Scalar.FLOAT32 and abs(value) >= _FLOAT32_OVERFLOW
        return math.copysign(math.inf, value) if overflows else value
    if scalar is not Scalar.BOOL:
        return parse_integer(text, scalar)
    if text in ("true", "false"):
        return text == "true"
    try:
        return bool(parse_integer(text, Scalar.UINT8))
    except ValueError:
        raise ValueError(f"expected true or false, found {quote(text)}") from None


def parse_integer(text: str, scalar: Scalar) -> int:
    """Read a decimal or hexadecimal integer within the range of `scalar`. `010` is ten."""
    low, high = scalar.bounds
    if len(text) <= 20 and text.isascii() and text.isdecimal() and (value := int(text)) <= high:
        return value  # Most are like this.
    text = text.strip(" ")
    if not _INTEGER.fullmatch(text):
        raise ValueError(f"expected an integer, found {quote(text)}")
    digits = text.lstrip("+-0xX") or "0"
    if len(digits) <= 20:
        value = int(digits, 16 if "x" in text.lower() else 10) * (-1 if text[0] == "-" else 1)
        if low <= value <= high:
            return value
    raise ValueError(f"{quote(text)} does not fit {scalar}, which holds {low} to {high}")


def parse_float(text: str) -> float:
    """Read the double nearest to a decimal or hexadecimal number, or an infinity or NaN."""
    text = text.strip(" ")
    if not re.fullmatch(rf"{FLOAT}|[-+]?(?:[0-9]+|(?ai:inf|infinity|nan))", text):
        if _INTEGER.fullmatch(text):
            raise ValueError(f"a hexadecimal float needs an exponent, as in {quote(text + 'p0')}")
        raise ValueError(f"expected a number, found {quote(text)}")
    try:
        return float.fromhex(text) if "x" in text.lower() else float(text)
    except OverflowError:
        return -math.inf if text[0] == "-" else math.inf


def call(function: str, argument: float) -> float:
    """Evaluate a call such as `rad(180)`. Like flatc, this keeps 12 decimals."""
    if function not in FUNCTIONS:
        raise ValueError(f"unknown function {quote(function)}; there are {', '.join(FUNCTIONS)}")
    try:
        return round(FUNCTIONS[function](argument), 12)
    except ValueError:
        return math.nan


def quote(text: str) -> str:
    """Quote a user's word, and keep it short enough for a message."""
    return f"`{text}`" if len(text) <= 80 else f"`{text[:77]}...`"
