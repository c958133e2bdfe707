"""Bytes -> objects for all tables of one type at once: numpy gathers each field, and one loop fills them in.

Whatever is rare, long or few is left to the readers in `decoding`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import pairwise, repeat, starmap
from operator import iadd
from typing import Any

import numpy as np

from pyschema.errors import DecodeError
from pyschema.runtime.binary import bulk
from pyschema.runtime.binary.batch_reader import (
    Irregular,
    Positions,
    Tables,
    distinct,
    gather,
    numbers,
    runs,
    vectors,
)
from pyschema.runtime.binary.decoding import (
    CHEAP_TABLE,
    field_reader,
    mark_order,
    member_readers,
    offset_reader,
    table_reader,
)
from pyschema.runtime.binary.reader import SHARED_FROM, Reader
from pyschema.runtime.binary.structs import items_unpacker
from pyschema.runtime.plan import FieldPlan, RecordPlan, per_plan
from pyschema.runtime.source import compile_function

_LONG_VECTOR = 64
"""Vectors this long on average are quicker one by one."""
_MOST_GROUPS = 8


def read_vector(reader: Reader, field: FieldPlan, start: int, count: int, depth: int) -> list[Any] | None:
    """A vector of tables or strings; or None if it must be read one by one, to find out what is wrong.

    Only the outermost batch gives None, so that a fault costs two passes however deep it lies.
    """
    places = np.arange(start, start + 4 * count, 4)
    if reader.in_batch:
        return _targets(reader, field, places, depth)
    budgets, reader.in_batch = (reader.tables, reader.room), True
    try:
        return _targets(reader, field, places, depth)
    except (DecodeError, RecursionError):
        reader.tables, reader.room = budgets
        reader.batching = False
        return None
    finally:
        reader.in_batch = False


def _in_parts(read: Callable[[Positions], list[Any]], places: Positions) -> list[Any]:
    return reduce(
        iadd, (read(places[start : start + bulk.MOST]) for start in range(0, len(places), bulk.MOST))
    )


def _targets(reader: Reader, field: FieldPlan, places: Positions, depth: int) -> list[Any]:
    if field.kind == "string":
        return read_strings(reader, places)
    return _read_tables(reader, field.record, places, depth)


def _one_by_one(read: Callable[..., Any], reader: Reader, places: Positions, depth: int) -> list[Any]:
    return [read(reader, place, depth) for place in places.tolist()]


def read_strings(reader: Reader, places: Positions) -> list[str]:
    """Short strings are decoded together, and split at their NUL bytes."""
    if len(places) > bulk.MOST:
        return _in_parts(lambda part: read_strings(reader, part), places)
    if len(places) >= bulk.FEW:
        starts, lengths = vectors(reader, places, 1)
        if lengths.max() < SHARED_FROM:
            ends = starts + lengths
            if ends.max() > reader.last + 3 or gather(reader, "B", ends).any():
                raise Irregular
            try:
                texts = str(gather(reader, "B", runs(starts, lengths + 1))[:-1].data, "utf-8").split("\0")
            except UnicodeDecodeError:
                raise Irregular from None
            if len(texts) == len(places):
                return texts
    return _one_by_one(Reader.string, reader, places, 0)


@per_plan
def _filler(plan: RecordPlan) -> Callable[..., None]:
    """Storing into slots in a loop takes half the time of calling the class."""
    values = "".join(f"v{n}, " for n in range(len(plan.fields)))
    lines = [
        "def fill(objects, columns):",
        f"    for o, {values} in zip(objects, *columns):" if values else "    pass",
        *(f"        o.{field.attr} = v{n}" for n, field in enumerate(plan.fields)),
    ]
    return compile_function(f"fill {plan.name}", lines, {})


def _read_tables(reader: Reader, plan: RecordPlan, places: Positions, depth: int) -> list[Any]:
    count = len(places)
    if count < bulk.FEW:
        return _one_by_one(table_reader(plan), reader, places, depth)
    if count > bulk.MOST:
        return _in_parts(lambda part: _read_tables(reader, plan, part, depth), places)
    reader.tables -= count
    if reader.tables < 0 or depth < 1:
        raise Irregular
    if plan.cost > CHEAP_TABLE:
        reader.spend(count * plan.cost, 0)
    tables = Tables(reader, plan, places)
    columns = [_column(tables, field, depth - 1) for field in plan.fields]
    if tables.shape_of is None or len(set(tables.classes)) == 1:
        objects = list(starmap(object.__new__, repeat(tables.classes[:1], count)))
    else:
        objects = [object.__new__(tables.classes[shape]) for shape in tables.shape_of.tolist()]
    _filler(plan)(objects, columns)
    return objects


def _merge(count: int, parts: Iterable[tuple[Positions, Iterable[Any]]]) -> list[Any]:
    """A list from the values for some of its indices, part by part. The rest is None."""
    merged = np.empty(count, object)
    for indices, values in parts:
        merged[indices] = np.fromiter(values, object, len(indices))
    return merged.tolist()


def _as_objects(field: FieldPlan, values: Any) -> list[Any]:
    plain: list[Any] = values.tolist()
    return list(map(field.enum.members.__getitem__, plain)) if field.enum else plain


def _column(tables: Tables, field: FieldPlan, depth: int) -> Iterable[Any]:
    """One field of every table."""
    count = len(tables.positions)
    if field.kind == "union":
        return _unions(tables, field, depth)
    if field.is_inline and field.kind == "scalar" and field.default is not None:
        column = tables.numbers(field, field.slot, field.field.default)
        if not field.scalar.is_float and (column == column[0]).all():
            return repeat(_as_objects(field, column[:1])[0], count)
        return _as_objects(field, column)

    places, present = tables.places(field.slot)
    if not len(places):
        return field.absents(count)
    values = _present_values(tables.reader, field, places, depth)
    if present is None:
        return values
    parts: list[tuple[Positions, Iterable[Any]]] = [(present, values)]
    if field.make_absent or field.default is not None:
        absent = (tables.offsets(field.slot) == 0).nonzero()[0]
        parts.append((absent, field.absents(len(absent))))
    return _merge(count, parts)


def _inline_values(reader: Reader, field: FieldPlan, positions: Positions) -> list[Any]:
    if field.kind == "scalar":
        return _as_objects(field, numbers(reader, field, positions))
    return items_unpacker(field)(gather(reader, f"V{field.item_size}", positions).tobytes())


def _present_values(reader: Reader, field: FieldPlan, places: Positions, depth: int) -> list[Any]:
    if field.is_inline:
        return _inline_values(reader, field, places)
    is_plain = not (field.field.offset64 or field.holds_buffer)
    if is_plain and field.form == "single":
        return _targets(reader, field, places, depth)
    if is_plain and field.form != "array":
        starts, lengths = vectors(reader, places, field.item_size)
        total = int(lengths.sum())
        if field.form == "list" and (total < _LONG_VECTOR * len(places) or field.kind in ("table", "string")):
            reader.spend(total * field.item_cost, 0)
            return _lists(reader, field, starts, lengths, depth)
        if field.form == "bytes" and lengths.max() < SHARED_FROM:
            return _split(gather(reader, "B", runs(starts, lengths)).tobytes(), lengths)
    return _one_by_one(offset_reader(field), reader, places, depth)


def _split(flat: Any, lengths: Positions) -> list[Any]:
    return [flat[start:end] for start, end in pairwise([0, *lengths.cumsum().tolist()])]


def _lists(reader: Reader, field: FieldPlan, starts: Positions, lengths: Positions, depth: int) -> list[Any]:
    size = field.item_size
    if field.kind == "scalar" and not field.enum:
        # numpy makes the lists of one length faster than slicing can.
        def rows(starts: Positions, length: int) -> list[Any]:
            return _as_objects(
                field, numbers(reader, field, starts[:, None] + np.arange(0, length * size, size))
            )

        found = distinct(lengths)[0].tolist()
        if len(found) == 1:
            return rows(starts, found[0])
        if len(found) <= _MOST_GROUPS and len(starts) >= bulk.FEW * len(found):
            groups = (((lengths == length).nonzero()[0], length) for length in found)
            return _merge(
                len(starts), ((group, rows(starts.take(group), length)) for group, length in groups)
            )
    places = runs(starts, lengths, size)
    if field.kind in ("scalar", "struct"):
        lists = _split(_inline_values(reader, field, places), lengths)
    else:
        lists = _split(_targets(reader, field, places, depth), lengths)
    sort_key = field.sort_key
    return [mark_order(items, sort_key) for items in lists] if sort_key else lists


def _unions(tables: Tables, field: FieldPlan, depth: int) -> Iterable[Any]:
    reader, count = tables.reader, len(tables.positions)
    places, present = tables.places(field.slot)
    if not len(places) and not len(tables.places(field.slot - 1)[0]):
        return field.absents(count)
    tags = tables.numbers(field, field.slot - 1, 0) if field.form == "single" else None
    if tags is not None and present is not None:
        tags, lonely = tags.take(present), np.delete(tags, present)
        tags = None if lonely.any() else tags
    if tags is None:
        read = field_reader(field)
        columns = tables.positions, tables.offsets(field.slot - 1), tables.offsets(field.slot)
        return [read(reader, *row, depth) for row in np.stack(columns, 1).tolist()]

    def members(tag: int) -> tuple[Positions, list[Any]]:
        group = (tags == tag).nonzero()[0]
        case = field.union.by_tag.get(tag)
        if case and case.record and not case.record.is_struct:
            values = _read_tables(reader, case.record, places.take(group), depth)
        else:
            values = _one_by_one(member_readers(field.union)[tag], reader, places.take(group), depth)
        return group if present is None else present.take(group), values

    found = (np.bincount(tags).nonzero()[0] if tags.dtype == np.uint8 else np.unique(tags)).tolist()
    if len(found) > len(field.union.cases) + 256:
        raise Irregular  # Wide tags, mostly unlisted: a pass for each would take too long.
    return _merge(count, map(members, found)) if found else field.absents(count)
