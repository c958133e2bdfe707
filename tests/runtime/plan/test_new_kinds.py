"""A new kind of field is noticed wherever it is not handled."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[3] / "pyschema"
DISPATCHERS = {
    "inspection/diff/value_text.py",
    "inspection/diff/values.py",
    "runtime/binary/decode.py",
    "runtime/binary/encode.py",
    "runtime/binary/walk.py",
    "runtime/columns/arrow_arrays.py",
    "runtime/columns/cells.py",
    "runtime/columns/gathering.py",
    "runtime/json/decode.py",
    "runtime/json/encode.py",
    "runtime/plan/keys.py",
    "runtime/plan/reach.py",
    "runtime/views/parts.py",
}


@pytest.mark.witness
def test_a_toy_kind_fails_in_the_planner_and_then_in_each_dispatch(tmp_path):
    copy = tmp_path / "pyschema"
    shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("*.so", "*.pyd", "__pycache__"))

    def edit(name, old, new):
        text = (copy / name).read_text()
        assert text.count(old) == 1
        (copy / name).write_text(text.replace(old, new))

    def failing(code):
        command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent"]
        modules = [f"pyschema/{name}" for name in (*DISPATCHERS, "runtime/plan/planner.py")]
        output = subprocess.run([*command, *modules], cwd=tmp_path, capture_output=True, text=True).stdout
        return set(re.findall(rf"^pyschema/(\S+):\d+: error: .*{code}", output.replace("\\", "/"), re.M))

    edit("runtime/plan/kinds.py", "\nAnyNumber:", "\nclass Toy(Kind): ...\nAnyNumber:")
    edit("runtime/plan/planner.py", "import AnyKind,", "import Toy, AnyKind,")
    edit("runtime/plan/planner.py", "return _NUMBERS[element]", "return Toy(4, 4, 8, True)")
    assert failing("Toy") == failing('abstract attributes "load" and "store"') == {"runtime/plan/planner.py"}

    edit("runtime/plan/kinds.py", "AnyKind: TypeAlias =", "AnyKind: TypeAlias = Toy |")
    assert failing('"assert_never" has incompatible type "Toy"') == DISPATCHERS
