"""What users stored with release 0.2 keeps working. Never regenerate tests/data/release_0_2."""

import json
import pickle
import shutil

import numpy as np
import pytest

import pyschema
from pyschema.executorch import Entry, TensorLayout, convert, open_data, open_program
from pyschema.scalar_type import ScalarType
from tests.data.release_0_2 import by_hand
from tests.data.release_0_2.project.wire.kit import Kit
from tests.support import ROOT, run_cli

FOLDER = ROOT / "tests" / "data" / "release_0_2"
PROJECT = FOLDER / "project"
BUFFER = (FOLDER / "kit.bin").read_bytes()
EXPECTED = json.loads((FOLDER / "kit.json").read_bytes())


def unpickled(name):
    data = (FOLDER / f"{name}.pickle").read_bytes()
    if b"numpy._core" in data and np.__version__.startswith("1."):
        pytest.skip("it was pickled with numpy 2, whose arrays numpy 1 cannot unpickle")
    return pickle.loads(data)


KITS = {
    "buffer": lambda: Kit.from_bytes(BUFFER, allow_non_utf8=True),
    "JSON": lambda: Kit.from_json((FOLDER / "kit.json").read_bytes()),
    "bfbs": lambda: pyschema.load(PROJECT / "binary/kit.bfbs").root.from_bytes(BUFFER, allow_non_utf8=True),
    "pickle": lambda: unpickled("generated"),
    "pickled view": lambda: unpickled("view"),
    "pickle of a loaded class": lambda: unpickled("loaded"),
}


@pytest.mark.parametrize("source", KITS)
def test_a_stored_value_has_all_its_values_and_marks(source):
    kit = KITS[source]()
    # Read from the buffer, the count of trailing bytes is in doubt, since a newer field may lead there.
    assert json.loads(kit.to_json().replace("$trailing=-", "$trailing=")) == EXPECTED
    assert all(map(pyschema.is_absent, [kit.locale, kit.gains, kit.raw]))
    with pytest.raises(pyschema.EncodeError, match="drop_trailing=True"):
        kit.to_bytes(drop_unknown=True)
    assert b"caf\xe9" in kit.to_bytes(drop_unknown=True, drop_trailing=True)


def test_a_pickle_of_bound_classes():
    kit = unpickled("bound")
    assert pyschema.bind(PROJECT / "schema/kit.fbs", by_hand).to_dict(kit) == EXPECTED
    assert all(map(pyschema.is_absent, [kit.gains, kit.spare, kit.raw]))


def test_a_pickled_array_of_a_writable_view():
    assert unpickled("edited_array").tolist() == [1, 2]


def test_pickles_of_the_executorch_toolkit():
    layout, entry, sequence = unpickled("executorch")
    assert (layout, entry) == (TensorLayout(ScalarType.FLOAT, (2, 3), (0, 1)), Entry(None, b"blob"))
    assert sequence[0].tolist() == [0, 1, 2]


def test_a_stored_project_is_still_current(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(PROJECT, tmp_path / "project"))
    checked = run_cli("check")
    assert checked.exit_code == 0, checked.output
    assert run_cli("breaking", "binary/kit.bfbs", "schema/kit.fbs").exit_code == 0


def test_a_stored_program():
    with open_program(FOLDER / "scale.pte", data=[FOLDER / "scale.ptd"]) as pte:
        assert [array.tolist() for array in pte.constants().values()] == [[0.5, 2], [1, -1]]
    assert run_cli("verify", FOLDER / "scale.pte", "--data", FOLDER / "scale.ptd").exit_code == 0


@pytest.mark.parametrize("suffix", ["ptd", "npz"])
def test_stored_weights(suffix, tmp_path):
    convert(FOLDER / f"weights.{suffix}", tmp_path / "again.ptd")
    with open_data(tmp_path / "again.ptd") as weights:
        assert weights["matrix"].tolist() == [[0, 1, 2], [3, 4, 5]]
        assert weights["turned"].tolist() == [[0, 3], [1, 4], [2, 5]]
