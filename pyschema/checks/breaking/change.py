"""A `Change` holds two versions of one type, field, member or method, and a `ChangeRule` judges them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, get_type_hints

from pyschema.errors import Position
from pyschema.model import Declaration, Element, Schema
from pyschema.support.rules import Level, Rule

KEEP_THE_NAME = "Keep the old name, or update whatever uses it and waive this."
UNDO = "Undo it, or update whatever relies on it and waive this."
OR_DECLARE = ' If it was renamed, put "OLD" = "NEW" in [tool.pyschema.breaking.renames].'


class Absent(NamedTuple):
    """Stands for a field or member that one version lacks, at the position of the type that would hold it."""

    position: Position | None


class Change(NamedTuple):
    subject: str
    old: Element | Absent
    new: Element | Absent
    old_schema: Schema
    new_schema: Schema
    owner: Declaration | None = None
    """The new version of the type that holds a field or member."""
    context: str = ""
    """Ends each message, if two different types are compared because one took the other's place."""
    may_be_searched: bool = False
    """Whether vectors of this type may have been stored, in which a key is looked up."""


Judge = Callable[[Any, Any, Change], Iterable[str]]


@dataclass(frozen=True)
class ChangeRule(Rule):
    judge: Judge
    old_kind: Any
    new_kind: Any


def rule(name: str, level: Level, fix: str) -> Callable[[Judge], ChangeRule]:
    """Make a rule of a function `(old, new, change)`, whose docstring states the rule's purpose.

    The function gets each change that fits the annotations of `old` and `new`. If the change breaks the
    rule, it yields the words that follow the subject in the message.
    """

    def make(judge: Judge) -> ChangeRule:
        kinds = get_type_hints(judge)
        return ChangeRule(name, level, fix, judge, kinds["old"], kinds["new"])

    return make
