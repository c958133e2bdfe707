"""These functions word the parts that many messages share: counts, lists and suggestions."""

from __future__ import annotations

from collections.abc import Iterable

_MOST_LISTED = 20
_LONGEST_WORD = 200


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int = 5) -> str:
    """Join the first few items with commas, and count the rest."""
    shown = list(items)
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(map(str, shown[:most])) + more


def listed_lines(items: Iterable[object], indent: str = "  ", most: int = 10) -> str:
    """Put the first few items on a line each, and count the rest."""
    shown = list(items)
    if len(shown) > most:
        shown[most:] = [f"and {len(shown) - most:,} more"]
    return "\n".join(f"{indent}{item}" for item in shown)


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
