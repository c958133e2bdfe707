"""What a table's JSON must remember beyond its values. It goes in the one extra key that flatc ignores."""

from __future__ import annotations

from typing import Any

from pyschema.errors import DecodeError
from pyschema.runtime.text.scalars import read_string

KEY = "$schema"
KEEP_ORDER = "keep_order"

_PREFIX = "pyschema:"


def add(data: dict[str, Any], name: str, note: str) -> None:
    data[KEY] = f"{data.get(KEY, _PREFIX)} {name}={note}"


def parse(value: Any) -> dict[str, str]:
    """The note of each field that has one. Any other string, such as an editor's schema URL, has none."""
    try:
        text = read_string(value)
    except DecodeError as error:
        raise error.inside(KEY) from None
    words = text.removeprefix(_PREFIX).split() if text.startswith(_PREFIX) else []
    return {name: note for name, _, note in (word.partition("=") for word in words)}
