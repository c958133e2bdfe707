"""The numbers of enum and union members, which are all that a buffer stores of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from pyschema.checks.lint.rule import Linted, Problem, rule
from pyschema.model import Enum, Member, Union, namespace_of

_FEWEST_SORTED = 5
"""Five names are in alphabetical order by chance once in 120 times."""
_MOST_COUNTED = 20
_END_MARKER = re.compile(r"(?:\w+_)?(?:COUNT|SENTINEL)|NUM_\w+|MAX_VALUE|_*LAST_*", re.IGNORECASE)


@rule("duplicate-value", "Give it a number of its own, or delete it.")
def duplicate_value(linted: Linted) -> Iterator[Problem]:
    """Two members have one number."""
    for type_, _ in linted.own_types():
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
    linted: Linted, risk: Callable[[Sequence[Member], Sequence[int]], str | None]
) -> Iterator[Problem]:
    for type_, _ in linted.own_types():
        if not isinstance(type_, Enum | Union) or all(member.is_numbered for member in type_.members):
            continue
        is_flags = isinstance(type_, Enum) and type_.bit_flags
        numbers = [member.value.bit_length() - 1 if is_flags else member.value for member in type_.members]
        if reason := risk(type_.members, numbers):
            index = [member.is_numbered for member in type_.members].index(False)
            example = f"{_spelled(type_.members[index], namespace_of(type_.name))} = {numbers[index]}"
            fix = f"State each member's number, as in `{example}`. That changes no stored byte."
            message = f"{type_.name} is numbered by position, and {reason}"
            yield Problem(type_.name, message, type_.position, fix)


def _spelled(member: Member, namespace: str) -> str:
    """Write a member as a schema does. That of a union is the name of a type, or an alias for one."""
    full = str(member.type or member.name)
    near = full.removeprefix(f"{namespace}.")
    plain = (held for held in (near, full) if held.replace(".", "_") == member.name)
    return next(plain, f"{member.name}: {near}")


def _invitation(members: Sequence[Member], numbers: Sequence[int]) -> str | None:
    """Say what, if anything, makes it likely that someone adds a member in the middle."""
    names, last = [member.name.lower() for member in members], members[-1]
    if len(members) > 1 and not last.is_numbered and _END_MARKER.fullmatch(last.name):
        return f"a new member before the closing {last.name} renumbers that"
    # Names such as V1, V2, V3 are in order because each was added at the end.
    is_series = len({name.rstrip("0123456789") for name in names}) == 1
    if len(members) >= _FEWEST_SORTED and names == sorted(names) and not is_series:
        return "a new member that keeps the alphabetical order renumbers those after it"
    for (member, number), (following, its_number) in pairwise(zip(members, numbers, strict=True)):
        if not member.is_numbered and following.is_numbered and its_number == number + 1:
            return f"a new member before {member.name} gives it the number of {following.name}"
    if sum(not member.is_numbered for member in members) > _MOST_COUNTED:
        return f"among {len(members)} members a reviewer cannot see which numbers a change moves"
    return None
