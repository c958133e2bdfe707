"""These functions tell whether the buffer that a value was read from held more than the value does."""

from __future__ import annotations

from typing import Any

from pyschema.runtime.mirror.markers import Incomplete, UnknownMember
from pyschema.runtime.plan.kind import Lazy
from pyschema.runtime.views.records import RecordView

_LEAVES = (int, float, str, bytes)


def bytes_after(root: object) -> tuple[int, bool]:
    """Count the bytes that followed a table's buffer, and say whether that is in doubt."""
    count = root.__trailing_bytes__ if isinstance(root, Incomplete) else 0
    return abs(count), count < 0


def has_unknown_fields(value: object, *, deep: bool = True) -> bool:
    """Tell whether a table, vector or view holds anything that had fields or members of a newer schema.

    Unless `deep`, only the table's own fields count, which takes no time.
    """
    waiting: list[Any] = [value]
    seen: dict[int, object] = {}
    while waiting:
        part = waiting.pop()
        if isinstance(part, UnknownMember) or (isinstance(part, Incomplete) and part.__unknown_fields__):
            return True
        if not deep or part is None or isinstance(part, _LEAVES) or id(part) in seen:
            continue
        seen[id(part)] = part
        if isinstance(part, RecordView | Lazy):
            lazy = part if isinstance(part, Lazy) else part.__state__
            waiting.append(lazy.whole(skips_bulk=True))
        elif isinstance(part, list | tuple):
            waiting += () if part and isinstance(part[0], int | float) else part
        else:
            waiting += [getattr(part, name, None) for name in getattr(part, "__dataclass_fields__", ())]
    return False
