"""The payloads of XNNPACK and Vulkan as graphs to compare."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from functools import cached_property

from pyschema import schema as s
from pyschema import vulkan_schema as vk
from pyschema import xnnpack_schema as xnn
from pyschema.errors import DecodeError
from pyschema.executorch.backends.description import DelegateDescription, DelegateTensor, StoredBytes
from pyschema.executorch.container import in_file
from pyschema.executorch.diff.step_graph import Graph, Node, Step
from pyschema.executorch.diff.weights import StoredWeight, fitted
from pyschema.executorch.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.report.delegates import tensor_uses
from pyschema.inspection.fields import value_text


def delegate_graph(label: str, pte: ProgramFile, delegate: s.BackendDelegate) -> DelegateGraph:
    """The graph of a delegate whose payload can be read."""
    description, root = pte.describe_delegate(delegate), pte.delegate_graph(delegate)
    if isinstance(root, xnn.XNNGraph):
        return XnnpackGraph(label, pte, description, root)
    return VulkanGraph(label, pte, description, root)


class DelegateGraph(Graph):
    def __init__(
        self,
        label: str,
        pte: ProgramFile,
        description: DelegateDescription,
        root: object,
        tensors: dict[int, DelegateTensor],
    ) -> None:
        """`tensors` has each tensor by its position among the graph's values."""
        self.pte = pte
        self.description = description
        self.tensors = tensors
        self._positions = {tensor.id: position for position, tensor in tensors.items()}
        ends = (list(map(self.position_of, ids)) for ids in (description.inputs, description.outputs))
        super().__init__(label, root, *ends)

    def position_of(self, tensor_id: int) -> int:
        return self._positions.get(tensor_id, -1)

    @cached_property
    def weights(self) -> dict[int, dict[str, StoredWeight]]:
        uses = tensor_uses(self.description)
        weights: dict[int, dict[str, StoredWeight]] = {}
        for position, tensor in self.tensors.items():
            quantization, use = tensor.quantization, uses.get(tensor.id, f"tensor {tensor.id}")
            if tensor.data:
                weight = self._weight(use, tensor.data, tensor.layout)
                weights.setdefault(position, {})["elements"] = weight._replace(
                    form=str(tensor),
                    is_int4=tensor.dtype == "int4",
                    is_quantized=quantization is not None,
                    is_parameter=use.startswith(("filter", "bias")),
                )
            if quantization and quantization.scales:
                weight = self._weight(f"scales of {use}", quantization.scales, quantization.scales_layout)
                weights.setdefault(position, {})["scales"] = weight._replace(is_scale=True)
        return weights

    def _weight(self, use: str, stored: StoredBytes, layout: TensorLayout | None) -> StoredWeight:
        data = self.pte.delegate_bytes(stored)
        if data is not None and layout and len(data) < layout.nbytes:
            with in_file(self.pte.path):
                raise DecodeError(
                    f"{layout} needs {layout.nbytes} bytes, but has {len(data)}", stored.key or ""
                )
        data = None if data is None else fitted(data, layout)
        return StoredWeight(f"{self.label}: {use}", None, layout, data, key=stored.key, place=stored.key)


def _id_fields() -> list[str]:
    """The fields in which XNNPACK's operators name their tensors."""
    tables = [table for table in vars(xnn).values() if isinstance(table, type) and is_dataclass(table)]
    return [
        f"{table.__name__}.{field.name}"
        for table in tables
        for field in fields(table)
        if field.name.endswith("_id") and table is not xnn.XNNTensorValue
    ]


class XnnpackGraph(DelegateGraph):
    wiring = (
        *("XNNGraph.xnodes", "XNNGraph.xvalues", "XNNGraph.input_ids", "XNNGraph.output_ids"),
        *("XNNTensorValue.id_out", *_id_fields()),
    )
    described = ("XValue.xvalue_union", "XNNTensorValue.dims", "XNNTensorValue.num_dims")

    def __init__(
        self, label: str, pte: ProgramFile, description: DelegateDescription, root: xnn.XNNGraph
    ) -> None:
        super().__init__(label, pte, description, root, dict(enumerate(description.tensors)))
        self.graph = root

    @cached_property
    def steps(self) -> list[Step]:
        return [
            Step(each.name, {role: self.position_of(id) for role, id in each.tensors.items()}, [table])
            for each, table in zip(self.description.operators, self.graph.xnodes, strict=True)
        ]

    @cached_property
    def nodes(self) -> list[Node]:
        return [Node(str(self.tensors[at]), table) for at, table in enumerate(self.graph.xvalues)]


class VulkanGraph(DelegateGraph):
    wiring = (
        *("VkGraph.chain", "VkGraph.values", "VkGraph.input_ids", "VkGraph.output_ids"),
        *("OperatorCall.name", "OperatorCall.args", "ValueList.items"),
    )
    described = (
        *("VkValue.value", "VkTensor.datatype", "VkTensor.dims"),
        *("Int.int_val", "Bool.bool_val", "Double.double_val", "SymInt.value"),
    )

    def __init__(
        self, label: str, pte: ProgramFile, description: DelegateDescription, root: vk.VkGraph
    ) -> None:
        super().__init__(label, pte, description, root, {tensor.id: tensor for tensor in description.tensors})
        self.graph = root

    def position_of(self, tensor_id: int) -> int:
        return tensor_id

    @cached_property
    def steps(self) -> list[Step]:
        return [
            Step(call.name or "", {f"argument {at}": index for at, index in enumerate(call.args)}, [call])
            for call in self.graph.chain
        ]

    @cached_property
    def nodes(self) -> list[Node]:
        return [self._node(position, table) for position, table in enumerate(self.graph.values)]

    def _node(self, position: int, table: vk.VkValue) -> Node:
        match table.value:
            case vk.VkTensor():
                return Node(str(self.tensors[position]), table)
            case vk.ValueList(members):
                return Node(f"a list of {len(members)}", table, members)
            case vk.Int(scalar) | vk.Bool(scalar) | vk.Double(scalar):
                return Node(repr(scalar), table)
        return Node(value_text(table.value), table)
