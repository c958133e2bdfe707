"""inspect, verify, diff and ops."""

import json
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml

from pyschema.executorch import save_data
from tests.support import run_cli
from tests.support.damage import damaged_copies, edited, set_field
from tests.support.traces import write_trace
from tests.support.weights import SAMPLES

MLP = SAMPLES / "mlp.pte"


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("sample", "kind", "shown"),
    [
        ("multi_method.pte", "program", ["Method encode", "aten::addmm.out", "float32[2, 4]", "'tiny'"]),
        ("xnnpack_mixed_external.pte", "program", ["XnnpackBackend", "emb.weight"]),
        ("tensors_and_blobs.ptd", "data", ["13 keys", "in dim_order [0, 2, 3, 1]", "gewicht/ä 重"]),
        ("mlp_debug.etdp", "trace", ["native_call_relu.out", "114,585", "needs the debug buffer"]),
    ],
)
def test_inspect_tells_the_kind_by_content(tmp_path, sample, kind, shown):
    path = shutil.copy(SAMPLES / sample, tmp_path / "my file.bin")
    text = run_cli("inspect", path).stdout
    assert [part for part in shown if part not in text] == []
    assert strict_json(run_cli("inspect", path, "--json").stdout)["kind"] == kind


def test_names_cannot_steer_the_terminal(tmp_path):
    save_data(tmp_path / "a.ptd", {"\x1b[2J[bold]x\ny": b"1"})
    for command in (["inspect"], ["diff", SAMPLES / "mlp_external.ptd"]):
        assert r"\x1b[2J[bold]x\ny" in run_cli(*command, tmp_path / "a.ptd").stdout


def test_inspect_a_trace_with_odd_values(tmp_path):
    trace, buffer = write_trace(tmp_path / "t.etdp", [np.array([np.nan, np.inf, 1]), np.ones((0, 2)), np.nan])
    text = run_cli("inspect", trace, "--debug-buffer", buffer).stdout
    assert "1 NaN, 1 infinite" in text
    assert "empty" in text
    report = strict_json(run_cli("inspect", trace, "--debug-buffer", buffer, "--json").stdout)
    odd, _, scalar = report["runs"][0]["values"]
    assert odd["tensors"][0]["statistics"] == {"min": 1, "max": "inf", "mean": 1, "nan": 1, "infinite": 1}
    assert scalar["scalar"] == "nan"


def test_inspect_writes_a_page_and_a_chrome_trace(tmp_path):
    page, chrome = tmp_path / "t.html", tmp_path / "t.json"
    assert (
        run_cli("inspect", SAMPLES / "mlp_profile.etdp", "--html", page, "--chrome-trace", chrome).exit_code
        == 0
    )
    assert "Timeline of run 3" in page.read_text(encoding="utf-8")
    assert len(strict_json(chrome.read_text())["traceEvents"]) == 37


@pytest.mark.parametrize(
    "arguments",
    [
        ["inspect", "m.pte", "--html", "m.pte"],
        ["inspect", "m.pte", "--html", "out", "--chrome-trace", "other"],
        ["inspect", "m.pte", "--debug-buffer", "m.pte"],
        ["inspect", SAMPLES / "mlp_debug.etdp", "--program", "m.pte", "--html", "m.pte"],
        ["inspect", SAMPLES / "mlp_debug.etdp", "--chrome-trace", "out", "--ticks-per-second", "0"],
        ["inspect", SAMPLES / "mlp_debug.etdp", "--instructions"],
        ["inspect", "m.pte", "--program", "m.pte"],
        ["inspect", "m.pte", "--method", "missing"],
        ["ops", "m.pte", "-o", "m.pte"],
        ["ops", "m.pte", "-o", "out", "--header", "out"],
        ["ops", "m.pte", "-o", "out", "--header", "missing/h"],
        ["verify", "m.pte", "--data", "m.pte"],
        ["verify", SAMPLES / "mlp_debug.etdp"],
        ["verify", "missing.pte"],
    ],
)
def test_mistakes_change_no_file(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MLP, "m.pte")
    result = run_cli(*arguments)
    assert (result.exit_code, result.stderr[:7]) == (2, "error: ")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"m.pte": MLP.read_bytes()}


def test_inspecting_a_small_program_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pyschema", "inspect", MLP]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.split()[-1] for line in lines}
    assert "pyschema.schema" in imported
    assert not imported & {"numpy", "dataclasses_json", "jinja2", "rich", "yaml", "pyschema.idl"}


def test_verify(tmp_path):
    result = run_cli("verify", SAMPLES / "mlp_external.pte")
    assert (result.exit_code, "not checked: 4 external keys" in result.stdout) == (0, True)
    result = run_cli("verify", SAMPLES / "mlp_external.pte", "--data", SAMPLES / "tied_external.ptd")
    assert (result.exit_code, result.stdout.endswith(": 4 problems\n")) == (1, True)
    (tmp_path / "cut.pte").write_bytes(MLP.read_bytes()[:-1])
    result = run_cli("verify", tmp_path / "cut.pte")
    assert (result.exit_code, "truncated" in result.stdout) == (1, True)


def test_diff(tmp_path):
    assert run_cli("diff", MLP, MLP).stdout == "no differences\n"
    pair = SAMPLES / "mlp_external.ptd", SAMPLES / "mlp_retrained_external.ptd"
    result = run_cli("diff", *pair, "--json")
    assert (result.exit_code, strict_json(result.stdout)["differences"][0]["change"]["changed"]) == (1, 32)
    assert run_cli("diff", *pair, "--atol", "1").exit_code == 0
    assert run_cli("diff", *pair, "--atol", "nan").exit_code == 2
    alone = shutil.copy(SAMPLES / "mlp_external.pte", tmp_path)
    result = run_cli("diff", MLP, alone)
    assert (result.exit_code, "not compared: fc1.weight and 3 more" in result.stdout) == (2, True)
    assert "no differences" not in result.stdout
    assert run_cli("diff", MLP, alone, "--ignore", "missing-weights", "--ignore", "debug-info").exit_code == 0
    (a, a_bin), (b, b_bin) = (write_trace(tmp_path / f"{n}.etdp", [np.full(2, n, np.int64)]) for n in (1, 4))
    result = run_cli("diff", a, b, "--debug-buffer-a", a_bin, "--debug-buffer-b", b_bin)
    assert (result.exit_code, "instruction 0: int64[2], 2 of 2" in result.stdout) == (1, True)


def test_ops_keeps_findings_out_of_its_yaml(tmp_path):
    (tmp_path / "f.yaml").write_text("- op: addmm.out\n- op: relu.Tensor_out\n- op: permute_copy.out\n")
    (tmp_path / "op_addmm.cpp").write_text('constexpr char op_name[] = "addmm_out";')
    options = ["--functions", tmp_path / "f.yaml", "--kernels", tmp_path, "--header", tmp_path / "v.h"]
    result = run_cli("ops", MLP, *options)
    assert (result.exit_code, len(yaml.safe_load(result.stdout)["operators"])) == (1, 3)
    assert "aten::relu.out; the nearest is aten::relu.Tensor_out" in result.stderr
    assert 'op_addmm.cpp:1: "addmm_out" is not in the YAML' in result.stderr
    assert "ScalarType::Float" in (tmp_path / "v.h").read_text()


def assert_survives(path, source, *options):
    for command in (
        ["inspect", "--json", *options, *["--instructions"] * (source.suffix == ".pte")],
        ["verify"],
        ["ops", "--header", f"{path}.h"],
        ["diff", source],
    ):
        result = run_cli(*command, path)
        assert (
            result.exit_code in (0, 1) or result.stderr.startswith("error: ") or "incomplete" in result.stdout
        )


def test_a_program_with_any_one_wrong_field_can_be_inspected(tmp_path):
    seen = set()
    for sample in ("cond.pte", "tensor_lists.pte", "xnnpack_named.pte", "mlp_external.pte"):
        for fault, path in damaged_copies(SAMPLES / sample, tmp_path, seen):
            assert run_cli("inspect", path).exit_code == 0 or fault.startswith(("version", "segments")), fault
            assert_survives(path, SAMPLES / sample)


def test_inspect_shows_what_it_cannot_name(tmp_path):
    def edit(program):
        set_field(program, "execution_plan.0.values.4.val.scalar_type", 77)
        set_field(program, "execution_plan.0.chains.0.instructions.0.instr_args.op_index", -1)

    text = run_cli("inspect", edited(MLP, tmp_path / "m.pte", edit)).stdout
    assert "type 77[2, 4]" in text
    assert "missing operator -1" in text


@pytest.mark.parametrize(
    "sample", ["mutable_state.pte", "tensors_and_blobs.ptd", "empty_and_scalar_debug.etdp"]
)
def test_changed_bytes_give_no_traceback(tmp_path, sample):
    rng, source = random.Random(6), SAMPLES / sample
    options = ["--debug-buffer", source.with_suffix(".debug.bin")] * sample.endswith(".etdp")
    for number in range(40):
        data = bytearray(source.read_bytes())
        data[rng.randrange(min(len(data), 2500))] = rng.choice([0, 1, 128, 255])
        (damaged := tmp_path / f"{number}-{sample}").write_bytes(data)
        assert_survives(damaged, source, *options)
