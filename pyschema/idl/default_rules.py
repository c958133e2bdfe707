"""`field_default` evaluates and checks the default value of a field."""

from __future__ import annotations

from typing import assert_never

from pyschema import model
from pyschema.idl.faults import suggest
from pyschema.idl.name_binding import candidates
from pyschema.idl.rule_context import Context
from pyschema.idl.syntax import Item, Word
from pyschema.model import Array, Default, Named, Scalar, String, Vector
from pyschema.support import literals
from pyschema.support.literals import quote

_ZEROS = {scalar: literals.parse_scalar("0", scalar) for scalar in Scalar}


def field_default(item: Item, type_: model.Type, namespace: str, context: Context) -> Default:
    """Say what an absent field reads as, whether the schema says so or not."""
    scalar = context.scalar_of(type_)
    default: Default = _ZEROS[scalar] if scalar else None
    try:
        if item.value:
            default = _evaluate(item.value, type_, namespace, context)
        _check_member(item, default, type_, context)
    except ValueError as error:
        context.fault(item.value or item, str(error))
    return default


def _evaluate(value: Word, type_: model.Type, namespace: str, context: Context) -> Default:
    scalar = context.scalar_of(type_)
    if value.kind == "call" and not (scalar and scalar.is_float):
        raise ValueError("a function can give the default of a float or double only")
    if scalar:
        if value.text == "null":
            return None
        if scalar.is_integer and (value.text[:1].isalpha() or value.text[:1] == "_"):
            return _named_value(value.text, type_, scalar, namespace, context)
        return literals.parse_scalar(value.text, scalar)
    if value.kind == "name" and value.text == "null":
        raise ValueError("only a scalar or enum takes `= null`; other fields are optional without it")
    match type_:
        case String() if value.kind == "string":
            return value.text
        case String():
            raise ValueError("the default of a string goes in quotes")
        case Vector() if value.kind == "list":
            return ()
        case Vector():
            raise ValueError("the only default that a vector can have is `[]`")
        case Scalar() | Named() | Array():
            raise ValueError(f"a field of the type {quote(str(type_))} cannot have a default")
        case _:
            assert_never(type_)


def _named_value(text: str, type_: model.Type, scalar: Scalar, namespace: str, context: Context) -> int:
    """Combine the bits of the members that `text` lists. A plain integer takes them as `Enum.Member`."""
    number = 0
    for word in text.split(" "):
        if isinstance(type_, Named):
            enum, member = type_.name, word
        else:
            prefix, _, member = word.partition(".")
            enum = next((name for name in candidates(prefix, namespace) if name in context.enum_values), "")
            if not (enum and member):
                raise ValueError(f"expected an integer, found {quote(word)}")
        values = context.enum_values[enum]
        if member not in values:
            raise ValueError(f"{quote(enum)} has no member {quote(member)}{suggest(member, values)}")
        number |= values[member]
    return literals.parse_integer(str(number), scalar)


def _check_member(item: Item, default: Default, type_: model.Type, context: Context) -> None:
    is_array = isinstance(type_, Array)
    enum = context.enum_of(type_.element if isinstance(type_, Array) else type_)
    if enum is None:
        return
    if default is None and not is_array:
        if "null" in context.enum_values[enum.name]:
            raise ValueError(f"`= null` is ambiguous, because {quote(enum.name)} has a member called null")
    elif (default or 0) not in context.enum_numbers[enum.name] and not enum.bit_flags:
        source = "" if item.value else f", which {quote(item.name)} defaults to"
        raise ValueError(f"{quote(enum.name)} has no member with the value {default or 0}{source}")
