"""A finding of `verify`, and the checks that tables of every kind need."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sized
from typing import NamedTuple, TypeAlias

from pyschema import UnknownMember, is_absent
from pyschema.errors import printable
from pyschema.executorch.format.dtypes import ITEM_SIZES

UPGRADE = "run `pyschema upgrade`"


class Problem(NamedTuple):
    """One thing that stops a program from running, at a field `path` such as `execution_plan[0].name`."""

    path: str
    message: str

    def __str__(self) -> str:
        return printable(f"{self.path}: {self.message}" if self.path else self.message)


Problems: TypeAlias = Iterator[Problem]


def under(place: str, problems: Iterable[Problem]) -> list[Problem]:
    """Put `place` in front of the path of each problem."""
    return [Problem(f"{place}.{path}" if path else place, message) for path, message in problems]


def present(table: object, *fields: str) -> Problems:
    """Report absent fields. The runtime reads many vectors without checking that they are stored."""
    for field in fields:
        value = getattr(table, field)
        if is_absent(value):
            hint = " (an empty vector must be stored too)" if value is not None else ""
            yield Problem(field, f"is absent, and the runtime needs it{hint}")


def whole_name(path: str, name: str | None) -> Problems:
    """Report a name with a NUL in it, which the runtime would cut short because it uses C strings."""
    if name and "\0" in name:
        yield Problem(path, f"{name!r} has a NUL in it, and the runtime reads it only up to there")


def needed_name(table: object, field: str) -> Problems:
    yield from present(table, field)
    yield from whole_name(field, getattr(table, field))


def known(path: str, number: int, choices: Container[int], noun: str) -> Problems:
    if number not in choices:
        yield Problem(path, f"{int(number)} is not a {noun} that the runtime knows")


def in_range(path: str, index: int, items: Sized, name: str) -> Problems:
    if not 0 <= index < len(items):
        yield Problem(path, f"index {index} is out of range: `{name}` has length {len(items)}")


def no_member(member: object) -> Problem:
    """Report a union that holds nothing that the runtime can use."""
    if isinstance(member, UnknownMember):
        return Problem("", f"is of kind {member.tag}, which the runtime does not know")
    return Problem("", "is absent, and the runtime needs it")


def aligned(path: str, position: int, scalar_type: int, subject: str = "") -> Problems:
    """Report elements of `scalar_type` that cannot be read in place at byte `position`."""
    size = min(ITEM_SIZES.get(scalar_type, 1), 8)
    if position % size:
        message = f"{subject} starts at byte {position}, which is not aligned for {size}-byte elements"
        yield Problem(path, message.lstrip())
