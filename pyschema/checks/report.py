"""A `Report` holds the outcome of one run of the gate, and a `Waiver` sets a finding aside."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pyschema.errors import Error, Position, SchemaError
from pyschema.model import Schema, name_endings, namespace_of
from pyschema.support.files import StrPath
from pyschema.support.rules import Finding, Rule, shown
from pyschema.support.wording import suggestion

STALE_WAIVER = Rule("stale-waiver", "config", "Delete the waiver.", is_waivable=False)
"""A waiver matches nothing, and would hide the next such finding."""

INVALID_SCHEMA = Rule("invalid-schema", "schema", "Correct the schema.", is_waivable=False)
"""A schema cannot be read."""


@dataclass(frozen=True)
class Waiver:
    rule: str
    subject: str
    """The subject may leave out its namespace. Except for a breaking change, `*` stands for any text."""
    reason: str

    def chooses(self, by_name: Mapping[str, list[Finding]]) -> list[Finding]:
        """Pick from the rule's findings, which are listed under each way to write their subjects."""
        matching = (name for name in by_name if fnmatchcase(name, self.subject))
        fitting = by_name.get(self.subject) or [found for name in matching for found in by_name[name]]
        exact = [found for found in fitting if found.subject == self.subject]
        subjects = sorted({found.subject for found in exact or fitting})
        if len(subjects) > 1 and "*" not in self.subject:
            raise Error(
                f"the waiver of {self.rule} for {self.subject} could mean {' or '.join(subjects)}; "
                "give its subject in full"
            )
        return exact or fitting


def check_rule(rule: str, known: Collection[str], where: str) -> None:
    if rule not in known:
        raise Error(f"{where} cannot be `{rule}`; {suggestion(rule, known)}")


def check_waivers(waivers: Iterable[Waiver], known: Collection[str], where: str) -> None:
    for index, waiver in enumerate(waivers):
        check_rule(waiver.rule, known, f"{where}.waivers[{index}].rule")
        if not waiver.reason.strip(". "):
            raise Error(f"{where}.waivers[{index}].reason must say why the finding is acceptable")


@dataclass
class Report:
    """A run passes if its `findings` are empty."""

    checked: str
    """What was compared, for the last line of the output."""
    findings: list[Finding] = field(default_factory=list)
    waived: dict[Finding, str] = field(default_factory=dict)
    """The findings that were set aside, with their reasons."""
    notes: list[str] = field(default_factory=list)
    """What was left out of the comparison, and why."""
    _used: set[Waiver] = field(default_factory=set)

    def add(self, findings: Iterable[Finding], waivers: Sequence[Waiver] = ()) -> None:
        """Take each finding once: schemas that share an include find the same things in it."""
        unique = dict.fromkeys(findings)
        by_rule: dict[str, dict[str, list[Finding]]] = {}
        for finding in unique if waivers else ():
            for ending in name_endings(finding.subject):
                by_rule.setdefault(finding.rule, {}).setdefault(ending, []).append(finding)
        for waiver in waivers:
            for finding in waiver.chooses(by_rule.get(waiver.rule, {})):
                self.waived.setdefault(finding, waiver.reason)
                self._used.add(waiver)
        self.findings += (finding for finding in unique if finding not in self.waived)

    def add_stale(self, waivers: Iterable[Waiver], config: Path, only: Sequence[Schema] = ()) -> None:
        """Report the waivers that set nothing aside. A run of `only` some schemas judges only theirs."""
        names = {ending for schema in only for name in schema.declarations for ending in name_endings(name)}
        for waiver in waivers:
            is_covered = not only or waiver.subject in names or namespace_of(waiver.subject) in names
            if is_covered and waiver not in self._used:
                message = f"the waiver of {waiver.rule} for {waiver.subject} matches no finding"
                at = locate(config, rf"""subject\s*=\s*["']{re.escape(waiver.subject)}["']""")
                self.findings.append(STALE_WAIVER.finding(waiver.subject, message, at))


def invalid_schema(error: SchemaError) -> Report:
    """Turn a schema's errors into a report, for the formats that other programs read."""
    findings = [INVALID_SCHEMA.finding(shown(at.file), message, at) for at, message, _ in error.diagnostics]
    return Report("nothing, since a schema is invalid", findings)


def locate(path: StrPath, pattern: str) -> Position:
    """Find the last line of a file that matches, for statements whose position no model keeps."""
    lines = Path(path).read_text("utf-8-sig", "replace").split("\n")
    matches = (number for number, line in enumerate(lines, 1) if re.search(pattern, line))
    return Position(os.fspath(path), max(matches, default=0))
