"""These functions word the parts that many messages share: counts, lists and suggestions."""

from __future__ import annotations

from collections.abc import Iterable

_MOST_LISTED = 20
_LONGEST_WORD = 200


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(words: Iterable[str], most: int = 5) -> str:
    """Join the first few words with commas, and end with dots if there are more."""
    shown = list(words)
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])


def nearest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """Find the known word that is most like `word`, whatever its letter case, if any is near."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word[:_LONGEST_WORD].lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Word the end of a message about an unknown word: the nearest of `choices`, or else a list of them."""
    known = sorted(set(choices))
    if meant := nearest(word, known, 0.6):
        return f"did you mean `{meant}`?"
    return f"the choices are {listed(known, _MOST_LISTED)}" if known else "there are none"


def folded(name: str) -> str:
    """Take case and underscores out of a name: `UByte` and `U_BYTE` are one member of an enum."""
    return name.replace("_", "").upper()
