"""By how much two arrays differ, and what one holds. Both work in chunks, whatever the arrays' size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pyschema.inspection.diff.differences import Change
from pyschema.inspection.diff.tolerance import Tolerance

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_CHUNK = 1 << 16


@dataclass(slots=True)
class Statistics:
    """What an array holds. `min` and `max` leave out NaN, `mean` also infinities; None if nothing is left."""

    min: float | None = None
    max: float | None = None
    mean: float | None = None
    nan: int = 0
    infinite: int = 0


def as_array(numbers: Any, dtype: str) -> Array:
    """Return a vector of numbers in any of its forms as an array. numpy would take `bytes` for text."""
    return np.asarray(memoryview(numbers) if isinstance(numbers, bytes) else numbers, dtype)


def _chunks(*arrays: Array) -> Iterator[list[Array]]:
    """Yield flat pieces of arrays of one shape, element for element, even if their strides differ."""
    if arrays[0].size <= _CHUNK:
        yield [array.reshape(-1) for array in arrays]
        return
    for pieces in np.nditer(arrays, ["external_loop", "buffered"], buffersize=_CHUNK):
        yield list(pieces) if len(arrays) > 1 else [np.asarray(pieces)]


def _is_exact(array: Array) -> bool:
    return array.dtype.kind in "biu"


def _widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)


def same_bits(a: Array, b: Array) -> bool:
    """Tell whether two arrays of one dtype and shape agree even in the bits of zeros and NaNs."""
    return all(old.tobytes() == new.tobytes() for old, new in _chunks(a, b))


def change_between(
    a: Array, b: Array, tolerance: Tolerance, unpack: Callable[[Array], Array] | None = None
) -> Change | None:
    """Measure how `b` differs from `a`, which has its shape, or give None. NaN equals NaN.

    `unpack` gives the elements of a flat piece of either array, if several are packed into each item.
    """
    change, total = Change(0), 0.0
    with np.errstate(all="ignore"):
        for pieces in _chunks(a, b):
            old, new = map(unpack, pieces) if unpack else pieces
            change.elements += old.size
            if old.dtype == new.dtype and old.tobytes() == new.tobytes():
                continue
            if _is_exact(old) and old.dtype == new.dtype and old.itemsize == 8:
                # Subtracted before conversion, because a float64 cannot hold every 64-bit integer.
                gap = (np.maximum(old, new) - np.minimum(old, new)).view(np.uint64).astype(np.float64)
            else:
                old, new = _widened(old), _widened(new)
                gap = np.abs(old - new)
            if not np.isfinite(gap.sum()):
                odd = ~(np.isfinite(old) & np.isfinite(new))
                change.non_finite += int(
                    np.count_nonzero(odd & (old != new) & ~(np.isnan(old) & np.isnan(new)))
                )
                gap[odd] = 0
            limit = tolerance.absolute + (
                tolerance.relative * np.abs(_widened(old)) if tolerance.relative else 0
            )
            gap = gap[gap > limit]
            if gap.size:
                change.changed += gap.size
                change.largest = max(change.largest or 0.0, float(gap.max()))
                total += float(gap.sum())
    if change.changed:
        change.mean = total / change.changed
    change.changed += change.non_finite
    return change if change.changed else None


def first_change(a: Array, b: Array, tolerance: Tolerance) -> int:
    """Find the index of the first element that differs between two flat arrays, which must differ."""
    start, step = 0, _CHUNK
    while step:
        while not change_between(a[start : start + step], b[start : start + step], tolerance):
            start += step
        step //= 16
    return start


def statistics_of(array: Array) -> Statistics:
    found, total, extremes = Statistics(), 0.0, []
    with np.errstate(all="ignore"):
        for (piece,) in _chunks(array):
            numbers = (
                piece if _is_exact(piece) else _widened(np.abs(piece) if piece.dtype.kind == "c" else piece)
            )
            subtotal = numbers.sum(dtype=np.float64)
            if not np.isfinite(subtotal):
                numbers = numbers[~np.isnan(numbers)]
                finite = numbers[np.isfinite(numbers)]
                found.nan += piece.size - numbers.size
                found.infinite += numbers.size - finite.size
                subtotal = finite.sum()
            total += float(subtotal)
            if numbers.size:
                extremes += [numbers.min().item(), numbers.max().item()]
    if extremes:
        found.min, found.max = min(extremes), max(extremes)
    if count := array.size - found.nan - found.infinite:
        found.mean = total / count
    return found
