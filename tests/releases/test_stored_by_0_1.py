"""What users stored with release 0.1 keeps working. Never regenerate tests/data/format_1."""

import dataclasses
import json
import pickle
import shutil

import numpy as np
import pytest
from dataclasses_json import dataclass_json

import pyschema
from pyschema.executorch import convert, open_data, open_program
from pyschema.project.config import read_project
from pyschema.runtime import Mirror
from tests.data.format_1.project.wire import shelves
from tests.data.format_1.zoo import Item
from tests.support import ROOT, run_cli

FOLDER = ROOT / "tests" / "data" / "format_1"
TENSORS = {
    "matrix": np.arange(6, dtype="f4").reshape(2, 3),
    "turned": np.arange(6, dtype="i2").reshape(2, 3).T,
}


def unpickled(name):
    data = (FOLDER / f"{name}.pickle").read_bytes()
    if b"numpy._core" in data and np.__version__.startswith("1."):
        pytest.skip("the release needed numpy 2, whose arrays numpy 1 cannot unpickle")
    return pickle.loads(data)


def from_holder():
    holder = dataclass_json(
        dataclasses.make_dataclass("H", [("shelf", shelves.Shelf), ("part", shelves.Part)])
    )
    read = holder.from_json((FOLDER / "holder.json").read_text("utf-8"))
    assert type(read.part) is shelves.Twin
    return read.shelf


SHELVES = {
    "buffer": lambda: shelves.Shelf.from_bytes((FOLDER / "shelf.bin").read_bytes()),
    "JSON": lambda: shelves.Shelf.from_json((FOLDER / "shelf.json").read_bytes()),
    "dataclasses-json": from_holder,
    **{
        f"{name}.pickle": lambda name=name: unpickled(name)
        for name in ("generated", "generated_protocol_2", "generated_protocol_5", "view", "loaded")
    },
}


def test_a_mirror_of_format_1_reads_what_it_wrote():
    item = Item.from_bytes((FOLDER / "item.bin").read_bytes())
    assert item == Item.from_json((FOLDER / "item.json").read_bytes()) == Item.from_bytes(item.to_bytes())
    assert item.grid.cells[:2] == [1, -2]


def test_a_mirror_of_a_later_format_says_what_to_do():
    with pytest.raises(pyschema.Error, match="upgrade pyschema"):
        Mirror(format=2)


@pytest.mark.parametrize("source", SHELVES)
def test_a_stored_value_has_all_its_values_and_marks(source):
    shelf = SHELVES[source]()
    assert shelf.to_dict() == json.loads((FOLDER / "shelf.json").read_bytes())
    assert all(map(pyschema.is_absent, [shelf.locale, shelf.ints, shelf.raw, shelf.biases]))
    assert (shelf.locale, shelf.tint.name, shelf.features, shelf.weights.dtype) == (
        "en",
        "UNKNOWN_9",
        7,
        "f4",
    )
    assert (shelf.part, shelf.bare) == (pyschema.UnknownMember(4), pyschema.TagOnly(1))
    with pytest.raises(pyschema.EncodeError, match="drop_unknown=True"):
        shelf.to_bytes()
    assert shelf.to_bytes(drop_unknown=True) == SHELVES["buffer"]().to_bytes(drop_unknown=True)
    assert pickle.loads(pickle.dumps(shelf)).to_dict() == shelf.to_dict()


def test_pickled_parts_of_a_view():
    parts, shelf = unpickled("view_parts"), SHELVES["buffer"]()
    assert pyschema.is_absent(parts["ints"])
    assert dataclasses.replace(shelf, **parts).to_dict() == shelf.to_dict()


def test_pickled_columns_limits_and_errors():
    written = shelves.Shelf.from_bytes(unpickled("from_columns").to_bytes())
    assert written.words == [shelves.Word("a"), shelves.Word("b")]
    limits, column, error = unpickled("helpers")
    assert limits == pyschema.Limits(depth=5, tables=6, decoded_bytes=7)
    assert (column.values, column.rows.tolist()) == (["b", "a"], [0, 1])
    assert (type(error), error.reason, error.path, error.offset) == (
        pyschema.DecodeError,
        "cut",
        "Shelf.ints",
        8,
    )


def test_a_program_and_its_pickle():
    with open_program(FOLDER / "scale.pte", data=[FOLDER / "scale.ptd"]) as pte:
        assert [array.tolist() for array in pte.constants().values()] == [[0.5, 2], [1, -1]]
        assert unpickled("shipped") == pte.program
        assert unpickled("shipped").to_bytes() == pte.program.to_bytes(drop_trailing=True)
    assert run_cli("verify", FOLDER / "scale.pte", "--data", FOLDER / "scale.ptd").exit_code == 0


@pytest.mark.parametrize("suffix", ["ptd", "npz", "safetensors"])
def test_stored_weights(suffix, tmp_path):
    convert(FOLDER / f"weights.{suffix}", tmp_path / "again.ptd")
    with open_data(tmp_path / "again.ptd") as weights:
        for name, array in TENSORS.items():
            np.testing.assert_array_equal(weights[name], array, strict=True)
        if suffix != "npz":
            assert (weights["half"].dtype.name, weights["half"].tolist()) == ("bfloat16", [1.5])
        if suffix == "ptd":
            assert weights["vocab"] == b"a b c"
            assert str(weights.get_tensor_layout("q")) == "qint8[2]"


def test_a_stored_project_is_generated_and_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER / "project", tmp_path / "project"))
    config = read_project("pyproject.toml").config
    assert (config.command, config.languages["cpp"].committed) == ("make regen", False)
    assert run_cli("generate", "--lang", "python").exit_code == 0
    assert "weights: Float32Array" in (tmp_path / "project" / "wire" / "shelves.py").read_text("utf-8")
    checked = run_cli("check")
    assert checked.exit_code == 0 and "the mirrors listed for 1 schema" in checked.stdout


@pytest.mark.parametrize(
    ("folder", "language", "kept", "gone"),
    [("wire", "python", "second.py", "first.py"), ("native", "go", "Second.go", "First.go")],
)
def test_a_stored_list_still_says_which_files_are_ours(folder, language, kept, gone, tmp_path, monkeypatch):
    root = shutil.copytree(FOLDER / "folder", tmp_path / "folder")
    (root / "native" / "First.go").write_text("// Code generated by the FlatBuffers compiler. DO NOT EDIT.\n")
    monkeypatch.chdir(root)
    (root / "first.fbs").unlink()
    assert run_cli("generate", "second.fbs", "-o", folder, "--lang", language).exit_code == 0
    assert (root / folder / kept).exists() and not (root / folder / gone).exists()
