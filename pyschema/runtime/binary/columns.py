"""One field of every table in a vector, read at once and without making the tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from librt.strings import BytesWriter, write_i64_le

from pyschema.errors import DecodeError
from pyschema.runtime.binary import decode
from pyschema.runtime.binary.view import VectorView
from pyschema.runtime.buffer import Buffer
from pyschema.runtime.plan.numbers import Integer
from pyschema.runtime.plan.records import Field, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.vectors import Vector

if TYPE_CHECKING:
    from mypy_extensions import i64


@final
class ColumnReader:
    """Gathers the last of `fields`. Those before it lead through single tables."""

    def __init__(self, fields: list[Field]) -> None:
        self.fields: Final = fields
        self.numbers: Final = BytesWriter()
        """As they are stored."""
        self.strings: Final[list[str]] = []
        self.rows: Final = BytesWriter()
        self.lengths: Final = BytesWriter()
        """Both as 64-bit integers."""
        self.has_unknown_fields = False

    def read(self, vector: VectorView) -> None:
        plan = vector.element
        assert isinstance(plan, TablePlan)
        buffer = vector.buffer.part(vector.buffer.start, vector.buffer.end, False)
        row: i64 = 0
        try:
            for row in range(vector.length):
                if self._descend(buffer, plan, vector.start + 4 * row, vector.depth, 0):
                    write_i64_le(self.rows, row)
        except DecodeError as error:
            raise vector.located(error.inside(row)) from None

    def _descend(self, buffer: Buffer, plan: TablePlan, place: i64, depth: i64, level: i64) -> bool:
        """Whether the table behind `place` has a value for the column."""
        table, vtable, vtable_size = buffer.table(place, depth)
        field = self.fields[level]
        is_last = level + 1 == len(self.fields)
        if is_last and vtable_size > plan.vtable_size and not self.has_unknown_fields:
            self.has_unknown_fields = decode.find_unknown_fields(buffer, plan, table, vtable, vtable_size)
        try:
            place = field.locate(buffer, table, vtable, vtable_size)
            if is_last:
                return self._take(buffer, field, place, depth - 1)
            assert isinstance(field.kind, TablePlan)
            return place != 0 and self._descend(buffer, field.kind, place, depth - 1, level + 1)
        except DecodeError as error:
            raise error.inside(field.name) from None

    def _take(self, buffer: Buffer, field: Field, place: i64, depth: i64) -> bool:
        kind = field.kind
        if not place:
            if field.has_number_default:
                kind.store(self.numbers, field.default)
            return field.has_number_default
        if isinstance(kind, Integer):
            kind.write(self.numbers, kind.read(buffer, place))
        elif isinstance(kind, Text):
            buffer.spend(kind.cost, place)
            self.strings.append(buffer.string(place, kind.is_far))
        elif isinstance(kind, TablePlan):
            buffer.table(place, depth)
        elif isinstance(kind, Vector):
            start, count = kind.locate(buffer, place)
            if kind.holds_buffer and decode.is_unset_buffer(buffer, field, kind, start, count):
                return False
            buffer.spend_on_bulk(count * kind.element.size, start)
            self.numbers.write(buffer.copy(start, count * kind.element.size))
            write_i64_le(self.lengths, count)
        else:
            self.numbers.write(buffer.copy(place, kind.size))
        return True
