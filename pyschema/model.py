"""One resolved, immutable description of a schema.

.fbs text, flatc's binary schemas and mirror classes all turn into it. Declarations refer to each other by
qualified name (`MyGame.Monster`). Comments and positions take no part in equality or `repr`.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias, assert_never

from pyschema.errors import Position


class Scalar(enum.Enum):
    """A number or bool type. The value is its name in a schema, and in numpy."""

    code: str
    """Its format character in the `struct` module."""
    size: int
    is_float: bool
    is_integer: bool
    bounds: tuple[int, int]
    """The lowest and highest value of an integer type."""

    def __new__(cls, name: str, code: str = "", size: int = 0) -> Scalar:
        member = object.__new__(cls)
        member._value_, member.code, member.size = name, code, size
        member.is_float, member.is_integer = code in "fd", code not in "?fd"
        count = 1 << 8 * size
        member.bounds = (-count // 2, count // 2 - 1) if code.islower() else (0, count - 1)
        return member

    BOOL = "bool", "?", 1
    INT8 = "int8", "b", 1
    UINT8 = "uint8", "B", 1
    INT16 = "int16", "h", 2
    UINT16 = "uint16", "H", 2
    INT32 = "int32", "i", 4
    UINT32 = "uint32", "I", 4
    INT64 = "int64", "q", 8
    UINT64 = "uint64", "Q", 8
    FLOAT32 = "float32", "f", 4
    FLOAT64 = "float64", "d", 8

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True, slots=True)
class String:
    def __str__(self) -> str:
        return "string"


@dataclass(frozen=True, slots=True)
class Named:
    """A reference to a declaration."""

    kind: Literal["enum", "union", "struct", "table"]
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Vector:
    element: Scalar | String | Named

    def __str__(self) -> str:
        return f"[{self.element}]"


@dataclass(frozen=True, slots=True)
class Array:
    """A fixed number of values, inline in a struct."""

    element: Scalar | Named
    length: int

    def __str__(self) -> str:
        return f"[{self.element}:{self.length}]"


Type: TypeAlias = Scalar | String | Named | Vector | Array
Default: TypeAlias = bool | int | float | str | tuple[()] | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Element:
    """What every named part of a schema has."""

    name: str
    """The name is qualified for a declaration, and bare for a field or member."""
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The attributes that have no field of their own in this model. A missing value is "0"."""
    doc: str = field(default="", compare=False, repr=False)
    """Its comment, without the slashes."""
    position: Position | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Field(Element):
    """A field of a table or struct. A union's hidden `_type` field is not listed."""

    type: Type
    id: int
    """The vtable slot, or the index in a struct. A union's tag is in slot `id - 1`."""
    default: Default = None
    """What an absent field of a table reads as.

    A scalar or enum has a bool, int or float according to its type, or None if it is optional (`= null`).
    A float32 default is the double nearest to the text. A string may have a str and a vector `()`.
    Everything else, and every field of a struct, has None.
    """
    offset: int = 0
    """How many bytes from the start of its struct the field lies. It is 0 in a table."""
    required: bool = False
    """Whether a buffer must store the field. A string that is a key is required too."""
    deprecated: bool = False
    key: bool = False
    force_align: int | None = None
    """The alignment of a vector's elements. On other fields it has no effect, and stays in `attributes`."""
    offset64: bool = False
    """Whether the field's offset has 64 bits, as that of every vector64 has."""
    vector64: bool = False
    nested: str | None = None
    """The qualified name of a nested_flatbuffer's root."""
    flexbuffer: bool = False
    hash: str | None = None


FIELD_ATTRIBUTES = frozenset(
    ["id", "required", "deprecated", "key", "offset64", "vector64", "nested_flatbuffer", "flexbuffer", "hash"]
)
"""The attributes that `Field` holds in fields of its own, besides a vector's force_align."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Table(Element):
    fields: tuple[Field, ...]
    """The fields are in the order of their declaration, where the source has one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Struct(Element):
    fields: tuple[Field, ...]
    size: int
    alignment: int
    force_align: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Member(Element):
    """A value of an enum, or a member of a union."""

    value: int
    """The number on the wire: a mask for bit_flags, the tag in a union."""
    type: String | Named | None = None
    """What a union member holds."""
    is_numbered: bool = field(default=True, compare=False, repr=False)
    """Whether the schema states the number, and does not leave it to the member's place in the list."""

    @property
    def is_alias(self) -> bool:
        """Whether a member of a union has another name than the type that it holds."""
        return self.type is not None and not f"_{self.type}".replace(".", "_").endswith(f"_{self.name}")


@dataclass(frozen=True, slots=True, kw_only=True)
class Enum(Element):
    underlying: Scalar
    members: tuple[Member, ...]
    bit_flags: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Union(Element):
    underlying: Scalar = Scalar.UINT8
    members: tuple[Member, ...]
    """The members do not include the implied NONE."""
    states_underlying: bool = field(default=False, compare=False, repr=False)


Declaration: TypeAlias = Table | Struct | Enum | Union


@dataclass(frozen=True, slots=True, kw_only=True)
class Method(Element):
    """One call of a service. Its request and response are the qualified names of tables."""

    request: str
    response: str

    @property
    def streaming(self) -> str:
        return self.attributes.get("streaming", "none")


@dataclass(frozen=True, slots=True, kw_only=True)
class Service(Element):
    methods: tuple[Method, ...]


class Include(NamedTuple):
    """The name that an include statement gives, and where it stands."""

    name: str
    position: Position


@dataclass(frozen=True, slots=True, kw_only=True)
class File:
    """One .fbs file, with the root, identifier and extension that it states itself."""

    path: str
    """The path is spelled as in the positions of the file's declarations."""
    includes: Mapping[str, Include] = field(default_factory=dict)
    """Its include statements, by the paths of the files that they lead to."""
    needs: frozenset[str] = frozenset()
    """The paths of the files whose types and attributes it uses."""
    declarations: tuple[str, ...] = ()
    services: tuple[Service, ...] = ()
    root: str | None = None
    root_position: Position | None = field(default=None, compare=False)
    identifier: str | None = None
    extension: str | None = None
    doc: str = ""
    """The comment that opens the file, unless it belongs to a declaration."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Schema:
    """An entry file and all that it includes. The root, identifier and extension are the entry's."""

    declarations: Mapping[str, Declaration]
    """All types by their qualified names, in the order of their declaration."""
    root: str | None = None
    identifier: str | None = None
    extension: str | None = None
    files: tuple[File, ...] = field(default=(), compare=False)
    """The files, with the entry last. There are none unless the schema was read by our front end."""
    is_binary: bool = field(default=False, compare=False)
    """Whether it was read from a .bfbs, which is then its only file."""


def short_name(qualified: str) -> str:
    return qualified.rpartition(".")[2]


def namespace_of(qualified: str) -> str:
    return qualified.rpartition(".")[0]


def name_endings(qualified: str) -> list[str]:
    """List the ways to write a name, longest first: `a.b.C`, `b.C` and `C`."""
    parts = qualified.split(".")
    return [".".join(parts[start:]) for start in range(len(parts))]


def kind_of(declaration: Declaration) -> str:
    return type(declaration).__name__.lower()


def parts_of(declaration: Declaration) -> Sequence[Field | Member]:
    return declaration.fields if isinstance(declaration, Table | Struct) else declaration.members


def element_of(type_: Type) -> Scalar | String | Named:
    return type_.element if isinstance(type_, Vector | Array) else type_


def is_union(type_: Type | None) -> bool:
    """Say whether a field of this type has a hidden field for its tag or tags."""
    return type_ is not None and isinstance(element := element_of(type_), Named) and element.kind == "union"


def referenced_by(declaration: Declaration, *, deprecated: bool = True) -> Iterator[str]:
    """Yield the declarations that this one names, with or without those in its deprecated fields."""
    for part in parts_of(declaration):
        if isinstance(part, Field) and part.deprecated and not deprecated:
            continue
        if isinstance(part, Field) and part.nested:
            yield part.nested
        elif part.type and isinstance(element := element_of(part.type), Named):
            yield element.name


_SPELLED_FACTS: Mapping[type, Sequence[str]] = {
    Field: sorted(FIELD_ATTRIBUTES - {"id", "nested_flatbuffer"} | {"nested", "force_align"}),
    Struct: ["force_align"],
    Enum: ["bit_flags"],
}


def spelled_attributes(element: Element) -> dict[str, str]:
    """Give the attributes of an element as a schema spells them, built-in ones too, but without `id`."""
    spelled = dict(element.attributes)
    for name in _SPELLED_FACTS.get(type(element), ()):
        if fact := getattr(element, name):
            spelled["nested_flatbuffer" if name == "nested" else name] = "0" if fact is True else str(fact)
    if isinstance(element, Field) and element.vector64:
        spelled.pop("offset64", None)
    return spelled


def inline_size(type_: Type, declarations: Mapping[str, Declaration]) -> tuple[int, int]:
    """Give the size and alignment of a scalar, enum, struct or array."""
    match declarations[type_.name] if isinstance(type_, Named) else type_:
        case (Scalar() as scalar) | Enum(underlying=scalar):
            return scalar.size, scalar.size
        case Struct(size=size, alignment=alignment):
            return size, alignment
        case Array(element, length):
            size, alignment = inline_size(element, declarations)
            return size * length, alignment
        case String() | Vector() | Table() | Union():
            raise TypeError(f"{type_} is not stored inline")
        case other:
            assert_never(other)


def lay_out_struct(parts: Iterable[tuple[int, int]], force_align: int | None) -> tuple[list[int], int, int]:
    """Give the fields' offsets and a struct's size and alignment, from each field's size and alignment."""
    offsets = []
    end, largest = 0, force_align or 1
    for size, alignment in parts:
        end += -end % alignment
        offsets.append(end)
        end += size
        largest = max(largest, alignment)
    return offsets, end + -end % largest, largest
