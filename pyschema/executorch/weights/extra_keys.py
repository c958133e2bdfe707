"""Whether a key that a file does not name may still be one of its weights."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from math import prod

from pyschema.executorch.contents import Entry, same_entries, size_of
from pyschema.executorch.dtypes import Array
from pyschema.executorch.weights.arrangements import Shape, is_float, may_be_exported_as, squeezed
from pyschema.executorch.weights.derivation import Derivations
from pyschema.executorch.weights.matching import Match, arrays_of, character_of, match
from pyschema.executorch.weights.places import TensorPlace, is_literal, is_made_up
from pyschema.executorch.weights.slices import match_slices

_BITS_OF_AN_ELEMENT = (32, 16, 8, 4)


def unclaimed(places: Sequence[TensorPlace], matches: Mapping[TensorPlace, Match]) -> list[TensorPlace]:
    """The places whose key is not known. A second copy of a tensor may have a tied key of its own."""
    keys = {place: found.certain[0].key for place, found in matches.items() if found.certain}
    copies = Counter((place.method, key) for place, key in keys.items())
    return [
        place
        for place in places
        if is_made_up(place.name)
        and not is_literal(place.name)
        and (place not in keys or copies[place.method, keys[place]] > 1)
    ]


def possible_homes(
    extra: Mapping[str, Entry],
    places: Sequence[TensorPlace],
    rewritten: Container[TensorPlace],
    placed: Sequence[Entry],
) -> dict[str, TensorPlace]:
    """For each extra key that one of `places` may hold with an older value, such a place.

    A key is left out if its value is stored already, in a place that is not to be `rewritten`, or if it is
    tied to one of the `placed` new values.
    """
    by_size: dict[int, list[TensorPlace]] = defaultdict(list)
    by_row: dict[Shape, list[TensorPlace]] = defaultdict(list)
    for place in places:
        for size in _sizes(place):
            by_size[size].append(place)
        # A constant that belongs to no layer may be some rows of a larger weight.
        if place.layout and not place.layers and (row := squeezed(place.layout.sizes)[1:]):
            by_row[row].append(place)
    arrays = arrays_of(extra)
    homes = {}
    for key, array in arrays.items():
        cuts = [place for place in by_row[squeezed(array.shape)[1:]] if min(_sizes(place)) < array.size]
        if fitting := [place for place in by_size[array.size] + cuts if _may_hold(place, array)]:
            homes[key] = fitting
    if not homes:
        return {}
    kept = [place for place in places if place not in rewritten]
    matches = match(kept, extra)
    matches |= match_slices([place for place in kept if place not in matches], arrays)
    stored: set[str] = set()
    holders: dict[str, set[TensorPlace]] = defaultdict(set)
    for place, found in matches.items():
        stored.update(each.key for each in (found.equal if found.is_distinctive else found.certain))
        for source in found.equal:
            holders[source.key].add(place)
    unexplained = [place for place in kept if place not in matches]
    stored.update(Derivations(kept, unexplained, arrays, holders).recomputed.confirmed)
    return {
        key: others[0]
        for key, fitting in homes.items()
        if key not in stored
        and (others := [place for place in fitting if place not in holders[key]])
        and not _is_tied(extra[key], placed)
    }


def _sizes(place: TensorPlace) -> set[int]:
    """The numbers of elements that the weight in a place may have."""
    if place.weight:
        return {prod(place.weight.shape)}
    if place.layout is None:
        return {size_of(place.data) * 8 // bits for bits in _BITS_OF_AN_ELEMENT if place.data is not None}
    size = prod(place.layout.sizes)
    return {size, 2 * size} if place.layout.dtype.name in ("int8", "uint8") else {size}


def _may_hold(place: TensorPlace, array: Array) -> bool:
    if place.layout is None or may_be_exported_as(array.dtype, place.layout.dtype):
        return True
    return is_float(array.dtype) and place.layout.dtype.name in ("int8", "uint8", "int32")


def _is_tied(entry: Entry, placed: Sequence[Entry]) -> bool:
    is_distinctive, _ = character_of(entry.array())
    return is_distinctive and any(same_entries(entry, other) for other in placed)
