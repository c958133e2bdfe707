"""A method's instructions, each with its arguments, results and line of source."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from pyschema import schema as s
from pyschema.executorch.program.methods import (
    TENSOR_LISTS,
    action_of,
    describe_values,
    item_at,
    operands_of,
    values_of,
)
from pyschema.executorch.report.delegates import Delegate
from pyschema.executorch.report.source_lines import Frame, model_frame, stacks_of


@dataclass(slots=True)
class Operand:
    """A value that an instruction uses. `type` is such as `float32[2, 4]`, and `text` is how a listing
    shows it: `%4 float32[2, 4]`, or `0.5`. A list of tensors counts as a tensor.
    """

    value: int
    type: str
    text: str
    is_tensor: bool


@dataclass(slots=True)
class Instruction:
    """One step of a method.

    Attributes:
        kind: `kernel`, `delegate`, `move`, `jump`, `free` or `unknown`.
        operator: The kernel's name, or else the step in words.
        results: What the step writes. A delegate's are among its arguments if its payload cannot be read.
        source: The frame of `stack` that is in the model's own code. The exporter keeps stacks on request.
    """

    chain: int
    index: int
    kind: str
    operator: str
    arguments: list[Operand] = field(default_factory=list)
    results: list[Operand] = field(default_factory=list)
    delegate: int | None = None
    source: Frame | None = None
    stack: list[Frame] = field(default_factory=list)

    @property
    def position(self) -> str:
        return f"{self.chain}:{self.index}" if self.chain else str(self.index)


def list_instructions(plan: s.ExecutionPlan, delegates: Sequence[Delegate]) -> list[Instruction]:
    values, descriptions = values_of(plan), describe_values(plan)
    variables = set(plan.inputs)  # The stored value of an input or of a result is only a placeholder.

    def text(index: int) -> str:
        value = item_at(values, index)
        if value is None:
            return f"%{index} missing"
        if isinstance(value, s.Tensor):
            return f"%{index} {descriptions[index]}"
        return f"%{index} {type(value).__name__.lower()}" if index in variables else descriptions[index]

    def operand(index: int) -> Operand:
        value = item_at(values, index)
        if not isinstance(value, (s.IntList, *TENSOR_LISTS)):
            return Operand(
                index, item_at(descriptions, index) or "?", text(index), isinstance(value, s.Tensor)
            )
        members = ", ".join("None" if item == -1 else text(item) for item in value.items)
        return Operand(index, descriptions[index], f"[{members}]", not isinstance(value, s.IntList))

    listing = []
    for number, chain in enumerate(plan.chains):
        for index, (stored, stack) in enumerate(zip(chain.instructions, stacks_of(chain), strict=True)):
            call = stored.instr_args
            listed = Instruction(
                number, index, *action_of(plan, call), source=model_frame(stack), stack=stack
            )
            if isinstance(call, s.DelegateCall):
                listed.delegate = call.delegate_index
                listed.operator = f"delegate {call.delegate_index} ({listed.operator})"
            elif isinstance(call, s.JumpFalseCall):
                listed.operator = f"jump to {call.destination_instruction} if false"
            arguments, results = _arguments_and_results(call, values, delegates)
            listed.arguments = list(map(operand, arguments))
            variables.update(results)
            listed.results = list(map(operand, results))
            listing.append(listed)
    return listing


def _arguments_and_results(
    call: s.InstructionArguments | None, values: Sequence[object], delegates: Sequence[Delegate]
) -> tuple[list[int], list[int]]:
    operands = list(operands_of(call))
    if isinstance(call, s.DelegateCall) and (delegate := item_at(delegates, call.delegate_index)):
        inputs = max(len(operands) - delegate.num_outputs, 0)
        return operands[:inputs], operands[inputs:]
    if isinstance(call, s.MoveCall):
        return [call.move_from], [call.move_to]
    if not (isinstance(call, s.KernelCall) and operands):
        return operands, []
    # A kernel's last operand is what it returns, and its `out` tensors also stand just before that.
    *arguments, returned = operands
    value = item_at(values, returned)
    results = list(value.items) if isinstance(value, TENSOR_LISTS) else [returned]
    for outs in ([returned], results):
        if 0 < len(outs) < len(arguments) and arguments[-len(outs) :] == outs:
            return arguments[: -len(outs)], results
    return arguments, results
