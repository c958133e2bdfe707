"""A schema file as it is written. `name_binding` fills in what each use of a type refers to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pyschema.errors import Position
from pyschema.model import Include, Named, Scalar, String


class Word(NamedTuple):
    """A name, a number, or the content of a string. An attribute's value has the position of its name."""

    text: str
    position: Position
    kind: str = "name"
    """The kind of its token, "list" for `[]`, or "call" for the number that a function gave."""


@dataclass(slots=True)
class TypeUse:
    name: str
    position: Position
    brackets: int = 0
    length: Word | None = None
    target: Scalar | String | Named | None = None
    """The type that the name refers to, or None if it is unknown."""
    early: bool = False
    """Whether the target is declared after this use."""


@dataclass(slots=True)
class Item:
    """A field, a member of an enum or union, or a method of a service."""

    name: str
    position: Position
    doc: str
    attributes: dict[str, Word]
    type: TypeUse | None = None
    value: Word | None = None
    inner: TypeUse | None = None
    """The root of a field's nested_flatbuffer, or the request of a method."""


@dataclass(slots=True)
class Declaration:
    kind: Literal["table", "struct", "enum", "union", "rpc_service"]
    name: str
    """The bare name at first, and the qualified one once names are bound."""
    position: Position
    doc: str
    attributes: dict[str, Word]
    items: list[Item]
    underlying: TypeUse | None = None
    partial: bool = False
    """Whether `items` lacks one that had a syntax error."""


class Directive(NamedTuple):
    """A statement without a body, such as `namespace` or `root_type`."""

    keyword: str
    argument: Word


@dataclass(slots=True)
class File:
    path: str
    doc: str
    statements: list[Declaration | Directive]
    includes: dict[str, Include] = field(default_factory=dict)
    roots: list[TypeUse] = field(default_factory=list)
    needs: set[str] = field(default_factory=set)
