"""The `force_align` argument of `to_bytes`."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral

from pyschema.errors import EncodeError
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.reach import kinds_within
from pyschema.runtime.plan.records import TablePlan
from pyschema.runtime.plan.vectors import Vector

LARGEST_ALIGNMENT = 1 << 24


def requested_alignments(root: TablePlan, force_align: object) -> dict[Kind, int]:
    """The alignment that is asked for each vector."""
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
    number = int(alignment) if isinstance(alignment, Integral) else 0
    if not 0 < number <= LARGEST_ALIGNMENT or number & number - 1:
        raise EncodeError(f"force_align: {alignment!r} is not a power of two up to {LARGEST_ALIGNMENT}")
    return number
