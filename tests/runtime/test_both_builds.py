"""The compiled runtime and its source give the same results and the same errors."""

import os
import subprocess
import sys

import pytest

from pyschema.runtime import compiled
from tests.support import ROOT


@pytest.mark.skipif(bool(compiled.why_not_compiled), reason="there is no extension to compare")
def test_odd_values_and_arguments_have_the_same_outcome():
    def outcomes(switch):
        command = [sys.executable, "-m", "tests.support.odd_calls", "1", "1000"]
        environment = os.environ | {compiled.SWITCH: switch}
        return subprocess.check_output(command, cwd=ROOT, env=environment, text=True).splitlines()

    pairs = list(zip(outcomes(""), outcomes("1"), strict=True))
    assert sum("raises" not in fast for fast, _ in pairs) > 2000
    assert [(fast, slow) for fast, slow in pairs if fast != slow] == []
