"""Small questions about a program's methods, answered without trusting its indices or dtypes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import TypeVar

from pyschema import schema as s
from pyschema.executorch.format.dtypes import ITEM_SIZES
from pyschema.executorch.format.layout import MAX_RANK, TensorLayout
from pyschema.executorch.program.tensors import Storage, name_of, storage_of

_T = TypeVar("_T")

_ATEN_PRIMITIVES = ("aten::sym_size.int", "aten::sym_numel", "aten::_local_scalar_dense")
_BOUNDS = {
    s.TensorShapeDynamism.DYNAMIC_BOUND: " at most",
    s.TensorShapeDynamism.DYNAMIC_UNBOUND: " unbounded",
}
_layout_text = lru_cache(maxsize=1024)(TensorLayout.__str__)

TENSOR_LISTS = (s.TensorList, s.OptionalTensorList)
LISTS = (s.IntList, s.DoubleList, s.BoolList, *TENSOR_LISTS)


def item_at(items: Sequence[_T], index: int) -> _T | None:
    """Look up an index from a file, and give None if there is no such item. It does not wrap."""
    return items[index] if 0 <= index < len(items) else None


def values_of(plan: s.ExecutionPlan) -> list[s.KernelTypes | None]:
    return [value.val for value in plan.values]


def value_at(plan: s.ExecutionPlan, index: int) -> s.KernelTypes | None:
    """Look up one of a method's values. The result is None if there is no such value."""
    return plan.values[index].val if 0 <= index < len(plan.values) else None


def with_members(plan: s.ExecutionPlan, indices: Sequence[int]) -> list[int]:
    """List the given value numbers, followed by the members of any tensor lists among them."""
    lists = (value for index in indices if isinstance(value := value_at(plan, index), TENSOR_LISTS))
    return [*indices, *(item for value in lists for item in value.items)]


def instructions_of(plan: s.ExecutionPlan) -> list[s.InstructionArguments | None]:
    """List the instructions of all chains, in the order in which they are stored."""
    return [instruction.instr_args for chain in plan.chains for instruction in chain.instructions]


def operator_name(operator: s.Operator) -> str:
    """Give the name under which the runtime looks for a kernel, such as `aten::add.out`."""
    return f"{operator.name or ''}.{operator.overload}" if operator.overload else operator.name or ""


def action_of(plan: s.ExecutionPlan, call: s.InstructionArguments | None) -> tuple[str, str]:
    """Give the kind of an instruction, and what it runs: a kernel's name, a backend's, or the kind again."""
    match call:
        case s.KernelCall():
            operator = item_at(plan.operators, call.op_index)
            return "kernel", operator_name(operator) if operator else f"missing operator {call.op_index}"
        case s.DelegateCall():
            delegate = item_at(plan.delegates, call.delegate_index)
            return "delegate", (delegate.id or "") if delegate else "missing delegate"
        case s.MoveCall():
            return "move", "move"
        case s.JumpFalseCall():
            return "jump", "jump"
        case s.FreeCall():
            return "free", "free"
    return "unknown", "unknown instruction"


def operands_of(call: s.InstructionArguments | None) -> Sequence[int]:
    """List the values that an instruction names, whether it reads or writes them."""
    match call:
        case s.KernelCall() | s.DelegateCall():
            return call.args
        case s.MoveCall():
            return call.move_from, call.move_to
        case s.JumpFalseCall():
            return (call.cond_value_index,)
        case s.FreeCall():
            return (call.value_index,)
    return ()


def is_primitive(operator: str) -> bool:
    """Tell whether the runtime itself registers a kernel for the operator of this name."""
    return operator.startswith("executorch_prim::") or operator in _ATEN_PRIMITIVES


def supplied_state(plan: s.ExecutionPlan) -> dict[int, str]:
    """Name, by value number, the tensors that the application must find by name and give memory."""
    return {
        index: name
        for index, tensor in enumerate(values_of(plan))
        if isinstance(tensor, s.Tensor)
        and (name := name_of(tensor))
        and storage_of(tensor) is Storage.RUNTIME
        and tensor_size(tensor)
        and index not in plan.inputs
    }


def blob_sizes(program: s.Program) -> dict[str, int | None]:
    """Give the size of each of a program's own blobs, or None if its segment does not exist."""
    sizes: dict[str, int | None] = {}
    for entry in program.named_data:  # The runtime takes the first of a repeated key.
        segment = item_at(program.segments, entry.segment_index)
        sizes.setdefault(entry.key or "", None if segment is None else segment.size)
    return sizes


def operator_calls(plan: s.ExecutionPlan) -> dict[str, int]:
    """Count how often each operator is called, most often first."""
    calls = Counter(dict.fromkeys(map(operator_name, plan.operators), 0))
    calls.update(action_of(plan, call)[1] for call in instructions_of(plan) if isinstance(call, s.KernelCall))
    return dict(calls.most_common())


def describe_values(plan: s.ExecutionPlan) -> list[str]:
    """Describe each value in a few words: `float32[2, 4]`, `0.5`, or a list with each of its members."""
    values = values_of(plan)
    members = list(map(_describe, values))
    texts = list(members)
    for index, value in enumerate(values):
        if isinstance(value, (s.IntList, *TENSOR_LISTS)):
            described = ("None" if item == -1 else item_at(members, item) or "?" for item in value.items)
            texts[index] = f"[{', '.join(described)}]"
    return texts


def _describe(value: object) -> str:
    match value:
        case s.Int():
            return str(value.int_val)
        case s.Tensor():
            return _layout_text(TensorLayout.of(value)) + _BOUNDS.get(value.shape_dynamism, "")
        case s.Null():
            return "None"
        case s.Bool(content) | s.Double(content) | s.String(content):
            return repr(content)
        case s.BoolList(items) | s.DoubleList(items):
            return repr(list(items))
    return "?"


def tensor_size(tensor: s.Tensor) -> int:
    """Count the bytes that a tensor takes, or give 0 if its dtype or shape is impossible."""
    return _size(tensor.scalar_type, *tensor.sizes) if len(tensor.sizes) <= MAX_RANK else 0


@lru_cache(maxsize=1024)
def _size(scalar_type: int, *sizes: int) -> int:
    return prod(sizes) * ITEM_SIZES.get(scalar_type, 0) if min(sizes, default=0) >= 0 else 0


def planned_offset(allocation: s.AllocationDetails) -> int:
    return allocation.memory_offset_low + (allocation.memory_offset_high << 32)
