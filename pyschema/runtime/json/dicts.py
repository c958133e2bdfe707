"""Objects -> dicts and lists of plain values. Every rule of what JSON shows for a value is here."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Final, assert_never, cast, final

from pyschema.errors import EncodeError
from pyschema.runtime.binary import limits as defaults
from pyschema.runtime.binary.buffer import SHARED_FROM, SPELLED_OUT_COST, open_buffer
from pyschema.runtime.json import embedded, floats, plain, schema_notes
from pyschema.runtime.json.schema_notes import UNKNOWN_KEY
from pyschema.runtime.json.spelling import spell_unlisted
from pyschema.runtime.mirror.markers import Incomplete, TagOnly, UnknownMember, UnsortedList
from pyschema.runtime.plan import faults, keys
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import AnyKind
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Number, Real
from pyschema.runtime.plan.records import Field, RecordPlan, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text, as_utf8, is_non_utf8
from pyschema.runtime.plan.unions import NO_MEMBER, UnionPlan
from pyschema.runtime.plan.vectors import (
    ArrayVector,
    BytesVector,
    FixedArray,
    ListVector,
    NestedBuffer,
    Vector,
    as_list,
    load_run,
    pack_numbers,
)

if TYPE_CHECKING:
    from mypy_extensions import i64


@final
class Encoder:
    def __init__(self, limits: object, is_for_text: bool, drop_unknown: bool) -> None:
        self.depth: i64 = defaults.DEFAULT_DEPTH if limits is None else defaults.allowed_depth(limits)
        budget = -1 if limits is None else defaults.allowed(limits, 0, -1)[2]
        self.room_grows = budget < 0
        self.room: i64 = defaults.BASE_BYTES if self.room_grows else budget
        self.spelled_out: i64 = 0
        self.long_values: Final[dict[int, object]] = {}
        """The long strings and bytes that have been met, by their `id`."""
        self.is_for_text = is_for_text
        """Whether the value's own lists and `bytes` may be put out as they are."""
        self.drop_unknown = drop_unknown
        self.has_non_utf8 = False
        self.has_unknown = False
        self.is_for_orjson = False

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
        self.spelled_out += size * cost
        if self.room_grows and self.spelled_out < defaults.BASE_BYTES >> 4:
            return  # So little cannot matter, and is not worth remembering.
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
        if isinstance(plan, TablePlan):
            plan.resolved()
            if depth < 1:
                raise faults.TooDeep()
            depth -= 1
        # In any order but that of the ids, flatc may read a union's value by the tag of another.
        for field in plan.fields:
            try:
                item = field.value_in(value)
                if not field.has_number_default and not plan.is_inline and field.omits(item):
                    continue
                if field.tag is None:
                    data[field.name] = self.value(data, field, field.kind, item, depth)
                else:
                    self.union_field(data, field, field.tag.name, item, depth)
            except EncodeError as error:
                raise faults.passing(error, field.name, value) from None
        return data

    def value(self, data: dict[str, object], field: Field, kind: Kind, value: object, depth: i64) -> object:
        """The JSON for a field's value or an element of it. Any note about it is added to `data`."""
        if isinstance(kind, Integer):  # Adding 0 takes the class off a bool or an enum's member.
            return value if kind.holds_as_it_is(value) else kind.check(value, "an integer") + 0
        if isinstance(kind, Text):
            return self.text(value)
        if isinstance(kind, Real):
            return show_real(kind, value)
        if isinstance(kind, Enumeration):
            number = kind.check(value)
            return kind.names.get(number) or spell_unlisted(kind, number + 0)
        other = cast(AnyKind, kind)
        if isinstance(other, (TablePlan, StructPlan)):
            return self.record(other, value, depth)
        if isinstance(other, (ListVector, BytesVector, ArrayVector)):
            return self.vector(data, field, other, value, depth)
        if isinstance(other, Boolean):
            return other.check(value)
        if isinstance(other, FixedArray):
            items = self.elements(data, field, other.element, value, depth)
            other.check_length(len(items))
            return items
        if isinstance(other, NestedBuffer):
            return self.value(data, field, other.root, value, depth)
        if isinstance(other, UnionPlan):
            if (case := other.case_of_value(value)) is not None:
                return self.value(data, field, case.kind, value, depth)
            return None if value is None or self.drop_unknown else {UNKNOWN_KEY: True}
        assert not isinstance(other, (Integer, Text, Real, Enumeration))
        assert_never(other)

    def text(self, value: object) -> str:
        if plain.is_text(value, self.is_for_orjson):
            text = cast(str, value)
        else:
            text = as_utf8(value).decode("utf-8", "surrogateescape")
            self.has_non_utf8 |= isinstance(value, str) and is_non_utf8(value)
        if len(text) >= SHARED_FROM:
            self.charge(value, len(text), 1)
        return text

    def vector(
        self, data: dict[str, object], field: Field, kind: Vector, value: object, depth: i64
    ) -> object:
        element, is_bytes = kind.element, isinstance(kind, BytesVector)
        if not (is_bytes or kind.holds_buffer) or not isinstance(element, Number):
            if type(value) is not list and keys.key_field(element) is not None:
                value = as_list(value, "a list")
                if isinstance(value, UnsortedList):
                    schema_notes.add(data, field.name, schema_notes.KEEP_ORDER)
            return self.elements(data, field, element, value, depth)
        content = bytes(pack_numbers(element, value, is_bytes))
        if len(content) >= SHARED_FROM:
            self.charge(value, len(content), SPELLED_OUT_COST)
        if kind.is_flexbuffer:
            kind.check_flexbuffer(content)
        root, shown, note = embedded.show(field, content) if kind.holds_buffer else (None, content, "")
        if note:
            schema_notes.add(data, field.name, note)
        if root is not None:
            return self.record(root, shown, depth)
        return list(content) if shown is content and not self.is_for_text else shown

    def elements(
        self, data: dict[str, object], field: Field, element: Kind, value: object, depth: i64
    ) -> list[object]:
        if not isinstance(value, list) and isinstance(element, Number):
            packed = pack_numbers(element, value, False)
            value = load_run(open_buffer(packed, None, False), element, 0, len(packed) // element.size)
        items = value if isinstance(value, list) else as_list(value, "a list")
        if plain.needs_no_work(element, items, self.is_for_orjson):
            return items if self.is_for_text else items[:]
        shown: list[object] = []
        try:
            for item in items:
                shown.append(self.value(data, field, element, item, depth))
        except EncodeError as error:
            raise error.inside(len(shown)) from None
        return shown

    def union_field(self, data: dict[str, object], field: Field, key: str, value: object, depth: i64) -> None:
        kind = field.kind
        if not isinstance(kind, UnionPlan):
            assert isinstance(kind, Vector) and isinstance(kind.element, UnionPlan)
            data[key] = tags = []
            for item in as_list(value, "a list"):
                try:
                    tags.append(self.tag(field, kind.element, item))
                except EncodeError as error:
                    raise error.inside(len(tags)) from None
        elif (case := kind.case_of_value(value)) is not None:
            data[key], kind = case.name, case.kind
        elif (tag := self.tag(field, kind, value)) is NO_MEMBER and field.omits(None):
            return
        else:
            data[key] = tag
        if type(value) is not TagOnly:
            data[field.name] = self.value(data, field, kind, value, depth)

    def tag(self, field: Field, union: UnionPlan, value: object) -> object:
        if (case := union.case_of_value(value)) is not None:
            return case.name
        if isinstance(value, TagOnly):
            return union.case_without_value(value, field.kind is union, field.is_required).name
        if isinstance(value, UnknownMember) and not self.drop_unknown:
            self.has_unknown = True
            return value.tag
        return NO_MEMBER


def show_real(kind: Real, value: object) -> object:
    if kind.size == 4:
        return floats.spell(floats.shortest_single(kind.check(value)))
    return value if floats.is_plain(value, math.inf) else floats.spell(kind.check(value))
