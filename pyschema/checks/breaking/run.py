"""`pyschema breaking`: which versions of which schemas to compare, and the report."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pyschema.checks.breaking.comparison import breaking_changes
from pyschema.checks.breaking.history import read_versions
from pyschema.checks.breaking.moves import changes, predecessors
from pyschema.checks.breaking.two_trees import read_both
from pyschema.checks.declarations import subject_scope
from pyschema.checks.findings import Finding, Report, shown
from pyschema.checks.rules import LEVELS, Level
from pyschema.checks.settings import breaking_settings
from pyschema.files import file_identity
from pyschema.model import Schema
from pyschema.project.config import Config, Project, find_project, require_project


def compare_files(old: Path, new: Path, include: Sequence[Path] = (), level: Level | None = None) -> Report:
    project = find_project() or find_project(new.parent) or Project(Config())
    before, after = read_both(old, new, include, project)
    report = Report(f"{shown(new)} against {shown(old)}")
    old_includes = {file_identity(file.path) for file in before.files[:-1]}
    report.notes += [
        f"both schemas include the one file {shown(file.path)}, so no change to it can show"
        for file in after.files[:-1]
        if file_identity(file.path) in old_includes
    ]
    return _conclude(report, breaking_changes(before, after), project, level, [before, after])


def compare_history(
    ref: str, schemas: Sequence[Path] = (), include: Sequence[Path] = (), level: Level | None = None
) -> Report:
    """Compare `schemas`, or else those that the project configures now or did then, with a git ref."""
    project = (find_project() or Project(Config())) if schemas else require_project()
    old, new, unlisted, notes = read_versions(ref, project, schemas, include)
    sources = predecessors(unlisted | old, new)
    old |= {source: unlisted[source] for source in sources.values() if source in unlisted}
    notes += [f"{shown(path)} is new since {ref}" for path in new if path not in sources]
    count = len(new) + len(old) - len(sources)
    report = Report(f"{count} schema{'s' * (count != 1)} against {ref}", notes=notes)
    found = changes(old, new, sources)
    dated = [
        replace(f, other=replace(f.other, file=f"{ref}:{f.other.file}")) if f.other else f for f in found
    ]
    return _conclude(report, dated, project, level, [*old.values(), *new.values()] if schemas else None)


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
        report.add_stale(settings.waivers, project.file, None if only is None else subject_scope(only))
    return report
