"""Delegates' keys, the keys of data files, and bundled programs."""

import numpy as np
import pytest

from pyschema import bundled_program_schema as bundled
from pyschema import flat_tensor_schema as flat
from pyschema import vulkan_schema as vk
from pyschema import xnnpack_schema as xnn
from pyschema.executorch import open_data, save_data, split, verify_file
from pyschema.executorch.backends.payload import join_payload
from tests.support import run_cli
from tests.support.damage import set_field
from tests.support.payloads import delegated, xnn_payload, xnn_tensor
from tests.support.weights import SAMPLES, write_ptd

QUANTISED = SAMPLES / "q8_xnnpack.pte"


def messages(*files):
    verdict = verify_file(files[0], files[1:])
    return "\n".join(str(problem) for found in verdict.problems.values() for problem in found)


def test_scales_must_be_there_and_long_enough(tmp_path):
    weights = dict(open_data(SAMPLES / "q8_xnnpack.ptd"))
    assert set(verify_file(QUANTISED).unchecked_keys) == set(weights)
    assert messages(QUANTISED, SAMPLES / "q8_xnnpack.ptd") == ""
    scale = next(key for key in weights if key.startswith("scale_"))
    save_data(tmp_path / "short.ptd", weights | {scale: b"1234"})
    assert f"{scale!r} has 4 bytes, but the backend reads" in messages(QUANTISED, tmp_path / "short.ptd")
    del weights[scale]
    save_data(tmp_path / "without.ptd", weights)
    assert f"{scale!r} is not in" in messages(QUANTISED, tmp_path / "without.ptd")


def test_vulkans_keys(tmp_path):
    split(SAMPLES / "vulkan.pte", tmp_path / "lean.pte", tmp_path / "lean.ptd")
    assert messages(tmp_path / "lean.pte", tmp_path / "lean.ptd") == ""
    assert "delegates[0]: its data" in messages(tmp_path / "lean.pte", SAMPLES / "mlp_external.ptd")


@pytest.mark.parametrize("data", [(), ("--data", SAMPLES / "mlp_external.ptd")])
def test_another_backends_keys_are_said_to_be_unchecked(tmp_path, data):
    result = run_cli("verify", delegated(tmp_path / "m.pte", "Some\x1bBackend", b"graph"), *data)
    assert result.exit_code == 0
    assert r"not checked: the payloads and keys of 'Some\x1bBackend' (unknown backend)" in result.stdout


@pytest.mark.parametrize("payload", [b"", b"no graph at all" * 4])
def test_a_damaged_payload_is_a_problem_of_its_delegate(tmp_path, payload):
    assert messages(delegated(tmp_path / "m.pte", "XnnpackBackend", payload)).startswith(
        "execution_plan[0].delegates[0]"
    )


@pytest.mark.parametrize(
    ("entry", "segment", "message"),
    [
        (flat.NamedData("a\0b"), flat.DataSegment(0, 4), "has a NUL"),
        (flat.NamedData("a"), flat.DataSegment(999, 0), "999 lies past the segment data"),
        (
            flat.NamedData("a", 0, flat.TensorLayout(77, [1], [0])),
            flat.DataSegment(0, 4),
            "77 is not a dtype",
        ),
    ],
)
def test_data_files(tmp_path, entry, segment, message):
    root = flat.FlatTensor(segments=[segment], named_data=[entry])
    assert message in messages(write_ptd(tmp_path / "w.ptd", root, bytes(4)))


def test_the_numbers_in_a_payload_must_lead_somewhere(tmp_path):
    payload = xnn_payload([xnn.XNNAdd(0, 7, 1)], [xnn_tensor(0, [1]), xnn_tensor(1, [1])])
    found = messages(delegated(tmp_path / "x.pte", "XnnpackBackend", payload))
    assert "input2 of operator 0 is tensor 7, which the graph lacks" in found
    payload = join_payload(b"VH00", vk.VkGraph("0", output_ids=[9]).to_bytes(), b"")
    assert "output_ids: 9 is out of range" in messages(
        delegated(tmp_path / "v.pte", "VulkanBackend", payload)
    )


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("external_id", 2, "external_id 2, but num_externs is 2"),
        ("external_id", 2**32 - 1, "but num_externs is 2"),
        ("external_id", 0, "both an input and an output"),
        ("flags", 0, "neither an input nor an output"),
    ],
)
def test_the_output_of_an_xnnpack_graph_must_be_an_argument(tmp_path, field, value, message):
    graph = xnn.XNNGraph("0", xvalues=[xnn_tensor(0, [2]), xnn_tensor(1, [2])], num_externs=2)
    for number, held in enumerate(graph.xvalues):
        held.xvalue_union.external_id, held.xvalue_union.flags = number, 1 + number

    def saved():
        return delegated(tmp_path / "x.pte", "XnnpackBackend", join_payload(b"XH00", graph.to_bytes(), b""))

    assert not messages(saved())
    setattr(graph.xvalues[1].xvalue_union, field, value)
    assert message in messages(saved())


CASE = "method_test_suites.0.test_cases.0."


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("version", 2, None),
        (CASE + "expected_outputs", [], None),
        ("method_test_suites.0.method_name", "other", "the program has no method of that name"),
        (CASE + "inputs", [], "inputs: has 0 values"),
        (CASE + "inputs.0.val", bundled.Int(3), "inputs[0]: is 3, but the method has float32"),
        (CASE + "inputs.0.val.scalar_type", 3, "inputs[0]: is int32"),
        (
            CASE + "expected_outputs.0.val",
            bundled.Tensor(6, [1], np.ones(1, "f").tobytes(), [0]),
            "is float32[1]",
        ),
        (CASE + "inputs.0.val.data", b"", "but only 0 are there"),
    ],
)
def test_the_cases_of_a_bundle_must_fit_its_methods(tmp_path, field, value, message):
    path = delegated(tmp_path / "m.pte", "Backend", b"graph")
    given, wanted = (bundled.Value(bundled.Tensor(6, [2], bytes(8), [0])) for _ in range(2))
    suite = bundled.BundledMethodTestSuite("forward", [bundled.BundledMethodTestCase([given], [wanted])])
    bundle = bundled.BundledProgram(method_test_suites=[suite], program=path.read_bytes())
    set_field(bundle, field, value)
    (tmp_path / "m.bpte").write_bytes(bundle.to_bytes())
    found = messages(tmp_path / "m.bpte")
    assert message in found if message else found == ""
