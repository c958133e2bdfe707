"""Finding what a buffer stores once and refers to several times, so that an edit of it would show twice."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, assert_never, final

from pyschema.runtime.binary import decode
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import exact
from pyschema.runtime.plan.numbers import Number
from pyschema.runtime.plan.records import StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, NestedBuffer, Vector

if TYPE_CHECKING:
    from mypy_extensions import i64


def shared_positions(buffer: Buffer, root: TablePlan, place: i64) -> set[int]:
    """Where the tables, strings, vectors and unions' structs start that more than one offset leads to."""
    walk = _Walk(buffer.part(buffer.start, buffer.end, False))
    walk.pending.append((root, place, 0))
    while walk.pending:
        walk.follow(*walk.pending.pop())
    return walk.shared


@final
class _Walk:
    def __init__(self, buffer: Buffer) -> None:
        self.buffer: Final = buffer
        self.seen: Final[set[int]] = set()
        self.shared: Final[set[int]] = set()
        self.pending: Final[list[tuple[Kind, int, int]]] = []
        """For each offset that is yet to be followed: its kind, its place, and the place of its tag or 0."""

    def is_new(self, position: int) -> bool:
        is_new = position not in self.seen
        (self.seen if is_new else self.shared).add(position)
        return is_new

    def follow(self, target: Kind, place: i64, tag_place: i64) -> None:
        buffer, kind = self.buffer, exact(target)
        if isinstance(kind, TablePlan):
            self.follow_table(kind.resolved(), place)
        elif isinstance(kind, Vector):
            self.follow_vector(kind, place, tag_place)
        elif isinstance(kind, Text):
            self.is_new(buffer.vector(place, kind.is_far, 4, 1)[0])
        elif isinstance(kind, UnionPlan):
            case = kind.case_of_tag(kind.integer.read(buffer, tag_place) if tag_place else 0)
            if case is not None:
                self.follow(case.kind, place, 0)
        elif isinstance(kind, (StructPlan, FixedArray, Number)):
            self.is_new(decode.locate_struct(buffer, kind, place))
        else:
            assert_never(kind)

    def follow_table(self, plan: TablePlan, place: i64) -> None:
        buffer = self.buffer
        table, vtable, size = buffer.table(place, 1)
        if not self.is_new(table):
            return
        for field in plan.offset_fields:
            if field_place := field.locate(buffer, table, vtable, size):
                tag_place = 0 if field.tag is None else field.tag.locate(buffer, table, vtable, size)
                self.pending.append((field.kind, field_place, tag_place))

    def follow_vector(self, kind: Vector, place: i64, tag_place: i64) -> None:
        buffer, element = self.buffer, kind.element
        start, count = kind.locate(buffer, place)
        if not count or not self.is_new(start):
            return
        if isinstance(kind, NestedBuffer):
            self.pending.append((kind.root, start, 0))
        elif not element.is_inline:
            buffer.spend(count * element.cost, start)
            tags = tag_size = 0
            if isinstance(element, UnionPlan):
                tags = decode.locate_union_vector(buffer, kind, tag_place, place)[0]
                tag_size = element.integer.size
            for index in range(count):
                self.pending.append((element, start + 4 * index, tags + index * tag_size))
