"""The statements of a file: its namespace, the identifier of its root, and its includes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache

from pyschema.checks.declarations import closure
from pyschema.checks.lint.rule import Linted, Problem, rule
from pyschema.model import namespace_of


@rule("missing-namespace", "Put `namespace NAME;` before the first declaration.")
def missing_namespace(linted: Linted) -> Iterator[Problem]:
    """Declarations stand outside a namespace."""
    for file, schema in linted.own_files:
        if names := [name for name in file.declarations if not namespace_of(name)]:
            which = f"{names[0]} is" if len(names) == 1 else f"{names[0]} and {len(names) - 1} more are"
            harm = "names clash with other code and Java cannot import them"
            message = f"{which} in no namespace, where {harm}"
            yield Problem(os.path.basename(file.path), message, schema.declarations[names[0]].position)


@rule(
    "missing-identifier",
    'Add `file_identifier "ABCD";`. If buffers are already stored without one, waive this instead.',
)
def missing_identifier(linted: Linted) -> Iterator[Problem]:
    """A root_type has no file_identifier."""
    for file, _ in linted.own_files:
        if file.root and not file.identifier:
            result = "a buffer of another type can pass for one"
            message = f"the root {file.root} has no file_identifier, so {result}"
            yield Problem(file.root, message, file.root_position)


@rule("unused-include", "Delete the include.")
def unused_include(linted: Linted) -> Iterator[Problem]:
    """An include can be deleted.

    A file may use a type that reaches it only through other files. An include that passes such a type on
    is needed, even though the file that has it does not use the type.
    """
    absolute = cache(os.path.abspath)
    includes: dict[str, set[str]] = {}
    indirect_users: dict[str, set[str]] = {}
    for file, _ in linted.files:
        path = absolute(file.path)
        includes[path] = set(map(absolute, file.includes))
        for home in set(map(absolute, file.needs)) - includes[path] - {path}:
            indirect_users.setdefault(home, set()).add(path)

    @cache
    def passes_something_on(included: str) -> bool:
        inside = set(closure([included], lambda path: includes.get(path, ())))
        return any(not indirect_users.get(path, set()) <= inside for path in inside)

    for file, _ in linted.own_files:
        if not (file.declarations or file.services or file.root):
            continue  # A file with nothing of its own is there to gather others.
        name = os.path.basename(file.path)
        for included, (written, position) in file.includes.items():
            if included not in file.needs and not passes_something_on(absolute(included)):
                message = f"{name} uses nothing from {written}, yet its code cannot be built without it"
                yield Problem(f"{name}:{written}", message, position)
