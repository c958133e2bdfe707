"""What a delegate computes and stores, in terms that are the same for every backend."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from pyschema.executorch.format.layout import TensorLayout
from pyschema.scalar_type import ScalarType


class StoredBytes(NamedTuple):
    """Bytes that a payload either holds itself or asks for by key."""

    size: int
    """The number of bytes, as the payload states it."""
    key: str | None = None
    inline: memoryview | None = None
    """The bytes within the payload, if they have no key."""
    number: int | None = None
    """The entry of the graph's list of constants; None for scales that are in the graph's own tables."""
    offset: int | None = None
    """Where `inline` starts among the constants that follow the graph, if it lies there."""


class Quantization(NamedTuple):
    """How a tensor's integers stand for real numbers."""

    scheme: str
    """One of "per tensor", "per channel", "per group", "dynamic" and "unknown"."""
    scale: float | None = None
    zero_point: int | None = None
    axis: int | None = None
    group_size: int | None = None
    scales: StoredBytes | None = None
    """The scales of all channels or groups."""
    scales_layout: TensorLayout | None = None

    def __str__(self) -> str:
        if self.scale is not None:
            return f"{self.scheme}, scale {self.scale:.6g}, zero point {self.zero_point}"
        if self.group_size is not None:
            return f"{self.scheme} of {self.group_size}"
        return self.scheme if self.axis is None else f"{self.scheme} on axis {self.axis}"


class DelegateTensor(NamedTuple):
    """A tensor of a delegate's graph. One that has `data` is a weight."""

    id: int
    """The number by which operators refer to it."""
    dtype: str
    """The type of an element, such as "float32", "int8" or "int4"."""
    shape: tuple[int, ...]
    """The shape in the backend's order. XNNPACK puts the channels of images and filters last."""
    layout: TensorLayout | None
    """How to read its bytes as an array, in which a byte holds two int4. None for an unknown dtype."""
    quantization: Quantization | None = None
    data: StoredBytes | None = None

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}" + (f" ({self.quantization})" if self.quantization else "")


class DelegateOperator(NamedTuple):
    name: str
    """The backend's name for the operator, such as "FullyConnected" or "aten.add.Tensor"."""
    tensors: dict[str, int]
    """The id of each tensor that it reads or writes, by role, such as "filter" or "args[1]"."""
    debug_handle: int
    parameters: Mapping[str, str] = {}
    """What a layer calls those of `tensors` that are its parameters, such as "weight" for "filter"."""


class StoredTensor(NamedTuple):
    """Bytes that a delegate stores or asks for, and what it does with them."""

    data: StoredBytes
    part: Literal["elements", "scales", "unused"]
    """What the bytes are to `tensor`. A constant to which no tensor refers is "unused"."""
    layout: TensorLayout | None
    """How to read the bytes as an array, or None if that is not known."""
    tensor: DelegateTensor | None
    """The tensor with its dtype, shape and quantisation. None if they are unused."""
    user: str
    """The first use of the bytes in words, such as "filter of operator 2 (FullyConnected)"."""
    role: str | None = None
    """What the tensor is to its layer, such as "weight" or "bias", if the backend's operator shows that."""


@dataclass(frozen=True)
class DelegateDescription:
    """One delegate. If `unchecked` is set, the rest is empty and says nothing about it."""

    backend: str
    unchecked: str | None = None
    """Why the payload could not be read, such as "unknown backend"."""
    operators: list[DelegateOperator] = field(default_factory=list)
    """The operators, in the order in which they run."""
    tensors: list[DelegateTensor] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    constants: list[StoredBytes] = field(default_factory=list)
    """The graph's list of constants, in which weights and scales are found by number."""
    faults: list[str] = field(default_factory=list)
    """What the backend would refuse or misread, in a graph that can be described all the same."""

    @property
    def keys(self) -> dict[str, int]:
        """Each key that the backend asks for, with the number of bytes that it expects there."""
        return keys_of(self.constants)

    @property
    def weights(self) -> list[DelegateTensor]:
        return [tensor for tensor in self.tensors if tensor.data is not None]

    @cached_property
    def stored(self) -> list[StoredTensor]:
        """All that is stored: each tensor's elements and scales, and then the constants that none uses.

        Tensors that share a constant each have an item, with equal `data.number`.
        """
        users: dict[int, str] = {}
        roles: dict[int, str] = {}
        for number, operator in enumerate(self.operators):
            for operand, tensor_id in operator.tensors.items():
                if tensor_id not in users:
                    users[tensor_id] = f"{operand} of operator {number} ({operator.name})"
                if operand in operator.parameters:
                    roles.setdefault(tensor_id, operator.parameters[operand])
        found = []
        for tensor in self.tensors:
            user, role = users.get(tensor.id, f"tensor {tensor.id}"), roles.get(tensor.id)
            if tensor.data:
                found.append(StoredTensor(tensor.data, "elements", tensor.layout, tensor, user, role))
            if (quantization := tensor.quantization) and quantization.scales:
                scales, layout = quantization.scales, quantization.scales_layout
                found.append(StoredTensor(scales, "scales", layout, tensor, f"scales of {user}", role))
        used = {stored.data.number for stored in found}
        return found + [
            StoredTensor(constant, "unused", None, None, f"constant {constant.number}")
            for constant in self.constants
            if constant.size and constant.number not in used
        ]

    @property
    def operator_counts(self) -> dict[str, int]:
        """How often each operator is used, most often first."""
        return dict(Counter(operator.name for operator in self.operators).most_common())


def keys_of(constants: Iterable[StoredBytes]) -> dict[str, int]:
    keys: dict[str, int] = {}
    for constant in constants:
        if constant.key is not None:
            keys[constant.key] = max(constant.size, keys.get(constant.key, 0))
    return keys


def row_major(scalar_type: ScalarType, shape: tuple[int, ...]) -> TensorLayout:
    return TensorLayout(scalar_type, shape, tuple(range(len(shape))))
