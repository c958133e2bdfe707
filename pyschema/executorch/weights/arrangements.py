"""The ways in which exporters rearrange and convert a parameter without computing anything from it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from pyschema.executorch.format.contents import Content, Converted, pieces
from pyschema.executorch.format.dtypes import Array, numpy_dtype
from pyschema.scalar_type import ScalarType

Shape = tuple[int, ...]

NARROW_FLOATS = {"float16": ScalarType.HALF, "bfloat16": ScalarType.BFLOAT16}
_MOST_PERMUTED_AXES = 5


class Source(NamedTuple):
    """A key of a checkpoint, and the steps, in their order, by which a place is made of it."""

    key: str
    cut: Shape = ()
    """The axis, start and stop of the part that is taken."""
    reshape: Shape = ()
    transpose: Shape = ()
    rounded: str = ""
    """A narrow float that the values pass through, as the bias of a float16 layer does in XNNPACK."""
    repeat: Shape = ()
    """The axes of the place along which the result is broadcast."""

    @property
    def is_plain(self) -> bool:
        """Whether the place has all elements once, and in their order."""
        return self == Source(self.key)

    def arrange(self, array: Array, shape: Shape, reshapes: bool = True) -> Array:
        """Return a value of the key as a place of that shape holds it, but not yet in the place's dtype.

        Reshaping may take a copy, so it can be left out where only the order of the elements matters.
        """
        if self.cut:
            axis, start, stop = self.cut
            array = array[(slice(None),) * axis + (slice(start, stop),)]
        if self.reshape:
            array = array.reshape(self.reshape)
        if self.transpose:
            array = array.transpose(self.transpose)
        if self.rounded:
            array = array.astype(numpy_dtype(NARROW_FLOATS[self.rounded]))
        if not self.repeat:
            return array.reshape(shape) if reshapes else array
        once = [1 if axis in self.repeat else size for axis, size in enumerate(shape)]
        return np.broadcast_to(array.reshape(once), shape)


def orders(source: Source, shape: Shape, stored: Shape) -> Iterator[Source]:
    """Give each order in which a place may hold a tensor. All keep the first and last element in place."""
    yield source
    long_axes = tuple(axis for axis, size in enumerate(shape) if size > 1)
    if 1 < len(long_axes) <= _MOST_PERMUTED_AXES:
        short_axes = tuple(axis for axis, size in enumerate(shape) if size == 1)
        for axes in permutations(long_axes):
            if axes != long_axes:
                yield source._replace(transpose=axes + short_axes)
    if len(shape) in (3, 4) and len(stored) == 4:
        # In a transposed convolution, XNNPACK swaps inputs and outputs within each group.
        inputs, outputs, height, width = (*shape, 1)[:4]
        groups = stored[0] // outputs
        if 1 < groups < inputs and inputs % groups == 0:
            grouped = (groups, inputs // groups, outputs, height, width)
            yield source._replace(reshape=grouped, transpose=(0, 2, 3, 4, 1))


def is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name  # numpy's kinds do not cover bfloat16 and float8.


def may_be_exported_as(dtype: np.dtype[Any], stored: np.dtype[Any]) -> bool:
    """Say whether a parameter of one dtype can end up in a program as the other."""
    names = dtype.name, stored.name
    return names[0] == names[1] or (is_float(dtype) and is_float(stored)) or names == ("int64", "int32")


def in_dtype(array: Array, dtype: np.dtype[Any]) -> Content:
    return array if array.dtype.name == dtype.name else Converted(array, dtype)


def cast_fault(array: Array, dtype: np.dtype[Any]) -> str | None:
    """Say why converting would do more than round, or None if it would not."""
    both_float = is_float(array.dtype) and is_float(dtype)
    if not (both_float or (array.dtype.kind in "iu" and dtype.kind in "iu")):
        return f"{array.dtype.name} cannot be cast to {dtype.name}; a quantized weight needs a new export"
    if np.can_cast(array.dtype, dtype) and array.itemsize < dtype.itemsize:
        return None
    for piece in pieces(array):
        with np.errstate(all="ignore"):
            converted = piece.astype(dtype)
        if both_float:
            lost = np.isfinite(piece) & ~np.isfinite(converted)
            lost |= np.isinf(piece) & ~np.isinf(converted)
        else:
            lost = converted != piece
        if lost.any():
            return f"its value {piece[lost][0]} is out of range for {dtype.name}"
    return None


def extremes(array: Array) -> tuple[float, float]:
    """Find the least and the greatest element of an array that has any. NaN is neither."""
    ends: list[Any] = []
    for piece in pieces(array):
        wide = piece.astype(np.float32) if piece.itemsize < 4 and is_float(piece.dtype) else piece
        ends += np.fmin.reduce(wide, axis=None), np.fmax.reduce(wide, axis=None)
    numbers = [end.item() for end in ends if end == end]  # NaN differs from itself.
    return min(numbers, default=0), max(numbers, default=0)
