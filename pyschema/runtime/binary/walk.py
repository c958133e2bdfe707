"""The walk verifies a buffer without making values, and tells where things lie and where the buffer ends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final, assert_never, cast, final

from librt.strings import BytesWriter, write_i64_le

from pyschema.errors import DecodeError
from pyschema.runtime.binary import decode
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.mirror.markers import UnknownMember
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
    """Verifies one buffer after another as `from_bytes` would, and gathers facts in place of values.

    If it `maps` a buffer, it finds what is shared. It records what lies below that only once.
    """

    def __init__(self, records_spans: bool = False, maps: bool = False) -> None:
        self.records_spans = records_spans
        self.maps = maps or records_spans
        self.shift: i64 = 0
        """What turns a position in the present buffer into one in its stream."""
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
        self._is_deprecated = False
        """Whether any field on the path is deprecated."""
        self._path: list[str | int] = []
        self._entered: Final[dict[int, Kind]] = {}

    def through(
        self, buffer: Buffer, root: TablePlan, size_prefixed: bool, check_identifier: bool = False
    ) -> int:
        """Verify a buffer, and count the bytes after it. The count is negative if that is in doubt."""
        self._path = [root.name]
        self._entered.clear()
        try:
            place = decode.root_place(buffer, root, size_prefixed, check_identifier)
            return self.root(buffer, root, place, buffer.depth)
        except (DecodeError, RecursionError) as error:
            raise decode.final_error(error, buffer, root) from None

    def root(self, buffer: Buffer, root: TablePlan, place: i64, depth: i64) -> int:
        if self.records_spans:
            name = buffer.copy(place + 4, 4)  # A file may have an identifier that its schema does not state.
            is_named = name == root.identifier or (name.isascii() and name.decode().isprintable())
            self._record(buffer.start, place + (8 if is_named else 4) - buffer.start, root, HEADER)
        outer = self._tables, self._root_depth
        self._tables, self._root_depth = 0, depth
        self.table(buffer, root, place, depth)
        self._tables, self._root_depth = outer
        self.unknown_places.extend([unknown + self.shift for unknown in buffer.unknown_places or ()])
        return decode.count_trailing(buffer, root)

    def table(self, buffer: Buffer, plan: TablePlan, place: i64, depth: i64) -> None:
        table, vtable, vtable_size = buffer.table(place, depth)
        buffer.spend(plan.resolved().table_cost, table)
        is_deprecated = self._is_deprecated
        if not is_deprecated:
            self._tables += 1
            self.most_tables = max(self.most_tables, self._tables)
            self.deepest = max(self.deepest, self._root_depth - depth + 1)
        is_longer = vtable_size > plan.vtable_size
        if is_longer and decode.find_unknown_fields(buffer, plan, table, vtable, vtable_size):
            self._note(self.newer, f"fields of {plan.schema_name}", table)
        self._record(vtable, vtable_size, plan, VTABLE)
        self._record(table, 4, plan, TABLE_START)
        maps, maps_below = self.maps, self._enter(plan, table)
        for field in plan.fields:
            kind, tag = field.kind, field.tag
            try:
                slot = field.locate(buffer, table, vtable, vtable_size)
                tag_slot = field.locate_tag(buffer, table, vtable, vtable_size)
                if tag is not None and tag_slot:
                    self._record(tag_slot, tag.kind.size, field, UNION_PART)
                if slot:
                    self._record(slot, kind.size, field, SLOT)
                is_misaligned = slot != 0 and (slot - buffer.start) & (kind.alignment - 1) != 0
                if not (slot or tag_slot) or (kind.is_inline and not is_misaligned):
                    continue
                self._path.append(field.name)
                self.maps, self._is_deprecated = maps_below, is_deprecated or field.is_deprecated
                if is_misaligned and not self._is_deprecated:
                    self._note(self.misaligned, field, slot)
                if not kind.is_inline:
                    self._follow(buffer, field, kind, tag_slot, slot, depth - 1)
                self.maps, self._is_deprecated = maps, is_deprecated
                self._path.pop()
            except DecodeError as error:
                raise error.inside(field.name) from None

    def _follow(
        self, buffer: Buffer, field: Field | None, held: Kind, tag_place: i64, place: i64, depth: i64
    ) -> None:
        """Go to what the offset at `place` leads to. A union, or a vector of them, has a `tag_place` too."""
        kind = cast(AnyKind, held)
        if isinstance(kind, TablePlan):
            self.table(buffer, kind, place, depth)
        elif isinstance(kind, Text):
            buffer.string(place, kind.is_far)
            if self.maps:
                start, count = buffer.locate_string(place, kind.is_far)
                self._record(start - 4, 4 + count + 1, field, STRING)
                self._enter(kind, start)
        elif isinstance(kind, Vector):
            self._vector(buffer, field, kind, tag_place, place, depth)
        elif isinstance(kind, UnionPlan):
            tag = kind.integer.read(buffer, tag_place) if tag_place else 0
            case = kind.case_of_tag(tag)
            if case is not None and place:
                self._follow(buffer, field, case.kind, 0, place, depth)
            elif isinstance(decode.read_union(buffer, kind, tag_place, place, depth), UnknownMember):
                self.unknown_places.append((place or tag_place) + self.shift)
                self._note(self.newer, f"member {tag} of {kind.declaration.name}", tag_place)
        elif isinstance(kind, (StructPlan, Number, FixedArray)):
            start = decode.locate_struct(buffer, kind, place)
            self._record(start, kind.size, field, UNION_PART)
            self._enter(kind, start)
        else:
            assert_never(kind)

    def _vector(
        self, buffer: Buffer, field: Field | None, kind: Vector, tag_place: i64, place: i64, depth: i64
    ) -> None:
        element, is_required = kind.element, field is not None and field.is_required
        tags, start, count = decode.locate_vector(buffer, kind, is_required, tag_place, place)
        if isinstance(element, UnionPlan):
            self._record(tags - 4, 4 + count * element.integer.size, field, VECTOR)
        size: i64 = 0 if isinstance(kind, NestedBuffer) else count * element.size
        first = start or kind.locate(buffer, place)[0]
        self._record(first - kind.length_size, kind.length_size + size, field, VECTOR)
        if count:
            self.maps = self._enter(kind, start)  # The table that holds the vector sets this back.
        if isinstance(kind, NestedBuffer) and start:
            assert isinstance(kind.root, TablePlan)
            inner = buffer.nested(start, count)
            self.root(inner, kind.root, decode.root_place(inner, kind.root, False, False), depth)
            buffer.tables, buffer.room = inner.tables, inner.room
        elif not element.is_inline:
            self.elements(buffer, field, element, tags, start, count, depth)

    def elements(
        self, buffer: Buffer, field: Field | None, kind: Kind, tags: i64, start: i64, count: i64, depth: i64
    ) -> None:
        """Go to what the offsets of a vector lead to. Its spans are recorded only for a `field`."""
        buffer.spend(count * kind.cost, start)
        for index in range(count):
            tag_place: i64 = 0
            place = start + 4 * index
            if isinstance(kind, UnionPlan):
                tag_place, place = decode.locate_member(buffer, kind, tags, start, index)
            self._path.append(index)
            try:
                self._follow(buffer, field, kind, tag_place, place, depth)
            except DecodeError as error:
                raise error.inside(index) from None
            self._path.pop()

    def _record(self, start: i64, size: i64, owner: TablePlan | Field | None, role: i64) -> None:
        if self.records_spans and self.maps and owner is not None:
            write_i64_le(self.spans, start + self.shift)
            write_i64_le(self.spans, size)
            write_i64_le(self.spans, ROLES * self.owners.setdefault(owner, len(self.owners)) + role)

    def _enter(self, kind: Kind, position: i64) -> bool:
        """Tell whether to map what lies below a value of this kind at this position."""
        if not self.maps:
            return False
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
            sightings[what] = Sighting("".join(steps)[1:], position + self.shift)
        sightings[what].count += 1
