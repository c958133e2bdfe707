"""`repr` for tables, structs and views, short even where they hold bulk data."""

from __future__ import annotations

import reprlib
import threading
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from pyschema.errors import DecodeError
from pyschema.runtime.mirror.markers import unmarked

_LONGEST_VECTOR = 64
_SHOWN_OF_LONGER = 8
_LONGEST_TEXT = 1000
_SHOWN_OF_LONGER_TEXT = 64
_MOST_RECORDS = 2000
_DEEPEST = 32
"""Past either of these limits, a table or struct shows only its name."""


class _Progress(threading.local):
    depth = 0
    records = 0


_progress = _Progress()


@reprlib.recursive_repr()
def record_repr(record: Any) -> str:
    name = unmarked(type(record)).__qualname__
    _progress.records = _progress.records + 1 if _progress.depth else 1
    if _progress.records > _MOST_RECORDS or _progress.depth >= _DEEPEST:
        return f"{name}(...)"
    _progress.depth += 1
    try:
        shown = (f"{field.name}={_field_repr(record, field.name)}" for field in fields(record) if field.repr)
        return f"{name}({', '.join(shown)})"
    finally:
        _progress.depth -= 1


def _field_repr(record: object, name: str) -> str:
    try:
        return value_repr(getattr(record, name))
    except DecodeError as error:  # Only a view raises it.
        return f"<damaged: {error.reason}>"


def value_repr(value: Any) -> str:
    if isinstance(value, str | bytes | bytearray | memoryview):
        is_long = len(value) > _LONGEST_TEXT
        start = value[:_SHOWN_OF_LONGER_TEXT] if is_long else value
        text = repr(start.tobytes() if isinstance(start, memoryview) else start)
        unit = "characters" if isinstance(value, str) else "bytes"
        return f"{text}... <{len(value):,} {unit}>" if is_long else text
    if not isinstance(value, Sequence) or (isinstance(value, tuple) and len(value) <= _LONGEST_VECTOR):
        return repr(value)
    if len(value) <= _LONGEST_VECTOR:
        return f"[{', '.join(map(value_repr, value))}]"
    return f"[{', '.join(map(value_repr, value[:_SHOWN_OF_LONGER]))}, ... <{len(value):,} elements>]"
