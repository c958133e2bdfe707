"""What breaks between two sets of schemas, in which files and types may have moved."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pyschema.checks.breaking.comparison import breaking_changes, moved_changes
from pyschema.checks.findings import Finding, finding, shown
from pyschema.checks.lookalikes import likeness
from pyschema.errors import Position
from pyschema.model import Schema, short_name

Schemas = Mapping[Path, Schema]


def predecessors(old: Schemas, new: Schemas) -> dict[Path, Path]:
    """For each new schema that has one, the old one that it is: at its path, or moved. Best pairs first."""
    found = {path: path for path in new if path in old}
    ranked = [
        (rank, path, source)
        for path in new
        if path not in old
        for source in old
        if source not in new and (rank := _rank(old[source], new[path], source.name == path.name))
    ]
    for _, path, source in sorted(ranked, reverse=True):
        if path not in found and source not in found.values():
            found[path] = source
    return found


def _rank(old: Schema, new: Schema, same_name: bool) -> tuple[float, ...] | None:
    own = (map(short_name, each.files[-1].declarations) for each in (old, new))
    same_root = bool(old.root) and short_name(old.root or "") == short_name(new.root or "")
    score = likeness(*own) + same_root + (bool(old.identifier) and old.identifier == new.identifier)
    if score < 0.5:
        return None
    return same_name, old == new, same_root and old.root == new.root, score


def changes(old: Schemas, new: Schemas, sources: Mapping[Path, Path]) -> Iterator[Finding]:
    """`sources` gives the predecessors."""
    heirs = {source: path for path, source in sources.items()}
    earlier = {path: old[source] for path, source in sources.items()}
    for source, before in old.items():
        path = heirs.get(source)
        if path and path.name != source.name:
            message = f"{shown(path)} was {shown(source)}, so its generated files get other names"
            yield finding("schema-renamed", path.name, message, Position(str(path)))
        if path is None and before.root:
            path = next(
                (each for each in _homes(before.root, before, new, earlier) if new[each].root == before.root),
                None,
            )
        left = [name for name in before.declarations if path is None or name not in new[path].declarations]
        homes = {name: _homes(name, before, new, earlier) for name in left}
        if path:
            yield from breaking_changes(before, new[path], moved={name for name in left if homes[name]})
        elif before.root:
            message = f"{shown(source)} is gone, so nothing describes the buffers of its root {before.root}"
            yield finding("schema-removed", source.name, message, Position(str(source)))
        else:
            for name in before.files[-1].declarations:
                if not homes[name]:
                    message = f"{name} is gone with its file, so code that names it no longer builds"
                    yield finding("type-removed", name, message, Position(str(source)))
        for home, after in new.items():
            # A schema that had the type already has compared it itself.
            had = earlier[home].declarations if home in earlier else {}
            if names := [name for name in left if home in homes[name] and name not in had]:
                yield from moved_changes(before, after, names)


def _homes(name: str, before: Schema, new: Schemas, earlier: Schemas) -> list[Path]:
    """The schemas that have a type now. One that had another type of that name all along is none of them."""
    origin = _file_of(name, before)
    found = [
        path
        for path, schema in new.items()
        if name in schema.declarations
        and (path not in earlier or _file_of(name, earlier[path]) in (None, origin))
    ]
    return [path for path in found if _file_of(name, new[path]) == origin] or found


def _file_of(name: str, schema: Schema) -> str | None:
    at = schema.declarations[name].position if name in schema.declarations else None
    return os.path.abspath(at.file) if at else None
