"""Samples to and from bytes by way of the `flatbuffers` package, which shares no code with our codec."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any

import flatbuffers
from flatbuffers import flexbuffers, number_types

from pyschema.checks.drift.exchange.samples import Record, Tagged, held_type
from pyschema.model import (
    Array,
    Declaration,
    Enum,
    Field,
    Member,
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
    def __init__(self, declarations: Mapping[str, Declaration]) -> None:
        self.declarations = declarations
        unions = (each for each in declarations.values() if isinstance(each, Union))
        self._members = {(union.name, m.value): m for union in unions for m in reversed(union.members)}

    def member(self, union: Union, tag: int) -> Member | None:
        return self._members.get((union.name, tag))

    def read(self, name: str, buffer: bytes, *, aligned: bool = False) -> Record:
        """What a buffer stores, with the defaults of the numbers and strings that it does not."""
        reader, root = _Reader(self, buffer, aligned), Named("table", name)
        # The root of a nested_flatbuffer may be a struct, which is read in place.
        record: Record = reader.value(root, reader.follow(0) if self.size(root) else 0)
        return record

    def write(self, name: str, record: Record, identifier: str | None = None) -> bytes:
        writer = _Writer(self)
        root = writer.write_apart(Named("table", name), record)
        writer.builder.Finish(root, identifier.encode() if identifier else None)
        return bytes(writer.builder.Output())

    def declared(self, type_: Type | None) -> Declaration | None:
        return self.declarations[type_.name] if isinstance(type_, Named) else None

    def size(self, type_: Type) -> tuple[int, int] | None:
        """The size and alignment of what is stored inline. None for what lies behind an offset."""
        inline = isinstance(type_, Scalar | Array) or isinstance(self.declared(type_), Enum | Struct)
        return inline_size(type_, self.declarations) if inline else None


class _Reader:
    def __init__(self, witness: Witness, buffer: bytes, aligned: bool) -> None:
        self.witness, self.buffer, self.aligned = witness, buffer, aligned
        self.whole = flatbuffers.Table(buffer, 0)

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
        match self.witness.declared(type_):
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
        step = (self.witness.size(element) or (4, 4))[0]
        return [self.value(element, start + index * step) for index in range(count)]

    def field(self, table: Table, field: Field, stored: Any) -> Any:
        offset = stored.Offset(4 + 2 * field.id)
        if not offset:
            return [] if field.default == () else field.default
        position, union = stored.Pos + offset, self.witness.declared(element_of(field.type))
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
            return self.witness.read(field.nested, self.buffer[start : start + count], aligned=self.aligned)
        if field.flexbuffer:
            return flexbuffers.Loads(self.buffer[start : start + count])
        if isinstance(union, Union):
            tags = self.elements(union.underlying, self.follow(tag_at) + 4, count)
            return [self.member(union, tag, start + 4 * index) for index, tag in enumerate(tags)]
        return self.elements(field.type.element, start, count)

    def member(self, union: Union, tag: int, position: int) -> Tagged:
        member = self.witness.member(union, tag)
        if member is None or member.type is None:
            return Tagged(tag, None)
        return Tagged(
            tag,
            self.value(member.type, self.follow(position) if self.witness.size(member.type) else position),
        )


class _Writer:
    def __init__(self, witness: Witness) -> None:
        self.witness = witness
        self.builder = flatbuffers.Builder()

    def packed(self, type_: Type, value: Any) -> bytes:
        declaration = self.witness.declared(type_)
        if isinstance(type_, Array):
            return b"".join(self.packed(type_.element, each) for each in value)
        if isinstance(declaration, Struct):
            data = b""
            for field in declaration.fields:
                data = data.ljust(field.offset, b"\0") + self.packed(field.type, value[field.name])
            return data.ljust(declaration.size, b"\0")
        scalar = declaration.underlying if isinstance(declaration, Enum) else type_
        assert isinstance(scalar, Scalar)
        return struct.pack(f"<{scalar.code}", value)

    def place(self, data: bytes, alignment: int) -> int:
        self.builder.Prep(alignment, len(data))
        for byte in reversed(data):
            self.builder.PrependByte(byte)
        return int(self.builder.Offset())

    def write_apart(self, type_: Type, value: Any) -> int:
        """Write what an offset leads to, and return its place."""
        declaration = self.witness.declared(type_)
        if isinstance(declaration, Union):
            member = self.witness.member(declaration, value.tag)
            assert member is not None and member.type is not None
            return self.write_apart(member.type, value.value)
        if isinstance(declaration, Struct):
            return self.place(self.packed(type_, value), declaration.alignment)
        if isinstance(declaration, Table):
            return self.table(declaration, value)
        return int(self.builder.CreateString(value))

    def vector(self, element: Type, values: list[Any], field: Field) -> int:
        declaration, length = (
            self.witness.declared(element),
            Scalar.UINT64 if field.vector64 else Scalar.UINT32,
        )
        for key in (
            [f.name for f in declaration.fields if f.key] if isinstance(declaration, Table | Struct) else []
        ):
            values = sorted(values, key=lambda record, key=key: _comparable(record[key]))  # type: ignore[misc]
        if size := self.witness.size(element):
            alignment = max(size[1], length.size, field.force_align or 1, 32 if field.nested else 1)
            self.place(b"".join(self.packed(element, value) for value in values), alignment)
        else:
            places = [self.write_apart(element, value) for value in values]
            self.builder.Prep(max(4, field.force_align or 1), 4 * len(places))
            for place in reversed(places):
                self.builder.PrependUOffsetTRelative(place)
        return self.place(self.packed(length, len(values)), length.size)

    def table(self, table: Table, record: Record) -> int:
        inline: dict[int, tuple[Type, Any]] = {}
        offsets: dict[int, tuple[int, bool]] = {}
        for field in table.fields:
            if field.name not in record:
                continue
            value, union = record[field.name], self.witness.declared(element_of(held_type(field)))
            if field.nested:
                value = list(self.witness.write(field.nested, value))
            elif field.flexbuffer:
                value = list(flexbuffers.Dumps(value))
            if isinstance(field.type, Vector):
                offsets[field.id] = self.vector(field.type.element, value, field), field.offset64
                if isinstance(union, Union):
                    offsets[field.id - 1] = (
                        self.vector(union.underlying, [v.tag for v in value], field),
                        False,
                    )
            elif self.witness.size(field.type):
                inline[field.id] = field.type, value
            else:
                offsets[field.id] = self.write_apart(field.type, value), field.offset64
                if isinstance(union, Union):
                    inline[field.id - 1] = union.underlying, value.tag
        self.builder.StartObject(max([*inline, *offsets], default=-1) + 1)
        for slot, (type_, value) in inline.items():
            self.place(self.packed(type_, value), inline_size(type_, self.witness.declarations)[1])
            self.builder.Slot(slot)
        for slot, (place, far) in offsets.items():
            width = Scalar.UINT64 if far else Scalar.UINT32
            self.builder.Prep(width.size, 0)
            self.place(self.packed(width, self.builder.Offset() + width.size - place), width.size)
            self.builder.Slot(slot)
        return int(self.builder.EndObject())


def _comparable(key: Any) -> Any:
    """A struct or an array is ordered by its parts in turn."""
    parts = key.values() if isinstance(key, dict) else key
    return [*map(_comparable, parts)] if isinstance(key, dict | list) else key
