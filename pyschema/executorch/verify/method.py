"""The rules for one method: its interface, operators, delegates and planned buffers."""

from __future__ import annotations

from pyschema import is_absent
from pyschema import schema as s
from pyschema.executorch.program.methods import LISTS, item_at, operator_name
from pyschema.executorch.program.tensors import Storage, storage_of
from pyschema.executorch.verify.dataflow import dataflow_problems
from pyschema.executorch.verify.instructions import instruction_problems
from pyschema.executorch.verify.problem import Problem, Problems, in_range, present, under, whole_name
from pyschema.executorch.verify.values import Values

_NEEDED = (
    "name",
    "values",
    "inputs",
    "outputs",
    "chains",
    "operators",
    "delegates",
    "non_const_buffer_sizes",
)
_LONGEST_OPERATOR_NAME = 99
_LARGEST_BUFFER = 1 << 48


def method_problems(program: s.Program, plan: s.ExecutionPlan) -> list[Problem]:
    """The problems of one method, with paths that are relative to that method."""
    problems = list(_tables(program, plan))
    if is_absent(plan.values):
        return problems  # Every index would be reported as well.
    values = Values(program, plan)
    problems += [*values.problems(), *_interface(values), *_chains(values)]
    return problems or list(dataflow_problems(values))


def _tables(program: s.Program, plan: s.ExecutionPlan) -> Problems:
    yield from present(plan, *_NEEDED)
    yield from whole_name("name", plan.name)
    for number, size in enumerate(plan.non_const_buffer_sizes[1:], 1):
        if not 0 <= size < _LARGEST_BUFFER:
            yield Problem(f"non_const_buffer_sizes[{number}]", f"{size} is not a size that memory can have")
    for number, device in enumerate(plan.non_const_buffer_device):
        if device.device_type not in tuple(s.DeviceType):
            message = f"{int(device.device_type)} is not a device that the runtime knows"
            yield Problem(f"non_const_buffer_device[{number}].device_type", message)
    for number, operator in enumerate(plan.operators):
        yield from under(f"operators[{number}]", _operator(operator))
    for number, delegate in enumerate(plan.delegates):
        yield from under(f"delegates[{number}]", _delegate(program, delegate))


def _operator(operator: s.Operator) -> Problems:
    yield from present(operator, "name")
    yield from whole_name("name", operator.name)
    yield from whole_name("overload", operator.overload)
    if operator.name == "":
        yield Problem("name", "is empty")
    if (size := len(operator_name(operator).encode())) > _LONGEST_OPERATOR_NAME:
        yield Problem(
            "name", f"has {size} bytes with its overload, and the runtime takes {_LONGEST_OPERATOR_NAME}"
        )


def _delegate(program: s.Program, delegate: s.BackendDelegate) -> Problems:
    yield from present(delegate, "id", "processed")
    yield from whole_name("id", delegate.id)
    if delegate.id == "":
        yield Problem("id", "is empty")
    for number, spec in enumerate(delegate.compile_specs):
        yield from under(
            f"compile_specs[{number}]", (*present(spec, "key", "value"), *whole_name("key", spec.key))
        )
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
    else:
        yield Problem("processed.location", f"{int(location)} is not a location that the runtime knows")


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
            if found := list(instruction_problems(instruction.instr_args, chain, values)):
                yield from under(f"chains[{number}].instructions[{step}].instr_args", found)
