import shutil
import tracemalloc

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import pyschema
from pyschema.executorch import (
    ProgramBuilder,
    convert,
    merge,
    open_data,
    open_program,
    replace_weights,
    upgrade,
)
from tests.support.weights import SAMPLES, contents, stored

MIXED = SAMPLES / "tensors_and_blobs.ptd"
RETRAINED = SAMPLES / "mlp_retrained_external.ptd"


def test_replacing_one_of_two_keys_that_share_bytes_leaves_the_other(tmp_path):
    path, new = shutil.copy(MIXED, tmp_path), np.ones((3, 4), ">f4")
    assert replace_weights(path, {"layer.weight": new, "page_blob": b"longer" * 99}, path).replaced == [
        "layer.weight",
        "page_blob",
    ]
    before, after = contents(MIXED), contents(path)
    assert list(after) == list(before)
    assert [key for key in before if before[key] != after[key]] == ["layer.weight", "page_blob"]
    assert open_data(path)["layer.weight"].tolist() == new.tolist()
    assert open_data(path).get_position("page_blob") % 4096 == 0


def test_a_new_tensor_is_stored_in_the_old_ones_order(tmp_path):
    new = np.arange(24, dtype="f4").reshape(2, 3, 2, 2)
    replace_weights(MIXED, {"conv.nhwc": new}, tmp_path / "out.ptd")
    data = open_data(tmp_path / "out.ptd")
    assert (data["conv.nhwc"].tolist(), data.get_tensor_layout("conv.nhwc").dim_order) == (
        new.tolist(),
        (0, 2, 3, 1),
    )


def test_metadata_survives(tmp_path):
    save_file({"w": np.ones(2)}, tmp_path / "a.safetensors", {"format": "pt"})
    convert(tmp_path / "a.safetensors", path := tmp_path / "a.ptd")
    replace_weights(path, {"w": np.zeros(2)}, path)
    convert(path, tmp_path / "b.safetensors")
    assert safe_open(tmp_path / "b.safetensors", "numpy").metadata() == {"format": "pt"}


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"scalar": np.float64(1)}, r"'scalar' is float32\[\], but the new value is float64\[\]"),
        ({"layer.weight": np.ones((4, 3), "f4")}, r"float32\[3, 4\], but .* float32\[4, 3\]"),
        ({"scalar": b"1234"}, "a blob"),
        ({"scalar": np.float32(1), "typo": b""}, "does not have the key 'typo'"),
        ({"typo": b""}, "none of the"),
    ],
)
def test_weights_that_do_not_fit_are_refused(new, message, tmp_path):
    with pytest.raises(pyschema.Error, match=message):
        replace_weights(MIXED, new, tmp_path / "out.ptd")
    assert not list(tmp_path.iterdir())


def test_extra_keys_can_be_passed_over(tmp_path):
    new = {"scalar": np.float32(1), "extra": b""}
    assert replace_weights(MIXED, new, tmp_path / "out.ptd", ignore_extra=True).replaced == ["scalar"]


def test_a_programs_tensors_are_replaced_by_name_or_position(tmp_path):
    wanted, out = stored(SAMPLES / "mlp_external.pte", [RETRAINED]), tmp_path / "out.pte"
    merge(SAMPLES / "mlp_external.pte", [SAMPLES / "mlp_external.ptd"], out)
    replace_weights(out, RETRAINED, out)
    assert stored(out) == wanted
    new = {f"forward.value_{index}": array for index, array in enumerate(open_data(RETRAINED).values())}
    replace_weights(SAMPLES / "mlp.pte", new, out)
    assert stored(out) == wanted
    replace_weights(SAMPLES / "mutable_state.pte", {"steps": np.array([41], np.int64)}, out, keep_copies=True)
    assert open_program(out).mutable_state()[2].tolist() == [41]
    with pytest.raises(pyschema.Error, match="is external"):
        replace_weights(SAMPLES / "mlp_external.pte", RETRAINED, out)


def test_a_programs_tensors_that_share_bytes_are_replaced_apart(tmp_path):
    data, out = open_data(SAMPLES / "tied_external.ptd"), tmp_path / "out.pte"
    positions = list(map(data.get_position, data))
    key = next(key for key in data if positions.count(data.get_position(key)) > 1)
    merge(SAMPLES / "tied_external.pte", [SAMPLES / "tied_external.ptd"], out)
    before = stored(out)
    replace_weights(out, {key: data[key] + 1}, out)
    assert sum(before[place] != content for place, content in stored(out).items()) == 1


def test_every_tensor_of_a_name_is_replaced(tmp_path):
    builder = ProgramBuilder()
    builder.method("infer").constant(np.zeros(2), "w")
    builder.method("train").state(np.zeros(2), "w")
    builder.save(path := tmp_path / "x.pte")
    replace_weights(path, {"w": np.ones(2)}, path)
    assert [open_program(path).value(0, name).tolist() for name in ("infer", "train")] == [[1, 1], [1, 1]]


def test_an_old_programs_constants_are_not_loaded(tmp_path):
    program = open_program(SAMPLES / "v0_2_mlp_constant_buffer.pte").program
    program.constant_buffer[1].storage += bytes(32 << 20)
    (path := tmp_path / "old.pte").write_bytes(program.to_bytes())
    tracemalloc.start()
    upgrade(path, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 << 20
    assert stored(path) == stored(SAMPLES / "mlp.pte")


def test_a_programs_blob_is_replaced(tmp_path):
    before = stored(source := SAMPLES / "xnnpack_named.pte")
    key = open_program(source).own_data.get_key(1)
    with pytest.raises(pyschema.Error, match="a delegate's weight of 32 bytes"):
        replace_weights(source, {key: b"new"}, tmp_path / "out.pte")
    replace_weights(source, {key: b"new!" * 8}, tmp_path / "out.pte")
    assert stored(tmp_path / "out.pte") == before | {key: b"new!" * 8}
    assert len(open_program(tmp_path / "out.pte").program.segments) == len(
        open_program(source).program.segments
    )


def test_upgrade_carries_both_lists_of_an_old_data_file(tmp_path):
    old = SAMPLES / "v0_6_dev_tensors_and_blobs.ptd"
    assert upgrade(old, tmp_path / "new.ptd")
    assert contents(tmp_path / "new.ptd") == contents(old)
    assert not upgrade(tmp_path / "new.ptd", tmp_path / "again.ptd")


@pytest.mark.parametrize("name", ["tensors_and_blobs.ptd", "xnnpack_named.pte"])
def test_a_current_file_passes_through_whole(name, tmp_path):
    assert not upgrade(SAMPLES / name, tmp_path / name)
    assert (tmp_path / name).read_bytes() == (SAMPLES / name).read_bytes()


def test_upgrade_gives_empty_constants_a_segment_with_a_byte(tmp_path):
    assert upgrade(SAMPLES / "only_empty_constant.pte", path := tmp_path / "new.pte")
    assert len(open_program(path).segment(0)) == 1
    assert not upgrade(path, path)
