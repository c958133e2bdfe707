"""The gate's rules and what they find, as data, and the waivers that set a finding aside."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Literal, TypeAlias, TypeVar

from pyschema.errors import Error, Position, SchemaError
from pyschema.model import name_endings
from pyschema.support.files import StrPath
from pyschema.support.wording import suggestion

Level: TypeAlias = Literal["wire", "json", "source"]

LEVELS: tuple[Level, ...] = ("wire", "json", "source")
"""The levels of breaking changes, from the gravest down. Checking at one takes in those before it."""


@dataclass(frozen=True)
class Place:
    """A position as JSON shows it. 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return str(Position(self.file, self.line, self.column))


@dataclass(frozen=True)
class Finding:
    rule: str
    level: str
    subject: str
    """The name by which a waiver picks it out, such as `shop.Item.qty`."""
    message: str
    fix: str
    position: Place
    """In the new schema, or in the mirror."""
    other: Place | None = None
    """In the old schema, or in the schema that the mirror follows."""
    is_waivable: bool = True


@dataclass(frozen=True)
class Rule:
    """A rule stands in the module that applies it, with its purpose as its docstring."""

    id: str
    level: Level | Literal["drift", "lint", "config", "schema"]
    fix: str
    is_waivable: bool = field(default=True, kw_only=True)

    def finding(
        self,
        subject: str,
        message: str,
        position: Position | None,
        other: Position | None = None,
        fix: str = "",
    ) -> Finding:
        """Make a finding. One that has only the `other` position is placed there."""
        if position is None:
            position, other = other or Position(""), None
        at, other_at = _place(position), _place(other) if other else None
        return Finding(self.id, self.level, subject, message, fix or self.fix, at, other_at, self.is_waivable)


_Rule = TypeVar("_Rule", bound=Rule)


def rules_in(kind: type[_Rule], *modules: ModuleType) -> dict[str, _Rule]:
    """Collect the rules of one kind that some modules define, by their ids."""
    values = (value for module in modules for value in vars(module).values())
    return {value.id: value for value in values if isinstance(value, kind)}


STALE_WAIVER = Rule("stale-waiver", "config", "Delete the waiver.", is_waivable=False)
"""A waiver matches nothing, and would hide the next such finding."""

INVALID_SCHEMA = Rule("invalid-schema", "schema", "Correct the schema.", is_waivable=False)
"""A schema cannot be read."""


@dataclass(frozen=True)
class Waiver:
    rule: str
    subject: str
    """With or without its namespace. Except for a breaking change, `*` stands for any text."""
    reason: str


def check_rule(rule: str, known: Collection[str], where: str) -> None:
    if rule not in known:
        raise Error(f"{where} cannot be `{rule}`; {suggestion(rule, known)}")


def check_waivers(waivers: Iterable[Waiver], known: Collection[str], where: str) -> None:
    for index, waiver in enumerate(waivers):
        check_rule(waiver.rule, known, f"{where}.waivers[{index}].rule")
        if not waiver.reason.strip(". "):
            raise Error(f"{where}.waivers[{index}].reason must say why the finding is acceptable")


class _Subjects:
    """Findings by their rule and subject, so that a waiver finds its own without a search."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self._by_name: dict[str, dict[str, list[Finding]]] = {}
        for each in findings:
            for ending in name_endings(each.subject):
                self._by_name.setdefault(each.rule, {}).setdefault(ending, []).append(each)

    def covered_by(self, waiver: Waiver) -> list[Finding]:
        by_name = self._by_name.get(waiver.rule, {})
        if waiver.subject in by_name or not set(waiver.subject) & set("*?["):
            return by_name.get(waiver.subject, [])
        names = (name for name in by_name if fnmatchcase(name, waiver.subject))
        return [each for name in names for each in by_name[name]]

    def chosen_by(self, waiver: Waiver) -> list[Finding]:
        """Those that a waiver sets aside. Unless it is a pattern, they have one subject."""
        covered = self.covered_by(waiver)
        subjects = sorted({each.subject for each in covered})
        if waiver.subject in subjects:
            return [each for each in covered if each.subject == waiver.subject]
        if len(subjects) > 1 and "*" not in waiver.subject:
            raise Error(
                f"the waiver of {waiver.rule} for {waiver.subject} could mean {' or '.join(subjects)}; "
                "give its subject in full"
            )
        return covered


@dataclass(frozen=True)
class Waived:
    finding: Finding
    reason: str


@dataclass
class Report:
    """The outcome of one run. It passes if `findings` is empty."""

    checked: str
    """What was compared, for the last line of the output."""
    findings: list[Finding] = field(default_factory=list)
    waived: list[Waived] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was left out of the comparison, and why."""

    def add(self, findings: Iterable[Finding], waivers: Sequence[Waiver] = ()) -> None:
        """Take each finding once: schemas that share an include find the same things in it."""
        unique = dict.fromkeys(findings)
        subjects = _Subjects(unique if waivers else ())
        chosen = {each: waiver for waiver in reversed(waivers) for each in subjects.chosen_by(waiver)}
        for finding in unique:
            if waiver := chosen.get(finding):
                self.waived.append(Waived(finding, waiver.reason))
            else:
                self.findings.append(finding)

    def add_stale(
        self, waivers: Iterable[Waiver], config: StrPath, in_scope: Callable[[str], bool] | None = None
    ) -> None:
        """Report the waivers that set nothing aside. `in_scope` tells the subjects of a partial run."""
        waived = _Subjects(each.finding for each in self.waived)
        lines = Path(config).read_text("utf-8-sig", "replace").split("\n")
        line_of = {
            match[2]: number
            for number, line in enumerate(lines, 1)
            for match in re.finditer(r"""subject\s*=\s*(["'])(.*?)\1""", line)
        }
        for waiver in waivers:
            if (in_scope is None or in_scope(waiver.subject)) and not waived.covered_by(waiver):
                message = f"the waiver of {waiver.rule} for {waiver.subject} matches no finding"
                at = Position(os.fspath(config), line_of.get(waiver.subject, 0))
                self.findings.append(STALE_WAIVER.finding(waiver.subject, message, at))


def invalid_schema(error: SchemaError) -> Report:
    """Turn a schema's errors into a report, for the formats that other programs read."""
    findings = [
        INVALID_SCHEMA.finding(shown(position.file), message, position)
        for position, message, _ in error.diagnostics
    ]
    return Report("nothing, since a schema is invalid", findings)


def shown(path: StrPath) -> str:
    """A path as people and GitHub want it: from the current folder, if it lies inside."""
    return _shown_from(os.getcwd(), os.fspath(path))


@lru_cache(maxsize=1024)
def _shown_from(here: str, path: str) -> str:
    absolute = Path(os.path.abspath(path))
    return (absolute.relative_to(here) if absolute.is_relative_to(here) else Path(path)).as_posix()


def locate(path: StrPath, pattern: str) -> Position:
    """The last line of a file that matches, for statements whose position the model does not keep."""
    lines = Path(path).read_text("utf-8-sig", "replace").split("\n")
    matches = (number for number, line in enumerate(lines, 1) if re.search(pattern, line))
    return Position(os.fspath(path), max(matches, default=0))


def _place(position: Position) -> Place:
    return Place(shown(position.file), position.line, position.column)
