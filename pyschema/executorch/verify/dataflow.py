"""The rules for a method's instructions taken together: memory that is missing, read-only or overwritten."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pyschema import schema as s
from pyschema.executorch.program.accesses import Access, accesses_of
from pyschema.executorch.program.memory_trace import Clash, MemoryTrace, constant_false_values
from pyschema.executorch.program.methods import item_at, tensor_size
from pyschema.executorch.program.tensors import Storage, storage_of
from pyschema.executorch.verify.problem import Problem, Problems
from pyschema.executorch.verify.values import Values


def dataflow_problems(values: Values) -> Problems:
    """The problems in how a method's instructions use memory.

    Call this only for a method without other problems, since one wrong index would lead to several reports.
    """
    accesses = accesses_of(values.plan)
    yield from _written_constants(values, accesses)
    yield from _null_pointers(values, accesses)
    yield from _freed_for_good(values, accesses)
    yield from _shared_scratch(accesses)
    yield from _endless_loops(values.plan, accesses)
    for clash in MemoryTrace(values.plan, accesses).clashes.values():
        yield Problem(f"values[{clash.victim}].val.allocation_info", _describe(clash))


def _written_constants(values: Values, accesses: Sequence[Access]) -> Problems:
    """Report writes to constants. They may be mapped read-only, so the kernel would crash."""
    if not values.read_only:
        return
    constants = {index: index for index in values.read_only}
    written = set()
    for access in accesses:
        for index in access.writes or access.updates:
            if index in constants:
                written.add(constants[index])
        if access.alias and isinstance(access.call, s.KernelCall) and access.alias[1] in constants:
            constants[access.alias[0]] = constants[access.alias[1]]
    for index in sorted(written):
        yield Problem(f"values[{index}].val", "a kernel writes to this constant; make it mutable state")


def _null_pointers(values: Values, accesses: Sequence[Access]) -> Problems:
    """Tensors that are used although nothing gives them memory."""
    plan = values.plan
    waiting = values.without_memory.difference(plan.inputs, plan.outputs)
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


def _freed_for_good(values: Values, accesses: Sequence[Access]) -> Problems:
    """Report the freeing of a planned or stored tensor, which gets memory only when the method is loaded."""
    for access in accesses:
        if isinstance(access.call, s.FreeCall):
            index = access.call.value_index
            tensor = item_at(values.items, index)
            if (
                isinstance(tensor, s.Tensor)
                and storage_of(tensor) is not Storage.RUNTIME
                and tensor_size(tensor)
            ):
                message = f"values[{index}] would be left without memory, in this run and in all later ones"
                yield Problem(f"{access.path}.instr_args.value_index", message)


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


def _describe(clash: Clash) -> str:
    culprit = "a delegate's scratch memory" if clash.culprit is None else f"values[{clash.culprit}]"
    if clash.written is not None and clash.written is clash.needed:
        return f"overlaps {culprit}, which {clash.written.path} writes while it needs this tensor"
    when = "is set before the first instruction" if clash.written is None else f"{clash.written.path} writes"
    need = "the method returns or keeps" if clash.needed is None else f"{clash.needed.path} then reads"
    return f"overlaps {culprit}, which {when}, although {need} this tensor"
