"""`lint` chooses the files and the rules, and makes the report."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pyschema.checks.lint import (
    file_statements,
    language_features,
    memory_layout,
    name_collisions,
    numbering,
)
from pyschema.checks.lint.rule import Linted, LintRule
from pyschema.checks.own_files import OwnFiles, configured_schemas, named_schemas
from pyschema.checks.report import Report, Waiver, check_rule, check_waivers
from pyschema.errors import Error, SchemaError
from pyschema.idl import parse_schema
from pyschema.model import Schema
from pyschema.project.config import Config, Project, find_project, language_name, require_project
from pyschema.project.toml_tables import read_table
from pyschema.support.rules import rules_in
from pyschema.support.wording import counted

RULES = rules_in(LintRule, name_collisions, file_statements, language_features, memory_layout, numbering)


@dataclass(frozen=True)
class Settings:
    """The table `[tool.pyschema.lint]`."""

    enable: list[str] = field(default_factory=list)
    """Rules that are off by default."""
    ignore: list[str] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)
    """The languages for which someone else runs flatc. The project's configured ones count as well."""
    waivers: list[Waiver] = field(default_factory=list)


def _settings(project: Project) -> Settings:
    where = f"{project.where}.lint"
    settings = read_table(Settings, project.config.lint, where)
    check_waivers(settings.waivers, RULES, where)
    for key, rules in (("enable", settings.enable), ("ignore", settings.ignore)):
        for index, rule in enumerate(rules):
            check_rule(rule, RULES, f"{where}.{key}[{index}]")
    try:
        return replace(settings, languages=[language_name(name) for name in settings.languages])
    except Error as error:
        raise Error(f"{where}.languages: {error}") from None


def lint(schemas: Sequence[Path] = (), include: Sequence[Path] = (), languages: Sequence[str] = ()) -> Report:
    """Lint `schemas`, or else those that the project configures, with the project's own includes."""
    if schemas:
        project = find_project() or find_project(schemas[0].parent) or Project(Config())
        paths = named_schemas(schemas)
    else:
        project = require_project()
        paths = configured_schemas(project)
    settings = _settings(project)
    targets = sorted({*project.config.languages, *settings.languages, *map(language_name, languages)})
    include = [*include, *project.include]
    entries = _parse(paths, include)
    rules = {name for name, rule in RULES.items() if rule.is_default or name in settings.enable}
    rules -= set(settings.ignore)
    linted = Linted(entries, OwnFiles(paths, include), targets, rules)

    found = [
        rule.finding(subject, message, position, fix=fix)
        for rule in RULES.values()
        if rule.id in rules
        for subject, message, position, fix in rule.check(linted)
    ]
    scope = counted(len(linted.own_files), "file")
    report = Report(f"{scope} for {', '.join(targets)}" if targets else scope)
    report.add(sorted(found, key=lambda finding: finding.position[:2]), settings.waivers)
    if project.file:
        waivers = [waiver for waiver in settings.waivers if waiver.rule in rules]
        report.add_stale(waivers, project.file, entries if schemas else ())
    return report


def _parse(paths: Sequence[Path], include: Sequence[Path]) -> list[Schema]:
    """A file that is valid only where another of `paths` includes it is linted as part of that one."""
    entries, failures = [], {}
    for path in paths:
        try:
            entries.append(parse_schema(path, include))
        except SchemaError as error:
            failures[os.path.abspath(path)] = error.diagnostics
    read = {os.path.abspath(file.path) for entry in entries for file in entry.files}
    if faults := [fault for path, found in failures.items() if path not in read for fault in found]:
        raise SchemaError(dict.fromkeys(faults))
    return entries
