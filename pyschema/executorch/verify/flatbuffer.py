"""Where the C++ verifier that the runtime runs on a program is stricter than pyschema's reader."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields
from enum import IntEnum
from operator import add
from typing import Any, NamedTuple

from pyschema import schema as s
from pyschema.executorch.verify.problem import Problem, Problems

MOST_TABLES = 1_000_000

_OFFSET = struct.Struct("<i")
_VTABLE_ENTRY = struct.Struct("<H")


def too_many_tables(program: s.Program) -> Problems:
    if (count := count_tables(program)) > MOST_TABLES:
        yield Problem(
            "", f"the program has {count} tables, and the runtime's verifier stops at {MOST_TABLES}"
        )


def count_tables(program: s.Program) -> int:
    """The tables that the verifier visits. One that is stored once but used twice counts twice."""
    count = 1 + (program.constant_segment is not None) + len(program.constant_buffer)
    count += len(program.backend_delegate_data) + len(program.segments)
    count += len(program.mutable_data_segments) + len(program.named_data)
    return count + sum(map(_tables_of_method, program.execution_plan))


def _tables_of_method(plan: s.ExecutionPlan) -> int:
    count = (
        1 + (plan.container_meta_type is not None) + len(plan.operators) + len(plan.non_const_buffer_device)
    )
    count += sum(2 + len(delegate.compile_specs) for delegate in plan.delegates) + 2 * len(plan.values)
    for value in plan.values:
        if isinstance(tensor := value.val, s.Tensor):
            count += (tensor.allocation_info is not None) + (tensor.extra_tensor_info is not None)
    for chain in plan.chains:
        count += 1 + 2 * len(chain.instructions) + sum(1 + len(frames.items) for frames in chain.stacktrace)
        calls = (instruction.instr_args for instruction in chain.instructions)
        count += sum(2 * len(call.scratch) for call in calls if isinstance(call, s.DelegateCall))
    return count


def misaligned_numbers(flatbuffer: memoryview) -> Problems:
    """Fields of 8 bytes that are aligned only to 4. `flatbuffer` must have been read as a Program."""
    root = _Tables(flatbuffer, s.Program, list(_OFFSET.unpack_from(flatbuffer)))
    plans = root.vector("execution_plan", s.ExecutionPlan)
    values = plans.vector("values", s.EValue).members(s.KernelTypesTag)
    instructions = plans.vector("chains", s.Chain).vector("instructions", s.Instruction)
    calls = instructions.members(s.InstructionArgumentsTag)["DelegateCall"]
    segments = root.vector("segments", s.DataSegment)
    wide_fields = (
        (segments, "offset"),
        (segments, "size"),
        (values["Int"], "int_val"),
        (values["Double"], "double_val"),
        (values["Tensor"].table("extra_tensor_info", s.ExtraTensorInfo), "mutable_data_segments_idx"),
        (calls.vector("scratch", s.DelegateScratch), "size"),
    )
    for tables, name in wide_fields:
        if wrong := [position for position in tables.field(name) if position % 8]:
            others = f", as do {len(wrong) - 1} more" if len(wrong) > 1 else ""
            message = f"starts at byte {wrong[0]}{others}, and the runtime's verifier needs a multiple of 8"
            yield Problem(f"{tables.kind.__name__}.{name}", message)


class _Tables(NamedTuple):
    """The positions of many tables of one class. Mirrors and views hide where a number is stored."""

    buffer: memoryview
    kind: Any
    positions: list[int]

    def field(self, name: str) -> list[int]:
        """The position of a field in each table that stores it.

        This works only for fields before any union.
        """
        slot = [each.name for each in fields(self.kind)].index(name)
        return [table + offset for table, (offset,) in self._offsets(slot) if offset]

    def table(self, name: str, kind: type) -> _Tables:
        return _Tables(self.buffer, kind, self._follow(self.field(name)))

    def vector(self, name: str, kind: type) -> _Tables:
        tables: list[int] = []
        for start in self._follow(self.field(name)):
            (length,) = _OFFSET.unpack_from(self.buffer, start)
            offsets = struct.unpack_from(f"<{length}i", self.buffer, start + 4)
            tables += map(add, range(start + 4, start + 4 + 4 * length, 4), offsets)
        return _Tables(self.buffer, kind, tables)

    def members(self, tags: type[IntEnum]) -> dict[str, _Tables]:
        """By the name of their class, the tables in the union that is this class's only field."""
        fields_by_tag: dict[int, list[int]] = defaultdict(list)
        for table, (tag_offset, offset) in self._offsets(0, 1):
            if tag_offset and offset:
                fields_by_tag[self.buffer[table + tag_offset]].append(table + offset)
        return {
            tag.name: _Tables(self.buffer, getattr(s, tag.name), self._follow(fields_by_tag[tag]))
            for tag in tags
            if tag
        }

    def _offsets(self, *slots: int) -> Iterator[tuple[int, list[int]]]:
        """Each table with its vtable's entries for some slots. An absent field has 0."""
        buffer, read = self.buffer, _OFFSET.unpack_from
        vtables = [table - read(buffer, table)[0] for table in self.positions]
        entries = {vtable: [self._entry(vtable, slot) for slot in slots] for vtable in set(vtables)}
        return zip(self.positions, map(entries.__getitem__, vtables), strict=True)

    def _entry(self, vtable: int, slot: int) -> int:
        (size,) = _VTABLE_ENTRY.unpack_from(self.buffer, vtable)
        place = 4 + 2 * slot
        return _VTABLE_ENTRY.unpack_from(self.buffer, vtable + place)[0] if place + 2 <= size else 0

    def _follow(self, positions: list[int]) -> list[int]:
        buffer, read = self.buffer, _OFFSET.unpack_from
        return [position + read(buffer, position)[0] for position in positions]
