"""ExecuTorch's exporter writes through its own dataclasses, bound as they are."""

import runpy
import subprocess

import pytest

from pyschema.executorch import open_data, open_program
from tests.support import ROOT, need_module

pytestmark = pytest.mark.witness


@pytest.fixture(scope="module")
def example():
    need_module("executorch.exir")
    return runpy.run_path(ROOT / "examples" / "bind_executorch.py")


def test_the_example_exports_without_flatc_and_the_runtime_agrees(example, tmp_path, monkeypatch, capsys):
    start = subprocess.Popen.__init__

    def start_unless_flatc(self, args, *rest, **options):
        assert "flatc" not in str(args)
        start(self, args, *rest, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", start_unless_flatc)
    monkeypatch.chdir(tmp_path)
    example["main"]()
    printed = capsys.readouterr().out
    assert printed.count("the runtime's output is the model's") == printed.count(".ptd index") == 2
    for name, delegates in [("portable", []), ("xnnpack", ["XnnpackBackend"])]:
        with open_program(f"{name}.pte") as pte, open_data(f"{name}.ptd") as weights:
            assert [each.id for each in pte.program.execution_plan[0].delegates] == delegates
            assert len(weights) == 16

    with pytest.raises(AssertionError, match="flatc"):  # The stock writer would have been caught.
        example["flat_tensor_serialize"]._serialize_to_flatbuffer(example["DATA"].root(0, [], []))


def test_a_program_reads_as_executorch_reads_it(example):
    programs = sorted((ROOT / "tests" / "data" / "executorch").glob("*.pte"))
    assert programs
    stock = need_module("executorch.exir._serialize._flatbuffer")
    for path in programs:
        data = path.read_bytes()
        ours = example["PROGRAM"].from_bytes(data)
        written = example["PROGRAM"].to_bytes(ours, drop_trailing=True)
        assert stock._program_flatbuffer_to_json(written) == stock._program_flatbuffer_to_json(data)


def test_infinities_keep_their_text(example):
    schema, codec = example["program_schema"], example["PROGRAM"]
    program = codec.from_json("{execution_plan: [{}]}")
    values = [schema.EValue(schema.Double(number)) for number in (float("inf"), float("-inf"), 0.1)]
    program.execution_plan[0].values = values
    assert codec.from_bytes(codec.to_bytes(program)).execution_plan[0].values == values
