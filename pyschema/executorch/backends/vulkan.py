"""What is known of the Vulkan backend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields

from pyschema import is_absent
from pyschema import vulkan_schema as vk
from pyschema.errors import DecodeError
from pyschema.executorch.backends.backend import Backend, FieldRoles, Node, Outline, Step
from pyschema.executorch.backends.description import (
    DelegateDescription,
    DelegateOperator,
    DelegateTensor,
    StoredBytes,
    row_major,
)
from pyschema.executorch.backends.payload import KEYED, Payload, check_size, constant_at
from pyschema.executorch.format.container import at
from pyschema.executorch.format.dtypes import SCALAR_TYPES, dtype_name
from pyschema.inspection.diff.value_text import value_text

_SCALAR_TYPES = {kind: SCALAR_TYPES.get(kind.name.lower()) for kind in vk.VkDataType}
_LAYER = {"args[1]": "weight", "args[2]": "bias"}
_PARAMETERS = {
    "aten.linear.default": _LAYER,
    "aten.convolution.default": _LAYER,
    "et_vk.conv_with_clamp.default": _LAYER,
    "aten.native_group_norm.default": _LAYER,
    "aten._native_batch_norm_legit_no_training.default": _LAYER,
    "aten.addmm.default": {"args[0]": "bias", "args[2]": "weight"},
    "aten.embedding.default": {"args[0]": "weight"},
    "aten.native_layer_norm.default": {"args[2]": "weight", "args[3]": "bias"},
}


def read(data: memoryview) -> tuple[vk.VkGraph, Payload]:
    """Return the graph, in today's classes even if release 0.2 wrote it, and the parts of the payload."""
    payload = Payload.read(data, VULKAN.magic, [b"VK00"])
    chain = vk.VkGraph.view(payload.graph).chain
    # In 0.2 a call's name lay where `node_id` is now, and it had no field where `args` is now.
    if not (len(chain) and chain[0].node_id and is_absent(chain[0].args)):
        return vk.VkGraph.from_bytes(payload.graph), payload
    from pyschema.vulkan_v0_2_schema import VkGraph

    old = VkGraph.from_bytes(payload.graph)
    graph = vk.VkGraph(**{field.name: getattr(old, field.name) for field in fields(old)})
    graph.chain = [vk.OperatorCall(0, call.name, call.args) for call in old.chain]
    return graph, payload


def set_key(graph: vk.VkGraph, number: int, key: str, size: int) -> None:
    graph.constants[number].named_key, graph.constants[number].length = key, size


def describe(data: memoryview) -> DelegateDescription:
    graph, payload = read(data)
    constants, tensors, operators = [], [], []
    for number, entry in enumerate(graph.constants):
        with at(f"VkGraph.constants[{number}]"):
            key = entry.named_key if entry.offset == KEYED else None
            constants.append(payload.constant(number, entry.offset, entry.length, key))
    for index, value in enumerate(graph.values):
        if isinstance(value.value, vk.VkTensor):
            with at(f"VkGraph.values[{index}]"):
                tensors.append(_tensor(index, value.value, constants))
                check_size(tensors[-1])
    for index, call in enumerate(graph.chain):
        with at(f"VkGraph.chain[{index}].args"):
            name, operands = call.name or "", _operands(call, graph.values)
            operators.append(DelegateOperator(name, operands, call.node_id, _PARAMETERS.get(name, {})))
    inputs, outputs = list(graph.input_ids), list(graph.output_ids)
    for field, indices in (("input_ids", inputs), ("output_ids", outputs)):
        with at(f"VkGraph.{field}"):
            for index in indices:
                _value_at(graph.values, index)
    return DelegateDescription(VULKAN.name, None, operators, tensors, inputs, outputs, constants)


def _tensor(index: int, table: vk.VkTensor, constants: Sequence[StoredBytes]) -> DelegateTensor:
    shape = tuple(table.dims)
    data = constant_at(constants, table.constant_id, "constant_id") if table.constant_id >= 0 else None
    if (scalar_type := _SCALAR_TYPES.get(table.datatype)) is None:
        return DelegateTensor(index, f"type {int(table.datatype)}", shape, None, None, data)
    return DelegateTensor(index, dtype_name(scalar_type), shape, row_major(scalar_type, shape), None, data)


def _value_at(values: Sequence[vk.VkValue], index: int) -> object:
    if not 0 <= index < len(values):
        raise DecodeError(f"{index} is out of range: the graph has {len(values)} values")
    return values[index].value


def _operands(call: vk.OperatorCall, values: Sequence[vk.VkValue]) -> dict[str, int]:
    """Return the tensors among a call's arguments and in its lists."""
    operands = {}
    for position, index in enumerate(call.args):
        value = _value_at(values, index)
        if isinstance(value, vk.VkTensor):
            operands[f"args[{position}]"] = index
        elif isinstance(value, vk.ValueList):
            for member, item in enumerate(value.items):
                if isinstance(_value_at(values, item), vk.VkTensor):
                    operands[f"args[{position}][{member}]"] = item
    return operands


def outline(graph: vk.VkGraph, description: DelegateDescription) -> Outline:
    tensors = {tensor.id: tensor for tensor in description.tensors}
    steps = (
        Step(call.name or "", {f"argument {at}": index for at, index in enumerate(call.args)}, [call])
        for call in graph.chain
    )
    nodes = (_node(table, tensors.get(position)) for position, table in enumerate(graph.values))
    unread = "shaders" if graph.shaders else None  # No release writes or reads any.
    return Outline(steps, nodes, description.inputs, description.outputs, tensors, unread)


def _node(table: vk.VkValue, tensor: DelegateTensor | None) -> Node:
    match table.value:
        case vk.VkTensor():
            return Node(str(tensor), table)
        case vk.ValueList(members):
            return Node(f"a list of {len(members)}", table, members)
        case vk.Int(scalar) | vk.Bool(scalar) | vk.Double(scalar):
            return Node(repr(scalar), table)
    return Node(value_text(table.value), table)


_FIELDS = FieldRoles(
    storage=("VkGraph.constants", "VkTensor.constant_id"),
    wiring=(
        *("VkGraph.chain", "VkGraph.values", "VkGraph.input_ids", "VkGraph.output_ids"),
        *("OperatorCall.name", "OperatorCall.args", "ValueList.items"),
    ),
    described=(
        *("VkValue.value", "VkTensor.datatype", "VkTensor.dims"),
        *("Int.int_val", "Bool.bool_val", "Double.double_val", "SymInt.value"),
    ),
    debug=("OperatorCall.node_id",),
    memory_plan=("VkTensor.mem_obj_id",),
)
VULKAN: Backend = Backend("VulkanBackend", b"VH00", read, describe, outline, set_key, _FIELDS)
