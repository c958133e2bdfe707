"""A project's schemas as they were at a git ref, and as they are."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pyschema.checks.breaking.git_revision import Revision
from pyschema.checks.findings import shown
from pyschema.checks.lookalikes import likeness
from pyschema.checks.settings import check_settings
from pyschema.errors import Error, SchemaError
from pyschema.idl import parse_schema
from pyschema.model import Schema
from pyschema.project.config import Project


class Versions(NamedTuple):
    old: dict[Path, Schema]
    new: dict[Path, Schema]
    unlisted: dict[Path, Schema]
    """Other files of the repository that have gone since. A new schema may be one of them, moved."""
    notes: list[str]


class _Listing(NamedTuple):
    """What a pyproject.toml listed at the ref."""

    folder: Path
    patterns: list[str]
    include: list[str]


def read_versions(ref: str, project: Project, named: Sequence[Path], include: Sequence[Path]) -> Versions:
    """Read the `named` schemas, or else those that the project configures now or did then."""
    revision = Revision(ref, named[0] if named else project.folder)
    listing = _listing_then(revision, project)
    old_include = [*include, *(listing.folder / folder for folder in listing.include), *project.include]
    paths = list(
        {os.path.abspath(path): path for path in named or _listed(revision, project, listing)}.values()
    )
    if not paths:
        raise Error(f"{project.where} lists no schemas")

    old, notes = {}, []
    existed = [path for path in paths if revision.has(path)]
    for path in existed:
        try:
            old[path] = parse_schema(path, old_include, read=revision.read)
        except SchemaError as error:
            invalid = f"{shown(path)} is not valid as it was at {ref}"
            if path.exists():
                raise Error(f"{invalid}:\n{error}") from None
            notes.append(f"{invalid}, and is gone now, so it was not compared")
    # A path that is in neither version is a mistake, which parsing reports.
    present = [path for path in paths if path.exists() or path not in existed]
    new = {path: parse_schema(path, [*include, *project.include]) for path in present}

    unlisted = {}
    if new.keys() - old.keys():
        known = set(map(os.path.abspath, paths))
        for path in _everywhere(revision, "*.fbs"):
            if not path.exists() and os.path.abspath(path) not in known:
                with suppress(Error):
                    unlisted[path] = parse_schema(path, old_include, read=revision.read)
    return Versions(old, new, unlisted, notes)


def _listed(revision: Revision, project: Project, listing: _Listing) -> list[Path]:
    then = {pattern: revision.matching(listing.folder, pattern) for pattern in listing.patterns}
    # A pattern that has lost its last file is a change to report, and no mistake in the configuration.
    patterns = [each for each in project.config.schemas if project.matching(each) or not then.get(each)]
    return [
        *replace(project, config=replace(project.config, schemas=patterns)).schemas,
        *(project.folder / path for path in check_settings(project).mirrors),
        *(path for paths in then.values() for path in paths),
    ]


def _listing_then(revision: Revision, project: Project) -> _Listing:
    """That of the project's own file, or of the one that it has moved from, or else today's."""
    today = _Listing(project.folder, project.config.schemas, project.config.include)
    if project.file is None:
        return today
    if own := _listing_in(revision, project.file):
        return own
    names = [path.name for pattern in today.patterns for path in project.matching(pattern)]

    def resemblance(listing: _Listing) -> float:
        files = (path.name for each in listing.patterns for path in revision.matching(listing.folder, each))
        return likeness(names, files) + (listing.patterns == today.patterns)

    files = _everywhere(revision, "pyproject.toml")
    left = (file for file in files if not (file.is_file() and _parsed(file, file.read_bytes())))
    best = max(filter(None, (_listing_in(revision, file) for file in left)), key=resemblance, default=None)
    return best if best and resemblance(best) else today


def _listing_in(revision: Revision, file: Path) -> _Listing | None:
    return _parsed(file, revision.read(file)) if revision.has(file) else None


def _parsed(file: Path, content: bytes) -> _Listing | None:
    with suppress(KeyError, TypeError, AttributeError, ValueError):
        table = tomllib.loads(content.decode("utf-8-sig"))["tool"]["pyschema"]
        patterns = [*table.get("schemas", []), *table.get("check", {}).get("mirrors", {})]
        return _Listing(file.parent, [*map(str, patterns)], [*map(str, table.get("include", []))])
    return None


def _everywhere(revision: Revision, name: str) -> list[Path]:
    return [Path(os.path.relpath(path)) for path in revision.matching(revision.top, f"**/{name}")]
