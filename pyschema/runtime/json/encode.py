"""Objects -> dicts, and from there to text."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Final, final

from pyschema.errors import EncodeError
from pyschema.runtime.binary import collector
from pyschema.runtime.binary import limits as defaults
from pyschema.runtime.binary.buffer import SHARED_FROM, SPELLED_OUT_COST, open_buffer
from pyschema.runtime.json import embedded, floats, schema_notes
from pyschema.runtime.json.printer import Printer, dumps
from pyschema.runtime.json.spelling import spell_unlisted
from pyschema.runtime.mirror.markers import Incomplete, TagOnly, UnknownMember, UnsortedList
from pyschema.runtime.plan import faults, keys
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Number, Real
from pyschema.runtime.plan.records import Field, RecordPlan, TablePlan
from pyschema.runtime.plan.text import Text, as_utf8, is_non_utf8
from pyschema.runtime.plan.unions import NO_MEMBER, UnionPlan
from pyschema.runtime.plan.vectors import (
    BytesVector,
    FixedArray,
    NestedBuffer,
    Vector,
    as_list,
    load_run,
    pack_numbers,
)

if TYPE_CHECKING:
    from mypy_extensions import i64

UNKNOWN_KEY: Final = "$unknown"
"""Marks an object that lacks something from a newer schema. flatc refuses it too, as it should."""


def to_dict(plan: RecordPlan, value: object, limits: object) -> dict[str, object]:
    return collector.paused(_Encoder(limits, False, False).root, plan, value)


def to_json(
    plan: RecordPlan,
    value: object,
    indent: object,
    separators: object,
    sort_keys: object,
    ensure_ascii: object,
    limits: object,
) -> str:
    encoder = _Encoder(limits, True, False)
    return collector.paused(
        lambda: dumps(encoder.root(plan, value), indent, separators, bool(sort_keys), bool(ensure_ascii))
    )


def stream_json(
    plan: RecordPlan,
    value: object,
    write: Callable[[bytes], object],
    indent: int | None,
    drop_unknown: bool,
    limits: object,
) -> bool:
    """Hand the text and a line end to `write` piece by piece. Any error comes before the first piece.

    Returns whether the text is marked as lacking something of a newer schema.
    """
    encoder = _Encoder(limits, True, drop_unknown)
    collector.paused(lambda: Printer(indent, None, False, True, write).print_line(encoder.root(plan, value)))
    return encoder.has_unknown


@final
class _Encoder:
    def __init__(self, limits: object, keeps_bytes: bool, drop_unknown: bool) -> None:
        self.depth: i64 = defaults.DEFAULT_DEPTH if limits is None else defaults.allowed_depth(limits)
        budget = -1 if limits is None else defaults.allowed(limits, 0, -1)[2]
        self.room_grows = budget < 0
        self.room: i64 = defaults.BASE_BYTES if self.room_grows else budget
        self.long_values: Final[dict[int, object]] = {}
        """The long strings and bytes that have been met, by their `id`."""
        self.keeps_bytes = keeps_bytes
        """Whether `bytes` stay as they are, for a printer to spell out."""
        self.drop_unknown = drop_unknown
        self.has_non_utf8 = False
        self.has_unknown = False

    def root(self, plan: RecordPlan, value: object) -> dict[str, object]:
        try:
            data = self.record(plan, value, self.depth)
        except (EncodeError, RecursionError) as error:
            raise faults.final_error(error, plan.name, self.depth) from None
        if self.has_non_utf8:
            schema_notes.add(data, schema_notes.NON_UTF8, "true")
        return data

    def charge(self, value: object, size: i64, cost: i64) -> None:
        """A buffer stores a shared string or vector once, but JSON spells it out at each use."""
        if id(value) not in self.long_values:
            self.long_values[id(value)] = value
            self.room += defaults.BYTES_PER_INPUT_BYTE * size if self.room_grows else 0
            return
        self.room -= size * cost
        if self.room < 0:
            raise EncodeError(
                "shared strings or bytes expand into more JSON than the budget allows; "
                "Limits(decoded_bytes=...) raises the budget"
            )

    def record(self, plan: RecordPlan, value: object, depth: i64) -> dict[str, object]:
        data: dict[str, object] = {}
        if type(value) is not plan.cls:
            value = plan.admit(value)
            if isinstance(value, Incomplete):
                if value.__unknown_fields__ and not self.drop_unknown:
                    data[UNKNOWN_KEY] = self.has_unknown = True
                if value.__trailing_bytes__:
                    schema_notes.add(data, schema_notes.TRAILING, value.__trailing_bytes__)
        is_table = isinstance(plan, TablePlan)
        if isinstance(plan, TablePlan):
            plan.resolved()
            if depth < 1:
                raise faults.TooDeep()
            depth -= 1
        # In any order but that of the ids, flatc may read a union's value by the tag of another.
        for field in plan.fields:
            try:
                item = field.value_in(value)
                if is_table and field.omits(item):
                    continue
                kind = field.kind
                if field.tag is not None:
                    self.union_field(data, field, field.tag.name, item, depth)
                elif isinstance(kind, Vector):
                    data[field.name] = self.vector(data, field, kind, item, depth)
                else:
                    data[field.name] = self.value(kind, item, depth)
            except EncodeError as error:
                raise faults.passing(error, field.name, value) from None
        return data

    def value(self, kind: Kind, value: object, depth: i64) -> object:
        if isinstance(kind, Integer):
            return value if kind.holds_as_it_is(value) else _plain_int(kind.check(value, "an integer"))
        if isinstance(kind, Text):
            return self.text(value)
        if isinstance(kind, Enumeration):
            number = kind.check(value)
            return kind.names.get(number) or spell_unlisted(kind, _plain_int(number))
        if isinstance(kind, Boolean):
            return kind.check(value)
        if isinstance(kind, Real):
            return floats.spell(
                floats.shortest_single(kind.check(value)) if kind.size == 4 else kind.check(value)
            )
        if isinstance(kind, FixedArray):
            items = self.elements(kind.element, value, depth)
            kind.check_length(len(items))
            return items
        assert isinstance(kind, RecordPlan)
        return self.record(kind, value, depth)

    def text(self, value: object) -> str:
        if not isinstance(value, str) or type(value) is not str:
            data = as_utf8(value)
            if isinstance(value, str) and is_non_utf8(value):
                self.has_non_utf8 = True
            if len(data) >= SHARED_FROM:
                self.charge(value, len(data), 1)
            return data.decode("utf-8", "surrogateescape")
        if len(value) >= SHARED_FROM:
            self.charge(value, len(value), 1)
        if not value.isascii():
            as_utf8(value)
        return value

    def vector(
        self, data: dict[str, object], field: Field, kind: Vector, value: object, depth: i64
    ) -> object:
        element = kind.element
        if isinstance(kind, NestedBuffer):
            return self.value(kind.root, value, depth)
        if isinstance(element, Number) and (kind.holds_buffer or isinstance(kind, BytesVector)):
            content = bytes(pack_numbers(element, value, isinstance(kind, BytesVector)))
            if len(content) >= SHARED_FROM:
                self.charge(value, len(content), SPELLED_OUT_COST)
            if not kind.holds_buffer:
                return content if self.keeps_bytes else list(content)
            shown, note = embedded.show(field, content, partial(self.record, depth=depth))
            if note:
                schema_notes.add(data, field.name, note)
            return shown
        if type(value) is not list and keys.key_field(element) is not None:
            value = as_list(value, "a list")
            if isinstance(value, UnsortedList):
                schema_notes.add(data, field.name, schema_notes.KEEP_ORDER)
        return self.elements(element, value, depth)

    def elements(self, element: Kind, value: object, depth: i64) -> list[object]:
        if not isinstance(value, list) and isinstance(element, Number):
            packed = pack_numbers(element, value, False)
            value = load_run(open_buffer(packed, None, False), element, 0, len(packed) // element.size)
        if isinstance(element, Integer) and isinstance(value, list) and element.holds_all(value):
            return value[:]
        items = as_list(value, "a list")
        written: list[object] = []
        try:
            for item in items:
                written.append(self.value(element, item, depth))
        except EncodeError as error:
            raise error.inside(len(written)) from None
        return written

    def union_field(
        self, data: dict[str, object], field: Field, tag_key: str, value: object, depth: i64
    ) -> None:
        kind = field.kind
        if isinstance(kind, UnionPlan):
            case = kind.case_of_value(value)
            if case is not None:
                data[tag_key] = case.name
                data[field.name] = self.value(case.kind, value, depth)
            elif isinstance(value, TagOnly):
                data[tag_key] = kind.case_without_value(value, True, field.is_required).name
            elif not self.drop_unknown or not field.omits(None):
                data[tag_key], data[field.name] = self.member(kind, value, depth)
            return
        assert isinstance(kind, Vector) and isinstance(kind.element, UnionPlan)
        tags: list[object] = []
        members: list[object] = []
        for item in as_list(value, "a list"):
            try:
                tag, member = self.member(kind.element, item, depth)
            except EncodeError as error:
                raise error.inside(len(tags)) from None
            tags.append(tag)
            members.append(member)
        data[tag_key], data[field.name] = tags, members

    def member(self, union: UnionPlan, value: object, depth: i64) -> tuple[object, object]:
        """The tag and the value."""
        case = union.case_of_value(value)
        if case is not None:
            return case.name, self.value(case.kind, value, depth)
        if isinstance(value, TagOnly):
            union.case_without_value(value, False, False)
        if isinstance(value, UnknownMember) and not self.drop_unknown:
            self.has_unknown = True
            return value.tag, {UNKNOWN_KEY: True}
        return NO_MEMBER, None


def _plain_int(number: int) -> int:
    """The number without the class of a bool or an enum's member."""
    return number + 0
