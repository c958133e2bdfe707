"""The parts of a view read a buffer lazily. Each table, string and vector is verified when it is reached."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Final, assert_never, cast, final

from pyschema.errors import DecodeError
from pyschema.runtime.binary import decode
from pyschema.runtime.binary.buffer import Buffer, open_buffer
from pyschema.runtime.mirror.markers import marked_class
from pyschema.runtime.mirror.reprs import value_repr
from pyschema.runtime.plan import keys
from pyschema.runtime.plan.kind import Kind, Lazy
from pyschema.runtime.plan.kinds import AnyKind
from pyschema.runtime.plan.numbers import Enumeration, Number
from pyschema.runtime.plan.records import VIEW_STATE, Field, RecordPlan, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import BytesVector, FixedArray, NestedBuffer, Vector
from pyschema.runtime.views.records import REPLACED_VIEW, AbsentVectorView, RecordView, materialize
from pyschema.support.lazy import import_lazily

if TYPE_CHECKING:
    from mypy_extensions import i64

    from pyschema.runtime.plan import arrays
    from pyschema.runtime.views import checked_arrays, editing

import_lazily(
    globals(),
    arrays="pyschema.runtime.plan.arrays",
    checked_arrays="pyschema.runtime.views.checked_arrays",
    editing="pyschema.runtime.views.editing",
)

_NEW: Final[Callable[..., object]] = object.__new__


def view(
    plan: TablePlan,
    data: object,
    size_prefixed: object,
    check_identifier: object,
    allow_non_utf8: object,
    writable: object,
    limits: object,
) -> object:
    buffer = open_buffer(editing.writable_memory(data) if writable else _read_only(data), limits, True)
    buffer.allows_non_utf8 = bool(allow_non_utf8)
    try:
        place = decode.root_place(buffer, plan, bool(size_prefixed), bool(check_identifier))
        return _open_table(buffer, plan, place, buffer.depth, None, plan.name)
    except DecodeError as error:
        raise decode.final_error(error, buffer, plan) from None


def _read_only(data: Any) -> object:
    return data if isinstance(data, bytes) else memoryview(data).toreadonly()


@final
class RecordState(Lazy):
    """Where the table or struct of a view lies. Only a writable view has views of structs."""

    def __init__(
        self, buffer: Buffer, holder: Lazy | None, step: object, plan: RecordPlan, place: i64, depth: i64
    ) -> None:
        super().__init__(buffer, holder, step, plan, depth)
        self.plan: Final = plan
        self.place = place
        """Where the offset to a table lies."""
        self.vtable: i64 = 0
        self.vtable_size: i64 = 0

    def is_root(self) -> bool:
        return self.start != 0 and (self.holder is None or self.holder.buffer is not self.buffer)

    def read(self, buffer: Buffer) -> object:
        plan = self.plan
        if not isinstance(plan, TablePlan):
            return plan.load(buffer, 0)
        if self.is_root():
            return decode.read_root(buffer, plan, self.place, self.depth)
        return decode.read_table(buffer, plan, self.place, self.depth)

    def locate(self, field: Field) -> i64:
        if not self.start:
            return field.offset
        return field.locate(self.buffer, self.start, self.vtable, self.vtable_size)

    def get(self, field: Field) -> object:
        buffer, kind, depth = self.buffer, field.kind, self.depth - 1
        place = self.locate(field)
        tag_place = field.locate_tag(buffer, self.start, self.vtable, self.vtable_size)
        if not place and not tag_place and self.start:
            return _absent(buffer, field)
        if not isinstance(kind, Vector):
            return _open(self, field.name, kind, tag_place, place, depth)
        tags, start, count = decode.locate_vector(buffer, kind, field.is_required, tag_place, place)
        if not start:
            return _absent(buffer, field)
        if isinstance(kind, NestedBuffer):
            assert isinstance(kind.root, TablePlan)
            inner = buffer.nested(start, count)
            place = decode.root_place(inner, kind.root, False, False)
            return _open_table(inner, kind.root, place, depth, self, field.name)
        if not _is_plain_number(kind.element):
            vector = _open_run(self, field.name, kind, kind.element, start, count, depth)
            vector.tags = tags
            return vector
        if buffer.is_writable():
            return editing.lend_numbers(self, field.name, kind, start, count)
        if isinstance(kind, BytesVector):
            return buffer.memory(start, count)
        return decode.array_at(buffer, kind.element, start, count)

    def field_named(self, attr: str) -> Field:
        for field in self.plan.fields:
            if field.attr == attr:
                return field
        raise AttributeError(f"{self.plan.name} has no field {attr!r}")

    def is_stored(self, attr: str) -> bool:
        field = self.field_named(attr)
        try:
            return not self.start or self.locate(field) != 0
        except DecodeError as error:
            raise self.located(error.inside(field.name)) from None

    def assign(self, attr: str, value: object) -> None:
        editing.assign_field(self, self.field_named(attr), value)


@final
class _FieldGetter:
    """The descriptor of one field in a view's class."""

    def __init__(self, field: Field) -> None:
        self.field: Final = field

    def __get__(self, instance: object, owner: object) -> object:
        if instance is None:
            return self
        state: RecordState = getattr(instance, VIEW_STATE)
        try:
            return state.get(self.field)
        except DecodeError as error:
            raise state.located(error.inside(self.field.name)) from None


@final
class VectorView(Lazy):
    """A vector of tables, structs, strings, enums or unions. Each element is read when it is asked for."""

    def __init__(
        self,
        buffer: Buffer,
        holder: Lazy | None,
        step: object,
        kind: Kind,
        element: Kind,
        start: i64,
        length: i64,
        depth: i64,
    ) -> None:
        """`kind` is a vector's, or that of a fixed array in a writable view of a struct."""
        super().__init__(buffer, holder, step, kind, depth)
        self.element: Final = element
        self.tags: i64 = 0
        """The position of the first tag, in a vector of unions."""
        self.start = start
        self.length = length

    def read(self, buffer: Buffer) -> object:
        if not isinstance(self.kind, Vector):
            return self.kind.load(buffer, self.start)
        return decode.read_vector(buffer, self.kind, self.tags, self.start, self.length, self.depth)

    def _position_of(self, index: Any) -> int:
        try:
            position: int = range(self.length)[index]
        except IndexError:
            raise IndexError(f"index {index} is out of range for {self.length} elements") from None
        return position

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, key: object) -> object:
        if isinstance(key, slice):
            indices = range(self.length)[key]
            items = keys.as_stored(self.element, [self[number] for number in sorted(indices)])
            if indices.step < 0:
                items.reverse()
            return items
        index: i64 = key if isinstance(key, int) and 0 <= key < int(self.length) else self._position_of(key)
        element = self.element
        tag_place: i64 = 0
        place = self.start + index * element.size
        if isinstance(element, UnionPlan):
            tag_place, place = decode.locate_member(self.buffer, element, self.tags, self.start, index)
        try:
            return _open(self, index, element, tag_place, place, self.depth)
        except DecodeError as error:
            raise self.located(error.inside(index)) from None

    def __setitem__(self, key: object, value: object) -> None:
        if not isinstance(key, slice):
            index = self._position_of(key)
            key, value = slice(index, index + 1), [value]
        editing.assign_elements(self, key, value)

    def __iter__(self) -> Iterator[object]:
        return map(self.__getitem__, range(self.length))

    def __reversed__(self) -> Iterator[object]:
        return map(self.__getitem__, reversed(range(self.length)))

    def __getattr__(self, name: str) -> object:
        raise AttributeError(f"a view's vector has no {name!r}; materialize it, or assign to its slice [:]")

    def __array__(self, dtype: Any = None, copy: object = None) -> object:
        return arrays.new_array(self.whole(), dtype)

    def index(self, value: object) -> int:
        return list(self).index(value)

    def count(self, value: object) -> int:
        return list(self).count(value)

    def __eq__(self, other: object) -> bool:
        return self.whole() == materialize(other)

    def __repr__(self) -> str:
        return f"<view of {value_repr(self)}>"

    def __reduce__(self) -> tuple[object, ...]:
        return materialize, (self.whole(),)


Sequence.register(VectorView)


def _open(holder: Lazy, step: object, held: Kind, tag_place: i64, place: i64, depth: i64) -> object:
    """Open one table, string, union or inline value. Structs are copies, unless the view is writable."""
    buffer = holder.buffer
    if held.is_inline and not buffer.is_writable():
        return held.load(buffer, place)
    kind = cast(AnyKind, held)
    if isinstance(kind, TablePlan):
        return _open_table(buffer, kind, place, depth, holder, step)
    if isinstance(kind, Text):
        return buffer.string(place, kind.is_far)
    if isinstance(kind, UnionPlan):
        case = kind.case_of_tag(kind.integer.read(buffer, tag_place)) if tag_place and place else None
        if case is None or isinstance(case.kind, Text):
            return decode.read_union(buffer, kind, tag_place, place, depth)
        if case.kind.is_inline:
            place = decode.locate_struct(buffer, case.kind, place)
        return _open(holder, step, case.kind, 0, place, depth)
    if isinstance(kind, StructPlan):
        loan = editing.lend(holder, step, kind, place, kind.size)
        state = RecordState(loan.buffer, holder, step, kind, 0, depth)
        state.loan = loan
        return _make_view(state, False)
    if isinstance(kind, Number):
        return held.load(buffer, place)
    if isinstance(kind, FixedArray):
        return _open_run(holder, step, kind, kind.element, place, kind.length, depth)
    assert not isinstance(kind, Vector)  # Only a field holds one, and `RecordState.get` opens that.
    assert_never(kind)


def _open_run(
    holder: Lazy, step: object, kind: Kind, element: Kind, start: i64, count: i64, depth: i64
) -> VectorView:
    if not (element.is_inline and count and holder.buffer.is_writable()):
        return VectorView(holder.buffer, holder, step, kind, element, start, count, depth)
    loan = editing.lend(holder, step, kind, start, count * element.size)
    vector = VectorView(loan.buffer, holder, step, kind, element, 0, count, depth)
    vector.loan = loan
    return vector


def _open_table(
    buffer: Buffer, plan: TablePlan, place: i64, depth: i64, holder: Lazy | None, step: object
) -> object:
    state = RecordState(buffer, holder, step, plan.resolved(), place, depth)
    table, vtable, size = buffer.table(place, depth)
    state.start, state.vtable, state.vtable_size = table, vtable, size
    is_newer = size > plan.vtable_size and decode.find_unknown_fields(buffer, plan, table, vtable, size)
    return _make_view(state, is_newer)


def _make_view(state: RecordState, has_unknown_fields: bool) -> object:
    index: i64 = 1 if has_unknown_fields else 0
    arguments = state.plan.view_classes[index]
    if not arguments:
        arguments = state.plan.view_classes[index] = (_view_class(state.plan, has_unknown_fields),)
    instance = _NEW(*arguments)
    object.__setattr__(instance, VIEW_STATE, state)
    return state.plan.with_added_defaults(instance) if state.plan.added else instance


def _view_class(plan: RecordPlan, has_unknown_fields: bool) -> type:
    base: Any = marked_class(plan.cls, unknown_fields=True) if has_unknown_fields else plan.cls
    body: dict[str, object] = {field.attr: _FieldGetter(field) for field in plan.fields}
    body["__slots__"] = (VIEW_STATE,)
    body["__module__"] = base.__module__
    body["__stands_for__"] = plan.cls
    body["__dataclass_fields__"] = base.__dataclass_fields__ | REPLACED_VIEW
    return type(plan.name, (RecordView, base), body)


def _is_plain_number(kind: Kind) -> bool:
    return isinstance(kind, Number) and not isinstance(kind, Enumeration)


def _absent(buffer: Buffer, field: Field) -> object:
    kind = field.kind
    if field.make_absent is None or not isinstance(kind, Vector):
        return field.absent()
    element = kind.element
    if isinstance(element, Number) and _is_plain_number(element):
        cls = checked_arrays.AbsentCheckedArray if buffer.is_writable() else arrays.AbsentArray
        return cls(0, element.code)
    return AbsentVectorView()
