"""The rules for each part of a method by itself: its interface, operators, delegates and instructions."""

from __future__ import annotations

from pyschema import is_absent
from pyschema import schema as s
from pyschema.executorch.format.dtypes import dtype_name
from pyschema.executorch.program.methods import LISTS, item_at, operator_name
from pyschema.executorch.program.tensors import Storage, storage_of
from pyschema.executorch.verify.dataflow import dataflow_problems
from pyschema.executorch.verify.problem import (
    Problem,
    Problems,
    in_range,
    known,
    needed_name,
    no_member,
    present,
    under,
    whole_name,
)
from pyschema.executorch.verify.values import Values
from pyschema.scalar_type import ScalarType

_NEEDED = ("values", "inputs", "outputs", "chains", "operators", "delegates", "non_const_buffer_sizes")
_LONGEST_OPERATOR_NAME = 99
_LARGEST_BUFFER = 1 << 48


def method_problems(program: s.Program, plan: s.ExecutionPlan) -> list[Problem]:
    """List the problems of one method, with paths that are relative to that method."""
    problems = list(_tables(program, plan))
    if is_absent(plan.values):
        return problems  # Every index would be reported as well.
    values = Values(program, plan)
    problems += [*values.problems(), *_interface(values), *_chains(values)]
    return problems or list(dataflow_problems(plan))


def _tables(program: s.Program, plan: s.ExecutionPlan) -> Problems:
    yield from needed_name(plan, "name")
    yield from present(plan, *_NEEDED)
    for number, size in enumerate(plan.non_const_buffer_sizes[1:], 1):
        if not 0 <= size < _LARGEST_BUFFER:
            yield Problem(f"non_const_buffer_sizes[{number}]", f"{size} is not a size that memory can have")
    for number, device in enumerate(plan.non_const_buffer_device):
        path = f"non_const_buffer_device[{number}].device_type"
        yield from known(path, device.device_type, tuple(s.DeviceType), "device")
    for number, operator in enumerate(plan.operators):
        yield from under(f"operators[{number}]", _operator(operator))
    for number, delegate in enumerate(plan.delegates):
        yield from under(f"delegates[{number}]", _delegate(program, delegate))


def _operator(operator: s.Operator) -> Problems:
    yield from needed_name(operator, "name")
    yield from whole_name("overload", operator.overload)
    if operator.name == "":
        yield Problem("name", "is empty")
    if (size := len(operator_name(operator).encode())) > _LONGEST_OPERATOR_NAME:
        yield Problem(
            "name", f"has {size} bytes with its overload, and the runtime takes {_LONGEST_OPERATOR_NAME}"
        )


def _delegate(program: s.Program, delegate: s.BackendDelegate) -> Problems:
    yield from needed_name(delegate, "id")
    yield from present(delegate, "processed")
    if delegate.id == "":
        yield Problem("id", "is empty")
    for number, spec in enumerate(delegate.compile_specs):
        yield from under(f"compile_specs[{number}]", (*needed_name(spec, "key"), *present(spec, "value")))
    if delegate.processed is None:
        return
    location, index = delegate.processed.location, delegate.processed.index
    if location == s.DataLocation.SEGMENT:
        yield from in_range("processed.index", index, program.segments, "segments")
    elif location == s.DataLocation.INLINE:
        inline = program.backend_delegate_data
        yield from in_range("processed.index", index, inline, "backend_delegate_data")
        if (payload := item_at(inline, index)) is not None and is_absent(payload.data):
            yield Problem("processed.index", f"backend_delegate_data[{index}].data is absent")
    yield from known("processed.location", location, tuple(s.DataLocation), "location")


def _interface(values: Values) -> Problems:
    yield from values.indices("inputs", values.plan.inputs)
    yield from values.indices("outputs", values.plan.outputs)
    for position, index in enumerate(values.plan.inputs):
        value, path = item_at(values.items, index), f"inputs[{position}]"
        if isinstance(value, LISTS):
            yield Problem(path, f"values[{index}] is a list, which cannot be set; make each member an input")
        elif isinstance(value, s.Tensor) and storage_of(value) in (Storage.CONSTANT, Storage.EXTERNAL):
            yield Problem(path, f"values[{index}] is a constant, so setting this input would write to it")


def _chains(values: Values) -> Problems:
    chains = values.plan.chains
    if not chains and not is_absent(chains):
        yield Problem("chains", "is empty, and the runtime needs at least one chain")
    for number, chain in enumerate(chains):
        yield from under(f"chains[{number}]", present(chain, "instructions"))
        for step, instruction in enumerate(chain.instructions):
            if found := list(_instruction(instruction.instr_args, chain, values)):
                yield from under(f"chains[{number}].instructions[{step}].instr_args", found)


def _instruction(call: object, chain: s.Chain, values: Values) -> Problems:
    """Report the problems of one instruction, with paths that are relative to its `instr_args`."""
    if isinstance(call, s.KernelCall):
        yield from values.indices("args", call.args)
        if not len(call.args):
            yield from present(call, "args")
            if not is_absent(call.args):
                yield Problem("args", "is empty, but a kernel call ends with its result")
        if not is_absent(values.plan.operators):
            yield from in_range("op_index", call.op_index, values.plan.operators, "operators")
    elif isinstance(call, s.DelegateCall):
        yield from _delegate_call(call, values)
    elif isinstance(call, s.MoveCall):
        yield from _move(call, values)
    elif isinstance(call, s.JumpFalseCall):
        yield from _jump(call, chain, values)
    elif isinstance(call, s.FreeCall):
        yield from values.reference("value_index", call.value_index, s.Tensor)
    else:
        yield no_member(call)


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
