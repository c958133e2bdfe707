"""A method's instructions, each with its arguments, results and line of source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pyschema import schema as s
from pyschema.executorch.program.methods import (
    TENSOR_LISTS,
    describe_values,
    item_at,
    operator_name,
    values_of,
)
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


def list_instructions(plan: s.ExecutionPlan, delegate_outputs: Mapping[int, int]) -> list[Instruction]:
    """List a method's instructions. `delegate_outputs` has each delegate's number of outputs, if known."""
    lister = _Lister(plan, delegate_outputs)
    listing = []
    for number, chain in enumerate(plan.chains):
        for index, (stored, stack) in enumerate(zip(chain.instructions, stacks_of(chain), strict=True)):
            instruction = lister.instruction(number, index, stored.instr_args)
            instruction.source, instruction.stack = model_frame(stack), stack
            listing.append(instruction)
    return listing


def action_of(plan: s.ExecutionPlan, call: s.InstructionArguments | None) -> tuple[str, str]:
    """The kind of an instruction, and what it runs: a kernel's name, a backend's, or the kind again."""
    match call:
        case s.KernelCall():
            operator = item_at(plan.operators, call.op_index)
            return "kernel", operator_name(operator) if operator else f"missing operator {call.op_index}"
        case s.DelegateCall():
            delegate = item_at(plan.delegates, call.delegate_index)
            return "delegate", (delegate.id or "") if delegate else "missing delegate"
        case s.MoveCall():
            return "move", "move"
        case s.JumpFalseCall():
            return "jump", "jump"
        case s.FreeCall():
            return "free", "free"
    return "unknown", "unknown instruction"


def operands_of(call: s.InstructionArguments | None) -> Sequence[int]:
    """The values that an instruction names, whether it reads or writes them."""
    match call:
        case s.KernelCall() | s.DelegateCall():
            return call.args
        case s.MoveCall():
            return call.move_from, call.move_to
        case s.JumpFalseCall():
            return (call.cond_value_index,)
        case s.FreeCall():
            return (call.value_index,)
    return ()


class _Lister:
    def __init__(self, plan: s.ExecutionPlan, delegate_outputs: Mapping[int, int]) -> None:
        self.plan = plan
        self.delegate_outputs = delegate_outputs
        self.values = values_of(plan)
        self.descriptions = describe_values(plan)
        self.variables = set(plan.inputs)
        """The scalars whose stored value is only a placeholder: inputs, and results of earlier steps."""

    def instruction(self, chain: int, index: int, call: s.InstructionArguments | None) -> Instruction:
        listed = Instruction(chain, index, *action_of(self.plan, call))
        arguments = list(operands_of(call))
        results: list[int] = []
        if isinstance(call, s.KernelCall) and arguments:
            arguments, results = self._split_kernel_arguments(arguments)
        elif isinstance(call, s.DelegateCall):
            listed.delegate = call.delegate_index
            listed.operator = f"delegate {call.delegate_index} ({listed.operator})"
            inputs = max(len(arguments) - self.delegate_outputs.get(call.delegate_index, 0), 0)
            arguments, results = arguments[:inputs], arguments[inputs:]
        elif isinstance(call, s.MoveCall):
            results = [arguments.pop()]
        elif isinstance(call, s.JumpFalseCall):
            listed.operator = f"jump to {call.destination_instruction} if false"
        listed.arguments = list(map(self._operand, arguments))
        self.variables.update(results)
        listed.results = list(map(self._operand, results))
        return listed

    def _split_kernel_arguments(self, operands: list[int]) -> tuple[list[int], list[int]]:
        """Separate a kernel's arguments from its results.

        The last operand is what it returns, and its `out` tensors also stand just before that.
        """
        *arguments, returned = operands
        value = item_at(self.values, returned)
        results = list(value.items) if isinstance(value, TENSOR_LISTS) else [returned]
        for outs in ([returned], results):
            if 0 < len(outs) < len(arguments) and arguments[-len(outs) :] == outs:
                return arguments[: -len(outs)], results
        return arguments, results

    def _operand(self, index: int) -> Operand:
        value = item_at(self.values, index)
        if isinstance(value, (s.IntList, *TENSOR_LISTS)):
            members = ("None" if item == -1 else self._text(item) for item in value.items)
            return Operand(
                index, self.descriptions[index], f"[{', '.join(members)}]", not isinstance(value, s.IntList)
            )
        return Operand(
            index, item_at(self.descriptions, index) or "?", self._text(index), isinstance(value, s.Tensor)
        )

    def _text(self, index: int) -> str:
        value = item_at(self.values, index)
        if value is None:
            return f"%{index} missing"
        if isinstance(value, s.Tensor):
            return f"%{index} {self.descriptions[index]}"
        if index in self.variables:
            return f"%{index} {type(value).__name__.lower()}"
        return self.descriptions[index]
