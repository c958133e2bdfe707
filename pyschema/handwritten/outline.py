"""An outline holds what pairing needs to know of a hand-written class, from source or as it runs."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

from pyschema.errors import Position
from pyschema.model import Scalar

LIBRARIES = sys.stdlib_module_names | {
    *("attr", "attrs", "dataclasses_json", "mashumaro", "msgspec", "numpy", "pydantic", "typing_extensions"),
}
"""What these define is known by its name alone."""

UNSETTLED = object()
"""A value that only running the code would tell."""


class PyField(NamedTuple):
    name: str
    shape: Shape
    annotation: object
    owner: PyClass
    position: Position
    default: object = MISSING
    source: object = None
    """The default as the source writes it."""
    key: object = None
    """The `field_name` that the source gives to dataclasses-json, if any."""


class PyMember(NamedTuple):
    name: str
    value: object
    position: Position


class PyClass:
    """A class of the user's. Classes refer to each other, so readers work out the parts at first use."""

    name: str
    home: str
    """The last part of the name of the module or class that holds it."""
    position: Position
    ancestry: Sequence[PyClass]
    """The class itself, and then the user's classes among its bases, in Python's order."""
    library_bases: Collection[str]
    is_dataclass: bool
    fields: Mapping[str, PyField]
    members: Mapping[str, PyMember]
    unread_bases: Sequence[Unknown] = ()

    @property
    def is_enum(self) -> bool:
        return any(name in self.library_bases for name in ("Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"))


class PyModule(Protocol):
    def classes(self) -> Iterable[PyClass]:
        """Return the classes that the module holds, and those inside them."""

    def shape_named(self, name: str) -> Shape | None:
        """Return what a name stands for as an annotation, or None if the module has no such name."""


class Unknown(NamedTuple):
    """A name whose meaning could not be read."""

    name: str
    why: str
    is_fault: bool = False
    """Whether the mirror is at fault, as opposed to being beyond the reader."""


class Plain(NamedTuple):
    """`int`, `float`, `bool`, `str`, `Any`, or the name of something else in a library."""

    name: str
    width: Scalar | None = None


class Many(NamedTuple):
    name: str
    """The container's own name: `list`, `tuple`, `bytes`, `bytearray`, `array` or `ndarray`."""
    element: Shape
    places: tuple[Shape, ...] = ()
    """Each element of a tuple of fixed length."""


@dataclass(frozen=True)
class Shape:
    """The alternatives that an annotation allows, with nested unions flattened."""

    options: tuple[Option, ...] = ()
    optional: bool = False
    alias: str = field(default="", compare=False)
    """The name of the alias that lists the options, if one does."""
    position: Position | None = field(default=None, compare=False)

    @property
    def classes(self) -> list[PyClass]:
        return [option for option in self.options if isinstance(option, PyClass)]

    @property
    def is_any(self) -> bool:
        return ANY.options[0] in self.options

    @property
    def element(self) -> Shape:
        """What a sequence's annotation says of its elements. Any other annotation is its own answer."""
        return next((option.element for option in self.options if isinstance(option, Many)), self)


Option: TypeAlias = Plain | Many | PyClass | Unknown

STR = Plain("str")
ANY = Shape((Plain("Any"),), optional=True)
