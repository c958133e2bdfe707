"""The rules for a method's instructions taken together: memory that is missing, read-only or overwritten."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pyschema import schema as s
from pyschema.executorch.program.accesses import Access, accesses_of
from pyschema.executorch.program.memory_trace import MemoryTrace, constant_false_values
from pyschema.executorch.program.methods import tensor_size, value_at, values_of
from pyschema.executorch.program.tensors import Storage, name_of, storage_of
from pyschema.executorch.verify.problem import Problem, Problems


def dataflow_problems(plan: s.ExecutionPlan) -> Problems:
    """Report faults in how a method's instructions use memory.

    Call this only for a method without other problems, since one wrong index would lead to several reports.
    """
    accesses = accesses_of(plan)
    unplanned = {
        index: tensor
        for index, tensor in enumerate(values_of(plan))
        if isinstance(tensor, s.Tensor) and tensor.allocation_info is None and tensor_size(tensor)
    }
    constants = {index for index, tensor in unplanned.items() if storage_of(tensor) is not Storage.RUNTIME}
    nameless = {index for index, tensor in unplanned.items() if not name_of(tensor)}
    yield from _written_constants(constants, accesses)
    yield from _null_pointers(nameless.difference(constants, plan.inputs, plan.outputs), accesses)
    yield from _freed_for_good(plan, accesses)
    yield from _shared_scratch(accesses)
    yield from _endless_loops(plan, accesses)
    for victim, clash in MemoryTrace(plan, accesses).clashes.items():
        yield Problem(f"values[{victim}].val.allocation_info", str(clash))


def _written_constants(indices: set[int], accesses: Sequence[Access]) -> Problems:
    """Report writes to constants. They may be mapped read-only, so the kernel would crash."""
    constants = {index: index for index in indices}
    written = set()
    for access in accesses:
        for index in access.writes or access.updates:
            if index in constants:
                written.add(constants[index])
        if access.alias and isinstance(access.call, s.KernelCall) and access.alias[1] in constants:
            constants[access.alias[0]] = constants[access.alias[1]]
    for index in sorted(written):
        yield Problem(f"values[{index}].val", "a kernel writes to this constant; make it mutable state")


def _null_pointers(waiting: set[int], accesses: Sequence[Access]) -> Problems:
    """Report which of the tensors that are `waiting` for memory are used without being given any."""
    if not waiting:
        return
    used: set[int] = set()
    for access in accesses:
        if isinstance(access.call, s.DelegateCall):  # A backend may bring memory of its own.
            waiting.difference_update(access.reads, access.writes, access.unclear)
            continue
        used.update(access.reads, access.writes, access.updates, access.unclear)
        if access.alias:
            target, source = access.alias
            used.add(source)
            if target != source:
                waiting.discard(target)
        elif isinstance(access.call, s.KernelCall) and access.call.args[-1] in access.unclear:
            waiting.discard(access.call.args[-1])  # A result that is no argument is assigned.
    for index in sorted(waiting & used):
        message = "this tensor is used, but it has neither `data_buffer_idx` nor `allocation_info`"
        yield Problem(f"values[{index}].val", message)


def _freed_for_good(plan: s.ExecutionPlan, accesses: Sequence[Access]) -> Problems:
    """Report the freeing of a planned or stored tensor, which gets memory only when the method is loaded."""
    for access in accesses:
        if not isinstance(call := access.call, s.FreeCall):
            continue
        tensor = value_at(plan, call.value_index)
        if isinstance(tensor, s.Tensor) and storage_of(tensor) is not Storage.RUNTIME and tensor_size(tensor):
            message = "would be left without memory, in this run and in all later ones"
            yield Problem(f"{access.path}.instr_args.value_index", f"values[{call.value_index}] {message}")


def _shared_scratch(accesses: Sequence[Access]) -> Problems:
    """Report a delegate with scratch memory that is called twice, since the runtime keeps one area for it."""
    calls = [access.call for access in accesses if isinstance(access.call, s.DelegateCall)]
    counts = Counter(call.delegate_index for call in calls)
    for index in sorted({call.delegate_index for call in calls if call.scratch}):
        if counts[index] > 1:
            message = f"has scratch memory, so only one instruction may call it, but {counts[index]} do"
            yield Problem(f"delegates[{index}]", message)


def _endless_loops(plan: s.ExecutionPlan, accesses: Sequence[Access]) -> Problems:
    """Report loops that have no exit. The runtime gives up after ten million instructions."""
    always_false = constant_false_values(plan, accesses)
    previous = -1
    for position, access in enumerate(accesses):
        if not isinstance(access.call, s.JumpFalseCall):
            continue
        length = access.step - access.call.destination_instruction
        has_no_exit = access.call.cond_value_index in always_false and position - length > previous
        if length == 0 or (length > 0 and has_no_exit):
            yield Problem(f"{access.path}.instr_args.destination_instruction", "makes a loop that never ends")
        previous = position
