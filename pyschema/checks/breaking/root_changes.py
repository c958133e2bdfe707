"""Changes to what a file states: its root_type, file_identifier and file_extension."""

from __future__ import annotations

from collections.abc import Iterator

from pyschema.checks.findings import Finding, finding, locate
from pyschema.model import File


def statement_finding(rule: str, keyword: str, message: str, old: File, new: File) -> Finding:
    at = locate(new.path, rf"^(?:[^/]*[;}}])?\s*{keyword}\b")
    return finding(rule, new.root or old.root or "schema", message, at)


def statement_changes(old: File, new: File) -> Iterator[Finding]:
    if old.identifier != new.identifier and (old.root or old.identifier):
        change = f"file_identifier goes from {old.identifier or 'none'} to {new.identifier or 'none'}"
        message = f"{change}, so readers that check it refuse the other version's buffers"
        yield statement_finding("identifier-changed", "file_identifier", message, old, new)
    if old.extension and old.extension != new.extension:
        change = f"file_extension goes from {old.extension} to {new.extension or 'none'}"
        message = f"{change}, so files get other names"
        yield statement_finding("declaration-changed", "file_extension", message, old, new)
    if old.root and not new.root:
        message = f"{old.root} is no longer the root_type, so flatc cannot convert its JSON"
        yield statement_finding("root-removed", "root_type", message, old, new)
