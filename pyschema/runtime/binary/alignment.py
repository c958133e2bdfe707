"""The `force_align` argument of `to_bytes`."""

from __future__ import annotations

from collections.abc import Mapping

from pyschema.errors import EncodeError
from pyschema.runtime.plan import FieldPlan, RecordPlan, per_plan

LARGEST_ALIGNMENT = 1 << 24


@per_plan
def _reachable_vectors(root: RecordPlan) -> list[FieldPlan]:
    tables = {root, *root.tables_below}
    return [f for table in tables for f in table.fields if f.form != "single" or f.kind == "nested"]


def requested_alignments(root: RecordPlan, force_align: int | Mapping[str, int]) -> dict[int, int]:
    """The alignments asked for, by the `id` of each vector's field in the model."""
    vectors = _reachable_vectors(root)
    if not isinstance(force_align, Mapping):
        alignment = _checked(force_align)
        return {id(vector.field): alignment for vector in vectors if vector.field.force_align}
    alignments = {}
    for name, wanted in force_align.items():
        named = [
            id(vector.field)
            for vector in vectors
            for table in (vector.owner.name, vector.owner.declaration.name)
            if name in (f"{table}.{vector.name}", f"{table}.{vector.attr}")
        ]
        if not named:
            raise EncodeError(f"force_align: {name!r} is no vector here; name one as 'Table.field'")
        alignments.update(dict.fromkeys(named, _checked(wanted)))
    return alignments


def _checked(alignment: int) -> int:
    if not isinstance(alignment, int) or not 0 < alignment <= LARGEST_ALIGNMENT or alignment & alignment - 1:
        raise EncodeError(f"force_align: {alignment!r} is not a power of two up to {LARGEST_ALIGNMENT}")
    return alignment
