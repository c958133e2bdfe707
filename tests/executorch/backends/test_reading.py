"""Payloads are read by their schemas, whichever release wrote them."""

import hashlib
import random

import numpy as np
import pytest

import pyschema
from pyschema import vulkan_schema as vk
from pyschema import vulkan_v0_2_schema as old_vk
from pyschema import xnnpack_schema as xnn
from pyschema.executorch import FormatError, diff_files, open_program, replace_weights
from pyschema.executorch.backends.known import describe
from pyschema.executorch.backends.payload import KEYED, join_payload
from pyschema.executorch.diff.graphs import delegate_graph
from tests.support.payloads import delegated, first_delegate, xnn_payload, xnn_tensor
from tests.support.weights import SAMPLES


def test_quantized_weights_and_their_scales():
    pte = open_program(SAMPLES / "q8_xnnpack.pte", SAMPLES / "q8_xnnpack.ptd")
    (delegate,) = pte.method().delegates
    found = pte.describe_delegate(delegate)
    assert found.operator_counts == {"Convert": 1, "FullyConnected": 1}
    (weight,) = found.weights
    assert str(weight) == "int8[4, 8] (per channel on axis 0)"
    assert found.operators[1].tensors["filter"] == weight.id
    digests = [
        hashlib.sha256(pte.delegate_bytes(each)).hexdigest()
        for each in (weight.data, weight.quantization.scales)
    ]
    assert found.keys == {digests[0]: 32, f"scale_{digests[1]}": 16}
    assert isinstance(pte.delegate_graph(delegate).xnodes[0].xnode_union, xnn.XNNConvert)
    assert open_program(SAMPLES / "q8_xnnpack.pte").delegate_bytes(weight.data) is None


def test_vulkan():
    pte, found = first_delegate(SAMPLES / "vulkan.pte")
    assert found.operator_counts == {"aten.linear.default": 1}
    assert list(map(str, found.weights)) == ["float32[4, 4]", "float32[4]"]
    assert list(found.keys) == list(pte.own_data)
    assert isinstance(pte.delegate_graph(pte.method().delegates[0]), vk.VkGraph)


def test_constants_inside_the_payload():
    pte, found = first_delegate(SAMPLES / "v0_2_xnnpack_inline.pte")
    assert found.keys == {}
    assert [len(pte.delegate_bytes(weight.data)) for weight in found.weights] == [128, 32, 96, 12]


def test_xnnpack_without_a_header():
    buffers = [xnn.Buffer(), xnn.Buffer(storage=bytes(range(8)))]
    data = xnn.XNNGraph(xvalues=[xnn_tensor(0, [2], 1)], constant_buffer=buffers).to_bytes()
    (weight,) = describe("XnnpackBackend", memoryview(data.replace(b"XN01", b"XN00"))).weights
    assert weight.data.inline == bytes(range(8))


@pytest.mark.parametrize(
    ("scales", "dtype", "stored"),
    [
        ({"scale": np.ones(2, "f")}, "float32", np.ones(2, "f").tobytes()),
        ({"scale_bf16": np.array([1, 2], "H")}, "bfloat16", b"\1\0\2\0"),
        ({"scale_buffer_idx": 2}, "bfloat16", b"abcd"),
    ],
)
def test_group_scales_of_every_release(scales, dtype, stored):
    quantization = xnn.PerChannelGroupQuant(group_size=32, **scales)
    value = xnn_tensor(0, [2, 32], 1, xnn.XNNDatatype.xnn_datatype_qbint4, quantization)
    constants = [xnn.ConstantDataOffset(KEYED, 32, "any name"), xnn.ConstantDataOffset(0, 4)]
    found = describe("XnnpackBackend", memoryview(xnn_payload([], [value], constants, b"abcd")))
    (weight,) = found.weights
    assert (str(weight), str(weight.layout)) == ("int4[2, 32] (per group of 32)", "uint8[2, 16]")
    assert str(weight.quantization.scales_layout) == f"{dtype}[2]"
    assert (weight.quantization.scales.inline, found.keys) == (stored, {"any name": 32})


def test_a_concatenation_has_only_its_own_inputs():
    payload = xnn_payload([xnn.XNNConcatenate2(0, 1, 2, output_id=3)])
    (operator,) = describe("XnnpackBackend", memoryview(payload)).operators
    assert operator[:2] == ("Concatenate2", {"input1": 1, "input2": 2, "output": 3})


def test_vulkan_of_release_0_2():
    values = [vk.VkValue(vk.VkTensor(vk.VkDataType.FLOAT32, [1], number)) for number in (0, -1)]
    calls = [old_vk.OperatorCall("aten.relu.default", [0, 1])]
    graph = old_vk.VkGraph("0", calls, values, constants=[vk.VkBytes(0, 4)])
    found = describe("VulkanBackend", memoryview(join_payload(b"VH00", graph.to_bytes(), b"1234")))
    assert found.operators[0][:2] == ("aten.relu.default", {"args[0]": 0, "args[1]": 1})
    assert found.weights[0].data.inline == b"1234"


@pytest.mark.parametrize(
    ("backend", "payload", "reason"),
    [
        ("CoreMLBackend", b"\x40\0\0\0" + b"a" * 64 + b"\0", "unknown backend"),
        ("XnnpackBackend", xnn_payload().replace(b"XN01", b"XN02"), "newer payload format XN02"),
        ("VulkanBackend", b"\0\0\0\0VH01", "newer payload format VH01"),
    ],
)
def test_what_is_not_known_is_said(tmp_path, backend, payload, reason):
    pte, found = first_delegate(delegated(tmp_path / "m.pte", backend, payload))
    assert (found.unchecked, found.keys) == (reason, {})
    with pytest.raises(pyschema.Error, match="there is no schema"):
        pte.delegate_graph(pte.method().delegates[0])


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (b"not a graph", "expected the identifier XN01"),
        (xnn_payload()[:40], "do not fit in the payload's 40 bytes"),
        (xnn_payload([], [xnn_tensor(0, [2], 1)]), r"xvalues\[0\].constant_buffer_idx: 1 is out of range"),
        (xnn_payload([], [], [xnn.ConstantDataOffset(0, 8)]), "bytes 0 to 8 lie past"),
        (
            xnn_payload([], [xnn_tensor(0, [3], 1)], [xnn.ConstantDataOffset(KEYED, 8, "k")]),
            r"12 bytes are needed for float32\[3\], but 8 are stored",
        ),
    ],
)
def test_damage_is_named(tmp_path, payload, message):
    with pytest.raises(FormatError, match=rf"m.pte: Program.execution_plan\[0\].delegates\[0\].*{message}"):
        first_delegate(delegated(tmp_path / "m.pte", "XnnpackBackend", payload))


@pytest.mark.parametrize("name", ["q8_xnnpack.pte", "vulkan.pte", "v0_2_xnnpack_inline.pte"])
def test_a_changed_byte_is_read_or_refused(name):
    pte = open_program(SAMPLES / name)
    (delegate,) = pte.method().delegates
    chance, refused = random.Random(1), 0
    for _ in range(400):
        payload = bytearray(pte.delegate_payload(delegate))
        payload[chance.randrange(len(payload))] = chance.choice([0, 1, 4, 8, 64, 255])
        try:
            describe(delegate.id, memoryview(payload))
        except pyschema.DecodeError:
            refused += 1
    assert 0 < refused < 400


def test_all_that_is_stored_is_accounted_for(tmp_path):
    def account(path):
        return [(each.part, each.role, each.user, each.data.size) for each in first_delegate(path)[1].stored]

    assert account(SAMPLES / "q8_xnnpack.pte") == [
        ("elements", "weight", "filter of operator 1 (FullyConnected)", 32),
        ("scales", "weight", "scales of filter of operator 1 (FullyConnected)", 16),
    ]
    assert account(SAMPLES / "vulkan.pte") == [
        ("elements", "weight", "args[1] of operator 0 (aten.linear.default)", 64),
        ("elements", "bias", "args[2] of operator 0 (aten.linear.default)", 16),
    ]
    constants = [xnn.ConstantDataOffset(0, 8), xnn.ConstantDataOffset(8, 4)]
    payload = xnn_payload(values=[xnn_tensor(0, [2], 1)], constants=constants, data=bytes(12))
    assert account(delegated(tmp_path / "m.pte", "XnnpackBackend", payload)) == [
        ("elements", None, "tensor 0", 8),
        ("unused", None, "constant 2", 4),
    ]


def test_a_checkpoint_that_lacks_a_vulkan_weight_differs(tmp_path):
    pte, found = first_delegate(SAMPLES / "vulkan.pte")
    bias = found.weights[1]
    np.savez(tmp_path / "w.npz", bias=bias.layout.array(pte.delegate_bytes(bias.data)))
    assert diff_files(SAMPLES / "vulkan.pte", tmp_path / "w.npz").exit_status == 1


def test_an_unknown_backend_is_not_taken_for_a_known_one(tmp_path):
    pte = open_program(delegated(tmp_path / "m.pte", "Other", xnn_payload()))
    with pytest.raises(pyschema.Error, match="no schema for the backend 'Other'"):
        delegate_graph("", pte, pte.method().delegates[0])


def test_a_payload_with_the_newest_nodes_can_be_rewritten(tmp_path):
    nodes = [xnn.XNNApproxGelu(0, 1), xnn.XNNDepthToSpace2d(2, 1, 2), xnn._XNNStaticReduce([1], 2, 3)]
    payload = xnn_payload(nodes, [xnn_tensor(0, [1], 1)], [xnn.ConstantDataOffset(KEYED, 4, "old")])
    source = delegated(tmp_path / "m.pte", "XnnpackBackend", payload, {"old": b"1234"})
    replace_weights(source, {"w": np.ones(1, "f")}, source, names={"w": np.frombuffer(b"1234", "f")})
    pte = open_program(source)
    found = pte.describe_delegate(pte.method().delegates[0])
    assert [operator.name for operator in found.operators] == ["ApproxGelu", "DepthToSpace2d", "StaticMean"]
    assert found.operators[2].tensors == {"input": 2, "output": 3}
    assert pte.delegate_bytes(found.weights[0].data) == np.ones(1, "f").tobytes()
