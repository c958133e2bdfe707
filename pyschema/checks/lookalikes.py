"""Finding a renamed type by the names of its fields or members, without comparing every pair."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

_Item = TypeVar("_Item")

_MOST_CANDIDATES = 16
"""If more types than this share even the rarest names, the first of them are as good as any."""


def likeness(a: Iterable[str], b: Iterable[str]) -> float:
    """The share of all their names that two things have in common."""
    a, b = set(a), set(b)
    return len(a & b) / (len(a | b) or 1)


class Lookalikes(Generic[_Item]):
    """Items by the names of their parts. `is_free` turns false for good once an item has been paired."""

    def __init__(
        self, items: Iterable[tuple[_Item, Iterable[str]]], is_free: Callable[[_Item], bool]
    ) -> None:
        self._is_free = is_free
        self._all: deque[_Item] = deque()
        self._with_just: dict[frozenset[str], deque[_Item]] = {}
        self._with: dict[str, deque[_Item]] = {}
        for item, listed in items:
            names = frozenset(listed)
            self._all.append(item)
            self._with_just.setdefault(names, deque()).append(item)
            for name in names:
                self._with.setdefault(name, deque()).append(item)

    def candidates(self, names: Iterable[str]) -> list[_Item]:
        """One free item with just these names, or else a few that share the rarest of them, or else any."""
        wanted = frozenset(names)
        found = self._first_free(self._with_just.get(wanted, deque()), 1)
        if found:
            return found
        for name in sorted(wanted & self._with.keys(), key=lambda name: (len(self._with[name]), name)):
            fresh = self._first_free(self._with[name], _MOST_CANDIDATES - len(found))
            found += [item for item in fresh if not any(item is each for each in found)]
        return found or self._first_free(self._all, 1)

    def _first_free(self, items: deque[_Item], count: int) -> list[_Item]:
        """Paired items are dropped as they are met, so none is passed over twice."""
        found: list[_Item] = []
        while items and len(found) < count:
            if self._is_free(item := items.popleft()):
                found.append(item)
        items.extendleft(reversed(found))
        return found
