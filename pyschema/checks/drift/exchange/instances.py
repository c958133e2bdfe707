"""Samples to and from instances of a mirror's classes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from flatbuffers import flexbuffers

from pyschema.checks.drift.exchange.samples import Record, Tagged
from pyschema.checks.drift.exchange.witness import Witness
from pyschema.model import Array, Enum, Field, Named, Struct, Table, Type, Union, Vector, element_of, parts_of
from pyschema.runtime.classes import Binding, describe
from pyschema.runtime.markers import Absent, absent, unmarked


class Objects:
    def __init__(self, witness: Witness, classes: Mapping[str, type]) -> None:
        self.witness, self.classes = witness, classes

    def bindings(self, name: str) -> dict[str, Binding]:
        """By the schema's name for each field or member."""
        declaration, bindings = describe(self.classes[name])
        return {part.name: binding for part, binding in zip(parts_of(declaration), bindings, strict=True)}

    def build(self, type_: Type, value: Any, cls: Any = None) -> Any:
        """`cls` is the class of a union's tag, which may be a subclass of what the tag holds."""
        if isinstance(type_, Vector | Array):
            return [self.build(type_.element, each) for each in value]
        match self.witness.declared(type_):
            case Enum(name=name):
                return self.classes[name](value)
            case Union(name=name, members=members):
                member = next(member for member in members if member.value == value.tag)
                assert member.type is not None
                return self.build(member.type, value.value, self.bindings(name)[member.name].target)
            case Table(name=name, fields=fields) | Struct(name=name, fields=fields):
                bindings = self.bindings(name)
                arguments = {
                    bindings[field.name].attr: self.build_field(
                        field, bindings[field.name], value.get(field.name)
                    )
                    for field in fields
                    if field.name in value or (bindings[field.name].form != "single" and not field.deprecated)
                }
                return (cls or self.classes[name])(**arguments)
        return cls(value) if cls else value

    def build_field(self, field: Field, binding: Binding, value: Any) -> Any:
        if value is None:
            return absent(bytes) if binding.form == "bytes" else absent()
        if field.nested and binding.form == "single":
            return self.build(Named("table", field.nested), value)
        if field.nested or field.flexbuffer:
            value = self.witness.write(field.nested, value) if field.nested else flexbuffers.Dumps(value)
        built = self.build(field.type, value)
        if binding.form == "array":
            import numpy

            return numpy.array(built, str(element_of(field.type)))
        return bytes(built) if binding.form == "bytes" else built

    def take_apart(self, type_: Type, value: Any) -> Any:
        if value is None:
            return None
        if isinstance(type_, Vector | Array):
            items = value.tolist() if hasattr(value, "tolist") else value
            return [self.take_apart(type_.element, each) for each in items]
        match self.witness.declared(type_):
            case Enum():
                return int(value)
            case Union(name=name, members=members):
                bindings = self.bindings(name)
                for member in members:
                    if member.type and bindings[member.name].target is unmarked(type(value)):
                        return Tagged(member.value, self.take_apart(member.type, value))
            case Table(name=name, fields=fields) | Struct(name=name, fields=fields):
                bindings = self.bindings(name)
                record: Record = {}
                for field in fields:
                    binding = bindings[field.name]
                    record[field.name] = self.take_field_apart(field, binding, getattr(value, binding.attr))
                return record
        return str(value) if isinstance(value, str) else value

    def take_field_apart(self, field: Field, binding: Binding, value: Any) -> Any:
        if value is None or isinstance(value, Absent):
            if field.default == ():
                return []
            # A mirror reads a deprecated field as None, where other readers take the default.
            return field.default if field.deprecated else value if isinstance(value, str) else None
        if field.nested and binding.form == "single":
            return self.take_apart(Named("table", field.nested), value)
        if field.nested:
            return self.witness.read(field.nested, bytes(value))
        return flexbuffers.Loads(bytes(value)) if field.flexbuffer else self.take_apart(field.type, value)
