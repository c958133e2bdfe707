"""Reading the payloads of the Vulkan backend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields

from pyschema import is_absent
from pyschema import vulkan_schema as vk
from pyschema.errors import DecodeError
from pyschema.executorch.backends.description import (
    DelegateDescription,
    DelegateOperator,
    DelegateTensor,
    StoredBytes,
    row_major,
)
from pyschema.executorch.backends.payload import KEYED, Payload, check_size, constant_at
from pyschema.executorch.container import at
from pyschema.executorch.dtypes import dtype_name
from pyschema.scalar_type import ScalarType

BACKEND = "VulkanBackend"
MAGIC = b"VH00"

_SCALAR_TYPES = {
    vk.VkDataType.BOOL: ScalarType.BOOL,
    vk.VkDataType.UINT8: ScalarType.BYTE,
    vk.VkDataType.INT8: ScalarType.CHAR,
    vk.VkDataType.INT32: ScalarType.INT,
    vk.VkDataType.INT64: ScalarType.LONG,
    vk.VkDataType.FLOAT16: ScalarType.HALF,
    vk.VkDataType.FLOAT32: ScalarType.FLOAT,
    vk.VkDataType.FLOAT64: ScalarType.DOUBLE,
}


def read(data: memoryview) -> tuple[vk.VkGraph, Payload]:
    """The graph, in today's classes even if release 0.2 wrote it, and the parts of the payload."""
    payload = Payload.read(data, MAGIC, [b"VK00"])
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
    """Change the key by which a constant is looked up."""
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
            operators.append(DelegateOperator(call.name or "", _operands(call, graph.values), call.node_id))
    inputs, outputs = list(graph.input_ids), list(graph.output_ids)
    return DelegateDescription(BACKEND, None, operators, tensors, inputs, outputs, constants)


def _tensor(index: int, table: vk.VkTensor, constants: Sequence[StoredBytes]) -> DelegateTensor:
    shape = tuple(table.dims)
    data = constant_at(constants, table.constant_id, "constant_id") if table.constant_id >= 0 else None
    if (scalar_type := _SCALAR_TYPES.get(table.datatype)) is None:
        return DelegateTensor(index, f"type {int(table.datatype)}", shape, None, None, data)
    return DelegateTensor(index, dtype_name(scalar_type), shape, row_major(scalar_type, shape), None, data)


def _operands(call: vk.OperatorCall, values: Sequence[vk.VkValue]) -> dict[str, int]:
    """The tensors among a call's arguments and in its lists."""

    def value_at(index: int) -> object:
        if not 0 <= index < len(values):
            raise DecodeError(f"{index} is out of range: the graph has {len(values)} values")
        return values[index].value

    operands = {}
    for position, index in enumerate(call.args):
        value = value_at(index)
        if isinstance(value, vk.VkTensor):
            operands[f"args[{position}]"] = index
        elif isinstance(value, vk.ValueList):
            for member, item in enumerate(value.items):
                if isinstance(value_at(item), vk.VkTensor):
                    operands[f"args[{position}][{member}]"] = item
    return operands
