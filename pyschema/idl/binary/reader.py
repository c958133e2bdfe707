"""`read_binary` reads a binary schema that may come from anywhere.

What it states is spelled as the syntax of one file whose names are bound. The model is then built by the same
rules as from text, so no schema that breaks them can come in this way.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, assert_never

from pyschema import model
from pyschema.errors import Diagnostic, Position, SchemaError
from pyschema.idl import limits, syntax
from pyschema.idl.binary import tables
from pyschema.idl.binary.stated import read_tables, stated_element, stated_schema
from pyschema.idl.faults import Faults
from pyschema.idl.model_builder import build_schema
from pyschema.support.literals import quote


def read_binary(path: str, data: bytes) -> model.Schema:
    """Give the model of a .bfbs, or raise a SchemaError."""
    try:
        if len(data) > limits.FILE_BYTES:
            raise ValueError(f"it is larger than {limits.FILE_BYTES >> 20} MiB, the limit for a schema")
        stored = read_tables(data)
        _check_tables(stored)
        stated, faults = _with_implied_flags(stated_schema(stored)), Faults()
        schema = build_schema([_Speller(Position(path), stated).file(stored.services)], faults)
        faults.raise_if_any()
        for name, declaration in schema.declarations.items():
            if _layout(declaration) != _layout(stated.declarations[name]):
                raise _wrong_layout(name)
    except (SchemaError, ValueError) as error:
        reason = error.diagnostics[0].message if isinstance(error, SchemaError) else error
        raise SchemaError([Diagnostic(Position(path), f"not a usable binary schema: {reason}")]) from None
    return replace(schema, is_binary=True)


def _check_tables(stored: tables.Schema) -> None:
    """Refuse the faults that would leave no trace in the model."""
    if int(stored.advanced_features) > sum(tables.Features):
        raise ValueError("it uses features of a newer FlatBuffers than pyschema knows")
    names = [enum.name for enum in stored.enums] + [record.name for record in stored.objects]
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{quote(name)} is declared twice")
        if name.count(".") > limits.NAMESPACE_DEPTH:
            raise ValueError(f"a namespace has at most {limits.NAMESPACE_DEPTH} parts")
    for record in stored.objects:
        if not record.is_struct and any(field.offset != 4 + 2 * field.id for field in record.fields):
            raise _wrong_layout(record.name)


def _with_implied_flags(stated: model.Schema) -> model.Schema:
    """Without --bfbs-builtins, only a default that is no member shows that an enum has bit_flags."""
    declarations = dict(stated.declarations)
    defaults: dict[str, set[model.Default]] = {}
    for record in declarations.values():
        for field in record.fields if isinstance(record, model.Table | model.Struct) else ():
            if isinstance(field.default, int) or isinstance(record, model.Struct):
                defaults.setdefault(str(model.element_of(field.type)), set()).add(field.default or 0)
    for name, numbers in defaults.items():
        if isinstance(enum := declarations.get(name), model.Enum):
            values = {member.value for member in enum.members}
            if numbers - values and all(map(_is_one_bit, values)):
                declarations[name] = replace(enum, bit_flags=True)
    return replace(stated, declarations=declarations)


def _is_one_bit(number: int) -> bool:
    return number > 0 and number.bit_count() == 1


def _layout(struct: model.Declaration) -> object:
    if isinstance(struct, model.Struct):
        return struct.size, struct.alignment, [(field.id, field.offset) for field in struct.fields]
    return None


def _wrong_layout(name: str) -> ValueError:
    return ValueError(f"the layout that it states for {quote(name)} does not fit its fields")


class _Speller:
    def __init__(self, at: Position, stated: model.Schema) -> None:
        self._at, self._stated = at, stated

    def file(self, services: list[tables.Service]) -> syntax.File:
        stated = self._stated
        file = syntax.File(self._at.file, "", [*map(self._declaration, _in_order(stated))])
        for service in services:
            calls = [self._item(model.Element(**stated_element(call))) for call in service.calls]
            for item, call in zip(calls, service.calls, strict=True):
                item.inner, item.type = self._table(call.request.name), self._table(call.response.name)
            element = model.Element(**stated_element(service, is_qualified=True))
            file.statements.append(self._with_items("rpc_service", element, calls))
        for keyword, text in (("file_identifier", stated.identifier), ("file_extension", stated.extension)):
            if text:
                file.statements.append(syntax.Directive(keyword, syntax.Word(text, self._at)))
        file.roots = [] if stated.root is None else [self._table(stated.root)]
        return file

    def _declaration(self, stated: model.Declaration) -> syntax.Declaration:
        spelled = self._with_items(model.kind_of(stated), stated, [])
        match stated:
            case model.Table() | model.Struct():
                spelled.items = [self._field(field, spelled.kind == "table") for field in stated.fields]
            case model.Enum() | model.Union():
                spelled.items = [self._member(member, stated) for member in stated.members]
                if spelled.kind == "enum" or stated.underlying is not model.Scalar.UINT8:
                    spelled.underlying = self._use(stated.underlying)
            case _:
                assert_never(stated)
        return spelled

    def _with_items(self, kind: Any, element: model.Element, items: list[syntax.Item]) -> syntax.Declaration:
        return syntax.Declaration(kind, element.name, self._at, element.doc, self._attributes(element), items)

    def _item(self, element: model.Element, type_: model.Type | None = None) -> syntax.Item:
        use = self._use(type_) if type_ else None
        return syntax.Item(element.name, self._at, element.doc, self._attributes(element), use)

    def _attributes(self, element: model.Element) -> dict[str, syntax.Word]:
        return {name: syntax.Word(text, self._at) for name, text in model.spelled_attributes(element).items()}

    def _use(self, type_: model.Type) -> syntax.TypeUse:
        element = model.element_of(type_)
        length = syntax.Word(str(type_.length), self._at) if isinstance(type_, model.Array) else None
        return syntax.TypeUse(str(element), self._at, 0 if element is type_ else 1, length, element)

    def _table(self, name: str) -> syntax.TypeUse:
        if name not in self._stated.declarations:
            raise ValueError(f"it names the table {quote(name)}, but does not declare it")
        kind: Any = model.kind_of(self._stated.declarations[name])
        return self._use(model.Named(kind, name))

    def _field(self, field: model.Field, in_table: bool) -> syntax.Item:
        item, default, type_ = self._item(field, field.type), field.default, field.type
        is_enum = isinstance(type_, model.Named) and type_.kind == "enum"
        if in_table:
            item.attributes["id"] = syntax.Word(str(field.id), self._at)
        if string := item.attributes.pop(tables.STRING_DEFAULT, None):
            item.value = string._replace(kind="string")
        elif default is not None:
            if (text := str(default).lower()) not in ("0", "0.0", "false"):  # Zero goes without saying.
                item.value = syntax.Word(text, self._at, "list" if default == () else "name")
        elif in_table and (is_enum or isinstance(type_, model.Scalar)):
            item.value = syntax.Word("null", self._at)
        item.inner = self._table(field.nested) if field.nested else None
        return item

    def _member(self, member: model.Member, enum: model.Enum | model.Union) -> syntax.Item:
        item, number = self._item(member, member.type), member.value
        if isinstance(enum, model.Enum) and enum.bit_flags:
            if not _is_one_bit(number):
                raise ValueError(f"{quote(enum.name)} has bit_flags, but its values are not single bits")
            number = number.bit_length() - 1
        item.value = syntax.Word(str(number), self._at)
        return item


def _in_order(stated: model.Schema) -> list[model.Declaration]:
    """Order the declarations as the rules need: enums, structs after those they hold, unions, tables."""
    declarations = stated.declarations
    structs = {name: struct for name, struct in declarations.items() if isinstance(struct, model.Struct)}
    held = {name: filter(structs.__contains__, model.referenced_by(structs[name])) for name in structs}
    try:
        names = dict.fromkeys([*TopologicalSorter(held).static_order(), *declarations])
    except CycleError as error:
        raise ValueError(f"the struct {quote(error.args[1][0])} holds itself") from None
    kinds = ("enum", "struct", "union", "table")
    return sorted((declarations[name] for name in names), key=lambda found: kinds.index(model.kind_of(found)))
