"""Spotting a quantized or scaled copy of a tensor. A likeness only ever stops a job; it names nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from pyschema.executorch.dtypes import Array
from pyschema.executorch.weights.arrangements import arrangements, is_float
from pyschema.executorch.weights.places import TensorPlace

_WINDOW = 256
_FEWEST_ELEMENTS = 16
_LEAST_CORRELATION = 0.9  # Unrelated runs of 16 random values reach this twice in a million.


def lookalikes(
    places: Iterable[TensorPlace], arrays: Mapping[str, Array]
) -> Iterator[tuple[TensorPlace, str]]:
    """Each place whose values rise and fall with those of a tensor, with that tensor's key."""
    stored: dict[int, list[tuple[TensorPlace, Array]]] = defaultdict(list)
    sizes = {array.size for array in arrays.values() if array.size >= _FEWEST_ELEMENTS}
    for place in places:
        for size, window in _readings(place, sizes):
            stored[size].append((place, window))
    given: dict[int, list[tuple[str, Array]]] = defaultdict(list)
    for key, array in arrays.items():
        if array.size in stored and is_float(array.dtype):
            span = _span(array.size)
            given[array.size] += ((key, each.apply(array).flat[span]) for each in arrangements(array.shape))
    for size, keyed in given.items():
        ours, theirs = (_normalized([window for _, window in each]) for each in (stored[size], keyed))
        for row, column in np.argwhere(np.abs(ours @ theirs.T) > _LEAST_CORRELATION).tolist():
            yield stored[size][row][0], keyed[column][0]


def _span(size: int) -> slice:
    """The elements to compare. They come from the middle, since an embedding's first row is often zeros."""
    start = 0 if size < 2 * _WINDOW else size // 4 * 2
    return slice(start, start + _WINDOW)


def _readings(place: TensorPlace, sizes: set[int]) -> Iterator[tuple[int, Array]]:
    """Each number of elements in `sizes` that a place may have, with some of those elements."""
    if not isinstance(place.data, bytes | memoryview) or (
        place.layout and place.layout.nbytes > len(place.data)
    ):
        return
    array = place.array()
    array = np.frombuffer(place.data, np.int8) if array is None else array
    if array.size in sizes and array.dtype.kind != "c":
        yield array.size, array.flat[_span(array.size)]
    if array.dtype.kind in "iu" and array.itemsize == 1 and 2 * array.size in sizes:
        span = _span(2 * array.size)
        packed = array.flat[span.start // 2 : span.stop // 2].view(np.uint8)
        # XNNPACK puts the first of two 4-bit values in a byte's low half, and the kernels in its high half.
        for halves in ((packed & 15, packed >> 4), (packed >> 4, packed & 15)):
            yield 2 * array.size, np.stack(halves, axis=1).ravel()


def _normalized(windows: list[Array]) -> Array:
    """Rows of mean 0 and length 1, whose products are correlations."""
    with np.errstate(all="ignore"):
        rows: Array = np.array([window.astype(np.float64) for window in windows])
        rows -= rows.mean(axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return np.nan_to_num(rows)
