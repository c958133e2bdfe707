"""Small programs around payloads that a test makes up."""

from pyschema import xnnpack_schema as xnn
from pyschema.executorch import ProgramBuilder, open_program
from pyschema.executorch.backends.payload import join_payload


def delegated(path, backend, payload, named=None):
    """Save a program that only calls one delegate."""
    builder = ProgramBuilder()
    forward = builder.method("forward")
    x, y = forward.input((2,)), forward.tensor((2,))
    forward.delegate(backend, payload, x, y)
    forward.output(y)
    builder.named_data.update(named or {})
    builder.save(path)
    return path


def first_delegate(path):
    """The opened program, and the description of its first delegate."""
    pte = open_program(path)
    return pte, pte.describe_delegate(pte.method().delegates[0])


def xnn_tensor(number, dims, constant=0, datatype=xnn.XNNDatatype.xnn_datatype_fp32, quantization=None):
    tensor = xnn.XNNTensorValue(datatype, len(dims), list(dims), constant, 2**32 - 1, id_out=number)
    return xnn.XValue(xnn.XNNQuantizedTensorValue(tensor, quantization) if quantization else tensor)


def xnn_payload(nodes=(), values=(), constants=(), data=b""):
    entries = [xnn.ConstantDataOffset(), *constants]
    graph = xnn.XNNGraph("0", list(map(xnn.XNode, nodes)), list(values), constant_data=entries)
    return join_payload(b"XH00", graph.to_bytes(), data)
