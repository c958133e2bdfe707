"""Lazy, read-only access to a buffer. Each table, string and vector is verified when it is reached.

A view of a table is an instance of a subclass of its dataclass, so `isinstance` and `match` work on it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

from pyschema.errors import DecodeError
from pyschema.runtime.binary import decoding
from pyschema.runtime.binary.bulk import without_collector
from pyschema.runtime.binary.reader import Reader
from pyschema.runtime.binary.shapes import slots_of
from pyschema.runtime.binary.structs import items_unpacker
from pyschema.runtime.limits import Limits
from pyschema.runtime.markers import KeepsOrder, absent, is_absent
from pyschema.runtime.plan import FieldPlan, RecordPlan, per_plan, plan_of
from pyschema.runtime.source import compile_function, indent

_T = TypeVar("_T")

Trail: TypeAlias = "tuple[Trail | None, str | int]"
"""The way to a value, kept for error messages: the way to its holder, and the last step."""
Open: TypeAlias = Callable[["ViewReader", int, int, Trail], Any]


class ViewReader(Reader):
    """Has no budget of its own, since the caller decides how much is read."""

    sorted_vectors: tuple[int, ...] = ()
    """The starts of the keyed vectors that a search has found to be in order."""

    def spend(self, cost: int, position: int) -> None:
        pass

    def budgeted(self) -> Reader:
        """A reader of the same buffer for one job that is not lazy."""
        reader = Reader(self.buf, self.limits)
        reader.last, reader.quick = self.last, self.quick
        return reader


def located(error: DecodeError, trail: Trail | None) -> DecodeError:
    while trail:
        trail, step = trail
        error.inside(step)
    return error


def view(cls: type, buffer: Any, size_prefixed: bool, limits: Limits | None) -> Any:
    plan = cls.__dict__.get("__plan__") or plan_of(cls)
    open_table = plan.built.get(_build_opener) or _table_opener(plan)
    reader = ViewReader(buffer if type(buffer) is bytes else memoryview(buffer).toreadonly(), limits)
    try:
        return open_table(
            reader, reader.root(plan.identifier, size_prefixed), reader.depth, (None, plan.name)
        )
    except DecodeError as error:
        reader.release()
        raise error.inside(plan.name) from None


def materialize(part: _T) -> _T:
    """Any part of a view as the dataclass, list or bytes that `from_bytes` would have given for it.

    A numpy array becomes a list, whatever the form of its field.
    """
    value: Any = part
    read: Callable[[], Any]
    if isinstance(value, TableView):
        reader, _, _, depth, trail, place = value.__state__
        read = partial(decoding.table_reader(plan_of(type(value))), reader.budgeted(), place, depth + 1)
    elif isinstance(value, VectorView):
        read, trail = value.read_whole, value.trail
    elif isinstance(value, memoryview):
        return bytes(value)  # type: ignore[return-value]
    elif getattr(value, "ndim", 0):
        return absent() if is_absent(value) else value.tolist()  # type: ignore[return-value]
    else:
        return part
    try:
        return without_collector(read)  # type: ignore[no-any-return]
    except DecodeError as error:
        raise located(error, trail) from None


class TableView:
    """What a view adds to its dataclass. Whatever needs the whole table works on a materialized copy."""

    __slots__ = ()
    __state__: tuple[ViewReader, int, tuple[int, ...], int, Trail, int]
    """The reader, the position, the shape, the depth left, the trail and the offset's place."""
    __stands_for__: Any

    def __new__(cls, /, **fields: Any) -> Any:
        """Makes `dataclasses.replace` give an ordinary table."""
        table: Any = object.__new__(cls.__bases__[1])
        arrays = {field.attr for field in plan_of(cls).fields if field.form == "array"}
        table.__init__(
            **{name: value if name in arrays else materialize(value) for name, value in fields.items()}
        )
        return table

    def __repr__(self) -> str:
        return f"<view of {type(self).__name__} at byte {self.__state__[1]}>"

    def __eq__(self, other: object) -> bool:
        return materialize(self) == materialize(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return materialize, (materialize(self),)

    def to_bytes(self, **options: Any) -> Any:
        return materialize(self).to_bytes(**options)

    def to_dict(self, *arguments: Any, **options: Any) -> Any:
        return materialize(self).to_dict(*arguments, **options)

    def to_json(self, **options: Any) -> Any:
        return materialize(self).to_json(**options)


class VectorView(KeepsOrder, Sequence[Any]):
    """A vector of tables, structs, strings, enums or unions. Each element is read when it is asked for."""

    __slots__ = ("depth", "field", "length", "open_item", "places", "reader", "start", "trail")

    field: FieldPlan
    reader: ViewReader
    places: tuple[int, ...]
    """Of the offset that leads here, after that to a union's tags."""
    start: int
    length: int
    depth: int
    trail: Trail
    open_item: Open

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not int or not 0 <= index < self.length:
            try:
                index = range(self.length)[index]
            except IndexError:
                raise IndexError(f"index {index} is out of range for {self.length} elements") from None
            if isinstance(index, range):
                return [self[each] for each in index]
        trail = self.trail, index
        try:
            return self.open_item(self.reader, self.start + index * self.field.item_size, self.depth, trail)
        except DecodeError as error:
            raise located(error, trail) from None

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self.length))

    def __eq__(self, other: object) -> bool:
        return materialize(self) == materialize(other)

    def __repr__(self) -> str:
        return f"<view of {self.length} elements at byte {self.start}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return materialize, (materialize(self),)

    def read_whole(self) -> Any:
        build: Any = decoding.union_vector_reader if self.field.kind == "union" else decoding.offset_reader
        return build(self.field)(self.reader.budgeted(), *self.places, self.depth)


def _build_opener(plan: RecordPlan) -> Open:
    classes = _ViewClasses()
    names: dict[str, Any] = {
        "new": object.__new__,
        "cls": plan.cls,
        "view": classes[plan.cls],
        "views": classes,
    }
    lines = [
        *decoding.opening_lines(plan, names),
        "if depth < 1: raise r.exhausted(pos)",
        "o = new(view if shape[0] is cls else views[shape[0]])",
        "o.__state__ = r, pos, shape, depth - 1, trail, place",
        "return o",
    ]
    return compile_function(f"open {plan.name}", ["def open(r, place, depth, trail):", *indent(lines)], names)


_table_opener = per_plan(_build_opener)


class _ViewClasses(dict[type, type]):
    """The view class of a table class, and of its marker for unknown fields."""

    def __missing__(self, cls: type) -> type:
        plan = plan_of(cls)
        body: dict[str, Any] = {
            slot.field.attr: property(_getter(slot.field, index))
            for index, slot in enumerate(slots_of(plan), 2)
            if not slot.is_tag
        }
        body.update(__slots__=("__state__",), __module__=cls.__module__, __stands_for__=plan.cls)
        return self.setdefault(cls, type(cls.__name__, (TableView, cls), body))


def _getter(field: FieldPlan, index: int) -> Callable[[TableView], Any]:
    """`index` is that of the field's offset in the table's shape; a union's tag has the one before it."""
    name, locate = field.name, decoding.locator(field)
    read: Any = None

    def get_inline(table: TableView) -> Any:
        nonlocal read
        reader, position, shape, _, _, _ = table.__state__
        read = read or decoding.field_reader(field)
        return read(reader, position, 0, shape[index], 0)

    def get(table: TableView) -> Any:
        nonlocal read
        reader, position, shape, depth, trail, _ = table.__state__
        offset = shape[index]
        if not offset:
            return _absent(field)
        read = read or _field_opener(field)
        try:
            return read(reader, position + offset, depth, (trail, name))
        except DecodeError as error:
            raise located(error, (trail, name)) from None

    def get_vector(table: TableView) -> Any:
        nonlocal read
        reader, position, shape, depth, trail, _ = table.__state__
        if not shape[index]:
            return field.absent()
        vector, place = VectorView(), position + shape[index]
        try:
            vector.start, vector.length = locate(reader, place, field.item_size)
        except DecodeError as error:
            raise located(error, (trail, name)) from None
        vector.field = field
        vector.reader = reader
        vector.places = (place,)
        vector.depth = depth
        vector.trail = trail, name
        vector.open_item = read = read or _item_opener(field)
        return vector

    def get_union(table: TableView) -> Any:
        reader, position, shape, depth, trail, _ = table.__state__
        tag_offset, offset, trail = shape[index - 1], shape[index], (trail, name)
        try:
            if not (offset and tag_offset):
                return decoding.field_reader(field)(reader, position, tag_offset, offset, depth)
            if field.form != "single":
                return _open_union_vector(
                    field, reader, (position + tag_offset, position + offset), depth, trail
                )
            at = position + tag_offset
            tag = reader.buf[at] if field.scalar.code == "B" else _wide_tag(field, reader, at)
            return _open_member(field, tag, reader, position + offset, depth, trail)
        except DecodeError as error:
            raise located(error, trail) from None

    if field.is_inline or field.kind == "union":
        return get_inline if field.is_inline else get_union
    return get if field.form in ("single", "bytes") or _is_array(field) else get_vector


def _wide_tag(field: FieldPlan, reader: Reader, position: int) -> int:
    data = reader.buf[position : position + field.scalar.size]
    return int.from_bytes(data, "little", signed=field.scalar.code.islower())


def _is_array(field: FieldPlan) -> bool:
    return field.kind == "scalar" and field.form != "single" and field.form != "bytes" and not field.enum


def _absent(field: FieldPlan) -> Any:
    if field.field.deprecated or not _is_array(field):
        return field.absent()
    from pyschema.runtime.arrays import AbsentArray

    return AbsentArray(0, field.scalar.code)


def _open_member(field: FieldPlan, tag: int, reader: ViewReader, place: int, depth: int, trail: Trail) -> Any:
    case = field.union.by_tag.get(tag)
    if case and case.record and not case.record.is_struct:
        return _table_opener(case.record)(reader, place, depth, trail)
    return decoding.member_readers(field.union)[tag](reader, place, depth)


def _open_union_vector(
    field: FieldPlan, reader: ViewReader, places: tuple[int, ...], depth: int, trail: Trail
) -> Any:
    tags, start = decoding.union_vector(field, reader, *places)

    def open_item(reader: ViewReader, place: int, depth: int, trail: Trail) -> Any:
        tag = tags[place - start >> 2]
        return _open_member(field, tag, reader, place, depth, trail) if tag else None

    vector = VectorView()
    vector.field, vector.reader, vector.places, vector.start, vector.length = (
        field,
        reader,
        places,
        start,
        len(tags),
    )
    vector.depth, vector.trail, vector.open_item = depth, trail, open_item
    return vector


def _item_opener(field: FieldPlan) -> Open:
    if field.kind == "table":
        return _table_opener(field.record)
    if field.kind == "string":
        return Reader.string
    unpack, size = items_unpacker(field), field.item_size
    return lambda reader, position, _depth, _trail: unpack(reader.buf[position : position + size])[0]


def _field_opener(field: FieldPlan) -> Open:
    if field.form == "single" and field.kind == "table":
        return _table_opener(field.record)
    if field.form == "single" and field.kind == "string":
        read = decoding.offset_reader(field)
        return (
            (lambda reader, place, depth, _: read(reader, place, depth))
            if field.field.offset64
            else Reader.string
        )
    locate = decoding.locator(field)
    if _is_array(field):
        from pyschema.runtime.arrays import array_at

        scalar, size = field.scalar, field.item_size
        return lambda reader, place, _depth, _trail: array_at(
            reader.buf, scalar, *locate(reader, place, size)
        )

    def open_bytes(reader: ViewReader, place: int, depth: int, trail: Trail) -> Any:
        start, count = locate(reader, place, 1)
        data = memoryview(reader.buf)[start : start + count]
        if field.kind != "nested":
            return data
        inner = ViewReader(data, reader.limits)
        return _table_opener(field.record)(inner, inner.root(b"", False), depth, trail)

    return open_bytes
