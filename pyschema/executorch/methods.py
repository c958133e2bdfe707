"""Small questions about a program's methods, answered without trusting its indices or dtypes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import prod
from typing import TypeVar

from pyschema.executorch.dtypes import ITEM_SIZES
from pyschema.executorch.layout import MAX_RANK
from pyschema.schema import (
    AllocationDetails,
    BackendDelegate,
    ExecutionPlan,
    InstructionArguments,
    KernelTypes,
    Operator,
    OptionalTensorList,
    Tensor,
    TensorList,
)

_T = TypeVar("_T")

TENSOR_LISTS = (TensorList, OptionalTensorList)

ELEMENT_SIZES = ITEM_SIZES | {8: 4, 9: 8, 10: 16, 18: 1, 19: 1, 20: 1, 21: 1}
"""Bytes per element of all that the runtime takes: also complex and bit types, which the schema omits."""

# A FlatBuffers string that holds a SHA-256 in hex.
_XNNPACK_KEY = re.compile(rb"\x40\0\0\0([0-9a-f]{64})\0")


def item_at(items: Sequence[_T], index: int) -> _T | None:
    """The item at an index from a file, or None if there is none. A negative index does not wrap."""
    return items[index] if 0 <= index < len(items) else None


def values_of(plan: ExecutionPlan) -> list[KernelTypes | None]:
    return [value.val for value in plan.values]


def instructions_of(plan: ExecutionPlan) -> list[InstructionArguments | None]:
    """The instructions of all chains, in the order in which they are stored."""
    return [instruction.instr_args for chain in plan.chains for instruction in chain.instructions]


def operator_name(operator: Operator) -> str:
    """The name under which the runtime looks for a kernel, such as `aten::add.out`."""
    return f"{operator.name or ''}.{operator.overload}" if operator.overload else operator.name or ""


def tensor_size(tensor: Tensor) -> int:
    """The bytes that a tensor takes, or 0 if its dtype or shape is impossible."""
    if len(tensor.sizes) > MAX_RANK or min(tensor.sizes, default=0) < 0:
        return 0
    return prod(tensor.sizes) * ELEMENT_SIZES.get(tensor.scalar_type, 0)


def planned_offset(allocation: AllocationDetails) -> int:
    return allocation.memory_offset_low + (allocation.memory_offset_high << 32)


def delegate_keys(delegate: BackendDelegate, payload: memoryview) -> list[str]:
    """The keys of named data that a delegate will ask for. Only XNNPACK's can be told from outside."""
    if delegate.id != "XnnpackBackend":
        return []
    return list(dict.fromkeys(key.decode() for key in _XNNPACK_KEY.findall(payload)))
