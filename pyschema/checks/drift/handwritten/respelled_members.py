"""Which member of a Python enum stands for a schema's member that it does not spell alike."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence

from pyschema.checks.drift.handwritten.class_source import PyMember
from pyschema.model import Member
from pyschema.wording import folded

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_LONGEST_GLUED_PREFIX = 32

_Keys = Callable[[Collection[str], Collection[str]], tuple[Mapping[str, str], Mapping[str, str]]]
"""Gives the names of two sides their keys, which are equal for names that are alike."""


def take_respelled(spare: dict[str, PyMember], wanted: Sequence[Member]) -> dict[str, PyMember]:
    """Remove and return the members that stand for the `wanted` ones under another spelling.

    Any likeness of names counts for more than an equal number. Otherwise a member with a wrong number would
    be taken for its neighbour.
    """
    likenesses: list[_Keys] = [
        lambda ours, theirs: (_folded(ours), _folded(theirs)),
        lambda ours, theirs: (_folded(ours), _longest_ends(theirs, ours)),
        lambda ours, theirs: (_longest_ends(ours, theirs), _folded(theirs)),
        lambda ours, theirs: (_stems(ours), _stems(theirs)),
    ]
    found: dict[str, PyMember] = {}

    def pair(our_key: Callable[[Member], object], their_key: Callable[[PyMember], object]) -> None:
        alike: dict[object, deque[str]] = {}
        for theirs in spare.values():
            alike.setdefault(their_key(theirs), deque()).append(theirs.name)
        for ours in wanted:
            if ours.name not in found and (names := alike.get(our_key(ours))):
                found[ours.name] = spare.pop(names.popleft())

    def pair_by(our_keys: Mapping[str, str], their_keys: Mapping[str, str]) -> None:
        pair(lambda one: (our_keys[one.name], one.value), lambda one: (their_keys[one.name], one.value))
        pair(lambda one: our_keys[one.name], lambda one: their_keys[one.name])

    for keys in likenesses:
        pair_by(*keys([ours.name for ours in wanted if ours.name not in found], spare))
    pair(lambda one: one.value, lambda one: one.value)
    return found


def _folded(names: Collection[str]) -> dict[str, str]:
    return {name: folded(name) for name in names}


def _longest_ends(names: Collection[str], others: Collection[str]) -> dict[str, str]:
    """For each name, the longest of the `others` that it starts or ends with: `Red` for `COLOR_RED`."""
    known = set(map(folded, others))
    keys = {}
    for name in names:
        words = _WORD.findall(name)
        ends = [folded("".join(end)) for cut in range(1, len(words)) for end in (words[cut:], words[:cut])]
        # A prefix may have nothing to set it off, as in `DTINT8`.
        ends += [folded(name)[cut:] for cut in range(1, min(len(folded(name)) - 2, _LONGEST_GLUED_PREFIX))]
        keys[name] = max((end for end in ends if end in known), key=len, default=folded(name))
    return keys


def _stems(names: Collection[str]) -> dict[str, str]:
    """Each name without the first and last words that most of them have: `RED` for `COLOR_RED` and `kRed`."""
    words = {name: _WORD.findall(name) for name in names}
    for end in (0, -1):
        while counts := Counter(each[end].upper() for each in words.values() if each[1:]):
            word, count = counts.most_common(1)[0]
            if count < 2 or 2 * count <= len(words):
                break
            for each in words.values():
                if each[1:] and each[end].upper() == word:
                    del each[end]
    return {name: "".join(each).upper() for name, each in words.items()}
