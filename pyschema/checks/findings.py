"""What the gate finds, as data, and the waivers that set a finding aside."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pyschema.checks.rules import RULES
from pyschema.errors import Error, Position
from pyschema.files import StrPath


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


@dataclass(frozen=True)
class Waiver:
    rule: str
    subject: str
    """With or without its namespace. For a hand-written mirror, `*` stands for any text."""
    reason: str

    def covers(self, finding: Finding) -> bool:
        return finding.rule == self.rule and fnmatchcase(f".{finding.subject}", f"*.{self.subject}")

    def chosen(self, findings: Iterable[Finding]) -> set[Finding]:
        """Those that it sets aside. Unless it is a pattern, they have one subject."""
        covered = set(filter(self.covers, findings))
        subjects = sorted({each.subject for each in covered})
        if self.subject in subjects:
            return {each for each in covered if each.subject == self.subject}
        if len(subjects) > 1 and "*" not in self.subject:
            raise Error(
                f"the waiver of {self.rule} for {self.subject} could mean {' or '.join(subjects)}; "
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
        chosen = {each: waiver for waiver in reversed(waivers) for each in waiver.chosen(unique)}
        for finding in unique:
            if waiver := chosen.get(finding):
                self.waived.append(Waived(finding, waiver.reason))
            else:
                self.findings.append(finding)

    def add_stale(self, waivers: Iterable[Waiver], config: StrPath, in_scope: Callable[[str], bool]) -> None:
        """Report the waivers that set nothing aside, if their subject was part of this run."""
        for waiver in waivers:
            if in_scope(waiver.subject) and not any(waiver.covers(each.finding) for each in self.waived):
                message = f"the waiver of {waiver.rule} for {waiver.subject} matches no finding"
                at = locate(config, rf"""subject\s*=\s*["']{re.escape(waiver.subject)}["']""")
                self.findings.append(finding("stale-waiver", waiver.subject, message, at))


def finding(
    rule: str, subject: str, message: str, position: Position | None, other: Position | None = None
) -> Finding:
    """A finding with its rule's level and fix. One that has only the `other` position is placed there."""
    if position is None:
        position, other = other or Position(""), None
    level, fix = RULES[rule]
    return Finding(rule, level, subject, message, fix, _place(position), _place(other) if other else None)


def shown(path: StrPath) -> str:
    """A path as people and GitHub want it: from the current folder, if it lies inside."""
    absolute, here = Path(os.path.abspath(path)), Path.cwd()
    return (absolute.relative_to(here) if absolute.is_relative_to(here) else Path(path)).as_posix()


def locate(path: StrPath, pattern: str) -> Position:
    """The last line of a file that matches, for statements whose position the model does not keep."""
    lines = Path(path).read_text("utf-8-sig", "replace").split("\n")
    matches = (number for number, line in enumerate(lines, 1) if re.search(pattern, line))
    return Position(os.fspath(path), max(matches, default=0))


def _place(position: Position) -> Place:
    return Place(shown(position.file), position.line, position.column)
