"""How types and fields are stored, with their names left out."""

from __future__ import annotations

from pyschema.model import (
    Array,
    Enum,
    Field,
    Named,
    Scalar,
    Schema,
    Struct,
    Type,
    Vector,
    element_of,
    inline_size,
)

_OFFSET_SIZE = 4


def stored_as(type_: Type, schema: Schema) -> Type:
    """An enum's underlying type; any other type itself."""
    declaration = schema.declarations[type_.name] if isinstance(type_, Named) else None
    return declaration.underlying if isinstance(declaration, Enum) else type_


def container(type_: Type) -> str | int | None:
    """The word "vector", the length of an array, or None for a single value."""
    return "vector" if isinstance(type_, Vector) else type_.length if isinstance(type_, Array) else None


def content(field: Field) -> str:
    return "a nested flatbuffer" if field.nested else "a flexbuffer" if field.flexbuffer else "plain bytes"


def alignment(field: Field, schema: Schema) -> int:
    """What the first element of a vector is aligned to. It follows the length, so never less than that."""
    element = element_of(field.type)
    inline = isinstance(element, Scalar) or (
        isinstance(element, Named) and element.kind in ("enum", "struct")
    )
    natural = inline_size(element, schema.declarations)[1] if inline else 1
    return max(field.force_align or 1, natural, _OFFSET_SIZE)


def grouping(struct: Struct) -> list[tuple[int, str | int | None, bool]]:
    """Where each field of a struct starts, and whether it is an array or a struct."""
    return [
        (field.offset, container(field.type), getattr(element_of(field.type), "kind", "") == "struct")
        for field in struct.fields
    ]


def leaves(struct: Struct, schema: Schema) -> dict[int, Type]:
    """The scalars and enums in a struct at any depth, by offset."""
    found: dict[int, Type] = {}
    waiting: list[tuple[int, Type]] = [(0, Named("struct", struct.name))]
    while waiting:
        offset, type_ = waiting.pop()
        if isinstance(type_, Array):
            size = inline_size(type_.element, schema.declarations)[0]
            waiting += [(offset + index * size, type_.element) for index in range(type_.length)]
        elif isinstance(type_, Named) and isinstance(inner := schema.declarations[type_.name], Struct):
            waiting += [(offset + field.offset, field.type) for field in inner.fields]
        else:
            found[offset] = type_
    return found
