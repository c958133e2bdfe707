"""Questions about a schema's declarations that several checks ask."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from pyschema.model import Declaration, Schema, Table, name_endings, referenced_by


def reached_from(
    names: Iterable[str], declarations: Mapping[str, Declaration], *, deprecated: bool = True
) -> list[str]:
    """Some declarations, and all that they lead to, nearest first."""
    return _closure(names, lambda name: referenced_by(declarations[name], deprecated=deprecated))


def subject_scope(schemas: Iterable[Schema]) -> Callable[[str], bool]:
    """A test of whether a waiver's subject is a declaration of these schemas, or a part of one."""
    names = {ending for schema in schemas for name in schema.declarations for ending in name_endings(name)}
    return lambda subject: subject in names or subject.rpartition(".")[0] in names


def leading_to(names: Iterable[str], declarations: Mapping[str, Declaration]) -> set[str]:
    """Some declarations, and all from which they can be reached."""
    users: dict[str, list[str]] = {}
    for user, declaration in declarations.items():
        for name in referenced_by(declaration):
            users.setdefault(name, []).append(user)
    return set(_closure(names, lambda name: users.get(name, ())))


def _closure(names: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> list[str]:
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
    """The declarations with plain bytes in place of each nested_flatbuffer whose root `is_opaque`."""
    result = dict(declarations)
    for name, table in declarations.items():
        if isinstance(table, Table) and any(
            field.nested and is_opaque(field.nested) for field in table.fields
        ):
            fields = (
                replace(f, nested=None) if f.nested and is_opaque(f.nested) else f for f in table.fields
            )
            result[name] = replace(table, fields=tuple(fields))
    return result
