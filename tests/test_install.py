"""The wheel works away from the checkout."""

import os
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.witness


@pytest.fixture(autouse=True)
def away_from_the_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PYSCHEMA_UNCOMPILED", raising=False)


def test_the_wheel_generates_checks_and_inspects(tmp_path):
    def run(*command):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--quiet", ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"pyschema/py.typed", "pyschema/fbs/program.fbs"} <= set(archive.namelist())
        archive.extract("pyschema/fbs/scalar_type.fbs", tmp_path / "copy")

    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    run(scripts / "python", "-m", "pip", "install", "--quiet", wheel)
    assert run(scripts / "pyschema", "--version").endswith("(compiled)\n")
    schema = "copy/pyschema/fbs/scalar_type.fbs"
    run(scripts / "pyschema", "generate", schema, "-o", "out")
    run(scripts / "pyschema", "check", schema, "--mirror", "out/scalar_type.py")
    run(scripts / "pyschema", "inspect", ROOT / "tests/data/executorch/mlp.pte", "--html", "mlp.html")
    assert "aten::addmm.out" in (tmp_path / "mlp.html").read_text("utf-8")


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
def test_without_a_compiler_the_build_fetches_one(tmp_path):
    scripts, version = install(tmp_path, CC="no-such-compiler")
    assert version.endswith("(compiled)\n")
    assert round_trip(scripts) == ""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs the program `false`")
def test_where_compiling_fails_the_source_runs_and_says_so_once(tmp_path):
    scripts, version = install(tmp_path, CC="false")
    assert "not compiled: compiling failed" in version
    assert round_trip(scripts).count("RuntimeWarning") == 1
