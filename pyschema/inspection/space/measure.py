"""Where the bytes of a file go: by kind of content, by type and by field."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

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

_Totals = list[list[int]]
"""A number for each of a walk's owners and each role."""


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
    (counts, sizes, shared), gaps = _divide(walk, len(data))
    space = dict.fromkeys(_PARTS, 0)
    for own_sizes, own_shared in zip(sizes, shared, strict=True):
        space["header"] += own_sizes[HEADER]
        space["vtables"] += own_sizes[VTABLE]
        for role, part in _CONTENT.items():
            space[part] += own_sizes[role] - own_shared[role]
            space["shared"] += own_shared[role]
    unknown_places = sorted(set(walk.unknown_places))
    content_ends = {buffer.end: buffer.content_end for buffer in buffers}
    for start, gap_end in gaps:
        end = content_ends.get(gap_end, gap_end)
        space["trailing"] += gap_end - end
        has_unknown_field = bisect_left(unknown_places, start) < bisect_left(unknown_places, end)
        space["unknown" if has_unknown_field or any(data[start:end]) else "padding"] += end - start
    root, types = reading.root.schema_name, _types(walk, counts, sizes, shared)
    return SpaceReport(file, root, len(data), len(buffers), len(unknown_places), space, types)


def _divide(walk: Walk, file_size: int) -> tuple[list[_Totals], Iterable[tuple[int, int]]]:
    """Give each byte to the first span that covers it, since spans may repeat and overlap.

    Returns the totals of spans, of bytes and of bytes that were claimed again, and then the unclaimed ranges.
    """
    spans = np.frombuffer(walk.spans.getvalue(), "<i8").reshape(-1, 3)
    starts, sizes, owners = spans[np.argsort(spans[:, 0], kind="stable")].T
    covered = np.maximum.accumulate(starts + sizes)
    won = covered - np.maximum(starts, np.append(0, covered[:-1]))
    is_repeated = np.append(starts[1:] == starts[:-1], False)
    totals = [
        np.bincount(owners, amounts, ROLES * len(walk.owners)).astype(np.int64).reshape(-1, ROLES).tolist()
        for amounts in (won > 0, won, np.where(is_repeated, won, 0))
    ]
    gap_starts, gap_ends = np.append(0, covered), np.append(starts, file_size)
    is_gap = gap_starts < gap_ends
    return totals, zip(gap_starts[is_gap].tolist(), gap_ends[is_gap].tolist(), strict=True)


def _types(walk: Walk, counts: _Totals, sizes: _Totals, shared: _Totals) -> list[TypeSpace]:
    types: dict[str, TypeSpace] = {}
    for owner, number in walk.owners.items():
        size = sum(sizes[number][role] for role in _CONTENT)
        plan = owner.owner if isinstance(owner, Field) else owner
        if plan is None or not size:
            continue
        table = types.setdefault(plan.schema_name, TypeSpace(plan.schema_name))
        table.bytes += size
        table.count += counts[number][TABLE_START]
        if isinstance(owner, Field):
            amounts = counts[number][SLOT], size, sum(shared[number])
            table.fields.append(FieldSpace(owner.name, str(owner.declaration.type), *amounts))
    for table in types.values():
        table.fields.sort(key=_largest_first)
    return sorted(types.values(), key=_largest_first)


def _largest_first(item: TypeSpace | FieldSpace) -> tuple[int, str]:
    return -item.bytes, item.name
