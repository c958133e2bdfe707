"""Objects -> bytes, one table at a time, with a function compiled for each type.

Everything behind an offset is written by a function `(writer, value, depth)` that returns its position.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from math import inf
from struct import Struct, pack
from typing import Any, TypeAlias

from pyschema.errors import DecodeError, EncodeError
from pyschema.model import Scalar
from pyschema.runtime.binary import bulk
from pyschema.runtime.binary.alignment import requested_alignments
from pyschema.runtime.binary.shapes import new_shapes, packing_order
from pyschema.runtime.binary.short import SHORT, short_vectors
from pyschema.runtime.binary.structs import checked_number, pack_structs, struct_packer
from pyschema.runtime.binary.writer import Writer
from pyschema.runtime.classes import declared_class
from pyschema.runtime.columnar import Columnar
from pyschema.runtime.limits import Limits
from pyschema.runtime.markers import AbsentList, KeepsOrder, TagOnly, UnknownFields, UnknownMember, is_absent
from pyschema.runtime.plan import Case, FieldPlan, RecordPlan, UnionPlan, per_plan, plan_of
from pyschema.runtime.source import compile_function, indent, link
from pyschema.runtime.values import (
    PACKING_ERRORS,
    TooDeep,
    as_sequence,
    blame_number,
    final_error,
    missing,
    pack_numbers,
    passing,
    wrong_type,
)

Write: TypeAlias = Callable[[Writer, Any, int], int]

_DEFAULT_DEPTH = Limits().depth
_DROP_HINT = "writing would lose that; update the schema, or pass drop_unknown=True"


def encode(
    table: Any,
    size_prefixed: bool,
    drop_unknown: bool,
    force_align: int | Mapping[str, int] | None,
    limits: Limits | None,
) -> bytes:
    plan = plan_of(type(table))
    depth = limits.depth if limits else _DEFAULT_DEPTH
    writer = Writer(drop_unknown, {} if force_align is None else requested_alignments(plan, force_align))
    try:
        return writer.finish(table_writer(plan)(writer, table, depth), plan.identifier, size_prefixed)
    except (EncodeError, RecursionError) as error:
        raise final_error(error, plan, depth) from None


def _admit(cls: type, writer: Writer, table: Any) -> None:
    """Check a value that is not exactly of its field's class."""
    if not isinstance(table, cls):
        raise wrong_type(cls.__name__, table)
    if isinstance(table, UnknownFields) and not writer.drop_unknown:
        raise EncodeError(f"this table was read with fields that its schema does not list; {_DROP_HINT}")


def _field_lines(field: FieldPlan, bits: dict[int, int], names: dict[str, Any]) -> list[str]:
    """Source that writes what a field points to, and sets `v<slot>` and the field's bits of `mask`."""
    n, v = field.slot, f"v{field.slot}"
    present, absent = f"mask += {bits[n]}", "raise missing()" if field.required else f'{v} = b""'
    lines = [f"at = {field.name!r}", f"{v} = o.{field.attr}"]
    if field.kind == "union":
        names[f"write{n}"] = partial(write_union if field.form == "single" else write_union_vector, field)
        names[f"member{n}"] = (member_writers(field.union) if field.form == "single" else {}).get
        return [
            *lines,
            f"if member := member{n}(type({v})):",
            f"    v{n - 1}, write = member; {v} = write(w, {v}, depth); mask += {bits[n - 1] + bits[n]}",
            "else:",
            f"    v{n - 1}, {v} = write{n}(w, {v}, depth)",
            f"    if v{n - 1}: mask += {bits[n - 1]}",
            f'    else: v{n - 1} = b""',
            f"    if {v}: {present}",
            f"    else: {absent}",
        ]
    if not field.is_inline:
        link(names, f"write{n}", offset_writer, field)
        maybe = f"{v} is not None and " if field.form == "single" or field.field.deprecated else ""
        if field.form == "list" and not field.required:
            maybe += f"(type({v}) is not AbsentList or {v}) and "
        return [*lines, f"if {maybe}({v} := write{n}(w, {v}, depth)): {present}", f"else: {absent}"]
    if field.kind == "struct":
        link(names, f"pack{n}", struct_packer, field.record)
        return [*lines, f"if {v} is None: {absent}", f"else: {present}; {v} = pack{n}({v})"]
    check = checked_number(field, v, names)
    lines = lines if check else lines[1:]
    if field.default is None:
        return [*lines, f"if {v} is None: {absent}", "else:", *indent([present, *check])]
    if field.scalar.is_float:  # By bits, since -0.0 == 0.0 and NaN != NaN.
        names[f"bits{n}"] = Struct(f"<{field.scalar.code}").pack
        differs = f"bits{n}({v}) != {default_bits(field)!r}"
    else:
        differs = f"{v} != {int(field.default)}"
    if not check:
        return [*lines, f"if {differs}: {present}", f"else: {absent}"]
    names[f"default{n}"] = field.default
    general = [*check, f"if {differs}: {present}", f"else: {absent}"]
    return [*lines, f"if {v} is default{n}: {absent}", "else:", *indent(general)]


def default_bits(field: FieldPlan) -> bytes:
    """A number field's default as it would be stored."""
    try:
        return pack(f"<{field.scalar.code}", field.default)
    except OverflowError:  # A schema may give a float32 a default beyond its range.
        return pack("<f", field.default * float("inf"))


@per_plan
def table_writer(plan: RecordPlan) -> Write:
    slots = packing_order(plan)
    bits = {slot.number: 1 << bit for bit, slot in enumerate(slots)}
    names: dict[str, Any] = {
        "cls": plan.cls,
        "admit": partial(_admit, declared_class(plan.cls)),
        "shapes": new_shapes(plan),
        "known_shape": new_shapes(plan).get,
        "AbsentList": AbsentList,
        "blame": partial(blame_number, plan),
        "missing": missing,
        "passing": passing,
        "TooDeep": TooDeep,
        "EncodeError": EncodeError,
        "PACKING_ERRORS": PACKING_ERRORS,
    }
    values = [
        f"v{slot.number} and pos - offsets[{bit}] - v{slot.number}" if slot.is_offset else f"v{slot.number}"
        for bit, slot in enumerate(slots)
    ]
    body = [
        "mask = 0",
        *(line for field in plan.fields for line in _field_lines(field, bits, names)),
        'at = ""',
        "vtable, pack, size, alignment, offsets = known_shape(mask) or shapes[mask]",
        "vt = w.vtables.get(vtable) or w.vtable(vtable)",
        *(["if alignment > 4: w.align(size - 4, alignment)"] if slots and slots[0].alignment > 4 else []),
        "pos = w.size = w.size + size",
        f"w.chunks.append(pack({', '.join(['vt - pos', *values])}))",
        "return pos",
    ]
    lines = [
        "def write(w, o, depth):",
        "    if type(o) is not cls: admit(w, o)",
        "    if depth < 1: raise TooDeep()",
        "    depth -= 1",
        "    try:",
        *indent(body, 2),
        "    except EncodeError as error: raise passing(error, at, o)",
        "    except PACKING_ERRORS as error: raise blame(o, error) from None",
    ]
    return compile_function(f"write {plan.name}", lines, names)


@per_plan
def offset_writer(field: FieldPlan) -> Write:
    """The writer of a field that is a string, a table, a nested buffer or a vector other than of unions."""
    if field.form != "single":
        if field.kind in ("table", "string"):
            return _offset_vector_writer(field)
        is_plain = field.kind == "scalar" and not (field.enum or field.holds_buffer or field.field.vector64)
        if is_plain and field.scalar is not Scalar.BOOL and not field.field.force_align:
            return _number_vector_writer(field)
        return partial(_write_inline_vector, field)
    if field.kind != "string":
        return table_writer(field.record) if field.kind == "table" else partial(_write_nested, field)
    if field.default is None or field.required:
        return Writer.string
    return lambda writer, text, _: 0 if is_absent(text) else writer.string(text)


def _stays_absent(field: FieldPlan, value: Any) -> bool:
    return value is not None and is_absent(value) and not field.required


def _write_inline_vector(field: FieldPlan, writer: Writer, value: Any, depth: int) -> int:
    """A vector of numbers or structs, from any kind of value."""
    data: bytes | memoryview
    if type(value) is bytes and field.form == "bytes":
        data = value
    elif type(value) is not list and _stays_absent(field, value):
        return 0
    elif field.kind == "struct":
        data = b"".join(in_key_order(pack_structs(field, value), value, field.sort_key))
    else:
        writer.reserve(field.item_size * getattr(value, "size", 0) if hasattr(value, "dtype") else 0)
        data = pack_numbers(field, value)
    if field.holds_buffer and not _is_buffer(field, data):
        return 0
    return writer.vector(
        data, len(data) // field.item_size, writer.content_alignment(field), field.length_size
    )


def _number_vector_writer(field: FieldPlan) -> Write:
    """A short list of numbers is packed with its length and padding in one call."""
    packers, is_wide = short_vectors(field.scalar).packers, field.item_size == 8

    def write(writer: Writer, value: Any, depth: int) -> int:
        if type(value) is list and (count := len(value)) < SHORT and not writer.alignments:
            try:
                chunk = packers[count](count, *value)
            except PACKING_ERRORS:
                return _write_inline_vector(field, writer, value, depth)
            if is_wide and count:
                writer.align(0, 8)
            writer.chunks.append(chunk)
            position = writer.size = writer.size + len(chunk)
            return position
        return _write_inline_vector(field, writer, value, depth)

    return write


def _is_buffer(field: FieldPlan, data: bytes | memoryview) -> bool:
    """Verifiers refuse an empty flexbuffer or nested buffer, so that is left out. A bad one is an error."""
    if len(data) and field.field.flexbuffer:
        from pyschema.runtime.flex_verify import verify_flexbuffer

        try:
            verify_flexbuffer(bytes(data))
        except DecodeError as error:
            raise EncodeError(f"these bytes are no FlexBuffer: {error}") from None
    return len(data) > 0


def in_key_order(written: Any, items: Any, sort_key: Callable[[Any], Any] | None) -> Any:
    """Sort what was written for `items` by their keys. Errors have had the caller's indices by then."""
    if sort_key is None or isinstance(items, KeepsOrder):
        return written
    keys = [key if key == key else inf for key in map(sort_key, items)]  # NaN would derail the sort.
    return [written[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]


def _suits_batch(field: FieldPlan, items: Any) -> bool:
    """Whether these are columns that can be written as they are."""
    return (
        type(items) is Columnar
        and field.kind == "table"
        and items.cls is field.record.cls
        and not field.sort_key
    )


def _offset_vector_writer(field: FieldPlan) -> Write:
    write_item = table_writer(field.record) if field.kind == "table" else Writer.string
    sort_key = field.sort_key

    def write(writer: Writer, items: Any, depth: int) -> int:
        if type(items) is not list:
            if _stays_absent(field, items):
                return 0
            if not _suits_batch(field, items):
                items = as_sequence(field, items)
        # Unlike reading, this never depends on whether numpy is loaded: a value always gives the same bytes.
        if len(items) >= bulk.BATCH_FROM and writer.batching:
            from pyschema.runtime.binary import batch_encoding

            size, chunks = writer.size, len(writer.chunks)
            try:
                return batch_encoding.write_vector(writer, field, items, depth)
            except (AttributeError, RecursionError, *PACKING_ERRORS):
                # A batch takes only plain, valid values. The loop below converts others, or names the fault.
                writer.rewind(size, chunks)
                writer.batching = False
        if type(items) is Columnar:
            items = items.tables()
        positions: list[int] = []
        try:
            for item in items:
                positions.append(write_item(writer, item, depth))
        except EncodeError as error:
            raise error.inside(len(positions))  # noqa: B904
        return writer.offsets(field, in_key_order(positions, items, sort_key) if sort_key else positions)

    return write


def _write_nested(field: FieldPlan, writer: Writer, table: Any, depth: int) -> int:
    inner = Writer(writer.drop_unknown, writer.alignments)
    data = inner.finish(table_writer(field.record)(inner, table, depth), field.record.identifier, False)
    return writer.vector(
        data, len(data), max(inner.alignment, writer.content_alignment(field)), field.length_size
    )


def _member_writer(case: Case) -> Write:
    record = case.record
    if record is None:
        return Writer.string
    if record.is_struct:
        return lambda writer, value, _: writer.add(struct_packer(record)(value), record.alignment)
    return table_writer(record)


class MemberWriters(dict[type, tuple[int, Write]]):
    """The tag and writer for each class of a union's values."""

    def __init__(self, union: UnionPlan) -> None:
        self.union = union

    def __missing__(self, cls: type) -> tuple[int, Write]:
        case = self.union.case_of(cls)
        found = self[cls] = case.tag, _member_writer(case)
        return found


member_writers = per_plan(MemberWriters)


def write_union(field: FieldPlan, writer: Writer, value: Any, depth: int) -> tuple[int, int]:
    """The tag, and the position of the value."""
    if value is None:
        return 0, 0
    cls = type(value)
    if cls is UnknownMember:
        if writer.drop_unknown:
            return 0, 0
        raise EncodeError(f"this union was read with tag {value.tag}, which its schema lacks; {_DROP_HINT}")
    if cls is TagOnly and field.union.may_lack_value(value.tag) and field.form == "single":
        return value.tag, 0
    tag, write = member_writers(field.union)[cls]
    return tag, write(writer, value, depth)


def write_union_vector(field: FieldPlan, writer: Writer, value: Any, depth: int) -> tuple[int, int]:
    """The positions of the tags and of the values."""
    if is_absent(value) and (field.field.deprecated if value is None else not field.required):
        return 0, 0
    items = as_sequence(field, value)
    written: list[tuple[int, int]] = []
    try:
        for item in items:
            written.append(write_union(field, writer, item, depth))
    except EncodeError as error:
        raise error.inside(len(written))  # noqa: B904
    values = writer.offsets(field, [position for _, position in written])
    tags = pack(f"<{len(written)}{field.scalar.code}", *(tag for tag, _ in written))
    return writer.vector(tags, len(written), field.scalar.size), values
