"""Dicts -> objects, and text to dicts before that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Final, final

from librt.strings import BytesWriter

from pyschema.errors import DecodeError, EncodeError, printable
from pyschema.runtime.binary import collector
from pyschema.runtime.binary import limits as defaults
from pyschema.runtime.binary.buffer import open_buffer
from pyschema.runtime.binary.decode import array_at
from pyschema.runtime.json import embedded, floats, scalars, schema_notes
from pyschema.runtime.json.encode import UNKNOWN_KEY
from pyschema.runtime.json.parser import Parser
from pyschema.runtime.mirror.markers import TagOnly, UnknownMember, UnsortedList, mark
from pyschema.runtime.plan import faults, keys
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Number, Real
from pyschema.runtime.plan.records import Field, RecordPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import LACKS_STRUCT, NO_MEMBER, Case, UnionPlan
from pyschema.runtime.plan.vectors import (
    BytesVector,
    FixedArray,
    ListVector,
    NestedBuffer,
    Vector,
    load_run,
    pack_numbers,
)
from pyschema.support.lazy import import_lazily
from pyschema.support.literals import quote
from pyschema.support.wording import suggestion

if TYPE_CHECKING:
    from mypy_extensions import i64

    from pyschema.runtime import flex_verify

import_lazily(globals(), flex_verify="pyschema.runtime.flex_verify")

_MISSING: Final = object()


def from_json(
    plan: RecordPlan, text: object, skip_unknown: object, allow_non_utf8: object, limits: object
) -> object:
    return collector.paused(
        lambda: from_dict(plan, _parse(Parser(text, limits), True), skip_unknown, allow_non_utf8, limits)
    )


def documents(text: object, may_be_several: bool, limits: object) -> Iterator[object]:
    """The JSON values that stand one after another in a text."""
    parser = Parser(text, limits)
    yield _parse(parser, not may_be_several)
    while not parser.is_at_end():
        yield _parse(parser, False)


def _parse(parser: Parser, is_only: bool) -> object:
    try:
        return collector.paused(parser.only_document if is_only else parser.document)
    except RecursionError:
        raise DecodeError(faults.RECURSION) from None


def from_dict(
    plan: RecordPlan, data: object, skip_unknown: object, allow_non_utf8: object, limits: object
) -> object:
    depth = defaults.DEFAULT_DEPTH if limits is None else defaults.allowed_depth(limits)
    try:
        if not isinstance(data, dict) and not isinstance(data, Mapping):
            raise scalars.unexpected("an object", data)
        allow_non_utf8 = allow_non_utf8 or (
            schema_notes.KEY in data and schema_notes.NON_UTF8 in schema_notes.parse(data)
        )
        decoder = _Decoder(bool(skip_unknown), bool(allow_non_utf8), depth)
        return collector.paused(decoder.record, plan, data, depth)
    except DecodeError as error:
        fault = error.with_traceback(None)
    except RecursionError:
        fault = DecodeError(faults.RECURSION)
    raise fault.inside(plan.name) from None


@final
class _Decoder:
    def __init__(self, skip_unknown: bool, allow_non_utf8: bool, depth: i64) -> None:
        self.skip_unknown = skip_unknown
        self.allow_non_utf8 = allow_non_utf8
        self.depth = depth

    def record(self, plan: RecordPlan, given: object, depth: i64) -> object:
        is_table = isinstance(plan, TablePlan)
        if isinstance(plan, TablePlan):
            plan.resolved()
            if depth < 1:
                raise DecodeError(defaults.too_deep(self.depth))
            depth -= 1
        data: dict[object, object] = given if isinstance(given, dict) else _as_dict(plan, given)
        record = plan.new()
        keys_read: i64 = 0
        for field in plan.fields:
            value = data.get(field.name, _MISSING)
            if value is not _MISSING:
                keys_read += 1
            try:
                if field.tag is not None:
                    tag = data.get(field.tag.name, _MISSING)
                    if tag is not _MISSING:
                        keys_read += 1
                    item = self.union_field(field, _or_none(tag), _or_none(value), depth)
                elif value is _MISSING or (not field.has_number_default and _is_null(field, value)):
                    item = _absent(field, is_table)
                else:
                    item = self.value(field, field.kind, value, depth)
            except DecodeError as error:
                self.check_keys(plan, data)  # A misspelt key explains a missing field.
                raise error.inside(field.name) from None
            field.put(record, item)
        if keys_read != len(data):
            self.check_keys(plan, data)
            _apply_notes(plan, record, data)
        return record

    def check_keys(self, plan: RecordPlan, data: dict[object, object]) -> None:
        if self.skip_unknown:
            return
        known = _keys_of(plan)
        allowed = {*known, schema_notes.KEY, UNKNOWN_KEY if isinstance(plan, TablePlan) else schema_notes.KEY}
        for key in data:
            if key not in allowed:
                hint = suggestion(str(key), known)
                reason = f"{plan.name} has no field {printable(quote(str(key)))}; {hint}"
                raise DecodeError(
                    reason if "did you mean" in hint else f"{reason}; skip_unknown=True skips it"
                ) from None

    def value(self, field: Field, kind: Kind, value: object, depth: i64) -> object:
        if isinstance(kind, Integer):
            return value if kind.holds_as_it_is(value) else scalars.read_integer(field, kind, value)
        if isinstance(kind, Text):
            if isinstance(value, str) and type(value) is str and value.isascii():
                return value
            return scalars.read_string(value, self.allow_non_utf8)
        if isinstance(kind, Enumeration):
            number = kind.numbers.get(value) if isinstance(value, str) else None
            return kind.member(scalars.read_integer(field, kind, value) if number is None else number)
        if isinstance(kind, Boolean):
            return value if isinstance(value, bool) else scalars.read_bool(kind, value)
        if isinstance(kind, Real):
            return _read_real(field, kind, value)
        if isinstance(kind, Vector):
            return self.vector(field, kind, value, depth)
        if isinstance(kind, FixedArray):
            items = self.elements(field, kind.element, value, depth)
            if len(items) != kind.length:
                raise DecodeError(f"expected {kind.length} elements, found {len(items)}")
            return items
        assert isinstance(kind, RecordPlan)
        return self.record(kind, value, depth)

    def vector(self, field: Field, kind: Vector, value: object, depth: i64) -> object:
        if isinstance(kind, NestedBuffer):
            return (
                field.absent()
                if isinstance(value, list) and not value and not field.is_required
                else self.value(field, kind.root, value, depth)
            )
        if kind.holds_buffer:
            built = embedded.build(field, value, partial(self.record, depth=depth))
            if built is not None:
                return _in_form(kind, built)
        result: Any = self.plain_vector(field, kind, value, depth)
        if kind.is_flexbuffer and len(result):
            flex_verify.verify_flexbuffer(bytes(result))
        return result

    def plain_vector(self, field: Field, kind: Vector, value: object, depth: i64) -> object:
        element = kind.element
        if isinstance(kind, BytesVector) and not isinstance(value, list) and hasattr(value, "itemsize"):
            assert isinstance(element, Number)
            try:
                return bytes(pack_numbers(element, value, True))
            except EncodeError as error:
                raise DecodeError(error.reason, error.path) from None
        items = self.elements(field, element, value, depth)
        if isinstance(kind, ListVector):
            return items
        out = BytesWriter()
        for item in items:
            element.store(out, item)
        return _in_form(kind, out.getvalue())

    def elements(self, field: Field, element: Kind, value: object, depth: i64) -> list[object]:
        given: list[object] = value if isinstance(value, list) else _as_list(element, value)
        if isinstance(element, Integer) and element.holds_all(given):
            return given[:]
        items: list[object] = []
        try:
            for item in given:
                items.append(self.value(field, element, item, depth))
        except DecodeError as error:
            raise error.inside(len(items)) from None
        return items

    def union_field(self, field: Field, tag: object, value: object, depth: i64) -> object:
        kind = field.kind
        if isinstance(kind, UnionPlan):
            return self.member(field, kind, tag, value, depth)
        if tag is None and value is None:
            return _absent(field, True)
        assert isinstance(kind, Vector) and isinstance(kind.element, UnionPlan)
        tags = [] if tag is None else scalars.read_list(tag)
        values = [] if value is None else scalars.read_list(value)
        if len(tags) != len(values):
            raise DecodeError(f"`{_tag_key(field)}` has {len(tags)} tags for {len(values)} values")
        items: list[object] = []
        try:
            for index in range(len(tags)):
                items.append(self.member(field, kind.element, tags[index], values[index], depth))
        except DecodeError as error:
            raise error.inside(len(items)) from None
        return items

    def member(self, field: Field, union: UnionPlan, name: object, value: object, depth: i64) -> object:
        is_single = field.kind is union
        case: Case | None = union.by_name.get(name) if isinstance(name, str) else None
        tag = 0
        if case is None and name is not None:
            try:
                tag = scalars.read_integer(field, union, name)
            except DecodeError as error:
                raise DecodeError(f"in `{_tag_key(field)}`: {error.reason}") from None
            case = union.case_of_tag(tag)
        if case is not None and (value is not None or not is_single):
            item = self.value(field, case.kind, value, depth)
            return case.make_text(item) if isinstance(item, str) else item
        if case is None and tag:
            if value is not None and not (isinstance(value, Mapping) and list(value) == [UNKNOWN_KEY]):
                raise DecodeError(
                    f"in `{_tag_key(field)}`: {union.declaration.name} has no member with tag {tag}"
                )
            return UnknownMember(tag)
        if value is not None:
            state = "missing" if name is None else NO_MEMBER
            raise DecodeError(f"this union has a value, but `{_tag_key(field)}` is {state}")
        if field.is_required and is_single:
            raise DecodeError(faults.MISSING)
        if case is not None and not case.may_lack_value:
            raise DecodeError(LACKS_STRUCT)
        return None if case is None else TagOnly(case.tag)


def _as_list(element: Kind, value: object) -> list[object]:
    if isinstance(value, (bytes, bytearray)) and isinstance(element, Number) and element.code in ("B", "b"):
        return list(memoryview(value).cast("B" if element.code == "B" else "b"))
    return scalars.read_list(value)


def _or_none(value: object) -> object:
    return None if value is _MISSING else value


def _is_null(field: Field, value: object) -> bool:
    """An optional number is absent also for a "null" in quotes."""
    return value is None or (isinstance(value, str) and value == "null" and isinstance(field.kind, Number))


def _absent(field: Field, is_table: bool) -> object:
    if field.is_required or not is_table:
        raise DecodeError(faults.MISSING)
    return field.absent()


def _read_real(field: Field, kind: Real, value: object) -> object:
    if kind.size == 8:
        return value if type(value) is float else scalars.read_float(kind, value)
    single = floats.to_single(
        value if isinstance(value, float) and abs(value) < 1e38 else scalars.read_float(kind, value)
    )
    # A float32 default is the double that its schema spells, and must equal itself after a round trip.
    default = field.default
    if isinstance(default, float) and default != 0 and single == floats.to_single(default):
        return default
    return single


def _in_form(kind: Vector, packed: bytes) -> object:
    """Stored numbers as a new list, as bytes or as an array."""
    if isinstance(kind, BytesVector):
        return packed
    buffer, count = open_buffer(packed, None, False), len(packed) // kind.element.size
    if isinstance(kind, ListVector):
        return load_run(buffer, kind.element, 0, count)
    return array_at(buffer, kind.element, 0, count).copy()


def _tag_key(field: Field) -> str:
    assert field.tag is not None
    return field.tag.name


def _keys_of(plan: RecordPlan) -> list[str]:
    """In the order of a positional list."""
    return [part.name for field in plan.fields for part in (field.tag, field) if part is not None]


def _as_dict(plan: RecordPlan, given: Any) -> dict[object, object]:
    if isinstance(given, Mapping):
        return dict(given)
    if not scalars.is_list(given):
        raise scalars.unexpected("an object", given)
    names = _keys_of(plan)
    if len(given) != len(names):
        raise DecodeError(
            f"expected an object, or a list of all {len(names)} fields, found a list of {len(given)}"
        )
    return dict(zip(names, given, strict=True))


def _apply_notes(plan: RecordPlan, record: object, data: dict[object, object]) -> None:
    noted = schema_notes.parse(data)
    for field in plan.fields:
        kind, note = field.kind, noted.get(field.name)
        if not note or not isinstance(kind, Vector) or data.get(field.name) is None:
            continue
        value: Any = field.value_in(record)
        if note == schema_notes.KEEP_ORDER and keys.key_field(kind.element) is not None:
            field.put(record, UnsortedList(value))
        elif field.holds_bytes_of_buffer:
            field.put(record, _in_form(kind, embedded.restore(field, bytes(value), note)))
    if data.get(UNKNOWN_KEY, True) is not True:
        raise DecodeError("expected true; remove the key to drop what the schema lacks", UNKNOWN_KEY)
    if isinstance(plan, TablePlan) and (UNKNOWN_KEY in data or schema_notes.trailing_bytes(noted)):
        mark(record, unknown_fields=UNKNOWN_KEY in data, trailing_bytes=schema_notes.trailing_bytes(noted))
