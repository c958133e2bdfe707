"""Objects -> text. Any style is printed from dicts, but the default one is written without them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, cast, final

from librt.strings import BytesWriter

from pyschema.errors import EncodeError
from pyschema.runtime.binary import collector
from pyschema.runtime.json import plain
from pyschema.runtime.json.dicts import Encoder, show_real
from pyschema.runtime.json.printer import SMALL, Printer, write_integer
from pyschema.runtime.plan.faults import TooDeep
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Real
from pyschema.runtime.plan.records import Field, RecordPlan, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import ListVector

if TYPE_CHECKING:
    from mypy_extensions import i64

_LONG_LIST: Final = 16
_LONG_TEXT: Final = 48
"""From these lengths on, orjson may print a list or a string sooner than a loop."""
_SCALE: Final = 10_000_000_000


def to_dict(plan: RecordPlan, value: object, limits: object) -> dict[str, object]:
    return collector.paused(Encoder(limits, False, False).root, plan, value)


def to_json(
    plan: RecordPlan, value: object, indent: Any, separators: Any, sorts: Any, ensure_ascii: Any, limits: Any
) -> str:
    is_compact = indent is None and (separators is None or tuple(separators) == (",", ":"))
    uses_orjson = is_compact and plain.HAS_ORJSON
    if uses_orjson and ensure_ascii and not sorts and (written := _Shortcut(limits).root(plan, value)):
        return written.decode()
    data = collector.paused(Encoder(limits, True, False).root, plan, value)
    if uses_orjson:
        try:
            return plain.dumps(data, bool(sorts), bool(ensure_ascii)).decode()
        except TypeError:
            pass
    return Printer(indent, separators, bool(sorts), bool(ensure_ascii)).print(data).decode()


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
    encoder, printer = Encoder(limits, True, drop_unknown), Printer(indent, None, False, True)
    printer.write = write
    write(printer.print(collector.paused(encoder.root, plan, value)) + b"\n")
    return encoder.has_unknown


@final
class _Shortcut:
    """Writes the values that need no converting, and leaves every other one to the encoder and orjson.

    Writers and labels are passed as arguments, since compiled code pays for each use of an attribute.
    """

    def __init__(self, limits: object) -> None:
        self.encoder: Final = Encoder(limits, True, False)
        self.encoder.is_for_orjson = True
        self.notes: Final[dict[str, object]] = {}
        self.dumps: Final = plain.bare_dumps()

    def root(self, plan: RecordPlan, value: object) -> bytes:
        """The text, or nothing if the value needs a note or has a fault. Dicts then give either."""
        out = BytesWriter()
        try:
            is_written = self.wrote_record(out, plan, value, type(value), self.encoder.depth)
        except (EncodeError, TypeError, RecursionError):
            return b""
        return out.getvalue() if is_written and not (self.notes or self.encoder.has_non_utf8) else b""

    def wrote_record(
        self, out: BytesWriter, plan: RecordPlan, value: object, cls: object, depth: i64
    ) -> bool:
        if cls is not plan.cls:
            return False
        if isinstance(plan, TablePlan):
            plan.resolved()
            if depth < 1:
                raise TooDeep()
            depth -= 1
        start: i64 = len(out)
        for field in plan.fields:
            item = field.value_in(value)
            if not field.has_number_default and not plan.is_inline and field.omits(item):
                continue
            if field.tag is None:
                _write(out, field.json_label)
                self.value(out, field, field.kind, item, depth)
            else:
                self.union(out, field, field.tag, item, depth)
        _enclose(out, start, ord("{"), ord("}"))
        return True

    def union(self, out: BytesWriter, field: Field, tag: Field, value: object, depth: i64) -> None:
        if isinstance(field.kind, UnionPlan) and (case := field.kind.case_of_value(value)) is not None:
            _write(out, tag.json_label)
            _write_text(out, case.name)
            _write(out, field.json_label)
            return self.value(out, field, case.kind, value, depth)
        data: dict[str, object] = {}
        self.encoder.union_field(data, field, tag.name, value, depth)
        if data:
            out.write(b"," + plain.dumps(data, False, True)[1:-1])

    def value(self, out: BytesWriter, field: Field, kind: Kind, value: object, depth: i64) -> None:
        if isinstance(kind, Integer):
            is_exact = type(value) is int
            if (
                is_exact
                and isinstance(value, int)
                and -SMALL < (number := value) < SMALL
                and kind.holds(number)
            ):
                return write_integer(out, number)
        elif isinstance(kind, Text):
            if plain.is_text(value, True) and len(text := cast(str, value)) < _LONG_TEXT:
                return _write_text(out, text)
        elif isinstance(kind, (TablePlan, StructPlan)):
            if self.wrote_record(out, kind, value, type(value), depth):
                return
        elif isinstance(kind, Real):
            shown = show_real(kind, value)
            if not (isinstance(shown, float) and _wrote_decimal(out, shown)):
                out.write(self.dumps(shown))
            return
        elif isinstance(kind, ListVector):
            is_exact = type(value) is list and not kind.holds_buffer
            if is_exact and self.wrote_list(out, field, kind.element, cast("list[object]", value), depth):
                return
        elif isinstance(kind, Boolean):
            return _write(out, b"true" if kind.check(value) else b"false")
        elif isinstance(kind, Enumeration) and (name := kind.names.get(kind.check(value))) is not None:
            return _write_text(out, name)
        out.write(plain.dumps(self.encoder.value(self.notes, field, kind, value, depth), False, True))

    def wrote_list(
        self, out: BytesWriter, field: Field, element: Kind, items: list[object], depth: i64
    ) -> bool:
        if len(items) >= _LONG_LIST and _is_for_orjson(element):
            return False
        start: i64 = len(out)
        for item in items:
            out.append(ord(","))
            self.value(out, field, element, item, depth)
        _enclose(out, start, ord("["), ord("]"))
        return True


def _is_for_orjson(element: Kind) -> bool:
    """Whether a long list is quicker through dicts. Each double that is printed by itself costs a call."""
    if not isinstance(element, (TablePlan, StructPlan)):
        return True
    fields = (element.resolved() if isinstance(element, TablePlan) else element).fields
    return sum(1 for field in fields if isinstance(field.kind, Real) and field.kind.size == 8) > 1


def _write(out: BytesWriter, text: bytes) -> None:
    out.write(text)


def _enclose(out: BytesWriter, start: i64, opener: int, closer: int) -> None:
    """Each entry or element was written after a comma. The first comma becomes the opening bracket."""
    if len(out) == start:
        out.append(opener)
    out[start] = opener
    out.append(closer)


def _write_text(out: BytesWriter, text: str) -> None:
    start: i64 = len(out)
    count: i64 = len(text)
    out.append(ord('"'))
    for index in range(count):
        code: i64 = ord(text[index])
        if ord(" ") <= code < 0x7F and code != ord('"') and code != ord("\\"):
            out.append(int(code))
        elif 0x7F <= code < 0xD800:
            plain.write_escape(out, code)
        else:
            out.truncate(start)
            return out.write(plain.dumps(text, False, True))
    out.append(ord('"'))


def _wrote_decimal(out: BytesWriter, value: float) -> bool:
    """Write a double that a decimal of at most 15 digits reads as. No shorter one can, but for its zeros."""
    if not 1e-4 <= abs(value) < 1e5:
        return False
    scaled: i64 = int(abs(value) * _SCALE + 0.5)
    if float(scaled) / _SCALE != abs(value):
        return False
    if value < 0:
        out.append(ord("-"))
    write_integer(out, scaled // _SCALE)
    point: i64 = len(out)
    write_integer(out, scaled % _SCALE + _SCALE)  # The leading 1 keeps the zeros after it.
    out[point] = ord(".")
    end: i64 = len(out)
    while end > point + 2 and out[end - 1] == ord("0"):
        end -= 1
    out.truncate(end)
    return True
