"""The ways in which exporters rearrange and convert a parameter without computing anything from it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pyschema.executorch.contents import Content, Converted, pieces
from pyschema.executorch.dtypes import Array

Shape = tuple[int, ...]


class Cut(NamedTuple):
    """A run of indices along one axis."""

    axis: int
    start: int
    stop: int


class Arrangement(NamedTuple):
    """An order for a tensor's elements: reshape it to `shape`, then transpose it by `axes`."""

    shape: Shape
    axes: Shape
    result: Shape
    """The shape that the program then gives it."""
    cut: Cut | None = None
    """The part of the tensor that is taken first, if the program does not have all of it."""

    @classmethod
    def plain(cls, shape: Shape) -> Arrangement:
        return cls(shape, tuple(range(len(shape))), shape)

    @property
    def is_plain(self) -> bool:
        """Whether the elements stay in their order."""
        long_axes = [axis for axis in self.axes if self.shape[axis] > 1]
        return long_axes == sorted(long_axes)

    def apply(self, array: Array) -> Array:
        if self.cut:
            array = array[(slice(None),) * self.cut.axis + (slice(self.cut.start, self.cut.stop),)]
        return array.reshape(self.shape).transpose(self.axes)


def arrangements(shape: Shape, stored_shapes: Iterable[Shape] = ()) -> list[Arrangement]:
    """The orders to look for. `stored_shapes` tell into how many groups a filter may have been cut."""
    others = []
    if len(shape) == 2:
        others.append(Arrangement(shape, (1, 0), shape[::-1]))
    elif len(shape) in (3, 4) and 0 not in shape:
        # XNNPACK puts a filter's channels last, and runs a 1-D convolution as one of width 1.
        first, second, height, width = filter_shape = (*shape, 1)[:4]
        others.append(Arrangement(filter_shape, (0, 2, 3, 1), (first, height, width, second)))
        # In depthwise and transposed convolutions it also swaps inputs and outputs within each group.
        for groups in sorted({1, *(stored[0] // second for stored in stored_shapes if len(stored) == 4)}):
            if groups and first % groups == 0:
                grouped = (groups, first // groups, second, height, width)
                result = (groups * second, height, width, first // groups)
                others.append(Arrangement(grouped, (0, 2, 3, 4, 1), result))
    return [Arrangement.plain(shape), *(each for each in others if not each.is_plain)]


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name  # numpy's kinds do not cover bfloat16 and float8.


def may_be_exported_as(dtype: np.dtype[Any], stored: np.dtype[Any]) -> bool:
    """Whether a parameter of one dtype can end up in a program as the other."""
    names = dtype.name, stored.name
    return names[0] == names[1] or (is_float(dtype) and is_float(stored)) or names == ("int64", "int32")


def in_dtype(array: Array, dtype: np.dtype[Any]) -> Content:
    return array if array.dtype.name == dtype.name else Converted(array, dtype)


def cast_fault(array: Array, dtype: np.dtype[Any]) -> str | None:
    """Why converting would do more than round, or None if it would not."""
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


def floats_of(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {key: array for key, array in arrays.items() if is_float(array.dtype)}
