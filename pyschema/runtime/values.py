"""Checking and converting the Python values that users put in fields, for every codec that writes."""

from __future__ import annotations

import operator
import reprlib
import struct
from collections.abc import Sequence
from typing import Any

from pyschema.errors import EncodeError
from pyschema.model import Scalar
from pyschema.runtime.columnar import Columnar
from pyschema.runtime.plan import FieldPlan, RecordPlan

PACKING_ERRORS = (struct.error, TypeError, ValueError, OverflowError)
"""What `struct` and comparisons raise on a value of the wrong type or size."""


class TooDeep(EncodeError):
    """Gathers the tables that it passes on its way up, in order to tell a cycle from mere depth."""

    def __init__(self) -> None:
        super().__init__("")
        self.tables: list[tuple[int, int]] = []
        """Each table's `id`, and the length of the path below it; innermost first."""

    def explain(self, depth: int) -> EncodeError:
        seen = set()
        for table, below in reversed(self.tables):
            if table in seen:
                path = self.path[: len(self.path) - below].rstrip(".")
                return EncodeError("this table contains itself, and a buffer cannot hold a cycle", path)
            seen.add(table)
        return EncodeError(
            f"tables nest more than {depth} deep; Limits(depth=...) raises that limit", self.path
        )


def final_error(error: EncodeError | RecursionError, root: RecordPlan, depth: int) -> EncodeError:
    """What to raise for an error that has come all the way up from writing a `root`."""
    if isinstance(error, RecursionError):
        error = EncodeError("tables nest deeper than Python's recursion limit allows, or form a cycle")
    fault = error.explain(depth) if isinstance(error, TooDeep) else error.with_traceback(None)
    return fault.inside(root.name)


def passing(error: EncodeError, name: str, table: Any) -> EncodeError:
    error.inside(name)
    if isinstance(error, TooDeep):
        error.tables.append((id(table), len(error.path)))
    return error


def missing() -> EncodeError:
    return EncodeError("this required field is missing")


def wrong_type(expected: str, value: object) -> EncodeError:
    found = "None" if value is None else type(value).__name__
    if isinstance(value, str | float | bytes):
        found += f" {reprlib.repr(value)}"
    return EncodeError(f"expected {expected}, found {found}")


def as_bool(value: Any) -> bool:
    """Take a bool, numpy's bool, 0 or 1. `struct` would take anything."""
    is_integral = hasattr(value, "__index__") or getattr(getattr(value, "dtype", None), "kind", "") == "b"
    if is_integral and not getattr(value, "ndim", 0) and value in (0, 1):
        return bool(value)
    raise wrong_type("a bool", value)


def as_number(field: FieldPlan, value: Any) -> Any:
    """A scalar or enum value as a plain bool, int or float that fits the field."""
    scalar = field.scalar
    if scalar is Scalar.BOOL:
        return as_bool(value)
    expected = field.enum.cls.__name__ if field.enum else "a number" if scalar.is_float else "an integer"
    if field.enum and hasattr(value, "__wire__") and type(value).__name__ != expected:
        raise wrong_type(expected, value)
    try:
        if scalar.is_float:
            struct.pack(f"<{scalar.code}", float(value) if isinstance(value, int) else value)
            return float(value)
        number = operator.index(value)
    except OverflowError:
        raise EncodeError(f"{_brief(value)} is out of range for {scalar}") from None
    except PACKING_ERRORS:
        raise wrong_type(expected, value) from None
    low, high = scalar.bounds
    if not low <= number <= high:
        raise EncodeError(f"{_brief(number)} is out of range for {scalar} ({low} to {high})")
    return number


def blame_number(plan: RecordPlan, record: Any, cause: Exception) -> EncodeError:
    """Find the number for which packing a table or struct raised `cause`."""
    for field in plan.fields:
        if field.kind == "scalar" and field.form == "single":
            value = getattr(record, field.attr)
            try:
                if value is not None or plan.is_struct or field.default is not None:
                    as_number(field, value)
            except EncodeError as error:
                return error.inside(field.name)
    return EncodeError(str(cause))


def _brief(number: Any) -> str:
    if isinstance(number, int) and number.bit_length() > 128:
        return f"an integer of {number.bit_length()} bits"
    return str(number)


def as_utf8(value: Any) -> bytes:
    if not isinstance(value, str):
        raise wrong_type("a str", value)
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        raise EncodeError(f"character {error.start} is a lone surrogate, which UTF-8 cannot hold") from None


def as_sequence(field: FieldPlan, value: Any) -> Sequence[Any]:
    """The elements of a vector or fixed array. Text, sets and iterators are refused."""
    if type(value) is list:
        return value
    if isinstance(value, Columnar):
        return value.tables()
    is_sequence = isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray)
    if not is_sequence and getattr(value, "ndim", 0) == 0:
        raise wrong_type("bytes" if field.form == "bytes" else "a list", value)
    return value  # type: ignore[no-any-return]


def pack_numbers(field: FieldPlan, value: Any) -> bytes | memoryview:
    """A vector or fixed array of scalars or enums as little-endian bytes, converted by value."""
    scalar = field.scalar
    if type(value) is not list:
        if scalar is Scalar.UINT8 and isinstance(value, bytes | bytearray | memoryview):
            view = memoryview(value)
            if view.format in ("B", "c") and view.c_contiguous:
                return view.cast("B") if view.nbytes else b""
        if hasattr(value, "__array__") or isinstance(value, memoryview):
            from pyschema.runtime.arrays import pack_array

            return pack_array(scalar, value)
        value = as_sequence(field, value)
    pack = struct.Struct(f"<{len(value)}{scalar.code}").pack
    exact = field.enum.cls if field.enum else bool if scalar is Scalar.BOOL else None
    if exact is None or set(map(type, value)) <= {exact}:
        try:
            return pack(*value)
        except PACKING_ERRORS:
            pass  # The loop below names the element.
    numbers: list[Any] = []
    try:
        for item in value:
            numbers.append(as_number(field, item))
    except EncodeError as error:
        raise error.inside(len(numbers)) from None
    return pack(*numbers)
