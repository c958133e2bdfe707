"""ExecuTorch's scalar types as numpy dtypes. numpy is imported only when a dtype is asked for."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

from pyschema.errors import DecodeError, EncodeError
from pyschema.scalar_type import ScalarType

if TYPE_CHECKING:
    import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

# Each type has its name, the dtype that it reads as, and its size.
_TYPES: dict[int, tuple[str, str, int]] = {
    ScalarType.BYTE: ("uint8", "uint8", 1),
    ScalarType.CHAR: ("int8", "int8", 1),
    ScalarType.SHORT: ("int16", "int16", 2),
    ScalarType.INT: ("int32", "int32", 4),
    ScalarType.LONG: ("int64", "int64", 8),
    ScalarType.HALF: ("float16", "float16", 2),
    ScalarType.FLOAT: ("float32", "float32", 4),
    ScalarType.DOUBLE: ("float64", "float64", 8),
    ScalarType.BOOL: ("bool", "bool", 1),
    ScalarType.BFLOAT16: ("bfloat16", "bfloat16", 2),
    ScalarType.FLOAT8E5M2: ("float8_e5m2", "float8_e5m2", 1),
    ScalarType.FLOAT8E4M3FN: ("float8_e4m3fn", "float8_e4m3fn", 1),
    ScalarType.FLOAT8E5M2FNUZ: ("float8_e5m2fnuz", "float8_e5m2fnuz", 1),
    ScalarType.FLOAT8E4M3FNUZ: ("float8_e4m3fnuz", "float8_e4m3fnuz", 1),
    ScalarType.UINT16: ("uint16", "uint16", 2),
    ScalarType.UINT32: ("uint32", "uint32", 4),
    ScalarType.UINT64: ("uint64", "uint64", 8),
    # numpy has no quantized or bit types, so they read as the integers that hold them.
    ScalarType.QINT8: ("qint8", "int8", 1),
    ScalarType.QUINT8: ("quint8", "uint8", 1),
    ScalarType.QINT32: ("qint32", "int32", 4),
    ScalarType.QUINT4X2: ("quint4x2", "uint8", 1),
    ScalarType.QUINT2X4: ("quint2x4", "uint8", 1),
    ScalarType.BITS16: ("bits16", "uint16", 2),
    # The runtime takes these too, though the schema does not list them. They are read and moved, never made.
    8: ("complex32", "uint32", 4),
    9: ("complex64", "complex64", 8),
    10: ("complex128", "complex128", 16),
    18: ("bits1x8", "uint8", 1),
    19: ("bits2x4", "uint8", 1),
    20: ("bits4x2", "uint8", 1),
    21: ("bits8", "uint8", 1),
}

SCALAR_TYPES = {name: kind for kind, (name, _, _) in _TYPES.items() if isinstance(kind, ScalarType)}
"""The schema's scalar types by their names, which are numpy's wherever it has one."""
ITEM_SIZES = {int(kind): size for kind, (_, _, size) in _TYPES.items()}
"""Bytes per element of each scalar type that the runtime takes."""


def item_size(scalar_type: int) -> int:
    """Return bytes per element. Raises `DecodeError` for an unknown scalar type."""
    if scalar_type not in ITEM_SIZES:
        raise DecodeError(f"unknown scalar type {int(scalar_type)}")
    return ITEM_SIZES[scalar_type]


def dtype_name(scalar_type: int) -> str:
    """Return a name to show: `float32`, `qint8`, or `type 77` for a number that the runtime does not know."""
    return _TYPES[scalar_type][0] if scalar_type in _TYPES else f"type {int(scalar_type)}"


@cache
def numpy_dtype(scalar_type: int) -> np.dtype[Any]:
    """Give the little-endian dtype that `scalar_type` reads as. Raises `DecodeError` if unknown."""
    import numpy as np

    item_size(scalar_type)
    name = _TYPES[scalar_type][1]
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        name = getattr(ml_dtypes, name)
    return np.dtype(name) if np.little_endian else np.dtype(name).newbyteorder("<")


@cache
def scalar_type_of(dtype: np.dtype[Any]) -> ScalarType:
    """Return the scalar type for a dtype of either byte order. Raises `EncodeError` if there is none."""
    if dtype.name not in SCALAR_TYPES:
        raise EncodeError(f"ExecuTorch's schema has no scalar type for dtype {dtype}")
    return SCALAR_TYPES[dtype.name]
