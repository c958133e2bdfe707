"""Where the bytes of a file go: by kind of content, by type and by field."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field

from pyschema.inspection.buffers.claims import Division
from pyschema.inspection.buffers.verified import Reading, verified_buffers
from pyschema.inspection.buffers.walk import Walk
from pyschema.runtime.buffer import open_buffer

_PARTS = ("header", "tables", "vectors", "strings", "shared", "vtables", "padding", "unknown", "trailing")


@dataclass(slots=True)
class FieldSpace:
    """A field's bytes in all tables, with its strings and vectors, but without the tables that it leads to.

    Attributes:
        count: How many tables store the field.
        shared: How many of the `bytes` more than one offset leads to.
    """

    name: str
    type: str
    count: int = 0
    bytes: int = 0
    shared: int = 0


@dataclass(slots=True)
class TypeSpace:
    """The bytes of a table type: those of its fields, and four in each table that lead to its vtable."""

    name: str
    count: int = 0
    bytes: int = 0
    fields: list[FieldSpace] = field(default_factory=list)


@dataclass(slots=True)
class SpaceReport:
    """`space` adds up to `size`. Types and fields are listed largest first.

    `unknown_fields` counts the stored fields and union members that the schema does not list.
    """

    file: str
    root: str
    size: int
    buffers: int
    unknown_fields: int
    space: dict[str, int]
    types: list[TypeSpace]


def measure(file: str, data: bytes | memoryview, reading: Reading) -> SpaceReport:
    """Verify a file and account for each of its bytes. Raises `DecodeError`."""
    buffers, walk = verified_buffers(data, reading), Walk()
    whole = open_buffer(data, reading.limits, False)
    for start, content_end, end in buffers:
        walk.buffer(whole.part(start, end, False), reading.root, reading.size_prefixed)
        if content_end < end:
            walk.claim(content_end, end - content_end, "trailing")
    division = walk.claims.divide(len(data), len(walk.owners))
    unknown_places = sorted(set(walk.unknown_places))
    space = dict.fromkeys(_PARTS, 0)
    for owner, number in walk.owners.items():
        shared = division.shared[number] if owner.table else 0
        space[owner.part] += division.sizes[number] - shared
        space["shared"] += shared
    for start, end in zip(division.gap_starts, division.gap_ends, strict=True):
        has_unknown_field = bisect_left(unknown_places, start) < bisect_left(unknown_places, end)
        space["unknown" if has_unknown_field or any(data[start:end]) else "padding"] += end - start
    root, types = reading.root.schema_name, _types(walk, division)
    return SpaceReport(file, root, len(data), len(buffers), len(unknown_places), space, types)


def _types(walk: Walk, division: Division) -> list[TypeSpace]:
    types: dict[str, TypeSpace] = {}
    fields: dict[tuple[str, str], FieldSpace] = {}
    for owner, number in walk.owners.items():
        if owner.table is None or not division.counts[number]:
            continue
        name = owner.table.schema_name
        table = types.setdefault(name, TypeSpace(name))
        table.bytes += division.sizes[number]
        if owner.field is None:
            table.count += division.counts[number]
            continue
        key = name, owner.field.name
        if key not in fields:
            fields[key] = FieldSpace(owner.field.name, str(owner.field.declaration.type))
            table.fields.append(fields[key])
        fields[key].bytes += division.sizes[number]
        fields[key].shared += division.shared[number]
        if owner.is_slot:
            fields[key].count += division.counts[number]
    for table in types.values():
        table.fields.sort(key=_largest_first)
    return sorted(types.values(), key=_largest_first)


def _largest_first(item: TypeSpace | FieldSpace) -> tuple[int, str]:
    return -item.bytes, item.name
