"""Where the C++ verifier that the runtime runs on a program is stricter than pyschema's reader."""

from __future__ import annotations

from pyschema import schema as s
from pyschema.executorch.verify.problem import Problem, Problems
from pyschema.inspection.verdict import STOCK_TABLES, misaligned_fields


def too_many_tables(program: s.Program) -> Problems:
    if (count := count_tables(program)) > STOCK_TABLES:
        yield Problem(
            "", f"the program has {count} tables, and the runtime's verifier stops at {STOCK_TABLES}"
        )


def count_tables(program: s.Program) -> int:
    """Count the tables that the verifier visits. One that is stored once but used twice counts twice."""
    count = 1 + _count_present(program.constant_segment) + len(program.constant_buffer)
    count += len(program.backend_delegate_data) + len(program.segments)
    count += len(program.mutable_data_segments) + len(program.named_data)
    return count + sum(map(_tables_of_method, program.execution_plan))


def _tables_of_method(plan: s.ExecutionPlan) -> int:
    count = 1 + _count_present(plan.container_meta_type)
    count += len(plan.operators) + len(plan.non_const_buffer_device)
    count += sum(2 + len(delegate.compile_specs) for delegate in plan.delegates) + 2 * len(plan.values)
    for value in plan.values:
        if isinstance(tensor := value.val, s.Tensor):
            count += _count_present(tensor.allocation_info) + _count_present(tensor.extra_tensor_info)
    for chain in plan.chains:
        count += 1 + 2 * len(chain.instructions) + sum(1 + len(frames.items) for frames in chain.stacktrace)
        calls = (instruction.instr_args for instruction in chain.instructions)
        count += sum(2 * len(call.scratch) for call in calls if isinstance(call, s.DelegateCall))
    return count


def _count_present(table: object) -> int:
    return 0 if table is None else 1


def misaligned_numbers(flatbuffer: memoryview) -> Problems:
    """Report fields of 8 bytes that are aligned only to 4. `flatbuffer` must have been read as a Program."""
    for name, seen in misaligned_fields(s.Program, flatbuffer).items():
        others = f", as do {seen.count - 1} more" if seen.count > 1 else ""
        message = f"starts at byte {seen.position}{others}, and the runtime's verifier needs a multiple of 8"
        yield Problem(name, message)
