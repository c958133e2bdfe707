"""These functions answer the questions about a schema's declarations that several checks ask."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from pyschema.model import Declaration, Named, Scalar, Table, Type, referenced_by


def reached_from(
    names: Iterable[str], declarations: Mapping[str, Declaration], *, deprecated: bool = True
) -> list[str]:
    """List some declarations and all that they lead to, nearest first."""
    return closure(names, lambda name: referenced_by(declarations[name], deprecated=deprecated))


def leading_to(names: Iterable[str], declarations: Mapping[str, Declaration]) -> set[str]:
    """Return some declarations, and all from which they can be reached."""
    users: dict[str, list[str]] = {}
    for user, declaration in declarations.items():
        for name in referenced_by(declaration):
            users.setdefault(name, []).append(user)
    return set(closure(names, lambda name: users.get(name, ())))


def closure(names: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    """List some names, their neighbours, and theirs in turn."""
    found = list(dict.fromkeys(names))
    seen = set(found)
    for name in found:
        for neighbour in neighbours(name):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found


def without_nesting(
    declarations: Mapping[str, Declaration], is_opaque: Callable[[str], bool]
) -> dict[str, Declaration]:
    """Put plain bytes in place of each nested_flatbuffer whose root `is_opaque`."""
    result = dict(declarations)
    for name, table in declarations.items():
        if isinstance(table, Table):
            fields = (
                replace(field, nested=None) if field.nested and is_opaque(field.nested) else field
                for field in table.fields
            )
            result[name] = replace(table, fields=tuple(fields))
    return result


def is_inline(type_: Type) -> bool:
    """Tell whether a field or element of a type is stored in place, and not behind an offset."""
    return isinstance(type_, Scalar) or (isinstance(type_, Named) and type_.kind in ("enum", "struct"))
