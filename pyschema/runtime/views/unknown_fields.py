"""These functions tell whether the buffer that a value was read from held more than the value does."""

from __future__ import annotations

from typing import Any

from pyschema.runtime.binary.walk import Walk
from pyschema.runtime.mirror.markers import Incomplete, UnknownMember
from pyschema.runtime.views.parts import RecordState, VectorView
from pyschema.runtime.views.records import RecordView

_LEAVES = (int, float, str, bytes)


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
        if isinstance(part, RecordView | VectorView):
            if _leads_to_newer_data(part if isinstance(part, VectorView) else part.__state__):
                return True
        elif isinstance(part, list | tuple):
            waiting += () if part and isinstance(part[0], int | float) else part
        else:
            waiting += [getattr(part, name, None) for name in getattr(part, "__dataclass_fields__", ())]
    return False


def _leads_to_newer_data(part: RecordState | VectorView) -> bool:
    walk = Walk()
    if isinstance(part, VectorView) and not part.element.is_inline:
        part.within_budgets(walk.elements, None, part.element, part.tags, part.start, part.length, part.depth)
    elif isinstance(part, RecordState) and not part.kind.is_inline:
        part.within_budgets(walk.table, part.plan, part.place, part.depth)
    return bool(walk.newer)
