"""`decode` verifies a whole buffer and reads it into objects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final, assert_never, cast

from pyschema.errors import DecodeError, OverLimit
from pyschema.runtime.binary import collector
from pyschema.runtime.binary.buffer import Buffer, open_buffer
from pyschema.runtime.binary.extent import trailing_bytes
from pyschema.runtime.binary.identifiers import seems_size_prefixed, wrong_identifier
from pyschema.runtime.flex.reader import verify_flexbuffer
from pyschema.runtime.mirror.markers import TagOnly, UnknownMember, mark, marked_class
from pyschema.runtime.plan import faults, keys
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import AnyKind, AnyVector
from pyschema.runtime.plan.numbers import Boolean, Number
from pyschema.runtime.plan.records import Field, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import LACKS_STRUCT, UnionPlan
from pyschema.runtime.plan.vectors import (
    ArrayVector,
    BytesVector,
    FixedArray,
    ListVector,
    NestedBuffer,
    Vector,
    load_run,
)
from pyschema.support.lazy import import_lazily

if TYPE_CHECKING:
    from mypy_extensions import i64

    from pyschema.runtime.plan import arrays

import_lazily(globals(), arrays="pyschema.runtime.plan.arrays")

_SMALLEST_BUFFER: Final = 12
_PAUSE_COLLECTOR_FROM: Final = 1 << 15
_FLEXBUFFER_COST: Final = 32
"""Charged for each byte, for the time that verifying takes."""


def decode(
    plan: TablePlan,
    data: object,
    size_prefixed: object,
    check_identifier: object,
    allow_non_utf8: object,
    limits: object,
) -> object:
    buffer = open_buffer(data, limits, False)
    buffer.allows_non_utf8 = bool(allow_non_utf8)
    return read_buffer(buffer, plan, bool(size_prefixed), bool(check_identifier))


def read_buffer(buffer: Buffer, plan: TablePlan, size_prefixed: bool, check_identifier: bool) -> object:
    try:
        place = root_place(buffer, plan, size_prefixed, check_identifier)
        if buffer.end - buffer.start >= _PAUSE_COLLECTOR_FROM:
            return collector.paused(read_root, buffer, plan, place, buffer.depth)
        return read_root(buffer, plan, place, buffer.depth)
    except (DecodeError, RecursionError) as error:
        raise final_error(error, buffer, plan) from None


def final_error(error: Exception, buffer: Buffer, root: TablePlan) -> DecodeError:
    """Choose what to raise for an error that has come up to the root. It must not keep the input open."""
    buffer.release()
    error.__traceback__ = error.__context__ = None
    fault = error if isinstance(error, DecodeError) else OverLimit(faults.RECURSION, "", 0)
    return fault.inside(root.name)


def root_place(buffer: Buffer, plan: TablePlan, size_prefixed: bool, check_identifier: bool) -> i64:
    """Check the start of a buffer, and return the place of the root's offset."""
    size = buffer.end - buffer.start
    place = buffer.start + 4 if size_prefixed else buffer.start
    if buffer.end - place < _SMALLEST_BUFFER:
        raise DecodeError(f"{size} bytes are too few for a FlatBuffer", "", buffer.start)
    if check_identifier and plan.identifier and buffer.uint32(place + 4) != plan.identifier_number:
        raise wrong_identifier(buffer, [plan.identifier], size_prefixed)
    if size_prefixed:
        stated = buffer.uint32(buffer.start)
        if stated < _SMALLEST_BUFFER or stated > size - 4:
            reason = f"the size prefix says {stated} bytes, but {size - 4} follow it"
            raise DecodeError(reason, "", buffer.start)
        buffer.end, buffer.after_stated_size = place + stated, size - 4 - stated
        buffer.is_size_prefixed = True
    elif 0 < buffer.uint32(place + 4) < buffer.uint32(place) and seems_size_prefixed(buffer):
        raise DecodeError("the buffer has a size prefix; read it with size_prefixed=True", "", place)
    return place


def read_root(buffer: Buffer, plan: TablePlan, place: i64, depth: i64) -> object:
    """Read a buffer's root table, and mark it if other data follows the buffer."""
    root = read_table(buffer, plan, place, depth)
    trailing = count_trailing(buffer, plan)
    if trailing:
        mark(root, trailing_bytes=trailing)
    return root


def count_trailing(buffer: Buffer, plan: TablePlan) -> int:
    """Count the bytes after a buffer that was just read whole. The count is negative if that is in doubt."""
    if buffer.after_stated_size or buffer.end - buffer.reach >= 8 or not buffer.is_zero_from(buffer.reach):
        return trailing_bytes(buffer, plan)
    return 0


def read_table(buffer: Buffer, plan: TablePlan, place: i64, depth: i64) -> object:
    table, vtable, vtable_size = buffer.table(place, depth)
    if plan.resolved().table_cost:
        buffer.spend(plan.table_cost, table)
    if vtable_size > plan.vtable_size and find_unknown_fields(buffer, plan, table, vtable, vtable_size):
        value = plan.with_added_defaults(object.__new__(marked_class(plan.cls, unknown_fields=True)))
    else:
        value = plan.new()
    for field in plan.fields:
        try:
            place = field.locate(buffer, table, vtable, vtable_size)
            tag_place = field.locate_tag(buffer, table, vtable, vtable_size)
            if not place and not tag_place:
                item = field.absent()
            elif field.kind.is_inline:
                item = field.kind.load(buffer, place)
            else:
                item = _read_target(buffer, field, tag_place, place, depth - 1)
        except DecodeError as error:
            raise error.inside(field.name) from None
        field.put(value, item)
    return value


def find_unknown_fields(buffer: Buffer, plan: TablePlan, table: i64, vtable: i64, vtable_size: i64) -> bool:
    """Tell whether a table stores fields past those that its schema lists."""
    buffer.spend(vtable_size, vtable)
    found = False
    entry = plan.vtable_size
    while entry < vtable_size:
        offset = buffer.uint16(vtable + entry)
        if offset:
            found = True
            buffer.note_unknown(table + offset)
        entry += 2
    if found:  # Only the vtable says how far those fields reach.
        buffer.need(table, min(buffer.uint16(vtable + 2), buffer.end - table), "a table")
    return found


def _read_target(buffer: Buffer, field: Field, tag_place: i64, place: i64, depth: i64) -> object:
    """Read what a field's offset leads to. A union, or a vector of them, has a `tag_place` too."""
    kind = cast(AnyKind, field.kind)
    if isinstance(kind, Text):
        return buffer.string(place, kind.is_far)
    if isinstance(kind, TablePlan):
        return read_table(buffer, kind, place, depth)
    if isinstance(kind, Vector):
        tags, start, count = locate_vector(buffer, kind, field.is_required, tag_place, place)
        return read_vector(buffer, kind, tags, start, count, depth) if start else field.absent()
    if isinstance(kind, UnionPlan):
        return read_union(buffer, kind, tag_place, place, depth)
    assert not isinstance(kind, (Number, StructPlan, FixedArray))  # These are inline.
    assert_never(kind)


def locate_vector(
    buffer: Buffer, kind: Vector, is_required: bool, tag_place: i64, place: i64
) -> tuple[i64, i64, i64]:
    """Return the positions of any first tag and of the first element, and the length. Verifies a FlexBuffer.

    TypeScript writes an empty FlexBuffer or nested buffer for an unset field. That gives three zeros.
    """
    union = kind.element
    if isinstance(union, UnionPlan):
        if not tag_place or not place:
            reason = "a vector of unions has only its tags or only its values"
            raise DecodeError(reason, "", tag_place or place)
        tags, tag_count = buffer.vector(tag_place, False, 4, union.integer.size)
        start, count = kind.locate(buffer, place)
        if count != tag_count:
            raise DecodeError(f"a vector of unions has {tag_count} tags for {count} values", "", start - 4)
        return tags, start, count
    start, count = kind.locate(buffer, place)
    if kind.holds_buffer and not count and not is_required:
        return 0, 0, 0
    if kind.is_flexbuffer:
        buffer.spend(count * _FLEXBUFFER_COST, start)
        try:
            verify_flexbuffer(buffer.copy(start, count))
        except DecodeError as error:
            error.offset = start + (error.offset or 0)
            raise
    return 0, start, count


def read_vector(buffer: Buffer, vector: Vector, tags: i64, start: i64, count: i64, depth: i64) -> object:
    """Read the elements from `start` on. Those that are unions have their tags from `tags` on."""
    kind, element = cast(AnyVector, vector), vector.element
    if isinstance(kind, NestedBuffer):
        return _read_nested(buffer, kind, start, count, depth)
    if isinstance(kind, BytesVector):
        return buffer.blob(start, count)
    if isinstance(kind, ArrayVector):
        buffer.spend_on_bulk(count * element.size, start)
        array = array_at(buffer, element, start, count)
        return array.copy() if buffer.copies_arrays else array
    if not isinstance(kind, ListVector):
        assert_never(kind)
    buffer.spend(count * element.cost, start)
    if element.is_inline:
        items = load_run(buffer, element, start, count)
        return keys.as_stored(element, items) if isinstance(element, StructPlan) else items
    items = []
    try:
        if isinstance(element, TablePlan):
            for index in range(count):
                items.append(read_table(buffer, element, start + 4 * index, depth))
        elif isinstance(element, UnionPlan):
            for index in range(count):
                tag_place, place = locate_member(buffer, element, tags, start, index)
                items.append(read_union(buffer, element, tag_place, place, depth))
        else:
            assert isinstance(element, Text)
            for index in range(count):
                items.append(buffer.string(start + 4 * index, False))
    except DecodeError as error:
        raise error.inside(len(items)) from None
    return keys.as_stored(element, items) if count > 1 else items


def array_at(buffer: Buffer, element: Kind, start: i64, count: i64) -> Any:
    """Return a vector's numbers as a numpy array over the input."""
    assert isinstance(element, Number)
    source = buffer.data if buffer.is_bytes else buffer.memory(0, start + count * element.size)
    if isinstance(element, Boolean):
        return arrays.as_bools(arrays.frombuffer(source, "B", count, start))
    return arrays.frombuffer(source, arrays.DTYPES[element.code], count, start)


def _read_nested(buffer: Buffer, kind: NestedBuffer, start: i64, count: i64, depth: i64) -> object:
    root = kind.root
    assert isinstance(root, TablePlan)
    inner = buffer.nested(start, count)
    value = read_root(inner, root, root_place(inner, root, False, False), depth)
    buffer.tables, buffer.room = inner.tables, inner.room
    return value


def locate_member(buffer: Buffer, union: UnionPlan, tags: i64, start: i64, index: i64) -> tuple[i64, i64]:
    """Return where a vector of unions has one element's tag and its offset. A NONE element has neither."""
    tag_place = tags + index * union.integer.size
    return (tag_place, start + 4 * index) if union.integer.read(buffer, tag_place) else (0, 0)


def read_union(buffer: Buffer, union: UnionPlan, tag_place: i64, place: i64, depth: i64) -> object:
    """Read a union. Either place is 0 if the buffer lacks that part."""
    tag = union.integer.read(buffer, tag_place) if tag_place else 0
    case = union.case_of_tag(tag)
    if case is None:
        if place:
            buffer.follow(place, False, 1, 1)
            buffer.note_unknown(place)
        return UnknownMember(tag) if tag else None
    if not place:
        if not case.may_lack_value:
            raise DecodeError(LACKS_STRUCT, "", tag_place)
        return TagOnly(tag)
    kind = case.kind
    if isinstance(kind, TablePlan):
        return read_table(buffer, kind, place, depth)
    if isinstance(kind, Text):
        text = buffer.string(place, False)
        buffer.spend(len(text), place)
        return case.make_text(text)
    buffer.spend(kind.cost, place)
    return kind.load(buffer, locate_struct(buffer, kind, place))


def locate_struct(buffer: Buffer, kind: Kind, place: i64) -> i64:
    """Find where a struct lies that is a member of a union."""
    position = buffer.follow(place, False, kind.size, 1)
    buffer.need(position, kind.size, "a struct")
    return position
