"""A binary schema as the syntax of one file whose names are bound.

The model is then built by the same rules as from text, so no schema that breaks them can come in this way.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

from pyschema import model
from pyschema.errors import Diagnostic, Position, SchemaError
from pyschema.idl import limits, syntax
from pyschema.idl.binary import tables
from pyschema.idl.binary.tables import SCALARS, BaseType, Features
from pyschema.idl.faults import Faults
from pyschema.idl.model_builder import build_schema
from pyschema.idl.name_binding import candidates
from pyschema.runtime.binary.limits import Limits
from pyschema.support.literals import quote

_T = TypeVar("_T")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SEQUENCES = (BaseType.VECTOR, BaseType.VECTOR64, BaseType.ARRAY)
_STORED_AS_FACTS = ("id", "deprecated", "required", "key", "offset64", "vector64")


def read_binary(path: str, data: bytes) -> tuple[model.Schema, list[syntax.File]]:
    """The model and the syntax of a .bfbs. Raises SchemaError."""
    try:
        stored = _decode(data)
        files, faults = [_Reader(path, stored).file()], Faults()
        schema = build_schema(files, faults)
        faults.raise_if_any()
        _check_layouts(stored, schema)
    except (SchemaError, ValueError) as error:
        reason = error.diagnostics[0].message if isinstance(error, SchemaError) else error
        raise SchemaError([Diagnostic(Position(path), f"not a usable binary schema: {reason}")]) from None
    return replace(schema, is_binary=True), files


def _decode(data: bytes) -> tables.Schema:
    if len(data) > limits.FILE_BYTES:
        raise ValueError(f"it is larger than {limits.FILE_BYTES >> 20} MiB, the limit for a schema")
    if b"BFBS" not in (data[4:8], data[8:12]):
        raise ValueError("it lacks the identifier BFBS; schema text belongs in a file named .fbs")
    # Shared offsets must not turn a small file into a huge schema.
    budget = Limits(tables=100_000 + len(data) // 4, decoded_bytes=(16 << 20) + 64 * len(data))
    is_prefixed = data[4:8] != b"BFBS"
    stored = tables.Schema.from_bytes(data, size_prefixed=is_prefixed, allow_non_utf8=True, limits=budget)
    if int(stored.advanced_features) > sum(Features):
        raise ValueError("it uses features of a newer FlatBuffers than pyschema knows")
    return stored


def _check_layouts(stored: tables.Schema, schema: model.Schema) -> None:
    """The offsets and sizes that the file states must be those that follow from its types."""
    for record in stored.objects:
        built = schema.declarations[record.name]
        if isinstance(built, model.Struct):
            offsets = {field.id: field.offset % (1 << 16) for field in built.fields}
            fits = (record.bytesize, record.minalign) == (built.size, built.alignment)
            fits = fits and all(offsets.get(field.id) == field.offset for field in record.fields)
        else:
            fits = all(field.offset == 4 + 2 * field.id for field in record.fields)
        if not fits:
            raise ValueError(f"the layout that it states for {quote(record.name)} does not fit its fields")


class _Reader:
    def __init__(self, path: str, stored: tables.Schema) -> None:
        self._stored, self._at = stored, Position(path)
        self._declared: dict[str, syntax.Declaration] = {}
        self._enums = [self._declare("union" if each.is_union else "enum", each) for each in stored.enums]
        self._records = [
            self._declare("struct" if each.is_struct else "table", each) for each in stored.objects
        ]
        self._defaults: dict[str, set[int]] = {}
        """For each enum, the numbers that its fields default to."""

    def file(self) -> syntax.File:
        stored = self._stored
        for record, declaration in zip(stored.objects, self._records, strict=True):
            self._fill_record(record, declaration)
        for enum, declaration in zip(stored.enums, self._enums, strict=True):
            self._fill_enum(enum, declaration)
        statements: list[syntax.Statement] = [
            *(each for each in self._enums if each.kind == "enum"),
            *self._structs_in_order(),
            *(each for each in self._enums if each.kind == "union"),
            *(each for each in self._records if each.kind == "table"),
            *map(self._service, stored.services),
        ]
        for keyword, text in (("file_identifier", stored.file_ident), ("file_extension", stored.file_ext)):
            if text:
                statements.append(syntax.Directive(keyword, syntax.Word(_utf8(text), self._at)))
        roots = [self._named(stored.root_table.name)] if stored.root_table else []
        return syntax.File(self._at.file, "", statements, roots=roots)

    def _declare(self, kind: Any, stored: tables.Enum | tables.Object | tables.Service) -> syntax.Declaration:
        parts = [_name(part) for part in stored.name.split(".")]
        if len(parts) > limits.NAMESPACE_DEPTH + 1:
            raise ValueError(f"a namespace has at most {limits.NAMESPACE_DEPTH} parts")
        doc, attributes = _doc(stored.documentation), self._attributes(stored.attributes)
        declaration = syntax.Declaration(kind, stored.name, self._at, doc, attributes, [])
        if kind != "rpc_service" and self._declared.setdefault(stored.name, declaration) is not declaration:
            raise ValueError(f"{quote(stored.name)} is declared twice")
        return declaration

    def _attributes(self, pairs: list[tables.KeyValue]) -> dict[str, syntax.Attribute]:
        return {_utf8(pair.key): self._attribute(_utf8(pair.value or "")) for pair in pairs}

    def _attribute(self, value: object = 0) -> syntax.Attribute:
        return syntax.Attribute(str(value), self._at)

    def _fill_record(self, record: tables.Object, declaration: syntax.Declaration) -> None:
        for field in sorted(record.fields, key=lambda field: field.id):
            if BaseType.TAG not in (field.type.base_type, field.type.element):
                try:
                    declaration.items.append(self._field(field, record))
                except ValueError as error:
                    raise ValueError(f"a field of {quote(record.name)}: {error}") from None
        # Without --bfbs-builtins, only the alignment shows that a struct has force_align.
        if record.is_struct and record.minalign > max(map(self._alignment, record.fields), default=1):
            declaration.attributes["force_align"] = self._attribute(record.minalign)

    def _alignment(self, field: tables.Field) -> int:
        base = field.type.element or field.type.base_type
        if base == BaseType.OBJECT:
            return _pick(self._stored.objects, field.type.index).minalign
        return SCALARS[base].size if base in SCALARS else 1

    def _field(self, field: tables.Field, record: tables.Object) -> syntax.Item:
        attributes = self._attributes(field.attributes)
        for name in _STORED_AS_FACTS:
            attributes.pop(name, None)
        facts = {"key": field.key}
        if not record.is_struct:
            attributes["id"] = self._attribute(field.id)
            facts.update(deprecated=field.deprecated, required=field.required, offset64=field.offset64)
            facts.update(vector64=field.type.base_type == BaseType.VECTOR64)
        attributes.update((name, self._attribute()) for name, holds in facts.items() if holds)
        use = self._type(field.type)
        item = syntax.Item(_name(field.name), self._at, _doc(field.documentation), attributes, use)
        if text := attributes.pop(tables.STRING_DEFAULT, None):
            item.value = syntax.Value("string", text.text, self._at)
        elif not record.is_struct:
            item.value = self._default(field)
        is_inline = field.type.base_type not in (BaseType.VECTOR, BaseType.VECTOR64)
        if isinstance(use.target, syntax.Declaration) and is_inline and not (item.value and field.optional):
            self._defaults.setdefault(use.target.name, set()).add(field.default_integer)
        if nested := attributes.get("nested_flatbuffer"):
            item.inner = self._named(nested.text, model.namespace_of(record.name))
        return item

    def _default(self, field: tables.Field) -> syntax.Value | None:
        scalar = SCALARS.get(field.type.base_type)
        if scalar is None:
            has_defaults = Features.DEFAULT_VECTORS_AND_STRINGS in self._stored.advanced_features
            is_vector = field.type.base_type in _SEQUENCES
            is_empty = has_defaults and is_vector and not (field.optional or field.required)
            return syntax.Value("list", "[]", self._at) if is_empty else None
        if field.optional:
            return syntax.Value("word", "null", self._at)
        number = field.default_real if scalar.is_float else _integer(field.default_integer, scalar)
        return syntax.Value("number", repr(number), self._at)

    def _type(self, stored: tables.Type) -> syntax.TypeUse:
        is_sequence = stored.base_type in _SEQUENCES
        base = stored.element if is_sequence else stored.base_type
        target: model.Scalar | model.String | syntax.Declaration
        if base == BaseType.OBJECT:
            target = _pick(self._records, stored.index)
        elif base == BaseType.STRING:
            target = model.String()
        elif base == BaseType.UNION or (base in SCALARS and stored.index >= 0):
            target, enum = _pick(self._enums, stored.index), self._stored.enums[stored.index]
            if base != (BaseType.UNION if enum.is_union else enum.underlying_type.base_type):
                raise ValueError(f"its type does not fit {quote(enum.name)}")
        elif base in SCALARS:
            target = SCALARS[base]
        else:
            raise ValueError(f"{int(base)} is not the number of a type that can stand there")
        use = self._use(target)
        use.brackets = int(is_sequence)
        if stored.base_type == BaseType.ARRAY:
            use.length = syntax.Word(str(stored.fixed_length), self._at)
        return use

    def _use(self, target: model.Scalar | model.String | syntax.Declaration) -> syntax.TypeUse:
        if isinstance(target, syntax.Declaration):
            return syntax.TypeUse(target.name, self._at, target=target, early=target.kind == "table")
        return syntax.TypeUse(str(target), self._at, target=target)

    def _named(self, name: str, namespace: str = "") -> syntax.TypeUse:
        """A table or struct. The root of a nested buffer is stored as it was written, perhaps in short."""
        for each in candidates(name, namespace):
            if each in self._declared and self._declared[each].kind in ("table", "struct"):
                return self._use(self._declared[each])
        for record in self._records:
            if record.name.endswith(f".{name}"):
                return self._use(record)
        raise ValueError(f"it names the table {quote(name)}, but does not declare it")

    def _fill_enum(self, enum: tables.Enum, declaration: syntax.Declaration) -> None:
        base = enum.underlying_type.base_type
        scalar = model.Scalar.UINT8 if base == BaseType.TAG else SCALARS.get(base)
        if scalar is None:
            raise ValueError(f"{quote(enum.name)} has no integer as its underlying type")
        declaration.underlying = self._use(scalar)
        numbers = [_integer(value.value, scalar) for value in enum.values]
        are_bits = not enum.is_union and all(number > 0 and number.bit_count() == 1 for number in numbers)
        # Without --bfbs-builtins, only a default that is no member shows that an enum has bit_flags.
        if are_bits and self._defaults.get(enum.name, set()) - {value.value for value in enum.values}:
            declaration.attributes["bit_flags"] = self._attribute()
        if "bit_flags" in declaration.attributes:
            if not are_bits:
                raise ValueError(f"{quote(enum.name)} has bit_flags, but its values are not single bits")
            numbers = [number.bit_length() - 1 for number in numbers]
        for value, number in zip(enum.values, numbers, strict=True):
            if enum.is_union and (value.name, number) == ("NONE", 0):
                continue
            doc, attributes = _doc(value.documentation), self._attributes(value.attributes)
            held = self._type(value.union_type or tables.Type()) if enum.is_union else None
            stated = syntax.Value("number", str(number), self._at)
            declaration.items.append(syntax.Item(_name(value.name), self._at, doc, attributes, held, stated))

    def _structs_in_order(self) -> list[syntax.Declaration]:
        """Order the structs so that each comes after those that it holds."""
        order: TopologicalSorter[str] = TopologicalSorter()
        for struct in (each for each in self._records if each.kind == "struct"):
            held = (item.type.target for item in struct.items if item.type)
            structs = (
                each for each in held if isinstance(each, syntax.Declaration) and each.kind == "struct"
            )
            order.add(struct.name, *(each.name for each in structs))
        try:
            return [self._declared[name] for name in order.static_order()]
        except CycleError as error:
            raise ValueError(f"the struct {quote(error.args[1][0])} holds itself") from None

    def _service(self, service: tables.Service) -> syntax.Declaration:
        declaration = self._declare("rpc_service", service)
        for call in service.calls:
            item = syntax.Item(_name(call.name), self._at, "", self._attributes(call.attributes))
            item.inner, item.type = self._named(call.request.name), self._named(call.response.name)
            declaration.items.append(item)
        return declaration


def _pick(items: Sequence[_T], index: int) -> _T:
    if not 0 <= index < len(items):
        raise ValueError(f"it refers to declaration {index}, and there are {len(items)}")
    return items[index]


def _name(text: str) -> str:
    """Names become Python source, so only those that schema text could have are let through."""
    if not _NAME.fullmatch(text):
        raise ValueError(f"{quote(text)} is not a name")
    return text


def _utf8(text: str) -> str:
    """Raises a ValueError for a string that was stored with other bytes."""
    return text.encode(errors="surrogateescape").decode()


def _doc(lines: list[str]) -> str:
    text = "\n".join(line.removeprefix(" ").rstrip() for line in lines).strip("\n")
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _integer(stored: int, scalar: model.Scalar) -> int:
    """Read an integer. The format stores each as an int64, so the upper half of a uint64 is negative."""
    return stored % (1 << 64) if scalar is model.Scalar.UINT64 else stored
