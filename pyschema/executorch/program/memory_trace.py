"""A dry run of a method over its planned memory, to find its state and any tensor that is overwritten early.

Sharing memory is not a fault in itself. The exporter stores a view as a second tensor in the place of the
first, with no instruction between them, and puts the result of an in-place operator where its input is. So
the run records who wrote each byte last, and objects only when a tensor is read after another took its bytes.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyschema import schema as s
from pyschema.executorch.program.accesses import COPY, COPY_INTO_ROW, Access
from pyschema.executorch.program.methods import planned_offset, tensor_size, value_at, values_of
from pyschema.executorch.program.tensors import name_of

# With its output inside its input or around it, such an operator leaves the shared bytes as they are.
_KEEPS_BYTES = re.compile(r"aten::(clone|\w+_nop|(alias|view|slice|select|narrow|squeeze|unsqueeze)_copy)\b")
_JOIN = "aten::cat.out"
# Such an operator still needs an element of its input after it has written that element of its output.
_READS_AFTER_WRITING = re.compile(
    r"aten::(mm|bmm|addmm|linear|convolution|embedding|flip|roll|(permute|transpose|t)_copy)\b"
)
_SCRATCH = -1
_BUFFER_STRIDE = 1 << 96
"""Planned buffers are laid in one range of addresses, further apart than any offset and size can reach."""
_MOST_REPEATS = 4
"""Each loop is gone through a second time, until that has cost this many times the length of the method."""

_Region = tuple[int, int]


class Clash(NamedTuple):
    """Tensor `victim` is still needed when `culprit` takes some of its bytes. None stands for scratch."""

    victim: int
    culprit: int | None
    written: Access | None
    """The instruction that writes, or None if the application sets an input or the runtime loads state."""
    needed: Access | None
    """The instruction that needs the victim, or None if it is needed after the last one."""

    def __str__(self) -> str:
        culprit = "a delegate's scratch memory" if self.culprit is None else f"values[{self.culprit}]"
        when = (
            "is set before the first instruction" if self.written is None else f"{self.written.path} writes"
        )
        if self.written is not None and self.written is self.needed:
            return f"overlaps {culprit}, which {when} while it needs this tensor"
        need = "the method returns or keeps" if self.needed is None else f"{self.needed.path} then reads"
        return f"overlaps {culprit}, which {when}, although {need} this tensor"


@dataclass(slots=True)
class _Write:
    time: int
    value: int
    access: Access | None
    harmful: bool
    """False if the tensors that were there are meant to see the new bytes."""


class _Memory:
    """The last write to each byte. `writes[n]` holds from `starts[n]` up to the next start."""

    def __init__(self) -> None:
        self.starts = [-_BUFFER_STRIDE]
        self.writes: list[_Write | None] = [None]

    def within(self, region: _Region) -> list[_Write]:
        first, stop = bisect_right(self.starts, region[0]) - 1, bisect_left(self.starts, region[1])
        return list(filter(None, self.writes[first:stop]))

    def record(self, region: _Region, write: _Write) -> None:
        first, stop = bisect_left(self.starts, region[0]), bisect_right(self.starts, region[1])
        self.starts[first:stop] = region
        self.writes[first:stop] = write, self.writes[stop - 1]


def constant_false_values(plan: s.ExecutionPlan, accesses: Sequence[Access]) -> set[int]:
    """Find the Bool values that are false and that nothing assigns. A jump on one is always taken."""
    calls = [access.call for access in accesses]
    conditions = {call.cond_value_index for call in calls if isinstance(call, s.JumpFalseCall)}
    if not conditions:
        return conditions
    for call in calls:
        if isinstance(call, s.KernelCall):
            conditions.difference_update(call.args[-1:])
        elif isinstance(call, s.DelegateCall):
            conditions.difference_update(call.args)
        elif isinstance(call, s.MoveCall):
            conditions.discard(call.move_to)
    return {index for index in conditions if value_at(plan, index) == s.Bool(False)}


class MemoryTrace:
    """The dry run of one method. It is made on construction, and takes any plan, however damaged."""

    def __init__(self, plan: s.ExecutionPlan, accesses: Sequence[Access]) -> None:
        self.clashes: dict[int, Clash] = {}
        """The first clash of each victim."""
        self._regions: dict[int, _Region] = {}
        self._memory = _Memory()
        self._time = 0
        self._filled: dict[int, int] = {}
        """When each tensor last got its contents."""
        self._viewed: dict[int, int] = {}
        """For a view that no instruction makes, the tensor whose contents it shows."""
        self._aliases: dict[int, int] = {}
        """For a value that an instruction has given the memory of another, that other one."""
        self._origins: dict[int, int] = {}
        """For a tensor in memory that no instruction has filled, the first tensor that was met there."""
        self._kept: set[int] = set()
        """The tensors among `_origins` whose contents the next run is certain to need."""
        self._read_first: set[int] = set()
        """The tensors among `_origins` that an instruction read before anything had written them."""
        self._only_copied_to: set[int] = set()
        """Tensors in new memory that were filled by a copy, and that nothing has read since."""
        self._under_rows: dict[int, list[_Write]] = {}
        """For a tensor that a loop fills row by row, what was in its place before the first row."""
        self._custom_uses: Counter[int] = Counter()
        self._other_branches: list[tuple[int, int, int]] = []
        """Up to the step that comes first, the writes between the two times are of a branch not taken."""

        loaded: set[tuple[_Region, object]] = set()
        for index, source in self._place_tensors(plan).items():
            self._origins[index] = index
            self._kept.add(index)
            # A view of a state may repeat where its contents come from.
            self._write(index, None, harmful=(self._regions[index], source) not in loaded)
            loaded.add((self._regions[index], source))
        for index in plan.inputs:
            if index in self._regions:
                self._write(index, None)
        self._run(accesses, constant_false_values(plan, accesses))
        for index in self._planned_among([*plan.outputs, *self._kept]):
            self._read(index, None)

    def state(self) -> set[int]:
        """Find the planned tensors that keep their contents between runs, and their views.

        A buffer such as a KV cache often has neither a name nor an initial value. It shows by being used
        before anything has written to its memory.
        """
        # Only a custom kernel knows that it updates a cache. Working memory is used once, or reused.
        caches = {
            origin
            for origin, uses in self._custom_uses.items()
            if uses > 1 and not any(write.harmful for write in self._writes_in(origin))
        }
        origins = self._kept | self._read_first | caches
        return {index for index, origin in self._origins.items() if origin in origins} | self._only_copied_to

    def _place_tensors(self, plan: s.ExecutionPlan) -> dict[int, object]:
        """Find each planned tensor's region. Returns the name or initial value of each that has one."""
        declared: dict[int, object] = {}
        inputs = set(plan.inputs)
        for index, tensor in enumerate(values_of(plan)):
            if isinstance(tensor, s.Tensor) and tensor.allocation_info and (size := tensor_size(tensor)):
                self._regions[index] = _region(tensor.allocation_info, size)
                if (tensor.data_buffer_idx or name_of(tensor)) and index not in inputs:
                    declared[index] = name_of(tensor) or tensor.data_buffer_idx
        return declared

    def _run(self, accesses: Sequence[Access], always_false: set[int]) -> None:
        budget = _MOST_REPEATS * len(accesses)
        start_times: list[int] = []
        jump_times: dict[int, int] = {}
        for position, access in enumerate(accesses):
            while self._other_branches and self._other_branches[-1][0] <= position:
                self._other_branches.pop()
            start_times.append(self._time)
            self._execute(access)
            if not isinstance(call := access.call, s.JumpFalseCall) or call.destination_instruction < 0:
                continue
            target = position - access.step + call.destination_instruction
            if target <= position:
                budget -= position - target
                if budget >= 0:
                    self._repeat(accesses[target:position], start_times[target])
            elif call.cond_value_index in always_false and position + 1 in jump_times:
                self._other_branches.append((target, jump_times[position + 1], self._time))
            jump_times[target] = self._time
        self._other_branches.clear()

    def _repeat(self, body: Sequence[Access], started: int) -> None:
        """Look for tensors that were filled before a loop `started`, and that its first pass destroyed."""
        for access in body:
            for index in self._planned_among(access.reads):
                if self._filled.get(self._viewed.get(index, index), started + 1) <= started:
                    self._read(index, access)
        for index, writes in self._under_rows.items():
            for write in writes:
                if write.time > started and write.harmful and write.value != index:
                    self._clash(index, write.value, write.access, None)
        self._under_rows.clear()

    def _execute(self, access: Access) -> None:
        operands = self._planned_among(access.reads)
        for index in operands:
            self._read(index, access)
        for index in access.unclear and self._planned_among(access.unclear):
            operands.append(index)
            self._update(index, access)
        for index in access.updates and self._planned_among(access.updates):
            self._update(index, access)
            if index in self._origins:
                self._kept.add(self._origins[index])
        for index in access.writes:
            if index in self._regions:
                self._aliases.pop(index, None)
        outputs = self._planned_among(access.writes)
        for index in outputs:
            if access.operator == COPY and not self._writes_in(index):
                self._only_copied_to.add(index)
            elif access.operator == COPY_INTO_ROW:
                self._under_rows[index] = self._writes_in(index)
            self._write(index, access, self._is_harmful(index, operands, access))
        if isinstance(access.call, s.DelegateCall):
            self._use_scratch(access.call, [*operands, *outputs], access)
        elif access.is_custom:
            self._custom_uses.update({self._origins[index] for index in operands if index in self._origins})
        if access.alias:
            self._alias(*access.alias, access)

    def _planned_among(self, indices: Sequence[int]) -> list[int]:
        """Return the planned tensors whose memory these values have."""
        owners = map(self._aliases.get, indices, indices) if self._aliases else indices
        return [index for index in owners if index in self._regions]

    def _alias(self, target: int, source: int, access: Access) -> None:
        source = self._aliases.get(source, source)
        if source in self._regions and source not in self._filled:
            self._meet(source)
        if target == source:
            return
        self._aliases[target] = source
        if target in self._regions and not self._writes_in(target):
            self._write(target, access, harmful=False)  # Its own place goes unused, and is no state.

    def _writes_in(self, index: int) -> list[_Write]:
        return self._memory.within(self._regions[index])

    def _meet(self, index: int) -> None:
        """Handle the first use of a tensor that nothing has written.

        It is a view of the last tensor that was written around it, or else it is state.
        """
        region, writes = self._regions[index], self._writes_in(index)
        around = [
            write
            for write in writes
            if write.value != _SCRATCH and _holds(self._regions[write.value], region)
        ]
        if around:
            base = self._viewed[index] = max(around, key=lambda write: write.time).value
            if base in self._origins:
                self._origins[index] = self._origins[base]
        elif not writes:
            self._origins[index] = index
            self._write(index, None, harmful=False)
        self._filled[index] = self._time

    def _read(self, index: int, access: Access | None) -> None:
        if index in self.clashes:
            return
        if index not in self._filled:
            self._meet(index)
            if access and self._origins.get(index) == index:
                self._read_first.add(index)
        base = self._viewed.get(index, index)
        self._only_copied_to.discard(base)
        filled = self._filled[base]
        for write in self._memory.within(self._regions[index]):
            if write.time > filled and write.harmful and not self._is_in_other_branch(write):
                self._clash(index, write.value, write.access, access)
                return

    def _is_in_other_branch(self, write: _Write) -> bool:
        return any(after < write.time <= until for _, after, until in self._other_branches)

    def _update(self, index: int, access: Access) -> None:
        """Record a change in place, which the tensors that share these bytes are meant to see."""
        if index not in self._filled:
            self._meet(index)
        self._write(index, access, harmful=False)

    def _write(self, index: int, access: Access | None, harmful: bool = True) -> None:
        self._time += 1
        self._filled[index] = self._time
        self._viewed.pop(index, None)
        self._memory.record(self._regions[index], _Write(self._time, index, access, harmful))

    def _is_harmful(self, output: int, operands: Sequence[int], access: Access) -> bool:
        """Tell whether an output ends the life of what it overwrites. It may clash with an input at once."""
        region, harmful = self._regions[output], True
        if access.operator == _JOIN and _tile([self._regions[operand] for operand in operands], region):
            return False
        for operand in operands:
            if not _overlap(other := self._regions[operand], region):
                continue
            inside, around = _holds(other, region), _holds(region, other)
            if (inside or around) and (access.is_custom or _KEEPS_BYTES.match(access.operator)):
                harmful = False
            elif not inside or _READS_AFTER_WRITING.match(access.operator):
                self._clash(operand, output, access, access)
            elif operand == output or operand in self._origins:  # It is updated in place.
                harmful = False
        return harmful

    def _use_scratch(self, call: s.DelegateCall, operands: Sequence[int], access: Access) -> None:
        for scratch in call.scratch:
            if scratch.allocation and scratch.size:
                region = _region(scratch.allocation, scratch.size)
                for operand in operands:
                    if _overlap(self._regions[operand], region):
                        self._clash(operand, _SCRATCH, access, access)
                self._time += 1
                self._memory.record(region, _Write(self._time, _SCRATCH, access, harmful=True))

    def _clash(self, victim: int, culprit: int, written: Access | None, needed: Access | None) -> None:
        clash = Clash(victim, None if culprit == _SCRATCH else culprit, written, needed)
        self.clashes.setdefault(victim, clash)


def _region(allocation: s.AllocationDetails, size: int) -> _Region:
    start = allocation.memory_id * _BUFFER_STRIDE + planned_offset(allocation)
    return start, start + size


def _tile(pieces: Sequence[_Region], whole: _Region) -> bool:
    """Tell whether the pieces fill a region exactly, one after another."""
    return [whole[0], *(end for _, end in pieces)] == [*(start for start, _ in pieces), whole[1]]


def _overlap(one: _Region, other: _Region) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _holds(outer: _Region, inner: _Region) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]
