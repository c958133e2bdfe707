"""Which hand-written class and attribute stands for which part of a schema, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class PythonClass(NamedTuple):
    path: Path
    """The file that defines it."""
    qualname: str


@dataclass
class Pairing:
    """Types go by their qualified names in the schema. What was not found has no entry."""

    classes: dict[str, dict[PythonClass, dict[str, str]]] = field(default_factory=dict)
    """The classes for each table, struct and enum, each with its attribute for every field or member.

    A type may have several classes, such as one for each alias in a union. Its own comes first.
    """
    union_members: dict[str, dict[str, PythonClass]] = field(default_factory=dict)
    """The class of each member of each union. A member that is a plain `str` has none."""
    tag_attributes: dict[tuple[PythonClass, str], str] = field(default_factory=dict)
    """The attribute in which a class keeps the tag of a union field, by that class and the field's name."""
