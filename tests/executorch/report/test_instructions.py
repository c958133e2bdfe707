import copy
import json

import numpy as np
import pytest

import pyschema
from pyschema.executorch import inspect_file
from pyschema.executorch.report.source_lines import Frame, model_frame
from tests.support import CORPUS, corpus_files, need_module, run_cli
from tests.support.damage import edited
from tests.support.traces import timed, write_trace
from tests.support.weights import SAMPLES

PROGRAM, TRACE = SAMPLES / "stacktrace.pte", SAMPLES / "mlp_profile.etdp"


def listing(path):
    return inspect_file(path, instructions=True).methods[0].instructions


def test_an_instruction_has_its_operands_and_its_line():
    addmm = listing(PROGRAM)[1]
    assert (addmm.operator, str(addmm.source), len(addmm.stack)) == ("aten::addmm.out", "common.py:42", 2)
    assert [each.text for each in addmm.arguments[2:]] == ["%5 float32[4, 8]", "1", "1"]
    assert [each.text for each in addmm.results] == ["%9 float32[2, 8]"]


def test_jumps_moves_and_delegates():
    assert {"jump", "move", "kernel"} == {each.kind for each in listing(SAMPLES / "cond.pte")}
    text = run_cli("inspect", SAMPLES / "xnnpack_mixed_external.pte", "--instructions").stdout
    assert "emit_stacktrace" in text
    rows = [line.split() for line in text.partition("Instructions")[2].splitlines()]
    assert [row[0] for row in rows[2:]] == ["0", "1", "FullyConnected", "FullyConnected", "2"]


def test_stacks_that_are_out_of_step_are_not_attributed(tmp_path):
    path = edited(
        PROGRAM, tmp_path / "m.pte", lambda root: root.execution_plan[0].chains[0].stacktrace.pop(0)
    )
    assert {each.source for each in listing(path)} == {None}


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        (["/a/net.py", "/a/block.py", "/env/site-packages/torch/nn/modules/linear.py"], "block.py:1"),
        (["/a/net.py", "/a/linear.py"], "linear.py:1"),
        (["/home/torch/net.py", "/src/pytorch/torch/nn/functional.py"], "net.py:0"),
        (["C:\\a\\net.py", "C:\\env\\Lib\\site-packages\\torch\\functional.py"], "net.py:0"),
        (["/env/site-packages/torchvision/models/resnet.py", "<eval_with_key>.3"], "resnet.py:0"),
        (["container.py", "linear.py"], "container.py:0"),
    ],
)
def test_the_line_is_the_models_own(files, wanted):
    assert str(model_frame([Frame(file, line, "", "") for line, file in enumerate(files)])) == wanted


def test_time_by_instruction_and_line():
    report = inspect_file(TRACE, program=PROGRAM)
    (profile,) = report.profiles
    (frames,) = (row for row in report.timings["Execute"] if row.name == "OPERATOR_CALL")
    assert sum(row.total for row in profile.instructions) == profile.lines[0].total == frames.total
    assert (profile.runs, {row.calls for row in profile.instructions}) == ([1, 2, 3], {3})
    assert "common.py:42  aten::relu.out" in run_cli("inspect", TRACE, "--program", PROGRAM).stdout
    found = json.loads(run_cli("inspect", TRACE, "--program", PROGRAM, "--json").stdout)
    assert found["profiles"][0]["instructions"][0]["instruction"]["source"]["line"] == 42


def test_a_branch_not_taken_and_events_inside_a_delegate():
    (profile,) = inspect_file(SAMPLES / "cond_debug.etdp", program=SAMPLES / "cond.pte").profiles
    assert [row.calls for row in profile.instructions[:8]] == [1] * 7 + [0]
    (profile,) = inspect_file(SAMPLES / "xnnpack_debug.etdp", program=SAMPLES / "xnnpack_named.pte").profiles
    assert profile.instructions[0].inside["Fully Connected (NC, F32) GEMM #1"] == 12_000


@pytest.mark.parametrize("other", ["cond.pte", "xnnpack_named.pte", "tensor_lists.pte"])
def test_the_trace_of_another_program_is_refused(other):
    with pytest.raises(pyschema.Error, match=r"run 1 of .* is not of"):
        inspect_file(TRACE, program=SAMPLES / other)


def test_methods_that_look_alike(tmp_path):
    def add_twin(program):
        twin = copy.deepcopy(program.execution_plan[0])
        twin.name, twin.values[twin.outputs[0]].val.sizes = "twin", [1, 3]
        program.execution_plan.insert(0, twin)

    path = edited(PROGRAM, tmp_path / "m.pte", add_twin)
    with pytest.raises(pyschema.Error, match="could be of 'twin' or 'forward'; say which with --method"):
        inspect_file(TRACE, program=path)
    assert inspect_file(TRACE, program=path, method="twin").profiles[0].method == "twin"
    assert inspect_file(SAMPLES / "mlp_debug.etdp", program=path).profiles[0].method == "forward"


def test_a_run_that_stopped_early(tmp_path):
    trace, _ = write_trace(tmp_path / "t.etdp", [np.ones((4, 8), "f4"), timed("OPERATOR_CALL", 0, 7)])
    (profile,) = inspect_file(trace, program=PROGRAM).profiles
    assert [(row.total, row.logged) for row in profile.instructions[:2]] == [(7, ["float32[4, 8]"]), (0, [])]


@pytest.mark.corpus
@pytest.mark.parametrize(
    "path", corpus_files("executorch/[!mp]*.etdp") + corpus_files("executorch/mlp*.etdp")
)
def test_corpus_traces_fit_their_programs(path):
    name = path.stem.rpartition("_")[0].replace("xnnpack", "xnnpack_named")
    (profile,) = inspect_file(path, program=CORPUS / "executorch" / f"{name}.pte").profiles
    assert profile.instructions[0].calls == len(profile.runs)


@pytest.mark.witness
def test_lines_of_a_fresh_export(tmp_path):
    torch, exir = need_module("torch"), need_module("executorch.exir")

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(4, 4))

        def forward(self, x):
            y = self.layers(x)
            return torch.tanh(y)

    edge = exir.to_edge(torch.export.export(Model(), (torch.ones(2, 4),)))
    program = edge.to_executorch(exir.ExecutorchBackendConfig(emit_stacktrace=True))
    (tmp_path / "m.pte").write_bytes(program.buffer)
    sources = {each.operator: str(each.source) for each in listing(tmp_path / "m.pte")}
    start = Model.forward.__code__.co_firstlineno
    assert sources["aten::addmm.out"] == f"test_instructions.py:{start + 1}"
    assert sources["aten::tanh.out"] == f"test_instructions.py:{start + 2}"
