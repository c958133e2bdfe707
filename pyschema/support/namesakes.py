"""`namesakes` tells which field or member is a respelling of which, in two versions of a type.

Callers stop where two namesakes differ in their numbers, so likeness can cause a refusal, and never a pass.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping

from pyschema.support.wording import folded

_Forms = Callable[[str], list[str]]


def namesakes(ours: Mapping[str, int], theirs: Mapping[str, object]) -> dict[str, str]:
    """Map our names to those of theirs that are the same, or so apart from case, underscores or one end.

    Each name comes with its number, which decides between names that are equally alike.
    """
    found = {name: name for name in ours if name in theirs}
    wanted, spare = ({name: None for name in names if name not in found} for names in (ours, theirs))

    def pair_by(our_forms: _Forms, their_forms: _Forms) -> None:
        if not (wanted and spare):
            return
        by_form: dict[str, list[str]] = {}
        for our in wanted:
            for form in our_forms(our):
                by_form.setdefault(form, []).append(our)
        alike = [
            ((-len(form), ours[our] != theirs[their]), our, their)
            for their in spare
            for form in their_forms(their)
            for our in by_form.get(form, ())
        ]
        for _, our, their in sorted(alike, key=lambda pair: pair[0]):
            if our in wanted and their in spare:
                found[our] = their
                del wanted[our], spare[their]

    pair_by(_whole, _whole)
    if len(wanted) > 1 and len(spare) > 1:
        pair_by(_after_prefix_of(wanted), _after_prefix_of(spare))
    pair_by(_whole, _ends)
    pair_by(_ends, _whole)
    return found


def _whole(name: str) -> list[str]:
    return [folded(name)]


def _after_prefix_of(names: Iterable[str]) -> _Forms:
    length = len(os.path.commonprefix(list(map(folded, names))))  # noqa: RUF071
    return lambda name: [folded(name)[length:]]


def _ends(name: str) -> list[str]:
    """List the ways in which a name starts or ends. One or two letters count only as a word of their own."""
    text, words = folded(name), name.upper().split("_")
    cuts = [end for length in range(3, len(text)) for end in (text[:length], text[-length:])]
    return [*cuts, words[0], words[-1]]
