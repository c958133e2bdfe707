"""The model as a binary schema, with what `flatc --schema --bfbs-builtins --bfbs-comments` puts into one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import assert_never

import flatbuffers

from pyschema import model
from pyschema.idl.binary import tables
from pyschema.idl.binary.tables import BaseType, Features
from pyschema.runtime.mirror.base import Table
from pyschema.runtime.mirror.classes import schema_of

_OFFSET_SIZE = 4


def binary_schema(root: type[Table]) -> bytes:
    """Make a .bfbs with this table as its root, from the classes that the table leads to."""
    if not (isinstance(root, type) and issubclass(root, Table)):
        raise TypeError(f"a binary schema needs the class of a mirror's table, not {root!r}")
    return write_binary(schema_of([], root))


def write_binary(schema: model.Schema) -> bytes:
    """Encode a schema as a .bfbs."""
    writer = _Writer(schema)
    objects = {record.name: writer.record(record) for record in writer.records}
    stored = tables.Schema(
        objects=list(objects.values()),
        enums=list(map(writer.enum, writer.enums)),
        file_ident=schema.identifier or "",
        file_ext=schema.extension or "",
        root_table=tables.Object(schema.root, []) if schema.root else None,
        services=[_service(service, objects) for file in schema.files for service in file.services],
        advanced_features=writer.features,
    )
    data = bytearray(stored.to_bytes())
    if schema.root:
        _point_at_root(data, writer.indices[schema.root])
    return bytes(data)


def _point_at_root(data: bytearray, index: int) -> None:
    """Make `root_table` an offset to one of the objects, since flatc finds the root by its address."""
    top = flatbuffers.table.Table(data, int.from_bytes(data[:4], "little"))
    objects_entry, root_entry = 4, 12
    place = top.Pos + top.Offset(root_entry)
    target = top.Indirect(top.Vector(top.Offset(objects_entry)) + _OFFSET_SIZE * index)
    data[place : place + _OFFSET_SIZE] = (target - place).to_bytes(_OFFSET_SIZE, "little")


def _service(service: model.Service, objects: Mapping[str, tables.Object]) -> tables.Service:
    calls = [
        tables.Call(call.name, objects[call.request], objects[call.response], _pairs(call.attributes))
        for call in service.methods
    ]
    return tables.Service(service.name, calls, _pairs(service.attributes), _lines(service.doc))


class _Writer:
    def __init__(self, schema: model.Schema) -> None:
        self._declarations = schema.declarations
        ordered = [schema.declarations[name] for name in sorted(schema.declarations)]
        self.records = [record for record in ordered if isinstance(record, model.Table | model.Struct)]
        self.enums = [enum for enum in ordered if isinstance(enum, model.Enum | model.Union)]
        self.indices = {record.name: index for index, record in enumerate(self.records)}
        self.indices |= {enum.name: index for index, enum in enumerate(self.enums)}
        self.features = Features(0)
        """The features that the declarations written so far use."""

    def enum(self, enum: model.Enum | model.Union) -> tables.Enum:
        nothing = tables.Type(base_size=1, element_size=1)
        values = [tables.EnumVal("NONE", 0, nothing)] if isinstance(enum, model.Union) else []
        for member in sorted(enum.members, key=lambda member: member.value):
            held = self._type(member.type) if member.type else nothing
            if member.type and not (isinstance(member.type, model.Named) and member.type.kind == "table"):
                self.features |= Features.ADVANCED_UNIONS
            doc, attributes = _lines(member.doc), _pairs(member.attributes)
            values.append(tables.EnumVal(member.name, _signed(member.value), held, doc, attributes))
        is_plain_union = isinstance(enum, model.Union) and enum.underlying is model.Scalar.UINT8
        base = BaseType.TAG if is_plain_union else BaseType[enum.underlying.name]
        underlying = tables.Type(base, BaseType.NONE, self.indices[enum.name], 0, enum.underlying.size, 1)
        attributes, doc = _pairs(model.spelled_attributes(enum)), _lines(enum.doc)
        return tables.Enum(
            enum.name, values, isinstance(enum, model.Union), attributes, doc, underlying_type=underlying
        )

    def record(self, record: model.Table | model.Struct) -> tables.Object:
        attributes, doc = _pairs(model.spelled_attributes(record)), _lines(record.doc)
        if isinstance(record, model.Table):
            fields = [stored for field in record.fields for stored in self._table_fields(field, record)]
            return tables.Object(record.name, fields, False, 1, 0, attributes, doc)
        fields = list(map(self._field, record.fields))
        ends = [*(field.offset for field in record.fields[1:]), record.size]
        for stored, field, end in zip(fields, record.fields, ends, strict=True):
            stored.offset = field.offset % (1 << 16)
            stored.padding = end - field.offset - model.inline_size(field.type, self._declarations)[0]
        return tables.Object(record.name, fields, True, record.alignment, record.size, attributes, doc)

    def _table_fields(self, field: model.Field, table: model.Table) -> Iterator[tables.Field]:
        """Write a field, and the hidden one for its tags if it is a union."""
        if field.nested:
            # flatc puts the table's namespace in front of this name. A buffer held as bytes has no class.
            root = field.nested.removeprefix(f"{model.namespace_of(table.name)}.")
            field = replace(field, nested=root if field.nested in self._declarations else None)
        stored, default = self._field(field), field.default
        stored.optional = default is None and not field.required
        if isinstance(default, float):
            stored.default_real = default
        elif isinstance(default, int):
            stored.default_integer = _signed(default)
        elif default is not None:
            self.features |= Features.DEFAULT_VECTORS_AND_STRINGS
        elif stored.type.base_type in tables.SCALARS:
            self.features |= Features.OPTIONAL_SCALARS
        yield stored
        if model.is_union(field.type):
            tag = tables.Field(f"{field.name}_type", self._type(field.type), field.id - 1, stored.offset - 2)
            tag.deprecated = field.deprecated
            if isinstance(field.type, model.Vector):
                self.features |= Features.ADVANCED_UNIONS
                tag.type.element, tag.type.element_size = BaseType.TAG, 1
                tag.required, tag.optional = field.required, stored.optional
            else:
                tag.type.base_type, tag.type.base_size = BaseType.TAG, 1
            yield tag

    def _field(self, field: model.Field) -> tables.Field:
        stored = self._type(field.type)
        if field.vector64:
            stored.base_type, stored.base_size = BaseType.VECTOR64, 2 * _OFFSET_SIZE
        default = {tables.STRING_DEFAULT: field.default} if isinstance(field.default, str) else {}
        return tables.Field(
            field.name,
            stored,
            field.id,
            4 + 2 * field.id,
            deprecated=field.deprecated,
            required=field.required,
            key=field.key,
            attributes=_pairs(model.spelled_attributes(field) | default),
            documentation=_lines(field.doc),
            offset64=field.offset64,
        )

    def _type(self, type_: model.Type) -> tables.Type:
        index = self.indices[type_.name] if isinstance(type_, model.Named) else -1
        size = _OFFSET_SIZE
        match self._declarations[type_.name] if isinstance(type_, model.Named) else type_:
            case (model.Scalar() as scalar) | model.Enum(underlying=scalar):
                base, size = BaseType[scalar.name], scalar.size
            case model.String():
                base = BaseType.STRING
            case model.Table() | model.Struct():
                base = BaseType.OBJECT
            case model.Union():
                base = BaseType.UNION
            case model.Array(element, length):
                self.features |= Features.ARRAYS
                held = self._type(element)
                return tables.Type(BaseType.ARRAY, held.base_type, held.index, length, size, held.base_size)
            case model.Vector(element):
                held = self._type(element)
                if isinstance(element, model.Named) and element.kind == "struct":
                    held.base_size = model.inline_size(element, self._declarations)[0]
                return tables.Type(BaseType.VECTOR, held.base_type, held.index, 0, size, held.base_size)
            case other:
                assert_never(other)
        return tables.Type(base, BaseType.NONE, index, 0, size, 1)


def _pairs(attributes: Mapping[str, str]) -> list[tables.KeyValue]:
    return [tables.KeyValue(name, value) for name, value in attributes.items()]


def _lines(doc: str) -> list[str]:
    text = doc.encode(errors="replace").decode()
    return [line and f" {line}" for line in text.splitlines()]


def _signed(number: int) -> int:
    return number - (1 << 64) if number >= 1 << 63 else number
