"""Questions about a schema's declarations that several checks ask."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from pyschema.model import (
    Declaration,
    Schema,
    referenced_by,
)


def kind_of(declaration: Declaration) -> str:
    return type(declaration).__name__.lower()


def reached_from(
    names: Iterable[str], declarations: Mapping[str, Declaration], *, deprecated: bool = True
) -> list[str]:
    """Some declarations, and all that they lead to, nearest first."""
    found = list(dict.fromkeys(names))
    seen = set(found)
    for name in found:
        for inner in referenced_by(declarations[name], deprecated=deprecated):
            if inner not in seen:
                seen.add(inner)
                found.append(inner)
    return found


def name_endings(qualified: str) -> list[str]:
    """The ways to write a name, longest first: `a.b.C`, `b.C` and `C`."""
    parts = qualified.split(".")
    return [".".join(parts[start:]) for start in range(len(parts))]


def subject_scope(schemas: Iterable[Schema]) -> Callable[[str], bool]:
    """A test of whether a waiver's subject is a declaration of these schemas, or a part of one."""
    names = {ending for schema in schemas for name in schema.declarations for ending in name_endings(name)}
    return lambda subject: subject in names or subject.rpartition(".")[0] in names


def likeness(a: Iterable[str], b: Iterable[str]) -> float:
    """The share of all their names that two things have in common."""
    a, b = set(a), set(b)
    return len(a & b) / (len(a | b) or 1)
