"""Bytes to samples by way of the `flatbuffers` package, which shares no code with our codec."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import flatbuffers
from flatbuffers import flexbuffers, number_types

from pyschema.checks.drift.exchange.samples import Tagged, held_type
from pyschema.model import (
    Array,
    Declaration,
    Enum,
    Field,
    Named,
    Scalar,
    Struct,
    Table,
    Type,
    Union,
    Vector,
    element_of,
    inline_size,
)

_FLAGS = {scalar: getattr(number_types, f"{scalar.value.capitalize()}Flags") for scalar in Scalar}


class Misplaced(Exception):
    """A value that is not aligned as its type or its schema demands."""


class Witness:
    """Reads one buffer. If it is to be `aligned`, a value that is out of place raises `Misplaced`."""

    def __init__(self, declarations: Mapping[str, Declaration], buffer: bytes, *, aligned: bool) -> None:
        self.declarations, self.buffer, self.aligned = declarations, buffer, aligned
        self.whole = flatbuffers.Table(buffer, 0)

    def behind(self, type_: Type, position: int = 0) -> Any:
        """Read what an offset leads to, as a sample. In a union, that may be a struct."""
        return self.value(type_, self.follow(position) if _is_inline(type_) else position)

    def checked(self, position: int, alignment: int, what: object) -> int:
        if self.aligned and position % alignment:
            raise Misplaced(f"{what} lies at byte {position}, which is not a multiple of {alignment}")
        return position

    def follow(self, position: int, far: bool = False) -> int:
        """Where the offset at `position` leads. A `far` one has 64 bits."""
        return position + int(self.value(Scalar.UINT64 if far else Scalar.UINT32, position))

    def value(self, type_: Type, position: int, far: bool = False) -> Any:
        if isinstance(type_, Scalar):
            return self.whole.Get(_FLAGS[type_], self.checked(position, type_.size, f"a {type_}"))
        if isinstance(type_, Array):
            return self.elements(type_.element, position, type_.length)
        match self.declared(type_):
            case Enum(underlying=underlying):
                return self.value(underlying, position)
            case Struct() as inline:
                self.checked(position, inline.alignment, inline.name)
                return {
                    field.name: self.value(field.type, position + field.offset) for field in inline.fields
                }
            case Table() as table:
                stored = flatbuffers.Table(self.buffer, self.follow(position))
                return {field.name: self.field(table, field, stored) for field in table.fields}
        start = self.follow(position, far) + 4
        end = start + self.value(Scalar.UINT32, start - 4)
        return self.buffer[start:end].decode() + ("" if self.buffer[end] == 0 else " without a final NUL")

    def elements(self, element: Type, start: int, count: int) -> list[Any]:
        step = inline_size(element, self.declarations)[0] if _is_inline(element) else 4
        return [self.value(element, start + index * step) for index in range(count)]

    def field(self, table: Table, field: Field, stored: Any) -> Any:
        offset = stored.Offset(4 + 2 * field.id)
        if not offset:
            return None
        position, union = stored.Pos + offset, self.declared(element_of(field.type))
        tag_at = stored.Pos + stored.Offset(2 + 2 * field.id) if isinstance(union, Union) else 0
        if not isinstance(field.type, Vector):
            if isinstance(union, Union):
                return self.member(union, self.value(union.underlying, tag_at), position)
            return self.value(field.type, position, field.offset64)
        length = Scalar.UINT64 if field.vector64 else Scalar.UINT32
        start = self.follow(position, field.offset64) + length.size
        count = self.value(length, start - length.size)
        if count:
            self.checked(start, field.force_align or 1, f"{table.name}.{field.name}")
        if field.nested:
            inner = Witness(self.declarations, self.buffer[start : start + count], aligned=self.aligned)
            return inner.behind(held_type(field))
        if field.flexbuffer:
            return flexbuffers.Loads(self.buffer[start : start + count])
        if isinstance(union, Union):
            tags = self.elements(union.underlying, self.follow(tag_at) + 4, count)
            return [self.member(union, tag, start + 4 * index) for index, tag in enumerate(tags)]
        return self.elements(field.type.element, start, count)

    def member(self, union: Union, tag: int, position: int) -> Tagged:
        held = next((member.type for member in union.members if member.value == tag), None)
        return Tagged(tag, held, held and self.behind(held, position))

    def declared(self, type_: Type) -> Declaration | None:
        return self.declarations[type_.name] if isinstance(type_, Named) else None


def _is_inline(type_: Type) -> bool:
    return isinstance(type_, Scalar) or (isinstance(type_, Named) and type_.kind in ("enum", "struct"))
