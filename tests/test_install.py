"""The wheel works away from the checkout."""

import subprocess
import sys
import venv
import zipfile

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.witness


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
