"""This module reads and writes FlexBuffers as Python's dicts, lists, strings, bytes and numbers."""

from typing import Any

from pyschema.errors import DecodeError, EncodeError
from pyschema.runtime.binary.limits import Limits, allowed_depth
from pyschema.runtime.flex import reader, writer
from pyschema.runtime.plan.faults import RECURSION

__all__ = ["dumps", "loads"]


def loads(data: Any, *, limits: Limits | None = None) -> Any:
    """Verify and read the FlexBuffer in any bytes-like object. Raises `DecodeError`."""
    try:
        return reader.read(data if type(data) is bytes else memoryview(data).tobytes(), limits)
    except RecursionError:
        raise DecodeError(RECURSION) from None


def dumps(value: object, *, limits: Limits | None = None) -> bytes:
    """Write a value as a FlexBuffer. An array becomes a typed vector. Raises `EncodeError`."""
    try:
        return writer.Writer(allowed_depth(limits or Limits())).root(value)
    except RecursionError:
        raise EncodeError(RECURSION) from None
