"""Which method of a program a run executed. A trace does not record that, so it is told from the events."""

from __future__ import annotations

from pyschema import schema as s
from pyschema.executorch.program.methods import (
    instructions_of,
    item_at,
    operator_name,
    value_at,
    with_members,
)
from pyschema.executorch.trace.events import DebugEvent, LoggedTensor, Run
from pyschema.executorch.trace.file import DELEGATE_CALL, KERNEL_PREFIX

INSTRUCTION_EVENTS = {
    "OPERATOR_CALL": s.KernelCall,
    DELEGATE_CALL: s.DelegateCall,
    "MOVE_CALL": s.MoveCall,
    "JF_CALL": s.JumpFalseCall,
    "FREE_CALL": s.FreeCall,
}
"""The event that the runtime puts around each kind of instruction."""


def misfit(run: Run, plan: s.ExecutionPlan) -> str | None:
    """Say what first shows a run to be of another method. The result is None if all of it fits."""
    for chain, index in sorted(run.places):
        if _call_at(plan, chain, index) is None:
            return f"the method has no instruction {index}"
    for event in run.profile_events:
        if (call := _call_at(plan, event.chain_index, event.instruction_id)) is None:
            continue
        if not isinstance(call, INSTRUCTION_EVENTS.get(event.name, object)):
            return f"instruction {event.instruction_id} is a {type(call).__name__}, but ran as {event.name}"
        if isinstance(call, s.KernelCall) and event.name.startswith(KERNEL_PREFIX):
            operator = item_at(plan.operators, call.op_index)
            name, ran = operator_name(operator) if operator else "", event.name.removeprefix(KERNEL_PREFIX)
            if _short_name(name) != _short_name(ran):
                return f"instruction {event.instruction_id} is {name}, but {ran} ran"
    for logged in run.debug_events:
        if logged.delegate_debug_id is None and (tensor := _foreign_tensor(logged, plan)):
            return f"{logged.source} gave {tensor}, which the method does not have there"
    return None


def reaches_the_end(run: Run, plan: s.ExecutionPlan) -> bool:
    """Tell whether a run that fits a method executed all of it, as far as jumps let that be told."""
    calls = instructions_of(plan)
    return len(run.places) == len(calls) or any(isinstance(call, s.JumpFalseCall) for call in calls)


def _call_at(plan: s.ExecutionPlan, chain_index: int, index: int) -> s.InstructionArguments | None:
    chain = item_at(plan.chains, chain_index)
    instruction = item_at(chain.instructions, index) if chain else None
    return instruction.instr_args if instruction else None


def _short_name(operator: str) -> str:
    return operator.rpartition("::")[2].removesuffix(".default")


def _foreign_tensor(logged: DebugEvent, plan: s.ExecutionPlan) -> LoggedTensor | None:
    """Find a logged tensor that matches none of the values which the method has at that instruction."""
    call = _call_at(plan, logged.chain_index, logged.instruction_id)
    if logged.is_method_output:
        indices = plan.outputs
    elif isinstance(call, s.KernelCall | s.DelegateCall):
        indices = call.args
    else:
        return None
    own = [value_at(plan, index) for index in with_members(plan, indices)]
    return next((tensor for tensor in logged.tensors if not any(_fits(tensor, value) for value in own)), None)


def _fits(logged: LoggedTensor, tensor: object) -> bool:
    if not isinstance(tensor, s.Tensor):
        return False
    if (logged.scalar_type, len(logged.sizes)) != (tensor.scalar_type, len(tensor.sizes)):
        return False
    return tensor.shape_dynamism != s.TensorShapeDynamism.STATIC or list(logged.sizes) == tensor.sizes
