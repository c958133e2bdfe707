"""A method's memory plan: where each tensor lies, and from which instruction to which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pyschema import schema as s
from pyschema.executorch.program.accesses import Access, accesses_of
from pyschema.executorch.program.memory_trace import MemoryTrace
from pyschema.executorch.program.methods import planned_offset, tensor_size, values_of, with_members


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
    accesses = accesses_of(plan)
    inputs, outputs = with_members(plan, plan.inputs), with_members(plan, plan.outputs)
    state = MemoryTrace(plan, accesses).state()
    roles = dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output")
    roles |= dict.fromkeys(state.difference(inputs), "state")
    first, last = _lifetimes(accesses, [*inputs, *state], [*outputs, *state])
    for index, tensor in enumerate(values_of(plan)):
        if not isinstance(tensor, s.Tensor) or (place := tensor.allocation_info) is None:
            continue
        if (buffer := buffers.get(place.memory_id)) and (size := tensor_size(tensor)):
            role, span = roles.get(index, "intermediate"), (first.get(index, 0), last.get(index, 0))
            buffer.blocks.append(Block(index, descriptions[index], role, planned_offset(place), size, *span))
    written = {index for access in accesses for index in (*access.writes, *access.unclear)}
    for buffer in buffers.values():
        _extend_to_views(buffer.blocks, written)
        buffer.peak = _peak(
            state_blocks(buffer) + [block for block in buffer.blocks if block.role != "state"]
        )
    return list(buffers.values())


def state_blocks(buffer: PlannedBuffer) -> list[Block]:
    """List the tensors of state in a buffer, without the views that lie within them."""
    state = (block for block in buffer.blocks if block.role == "state")
    outermost, covered = [], 0
    for block in sorted(state, key=lambda block: (block.offset, -block.size)):
        if block.offset + block.size > covered:
            outermost.append(block)
            covered = block.offset + block.size
    return outermost


def _lifetimes(
    accesses: Sequence[Access], from_start: list[int], to_end: list[int]
) -> tuple[dict[int, int], dict[int, int]]:
    """Find the first and the last instruction that needs each value."""
    first, last = dict.fromkeys(from_start, 0), {}
    for step, access in enumerate(accesses):
        for index in (*access.reads, *access.writes, *access.updates, *access.unclear, *(access.alias or ())):
            first.setdefault(index, step)
            last[index] = step
    for index in to_end:
        last[index] = max(len(accesses) - 1, 0)
        first.setdefault(index, last[index])
    for access in reversed(accesses):  # Memory is needed for as long as any view of it is.
        if access.alias:
            view, owner = access.alias
            last[owner] = max(last[owner], last[view])
    return first, last


def _extend_to_views(blocks: list[Block], written: set[int]) -> None:
    """Make each tensor last until a view of it is used. Most views are a second tensor in the same place."""
    owners: dict[tuple[int, int], Block] = {}
    for block in sorted(blocks, key=lambda block: (block.first_instruction, block.value in written)):
        owner = owners.get((block.offset, block.size))
        if owner and block.value not in written and block.role != "input":
            owner.last_instruction = max(owner.last_instruction, block.first_instruction - 1)
        owners[block.offset, block.size] = block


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
