"""`differences` lists every fact on which two models of one schema differ."""

from __future__ import annotations

import ctypes
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from pyschema.model import Default, Element, Field, Scalar, Schema, Type, short_name


class Mismatch(NamedTuple):
    """One fact about `subject` (`Monster.hp`), with its value in each of two models."""

    subject: str
    fact: str
    """The name of an attribute in the model, or "kind". "exists" has the values True and False."""
    a: object
    b: object

    def describe(self, a_name: str, b_name: str) -> str:
        if self.fact == "exists":
            has, lacks = (a_name, b_name) if self.a else (b_name, a_name)
            return f"{self.subject} is in {has} but not in {lacks}"
        a, b = ("none" if value is None else value for value in (self.a, self.b))
        return f"{self.subject} has {self.fact} {a} in {a_name} but {b} in {b_name}"


def differences(a: Schema, b: Schema, *, reflected: bool = False) -> list[Mismatch]:
    """Compare two models by name. The order of declarations, fields and members does not count.

    `reflected` says that one of them was read from a .bfbs, which lacks some defaults and namespaces.
    """
    found = [
        Mismatch("the schema", fact, getattr(a, fact), getattr(b, fact))
        for fact in ("root", "identifier", "extension")
        if getattr(a, fact) != getattr(b, fact)
    ]
    found += _parts("", a.declarations.values(), b.declarations.values(), reflected)
    return found


def spell_default(default: Default, type_: Type) -> str:
    """Spell a default so that texts are equal just when stored values are: 0.1 as a float32, NaN, -0.0."""
    if isinstance(default, int | float) and isinstance(type_, Scalar) and type_.is_float:
        if type_ is Scalar.FLOAT64:
            return repr(float(default))
        stored = ctypes.c_float(default).value
        spellings = (float(f"{stored:.{digits}g}") for digits in range(1, 10))
        return repr(next((short for short in spellings if ctypes.c_float(short).value == stored), stored))
    if isinstance(default, bool):
        return str(default).lower()
    if default == ():
        return "[]"
    return "null" if default is None else repr(default)


def _parts(
    prefix: str,
    a_parts: Iterable[Element],
    b_parts: Iterable[Element],
    reflected: bool,
) -> Iterator[Mismatch]:
    a_named, b_named = ({part.name: part for part in parts} for parts in (a_parts, b_parts))
    for name in a_named | b_named:
        a, b = a_named.get(name), b_named.get(name)
        if a is None or b is None:
            yield Mismatch(prefix + name, "exists", a is not None, b is not None)
        elif type(a) is not type(b):
            yield Mismatch(name, "kind", type(a).__name__.lower(), type(b).__name__.lower())
        else:
            kind: type = type(a)
            for fact in _facts(kind):
                if getattr(a, fact) is getattr(b, fact):
                    continue
                a_value, b_value = _value(a, fact, reflected), _value(b, fact, reflected)
                if isinstance(a_value, tuple) and isinstance(b_value, tuple):
                    yield from _parts(f"{name}.", a_value, b_value, reflected)
                elif a_value != b_value:
                    yield Mismatch(prefix + name, fact, a_value, b_value)


@cache
def _facts(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.compare]


def _value(element: Element, fact: str, reflected: bool) -> object:
    value = getattr(element, fact)
    if isinstance(element, Field) and fact == "default":
        return spell_default(_as_reflected(value) if reflected else value, element.type)
    if reflected and fact == "nested":
        # A .bfbs has the root's name only as it was written, which several namespaces may have.
        return value and short_name(value)
    return dict(value) if isinstance(value, Mapping) else value


def _as_reflected(default: Default) -> Default:
    """A .bfbs has no string or vector defaults, and has 0 for -0.0 and for what overflows an int64."""
    if isinstance(default, str | tuple):
        return None
    if isinstance(default, float):
        return default or 0.0
    return 0 if default and default > Scalar.INT64.bounds[1] else default
