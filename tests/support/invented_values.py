"""Seeded values for any schema, as the JSON that flatc reads."""

import json
import random
import struct

from pyschema.model import Array, Enum, Named, Scalar, String, Struct, Table, Union, Vector

STRINGS = ["", "a", "abc", "four", "é€😀", 'quote " \\ \n\t', "nul\0inside", "x" * 70]
FLEXIBLE = [1, -7, 2.5, "text", True, [1, "two", [3]], {"a": 1, "b": {"c": [1.5]}}]
LONG = (150, 400)


def invent_value(schema, seed, *, long=False):
    """A value of the root table. With `long`, the root's vectors have hundreds of elements."""
    return _Inventor(schema, random.Random(seed)).table(schema.declarations[schema.root], 0, long)


def invent_texts(schema, seed, count):
    """The JSON of `count` values, of which the last has long vectors."""
    return [json.dumps(invent_value(schema, f"{seed}.{n}", long=n == count - 1)) for n in range(count)]


class _Inventor:
    def __init__(self, schema, rng):
        self.declarations, self.rng = schema.declarations, rng
        self.density = rng.choice([0.3, 0.7, 1])

    def declaration(self, type_):
        return self.declarations[type_.name] if isinstance(type_, Named) else None

    def table(self, table, depth, long=False):
        rng, value = self.rng, {}
        # Out of id order, flatc can give a union the tag of another field of the same type.
        for field in sorted(table.fields, key=lambda field: field.id):
            is_vector = isinstance(field.type, Vector)
            element = field.type.element if is_vector else field.type
            held = self.declaration(element)
            nests = field.nested or isinstance(held, Table | Union)
            density = self.density * 0.5**depth * (depth < 4) if nests else self.density
            if not (field.required or field.key or (long and is_vector) or rng.random() < density):
                continue
            count = rng.randint(*LONG) if long else rng.choice([0, 1, 2, 5] if depth < 2 else [0, 1, 2])
            below = depth + 1 + long
            if field.deprecated and isinstance(field.default, int | float):
                value[field.name] = type(field.default)(not field.default)  # flatc would drop a default.
            elif field.flexbuffer:
                value[field.name] = rng.choice(FLEXIBLE)
            elif field.nested:
                value[field.name] = self.table(self.declarations[field.nested], below)
            elif isinstance(held, Union):
                members = rng.choices(held.members, k=count if is_vector else 1)
                tags = [member.name for member in members]
                values = [self.value(member.type, below) for member in members]
                value[f"{field.name}_type"], value[field.name] = (
                    (tags, values) if is_vector else (tags[0], values[0])
                )
            elif is_vector:
                value[field.name] = self.vector(element, count, below)
            else:
                value[field.name] = self.value(element, below)
        return value

    def vector(self, element, count, depth):
        """Keys are distinct, because flatc's sort is not stable."""
        values = [self.value(element, depth) for _ in range(count)]
        keys = [field for field in getattr(self.declaration(element), "fields", ()) if field.key]
        if not keys:
            return values
        if isinstance(keys[0].type, String):
            for value in values:
                value[keys[0].name] += str(self.rng.randrange(1000))
        return list({repr(value[keys[0].name]): value for value in values}.values())

    def value(self, type_, depth):
        rng, held = self.rng, self.declaration(type_)
        if isinstance(type_, Array):
            return [self.value(type_.element, depth) for _ in range(type_.length)]
        if isinstance(held, Table):
            return self.table(held, depth)
        if isinstance(held, Struct):
            return {field.name: self.value(field.type, depth) for field in held.fields}
        if isinstance(held, Enum):
            if rng.random() < 0.15:
                return self.scalar(held.underlying)
            return " ".join({m.name: 0 for m in rng.choices(held.members, k=1 + held.bit_flags)})
        return rng.choice(STRINGS) if isinstance(type_, String) else self.scalar(type_)

    def scalar(self, scalar):
        rng = self.rng
        if scalar is Scalar.BOOL:
            return rng.random() < 0.5
        if scalar.is_integer:
            return rng.choice(
                [0, 1, *scalar.bounds, rng.randint(*scalar.bounds), rng.randint(*scalar.bounds)]
            )
        (any_bits,) = struct.unpack(scalar.code, rng.randbytes(scalar.size))
        number = rng.choice([0.0, 1.5, 0.1, 3.1e-8, any_bits, any_bits, "inf", "-inf", "nan"])
        return number if number == number else "nan"
