"""Finding a table or struct by its key."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from struct import pack, unpack
from typing import Any, TypeVar

from pyschema.model import Scalar
from pyschema.runtime.plan import comparable, plan_of
from pyschema.runtime.views import VectorView

_T = TypeVar("_T")


def lookup(items: Sequence[_T], key: object) -> _T | None:
    """The element of a keyed vector, from a view or a dataclass, that has this key; None if there is none.

    The search is binary. Since nothing guarantees the order, a miss is confirmed by reading every key: each
    time for a list, and once for a sorted vector of a view.
    """
    if not items:
        return None
    plan = plan_of(type(items[0]))
    if plan.key is None:
        raise TypeError(f"{plan.name} has no key field")
    key_of, wanted = plan.sort_key, comparable(key)
    if plan.key.kind == "scalar" and plan.key.form == "single" and plan.key.scalar is Scalar.FLOAT32:
        key_of, wanted = lambda item: _as_float32(plan.sort_key(item)), _as_float32(key)

    try:
        index = bisect_left(items, wanted, key=key_of)
    except TypeError:
        raise TypeError(
            f"{plan.name}.{plan.key.name} is of type {plan.key.field.type}, unlike {key!r}"
        ) from None
    if index < len(items) and key_of(items[index]) == wanted:
        return items[index]
    if isinstance(items, VectorView) and items.start in items.reader.sorted_vectors:
        return None
    keys = list(map(key_of, items))
    if isinstance(items, VectorView) and all(a <= b for a, b in pairwise(keys)):
        items.reader.sorted_vectors += (items.start,)
    return items[keys.index(wanted)] if wanted in keys else None


def _as_float32(number: Any) -> Any:
    return unpack("f", pack("f", number))[0]
