"""`check_settings` reads `[tool.pyschema.check]`, whose schemas the other commands cover too."""

from __future__ import annotations

from dataclasses import dataclass, field

from pyschema.checks.report import Waiver
from pyschema.errors import Error
from pyschema.project.config import Project
from pyschema.project.toml_tables import read_table


@dataclass(frozen=True)
class CheckSettings:
    mirrors: dict[str, list[str]] = field(default_factory=dict)
    """Hand-written mirrors (files, folders or modules), by the path of their schema."""
    renames: dict[str, str] = field(default_factory=dict)
    """Python's names, by the schema's `Type`, `Table.field` or `Enum.MEMBER`."""
    waivers: list[Waiver] = field(default_factory=list)


def check_settings(project: Project) -> CheckSettings:
    where = f"{project.where}.check"
    settings = read_table(CheckSettings, project.config.check, where)
    for schema, mirrors in settings.mirrors.items():
        if not mirrors:
            raise Error(f"{where}.mirrors lists no mirror for {schema}")
    return settings
