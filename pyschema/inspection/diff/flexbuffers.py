"""The values in which two FlexBuffers differ."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from pyschema.inspection.diff.tolerance import Tolerance
from pyschema.inspection.diff.value_text import value_text
from pyschema.runtime.json.flex import show


def flexbuffer_changes(old: bytes, new: bytes, path: str, tolerance: Tolerance) -> Iterator[tuple[str, str]]:
    """The path and the description of each change. Both FlexBuffers must have been verified."""
    return _changes(show(old), show(new), path, tolerance)


_ABSENT = object()


def _changes(old: Any, new: Any, path: str, tolerance: Tolerance) -> Iterator[tuple[str, str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key, _ABSENT), new.get(key, _ABSENT), f"{path}[{key!r}]", tolerance)
    elif isinstance(old, list) and isinstance(new, list):
        for index, (ours, theirs) in enumerate(zip_longest(old, new, fillvalue=_ABSENT)):
            yield from _changes(ours, theirs, f"{path}[{index}]", tolerance)
    elif type(old) is not type(new) or not (tolerance.admits(old, new) if type(old) is float else old == new):
        yield path, f"{_text(old)} -> {_text(new)}"


def _text(value: object) -> str:
    return "absent" if value is _ABSENT else "null" if value is None else value_text(value)
