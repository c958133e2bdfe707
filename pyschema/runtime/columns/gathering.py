"""Fields of every table in a vector, read in one pass and without making the tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from librt.strings import BytesWriter, write_i64_le

from pyschema.errors import DecodeError
from pyschema.runtime.binary import decode
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.plan.numbers import Integer
from pyschema.runtime.plan.records import Field, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.vectors import Vector
from pyschema.runtime.views.parts import VectorView

if TYPE_CHECKING:
    from mypy_extensions import i64


@final
class Groups:
    """Gives equal rows one number."""

    def __init__(self) -> None:
        self.content: Final = BytesWriter()
        """All that the present row stores in the fields that count."""
        self.known: Final[dict[bytes, int]] = {}
        self.first_rows: Final[list[int]] = []
        self.numbers: Final = BytesWriter()

    def end_row(self, row: i64) -> None:
        content = self.content.getvalue()
        self.content.truncate(0)
        number = self.known.get(content)
        if number is None:
            number = self.known[content] = len(self.first_rows)
            self.first_rows.append(row)
        write_i64_le(self.numbers, number)


@final
class ColumnReader:
    """Gathers the values of one field: for itself, or as the content of the rows in `groups`."""

    def __init__(self, field: Field, groups: Groups | None) -> None:
        self.field: Final = field
        self.numbers: Final = BytesWriter() if groups is None else groups.content
        """The numbers lie end to end, in the form that the buffer stores them in."""
        self.strings: Final[list[str]] = []
        self.rows: Final = BytesWriter()
        self.lengths: Final = BytesWriter() if groups is None else groups.content
        """Like the indices in `rows`, the lengths of vectors are 64-bit integers."""

    def take(self, buffer: Buffer, place: i64, depth: i64) -> bool:
        """Gather the value at `place`, which is 0 for an absent one. Returns whether there is a value."""
        field = self.field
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
            assert kind.is_inline
            self.numbers.write(buffer.copy(place, kind.size))
        return True


@final
class TableReader:
    """Gathers columns from a table and from the single tables that it leads to, visiting each once."""

    def __init__(self, plan: TablePlan, groups: Groups | None) -> None:
        self.plan: Final = plan
        self.groups: Final = groups
        self.columns: Final[list[ColumnReader]] = []
        self.branches: Final[list[tuple[Field, TableReader]]] = []
        self.has_unknown_fields = False

    def branch(self, field: Field) -> TableReader:
        for known, reader in self.branches:
            if known is field:
                return reader
        assert isinstance(field.kind, TablePlan)
        reader = TableReader(field.kind, self.groups)
        self.branches.append((field, reader))
        return reader

    def read(self, vector: VectorView) -> None:
        buffer = vector.buffer.part(vector.buffer.start, vector.buffer.end, False)
        row: i64 = 0
        try:
            for row in range(vector.length):
                self._read_row(buffer, vector.start + 4 * row, vector.depth, row)
                if self.groups is not None:
                    self.groups.end_row(row)
        except DecodeError as error:
            raise vector.located(error.inside(row)) from None

    def _read_row(self, buffer: Buffer, place: i64, depth: i64, row: i64) -> None:
        table, vtable, vtable_size = buffer.table(place, depth)
        if vtable_size > self.plan.vtable_size and not self.has_unknown_fields:
            self.has_unknown_fields = decode.find_unknown_fields(
                buffer, self.plan, table, vtable, vtable_size
            )
        for column in self.columns:
            try:
                place = column.field.locate(buffer, table, vtable, vtable_size)
                has_value = column.take(buffer, place, depth - 1)
                if self.groups is not None:
                    column.numbers.append(1 if has_value else 0)
                elif has_value:
                    write_i64_le(column.rows, row)
            except DecodeError as error:
                raise error.inside(column.field.name) from None
        for field, reader in self.branches:
            try:
                place = field.locate(buffer, table, vtable, vtable_size)
                if place:
                    reader._read_row(buffer, place, depth - 1, row)
                if self.groups is not None:
                    self.groups.content.append(1 if place else 0)
            except DecodeError as error:
                raise error.inside(field.name) from None
