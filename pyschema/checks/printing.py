"""A report is printed here as text, as JSON, or as GitHub's workflow commands."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

from pyschema.checks.report import Report
from pyschema.errors import Position, printable
from pyschema.support.rules import LEVELS, Finding
from pyschema.support.wording import counted


def as_text(report: Report) -> str:
    lines = []
    for fix, findings in groupby(report.findings, lambda finding: finding.fix):
        for finding in findings:
            lines.append(f"{finding.position}: {_title(finding)}: {finding.message}")
            lines += [f"    {place}" for place in _other(finding)]
        lines.append(f"    fix: {fix}")
    lines += [f"waived: {found.rule} for {found.subject}: {why}" for found, why in report.waived.items()]
    lines += [f"note: {note}" for note in report.notes]
    return "\n".join(map(printable, [*lines, *_summary(report)]))


def as_json(report: Report) -> str:
    findings = list(map(_plain, report.findings))
    waived = [{"finding": _plain(finding), "reason": reason} for finding, reason in report.waived.items()]
    whole = {"checked": report.checked, "findings": findings, "waived": waived, "notes": report.notes}
    return json.dumps(whole, indent=2)


def as_github(report: Report) -> str:
    lines = [_annotation(finding) for finding in report.findings]
    lines += [f"::notice::{_escape(note)}" for note in report.notes]
    return "\n".join([*lines, *map(printable, _summary(report))])


FORMATS: dict[str, Callable[[Report], str]] = {"text": as_text, "json": as_json, "github": as_github}


def _plain(finding: Finding) -> dict[str, object]:
    facts = {name: value for name, value in vars(finding).items() if name != "is_waivable"}
    return {name: value._asdict() if isinstance(value, Position) else value for name, value in facts.items()}


def _title(finding: Finding) -> str:
    return f"{finding.rule} [{finding.level}]" if finding.level in LEVELS else finding.rule


def _other(finding: Finding) -> list[str]:
    return [f"{'before' if finding.level in LEVELS else 'schema'}: {finding.other}"] if finding.other else []


def _summary(report: Report) -> Iterator[str]:
    count = counted(len(report.findings), "finding") if report.findings else "No findings"
    waived = f", {len(report.waived)} waived" if report.waived else ""
    notes = f", but see {counted(len(report.notes), 'note')}" if report.notes and not report.findings else ""
    yield f"{count}{waived}{notes}: checked {report.checked}."
    if waivable := next((finding for finding in report.findings if finding.is_waivable), None):
        command = {"drift": "check", "lint": "lint"}.get(waivable.level, "breaking")
        yield "To accept a finding, give the reason in pyproject.toml:"
        yield f"    [[tool.pyschema.{command}.waivers]]"
        yield f'    rule = "{waivable.rule}"'
        yield f"    subject = {json.dumps(waivable.subject, ensure_ascii=False)}"
        yield '    reason = "..."'


def _annotation(finding: Finding) -> str:
    at = finding.position
    file = _escape(_in_repository(at.file)).replace(":", "%3A").replace(",", "%2C")
    properties = {"file": file, "line": at.line, "col": at.column, "title": _title(finding)}
    head = ",".join(f"{name}={value}" for name, value in properties.items() if value)
    body = [finding.message, *_other(finding), finding.fix]
    return f"::error {head}::" + "%0A".join(map(_escape, body))


def _in_repository(file: str) -> str:
    """GitHub reads a path from the top of the repository, whichever folder the step ran in."""
    path, here = Path(os.path.abspath(file)), Path.cwd()
    tops = (folder for folder in (here, *here.parents) if (folder / ".git").exists())
    top = next(tops, None) or os.environ.get("GITHUB_WORKSPACE")
    return path.relative_to(top).as_posix() if top and path.is_relative_to(top) else file


def _escape(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
