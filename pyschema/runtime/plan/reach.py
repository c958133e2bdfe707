"""Questions about everything that a table can hold, at any depth."""

from __future__ import annotations

from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.records import TablePlan
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import NestedBuffer, Vector


def kinds_within(root: TablePlan) -> list[Kind]:
    """The root, and the kinds of all its fields, elements and union members, and so on down."""
    found: list[Kind] = [root]
    seen = set(found)
    for kind in found:
        for part in _parts_of(kind):
            if part not in seen:
                seen.add(part)
                found.append(part)
    return found


def _parts_of(kind: Kind) -> list[Kind]:
    if isinstance(kind, TablePlan):
        return [field.kind for field in kind.resolved().fields]
    if isinstance(kind, UnionPlan):
        return [case.kind for case in kind.cases]
    if isinstance(kind, NestedBuffer):
        return [kind.root]
    return [kind.element] if isinstance(kind, Vector) else []


def widest_alignment(root: TablePlan) -> int:
    """The alignment that suits any buffer with this root. It is at least 8."""
    if not root.widest_alignment:
        kinds = kinds_within(root)
        wanted = [kind.content_alignment if isinstance(kind, Vector) else kind.alignment for kind in kinds]
        root.widest_alignment = max(8, *(each for each in wanted if not each & each - 1))
    return root.widest_alignment
