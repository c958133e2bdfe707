"""The form of a lint rule, and what it is given to look at."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pyschema.checks.own_files import OwnFiles
from pyschema.errors import Position
from pyschema.idl import Parsed, syntax
from pyschema.model import Declaration, File, Schema
from pyschema.support.rules import Rule


@dataclass(frozen=True)
class Linted:
    entries: Sequence[Parsed]
    own: OwnFiles
    languages: Sequence[str]
    enabled: set[str]
    """The ids of the rules that are in force."""

    @cached_property
    def files(self) -> list[tuple[File, syntax.File, Schema]]:
        """Each file once: in the model, as it is written, and with a schema that has it."""
        found: dict[str, tuple[File, syntax.File, Schema]] = {}
        for schema, files in self.entries:
            for file, written in zip(schema.files, files, strict=True):
                found.setdefault(os.path.abspath(file.path), (file, written, schema))
        return list(found.values())

    @cached_property
    def own_files(self) -> list[tuple[File, syntax.File, Schema]]:
        return [(file, written, schema) for file, written, schema in self.files if file.path in self.own]

    def own_types(self) -> Iterator[tuple[Declaration, syntax.Declaration, Schema]]:
        for _, file, schema in self.own_files:
            yield from ((schema.declarations[written.name], written, schema) for written in file.declarations)


class Problem(NamedTuple):
    subject: str
    message: str
    position: Position | None
    fix: str = ""
    """Advice for this very problem, in place of the rule's."""


Check = Callable[[Linted], Iterable[Problem]]


@dataclass(frozen=True)
class LintRule(Rule):
    check: Check
    is_default: bool


def rule(name: str, fix: str = "", *, is_default: bool = True) -> Callable[[Check], LintRule]:
    """Make a rule of a function that yields problems, and whose docstring states the rule's purpose."""
    return lambda check: LintRule(name, "lint", fix, check, is_default)
