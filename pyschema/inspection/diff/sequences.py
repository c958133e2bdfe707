"""Lining up two sequences, so that an insertion in one does not make all that follows look changed."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

_WINDOW = 8192
"""The most items of each side that are lined up at once. A longer insertion is found only in part."""

Pair = tuple[int | None, int | None]
"""A position in the old sequence and one in the new. None stands beside an item that only one side has."""


def line_up(old: Sequence[Sequence[Hashable]], new: Sequence[Sequence[Hashable]]) -> list[Pair]:
    """Pair the items of two sequences, in order.

    Each item is given as its keys, from the most exact to the least. Items with equal first keys are paired
    first, then those between them by their second keys, and so on. What is left between two pairs is paired
    by position if both sides have equally many items there.
    """
    levels = min((len(side[0]) for side in (old, new) if side), default=0)

    def pairs(ours: range, theirs: range, level: int) -> Iterator[Pair]:
        if level == levels or not (ours and theirs):
            if len(ours) == len(theirs):
                yield from zip(ours, theirs, strict=True)
            else:
                yield from ((at, None) for at in ours)
                yield from ((None, at) for at in theirs)
            return
        next_old = next_new = 0
        for i, j in _matches([old[at][level] for at in ours], [new[at][level] for at in theirs]):
            if (i, j) != (next_old, next_new):
                yield from pairs(ours[next_old:i], theirs[next_new:j], level + 1)
            yield ours[i], theirs[j]
            next_old, next_new = i + 1, j + 1
        yield from pairs(ours[next_old:], theirs[next_new:], level + 1)

    return list(pairs(range(len(old)), range(len(new)), 0))


def _matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """Return the positions of a long common subsequence. Working in windows keeps the cost linear."""
    i = j = 0
    while i < len(old) and j < len(new):
        found = _longest_common(old[i : i + _WINDOW], new[j : j + _WINDOW])
        is_last = i + _WINDOW >= len(old) and j + _WINDOW >= len(new)
        # Matches near a window's end may be wrong for want of what follows, so they are found again.
        kept = found if is_last else [pair for pair in found if max(pair) < _WINDOW // 2] or found[:1]
        yield from ((i + ours, j + theirs) for ours, theirs in kept)
        if is_last:
            return
        step_old, step_new = kept[-1] if kept else (_WINDOW // 2, _WINDOW // 2)
        i, j = i + step_old + 1, j + step_new + 1


def _longest_common(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Find the longest common subsequence, bit-parallel: one integer is a row of the usual table.

    difflib is not used, because it takes minutes on sequences as repetitive as the layers of a model.
    The table is built from the ends, so that the earliest of equally good matches is taken.
    """
    places: dict[Hashable, int] = {}
    for bit, key in enumerate(reversed(new)):
        places[key] = places.get(key, 0) | 1 << bit
    all_ones = (1 << len(new)) - 1
    rows, row = [], all_ones
    for key in reversed(old):
        matched = row & places.get(key, 0)
        row = ((row + matched) | (row - matched)) & all_ones
        rows.append(row)
    rows.reverse()
    found, i, j = [], 0, 0
    while i < len(old) and j < len(new):
        if old[i] == new[j]:
            found.append((i, j))
            i, j = i + 1, j + 1
        elif rows[i] >> (len(new) - 1 - j) & 1:  # A set bit says that leaving out `new[j]` loses nothing.
            j += 1
        else:
            i += 1
    return found
