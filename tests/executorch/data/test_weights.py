import json
import random
import zipfile

import ml_dtypes
import numpy as np
import pytest
from safetensors import deserialize, safe_open
from safetensors.numpy import save_file

import pyschema
from pyschema.executorch import Entry, TensorLayout, convert, open_data, save_data
from pyschema.scalar_type import ScalarType
from tests.support import need_module
from tests.support.weights import SAMPLES, assert_same, contents

ARRAYS = {
    "mask": np.array([True, False, True]),
    "fc/weight ä": np.arange(12, dtype="f4").reshape(3, 4),
    "steps": np.array(7),
    "file": np.zeros((0, 3), "f2"),
}


def test_safetensors_come_back_byte_for_byte_with_their_metadata(tmp_path):
    save_file(ARRAYS | {"bf": np.ones(3, ml_dtypes.bfloat16)}, tmp_path / "a.safetensors", {"format": "pt"})
    convert(tmp_path / "a.safetensors", tmp_path / "b.PTD")
    data = open_data(tmp_path / "b.PTD")
    assert set(data) == {*ARRAYS, "bf"}
    for key, array in ARRAYS.items():
        assert_same(data[key], array)
    convert(tmp_path / "b.PTD", tmp_path / "c.safetensors")
    assert (tmp_path / "c.safetensors").read_bytes() == (tmp_path / "a.safetensors").read_bytes()


def test_numpy_reads_our_npz_and_metadata_survives_it(tmp_path):
    save_file(ARRAYS, tmp_path / "a.safetensors", {"license": "MIT"})
    convert(tmp_path / "a.safetensors", tmp_path / "b.npz")
    with np.load(tmp_path / "b.npz") as found:
        assert set(found) == set(ARRAYS)
        for key, array in ARRAYS.items():
            assert_same(found[key], array)
    convert(tmp_path / "b.npz", tmp_path / "c.safetensors")
    assert safe_open(tmp_path / "c.safetensors", "numpy").metadata() == {"license": "MIT"}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_we_read_numpys_npz(save, tmp_path):
    grid = np.arange(24, dtype=">i4").reshape(2, 3, 4)
    arrays = {
        "big endian": grid,
        "fortran": np.asfortranarray(grid),
        "scalar": np.array(1.5),
        "none": grid[:0],
    }
    save(tmp_path / "a.npz", **arrays)
    convert(tmp_path / "a.npz", tmp_path / "b.ptd")
    data = open_data(tmp_path / "b.ptd")
    for key, array in arrays.items():
        assert_same(data[key], array)
    assert data.get_tensor_layout("fortran").dim_order == (0, 1, 2)


@pytest.mark.parametrize("name", ["b.safetensors", "b.npz"])
def test_channels_last_has_the_right_values_outside_and_its_order_back(name, tmp_path):
    array = np.arange(24, dtype="f4").reshape(1, 2, 3, 4).transpose(0, 3, 1, 2)
    save_data(tmp_path / "a.ptd", {"conv": array})
    convert(tmp_path / "a.ptd", path := tmp_path / name)
    found = np.load(path)["conv"] if name == "b.npz" else safe_open(path, "numpy").get_tensor("conv")
    assert_same(found, array)
    convert(path, tmp_path / "c.ptd")
    assert contents(tmp_path / "c.ptd") == contents(tmp_path / "a.ptd")


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        ({"vocab": b"abc"}, "b.safetensors", "vocab: .*blob"),
        ({"vocab": b"abc"}, "b.npz", "vocab: .*blob"),
        ({"w": np.ones(2, ml_dtypes.bfloat16)}, "b.npz", "w: .*bfloat16"),
        ({"q": Entry(TensorLayout(ScalarType.QINT8, (1,), (0,)), b"1")}, "b.safetensors", "q: .*qint8"),
        ({"__metadata__": np.ones(2)}, "b.safetensors", "keeps this key"),
        ({"a" * 70_000: np.ones(2)}, "b.npz", "cannot hold this key"),
        ({}, "b.bin", "must end in"),
    ],
    ids=range(7),
)
def test_what_the_target_cannot_hold_is_an_error(data, name, message, tmp_path):
    save_data(tmp_path / "a.ptd", data)
    with pytest.raises(pyschema.Error, match=message):
        convert(tmp_path / "a.ptd", tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["a.ptd"]


@pytest.mark.parametrize(("array", "message"), [(np.array([{}]), "pickled"), (np.array(["text"]), "dtype")])
def test_an_npz_with_other_things_than_numbers_is_refused(array, message, tmp_path):
    np.savez(tmp_path / "a.npz", fine=np.ones(2), odd=array)
    with pytest.raises(pyschema.Error, match=f"odd: .*{message}"):
        convert(tmp_path / "a.npz", tmp_path / "b.ptd")


def test_other_files_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", b"")
    with pytest.raises(pyschema.Error, match=r"not an \.npz file"):
        convert(tmp_path / "model.pt", tmp_path / "b.ptd")
    with pytest.raises(pyschema.Error, match="found a program"):
        convert(SAMPLES / "mlp.pte", tmp_path / "b.ptd")


def test_a_key_that_a_safetensors_header_has_twice_is_refused(tmp_path):
    entry = json.dumps({"dtype": "U8", "shape": [1], "data_offsets": [0, 1]})
    header = f'{{"k":{entry},"k":{entry}}}'.encode()
    (tmp_path / "a.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"1")
    with pytest.raises(pyschema.Error, match=r"twice|duplicate"):
        convert(tmp_path / "a.safetensors", tmp_path / "b.ptd")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.safetensors", "stored.npz", "packed.npz"])
def test_damage_gives_a_result_or_our_error(name, tmp_path):
    save_file(ARRAYS, tmp_path / "a.safetensors")
    np.savez(tmp_path / "stored.npz", a=np.arange(3))
    np.savez_compressed(tmp_path / "packed.npz", a=np.arange(3))
    whole, chance, refused = (tmp_path / name).read_bytes(), random.Random(0), 0
    for _ in range(200):
        changed = bytearray(whole)
        changed[chance.randrange(len(whole))] = chance.randrange(256)
        (tmp_path / "x").write_bytes(changed[: chance.choice([None, None, chance.randrange(len(whole))])])
        try:
            convert(tmp_path / "x", tmp_path / "b.ptd")
        except pyschema.Error:
            refused += 1
    assert 50 < refused < 200


@pytest.mark.witness
def test_real_weights_come_back_unchanged(tmp_path):
    source = need_module("huggingface_hub").hf_hub_download("distilbert/distilgpt2", "model.safetensors")
    convert(source, tmp_path / "gpt2.ptd")
    convert(tmp_path / "gpt2.ptd", back := tmp_path / "back.safetensors")
    with open(source, "rb") as original:
        assert dict(deserialize(back.read_bytes())) == dict(deserialize(original.read()))
    assert safe_open(back, "numpy").metadata() == safe_open(source, "numpy").metadata()
