"""How a tensor's elements lie in its bytes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from pyschema.errors import DecodeError, EncodeError
from pyschema.executorch.format.dtypes import (
    ITEM_SIZES,
    Array,
    dtype_name,
    item_size,
    numpy_dtype,
    scalar_type_of,
)
from pyschema.scalar_type import ScalarType
from pyschema.support.pickling import public_in

if TYPE_CHECKING:
    import numpy as np

MAX_RANK = 16
"""The most dimensions that the runtime takes."""
MAX_SIZE = 2**31 - 1
"""The longest dimension that a file can state."""

_CHANNELS_LAST = {4: (0, 2, 3, 1), 5: (0, 2, 3, 4, 1)}


class _Described(Protocol):
    @property
    def scalar_type(self) -> ScalarType: ...
    @property
    def sizes(self) -> Sequence[int]: ...
    @property
    def dim_order(self) -> Sequence[int]: ...


@public_in("pyschema.executorch")
class TensorLayout(NamedTuple):
    """A tensor's scalar type, its logical shape, and its dimensions in stored order, outermost first."""

    scalar_type: ScalarType
    sizes: tuple[int, ...]
    dim_order: tuple[int, ...]

    @classmethod
    def of(cls, table: _Described) -> TensorLayout:
        """Return the layout that a table states, such as a `pyschema.schema.Tensor`."""
        return cls(table.scalar_type, tuple(table.sizes), tuple(table.dim_order))

    @classmethod
    def of_array(cls, array: Array) -> TensorLayout:
        """Give the layout to store an array in: channels-last if it is so in memory, otherwise row-major."""
        if array.ndim > MAX_RANK:
            raise EncodeError(f"{array.ndim} dimensions are more than the runtime's {MAX_RANK}")
        if max(array.shape, default=0) > MAX_SIZE:
            raise EncodeError(f"shape {list(array.shape)} has a dimension longer than {MAX_SIZE}")
        layout = cls(scalar_type_of(array.dtype), array.shape, tuple(range(array.ndim)))
        if array.ndim in _CHANNELS_LAST and array.strides != layout.strides:
            other = layout._replace(dim_order=_CHANNELS_LAST[array.ndim])
            # Dimensions of size 1 can make an array contiguous in both orders. Then exact strides decide.
            if array.strides == other.strides or (
                not array.flags.c_contiguous and array.transpose(other.dim_order).flags.c_contiguous
            ):
                return other
        return layout

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self.scalar_type)

    @property
    def nbytes(self) -> int:
        return prod(self.sizes) * item_size(self.scalar_type)

    @property
    def strides(self) -> tuple[int, ...]:
        """Steps in bytes, as numpy counts them."""
        strides, step = [0] * len(self.sizes), item_size(self.scalar_type)
        for dim in reversed(self.dim_order):
            strides[dim] = step
            step *= self.sizes[dim] or 1
        return tuple(strides)

    def check(self) -> None:
        """Raise `DecodeError` unless the sizes and their order describe a tensor."""
        rank = len(self.sizes)
        if rank > MAX_RANK:
            raise DecodeError(f"{rank} dimensions are more than the runtime's {MAX_RANK}", "sizes")
        if min(self.sizes, default=0) < 0:
            raise DecodeError(f"{list(self.sizes)} has a negative size", "sizes")
        if prod(filter(None, self.sizes)) >= 2**60:
            raise DecodeError(f"{list(self.sizes)} is too large for any memory", "sizes")
        if sorted(self.dim_order) != list(range(rank)):
            raise DecodeError(
                f"{list(self.dim_order[:32])} is not an order of {rank} dimensions", "dim_order"
            )

    def array(self, buffer: memoryview) -> Array:
        """View the start of `buffer` as an array of the logical shape, without copying."""
        import numpy as np

        self.check()
        if self.nbytes > len(buffer):
            raise DecodeError(f"{self} takes {self.nbytes} bytes, but only {len(buffer)} are there")
        return np.ndarray(self.sizes, self.dtype, buffer, 0, self.strides)

    def __str__(self) -> str:
        row_major = self.dim_order == tuple(range(len(self.sizes)))
        order = "" if row_major else f" in dim_order {list(self.dim_order)}"
        return f"{dtype_name(self.scalar_type)}{list(self.sizes)}{order}"


@lru_cache(maxsize=1024)
def checked_size(layout: TensorLayout) -> int:
    """Check a layout, and give its size in bytes, or 0 if its dtype is unknown. A model has few layouts."""
    layout.check()
    return layout.nbytes if layout.scalar_type in ITEM_SIZES else 0
