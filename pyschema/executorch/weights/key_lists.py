"""These functions match keys with users' patterns, and list keys in messages."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from pyschema.errors import Error
from pyschema.support.wording import listed

_KEYS_SHOWN = 3


def matches(key: str, pattern: str) -> bool:
    return key == pattern or fnmatchcase(key, pattern)


def matching_keys(keys: Collection[str], patterns: str | Iterable[str], owner: str) -> list[str]:
    """Return the keys that match any of the patterns. Raises `Error` for a pattern that none matches."""
    found: dict[str, None] = {}
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matched = [pattern] if pattern in keys else [key for key in keys if matches(key, pattern)]
        if not matched:
            raise Error(f"no key of {owner} matches {pattern!r}")
        found |= dict.fromkeys(matched)
    return list(found)


def some_of(keys: Iterable[str]) -> str:
    return listed(map(repr, keys), _KEYS_SHOWN)
