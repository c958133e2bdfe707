"""A list of tensors of one dtype: ONNX's `seq(tensor)`."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np

from pyschema.executorch.format.contents import as_array
from pyschema.executorch.format.dtypes import Array, numpy_dtype
from pyschema.scalar_type import ScalarType
from pyschema.support.pickling import public_in

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


@public_in("pyschema.executorch")
class TensorSequence(Sequence[Array]):
    """Arrays that share one dtype, each with a shape of its own.

    `len`, indexing, `insert` and `erase` follow ONNX's SequenceLength, SequenceAt, SequenceInsert and
    SequenceErase. Like those, they never change a sequence. Members are neither copied nor converted.

    Args:
        dtype: A numpy dtype or a `ScalarType`. An empty sequence has one too.
        members: Arrays of exactly that dtype. Any other raises `TypeError`.
    """

    __slots__ = ("_dtype", "_members")

    def __init__(self, dtype: DTypeLike | ScalarType, members: Iterable[ArrayLike] = ()) -> None:
        if dtype is None or isinstance(dtype, list | tuple | np.ndarray):
            raise TypeError("a TensorSequence needs its dtype first: TensorSequence('float32', members)")
        self._dtype = numpy_dtype(dtype) if isinstance(dtype, ScalarType) else np.dtype(dtype)
        self._members = tuple(map(as_array, members))
        for position, member in enumerate(self._members):
            if member.dtype != self._dtype:
                raise TypeError(f"member {position} is {member.dtype}, but the sequence holds {self._dtype}")

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [member.shape for member in self._members]

    def insert(self, tensor: ArrayLike, position: SupportsIndex | None = None) -> TensorSequence:
        """Give a new sequence with `tensor` at `position`, from `-len` to `len`. By default it comes last."""
        at = len(self) if position is None else self._position(position, len(self))
        return TensorSequence(self._dtype, (*self._members[:at], tensor, *self._members[at:]))

    def erase(self, position: SupportsIndex | None = None) -> TensorSequence:
        """Give a copy without the member at `position`, from `-len` to `len - 1`. By default the last."""
        at = self._position(-1 if position is None else position, len(self) - 1)
        return TensorSequence(self._dtype, self._members[:at] + self._members[at + 1 :])

    def _position(self, position: SupportsIndex, last: int) -> int:
        number = operator.index(position)
        if not -len(self) <= number <= last:
            raise IndexError(f"position {number} is out of range for a sequence of length {len(self)}")
        return number + len(self) if number < 0 else number

    def __len__(self) -> int:
        return len(self._members)

    @overload
    def __getitem__(self, position: SupportsIndex) -> Array: ...
    @overload
    def __getitem__(self, position: slice) -> TensorSequence: ...
    def __getitem__(self, position: SupportsIndex | slice) -> Array | TensorSequence:
        if isinstance(position, slice):
            return TensorSequence(self._dtype, self._members[position])
        return self._members[self._position(position, len(self) - 1)]

    def __iter__(self) -> Iterator[Array]:
        return iter(self._members)

    # `Sequence` would search with `==`, which on arrays answers element by element.
    def __contains__(self, tensor: object) -> bool:
        return any(_same(member, tensor) for member in self._members)

    def count(self, tensor: object) -> int:
        return sum(_same(member, tensor) for member in self._members)

    def index(self, tensor: object, start: int = 0, stop: int | None = None) -> int:
        for position in range(len(self))[start:stop]:
            if _same(self._members[position], tensor):
                return position
        raise ValueError("the tensor is not in the sequence")

    def __eq__(self, other: object) -> bool:
        """Compare in dtype, and member by member in shape and elements. NaN equals NaN."""
        if not isinstance(other, TensorSequence):
            return NotImplemented
        return self._dtype == other._dtype and len(self) == len(other) and all(map(_same, self, other))

    def __repr__(self) -> str:
        return f"<TensorSequence of {self._dtype}, shapes {self.shapes}>"


def _same(member: Array, other: object) -> bool:
    if not isinstance(other, np.ndarray) or (member.dtype, member.shape) != (other.dtype, other.shape):
        return False
    return bool(np.all((member == other) | ((member != member) & (other != other))))


def sequence_or_list(members: Sequence[Array | None]) -> TensorSequence | list[Array | None]:
    """Return a file's tensor list as a `TensorSequence`, or as a plain list where no one dtype describes it.

    That is a list with a missing member, with mixed dtypes, or without members.
    """
    present = [member for member in members if member is not None]
    if len(present) == len(members) and len({member.dtype for member in present}) == 1:
        return TensorSequence(present[0].dtype, present)
    return list(members)
