"""`[tool.pyschema.check]` and `[tool.pyschema.breaking]`."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from pyschema.checks.findings import Waiver
from pyschema.checks.rules import BREAKING, HANDWRITTEN, Level
from pyschema.errors import Error
from pyschema.project.config import Project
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


def _check_waivers(waivers: Iterable[Waiver], rules: Collection[str], where: str) -> None:
    for index, waiver in enumerate(waivers):
        if waiver.rule not in rules:
            hint = suggestion(waiver.rule, rules)
            raise Error(f"{where}.waivers[{index}].rule cannot be `{waiver.rule}`; {hint}")
        if not waiver.reason.strip(". "):
            raise Error(f"{where}.waivers[{index}].reason must say why the finding is acceptable")
