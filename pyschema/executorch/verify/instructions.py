"""The rules for each instruction by itself."""

from __future__ import annotations

from pyschema import is_absent
from pyschema import schema as s
from pyschema.executorch.format.dtypes import dtype_name
from pyschema.executorch.program.methods import item_at
from pyschema.executorch.verify.problem import Problem, Problems, in_range, no_member, present
from pyschema.executorch.verify.values import Values
from pyschema.scalar_type import ScalarType


def instruction_problems(call: object, chain: s.Chain, values: Values) -> Problems:
    """The problems of one instruction, with paths that are relative to its `instr_args`."""
    if isinstance(call, s.KernelCall):
        return _kernel_call(call, values)
    if isinstance(call, s.DelegateCall):
        return _delegate_call(call, values)
    if isinstance(call, s.MoveCall):
        return _move(call, values)
    if isinstance(call, s.JumpFalseCall):
        return _jump(call, chain, values)
    if isinstance(call, s.FreeCall):
        return values.reference("value_index", call.value_index, s.Tensor)
    return iter([no_member(call)])


def _kernel_call(call: s.KernelCall, values: Values) -> Problems:
    if len(call.args):
        yield from values.indices("args", call.args)
    elif is_absent(call.args):
        yield from present(call, "args")
    else:
        yield Problem("args", "is empty, but a kernel call ends with its result")
    if not is_absent(values.plan.operators):
        yield from in_range("op_index", call.op_index, values.plan.operators, "operators")


def _delegate_call(call: s.DelegateCall, values: Values) -> Problems:
    yield from present(call, "args")
    yield from values.indices("args", call.args)
    yield from in_range("delegate_index", call.delegate_index, values.plan.delegates, "delegates")
    for number, scratch in enumerate(call.scratch):
        path = f"scratch[{number}].allocation"
        if scratch.allocation is None:
            yield Problem(path, "is absent, and the runtime needs it")
        else:
            yield from values.planned(path, scratch.allocation, scratch.size, ScalarType.BYTE)


def _move(call: s.MoveCall, values: Values) -> Problems:
    yield from in_range("move_to", call.move_to, values.items, "values")
    target, source = item_at(values.items, call.move_to), item_at(values.items, call.move_from)
    if not isinstance(target, s.Tensor):
        yield from in_range("move_from", call.move_from, values.items, "values")
        return
    # Lists, jumps and the method's description of its outputs go on taking the target for what it was.
    yield from values.reference("move_from", call.move_from, s.Tensor, s.Null)
    if isinstance(source, s.Tensor) and target.scalar_type == ScalarType.BOOL != source.scalar_type:
        found = dtype_name(source.scalar_type)
        yield Problem("move_from", f"values[{call.move_from}] is {found}, but it replaces a bool tensor")


def _jump(call: s.JumpFalseCall, chain: s.Chain, values: Values) -> Problems:
    index = call.cond_value_index
    yield from values.reference("cond_value_index", index, s.Bool, s.Tensor)
    condition = item_at(values.items, index)
    if isinstance(condition, s.Tensor) and condition.scalar_type != ScalarType.BOOL:
        found = dtype_name(condition.scalar_type)
        yield Problem("cond_value_index", f"values[{index}] is {found}, and the runtime jumps only on bool")
    target = call.destination_instruction
    if target != len(chain.instructions):  # A jump to the end finishes the chain.
        yield from in_range("destination_instruction", target, chain.instructions, "instructions")
