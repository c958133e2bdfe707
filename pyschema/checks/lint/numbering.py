"""The numbers of enum and union members, which are all that a buffer stores of them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from pyschema.checks.findings import Finding, finding
from pyschema.idl import syntax
from pyschema.model import Declaration, Enum, Member, Union

_FEWEST_SORTED = 5
"""Five names are in alphabetical order by chance once in 120 times."""
_MOST_COUNTED = 20
_END_MARKER = re.compile(r"(?:\w+_)?(?:COUNT|SENTINEL)|NUM_\w+|MAX_VALUE|_*LAST_*", re.IGNORECASE)


def duplicate_values(declaration: Declaration) -> Iterator[Finding]:
    if not isinstance(declaration, Enum | Union):
        return
    first: dict[int, Member] = {}
    for member in declaration.members:
        if (earlier := first.setdefault(member.value, member)) is not member:
            subject = f"{declaration.name}.{member.name}"
            message = f"{subject} is stored as {member.value}, like {earlier.name}, so one reads as the other"
            yield finding("duplicate-value", subject, message, member.position)


def shifting_numbers(declaration: Declaration, written: syntax.Declaration) -> Iterator[Finding]:
    """A member with no `= N` takes its number from its place, so an insertion above it changes that."""
    if not isinstance(declaration, Enum | Union) or all(item.value for item in written.items):
        return
    is_flags = isinstance(declaration, Enum) and declaration.bit_flags
    numbers = [member.value.bit_length() - 1 if is_flags else member.value for member in declaration.members]
    index = next(index for index, item in enumerate(written.items) if not item.value)
    example = f"{written.items[index].name} = {numbers[index]}"
    if held := written.items[index].type:
        is_alias = held.position != written.items[index].position
        example = example.replace(" =", f": {held.name} =") if is_alias else example
    reasons = {
        "implicit-numbers": "a new member anywhere but at the end renumbers those after it",
        "fragile-numbers": _invitation(written.items, numbers),
    }
    for rule, reason in reasons.items():
        if reason:
            message = f"{declaration.name} is numbered by position, and {reason}"
            found = finding(rule, declaration.name, message, declaration.position)
            yield replace(found, fix=found.fix.format(example=example))


def _invitation(items: Sequence[syntax.Item], numbers: Sequence[int]) -> str | None:
    """What, if anything, makes it likely that someone adds a member in the middle."""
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
