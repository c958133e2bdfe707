"""The statements of a file: its namespace, the identifier of its root, and its includes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache

from pyschema.checks.declarations import closure
from pyschema.checks.lint.rule import Linted, Problem, rule
from pyschema.idl import syntax
from pyschema.model import namespace_of, short_name


@rule("missing-namespace", "Put `namespace NAME;` before the first declaration.")
def missing_namespace(linted: Linted) -> Iterator[Problem]:
    """Declarations stand outside a namespace."""
    for file, _, schema in linted.own_files:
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
    for file, written, _ in linted.own_files:
        if file.root and not file.identifier:
            result = "a buffer of another type can pass for one"
            message = f"the root {file.root} has no file_identifier, so {result}"
            yield Problem(file.root, message, written.roots[-1].position)


@rule("unused-include", "Delete the include.")
def unused_include(linted: Linted) -> Iterator[Problem]:
    """An include can be deleted.

    A file may use a type that reaches it only through other files. An include that passes such a type on
    is needed, even though the file that has it does not use the type.
    """
    absolute = cache(os.path.abspath)
    by_path = {absolute(file.path): file for entry in linted.entries for file in entry.files}
    includes = {path: set(map(absolute, file.includes)) for path, file in by_path.items()}
    word_homes: dict[str, set[str]] = {}
    for path, file in by_path.items():
        for word in _words_declared(file):
            word_homes.setdefault(word, set()).add(path)

    used: dict[str, set[str]] = {}
    indirect_users: dict[str, set[str]] = {}
    for path, file in by_path.items():
        used[path] = set(map(absolute, _files_of_types(file)))
        for word in set(_words_used(file)):
            homes = word_homes.get(word, set())
            used[path] |= set() if path in homes else homes
        for home in used[path] - includes[path] - {path}:
            indirect_users.setdefault(home, set()).add(path)

    @cache
    def passes_something_on(included: str) -> bool:
        inside = set(closure([included], includes.__getitem__))
        return any(not indirect_users.get(path, set()) <= inside for path in inside)

    for path, file in by_path.items():
        # A file with nothing of its own is there to gather others.
        if file.path not in linted.own or not (any(_declarations_and_services(file)) or file.roots):
            continue
        for included, written in file.includes.items():
            if absolute(included) not in used[path] and not passes_something_on(absolute(included)):
                name = os.path.basename(path)
                message = f"{name} uses nothing from {written.text}, yet its code cannot be built without it"
                yield Problem(f"{name}:{written.text}", message, written.position)


def _declarations_and_services(file: syntax.File) -> Iterator[syntax.Declaration]:
    return (stated for stated in file.statements if isinstance(stated, syntax.Declaration))


def _files_of_types(file: syntax.File) -> Iterator[str]:
    uses: list[syntax.TypeUse | None] = [*file.roots]
    for declaration in _declarations_and_services(file):
        uses.append(declaration.underlying)
        for item in declaration.items:
            uses += [item.type, item.inner]
    for use in uses:
        if use and isinstance(use.target, syntax.Declaration):
            yield use.target.position.file


def _words_declared(file: syntax.File) -> Iterator[str]:
    """Yield what a file offers under a bare name: attributes, and enums for the sake of defaults."""
    for statement in file.statements:
        if isinstance(statement, syntax.Directive):
            if statement.keyword == "attribute":
                yield statement.argument.text
        elif statement.kind in ("enum", "union"):
            yield f"{short_name(statement.name)}."


def _words_used(file: syntax.File) -> Iterator[str]:
    for declaration in _declarations_and_services(file):
        yield from declaration.attributes
        for item in declaration.items:
            yield from item.attributes
            if item.value and item.value.kind == "string":  # An integer may default to "Color.Red".
                yield from re.findall(r"\w+\.", item.value.text)
