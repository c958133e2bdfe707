"""A method's memory plan: where each tensor lies, and from which instruction to which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pyschema import schema as s
from pyschema.executorch.methods import (
    TENSOR_LISTS,
    instructions_of,
    item_at,
    operator_name,
    planned_offset,
    tensor_size,
    values_of,
)
from pyschema.executorch.program.tensors import Storage, name_of, storage_of

_VIEW = "executorch_prim::et_view.default"


@dataclass(slots=True)
class Block:
    """A tensor in a planned buffer. `role` is `input`, `output`, `state` or `intermediate`."""

    value: int
    description: str
    role: str
    offset: int
    size: int
    first_instruction: int
    last_instruction: int
    name: str | None


@dataclass(slots=True)
class PlannedBuffer:
    """Memory that the application gives a method. `peak` is the most of it that is in use at one time."""

    memory_id: int
    size: int
    peak: int = 0
    blocks: list[Block] = field(default_factory=list)


def planned_buffers(plan: s.ExecutionPlan, descriptions: Sequence[str]) -> list[PlannedBuffer]:
    buffers = {
        number: PlannedBuffer(number, size) for number, size in enumerate(plan.non_const_buffer_sizes[1:], 1)
    }
    values = values_of(plan)
    first, last, end = _lifetimes(plan, values)
    roles = dict.fromkeys(_members(plan.inputs, values), "input")
    roles |= dict.fromkeys(_members(plan.outputs, values), "output")
    for index, tensor in enumerate(values):
        if not isinstance(tensor, s.Tensor) or (place := tensor.allocation_info) is None:
            continue
        role, start, stop = roles.get(index, "intermediate"), first.get(index, 0), last.get(index, 0)
        if tensor.extra_tensor_info or tensor.data_buffer_idx:
            role, start, stop = ("state", 0, end) if _is_state(tensor, role) else (role, start, stop)
        if (buffer := buffers.get(place.memory_id)) and (size := tensor_size(tensor)):
            buffer.blocks.append(
                Block(
                    index,
                    descriptions[index],
                    role,
                    planned_offset(place),
                    size,
                    start,
                    stop,
                    name_of(tensor),
                )
            )
    for buffer in buffers.values():
        buffer.peak = _peak(buffer.blocks)
    return list(buffers.values())


def _is_state(tensor: s.Tensor, role: str) -> bool:
    """Whether a planned tensor keeps its value from one execution to the next, as a named one does."""
    named = tensor.extra_tensor_info is not None and bool(tensor.extra_tensor_info.fully_qualified_name)
    return storage_of(tensor) is not Storage.PLANNED or (named and role == "intermediate")


def _members(indices: Sequence[int], values: Sequence[object]) -> list[int]:
    """The indices, and those that any tensor lists among them hold."""
    lists = (value for index in indices if isinstance(value := item_at(values, index), TENSOR_LISTS))
    return [*indices, *(item for value in lists for item in value.items)]


def _lifetimes(plan: s.ExecutionPlan, values: Sequence[object]) -> tuple[dict[int, int], dict[int, int], int]:
    """The first and last instruction that needs each value, and the last instruction of all."""
    instructions = instructions_of(plan)
    end = max(len(instructions) - 1, 0)
    views = {number for number, operator in enumerate(plan.operators) if operator_name(operator) == _VIEW}
    lists = {index for index, value in enumerate(values) if isinstance(value, TENSOR_LISTS)}
    first, last = dict.fromkeys(_members(plan.inputs, values), 0), {}
    aliases = []
    for step, call in enumerate(instructions):
        used: Sequence[int] = ()
        if isinstance(call, s.KernelCall | s.DelegateCall):
            used = call.args
            if isinstance(call, s.KernelCall) and call.op_index in views and call.args:
                aliases.append((call.args[0], call.args[-1]))
        elif isinstance(call, s.MoveCall):
            used = (call.move_from, call.move_to)
            aliases.append((call.move_from, call.move_to))
        elif isinstance(call, s.JumpFalseCall):
            used = (call.cond_value_index,)
        for index in used:
            first.setdefault(index, step)
            last[index] = step
    for index in sorted(lists & last.keys()):  # A list's tensors are needed whenever it is.
        for member in _members([index], values):
            first[member] = min(first.get(member, end), first[index])
            last[member] = max(last.get(member, 0), last[index])
    last |= dict.fromkeys(_members(plan.outputs, values), end)
    for owner, alias in reversed(aliases):  # Memory is needed for as long as any view of it is.
        last[owner] = max(last[owner], last[alias])
    return first, last, end


def _peak(blocks: list[Block]) -> int:
    changes = [(block.first_instruction, 1, block.offset, block.size) for block in blocks]
    changes += [(block.last_instruction + 1, -1, block.offset, block.size) for block in blocks]
    # A tensor that is updated in place is two values in one spot.
    users: Counter[tuple[int, int]] = Counter()
    in_use = peak = 0
    for _, change, offset, size in sorted(changes):
        before = users[offset, size]
        users[offset, size] = before + change
        if not (before and before + change):
            in_use += change * size
            peak = max(peak, in_use)
    return peak
