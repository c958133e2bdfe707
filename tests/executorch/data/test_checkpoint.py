"""Shards, their index or folder, and tensors of other libraries."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import pyschema
from pyschema.executorch import convert, open_data, save_data
from pyschema.executorch.data.checkpoint import read_checkpoint
from tests.support import need_module

FIRST, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
INDEX = Path("my model/model.safetensors.index.json")


@pytest.fixture(autouse=True)
def shards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    INDEX.parent.mkdir()
    save_file({"a": np.ones(2, "f")}, INDEX.parent / FIRST)
    save_file({"b": np.zeros(3, "f")}, INDEX.parent / SECOND)
    INDEX.write_text(json.dumps({"weight_map": {"a": FIRST, "b": SECOND}}, indent=1))


def values(checkpoint):
    return {key: entry.array().tolist() for key, entry in read_checkpoint(checkpoint).entries.items()}


def test_every_way_to_name_a_checkpoint():
    wanted = {"a": [1, 1], "b": [0, 0, 0]}
    assert values([INDEX.parent / FIRST, INDEX.parent / SECOND]) == wanted
    assert values([INDEX.parent / FIRST, {"b": np.zeros(3, "f")}]) == wanted
    assert values(list(INDEX.parent.iterdir())) == wanted
    save_file({"stray": np.ones(1)}, INDEX.parent / "consolidated.safetensors")
    assert values(INDEX) == values("my model") == wanted


def test_a_folder_without_an_index():
    INDEX.unlink()
    (INDEX.parent / f"._{FIRST}").write_bytes(b"left by macOS")
    assert list(values("my model")) == ["a", "b"]
    (INDEX.parent / SECOND).unlink()
    with pytest.raises(pyschema.Error, match=r"lacks number 2 of the shards model-\*-of-00002"):
        values("my model")
    with pytest.raises(pyschema.Error, match=r"has no \.safetensors"):
        values(".")


def test_a_whole_file_beside_an_index_is_ambiguous():
    save_file({"a": np.zeros(2, "f")}, INDEX.parent / "model.safetensors")
    with pytest.raises(pyschema.Error, match=r"both model\.safetensors\.index\.json and model\.safetensors"):
        values("my model")
    assert values(INDEX)["a"] == [1, 1]
    INDEX.write_text(json.dumps({"weight_map": {"a": "model.safetensors"}}))
    assert values("my model") == {"a": [0, 0]}


@pytest.mark.parametrize(
    ("numbers", "total", "missing"),
    [
        ("012", 3, None),
        ("012", 2, None),
        ("013", 3, 2),
        ("01", 3, 2),
        ("12", 3, 3),
        ("23", 3, 1),
        ("124", 3, 3),
    ],
)
def test_numbered_shards(numbers, total, missing):
    for number in numbers:
        save_file({number: np.ones(1)}, f"model-0000{number}-of-0000{total}.safetensors")
    if missing is None:
        assert list(values(".")) == list(numbers)
    else:
        with pytest.raises(pyschema.Error, match=f"lacks number {missing} "):
            values(".")


@pytest.mark.parametrize(
    "header",
    [
        b'{"a":["F32",[1],[0,4]]}',
        b'{"a":{"dtype":{"F32":null},"shape":[1],"data_offsets":[0,4]}}',
        b' \n{"__metadata__":null,"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4],"more":1}}',
    ],
)
def test_unusual_headers_that_the_library_accepts(header):
    Path("w.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + np.float32(7).tobytes())
    assert values("w.safetensors") == {"a": load_file("w.safetensors")["a"].tolist()}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_index_saved_on_windows(encoding):
    INDEX.write_text(INDEX.read_text(), encoding, newline="\r\n")
    assert list(values(INDEX)) == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not the JSON of an index"),
        ('{"hidden_size": 8}', 'no "weight_map"'),
        ('{"weight_map": {"a": "../other.safetensors"}}', "not a file in the index's folder"),
        ('{"weight_map": {"a": 3}}', "not a file in the index's folder"),
        (f'{{"weight_map": {{"b": "{FIRST}"}}}}', "puts the key 'b' in .*, which does not have it"),
        (f'{{"weight_map": {{"a": "{FIRST}", "a": "{SECOND}"}}}}', "given twice"),
    ],
)
def test_a_bad_index(text, message):
    INDEX.write_text(text)
    with pytest.raises(pyschema.Error, match=message):
        values(INDEX)


def test_two_values_for_one_key_are_refused():
    with pytest.raises(pyschema.Error, match="different values for the key 'a'"):
        values([INDEX, {"a": np.zeros(2, "f")}])


def test_convert_joins_shards_but_replaces_none():
    assert convert("my model", "w.ptd") == 2
    assert list(open_data("w.ptd")) == ["a", "b"]
    with pytest.raises(pyschema.Error, match="one part of the checkpoint"):
        convert(INDEX, INDEX.parent / SECOND)


def test_a_key_with_nul_is_refused():
    with pytest.raises(pyschema.EncodeError, match="NUL"):
        save_data("w.ptd", {"a\0b": b""})


@pytest.mark.witness
def test_torch_tensors():
    torch = need_module("torch")
    matrix = torch.arange(6.0).reshape(2, 3)
    tensors = {
        "parameter": torch.nn.Parameter(matrix),
        "bfloat16": torch.nn.Parameter(matrix.bfloat16().t()),
        "float8_e4m3fn": matrix.to(torch.float8_e4m3fn),
        "scalar": torch.tensor(2, dtype=torch.bfloat16),
    }
    save_data("w.ptd", tensors)
    data = open_data("w.ptd")
    assert [array.dtype.name for array in data.values()] == ["float32", *list(tensors)[1:3], "bfloat16"]
    assert [array.astype("f").tolist() for array in data.values()] == [
        tensor.float().tolist() for tensor in tensors.values()
    ]
    torch.save(tensors, "w.pt")
    with pytest.raises(pyschema.Error, match=r"a pickle from torch\.save"):
        read_checkpoint("w.pt")
    with pytest.raises(pyschema.EncodeError, match="meta"):
        save_data("w.ptd", {"w": matrix.to("meta")})
