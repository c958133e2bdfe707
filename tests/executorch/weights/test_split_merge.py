import errno
import os
import shutil

import numpy as np
import pytest

import pyschema
from pyschema.executorch import (
    ProgramBuilder,
    merge,
    open_data,
    open_program,
    replace_weights,
    save_data,
    split,
    upgrade,
)
from pyschema.executorch.format.writing import save_images
from pyschema.executorch.program.tensors import external_names
from pyschema.executorch.weights.embedding import constant_alignment, embedded_tensors
from tests.support.weights import SAMPLES, contents, stored

MLP, WEIGHTS = SAMPLES / "mlp.pte", SAMPLES / "mlp_external.ptd"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def program_of(*arrays, path="in.pte"):
    builder = ProgramBuilder()
    builder.method().output(*arrays)
    builder.save(path)
    return path


@pytest.mark.parametrize(
    "name", ["mlp", "multi_method", "mutable_state", "conv_channels_last", "xnnpack_named", "xnnpack_inline"]
)
def test_split_and_merge_keep_every_byte(name):
    split(source := SAMPLES / f"{name}.pte", "lean.pte", "w.ptd")
    with open_program("lean.pte") as pte:
        assert (pte.program.constant_segment.offsets, len(pte.own_data)) == ([0], 0)
    assert stored("lean.pte", ["w.ptd"]) == stored(source)
    merge("lean.pte", ["w.ptd"], "whole.pte")
    assert stored("whole.pte") == stored(source)


def test_made_up_names_do_not_depend_on_the_values():
    split(program_of(np.zeros(2), np.zeros(2), np.ones(3)), "a.pte", "a.ptd")
    split(program_of(np.ones(2), np.arange(2.0), np.zeros(3)), "b.pte", "b.ptd")
    assert list(open_data("a.ptd")) == ["forward.value_0", "forward.value_1", "forward.value_2"]
    assert open_program("a.pte").program == open_program("b.pte").program


def test_a_constant_that_methods_share_gets_one_key():
    assert split(SAMPLES / "multi_method.pte", "lean.pte", "w.ptd").tensors == 5


def test_names_are_recovered_by_content_and_survive_a_merge():
    np.savez("checkpoint.npz", notes=np.array(["text"]), **open_data(WEIGHTS))
    assert split(MLP, "lean.pte", "w.ptd", names="checkpoint.npz").recovered == 4
    assert contents("w.ptd") == contents(WEIGHTS)
    merge("lean.pte", ["w.ptd"], "whole.pte")
    split("whole.pte", "lean.pte", "again.ptd")
    assert contents("again.ptd") == contents(WEIGHTS)


def test_a_channels_last_constant_is_found_in_a_row_major_checkpoint():
    arrays = open_program(SAMPLES / "conv_channels_last.pte").constants().values()
    np.savez("checkpoint.npz", *map(np.ascontiguousarray, arrays))
    assert (
        split(SAMPLES / "conv_channels_last.pte", "lean.pte", "w.ptd", names="checkpoint.npz").recovered == 2
    )


def test_equal_constants_are_not_named_by_guessing():
    zeros, ramp = np.zeros(2), np.arange(2.0)
    np.savez("checkpoint.npz", bias1=zeros, bias2=zeros, tied1=ramp, tied2=ramp)
    result = split(program_of(zeros, zeros, ramp), "lean.pte", "w.ptd", names="checkpoint.npz")
    assert (result.recovered, result.ambiguous) == (1, 2)
    assert list(open_data("w.ptd")) == ["forward.value_0", "forward.value_1", "tied1"]


def test_one_fresh_constant_is_not_named_after_one_of_several_layers():
    np.savez("checkpoint.npz", folded_bias=np.zeros(2), norm_bias=np.zeros(2))
    result = split(program_of(np.zeros(2)), "lean.pte", "w.ptd", names="checkpoint.npz")
    assert (result.recovered, result.ambiguous) == (0, 1)


def test_a_reshaped_view_follows_its_parameter():
    scale, fresh = np.arange(4.0), np.zeros(6)
    np.savez("checkpoint.npz", scale=scale, bias=fresh)
    source = program_of(scale, scale.reshape(1, 4), fresh, fresh.reshape(1, 6))
    split(source, "lean.pte", "w.ptd", names="checkpoint.npz")
    assert list(open_data("w.ptd")) == ["scale", "scale@view1", "forward.value_2", "forward.value_3"]
    assert replace_weights("w.ptd", {"scale": -scale}, "w.ptd") == (["scale"], [], [])
    assert open_data("w.ptd")["scale@view1"].tolist() == [[0, -1, -2, -3]]


def test_the_wrong_checkpoint_is_refused():
    with pytest.raises(pyschema.Error, match="no constant"):
        split(MLP, "lean.pte", "w.ptd", names=SAMPLES / "mlp_retrained_external.ptd")


@pytest.mark.parametrize("name", ["mlp.pte", "xnnpack_named.pte"])
def test_splitting_twice_in_place_keeps_the_weights(name):
    shutil.copy(SAMPLES / name, "m.pte")
    for _ in range(2):
        assert split("m.pte", "m.pte", "m.ptd").elsewhere == []
        assert stored("m.pte", ["m.ptd"]) == stored(SAMPLES / name)


def test_splitting_twice_keeps_the_blobs_of_an_unknown_backend():
    builder = ProgramBuilder()
    builder.named_data["weights"] = b"packed"
    builder.method().delegate("SomeBackend", b"opaque")
    builder.save("m.pte")
    for _ in range(2):
        split("m.pte", "m.pte", "m.ptd")
        assert dict(open_data("m.ptd")) == {"weights": b"packed"}


def test_a_data_file_that_the_program_does_not_use_is_replaced():
    save_data("w.ptd", {"stale": b"1", "forward.value_0": np.ones(1)})
    split(MLP, "lean.pte", "w.ptd")
    assert list(open_data("w.ptd")) == external_names(open_program("lean.pte").program)


def test_keys_that_stay_in_other_files_are_reported():
    result = split(SAMPLES / "xnnpack_mixed_external.pte", "lean.pte", "w.ptd")
    assert sorted(result.elsewhere) == sorted(open_data(SAMPLES / "xnnpack_mixed_external.ptd"))


@pytest.mark.parametrize(
    ("output", "data"), [("x", "./x"), ("x", "m.pte"), ("x", "link"), ("names.ptd", "x")]
)
def test_an_output_may_not_destroy_another_file_of_the_job(output, data):
    shutil.copy(MLP, "m.pte")
    shutil.copy(WEIGHTS, "names.ptd")
    os.link("m.pte", "link")
    with pytest.raises(pyschema.Error, match="this output is also"):
        split("m.pte", output, data, names="names.ptd")
    assert sorted(os.listdir()) == ["link", "m.pte", "names.ptd"]


def test_a_failure_in_the_second_output_leaves_the_first_as_it_was(tmp_path):
    def fill_up(done, total):
        if done == total:
            raise OSError(errno.ENOSPC, "No space left on device")

    before = (tmp_path / program_of(np.arange(100_000.0))).read_bytes()
    with pytest.raises(FileNotFoundError):
        split("in.pte", "in.pte", "missing/w.ptd")
    with pytest.raises(OSError, match=r"No space.*w\.ptd"):
        split("in.pte", "in.pte", "w.ptd", progress=fill_up)
    assert (os.listdir(), (tmp_path / "in.pte").read_bytes()) == (["in.pte"], before)


@pytest.mark.parametrize("name", ["tied_external", "trainable_external", "xnnpack_mixed_external"])
def test_merge_embeds_constants_state_and_blobs(name):
    source, data = SAMPLES / f"{name}.pte", [SAMPLES / f"{name}.ptd"]
    merge(source, data, "whole.pte")
    assert stored("whole.pte") == stored(source, data)
    assert external_names(open_program("whole.pte").program) == []


def test_merge_restores_keys_that_release_0_6_left_out():
    program, data = SAMPLES / "v0_6_tied_external.pte", SAMPLES / "v0_6_tied_external.ptd"
    assert "b.weight" not in open_data(data)
    merge(program, data, "whole.pte")
    assert stored("whole.pte") == stored(SAMPLES / "tied_external.pte", [SAMPLES / "tied_external.ptd"])


def test_merge_drops_no_key():
    save_data("more.ptd", {"vocab": b"abc", "spare": np.ones(2, "u1")})
    merge(SAMPLES / "mlp_external.pte", [WEIGHTS, "more.ptd"], "whole.pte")
    assert dict(open_program("whole.pte").named_data) == {"vocab": b"abc", "spare": b"\1\1"}


def test_merge_refuses_to_write_a_program_that_lacks_data():
    data = open_data(SAMPLES / "xnnpack_mixed_external.ptd")
    save_data("tensor.ptd", {"emb.weight": data["emb.weight"]})
    with pytest.raises(pyschema.Error, match=r"needs the key '[0-9a-f]{64}'"):
        merge(SAMPLES / "xnnpack_mixed_external.pte", ["tensor.ptd"], "whole.pte")
    with pytest.raises(pyschema.Error, match=r"needs the key 'fc1\.weight' and 3 more"):
        merge(SAMPLES / "mlp_external.pte", ["tensor.ptd"], "whole.pte")
    with pytest.raises(pyschema.Error, match="also a data file"):
        merge(MLP, ["tensor.ptd"], "tensor.ptd")


def test_merge_refuses_two_values_for_one_key():
    key = open_program(SAMPLES / "xnnpack_named.pte").own_data.get_key(0)
    save_data("w.ptd", {key: b"other"})
    with pytest.raises(pyschema.Error, match="different data"):
        merge(SAMPLES / "xnnpack_named.pte", ["w.ptd"], "whole.pte")


def test_merge_looks_for_scales_and_for_vulkans_keys():
    with pytest.raises(pyschema.Error, match="needs the key 'scale_"):
        merge(SAMPLES / "q8_xnnpack.pte", SAMPLES / "q8_xnnpack_other_scales.ptd", "whole.pte")
    split(SAMPLES / "vulkan.pte", "lean.pte", "w.ptd")
    with pytest.raises(pyschema.Error, match="needs the key '9c5d"):
        merge("lean.pte", WEIGHTS, "whole.pte")
    save_data("short.ptd", dict.fromkeys(open_data("w.ptd"), b"1"))
    with pytest.raises(pyschema.Error, match="needs 64 bytes under the key"):
        merge("lean.pte", "short.ptd", "whole.pte")


def test_split_loses_no_key_that_an_unknown_backend_may_need():
    builder = ProgramBuilder()
    forward = builder.method()
    forward.delegate("SomeBackend", b"opaque")
    forward.output(np.ones(2))
    builder.save("m.pte")
    save_data("m.ptd", {"fc.weight": np.ones(3), "forward.value_0": np.zeros(2)})
    before = contents("m.ptd")
    split("m.pte", "lean.pte", "m.ptd")
    assert contents("m.ptd").items() > before.items()
    assert open_program("lean.pte", "m.ptd").value(0).tolist() == [1, 1]


def aligned_program(segments, constants):
    with open_program(program_of(*(np.full(3, float(number)) for number in range(40)))) as pte:
        draft = pte.draft()
        draft.alignment = segments
        with draft.rearranging():
            draft.embed([item._replace(alignment=constants) for item in embedded_tensors(pte)])
        save_images([("in.pte", draft.image())])
    return "in.pte"


def test_a_page_aligned_program_does_not_get_a_page_for_each_constant():
    split(aligned_program(16384, 16), "lean.pte", "w.ptd")
    merge("lean.pte", "w.ptd", "whole.pte")
    assert max(map(os.path.getsize, ["w.ptd", "whole.pte"])) < 16384 + 40 * 128
    assert open_program("whole.pte").segment_base % 16384 == 0
    save_data("w.ptd", dict(open_data("w.ptd")), alignment=16384)
    merge("lean.pte", "w.ptd", "whole.pte")
    assert os.path.getsize("whole.pte") < 16384 + 40 * 128


@pytest.mark.parametrize("alignment", [256, 4096])
def test_an_alignment_that_each_constant_had_is_kept(alignment):
    split(aligned_program(4096, alignment), "lean.pte", "w.ptd")
    merge("lean.pte", "w.ptd", "whole.pte")
    assert constant_alignment(open_program("whole.pte")) == alignment


def test_keys_are_sent_to_files_by_pattern():
    send = {"fc2.bias": "b.ptd", "fc2.*": "a.ptd"}
    split(MLP, "lean.pte", "w.ptd", names=WEIGHTS, send=send)
    wanted = [["fc1.weight", "fc1.bias"], ["fc2.weight"], ["fc2.bias"]]
    assert [list(open_data(f"{name}.ptd")) for name in "wab"] == wanted
    split("lean.pte", "lean.pte", "w.ptd", send={"*.bias": "b.ptd"})
    assert list(open_data("b.ptd")) == ["fc2.bias", "fc1.bias"]
    assert stored("lean.pte", ["w.ptd", "a.ptd", "b.ptd"]) == stored(MLP)
    with pytest.raises(pyschema.Error, match=r"no key is left for x.ptd .* only with --map or --names"):
        split(MLP, "lean.pte", "w.ptd", send={"fc2.*": "x.ptd"})
    with pytest.raises(pyschema.Error, match="also another data file"):
        split(MLP, "lean.pte", "w.ptd", names=WEIGHTS, send={"fc2.*": "./w.ptd"})


def test_merge_restores_them_after_an_upgrade_too_but_not_after_new_weights():
    program = SAMPLES / "v0_6_tied_external.pte"
    upgrade(SAMPLES / "v0_6_tied_external.ptd", "w.ptd")
    merge(program, "w.ptd", "whole.pte")
    assert stored("whole.pte") == stored(SAMPLES / "tied_external.pte", [SAMPLES / "tied_external.ptd"])
    replace_weights("w.ptd", {key: array + 1 for key, array in open_data("w.ptd").items()}, "w.ptd")
    with pytest.raises(pyschema.Error, match="needs the key"):
        merge(program, "w.ptd", "whole.pte")


def test_fresh_biases_of_two_methods_share_a_key_only_if_their_weights_do():
    builder = ProgramBuilder()
    for method, start in (("prefill", 0), ("decode", 0), ("encode", 5)):
        builder.method(method).output(np.arange(start, start + 3.0), np.zeros(2))
    builder.save("m.pte")
    split("m.pte", "lean.pte", "w.ptd")
    assert list(open_data("w.ptd")) == [f"{name}.value_{n}" for name in ("prefill", "encode") for n in (0, 1)]


def test_a_damaged_data_file_that_the_program_may_need_is_not_replaced(tmp_path):
    (tmp_path / "w.ptd").write_bytes(WEIGHTS.read_bytes()[:-1])
    with pytest.raises(pyschema.Error, match="truncated"):
        split(SAMPLES / "mlp_external.pte", "lean.pte", "w.ptd")
