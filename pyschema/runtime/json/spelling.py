"""JSON spells some numbers as names: members of enums and unions, and hashed strings."""

from __future__ import annotations

import sys
from functools import lru_cache

from pyschema.runtime.mirror.classes import classes_of
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Enumeration, Integer
from pyschema.runtime.plan.planner import plan_of
from pyschema.runtime.plan.records import Field, RecordPlan
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.support.literals import quote
from pyschema.support.wording import suggestion

_FNV = {4: (0x811C9DC5, 0x01000193), 8: (0xCBF29CE484222645, 0x100000001B3)}
"""These are the basis and the prime for each width. FlatBuffers' 64-bit basis is not the standard one."""


def spell_unlisted(kind: Enumeration, number: int) -> str | int:
    """Spell a number that is no single member as the names of its flags, or else as itself."""
    flags = [flag for flag in sorted(kind.names) if number & flag] if kind.declaration.bit_flags else []
    return " ".join(kind.names[flag] for flag in flags) if flags and sum(flags) == number else int(number)


def member_number(plan: Enumeration | UnionPlan, name: str) -> int:
    numbers = plan.numbers
    if name not in numbers:
        raise ValueError(f"{plan.declaration.name} has no member {quote(name)}; {suggestion(name, numbers)}")
    return numbers[name]


def qualified_number(field: Field, word: str) -> int:
    """Return the number of `Color.Red`, which a plain integer field takes."""
    enum_name, _, name = word.rpartition(".")
    plan = find_type(field, enum_name)
    if not isinstance(plan, Enumeration | UnionPlan):
        raise ValueError(f"expected an integer, found {quote(word)}")
    return member_number(plan, name)


def find_type(field: Field, name: str) -> Kind | None:
    """Find the type that `name` means in a field's namespace or, failing that, in just one other."""
    assert field.owner is not None
    types = field.owner.bound_types or _types_near(field.owner)
    namespace = field.owner.schema_name
    while namespace:
        namespace = namespace.rpartition(".")[0]
        if found := types.get(f"{namespace}.{name}".lstrip(".")):
            return _as_plan(found)
    others = [found for full, found in types.items() if full.endswith(f".{name}")]
    return _as_plan(others[0]) if len(others) == 1 else None


def _as_plan(found: Kind | type) -> Kind:
    return found if isinstance(found, Kind) else plan_of(found)


@lru_cache(maxsize=256)
def _types_near(plan: RecordPlan) -> dict[str, type]:
    """Return the types of a class's own mirror module, and then of the imported ones in its package.

    A mirror imports only the types that its fields hold, so nothing else leads to the rest of an include.
    """
    scope = getattr(plan.base, "__scope__", None)
    if scope is None:
        return {}
    mirrors = [
        module
        for name, module in sys.modules.copy().items()
        if name.rpartition(".")[0] == scope["__name__"].rpartition(".")[0]
        and "__mirror__" in getattr(module, "__dict__", ())
    ]
    return classes_of(mirrors) | classes_of(module for module in mirrors if vars(module) is scope)


def takes_hash(field: Field, kind: Integer) -> bool:
    return field.declaration.hash is not None and kind.size in _FNV


def hashed(field: Field, kind: Integer, text: str) -> int:
    (number, prime), mask = _FNV[kind.size], (1 << 8 * kind.size) - 1
    mixes_first = str(field.declaration.hash).startswith("fnv1a")
    for byte in text.encode().partition(b"\0")[0]:
        number = ((number ^ byte) * prime if mixes_first else number * prime ^ byte) & mask
    return number - mask - 1 if number > kind.high else number
