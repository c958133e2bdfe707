"""The model that a binary schema states, with none of the front end's rules applied.

Slots, layouts, values and defaults are taken from the file and never worked out. So flatc's binary schema,
read in this way, is a witness that shares no mistake with our reading of the text.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

from pyschema import model
from pyschema.idl.binary import tables
from pyschema.idl.binary.tables import SCALARS, BaseType, Features
from pyschema.model import FIELD_ATTRIBUTES, Array, Named, Scalar, String, Vector
from pyschema.runtime.binary.limits import Limits
from pyschema.support.literals import NAME, parse_integer, quote

_T = TypeVar("_T")
_BARE_NAME = re.compile(NAME)
_QUALIFIED_NAME = re.compile(rf"{NAME}(?:\.{NAME})*+")


def read_tables(data: bytes) -> tables.Schema:
    """Decode a .bfbs. Like all in this module, this raises ValueError for a file that makes no sense."""
    if b"BFBS" not in (data[4:8], data[8:12]):
        raise ValueError("it lacks the identifier BFBS; schema text belongs in a file named .fbs")
    # Shared offsets must not turn a small file into a huge schema.
    budget = Limits(tables=100_000 + len(data) // 4, decoded_bytes=(16 << 20) + 64 * len(data))
    is_prefixed = data[4:8] != b"BFBS"
    return tables.Schema.from_bytes(data, size_prefixed=is_prefixed, allow_non_utf8=True, limits=budget)


def stated_schema(stored: tables.Schema) -> model.Schema:
    """Make the model of a .bfbs. Its fields are in the order of their ids."""
    reader = _Reader(stored)
    declarations = [*map(reader.enum, stored.enums), *map(reader.record, stored.objects)]
    return model.Schema(
        declarations={declaration.name: declaration for declaration in declarations},
        root=stored.root_table.name if stored.root_table else None,
        identifier=_utf8(stored.file_ident) or None,
        extension=_utf8(stored.file_ext) or None,
    )


def stated_element(stored: Any, is_qualified: bool = False) -> dict[str, Any]:
    """Give the name, attributes and comment of any part of a .bfbs, as keywords for a `model.Element`."""
    # Names become Python source, so only those that schema text could have are let through.
    if not (_QUALIFIED_NAME if is_qualified else _BARE_NAME).fullmatch(stored.name):
        raise ValueError(f"{quote(stored.name)} is not a name")
    attributes = {_utf8(pair.key): _utf8(pair.value) for pair in stored.attributes}
    lines = getattr(stored, "documentation", None)
    return {"name": stored.name, "attributes": attributes, "doc": _doc(lines) if lines else ""}


def _doc(lines: list[str]) -> str:
    text = "\n".join([line.removeprefix(" ").rstrip() for line in lines]).strip("\n")
    return text.encode(errors="surrogateescape").decode(errors="replace")


class _Reader:
    def __init__(self, stored: tables.Schema) -> None:
        self._objects, self._enums = stored.objects, stored.enums
        self._has_vector_defaults = Features.DEFAULT_VECTORS_AND_STRINGS in stored.advanced_features
        self._by_short_name: dict[str, list[str]] = {}
        for record in stored.objects:
            self._by_short_name.setdefault(model.short_name(record.name), []).append(record.name)

    def enum(self, enum: tables.Enum) -> model.Enum | model.Union:
        element, base = stated_element(enum, is_qualified=True), enum.underlying_type.base_type
        underlying = Scalar.UINT8 if base == BaseType.TAG else SCALARS.get(base)
        if underlying is None:
            raise ValueError(f"{quote(enum.name)} has no integer as its underlying type")
        members = tuple(
            model.Member(
                **stated_element(value),
                value=_integer(value.value, underlying),
                type=self._type(value.union_type or tables.Type()) if enum.is_union else None,
            )
            for value in enum.values
            if not (enum.is_union and value.name == "NONE")
        )
        if enum.is_union:
            return model.Union(**element, underlying=underlying, members=members)
        bit_flags = element["attributes"].pop("bit_flags", None) is not None
        return model.Enum(**element, underlying=underlying, members=members, bit_flags=bit_flags)

    def record(self, record: tables.Object) -> model.Table | model.Struct:
        element, fields = stated_element(record, is_qualified=True), []
        end, natural_alignment = 0, 1
        for field in sorted(record.fields, key=lambda field: field.id):
            if BaseType.TAG in (field.type.base_type, field.type.element):
                continue
            try:
                offset = 0
                if record.is_struct:
                    # The stored offset has 16 bits, too few for a struct with a long array.
                    offset = end + (field.offset - end) % (1 << 16)
                    size, alignment = self._inline_size(field.type)
                    end, natural_alignment = offset + size, max(natural_alignment, alignment)
                fields.append(self._field(field, record, offset))
            except ValueError as error:
                raise ValueError(f"a field of {quote(record.name)}: {error}") from None
        if not record.is_struct:
            return model.Table(**element, fields=tuple(fields))
        # Without --bfbs-builtins, only the alignment shows that a struct has force_align.
        implied = record.minalign if record.minalign > natural_alignment else None
        return model.Struct(
            **element,
            fields=tuple(fields),
            size=record.bytesize,
            alignment=record.minalign,
            force_align=_take_force_align(element["attributes"]) or implied,
        )

    def _inline_size(self, stored: tables.Type) -> tuple[int, int]:
        base, count = stored.element or stored.base_type, stored.fixed_length or 1
        if base == BaseType.OBJECT:
            held = _pick(self._objects, stored.index)
            return held.bytesize * count, held.minalign
        size = SCALARS[base].size if base in SCALARS else 1
        return size * count, size

    def _field(self, field: tables.Field, record: tables.Object, offset: int) -> model.Field:
        element, type_, in_table = stated_element(field), self._type(field.type), not record.is_struct
        attributes = element["attributes"]
        built_in = {name: attributes.pop(name) for name in FIELD_ATTRIBUTES.intersection(attributes)}
        nested = built_in.get("nested_flatbuffer")
        return model.Field(
            **element,
            type=type_,
            id=field.id,
            default=self._default(field, type_) if in_table and not field.optional else None,
            offset=offset,
            required=field.required and in_table,
            deprecated=field.deprecated and in_table,
            key=field.key,
            force_align=_take_force_align(attributes) if isinstance(type_, Vector) else None,
            offset64=field.offset64 and in_table,
            vector64=field.type.base_type == BaseType.VECTOR64,
            nested=None
            if nested is None or "flexbuffer" in built_in
            else self._nested_root(nested, record.name),
            flexbuffer="flexbuffer" in built_in,
            hash=built_in.get("hash"),
        )

    def _default(self, field: tables.Field, type_: model.Type) -> model.Default:
        scalar = SCALARS.get(field.type.base_type)
        if scalar is None:
            is_empty = isinstance(type_, Vector) and self._has_vector_defaults and not field.required
            return () if is_empty else None
        if scalar is Scalar.BOOL:
            return bool(field.default_integer)
        return field.default_real if scalar.is_float else _integer(field.default_integer, scalar)

    def _type(self, stored: tables.Type) -> Any:
        if stored.base_type in (BaseType.VECTOR, BaseType.VECTOR64):
            return Vector(self._single(stored.element, stored.index))
        if stored.base_type == BaseType.ARRAY:
            return Array(self._single(stored.element, stored.index), stored.fixed_length)
        return self._single(stored.base_type, stored.index)

    def _single(self, base: BaseType, index: int) -> Any:
        if base == BaseType.STRING:
            return String()
        if base == BaseType.OBJECT:
            record = _pick(self._objects, index)
            return Named("struct" if record.is_struct else "table", record.name)
        if base not in SCALARS and base != BaseType.UNION:
            raise ValueError(f"{int(base)} is not the number of a type that can stand there")
        if base in SCALARS and index < 0:
            return SCALARS[base]
        enum = _pick(self._enums, index)
        if base != (BaseType.UNION if enum.is_union else enum.underlying_type.base_type):
            raise ValueError(f"its type does not fit {quote(enum.name)}")
        return Named("union" if enum.is_union else "enum", enum.name)

    def _nested_root(self, written: str, holder: str) -> str:
        """Find the full name of a nested_flatbuffer's root, of which a .bfbs keeps only the spelling.

        Where several namespaces have the name, this is the one nearest to the table that holds the field.
        flatc may have meant another, since it also goes by the order of the declarations.
        """
        namesakes = self._by_short_name.get(model.short_name(written), ())
        if not (matches := [name for name in namesakes if f".{name}".endswith(f".{written}")]):
            raise ValueError(f"it names the table {quote(written)}, but does not declare it")
        return max(matches, key=lambda name: (holder.startswith(name.removesuffix(written)), len(name)))


def _pick(declarations: Sequence[_T], index: int) -> _T:
    if not 0 <= index < len(declarations):
        raise ValueError(f"it refers to declaration {index}, and there are {len(declarations)}")
    return declarations[index]


def _take_force_align(attributes: dict[str, str]) -> int | None:
    """Take force_align out of `attributes`. One that is 0 or no number stays, for the rules to refuse."""
    with suppress(ValueError):
        if parse_integer(attributes.get("force_align", "0"), Scalar.INT32):
            return parse_integer(attributes.pop("force_align"), Scalar.INT32)
    return None


def _utf8(text: str | None) -> str:
    """Refuse a string that was stored with bytes that are not UTF-8."""
    return (text or "").encode(errors="surrogateescape").decode()


def _integer(stored: int, scalar: Scalar) -> int:
    """Read an integer. The format stores each as an int64, so the upper half of a uint64 is negative."""
    return stored % (1 << 64) if scalar is Scalar.UINT64 else stored
