"""Questions about everything that a table can hold, at any depth."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import SupportsIndex, assert_never

from pyschema.errors import EncodeError
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import exact
from pyschema.runtime.plan.numbers import Number
from pyschema.runtime.plan.records import Field, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, NestedBuffer, Vector

_LARGEST_ALIGNMENT = 1 << 24


def kinds_within(root: TablePlan) -> list[Kind]:
    """Return the root, and the kinds of all its fields, elements and union members, and so on down."""
    found: list[Kind] = [root]
    seen = set(found)
    for kind in found:
        for part, _ in parts_of(kind).values():
            if part not in seen:
                seen.add(part)
                found.append(part)
    return found


@lru_cache(maxsize=256)
def parts_of(holder: Kind) -> dict[str, tuple[Kind, Field | None]]:
    """Return what a kind holds, by name. A vector's element and a nested buffer's root are named ""."""
    kind = exact(holder)
    if isinstance(kind, TablePlan | StructPlan):
        fields = (kind.resolved() if isinstance(kind, TablePlan) else kind).fields
        return {field.name: (field.kind, field) for field in fields}
    if isinstance(kind, UnionPlan):
        return {case.name: (case.kind, None) for case in kind.cases}
    if isinstance(kind, Vector | FixedArray):
        return {"": (kind.root if isinstance(kind, NestedBuffer) else kind.element, None)}
    if isinstance(kind, Number | Text):
        return {}
    assert_never(kind)


def widest_alignment(root: TablePlan) -> int:
    """Return the alignment that suits any buffer with this root. It is at least 8."""
    if not root.widest_alignment:
        kinds = kinds_within(root)
        wanted = [kind.content_alignment if isinstance(kind, Vector) else kind.alignment for kind in kinds]
        root.widest_alignment = max(8, *(number for number in wanted if int(number).bit_count() == 1))
    return root.widest_alignment


def requested_alignments(root: TablePlan, force_align: object) -> dict[Kind, int]:
    """Return the alignment of each vector that the `force_align` argument of `to_bytes` covers."""
    tables = [kind for kind in kinds_within(root) if isinstance(kind, TablePlan)]
    vectors = [(table, field) for table in tables for field in table.fields if isinstance(field.kind, Vector)]
    if not isinstance(force_align, Mapping):
        alignment = _checked(force_align)
        return {field.kind: alignment for _, field in vectors if field.declaration.force_align}
    alignments = {}
    for name, wanted in force_align.items():
        owner, _, last = str(name).rpartition(".")
        named = [
            field.kind
            for table, field in vectors
            if last in (field.name, field.attr)
            and owner in (table.name, table.base.__name__, table.schema_name)
        ]
        if not named:
            raise EncodeError(f"force_align: {name!r} is no vector here; name one as 'Table.field'")
        alignments.update(dict.fromkeys(named, _checked(wanted)))
    return alignments


def _checked(alignment: object) -> int:
    number = int(alignment) if isinstance(alignment, SupportsIndex) else 0
    if not 0 < number <= _LARGEST_ALIGNMENT or number & number - 1:
        raise EncodeError(f"force_align: {alignment!r} is not a power of two up to {_LARGEST_ALIGNMENT}")
    return number
