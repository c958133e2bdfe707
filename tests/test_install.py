"""The wheel works away from the checkout."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from functools import partial

import pytest

from tests.support import ROOT
from tests.support.weights import SAMPLES

pytestmark = pytest.mark.witness


@pytest.fixture(autouse=True)
def away_from_the_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PYSCHEMA_UNCOMPILED", raising=False)


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        patch.delenv("PYSCHEMA_UNCOMPILED", raising=False)
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--quiet", ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def environment_with(folder, *words):
    """Give the scripts' folder of a new environment, after `pip install` with these words."""
    venv.create(folder / "env", with_pip=True)
    scripts = folder / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    run(scripts / "python", "-m", "pip", "install", "--quiet", *words, cwd=folder)
    return scripts


def test_the_wheel_generates_checks_and_inspects(tmp_path, wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert {"pyschema/py.typed", "pyschema/fbs/program.fbs"} <= set(archive.namelist())
        archive.extract("pyschema/fbs/scalar_type.fbs", tmp_path / "copy")

    pyschema = partial(run, environment_with(tmp_path, wheel) / "pyschema", cwd=tmp_path)
    assert pyschema("--version").endswith("(compiled)\n")
    schema = "copy/pyschema/fbs/scalar_type.fbs"
    pyschema("generate", schema, "-o", "out")
    pyschema("check", schema, "--mirror", "out/scalar_type.py")
    pyschema("inspect", SAMPLES / "mlp.pte", "--html", "mlp.html")
    assert "aten::addmm.out" in (tmp_path / "mlp.html").read_text("utf-8")


USES_A_MIRROR = """
import pickle, sys, warnings
import pyschema
from pyschema.schema import Program

warnings.simplefilter("error", RuntimeWarning)
data = open(sys.argv[1], "rb").read()
program = Program.from_bytes(data)
assert Program.from_bytes(program.to_bytes(drop_trailing=True)) == program
assert Program.from_json(program.to_json()) == Program.from_json(program.to_json(indent=2)) == program
assert list(pyschema.read_stream(Program().to_bytes(size_prefixed=True), Program)) == [Program()]
assert pickle.loads(pickle.dumps(program)) == program and repr(program)
print(Program.view(data).execution_plan[0].name)
"""
USES_THE_TOOLS = """
from pyschema import executorch

T = pyschema.load("s.fbs", arrays=True)["T"]
print(T.from_bytes(T(numbers=[1, 2]).to_bytes()).numbers.sum())
with executorch.open_program(sys.argv[1]) as pte:
    pte.save("copy.pte")
executorch.split("copy.pte", "copy.pte", "copy.ptd")
print(executorch.convert("copy.ptd", "copy.safetensors"), executorch.convert("copy.safetensors", "copy.npz"))
"""


def test_mirrors_need_only_librt(tmp_path, wheel):
    scripts = environment_with(tmp_path, "--no-deps", wheel, "librt")
    assert run(scripts / "python", "-c", USES_A_MIRROR, SAMPLES / "mlp.pte", cwd=tmp_path) == "forward\n"


def test_a_frozen_application_needs_no_option(tmp_path, wheel, monkeypatch):
    (tmp_path / "app.py").write_text(USES_A_MIRROR + USES_THE_TOOLS)
    (tmp_path / "s.fbs").write_text("table T { numbers: [int]; }")
    run(environment_with(tmp_path, wheel, "pyinstaller") / "pyinstaller", "app.py", cwd=tmp_path)
    shutil.rmtree(tmp_path / "env")
    for switch in ("", "1"):
        monkeypatch.setenv("PYSCHEMA_UNCOMPILED", switch)
        assert run(tmp_path / "dist/app/app", SAMPLES / "mlp.pte", cwd=tmp_path) == "forward\n3\n4 4\n"


def install(tmp_path, **environment):
    """Install the checkout in a new environment, and give its scripts' folder and what `--version` prints."""
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / "bin"
    command = [scripts / "python", "-m", "pip", "install", "--quiet", "--no-cache-dir", ROOT]
    subprocess.run(command, check=True, env=os.environ | environment)
    return scripts, subprocess.run([scripts / "pyschema", "--version"], capture_output=True, text=True).stdout


def round_trip(scripts):
    code = "from pyschema.schema import *; print([Int.from_bytes(Int(n).to_bytes()).int_val for n in (1, 2)])"
    done = subprocess.run([scripts / "python", "-c", code], cwd=scripts, capture_output=True, text=True)
    assert done.stdout == "[1, 2]\n"
    return done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for a Linux machine without a compiler")
@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_without_a_working_compiler_the_build_fetches_one(tmp_path, compiler):
    scripts, version = install(tmp_path, CC=compiler)
    assert version.endswith("(compiled)\n")
    assert round_trip(scripts) == ""


@pytest.mark.posix("needs the program `false`")
def test_where_compiling_fails_the_source_runs_and_says_so_once(tmp_path):
    scripts, version = install(tmp_path, LDSHARED="false")
    assert "not compiled: compiling failed" in version
    assert round_trip(scripts).count("RuntimeWarning") == 1
