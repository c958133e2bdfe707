"""`pyschema breaking`: which versions of which schemas to compare, and the report."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pyschema.checks.evolution import breaking_changes
from pyschema.checks.findings import Finding, Report, finding, shown
from pyschema.checks.revision import Revision
from pyschema.checks.rules import LEVELS, Level
from pyschema.checks.settings import breaking_settings, check_settings
from pyschema.checks.walk import likeness, mentions
from pyschema.errors import Error, Position, SchemaError
from pyschema.idl import parse_schema
from pyschema.model import Schema, short_name
from pyschema.project.config import Config, Project, find_project, require_project


def compare_files(old: Path, new: Path, include: Sequence[Path] = (), level: Level | None = None) -> Report:
    project = find_project() or Project(Config())
    before, after = (parse_schema(path, [*include, *project.include]) for path in (old, new))
    report = Report(f"{shown(new)} against {shown(old)}")
    return _conclude(report, breaking_changes(before, after), project, level, [before, after])


def compare_history(
    ref: str, schemas: Sequence[Path] = (), include: Sequence[Path] = (), level: Level | None = None
) -> Report:
    """Compare `schemas`, or else those that the project configures now or did then, with a git ref."""
    project = (find_project() or Project(Config())) if schemas else require_project()
    revision = Revision(ref, schemas[0] if schemas else project.folder)
    old_patterns, old_include = _configured_at(revision, project)
    paths = list(schemas)
    if not schemas:
        paths = [*project.schemas, *(project.folder / path for path in check_settings(project).mirrors)]
        paths += (path for pattern in old_patterns for path in revision.matching(project.folder, pattern))
        if not paths:
            raise Error(f"{project.where} lists no schemas")
    paths = list({os.path.abspath(path): path for path in paths}.values())

    def then(path: Path) -> Schema:
        try:
            return parse_schema(path, [*include, *old_include], read=revision.read)
        except SchemaError as error:
            raise Error(f"{shown(path)} is not valid as it was at {ref}:\n{error}") from None

    old = {path: then(path) for path in paths if revision.has(path)}
    # A path that is in neither version is a mistake, which parsing reports.
    present = [path for path in paths if path.exists() or path not in old]
    new = {path: parse_schema(path, [*include, *project.include]) for path in present}
    gone = {path: schema for path, schema in old.items() if path not in new}
    unlisted = {}
    if schemas and new.keys() - old.keys():
        for path in revision.matching(revision.top, "**/*.fbs"):
            with suppress(Error):
                unlisted.update({} if path.exists() else {path: then(path)})

    count = len(new) + len(gone)
    report = Report(f"{count} schema{'s' * (count != 1)} against {ref}")
    found: list[Finding] = []
    for path, after in new.items():
        if path in old:
            found += breaking_changes(old[path], after)
        elif source := _predecessor(after, gone | unlisted):
            before = gone.pop(source, None) or unlisted.pop(source)
            if source.name != path.name:
                message = f"{shown(path)} was {shown(source)}, so its generated files get other names"
                found.append(finding("schema-renamed", path.name, message, Position(str(path))))
            found += breaking_changes(before, after)
        else:
            report.notes.append(f"{shown(path)} is new since {ref}")
    found += _removals(gone, new.values())
    dated = [
        replace(f, other=replace(f.other, file=f"{ref}:{f.other.file}")) if f.other else f for f in found
    ]
    return _conclude(report, dated, project, level, [*old.values(), *new.values()] if schemas else None)


def _configured_at(revision: Revision, project: Project) -> tuple[list[str], list[Path]]:
    """The schema patterns and include folders of that time, or today's if there were none."""
    patterns, include = project.config.schemas, project.config.include
    if project.file and revision.has(project.file):
        with suppress(KeyError, TypeError, AttributeError, ValueError):
            table = tomllib.loads(revision.read(project.file).decode("utf-8-sig"))["tool"]["pyschema"]
            patterns = [*table.get("schemas", []), *table.get("check", {}).get("mirrors", {})]
            include = [*table.get("include", []), *include]
    return patterns, [project.folder / str(folder) for folder in include]


def _predecessor(schema: Schema, gone: dict[Path, Schema]) -> Path | None:
    """The deleted file that a new one is, under another name."""

    def score(path: Path) -> float:
        other = gone[path]
        own = (map(short_name, each.files[-1].declarations) for each in (schema, other))
        same_root = bool(schema.root) and short_name(schema.root or "") == short_name(other.root or "")
        return (
            likeness(*own) + same_root + (bool(schema.identifier) and schema.identifier == other.identifier)
        )

    best = max(gone, key=score, default=None)
    return best if best and score(best) >= 0.5 else None


def _removals(gone: dict[Path, Schema], remaining: Iterable[Schema]) -> Iterator[Finding]:
    """A deleted file's types may have moved to other files, and are then compared there."""
    schemas = list(remaining)
    for path, old in gone.items():
        at = Position(str(path))
        if heir := next((new for new in schemas if old.root and new.root == old.root), None):
            yield from breaking_changes(old, heir)
        elif old.root:
            message = f"{shown(path)} is gone, so nothing describes the buffers of its root {old.root}"
            yield finding("schema-removed", path.name, message, at)
        else:
            for name in old.files[-1].declarations:
                if not any(name in new.declarations for new in schemas):
                    message = f"{name} is gone with its file, so code that names it no longer builds"
                    yield finding("type-removed", name, message, at)


def _conclude(
    report: Report, found: Iterable[Finding], project: Project, level: Level | None, only: list[Schema] | None
) -> Report:
    """`only` holds the schemas of a run that did not cover the project, whose other waivers are not stale."""
    settings = breaking_settings(project)
    level = level or settings.level
    report.checked += f" at level {level}"
    ranks: dict[str, int] = {name: rank for rank, name in enumerate(LEVELS)}
    report.add(sorted(found, key=lambda each: ranks[each.level]), settings.waivers)
    report.findings = [each for each in report.findings if ranks[each.level] <= ranks[level]]
    if project.file:
        report.add_stale(settings.waivers, project.file, lambda name: only is None or mentions(only, name))
    return report
