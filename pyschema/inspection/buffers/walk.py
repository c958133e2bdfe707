"""Walking verified buffers to find which field each of their bytes belongs to."""

from __future__ import annotations

from array import array
from typing import Literal, NamedTuple, TypeAlias

from pyschema.inspection.buffers.claims import Claims
from pyschema.runtime.binary import decode
from pyschema.runtime.buffer import Buffer
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.records import Field, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import NestedBuffer, Vector

Part: TypeAlias = Literal["header", "tables", "vectors", "strings", "vtables", "trailing"]

_OFFSET_SIZE = 4
_IDENTIFIER_SIZE = 4
_LINKED_PARTS: tuple[Part, ...] = ("vectors", "strings", "tables")


class Owner(NamedTuple):
    """What a range of bytes is counted under. Without a `field`, a table owns the offset to its vtable.

    A field's `slot` is what the table itself stores of it: a value, or an offset to one.
    """

    part: Part
    table: TablePlan | None = None
    field: Field | None = None
    is_slot: bool = False


class _Link(NamedTuple):
    """A stored field that leads elsewhere, with the owners of what it may lead to.

    `offset` and `tag_offset` count from the start of the table, and are 0 for what is not stored.
    """

    kind: Kind
    offset: int
    tag_offset: int
    vectors: int
    strings: int
    structs: int


class _Shape(NamedTuple):
    """What the tables of one type have in common if their vtables are equal."""

    positions: array[int]
    links: list[_Link]


class Walk:
    """Claims the bytes of all that a root leads to. What several offsets lead to is entered only once."""

    def __init__(self) -> None:
        self.claims = Claims()
        self.owners: dict[Owner, int] = {}
        """The number under which each owner's claims are made."""
        self.unknown_places: list[int] = []
        """Where fields and union members of a newer schema are stored."""
        self._shapes: dict[tuple[TablePlan, bytes], _Shape] = {}
        self._shapes_by_vtable: dict[tuple[TablePlan, int], _Shape] = {}
        self._entered: dict[Kind, set[int]] = {}
        self._waiting: list[tuple[Buffer, TablePlan, range]] = []

    def claim(self, start: int, size: int, part: Part) -> None:
        self.claims.add(start, size, self._number(Owner(part)))

    def buffer(self, buffer: Buffer, root: TablePlan, size_prefixed: bool) -> None:
        self._header(buffer, root, size_prefixed)
        while self._waiting:
            self._tables(*self._waiting.pop())
        self._shapes_by_vtable.clear()
        self._entered.clear()

    def _number(self, owner: Owner) -> int:
        return self.owners.setdefault(owner, len(self.owners))

    def _header(self, buffer: Buffer, root: TablePlan, size_prefixed: bool) -> None:
        place = decode.root_place(buffer, root, size_prefixed, False)
        end = place + _OFFSET_SIZE
        # A file may have an identifier that its schema does not state.
        identifier = buffer.copy(end, _IDENTIFIER_SIZE)
        if identifier == root.identifier or (identifier.isascii() and identifier.decode().isprintable()):
            end += _IDENTIFIER_SIZE
        self.claim(buffer.start, end - buffer.start, "header")
        buffer.unknown_places = self.unknown_places
        self._waiting.append((buffer, root, range(place, place + 1)))

    def _tables(self, buffer: Buffer, plan: TablePlan, places: range) -> None:
        entered = self._entered.setdefault(plan.resolved(), set())
        for place in places:
            table, vtable, vtable_size = buffer.table(place, 1)
            shape = self._shapes_by_vtable.get((plan, vtable))
            if shape is None:
                shape = self._shape(buffer, plan, table, vtable, vtable_size)
            shape.positions.append(table)
            if table in entered:
                continue
            entered.add(table)
            if vtable_size > plan.vtable_size:
                decode.find_unknown_fields(buffer, plan, table, vtable, vtable_size)
            for link in shape.links:
                if link.tag_offset:
                    self._union(buffer, link, table + link.tag_offset, table + link.offset)
                else:
                    self._follow(buffer, link, link.kind, table + link.offset)

    def _shape(self, buffer: Buffer, plan: TablePlan, table: int, vtable: int, vtable_size: int) -> _Shape:
        self.claim(vtable, vtable_size, "vtables")
        key = plan, buffer.copy(vtable, min(vtable_size, plan.vtable_size))
        if key not in self._shapes:
            places = {field: field.locate(buffer, table, vtable, vtable_size) for field in plan.packing_order}
            offsets = {field: place - table for field, place in places.items() if place}
            self._shapes[key] = self._new_shape(plan, offsets)
        self._shapes_by_vtable[plan, vtable] = self._shapes[key]
        return self._shapes[key]

    def _new_shape(self, plan: TablePlan, offsets: dict[Field, int]) -> _Shape:
        ranges, links = [(0, _OFFSET_SIZE, self._number(Owner("tables", plan)))], []
        for field in plan.fields:
            vectors, strings, inline = (self._number(Owner(part, plan, field)) for part in _LINKED_PARTS)
            tag_offset = 0
            if field.tag is not None and field.tag in offsets:
                tag_offset = offsets[field.tag]
                ranges.append((tag_offset, field.tag.kind.size, inline))
            if field in offsets:
                slot = self._number(Owner("tables", plan, field, is_slot=True))
                ranges.append((offsets[field], field.kind.size, slot))
                if not field.kind.is_inline:
                    links.append(_Link(field.kind, offsets[field], tag_offset, vectors, strings, inline))
        return _Shape(self.claims.add_pattern(ranges), links)

    def _follow(self, buffer: Buffer, link: _Link, kind: Kind, place: int) -> None:
        if isinstance(kind, Vector):
            self._vector(buffer, link, kind, place)
        elif isinstance(kind, Text):
            start, count = buffer.vector(place, kind.is_far, _OFFSET_SIZE, 1)
            self.claims.add(start - _OFFSET_SIZE, _OFFSET_SIZE + count + 1, link.strings)
        elif isinstance(kind, TablePlan):
            self._waiting.append((buffer, kind, range(place, place + 1)))
        elif kind.is_inline:  # This passes over a union without a tag, whose value means nothing.
            self.claims.add(decode.locate_struct(buffer, kind, place), kind.size, link.structs)

    def _vector(self, buffer: Buffer, link: _Link, kind: Vector, place: int) -> None:
        start, count = kind.locate(buffer, place)
        element = kind.element
        end = start + count * element.size
        if isinstance(kind, NestedBuffer):
            assert isinstance(kind.root, TablePlan)
            self.claims.add(start - kind.length_size, kind.length_size, link.vectors)
            if count and self._enter(kind, start):
                self._header(buffer.part(start, end, False), kind.root, False)
            return
        self.claims.add(start - kind.length_size, kind.length_size + end - start, link.vectors)
        if element.is_inline or not self._enter(kind, start):
            return
        places = range(start, end, element.size)
        if isinstance(element, TablePlan):
            self._waiting.append((buffer, element, places))
        else:
            for place in places:
                self._follow(buffer, link, element, place)

    def _union(self, buffer: Buffer, link: _Link, tag_place: int, place: int) -> None:
        kind = link.kind
        if isinstance(kind, UnionPlan):
            self._member(buffer, link, kind, kind.integer.read(buffer, tag_place), place)
            return
        assert isinstance(kind, Vector) and isinstance(kind.element, UnionPlan)
        union = kind.element
        tags, start, count = decode.locate_union_vector(buffer, kind, tag_place, place)
        self.claims.add(tags - _OFFSET_SIZE, _OFFSET_SIZE + count * union.integer.size, link.vectors)
        self.claims.add(start - kind.length_size, kind.length_size + count * union.size, link.vectors)
        if self._enter(kind, start):
            for index in range(count):
                if tag := union.integer.read(buffer, tags + index * union.integer.size):
                    self._member(buffer, link, union, tag, start + index * union.size)

    def _member(self, buffer: Buffer, link: _Link, union: UnionPlan, tag: int, place: int) -> None:
        case = union.case_of_tag(tag)
        if case is not None:
            self._follow(buffer, link, case.kind, place)
        elif tag:
            self.unknown_places.append(place)

    def _enter(self, kind: Kind, position: int) -> bool:
        """Whether this is the first visit to a value of this kind at this position."""
        entered = self._entered.setdefault(kind, set())
        is_new = position not in entered
        entered.add(position)
        return is_new
