"""Building instances of a mirror's classes from samples, and taking them apart again."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from flatbuffers import flexbuffers

from pyschema.checks.drift.exchange.samples import Record, Tagged
from pyschema.checks.drift.exchange.witness import Witness
from pyschema.model import (
    Array,
    Enum,
    Field,
    Member,
    Named,
    Struct,
    Table,
    Type,
    Union,
    Vector,
    element_of,
    parts_of,
)
from pyschema.runtime.classes import Binding, describe
from pyschema.runtime.markers import Absent, absent, unmarked


class Objects:
    def __init__(self, witness: Witness, classes: Mapping[str, type]) -> None:
        self.witness, self.classes = witness, classes
        self._bindings: dict[str, dict[str, Binding]] = {}
        self._members_by_class: dict[str, dict[object, Member]] = {}

    def bindings(self, name: str) -> dict[str, Binding]:
        """How the class of a declaration holds each field or member, by the schema's name for that."""
        if name not in self._bindings:
            declaration, bindings = describe(self.classes[name])
            names = (part.name for part in parts_of(declaration))
            self._bindings[name] = dict(zip(names, bindings, strict=True))
        return self._bindings[name]

    def member_holding(self, union: Union, value: Any) -> Member | None:
        if union.name not in self._members_by_class:
            bindings = self.bindings(union.name)
            self._members_by_class[union.name] = {bindings[m.name].target: m for m in reversed(union.members)}
        return self._members_by_class[union.name].get(unmarked(type(value)))

    def build(self, type_: Type, value: Any, cls: Any = None) -> Any:
        """The Python value for a sample. In a union, `cls` is the member's class, which may be a subclass."""
        if isinstance(type_, Vector | Array):
            return [self.build(type_.element, each) for each in value]
        match self.witness.declared(type_):
            case Enum(name=name):
                return self.classes[name](value)
            case Union(name=name) as union:
                member = self.witness.member(union, value.tag)
                assert member is not None and member.type is not None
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
            case Union() as union:
                member = self.member_holding(union, value)
                if member and member.type:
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
