"""`replace` with the old weights: into unnamed constants and delegates, and never by a guess."""

import hashlib
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file

import pyschema
from pyschema import bundled_program_schema as bundled
from pyschema import xnnpack_schema as xnn
from pyschema.executorch import ProgramBuilder, open_data, open_program, replace_weights, save_data, split
from pyschema.executorch.backends.payload import KEYED
from pyschema.schema import TensorDataLocation
from tests.support.payloads import xnn_payload, xnn_tensor
from tests.support.weights import SAMPLES

TIED = SAMPLES / "tied_xnnpack.pte"
TIED_OLD, TIED_NEW = SAMPLES / "tied_old.safetensors", SAMPLES / "tied_new.safetensors"
ZEROS = np.zeros(4, "f")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, "f")


def key_of(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def program(*layers, constants=(), named=None, other_backend=False):
    """Save m.pte, with an XNNPACK delegate for each layer: a filter, and perhaps a bias."""
    builder = ProgramBuilder()
    forward = builder.method("forward")
    for layer in layers:
        values, entries = [], []
        for number, array in enumerate(layer, 1):
            builder.named_data[key_of(array)] = array.tobytes()
            entries.append(xnn.ConstantDataOffset(KEYED, array.nbytes, key_of(array)))
            form = (xnn.XNNDatatype.xnn_datatype_qint8, xnn.PerTensorQuant(1)) if array.dtype == "i1" else ()
            values.append(xnn_tensor(number, array.shape, number, *form))
        forward.delegate("XnnpackBackend", xnn_payload([xnn.XNNFullyConnected(0, 1, 2, 3)], values, entries))
    if other_backend:
        forward.delegate("SomeBackend", b"opaque")
    forward.output(*constants, *(forward.constant(array, name) for name, array in (named or {}).items()))
    builder.save("m.pte")
    return "m.pte"


def weights(path="out.pte", data=()):
    """The bytes of all constants, then of all delegates' weights. Each key is checked to be a hash."""
    pte = open_program(path, data)
    found = [array.tobytes() for array in pte.constants().values()]
    for _, delegate in pte.delegates():
        for weight in pte.describe_delegate(delegate).weights:
            found.append(bytes(pte.delegate_bytes(weight.data)))
            assert weight.data.key in (None, hashlib.sha256(found[-1]).hexdigest())
    return found


def raw(*arrays):
    return [array.tobytes() for array in arrays]


def refused(message, source, new, **options):
    with pytest.raises(pyschema.Error, match=message):
        replace_weights(source, new, "refused", **options)
    assert not Path("refused").exists()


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
    refused(r"'tok.weight' has a copy that would go stale, '8c29", "t.ptd", TIED_NEW)
    refused("run replace on the program, with --data", "t.ptd", TIED_NEW, names=TIED_OLD)
    assert replace_weights("t.ptd", TIED_NEW, "out.ptd", keep_copies=True).replaced == ["tok.weight"]

    table = random(4, 4)
    source = program([table], named={"tok.weight": table})
    refused(r"stale, float32\[4, 4\] in delegate 0 of forward", source, {"tok.weight": -table})
    old = {"tok.weight": table, "head.weight": table}
    refused("tied or equal to 'head.weight'", source, {"tok.weight": -table}, names=old)
    refused("has no certain place", source, {"tok.weight": -table, "head.weight": 2 * table}, names=old)
    replace_weights(source, dict.fromkeys(old, -table), "out.pte", names=old)
    assert weights() == raw(-table, -table)


def test_a_copy_in_a_data_file_that_is_not_given_is_known_by_its_hash():
    table = random(4, 4)
    with open_program(program([table], named={"tok.weight": table})) as pte:
        pte.program.named_data.clear()
        pte.save("m.pte")
    refused("has a copy that would go stale", "m.pte", {"tok.weight": -table})


def test_a_quantized_copy_stops_the_job():
    table = random(8, 8)
    source = program([np.round(table * 30).astype("i1")], named={"tok.weight": table})
    for names in (None, {"tok.weight": table}):
        refused(
            "'tok.weight' seems to be quantized", source, {"tok.weight": random(8, 8, seed=1)}, names=names
        )
    split(source, "lean.pte", "w.ptd")
    refused("seems to be quantized", "w.ptd", {"tok.weight": -table})


def test_a_fused_weight_stops_the_job_only_if_it_changes():
    old = {"conv.weight": random(2, 4), "head.weight": random(3, 4), "bn.num_batches_tracked": np.array(1)}
    source = program([random(2, 4, seed=9)], [old["head.weight"]])
    new = {key: array + 1 for key, array in old.items()}
    refused("'conv.weight' is not stored as it is", source, new, names=old, ignore_extra=True)
    assert replace_weights(source, new, "out.pte", names=old, skip="conv.*").replaced == ["head.weight"]
    replace_weights(source, new | {"conv.weight": old["conv.weight"]}, "out.pte", names=old)
    assert weights() == raw(random(2, 4, seed=9), new["head.weight"])
    refused("no key of .* matches 'typo'", source, new, names=old, skip="typo")


def test_a_key_that_nothing_stored_can_come_from_may_be_passed_over():
    old = {"w": random(3, 4), "aux": random(5)}
    new = {key: -array for key, array in old.items()}
    refused("'aux' is not stored", program([old["w"]]), new, names=old)
    assert replace_weights("m.pte", new, "out.pte", names=old, ignore_extra=True).ignored == ["aux"]


def test_the_wrong_old_weights_are_refused():
    refused("are --names and --with swapped", TIED, TIED_OLD, names=TIED_NEW)
    refused("was not exported with the weights in .*'tok.weight'", TIED, TIED_NEW, names=TIED_NEW)
    refused("has none of the tensors of", TIED, {"w": random(7)}, names={"w": random(7)})


def test_biases_that_shared_a_key_are_told_apart_by_their_layers():
    old = {"b.bias": ZEROS, "a.bias": ZEROS, "c.bias": ZEROS} | {
        f"{n}.weight": random(4, 2, seed=ord(n)) for n in "abc"
    }
    source = program(*([old[f"{name}.weight"], ZEROS] for name in "abc"))
    result = replace_weights(source, {"a.bias": ZEROS + 1, "c.bias": ZEROS + 3}, "out.pte", names=old)
    assert weights()[1::2] == raw(ZEROS + 1, ZEROS, ZEROS + 3)
    assert sorted(result.unchanged) == ["a.weight", "b.bias", "b.weight", "c.weight"]


def test_equal_layers_that_shared_a_payload_are_told_apart_by_nothing():
    old = {"a.weight": random(4, 2), "b.weight": random(4, 2)}
    source = program([old["a.weight"]], [old["b.weight"]])
    refused("has no certain place", source, old | {"a.weight": -old["a.weight"]}, names=old)
    replace_weights(source, {key: -array for key, array in old.items()}, "out.pte", names=old)
    assert len({each.processed.index for _, each in open_program("out.pte").delegates()}) == 1


@pytest.mark.parametrize("value", [np.ones(4, "f"), np.array(0.5, "f"), np.eye(2, dtype="f")[:1]])
def test_a_literal_is_not_taken_for_an_equal_parameter(value):
    old = {"scale": value, "w": random(3, 4)}
    source = program([value], [old["w"]], constants=[value])
    refused("so might a literal", source, {"scale": value + 1}, names=old)
    result = split(source, "lean.pte", "w.ptd", names=old)
    assert (result.recovered, result.ambiguous) == (0, 1)


def test_a_trained_scalar_is_found():
    gate, trained = np.array(0.7312498, "f"), np.array(1.4624996, "f")
    replace_weights(program(constants=[gate, np.array(2, "f")]), {"g": trained}, "out.pte", names={"g": gate})
    assert weights() == raw(trained, np.array(2, "f"))


def test_transposed_reshaped_and_converted_copies_follow():
    old, new = random(3, 4).astype(ml_dtypes.bfloat16), random(3, 4, seed=1).astype(ml_dtypes.bfloat16)

    def forms(array):
        wide = array.astype("f")
        return [np.ascontiguousarray(wide.T), wide.reshape(2, 6), array]

    replace_weights(program(constants=forms(old)), {"w": new}, "out.pte", names={"w": old})
    assert weights() == raw(*forms(new))


def test_a_symmetric_matrix_has_no_certain_order():
    old = random(4, 4) + random(4, 4).T
    refused("the same when transposed", program([old]), {"w": random(4, 4)}, names={"w": old})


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
    message = r"\('_orig_mod.w'\); those of --names are 'w'"
    refused(message, program([old["w"]]), {"_orig_mod.w": -old["w"]}, names=old)


def test_a_key_that_may_be_an_unnamed_weight_is_not_passed_over():
    old = {"tok.weight": random(5, 4), "fc.weight": random(3, 4)}
    source = program([old["fc.weight"]], named={"tok.weight": old["tok.weight"]})
    split(source, "lean.pte", "w.ptd")
    new = {key: -each for key, each in old.items()}
    for file in (source, "w.ptd"):
        for ignore in (False, True):
            refused("'fc.weight', but may hold .* with --names", file, new, ignore_extra=ignore)
        refused("--names lacks", file, new, names={"tok.weight": old["tok.weight"]}, ignore_extra=True)
        assert replace_weights(file, new, "out", skip="fc.*").ignored == ["fc.weight"]
        # One has its value already, and the other fits nowhere.
        harmless = new | {"fc.weight": old["fc.weight"], "aux": random(7)}
        assert replace_weights(file, harmless, "out", ignore_extra=True).ignored == ["fc.weight", "aux"]
    assert replace_weights(source, new | {"aux": random(3, 4)}, "out", names=old, ignore_extra=True).ignored
    source = program(named={"tok.weight": old["tok.weight"]}, other_backend=True)
    refused("a delegate that cannot be read", source, new, ignore_extra=True)


def test_a_later_program_beside_a_data_file_does_not_vouch_for_its_weights():
    old = {"tok.weight": random(5, 4), "fc.weight": random(3, 4)}
    new = {key: -each for key, each in old.items()}
    split(program([old["fc.weight"]], named={"tok.weight": old["tok.weight"]}), "lean.pte", "w.ptd")
    replace_weights("lean.pte", new, "later.pte", names=old, data="w.ptd", data_output="later.ptd")
    refused("'fc.weight', but may hold", "w.ptd", new, ignore_extra=True)
    # A weight that only the program has would stay old too.
    save_data("w.ptd", {"tok.weight": old["tok.weight"]})
    Path("later.pte").unlink()
    refused("'fc.weight', but may hold .* of lean.pte", "w.ptd", new, ignore_extra=True)


def test_a_tied_key_that_the_old_weights_lack_is_passed_over_only_while_it_is_tied():
    table = random(5, 4)
    source, options = program([table], constants=[table]), {"names": {"tok": table}, "ignore_extra": True}
    assert replace_weights(source, {"tok": -table, "head": -table}, "out.pte", **options).ignored == ["head"]
    refused("'head', but may hold", source, {"tok": -table, "head": 2 * table}, **options)
    refused("'head', but may hold", source, {"tok": -table, "head": table}, **options)


CUTS = {
    "first rows": lambda array: array[:3],
    "later rows": lambda array: array[2:7],
    "one row": lambda array: array[4],
    "columns": lambda array: array[:, 1:4],
    "transposed": lambda array: array[2:6].T,
    "reshaped": lambda array: array[:4].reshape(4, 2, 3),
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
    refused("has a copy that would go stale", program(constants=[before], named={"pos": old}), {"pos": new})


def test_a_key_that_may_have_been_cut_is_not_passed_over():
    table, positions = random(4, 4), random(8, 6)
    source = program(constants=[positions[:3]], named={"tok": table})
    refused("'pos', but may hold", source, {"tok": -table, "pos": -positions}, ignore_extra=True)
    assert replace_weights(source, {"tok": -table, "pos": positions}, "out.pte", ignore_extra=True).ignored


def test_a_slice_that_is_not_certain_stops_the_job():
    old, new = random(8, 6), {"pos": random(8, 6, seed=1)}
    refused("'pos' is not stored as it is", program([old[:4]], [old[4:] * 2]), new, names={"pos": old})
    for table in (np.zeros((8, 6), "f"), np.tile(old[:4], (2, 1))):
        source = program(constants=[table[:3]], named={"pos": table})
        refused("'pos' may have been cut", source, new, names={"pos": table})


def adapters(old):
    """Save m.pte, with a delegate in which each layer of `old` at an odd position follows the one before."""
    builder, nodes, values, entries = ProgramBuilder(), [], [], []
    for number, array in enumerate(old.values(), 1):
        builder.named_data[key_of(array)] = array.tobytes()
        entries.append(xnn.ConstantDataOffset(KEYED, array.nbytes, key_of(array)))
        values.append(xnn_tensor(number, array.shape, number))
        nodes.append(xnn.XNNFullyConnected(0 if number % 2 else 99 + number, number, 99, 100 + number))
    builder.method("forward").delegate("XnnpackBackend", xnn_payload(nodes, values, entries))
    builder.save("m.pte")
    return "m.pte"


@pytest.mark.parametrize("halves", [("lora_A.default", "lora_B.default"), ("down", "up"), ("one", "two")])
def test_the_zeros_of_an_adapter_are_known_by_its_first_half(halves):
    old = {}
    for layer in "qv":
        old[f"{layer}.{halves[0]}.weight"] = random(2, 4, seed=ord(layer))
        old[f"{layer}.{halves[1]}.weight"] = np.zeros((4, 2), "f")
    new = {key: random(*each.shape, seed=seed) for seed, (key, each) in enumerate(old.items())}
    if halves == ("one", "two"):
        refused("no certain place: .* a delegate keeps no names", adapters(old), new, names=old)
    else:
        replace_weights(adapters(old), new, "out.pte", names=dict(reversed(old.items())))
        assert weights() == raw(*new.values())


def test_constants_that_split_could_not_name_are_found_in_the_data_file():
    split(SAMPLES / "mlp.pte", "lean.pte", "w.ptd")
    new = SAMPLES / "mlp_retrained_external.ptd"
    replace_weights("w.ptd", new, "w.ptd", names=SAMPLES / "mlp_external.ptd")
    assert weights("lean.pte", "w.ptd") == raw(*open_data(new).values())


def test_an_unknown_backend_is_named_and_loses_no_key():
    old = random(3, 4)
    result = replace_weights(program([old], other_backend=True), {"w": -old}, "out.pte", names={"w": old})
    assert result.unchecked == ["SomeBackend"]
    assert list(open_program("out.pte").own_data) == [key_of(old), key_of(-old)]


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


@pytest.mark.parametrize("names", [None, {"tok.weight": random(4, 4)}])
def test_a_copy_in_the_program_beside_a_data_file_stops_the_job(names):
    table = random(4, 4)
    with open_program(program([table], named={"tok.weight": table})) as pte:
        tensor = next(value.val for value in pte.method().values if value.val.extra_tensor_info)
        tensor.extra_tensor_info.location = TensorDataLocation.EXTERNAL
        pte.save("m.pte")
    save_data("w.ptd", {"tok.weight": table})
    Path("broken.pte").write_text("not a program")
    refused("stale, .* of m.pte; run replace on that program", "w.ptd", {"tok.weight": -table}, names=names)


def test_a_constant_that_two_layers_share_in_a_data_file_is_not_changed_for_one():
    old = {"a.weight": random(4, 4), "b.weight": random(4, 4, seed=1), "a.bias": ZEROS, "b.bias": ZEROS}
    builder = ProgramBuilder()
    for name in "ab":
        method = builder.method(name)
        bias, weight = method.external("_tensor_constant0", ZEROS), old[f"{name}.weight"]
        method.output(
            method.call(
                "aten::addmm.out", bias, method.input((1, 4)), weight, 1, 1, out=method.tensor((1, 4))
            )
        )
    builder.save("m.pte", data="m.ptd")
    options = {"names": old, "data": "m.ptd", "data_output": "out.ptd"}
    refused("which other tensors share", "m.pte", {"a.bias": ZEROS + 1}, **options)
