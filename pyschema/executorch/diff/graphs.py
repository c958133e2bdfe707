"""A method or a delegate as steps that work on numbered values, so that one comparison serves both."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pyschema import has_unknown_fields
from pyschema import schema as s
from pyschema.executorch.backends.backend import FieldRoles, Node, Outline, Step
from pyschema.executorch.backends.known import backend_named
from pyschema.executorch.diff.scope import DEBUG_INFO, MEMORY_PLAN
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.key_use import readable_description
from pyschema.executorch.program.methods import TENSOR_LISTS, action_of, describe_values, item_at, operands_of
from pyschema.executorch.program.place import Place, delegate_place, tensor_places
from pyschema.executorch.program.tensors import EMBEDDED, EXTERNAL, storage_of

_MISSING = Node("missing", None)
_PLAIN = s.ExtraTensorInfo()


@dataclass
class Graph:
    """The steps and values are listed only on demand, since graphs with equal tables do not need them."""

    label: str
    pte: ProgramFile
    root: Any
    fields: FieldRoles
    outline: Outline
    weights: dict[int, dict[str, Place]]
    """The stored arrays of each value that has any: its `elements`, its `scales`, or both."""
    step_noun: str = "operator"
    canonical: Mapping[str, Callable[[Any], Any]] | None = None
    """The form in which certain tables are compared."""

    @cached_property
    def parts(self) -> dict[str, str]:
        """The fields that belong to a part which the user may ignore. They tend to change by the hundred."""
        debug, memory_plan = self.fields.debug, self.fields.memory_plan
        return dict.fromkeys(debug, DEBUG_INFO) | dict.fromkeys(memory_plan, MEMORY_PLAN)

    @cached_property
    def steps(self) -> list[Step]:
        return list(self.outline.steps)

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self.outline.nodes)

    def node(self, index: int) -> Node:
        return self.nodes[index] if 0 <= index < len(self.nodes) else _MISSING

    @cached_property
    def first_uses(self) -> dict[int, int]:
        """The first step that names each value, by itself or in a list."""
        uses: dict[int, int] = {}
        for number, step in enumerate(self.steps):
            for index in step.operands.values():
                uses.setdefault(index, number)
                for member in self.node(index).members:
                    uses.setdefault(member, number)
        return uses

    def step_title(self, number: int) -> str:
        return f"{self.step_noun} {number} ({self.steps[number].name})"

    def spelled(self, number: int) -> str:
        step = self.steps[number]
        return f"{step.name}({', '.join(self.node(index).description for index in step.operands.values())})"

    def value_title(self, index: int) -> str:
        """Return a value in the words by which a reader best knows it."""
        if weight := self.weights.get(index, {}).get("elements"):
            return weight.name or f"constant {index}"
        if index in self.outline.inputs:
            return f"input {self.outline.inputs.index(index)}"
        if self.node(index) is _MISSING or index not in self.first_uses:
            return f"value {index} ({self.node(index).description})"
        return f"value {index} of {self.step_title(self.first_uses[index])}"


def delegate_graph(label: str, pte: ProgramFile, delegate: s.BackendDelegate) -> Graph:
    """Make the graph of a delegate. Raises `Error` unless its backend and payload's format are known."""
    backend, root = backend_named(delegate.id or ""), pte.delegate_graph(delegate)
    description = pte.describe_delegate(delegate)
    outline = backend.outline(root, description)
    positions = {id(tensor): position for position, tensor in outline.tensors.items()}
    weights: dict[int, dict[str, Place]] = {}
    for stored in description.stored:
        if stored.tensor:
            place = delegate_place(pte, f"{label}: {stored.user}", delegate, stored)
            weights.setdefault(positions[id(stored.tensor)], {})[stored.part] = place
    return Graph(label, pte, root, backend.fields, outline, weights)


def method_graphs(pte: ProgramFile) -> dict[str, Graph]:
    """Give the methods by name. One whose name is missing or taken goes by its position."""
    graphs: dict[str, Graph] = {}
    for number, (plan, places) in enumerate(zip(pte.program.execution_plan, tensor_places(pte), strict=True)):
        label = plan.name if plan.name and plan.name not in graphs else f"execution_plan[{number}]"
        for index, place in places.items():
            place.label = place.key or f"{label}: {place.name or f'constant {index}'}"
        outline = Outline(_steps(pte, plan), _nodes(plan), plan.inputs, plan.outputs, {})
        weights = {index: {"elements": place} for index, place in places.items()}
        graphs[label] = Graph(label, pte, plan, METHOD_FIELDS, outline, weights, "instruction", _CANONICAL)
    return graphs


def _steps(pte: ProgramFile, plan: s.ExecutionPlan) -> Iterator[Step]:
    for chain in plan.chains:
        for number, instruction in enumerate(chain.instructions):
            call, operator, mark = instruction.instr_args, None, None
            if isinstance(call, s.KernelCall):
                operator = item_at(plan.operators, call.op_index)
            elif isinstance(call, s.DelegateCall) and (table := item_at(plan.delegates, call.delegate_index)):
                description = readable_description(pte, table)
                mark = *description.operator_counts, *description.keys
            stack = item_at(chain.stacktrace, number) or s.FrameList([])
            operands = {f"argument {position}": index for position, index in enumerate(operands_of(call))}
            yield Step(action_of(plan, call)[1], operands, (instruction, operator, stack), mark)


def _nodes(plan: s.ExecutionPlan) -> Iterator[Node]:
    for text, value in zip(describe_values(plan), plan.values, strict=True):
        yield Node(text, value, value.val.items if isinstance(value.val, (s.IntList, *TENSOR_LISTS)) else ())


def _without_key(tensor: s.Tensor) -> s.Tensor:
    """Leave out the name that a tensor gains in a data file, since that is compared with the weights."""
    if (info := tensor.extra_tensor_info) is None or storage_of(tensor) not in EMBEDDED + EXTERNAL:
        return tensor
    info = replace(info, fully_qualified_name=None, location=_PLAIN.location, mutable_data_segments_idx=0)
    is_plain = info == _PLAIN and not has_unknown_fields(info)
    return replace(tensor, extra_tensor_info=None if is_plain else info)


_CANONICAL = {"Tensor": _without_key}
METHOD_FIELDS = FieldRoles(
    storage=("ExecutionPlan.delegates",),
    wiring=(
        *("ExecutionPlan.values", "ExecutionPlan.inputs", "ExecutionPlan.outputs", "ExecutionPlan.operators"),
        *("Chain.inputs", "Chain.outputs", "Chain.instructions", "Chain.stacktrace"),
        *("KernelCall.op_index", "KernelCall.args", "DelegateCall.delegate_index", "DelegateCall.args"),
        *("MoveCall.move_from", "MoveCall.move_to", "JumpFalseCall.cond_value_index", "FreeCall.value_index"),
        *("Operator.name", "Operator.overload"),
        *("IntList.items", "TensorList.items", "OptionalTensorList.items"),
    ),
    described=(
        *("EValue.val", "Tensor.scalar_type", "Tensor.sizes", "Tensor.dim_order", "Tensor.shape_dynamism"),
        *("Int.int_val", "Bool.bool_val", "Double.double_val", "String.string_val"),
        *("DoubleList.items", "BoolList.items"),
    ),
    debug=(
        *("Chain.stacktrace", "FrameList.items", "Tensor.requires_grad"),
        *("Frame.filename", "Frame.lineno", "Frame.name", "Frame.context"),
    ),
    memory_plan=(
        *("ExecutionPlan.non_const_buffer_sizes", "AllocationDetails.memory_id"),
        *("AllocationDetails.memory_offset_low", "AllocationDetails.memory_offset_high"),
    ),
)
