"""`pyschema breaking` chooses here which versions of which schemas to compare, and gathers the report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pyschema.checks.breaking import field_rules, pairing, slots, type_rules
from pyschema.checks.breaking.git_revision import Revision
from pyschema.checks.breaking.history import History, dated
from pyschema.checks.breaking.two_trees import read_both
from pyschema.checks.report import Report, Waiver, check_waivers
from pyschema.errors import Error
from pyschema.model import Schema
from pyschema.project.config import Config, Project, find_project, require_project
from pyschema.project.toml_tables import read_table
from pyschema.support.files import file_identity
from pyschema.support.rules import LEVELS, Level, Rule, rules_in, shown
from pyschema.support.wording import counted

RULES = rules_in(Rule, field_rules, type_rules, slots, pairing)


@dataclass(frozen=True)
class Settings:
    """The table `[tool.pyschema.breaking]`."""

    level: Level = "source"
    renames: dict[str, str] = field(default_factory=dict)
    """The new qualified names of types, by their old ones."""
    waivers: list[Waiver] = field(default_factory=list)


def _settings(project: Project) -> Settings:
    where = f"{project.where}.breaking"
    settings = read_table(Settings, project.config.breaking, where)
    check_waivers(settings.waivers, RULES, where)
    for index, waiver in enumerate(settings.waivers):
        if set(waiver.subject) & set("*?["):
            raise Error(
                f"{where}.waivers[{index}].subject must name one thing: a pattern would hide later breaks"
            )
    return settings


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
    if before.is_binary != after.is_binary:
        report.notes.append(
            "a binary schema has no order of declaration, and flatc leaves out of it the defaults of strings "
            "and, without --bfbs-builtins, attributes such as bit_flags; these may show as changes"
        )
    return _compare(report, project, [before], [after], level)


def compare_history(
    ref: str, schemas: Sequence[Path] = (), include: Sequence[Path] = (), level: Level | None = None
) -> Report:
    """Compare `schemas`, or else those that the project configures now or did then, with a git ref."""
    project = (find_project() or Project(Config())) if schemas else require_project()
    revision = Revision(ref, schemas[0] if schemas else project.folder)
    history = History(revision, project, schemas, include)
    report = Report(f"{counted(len(history.old), 'schema')} against {ref}", notes=history.notes)
    _compare(report, project, history.old, history.new, level, ref, is_whole=not schemas)
    if report.findings and not revision.is_ancestor_of_head():
        report.notes.append(
            f"{ref} has commits that HEAD lacks, and what they add shows as removed; "
            f"to see only this branch's changes, compare with `git merge-base HEAD {ref}`"
        )
    return report


def _compare(
    report: Report,
    project: Project,
    old: Sequence[Schema],
    new: Sequence[Schema],
    level: Level | None,
    ref: str = "",
    is_whole: bool = False,
) -> Report:
    """Apply the project's settings. Unless the run `is_whole`, other schemas' waivers are not stale."""
    settings = _settings(project)
    before, after = ({name for schema in side for name in schema.declarations} for side in (old, new))
    renames = {}
    for source, target in settings.renames.items():
        if source in before and target in after and target not in before:
            renames[source] = target
        else:
            why = f"{source} is no old type or {target} is no new one"
            report.notes.append(f"the declared rename was not used, as {why}")
    findings = pairing.breaking_changes(old, new, renames, same_schema=not ref)
    if ref:
        findings = [replace(found, other=found.other and dated(found.other, ref)) for found in findings]
    level = level or settings.level
    report.checked += f" at level {level}"
    report.add(sorted(findings, key=lambda found: LEVELS.index(found.level)), settings.waivers)
    report.findings = [found for found in report.findings if found.level in LEVELS[: LEVELS.index(level) + 1]]
    if project.file:
        report.add_stale(settings.waivers, project.file, () if is_whole else [*old, *new])
    return report
