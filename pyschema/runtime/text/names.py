"""Names in JSON: of enum members, of other types of the schema, and those that are hashed."""

from __future__ import annotations

import sys
from typing import Any

from pyschema.literals import quote
from pyschema.runtime.classes import classes_of, declared_class
from pyschema.runtime.plan import EnumPlan, FieldPlan, RecordPlan, UnionPlan, per_plan, plan_of
from pyschema.wording import suggestion

NO_MEMBER = "NONE"
TAG_SUFFIX = "_type"
UNKNOWN_KEY = "$unknown"
"""Marks an object that lacks something from a newer schema. flatc refuses it too, as it should."""

_FNV = {4: (0x811C9DC5, 0x01000193), 8: (0xCBF29CE484222645, 0x100000001B3)}
"""By width, the basis and the prime. FlatBuffers' 64-bit basis is not the standard one."""


@per_plan
def numbers_by_name(plan: EnumPlan | UnionPlan) -> dict[str, int]:
    implied = {NO_MEMBER: 0} if isinstance(plan, UnionPlan) else {}
    return implied | {member.name: member.value for member in plan.declaration.members}


class Spellings(dict[int, Any]):
    """How each number of an enum is written: its name, the names of its flags, or else itself."""

    def __init__(self, plan: EnumPlan) -> None:
        super().__init__((member.value, member.name) for member in reversed(plan.declaration.members))
        self.flags = sorted(self) if plan.declaration.bit_flags else []

    def __missing__(self, number: int) -> str | int:
        flags = [flag for flag in self.flags if number & flag]
        return " ".join(self[flag] for flag in flags) if flags and sum(flags) == number else int(number)


spellings = per_plan(Spellings)


def member_number(plan: EnumPlan | UnionPlan, name: str) -> int:
    numbers = numbers_by_name(plan)
    if name not in numbers:
        raise ValueError(f"{plan.declaration.name} has no member {quote(name)}; {suggestion(name, numbers)}")
    return numbers[name]


def qualified_number(owner: RecordPlan, word: str) -> int:
    """The number of `Color.Red`, which a plain integer field takes."""
    enum_name, _, name = word.rpartition(".")
    plan = find_type(owner, enum_name)
    if not isinstance(plan, EnumPlan | UnionPlan):
        raise ValueError(f"expected an integer, found {quote(word)}")
    return member_number(plan, name)


def find_type(owner: RecordPlan, name: str) -> Any:
    """The plan of the type that `name` means in `owner`'s namespace or, failing that, in just one other."""
    types, namespace = _types_near(owner), owner.declaration.name
    while namespace:
        namespace = namespace.rpartition(".")[0]
        if found := types.get(f"{namespace}.{name}".lstrip(".")):
            return plan_of(found)
    others = [cls for full, cls in types.items() if full.endswith(f".{name}")]
    return plan_of(others[0]) if len(others) == 1 else None


@per_plan
def _types_near(plan: RecordPlan) -> dict[str, type]:
    """The types of a class's own mirror module, and then of the imported ones in its package."""
    scope = declared_class(plan.cls).__scope__
    mirrors = [
        module
        for name, module in sys.modules.copy().items()
        if name.rpartition(".")[0] == scope["__name__"].rpartition(".")[0]
        and "__mirror__" in getattr(module, "__dict__", ())
    ]
    return classes_of(mirrors) | classes_of(module for module in mirrors if vars(module) is scope)


def takes_hash(field: FieldPlan) -> bool:
    return field.field.hash is not None and field.scalar.size in _FNV


def hashed(field: FieldPlan, text: str) -> int:
    size = field.scalar.size
    (number, prime), mask = _FNV[size], (1 << 8 * size) - 1
    mixes_first = str(field.field.hash).startswith("fnv1a")
    for byte in text.encode().partition(b"\0")[0]:
        number = ((number ^ byte) * prime if mixes_first else number * prime ^ byte) & mask
    return number - mask - 1 if number > field.scalar.bounds[1] else number
