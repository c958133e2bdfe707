"""Notes hold what a table's JSON must remember beyond its values, in the one key that flatc ignores."""

from __future__ import annotations

from collections.abc import Mapping

from pyschema.errors import DecodeError
from pyschema.runtime.json.scalars import read_string

KEY = "$schema"
KEEP_ORDER = "keep_order"
TRAILING = "$trailing"
"""This note has the count of bytes after the buffer, which is negative if it is in doubt."""
NON_UTF8 = "$non_utf8"
"""This note is in a root below which some string is not UTF-8."""
PREFIX = "pyschema:"
UNKNOWN_KEY = "$unknown"
"""This key marks an object that lacks something from a newer schema. flatc refuses it, as it should."""


def spell(notes: Mapping[str, object]) -> str:
    names = sorted(notes, key=lambda name: name == NON_UTF8)
    return " ".join([PREFIX, *(f"{name}={notes[name]}" for name in names)])


def parse(data: Mapping[object, object]) -> dict[str, str]:
    """Return an object's notes by name. Any other string, such as an editor's schema URL, has none."""
    try:
        text = read_string(data.get(KEY, ""))
    except DecodeError as error:
        raise error.inside(KEY) from None
    words = text.removeprefix(PREFIX).split() if text.startswith(PREFIX) else []
    return {name: note for name, _, note in (word.partition("=") for word in words)}


def trailing_bytes(noted: Mapping[str, str]) -> int:
    count = noted.get(TRAILING, "0")
    if not (count.isascii() and count.removeprefix("-").isdigit() and len(count) < 20):
        raise DecodeError(f"the note `{TRAILING}` is damaged", KEY)
    return int(count)
