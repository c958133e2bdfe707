"""A `Sampler` makes values from the model alone that between them set every field and union member.

A sample has the shape of flatc's JSON, with numbers for enums and tags. Each table is the root of its own
samples, so the tables inside a sample are as small as they can be.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, assert_never

from pyschema import model
from pyschema.checks.declarations import without_nesting
from pyschema.model import Field, Member, Named, Scalar, Table, Type, Vector, element_of

Record: TypeAlias = dict[str, Any]

_MOST_REQUIRED = 30
"""A table has no sample if its required fields call for more tables than this, one within another or not."""


class Keyed(list[Record]):
    """A vector that is given out of order, and that a writer must store `in_order`."""

    def __init__(self, records: list[Record], key: str) -> None:
        self.in_order = sorted(records, key=lambda record: _comparable(record[key]))
        super().__init__(reversed(self.in_order))


def held_type(field: Field) -> Type:
    return Named("table", field.nested) if field.nested else field.type


class Sampler:
    def __init__(self, schema: model.Schema) -> None:
        declared = schema.declarations
        self.declarations = without_nesting(declared, lambda root: isinstance(declared[root], model.Struct))
        """A mirror holds a nested buffer whose root is a struct as plain bytes."""
        self._counter = itertools.count(1)
        self._tables = [type_ for type_ in self.declarations.values() if isinstance(type_, Table)]
        self._weights: dict[str, float] = {table.name: math.inf for table in self._tables}
        """How many tables the smallest value of each table or union holds. Infinite if it has no value."""
        self._members: dict[str, list[Member]] = {}
        """The members of each union that a buffer can hold, lightest first."""
        while self._lighten():
            pass
        self.impossible = [table.name for table in self._tables if self._weights[table.name] == math.inf]

    def samples(self) -> Iterator[tuple[str, Record]]:
        """Yield each table's name with a full value, and with one for each member of its unions."""
        tried: set[Type] = set()
        for table in (table for table in self._tables if self._weights[table.name] < math.inf):
            yield table.name, self._record(table, full=True)
            for field in table.fields:
                members = self._members_of(field.type) if field.type not in tried else None
                tried.add(field.type)
                for member in (members or [])[1:]:
                    yield table.name, self._record(table, full=False) | self._union_field(field, [member])

    def _lighten(self) -> bool:
        before = dict(self._weights)
        for name, union in self.declarations.items():
            if isinstance(union, model.Union):
                uses = Counter(member.value for member in union.members)  # A shared tag tells no member.
                distinct = (member for member in union.members if member.value and uses[member.value] == 1)
                finite = (member for member in distinct if self._weight(member.type) < math.inf)
                members = self._members[name] = sorted(finite, key=lambda member: self._weight(member.type))
                self._weights[name] = self._weight(members[0].type) if members else math.inf
        for table in self._tables:
            weight = 1 + sum(self._weight(held_type(field)) for field in table.fields if field.required)
            self._weights[table.name] = weight if weight <= _MOST_REQUIRED else math.inf
        return self._weights != before

    def _weight(self, type_: Type | None) -> float:
        return self._weights.get(type_.name, 0) if isinstance(type_, Named) else 0

    def _members_of(self, type_: Type) -> list[Member] | None:
        element = element_of(type_)
        return self._members.get(element.name) if isinstance(element, Named) else None

    def _record(self, table: Table, *, full: bool) -> Record:
        """Make a table with every field if `full`, or else with the required ones and empty vectors."""
        record: Record = {}
        for field in table.fields:
            type_ = held_type(field)
            is_vector = isinstance(type_, Vector) and not field.flexbuffer
            is_written_anyway = (is_vector or isinstance(field.default, str)) and not field.deprecated
            is_wanted = full or field.required or field.key or is_written_anyway
            if not is_wanted or self._weight(type_) == math.inf:
                continue
            if field.flexbuffer:
                record[field.name] = {"count": next(self._counter), "words": ["one", "two"]}
            elif (members := self._members_of(type_)) is not None:
                record |= self._union_field(field, members[:2] if full or not is_vector else [])
            elif is_vector:
                record[field.name] = self._vector(element_of(type_)) if full else []
            else:
                record[field.name] = self._value(type_, field.default)
        return record

    def _union_field(self, field: Field, members: Sequence[Member]) -> Record:
        """Make a field and its tags. A field that is no vector takes the first of `members`."""
        if not isinstance(field.type, Vector):
            return {f"{field.name}_type": members[0].value, field.name: self._value(members[0].type)}
        tags = [member.value for member in members]
        return {f"{field.name}_type": tags, field.name: [self._value(member.type) for member in members]}

    def _vector(self, element: Type) -> list[Any]:
        if self._weight(element) == math.inf:
            return []
        pair = [self._value(element), self._value(element)]
        parts = model.parts_of(self.declarations[element.name]) if isinstance(element, Named) else ()
        for key in (part.name for part in parts if isinstance(part, Field) and part.key):
            # flatc's sort is not stable, so equal keys have no one right order.
            return pair[:1] if pair[0][key] == pair[1][key] else Keyed(pair, key)
        return pair

    def _value(self, type_: Type | None, default: object = None) -> Any:
        match self.declarations[type_.name] if isinstance(type_, Named) else type_:
            case Scalar() as scalar:
                return next(value for value in iter(lambda: self._number(scalar), None) if value != default)
            case model.String():
                return f'text {next(self._counter)} "\N{EURO SIGN}"'
            case model.Array(element=element, length=length):
                return [self._value(element) for _ in range(length)]
            case Table() as table:
                return self._record(table, full=False)
            case model.Struct(fields=fields):
                return {field.name: self._value(field.type) for field in fields}
            case model.Enum(members=members):
                index = next(self._counter) % len(members)
                return members[index if members[index].value != default else index - 1].value
            case model.Union() | Vector() | None:
                raise TypeError(f"only a field of a table can hold {type_}")
            case unhandled:
                assert_never(unhandled)

    def _number(self, scalar: Scalar) -> bool | int | float:
        """Make a number that differs from the last, and that a narrower type or the other sign misreads."""
        count = next(self._counter)
        if scalar.is_float:
            return -(count % 1000) - (0.25 if scalar is Scalar.FLOAT32 else 2**30 + 0.125)
        if not scalar.is_integer:
            return count % 2 == 0
        low, high = scalar.bounds
        return low + 100 - count % 100 if low else high - count % 100


def _comparable(key: Any) -> Any:
    """A struct or an array is ordered by its parts in turn."""
    parts = key.values() if isinstance(key, dict) else key
    return [*map(_comparable, parts)] if isinstance(key, dict | list) else key
