"""These functions make the model of a table or struct, and check its names, slots and layout."""

from __future__ import annotations

from itertools import accumulate
from typing import TypeAlias, assert_type

from pyschema import model
from pyschema.idl import limits
from pyschema.idl.field_rules import build_field, field_type
from pyschema.idl.rule_context import Context, alignment, element_facts
from pyschema.idl.syntax import Declaration, Item
from pyschema.model import Named, Scalar, String, Vector, is_union
from pyschema.support.literals import parse_integer, quote

_Typed: TypeAlias = list[tuple[Item, model.Type | None]]


def build_table(table: Declaration, context: Context) -> model.Table:
    typed = _typed_fields(table, context)
    fields = [
        build_field(item, type_, table, slot, 0, context)
        for (item, type_), slot in zip(typed, _slots(table, typed, context), strict=True)
        if type_
    ]
    return model.Table(**element_facts(table), fields=tuple(fields))


def build_struct(struct: Declaration, context: Context) -> model.Struct:
    if not (struct.items or struct.partial):
        context.fault(struct, "a struct needs at least one field")
    typed = [(item, type_) for item, type_ in _typed_fields(struct, context) if type_]
    parts = [model.inline_size(type_, context.declarations) for _, type_ in typed]
    force_align = None
    if attribute := struct.attributes.get("force_align"):
        natural = max((part[1] for part in parts), default=1)
        force_align = alignment(attribute, natural, limits.STRUCT_ALIGNMENT, context)
    offsets, size, aligned = model.lay_out_struct(parts, force_align)
    if size > limits.STRUCT_BYTES:
        context.fault(struct, f"this struct takes {size} bytes; the limit is {limits.STRUCT_BYTES}")
        size = 0  # The structs that hold it are not at fault.
    held = (model.element_of(type_) for _, type_ in typed)
    depths = (context.struct_depths.get(type_.name, 0) for type_ in held if isinstance(type_, Named))
    depth = context.struct_depths[struct.name] = 1 + max(depths, default=0)
    if depth == limits.STRUCT_DEPTH + 1:
        context.fault(struct, f"structs are nested more than {limits.STRUCT_DEPTH} deep")
    fields = [build_field(*pair, struct, index, offsets[index], context) for index, pair in enumerate(typed)]
    element = element_facts(struct, {"force_align"})
    return model.Struct(
        **element, fields=tuple(fields), size=size, alignment=aligned, force_align=force_align
    )


def _typed_fields(record: Declaration, context: Context) -> _Typed:
    typed = [(item, field_type(item.type, record, context)) for item in record.items if item.type]
    first: dict[str, Item] = {}
    for item in record.items:
        if (earlier := first.setdefault(item.name, item)) is not item:
            context.fault(item, f"{quote(item.name)} is already declared on line {earlier.position.line}")
    for item, type_ in typed:
        for name in filter(first.__contains__, _reserved_names(item, type_)):
            context.fault(first[name], f"the name {quote(name)} is reserved by the field {quote(item.name)}")
    keys = [item for item in record.items if "key" in item.attributes]
    for item in keys[1:]:
        context.fault(item.attributes["key"], f"only one field can be the key, and {quote(keys[0].name)} is")
    return typed


def _reserved_names(item: Item, type_: model.Type | None) -> list[str]:
    """List the names that a field's hidden tag and its accessors in other languages take."""
    suffixes = ["_type"] if is_union(type_) else []
    match type_:
        case Vector() if "vector64" not in item.attributes:
            suffixes += [tag + length for tag in ("", *suffixes) for length in ("_length", "Length")]
        case String():
            suffixes += ["_byte_vector", "ByteVector"]
        case Named(kind="union"):
            suffixes.append("Type")
        case _:
            assert_type(type_, Scalar | Named | Vector | model.Array | None)
    return [item.name + suffix for suffix in suffixes]


def _slots(table: Declaration, typed: _Typed, context: Context) -> list[int]:
    widths = [2 if is_union(type_) else 1 for _, type_ in typed]
    if sum(widths) > limits.TABLE_SLOTS:
        context.fault(table, f"a table has at most {limits.TABLE_SLOTS} fields, counting a union as two")
    implied = [end - 1 for end in accumulate(widths)]
    stated = [item.attributes["id"].text if "id" in item.attributes else None for item in table.items]
    if set(stated) <= {None} or stated == list(map(str, implied)):
        return implied
    slots = [_stated_id(item, width, context) for item, width in zip(table.items, widths, strict=True)]
    owners: dict[int, str] = {}
    for item, slot, width in zip(table.items, slots, widths, strict=True):
        claims = {slot: quote(item.name), slot - 1: f"the tag of the union {quote(item.name)}"}
        for claimed, claimant in list(claims.items())[:width] if slot >= 0 else ():
            if owners.setdefault(claimed, claimant) is not claimant:
                message = f"{claimant} has id {claimed}, as {owners[claimed]} does"
                context.fault(item.attributes["id"], message)
    whole = not table.partial and all(type_ for _, type_ in typed) and len(owners) == sum(widths)
    gap = next((slot for slot in range(len(owners)) if slot not in owners), None)
    if whole and gap is not None:
        after = table.items[slots.index(min(slot for slot in slots if slot > gap))]
        context.fault(after.attributes["id"], f"ids must run from 0 without a gap, and no field has id {gap}")
    return slots


def _stated_id(item: Item, width: int, context: Context) -> int:
    """Read a field's id, or give -1 after a fault."""
    attribute = item.attributes.get("id")
    if attribute is None:
        context.fault(item, f"{quote(item.name)} needs an id, because other fields of this table have one")
        return -1
    try:
        if (slot := parse_integer(attribute.text, Scalar.UINT16)) < width - 1:
            raise ValueError("a union's is at least 1, because its tag takes the id below")
    except ValueError as error:
        context.fault(attribute, f"the id of {quote(item.name)}: {error}")
        return -1
    return slot
