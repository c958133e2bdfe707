"""A `Witness` reads bytes into samples with the `flatbuffers` package, which shares no code with ours."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, assert_never

import flatbuffers
from flatbuffers import flexbuffers, number_types

from pyschema import model
from pyschema.checks.declarations import is_inline
from pyschema.checks.drift.exchange.samples import held_type
from pyschema.model import Declaration, Field, Named, Scalar, Type, Vector, element_of, inline_size

_FLAGS = {scalar: getattr(number_types, f"{scalar.value.capitalize()}Flags") for scalar in Scalar}


class Stored(dict[str, Any]):
    """The fields that a buffer holds of one table or struct."""

    def __init__(self, declaration: model.Table | model.Struct, fields: Iterable[tuple[str, Any]]) -> None:
        super().__init__(fields)
        self.declaration = declaration


class Witness:
    """Reads one buffer. If it is to be `aligned`, a value that is out of place raises ValueError."""

    def __init__(self, declarations: Mapping[str, Declaration], buffer: bytes, *, aligned: bool) -> None:
        self.declarations, self.buffer, self.aligned = declarations, buffer, aligned
        self.whole = flatbuffers.Table(buffer, 0)

    def behind(self, type_: Type, position: int = 0) -> Any:
        """Read what an offset leads to, as a sample. In a union, that may be a struct."""
        return self.value(type_, self.follow(position) if is_inline(type_) else position)

    def checked(self, position: int, alignment: int, what: object) -> int:
        if self.aligned and position % alignment:
            raise ValueError(f"{what} lies at byte {position}, which is not a multiple of {alignment}")
        return position

    def follow(self, position: int, far: bool = False) -> int:
        """Return where the offset at `position` leads. A `far` one has 64 bits."""
        return position + int(self.value(Scalar.UINT64 if far else Scalar.UINT32, position))

    def value(self, type_: Type, position: int, far: bool = False) -> Any:
        match self.declarations[type_.name] if isinstance(type_, Named) else type_:
            case Scalar() as scalar:
                return self.whole.Get(_FLAGS[scalar], self.checked(position, scalar.size, f"a {scalar}"))
            case model.String():
                start = self.follow(position, far) + 4
                end = start + self.value(Scalar.UINT32, start - 4)
                return self.buffer[start:end].decode() + (" without a final NUL" if self.buffer[end] else "")
            case model.Array(element=element, length=length):
                return self.elements(element, position, length)
            case model.Enum(underlying=underlying):
                return self.value(underlying, position)
            case model.Struct(fields=fields) as struct:
                self.checked(position, struct.alignment, struct.name)
                parts = ((field.name, self.value(field.type, position + field.offset)) for field in fields)
                return Stored(struct, parts)
            case model.Table() as table:
                stored = flatbuffers.Table(self.buffer, self.follow(position))
                return Stored(table, self.fields(table, stored))
            case model.Union() | Vector():
                raise TypeError(f"only a field of a table can hold {type_}")
            case unhandled:
                assert_never(unhandled)

    def elements(self, element: Type, start: int, count: int) -> list[Any]:
        step = inline_size(element, self.declarations)[0] if is_inline(element) else 4
        return [self.value(element, start + index * step) for index in range(count)]

    def fields(self, table: model.Table, stored: Any) -> Iterator[tuple[str, Any]]:
        for field in table.fields:
            if offset := stored.Offset(4 + 2 * field.id):
                tags, union = None, self.declared(element_of(field.type))
                if isinstance(union, model.Union):
                    type_ = Vector(union.underlying) if isinstance(field.type, Vector) else union.underlying
                    hidden = Field(name=f"{field.name}_type", type=type_, id=field.id - 1)
                    tags = self.field(hidden, stored.Pos + stored.Offset(4 + 2 * hidden.id), None)
                    yield hidden.name, tags
                yield field.name, self.field(field, stored.Pos + offset, tags)

    def field(self, field: Field, position: int, tags: Any) -> Any:
        union = self.declared(element_of(field.type))
        if not isinstance(field.type, Vector):
            if isinstance(union, model.Union):
                return self.member(union, tags, position)
            return self.value(field.type, position, field.offset64)
        length = Scalar.UINT64 if field.vector64 else Scalar.UINT32
        start = self.follow(position, field.offset64) + length.size
        count = self.value(length, start - length.size)
        if count:
            self.checked(start, field.force_align or 1, field.name)
        if field.nested:
            inner = Witness(self.declarations, self.buffer[start : start + count], aligned=self.aligned)
            return inner.behind(held_type(field))
        if field.flexbuffer:
            return flexbuffers.Loads(self.buffer[start : start + count])
        if isinstance(union, model.Union):
            places = range(start, start + 4 * count, 4)
            return [self.member(union, tag, at) for tag, at in zip(tags, places, strict=True)]
        return self.elements(field.type.element, start, count)

    def member(self, union: model.Union, tag: int, position: int) -> Any:
        held = next((member.type for member in union.members if member.value == tag), None)
        return held and self.behind(held, position)

    def declared(self, type_: Type) -> Declaration | None:
        return self.declarations[type_.name] if isinstance(type_, Named) else None
