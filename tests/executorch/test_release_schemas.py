"""The shipped schemas against those in the wheel of the newest release of ExecuTorch that they follow."""

import subprocess
import sys
from zipfile import ZipFile

import pytest

from pyschema.checks.compare import Mismatch, differences
from pyschema.idl import parse_schema
from tests.support import ROOT, missing

RELEASE = "1.7.0"

THEIRS = {
    "program": "schema/program",
    "scalar_type": "schema/scalar_type",
    "flat_tensor": "extension/flat_tensor/serialize/flat_tensor",
    "etdump": "devtools/etdump/etdump_schema_flatcc",
    "bundled_program": "devtools/bundled_program/schema/bundled_program_schema",
    "xnnpack": "backends/xnnpack/serialization/schema",
    "vulkan": "backends/vulkan/serialization/schema",
}
# Only the runtime's copy of XNNPACK's schema still lists this field.
ONLY_OURS = {"xnnpack": [Mismatch("fb_xnnpack.XNNTensorValue.dq_datatype", "exists", True, False)]}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The schemas of the wheel, which is not installed."""
    folder = tmp_path_factory.mktemp("release")
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", folder]
    done = subprocess.run([*pip, f"executorch=={RELEASE}"], capture_output=True, text=True)
    if done.returncode:
        missing(f"the wheel of ExecuTorch {RELEASE} ({done.stderr.strip()})")
    with ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder, [name for name in wheel.namelist() if name.endswith(".fbs")])
    return folder / "executorch"


@pytest.mark.witness
def test_the_schemas_equal_the_releases_on_the_wire(release):
    for ours, theirs in THEIRS.items():
        paths = ROOT / "schema" / f"{ours}.fbs", release / f"{theirs}.fbs"
        assert list(differences(*map(parse_schema, paths))) == ONLY_OURS.get(ours, [])


def test_every_current_schema_is_compared():
    assert {path.stem for path in (ROOT / "schema").glob("*.fbs") if "_v0_" not in path.stem} == set(THEIRS)
