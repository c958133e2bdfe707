"""A method's values in Python's terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyschema import schema
from pyschema.errors import DecodeError
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.program.sequence import sequence_or_list


def read_value(
    values: Sequence[schema.EValue], index: int, read: Callable[[schema.Tensor], Array | None]
) -> Any:
    """Return value number `index`, with a list's members looked up. `read` gives a tensor's array."""

    def member(index: int, *kinds: type) -> Any:
        if not 0 <= index < len(values):
            raise DecodeError(f"value {index} is out of range: the method has {len(values)}")
        if kinds and not isinstance(values[index].val, kinds):
            raise DecodeError(f"value {index} cannot be a member of this list")
        return read_value(values, index, read) if kinds else values[index].val

    match value := member(index):
        case schema.Tensor():
            return read(value)
        case schema.Null():
            return None
        case schema.Int(scalar) | schema.Bool(scalar) | schema.Double(scalar) | schema.String(scalar):
            return scalar
        case schema.DoubleList() | schema.BoolList():
            return list(value.items)
        case schema.IntList():
            return [member(item, schema.Int) for item in value.items]
        case schema.TensorList() | schema.OptionalTensorList():
            return sequence_or_list(
                [None if item == -1 else member(item, schema.Tensor, schema.Null) for item in value.items]
            )
    raise DecodeError("is missing, or of a kind that this schema does not list")
