"""These functions read numbers, enums and strings in every form that flatc takes, however unusual."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any

from pyschema.errors import DataError, DecodeError, printable
from pyschema.runtime.json import spelling
from pyschema.runtime.mirror.markers import NonUtf8Str
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Real
from pyschema.runtime.plan.records import Field
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.support import literals

_STARTS_AS_NAME = re.compile(r" *[A-Za-z_]").match


class Word(str):
    """This is a name or number without quotes, whose meaning depends on the type of its field."""

    __slots__ = ()


def unexpected(expected: str, value: object) -> DecodeError:
    if isinstance(value, str):
        found = ("the string " if type(value) is not Word else "") + printable(literals.quote(value))
    elif value is None or isinstance(value, bool):
        found = {None: "null", True: "true", False: "false"}[value]
    elif isinstance(value, int | float):
        is_huge = isinstance(value, int) and value.bit_length() > 128
        found = "a huge integer" if is_huge else f"the number {value}"
    else:
        found = "an object" if isinstance(value, Mapping) else "a list" if is_list(value) else ""
    return DecodeError(f"expected {expected}, found {found or type(value).__name__}")


def is_list(value: object) -> bool:
    if isinstance(value, str | bytes | bytearray):
        return False
    return isinstance(value, Sequence) or getattr(value, "ndim", 0) == 1


def read_list(value: Any) -> list[object]:
    if not is_list(value):
        raise unexpected("a list", value)
    return list(value)


def read_string(value: object, allow_non_utf8: bool = False) -> str:
    if not isinstance(value, str) or type(value) is Word:
        raise unexpected("a string in quotes" if type(value) is Word else "a string", value)
    try:
        data = value.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise DecodeError("the string has a \\u surrogate without its pair") from None
    try:
        return data.decode()
    except UnicodeDecodeError:
        if allow_non_utf8 or isinstance(value, NonUtf8Str):
            return NonUtf8Str(data.decode("utf-8", "surrogateescape"))
        raise DecodeError("the string is not valid UTF-8; allow_non_utf8=True reads it as it is") from None


def read_float(kind: Real, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        raise unexpected("a number", value)
    try:
        if not isinstance(value, str):
            return kind.check(value)
        number = literals.parse_float(value)
        if math.isinf(number) and "inf" not in value.lower():
            raise ValueError(f"{literals.quote(value)} is out of range for {kind.scalar}")
        return kind.check(number)
    except ValueError as error:
        raise as_fault(error) from None


def read_bool(kind: Boolean, value: object) -> bool:
    is_numpy = isinstance(value, numbers.Integral) or type(value).__name__ in ("bool", "bool_")
    try:
        if isinstance(value, str) or type(value) is int:
            return bool(literals.parse_scalar(str(value), kind.scalar))
        if is_numpy:
            return kind.check(value)
    except ValueError as error:
        raise as_fault(error) from None
    raise unexpected("true or false", value)


def read_integer(field: Field, kind: Integer | Enumeration | UnionPlan, value: object) -> int:
    """Read an integer, the number of an enum's member, or a union's tag."""
    integer = kind if isinstance(kind, Integer) else kind.integer
    if not isinstance(value, str) and (isinstance(value, bool) or not isinstance(value, numbers.Integral)):
        raise unexpected("an integer" if kind is integer else "a member's name", value)
    try:
        number = _parse_integer(field, kind, integer, value) if isinstance(value, str) else value
        if isinstance(kind, Enumeration):
            return int(kind.check(number))
        return int(integer.check(number, "an integer"))
    except ValueError as error:
        raise as_fault(error) from None


def _parse_integer(field: Field, kind: Integer | Enumeration | UnionPlan, integer: Integer, text: str) -> int:
    is_name = _STARTS_AS_NAME(text)
    if spelling.takes_hash(field, integer) and (is_name or type(text) is not Word):
        return spelling.hashed(field, integer, text)
    if not is_name:
        return literals.parse_integer(text, integer.scalar)
    if isinstance(kind, UnionPlan):
        return spelling.member_number(kind, text.strip())
    if isinstance(kind, Enumeration):
        return reduce(or_, (spelling.member_number(kind, word) for word in text.split()))
    return reduce(or_, (spelling.qualified_number(field, word) for word in text.split()))


def as_fault(error: ValueError) -> DecodeError:
    if isinstance(error, DataError):
        return DecodeError(error.reason, error.path, error.offset)
    return DecodeError(printable(str(error)))
