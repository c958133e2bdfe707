"""The rules for what a file states: its root_type, file_identifier and file_extension."""

from __future__ import annotations

from collections.abc import Iterator

from pyschema.checks.breaking.change import OR_DECLARE
from pyschema.checks.breaking.type_rules import declaration_changed
from pyschema.checks.findings import Finding, Rule, locate
from pyschema.model import File

IDENTIFIER_CHANGED = Rule(
    "identifier-changed", "wire", "Restore the file_identifier, unless this is meant as a new format."
)
"""A file_identifier is added, changed or removed."""

ROOT_REMOVED = Rule("root-removed", "wire", "Restore root_type." + OR_DECLARE)
"""A root's table stays, but is no longer a root."""


def statement_finding(rule: Rule, keyword: str, message: str, old: File, new: File) -> Finding:
    at = locate(new.path, rf"^(?:[^/]*[;}}])?\s*{keyword}\b")
    return rule.finding(new.root or old.root or "schema", message, at)


def statement_changes(old: File, new: File) -> Iterator[Finding]:
    if old.identifier != new.identifier and (old.root or old.identifier):
        change = f"file_identifier goes from {old.identifier or 'none'} to {new.identifier or 'none'}"
        message = f"{change}, so readers that check it refuse the other version's buffers"
        yield statement_finding(IDENTIFIER_CHANGED, "file_identifier", message, old, new)
    if old.extension and old.extension != new.extension:
        change = f"file_extension goes from {old.extension} to {new.extension or 'none'}"
        message = f"{change}, so files get other names"
        yield statement_finding(declaration_changed, "file_extension", message, old, new)
    if old.root and not new.root:
        message = f"{old.root} is no longer the root_type, and no root reads its buffers"
        yield statement_finding(ROOT_REMOVED, "root_type", message, old, new)
