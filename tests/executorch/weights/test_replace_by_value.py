"""`replace` with the old weights: into unnamed constants and delegates, and never by a guess."""

import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file

import pyschema
from pyschema import bundled_program_schema as bundled
from pyschema.executorch import ProgramBuilder, open_data, open_program, replace_weights, save_data, split
from tests.support import run_cli
from tests.support.layers import key_of, program, random, raw, refused, weights
from tests.support.weights import SAMPLES

TIED = SAMPLES / "tied_xnnpack.pte"
TIED_OLD, TIED_NEW = SAMPLES / "tied_old.safetensors", SAMPLES / "tied_new.safetensors"
ZEROS = np.zeros(4, "f")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "name",
    ["mlp", "xnnpack_named", "xnnpack_inline", "v0_2_xnnpack_inline", "vulkan", "v0_2_mlp_constant_buffer"],
)
def test_every_weight_of_an_exported_program(name):
    source = SAMPLES / f"{name}.pte"
    pte = open_program(source)
    arrays = list(pte.constants().values())
    for _, delegate in pte.delegates():
        arrays += (
            each.layout.array(pte.delegate_bytes(each.data))
            for each in pte.describe_delegate(delegate).weights
        )
    old = dict(zip(["a.weight", "a.bias", "b.weight", "b.bias"], arrays, strict=False))
    new = {key: array + 1 for key, array in old.items()}
    result = replace_weights(source, new, "out.pte", names=old)
    assert (sorted(result.replaced), result.unchanged) == (sorted(new), [])
    assert weights() == raw(*new.values())
    assert list(open_program("out.pte").own_data) == list(open_program("out.pte").delegate_keys())
    assert len(open_program("out.pte").program.backend_delegate_data) == len(
        pte.program.backend_delegate_data
    )


def test_both_copies_of_a_tied_weight_change():
    replace_weights(TIED, TIED_NEW, "out.pte", names=TIED_OLD)
    assert weights() == raw(load_file(TIED_NEW)["tok.weight"]) * 2


def test_a_tied_copy_that_would_go_stale_stops_the_job():
    split(TIED, "t.pte", "t.ptd", names=TIED_OLD)
    refused("nothing accounts for these.*\n *key 8c29", "t.ptd", TIED_NEW)
    refused("run replace on the program, with --data", "t.ptd", TIED_NEW, names=TIED_OLD)
    assert replace_weights("t.ptd", TIED_NEW, "out.ptd", keep_copies=True).replaced == ["tok.weight"]

    table = random(4, 4)
    source = program([table], named={"tok.weight": table})
    refused(r"delegate 0: weight 0 \(float32\[4, 4\], filter of operator 0", source, {"tok.weight": -table})
    old = {"tok.weight": table, "head.weight": table}
    refused("one of 'tok.weight', 'head.weight'", source, {"tok.weight": -table}, names=old)
    refused("must all get one new value", source, {"tok.weight": -table, "head.weight": 2 * table}, names=old)
    replace_weights(source, dict.fromkeys(old, -table), "out.pte", names=old)
    assert weights() == raw(-table, -table)


def test_equal_layers_that_shared_a_payload_are_told_apart_by_nothing():
    old = {"a.weight": random(4, 2), "b.weight": random(4, 2)}
    source = program([old["a.weight"]], [old["b.weight"]])
    refused("must all get one new value", source, old | {"a.weight": -old["a.weight"]}, names=old)
    replace_weights(source, {key: -array for key, array in old.items()}, "out.pte", names=old)
    assert len({each.processed.index for _, each in open_program("out.pte").delegates()}) == 1


@pytest.mark.parametrize("value", [np.ones(4, "f"), np.array(0.5, "f"), np.eye(2, dtype="f")[:1]])
def test_a_literal_is_not_taken_for_an_equal_parameter(value):
    old = {"scale": value, "w": random(3, 4)}
    source = program([value], [old["w"]], constants=[value])
    refused("does not tell it from other tensors", source, {"scale": value + 1}, names=old)
    result = split(source, "lean.pte", "w.ptd", names=old)
    assert (result.recovered, result.ambiguous) == (0, 1)


def test_a_trained_scalar_is_found():
    gate, trained = np.array(0.7312498, "f"), np.array(1.4624996, "f")
    replace_weights(program(constants=[gate]), {"g": trained}, "out.pte", names={"g": gate})
    assert weights() == raw(trained)


def test_transposed_reshaped_and_converted_copies_follow():
    old, new = random(3, 4).astype(ml_dtypes.bfloat16), random(3, 4, seed=1).astype(ml_dtypes.bfloat16)

    def forms(array):
        wide = array.astype("f")
        return [np.ascontiguousarray(wide.T), wide.reshape(2, 6), array]

    replace_weights(program(constants=forms(old)), {"w": new}, "out.pte", names={"w": old})
    assert weights() == raw(*forms(new))


def test_a_symmetric_matrix_has_no_certain_order():
    old = random(4, 4) + random(4, 4).T
    refused("in more than one way", program([old]), {"w": random(4, 4)}, names={"w": old})


def test_a_program_with_data_files():
    old = {"tok.weight": random(5, 4), "lora.weight": random(2, 4), "base.weight": random(3, 4)}
    source = program([old["lora.weight"]], [old["base.weight"]], constants=[old["tok.weight"]])
    result = split(source, "lean.pte", "base.ptd", names=old, send={"lora.*": "lora.ptd"})
    assert result.files == {"base.ptd": 2, "lora.ptd": 1}
    new, data = {key: -array for key, array in old.items()}, ["base.ptd", "lora.ptd"]
    refused("is external to lean.pte; .* --data", "lean.pte", new, names=old)
    refused("is external to lean.pte; it is not in lora.ptd", "lean.pte", new, names=old, data="lora.ptd")
    refused("base.ptd and lora.ptd get new weights too", "lean.pte", new, names=old, data=data)
    refused("one --data-output for each", "lean.pte", new, names=old, data=data, data_output="x.ptd")
    refused("also another input", "lean.pte", new, names=old, data=data, data_output=data[::-1])
    replace_weights("lean.pte", new, "lean.pte", names=old, data=data, data_output=data)
    assert weights("lean.pte", data) == raw(*new.values())
    assert list(open_data("lora.ptd")) == [key_of(new["lora.weight"])]


def test_a_data_file_that_does_not_change_needs_no_output():
    old = {"tok.weight": random(5, 4), "lora.weight": random(2, 4), "base.weight": random(3, 4)}
    source = program([old["lora.weight"]], [old["base.weight"]], constants=[old["tok.weight"]])
    split(source, "lean.pte", "base.ptd", names=old, send={"lora.*": "lora.ptd"})
    new, options = (
        old | {"lora.weight": -old["lora.weight"]},
        {"names": old, "data": ["base.ptd", "lora.ptd"]},
    )
    refused("also another input", "lean.pte", new, data_output="base.ptd", **options)
    inode = Path("base.ptd").stat().st_ino
    for outputs in (["new.ptd"], ["base.ptd", "new.ptd"]):
        result = replace_weights("lean.pte", new, "out.pte", data_output=outputs, **options)
        assert (result.written, result.replaced) == (["out.pte", "new.ptd"], ["lora.weight"])
        assert weights("out.pte", ["base.ptd", "new.ptd"]) == raw(*new.values())
        assert Path("base.ptd").stat().st_ino == inode
    replace_weights("lean.pte", new, "out.pte", data_output=["copy.ptd", "new.ptd"], **options)
    assert weights("out.pte", ["copy.ptd", "new.ptd"]) == raw(*new.values())


def test_keys_with_another_prefix_are_shown_beside_those_of_the_old_weights():
    old = {"w": random(3, 4)}
    message = r"\('_orig_mod.w'\); it has 'w'"
    refused(message, program([old["w"]]), {"_orig_mod.w": -old["w"]}, names=old)


CUTS = {
    "first rows": lambda array: array[:3],
    "later rows": lambda array: array[2:7],
    "one row": lambda array: array[4],
    "columns": lambda array: array[:, 1:4],
    "transposed": lambda array: array[2:6].T,
    "reshaped": lambda array: array[:4].reshape(4, 2, 3),
    "broadcast": lambda array: np.broadcast_to(array[:2], (3, 2, 6)),
    "narrowed": lambda array: array[:3].astype("e"),
}


@pytest.mark.parametrize("name", CUTS)
def test_a_folded_slice_follows_its_weight(name):
    old, new = random(8, 6), random(8, 6, seed=1)
    before, after = (np.ascontiguousarray(CUTS[name](each)) for each in (old, new))
    replace_weights(program([old], constants=[before]), {"pos": new}, "out.pte", names={"pos": old})
    assert weights() == raw(after, new)
    replace_weights(program(constants=[before]), {"pos": new}, "out.pte", names={"pos": old})
    assert weights() == raw(after)
    refused("nothing accounts for", program(constants=[before], named={"pos": old}), {"pos": new})


def test_constants_that_split_could_not_name_are_found_in_the_data_file():
    split(SAMPLES / "mlp.pte", "lean.pte", "w.ptd")
    new = SAMPLES / "mlp_retrained_external.ptd"
    replace_weights("w.ptd", new, "w.ptd", names=SAMPLES / "mlp_external.ptd")
    assert weights("lean.pte", "w.ptd") == raw(*open_data(new).values())


def test_test_cases_are_not_left_expecting_the_old_weights():
    suite = bundled.BundledMethodTestSuite("forward", [bundled.BundledMethodTestCase()])
    Path("m.bpte").write_bytes(bundled.BundledProgram(2, [suite], TIED.read_bytes()).to_bytes())
    refused("expect the outputs of the old weights", "m.bpte", TIED_NEW, names=TIED_OLD)
    replace_weights("m.bpte", TIED_NEW, "out.pte", names=TIED_OLD)
    assert open_program("out.pte").bundle is None


def test_no_checkpoint_is_overwritten():
    Path("old").mkdir()
    path = shutil.copy(SAMPLES / "mlp_external.ptd", "old")
    with pytest.raises(pyschema.Error, match="also a file of old weights"):
        replace_weights(SAMPLES / "mlp.pte", SAMPLES / "mlp_retrained_external.ptd", path, names="old")


def test_cast():
    stored = {"w": np.zeros((1, 3, 2, 2), "e").transpose(0, 3, 1, 2), "big": np.zeros(3_000_000, "e")}
    save_data("w.ptd", stored | {"i": np.zeros(1, "i1")})
    new = {"w": random(1, 2, 3, 2), "big": random(3_000_000), "i": np.array([-128])}
    refused(r"--cast converts it", "w.ptd", new)
    replace_weights("w.ptd", new, "out.ptd", cast=True)
    data = open_data("out.ptd")
    assert all(np.array_equal(data[key], array.astype(data[key].dtype)) for key, array in new.items())
    refused("1000000.0 is out of range for float16", "w.ptd", {"w": new["w"] * 0 + 1e6}, cast=True)
    refused("128 is out of range for int8", "w.ptd", {"i": np.array([128])}, cast=True)
    refused("float32 cannot be cast to int8", "w.ptd", {"i": np.ones(1, "f")}, cast=True)


def test_cast_into_a_delegate():
    old, new = random(3, 4), random(3, 4, seed=1).astype(ml_dtypes.bfloat16)
    refused("--cast converts it", program([old]), {"w": new}, names={"w": old})
    replace_weights("m.pte", {"w": new}, "out.pte", names={"w": old}, cast=True)
    assert weights() == raw(new.astype("f"))


def test_scales_keep_their_size():
    data = SAMPLES / "q8_xnnpack.ptd"
    key = next(key for key in open_data(data) if key.startswith("scale_"))
    refused("a delegate's weight of 16 bytes", data, {key: b"1234"})


@pytest.mark.parametrize(
    "made", [np.exp, lambda table: table[[5, 0, 2]], lambda table: (table * 30).astype("i1")]
)
def test_what_is_left_over_stops_the_job_unless_the_user_vouches_for_it(made):
    table = random(8, 8)
    source, new = program([made(table)], named={"tok": table}), {"tok": -table}
    for names in (None, {"tok": table}):
        refused(r"(?s)\[\d, 8\].* filter of operator 0 .*--map.*--keep-copies", source, new, names=names)
        result = replace_weights(source, new, "out.pte", names=names, keep_copies=True)
        assert "delegate 0: weight 0" in result.kept[0]
        assert weights() == raw(-table, made(table))


@pytest.mark.parametrize("operator", ["quantized_decomposed::quantize_per_tensor.out", "aten::relu.out"])
def test_calibrated_scales_are_left_over_although_no_tensor_holds_them(operator):
    builder, old = ProgramBuilder(), {"w": random(4)}
    forward = builder.method("forward")
    forward.output(forward.call(operator, old["w"], 0.0123, out=forward.tensor((4,))))
    builder.save("m.pte")
    np.savez("old.npz", **old)
    np.savez("new.npz", w=-old["w"])
    result = run_cli("replace", "m.pte", "--names", "old.npz", "--with", "new.npz", "-o", "out.pte")
    assert ("scales of its quantised operators" in result.stderr) == ("quantize" in operator)
    assert result.exit_code == (2 if "quantize" in operator else 0)


def test_no_option_passes_over_a_changed_key_that_is_not_stored_as_it_is():
    old = {"conv.weight": random(2, 4), "head.weight": random(3, 4), "bn.num_batches_tracked": np.array(1)}
    source = program([2 * old["conv.weight"]], [old["head.weight"]])
    new, options = {key: array + 1 for key, array in old.items()}, {"names": old, "keep_copies": True}
    refused("'conv.weight' is not stored as --names has it", source, new, ignore_extra=True, **options)
    result = replace_weights(source, new, "out.pte", skip="conv.*", **options)
    assert (result.replaced, result.unverified) == (["head.weight"], ["conv.weight"])
    assert result.ignored == ["bn.num_batches_tracked", "conv.weight"]
    replace_weights(source, new | {"conv.weight": old["conv.weight"]}, "out.pte", **options)
    assert weights() == raw(2 * old["conv.weight"], new["head.weight"])
    refused("no key of .* matches 'typo'", source, new, names=old, skip="typo")


def test_zeros_are_not_taken_for_a_key_that_changes():
    """They may be the tanh of a fresh gate, which an exporter has folded."""
    old = {"w": random(4, 2), "gate": ZEROS}
    source = program([old["w"]], constants=[np.tanh(ZEROS)])
    refused(
        "'gate' has an old value that does not tell", source, {"gate": ZEROS + 1}, names=old, keep_copies=True
    )
    assert replace_weights(source, old | {"w": -old["w"]}, "out.pte", names=old).replaced == ["w"]


def test_a_counter_that_is_stored_but_never_read_follows_its_key():
    builder, old = ProgramBuilder(), {"w": random(4), "bn.num_batches_tracked": np.array(0)}
    forward = builder.method("forward")
    forward.output(old["w"])
    forward.constant(old["bn.num_batches_tracked"])
    builder.save("m.pte")
    new = {key: array + 1 for key, array in old.items()}
    replace_weights("m.pte", new, "out.pte", names=old)
    assert weights() == raw(*new.values())


def test_the_wrong_old_weights_are_refused():
    refused("has none of the tensors of --names", TIED, TIED_OLD, names=TIED_NEW)
    old = {"a": random(3, 4), "b": random(5)}
    wrong = old | {"b": -old["b"]}
    for source in (program(constants=old.values()), program(named=old, path="named.pte")):
        refused(
            r"nothing accounts for these.*\n.*float32\[5\]", source, wrong | {"a": -old["a"]}, names=wrong
        )


def test_of_tied_keys_a_program_may_name_only_one():
    table = random(8, 4)
    source, old = program(named={"head": table}), {"head": table, "tok": table}
    assert replace_weights(source, dict.fromkeys(old, -table), "out.pte", names=old).replaced == list(old)
    refused("must all get one new value", source, {"head": -table, "tok": 2 * table}, names=old)


def test_a_key_that_may_be_an_unnamed_weight_is_not_passed_over():
    old = {"tok.weight": random(5, 4), "fc.weight": random(3, 4)}
    source = program([old["fc.weight"]], named={"tok.weight": old["tok.weight"]})
    split(source, "lean.pte", "w.ptd")
    new = {key: -array for key, array in old.items()}
    for file in (source, "w.ptd"):
        refused("does not name 'fc.weight', but may hold", file, new, ignore_extra=True)
    options = {"names": old, "ignore_extra": True}
    assert replace_weights(source, new | {"aux": random(3, 4)}, "out.pte", **options).ignored == ["aux"]


def test_a_data_file_is_changed_by_its_keys_whatever_lies_beside_it():
    table = random(4, 4)
    program([table], named={"tok": table})
    save_data("w.ptd", {"tok": table, "_tensor_constant0": ZEROS, key_of(ZEROS): bytes(16)})
    np.savez("new.npz", tok=-table)
    result = run_cli("replace", "w.ptd", "--with", "new.npz", "-o", "w.ptd")
    assert result.stderr.splitlines()[-1].startswith("no program was looked at")
    assert open_data("w.ptd")["tok"].tolist() == (-table).tolist()
    save_data("w.ptd", {"tok": table, "_prop_tensor_constant0": table.T[:2]})
    refused("key _prop_tensor_constant0", "w.ptd", "new.npz")


def test_an_unknown_backend_is_left_over_and_loses_no_key():
    old = random(3, 4)
    source, options = program([old], other_backend=b"opaque"), {"names": {"w": old}}
    refused("the payload of SomeBackend", source, {"w": -old}, **options)
    replace_weights(source, {"w": -old}, "out.pte", keep_copies=True, **options)
    assert list(open_program("out.pte").own_data) == [key_of(old), key_of(-old)]
