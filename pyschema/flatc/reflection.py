"""flatc's reading of a schema, through the binary schema (.bfbs) that it writes.

This shares nothing with our own parser or codec, since it is what they are checked against.
"""

from __future__ import annotations

import os
import struct
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from pyschema import model
from pyschema.flatc.executable import run_flatc
from pyschema.model import FIELD_ATTRIBUTES, Array, Named, Scalar, String, Vector
from pyschema.support.files import StrPath
from pyschema.support.literals import parse_integer

# The slots of the tables in FlatBuffers' reflection.fbs, and the numbers of its BaseType.
_SLOTS = {
    kind: {name: slot for slot, name in enumerate(names.split())}
    for kind, names in {
        "Schema": "objects enums file_ident file_ext root_table",
        "Object": "name fields is_struct minalign bytesize attributes",
        "Field": "name type id offset default_integer default_real deprecated required key attributes"
        " documentation optional padding offset64",
        "Type": "base_type element index fixed_length",
        "Enum": "name values is_union underlying_type attributes",
        "EnumVal": "name value object union_type documentation attributes",
        "KeyValue": "key value",
    }.items()
}
_UTYPE, _STRING, _VECTOR, _OBJECT, _UNION, _ARRAY, _VECTOR64 = 1, 13, 14, 15, 16, 17, 18
_SCALARS = {_UTYPE: Scalar.UINT8, **dict(enumerate(Scalar, 2))}


def reflect(path: StrPath, include: Iterable[StrPath] = ()) -> model.Schema:
    """The model of a schema as flatc reads it.

    It has no comments, positions, files, or string and vector defaults. A default of -0.0, or of 2**63 and
    more, reads as 0. Fields are in the order of their ids and members in that of their values.
    """
    folders = [include] if isinstance(include, str | os.PathLike) else include
    includes = [word for folder in folders for word in ("-I", Path(folder))]
    with tempfile.TemporaryDirectory() as out:
        run_flatc(["-b", "--schema", "--bfbs-builtins", "--no-warnings", "-o", out, *includes, Path(path)])
        (written,) = Path(out).iterdir()
        return _Reflection(written.read_bytes()).schema()


class _Table:
    """A table of a buffer that flatc has just written, and that therefore needs no verifying."""

    def __init__(self, data: bytes, pointer: int, kind: str) -> None:
        self._data, self._slots = data, _SLOTS[kind]
        self.start: int = pointer + self._read("I", pointer)
        self._vtable = self.start - self._read("i", self.start)

    def _read(self, code: str, at: int) -> Any:
        return struct.unpack_from("<" + code, self._data, at)[0]

    def _find(self, name: str) -> int:
        entry = 4 + 2 * self._slots[name]
        offset: int = self._read("H", self._vtable + entry) if entry < self._read("H", self._vtable) else 0
        return offset and self.start + offset

    def _span(self, name: str, width: int) -> range:
        if not (at := self._find(name)):
            return range(0)
        at += self._read("I", at)
        return range(at + 4, at + 4 + width * self._read("I", at), width)

    def scalar(self, name: str, code: str = "?", default: int = 0) -> Any:
        at = self._find(name)
        return self._read(code, at) if at else struct.unpack(code, struct.pack(code, default))[0]

    def text(self, name: str) -> str:
        span = self._span(name, 1)
        return self._data[span.start : span.stop].decode(errors="replace")

    def has(self, name: str) -> bool:
        return bool(self._find(name))

    def table(self, name: str, kind: str) -> _Table:
        return _Table(self._data, self._find(name), kind)

    def tables(self, name: str, kind: str) -> list[_Table]:
        return [_Table(self._data, at, kind) for at in self._span(name, 4)]

    def attributes(self) -> dict[str, str]:
        return {pair.text("key"): pair.text("value") for pair in self.tables("attributes", "KeyValue")}


class _Reflection:
    def __init__(self, data: bytes) -> None:
        self._root = _Table(data, 0, "Schema")
        self._objects = self._root.tables("objects", "Object")
        self._enums = self._root.tables("enums", "Enum")
        self._by_short_name: dict[str, list[str]] = {}
        for name in (record.text("name") for record in self._objects):
            self._by_short_name.setdefault(model.short_name(name), []).append(name)

    def schema(self) -> model.Schema:
        root = self._root
        declarations = [*map(self._enum, self._enums), *map(self._object, self._objects)]
        return model.Schema(
            declarations={declaration.name: declaration for declaration in declarations},
            root=root.table("root_table", "Object").text("name") if root.has("root_table") else None,
            identifier=root.text("file_ident") or None,
            extension=root.text("file_ext") or None,
        )

    def _enum(self, enum: _Table) -> model.Enum | model.Union:
        name, attributes, is_union = enum.text("name"), enum.attributes(), enum.scalar("is_union")
        underlying = _SCALARS[enum.table("underlying_type", "Type").scalar("base_type", "b")]
        members = tuple(
            model.Member(
                name=value.text("name"),
                attributes=value.attributes(),
                value=value.scalar("value", "Q" if underlying is Scalar.UINT64 else "q"),
                type=self._type(value.table("union_type", "Type")) if is_union else None,
            )
            for value in enum.tables("values", "EnumVal")
            if not (is_union and value.text("name") == "NONE")
        )
        if is_union:
            return model.Union(name=name, attributes=attributes, underlying=underlying, members=members)
        bit_flags = attributes.pop("bit_flags", None) is not None
        return model.Enum(
            name=name, attributes=attributes, underlying=underlying, members=members, bit_flags=bit_flags
        )

    def _object(self, record: _Table) -> model.Table | model.Struct:
        name, attributes = record.text("name"), record.attributes()
        stored = sorted(record.tables("fields", "Field"), key=lambda field: field.scalar("id", "H"))
        fields = tuple(self._field(field, record) for field in stored if not _is_tag(field))
        if not record.scalar("is_struct"):
            return model.Table(name=name, attributes=attributes, fields=fields)
        force_align = _integer(attributes.pop("force_align", None))
        # A field's own `offset` has 16 bits, too few for a struct with a long array.
        offsets = accumulate(
            (self._size(field) + field.scalar("padding", "H") for field in stored), initial=0
        )
        return model.Struct(
            name=name,
            attributes=attributes,
            fields=tuple(replace(field, offset=at) for field, at in zip(fields, offsets, strict=False)),
            size=record.scalar("bytesize", "i"),
            alignment=record.scalar("minalign", "i"),
            force_align=force_align,
        )

    def _size(self, field: _Table) -> int:
        stored = field.table("type", "Type")
        length = stored.scalar("fixed_length", "H")
        base = stored.scalar("element" if length else "base_type", "b")
        if base == _OBJECT:
            return int(self._objects[stored.scalar("index", "i")].scalar("bytesize", "i") * (length or 1))
        return int(_SCALARS[base].size * (length or 1))

    def _field(self, field: _Table, record: _Table) -> model.Field:
        stored, attributes, in_struct = (
            field.table("type", "Type"),
            field.attributes(),
            record.scalar("is_struct"),
        )
        type_, base = self._type(stored), stored.scalar("base_type", "b")
        force_align = _integer(attributes.pop("force_align", None)) if isinstance(type_, Vector) else None
        nested = attributes.get("nested_flatbuffer")
        has_default = base in _SCALARS and not in_struct and not field.scalar("optional")
        return model.Field(
            name=field.text("name"),
            attributes={name: value for name, value in attributes.items() if name not in FIELD_ATTRIBUTES},
            type=type_,
            id=field.scalar("id", "H"),
            default=_default(field, _SCALARS[base]) if has_default else None,
            required=field.scalar("required"),
            deprecated=field.scalar("deprecated"),
            key=field.scalar("key"),
            force_align=force_align,
            offset64=field.scalar("offset64"),
            vector64=base == _VECTOR64,
            nested=nested and self._nested_root(nested, record),
            flexbuffer="flexbuffer" in attributes,
            hash=attributes.get("hash"),
        )

    def _type(self, stored: _Table, part: str = "base_type") -> Any:
        base, index = stored.scalar(part, "b"), stored.scalar("index", "i", -1)
        if base in (_VECTOR, _VECTOR64):
            return Vector(self._type(stored, "element"))
        if base == _ARRAY:
            return Array(self._type(stored, "element"), stored.scalar("fixed_length", "H"))
        if base == _STRING:
            return String()
        if base == _OBJECT:
            record = self._objects[index]
            return Named("struct" if record.scalar("is_struct") else "table", record.text("name"))
        if index >= 0:
            return Named("union" if base == _UNION else "enum", self._enums[index].text("name"))
        return _SCALARS[base]

    def _nested_root(self, written: str, holder: _Table) -> str:
        """The full name of a nested_flatbuffer's root, of which a .bfbs keeps only the spelling.

        Where several namespaces have the name, this is the one nearest to the table that holds the field.
        flatc may have meant another, since it also goes by the order of the declarations.
        """
        namesakes = self._by_short_name[model.short_name(written)]
        matches = [name for name in namesakes if f".{name}".endswith(f".{written}")]
        scope = holder.text("name")
        return max(matches, key=lambda name: (scope.startswith(name.removesuffix(written)), len(name)))


def _is_tag(field: _Table) -> bool:
    stored = field.table("type", "Type")
    return _UTYPE in (stored.scalar("base_type", "b"), stored.scalar("element", "b"))


def _default(field: _Table, scalar: Scalar) -> Any:
    if scalar.is_float:
        return field.scalar("default_real", "d")
    number = field.scalar("default_integer", "Q" if scalar is Scalar.UINT64 else "q")
    return bool(number) if scalar is Scalar.BOOL else number


def _integer(text: str | None) -> int | None:
    try:
        return None if text is None else parse_integer(text, Scalar.INT32)
    except ValueError:
        return None
