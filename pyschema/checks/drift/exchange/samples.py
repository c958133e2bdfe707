"""Values that between them set every field and every union member of a schema, made from the model alone.

A table or struct is a dict by the schema's field names, an enum is its number, and a vector is a list. A
nested flatbuffer is the dict of its root, and a flexbuffer is its value.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from typing import Any, NamedTuple, TypeAlias

from pyschema.model import (
    Array,
    Enum,
    Field,
    Member,
    Named,
    Scalar,
    Schema,
    Struct,
    Table,
    Type,
    Union,
    Vector,
    element_of,
)

Record: TypeAlias = dict[str, Any]

_DEPTH = 10
"""flatc reads JSON 64 levels deep. A table that lies deeper than this becomes the root of its own sample."""
_MOST_REQUIRED = 30
"""A table has no sample if its required fields call for more tables than this, one within another or not."""


class Tagged(NamedTuple):
    """The value of a union."""

    tag: int
    value: Any


def held_type(field: Field) -> Type:
    return Named("table", field.nested) if field.nested else field.type


def _has_union(table: Table) -> bool:
    return any(isinstance(held := element_of(f.type), Named) and held.kind == "union" for f in table.fields)


def member_of(union: Union, tag: int) -> Member | None:
    return next((member for member in union.members if member.value == tag), None)


class Sampler:
    def __init__(self, schema: Schema) -> None:
        self.declarations = schema.declarations
        tables = [each for each in self.declarations.values() if isinstance(each, Table)]
        # Each root costs two runs of flatc, so the tables whose samples will hold many others come first.
        self.tables = sorted(tables, key=lambda table: (table.name != schema.root, not _has_union(table)))
        self.counter = itertools.count(1)
        self.filled: set[str] = set()
        self.untried: dict[tuple[str, str], list[Member]] = {}
        # How many tables the smallest value of each table holds. Infinite for one that requires itself.
        self.weights = dict.fromkeys((table.name for table in tables), math.inf)
        while self._lighten():
            pass

    @property
    def impossible(self) -> list[str]:
        return [name for name, weight in self.weights.items() if weight == math.inf]

    def samples(self) -> dict[str, list[Record]]:
        """By the name of their root table."""
        found: dict[str, list[Record]] = {}
        for table in self.tables:
            while self.weights[table.name] < math.inf and (
                table.name not in self.filled
                or any(self.untried.get((table.name, f.name)) for f in table.fields)
            ):
                found.setdefault(table.name, []).append(self._record(table, 0, full=True))
        return found

    def _lighten(self) -> bool:
        before = dict(self.weights)
        for table in reversed(self.tables):
            weight = 1 + sum(self._weight(held_type(field)) for field in table.fields if field.required)
            self.weights[table.name] = weight if weight <= _MOST_REQUIRED else math.inf
        return self.weights != before

    def _weight(self, type_: Type | None) -> float:
        declaration = self.declarations[type_.name] if isinstance(type_, Named) else None
        if isinstance(declaration, Union):
            return min((self._weight(member.type) for member in self._members(declaration)), default=math.inf)
        return self.weights[declaration.name] if isinstance(declaration, Table) else 0

    def _members(self, union: Union) -> list[Member]:
        """Those that a buffer can hold. Two members that share a tag cannot be told apart."""
        uses = Counter(member.value for member in union.members)
        return [
            m for m in union.members if m.value and uses[m.value] == 1 and self._weight(m.type) < math.inf
        ]

    def _record(self, table: Table, depth: int, *, full: bool) -> Record:
        """With every field, or with the fewest: what is required, and what a mirror would write anyway."""
        if full:
            self.filled.add(table.name)
        record: Record = {}
        for field in table.fields:
            type_ = held_type(field)
            plain_vector = isinstance(type_, Vector) and not field.flexbuffer
            written_anyway = (plain_vector or isinstance(field.default, str)) and not field.deprecated
            if not (full or field.required or field.key or written_anyway) or self._weight(type_) == math.inf:
                continue
            if field.flexbuffer:
                record[field.name] = {"count": next(self.counter), "words": ["one", "two"]}
            elif isinstance(type_, Vector):
                record[field.name] = self._vector(type_.element, depth) if full else []
            elif (
                full
                and isinstance(type_, Named)
                and isinstance(union := self.declarations[type_.name], Union)
            ):
                untried = self.untried.setdefault((table.name, field.name), self._members(union))
                record[field.name] = (
                    self._tagged(untried.pop(0), depth) if untried else self._value(type_, depth)
                )
            else:
                record[field.name] = self._value(type_, depth if full else _DEPTH, field.default)
        return record

    def _vector(self, element: Type, depth: int) -> list[Any]:
        declaration = self.declarations[element.name] if isinstance(element, Named) else None
        if isinstance(declaration, Union):
            return [self._tagged(member, depth) for member in self._members(declaration)]
        if isinstance(declaration, Enum):
            return [member.value for member in declaration.members]
        if self._weight(element) == math.inf:
            return []
        pair = [self._value(element, depth), self._value(element, depth)]
        # flatc's sort is not stable, so equal keys have no one right order.
        keys = [f.name for f in declaration.fields if f.key] if declaration else []
        return pair[:1] if any(pair[0][key] == pair[1][key] for key in keys) else pair

    def _tagged(self, member: Member, depth: int) -> Tagged:
        assert member.type is not None
        return Tagged(member.value, self._value(member.type, depth))

    def _value(self, type_: Type, depth: int, default: object = None) -> Any:
        if isinstance(type_, Scalar):
            return next(number for number in iter(lambda: self._number(type_), None) if number != default)
        if isinstance(type_, Array):
            return [self._value(element_of(type_), depth) for _ in range(type_.length)]
        match self.declarations[type_.name] if isinstance(type_, Named) else None:
            case Table() as table:
                return self._record(table, depth + 1, full=table.name not in self.filled and depth < _DEPTH)
            case Struct(fields=fields):
                return {field.name: self._value(field.type, depth) for field in fields}
            case Enum(members=members):
                values = [member.value for member in members if member.value != default] or [members[0].value]
                return values[next(self.counter) % len(values)]
            case Union() as union:
                return self._tagged(min(self._members(union), key=lambda m: self._weight(m.type)), depth)
        # Counting down, so that a vector of keyed values needs sorting.
        return f'{10**6 - next(self.counter)} "\N{EURO SIGN}"'

    def _number(self, scalar: Scalar) -> bool | int | float:
        """Unlike its neighbours, and one that a narrower type, or one of the other sign, would misread."""
        count = next(self.counter)
        if scalar.is_float:
            return -(count % 1000) - (0.25 if scalar is Scalar.FLOAT32 else 2**30 + 0.125)
        if not scalar.is_integer:
            return count % 2 == 0
        low, high = scalar.bounds
        return low + 100 - count % 100 if low else high - count % 100
