"""Telling which name is a respelling of which, among the fields or members of two versions of a type.

Callers stop where two namesakes differ in their numbers, so likeness can cause a refusal, and never a pass.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping

from pyschema.support.wording import folded


def namesakes(ours: Mapping[str, int], theirs: Mapping[str, object]) -> dict[str, str]:
    """Map our names to those of theirs that are the same, or so apart from case, underscores or a prefix.

    Each name comes with its number. Theirs may have text instead, which counts as a name too.
    """
    found = {name: name for name in ours if name in theirs}
    wanted = {name: number for name, number in ours.items() if name not in found}
    spare = {name: value for name, value in theirs.items() if name not in found}

    def pair_by(our_key: Callable[[str], object], their_key: Callable[[str], object]) -> None:
        by_key = {their_key(name): name for name in reversed(spare)}
        for name in list(wanted):
            if our_key(name) in by_key:
                found[name] = by_key.pop(our_key(name))
                del wanted[name], spare[found[name]]

    pair_by(lambda name: (folded(name), ours[name]), lambda name: (folded(name), theirs[name]))
    pair_by(folded, folded)
    pair_by(str, theirs.get)
    if len(wanted) > 1 and len(spare) > 1:
        our_prefix, their_prefix = _shared_prefix(wanted), _shared_prefix(spare)
        pair_by(lambda name: folded(name)[our_prefix:], lambda name: folded(name)[their_prefix:])
    alike = _ending_alike(wanted, [name for name, value in spare.items() if isinstance(value, int)])
    pair_by(str, lambda name: next((own for own in alike.get(name, ()) if ours[own] == theirs[name]), None))
    pair_by(str, lambda name: next(iter(alike.get(name, ())), None))
    return found


def _shared_prefix(names: Collection[str]) -> int:
    return len(os.path.commonprefix(list(map(folded, names))))  # noqa: RUF071


def _ending_alike(ours: Collection[str], theirs: Collection[str]) -> dict[str, list[str]]:
    """Map each of their names to the longest of ours that start or end it, or else to ours that it does."""
    whole = {folded(name): name for name in ours}
    holding: dict[str, list[str]] = {}
    for name in ours:
        for end in _ends(name):
            holding.setdefault(end, []).append(name)
    found = {}
    for name in theirs:
        ends = [end for end in _ends(name) if end in whole]
        longest = [whole[end] for end in ends if len(end) == max(map(len, ends))]
        found[name] = longest or holding.get(folded(name), [])
    return found


def _ends(name: str) -> list[str]:
    """List the ways in which a name starts or ends. One or two letters count only as a word of their own."""
    text, words = folded(name), name.upper().split("_")
    cuts = [end for length in range(3, len(text)) for end in (text[:length], text[-length:])]
    return [*cuts, words[0], words[-1]]
