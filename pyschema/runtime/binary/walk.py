"""The walk over a buffer's positions. It tells where things lie, which values and views hide."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final, assert_never, cast, final

from librt.strings import BytesWriter, write_i64_le

from pyschema.errors import DecodeError
from pyschema.runtime.binary import decode
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.plan.faults import RECURSION
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import AnyKind
from pyschema.runtime.plan.numbers import Number
from pyschema.runtime.plan.records import Field, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, NestedBuffer, Vector

if TYPE_CHECKING:
    from mypy_extensions import i64

# What a span of bytes is to its owner. A table owns the first three, and a field the others.
HEADER: Final = 0
VTABLE: Final = 1
TABLE_START: Final = 2
SLOT: Final = 3
"""What the table itself stores of a field: a value, or an offset to one."""
UNION_PART: Final = 4
"""A union's tag, or its member if that is a struct."""
VECTOR: Final = 5
STRING: Final = 6
ROLES: Final = 7


@final
class Sighting:
    """Where something was first met, and how often it was."""

    def __init__(self, path: str, position: i64) -> None:
        self.path: Final = path
        self.position = position
        self.count: i64 = 0


@final
class Walk:
    """Gathers facts about one buffer after another. It checks offsets and keeps budgets, but reads no values.

    If it `maps` a buffer, it goes below each position only once, and finds what is shared.
    """

    def __init__(self, records_spans: bool = False, maps: bool = False) -> None:
        self.records_spans = records_spans
        self.maps = maps or records_spans
        self.shared: Final[dict[int, set[Kind]]] = {}
        """Where the tables, strings, vectors and structs start that several offsets lead to, and as what."""
        self.spans: Final = BytesWriter()
        """Three 64-bit numbers for each span: its start, its size, and `ROLES` * its owner + its role."""
        self.owners: Final[dict[TablePlan | Field, int]] = {}
        self.unknown_places: Final[list[int]] = []
        self.newer: Final[dict[str, Sighting]] = {}
        """The fields and union members that the schema lacks, by their description."""
        self.misaligned: Final[dict[Field, Sighting]] = {}
        """Fields that are aligned only to 4 bytes, where the C++ verifier asks for more."""
        self.deepest: i64 = 0
        self.most_tables: i64 = 0
        """The greatest depth and count of tables in a buffer. Like verifiers, they skip deprecated fields."""
        self._tables: i64 = 0
        self._root_depth: i64 = 0
        self._deprecated: i64 = 0
        """How many of the fields on the path are deprecated."""
        self._path: list[str | int] = []
        self._entered: Final[dict[int, Kind]] = {}

    def through(self, buffer: Buffer, root: TablePlan, size_prefixed: bool) -> None:
        self._path = [root.name]
        self._entered.clear()
        try:
            self._root(buffer, root, size_prefixed, buffer.depth)
        except RecursionError:
            raise DecodeError(RECURSION) from None

    def _root(self, buffer: Buffer, root: TablePlan, size_prefixed: bool, depth: i64) -> None:
        buffer.unknown_places = self.unknown_places
        place = decode.root_place(buffer, root, size_prefixed, False)
        if self.records_spans:
            name = buffer.copy(place + 4, 4)  # A file may have an identifier that its schema does not state.
            is_named = name == root.identifier or (name.isascii() and name.decode().isprintable())
            self._record(buffer.start, place + (8 if is_named else 4) - buffer.start, root, HEADER)
        outer = self._tables, self._root_depth
        self._tables, self._root_depth = 0, depth
        self._table(buffer, root, place, depth)
        self._tables, self._root_depth = outer

    def _table(self, buffer: Buffer, plan: TablePlan, place: i64, depth: i64) -> None:
        """What several offsets lead to is recorded for each of them, but what lies below it only once."""
        table, vtable, vtable_size = buffer.table(place, depth)
        if not self._deprecated:
            self._tables += 1
            self.most_tables = max(self.most_tables, self._tables)
            self.deepest = max(self.deepest, self._root_depth - depth + 1)
        is_longer = vtable_size > plan.resolved().vtable_size
        if is_longer and decode.find_unknown_fields(buffer, plan, table, vtable, vtable_size):
            self._note(self.newer, f"fields of {plan.schema_name}", table)
        self._record(vtable, vtable_size, plan, VTABLE)
        self._record(table, 4, plan, TABLE_START)
        goes_below = self._enter(plan, table)
        for field in plan.fields:
            kind, tag = field.kind, field.tag
            if field.is_leaf and kind.alignment <= 4 and not self.maps:
                continue
            slot = field.locate(buffer, table, vtable, vtable_size)
            tag_slot: i64 = 0 if tag is None else tag.locate(buffer, table, vtable, vtable_size)
            if tag is not None and tag_slot:
                self._record(tag_slot, tag.kind.size, field, UNION_PART)
            if slot:
                self._record(slot, kind.size, field, SLOT)
            is_wide = kind.alignment > 4 and slot != 0
            is_misaligned = is_wide and (slot - buffer.start) & (kind.alignment - 1) != 0
            if not goes_below or not (slot or tag_slot) or (kind.is_inline and not is_misaligned):
                continue
            self._path.append(field.name)
            deprecated: i64 = 1 if field.declaration.deprecated else 0
            self._deprecated += deprecated
            if is_misaligned and not self._deprecated:
                self._note(self.misaligned, field, slot)
            if not kind.is_inline:
                self._follow(buffer, field, kind, tag_slot, slot, depth - 1)
            self._deprecated -= deprecated
            self._path.pop()

    def _follow(
        self, buffer: Buffer, field: Field, held: Kind, tag_place: i64, place: i64, depth: i64
    ) -> None:
        """Go to what the offset at `place` leads to. A union, or a vector of them, has a `tag_place` too."""
        kind = cast(AnyKind, held)
        if isinstance(kind, TablePlan):
            self._table(buffer, kind, place, depth)
        elif isinstance(kind, Text):
            start, count = buffer.vector(place, kind.is_far, 4, 1)
            self._record(start - 4, 4 + count + 1, field, STRING)
            self._enter(kind, start)
        elif isinstance(kind, Vector):
            self._vector(buffer, field, kind, tag_place, place, depth)
        elif isinstance(kind, UnionPlan):
            tag = kind.integer.read(buffer, tag_place) if tag_place else 0
            case = kind.case_of_tag(tag)
            if case is not None and place:
                self._follow(buffer, field, case.kind, 0, place, depth)
            elif case is None and tag:
                self.unknown_places.append(place or tag_place)
                self._note(self.newer, f"member {tag} of {kind.declaration.name}", tag_place)
        elif isinstance(kind, (StructPlan, Number, FixedArray)):
            start = decode.locate_struct(buffer, kind, place)
            self._record(start, kind.size, field, UNION_PART)
            self._enter(kind, start)
        else:
            assert_never(kind)

    def _vector(
        self, buffer: Buffer, field: Field, kind: Vector, tag_place: i64, place: i64, depth: i64
    ) -> None:
        element = kind.element
        tags: i64 = 0
        tag_size: i64 = element.integer.size if isinstance(element, UnionPlan) else 0
        if tag_size:
            tags, start, count = decode.locate_union_vector(buffer, kind, tag_place, place)
            self._record(tags - 4, 4 + count * tag_size, field, VECTOR)
        else:
            start, count = kind.locate(buffer, place)
        size: i64 = 0 if isinstance(kind, NestedBuffer) else count * element.size
        self._record(start - kind.length_size, kind.length_size + size, field, VECTOR)
        if not count or not self._enter(kind, start):
            return
        if isinstance(kind, NestedBuffer):
            assert isinstance(kind.root, TablePlan)
            inner = buffer.nested(start, count)
            self._root(inner, kind.root, False, depth)
            buffer.tables, buffer.room = inner.tables, inner.room
        elif not element.is_inline:
            buffer.spend(count * element.cost, start)
            for index in range(count):
                self._path.append(index)
                self._follow(buffer, field, element, tags + index * tag_size, start + 4 * index, depth)
                self._path.pop()

    def _record(self, start: i64, size: i64, owner: TablePlan | Field, role: i64) -> None:
        if self.records_spans:
            write_i64_le(self.spans, start)
            write_i64_le(self.spans, size)
            write_i64_le(self.spans, ROLES * self.owners.setdefault(owner, len(self.owners)) + role)

    def _enter(self, kind: Kind, position: i64) -> bool:
        """Tell whether to go below a value of this kind at this position."""
        if not self.maps:
            return True
        if position not in self._entered:
            self._entered[position] = kind
            return True
        kinds = self.shared.setdefault(position, {self._entered[position]})
        is_new = kind not in kinds
        kinds.add(kind)
        return is_new

    def _note(self, sightings: dict[Any, Sighting], what: object, position: i64) -> None:
        if what not in sightings:
            steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in self._path]
            sightings[what] = Sighting("".join(steps)[1:], position)
        sightings[what].count += 1
