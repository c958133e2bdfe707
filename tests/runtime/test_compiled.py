"""A stale extension never runs."""

import shutil
import subprocess
import sys

import pytest

from pyschema.runtime import compiled
from tests.support import ROOT


@pytest.mark.skipif(bool(compiled.why_not_compiled), reason="there is no extension to go stale")
def test_an_edited_source_runs_in_place_of_its_extension(tmp_path):
    def run():
        code = "from pyschema.runtime.binary import decode; print(decode.__file__)"
        return subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)

    shutil.copytree(ROOT / "pyschema", tmp_path / "pyschema", ignore=shutil.ignore_patterns("__pycache__"))
    assert not run().stdout.strip().endswith(".py")
    with open(tmp_path / "pyschema/runtime/binary/buffer.py", "a") as source:
        source.write("# An edit.\n")
    done = run()
    assert done.stdout.strip() == str(tmp_path / "pyschema/runtime/binary/decode.py")
    assert "buffer has changed since it was built" in done.stderr
