"""`encode` writes a buffer. A table is followed by its vtable, if that is new, and then by its children."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, assert_never, cast

from librt.strings import BytesWriter, read_u16_le, write_u16_le, write_u32_le

from pyschema.errors import EncodeError
from pyschema.runtime.binary import limits as defaults
from pyschema.runtime.binary.builder import BULK_FROM, Builder, PlacedVtable
from pyschema.runtime.columns.to_tables import Columnar
from pyschema.runtime.mirror.markers import Incomplete, TagOnly, UnknownMember
from pyschema.runtime.plan import faults, keys
from pyschema.runtime.plan.kind import Kind, pad
from pyschema.runtime.plan.kinds import AnyKind
from pyschema.runtime.plan.numbers import Number
from pyschema.runtime.plan.reach import requested_alignments, widest_alignment
from pyschema.runtime.plan.records import Field, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import (
    ArrayVector,
    BytesVector,
    FixedArray,
    NestedBuffer,
    Vector,
    as_list,
    pack_numbers,
    store_run,
)

if TYPE_CHECKING:
    from mypy_extensions import i64

_LARGEST_TABLE: Final = 0xFFFF
_RECENT_VTABLES: Final = 127
_LARGE_BUFFER: Final = 2048
_MOST_REMEMBERED_VTABLE_BYTES: Final = 1 << 20


def encode(
    plan: TablePlan,
    value: object,
    size_prefixed: object,
    drop_unknown: object,
    drop_trailing: object,
    force_align: object,
    limits: object,
    force_defaults: object = False,
) -> bytes:
    depth = defaults.DEFAULT_DEPTH if limits is None else defaults.allowed_depth(limits)
    alignments = None if force_align is None else requested_alignments(plan, force_align)
    builder = Builder(bool(drop_unknown), bool(drop_trailing), bool(force_defaults), alignments)
    try:
        return _write_buffer(builder, plan, value, bool(size_prefixed), depth)
    except (EncodeError, RecursionError) as error:
        raise faults.final_error(error, plan.name, depth) from None


def _write_buffer(builder: Builder, plan: TablePlan, value: object, size_prefixed: bool, depth: i64) -> bytes:
    place: i64 = 4 if size_prefixed else 0
    pad(builder.out, place + 4)
    builder.out.write(plan.identifier)
    _write_table(builder, plan, value, place, depth)
    return builder.finish(widest_alignment(plan) if size_prefixed else 0)


def _write_table(builder: Builder, plan: TablePlan, value: object, place: i64, depth: i64) -> None:
    """Write a table, and make the offset at `place` lead to it."""
    if type(value) is not plan.cls:
        value = _admit(builder, plan, value)
    if depth < 1:
        raise faults.TooDeep()
    builder.reserve(0)
    out = builder.out
    table: i64 = 0
    present = 0
    for field in plan.resolved().packing_order:
        try:
            item = field.value_in(value)
            kind = field.kind
            if field.union_kind is not None:
                item = _tag_or_offset(builder, field, item)
                if item is None:
                    continue
            elif field.omits(item) if builder.force_defaults else field.leaves_out(item):
                continue
            if not table:  # The first field is the widest, so it decides where the table starts.
                table = _start_table(builder, kind.alignment)
            kind.store(out, item)
        except EncodeError as error:
            raise faults.passing(error, field.path_name, value) from None
        present |= field.bit
    if not table:
        table = _start_table(builder, 4)
    builder.put(place, table - place)
    vtable = _link_vtable(builder, plan, present, table)

    for field in plan.offset_fields:
        if present & field.bit:
            try:
                item = field.value_in(value)
                _write_target(builder, field.kind, item, _place_of(field, table, vtable), depth - 1)
                if field.union_kind is None and field.tag is not None:
                    _write_tags(builder, field, item, _place_of(field.tag, table, vtable))
            except EncodeError as error:
                raise faults.passing(error, field.name, value) from None


def _admit(builder: Builder, plan: TablePlan, value: object) -> object:
    value = plan.admit(value)
    if isinstance(value, Incomplete):
        if value.__unknown_fields__ and not builder.drop_unknown:
            raise faults.unknown("this table was read with fields that its schema does not list")
        if value.__trailing_bytes__ and not builder.drop_trailing:
            raise faults.trailing_bytes(value.__trailing_bytes__)
    return value


def _tag_or_offset(builder: Builder, field: Field, value: object) -> object:
    """Return a single union's tag for its hidden field, or else its value. None means left out."""
    union = field.union_kind
    assert isinstance(union, UnionPlan)
    case = union.case_of_value(value)
    if case is not None:
        return value if field.tag is not None else case.tag
    if field.tag is None:
        return value.tag if isinstance(value, TagOnly) else None
    if isinstance(value, TagOnly):
        union.case_without_value(value, True, field.is_required)
    else:
        _drop_unknown(builder, value)
        field.omits(None)
    return None


def _drop_unknown(builder: Builder, value: object) -> None:
    if isinstance(value, UnknownMember) and not builder.drop_unknown:
        raise faults.unknown(f"this union was read with tag {value.tag}, which its schema lacks")


def _start_table(builder: Builder, alignment: i64) -> i64:
    table = builder.align(max(alignment, 4), 4)
    write_u32_le(builder.out, 0)
    return table


def _link_vtable(builder: Builder, plan: TablePlan, present: int, table: i64) -> bytes:
    """Point a table that has just been written to its vtable, which is written too unless it is there."""
    slot: i64 = (plan.vtable_seed + present) % _RECENT_VTABLES
    recent = builder.recent_vtables
    if recent is not None:
        placed = recent[slot]
        if placed.plan is plan and placed.present == present:
            builder.put(table, table - placed.position)
            return placed.data
    vtable = plan.vtables.get(present)
    if vtable is None:
        vtable = _make_vtable(plan, present)
    position = builder.vtables.get(vtable)
    if position is None:
        position = builder.vtables[vtable] = builder.align(2, 0)
        builder.out.write(vtable)
    builder.put(table, table - position)
    if recent is not None:
        recent[slot] = PlacedVtable(plan, present, vtable, position)
    elif table > _LARGE_BUFFER:
        builder.recent_vtables = [PlacedVtable(plan, present, vtable, position)] * _RECENT_VTABLES
    return vtable


def _make_vtable(plan: TablePlan, present: int) -> bytes:
    offsets = [0] * (plan.vtable_size // 2 - 2)
    size = 4
    for field in plan.packing_order:
        if present & field.bit:
            offsets[field.declaration.id] = size
            size += int(field.kind.size)
    if size > _LARGEST_TABLE:
        raise EncodeError(f"the table's own fields take {size} bytes; a vtable reaches {_LARGEST_TABLE}")
    del offsets[present.bit_length() :]
    out = BytesWriter()
    for entry in [2 * len(offsets) + 4, size, *offsets]:
        write_u16_le(out, entry)
    if len(plan.vtables) * (plan.vtable_size + 64) > _MOST_REMEMBERED_VTABLE_BYTES:
        plan.vtables.clear()
    vtable = plan.vtables[present] = out.getvalue()
    return vtable


def _place_of(field: Field, table: i64, vtable: bytes) -> i64:
    return table + int(read_u16_le(vtable, field.entry))


def _write_tags(builder: Builder, field: Field, value: object, place: i64) -> None:
    """Write the tags of a vector of unions."""
    assert isinstance(field.kind, Vector) and isinstance(field.kind.element, UnionPlan) and field.tag
    cases = [field.kind.element.case_of_value(item) for item in as_list(value, "a list")]
    _write_target(builder, field.tag.kind, [0 if case is None else case.tag for case in cases], place, 0)


def _write_target(builder: Builder, held: Kind, value: object, place: i64, depth: i64) -> None:
    """Write a value that lies behind an offset, and make the offset at `place` lead to it."""
    if isinstance(held, UnionPlan):
        case = held.case_of_value(value)
        if case is None:
            if isinstance(value, TagOnly):
                held.case_without_value(value, False, False)
            _drop_unknown(builder, value)
            return
        held = case.kind
    kind = cast(AnyKind, held)
    if isinstance(kind, TablePlan):
        _write_table(builder, kind, value, place, depth)
    elif isinstance(kind, Text):
        builder.string(place, value, kind.is_shared)
    elif isinstance(kind, NestedBuffer):
        assert isinstance(kind.root, TablePlan)
        inner = Builder(
            builder.drop_unknown, builder.drop_trailing, builder.force_defaults, builder.alignments
        )
        data = _write_buffer(inner, kind.root, value, False, depth)
        builder.packed_vector(place, kind, data, inner.widest)
    elif isinstance(kind, Vector):
        vector: Vector = kind
        if isinstance(vector.element, Number):
            _write_numbers(builder, vector, value, place)
        else:
            _write_vector(builder, vector, value, place, depth)
    elif isinstance(kind, (StructPlan, Number, FixedArray, UnionPlan)):  # Only a union's struct comes here.
        builder.put(place, builder.align(max(held.alignment, 4), 0) - place)
        held.store(builder.out, value)
    else:
        assert_never(kind)


def _write_vector(builder: Builder, kind: Vector, value: object, place: i64, depth: i64) -> None:
    """Write a vector of anything but numbers, in the order of its keys if it has any."""
    element = kind.element
    if not isinstance(value, list) and isinstance(value, Columnar) and _fits_columns(element, value):
        _write_columns(builder, kind, value, place, depth)
        return
    items = as_list(value, "a list")
    count: i64 = len(items)
    start = builder.start_vector(place, kind, count, 1)
    order = keys.order_to_write(element, items) if count > 1 else None
    index: i64 = 0
    try:
        for rank in range(count):
            index = rank
            if order is not None:
                index = order[rank]
            if isinstance(element, TablePlan):
                _write_table(builder, element, items[index], start + 4 * rank, depth)
            elif isinstance(element, Text):
                builder.string(start + 4 * rank, items[index], element.is_shared)
            elif element.is_inline:
                element.store(builder.out, items[index])
            else:
                _write_target(builder, element, items[index], start + 4 * rank, depth)
    except EncodeError as error:
        raise error.inside(index) from None


def _write_numbers(builder: Builder, kind: Vector, value: object, place: i64) -> None:
    if isinstance(value, list) and len(value) * kind.element.size < BULK_FROM and not kind.is_flexbuffer:
        builder.start_vector(place, kind, len(value), 1)
        store_run(builder.out, kind.element, value)
        return
    data: bytes | memoryview | None = kind.ready_bytes(value) if isinstance(kind, ArrayVector) else None
    if data is None:
        data = pack_numbers(kind.element, value, isinstance(kind, BytesVector))
    if kind.is_flexbuffer:
        kind.check_flexbuffer(data)
    builder.packed_vector(place, kind, data, 1)


def _fits_columns(element: Kind, value: Columnar) -> bool:
    """Tell whether these are columns of this table that can be written in the order that they have."""
    return isinstance(element, TablePlan) and value.cls is element.cls and element.resolved().key is None


def _write_columns(builder: Builder, kind: Vector, value: Columnar, place: i64, depth: i64) -> None:
    """One table stands for each row in turn."""
    plan, lists = cast(TablePlan, kind.element), value.lists()
    columns: list[list[object]] = [lists[field.attr] for field in plan.fields]
    count: i64 = len(value)
    start, row = builder.start_vector(place, kind, count, 1), plan.new()
    index: i64 = 0
    try:
        for index in range(count):
            for field, column in zip(plan.fields, columns):  # noqa: B905 (`strict` would not compile well.)
                object.__setattr__(row, field.attr, column[index])
            _write_table(builder, plan, row, start + 4 * index, depth)
    except EncodeError as error:
        raise error.inside(index) from None
