"""`build_enum` makes the model of an enum or union, and reports what breaks the rules."""

from __future__ import annotations

from pyschema import model
from pyschema.idl import syntax
from pyschema.idl.rule_context import Context, element_facts
from pyschema.model import Member, Scalar, String
from pyschema.support.literals import parse_integer, quote


def build_enum(declaration: syntax.Declaration, context: Context) -> model.Enum | model.Union:
    attributes, is_union = declaration.attributes, declaration.kind == "union"
    if "force_align" in attributes:
        context.fault(attributes["force_align"], "force_align does not apply to an enum or union")
    if is_union and "bit_flags" in attributes:
        context.fault(attributes["bit_flags"], "bit_flags does not apply to a union")
    bit_flags = not is_union and "bit_flags" in attributes
    underlying = _underlying(declaration, context)
    members = _members(declaration, underlying, bit_flags, context)
    element = element_facts(declaration, {"bit_flags"})
    if is_union:
        is_stated = declaration.underlying is not None
        return model.Union(**element, underlying=underlying, members=members, states_underlying=is_stated)
    members = members or (Member(name="NONE", value=1 if bit_flags else 0, position=declaration.position),)
    return model.Enum(**element, underlying=underlying, members=members, bit_flags=bit_flags)


def _underlying(declaration: syntax.Declaration, context: Context) -> Scalar:
    use = declaration.underlying
    if use is None and declaration.kind == "union":
        return Scalar.UINT8
    if use is None:
        example = quote(f"enum {model.short_name(declaration.name)} : short")
        context.fault(declaration, f"an enum needs an underlying type, as in {example}")
    elif use.target is not None:
        scalar = context.scalar_of(use.target)
        if scalar and scalar.is_integer:
            return scalar
        context.fault(use, f"the underlying type must be an integer type, not {quote(use.name)}")
    return Scalar.INT64


def _members(
    declaration: syntax.Declaration, underlying: Scalar, bit_flags: bool, context: Context
) -> tuple[Member, ...]:
    is_union = declaration.kind == "union"
    members: dict[str, Member] = {}
    number = 0 if is_union else -1
    bits = underlying.bounds[1].bit_length()
    for item in declaration.items:
        name = item.name.replace(".", "_")
        if not is_union and (item.type or name != item.name):
            context.fault(item, "a member of an enum is a bare name, with an optional `= value`")
        if name in members or (is_union and name == "NONE"):
            context.fault(item, f"{quote(declaration.name)} already has a member {quote(name)}")
            continue
        try:
            number = parse_integer(item.value.text if item.value else str(number + 1), underlying)
        except ValueError as error:
            context.fault(item.value or item, f"the value of {quote(name)}: {error}")
            number += 1
        else:
            if bit_flags and not 0 <= number < bits:
                message = f"a bit_flags value is a bit position, from 0 to {bits - 1} in {underlying}"
                context.fault(item.value or item, f"{message}; {quote(name)} is {number}")
        item.name = name
        members[name] = Member(
            **element_facts(item),
            value=1 << number if bit_flags and 0 <= number < bits else number,
            type=_held_type(item.type, context) if is_union and item.type else None,
            is_numbered=item.value is not None,
        )
    _check_distinct(list(members.values()), is_union, context)
    return tuple(members.values())


def _held_type(use: syntax.TypeUse, context: Context) -> String | model.Named | None:
    match use.target:
        case None | String() | model.Named(kind="table" | "struct") if not use.brackets:
            return use.target
    context.fault(use, "a union can hold only tables, structs and strings")
    return None


def _check_distinct(members: list[Member], is_union: bool, context: Context) -> None:
    """Report the shared values that flatc refuses. It lets members share any value but the lowest."""
    for member in members:
        if is_union and member.value == 0:
            context.fault(member, f"{quote(member.name)} cannot be 0, which in a union means NONE")
    lowest = min((member.value for member in members), default=0)
    sharing = [member for member in members if member.value == lowest]
    for member in sharing[1:] if not is_union or lowest < 0 else ():
        first = quote(sharing[0].name)
        context.fault(member, f"{quote(member.name)} has the value {lowest}, as {first} does")
