"""Which values each instruction reads and writes.

A program does not store signatures. This follows the exporter's conventions instead, and says so where they
leave the answer open.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pyschema import schema as s
from pyschema.executorch.program.methods import TENSOR_LISTS, is_primitive, item_at, operator_name, values_of
from pyschema.executorch.program.tensors import name_of

COPY = "aten::copy_"
COPY_INTO_ROW = "executorch_prim::et_copy_index.tensor"
_VIEW = "executorch_prim::et_view.default"
STOCK_NAMESPACES = ("aten::", "dim_order_ops::")


@dataclass(slots=True)
class Access:
    """What one instruction does to values, by their numbers. A tensor list stands for its members."""

    chain: int
    step: int
    call: s.InstructionArguments | None
    operator: str = ""
    """The name of a kernel's operator."""
    is_custom: bool = False
    """Whether a backend runs it, or a kernel that is neither PyTorch's nor the runtime's."""
    reads: Sequence[int] = ()
    writes: Sequence[int] = ()
    """Tensors that are filled anew."""
    updates: Sequence[int] = ()
    """Tensors that are changed in place."""
    unclear: Sequence[int] = ()
    """Tensors that may be inputs, outputs or working memory: only the backend or the kernel knows."""
    alias: tuple[int, int] | None = None
    """Two value numbers. From this instruction on, the first value uses the memory of the second."""

    @property
    def path(self) -> str:
        return f"chains[{self.chain}].instructions[{self.step}]"


def accesses_of(plan: s.ExecutionPlan) -> list[Access]:
    """List what each instruction does, in stored order. Indices that are out of range do no harm."""
    finder = _AccessFinder(plan)
    return [
        finder.filled_in(Access(number, step, instruction.instr_args))
        for number, chain in enumerate(plan.chains)
        for step, instruction in enumerate(chain.instructions)
    ]


class _AccessFinder:
    def __init__(self, plan: s.ExecutionPlan) -> None:
        self.operators = list(map(operator_name, plan.operators))
        self.primitives = set(filter(is_primitive, self.operators))
        self.stock = {name for name in self.operators if name.startswith(STOCK_NAMESPACES)}
        self.in_place = {name for name in self.stock if name.partition(".")[0].endswith("_")}
        self.lists: dict[int, Sequence[int]] = {}
        self.blank: set[int] = set()
        """Tensors that have no stored bytes, are not inputs, and that no instruction has named so far."""
        for index, value in enumerate(values_of(plan)):
            if isinstance(value, s.Tensor):
                if not value.data_buffer_idx and not (value.extra_tensor_info and name_of(value)):
                    self.blank.add(index)
            elif isinstance(value, TENSOR_LISTS):
                self.lists[index] = value.items
        self.blank.difference_update(plan.inputs)

    def members(self, indices: Sequence[int]) -> list[int]:
        if self.lists.keys().isdisjoint(indices):
            return list(indices)
        return [member for index in indices for member in self.lists.get(index, (index,))]

    def filled_in(self, access: Access) -> Access:
        call = access.call
        if isinstance(call, s.KernelCall) and len(call.args):
            self.kernel(access, call)
        elif isinstance(call, s.DelegateCall) and (arguments := self.members(call.args)):
            self.delegate(access, arguments)
        elif isinstance(call, s.MoveCall):
            access.alias = call.move_to, call.move_from
        elif isinstance(call, s.JumpFalseCall):
            access.reads = [call.cond_value_index]
        self.blank.difference_update(access.reads, access.writes, access.unclear, access.alias or ())
        return access

    def kernel(self, access: Access, call: s.KernelCall) -> None:
        """Fill in a kernel call. Its last argument is its result, which repeats an earlier argument."""
        operator = access.operator = item_at(self.operators, call.op_index) or ""
        first, result = call.args[0], call.args[-1]
        arguments = self.members(call.args[:-1])
        if operator == _VIEW:
            access.alias = result, first
        elif operator == COPY_INTO_ROW or (operator == COPY and first == result and first in self.blank):
            access.reads, access.writes = arguments[1:], [first]
        elif operator in self.primitives:
            access.reads = arguments
        elif operator in self.in_place:
            access.reads = arguments[1:] if operator == COPY else arguments
            access.updates, access.alias = [first], (result, first)
        else:
            results = list(self.lists[result]) if result in self.lists else [result]
            inputs = len(arguments) - len(results)
            if arguments[inputs:] == results:
                access.reads, access.writes = arguments[:inputs], results
            elif result in arguments:
                access.reads, access.updates = arguments, results
            else:
                access.reads, access.unclear = arguments, results
            if operator not in self.stock:
                access.is_custom = True
                access.unclear = [*access.unclear, *(index for index in access.reads if index in self.blank)]
                access.reads = [index for index in access.reads if index not in self.blank]

    def delegate(self, access: Access, arguments: list[int]) -> None:
        """Fill in a delegate call. Its inputs come before its outputs, but their number is not stored."""
        *others, last = arguments
        inputs = max((at + 1 for at, index in enumerate(others) if index not in self.blank), default=0)
        access.is_custom, access.reads = True, others[:inputs]
        if last in self.blank:
            access.unclear, access.writes = others[inputs:], [last]
        else:
            access.unclear = arguments[inputs:]
