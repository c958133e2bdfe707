"""The decoder makes objects of dicts. Text is first read into dicts, by orjson or by our own parser."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sized
from functools import partial
from typing import TYPE_CHECKING, Any, Final, assert_never, cast, final

from pyschema.errors import DecodeError, EncodeError, printable
from pyschema.runtime.binary import collector
from pyschema.runtime.binary import limits as defaults
from pyschema.runtime.binary.buffer import open_buffer
from pyschema.runtime.binary.decode import array_at
from pyschema.runtime.flex.reader import verify_flexbuffer
from pyschema.runtime.json import embedded, floats, plain, scalars, schema_notes
from pyschema.runtime.json.parser import Parser, as_bytes
from pyschema.runtime.json.schema_notes import UNKNOWN_KEY
from pyschema.runtime.mirror.markers import TagOnly, UnknownMember, UnsortedList, mark
from pyschema.runtime.plan import faults, keys
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import AnyKind
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Number, Real
from pyschema.runtime.plan.records import Field, RecordPlan, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import LACKS_STRUCT, NO_MEMBER, Case, UnionPlan
from pyschema.runtime.plan.vectors import (
    ArrayVector,
    BytesVector,
    FixedArray,
    ListVector,
    NestedBuffer,
    Vector,
    load_run,
    pack_numbers,
)
from pyschema.support.literals import quote
from pyschema.support.wording import suggestion

if TYPE_CHECKING:
    from mypy_extensions import i64

_MINUS_ZERO: Final = re.compile(rb"-0(?![.\deE])")


def from_json(
    plan: RecordPlan, text: object, skip_unknown: object, allow_non_utf8: object, limits: object
) -> object:
    decoder = _Decoder(skip_unknown, allow_non_utf8, limits)
    return collector.paused(decoder.text, plan, as_bytes(text))


def documents(text: object, limits: object) -> Iterator[object]:
    """Yield the JSON values that stand one after another in a text."""
    parser = Parser(as_bytes(text), defaults.allowed_depth(limits))
    yield collector.paused(parser.document, False)
    while not parser.is_at_end():
        yield collector.paused(parser.document, False)


def from_dict(
    plan: RecordPlan, data: object, skip_unknown: object, allow_non_utf8: object, limits: object
) -> object:
    return collector.paused(_Decoder(skip_unknown, allow_non_utf8, limits).root, plan, data)


@final
class _Decoder:
    def __init__(self, skip_unknown: object, allow_non_utf8: object, limits: object) -> None:
        self.skip_unknown = bool(skip_unknown)
        self.allow_non_utf8 = bool(allow_non_utf8)
        self.depth: i64 = defaults.DEFAULT_DEPTH if limits is None else defaults.allowed_depth(limits)
        self.is_from_library = False
        self.key_count: i64 = 0
        self.has_whole_zero = False
        """Whether a float was given as the integer 0, which the text may have spelled `-0`."""

    def text(self, plan: RecordPlan, text: bytes) -> object:
        """orjson's reading stands only where the parser's would be the same. The parser words faults."""
        self.is_from_library = True
        try:
            value = self.root(plan, plain.loads(text))
        except DecodeError:
            value = None
        if value is None or (self.has_whole_zero and _MINUS_ZERO.search(text)):
            self.is_from_library = False
            return self.root(plan, Parser(text, self.depth).document(True))
        if not plain.has_only(self.key_count, text):
            Parser(text, self.depth).document(True)  # It refuses a repeated key.
        return value

    def root(self, plan: RecordPlan, data: object) -> object:
        try:
            if not isinstance(data, (dict, Mapping)):
                raise scalars.unexpected("an object", data)
            if schema_notes.KEY in data and schema_notes.NON_UTF8 in schema_notes.parse(data):
                self.allow_non_utf8 = True
            return self.record(plan, data, self.depth)
        except DecodeError as error:
            fault = error.with_traceback(None)
        except RecursionError:
            fault = DecodeError(faults.RECURSION)
        raise fault.inside(plan.name) from None

    def record(self, plan: RecordPlan, given: object, depth: i64) -> object:
        if isinstance(plan, TablePlan):
            plan.resolved()
            if depth < 1:
                raise DecodeError(defaults.too_deep(self.depth))
            depth -= 1
        data: dict[object, object] = given if isinstance(given, dict) else _as_dict(plan, given)
        unread: i64 = len(data)
        self.key_count += unread if data is given else 0
        record = plan.new()
        for field in plan.fields:
            value = data.get(field.name)
            is_given = value is not None or field.name in data
            unread -= 1 if is_given else 0
            try:
                if field.tag is not None:
                    tag = data.get(field.tag.name)
                    unread -= 1 if tag is not None or field.tag.name in data else 0
                    field.put(record, self.union_field(field, tag, value, depth))
                elif is_given and (field.has_number_default or not _is_null(field, value)):
                    field.put(record, self.value(field, field.kind, value, depth))
                else:
                    field.put(record, _absent(field, not plan.is_inline))
            except DecodeError as error:
                self.check_keys(plan, data)  # A misspelt key explains a missing field.
                raise error.inside(field.name) from None
        if unread:
            self.check_keys(plan, data)
            _apply_notes(plan, record, data)
        return record

    def check_keys(self, plan: RecordPlan, data: dict[object, object]) -> None:
        if self.skip_unknown:
            return
        known = _keys_of(plan)
        marks = [schema_notes.KEY] if plan.is_inline else [schema_notes.KEY, UNKNOWN_KEY]
        allowed = {*known, *marks}
        for key in data:
            if key not in allowed:
                hint = suggestion(str(key), known)
                if "did you mean" not in hint:
                    hint += "; skip_unknown=True skips it"
                raise DecodeError(f"{plan.name} has no field {printable(quote(str(key)))}; {hint}") from None

    def value(self, field: Field, kind: Kind, value: object, depth: i64) -> object:
        if isinstance(kind, Integer):
            return value if kind.holds_as_it_is(value) else scalars.read_integer(field, kind, value)
        if isinstance(kind, Text):
            is_plain = plain.is_text(value, self.is_from_library)
            return value if is_plain else scalars.read_string(value, self.allow_non_utf8)
        if isinstance(kind, Real):
            return self.real(field, kind, value)
        if isinstance(kind, Enumeration):
            number = kind.numbers.get(value) if isinstance(value, str) else None
            return kind.member(scalars.read_integer(field, kind, value) if number is None else number)
        other = cast(AnyKind, kind)
        if isinstance(other, Boolean):
            return value if isinstance(value, bool) else scalars.read_bool(other, value)
        if isinstance(other, (TablePlan, StructPlan)):
            return self.record(other, value, depth)
        if isinstance(other, (ListVector, BytesVector, ArrayVector)):
            return self.vector(field, other, value, depth)
        if isinstance(other, FixedArray):
            items = self.elements(field, other.element, value, depth)
            if len(items) != other.length:
                raise DecodeError(f"expected {other.length} elements, found {len(items)}")
            return items
        if isinstance(other, NestedBuffer):
            is_unset = isinstance(value, list) and not value and not field.is_required
            return field.absent() if is_unset else self.value(field, other.root, value, depth)
        assert not isinstance(other, (UnionPlan, Integer, Text, Real, Enumeration))
        assert_never(other)

    def real(self, field: Field, kind: Real, value: object) -> object:
        if not floats.is_plain(value, 1e38 if kind.size == 4 else math.inf):
            self.has_whole_zero |= isinstance(value, int) and value == 0
            value = scalars.read_float(kind, value)
        if kind.size == 8:
            return value
        single = floats.to_single(cast(float, value))
        # A float32 default is the double that its schema spells, and must equal itself after a round trip.
        default = field.default
        is_default = isinstance(default, float) and default != 0 and single == floats.to_single(default)
        return default if is_default else single

    def vector(self, field: Field, kind: Vector, value: object, depth: i64) -> object:
        element, is_bytes = kind.element, isinstance(kind, BytesVector)
        if kind.holds_buffer:
            if kind.is_flexbuffer and self.is_from_library:
                raise DecodeError("only the parser tells a huge integer from a float")
            if (built := embedded.build(field, value, partial(self.record, depth=depth))) is not None:
                return _in_form(kind, built)
        if not is_bytes or isinstance(value, list) or not hasattr(value, "itemsize"):
            value = self.elements(field, element, value, depth)
            if isinstance(kind, ListVector) and not kind.is_flexbuffer:
                return value
            value = bytes(value) if is_bytes else value  # type: ignore[arg-type]
        try:
            packed = bytes(pack_numbers(cast(Number, element), value, is_bytes))
        except EncodeError as error:
            raise scalars.as_fault(error) from None
        if kind.is_flexbuffer and packed:
            verify_flexbuffer(packed)
        return _in_form(kind, packed)

    def elements(self, field: Field, element: Kind, value: object, depth: i64) -> list[object]:
        given: list[object] = value if isinstance(value, list) else _as_list(element, value)
        items = given if self.is_from_library else given[:]
        if plain.needs_no_work(element, items, self.is_from_library):
            return items
        index: i64 = 0
        try:
            for item in items:
                items[index] = self.value(field, element, item, depth)
                index += 1
        except DecodeError as error:
            raise error.inside(index) from None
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
            raise DecodeError(f"`{field.name}_type` has {len(tags)} tags for {len(values)} values")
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
                raise DecodeError(f"in `{field.name}_type`: {error.reason}") from None
            case = union.case_of_tag(tag)
        if case is not None and (value is not None or not is_single):
            item = self.value(field, case.kind, value, depth)
            return case.make_text(item) if isinstance(item, str) else item
        if case is None and tag:
            if value is not None and not (isinstance(value, Mapping) and list(value) == [UNKNOWN_KEY]):
                reason = f"{union.declaration.name} has no member with tag {tag}"
                raise DecodeError(f"in `{field.name}_type`: {reason}")
            return UnknownMember(tag)
        if value is not None:
            state = "missing" if name is None else NO_MEMBER
            raise DecodeError(f"this union has a value, but `{field.name}_type` is {state}")
        if field.is_required and is_single:
            raise DecodeError(faults.MISSING)
        if case is not None and not case.may_lack_value:
            raise DecodeError(LACKS_STRUCT)
        return None if case is None else TagOnly(case.tag)


def _as_list(element: Kind, value: object) -> list[object]:
    if isinstance(value, (bytes, bytearray)) and isinstance(element, Number) and element.code in ("B", "b"):
        return list(memoryview(value).cast("B" if element.code == "B" else "b"))
    return scalars.read_list(value)


def _absent(field: Field, is_table: bool) -> object:
    if field.is_required or not is_table:
        raise DecodeError(faults.MISSING)
    return field.absent()


def _is_null(field: Field, value: object) -> bool:
    """An optional number is absent also for a "null" in quotes."""
    return value is None or (isinstance(value, str) and value == "null" and isinstance(field.kind, Number))


def _in_form(kind: Vector, packed: bytes) -> object:
    """Return stored numbers as a new list, as bytes or as an array."""
    if isinstance(kind, BytesVector):
        return packed
    buffer, count = open_buffer(packed, None, False), len(packed) // kind.element.size
    if isinstance(kind, ListVector):
        return load_run(buffer, kind.element, 0, count)
    return array_at(buffer, kind.element, 0, count).copy()


def _keys_of(plan: RecordPlan) -> list[str]:
    """Return the keys of a table or struct, in the order that a list of all its fields has."""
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
        value = field.value_in(record) if note else None
        if not note or not isinstance(kind, Vector) or not isinstance(value, Sized) or not len(value):
            continue
        if note == schema_notes.KEEP_ORDER and keys.key_field(kind.element) is not None:
            field.put(record, UnsortedList(cast(Any, value)))
        elif field.holds_bytes_of_buffer:
            field.put(record, _in_form(kind, embedded.restore(field, bytes(cast(Any, value)), note)))
    if data.get(UNKNOWN_KEY, True) is not True:
        raise DecodeError("expected true; remove the key to drop what the schema lacks", UNKNOWN_KEY)
    trailing_bytes = schema_notes.trailing_bytes(noted)
    if isinstance(plan, TablePlan) and (UNKNOWN_KEY in data or trailing_bytes):
        mark(record, unknown_fields=UNKNOWN_KEY in data, trailing_bytes=trailing_bytes)
