"""The classes and aliases that stand for each .fbs file, and their Python names."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import TypeAlias, assert_never

from pyschema import model
from pyschema.emit.python_names import claim, member_names, reserved_in_module


@dataclass(eq=False)
class Source:
    """One .fbs file, however many entries reach it. As for flatc, equal copies are one file."""

    file: model.File
    schema: model.Schema
    """The first entry that reaches it."""
    homes: Mapping[str, Source]
    """Where each of that entry's declarations is."""
    paths: set[PurePath] = field(default_factory=set)
    module: str = ""
    shared_module: str = ""
    """The private module that defines its classes, if it and other files need each other."""
    imported_from: str = ""
    """The full name of a module of another package that has its classes. Then it has no `module`."""
    roots: dict[str, model.File] = field(default_factory=dict)
    """For each of its tables that is a root, the file whose statement counts."""
    types: dict[str, TypeSymbol] = field(default_factory=dict)
    """The symbols of its own declarations, by qualified name."""

    @property
    def name(self) -> str:
        return os.path.basename(self.file.path)

    @property
    def declarations(self) -> list[model.Declaration]:
        return [self.schema.declarations[name] for name in self.file.declarations]

    def find(self, name: str) -> TypeSymbol:
        """Find the symbol that a qualified name stands for in this file."""
        return self.homes[name].types[name]

    def held_by(self, member: model.Member) -> TypeSymbol | None:
        """Find the table or struct that a member of a union holds. One that holds a string gives None."""
        return self.find(member.type.name) if isinstance(member.type, model.Named) else None


@dataclass(eq=False)
class Symbol:
    """A name that is defined at the top of a mirror."""

    source: Source
    name: str
    """Its name in the module that defines it."""
    public: str = field(default="", init=False)
    """Its name in the module of its .fbs file. That may differ if a private module defines it."""


@dataclass(eq=False)
class RecordSymbol(Symbol):
    declaration: model.Table | model.Struct


@dataclass(eq=False)
class EnumSymbol(Symbol):
    declaration: model.Enum

    @cached_property
    def members(self) -> dict[int, str]:
        """Map numbers to Python names, except those with a leading underscore, which mypy ignores."""
        pairs = list(zip(self.declaration.members, member_names(self.declaration, self.name), strict=True))
        return {member.value: name for member, name in reversed(pairs) if not name.startswith("_")}


@dataclass(eq=False)
class UnionSymbol(Symbol):
    declaration: model.Union
    tags: Symbol
    tag_classes: dict[str, TagClass] = field(default_factory=dict)
    """A class for each member that cannot be told by the type that it holds, by the member's name."""


TypeSymbol: TypeAlias = RecordSymbol | EnumSymbol | UnionSymbol


@dataclass(eq=False)
class TagClass(Symbol):
    """A subclass that stands for one tag of a union."""

    member: model.Member


def symbols_of(sources: Sequence[Source]) -> list[Symbol]:
    """Make and name all that one module defines for its sources: types first, in the schema's order."""
    types = [_type_symbol(source, declaration) for source in sources for declaration in source.declarations]
    unions = [symbol for symbol in types if isinstance(symbol, UnionSymbol)]
    tag_classes, main = _tag_classes(unions), main_namespace(sources)
    ranked = sorted(types, key=lambda symbol: model.namespace_of(symbol.declaration.name) != main)
    taken: set[str] = set()
    for symbol, name in claim_symbols({symbol: symbol.name for symbol in (*ranked, *tag_classes)}, taken):
        symbol.name = name
    for symbol, name in claim_symbols({union.tags: f"{union.name}Tag" for union in unions}, taken):
        symbol.name = name
    symbols = [*types, *tag_classes, *(union.tags for union in unions)]
    for source in sources:
        own = [symbol for symbol in symbols if symbol.source is source]
        for symbol, alone in zip(own, own if len(sources) == 1 else symbols_of([source]), strict=True):
            symbol.public = alone.name
    return symbols


def claim_symbols(wishes: Mapping[Symbol, str], taken: set[str]) -> Iterable[tuple[Symbol, str]]:
    """Choose the names in one module. A type whose name is taken is spelled with its namespace."""
    seen = set(taken)
    names = []
    for symbol, name in wishes.items():
        if name in seen and isinstance(symbol, TypeSymbol):
            name = symbol.declaration.name.replace(".", "_")
        seen.add(name)
        names.append(name)
    return zip(wishes, claim(names, reserved_in_module, taken), strict=True)


def _type_symbol(source: Source, declaration: model.Declaration) -> TypeSymbol:
    name = model.short_name(declaration.name)
    match declaration:
        case model.Table() | model.Struct():
            return RecordSymbol(source, name, declaration)
        case model.Enum():
            return EnumSymbol(source, name, declaration)
        case model.Union():
            return UnionSymbol(source, name, declaration, Symbol(source, ""))
        case _:
            assert_never(declaration)


def main_namespace(sources: Sequence[Source]) -> str:
    """Find the root's namespace, or else the commonest. Its types keep their short names in a clash."""
    names = [name for source in sources for name in source.file.declarations]
    roots = [source.file.root for source in sources if source.file.root in names]
    counts = Counter(model.namespace_of(name) for name in roots or names if name)
    return max(counts, key=counts.__getitem__, default="")


def _tag_classes(unions: Sequence[UnionSymbol]) -> list[TagClass]:
    """Give a class to each member that needs one. Unions of one file share it if name and type agree."""
    made: dict[object, TagClass] = {}
    for union in unions:
        tag_count = Counter(member.type for member in union.declaration.members)
        kept = set()
        for member in union.declaration.members:
            held = member.type
            is_plain = tag_count[held] == 1 or not member.is_alias
            if isinstance(held, model.Named) and held not in kept and is_plain:
                kept.add(held)
            else:
                fresh = TagClass(union.source, member.name, member)
                union.tag_classes[member.name] = made.setdefault((union.source, member.name, held), fresh)
    return list(made.values())
