"""The rules for every kind of declaration share this context and these helpers."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypeAlias

from pyschema import model
from pyschema.errors import Position
from pyschema.idl.faults import Faults
from pyschema.idl.syntax import Declaration, Item, TypeUse, Word
from pyschema.support.literals import parse_integer

_Placed: TypeAlias = Word | TypeUse | Item | Declaration | model.Member


class Context:
    """The declarations built so far."""

    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self.declarations: dict[str, model.Declaration] = {}
        self.struct_depths: dict[str, int] = {}
        self.enum_values: dict[str, dict[str, int]] = {}
        """For each enum and union, the value of each name."""
        self.enum_numbers: dict[str, set[int]] = {}

    def add(self, declaration: model.Declaration) -> None:
        name = declaration.name
        if self.declarations.setdefault(name, declaration) is not declaration:
            return
        if isinstance(declaration, model.Enum | model.Union):
            values = self.enum_values[name] = {member.name: member.value for member in declaration.members}
            if isinstance(declaration, model.Union):
                values["NONE"] = 0
            self.enum_numbers[name] = set(values.values())

    def fault(self, at: _Placed, message: str) -> None:
        self.faults.add(at.position or Position(""), message)

    def enum_of(self, type_: model.Type) -> model.Enum | None:
        found = self.declarations.get(type_.name) if isinstance(type_, model.Named) else None
        return found if isinstance(found, model.Enum) else None

    def scalar_of(self, type_: model.Type) -> model.Scalar | None:
        """Say how a number, bool or enum is stored. Other types give None."""
        if enum := self.enum_of(type_):
            return enum.underlying
        return type_ if isinstance(type_, model.Scalar) else None


def element_facts(part: Declaration | Item, modelled: Collection[str] = ()) -> dict[str, Any]:
    """Give the keywords that every `model.Element` takes. Attributes that are `modelled` are left out."""
    attributes = {name: word.text for name, word in part.attributes.items() if name not in modelled}
    return {"name": part.name, "attributes": attributes, "doc": part.doc, "position": part.position}


def alignment(attribute: Word, lowest: int, highest: int, context: Context) -> int | None:
    """Read a force_align attribute, or give None after reporting that it is not allowed."""
    try:
        value = parse_integer(attribute.text, model.Scalar.INT32)
    except ValueError:
        value = 0
    if lowest <= value <= highest and value.bit_count() == 1:
        return value
    context.fault(attribute, f"force_align must be a power of two from {lowest} to {highest}")
    return None
