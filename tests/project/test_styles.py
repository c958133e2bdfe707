"""`generate --arrays` and `--default-vectors`, and how a folder remembers them."""

import json
from pathlib import Path

import pytest

from tests.support import run_cli


@pytest.fixture(autouse=True)
def schemas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("common.fbs").write_text("table C { c: [int]; }")
    for name in "ab":
        Path(f"{name}.fbs").write_text('include "common.fbs"; table T { v: [int]; c: C; } root_type T;')


def run(command):
    result = run_cli(*command.split())
    assert result.exit_code == 0, result.output
    return result.output


def with_arrays():
    return {path.stem for path in Path("out").glob("*.py") if "Int32Array" in path.read_text()}


def test_check_and_later_runs_know_the_options():
    run("generate a.fbs -o out --arrays --default-vectors empty")
    assert "empty_array" in Path("out/a.py").read_text()
    assert "up to date" in run("generate a.fbs -o out")
    run("generate b.fbs -o out")
    assert with_arrays() == {"a", "common"}
    for name in ("a", "b", "common"):
        run(f"check {name}.fbs --mirror out/{name}.py")
    run("generate a.fbs -o out --no-arrays")
    assert with_arrays() == set()
    assert "default_factory=list" in Path("out/a.py").read_text()


def test_options_leave_other_schemas_alone():
    run("generate a.fbs -o out")
    assert json.loads(Path("out/.pyschema-python.json").read_text())["../a.fbs"].keys() == {
        "include",
        "files",
    }
    run("generate b.fbs -o out --arrays")
    assert with_arrays() == {"b", "common"}
    run("check a.fbs --mirror out/a.py")


def test_a_deleted_mirror_comes_back_as_it_was():
    run("generate a.fbs -o out --arrays")
    Path("out/a.py").unlink()
    run("generate a.fbs -o out")
    assert with_arrays() == {"a", "common"}


@pytest.mark.parametrize("command", ["generate --arrays", "generate a.fbs -o out --lang cpp --arrays"])
def test_options_that_would_do_nothing_are_refused(command):
    assert run_cli(*command.split()).exit_code == 2
