"""Tables and structs are copied for `copy.deepcopy` here, field by field."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from enum import IntEnum, IntFlag
from typing import TYPE_CHECKING, Any, Final

from pyschema.runtime.mirror.generated import LEVELS_AT_ONCE, generated_fields
from pyschema.runtime.mirror.markers import AbsentBytes, AbsentList, AbsentStr, UnsortedList

if TYPE_CHECKING:
    from mypy_extensions import i64

_NEW: Final[Callable[..., object]] = object.__new__
_ENUMS: Final[tuple[type, ...]] = (IntEnum, IntFlag)


def deep_copy(record: object, memo: dict[Any, object]) -> object:
    """Copy a table or struct of a mirror. As in `deepcopy`, `memo` has each copy by its original's `id`."""
    return _copy(record, memo, LEVELS_AT_ONCE)


def _copy(value: object, memo: dict[Any, object], levels: i64) -> object:
    cls: Any = type(value)
    if cls is int or cls is str or cls is float or value is None or cls is bool or cls is bytes:
        return value
    is_list = cls is list or cls is AbsentList or cls is UnsortedList
    if not is_list and (cls is AbsentBytes or cls is AbsentStr or _is_member(value)):
        return value
    names = None if is_list else generated_fields(cls)
    if not levels or (names is None and not is_list):
        return deepcopy(value, memo)
    key: object = id(value)
    made: Any = memo.get(key)
    if made is not None:
        return made
    if names is None:
        assert isinstance(value, list)
        items: list[object] = [] if cls is list else cls()
        memo[key] = items
        for item in value:
            items.append(_copy(item, memo, levels - 1))
        return items
    made = memo[key] = _NEW(cls)
    name: Any
    for name in names:
        object.__setattr__(made, name, _copy(getattr(value, name), memo, levels - 1))
    return made


def _is_member(value: object) -> bool:
    return isinstance(value, int) and isinstance(value, _ENUMS)
