"""What breaks between two sets of schemas, in which files and types may have moved."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pyschema.checks.breaking.comparison import breaking_changes, moved_changes
from pyschema.checks.breaking.services import Version, service_changes
from pyschema.checks.findings import Finding, finding, shown
from pyschema.errors import Position
from pyschema.model import Schema

Versions = Mapping[Path, Version]


def changes(old: Versions, new: Versions, predecessors: Mapping[Path, Path]) -> Iterator[Finding]:
    """`predecessors` gives the old path of each new schema that has one."""
    successors = {source: path for path, source in predecessors.items()}
    types = _TypeHomes(new, {path: old[source] for path, source in predecessors.items()})
    method_homes = {name: version for version in new.values() for name in version.methods}
    for source, before in old.items():
        path = successors.get(source)
        if path and path.name != source.name:
            message = f"{shown(path)} was {shown(source)}, so its generated files get other names"
            yield finding("schema-renamed", path.name, message, Position(str(path)))
        if path is None and before.root:  # It may have been merged into another schema.
            path = next(
                (each for each in types.of(before.root, before) if new[each].root == before.root), None
            )
        left = [name for name in before.declarations if path is None or name not in new[path].declarations]
        homes = {name: types.of(name, before) for name in left}
        if path:
            yield from breaking_changes(before, new[path], moved={name for name in left if homes[name]})
        else:
            yield from _removed_with_the_file(source, before, homes)
        arrivals: dict[Path, list[str]] = {}
        for name, paths in homes.items():
            for home in paths:
                if not types.had(home, name):  # A schema that had the type already compares it itself.
                    arrivals.setdefault(home, []).append(name)
        for home, names in arrivals.items():
            yield from moved_changes(before, new[home], names)
        yield from service_changes(before, new[path] if path else None, method_homes)


def _removed_with_the_file(
    source: Path, before: Schema, homes: Mapping[str, list[Path]]
) -> Iterator[Finding]:
    if before.root:
        message = f"{shown(source)} is gone, so nothing describes the buffers of its root {before.root}"
        yield finding("schema-removed", source.name, message, Position(str(source)))
        return
    for name in before.files[-1].declarations:
        if not homes[name]:
            message = f"{name} is gone with its file, so code that names it no longer builds"
            yield finding("type-removed", name, message, Position(str(source)))


class _TypeHomes:
    """Which of the new schemas have each type."""

    def __init__(self, new: Versions, earlier: Versions) -> None:
        """`earlier` gives the old version of each new schema that has one."""
        self._new, self._earlier = new, earlier
        self._by_name: dict[str, list[Path]] = {}
        for path, schema in new.items():
            for name in schema.declarations:
                self._by_name.setdefault(name, []).append(path)

    def had(self, path: Path, name: str) -> bool:
        return path in self._earlier and name in self._earlier[path].declarations

    def of(self, name: str, before: Schema) -> list[Path]:
        """The homes of a type of `before`. A schema that had its own type of that name all along is none."""
        origin = _file_of(name, before)
        found = [
            path
            for path in self._by_name.get(name, ())
            if not self.had(path, name) or _file_of(name, self._earlier[path]) == origin
        ]
        return [path for path in found if _file_of(name, self._new[path]) == origin] or found


def _file_of(name: str, schema: Schema) -> str | None:
    at = schema.declarations[name].position
    return os.path.abspath(at.file) if at else None
