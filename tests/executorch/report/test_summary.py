from itertools import combinations

import pytest

from pyschema import bundled_program_schema as bundled
from pyschema.executorch import ProgramBuilder, inspect_file
from pyschema.scalar_type import ScalarType
from tests.support import corpus_files, run_cli
from tests.support.damage import edited, set_field
from tests.support.payloads import delegated
from tests.support.weights import SAMPLES, contents, data_files, expected

DELEGATE_ID = "execution_plan.0.delegates.0.id"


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


@pytest.mark.parametrize("is_planned", [True, False])
def test_state_without_a_first_value(tmp_path, is_planned):
    def edit(program):
        for value in program.execution_plan[0].values[1:3]:
            value.val.data_buffer_idx = 0
            setattr(value.val, "extra_tensor_info" if is_planned else "allocation_info", None)

    path = edited(SAMPLES / "mutable_state.pte", tmp_path / "m.pte", edit)
    (method,) = inspect_file(path).methods
    assert [value.index for value in (method.state if is_planned else method.supplied_state)] == [1, 2]
    assert ("the application must supply" in run_cli("inspect", path).stdout) != is_planned


def test_a_tensor_lasts_until_its_view_is_used(tmp_path):
    builder = ProgramBuilder()
    forward = builder.method("forward")
    x = forward.input((2,))
    first, second = (forward.call("aten::relu.out", x, out=forward.tensor((2,))) for _ in range(2))
    forward.output(forward.call("aten::mul.out", first, second, out=forward.tensor((2,))))
    builder.save(tmp_path / "m.pte")

    def use_a_view(program):
        plan = program.execution_plan[0]
        plan.values.append(plan.values[1])
        plan.chains[0].instructions[2].instr_args.args[0] = len(plan.values) - 1

    (buffer,) = (
        inspect_file(edited(tmp_path / "m.pte", tmp_path / "n.pte", use_a_view)).methods[0].planned_buffers
    )
    assert [(each.first_instruction, each.last_instruction) for each in buffer.blocks[1::3]] == [
        (0, 1),
        (2, 2),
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


def test_a_delegate_shows_its_operators_and_quantised_weights():
    (method,) = inspect_file(SAMPLES / "q8_xnnpack.pte").methods
    (delegate,) = method.delegates
    assert delegate.operators["FullyConnected"] == 1 and delegate.unread is None
    weight = delegate.weights[0]
    assert (weight.dtype, weight.quantization.description) == ("int8", "per channel on axis 0")
    stored = contents(SAMPLES / "q8_xnnpack.ptd")
    assert len(stored[weight.key][1]) == weight.size == weight.shape[0] * weight.shape[1]
    assert len(stored[weight.quantization.scales_key][1]) == 4 * weight.shape[0]


@pytest.mark.parametrize(("backend", "cause"), [("Other", "unknown backend"), ("XnnpackBackend", "damaged")])
def test_a_payload_that_cannot_be_read_is_said_to_be_unknown(tmp_path, backend, cause):
    path = delegated(tmp_path / "m.pte", "Other", b"some bytes")
    path = edited(path, tmp_path / "n.pte", lambda program: set_field(program, DELEGATE_ID, backend))
    text = run_cli("inspect", path).stdout
    assert f"the operators, weights and keys of {backend} ({cause}" in text
    assert "with 0 operators" not in text


def test_a_bundle_shows_its_program_and_its_test_cases(tmp_path):
    tensor = bundled.Value(bundled.Tensor(ScalarType.FLOAT, [2, 4], bytes(32), [0, 1]))
    case = bundled.BundledMethodTestCase([tensor], [bundled.Value(bundled.Int(3))])
    suites = [bundled.BundledMethodTestSuite("forward", [case])]
    path = tmp_path / "m.bpte"
    path.write_bytes(bundled.BundledProgram(2, suites, (SAMPLES / "mlp.pte").read_bytes()).to_bytes())
    report = inspect_file(path)
    assert report.methods == inspect_file(SAMPLES / "mlp.pte").methods
    assert [(each.inputs, each.expected_outputs) for each in report.test_cases] == [
        (["float32[2, 4]"], ["3"])
    ]
    assert sum(report.space.values()) == report.size == path.stat().st_size
