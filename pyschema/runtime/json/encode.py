"""One walk turns objects into dicts or into text, so every rule of what JSON shows for a value is here."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, assert_never, cast, final

from librt.strings import BytesWriter

from pyschema.errors import EncodeError
from pyschema.runtime.binary import collector
from pyschema.runtime.binary import limits as defaults
from pyschema.runtime.binary.buffer import SHARED_FROM, SPELLED_OUT_COST, open_buffer
from pyschema.runtime.json import embedded, floats, plain, schema_notes
from pyschema.runtime.json.printer import PRINTED, Printer, enclose
from pyschema.runtime.json.schema_notes import UNKNOWN_KEY
from pyschema.runtime.json.spelling import spell_unlisted
from pyschema.runtime.json.tokens import SMALL, write_integer, wrote_short_text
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

_LONG_LIST: Final = 16
"""From this length on, orjson prints a list sooner than our loop does."""
_IDLE: Final = Printer(0, None, False, False)
"""An encoder that makes dicts holds this, since compiled code pays for each use of an optional attribute."""


def to_dict(plan: RecordPlan, value: object, limits: object) -> dict[str, object]:
    return cast("dict[str, object]", collector.paused(_Encoder(limits, None).root, plan, value))


def to_json(
    plan: RecordPlan, value: object, indent: Any, separators: Any, sorts: Any, ensure_ascii: Any, limits: Any
) -> str:
    printer = Printer(indent, separators, bool(sorts), bool(ensure_ascii))
    if printer.is_compact and not sorts:
        _Encoder(limits, printer, keeps_bytes=True).root(plan, value)
        return printer.finished().decode()
    data = collector.paused(_Encoder(limits, None, keeps_bytes=True).root, plan, value)
    return printer.print(data).decode()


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
    encoder = _Encoder(limits, None, keeps_bytes=True)
    encoder.drop_unknown = drop_unknown
    printer = Printer(indent, None, False, True)
    printer.write = write
    write(printer.print(collector.paused(encoder.root, plan, value)) + b"\n")
    return encoder.has_unknown


@final
class _Encoder:
    """Each method returns the JSON for a value: a number, a string, a dict or a list.

    With a printer, dicts and lists are not made. Their parts are printed as they are met, and the method
    returns `PRINTED`.
    """

    def __init__(self, limits: object, printer: Printer | None, keeps_bytes: bool = False) -> None:
        self.prints: Final = printer is not None
        self.printer: Final = _IDLE if printer is None else printer
        self.out: Final = self.printer.out
        self.keeps_bytes = keeps_bytes
        """Whether `bytes` may stand for the list of their numbers."""
        self.depth: i64 = defaults.DEFAULT_DEPTH if limits is None else defaults.allowed_depth(limits)
        budget = -1 if limits is None else defaults.allowed(limits, 0, -1)[2]
        self.room_grows = budget < 0
        self.room: i64 = defaults.BASE_BYTES if self.room_grows else budget
        self.spelled_out: i64 = 0
        self.long_values: Final[dict[int, object]] = {}
        """The long strings and bytes that have been met, by their `id`."""
        self.notes: Final[dict[int, dict[str, object]]] = {}
        """The notes of each table that is not yet ended, by the depth that is left for its fields."""
        self.has_notes = False
        self.drop_unknown = False
        self.has_unknown = False

    def root(self, plan: RecordPlan, value: object) -> object:
        try:
            return self.record(plan, value, self.depth)
        except (EncodeError, RecursionError) as error:
            raise faults.final_error(error, plan.name, self.depth) from None

    def record(self, plan: RecordPlan, value: object, depth: i64) -> object:
        out, prints = self.out, self.prints
        data: Any = None if prints else {}
        start: i64 = len(out)
        if type(value) is not plan.cls:
            value = plan.admit(value)
            if isinstance(value, Incomplete):
                if value.__unknown_fields__ and not self.drop_unknown:
                    self.has_unknown = True
                    self.put(data, UNKNOWN_KEY, True)
                if value.__trailing_bytes__:
                    self.note(depth - 1, schema_notes.TRAILING, value.__trailing_bytes__)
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
                kind = field.kind
                if field.tag is not None:
                    kind, has_value = self.put_tag(data, field, field.tag, item)
                    if not has_value:
                        continue
                if prints:
                    out.write(field.json_label)
                    self.print(out, field, kind, item, depth)
                else:
                    cast("dict[str, object]", data)[field.name] = self.value(field, kind, item, depth)
            except EncodeError as error:
                raise faults.passing(error, field.name, value) from None
        if self.has_notes and not plan.is_inline and depth in self.notes:
            notes = schema_notes.spell(self.notes.pop(depth))
            if not prints:
                return {schema_notes.KEY: notes, **data}
            self.printer.first_entry(start, schema_notes.KEY, notes)
        return enclose(out, start, ord("{"), ord("}")) if prints else data

    def note(self, depth: i64, name: str, note: object) -> None:
        self.has_notes = True
        self.notes.setdefault(depth, {})[name] = note

    def put(self, data: Any, key: str, shown: object) -> None:
        if self.prints:
            self.printer.entry(key, shown)
        else:
            cast("dict[str, object]", data)[key] = shown

    def put_tag(self, data: Any, field: Field, key: Field, value: object) -> tuple[Kind, bool]:
        """Put in the tag or tags of a union. Returns the kind of its value, and whether that is to follow."""
        kind = field.kind
        if not isinstance(kind, UnionPlan):
            assert isinstance(kind, Vector) and isinstance(kind.element, UnionPlan)
            tags: list[object] = []
            for item in as_list(value, "a list"):
                try:
                    tags.append(self.tag(field, kind.element, item))
                except EncodeError as error:
                    raise error.inside(len(tags)) from None
            self.put(data, key.name, tags)
            return kind, True
        if (case := kind.case_of_value(value)) is not None:
            if self.prints:
                self.out.write(key.json_label)
                self.out.write(case.json_name)
            else:
                self.put(data, key.name, case.name)
            return case.kind, True
        if (tag := self.tag(field, kind, value)) is NO_MEMBER and field.omits(None):
            return kind, False
        self.put(data, key.name, tag)
        return kind, not isinstance(value, TagOnly)

    def tag(self, field: Field, union: UnionPlan, value: object) -> object:
        if (case := union.case_of_value(value)) is not None:
            return case.name
        if isinstance(value, TagOnly):
            return union.case_without_value(value, field.kind is union, field.is_required).name
        if isinstance(value, UnknownMember) and not self.drop_unknown:
            self.has_unknown = True
            return value.tag
        return NO_MEMBER

    def print(self, out: BytesWriter, field: Field, kind: Kind, value: object, depth: i64) -> None:
        """Print a value. The usual ones that need no converting take a shorter way."""
        if isinstance(kind, Integer):
            is_exact = type(value) is int
            if is_exact and -SMALL < (number := cast(int, value)) < SMALL and kind.holds(number):
                return write_integer(out, number)
        elif isinstance(kind, Text):
            is_exact = type(value) is str
            if is_exact and wrote_short_text(out, cast(str, value), self.printer.ensure_ascii):
                return
        elif isinstance(kind, Real):
            if kind.size == 8 and floats.is_plain(value, math.inf):
                return self.printer.real(value)
        elif isinstance(kind, Enumeration):
            name = kind.names.get(kind.check(value))
            if name is not None and wrote_short_text(out, name, False):
                return
        elif isinstance(kind, (TablePlan, StructPlan)):
            self.record(kind, value, depth)
            return
        if isinstance(kind, ListVector):
            shown = self.vector(field, kind, value, depth)
        else:
            shown = self.value(field, kind, value, depth)
        if shown is not PRINTED:
            self.printer.value(shown, 0)

    def value(self, field: Field, kind: Kind, value: object, depth: i64) -> object:
        if isinstance(kind, Integer):  # Adding 0 takes the class off a bool or an enum's member.
            return value if kind.holds_as_it_is(value) else kind.check(value, "an integer") + 0
        if isinstance(kind, Text):
            return self.text(value)
        if isinstance(kind, Real):
            if kind.size == 4:
                return floats.spell(floats.shortest_single(kind.check(value)))
            return value if floats.is_plain(value, math.inf) else floats.spell(kind.check(value))
        if isinstance(kind, Enumeration):
            number = kind.check(value)
            return kind.names.get(number) or spell_unlisted(kind, number + 0)
        other = cast(AnyKind, kind)
        if isinstance(other, (TablePlan, StructPlan)):
            return self.record(other, value, depth)
        if isinstance(other, (ListVector, BytesVector, ArrayVector)):
            return self.vector(field, other, value, depth)
        if isinstance(other, Boolean):
            return other.check(value)
        if isinstance(other, FixedArray):
            items = _listed(other.element, value)
            shown = self.elements(field, other.element, items, depth)
            other.check_length(len(items))
            return shown
        if isinstance(other, NestedBuffer):
            return self.value(field, other.root, value, depth)
        if isinstance(other, UnionPlan):
            if (case := other.case_of_value(value)) is not None:
                return self.value(field, case.kind, value, depth)
            return None if value is None or self.drop_unknown else {UNKNOWN_KEY: True}
        assert not isinstance(other, (Integer, Text, Real, Enumeration))
        assert_never(other)

    def text(self, value: object) -> str:
        if plain.is_text(value, False):
            text = cast(str, value)
        else:
            text = as_utf8(value).decode("utf-8", "surrogateescape")
            if is_non_utf8(cast(str, value)):
                self.note(self.depth - 1, schema_notes.NON_UTF8, "true")
        if len(text) >= SHARED_FROM:
            self.charge(value, len(text), 1)
        return text

    def vector(self, field: Field, kind: Vector, value: object, depth: i64) -> object:
        element, is_bytes = kind.element, isinstance(kind, BytesVector)
        if not is_bytes and not kind.holds_buffer:
            items = value if isinstance(value, list) else _listed(element, value)
            if type(items) is not list and isinstance(items, UnsortedList) and keys.key_field(element):
                self.note(depth, field.name, schema_notes.KEEP_ORDER)
            return self.elements(field, element, items, depth)
        content = bytes(pack_numbers(element, value, is_bytes))
        if len(content) >= SHARED_FROM:
            self.charge(value, len(content), SPELLED_OUT_COST)
        if kind.is_flexbuffer:
            kind.check_flexbuffer(content)
        root, shown, note = embedded.show(field, content) if kind.holds_buffer else (None, content, "")
        if note:
            self.note(depth, field.name, note)
        if root is not None:
            return self.record(root, shown, depth)
        return list(content) if shown is content and not self.keeps_bytes else shown

    def elements(self, field: Field, element: Kind, items: list[object], depth: i64) -> object:
        out, prints = self.out, self.prints
        if prints and len(items) >= _LONG_LIST:
            if plain.needs_no_work(element, items, True) and self.printer.took(items):
                return PRINTED
            prints = not isinstance(element, (Number, Text))
        elif not prints and plain.needs_no_work(element, items, False):
            return items[:]
        data: Any = None if prints else []
        start: i64 = len(out)
        index: i64 = 0
        try:
            for item in items:
                if prints:
                    out.append(ord(","))
                    self.print(out, field, element, item, depth)
                else:
                    cast("list[object]", data).append(self.value(field, element, item, depth))
                index += 1
        except EncodeError as error:
            raise error.inside(index) from None
        return enclose(out, start, ord("["), ord("]")) if prints else data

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


def _listed(element: Kind, value: object) -> list[object]:
    """List a vector's elements. Numbers in any other sequence are converted as `to_bytes` converts them."""
    if isinstance(value, list) or not isinstance(element, Number):
        return as_list(value, "a list")
    packed = pack_numbers(element, value, False)
    return load_run(open_buffer(packed, None, False), element, 0, len(packed) // element.size)
