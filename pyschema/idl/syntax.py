"""A schema file as it is written. `name_binding` fills in what each use of a type refers to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from pyschema.errors import Position
from pyschema.model import Scalar, String


class Word(NamedTuple):
    """A name, a number, or the content of a string."""

    text: str
    position: Position


@dataclass(slots=True)
class TypeUse:
    name: str
    position: Position
    brackets: int = 0
    length: Word | None = None
    target: Scalar | String | Declaration | None = None
    """None if the name is unknown."""
    early: bool = False
    """The target is declared further on."""


@dataclass(slots=True)
class Value:
    kind: Literal["number", "word", "string", "list"]
    text: str
    position: Position
    calls: list[str] = field(default_factory=list)
    """The functions applied to it, innermost first."""


class Attribute(NamedTuple):
    text: str
    position: Position


@dataclass(slots=True)
class Item:
    """A field, a member of an enum or union, or a method of a service."""

    name: str
    position: Position
    doc: str
    attributes: dict[str, Attribute]
    type: TypeUse | None = None
    value: Value | None = None
    inner: TypeUse | None = None
    """The root of a field's nested_flatbuffer, or the request of a method."""


@dataclass(slots=True)
class Declaration:
    kind: Literal["table", "struct", "enum", "union", "rpc_service"]
    name: str
    """Qualified, once names are bound."""
    position: Position
    doc: str
    attributes: dict[str, Attribute]
    items: list[Item]
    underlying: TypeUse | None = None
    partial: bool = False
    """An item that did not parse is left out."""


class Directive(NamedTuple):
    """A statement without a body, such as `namespace` or `root_type`."""

    keyword: str
    argument: Word


Statement: TypeAlias = Declaration | Directive


@dataclass(slots=True)
class File:
    path: str
    doc: str
    statements: list[Statement]
    includes: dict[str, Word] = field(default_factory=dict)
    """The name that it writes for each file that it includes, by that file's path."""
    roots: list[TypeUse] = field(default_factory=list)

    @property
    def declarations(self) -> list[Declaration]:
        """Those that the model has, which leaves out services."""
        return [s for s in self.statements if isinstance(s, Declaration) and s.kind != "rpc_service"]
