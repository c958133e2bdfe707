"""What is known of the XNNPACK backend."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from math import prod
from typing import get_args

from pyschema import Table, UnknownMember
from pyschema import xnnpack_schema as xnn
from pyschema.errors import DecodeError
from pyschema.executorch.backends.backend import Backend, FieldRoles, Node, Outline, Step
from pyschema.executorch.backends.description import (
    DelegateDescription,
    DelegateOperator,
    DelegateTensor,
    Quantization,
    StoredBytes,
    row_major,
)
from pyschema.executorch.backends.payload import Payload, check_size, constant_at
from pyschema.executorch.format.container import at
from pyschema.executorch.format.dtypes import dtype_name
from pyschema.scalar_type import ScalarType

_OLD_IDENTIFIER, _IDENTIFIER = b"XN00", b"XN01"
_NO_TENSOR = 0xFFFFFFFF
_Type = xnn.XNNDatatype
_FOUR_BITS = (_Type.xnn_datatype_qcint4, _Type.xnn_datatype_qbint4)
_SCALAR_TYPES = {
    _Type.xnn_datatype_fp32: ScalarType.FLOAT,
    _Type.xnn_datatype_pfp32: ScalarType.FLOAT,
    _Type.xnn_datatype_fp16: ScalarType.HALF,
    _Type.xnn_datatype_bf16: ScalarType.BFLOAT16,
    _Type.xnn_datatype_qint8: ScalarType.CHAR,
    _Type.xnn_datatype_qcint8: ScalarType.CHAR,
    _Type.xnn_datatype_qdint8: ScalarType.CHAR,
    _Type.xnn_datatype_qpint8: ScalarType.CHAR,
    _Type.xnn_datatype_quint8: ScalarType.BYTE,
    _Type.xnn_datatype_int32: ScalarType.INT,
    _Type.xnn_datatype_qint32: ScalarType.INT,
    _Type.xnn_datatype_qcint32: ScalarType.INT,
}
_NODE_TAGS: dict[type, xnn.XNodeUnionTag] = dict(
    zip(get_args(xnn.XNodeUnion), xnn.XNodeUnionTag, strict=True)
)
_PARAMETERS = {"filter": "weight", "bias": "bias"}
_UNUSED_INPUTS: dict[type, tuple[str, ...]] = {
    xnn.XNNConcatenate2: ("input3_id", "input4_id", "input5_id"),
    xnn.XNNConcatenate3: ("input4_id", "input5_id"),
    xnn.XNNConcatenate4: ("input5_id",),
}


def read(data: memoryview) -> tuple[xnn.XNNGraph, Payload]:
    payload = Payload.read(data, XNNPACK.magic, [_OLD_IDENTIFIER, _IDENTIFIER])
    return xnn.XNNGraph.from_bytes(payload.graph, check_identifier=False), payload


def set_key(graph: xnn.XNNGraph, number: int, key: str, size: int) -> None:
    graph.constant_data[number].named_key, graph.constant_data[number].size = key, size


def describe(data: memoryview) -> DelegateDescription:
    graph, payload = read(data)
    tensors = []
    with at("XNNGraph"):
        constants = _constants(graph, payload)
        for index, value in enumerate(graph.xvalues):
            with at(f"xvalues[{index}]"):
                tensors.append(_tensor(value.xvalue_union, constants))
                check_size(tensors[-1])
    operators = list(map(_operator, graph.xnodes))
    inputs, outputs = list(graph.input_ids), list(graph.output_ids)
    faults = list(_external_faults(graph))
    return DelegateDescription(XNNPACK.name, None, operators, tensors, inputs, outputs, constants, faults)


def _external_faults(graph: xnn.XNNGraph) -> Iterator[str]:
    """The runtime finds inputs and outputs by their flags, and takes each `external_id` as an argument's."""
    flags_by_id: dict[int, int] = {}
    for value in graph.xvalues:
        table = getattr(value.xvalue_union, "tensor_value", value.xvalue_union)
        if isinstance(table, xnn.XNNTensorValue) and (table.flags or table.external_id != _NO_TENSOR):
            subject = f"tensor {table.id_out} has the external_id {table.external_id}"
            if table.external_id >= graph.num_externs:
                yield f"{subject}, but num_externs is {graph.num_externs}"
            elif not table.flags:
                yield f"{subject}, but is marked as neither an input nor an output"
            elif flags_by_id.setdefault(table.external_id, table.flags) != table.flags:
                yield f"{subject}, which is that of both an input and an output"


def _constants(graph: xnn.XNNGraph, payload: Payload) -> list[StoredBytes]:
    if payload.constants is None:
        buffers = [memoryview(buffer.storage or b"") for buffer in graph.constant_buffer or ()]
        return [StoredBytes(len(data), None, data, number) for number, data in enumerate(buffers)]
    constants = [StoredBytes(0)]  # Entry 0 is a placeholder, which the runtime never reads.
    for number, entry in enumerate(graph.constant_data[1:], 1):
        with at(f"constant_data[{number}]"):
            constants.append(payload.constant(number, entry.offset, entry.size, entry.named_key))
    return constants


def _tensor(value: object, constants: Sequence[StoredBytes]) -> DelegateTensor:
    quantized = value if isinstance(value, xnn.XNNQuantizedTensorValue) else None
    table = quantized.tensor_value if quantized else value
    if isinstance(table, UnknownMember):
        return DelegateTensor(_NO_TENSOR, "unknown", (), None)
    if not isinstance(table, xnn.XNNTensorValue):
        raise DecodeError("has no tensor")
    shape = tuple(table.dims)
    if table.datatype in _FOUR_BITS:
        packed = (*shape[:-1], (shape[-1] + 1) // 2) if shape else ()
        dtype, layout = "int4", row_major(ScalarType.BYTE, packed)
    elif (scalar_type := _SCALAR_TYPES.get(table.datatype)) is not None:
        dtype, layout = dtype_name(scalar_type), row_major(scalar_type, shape)
    else:
        dtype, layout = f"type {int(table.datatype)}", None
    number = table.constant_buffer_idx
    data = constant_at(constants, number, "constant_buffer_idx") if number else None
    quantization = _quantization(quantized.quant_params, shape, constants) if quantized else None
    return DelegateTensor(table.id_out, dtype, shape, layout, quantization, data)


def _quantization(params: object, shape: tuple[int, ...], constants: Sequence[StoredBytes]) -> Quantization:
    if isinstance(params, xnn.PerTensorQuant):
        return Quantization("per tensor", params.scale, params.zero_point)
    if isinstance(params, xnn.PerTokenDynamicQuant):
        return Quantization("dynamic")
    if not isinstance(params, xnn.PerChannelQuant | xnn.PerChannelGroupQuant):
        return Quantization("unknown")
    if not 0 <= params.channel_dim < len(shape):
        raise DecodeError(f"{params.channel_dim} is not a dimension of {list(shape)}", "channel_dim")
    scales, scalar_type = _scales(params, constants)
    if isinstance(params, xnn.PerChannelQuant):
        scheme, group_size, count = "per channel", None, shape[params.channel_dim]
    elif params.group_size > 0:
        scheme, group_size, count = "per group", params.group_size, prod(shape) // params.group_size
    else:
        raise DecodeError(f"{params.group_size} is not positive", "group_size")
    layout = row_major(scalar_type, (count,))
    return Quantization(scheme, None, None, params.channel_dim, group_size, scales, layout)


def _scales(
    params: xnn.PerChannelQuant | xnn.PerChannelGroupQuant, constants: Sequence[StoredBytes]
) -> tuple[StoredBytes, ScalarType]:
    """Return the scales and their type, from whichever place the payload's release keeps them in."""
    is_per_channel = isinstance(params, xnn.PerChannelQuant)
    if params.scale_buffer_idx:
        stored = constant_at(constants, params.scale_buffer_idx, "scale_buffer_idx")
        return stored, ScalarType.FLOAT if is_per_channel else ScalarType.BFLOAT16
    if isinstance(params, xnn.PerChannelQuant):
        data, scalar_type = struct.pack(f"<{len(params.scale)}f", *params.scale), ScalarType.FLOAT
    elif params.scale_bf16 is not None:
        data, scalar_type = params.scale_bf16.tobytes(), ScalarType.BFLOAT16
    else:
        data, scalar_type = params.scale.tobytes(), ScalarType.FLOAT
    return StoredBytes(len(data), None, memoryview(data)), scalar_type


def _operator(node: xnn.XNode) -> DelegateOperator:
    table: object = node.xnode_union
    if not isinstance(table, Table):
        name = f"unknown operator {table.tag}" if isinstance(table, UnknownMember) else "missing operator"
        return DelegateOperator(name, {}, node.debug_handle)
    kind: type = type(table)
    name, id_fields = _form_of(kind)
    ids = {field.removesuffix("_id"): getattr(table, field) for field in id_fields}
    tensors = {role: number for role, number in ids.items() if number != _NO_TENSOR}
    return DelegateOperator(name, tensors, node.debug_handle, _PARAMETERS)


@cache
def _form_of(kind: type) -> tuple[str, list[str]]:
    """Return the name of a kind of node, and the fields that hold the ids of its tensors."""
    # A table with fields from a newer schema is an instance of a subclass of its mirror.
    member = next(base for base in kind.__mro__ if base in _NODE_TAGS)
    names = [field.name for field in fields(member) if field.name.endswith("_id")]
    unused = _UNUSED_INPUTS.get(member, ())
    return _NODE_TAGS[member].name.removeprefix("XNN"), [name for name in names if name not in unused]


def outline(graph: xnn.XNNGraph, description: DelegateDescription) -> Outline:
    positions = {tensor.id: position for position, tensor in enumerate(description.tensors)}
    steps = (
        Step(operator.name, {role: positions.get(id, -1) for role, id in operator.tensors.items()}, [table])
        for operator, table in zip(description.operators, graph.xnodes, strict=True)
    )
    nodes = map(Node, map(str, description.tensors), graph.xvalues)
    inputs, outputs = ([positions.get(id, -1) for id in ids] for ids in (graph.input_ids, graph.output_ids))
    return Outline(steps, nodes, inputs, outputs, dict(enumerate(description.tensors)))


def _id_fields() -> list[str]:
    """Return the fields in which operators name their tensors."""
    tables = [table for table in vars(xnn).values() if isinstance(table, type) and is_dataclass(table)]
    return [
        f"{table.__name__}.{field.name}"
        for table in tables
        for field in fields(table)
        if field.name.endswith("_id") and table is not xnn.XNNTensorValue
    ]


_FIELDS = FieldRoles(
    storage=(
        *("XNNGraph.constant_data", "XNNGraph.constant_buffer", "XNNGraph.mem_buffer_sizes"),
        *("XNNTensorValue.constant_buffer_idx", "PerChannelQuant.scale", "PerChannelQuant.scale_buffer_idx"),
        *(f"PerChannelGroupQuant.{name}" for name in ("scale", "scale_bf16", "scale_buffer_idx")),
    ),
    wiring=(
        *("XNNGraph.xnodes", "XNNGraph.xvalues", "XNNGraph.input_ids", "XNNGraph.output_ids"),
        *("XNNTensorValue.id_out", *_id_fields()),
    ),
    described=("XValue.xvalue_union", "XNNTensorValue.dims", "XNNTensorValue.num_dims"),
    debug=("XNode.debug_handle",),
)
XNNPACK: Backend = Backend("XnnpackBackend", b"XH00", read, describe, outline, set_key, _FIELDS)
