"""The gate's rules, and what they find, are held as data."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Literal, TypeAlias, TypeVar

from pyschema.errors import Position
from pyschema.support.files import StrPath

Level: TypeAlias = Literal["wire", "json", "source"]

LEVELS: tuple[Level, ...] = ("wire", "json", "source")
"""The levels of breaking changes, from the gravest down. Checking at one takes in those before it."""


@dataclass(frozen=True)
class Finding:
    rule: str
    level: str
    subject: str
    """The name by which a waiver picks it out, such as `shop.Item.qty`."""
    message: str
    fix: str
    position: Position
    """The place in the new schema, or in the mirror."""
    other: Position | None = None
    """The place in the old schema, or in the schema that the mirror follows."""
    is_waivable: bool = True


@dataclass(frozen=True)
class Rule:
    """A rule stands in the module that applies it, with its purpose as its docstring."""

    id: str
    level: Level | Literal["drift", "lint", "config", "schema"]
    fix: str
    is_waivable: bool = field(default=True, kw_only=True)

    def finding(
        self, subject: str, message: str, at: Position | None, other: Position | None = None, fix: str = ""
    ) -> Finding:
        """Make a finding. One that has only the `other` position is placed there."""
        if at is None:
            at, other = other or Position(""), None
        at, other = at._replace(file=shown(at.file)), other and other._replace(file=shown(other.file))
        return Finding(self.id, self.level, subject, message, fix or self.fix, at, other, self.is_waivable)


_Rule = TypeVar("_Rule", bound=Rule)


def rules_in(kind: type[_Rule], *modules: ModuleType) -> dict[str, _Rule]:
    """Collect the rules of one kind that some modules define, by their ids."""
    values = (value for module in modules for value in vars(module).values())
    return {value.id: value for value in values if isinstance(value, kind)}


def shown(path: StrPath) -> str:
    """Spell a path as people and GitHub want it: from the current folder, if it lies inside."""
    return _shown_from(os.getcwd(), os.fspath(path))


@lru_cache(maxsize=1024)
def _shown_from(here: str, path: str) -> str:
    absolute = Path(os.path.abspath(path))
    return (absolute.relative_to(here) if absolute.is_relative_to(here) else Path(path)).as_posix()
