"""The numbers of enum and union members, which are all that a buffer stores of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from pyschema.checks.lint.rule import Linted, Problem, rule
from pyschema.idl import syntax
from pyschema.model import Enum, Member, Union

_FEWEST_SORTED = 5
"""Five names are in alphabetical order by chance once in 120 times."""
_MOST_COUNTED = 20
_END_MARKER = re.compile(r"(?:\w+_)?(?:COUNT|SENTINEL)|NUM_\w+|MAX_VALUE|_*LAST_*", re.IGNORECASE)


@rule("duplicate-value", "Give it a number of its own, or delete it.")
def duplicate_value(linted: Linted) -> Iterator[Problem]:
    """Two members have one number."""
    for type_, _, _ in linted.own_types():
        first: dict[int, Member] = {}
        for member in type_.members if isinstance(type_, Enum | Union) else ():
            if (earlier := first.setdefault(member.value, member)) is not member:
                subject = f"{type_.name}.{member.name}"
                what = f"is stored as {member.value}, like {earlier.name}, so one reads as the other"
                yield Problem(subject, f"{subject} {what}", member.position)


@rule("implicit-numbers", is_default=False)
def implicit_numbers(linted: Linted) -> Iterator[Problem]:
    """A member has no `= N`, so an insertion above it changes its number."""
    return _by_position(linted, lambda *_: "a new member anywhere but at the end renumbers those after it")


@rule("fragile-numbers")
def fragile_numbers(linted: Linted) -> Iterator[Problem]:
    """Members have no `= N` in a list that invites an insertion."""
    if implicit_numbers.id not in linted.enabled:  # That rule says all that this one does.
        yield from _by_position(linted, _invitation)


def _by_position(
    linted: Linted, risk: Callable[[Sequence[syntax.Item], Sequence[int]], str | None]
) -> Iterator[Problem]:
    for type_, written, _ in linted.own_types():
        if not isinstance(type_, Enum | Union) or all(item.value for item in written.items):
            continue
        is_flags = isinstance(type_, Enum) and type_.bit_flags
        numbers = [member.value.bit_length() - 1 if is_flags else member.value for member in type_.members]
        if reason := risk(written.items, numbers):
            index, item = next((index, item) for index, item in enumerate(written.items) if not item.value)
            held = f": {item.type.name}" if item.type and item.type.position != item.position else ""
            example = f"{item.name}{held} = {numbers[index]}"
            fix = f"State each member's number, as in `{example}`. That changes no stored byte."
            yield Problem(
                type_.name, f"{type_.name} is numbered by position, and {reason}", type_.position, fix
            )


def _invitation(items: Sequence[syntax.Item], numbers: Sequence[int]) -> str | None:
    """Say what, if anything, makes it likely that someone adds a member in the middle."""
    names = [item.name.lower() for item in items]
    if len(items) > 1 and not items[-1].value and _END_MARKER.fullmatch(items[-1].name):
        return f"a new member before the closing {items[-1].name} renumbers that"
    # Names such as V1, V2, V3 are in order because each was added at the end.
    is_series = len({name.rstrip("0123456789") for name in names}) == 1
    if len(items) >= _FEWEST_SORTED and names == sorted(names) and not is_series:
        return "a new member that keeps the alphabetical order renumbers those after it"
    for (item, number), (following, its_number) in pairwise(zip(items, numbers, strict=True)):
        if not item.value and following.value and its_number == number + 1:
            return f"a new member before {item.name} gives it the number of {following.name}"
    if sum(not item.value for item in items) > _MOST_COUNTED:
        return f"among {len(items)} members a reviewer cannot see which numbers a change moves"
    return None
