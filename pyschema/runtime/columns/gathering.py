"""A gatherer collects one field of many tables, verifying as it goes and without making the tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, assert_never, cast, final

from librt.strings import BytesWriter, write_i64_le, write_u32_le

from pyschema.errors import DecodeError
from pyschema.runtime.binary import decode
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import AnyKind
from pyschema.runtime.plan.numbers import Number
from pyschema.runtime.plan.records import Field, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, NestedBuffer, Vector
from pyschema.runtime.views.parts import VectorView

if TYPE_CHECKING:
    from mypy_extensions import i64

_FEW_BYTES: Final = 48
_DROP_UNKNOWN: Final = "update the schema, or pass drop_unknown=True to leave that out"


@final
class Gatherer:
    """Gathers one part of the rows: a field, a member of a union, or the elements of a vector.

    What is absent takes no room, so each gatherer holds only the values that its parent's values have.
    Gatherers that share a writer put all of a row into it, so that only equal rows give equal bytes.
    """

    def __init__(self, name: str, kind: Kind, field: Field | None, shared: BytesWriter | None) -> None:
        self.name: Final = name
        self.kind: Final = kind
        self.field: Final = field
        self.shared: Final = shared
        self.present: Final = BytesWriter() if shared is None else shared
        """A byte for each of the parent's values, 1 if it has this part. Empty if none can lack it."""
        self.data: Final = BytesWriter() if shared is None else shared
        """Inline values as they are stored, the bytes of strings, or a union's tags, end to end."""
        self.lengths: Final = BytesWriter() if shared is None else shared
        """The length of each string or vector, as a 64-bit integer."""
        self.strings: list[str] | None = None
        """If this is set, it takes the strings in place of `data` and `lengths`."""
        self.vectors: list[VectorView] | None = None
        """If this is set, it takes the vectors, whose elements are left to be gathered later."""
        self.path = ""
        """The way to those vectors, for errors."""
        self.children: Final[list[Gatherer]] = []
        self.members: Final[dict[str, Gatherer]] = {}
        """The children by name. A vector's element and a nested buffer's root have the empty name."""
        self.width: i64 = kind.size
        """What one value takes with all below it as columns, besides the content of strings and vectors."""
        self.is_whole = False
        """Whether all below it is gathered. Only then does reading a root show where its buffer ends."""
        self.refuses_unknown = False
        self.refuses_trailing = False
        self.has_unknown_fields = False
        default = BytesWriter()
        if field is not None and field.has_number_default:
            kind.store(default, field.default)
        self.default: Final = default.getvalue()

    def clear(self) -> None:
        for gathered in (self.present, self.data, self.lengths):
            gathered.truncate(0)
        for child in self.children:
            child.clear()

    def take(self, buffer: Buffer, place: i64, tag_place: i64, depth: i64) -> bool:
        """Gather the value that lies at `place`, or that its offset leads to. Returns False for a null."""
        kind = cast(AnyKind, self.kind)
        if self.kind.is_inline:
            _copy(buffer, place, self.kind.size, self.data)
        elif isinstance(kind, Text):
            self._take_text(buffer, kind, place)
        elif isinstance(kind, TablePlan):
            self._take_table(buffer, kind, place, depth)
        elif isinstance(kind, UnionPlan):
            return self._take_member(buffer, kind, place, tag_place, depth)
        elif isinstance(kind, Vector):
            return self._take_vector(buffer, kind, place, tag_place, depth)
        else:
            assert not isinstance(kind, (Number, StructPlan, FixedArray))  # These are inline.
            assert_never(kind)
        return True

    def take_root(self, buffer: Buffer, place: i64, depth: i64) -> None:
        plan = self.kind
        assert isinstance(plan, TablePlan)
        self._take_table(buffer, plan, place, depth)
        if not self.refuses_trailing:
            return
        count = decode.count_trailing(buffer, plan) if self.is_whole else int(buffer.after_stated_size)
        if count:
            fate = "follow the buffer" if count > 0 else "may be newer data or may follow the buffer"
            raise DecodeError(f"{abs(count)} bytes {fate}; pass drop_trailing=True to leave them out")

    def _take_text(self, buffer: Buffer, kind: Text, place: i64) -> None:
        buffer.spend(kind.cost, place)
        if self.strings is not None:
            self.strings.append(buffer.string(place, kind.is_far))
            return
        start, count = buffer.locate_string(place, kind.is_far)
        buffer.spend(count, start)
        if not _copy(buffer, start, count, self.data):
            buffer.text(start, count)  # This verifies it as UTF-8.
        write_i64_le(self.lengths, count)

    def _take_table(self, buffer: Buffer, plan: TablePlan, place: i64, depth: i64) -> None:
        table, vtable, vtable_size = buffer.table(place, depth)
        if vtable_size > plan.vtable_size and decode.find_unknown_fields(
            buffer, plan, table, vtable, vtable_size
        ):
            self.has_unknown_fields = True
            if self.refuses_unknown:
                raise DecodeError(f"this table has fields that its schema lacks; {_DROP_UNKNOWN}", "", table)
        for child in self.children:
            field = child.field
            assert field is not None
            try:
                place = field.locate(buffer, table, vtable, vtable_size)
                if not field.has_number_default:
                    tag_place = field.locate_tag(buffer, table, vtable, vtable_size)
                    is_stored = place != 0 or tag_place != 0
                    has_value = is_stored and child.take(buffer, place, tag_place, depth - 1)
                    child.present.append(1 if has_value else 0)
                elif place:
                    _copy(buffer, place, field.kind.size, child.data)
                else:
                    child.data.write(child.default)
            except DecodeError as error:
                raise error.inside(field.name) from None

    def _take_member(self, buffer: Buffer, union: UnionPlan, place: i64, tag_place: i64, depth: i64) -> bool:
        tag = union.integer.read(buffer, tag_place) if tag_place else 0
        case = union.case_of_tag(tag)
        member = None if case is None else self.members.get(case.name)
        if case is None or not place:
            # The reader verifies these, though they give no value.
            decode.read_union(buffer, union, tag_place, place, depth)
            if tag and (self if member is None else member).refuses_unknown:
                reason = f"this union has tag {tag}, which its schema lacks; {_DROP_UNKNOWN}"
                if case is not None:
                    advice = "drop_unknown=True gives null"
                    reason = f"this union has the tag of {case.name} but no value; {advice}"
                raise DecodeError(reason, "", tag_place)
            return False
        union.integer.write(self.data, tag)
        if member is not None:
            if member.kind.is_inline:
                place = decode.locate_struct(buffer, member.kind, place)
            member.take(buffer, place, 0, depth)
        return True

    def _take_vector(self, buffer: Buffer, kind: Vector, place: i64, tag_place: i64, depth: i64) -> bool:
        element, field = kind.element, self.field
        assert field is not None
        tags, start, count = decode.locate_vector(buffer, kind, field.is_required, tag_place, place)
        if not start:
            return False
        if self.vectors is not None:
            buffer.spend_on_bulk(count * element.size, start)
            self.vectors.append(VectorView(buffer, None, self.path, kind, element, start, count, depth))
            return True
        child = self.children[0]
        if isinstance(kind, NestedBuffer):
            root = child.kind
            assert isinstance(root, TablePlan)
            inner = buffer.nested(start, count)
            child.take_root(inner, decode.root_place(inner, root, False, False), depth)
            buffer.tables, buffer.room = inner.tables, inner.room
            return True
        if element.is_inline:
            buffer.spend_on_bulk(count * element.size, start)
            _copy(buffer, start, count * element.size, child.data)
        else:
            buffer.spend(count * child.width, start)
            index: i64 = 0
            try:
                for index in range(count):
                    if isinstance(element, UnionPlan):
                        tag_place, place = decode.locate_member(buffer, element, tags, start, index)
                        child.present.append(1 if child.take(buffer, place, tag_place, depth) else 0)
                    else:
                        child.take(buffer, start + 4 * index, 0, depth)
            except DecodeError as error:
                raise error.inside(index) from None
        write_i64_le(self.lengths, count)
        return True

    def take_row(self, vector: VectorView, index: i64) -> None:
        try:
            self.take(vector.buffer, vector.start + index * self.kind.size, 0, vector.depth)
        except DecodeError as error:
            raise vector.located(error.inside(index)) from None


def _copy(buffer: Buffer, position: i64, size: i64, out: BytesWriter) -> bool:
    """Append bytes, without making an object of a few. Returns whether they are known to be ASCII."""
    if size > _FEW_BYTES:
        out.write(buffer.copy(position, size))
        return False
    end = position + size
    bits: i64 = 0
    while position + 4 <= end:
        word = buffer.uint32(position)
        write_u32_le(out, int(word))
        bits |= word
        position += 4
    while position < end:
        byte = buffer.uint8(position)
        out.append(int(byte))
        bits |= byte
        position += 1
    return not bits & 0x80808080


def with_budgets(vector: VectorView) -> VectorView:
    """Return the same vector over a buffer that has budgets, which a view's buffer lacks."""
    place = vector.start, vector.length, vector.depth
    return VectorView(vector.buffer.again(), vector.holder, vector.step, vector.kind, vector.element, *place)


def gather_rows(row: Gatherer, vector: VectorView) -> tuple[list[int], BytesWriter]:
    """Gather all of a view's vector.

    If the gatherers share a writer, equal rows form a group. Returns the index of each group's first row, and
    the number of each row's group as a 64-bit integer.
    """
    vector = with_budgets(vector)
    groups: dict[bytes, int] = {}
    first_rows: list[int] = []
    numbers, shared = BytesWriter(), row.shared
    for index in range(vector.length):
        row.take_row(vector, index)
        if shared is not None:
            content = shared.getvalue()
            shared.truncate(0)
            number = groups.get(content)
            if number is None:
                number = groups[content] = len(first_rows)
                first_rows.append(index)
            write_i64_le(numbers, number)
    return first_rows, numbers
