"""These functions convert between vectors and numpy arrays, without wrapping a value."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyschema.errors import EncodeError
from pyschema.model import Scalar
from pyschema.runtime.binary.limits import MAX_BUFFER_SIZE
from pyschema.runtime.mirror.markers import Absent
from pyschema.runtime.plan.faults import masked, too_large
from pyschema.support.pickling import public_in


@public_in("pyschema.pickles")
class AbsentArray(Absent, np.ndarray[Any, Any]):
    __slots__ = ()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        """What is computed from it is an ordinary array or number."""
        return array.view(np.ndarray)[()] if return_scalar else array.view(np.ndarray)


DTYPES = {scalar.code: np.dtype(scalar.value) for scalar in Scalar}
frombuffer = np.frombuffer
ndarray = np.ndarray
new_array = np.array


def as_bools(raw: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """View bytes as bools. If a byte is neither 0 nor 1, the result is a copy in which it is 1."""
    if raw.max(initial=0) <= 1:
        return raw.view(np.bool_)
    copy: NDArray[np.bool_] = raw != 0
    copy.flags.writeable = False
    return copy


def as_array(value: Any) -> NDArray[Any]:
    """numpy would show what a mask hides, and make NaN of the missing values of pandas and Arrow."""
    if type(value) is np.ndarray:
        return value
    is_missing: Any
    if isinstance(getattr(value, "dtype", None), np.dtype):
        is_missing = hasattr(value, "mask") and np.ma.is_masked(value)
    else:
        is_missing = (
            value.isna().any(axis=None) if hasattr(value, "isna") else getattr(value, "null_count", 0)
        )
    if is_missing() if callable(is_missing) else is_missing:
        raise masked()
    return np.asarray(value)


def pack_array(scalar: Scalar, array: NDArray[Any], is_bytes_field: bool) -> bytes | memoryview:
    """Pack an array's values as `scalar`. Values that do not fit are refused, never wrapped."""
    hint = "; for its raw bytes, pass array.tobytes()" if scalar is Scalar.UINT8 else ""
    if array.ndim != 1:
        raise EncodeError(f"expected a 1-dimensional array, found one of shape {array.shape}{hint}")
    if is_bytes_field and array.itemsize > 1 and array.dtype.kind in "iu" and array.size:
        raise EncodeError(
            f"an array of {array.dtype} is ambiguous as bytes{hint}; "
            "for one byte from each number, pass array.astype('uint8')"
        )
    if array.size * scalar.size > MAX_BUFFER_SIZE:
        raise too_large()
    return np.ascontiguousarray(converted(scalar, array, hint)).view(np.uint8).data if array.size else b""


def converted(scalar: Scalar, array: NDArray[Any], hint: str) -> NDArray[Any]:
    dtype = DTYPES[scalar.code]
    if array.dtype == dtype or not array.size:
        return array
    takes = "biuf" if scalar.is_float else "biu"
    if array.dtype.kind not in takes and not np.can_cast(array.dtype, dtype):
        raise EncodeError(f"an array of {array.dtype} does not convert to {scalar}{hint}")
    with np.errstate(over="ignore"):
        converted = array.astype(dtype)
    lost = np.isinf(converted) & np.isfinite(array) if scalar.is_float else converted != array
    if lost.any():
        index = int(lost.argmax())
        error = EncodeError(f"{array.flat[index]} is out of range for {scalar}{hint}")
        raise error.inside(index) if array.ndim else error
    return converted
