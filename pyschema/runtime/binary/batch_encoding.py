"""Objects -> bytes for all tables of one type at once: each field becomes a column that numpy scatters.

Whatever is rare, long or few is left to the writers in `encoding`. An error raised here says nothing useful:
the caller writes the vector again, one table at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from math import gcd
from operator import iadd
from typing import Any

import numpy as np

from pyschema.errors import EncodeError
from pyschema.runtime.binary import bulk
from pyschema.runtime.binary.batch_reader import Positions, runs
from pyschema.runtime.binary.batch_writer import (
    NOWHERE,
    Column,
    allocate_vectors,
    lay_out,
    without_zeros,
    write_offset_vectors,
)
from pyschema.runtime.binary.encoding import (
    default_bits,
    in_key_order,
    member_writers,
    offset_writer,
    table_writer,
    write_union,
    write_union_vector,
)
from pyschema.runtime.binary.structs import pack_structs
from pyschema.runtime.binary.writer import Writer
from pyschema.runtime.columnar import Columnar
from pyschema.runtime.markers import AbsentBytes, AbsentList
from pyschema.runtime.plan import FieldPlan, RecordPlan, per_plan
from pyschema.runtime.source import compile_function
from pyschema.runtime.values import pack_numbers

_LONG_VECTOR = 256
"""Strings and vectors of this many bytes on average are quicker one by one."""
_FEW_REPEATS = 0.95
"""With at least this share of different strings, looking for the equal ones does not pay."""


def write_vector(writer: Writer, field: FieldPlan, items: Sequence[Any], depth: int) -> int:
    """A vector of tables or strings."""
    if isinstance(items, Columnar):
        targets = _write_tables(writer, field.record, items, depth)
    else:
        targets = _write_targets(writer, field, _flatten(field, [items]), depth)
    return int(write_offset_vectors(writer, field, targets, np.array([len(items)]))[0])


def _one_by_one(write: Callable[..., int], writer: Writer, values: Sequence[Any], depth: int) -> Positions:
    return np.array([write(writer, value, depth) for value in values], np.int64)


@per_plan
def _getter(field: FieldPlan) -> Callable[[list[Any]], list[Any]]:
    """A comprehension reads a slot three times as fast as `attrgetter`."""
    return compile_function(
        f"get {field.attr}", [f"def get(objects): return [o.{field.attr} for o in objects]"], {}
    )


def _write_targets(writer: Writer, field: FieldPlan, values: list[Any], depth: int) -> Positions:
    if field.kind == "string":
        return _write_strings(writer, values)
    if len(values) > bulk.MOST:
        parts = (values[start : start + bulk.MOST] for start in range(0, len(values), bulk.MOST))
        return np.concatenate([_write_targets(writer, field, part, depth) for part in parts])
    if len(values) >= bulk.FEW and list(map(type, values)).count(field.record.cls) < len(values):
        return _one_by_one(table_writer(field.record), writer, values, depth)
    return _write_tables(writer, field.record, values, depth)


def _write_tables(writer: Writer, plan: RecordPlan, objects: Any, depth: int) -> Positions:
    """Write objects that are exactly of the plan's class, or few."""
    count = len(objects)
    if count < bulk.FEW:
        return _one_by_one(table_writer(plan), writer, objects, depth)
    if depth < 1 or (plan in plan.tables_below and len(set(map(id, objects))) < count):
        # Level by level, a cycle would multiply before it met the depth limit.
        return _one_by_one(table_writer(plan), writer, objects, depth)

    is_columnar = isinstance(objects, Columnar)
    columns: dict[int, Column] = {}
    for field in plan.fields:
        values = objects.columns[field.attr] if is_columnar else _getter(field)(objects)
        if field.kind == "union":
            columns[field.slot - 1], columns[field.slot] = _union_columns(writer, field, values, depth - 1)
        elif is_columnar and field.kind == "table" and field.form == "single":
            columns[field.slot] = _shared_tables(writer, field, values, depth - 1)
        else:
            columns[field.slot] = _column(writer, field, values, depth - 1)
        if field.required and columns[field.slot].present is not None:
            raise EncodeError("a required field is missing")
    return lay_out(writer, plan, columns, count)


def _shared_tables(writer: Writer, field: FieldPlan, tables: list[Any], depth: int) -> Column:
    """A table that the column holds many times is stored once."""
    identities = list(map(id, tables))
    different = dict(zip(identities, tables, strict=True))
    written, present = _column(writer, field, list(different.values()), depth)
    positions = np.zeros(len(different), np.int64)
    positions[... if present is None else present] = written
    return without_zeros(_spread_over(identities, different, positions))


def _spread_over(keys: list[Any], different: dict[Any, Any], positions: Positions) -> Positions:
    """From a position for each different key, one for each key."""
    if len(different) == len(keys):
        return positions
    position_of = dict(zip(different, positions.tolist(), strict=True))
    return np.fromiter(map(position_of.__getitem__, keys), np.int64, len(keys))


def _column(writer: Writer, field: FieldPlan, values: list[Any], depth: int) -> Column:
    if field.is_inline and field.kind == "scalar" and field.default is not None:
        size = field.item_size
        bits = np.frombuffer(pack_numbers(field, values), f"u{size}")
        return without_zeros(bits, bits != int.from_bytes(default_bits(field), "little"))
    if not (field.form == "single" or field.field.deprecated):
        return without_zeros(_write_offsets(writer, field, values, depth))

    kept = [value for value in values if value is not None]
    if not kept:
        return NOWHERE
    present = None
    if len(kept) < len(values):
        present = np.frombuffer(bytes([value is not None for value in values]), np.bool_).nonzero()[0]
    if field.is_inline:
        return Column(np.frombuffer(_pack_inline(field, kept), f"V{field.size}"), present)
    column = without_zeros(_write_offsets(writer, field, kept, depth))
    if present is None:
        return column
    return Column(column.values, present if column.present is None else present.take(column.present))


def _pack_inline(field: FieldPlan, values: list[Any]) -> Any:
    return pack_numbers(field, values) if field.kind == "scalar" else b"".join(pack_structs(field, values))


def _write_offsets(writer: Writer, field: FieldPlan, values: list[Any], depth: int) -> Positions:
    """The position of what each value of a string, table or vector field is written as; 0 if absent."""
    if field.form == "single":
        if field.kind != "nested" and field.default is None:
            return _write_targets(writer, field, values, depth)
    elif field.length_size == 4 and not field.holds_buffer and len(values) >= bulk.FEW:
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
        targets = _write_targets(writer, field, _flatten(field, lists), depth)
        return write_offset_vectors(writer, field, targets, lengths)
    data = b"".join(lists) if field.form == "bytes" else _pack_inline(field, _flatten(field, lists))
    unit = gcd(field.item_size, 4)
    block, end, starts = allocate_vectors(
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


def _write_strings(writer: Writer, texts: list[str]) -> Positions:
    """Short strings are encoded together, joined by NUL bytes. Where many are equal, each is stored once."""
    if len(texts) < bulk.FEW:
        return _one_by_one(Writer.string, writer, texts, 0)
    if len(set(texts)) < _FEW_REPEATS * len(texts):
        different = dict.fromkeys(texts)
        return _spread_over(texts, different, _write_strings(writer, list(different)))
    if sum(map(len, texts)) < _LONG_VECTOR * len(texts):
        data = np.frombuffer("\0".join([*texts, ""]).encode(), np.uint8)
        ends = (data == 0).nonzero()[0]
        if len(ends) == len(texts):
            sizes = np.diff(ends, prepend=-1)
            block, end, starts = allocate_vectors(writer, sizes - 1, sizes, 4)
            block[runs(starts + 4, sizes)] = data
            return end - starts
    return _one_by_one(Writer.string, writer, texts, 0)


@per_plan
def _case_numbers(field: FieldPlan) -> dict[type, int]:
    """For grouping: 0 for None, and from 1 for the classes of a union's first 255 members."""
    return {type(None): 0} | {case.cls: n for n, case in enumerate(field.union.cases[:255], 1)}


def _union_columns(writer: Writer, field: FieldPlan, values: list[Any], depth: int) -> tuple[Column, Column]:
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
    return without_zeros(tags), without_zeros(positions)
