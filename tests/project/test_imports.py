"""`imports`: a mirror that takes an included file's classes from the package that ships them."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import ROOT, run_cli
from tests.support.mirrors import assert_linters_pass, tree, write_files

PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "{name}"
version = "1"
[tool.pyschema]
schemas = ["{schema}"]
include = ["../base"]
output = "{name}"
"""
FILES = {
    "base/unit.fbs": "namespace base; enum Unit: byte { Second, Hour }",
    "base/time.fbs": """
        include "unit.fbs"; namespace base;
        struct Time { n: long; unit: Unit; } table Span { from: Time; } union When { Span, Text: string }
    """,
    "base/pyproject.toml": PROJECT.format(name="basewire", schema="time.fbs"),
    "app/log.fbs": """
        include "time.fbs";
        table Log { at: base.Time; spans: [base.Span]; when: base.When; unit: base.Unit = Hour; }
        rpc_service Logs { Find(base.Span): Log; }
        root_type Log;
    """,
    "app/pyproject.toml": PROJECT.format(name="appwire", schema="log.fbs")
    + 'imports = { "time.fbs" = "basewire.time", "unit.fbs" = "basewire.unit" }',
}
OPTIONS = "-I ../base -o appwire --import time.fbs=basewire.time --import unit.fbs=basewire.unit"
USE = """
from appwire.log import Log
from basewire.time import Span, Text, Time
from basewire.unit import Unit

log = Log(Time(1, Unit.Hour), [Span(Time(2, Unit.Second))], Text("now"))
read = Log.from_bytes(log.to_bytes())
assert read == log and type(read.at) is Time and read.unit is Unit.Hour
assert isinstance(Log.view(log.to_bytes()).spans[0], Span)
"""


def run(command, status=0):
    result = run_cli(*command.split())
    assert result.exit_code == status, result.output
    return result.output


def python(*arguments):
    """Run a process that can import the library."""
    paths = os.pathsep.join(["../base", str(ROOT)])
    environment = os.environ | {"PYTHONPATH": paths}
    return subprocess.run([sys.executable, "-B", *arguments], env=environment, capture_output=True, text=True)


@pytest.fixture(autouse=True)
def in_the_application(tmp_path, monkeypatch):
    write_files(tmp_path, FILES)
    monkeypatch.chdir(tmp_path / "base")
    run("generate")
    monkeypatch.chdir(tmp_path / "app")


@pytest.mark.parametrize("is_configured", [True, False])
def test_classes_are_imported_and_checked(is_configured):
    check = ["-m", "pyschema", "check"]
    if not is_configured:
        Path("pyproject.toml").unlink()
        check += ["log.fbs", "-I", "../base", "--mirror", "appwire/log.py"]
    run("generate" if is_configured else f"generate log.fbs {OPTIONS}")
    assert [path.name for path in Path("appwire").glob("[a-z]*.py")] == ["log.py"]
    assert python("-c", USE).stderr == ""
    assert python(*check).returncode == 0

    library = Path("../base/time.fbs")
    library.write_text(library.read_text().replace("from: Time;", "from: Time; to: Time;"))
    done = python(*check)
    assert done.returncode == 1
    assert "base.Span.to" in done.stdout and "install basewire.unit, basewire.time" in done.stdout


def test_check_fails_without_the_library():
    run("generate")
    assert "No module named 'basewire'" in run("check", 1)


def test_a_folder_remembers_imports_until_they_are_taken_back():
    run(f"generate log.fbs {OPTIONS}")
    assert "up to date" in run("generate log.fbs -I ../base -o appwire")
    Path("other.fbs").write_text('include "time.fbs"; table Other { at: base.Time; }')
    run("generate other.fbs -I ../base -o appwire")
    assert "from basewire.time import Time" in Path("appwire/other.py").read_text()
    run("generate log.fbs other.fbs -I ../base -o appwire --import time.fbs=")
    assert "from .time import Time" in Path("appwire/other.py").read_text()
    assert "from basewire.unit import Unit" in Path("appwire/time.py").read_text()


def test_mirrors_stubs_and_services_that_import_pass_the_linters(tmp_path):
    run(f"generate log.fbs {OPTIONS} --lang grpc")
    write_files(tmp_path / "all", {f"appwire/{name}": text for name, text in tree(Path("appwire")).items()})
    Path("../base/basewire").rename(tmp_path / "all" / "basewire")
    assert_linters_pass(tmp_path / "all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--import time.fbs=basewire.time", "name the module of unit.fbs too"),
        ("--import tiem.fbs=basewire.time", "`tiem.fbs` must name one of these files"),
        ("--import log.fbs=basewire.log", "log.fbs is a schema to generate"),
        ("--import unit.fbs=base/unit;x", "is not the full name of a module"),
        ("--import unit.fbs", "takes FILE=MODULE"),
    ],
)
def test_imports_that_do_not_fit_are_refused(options, message):
    assert message in run(f"generate log.fbs -I ../base -o appwire {options}", 2)
    assert not Path("appwire").exists()


def test_an_imported_table_can_be_the_root_but_cannot_gain_an_identifier():
    Path("log.fbs").write_text('include "time.fbs"; root_type base.Span;')
    run("generate")
    assert python("-m", "pyschema", "check").returncode == 0
    Path("log.fbs").write_text('include "time.fbs"; root_type base.Span; file_identifier "SPAN";')
    assert "cannot change the file_identifier" in run("generate", 2)


@pytest.mark.witness
def test_two_wheels_are_built_installed_and_used(tmp_path, monkeypatch):
    run("generate")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PYSCHEMA_UNCOMPILED", "1")
    venv.create(tmp_path / "env", with_pip=True)
    program = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin") / "python"

    def run_there(*arguments, cwd=tmp_path / "env"):
        subprocess.run([program, *arguments], cwd=cwd, check=True)

    run_there("-m", "pip", "wheel", "-q", "--no-deps", ROOT, tmp_path / "base", tmp_path / "app")
    run_there("-m", "pip", "install", "-q", *(tmp_path / "env").glob("*.whl"))
    run_there("-c", USE)
    run_there("-m", "pyschema", "check", cwd=tmp_path / "app")
