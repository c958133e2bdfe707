"""Finding the constants that an exporter cut out of a weight, as it does when it folds `positions[:8]`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from pyschema.executorch.contents import same_bytes
from pyschema.executorch.dtypes import Array
from pyschema.executorch.weights.arrangements import (
    Arrangement,
    Cut,
    arrangements,
    in_dtype,
    may_be_exported_as,
    squeezed,
)
from pyschema.executorch.weights.matching import CheckpointSource, Match, character_of
from pyschema.executorch.weights.places import TensorPlace

_MOST_POSITIONS = 16
"""A run that a tensor has more often than this has no certain position."""


def match_slices(places: Iterable[TensorPlace], arrays: Mapping[str, Array]) -> dict[TensorPlace, Match]:
    """The places that hold a run of a tensor's rows, or of its indices along another axis."""
    stored = {place: values for place in places if (values := _values(place)) is not None}
    by_first: dict[np.dtype[Any], dict[Any, list[TensorPlace]]] = defaultdict(lambda: defaultdict(list))
    for place, values in stored.items():
        by_first[values.dtype][values.flat[0].item()].append(place)
    found: dict[TensorPlace, list[CheckpointSource]] = defaultdict(list)
    for dtype, starting_with in by_first.items():
        for key, array in arrays.items():
            for axis in range(array.ndim) if array.size and may_be_exported_as(array.dtype, dtype) else ():
                firsts = _line(array, axis, 0, dtype).tolist()
                for first in starting_with.keys() & firsts:
                    for place in starting_with[first]:
                        cuts = islice(_cuts(array, axis, stored[place]), _MOST_POSITIONS + 1)
                        found[place] += (CheckpointSource(key, each) for each in cuts)
    matches = {}
    for place, sources in found.items():
        values = stored[place]
        is_distinctive, is_random = character_of(values)
        if not is_distinctive:  # All zeros are alike, so their shape has to speak for them.
            shape = squeezed(values.shape)
            sources = [
                each for each in sources if len(shape) > 1 and squeezed(each.arrangement.result) == shape
            ]
        if sources:
            is_certain = is_random and len(sources) <= _MOST_POSITIONS
            matches[place] = Match(sources, sources if is_certain else (), is_distinctive)
    return matches


def _values(place: TensorPlace) -> Array | None:
    if place.layout is None and isinstance(place.data, bytes | memoryview) and len(place.data) >= 4:
        return np.frombuffer(place.data, "<f4", len(place.data) // 4)
    values = place.array() if place.is_readable else None
    return values if values is not None and values.size else None


def _line(array: Array, axis: int, corner: int, dtype: np.dtype[Any]) -> Array:
    """The first element, or with a `corner` of -1 the last, at each index of an axis."""
    with np.errstate(all="ignore"):
        return np.asarray(np.moveaxis(array, axis, -1)[(corner,) * (array.ndim - 1)], dtype)


def _cuts(array: Array, axis: int, values: Array) -> Iterator[Arrangement]:
    """The ways to get `values` by cutting an array along an axis. Every order keeps the two ends in place."""
    count, rest = divmod(values.size, array.size // array.shape[axis])
    if rest or count >= array.shape[axis]:
        return
    starts = _line(array, axis, 0, values.dtype) == values.flat[0]
    ends = _line(array, axis, -1, values.dtype) == values.flat[-1]
    shape = (*array.shape[:axis], count, *array.shape[axis + 1 :])
    for start in np.flatnonzero(starts[: len(starts) - count + 1] & ends[count - 1 :]).tolist():
        for order in arrangements(shape, [values.shape]):
            cut = order._replace(cut=Cut(axis, start, start + count))
            if same_bytes(in_dtype(cut.apply(array), values.dtype), values):
                yield cut
