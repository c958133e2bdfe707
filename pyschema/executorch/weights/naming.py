"""Naming a program's constants after a checkpoint."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pyschema.executorch.contents import Entry
from pyschema.executorch.program.names import Weight, view_key
from pyschema.executorch.program.tensors import Storage
from pyschema.executorch.weights.matching import Match
from pyschema.executorch.weights.places import Place


def recover_names(
    weights: Sequence[Weight],
    matches: Mapping[Place, Match],
    checkpoint: Mapping[str, Entry],
    taken: Iterable[str],
) -> tuple[int, int]:
    """Rename each constant that is certain to be one of the checkpoint's tensors, in its dtype and order.

    A wrong guess would send later updates to the wrong layer. Returns how many constants were renamed, and
    how many were left although the checkpoint has their values.
    """
    by_tensor = {id(place.tensor): found for place, found in matches.items() if place.tensor}
    used = {*taken, *(weight.name for weight in weights)}
    unnamed = [weight for weight in weights if weight.made_up and weight.storage is Storage.CONSTANT]
    found = [weight for weight in unnamed if id(weight.tensors[0]) in by_tensor]
    claims: dict[str, list[Weight]] = defaultdict(list)
    for weight in found:
        key = _certain_key([by_tensor.get(id(tensor)) for tensor in weight.tensors])
        if (
            key
            and key not in used
            and (layout := checkpoint[key].layout)
            and layout.dtype == weight.layout.dtype
        ):
            claims[key].append(weight)
    renamed = 0
    for key, claimants in claims.items():
        shape = checkpoint[key].array().shape
        if Counter(weight.layout.sizes for weight in claimants)[shape] != 1:
            continue
        claimants.sort(key=lambda weight: weight.layout.sizes != shape)
        for number, weight in enumerate(claimants):
            weight.name, weight.made_up = view_key(key, number) if number else key, False
        renamed += len(claimants)
    return renamed, len(found) - renamed


def _certain_key(uses: Sequence[Match | None]) -> str | None:
    """The key that all of a constant's uses, one in each method, are known to stand for."""
    keys = {
        tuple(source.key for source in use.certain if source.arrangement.is_plain) if use else ()
        for use in uses
    }
    first, *others = keys
    # Several keys for one value are tied parameters. Values in several methods may be different ones.
    return first[0] if first and not others and (len(first) == 1 or len(uses) == 1) else None
