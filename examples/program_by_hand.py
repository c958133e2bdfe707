"""Build a program that adds two vectors from the mirror's dataclasses alone, and write add.pte."""

from pathlib import Path

from pyschema.scalar_type import ScalarType
from pyschema.schema import (
    AllocationDetails,
    Chain,
    EValue,
    ExecutionPlan,
    Instruction,
    Int,
    KernelCall,
    Operator,
    Program,
    SubsegmentOffsets,
    Tensor,
)


def vector(offset: int) -> EValue:
    """Four floats at `offset` in the method's planned memory."""
    place = AllocationDetails(memory_id=1, memory_offset_low=offset)
    return EValue(Tensor(scalar_type=ScalarType.FLOAT, sizes=[4], dim_order=[0], allocation_info=place))


x, y, alpha, total = range(4)
forward = ExecutionPlan(
    name="forward",
    values=[vector(0), vector(16), EValue(Int(1)), vector(32)],
    inputs=[x, y],
    outputs=[total],
    operators=[Operator(name="aten::add", overload="out")],
    # A call's arguments end with its return value, so the output is there twice.
    chains=[Chain(instructions=[Instruction(KernelCall(op_index=0, args=[x, y, alpha, total, total]))])],
    non_const_buffer_sizes=[0, 48],
)
# Entry 0 of the constants' offsets is a placeholder, which the runtime wants even without constants.
program = Program(execution_plan=[forward], constant_segment=SubsegmentOffsets(offsets=[0]))

Path("add.pte").write_bytes(program.to_bytes())
