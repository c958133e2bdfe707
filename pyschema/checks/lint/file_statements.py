"""Statements that a file should make: its namespace, and an identifier for its root."""

from __future__ import annotations

import os
from collections.abc import Iterator

from pyschema.checks.lint.rule import Linted, Problem, rule
from pyschema.model import namespace_of


@rule("missing-namespace", "Put `namespace NAME;` before the first declaration.")
def missing_namespace(linted: Linted) -> Iterator[Problem]:
    """Declarations stand outside a namespace."""
    for file, _, schema in linted.own_files:
        if names := [name for name in file.declarations if not namespace_of(name)]:
            which = f"{names[0]} is" if len(names) == 1 else f"{names[0]} and {len(names) - 1} more are"
            message = (
                f"{which} in no namespace, where names clash with other code and Java cannot import them"
            )
            yield Problem(os.path.basename(file.path), message, schema.declarations[names[0]].position)


@rule(
    "missing-identifier",
    'Add `file_identifier "ABCD";`. If buffers are already stored without one, waive this instead.',
)
def missing_identifier(linted: Linted) -> Iterator[Problem]:
    """A root_type has no file_identifier."""
    for file, written, _ in linted.own_files:
        if file.root and not file.identifier:
            result = "a buffer of another type can pass for one"
            message = f"the root {file.root} has no file_identifier, so {result}"
            yield Problem(file.root, message, written.roots[-1].position)
