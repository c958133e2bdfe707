"""All the schemas of one version taken together, and what has kept its name between two versions."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from pyschema.checks.breaking.versions import Method, Version
from pyschema.model import Declaration, File, parts_of

_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Placed(Generic[_Item]):
    """A type, method or file. Unrelated schemas may use one name, so the file is part of its identity."""

    file: str
    """An absolute path."""
    name: str
    item: _Item = field(compare=False)
    schema: Version = field(compare=False)
    """A schema that has it, in which the names that it uses are looked up."""


Declared = Placed[Declaration]


class Pool:
    """The files, types and methods of some schemas, each once however many schemas include it."""

    def __init__(self, schemas: Iterable[Version]) -> None:
        self.schemas = {os.path.abspath(schema.files[-1].path): schema for schema in schemas}
        self.files: dict[str, Placed[File]] = {}
        self.types: dict[str, dict[str, Declared]] = {}
        """For each schema, the types of its files by name."""
        self.methods: dict[str, dict[str, Placed[Method]]] = {}
        """For each schema, the methods of its files by name."""
        self._declared: dict[str, dict[str, Declared]] = {}
        for entry, schema in self.schemas.items():
            absolute = {file.path: os.path.abspath(file.path) for file in schema.files}
            self.types[entry] = {}
            for file in schema.files:
                path = absolute[file.path]
                if path not in self.files:
                    self.files[path] = Placed(path, "", file, schema)
                    self._declared[path] = {
                        name: Placed(path, name, schema.declarations[name], schema)
                        for name in file.declarations
                    }
                self.types[entry] |= self._declared[path]
            self.methods[entry] = {
                name: Placed(absolute[method.position.file], name, method, schema)
                for name, method in schema.methods.items()
                if method.position.file in absolute
            }

    def find(self, name: str, schema: Version) -> Declared:
        """The type that a name means in one of the schemas."""
        declaration = schema.declarations[name]
        assert declaration.position is not None
        path = os.path.abspath(declaration.position.file)
        return self._declared.get(path, {}).get(name) or Placed(path, name, declaration, schema)

    def root_of(self, file: Placed[File]) -> Declared | None:
        return self.find(file.item.root, file.schema) if file.item.root else None


def distinct(by_schema: Mapping[str, Mapping[str, Placed[_Item]]]) -> list[Placed[_Item]]:
    """A pool's types or methods, each once. They are sorted by name, so that their layout decides nothing."""
    found = dict.fromkeys(each for named in by_schema.values() for each in named.values())
    return sorted(found, key=lambda each: (each.name, each.file))


class Change:
    """Two pools, and what corresponds in them by path or by name."""

    def __init__(self, old: Iterable[Version], new: Iterable[Version], moved: Mapping[Path, Path]) -> None:
        """`moved` gives the new path of each old file that is known to have one."""
        self.old, self.new = Pool(old), Pool(new)
        self.successors = self._file_successors(moved)
        """The new path of each old file that lives on."""
        self.types = self._namesakes(self.old.types, self.new.types, shape)
        """For each old type whose name lives on, the new types that carry it on. Mostly there is one."""
        self.methods = self._namesakes(self.old.methods, self.new.methods, lambda method: method.streaming)
        self.kept = {each for namesakes in self.types.values() for each in namesakes}
        """The new types that carry on an old name."""

    def _file_successors(self, moved: Mapping[Path, Path]) -> dict[str, str]:
        """An include that has left its path lives on in one of that name that its schema has gained."""
        found = {path: path for path in self.old.files if path in self.new.files}
        found |= {os.path.abspath(source): os.path.abspath(path) for source, path in moved.items()}
        for entry, schema in self.old.schemas.items():
            if successor := self.new.schemas.get(found.get(entry, "")):
                paths = (os.path.abspath(file.path) for file in successor.files[:-1])
                gained = {os.path.basename(path): path for path in paths if path not in self.old.files}
                for file in schema.files[:-1]:
                    if path := gained.get(os.path.basename(file.path)):
                        found.setdefault(os.path.abspath(file.path), path)
        return found

    def _namesakes(
        self,
        old: Mapping[str, Mapping[str, Placed[_Item]]],
        new: Mapping[str, Mapping[str, Placed[_Item]]],
        content: Callable[[_Item], Hashable],
    ) -> dict[Placed[_Item], list[Placed[_Item]]]:
        """Pair by name: within a schema or a file that lives on, and what is then left across all files."""
        olds, news = distinct(old), distinct(new)
        by_place = {(each.file, each.name): each for each in news}
        pairs = [
            (each, namesake)
            for each in olds
            if (namesake := by_place.get((self.successors.get(each.file, ""), each.name)))
        ]
        for entry, before in old.items():
            after = new.get(self.successors.get(entry, ""), {})
            pairs += [(each, after[name]) for name, each in before.items() if name in after]

        def name_and_content(each: Placed[_Item]) -> Hashable:
            return each.name, content(each.item)

        for key in (name_and_content, lambda each: each.name):
            paired_old, paired_new = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
            homes = grouped((each for each in news if each not in paired_new), key)
            for name, left in grouped((each for each in olds if each not in paired_old), key).items():
                if arrived := homes.get(name):
                    # Copies may have been made or merged, so the shorter list is gone through again.
                    count = max(len(left), len(arrived))
                    pairs += [(left[n % len(left)], arrived[n % len(arrived)]) for n in range(count)]
        by_old = grouped(dict.fromkeys(pairs), lambda pair: pair[0])
        return {each: [pair[1] for pair in by_old[each]] for each in olds if each in by_old}


def grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> dict[Hashable, list[_Item]]:
    groups: dict[Hashable, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def part_names(declared: Declared) -> set[str]:
    return {part.name for part in parts_of(declared.item)}


def shape(declaration: Declaration) -> Hashable:
    """The names and types of a declaration's parts, which tell it from others that are much like it."""
    return tuple((part.name, part.type) for part in parts_of(declaration))
