"""The numpy arrays of a writable view, which refuse an edit where numpy would wrap or repeat a value."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partialmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyschema.errors import EncodeError
from pyschema.model import Scalar
from pyschema.runtime.mirror.markers import Absent
from pyschema.runtime.plan import arrays

_SCALARS = {scalar.value: scalar for scalar in Scalar}
_SLICE = "a slice of a vector is a copy, as that of a list is; assign to the slice of the vector itself"


class CheckedArray(np.ndarray[Any, Any]):
    __array_wrap__ = arrays.AbsentArray.__array_wrap__

    stands_for_list = False
    """Whether the dataclass holds a list here. That is not true of an array that is made from this one."""
    refusal = ""
    """Why this array is read-only, if it is."""
    loan: Any = None
    """The `editing.Loan` that has every array over this vector of the buffer."""

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, CheckedArray) and source.loan and np.may_share_memory(self, source):
            self.loan = source.loan
            self.loan.parts[id(self)] = self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle an ordinary array, since the copy has nothing to do with the buffer."""
        return tuple(self.view(arrays.AbsentArray if isinstance(self, Absent) else np.ndarray).__reduce__())

    def recall(self, refusal: str) -> None:
        """Turn into a copy of the vector, which is about to be overwritten."""
        # A memoryview of this array goes on pointing into the buffer, so that must be kept alive.
        self.kept_alive: Any = self.base
        while isinstance(self.kept_alive, np.ndarray):
            self.kept_alive = getattr(self.kept_alive, "kept_alive", self.kept_alive.base)
        self.__setstate__((1, self.shape, self.dtype, False, self.tobytes()))  # type: ignore[arg-type]
        self.loan = None
        _sealed(self, refusal)

    def __getitem__(self, index: Any) -> Any:
        """An element is a Python number, whose arithmetic cannot wrap."""
        part: Any = super().__getitem__(index)
        if self.stands_for_list and isinstance(index, slice):
            return _sealed(part.copy(), _SLICE)
        return part.item() if isinstance(part, np.generic) else part

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.dtype.name in _SCALARS:
            value = arrays.converted(_SCALARS[self.dtype.name], arrays.as_array(value), "")
        plain = self.view(np.ndarray)
        stored = plain[index]
        if self.stands_for_list and value.ndim and value.shape != stored.shape:
            raise EncodeError(
                f"expected {stored.size} elements, found {value.size}; a length cannot change in place"
            )
        if not self.refusal:
            plain[index] = value
        elif not np.array_equal(stored, value, equal_nan=True):
            raise EncodeError(self.refusal)

    def fill(self, value: Any) -> None:
        self[...] = value

    def _update(self, operation: Callable[[Any, Any], Any], other: Any) -> Any:
        """Do arithmetic in place, by working it out in a type that cannot wrap and then assigning it."""
        is_slice = self.refusal == _SLICE
        if (self.stands_for_list or is_slice) and operation is operator.add and isinstance(other, Sequence):
            raise EncodeError("a length cannot change in place; to add to each element, add a numpy array")
        result = operation(self.view(np.ndarray).astype(float if self.dtype.kind == "f" else object), other)
        target = self.copy() if is_slice else self  # Python assigns it back in `vector[1:] *= 2`.
        target[...] = result.tolist() if result.dtype == object else result
        return target


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
for _name in (*_ARITHMETIC, "lshift", "rshift", "and", "or", "xor"):
    _method = partialmethod(CheckedArray._update, getattr(operator, f"__{_name}__"))
    setattr(CheckedArray, f"__i{_name}__", _method)


class _AbsentCheckedArray(Absent, CheckedArray):
    stands_for_list = True


def absent_array(code: str) -> CheckedArray:
    return np.empty(0, code).view(_AbsentCheckedArray)


def checked_array(
    raw: NDArray[np.uint8], loan: Any, code: str, stands_for_list: bool, refusal: str
) -> CheckedArray:
    """Make an array of numbers over these bytes. It is read-only if there is a refusal."""
    array = (arrays.as_bools(raw) if code == "?" else raw.view(code)).view(CheckedArray)
    array.loan, array.stands_for_list = loan, stands_for_list
    loan.parts[id(array)] = array
    return _sealed(array, refusal) if refusal else array


def _sealed(array: CheckedArray, refusal: str) -> CheckedArray:
    array.flags.writeable = False
    array.refusal = refusal
    return array
