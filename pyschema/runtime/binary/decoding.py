"""Bytes -> objects, one table at a time, with a function compiled for each type.

Everything behind an offset is read by a function `(reader, place, depth)`, which follows the offset itself.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from struct import Struct
from typing import Any, TypeAlias

from pyschema.errors import DecodeError
from pyschema.runtime.binary import bulk
from pyschema.runtime.binary.reader import Reader
from pyschema.runtime.binary.shapes import slots_of, stored_shapes
from pyschema.runtime.binary.short import short_vectors
from pyschema.runtime.binary.structs import items_unpacker, struct_reader
from pyschema.runtime.limits import Limits
from pyschema.runtime.markers import TagOnly, UnknownMember, UnsortedList
from pyschema.runtime.plan import Case, FieldPlan, RecordPlan, UnionPlan, per_plan, plan_of
from pyschema.runtime.source import compile_function, indent, link

Read: TypeAlias = Callable[[Reader, int, int], Any]

CHEAP_TABLE = 256
"""Up to this cost, the budget of tables bounds their memory too."""
_FLEXBUFFER_COST = 32
"""Charged per byte for the time that verifying takes."""
_PAUSE_COLLECTOR_FROM = 1 << 15


def decode(cls: type, buffer: Any, size_prefixed: bool, limits: Limits | None) -> Any:
    plan = cls.__dict__.get("__plan__") or plan_of(cls)
    read = plan.built.get(_build_reader) or table_reader(plan)
    reader = Reader(buffer, limits)
    try:
        place = reader.root(plan.identifier, size_prefixed)
        if reader.last < _PAUSE_COLLECTOR_FROM:
            return read(reader, place, reader.depth)
        return bulk.without_collector(read, reader, place, reader.depth)
    except DecodeError as error:
        fault = error.with_traceback(None)
    except RecursionError:
        fault = DecodeError("tables nest deeper than Python's recursion limit allows", offset=0)
    reader.release()
    fault.__context__ = None
    raise fault.inside(plan.name)


def opening_lines(plan: RecordPlan, names: dict[str, Any]) -> list[str]:
    """Source that verifies the table behind `place`, and sets `pos` and its `shape` from `StoredShapes`."""
    shapes = stored_shapes(plan)
    names.update(known_shape=shapes.get, shape_of=shapes.of, cut_short=partial(_cut_short, plan))
    return [
        "buf, words = r.buf, r.words",
        "pos = place + words[place >> 2]",
        "if pos & 3 or not place < pos <= r.last: raise r.bad_offset(place)",
        "vt = pos - words[pos >> 2]",
        # A known vtable starts with its own size, so a slice that equals one is a whole, verified vtable.
        "if not (0 <= vt < r.quick and not vt & 1 and (shape := known_shape(buf[vt : vt + buf[vt]]))):",
        "    shape = shape_of(r.vtable(vt, pos), pos)",
        "if pos + shape[1] > r.last: raise cut_short(r, pos, shape)",
    ]


def _cut_short(plan: RecordPlan, reader: Reader, position: int, shape: tuple[Any, ...]) -> DecodeError:
    placed = zip(slots_of(plan), shape[2:], strict=True)
    slot, offset = max(placed, key=lambda pair: pair[1] and pair[1] + pair[0].size)
    return reader.past_end("the field", position + offset).inside(slot.field.name)


def _number(code: str, position: str, names: dict[str, Any]) -> str:
    """Source that reads a number. Indexing is about twice as quick as `struct`."""
    if code in "?B":
        return f"buf[{position}]" + " != 0" * (code == "?")
    if code in "iI":
        return f"words[{position} >> 2]" + " & 0xFFFFFFFF" * (code == "I")
    names[f"unpack_{code}"] = Struct(f"<{code}").unpack_from
    return f"unpack_{code}(buf, {position})[0]"


def field_expression(field: FieldPlan, names: dict[str, Any]) -> str:
    """Source for a field's value, given `pos` and the offsets `a<slot>`."""
    n = field.slot
    names[f"absent{n}"] = field.make_absent or field.default
    absent = f"absent{n}()" if field.make_absent else f"absent{n}"
    if field.kind == "union" and field.form == "single":
        names[f"read{n}"], names[f"bare{n}"] = member_readers(field.union), partial(_tag_only, field.union)
        tag = f"{_number(field.scalar.code, f'pos + a{n - 1}', names)} if a{n - 1} else 0"
        names[f"known{n}"] = member_readers(field.union).get
        value = f"(known{n}(tag := {tag}) or read{n}[tag])(r, pos + a{n}, depth)"
        return f"{value} if a{n} else bare{n}({tag}, pos)"
    if field.kind == "union":
        link(names, f"read{n}", union_vector_reader, field)
        places = f"a{n - 1} and pos + a{n - 1}, a{n} and pos + a{n}"
        return f"read{n}(r, {places}, depth) if a{n} or a{n - 1} else {absent}"
    if not field.is_inline:
        link(names, f"read{n}", offset_reader, field)
        value = f"read{n}(r, pos + a{n}, depth)"
    elif field.kind == "struct":
        link(names, f"struct{n}", struct_reader, field.record)
        value = f"struct{n}(buf, pos + a{n})"
    else:
        value = _number(field.scalar.code, f"pos + a{n}", names)
        if field.enum:
            names[f"members{n}"] = members = field.enum.members
            value = f"members{n}[{value}]"
            if field.size == 1:  # Most enums count up from 0, and a tuple is the quickest to index.
                listed = tuple(takewhile(lambda member: member is not None, map(members.get, range(128))))
                names[f"listed{n}"] = listed
                value = f"(listed{n}[byte] if (byte := buf[pos + a{n}]) < {len(listed)} else {value})"
    return f"{value} if a{n} else {absent}"


def _build_reader(plan: RecordPlan) -> Read:
    names: dict[str, Any] = {"new": object.__new__, "DecodeError": DecodeError}
    body = []
    for field in plan.fields:
        if not field.is_inline:
            body.append(f"at = {field.name!r}")
        body.append(f"o.{field.attr} = {field_expression(field, names)}")
    if not all(field.is_inline for field in plan.fields):
        body = ["depth -= 1", "try:", *indent(body), "except DecodeError as error: raise error.inside(at)"]
    lines = [
        *opening_lines(plan, names),
        f"cls, _{''.join(f', a{slot.number}' for slot in slots_of(plan))} = shape",
        "r.tables = left = r.tables - 1",
        "if left < 0 or depth < 1: raise r.exhausted(pos)",
        *(
            [f"r.room = left = r.room - {plan.cost}", "if left < 0: r.spend(0, pos)"]
            if plan.cost > CHEAP_TABLE
            else []
        ),
        "o = new(cls)",
        *body,
        "return o",
    ]
    return compile_function(f"read {plan.name}", ["def read(r, place, depth):", *indent(lines)], names)


table_reader = per_plan(_build_reader)


@per_plan
def field_reader(field: FieldPlan) -> Callable[..., Any]:
    """`read(reader, table position, tag's offset, field's offset, depth)`: one field of a verified table."""
    names: dict[str, Any] = {}
    header = (
        f"def read(r, pos, {f'a{field.slot - 1}' if field.kind == 'union' else '_'}, a{field.slot}, depth):"
    )
    lines = [header, "    buf, words = r.buf, r.words", f"    return {field_expression(field, names)}"]
    return compile_function(f"read {field.owner.name}.{field.attr}", lines, names)


def locator(field: FieldPlan) -> Callable[[Reader, int, int], tuple[int, int]]:
    """`Reader.vector`, or its like for a field with a 64-bit offset."""
    if not field.field.offset64:
        return Reader.vector
    return lambda reader, place, item_size: reader.far_vector(field.length_size, place, item_size)


@per_plan
def offset_reader(field: FieldPlan) -> Read:
    """The reader of a field that is a string, a table, a nested buffer or a vector other than of unions."""
    locate = locator(field)
    if field.form == "single":
        if field.kind == "string":
            far = field.field.offset64
            return (lambda reader, place, _: reader.text(*locate(reader, place, 1))) if far else Reader.string
        return table_reader(field.record) if field.kind == "table" else partial(_read_nested, field)

    size, cost, sort_key = field.item_size, field.item_cost, field.sort_key
    read: Read
    if field.form == "bytes":

        def read(reader: Reader, place: int, depth: int) -> Any:
            start, count = locate(reader, place, 1)
            return reader.blob(start, count)

    elif field.form == "array":
        read = partial(_read_array, field)
    elif field.kind in ("scalar", "struct"):
        unpack = items_unpacker(field)
        short = short_vectors(field.scalar).unpackers if field.kind == "scalar" and not field.enum else {}

        def read(reader: Reader, place: int, depth: int) -> Any:
            start, count = locate(reader, place, size)
            reader.room = room = reader.room - count * cost
            if room < 0:
                reader.spend(0, start)
            if count in short:
                return [*short[count](reader.buf, start)]
            return unpack(reader.buf[start : start + count * size])

    else:
        read = _offset_vector_reader(field)
    if field.field.flexbuffer:
        return partial(_read_flexbuffer, field, read)
    return (
        (lambda reader, place, depth: mark_order(read(reader, place, depth), sort_key)) if sort_key else read
    )


def mark_order(items: list[Any], sort_key: Callable[[Any], Any]) -> list[Any]:
    """Indices may point into a keyed vector that was stored unsorted, so it must not be sorted later."""
    keys = list(map(sort_key, items))
    return items if keys == sorted(keys) else UnsortedList(items)


def _offset_vector_reader(field: FieldPlan) -> Read:
    read_item = table_reader(field.record) if field.kind == "table" else Reader.string

    def read(reader: Reader, place: int, depth: int) -> list[Any]:
        start, count = reader.vector(place, 4)
        reader.spend(count * field.item_cost, start)
        if count >= bulk.BATCH_FROM and reader.batching and (batch := bulk.batch_decoder(count)):
            found: list[Any] | None = batch.read_vector(reader, field, start, count, depth)
            if found is not None:
                return found
        items: list[Any] = []
        try:
            for item in range(start, start + 4 * count, 4):
                items.append(read_item(reader, item, depth))
        except DecodeError as error:
            raise error.inside(len(items))  # noqa: B904
        return items

    return read


def _read_array(field: FieldPlan, reader: Reader, place: int, depth: int) -> Any:
    """Shares the memory of `bytes`, which cannot change; any other buffer is copied from."""
    from pyschema.runtime.arrays import array_at

    start, count = locator(field)(reader, place, field.item_size)
    array = array_at(reader.buf, field.scalar, start, count)
    if type(reader.buf) is bytes and field.scalar.code != "?":
        return array
    reader.spend(array.nbytes, start)
    return array.copy()


def _read_flexbuffer(field: FieldPlan, read: Read, reader: Reader, place: int, depth: int) -> Any:
    from pyschema.runtime.flex_verify import verify_flexbuffer

    start, count = locator(field)(reader, place, 1)
    reader.spend(count * _FLEXBUFFER_COST, start)
    try:
        verify_flexbuffer(bytes(reader.buf[start : start + count]))
    except DecodeError as error:
        error.offset = start + (error.offset or 0)
        raise
    return read(reader, place, depth)


def _read_nested(field: FieldPlan, reader: Reader, place: int, depth: int) -> Any:
    start, count = locator(field)(reader, place, 1)
    inner = Reader(
        memoryview(reader.buf)[start : start + count], Limits(reader.depth, reader.tables, reader.room)
    )
    inner.batching, inner.in_batch = reader.batching, reader.in_batch
    try:
        return table_reader(field.record)(inner, inner.root(b"", False), depth)
    except DecodeError as error:
        error.offset = start + (error.offset or 0)
        raise
    finally:
        reader.tables, reader.room = inner.tables, inner.room


def _tag_only(union: UnionPlan, tag: int, table: int) -> Any:
    if tag not in union.by_tag:
        return UnknownMember(tag) if tag else None
    if not union.may_lack_value(tag):
        raise DecodeError("the union has the tag of a struct but no value", offset=table)
    return TagOnly(tag)


def _read_unlisted(tag: int, reader: Reader, place: int, depth: int) -> Any:
    reader.follow(place, 1)
    return UnknownMember(tag) if tag else None


def _member_reader(case: Case) -> Read:
    record = case.record
    if record is None:

        def read_text(reader: Reader, place: int, depth: int) -> Any:
            text = reader.string(place)
            reader.spend(len(text), place)
            return case.cls(text)

        return read_text
    if not record.is_struct:
        return table_reader(record)

    def read_struct(reader: Reader, place: int, depth: int) -> Any:
        reader.spend(record.cost, place)
        return struct_reader(record)(reader.buf, reader.follow(place, record.size))

    return read_struct


class MemberReaders(dict[int, Read]):
    """The reader for each tag of a union."""

    def __init__(self, union: UnionPlan) -> None:
        self.union = union

    def __missing__(self, tag: int) -> Read:
        if tag not in self.union.by_tag:
            return partial(_read_unlisted, tag)
        read = self[tag] = _member_reader(self.union.by_tag[tag])
        return read


member_readers = per_plan(MemberReaders)


def union_vector(field: FieldPlan, reader: Reader, tags_place: int, place: int) -> tuple[memoryview, int]:
    """The tags of a vector of unions, and the place of its first value."""
    if not (tags_place and place):
        raise DecodeError(
            "a vector of unions has only its tags or only its values", offset=tags_place or place
        )
    tags_start, tag_count = reader.vector(tags_place, field.scalar.size)
    start, count = reader.vector(place, 4)
    if count != tag_count:
        raise DecodeError(f"a vector of unions has {tag_count} tags for {count} values", offset=start - 4)
    tags = memoryview(reader.buf)[tags_start : tags_start + count * field.scalar.size]
    return tags.cast(field.scalar.code), start  # type: ignore[call-overload]


@per_plan
def union_vector_reader(field: FieldPlan) -> Callable[[Reader, int, int, int], list[Any]]:
    readers = member_readers(field.union)

    def read(reader: Reader, tags_place: int, place: int, depth: int) -> list[Any]:
        tags, start = union_vector(field, reader, tags_place, place)
        reader.spend(len(tags) * 64, start)
        items: list[Any] = []
        try:
            for tag in tags:
                items.append(readers[tag](reader, start + 4 * len(items), depth) if tag else None)
        except DecodeError as error:
            raise error.inside(len(items))  # noqa: B904
        return items

    return read
