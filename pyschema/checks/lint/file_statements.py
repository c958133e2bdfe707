"""Statements that a file should make: its namespace, and an identifier for its root."""

from __future__ import annotations

import os
from collections.abc import Iterator

from pyschema.checks.findings import Finding, finding
from pyschema.idl import syntax
from pyschema.model import File, Schema, namespace_of


def missing_namespace(file: File, schema: Schema) -> Iterator[Finding]:
    if names := [name for name in file.declarations if not namespace_of(name)]:
        which = f"{names[0]} is" if len(names) == 1 else f"{names[0]} and {len(names) - 1} more are"
        message = f"{which} in no namespace, where names clash with other code and Java cannot import them"
        at = schema.declarations[names[0]].position
        yield finding("missing-namespace", os.path.basename(file.path), message, at)


def missing_identifier(file: File, written: syntax.File) -> Iterator[Finding]:
    if file.root and not file.identifier:
        message = f"the root {file.root} has no file_identifier, so a buffer of another type can pass for one"
        yield finding("missing-identifier", file.root, message, written.roots[-1].position)
