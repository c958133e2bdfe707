"""`Names` decides which Python name stands for which name in a schema."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache

from pyschema.handwritten.outline import Option, PyClass, PyMember, PyModule, Shape
from pyschema.model import Declaration, Enum, Member, Named, Schema, Struct, Table, Union, name_endings
from pyschema.support.namesakes import namesakes
from pyschema.support.wording import folded


def bare(name: str) -> str:
    """Drop the underscores that mark a name as private, or keep it from being a keyword."""
    return name.strip("_") or name


def tags_of(union: Union) -> Enum:
    members = (Member(name="NONE", value=0), *union.members)
    return Enum(name=union.name, underlying=union.underlying, members=members, position=union.position)


def part_names(subject: Declaration | Option) -> frozenset[str]:
    """Return the names of the fields or members of a declaration or a class, in a form that both share."""
    if isinstance(subject, Table | Struct):
        return frozenset(bare(field.name) for field in subject.fields if not field.deprecated)
    if isinstance(subject, Enum | Union):
        return frozenset(f".{folded(member.name)}" for member in subject.members) - {".NONE"}
    if isinstance(subject, PyClass) and subject.is_enum:
        return frozenset(f".{folded(name)}" for name in subject.members) - {".NONE"}
    fields = subject.fields if isinstance(subject, PyClass) else {}
    tags = {f"{name}_type" for name, field in fields.items() if field.shape.element.options[1:]}
    return frozenset(bare(name) for name in fields if name not in tags and not name.startswith("_"))


class Names:
    """The names that the modules of a mirror define, and those that a schema's types may have there."""

    def __init__(self, schema: Schema, modules: Sequence[PyModule], renames: Mapping[str, str]) -> None:
        self.schema, self.modules, self.renames = schema, modules, renames
        self.classes = list(dict.fromkeys(cls for module in modules for cls in module.classes()))
        self.by_name: dict[str, list[PyClass]] = {}
        for cls in self.classes:
            self.by_name.setdefault(bare(cls.name), []).append(cls)
        self.of = {name: self._class_names(name) for name in schema.declarations}
        """What the class of each declaration may be called, with its short name last."""
        self.uses = Counter(name for names in self.of.values() for name in names)
        """How many of the schema's declarations each class name could stand for."""
        self.shapes = cache(self._shapes)

    def renamed(self, qualified: str) -> str | None:
        endings = name_endings(qualified) if self.renames else ()
        return next((self.renames[key] for key in endings if key in self.renames), None)

    def _class_names(self, qualified: str) -> list[str]:
        """List what the class for `north.Crate` may be called: `north_Crate`, `NorthCrate` or `Crate`."""
        *longer, short = (ending.split(".") for ending in name_endings(qualified))
        names = [self.renamed(qualified), *map("_".join, longer)]
        names += ["".join(part[0].upper() + part[1:] for part in parts) for parts in longer]
        return list(dict.fromkeys(bare(name) for name in (*names, *short) if name))

    def _shapes(self, qualified: str) -> list[Shape]:
        """List what the mirror defines or imports under one of a declaration's names."""
        found: list[Shape] = []
        for name in self.of[qualified]:
            found += (Shape((cls,)) for cls in self.by_name.get(name, ()))
            found += filter(None, (module.shape_named(name) for module in self.modules))
        return found

    def namesake(self, declaration: Declaration, options: Sequence[Option]) -> Option:
        """Choose among classes of one name: that with just the declaration's parts, or in its namespace."""
        if len(set(options)) == 1:
            return options[0]
        parts, home = part_names(declaration), f".{declaration.name}".split(".")[-2]
        return max(options, key=lambda cls: (part_names(cls) == parts, getattr(cls, "home", "") == home))

    def attributes(
        self, declaration: Table | Struct | Enum, cls: PyClass, spare: Collection[str]
    ) -> dict[str, str]:
        """Map the names of fields or members to those of the class that are stated, or are the same."""
        found, left = {}, set(spare)
        for part in declaration.members if isinstance(declaration, Enum) else declaration.fields:
            stated = self.renames.get(f"{cls.name}.{part.name}")
            stated = stated or self.renamed(f"{declaration.name}.{part.name}")
            if name := next((attr for attr in (stated, part.name, f"{part.name}_") if attr in left), None):
                found[part.name] = name
                left.remove(name)
        return found

    def members(self, declaration: Enum, cls: PyClass) -> dict[str, PyMember]:
        """Pair an enum's members by their names, and the rest by their values."""
        found = self.attributes(declaration, cls, cls.members)
        numbers = {member.name: member.value for member in declaration.members}
        wanted = {name: number for name, number in numbers.items() if name not in found}
        # A member whose value is one of the schema's names counts as having that one's number.
        spare = {
            name: numbers.get(value) if isinstance(value, str) else value
            for name, value, _ in cls.members.values()
        }
        for name in found.values():
            del spare[name]
        for ours, theirs in namesakes(wanted, spare).items():
            found[ours] = theirs
            del wanted[ours], spare[theirs]
        by_number = {number: name for name, number in reversed(spare.items()) if isinstance(number, int)}
        found |= {name: by_number.pop(number) for name, number in wanted.items() if number in by_number}
        return {ours: cls.members[theirs] for ours, theirs in found.items()}

    def options_for(self, union: Union, shape: Shape) -> dict[str, Option]:
        """For each member of a union, find the class named after its tag, or else after what it holds."""
        named: dict[str, list[Option]] = {}
        for option in shape.options:
            named.setdefault(bare(option.name), []).append(option)
        tags = {bare(member.name) for member in union.members}
        chosen = {}
        for member in union.members:
            held = self.schema.declarations[member.type.name] if isinstance(member.type, Named) else None
            general = self.of[held.name] if held else ["str"]
            # A class that is another tag's own cannot show this tag too, unless there are two of that name.
            general = [name for name in general if name not in tags or named.get(name, [])[1:]]
            names = [self.renamed(f"{union.name}.{member.name}"), member.name, *general]
            if found := next((named[bare(name)] for name in names if name and bare(name) in named), []):
                chosen[member.name] = self.namesake(held, found) if held else found[0]
        return chosen
