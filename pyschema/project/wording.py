"""Parts of messages."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

_MOST_LISTED = 20


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest of `choices`, or else a list of them."""
    by_lower = {choice.lower(): choice for choice in sorted(choices)}
    if nearest := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"did you mean `{by_lower[nearest[0]]}`?"
    listed = list(by_lower.values())
    rest = ", ..." * (len(listed) > _MOST_LISTED)
    return f"the choices are {', '.join(listed[:_MOST_LISTED])}{rest}" if listed else "there are none"
