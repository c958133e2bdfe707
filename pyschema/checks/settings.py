"""The tables `check`, `breaking` and `lint` under `[tool.pyschema]`."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from pyschema.checks.findings import Waiver
from pyschema.checks.rules import BREAKING, HANDWRITTEN, LINT, Level
from pyschema.errors import Error
from pyschema.project.config import Project, language_name
from pyschema.project.toml_tables import read_table
from pyschema.wording import suggestion


@dataclass(frozen=True)
class CheckSettings:
    mirrors: dict[str, list[str]] = field(default_factory=dict)
    """Hand-written mirrors (files, folders or modules), by the path of their schema."""
    renames: dict[str, str] = field(default_factory=dict)
    """Python's names, by the schema's `Type`, `Table.field` or `Enum.MEMBER`."""
    waivers: list[Waiver] = field(default_factory=list)


@dataclass(frozen=True)
class BreakingSettings:
    level: Level = "source"
    renames: dict[str, str] = field(default_factory=dict)
    """The new qualified names of types, by their old ones."""
    waivers: list[Waiver] = field(default_factory=list)


@dataclass(frozen=True)
class LintSettings:
    enable: list[str] = field(default_factory=list)
    """Rules that are off by default."""
    ignore: list[str] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)
    """Those for which someone else runs flatc. The project's configured languages count as well."""
    waivers: list[Waiver] = field(default_factory=list)


def check_settings(project: Project) -> CheckSettings:
    where = f"{project.where}.check"
    settings = read_table(CheckSettings, project.config.check, where)
    _check_waivers(settings.waivers, HANDWRITTEN, where)
    for schema, mirrors in settings.mirrors.items():
        if not mirrors:
            raise Error(f"{where}.mirrors lists no mirror for {schema}")
    return settings


def breaking_settings(project: Project) -> BreakingSettings:
    where = f"{project.where}.breaking"
    settings = read_table(BreakingSettings, project.config.breaking, where)
    _check_waivers(settings.waivers, BREAKING, where)
    for index, waiver in enumerate(settings.waivers):
        if set(waiver.subject) & set("*?["):
            raise Error(
                f"{where}.waivers[{index}].subject must name one thing: a pattern would hide later breaks"
            )
    return settings


def lint_settings(project: Project) -> LintSettings:
    where = f"{project.where}.lint"
    settings = read_table(LintSettings, project.config.lint, where)
    _check_waivers(settings.waivers, LINT, where)
    for key, rules in (("enable", settings.enable), ("ignore", settings.ignore)):
        for index, rule in enumerate(rules):
            _check_rule(rule, LINT, f"{where}.{key}[{index}]")
    try:
        return replace(settings, languages=[language_name(name) for name in settings.languages])
    except Error as error:
        raise Error(f"{where}.languages: {error}") from None


def _check_rule(rule: str, rules: Collection[str], where: str) -> None:
    if rule not in rules:
        raise Error(f"{where} cannot be `{rule}`; {suggestion(rule, rules)}")


def _check_waivers(waivers: Iterable[Waiver], rules: Collection[str], where: str) -> None:
    for index, waiver in enumerate(waivers):
        _check_rule(waiver.rule, rules, f"{where}.waivers[{index}].rule")
        if not waiver.reason.strip(". "):
            raise Error(f"{where}.waivers[{index}].reason must say why the finding is acceptable")
