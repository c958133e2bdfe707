"""A report as text, as JSON, or as GitHub's workflow commands."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from pyschema.checks.findings import LEVELS, Finding, Report
from pyschema.errors import printable


def as_text(report: Report) -> str:
    return "\n".join(map(printable, _text_lines(report)))


def as_json(report: Report) -> str:
    plain = asdict(report, dict_factory=lambda items: {k: v for k, v in items if k != "is_waivable"})
    return json.dumps(plain, indent=2)


def as_github(report: Report) -> str:
    lines = [_annotation(finding) for finding in report.findings]
    lines += [f"::notice::{_escape(note)}" for note in report.notes]
    return "\n".join([*lines, *map(printable, _summary(report))])


FORMATS: dict[str, Callable[[Report], str]] = {"text": as_text, "json": as_json, "github": as_github}


def _text_lines(report: Report) -> Iterator[str]:
    following = [finding.fix for finding in report.findings[1:]] + [""]
    for finding, next_fix in zip(report.findings, following, strict=False):
        yield f"{finding.position}: {_title(finding)}: {finding.message}"
        if finding.other:
            yield f"    {_other(finding)}"
        if finding.fix != next_fix:
            yield f"    fix: {finding.fix}"
    for waived in report.waived:
        yield f"waived: {waived.finding.rule} for {waived.finding.subject}: {waived.reason}"
    for note in report.notes:
        yield f"note: {note}"
    yield from _summary(report)


def _title(finding: Finding) -> str:
    return f"{finding.rule} [{finding.level}]" if finding.level in LEVELS else finding.rule


def _other(finding: Finding) -> str:
    return f"{'before' if finding.level in LEVELS else 'schema'}: {finding.other}"


def _summary(report: Report) -> Iterator[str]:
    count = len(report.findings)
    waived = f", {len(report.waived)} waived" if report.waived else ""
    yield f"{count or 'No'} finding{'' if count == 1 else 's'}{waived}: checked {report.checked}."
    if waivable := next((finding for finding in report.findings if finding.is_waivable), None):
        command = {"drift": "check", "lint": "lint"}.get(waivable.level, "breaking")
        yield "To accept a finding, give the reason in pyproject.toml:"
        yield f"    [[tool.pyschema.{command}.waivers]]"
        yield f'    rule = "{waivable.rule}"'
        yield f"    subject = {json.dumps(waivable.subject, ensure_ascii=False)}"
        yield '    reason = "..."'


def _annotation(finding: Finding) -> str:
    at = finding.position
    properties = {
        "file": _in_repository(at.file),
        "line": at.line,
        "col": at.column,
        "title": _title(finding),
    }
    head = ",".join(
        f"{name}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    body = [finding.message, *([_other(finding)] if finding.other else []), finding.fix]
    return f"::error {head}::" + "%0A".join(map(_escape, body))


def _in_repository(file: str) -> str:
    """GitHub reads a path from the top of the repository, whichever folder the step ran in."""
    path, here = Path(os.path.abspath(file)), Path.cwd()
    tops = (folder for folder in (here, *here.parents) if (folder / ".git").exists())
    top = next(tops, None) or os.environ.get("GITHUB_WORKSPACE")
    return path.relative_to(top).as_posix() if top and path.is_relative_to(top) else file


def _escape(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
