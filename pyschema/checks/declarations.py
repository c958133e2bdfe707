"""Small questions about a model that several checks ask."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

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


def mentions(schemas: Iterable[Schema], subject: str) -> bool:
    """Whether a waiver's subject is a declaration of some schemas, or a part of one."""
    ends = (f".{subject}", f".{subject.rpartition('.')[0]}")
    return any(f".{name}".endswith(ends) for schema in schemas for name in schema.declarations)


def likeness(a: Iterable[str], b: Iterable[str]) -> float:
    """The share of all their names that two things have in common."""
    a, b = set(a), set(b)
    return len(a & b) / (len(a | b) or 1)
