"""Spotting a quantized or scaled copy of a tensor. A likeness names nothing: no weight is written by it.

Quantizing, and fusing with a batch norm, give each channel or group a factor of its own, which may be
negative and is often unknown. So besides one long run of elements, many short ones are correlated, each of
which lies within a channel and a group.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from pyschema.executorch.dtypes import Array
from pyschema.executorch.weights.arrangements import Arrangement, Shape, arrangements, is_float, squeezed
from pyschema.executorch.weights.places import TensorPlace

_LONG_RUN, _SHORT_RUN, _MOST_RUNS = 256, 8, 32
_FEWEST_ELEMENTS = 8
# A run's misfit is 1 minus the square of its correlation.
_MOST_LONG_MISFIT, _MOST_SHORT_MISFIT, _MOST_MEAN_MISFIT = 0.19, 0.05, 0.3
_ROUNDING_MISFIT = {2: 1e-3, 4: 1e-9, 8: 1e-9}
"""What rounding leaves of an exact likeness, by the size of the narrower float."""
_MOST_CHANCE = 1e-8
_LEAST_AGREEMENT = 0.7


class Likeness(NamedTuple):
    place: TensorPlace
    key: str
    is_scaled: bool
    """Whether the place has that tensor's very values, times a factor for each channel."""
    arrangement: Arrangement


class _Reading(NamedTuple):
    """One way to take the bytes of a place for numbers."""

    place: TensorPlace
    array: Array
    shifts: tuple[int, int] | None = None
    """If a byte holds two elements, the bit at which each starts."""

    @property
    def size(self) -> int:
        return self.array.size * (2 if self.shifts else 1)

    def at(self, positions: Array) -> Array:
        """Some elements, dequantized if their scales are known."""
        if self.shifts:
            packed = self.array.flat[positions // 2].view(np.uint8)
            values: Array = (packed >> np.take(self.shifts, positions % 2) & 15) - 8
        else:
            values = self.array.flat[positions]
        weight, scales = self.place.weight, self.place.scales
        if scales is None or not (weight and weight.quantization) or prod(weight.shape) != self.size:
            return values
        step = weight.quantization.group_size or prod(weight.shape[(weight.quantization.axis or 0) + 1 :])
        real: Array = values * scales[positions // step % scales.size].astype(np.float64)
        return real


def lookalikes(places: Iterable[TensorPlace], arrays: Mapping[str, Array]) -> Iterator[Likeness]:
    """Each place whose values rise and fall with those of a tensor. A pair may come more than once."""
    stored: dict[int, list[_Reading]] = defaultdict(list)
    for place in places:
        for reading in _readings(place):
            stored[reading.size].append(reading)
    shapes = {size: {each.array.shape for each in readings} for size, readings in stored.items()}
    given: dict[Shape, list[tuple[str, Arrangement, Array]]] = defaultdict(list)
    for key, array in arrays.items():
        if array.size >= _FEWEST_ELEMENTS and array.size in stored and array.dtype.kind != "c":
            for each in arrangements(array.shape, shapes[array.size]):
                given[squeezed(each.result)].append((key, each, each.apply(array)))
    for shape, keyed in given.items():
        readings = stored[prod(shape)]
        for runs in _runs(shape):
            with np.errstate(all="ignore"):
                ours = np.array([reading.at(runs).astype(np.float64) for reading in readings])
                theirs = np.array([array.flat[runs].astype(np.float64) for *_, array in keyed])
            for row, column, misfit in _correlated(ours, theirs):
                array, (key, arrangement, original) = readings[row].array, keyed[column]
                width = min(array.itemsize, original.itemsize) if is_float(array.dtype) else 0
                rounding = _ROUNDING_MISFIT.get(width, 0)
                with np.errstate(all="ignore"):
                    rounded = ours[row].astype(original.dtype).astype(np.float64)
                is_scaled = misfit < rounding and _is_multiple(rounded, theirs[column], rounding)
                yield Likeness(readings[row].place, key, is_scaled, arrangement)


def _readings(place: TensorPlace) -> Iterator[_Reading]:
    if not isinstance(place.data, bytes | memoryview) or (
        place.layout and place.layout.nbytes > len(place.data)
    ):
        return
    if (array := place.array()) is None:
        array = np.frombuffer(place.data, np.int8)
        if array.size % 4 == 0:
            yield _Reading(place, array.view("<f4"))
    if array.dtype.kind != "c":
        yield _Reading(place, array)
    if array.dtype.kind in "iu" and array.itemsize == 1:
        # XNNPACK puts the first of two 4-bit values in a byte's low half, and the kernels in its high half.
        yield _Reading(place, array, (0, 4))
        yield _Reading(place, array, (4, 0))


def _runs(shape: Shape) -> Iterator[Array]:
    """Sets of runs to compare, each as a matrix with the positions of one run in a row."""
    size = prod(shape)
    start = 0 if size < 2 * _LONG_RUN else size // 2  # An embedding's first row is often zeros.
    yield np.arange(start, min(start + _LONG_RUN, size))[None]
    if len(shape) < 2:
        return
    # The channels are the first dimension, or in a depthwise or transposed weight the last.
    for channels, channel_step, step in ((shape[0], size // shape[0], 1), (shape[-1], 1, shape[-1])):
        length = min(size // channels, _SHORT_RUN)
        if length > 2:
            per_channel = size // channels // length
            count = channels * per_channel
            chosen = np.linspace(0, count - 1, min(count, _MOST_RUNS), dtype=np.int64)[:, None]
            within = chosen % per_channel * length + np.arange(length)
            yield chosen // per_channel * channel_step + within * step


def _correlated(ours: Array, theirs: Array) -> Iterator[tuple[int, int, float]]:
    """The pairs that are more alike than chance allows, with the misfit of their median run."""
    ours, theirs = _normalized(ours), _normalized(theirs)
    _, runs, length = ours.shape
    our_varied, their_varied = (np.asarray(each.any(axis=2)) for each in (ours, theirs))
    fits = sum((ours[:, run] @ theirs[:, run].T) ** 2 for run in range(runs))
    counts = our_varied.astype(np.float64) @ their_varied.T
    for row, column in np.argwhere(fits > (1 - _MOST_MEAN_MISFIT) * counts).tolist():
        correlations = (ours[row] * theirs[column]).sum(axis=1)[our_varied[row] & their_varied[column]]
        misfits = np.sort(1 - correlations**2)
        better_half = (len(misfits) + 1) // 2
        misfit = max(float(misfits[better_half - 1]), 1e-12)
        # An unrelated run fits this well with a chance of about misfit ** (length / 2 - 1).
        chance = 2 ** len(misfits) * misfit ** ((length / 2 - 1) * better_half)
        if chance > _MOST_CHANCE or misfit > (_MOST_LONG_MISFIT if runs == 1 else _MOST_SHORT_MISFIT):
            continue
        if _signs_agree(ours[row], theirs[column]):
            yield row, column, misfit


def _signs_agree(ours: Array, theirs: Array) -> bool:
    """Whether the small elements are alike too. A few large ones can make a correlation by chance."""
    a, b = (np.sign(runs - np.median(runs, axis=1, keepdims=True)) for runs in (ours, theirs))
    signs = a * b * np.sign((ours * theirs).sum(axis=1, keepdims=True))
    return bool(signs.sum() > _LEAST_AGREEMENT * np.count_nonzero(signs))


def _is_multiple(ours: Array, theirs: Array, rounding: float) -> bool:
    """Whether most runs differ by a factor. Correlated ones may also be equal, or differ by an offset."""
    with np.errstate(all="ignore"):
        fits = (ours * theirs).sum(axis=1) ** 2 / (ours**2).sum(axis=1) / (theirs**2).sum(axis=1)
    is_equal = np.mean(ours == theirs, where=ours != 0) > 0.5
    return bool(not is_equal and 2 * np.sum(fits > 1 - rounding) >= np.isfinite(fits).sum())


def _normalized(runs: Array) -> Array:
    """Runs of mean 0 and length 1, whose products are correlations. One that does not vary becomes zeros."""
    with np.errstate(all="ignore"):
        runs = runs - runs[..., :1]
        runs -= runs.mean(axis=2, keepdims=True)
        runs /= np.linalg.norm(runs, axis=2, keepdims=True)
    runs[~np.isfinite(runs)] = 0
    return runs
