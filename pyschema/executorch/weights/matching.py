"""`find_sources` finds the keys of a checkpoint that stored tensors equal, bit for bit, in some order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from pyschema.executorch.format.contents import Entry, distinct, pieces, same_contents
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.weights.arrangements import (
    NARROW_FLOATS,
    Shape,
    Source,
    in_dtype,
    is_float,
    may_be_exported_as,
    orders,
)

_Id = TypeVar("_Id", bound=Hashable)

_SAMPLED = 64


def arrays_of(entries: Mapping[str, Entry]) -> dict[str, Array]:
    """Return the tensors among some entries, without the blobs."""
    return {key: entry.array() for key, entry in entries.items() if entry.layout}


def holds(stored: Array, source: Source, array: Array) -> bool:
    arranged = source.arrange(array, stored.shape, reshapes=False)
    return same_contents(in_dtype(arranged, stored.dtype), stored)


def is_uniform(array: Array) -> bool:
    if not array.size:
        return True
    first = array.flat[0]
    return bool(array.flat[-1] == first) and all((piece == first).all() for piece in pieces(array))


def is_telling(array: Array, copies: int = 1) -> bool:
    """Say whether values that a program stores in `copies` places show which tensor they are.

    Fresh parameters, literals in the model's code and what is computed from either are often equal. So one
    number repeated shows nothing. Nor do numbers that a person might type, unless several are stored once.
    """
    if array.size != 1 and is_uniform(array):
        return False
    if array.size > 1 and copies == 1:
        return True
    sample = array.flat[:: array.size // _SAMPLED | 1].tolist() if is_float(array.dtype) else []
    # Five digits give any narrow float, so several of those are judged by their exact values.
    precision = array.dtype.type if array.size == 1 or array.itemsize > 2 else float
    return any(precision(float(f"{number:.5g}")) != number for number in sample)


@dataclass(eq=False)
class _Wanted:
    """Stored values, without their repetitions along the axes `repeat`, and the sources found for them."""

    values: Array
    repeat: Shape = ()
    sources: list[Source] = field(default_factory=list)


def find_sources(stored: Mapping[_Id, Array], arrays: Mapping[str, Array]) -> dict[_Id, Sequence[Source]]:
    """Return the sources of each stored tensor that has any. Equal tensors share one list.

    Whole keys come first. Only what equals none is tried as a broadcast, a slice or a rounding.
    """
    numbers = distinct(list(stored.values()))[1]
    different: dict[Hashable, _Wanted] = {}
    wanted = {
        name: different.setdefault((number, values.dtype, values.shape), _Wanted(values))
        for (name, values), number in zip(stored.items(), numbers, strict=True)
    }
    with np.errstate(all="ignore"):
        _find_whole(list(different.values()), arrays)
        rest = [item for item in different.values() if not item.sources and item.values.size > 1]
        for item in rest:
            item.values, item.repeat = _without_repeats(item.values)
        _find_whole([item for item in rest if item.repeat], arrays)
        _find_slices([item for item in rest if not item.sources and item.values.size > 1], arrays)
        for rounded in NARROW_FLOATS:
            wide = [item for item in different.values() if not item.sources and item.values.dtype == "f4"]
            _find_whole(wide, arrays, rounded)
    return {name: item.sources for name, item in wanted.items() if item.sources}


def _find_whole(wanted: Sequence[_Wanted], arrays: Mapping[str, Array], rounded: str = "") -> None:
    """Match stored values with whole keys. Only those that agree in size and in both ends are read."""
    by_size: dict[int, dict[np.dtype[Any], dict[bytes, list[_Wanted]]]] = defaultdict(dict)
    for item in wanted:
        by_ends = by_size[item.values.size].setdefault(item.values.dtype, {})
        by_ends.setdefault(_ends(item.values).tobytes(), []).append(item)
    for key, array in arrays.items():
        source = Source(key, rounded=rounded)
        for dtype, by_ends in by_size[array.size].items():
            if may_be_exported_as(array.dtype, dtype):
                ends = _ends(array)
                for item in by_ends.get(source.arrange(ends, ends.shape).astype(dtype).tobytes(), ()):
                    _try_orders(item, source, array, array.shape)


def _ends(array: Array) -> Array:
    return array.flat[[0, array.size - 1]] if array.size else array


def _try_orders(item: _Wanted, source: Source, array: Array, shape: Shape) -> None:
    candidates = [source] if is_uniform(item.values) else orders(source, shape, item.values.shape)
    fitting = (found for found in candidates if holds(item.values, found, array))
    item.sources += (found._replace(repeat=item.repeat) for found in fitting)


def _without_repeats(values: Array) -> tuple[Array, Shape]:
    axes = []
    for axis, size in enumerate(values.shape):
        first = values[(slice(None),) * axis + (slice(1),)]
        if size > 1 and same_contents(np.broadcast_to(first, values.shape), values):
            values = first
            axes.append(axis)
    return values, tuple(axes)


def _find_slices(wanted: Sequence[_Wanted], arrays: Mapping[str, Array]) -> None:
    by_first: dict[np.dtype[Any], dict[Any, list[_Wanted]]] = defaultdict(lambda: defaultdict(list))
    for item in wanted:
        by_first[item.values.dtype][item.values.flat[0].item()].append(item)
    for dtype, starting_with in by_first.items():
        for key, array in arrays.items():
            for axis in range(array.ndim) if array.size and may_be_exported_as(array.dtype, dtype) else ():
                for first in starting_with.keys() & _edge(array, axis, 0, dtype).tolist():
                    for item in starting_with[first]:
                        for start, stop in _runs(array, axis, item.values):
                            shape = (*array.shape[:axis], stop - start, *array.shape[axis + 1 :])
                            _try_orders(item, Source(key, (axis, start, stop)), array, shape)


def _edge(array: Array, axis: int, corner: int, dtype: np.dtype[Any]) -> Array:
    """Return the first element, or with a `corner` of -1 the last, at each index of an axis."""
    return np.asarray(np.moveaxis(array, axis, -1)[(corner,) * (array.ndim - 1)], dtype)


def _runs(array: Array, axis: int, values: Array) -> Iterator[tuple[int, int]]:
    """Return the runs of indices along an axis that have the size and the two ends of `values`."""
    count, rest = divmod(values.size, array.size // array.shape[axis])
    if not rest and count < array.shape[axis]:
        starts = _edge(array, axis, 0, values.dtype) == values.flat[0]
        stops = _edge(array, axis, -1, values.dtype) == values.flat[-1]
        for start in np.flatnonzero(starts[: len(starts) - count + 1] & stops[count - 1 :]).tolist():
            yield start, start + count
