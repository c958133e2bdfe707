from itertools import combinations

import pytest

from pyschema.executorch import inspect_file
from tests.support import corpus_files
from tests.support.weights import SAMPLES, contents, data_files, expected


@pytest.mark.parametrize(
    ("sample", "parts"),
    [
        ("mlp.pte", {"program tables": 2152, "constants": 268, "padding and unused": 24}),
        ("v0_2_mlp_constant_buffer.pte", {"constants": 268}),
        ("xnnpack_named.pte", {"named data": 268}),
        ("mutable_state.pte", {"constants": 20, "initial state": 20}),
        ("tensors_and_blobs.ptd", {"tensors": 193, "blobs": 275}),
    ],
)
def test_each_byte_is_counted_once(sample, parts):
    report = inspect_file(SAMPLES / sample)
    assert parts.items() <= report.space.items()
    assert sum(report.space.values()) == (SAMPLES / sample).stat().st_size


def test_memory_plan():
    (buffer,) = inspect_file(SAMPLES / "mlp.pte").methods[0].planned_buffers
    assert (buffer.size, buffer.peak) == (256, 224)
    lives = [(block.role, block.first_instruction, block.last_instruction) for block in buffer.blocks]
    assert (lives[0], lives[3], lives[-1]) == (("input", 0, 1), ("intermediate", 2, 4), ("output", 4, 4))


def test_state_lives_throughout():
    (buffer,) = inspect_file(SAMPLES / "mutable_state.pte").methods[0].planned_buffers
    state = [block for block in buffer.blocks if block.role == "state"]
    assert [(block.value, block.first_instruction, block.last_instruction) for block in state] == [
        (1, 0, 6),
        (2, 0, 6),
    ]


def test_tensor_lists_show_each_member():
    lists = inspect_file(SAMPLES / "tensor_lists.pte").methods[0].tensor_lists
    assert lists[0].description == "[float32[1, 3], float32[2, 3], float32[3, 3]]"
    assert (lists[-1].description, lists[-1].shapes) == ("[None, int64[2]]", [None, [2]])


@pytest.mark.corpus
@pytest.mark.parametrize("path", corpus_files("executorch/*.pte"))
def test_corpus_programs(path):
    report, facts = inspect_file(path), expected(path)
    assert min(report.space.values()) > 0
    assert sum(report.space.values()) == facts["size"]
    assert set(report.external_keys) == {*facts["external_fqns"], *contents(*data_files(path))}
    for method, wanted in zip(report.methods, facts["methods"], strict=True):
        assert (method.name, method.num_instructions) == (wanted["name"], wanted["num_instructions"])
        assert method.operators == wanted["operator_calls"]
        ends = zip(method.inputs + method.outputs, wanted["inputs"] + wanted["outputs"], strict=True)
        assert all((ours.kind, ours.shape) == (theirs["kind"], theirs.get("shape")) for ours, theirs in ends)
        assert [each.size for each in method.delegates] == [each["nbytes"] for each in wanted["delegates"]]
        assert [each.shapes for each in method.tensor_lists[:64]] == [
            each["shapes"] for each in wanted["tensor_lists"]
        ]
        assert [each.size for each in method.planned_buffers] == wanted["non_const_buffer_sizes"][1:]
        for buffer in method.planned_buffers:
            assert buffer.peak <= buffer.size
            # The planner keeps apart what lives at one time, so lifetimes that are too long would collide.
            for a, b in combinations(buffer.blocks[:200], 2):
                together = (
                    a.first_instruction <= b.last_instruction and b.first_instruction <= a.last_instruction
                )
                overlap = a.offset < b.offset + b.size and b.offset < a.offset + a.size
                assert not (together and overlap) or (a.offset, a.size) == (b.offset, b.size)
