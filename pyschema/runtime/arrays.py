"""Vectors as numpy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyschema.errors import EncodeError
from pyschema.model import Scalar
from pyschema.runtime.markers import Absent


class AbsentArray(Absent, np.ndarray[Any, Any]):
    __slots__ = ()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        """What is computed from it is an ordinary array or number."""
        return array.view(np.ndarray)[()] if return_scalar else array.view(np.ndarray)


def array_at(buffer: Any, scalar: Scalar, start: int, count: int) -> NDArray[Any]:
    """A vector's elements without a copy, except that a bool which is neither 0 nor 1 becomes 1."""
    if scalar is Scalar.BOOL:
        raw = np.frombuffer(buffer, np.uint8, count, start)
        return raw.view(np.bool_) if raw.max(initial=0) <= 1 else raw != 0
    return np.frombuffer(buffer, scalar.code, count, start)


def pack_array(scalar: Scalar, value: Any) -> memoryview:
    """The bytes of an array's values as `scalar`. Values that do not fit are refused, never wrapped."""
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise EncodeError("the array has masked elements; fill them first")
    array = np.asarray(value)
    hint = "; for its raw bytes, pass array.tobytes()" if scalar is Scalar.UINT8 else ""
    if array.ndim != 1:
        raise EncodeError(f"expected a 1-dimensional array, found one of shape {array.shape}{hint}")
    dtype = np.dtype(scalar.code)
    if array.dtype != dtype and array.size:
        takes = "biuf" if scalar.is_float else "biu"
        if array.dtype.kind not in takes and not np.can_cast(array.dtype, dtype):
            raise EncodeError(f"an array of {array.dtype} does not convert to {scalar}{hint}")
        with np.errstate(over="ignore"):
            converted = array.astype(dtype)
        lost = np.isinf(converted) & np.isfinite(array) if scalar.is_float else converted != array
        if lost.any():
            index = int(lost.argmax())
            raise EncodeError(f"{array[index]} is out of range for {scalar}{hint}").inside(index)
        array = converted
    return np.ascontiguousarray(array).view(np.uint8).data if array.size else memoryview(b"")
