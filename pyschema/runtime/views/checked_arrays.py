"""The numpy arrays of a writable view, which refuse an edit where numpy would wrap or repeat a value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partialmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyschema.errors import EncodeError
from pyschema.model import Scalar
from pyschema.runtime.mirror.markers import Absent
from pyschema.runtime.plan import arrays
from pyschema.runtime.plan.numbers import Number
from pyschema.runtime.plan.vectors import ArrayVector, Vector

frombuffer = np.frombuffer

_SCALARS = {scalar.value: scalar for scalar in Scalar}
_SLICE = "a slice of a vector is a copy, as that of a list is; assign to the slice of the vector itself"


class CheckedArray(np.ndarray[Any, Any]):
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

    def __array_ufunc__(self, *arguments: Any, **options: Any) -> Any:
        """What numpy would write here is worked out in a type that cannot wrap, and then assigned."""
        (ufunc, method), inputs = arguments[:2], arguments[2:]
        target = inputs[0] if method == "at" else options.get("out", [None])[0]
        run, options = getattr(ufunc, method), {name: _plain(option) for name, option in options.items()}
        if not isinstance(target, CheckedArray) or ufunc.nout > 1:
            return run(*_plain(inputs), **options)
        wide = {"f": float, "b": bool}.get(target.dtype.kind, object)
        result = np.array(target, wide)
        if method == "at":
            run(result, *_plain(inputs[1:]))
        else:
            run(*[_widened(operand, wide) for operand in inputs], **options | {"out": result})
        target[...] = result.tolist() if wide is object else result
        return target

    def _update(self, operator: str, other: Any) -> Any:
        """Do arithmetic in place, unless the operator would lengthen the list that this stands for."""
        is_slice = self.refusal == _SLICE
        if (self.stands_for_list or is_slice) and operator == "add" and isinstance(other, Sequence):
            raise EncodeError(
                "this would lengthen a list, and a length cannot change in place; "
                "for arithmetic on each element, make the operand a numpy array, as in `+= np.array([1, 2])`"
            )
        target = self.copy() if is_slice else self  # Python assigns it back in `vector[1:] -= 2`.
        return getattr(np.ndarray, f"__i{operator}__")(target, other)


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
for _name in (*_ARITHMETIC, "lshift", "rshift", "and", "or", "xor"):
    setattr(CheckedArray, f"__i{_name}__", partialmethod(CheckedArray._update, _name))


class AbsentCheckedArray(Absent, CheckedArray):
    stands_for_list = True


def checked_array(raw: NDArray[np.uint8], loan: Any, kind: Vector, refusal: str) -> CheckedArray:
    """Make an array of numbers over these bytes. It is read-only if there is a refusal."""
    assert isinstance(kind.element, Number)
    code = kind.element.code
    array = (arrays.as_bools(raw) if code == "?" else raw.view(code)).view(CheckedArray)
    array.loan, array.stands_for_list = loan, not isinstance(kind, ArrayVector)
    loan.parts[id(array)] = array
    return _sealed(array, refusal) if refusal else array


def _plain(operand: Any) -> Any:
    """Give numpy a checked array as an ordinary one, which it may only read."""
    if isinstance(operand, CheckedArray):
        return np.broadcast_to(operand, operand.shape)
    return tuple(map(_plain, operand)) if isinstance(operand, tuple) else operand


def _widened(operand: Any, wide: type) -> Any:
    is_numpy = isinstance(operand, np.ndarray | np.generic) and operand.dtype.kind in "iuf"
    return arrays.as_array(operand).astype(wide) if is_numpy and wide is not bool else _plain(operand)


def _sealed(array: CheckedArray, refusal: str) -> CheckedArray:
    array.flags.writeable = False
    array.refusal = refusal
    return array
