"""`lookup` finds a table or struct in a vector by its key."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TypeVar

from pyschema.errors import EncodeError
from pyschema.runtime.plan import keys
from pyschema.runtime.plan.planner import record_plan
from pyschema.runtime.views.parts import VectorView

_T = TypeVar("_T")


def lookup(items: Sequence[_T], key: object) -> _T | None:
    """Return the element of a view's or dataclass's keyed vector that has this key, or None.

    The search is binary. Since nothing guarantees the order, a miss is confirmed by reading every key: each
    time where they can change, and once for a sorted vector of a view of read-only memory.
    """
    if not items:
        return None
    plan = record_plan(type(items[0]))
    if plan.key is None:
        raise TypeError(f"{plan.name} has no key field")
    key_of = partial(keys.key_of, plan.key)
    try:
        wanted = keys.comparable(plan.key.kind, key)
        index = bisect_left(range(len(items)), wanted, key=lambda rank: key_of(items[rank]))
    except (AttributeError, EncodeError, TypeError):
        field = plan.key.declaration
        raise TypeError(f"{plan.name}.{field.name} is of type {field.type}, unlike {key!r}") from None
    if index < len(items) and key_of(items[index]) == wanted:
        return items[index]

    start, known_sorted = _sorted_vectors(items)
    if start in known_sorted:
        return None
    every_key = list(map(key_of, items))
    if all(earlier <= later for earlier, later in pairwise(every_key)):
        known_sorted.add(start)
    return items[every_key.index(wanted)] if wanted in every_key else None


def _sorted_vectors(items: object) -> tuple[int, set[int]]:
    """Return where a view's vector starts, and the starts of its buffer's vectors known to be sorted."""
    if not isinstance(items, VectorView) or not memoryview(items.buffer.memory(0, 0).obj).readonly:
        return 0, set()
    if items.buffer.sorted_vectors is None:
        items.buffer.sorted_vectors = set()
    return items.start, items.buffer.sorted_vectors
