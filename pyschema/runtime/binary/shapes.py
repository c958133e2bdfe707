"""Where the fields of a table lie: read from a vtable, or chosen for writing."""

from __future__ import annotations

from collections.abc import Callable
from struct import Struct, pack
from typing import Any, NamedTuple, TypeAlias

from pyschema.errors import DecodeError, EncodeError
from pyschema.runtime.markers import with_unknown_fields
from pyschema.runtime.plan import FieldPlan, RecordPlan, per_plan

_CACHED_VTABLE_BYTES = 1 << 20
"""A file chooses its vtables, so each type remembers only so many."""
_LARGEST_TABLE = 0xFFFF


class Slot(NamedTuple):
    """One vtable entry. A union field has two, its tag's and its value's."""

    number: int
    field: FieldPlan
    is_tag: bool
    size: int
    alignment: int
    code: str
    """The `struct` format of what the table holds."""

    @property
    def is_offset(self) -> bool:
        return not (self.field.is_inline or (self.is_tag and self.field.form == "single"))


@per_plan
def slots_of(plan: RecordPlan) -> list[Slot]:
    """In the order of the class's fields, a tag before its value."""
    slots = []
    for field in plan.fields:
        code = "Q" if field.size == 8 else "I"
        if field.is_inline:
            code = field.scalar.code if field.kind == "scalar" else f"{field.size}s"
        if field.kind == "union":
            size, tag_code = (field.scalar.size, field.scalar.code) if field.form == "single" else (4, "I")
            slots.append(Slot(field.slot - 1, field, True, size, size, tag_code))
        slots.append(Slot(field.slot, field, False, field.size, field.alignment, code))
    return slots


class StoredShapes(dict[bytes, tuple[Any, ...]]):
    """For a vtable: the class to make, how far the fields reach past the table's first four bytes, and each
    slot's offset or 0."""

    def __init__(self, plan: RecordPlan) -> None:
        self.plan = plan
        self.room = _CACHED_VTABLE_BYTES

    def of(self, vtable: bytes, table: int) -> tuple[Any, ...]:
        """`table` is the position to name in an error."""
        if shape := self.get(vtable):
            return shape
        plan = self.plan
        entries = memoryview(vtable).cast("H")[2 : 2 + plan.slot_count].tolist()
        entries += [0] * (plan.slot_count - len(entries))
        offsets, end = [], 4
        for slot in slots_of(plan):
            offset = entries[slot.number]
            # Four bytes is enough for wider values: some writers gave no more, and a cut-off size prefix
            # takes the rest away.
            if offset % min(slot.alignment, 4):
                raise DecodeError("the field is misaligned", slot.field.name, table + offset)
            if offset:
                end = max(end, offset + slot.size)
            elif slot.field.required and not slot.is_tag:
                raise DecodeError("this required field is missing", slot.field.name, table)
            offsets.append(offset)
        has_more = vtable[4 + 2 * plan.slot_count :].strip(b"\0")
        self.room -= len(vtable) + 2 * len(offsets) + 32
        if self.room < 0:
            self.clear()
            self.room = _CACHED_VTABLE_BYTES
        shape = self[vtable] = (with_unknown_fields(plan.cls) if has_more else plan.cls, end - 4, *offsets)
        return shape


stored_shapes = per_plan(StoredShapes)


@per_plan
def packing_order(plan: RecordPlan) -> list[Slot]:
    """Widest first, which leaves no gaps."""
    return sorted(slots_of(plan), key=lambda slot: -slot.alignment)


NewShape: TypeAlias = tuple[bytes, Callable[..., bytes], int, int, tuple[int, ...]]
"""A plain tuple, which unpacks fastest:

- the vtable, padded;
- `pack(distance to the vtable, each slot in packing order)`, which takes `b""` for an absent slot;
- the table's size;
- the alignment of its first field, which follows that distance;
- the offset of each slot in packing order, or 0.
"""


class NewShapes(dict[int, NewShape]):
    """The shape to write for a mask of present slots, in which bit n stands for the nth in packing order."""

    def __init__(self, plan: RecordPlan) -> None:
        self.plan = plan

    def __missing__(self, mask: int) -> NewShape:
        entries = [0] * self.plan.slot_count
        offsets, codes, size, alignment = [], "<i", 4, 4
        for bit, slot in enumerate(packing_order(self.plan)):
            present = mask >> bit & 1
            entries[slot.number] = size * present
            offsets.append(size * present)
            codes += slot.code if present else "0s"
            size += slot.size * present
            alignment = max(alignment, slot.alignment * present)
        padding = -size % 4
        if size + padding > _LARGEST_TABLE:
            raise EncodeError(f"the table's own fields take {size} bytes; a vtable reaches {_LARGEST_TABLE}")
        while entries and not entries[-1]:
            entries.pop()
        vtable = pack(f"<{len(entries) + 2}H", 2 * len(entries) + 4, size + padding, *entries)
        vtable += bytes(len(vtable) % 4)
        if len(self) * (2 * len(offsets) + 32) > _CACHED_VTABLE_BYTES:
            self.clear()
        packer = Struct(f"{codes}{padding}x").pack
        shape = self[mask] = vtable, packer, size + padding, alignment, tuple(offsets)
        return shape


new_shapes = per_plan(NewShapes)
