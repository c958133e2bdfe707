"""Which Python name stands for which name in a schema."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from pyschema.checks.declarations import name_endings
from pyschema.checks.drift.handwritten.annotations import Many, Option
from pyschema.checks.drift.handwritten.class_source import PyField, PyMember, fields_of, is_enum, members_of
from pyschema.checks.drift.handwritten.scopes import Assigned, Scope, Unknown
from pyschema.checks.lookalikes import likeness
from pyschema.model import Declaration, Enum, Named, Schema, Union, parts_of, short_name
from pyschema.wording import folded

_Part = TypeVar("_Part", PyField, PyMember)


def bare(name: str) -> str:
    """A name without the underscores that mark it as private, or keep it from being a keyword."""
    return name.strip("_") or name


def part_names(subject: Declaration | Scope) -> set[str]:
    """The bare names of the fields of a declaration or a class, or the folded ones of an enum's members.

    Deprecated fields are left out.
    """
    if isinstance(subject, Enum):
        return {folded(member.name) for member in subject.members}
    if not isinstance(subject, Scope):
        return {bare(part.name) for part in parts_of(subject) if not getattr(part, "deprecated", False)}
    if is_enum(subject):
        return {folded(member.name) for member in members_of(subject)}
    return set(map(bare, fields_of(subject)))


def resemblance(declaration: Declaration, cls: Option) -> float:
    """The share of their fields or members that a declaration and a class have in common."""
    if not isinstance(cls, Scope) or isinstance(declaration, Union):
        return 0
    if isinstance(declaration, Enum) != is_enum(cls):
        return 0
    ours = part_names(declaration)
    return likeness(ours, part_names(cls) - ({"NONE"} - ours))


class Spellings:
    """The names that the modules of a mirror define, and those that a schema's types may have there."""

    def __init__(self, schema: Schema, modules: Sequence[Scope], renames: Mapping[str, str]) -> None:
        self.schema, self.modules, self.renames = schema, modules, renames
        self.classes = [cls for module in modules for cls in module.classes()]
        self.by_name: dict[str, list[Scope]] = {}
        for cls in self.classes:
            self.by_name.setdefault(bare(cls.name), []).append(cls)
        self.taken = {name for each in schema.declarations for name in self.of(each)}
        """Every class name that would stand for one of the schema's declarations."""
        self._uses = Counter(map(short_name, schema.declarations))

    def is_shared(self, declaration: Declaration) -> bool:
        """Whether another namespace has a type of the same name."""
        return self._uses[short_name(declaration.name)] > 1

    def renamed(self, qualified: str) -> str | None:
        return next((self.renames[key] for key in name_endings(qualified) if key in self.renames), None)

    def of(self, qualified: str) -> list[str]:
        """What the class for a declaration may be called: `Crate`, or `north_Crate` for `north.Crate`."""
        names = (self.renamed(qualified), *(each.replace(".", "_") for each in name_endings(qualified)))
        return [bare(name) for name in names if name]

    def candidates(self, names: Iterable[str]) -> Iterator[Scope | Assigned | Unknown]:
        """What the mirror defines or imports under any of some names."""
        for name in names:
            yield from self.by_name.get(name, ())
            for module in self.modules:
                found = module.member(name) if name in module.names or module.stars else None
                if isinstance(found, Scope | Assigned) or (isinstance(found, Unknown) and found.module):
                    yield found

    def take_part(
        self, parts: dict[str, _Part], declaration: Declaration, cls: Scope, name: str
    ) -> _Part | None:
        """Remove and return the field or enum member that stands for a schema's `name`."""
        stated = self.renames.get(f"{cls.name}.{name}") or self.renamed(f"{declaration.name}.{name}")
        return next((parts.pop(each) for each in (stated, name, f"{name}_") if each and each in parts), None)

    def take_members(self, spare: dict[str, PyMember], declaration: Enum, cls: Scope) -> dict[str, PyMember]:
        """Remove and return the members that have the schema's names, or have them as their values."""
        our_names = part_names(declaration)
        by_text = {
            member.value: member.name
            for member in spare.values()
            if isinstance(member.value, str) and member.value not in spare
            # A member that is named like one of the schema's cannot stand for another.
            if folded(member.name) == folded(member.value) or folded(member.name) not in our_names
        }
        found: dict[str, PyMember] = {}
        for ours in declaration.members:
            if theirs := self.take_part(spare, declaration, cls, by_text.get(ours.name, ours.name)):
                found[ours.name] = theirs
        return found

    def options_for(self, union: Union, options: Iterable[Option]) -> dict[str, Option | None]:
        """For each member of a union, the class named after its tag, or else after what the tag holds."""
        named: dict[str, list[Option]] = {}
        for option in options:
            if not isinstance(option, Many):
                named.setdefault(bare(option.name), []).append(option)
        tags = {bare(member.name) for member in union.members}
        chosen: dict[str, Option | None] = {}
        taken: set[Option | None] = set()
        for member in union.members:
            held = self.schema.declarations[member.type.name] if isinstance(member.type, Named) else None
            # A class that is another tag's own cannot show this tag too, unless there are two of that name.
            general = [
                n for n in (self.of(held.name) if held else ["str"]) if n not in tags or named.get(n, [])[1:]
            ]
            names = [self.renamed(f"{union.name}.{member.name}"), member.name, *general]
            found = next((named[bare(name)] for name in names if name and bare(name) in named), [])
            if held and found[1:]:
                found = sorted(found, key=lambda each: (-resemblance(held, each), each in taken))
            chosen[member.name] = next(iter(found), None)
            taken.add(chosen[member.name])
        return chosen
