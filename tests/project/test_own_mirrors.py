"""The mirrors that are committed here."""

import subprocess
import sys

from pyschema.project.config import read_project
from pyschema.project.generating import plan_mirrors
from tests.support import ROOT


def test_they_are_what_regen_writes():
    plan = plan_mirrors(read_project(ROOT / "pyproject.toml"))
    assert len(plan.files) == 18
    assert (plan.outdated(), plan.stale) == ([], [])


def test_importing_them_loads_no_heavy_library():
    script = "import sys, pyschema.schema, pyschema.flat_tensor_schema; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "pyschema.idl", "click", "flatbuffers", "dataclasses_json"}.isdisjoint(loaded)
