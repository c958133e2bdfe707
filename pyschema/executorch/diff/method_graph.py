"""A method of a program as a graph to compare."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from pyschema import has_unknown_fields
from pyschema import schema as s
from pyschema.executorch.backends.backend import Node, Step
from pyschema.executorch.diff.step_graph import Graph
from pyschema.executorch.diff.weights import StoredWeight
from pyschema.executorch.format.container import at, in_file
from pyschema.executorch.format.dtypes import ITEM_SIZES
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.methods import TENSOR_LISTS, describe_values, item_at, values_of
from pyschema.executorch.program.tensors import EMBEDDED, EXTERNAL, name_of, storage_of
from pyschema.executorch.report.delegates import readable_description
from pyschema.executorch.report.instructions import action_of, operands_of

_STORED = EMBEDDED + EXTERNAL
_PLAIN = s.ExtraTensorInfo()


def _without_key(tensor: s.Tensor) -> s.Tensor:
    """Leave out the name that a tensor gains when it moves to a data file.

    It is compared with the weights.
    """
    if (info := tensor.extra_tensor_info) is None or storage_of(tensor) not in _STORED:
        return tensor
    info = replace(info, fully_qualified_name=None, location=_PLAIN.location, mutable_data_segments_idx=0)
    return replace(
        tensor, extra_tensor_info=None if info == _PLAIN and not has_unknown_fields(info) else info
    )


class MethodGraph(Graph):
    step_noun = "instruction"
    apart = ("ExecutionPlan.delegates",)
    wiring = (
        *("ExecutionPlan.values", "ExecutionPlan.inputs", "ExecutionPlan.outputs", "ExecutionPlan.operators"),
        *(
            "Chain.inputs",
            "Chain.outputs",
            "Chain.instructions",
        ),
        *("Chain.stacktrace", "Operator.name", "Operator.overload"),
        *("KernelCall.op_index", "KernelCall.args", "DelegateCall.delegate_index", "DelegateCall.args"),
        *("MoveCall.move_from", "MoveCall.move_to", "JumpFalseCall.cond_value_index", "FreeCall.value_index"),
        *("IntList.items", "TensorList.items", "OptionalTensorList.items"),
    )
    described = (
        *("EValue.val", "Tensor.scalar_type", "Tensor.sizes", "Tensor.dim_order", "Tensor.shape_dynamism"),
        *("Int.int_val", "Bool.bool_val", "Double.double_val", "String.string_val"),
        *("DoubleList.items", "BoolList.items"),
    )
    canonical: ClassVar[Mapping[str, Callable[[Any], Any]]] = {"Tensor": _without_key}

    def __init__(self, label: str, pte: ProgramFile, plan: s.ExecutionPlan) -> None:
        super().__init__(label, plan, plan.inputs, plan.outputs)
        self.pte = pte
        self.plan = plan

    @cached_property
    def steps(self) -> list[Step]:
        return [
            self._step(instruction, item_at(chain.stacktrace, number) or s.FrameList([]))
            for chain in self.plan.chains
            for number, instruction in enumerate(chain.instructions)
        ]

    def _step(self, instruction: s.Instruction, stack: s.FrameList) -> Step:
        call, operator, mark = instruction.instr_args, None, None
        if isinstance(call, s.KernelCall):
            operator = item_at(self.plan.operators, call.op_index)
        elif isinstance(call, s.DelegateCall) and (
            delegate := item_at(self.plan.delegates, call.delegate_index)
        ):
            description = readable_description(self.pte, delegate)
            mark = *description.operator_counts, *description.keys
        operands = {f"argument {position}": index for position, index in enumerate(operands_of(call))}
        return Step(action_of(self.plan, call)[1], operands, (instruction, operator, stack), mark)

    @cached_property
    def nodes(self) -> list[Node]:
        return [
            Node(text, value, value.val.items if isinstance(value.val, (s.IntList, *TENSOR_LISTS)) else ())
            for text, value in zip(describe_values(self.plan), self.plan.values, strict=True)
        ]

    @cached_property
    def weights(self) -> dict[int, dict[str, StoredWeight]]:
        return {
            index: {"elements": self._weight(index, tensor)}
            for index, tensor in enumerate(values_of(self.plan))
            if isinstance(tensor, s.Tensor)
            and (tensor.data_buffer_idx or tensor.extra_tensor_info)
            and storage_of(tensor) in _STORED
        }

    def _weight(self, index: int, tensor: s.Tensor) -> StoredWeight:
        storage, name, data = storage_of(tensor), name_of(tensor), None
        if tensor.scalar_type in ITEM_SIZES and (storage in EMBEDDED or name in self.pte.data):
            with in_file(self.pte.path), at(f"{self.label}: values[{index}]"):
                data = self.pte.tensor_bytes(tensor)
        weight = StoredWeight("", name, TensorLayout.of(tensor), data)
        if name and storage in EXTERNAL:
            return weight._replace(label=name, key=name, place=name)
        label = f"{self.label}: {name or f'constant {index}'}"
        return weight._replace(label=label, place=(storage, tensor.data_buffer_idx, name))

    def delegate_called(self, step: int | None) -> int | None:
        """The number of the delegate that a step calls, if it calls one that exists."""
        instruction: Any = None if step is None else self.steps[step].tables[0]
        if instruction and isinstance(call := instruction.instr_args, s.DelegateCall):
            return call.delegate_index if item_at(self.plan.delegates, call.delegate_index) else None
        return None


def method_graphs(pte: ProgramFile) -> dict[str, MethodGraph]:
    """The methods by name. One whose name is missing or taken goes by its position."""
    graphs: dict[str, MethodGraph] = {}
    for number, plan in enumerate(pte.program.execution_plan):
        label = plan.name if plan.name and plan.name not in graphs else f"execution_plan[{number}]"
        graphs[label] = MethodGraph(label, pte, plan)
    return graphs
