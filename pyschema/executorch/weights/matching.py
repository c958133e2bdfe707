"""Finding a checkpoint's tensors in a program by their values, and saying when that is certain.

Equal bytes are not enough: all fresh biases are zeros, and so is a literal in the model's code. A place is
known to hold a key in these cases alone.

- The program names it so.
- Its values are distinctive, and its method has no more such places than there are such keys.
- It is, say, the bias of a layer whose weight is known, and the key is named like that weight's.
- It is the only layer that takes the output of a known `lora_A`, and the key is that one's `lora_B`.
- It is the only such parameter of any layer in its method, and the key the only one named for that role.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from pyschema.executorch.contents import Content, Entry, distinct, sha256_of, size_of
from pyschema.executorch.dtypes import Array
from pyschema.executorch.weights.arrangements import (
    Arrangement,
    Shape,
    arrangements,
    in_dtype,
    is_float,
    may_be_exported_as,
    squeezed,
)
from pyschema.executorch.weights.places import TensorPlace

_FLOAT32 = np.dtype(np.float32)
_SAMPLE = 256
_FEWEST_RANDOM_VALUES = 4
_MOST_TYPED_DIGITS = 5
# What the two halves of a low-rank adapter are called.
_SECOND_HALF = {"A": "B", "a": "b", "down": "up"}
_FIRST_HALF = re.compile(r"(?:(?<![A-Za-z])(?:a|down)|(?<![A-Z])A)(?![A-Za-z])")


class CheckpointSource(NamedTuple):
    """A key of the checkpoint, and the order in which a place has its elements."""

    key: str
    arrangement: Arrangement


class Match(NamedTuple):
    equal: Sequence[CheckpointSource]
    """The checkpoint's tensors that have the same values as the place, any of which it may hold."""
    certain: Sequence[CheckpointSource]
    """The tensors that the place is known to hold.

    There are several if they are tied, or cannot be told apart.
    """
    is_distinctive: bool
    """Whether its values would not be equal to another tensor's by chance."""


@dataclass(eq=False)
class _Group:
    """Places of one shape that have the same values, and the sources that have them too."""

    sources: list[CheckpointSource]
    is_distinctive: bool
    is_random: bool
    places: list[TensorPlace] = field(default_factory=list)
    by_key: dict[str, list[CheckpointSource]] = field(default_factory=dict)


def arrays_of(entries: Mapping[str, Entry]) -> dict[str, Array]:
    """The tensors among some entries, without the blobs."""
    return {key: entry.array() for key, entry in entries.items() if entry.layout}


def match(
    places: Sequence[TensorPlace],
    checkpoint: Mapping[str, Entry],
    quantized: Mapping[TensorPlace, Sequence[str]] = {},
) -> dict[TensorPlace, Match]:
    """The places that have the name or the values of one of a checkpoint's tensors.

    `quantized` has the keys of filters that are known by other means, which identify the biases beside them.
    """
    arrays = arrays_of(checkpoint)
    known: dict[TensorPlace, list[CheckpointSource]] = {
        place: [CheckpointSource(place.name, Arrangement.plain(arrays[place.name].shape))]
        for place in places
        if place.name in arrays
    }
    matches = {place: Match(sources, sources, False) for place, sources in known.items()}
    groups = _groups([place for place in places if place not in known], arrays)
    group_of = {place: group for group in groups for place in group.places}
    named = _kernel_homes(known)
    for group in groups:
        if group.is_distinctive:
            known |= dict.fromkeys(_unrivalled(group, named), group.sources)
    for place, keys in quantized.items():
        known[place] = [CheckpointSource(key, Arrangement.plain(arrays[key].shape)) for key in keys]
    _follow_adapters(group_of, known)
    _follow_layers(group_of, known)
    taken = {source.key for sources in known.values() for source in sources}
    for group in groups:
        known |= _only_of_their_role(group, group_of, known, taken)
    _follow_layers(group_of, known)

    homes = _kernel_homes(known)

    @cache
    def homeless(group: _Group, method: int | None) -> list[CheckpointSource]:
        """The sources that a place may still hold.

        A method's kernels read a parameter from one value only, so a second value with the same contents is
        something else.
        """
        place = group.places[0]
        return [
            each for each in group.sources if not (each.key in homes[method] and _is_as_it_is(place, each))
        ]

    for place, group in group_of.items():
        if group.is_distinctive:
            equal = group.sources
        else:
            equal = known.get(place) or (group.sources if place.is_packed else homeless(group, place.method))
        if equal:
            matches[place] = Match(equal, known.get(place, ()), group.is_distinctive)
    return matches


def _groups(places: Sequence[TensorPlace], arrays: Mapping[str, Array]) -> list[_Group]:
    """Sort the places by their values. Only tensors whose size and samples agree are read whole."""
    places = [place for place in places if _size(place)]
    forms = list(_forms(places, arrays))
    present = [place for place in places if place.data is not None]
    contents = [content for *_, content in forms]
    numbers = distinct(contents + [_values(place) for place in present])[1]
    number_of: dict[TensorPlace, int | None] = dict(zip(present, numbers[len(forms) :], strict=True))
    if absent := [place for place in places if place.data is None and place.delegate]:
        # Without its data file a delegate's weight is still known by its key, which is its hash.
        sizes = set(map(_size, absent))
        hashes = {
            sha256_of(each): numbers[row] for row, each in enumerate(contents) if size_of(each) in sizes
        }
        number_of |= {place: hashes.get(place.key or "") for place in absent}
    rows_of: dict[int | None, list[int]] = defaultdict(list)
    for row in range(len(forms)):
        rows_of[numbers[row]].append(row)

    groups: dict[object, _Group] = {}
    for place, number in number_of.items():
        if number not in rows_of:
            continue
        identity = number, place.layout and (place.layout.dtype, place.layout.sizes)
        if identity not in groups:
            rows = [forms[row] for row in rows_of[number]]
            sources = [each for each, dtype, _ in rows if place.layout is None or dtype == place.layout.dtype]
            groups[identity] = _group(place, sources, arrays)
        groups[identity].places.append(place)
    return [group for group in groups.values() if group.sources]


def _size(place: TensorPlace) -> int:
    """The bytes of a place, or 0 if they cannot be compared."""
    stored = None if place.data is None else size_of(place.data)
    if place.layout is None:
        return stored or 0
    return place.layout.nbytes if stored is None or stored >= place.layout.nbytes else 0


def _values(place: TensorPlace) -> Content:
    array = place.array()
    assert place.data is not None
    return place.data if array is None else array


def _forms(
    places: Sequence[TensorPlace], arrays: Mapping[str, Array]
) -> Iterator[tuple[CheckpointSource, np.dtype[Any], Content]]:
    """Each tensor of the checkpoint in each order and dtype in which one of the places could have it."""
    shapes: dict[int, set[Shape]] = defaultdict(set)
    dtypes: dict[int, set[np.dtype[Any]]] = defaultdict(set)
    for layout in {place.layout for place in places if place.layout}:
        shapes[prod(layout.sizes)].add(layout.sizes)
        dtypes[prod(layout.sizes)].add(layout.dtype)
    blob_sizes = {_size(place) for place in places if place.layout is None}
    for key, array in arrays.items():
        in_blobs = {dtype for dtype in (array.dtype, _FLOAT32) if array.size * dtype.itemsize in blob_sizes}
        for dtype in sorted(dtypes[array.size] | in_blobs, key=str):
            if may_be_exported_as(array.dtype, dtype):
                for each in arrangements(array.shape, shapes[array.size]):
                    yield CheckpointSource(key, each), dtype, in_dtype(each.apply(array), dtype)


def _group(place: TensorPlace, sources: list[CheckpointSource], arrays: Mapping[str, Array]) -> _Group:
    """Make the group for a place, given the checkpoint's tensors whose bytes equal its own."""
    if not sources:
        return _Group([], False, False)
    is_distinctive, is_random = character_of(arrays[sources[0].key])
    if place.layout is not None:
        shape = squeezed(place.layout.sizes)
        # Only distinctive values are believed to be a reshaped parameter.
        sources = [each for each in sources if squeezed(each.arrangement.result) == shape] or [
            each for each in sources if is_distinctive and each.arrangement.is_plain
        ]
    group = _Group(sources, is_distinctive, is_random)
    for source in sources:
        group.by_key.setdefault(source.key, []).append(source)
    return group


def character_of(array: Array) -> tuple[bool, bool]:
    """Whether values are unlikely to be equal by chance, and whether they are also unlikely to be a
    literal in the model's code.
    """
    if array.size == 1:
        if array.dtype.name not in ("float32", "float64"):
            return False, False
        value = array.flat[0]
        return bool(
            np.isfinite(value) and array.dtype.type(f"{value:.{_MOST_TYPED_DIGITS}g}") != value
        ), False
    sample = array.flat[:: array.size // _SAMPLE | 1]
    if is_float(array.dtype):
        sample = sample.astype(np.float64)
        if len(set(sample[sample != np.round(sample)].tolist())) >= _FEWEST_RANDOM_VALUES:
            return True, True
    return bool((sample != sample[0]).any() or (array != array.flat[0]).any()), False


def _is_as_it_is(place: TensorPlace, source: CheckpointSource) -> bool:
    return bool(place.layout and source.arrangement == Arrangement.plain(place.layout.sizes))


def _kernel_homes(known: Mapping[TensorPlace, Sequence[CheckpointSource]]) -> dict[int | None, set[str]]:
    """For each method, the keys that its kernels are known to read."""
    homes: dict[int | None, set[str]] = defaultdict(set)
    for place, sources in known.items():
        if not place.is_packed:
            homes[place.method].update(each.key for each in sources if _is_as_it_is(place, each))
    return homes


def _unrivalled(group: _Group, named: Mapping[int | None, set[str]]) -> list[TensorPlace]:
    """The places of a group with distinctive values, except those that may be a literal or a frozen copy."""

    def has_rivals(place: TensorPlace) -> bool:
        # Each delegate and each view has a copy of its own, so many places with random values prove nothing.
        return not group.is_random or (not place.is_packed and _is_as_it_is(place, group.sources[0]))

    counts = Counter(place.method for place in group.places if has_rivals(place))
    free = {method: len(group.by_key.keys() - named[method]) for method in counts}
    return [
        place for place in group.places if not has_rivals(place) or counts[place.method] <= free[place.method]
    ]


def _follow_layers(
    group_of: Mapping[TensorPlace, _Group], known: dict[TensorPlace, list[CheckpointSource]]
) -> None:
    """Narrow down each place by the other parameters of its layers: `fc.weight` goes with `fc.bias`."""
    for place, group in group_of.items():
        if len(known.get(place, ())) == 1:
            continue
        keys = dict.fromkeys(
            key_for_role(source.key, other_role, role)
            for role, layer in place.layers
            for other_role, other in layer.items()
            if other is not place
            for source in known.get(other, ())
        )
        if sources := [source for key in keys for source in group.by_key.get(key or "", ())]:
            known[place] = sources


def _follow_adapters(
    group_of: Mapping[TensorPlace, _Group], known: dict[TensorPlace, list[CheckpointSource]]
) -> None:
    """Identify the second half of each low-rank adapter, which starts as zeros, by the first."""
    for first, sources in list(known.items()):
        second, *others = dict.fromkeys(first.feeds) or [first]
        if others or second in known or second not in group_of:
            continue
        keys = dict.fromkeys(
            key[: half.start()] + _SECOND_HALF[half[0]] + key[half.end() :]
            for key, _ in sources
            for half in _FIRST_HALF.finditer(key)
        )
        if found := [source for key in keys for source in group_of[second].by_key.get(key, ())]:
            known[second] = found


def key_for_role(key: str, role: str, wanted: str) -> str | None:
    """The key of another parameter of the same layer, such as `in_proj_bias` for `in_proj_weight`."""
    before, found, after = key.rpartition(role)
    return before + wanted + after if found and "." not in after else None


def _only_of_their_role(
    group: _Group,
    group_of: Mapping[TensorPlace, _Group],
    known: Mapping[TensorPlace, Sequence[CheckpointSource]],
    taken: set[str],
) -> dict[TensorPlace, list[CheckpointSource]]:
    """The parameters of layers for which one key is left, such as the weight of a model's only fresh norm."""
    if group.is_distinctive:
        return {}
    left: dict[tuple[int | None, str], list[TensorPlace]] = defaultdict(list)
    for place in group.places:
        if place not in known and place.layers:
            left[place.method, place.layers[0][0]].append(place)
    found = {}
    for (_, role), (place, *rivals) in left.items():
        keys = [key for key in group.by_key if key_for_role(key, role, role) and key not in taken]
        # A layer with a parameter that the checkpoint lacks was fused, and may have gained a bias.
        others = [other for _, layer in place.layers for other in layer.values()]
        if (
            len(keys) == 1
            and not rivals
            and all(other in group_of and other not in known for other in others)
        ):
            found[place] = group.by_key[keys[0]]
    return found
