"""Reports and comparisons as JSON."""

from __future__ import annotations

from math import isfinite
from typing import Any


def json_text(record: object) -> str:
    """Write a dataclass as JSON. NaN and infinities become `"nan"`, `"inf"`, `"-inf"`; bytes, hex."""
    import json

    return json.dumps(record, default=_fields, allow_nan=False, indent=2)


def _fields(record: Any) -> dict[str, object] | str:
    if isinstance(record, bytes):
        return record.hex()
    fields = {name: getattr(record, name) for name in record.__dataclass_fields__}
    odd = {
        name: str(value) for name, value in fields.items() if isinstance(value, float) and not isfinite(value)
    }
    return fields | odd
