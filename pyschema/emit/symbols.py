"""The classes and aliases that a module defines, and their Python names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pyschema import model
from pyschema.emit.module_map import Source
from pyschema.emit.python_names import claim, member_names, reserved_in_module


@dataclass(eq=False)
class Symbol:
    """A name that is defined at the top of a mirror."""

    source: Source
    name: str
    """Its name in the module that defines it."""
    public: str = field(default="", init=False)
    """Its name in the module of its .fbs file. That may differ if a private module defines it."""


@dataclass(eq=False)
class TypeSymbol(Symbol):
    """The class of a declaration, or a union's alias."""

    declaration: model.Declaration


@dataclass(eq=False)
class EnumSymbol(TypeSymbol):
    declaration: model.Enum

    @cached_property
    def members(self) -> dict[int, str]:
        """Map numbers to Python names, except those with a leading underscore, which mypy ignores."""
        pairs = list(zip(self.declaration.members, member_names(self.declaration, self.name), strict=True))
        return {member.value: name for member, name in reversed(pairs) if not name.startswith("_")}


@dataclass(eq=False)
class UnionSymbol(TypeSymbol):
    declaration: model.Union
    tags: Symbol
    tag_classes: dict[str, TagClass] = field(default_factory=dict)
    """A class for each member that cannot be told by the type that it holds, by the member's name."""


@dataclass(eq=False)
class TagClass(Symbol):
    """A subclass that stands for one tag of a union."""

    member: model.Member


class Symbols:
    """All that one module defines for its sources."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        homes = sources[0].homes
        self.types = [
            _type_symbol(homes[name], declaration)
            for name, declaration in sources[0].schema.declarations.items()
            if homes[name] in sources
        ]
        self.namespace = _main_namespace(sources)
        unions = [symbol for symbol in self.types if isinstance(symbol, UnionSymbol)]
        tag_classes = _tag_classes(unions)
        taken: set[str] = set()
        main = self.namespace
        ranked = sorted(self.types, key=lambda symbol: model.namespace_of(symbol.declaration.name) != main)
        self._claim([*ranked, *tag_classes], taken)
        for union in unions:
            union.tags.name = f"{union.name}Tag"
        self._claim([union.tags for union in unions], taken)
        self.all: list[Symbol] = [*self.types, *tag_classes, *(union.tags for union in unions)]
        for source in sources:
            alone = self.all if len(sources) == 1 else Symbols([source]).all
            for symbol, twin in zip(self.of(source), alone, strict=True):
                symbol.public = twin.name

    def of(self, source: Source) -> list[Symbol]:
        return [symbol for symbol in self.all if symbol.source is source]

    def _claim(self, symbols: Sequence[Symbol], taken: set[str]) -> None:
        names = claim_symbols(((symbol, symbol.name) for symbol in symbols), taken)
        for symbol, name in zip(symbols, names, strict=True):
            symbol.name = name


def claim_symbols(wishes: Iterable[tuple[Symbol, str]], taken: set[str]) -> list[str]:
    """Choose the names in one module. A type whose name is taken is spelled with its namespace."""
    seen = set(taken)
    names = []
    for symbol, name in wishes:
        if name in seen and isinstance(symbol, TypeSymbol):
            name = symbol.declaration.name.replace(".", "_")
        seen.add(name)
        names.append(name)
    return claim(names, reserved_in_module, taken)


def _type_symbol(source: Source, declaration: model.Declaration) -> TypeSymbol:
    name = model.short_name(declaration.name)
    if isinstance(declaration, model.Union):
        return UnionSymbol(source, name, declaration, Symbol(source, ""))
    if isinstance(declaration, model.Enum):
        return EnumSymbol(source, name, declaration)
    return TypeSymbol(source, name, declaration)


def _main_namespace(sources: Sequence[Source]) -> str:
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
            is_alias = not f"_{held}".replace(".", "_").endswith(f"_{member.name}")
            if isinstance(held, model.Named) and held not in kept and (tag_count[held] == 1 or not is_alias):
                kept.add(held)
            else:
                fresh = TagClass(union.source, member.name, member)
                union.tag_classes[member.name] = made.setdefault((union.source, member.name, held), fresh)
    return list(made.values())
