import runpy
import subprocess
import sys

import numpy as np
import pytest

import pyschema
from pyschema import schema
from pyschema.executorch import ProgramBuilder, TensorLayout, TensorSequence, open_program, program_problems
from pyschema.scalar_type import ScalarType
from tests.support import ROOT, need_module


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_example_exports_an_mlp():
    runpy.run_path(ROOT / "examples" / "export_mlp.py")
    with open_program("mlp.pte", ["mlp.ptd"]) as pte:
        assert [array.shape for array in pte.constants().values()] == [(4, 8), (8,), (8, 3), (3,)]
        assert [each.name for each in pte.method().operators] == ["aten::addmm", "aten::relu"]


def test_the_example_made_of_dataclasses_is_a_sound_program():
    runpy.run_path(ROOT / "examples" / "program_by_hand.py")
    assert program_problems(open_program("add.pte").program) == []


def test_the_examples_pass_strict_mypy_without_casts(tmp_path):
    examples = [ROOT / "examples" / name for name in ("program_by_hand.py", "export_mlp.py")]
    for path in examples:
        assert not any(word in path.read_text(encoding="utf-8") for word in ("cast(", "type: ignore", "Any"))
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", *examples]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_python_values_read_back():
    values = [None, True, 3, -0.5, "text", [1, 2], [], [0.5, 2], [True, False], np.int64(4), np.float32(0.25)]
    rows = TensorSequence("int32", [np.ones((2, 3), "i4"), np.zeros(0, "i4")])
    builder = ProgramBuilder()
    builder.method().output(*values, rows, [None, np.ones(1)])
    builder.save("x.pte")
    with open_program("x.pte") as pte:
        *found, sequence, optional = map(pte.value, pte.method().outputs)
    assert (found, sequence, optional) == (values, rows, [None, [1.0]])


def test_a_call_ends_with_its_outputs_and_its_result():
    method = ProgramBuilder().method()
    a, b, c = (method.tensor((1,)) for _ in range(3))
    method.call("one.out", a, out=b)
    several = method.call("several.out", a, out=(b, c))
    listed = method.call("list.out", a, out=[b, c])
    method.call("in_place_", a, b)
    method.call("one.out", b, out=c)
    calls = [each.instr_args for each in method.plan.chains[0].instructions]
    assert [call.args for call in calls] == [[0, 1, 1], [0, 1, 2, 3], [0, 4, 4], [0, 1, 0], [1, 2, 2]]
    assert [call.op_index for call in calls] == [0, 1, 2, 3, 0]
    assert several == (b, c)
    assert method.plan.values[3].val == listed.table == schema.TensorList([1, 2])


def test_planned_tensors_are_aligned_and_apart_beyond_4_gib():
    method = ProgramBuilder(tensor_alignment=64).method()
    places = [method.tensor(shape, "uint8").table.allocation_info for shape in [(3,), (2**16, 2**16), ()]]
    assert [(each.memory_offset_high, each.memory_offset_low) for each in places] == [
        (0, 0),
        (0, 64),
        (1, 64),
    ]
    assert method.plan.non_const_buffer_sizes == [0, 2**32 + 128]


def test_saving_twice_gives_the_same_file(tmp_path):
    builder = ProgramBuilder(alignment=4096)
    builder.named_data["key"] = b"blob"
    method = builder.method()
    method.delegate("Backend", b"payload", np.ones(2), method.state(np.zeros(2)), specs={"level": b"3"})
    method.external("elsewhere", TensorLayout(ScalarType.FLOAT, (2,), (0,)))
    builder.save("a.pte")
    builder.save("b.pte")
    assert (tmp_path / "a.pte").read_bytes() == (tmp_path / "b.pte").read_bytes()
    with open_program("a.pte") as pte:
        assert [each.offset for each in pte.program.segments] == [0, 4096, 8192, 12288]
        assert (pte.delegate_payload(pte.method().delegates[0]), pte.named_data["key"]) == (
            b"payload",
            b"blob",
        )


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda builder, method: builder.method("forward"), "already"),
        (lambda builder, method: builder.method("other").output(method.add(1)), "belongs to the method"),
        (lambda builder, method: [method.external("w", np.full(2, n)) for n in (1, 2)], "two different"),
        (lambda builder, method: method.external("w", np.ones(2)), "pass `data`"),
        (lambda builder, method: method.add([1, "text"]), "no kind of list"),
        (lambda builder, method: method.add({}), "no kind of value"),
        (lambda builder, method: method.tensor((-1,)), "negative"),
        (lambda builder, method: method.constant(np.ones(2, complex)), "complex"),
        (lambda builder, method: method.plan.outputs.append(5), r"outputs\[0\]"),
    ],
    ids=range(9),
)
def test_mistakes_are_named_and_nothing_is_written(mistake, message, tmp_path):
    builder = ProgramBuilder()
    with pytest.raises(pyschema.EncodeError, match=message):
        mistake(builder, builder.method())
        builder.save("x.pte")
    assert not list(tmp_path.iterdir())


def test_an_array_may_be_reused_once_it_is_added():
    builder, array = ProgramBuilder(), np.empty(3)
    method = builder.method()
    for number in (1, 2):
        array[:] = number
        method.output(method.constant(array), method.external(f"w{number}", array))
    builder.save("m.pte", data="m.ptd")
    assert [each[0] for each in open_program("m.pte", "m.ptd").constants().values()] == [1, 1, 2, 2]


def test_a_kernel_may_not_write_to_a_constant():
    builder = ProgramBuilder()
    method = builder.method()
    total = method.constant(np.zeros(3, np.float32))
    method.output(method.call("aten::add.out", total, method.input((3,)), 1, out=total))
    with pytest.raises(pyschema.EncodeError, match=r"values\[0\].val: a kernel writes to this constant"):
        builder.save("m.pte")


def test_index_gets_a_list_of_optional_tensors():
    method = ProgramBuilder().method()
    method.call("aten::index.Tensor_out", method.input((3,)), [np.array([0])], out=method.tensor((1,)))
    indices = method.plan.values[method.plan.chains[0].instructions[0].instr_args.args[1]].val
    assert indices == schema.OptionalTensorList([2])


@pytest.mark.witness
def test_a_torch_parameter_is_an_argument_like_an_array(tmp_path):
    torch = need_module("torch")
    builder = ProgramBuilder()
    builder.method().output(torch.nn.Parameter(torch.full((2,), 1.5, dtype=torch.bfloat16)))
    builder.save(tmp_path / "m.pte")
    array = open_program(tmp_path / "m.pte").value(0)
    assert (array.dtype.name, array.tolist()) == ("bfloat16", [1.5, 1.5])
