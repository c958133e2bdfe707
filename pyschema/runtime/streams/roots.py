"""These functions tell which root table a buffer has, and where the buffer ends."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from pyschema.errors import DecodeError, Error
from pyschema.runtime.binary.buffer import open_buffer
from pyschema.runtime.binary.limits import Limits
from pyschema.runtime.binary.walk import Walk
from pyschema.runtime.mirror.base import Table
from pyschema.runtime.plan.planner import plan_of
from pyschema.runtime.plan.records import TablePlan
from pyschema.runtime.streams.messages import root_of

if TYPE_CHECKING:
    from pyschema.runtime.mirror.base import Buffer

Root = TypeVar("Root", bound=Table)


class RootsError(Error, TypeError):
    """The classes given are not tables, or cannot be told apart."""


def file_identifier(root: type[Table]) -> bytes | None:
    """Return the four bytes that mark the buffers of a schema's root_type, or None if it has none."""
    return table_plan(root).identifier or None


def identify(buffer: Buffer, *roots: type[Root], size_prefixed: bool = False) -> type[Root]:
    """Return the one of `roots` whose file identifier a buffer has, or raise `DecodeError`."""
    plans = distinct_plans(roots)
    opened = open_buffer(buffer, None, True)
    try:
        return roots[plans.index(root_of(opened, plans, bool(size_prefixed)))]
    finally:
        opened.release()


def buffer_end(
    root: type[Table],
    buffer: Buffer,
    *,
    size_prefixed: bool = False,
    check_identifier: bool = True,
    limits: Limits | None = None,
) -> int:
    """Verify a FlatBuffer, and return the index at which it and its padding end and any other data starts.

    Raises `DecodeError` for a damaged buffer, and where fields of a newer schema leave the end in doubt.
    """
    opened = open_buffer(buffer, limits, False)
    opened.allows_non_utf8 = True
    count = Walk().through(opened, table_plan(root), bool(size_prefixed), bool(check_identifier))
    opened.release()
    if count < 0:
        reason = (
            f"the buffer's end is in doubt: the last {-count} bytes may belong to fields that this schema "
            "lacks, or may follow the buffer; read it with the newer schema"
        )
        raise DecodeError(reason, root.__name__, opened.end + count)
    return opened.end if size_prefixed else opened.end - count


def table_plan(root: type) -> TablePlan:
    plan = plan_of(root) if isinstance(root, type) and issubclass(root, Table) else None
    if not isinstance(plan, TablePlan):
        raise RootsError(f"expected the class of a table, found {root!r}")
    return plan


def distinct_plans(roots: tuple[type, ...]) -> list[TablePlan]:
    if not roots:
        raise RootsError("name at least one root table")
    plans = list(map(table_plan, roots))
    first_with: dict[bytes, TablePlan] = {}
    for plan in plans:
        if not plan.identifier:
            raise RootsError(f"{plan.name} has no file_identifier, so its buffers cannot be told from others")
        if (first := first_with.setdefault(plan.identifier, plan)) is not plan:
            raise RootsError(f"{first.name} and {plan.name} have the same file_identifier")
    return plans
