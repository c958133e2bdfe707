"""A `Pool` takes all schemas of one version together, and a `Matching` pairs two pools' contents."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Generic, TypeVar

from pyschema.checks.declarations import reached_from
from pyschema.model import Declaration, File, Method, Schema

_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Placed(Generic[_Item]):
    """A type, method or file. Unrelated schemas may use one name, so the file is part of its identity."""

    file: str
    """The absolute path of the file that declares it."""
    name: str
    """The qualified name. A file goes by that of its root, if it has one."""
    item: _Item = field(compare=False)
    schema: Schema = field(compare=False)
    """A schema that has it, in which the names that it uses are looked up."""


Declared = Placed[Declaration]


def declared(name: str, schema: Schema) -> Declared:
    """Return the type that a name means in a schema."""
    declaration = schema.declarations[name]
    assert declaration.position is not None
    return Placed(os.path.abspath(declaration.position.file), name, declaration, schema)


class Pool:
    """The files, types and methods of some schemas, each once however many schemas include it."""

    def __init__(self, schemas: Iterable[Schema]) -> None:
        self.schemas = {os.path.abspath(schema.files[-1].path): schema for schema in schemas}
        self.files: dict[str, Placed[File]] = {}
        self.types: list[Declared] = []
        self.methods: list[Placed[Method]] = []
        for schema in self.schemas.values():
            for file in schema.files:
                if (path := os.path.abspath(file.path)) not in self.files:
                    self.files[path] = Placed(path, file.root or "", file, schema)
                    types = (schema.declarations[name] for name in file.declarations)
                    self.types += (Placed(path, type_.name, type_, schema) for type_ in types)
                    self.methods += (
                        Placed(path, f"{service.name}.{method.name}", method, schema)
                        for service in file.services
                        for method in service.methods
                    )
        self.types.sort(key=lambda type_: (type_.name, type_.file))  # So that the layout decides nothing.
        self.roots = [file for file in self.files.values() if file.name]


def types_under(roots: Iterable[Placed[File]]) -> set[Declared]:
    """Return the root tables of some files, and all that they lead to."""
    return {
        declared(name, root.schema)
        for root in roots
        for name in reached_from([root.name], root.schema.declarations)
    }


def grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> dict[Hashable, list[_Item]]:
    groups: dict[Hashable, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


class Matching(Generic[_Item]):
    """Pairs old things with new ones by one key after another, and keeps what is left over."""

    def __init__(self, old: Iterable[Placed[_Item]], new: Iterable[Placed[_Item]]) -> None:
        self.old, self.new = dict.fromkeys(old), dict.fromkeys(new)
        self.pairs: dict[tuple[Placed[_Item], Placed[_Item]], None] = {}

    def take(self, old: Placed[_Item], new: Placed[_Item]) -> None:
        self.pairs[old, new] = None
        self.old.pop(old, None)
        self.new.pop(new, None)

    def by(
        self,
        key: Callable[[Placed[_Item]], Hashable],
        new_key: Callable[[Placed[_Item]], Hashable] | None = None,
    ) -> None:
        """Pair the things that have the same key. An empty key matches nothing."""
        candidates = grouped(self.new, new_key or key)
        for value, olds in grouped(self.old, key).items():
            if value and value in candidates:
                self._take_nearest(olds, candidates[value])

    def _take_nearest(self, olds: list[Placed[_Item]], news: list[Placed[_Item]]) -> None:
        """Pair the things whose paths end most alike. In a tie, each old one is paired with each new one."""
        is_plain = len(olds) == len(news) == 1
        longest = 0 if is_plain else max(len(PurePath(old.file).parts) for old in olds)
        for length in range(longest, -1, -1):
            free = [(_ending(new.file, length), new) for new in news if new in self.new]
            for old in [old for old in olds if old in self.old]:
                ending = _ending(old.file, length)
                tied = [new for new_ending, new in free if new_ending == ending]
                same = [new for new in tied if not is_plain and new.schema == old.schema]
                for new in same or tied:
                    self.take(old, new)


def _ending(path: str, length: int) -> list[str]:
    return path.split(os.sep)[-length:] if length else []
