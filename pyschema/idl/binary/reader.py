"""Reading a binary schema that may come from anywhere.

What it states is spelled as the syntax of one file whose names are bound. The model is then built by the same
rules as from text, so no schema that breaks them can come in this way.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pyschema import model
from pyschema.errors import Diagnostic, Position, SchemaError
from pyschema.idl import limits, syntax
from pyschema.idl.binary import tables
from pyschema.idl.binary.stated import read_tables, stated_element, stated_schema
from pyschema.idl.faults import Faults
from pyschema.idl.model_builder import build_schema
from pyschema.support.literals import quote


def read_binary(path: str, data: bytes) -> tuple[model.Schema, list[syntax.File]]:
    """Give the model and the syntax of a .bfbs, or raise a SchemaError."""
    try:
        if len(data) > limits.FILE_BYTES:
            raise ValueError(f"it is larger than {limits.FILE_BYTES >> 20} MiB, the limit for a schema")
        stored = read_tables(data)
        _check_tables(stored)
        stated, faults = stated_schema(stored), Faults()
        files = [_Speller(Position(path), stated).file(stored.services)]
        schema = build_schema(files, faults)
        faults.raise_if_any()
        for name, declaration in schema.declarations.items():
            if _layout(declaration) != _layout(stated.declarations[name]):
                raise _wrong_layout(name)
    except (SchemaError, ValueError) as error:
        reason = error.diagnostics[0].message if isinstance(error, SchemaError) else error
        raise SchemaError([Diagnostic(Position(path), f"not a usable binary schema: {reason}")]) from None
    return replace(schema, is_binary=True), files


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


def _layout(struct: model.Declaration) -> object:
    if isinstance(struct, model.Struct):
        return struct.size, struct.alignment, [(field.id, field.offset) for field in struct.fields]
    return None


def _wrong_layout(name: str) -> ValueError:
    return ValueError(f"the layout that it states for {quote(name)} does not fit its fields")


class _Speller:
    def __init__(self, at: Position, stated: model.Schema) -> None:
        self._at, self._stated = at, stated
        self._declared = {
            name: self._declaration(model.kind_of(declaration), declaration)
            for name, declaration in stated.declarations.items()
        }
        self._defaults: dict[str, set[model.Default]] = {}
        """For each enum, the numbers that its fields default to."""

    def file(self, services: list[tables.Service]) -> syntax.File:
        stated = self._stated
        # Enums come first in the model, and last here, since `_fill_enum` needs the fields' defaults.
        for name, declaration in reversed(list(stated.declarations.items())):
            if isinstance(declaration, model.Table | model.Struct):
                in_table = isinstance(declaration, model.Table)
                self._declared[name].items = [self._field(field, in_table) for field in declaration.fields]
            else:
                self._fill_enum(declaration, self._declared[name])
        statements: list[syntax.Statement] = [*self._in_order(), *map(self._service, services)]
        for keyword, text in (("file_identifier", stated.identifier), ("file_extension", stated.extension)):
            if text:
                statements.append(syntax.Directive(keyword, syntax.Word(text, self._at)))
        roots = [] if stated.root is None else [self._table(stated.root)]
        return syntax.File(self._at.file, "", statements, roots=roots)

    def _declaration(self, kind: Any, element: model.Element) -> syntax.Declaration:
        attributes = self._words(model.spelled_attributes(element))
        return syntax.Declaration(kind, element.name, self._at, element.doc, attributes, [])

    def _item(self, element: model.Element, type_: model.Type | None) -> syntax.Item:
        attributes = self._words(model.spelled_attributes(element))
        use = self._use(type_) if type_ else None
        return syntax.Item(element.name, self._at, element.doc, attributes, use)

    def _words(self, texts: Mapping[str, str]) -> dict[str, syntax.Word]:
        return {name: syntax.Word(text, self._at) for name, text in texts.items()}

    def _use(self, type_: model.Type) -> syntax.TypeUse:
        element = model.element_of(type_)
        use = syntax.TypeUse(str(element), self._at, brackets=0 if element is type_ else 1)
        if isinstance(element, model.Named):
            use.target, use.early = self._declared[element.name], element.kind == "table"
        else:
            use.target = element
        if isinstance(type_, model.Array):
            use.length = syntax.Word(str(type_.length), self._at)
        return use

    def _table(self, name: str) -> syntax.TypeUse:
        if name not in self._declared:
            raise ValueError(f"it names the table {quote(name)}, but does not declare it")
        return syntax.TypeUse(name, self._at, target=self._declared[name])

    def _field(self, field: model.Field, in_table: bool) -> syntax.Item:
        item, default, element = self._item(field, field.type), field.default, model.element_of(field.type)
        is_enum = isinstance(element, model.Named) and element.kind == "enum"
        if in_table:
            item.attributes["id"] = syntax.Word(str(field.id), self._at)
        if text := item.attributes.pop(tables.STRING_DEFAULT, None):
            item.value = syntax.Value("string", *text)
        elif default is not None:
            if (spelled := str(default).lower()) not in ("0", "0.0", "false"):  # Zero goes without saying.
                item.value = syntax.Value("list" if default == () else "number", spelled, self._at)
        elif in_table and element is field.type and (is_enum or isinstance(element, model.Scalar)):
            item.value = syntax.Value("word", "null", self._at)
        if is_enum and (isinstance(default, int) or not in_table):
            self._defaults.setdefault(str(element), set()).add(default or 0)
        item.inner = self._table(field.nested) if field.nested else None
        return item

    def _fill_enum(self, enum: model.Enum | model.Union, declaration: syntax.Declaration) -> None:
        declaration.underlying = self._use(enum.underlying)
        numbers = [member.value for member in enum.members]
        are_bits = isinstance(enum, model.Enum) and all(bit > 0 and bit.bit_count() == 1 for bit in numbers)
        # Without --bfbs-builtins, only a default that is no member shows that an enum has bit_flags.
        if are_bits and self._defaults.get(enum.name, set()).difference(numbers):
            declaration.attributes["bit_flags"] = syntax.Word("0", self._at)
        if "bit_flags" in declaration.attributes:
            if not are_bits:
                raise ValueError(f"{quote(enum.name)} has bit_flags, but its values are not single bits")
            numbers = [number.bit_length() - 1 for number in numbers]
        for member, number in zip(enum.members, numbers, strict=True):
            declaration.items.append(item := self._item(member, member.type))
            item.value = syntax.Value("number", str(number), self._at)

    def _in_order(self) -> list[syntax.Declaration]:
        """Order the declarations as the rules need: enums, structs after those they hold, unions, tables."""
        declarations = self._stated.declarations
        structs = {name: struct for name, struct in declarations.items() if isinstance(struct, model.Struct)}
        held = {name: filter(structs.__contains__, model.referenced_by(structs[name])) for name in structs}
        try:
            names = dict.fromkeys([*TopologicalSorter(held).static_order(), *declarations])
        except CycleError as error:
            raise ValueError(f"the struct {quote(error.args[1][0])} holds itself") from None
        kinds = ("enum", "struct", "union", "table")
        return sorted(map(self._declared.__getitem__, names), key=lambda declared: kinds.index(declared.kind))

    def _service(self, service: tables.Service) -> syntax.Declaration:
        declaration = self._declaration("rpc_service", model.Element(**stated_element(service, True)))
        for call in service.calls:
            declaration.items.append(item := self._item(model.Element(**stated_element(call)), None))
            item.inner, item.type = self._table(call.request.name), self._table(call.response.name)
        return declaration
