"""The plan of a table or struct lists its fields, and each field knows where and when it is stored."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Sized
from threading import RLock
from typing import TYPE_CHECKING, Any, Final, final

from librt.strings import BytesWriter, write_u32_le

from pyschema import model
from pyschema.errors import DecodeError, EncodeError
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.mirror.markers import Absent, AbsentStr
from pyschema.runtime.plan import faults
from pyschema.runtime.plan.kind import OBJECT_COST, POINTER_COST, Kind, Lazy, pad
from pyschema.runtime.plan.numbers import Number
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.vectors import NestedBuffer, Vector

if TYPE_CHECKING:
    from mypy_extensions import i64

TAG_SUFFIX: Final = "_type"
VIEW_STATE: Final = "__state__"

_CHEAP_TABLE: Final = 256
_FIELDS: Final = "__dataclass_fields__"
_NEW: Final[Callable[..., object]] = object.__new__
_ABSENT: Final[type] = Absent
_resolving: Final = RLock()


@final
class Field:
    """One field of a table or struct, or the hidden field that holds a union's tag."""

    def __init__(
        self,
        declaration: model.Field,
        attr: str,
        kind: Kind,
        default: object,
        make_absent: Callable[[], object] | None,
        tag: Field | None,
        union_kind: Kind | None,
        is_tag: bool = False,
    ) -> None:
        self.declaration: Final = declaration
        self.name: Final = sys.intern(declaration.name)
        self.json_label: Final = f',"{self.name}":'.encode()
        self.attr: Final = sys.intern(attr)
        self.kind: Final = kind
        self.default: Final = default
        """What the field reads as when it is absent, unless `make_absent` makes a new value each time."""
        self.make_absent: Final = make_absent
        self.owner: RecordPlan | None = None
        self.tag: Final = tag
        self.union_kind: Final = union_kind
        """Set on both fields of a single union: the value's and the tag's."""
        self.path_name: Final = self.name.removesuffix(TAG_SUFFIX) if is_tag else self.name
        self.is_deprecated = declaration.deprecated
        self.is_required = declaration.required and not declaration.deprecated
        self.entry: i64 = 4 + 2 * declaration.id
        """Where a vtable has the field's offset."""
        self.offset: i64 = declaration.offset
        """Where the field lies in its struct."""
        # Four bytes is enough for wider values: some writers give no more, and a cut-off size prefix takes
        # the rest away.
        self.misaligned_bits: i64 = min(int(kind.alignment), 4) - 1
        self.bit: Final = 1 << declaration.id
        """Stands for the field in a set of fields."""
        self.has_number_default = isinstance(kind, Number) and default is not None
        self.has_absent_marker = isinstance(default, AbsentStr) or (
            isinstance(kind, Vector) and not isinstance(kind, NestedBuffer)
        )
        self.absent_marker: Final = default if isinstance(default, Absent) and not self.is_required else None
        self.holds_bytes_of_buffer = self.has_absent_marker and isinstance(kind, Vector) and kind.holds_buffer
        self.getter: Callable[[object], object] | None = None
        self.setter: Callable[[object, object], None] | None = None
        """These two stand in for the attribute, where a bound class holds the value in another form."""

    def value_in(self, record: object) -> object:
        return getattr(record, self.attr) if self.getter is None else self.getter(record)

    def put(self, record: object, value: object) -> None:
        if self.setter is None:
            object.__setattr__(record, self.attr, value)
        else:
            self.setter(record, value)

    def absent(self) -> object:
        make = self.make_absent
        return self.default if make is None else make()

    def locate(self, buffer: Buffer, table: i64, vtable: i64, vtable_size: i64) -> i64:
        """Find where a table stores this field, or 0 if it does not."""
        offset: i64 = 0
        if self.entry < vtable_size:  # mypyc would box a conditional expression of an i64 and a literal.
            offset = buffer.uint16(vtable + self.entry)
        if not offset:
            if self.is_required:
                raise DecodeError(faults.MISSING, "", table)
            return 0
        if offset & self.misaligned_bits:
            raise DecodeError("the field is misaligned", "", table + offset)
        buffer.need(table + offset, self.kind.size, "the field")
        return table + offset

    def locate_tag(self, buffer: Buffer, table: i64, vtable: i64, vtable_size: i64) -> i64:
        """Find where a table stores the tag or tags of this field, or 0 if it has none."""
        if self.tag is None:
            return 0
        return self.tag.locate(buffer, table, vtable, vtable_size)

    def leaves_out(self, value: object) -> bool:
        """Tell whether a buffer leaves this value out. Unlike JSON, it does so with a number's default."""
        kind = self.kind
        if self.has_number_default and isinstance(kind, Number):
            return value is self.default or kind.is_stored_as(value, self.default)
        return self.omits(value)

    def omits(self, value: object) -> bool:
        """Tell whether this value stands for an absent field."""
        if value is None:
            if self.is_required:
                raise EncodeError(faults.MISSING)
            return not self.has_number_default
        if not self.has_absent_marker:
            return False
        if value is self.absent_marker:
            return True
        if self.holds_bytes_of_buffer:  # Verifiers refuse an empty FlexBuffer or nested buffer.
            is_empty = isinstance(value, Sized) and not isinstance(value, str) and len(value) == 0
            return is_empty and self.omits(None)
        cls = type(value)
        if cls is list or cls is bytes or cls is str or self.is_required:
            return False
        if cls is self.make_absent and isinstance(value, list):
            return len(value) == 0
        if not isinstance(value, _ABSENT):
            return False
        # An absent string stands for its own field's default only.
        if isinstance(value, str) or isinstance(self.kind, Text):
            return isinstance(value, str) and value == self.default
        return len(value) == 0  # type: ignore[arg-type]


class RecordPlan(Kind):
    """A table or struct. `cls` is the class to make, and `base` the one that values must be instances of."""

    def __init__(
        self, cls: type, base: type, schema_name: str, size: i64, alignment: i64, is_inline: bool
    ) -> None:
        super().__init__(size, alignment, POINTER_COST, is_inline)
        self.cls: Final = cls
        self.base: Final = base
        self.name: Final = cls.__name__
        self.schema_name: Final = schema_name
        self.new_arguments: Final[tuple[object, ...]] = (cls,)
        self.fields: Final[list[Field]] = []
        """The fields are in the order of their ids."""
        self.key: Field | None = None
        self.added: Final[list[Any]] = []
        """The dataclass fields that a user's subclass adds to the schema's."""
        self.bound_types: dict[str, Kind] | None = None
        """For a bound class, the plans of its schema by qualified name. A mirror's are in its module."""
        self.view_classes: Final[list[tuple[object, ...]]] = [(), ()]
        """The classes of its views without and with unknown fields, each in a tuple once it is made."""

    def new(self) -> object:
        """Make an instance without the schema's values, and without running `__init__`."""
        record = _NEW(*self.new_arguments)
        return self.with_added_defaults(record) if self.added else record

    def with_added_defaults(self, record: object) -> object:
        for spec in self.added:
            if spec.default_factory is not dataclasses.MISSING:
                object.__setattr__(record, spec.name, spec.default_factory())
            elif spec.default is not dataclasses.MISSING:
                object.__setattr__(record, spec.name, spec.default)
        return record

    def admit(self, value: object) -> object:
        """Check a value that is not exactly of this class. A view is read whole."""
        if not isinstance(value, self.base):
            raise faults.wrong_type(self.base, value)
        if getattr(value, _FIELDS, None) is not getattr(self.cls, _FIELDS, None):
            faults.refuse_added_fields(type(value), self.cls)
        state = getattr(value, VIEW_STATE, None)
        return state.whole() if isinstance(state, Lazy) else value

    def set_fields(self, fields: list[Field]) -> i64:
        """Take the fields. Returns roughly the memory of one value, without what its offsets lead to."""
        cost: i64 = OBJECT_COST
        for field in fields:
            self.fields.append(field)
            field.owner = self
            cost += field.kind.cost
            if field.declaration.key:
                self.key = field
        return cost


@final
class StructPlan(RecordPlan):
    def __init__(self, cls: type, base: type, declaration: model.Struct, fields: list[Field]) -> None:
        super().__init__(cls, base, declaration.name, declaration.size, declaration.alignment, True)
        self.cost += self.set_fields(fields)

    def load(self, buffer: Buffer, position: i64) -> object:
        value = self.new()
        for field in self.fields:
            field.put(value, field.kind.load(buffer, position + field.offset))
        return value

    def store(self, out: BytesWriter, value: object) -> None:
        if type(value) is not self.cls:
            value = self.admit(value)
        start: i64 = len(out)
        for field in self.fields:
            pad(out, start + field.offset - len(out))
            try:
                field.kind.store(out, field.value_in(value))
            except EncodeError as error:
                raise error.inside(field.name) from None
        pad(out, start + self.size - len(out))


@final
class TablePlan(RecordPlan):
    """A table's fields are planned at first use, so that a program pays only for the tables that it meets."""

    def __init__(
        self,
        cls: type,
        base: type,
        schema_name: str,
        identifier: bytes,
        make_fields: Callable[[], list[Field]],
    ) -> None:
        super().__init__(cls, base, schema_name, 4, 4, False)
        self.identifier: Final = identifier
        self.identifier_number: i64 = int.from_bytes(identifier, "little")
        self.make_fields: Final = make_fields
        self.is_resolved = False
        self.table_cost: i64 = 0
        """The memory of one table, or 0 if it is so small that the budget of tables bounds that too."""
        self.vtable_size: i64 = 4
        """The size of a vtable that lists every field."""
        self.packing_order: Final[list[Field]] = []
        """The fields and tags, widest first, which leaves no gaps."""
        self.offset_fields: Final[list[Field]] = []
        self.vtables: Final[dict[int, bytes]] = {}
        """The vtable to write for each set of fields that has been met."""
        self.vtable_seed: Final = id(self) >> 4 & 0xFFFF
        """Spreads different tables' vtables over a writer's cache."""
        self.widest_alignment: i64 = 0
        """The widest alignment of anything in a buffer with this root, or 0 until it is asked for."""

    def load(self, buffer: Buffer, position: i64) -> object:
        raise TypeError("a table is not inline")

    def store(self, out: BytesWriter, value: object) -> None:
        write_u32_le(out, 0)

    def resolved(self) -> TablePlan:
        if not self.is_resolved:
            self._resolve()
        return self

    def _resolve(self) -> None:
        with _resolving:
            if self.is_resolved:
                return
            cost = self.set_fields(self.make_fields())
            self.table_cost = cost if cost > _CHEAP_TABLE else 0
            slots = [slot for field in self.fields for slot in (field, field.tag) if slot is not None]
            self.vtable_size = self.fields[-1].entry + 2 if self.fields else 4
            self.packing_order.extend(sorted(slots, key=lambda slot: -slot.kind.alignment))
            self.offset_fields.extend([field for field in self.fields if not field.kind.is_inline])
            self.is_resolved = True
