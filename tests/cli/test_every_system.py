"""What Windows makes hard: outputs in place of inputs, names outside ASCII, line ends and wildcards."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pytest

from pyschema.cli import main
from pyschema.cli._options import expand_patterns
from pyschema.executorch import open_program, save_data
from tests.support import ROOT, run_cli
from tests.support.mirrors import write_files
from tests.support.weights import SAMPLES

FOREIGN = "caf\u00e9 \u91cd"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def succeed(*words):
    result = run_cli(*words)
    assert result.exit_code == 0, result.output


def listing(folder="."):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


@pytest.fixture
def inputs():
    samples = {"m.pte": "mlp.pte", "e.pte": "mlp_external.pte", "e.ptd": "mlp_external.ptd"}
    for name, sample in (samples | {"old.pte": "v0_2_mlp_constant_buffer.pte"}).items():
        shutil.copy(SAMPLES / sample, name)
    np.savez("w.npz", **{"fc1.bias": np.ones(8, np.float32)})
    write_files(Path(), {"s.fbs": "table T{a:int;}root_type T;", "b.fbs": "table B{}", "t.json": "{a: 1}"})
    succeed("convert", "e.ptd", "w.safetensors")
    succeed("encode", "s.fbs", "t.json", "-o", "t.bin")
    succeed("encode", "s.fbs", "t.json", "-o", "t.log", "--size-prefixed")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("replace e.ptd --with w.npz -o", "e.ptd"),
        ("split m.pte --data m.ptd -o", "m.pte"),
        ("merge e.pte e.ptd -o", "e.pte"),
        ("upgrade old.pte -o", "old.pte"),
        ("convert e.ptd", "e.ptd"),
        ("convert w.npz", "w.npz"),
        ("convert w.safetensors", "w.safetensors"),
        ("encode s.fbs t.json -o", "t.json"),
        ("decode s.fbs t.bin -o", "t.bin"),
        ("decode s.fbs t.log --size-prefixed -o", "t.log"),
    ],
)
def test_an_output_may_replace_its_input(inputs, line, name):
    succeed(*line.split(), f"other-{name}")
    expected = listing()
    subprocess.run([sys.executable, "-m", "pyschema", *line.split(), name], check=True)
    assert listing() == expected | {name: expected[f"other-{name}"]}


def test_an_open_program_can_be_saved_twice(inputs):
    with open_program("m.pte") as pte:
        for name in ("first", "second"):
            pte.program.execution_plan[0].name = name
            pte.save("m.pte")
            with open_program("m.pte") as saved:
                assert saved.program.execution_plan[0].name == name


@pytest.mark.parametrize(
    "line",
    [
        "split m.pte -o m.pte --data w.ptd",
        "fmt s.fbs b.fbs",
        "generate s.fbs b.fbs -o .",
        "ops m.pte -o t.json --header t.h",
    ],
)
def test_a_job_whose_second_rename_fails_changes_nothing(inputs, monkeypatch, line):
    shutil.copy("e.ptd", "w.ptd")
    before, targets, replace = listing(), [], os.replace

    def unreliable(source, target):
        targets.append(target)
        if len(targets) == 2:
            raise PermissionError(13, "Permission denied", source)
        replace(source, target)

    monkeypatch.setattr(os, "replace", unreliable)
    result = run_cli(*line.split())
    assert (result.exit_code, listing()) == (2, before)
    assert f"{Path(targets[1]).name}: Permission denied" in result.stderr


def test_piped_text_is_utf8_with_line_feeds(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    save_data("w.ptd", {FOREIGN: np.ones(2, np.float32)})
    for path, stream in (("w.ptd", "stdout"), (FOREIGN, "stderr")):
        done = subprocess.run([sys.executable, "-m", "pyschema", "inspect", path], capture_output=True)
        assert FOREIGN.encode() in getattr(done, stream) and b"\r" not in getattr(done, stream)


def test_a_reader_that_stops_early_causes_no_message():
    save_data("w.ptd", {"key": np.ones(2, np.float32)})
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "pyschema", "inspect", "w.ptd"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 141 and b"error" not in done.stderr.lower()


def test_folders_outside_ascii_give_the_same_code(tmp_path, monkeypatch):
    for name in ("plain", FOREIGN):
        (tmp_path / name).mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
        schemas = {
            "a.fbs": f'include "{name}/item.fbs"; namespace game; table A {{ i: Item; }} root_type A;',
            "b.fbs": "namespace game; table B { x: int; } root_type B;",
            f"{name}/item.fbs": "namespace game; table Item { n: int; }",
        }
        write_files(Path(name), schemas)
        succeed("generate", f"{name}/a.fbs", f"{name}/b.fbs", "-o", f"{name}/out", "--lang", "ts,cpp,rust")
        succeed("generate", f"{name}/a.fbs", "-o", f"{name}/wire", "--lang", "python,bfbs")
        succeed("generate", f"{name}/wire/a.bfbs", "-o", f"{name}/binary", "--lang", "ts")
        succeed("check", f"{name}/a.fbs", "--mirror", f"{name}/wire/a.py")
    plain, foreign = (
        {file: text for file, text in listing(f"{name}/out").items() if not file.endswith(".json")}
        for name in ("plain", FOREIGN)
    )
    assert plain == foreign and "b.ts" in plain
    assert not any(b"\r" in text for text in plain.values())


def test_wildcards_stand_for_files_only_where_files_are_expected():
    write_files(Path(), dict.fromkeys(["fc1.a", "fc1.b", "x[1].ptd", "x1.ptd"], ""))
    command = main.get_command(click.Context(main), "replace")
    words = expand_patterns(command, ["x[1].pt?", "--with", "fc1.*", "--skip", "fc1.*", "-o", "no*"])
    assert words == ["x[1].ptd", "--with", "fc1.a", "fc1.b", "--skip", "fc1.*", "-o", "no*"]
