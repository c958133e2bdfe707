"""The classes that `==` and `deepcopy` can walk by themselves, since nothing but their fields is in them."""

from __future__ import annotations

from typing import Any, Final

LEVELS_AT_ONCE: Final = 8
"""After this many, a walk goes on by way of Python's own function, so that the recursion limit holds."""

_fields: Final[dict[Any, list[object]]] = {}


def generated_fields(cls: Any) -> list[object] | None:
    """List the attributes of a mirror's table or struct. A marker, view or user's class gives None."""
    names = _fields.get(cls)
    if names is None and _is_generated(cls):
        names = _fields[cls] = list(cls.__dataclass_fields__)
    return names


def _is_generated(cls: type) -> bool:
    scope: Any = getattr(cls, "__scope__", ())
    is_in_mirror = "__mirror__" in scope and scope.get(cls.__name__) is cls
    return is_in_mirror and hasattr(cls, "__dataclass_fields__") and not cls.__dictoffset__
