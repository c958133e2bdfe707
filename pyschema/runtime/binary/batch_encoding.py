"""Objects -> bytes for all tables of one type at once: each field becomes a column that numpy scatters.

Whatever is rare, long or few is left to the writers in `encoding`. An error raised here says nothing useful:
the caller writes the vector again, one table at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from math import gcd
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyschema.errors import EncodeError
from pyschema.runtime.binary.batch_reader import Positions, distinct, runs
from pyschema.runtime.binary.bulk import FEW
from pyschema.runtime.binary.encoding import (
    default_bits,
    in_key_order,
    member_writers,
    offset_writer,
    table_writer,
    write_union,
    write_union_vector,
)
from pyschema.runtime.binary.shapes import new_shapes, packing_order
from pyschema.runtime.binary.structs import pack_structs
from pyschema.runtime.binary.writer import Writer
from pyschema.runtime.markers import AbsentBytes, AbsentList
from pyschema.runtime.plan import FieldPlan, RecordPlan, per_plan
from pyschema.runtime.source import compile_function
from pyschema.runtime.values import pack_numbers

_LONG_VECTOR = 256
"""Strings and vectors of this many bytes on average are quicker one by one."""


class _Column(NamedTuple):
    """One slot of every table."""

    values: NDArray[Any]
    """What to store or, for an offset, the position of its target. Only of the tables that have the slot."""
    present: Positions | None = None
    """The indices of those tables, unless all have it."""


_NOWHERE = _Column(np.empty(0, np.int64), np.empty(0, np.int64))


def write_vector(writer: Writer, field: FieldPlan, items: Sequence[Any], depth: int) -> int:
    """A vector of tables or strings."""
    return int(_write_offset_lists(writer, field, [items], np.array([len(items)]), depth)[0])


def _one_by_one(write: Callable[..., int], writer: Writer, values: Sequence[Any], depth: int) -> Positions:
    return np.array([write(writer, value, depth) for value in values], np.int64)


def _without_zeros(values: NDArray[Any], stored: NDArray[Any] | None = None) -> _Column:
    """The column of the values for which `stored`, or else the value itself, is not zero."""
    stored = values != 0 if stored is None else stored
    if stored.all():
        return _Column(values)
    present = stored.nonzero()[0]
    return _Column(values.take(present), present)


@per_plan
def _getter(field: FieldPlan) -> Callable[[list[Any]], list[Any]]:
    """A comprehension reads a slot three times as fast as `attrgetter`."""
    return compile_function(
        f"get {field.attr}", [f"def get(objects): return [o.{field.attr} for o in objects]"], {}
    )


def _write_targets(writer: Writer, field: FieldPlan, values: list[Any], depth: int) -> Positions:
    if field.kind == "string":
        return _write_strings(writer, values)
    if len(values) >= FEW and list(map(type, values)).count(field.record.cls) < len(values):
        return _one_by_one(table_writer(field.record), writer, values, depth)
    return _write_tables(writer, field.record, values, depth)


def _write_tables(writer: Writer, plan: RecordPlan, objects: list[Any], depth: int) -> Positions:
    """Write objects that are exactly of the plan's class, or few."""
    count = len(objects)
    if count < FEW:
        return _one_by_one(table_writer(plan), writer, objects, depth)
    if depth < 1 or (plan in plan.tables_below and len(set(map(id, objects))) < count):
        # Level by level, a cycle would multiply before it met the depth limit.
        return _one_by_one(table_writer(plan), writer, objects, depth)

    columns: dict[int, _Column] = {}
    for field in plan.fields:
        values = _getter(field)(objects)
        if field.kind == "union":
            columns[field.slot - 1], columns[field.slot] = _union_columns(writer, field, values, depth - 1)
        else:
            columns[field.slot] = _column(writer, field, values, depth - 1)
        if field.required and columns[field.slot].present is not None:
            raise EncodeError("a required field is missing")
    return _lay_out(writer, plan, columns, count)


def _lay_out(writer: Writer, plan: RecordPlan, columns: dict[int, _Column], count: int) -> Positions:
    """Write tables side by side, each in the shape that its present slots ask for."""
    slots = packing_order(plan)
    masks = np.zeros(count, np.int64 if len(slots) < 64 else object)
    common = 0
    for bit, slot in enumerate(slots):
        present = columns[slot.number].present
        if present is None:
            common |= 1 << bit
        elif len(present):
            masks[present] += 1 << bit
    found, shape_of = distinct(masks)
    shapes = [new_shapes(plan)[common | mask] for mask in found.tolist()]

    def spread(by_shape: list[int]) -> Any:
        return by_shape[0] if min(by_shape) == max(by_shape) else np.array(by_shape)[shape_of]

    vtables = spread([writer.vtables.get(shape.vtable) or writer.vtable(shape.vtable) for shape in shapes])
    alignment = max(shape.alignment for shape in shapes)
    sizes = spread([shape.size + -shape.size % alignment for shape in shapes])
    starts = np.arange(0, count * sizes, sizes) if isinstance(sizes, int) else sizes.cumsum() - sizes
    block, end = _allocate(writer, int((starts[-1:] + sizes)[-1]), alignment)
    positions = end - starts
    _scatter(block, starts, (vtables - positions).astype(np.int32))
    for bit, slot in enumerate(slots):
        values, present = columns[slot.number]
        if len(values):
            places = starts + spread([shape.offsets[bit] for shape in shapes])
            places = places if present is None else places.take(present)
            _scatter(block, places, (end - places - values).astype(slot.code) if slot.is_offset else values)
    return positions  # type: ignore[no-any-return]


def _allocate(writer: Writer, size: int, alignment: int) -> tuple[NDArray[np.uint8], int]:
    """Add a block of zeros to fill in, aligned after its first four bytes. Also gives its position."""
    writer.reserve(size + alignment)
    writer.align(size - 4, alignment)
    block = np.zeros(size, np.uint8)
    return block, writer.add(block, 4)


def _scatter(block: NDArray[np.uint8], places: Positions, values: NDArray[Any]) -> None:
    size = values.dtype.itemsize
    if size <= 4 and values.dtype.kind != "V":
        block.view(values.dtype)[places >> (size >> 1) if size > 1 else places] = values
    else:
        np.ndarray((len(block) - size + 1,), values.dtype, block, 0, (1,))[places] = values


def _column(writer: Writer, field: FieldPlan, values: list[Any], depth: int) -> _Column:
    if field.is_inline and field.kind == "scalar" and field.default is not None:
        size = field.item_size
        bits = np.frombuffer(pack_numbers(field, values), f"u{size}")
        return _without_zeros(bits, bits != int.from_bytes(default_bits(field), "little"))
    if not (field.form == "single" or field.field.deprecated):
        return _without_zeros(_write_offsets(writer, field, values, depth))

    kept = [value for value in values if value is not None]
    if not kept:
        return _NOWHERE
    present = None
    if len(kept) < len(values):
        present = np.frombuffer(bytes([value is not None for value in values]), np.bool_).nonzero()[0]
    if field.is_inline:
        return _Column(np.frombuffer(_pack_inline(field, kept), f"V{field.size}"), present)
    column = _without_zeros(_write_offsets(writer, field, kept, depth))
    if present is None:
        return column
    return _Column(column.values, present if column.present is None else present.take(column.present))


def _pack_inline(field: FieldPlan, values: list[Any]) -> Any:
    return pack_numbers(field, values) if field.kind == "scalar" else b"".join(pack_structs(field, values))


def _write_offsets(writer: Writer, field: FieldPlan, values: list[Any], depth: int) -> Positions:
    """The position of what each value of a string, table or vector field is written as; 0 if absent."""
    if field.form == "single":
        if field.kind != "nested" and field.default is None:
            return _write_targets(writer, field, values, depth)
    elif field.length_size == 4 and not field.holds_buffer and len(values) >= FEW:
        plain, marker = (bytes, AbsentBytes) if field.form == "bytes" else (list, AbsentList)
        types = list(map(type, values))
        plains = types.count(plain)
        if plains == len(values) or (plains + types.count(marker) == len(values) and not field.required):
            lengths = np.fromiter(map(len, values), np.int64, len(values))
            if field.kind in ("table", "string") or lengths.mean() * field.item_size < _LONG_VECTOR:
                if plains == len(values):
                    return _write_lists(writer, field, values, lengths, depth)
                stored = (
                    np.frombuffer(bytes([kind is plain for kind in types]), np.bool_) | (lengths > 0)
                ).nonzero()[0]
                positions = np.zeros(len(values), np.int64)
                if len(stored):
                    positions[stored] = _write_lists(writer, field, values, lengths.take(stored), depth)
                return positions
    return _one_by_one(offset_writer(field), writer, values, depth)


def _write_lists(
    writer: Writer, field: FieldPlan, lists: list[Any], lengths: Positions, depth: int
) -> Positions:
    """Write a vector for each length. `lists` has their elements, and may have more lists that are empty."""
    writer.reserve(int(lengths.sum()) * field.item_size)
    if field.kind in ("table", "string"):
        return _write_offset_lists(writer, field, lists, lengths, depth)
    data = b"".join(lists) if field.form == "bytes" else _pack_inline(field, _flatten(field, lists))
    unit = gcd(field.item_size, 4)
    block, end, starts = _allocate_vectors(
        writer, lengths, lengths * field.item_size, writer.content_alignment(field)
    )
    units = runs((starts + 4) // unit, lengths * (field.item_size // unit))
    block.view(f"u{unit}")[units] = np.frombuffer(data, f"u{unit}")
    return end - starts


def _flatten(field: FieldPlan, lists: list[Any]) -> list[Any]:
    sort_key = field.sort_key
    if sort_key:
        lists = [in_key_order(items, items, sort_key) for items in lists]
    return reduce(iadd, lists, [])


def _allocate_vectors(
    writer: Writer, lengths: Positions, sizes: Positions, alignment: int
) -> tuple[NDArray[np.uint8], int, Positions]:
    """A block for vectors with contents of these sizes, its position, and where in it their lengths stand."""
    strides = sizes + (alignment + 3) & -alignment
    ends = strides.cumsum()
    starts = ends - strides
    block, end = _allocate(writer, int(ends[-1]), alignment)
    block.view(np.uint32)[starts >> 2] = lengths
    return block, end, starts


def _write_offset_lists(
    writer: Writer, field: FieldPlan, lists: list[Any], lengths: Positions, depth: int
) -> Positions:
    targets = _write_targets(writer, field, _flatten(field, lists), depth)
    block, end, starts = _allocate_vectors(writer, lengths, lengths * 4, writer.content_alignment(field))
    places = runs(starts + 4, lengths, 4)
    block.view(np.uint32)[places >> 2] = end - places - targets
    return end - starts


def _write_strings(writer: Writer, texts: list[str]) -> Positions:
    """Short strings are encoded together, joined by NUL bytes. Equal ones are stored once."""
    if len(texts) < FEW:
        return _one_by_one(Writer.string, writer, texts, 0)
    different = dict.fromkeys(texts)
    if len(different) < FEW or sum(map(len, different)) > _LONG_VECTOR * len(different):
        return _one_by_one(Writer.string, writer, texts, 0)
    data = np.frombuffer("\0".join([*different, ""]).encode(), np.uint8)
    ends = (data == 0).nonzero()[0]
    if len(ends) > len(different):
        return _one_by_one(Writer.string, writer, texts, 0)
    sizes = np.diff(ends, prepend=-1)
    block, end, starts = _allocate_vectors(writer, sizes - 1, sizes, 4)
    block[runs(starts + 4, sizes)] = data
    if len(different) == len(texts):
        return end - starts
    positions = dict(zip(different, (end - starts).tolist(), strict=True))
    return np.fromiter(map(positions.__getitem__, texts), np.int64, len(texts))


@per_plan
def _case_numbers(field: FieldPlan) -> dict[type, int]:
    """For grouping: 0 for None, and from 1 for the classes of a union's first 255 members."""
    return {type(None): 0} | {case.cls: n for n, case in enumerate(field.union.cases[:255], 1)}


def _union_columns(
    writer: Writer, field: FieldPlan, values: list[Any], depth: int
) -> tuple[_Column, _Column]:
    """The tags and the values."""
    try:
        cases = (
            bytes(map(_case_numbers(field).__getitem__, map(type, values)))
            if field.form == "single"
            else None
        )
    except KeyError:
        cases = None
    if cases is None:
        write = write_union if field.form == "single" else write_union_vector
        tags, positions = np.array([write(field, writer, value, depth) for value in values], np.int64).T
    else:
        case_of = np.frombuffer(cases, np.uint8)
        objects = np.fromiter(values, object, len(values))
        tags, positions = np.zeros((2, len(values)), np.int64)
        for number in np.bincount(case_of)[1:].nonzero()[0].tolist():
            case = field.union.cases[number]
            group = (case_of == number + 1).nonzero()[0]
            members = objects.take(group).tolist()
            tags[group] = case.tag
            if case.record and not case.record.is_struct:
                positions[group] = _write_tables(writer, case.record, members, depth)
            else:
                positions[group] = _one_by_one(
                    member_writers(field.union)[case.cls][1], writer, members, depth
                )
    tags = tags.astype(field.scalar.code) if field.form == "single" else tags
    return _without_zeros(tags), _without_zeros(positions)
