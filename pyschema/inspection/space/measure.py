"""Where the bytes of a file go: by kind of content, by type and by field."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field

from pyschema.inspection.space.claims import Division, divide
from pyschema.inspection.verified import Reading, walked
from pyschema.runtime.binary.walk import (
    HEADER,
    ROLES,
    SLOT,
    STRING,
    TABLE_START,
    UNION_PART,
    VECTOR,
    VTABLE,
    Walk,
)
from pyschema.runtime.plan.records import Field

_PARTS = ("header", "tables", "vectors", "strings", "shared", "vtables", "padding", "unknown", "trailing")
_CONTENT = {TABLE_START: "tables", SLOT: "tables", UNION_PART: "tables", VECTOR: "vectors", STRING: "strings"}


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
    walk = Walk(records_spans=True)
    buffers = list(walked(data, reading, walk))
    division = divide(walk.spans.getvalue(), len(data), ROLES * len(walk.owners))
    space = dict.fromkeys(_PARTS, 0)
    space["header"] = sum(division.sizes[HEADER::ROLES])
    space["vtables"] = sum(division.sizes[VTABLE::ROLES])
    for role, part in _CONTENT.items():
        shared = sum(division.shared[role::ROLES])
        space[part] += sum(division.sizes[role::ROLES]) - shared
        space["shared"] += shared
    unknown_places = sorted(set(walk.unknown_places))
    content_ends = {buffer.end: buffer.content_end for buffer in buffers}
    for start, gap_end in zip(division.gap_starts, division.gap_ends, strict=True):
        end = content_ends.get(gap_end, gap_end)
        space["trailing"] += gap_end - end
        has_unknown_field = bisect_left(unknown_places, start) < bisect_left(unknown_places, end)
        space["unknown" if has_unknown_field or any(data[start:end]) else "padding"] += end - start
    root, types = reading.root.schema_name, _types(walk, division)
    return SpaceReport(file, root, len(data), len(buffers), len(unknown_places), space, types)


def _types(walk: Walk, division: Division) -> list[TypeSpace]:
    types: dict[str, TypeSpace] = {}
    for owner, number in walk.owners.items():
        first = ROLES * number
        size = sum(division.sizes[first + role] for role in _CONTENT)
        plan = owner.owner if isinstance(owner, Field) else owner
        if plan is None or not size:
            continue
        table = types.setdefault(plan.schema_name, TypeSpace(plan.schema_name))
        table.bytes += size
        table.count += division.counts[first + TABLE_START]
        if isinstance(owner, Field):
            count, shared = division.counts[first + SLOT], sum(division.shared[first : first + ROLES])
            table.fields.append(FieldSpace(owner.name, str(owner.declaration.type), count, size, shared))
    for table in types.values():
        table.fields.sort(key=_largest_first)
    return sorted(types.values(), key=_largest_first)


def _largest_first(item: TypeSpace | FieldSpace) -> tuple[int, str]:
    return -item.bytes, item.name
