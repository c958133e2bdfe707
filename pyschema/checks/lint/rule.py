"""The form of a lint rule, and what it is given to look at."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pyschema.checks.own_files import OwnFiles
from pyschema.errors import Position
from pyschema.model import Declaration, File, Schema
from pyschema.support.rules import Rule


@dataclass(frozen=True)
class Linted:
    schemas: Sequence[Schema]
    own: OwnFiles
    languages: Sequence[str]
    enabled: set[str]
    """The ids of the rules that are in force."""

    @cached_property
    def files(self) -> list[tuple[File, Schema]]:
        """Each file once, with a schema that has it."""
        found: dict[str, tuple[File, Schema]] = {}
        for schema in self.schemas:
            for file in schema.files:
                found.setdefault(os.path.abspath(file.path), (file, schema))
        return list(found.values())

    @cached_property
    def own_files(self) -> list[tuple[File, Schema]]:
        return [(file, schema) for file, schema in self.files if file.path in self.own]

    def own_types(self) -> Iterator[tuple[Declaration, Schema]]:
        for file, schema in self.own_files:
            yield from ((schema.declarations[name], schema) for name in file.declarations)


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
