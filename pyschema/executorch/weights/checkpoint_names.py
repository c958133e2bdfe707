"""Naming a program's constants after a checkpoint."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pyschema.executorch.contents import Entry
from pyschema.executorch.program.tensor_names import EmbeddedTensor, view_key
from pyschema.executorch.program.tensors import Storage
from pyschema.executorch.weights.matching import Match
from pyschema.executorch.weights.places import TensorPlace


def recover_names(
    weights: Sequence[EmbeddedTensor],
    matches: Mapping[TensorPlace, Match],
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
    claims: dict[tuple[str, ...], list[EmbeddedTensor]] = defaultdict(list)
    for weight in found:
        keys = _certain_keys([by_tensor.get(id(tensor)) for tensor in weight.tensors])
        if keys and checkpoint[keys[0]].array().dtype.name == weight.layout.dtype.name:
            claims[keys].append(weight)
    renamed = 0
    for (key, *tied), claimants in sorted(claims.items(), key=lambda claim: len(claim[0])):
        shape = checkpoint[key].array().shape
        whole = [weight for weight in claimants if weight.layout.sizes == shape]
        views = [weight for weight in claimants if weight.layout.sizes != shape]
        # Several keys for one value are tied parameters, unless there are several constants for them too.
        if key in used or len({weight.layout for weight in whole}) != 1 or (tied and len(whole) > 1):
            continue
        used.add(key)
        names = [key] * len(whole) + [view_key(key, number) for number in range(1, len(views) + 1)]
        for weight, name in zip(whole + views, names, strict=True):
            weight.name, weight.made_up = name, False
        renamed += len(claimants)
    return renamed, len(found) - renamed


def _certain_keys(uses: Sequence[Match | None]) -> tuple[str, ...]:
    """The checkpoint's keys that a constant is known to hold in every method that uses it."""
    first, *others = {
        tuple(source.key for source in use.certain if source.arrangement.is_plain) if use else ()
        for use in uses
    }
    # With several keys to choose from, each method may have meant another.
    return first if not others and (len(first) == 1 or len(uses) == 1) else ()
