"""Where the C++ verifier that the runtime runs on a program is stricter than pyschema's reader."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from pyschema import schema as s
from pyschema.executorch.dtypes import Array
from pyschema.executorch.verify.problem import Problem, Problems

MOST_TABLES = 1_000_000

_UNIONS = {s.EValue: s.KernelTypesTag, s.Instruction: s.InstructionArgumentsTag}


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
    root = _Tables.root(flatbuffer)
    plans = root.vector("execution_plan", s.ExecutionPlan)
    values = plans.vector("values", s.EValue)
    calls = plans.vector("chains", s.Chain).vector("instructions", s.Instruction).member(s.DelegateCall)
    segments = root.vector("segments", s.DataSegment)
    wide_fields = (
        (segments, "offset"),
        (segments, "size"),
        (values.member(s.Int), "int_val"),
        (values.member(s.Double), "double_val"),
        (values.member(s.Tensor).table("extra_tensor_info", s.ExtraTensorInfo), "mutable_data_segments_idx"),
        (calls.vector("scratch", s.DelegateScratch), "size"),
    )
    for tables, name in wide_fields:
        positions = tables.field(name)
        if len(wrong := positions[positions % 8 != 0]):
            others = f", as do {len(wrong) - 1} more" if len(wrong) > 1 else ""
            message = f"starts at byte {wrong[0]}{others}, and the runtime's verifier needs a multiple of 8"
            yield Problem(f"{tables.kind.__name__}.{name}", message)


class _Tables:
    """The positions of many tables of one class. Mirrors and views hide where a number is stored."""

    def __init__(self, words: Array, kind: Any, positions: Array) -> None:
        self.words, self.kind, self.positions = words, kind, positions

    @classmethod
    def root(cls, flatbuffer: memoryview) -> _Tables:
        import numpy as np

        words = np.frombuffer(flatbuffer, "<i4", len(flatbuffer) // 4)
        return cls(words, s.Program, words[:1].astype(np.int64))

    def field(self, name: str) -> Array:
        """Where the field is, in those tables that store it. No union may come before it."""
        offsets = self._offsets([each.name for each in fields(self.kind)].index(name))
        positions: Array = (self.positions + offsets)[offsets != 0]
        return positions

    def table(self, name: str, kind: type) -> _Tables:
        return _Tables(self.words, kind, self._follow(self.field(name)))

    def vector(self, name: str, kind: type) -> _Tables:
        import numpy as np

        vectors = self._follow(self.field(name))
        lengths = self.words[vectors // 4].astype(np.int64)
        before = lengths.cumsum() - lengths
        elements = np.repeat(vectors + 4 - 4 * before, lengths) + 4 * np.arange(lengths.sum())
        return _Tables(self.words, kind, self._follow(elements))

    def member(self, kind: type) -> _Tables:
        """The tables of one class in the union that is this class's only field."""
        tag_offsets, offsets = self._offsets(0), self._offsets(1)
        tags = self.words.view("u1").take(self.positions + tag_offsets, mode="clip")
        chosen = (tags == _UNIONS[self.kind][kind.__name__]) & (tag_offsets != 0) & (offsets != 0)
        return _Tables(self.words, kind, self._follow((self.positions + offsets)[chosen]))

    def _offsets(self, slot: int) -> Array:
        halves = self.words.view("<u2")
        vtables = (self.positions - self.words[self.positions // 4]) // 2
        is_listed = halves[vtables] > 4 + 2 * slot
        offsets: Array = halves.take(vtables + 2 + slot, mode="clip") * is_listed
        return offsets

    def _follow(self, positions: Array) -> Array:
        targets: Array = positions + self.words[positions // 4]
        return targets
