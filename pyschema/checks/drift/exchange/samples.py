"""Values that between them set every field and every union member of a schema, made from the model alone.

A table or struct is a dict by the schema's field names, an enum is its number, and a vector is a list. A
nested flatbuffer is the dict of its root, and a flexbuffer is its value.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter, deque
from typing import Any, NamedTuple, TypeAlias

from pyschema.model import (
    Array,
    Declaration,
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
    type: Type | None
    value: Any


class _Members(list[Tagged]):
    """A vector of unions, which has tags even if it is empty."""


def held_type(field: Field) -> Type:
    return Named("table", field.nested) if field.nested else field.type


def as_json(value: Any) -> Any:
    """Give a sample the shape of flatc's JSON, in which a union's tag is a field of its own."""
    if isinstance(value, Tagged):
        return as_json(value.value)
    if not isinstance(value, dict):
        return list(map(as_json, value)) if isinstance(value, list) else value
    result: Record = {}
    for name, held in value.items():
        if isinstance(held, Tagged):
            result[f"{name}_type"] = held.tag
        elif isinstance(held, _Members):
            result[f"{name}_type"] = [member.tag for member in held]
        result[name] = as_json(held)
    return result


def _is_union(field: Field) -> bool:
    return isinstance(held := element_of(field.type), Named) and held.kind == "union"


class Sampler:
    def __init__(self, schema: Schema) -> None:
        self.declarations = schema.declarations
        tables = [each for each in self.declarations.values() if isinstance(each, Table)]
        # The tables whose samples will hold many others come first, which makes for fewer samples.
        self.tables = sorted(
            tables, key=lambda table: (table.name != schema.root, not any(map(_is_union, table.fields)))
        )
        self.counter = itertools.count(1)
        self.filled: set[str] = set()
        self.untried: dict[str, deque[Member]] = {}
        """For each union, the members that no single field has held yet."""
        self.listed: set[str] = set()
        """The enums and unions of which some vector has held every member."""
        self._usable: dict[str, list[Member]] = {}
        # How many tables the smallest value of each table holds. Infinite for one that requires itself.
        self.weights = dict.fromkeys((table.name for table in tables), math.inf)
        while self._lighten():
            pass

    @property
    def impossible(self) -> list[str]:
        return [name for name, weight in self.weights.items() if weight == math.inf]

    def samples(self) -> dict[str, list[Record]]:
        """All the samples, by the name of their root table."""
        found: dict[str, list[Record]] = {}
        for table in (table for table in self.tables if self.weights[table.name] < math.inf):
            if table.name not in self.filled:
                found[table.name] = [self._record(table, 0, full=True)]
            for field in table.fields:
                while isinstance(field.type, Named) and self.untried.get(field.type.name):
                    record = self._record(table, 0, full=False)
                    record[field.name] = self._next_member(self.declarations[field.type.name], 0)
                    found.setdefault(table.name, []).append(record)
        return found

    def _lighten(self) -> bool:
        before = dict(self.weights)
        self._usable.clear()
        for table in reversed(self.tables):
            weight = 1 + sum(self._weight(held_type(field)) for field in table.fields if field.required)
            self.weights[table.name] = weight if weight <= _MOST_REQUIRED else math.inf
        return self.weights != before

    def _weight(self, type_: Type | None) -> float:
        declaration = self.declarations[type_.name] if isinstance(type_, Named) else None
        if isinstance(declaration, Union):
            members = self._members(declaration)
            return self._weight(members[0].type) if members else math.inf
        return self.weights[declaration.name] if isinstance(declaration, Table) else 0

    def _members(self, union: Union) -> list[Member]:
        """Those that a buffer can hold, lightest first. Two that share a tag cannot be told apart."""
        if union.name not in self._usable:
            uses = Counter(member.value for member in union.members)
            distinct = (member for member in union.members if member.value and uses[member.value] == 1)
            finite = (member for member in distinct if self._weight(member.type) < math.inf)
            self._usable[union.name] = sorted(finite, key=lambda member: self._weight(member.type))
        return self._usable[union.name]

    def _next_member(self, union: Declaration, depth: int) -> Tagged:
        assert isinstance(union, Union)
        if union.name not in self.untried:
            self.untried[union.name] = deque(self._members(union))
        untried = self.untried[union.name]
        return self._tagged(untried.popleft() if untried else self._members(union)[0], depth)

    def _record(self, table: Table, depth: int, *, full: bool) -> Record:
        """A value of a table: with every field if `full`, or else the required ones and empty vectors."""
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
                record[field.name] = (
                    self._vector(type_.element, depth) if full else _Members() if _is_union(field) else []
                )
            elif full and isinstance(type_, Named) and type_.kind == "union":
                record[field.name] = self._next_member(self.declarations[type_.name], depth)
            else:
                record[field.name] = self._value(type_, depth if full else _DEPTH, field.default)
        return record

    def _vector(self, element: Type, depth: int) -> list[Any]:
        declaration = self.declarations[element.name] if isinstance(element, Named) else None
        if isinstance(declaration, Enum | Union):
            count = 2 if declaration.name in self.listed else None
            self.listed.add(declaration.name)
            if isinstance(declaration, Union):
                return _Members(self._tagged(member, depth) for member in self._members(declaration)[:count])
            return [member.value for member in declaration.members[:count]]
        if self._weight(element) == math.inf:
            return []
        pair = [self._value(element, depth), self._value(element, depth)]
        # flatc's sort is not stable, so equal keys have no one right order.
        keys = [f.name for f in declaration.fields if f.key] if declaration else []
        return pair[:1] if any(pair[0][key] == pair[1][key] for key in keys) else pair

    def _tagged(self, member: Member, depth: int) -> Tagged:
        assert member.type is not None
        return Tagged(member.value, member.type, self._value(member.type, depth))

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
                index = next(self.counter) % len(members)
                return members[index if members[index].value != default else index - 1].value
            case Union() as union:
                return self._tagged(self._members(union)[0], depth)
        # Counting down, so that a vector of keyed values needs sorting.
        return f'{10**6 - next(self.counter)} "\N{EURO SIGN}"'

    def _number(self, scalar: Scalar) -> bool | int | float:
        """A number that differs from the last, and that a narrower type or the other sign would misread."""
        count = next(self.counter)
        if scalar.is_float:
            return -(count % 1000) - (0.25 if scalar is Scalar.FLOAT32 else 2**30 + 0.125)
        if not scalar.is_integer:
            return count % 2 == 0
        low, high = scalar.bounds
        return low + 100 - count % 100 if low else high - count % 100
