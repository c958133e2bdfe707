"""Source for the usual values, which are the same in an object and in its dict, so only need checking."""

from __future__ import annotations

from pyschema.model import Scalar
from pyschema.runtime.plan import FieldPlan

_SHORT_LIST = 24
_ONE_DIGIT = 2**30 - 1
"""Python compares ints up to this size much more quickly."""


def is_plain(field: FieldPlan, variable: str) -> str:
    """A test for a bool, integer, finite double or string that fits its field as it is."""
    if field.kind == "string":
        return f"type({variable}) is str and {variable}.isascii()"
    if field.scalar is Scalar.BOOL:
        return f"type({variable}) is bool"
    if field.scalar.is_float:
        return f"type({variable}) is float and {variable} - {variable} == 0"
    low, high = field.scalar.bounds
    fits = f"{low} <= {variable} <= {high}"
    if high > _ONE_DIGIT:
        fits = f"(0 <= {variable} <= {_ONE_DIGIT} or {fits})"
    return f"type({variable}) is int and {fits}"


def is_int_list(field: FieldPlan) -> bool:
    is_list = field.form == "list" and field.length is None and not field.holds_buffer
    return is_list and field.kind == "scalar" and field.scalar.is_integer and not field.enum


def int_list_lines(field: FieldPlan, target: str, otherwise: str) -> list[str]:
    """Copy `v` to `target` if it is a short list of plain ints, else use `otherwise`."""
    return [
        f"if type(v) is list and len(v) < {_SHORT_LIST}:",
        "    for x in v:",
        f"        if not ({is_plain(field, 'x')}): {target} = {otherwise}; break",
        f"    else: {target} = v.copy()",
        f"else: {target} = {otherwise}",
    ]
