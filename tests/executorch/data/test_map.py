import gc
import random

import numpy as np
import pytest

import pyschema
from pyschema import flat_tensor_v0_6_schema as old
from pyschema.executorch import FormatError, convert, diff_files, open_data, replace_weights, save_data
from pyschema.flat_tensor_schema import DataSegment, FlatTensor, NamedData, TensorLayout
from pyschema.scalar_type import ScalarType
from tests.support import ROOT
from tests.support.weights import SAMPLES, write_ptd

MIXED = SAMPLES / "tensors_and_blobs.ptd"
OLD_MIXED = SAMPLES / "v0_6_dev_tensors_and_blobs.ptd"


def test_tensors_are_arrays_and_blobs_are_memoryviews():
    with open_data(MIXED) as data:
        assert data["layer.weight"].shape == (3, 4)
        assert data["layer.weight.flat"].tolist() == data["layer.weight"].ravel().tolist()
        assert (data["scalar"].shape, data["empty_tensor"].shape) == ((), (0, 3))
        assert data["bf16"].dtype.name == "bfloat16"
        assert isinstance(data["tokenizer.json"], memoryview)
        assert data.get_tensor_layout("tokenizer.json") is None
        assert data["conv.nhwc"].transpose(0, 2, 3, 1).tobytes() == data.get_data("conv.nhwc")
        assert data.get_tensor_layout("conv.nhwc") == (ScalarType.FLOAT, (2, 3, 2, 2), (0, 2, 3, 1))


def test_arrays_are_read_only_views_that_outlive_the_map():
    with open_data(MIXED) as data:
        array, blob = data["layer.weight"], data["page_blob"]
        assert np.shares_memory(array, data["layer.weight.alias"])
        wanted = array.tolist(), bytes(blob)
    with pytest.raises(pyschema.Error, match="closed"):
        data["layer.weight"]
    del data
    gc.collect()
    assert (array.tolist(), bytes(blob)) == wanted
    assert not array.flags.writeable


def test_every_call_covers_both_lists_of_the_old_layout():
    with open_data(OLD_MIXED) as data:
        keys = [data.get_key(index) for index in range(data.get_num_keys())]
        assert keys == list(data) == ["w", "w_alias", "b", "ids", "blob", "blob_alias", "aligned"]
        assert [len(data.get_data(key)) for key in keys] == [48, 48, 12, 40, 12, 12, 40]
        for key in keys:
            data.load_data_into(key, buffer := bytearray(data[key].nbytes))
            assert buffer == data.get_data(key)


def test_missing_keys_and_numbers_are_errors_of_both_kinds():
    data = open_data(MIXED)
    assert "nothing" not in data
    assert data.get("nothing") is None
    for call in (data.__getitem__, data.get_data, data.get_tensor_layout):
        with pytest.raises(KeyError, match="no data has the key 'nothing'") as caught:
            call("nothing")
        assert isinstance(caught.value, pyschema.Error)
    for index in (-1, len(data)):
        with pytest.raises(IndexError):
            data.get_key(index)


def test_loading_into_an_array_gives_it_the_values():
    data = open_data(MIXED)
    data.load_data_into("conv.nhwc", target := np.empty((2, 3, 2, 2), np.float32))
    assert target.tolist() == data["conv.nhwc"].tolist()
    data.load_data_into("empty_blob", bytearray())


@pytest.mark.parametrize("buffer", [bytearray(47), bytearray(49), bytes(48), np.empty(24, "f4")[::2]])
def test_loading_into_an_unfit_buffer_is_refused(buffer):
    with pytest.raises(pyschema.Error, match=r"layer\.weight"):
        open_data(MIXED).load_data_into("layer.weight", buffer)


def test_files_merge_in_order_unless_keys_clash(tmp_path):
    empty = tmp_path / "empty.ptd"
    save_data(empty, {})
    data = open_data(empty, OLD_MIXED, empty, MIXED)
    assert list(data) == [*open_data(OLD_MIXED), *open_data(MIXED)]
    assert data["layer.weight"].tolist() == data["w"].tolist()
    with pytest.raises(pyschema.Error, match=r"retrained.*the key 'fc1.weight' is in .*mlp_external.ptd too"):
        open_data(SAMPLES / "mlp_external.ptd", SAMPLES / "mlp_retrained_external.ptd")


def one(key="w", segment=0, sizes=(2, 2), order=(0, 1), span=(0, 16), **fields):
    layout = TensorLayout(ScalarType.FLOAT, sizes if isinstance(sizes, list) else list(sizes), list(order))
    return FlatTensor(segments=[DataSegment(*span)], named_data=[NamedData(key, segment, layout)], **fields)


def old_one(offset):
    tensor = old.TensorMetadata("w", ScalarType.FLOAT, [2], [0], 0, offset)
    return old.FlatTensor(0, 16, [tensor], [old.DataSegment(0, 16)])


@pytest.mark.parametrize(
    ("root", "message"),
    [
        (one(version=1), "version: 1 is newer"),
        (one(span=(8, 16)), r"segments\[0\]: .*past the end"),
        (one(span=(2**64 - 8, 16)), r"segments\[0\]: .*past the end"),
        (one(segment=1), r"named_data\[0\].segment_index"),
        (one(key=None), r"named_data\[0\].key"),
        (one(sizes=(2, 3)), r"'w' is float32\[2, 3\], which takes 24 bytes"),
        (one(sizes=(-2, -2)), "negative"),
        (one(sizes=(0, *[2**31 - 1] * 3), order=range(4)), "too large"),
        (one(sizes=[1] * 17, order=range(17)), "dimensions"),
        (one(sizes=pyschema.absent(), order=()), "tensor_layout.sizes: is absent"),
        (one(order=(0, 0)), "dim_order"),
        (one(order=(0,)), "dim_order"),
        (
            FlatTensor(segments=[DataSegment(0, 16)], named_data=[NamedData("k"), NamedData("k")]),
            "'k' is twice",
        ),
        (FlatTensor(named_data=pyschema.absent()), "named_data: is absent"),
        (old_one(12), "takes 8 bytes"),
        (old_one(2**63), "offset"),
    ],
)
def test_an_inconsistent_file_is_refused_on_opening(root, message, tmp_path):
    with pytest.raises(FormatError, match=f"bad.ptd: .*{message}"):
        open_data(write_ptd(tmp_path / "bad.ptd", root, bytes(16)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "an empty file"),
        ((SAMPLES / "mlp.pte").read_bytes(), r"found a program \(.pte\)"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\0\0\0\0FT02" + bytes(64), "FT02"),
        (MIXED.read_bytes()[:-1], "truncated"),
    ],
    ids=range(5),
)
def test_another_kind_of_file_is_named(content, message, tmp_path):
    (tmp_path / "x.ptd").write_bytes(content)
    with pytest.raises(FormatError, match=message):
        open_data(tmp_path / "x.ptd")


def test_a_tensor_of_an_unknown_type_still_has_its_bytes(tmp_path):
    root = one()
    root.named_data[0].tensor_layout.scalar_type = 99
    data = open_data(write_ptd(tmp_path / "x.ptd", root, bytes(16)))
    assert len(data.get_data("w")) == 16
    with pytest.raises(FormatError, match="w: unknown scalar type 99"):
        data["w"]


def test_a_file_from_a_later_schema_is_read_but_not_rewritten(tmp_path):
    """Its fourth field lies where the 0.6 layout has its segments."""
    text = (ROOT / "schema" / "flat_tensor.fbs").read_text(encoding="utf-8")
    field = "named_data: [NamedData];"
    (tmp_path / "later.fbs").write_text(
        text.replace(field, f"{field} extra: [DataSegment];"), encoding="utf-8"
    )
    later = pyschema.load(tmp_path / "later.fbs", include=[ROOT / "schema"]).root
    root = later.from_dict(one().to_dict() | {"extra": [{"offset": 1, "size": 2}]})
    path = write_ptd(tmp_path / "later.ptd", root, bytes(16))
    assert open_data(path)["w"].shape == (2, 2)
    with pytest.raises(pyschema.Error, match="newer schema"):
        convert(path, tmp_path / "out.ptd")
    with pytest.raises(pyschema.Error, match="newer schema"):
        replace_weights(path, {"w": np.ones((2, 2), "f4")}, tmp_path / "out.ptd")
    plain = write_ptd(tmp_path / "plain.ptd", one(), bytes(16))
    assert (diff_files(path, path).exit_status, diff_files(path, plain).exit_status) == (0, 2)
    assert diff_files(path, plain, ignore=["unknown-fields"]).exit_status == 0


@pytest.mark.parametrize("path", [MIXED, OLD_MIXED], ids=lambda path: path.name)
def test_changed_bytes_give_a_result_or_our_error(path, tmp_path):
    whole, chance, outcomes = path.read_bytes(), random.Random(0), set()
    for number in range(400):
        changed = bytearray(whole)
        changed[chance.randrange(open_data(path).files[0].base)] = chance.choice(
            [0, 255, chance.randrange(256)]
        )
        (damaged := tmp_path / f"{number}.ptd").write_bytes(changed)
        try:
            with open_data(damaged) as data:
                outcomes.add(sum(len(value.tobytes()) for value in data.values()) > 0)
        except pyschema.Error:
            outcomes.add("refused")
    assert outcomes >= {True, "refused"}
