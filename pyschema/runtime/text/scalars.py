"""Reading numbers, enums, strings and vectors of numbers, in every form that flatc takes."""

from __future__ import annotations

import math
import numbers
import re
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Any

from pyschema import literals
from pyschema.errors import DecodeError, EncodeError, printable
from pyschema.model import Scalar
from pyschema.runtime.plan import FieldPlan
from pyschema.runtime.text import floats, names
from pyschema.runtime.text.syntax import Word
from pyschema.runtime.values import as_number, as_utf8

_STARTS_AS_NAME = re.compile(r"[A-Za-z_]").match


def unexpected(expected: str, value: Any) -> DecodeError:
    if isinstance(value, str):
        found = ("the string " if type(value) is not Word else "") + printable(literals.quote(value))
    elif value is None or isinstance(value, bool):
        found = {None: "null", True: "true", False: "false"}[value]
    elif isinstance(value, int | float):
        found = (
            "a huge integer" if isinstance(value, int) and value.bit_length() > 128 else f"the number {value}"
        )
    else:
        found = "an object" if isinstance(value, Mapping) else "a list" if is_list(value) else ""
    return DecodeError(f"expected {expected}, found {found or type(value).__name__}")


def is_list(value: Any) -> bool:
    if isinstance(value, str | bytes | bytearray):
        return False
    return isinstance(value, Sequence) or getattr(value, "ndim", 0) == 1


def read_each(read: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
    """`map`, with the index in the path of an error."""
    items: list[Any] = []
    try:
        for row in zip(*columns, strict=True):
            items.append(read(*row))
    except DecodeError as error:
        raise error.inside(len(items))  # noqa: B904
    return items


def read_string(value: Any) -> str:
    if not isinstance(value, str) or type(value) is Word:
        raise unexpected("a string in quotes" if type(value) is Word else "a string", value)
    try:
        return as_utf8(value).decode()
    except EncodeError:
        raise DecodeError("the string is not valid UTF-8") from None


def read_number(field: FieldPlan, value: Any) -> Any:
    """A scalar, an enum member or a union's tag."""
    scalar = field.scalar
    try:
        if isinstance(value, str):
            value = _parse(field, value)
        elif scalar is Scalar.BOOL and type(value) is int:
            value = literals.parse_scalar(str(value), scalar)
        if scalar.is_float:
            return _read_float(scalar, value)
        is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        if scalar is Scalar.BOOL and not (is_integer or type(value).__name__ == "bool"):
            raise unexpected("true or false", value)
        if scalar is not Scalar.BOOL and not is_integer:
            raise unexpected(
                "a member's name" if field.enum or field.kind == "union" else "an integer", value
            )
        number = as_number(field, value)
    except ValueError as error:
        raise DecodeError(printable(str(error))) from None
    return field.enum.members[number] if field.enum else number


def _read_float(scalar: Scalar, value: Any) -> float:
    if type(value) is not float:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise unexpected("a number", value)
        try:
            value = float(value)
        except OverflowError:
            value = math.inf if value > 0 else -math.inf
    return floats.to_single(value) if scalar is Scalar.FLOAT32 else value


def _parse(field: FieldPlan, text: str) -> bool | int | float:
    if field.scalar.is_float:
        return literals.parse_float(text)
    if field.scalar.is_integer:
        is_name = _STARTS_AS_NAME(text)
        if names.takes_hash(field) and (is_name or type(text) is not Word):
            return names.hashed(field, text)
        if is_name:
            plan = field.union if field.kind == "union" else field.enum
            words = text.split()
            if field.kind == "union" and len(words) > 1:
                words = [text]
            if plan:
                return reduce(or_, (names.member_number(plan, word) for word in words))
            return reduce(or_, (names.qualified_number(field.owner, word) for word in words))
    return literals.parse_scalar(text, field.scalar)


def read_numbers(field: FieldPlan, value: Any) -> Any:
    """A vector or array of scalars or enums, in its field's form."""
    if field.scalar is Scalar.UINT8 and isinstance(value, bytes | bytearray):
        value = list(value)
    if type(value) is not list and not is_list(value):
        raise unexpected("a list", value)
    items = _read_plain_numbers(field, value)
    if items is None:
        items = read_each(lambda item: read_number(field, item), value)
    return in_form(field, items)


def _read_plain_numbers(field: FieldPlan, value: Sequence[Any]) -> Any:
    """All at once, or None if some element needs a closer look."""
    scalar, types = field.scalar, set(map(type, value))
    with suppress(OverflowError, ValueError, KeyError):
        if field.enum:
            by_name, members = names.numbers_by_name(field.enum), field.enum.members
            return [members[by_name[name]] for name in value] if types <= {str, Word} else None
        if scalar.is_float:
            if not types <= {float, int}:
                value = [literals.parse_float(item) if isinstance(item, str) else item for item in value]
                types = set(map(type, value))
            if types <= {float, int}:
                return floats.to_singles(value) if scalar is Scalar.FLOAT32 else list(map(float, value))
        elif scalar is Scalar.BOOL:
            return value if types <= {bool} else None
        elif types <= {int}:
            return bytes(value) if scalar is Scalar.UINT8 else array(scalar.code, value)
    return None


def in_form(field: FieldPlan, items: Any) -> Any:
    """Numbers that fit the field as a new list, as bytes or as an array."""
    if field.form != "array":
        return bytes(items) if field.form == "bytes" else list(items)
    import numpy

    return numpy.array(memoryview(items) if type(items) is bytes else items, field.scalar.code)
