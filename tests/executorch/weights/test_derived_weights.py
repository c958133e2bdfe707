"""`replace` and `diff` on programs whose weights were quantized or fused, or came from another checkpoint."""

import hashlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import pyschema
from pyschema import xnnpack_schema as xnn
from pyschema.executorch import ProgramBuilder, diff_files, open_program, replace_weights, split
from pyschema.executorch.backends.payload import KEYED
from tests.support import run_cli
from tests.support.payloads import xnn_payload, xnn_tensor

TYPES = xnn.XNNDatatype


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, "f")


def uneven(rows, columns, seed=0):
    """A matrix whose rows have very different norms."""
    return random(rows, columns, seed=seed) * np.exp(2 * random(rows, 1, seed=seed))


def integers(array, limit=127, group=None):
    groups = array.reshape(-1, group or array.shape[1])
    scales = np.abs(groups).max(axis=1, keepdims=True) / limit
    return np.round(groups / scales).astype("i1").reshape(array.shape), scales.ravel()


def per_channel(array):
    values, scales = integers(array)
    return values, array.shape, TYPES.xnn_datatype_qcint8, xnn.PerChannelQuant(scales.tolist(), 0)


def per_group(array, group):
    values, scales = integers(array, 7, group)
    halves = (values + 8).astype("u1")
    quantization = xnn.PerChannelGroupQuant(scale=scales, channel_dim=0, group_size=group)
    return halves[:, ::2] | halves[:, 1::2] << 4, array.shape, TYPES.xnn_datatype_qbint4, quantization


def program(*layers, constants=(), named=None):
    """Save m.pte, with a delegate for each layer: a filter, which may be quantized, and perhaps a bias."""
    builder = ProgramBuilder()
    forward = builder.method("forward")
    for layer in layers:
        values, entries = [], []
        for number, each in enumerate(layer, 1):
            array, shape, *form = each if isinstance(each, tuple) else (each, each.shape)
            key = hashlib.sha256(array.tobytes()).hexdigest()
            builder.named_data[key] = array.tobytes()
            entries.append(xnn.ConstantDataOffset(KEYED, array.nbytes, key))
            values.append(xnn_tensor(number, shape, number, *form))
        forward.delegate("XnnpackBackend", xnn_payload([xnn.XNNFullyConnected(0, 1, 2, 3)], values, entries))
    forward.output(*constants, *(forward.constant(array, name) for name, array in (named or {}).items()))
    builder.save("m.pte")
    return "m.pte"


def refused(message, source, new, **options):
    with pytest.raises(pyschema.Error, match=message):
        replace_weights(source, new, "refused", **options)
    assert not Path("refused").exists()


def saved(tensors):
    save_file({key: np.array(each, order="C") for key, each in tensors.items()}, "w.safetensors")
    return "w.safetensors"


def outcome(source, tensors, **options):
    found = diff_files(source, saved(tensors), **options)
    return sorted(each.subject for each in found.differences), sorted(found.not_compared)


def norm(width):
    roles = ("weight", "bias", "running_mean", "running_var")
    found = {f"bn.{role}": random(width, seed=len(role)) for role in roles}
    return found | {"bn.running_var": np.exp(found["bn.running_var"])}


def fuse(tensors, layer, eps=1e-5):
    """A layer's filter and bias, with the batch norm fused into them."""
    wide = {key: each.astype("f") for key, each in tensors.items()}
    weight, factors = wide[f"{layer}.weight"], wide["bn.weight"] / np.sqrt(wide["bn.running_var"] + eps)
    bias = (wide.get(f"{layer}.bias", 0) - wide["bn.running_mean"]) * factors + wide["bn.bias"]
    return (weight.T * factors).T.copy(), bias


def last(array):
    return array.transpose(0, 2, 3, 1)


@pytest.mark.parametrize("shape", [(32, 16), (300, 2), (64, 512)])
@pytest.mark.parametrize("bits", [8, 4])
def test_a_tied_head_with_many_scales_stops_the_job(shape, bits):
    table = uneven(*shape)
    head = per_channel(table) if bits == 8 else per_group(table, min(shape[1], 32))
    source = program([head], named={"tok.weight": table})
    for names in (None, {"tok.weight": table}):
        refused("'tok.weight' seems to be quantized", source, {"tok.weight": -table}, names=names)
    differences, gaps = outcome(source, {"tok.weight": table})
    assert (differences, len(gaps)) == ([], 1)


@pytest.mark.parametrize("group", [None, 8])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_quantized_copy_whose_scales_are_not_known(group, transposed):
    table = uneven(32, 16)
    values = integers(table, group=group)[0]
    source = program(constants=[values.T.copy() if transposed else values], named={"tok.weight": table})
    refused("seems to be quantized", source, {"tok.weight": -table})
    split(program([per_channel(table)], named={"tok.weight": table}), "lean.pte", "w.ptd")
    Path("lean.pte").unlink()
    refused("seems to be quantized", "w.ptd", {"tok.weight": -table})


@pytest.mark.parametrize("shape", [(32, 16), (8, 3), (4, 4), (16, 256)])
def test_unrelated_quantized_weights_raise_no_alarm(shape):
    body, old = (
        {f"{part}{n}": uneven(*shape, seed=n + len(part) * 50) for n in range(30)} for part in ("b", "tok")
    )
    source = program(*([per_channel(each)] for each in body.values()), constants=old.values())
    new = body | {key: -each for key, each in old.items()}
    assert sorted(replace_weights(source, new, "out.pte", names=body | old).replaced) == sorted(old)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((16, 16, 3, 3), (0, 2, 3, 1)), ((8, 1, 3, 3), (1, 2, 3, 0)), ((4, 3, 1, 1), (0, 2, 3, 1))],
)
def test_a_layer_that_is_used_both_bare_and_fused(shape, axes):
    width = shape[0]
    old = {"c.weight": random(*shape), "c.bias": random(width, seed=1), "fc.weight": random(5, 7)} | norm(
        width
    )
    fused, bias = fuse(old, "c")
    source = program(
        [fused.transpose(axes), bias],
        [old["c.weight"].transpose(axes), old["c.bias"]],
        [old["fc.weight"]],
    )
    for key in ("c.weight", "c.bias"):
        for names in (old, {key: old[key]}):
            refused(f"'{key}' seems to be quantized or fused", source, {key: old[key] + 1}, names=names)
    assert replace_weights(source, old | {"fc.weight": random(5, 7) + 1}, "out.pte", names=old).replaced
    assert outcome(source, old)[0] == []


def test_a_fused_copy_of_a_named_weight():
    weight = random(8, 4, 3, 3)
    source = program([last(weight * random(8, 1, 1, 1))], named={"c.weight": weight})
    refused("seems to be quantized or fused", source, {"c.weight": -weight})


def test_layers_that_share_only_a_filter_keep_their_own_biases():
    weight, bias = random(8, 8), random(8)
    source = program([weight, bias], [weight, random(8, seed=1)])
    assert replace_weights(source, {"a.bias": -bias}, "out.pte", names={"a.bias": bias}).replaced == [
        "a.bias"
    ]


@pytest.mark.parametrize("form", ["plain", "fused", "quantized"])
def test_a_wrong_base_is_refused_although_the_changed_keys_match(form):
    old = {"body.weight": random(8, 16), "head.weight": random(3, 8)} | (norm(8) if form == "fused" else {})
    body = old["body.weight"]
    stored = fuse(old, "body") if form == "fused" else [per_channel(body) if form == "quantized" else body]
    source, head = program(stored, [old["head.weight"]]), {"head.weight": random(3, 8, seed=1)}
    for names in (old, {key: each for key, each in old.items() if "running" not in key}):
        assert replace_weights(source, names | head, "out.pte", names=names).contradicted == []
    wrong = old | {
        "body.weight": random(8, 16, seed=1) if form == "quantized" else body + random(8, 16, seed=1) / 100
    }
    refused("not exported with .* other values for 'body.weight'", source, wrong | head, names=wrong)
    # Without a new value for the body, the result is all that was asked for.
    result = replace_weights(source, wrong | head, "out.pte", names=wrong, skip="body.*")
    assert (result.replaced, result.contradicted) == (["head.weight"], ["body.weight"])


HEAD = {"head.weight": random(3, 5)}


def retrained(body, names):
    """Give a new head to a program that has the layer `body`, if `names` pass for what it was made of."""
    source = program(body, [HEAD["head.weight"]])
    return replace_weights(
        source, names | {"head.weight": random(3, 5, seed=1)}, "out.pte", names=names | HEAD
    )


@pytest.mark.parametrize("eps", [0, 1e-5, 3e-4, 0.8])
@pytest.mark.parametrize("quantized", [False, True])
def test_a_fused_layer_is_computed_from_the_old_weights(eps, quantized):
    old = {"c.weight": random(16, 64), "c.bias": random(16, seed=1)} | norm(16)
    weight, bias = fuse(old, "c", eps)
    body = [per_channel(weight) if quantized else weight, bias]
    assert retrained(body, old).unverified == []
    assert (
        retrained(body, {key: each.astype(ml_dtypes.bfloat16) for key, each in old.items()}).unverified == []
    )
    for key, each in old.items():
        with pytest.raises(
            pyschema.Error, match=f"other values for .*'{'bn.weight' if 'run' in key else key}'"
        ):
            retrained(body, old | {key: each * (1 + random(*each.shape, seed=7) / 100)})
    assert retrained(body, {"c.weight": old["c.weight"]}).unverified == ["c.weight"]


@pytest.mark.parametrize("zeroed", [np.s_[0, 0], np.s_[3], np.s_[:, ::2]])
def test_a_pruned_filter_is_checked_like_any_other(zeroed):
    dense = {"c.weight": random(16, 64), "c.bias": random(16, seed=1)} | norm(16)
    old = dense | {"c.weight": dense["c.weight"].copy()}
    old["c.weight"][zeroed] = 0
    result = retrained(list(fuse(old, "c")), old)
    assert (result.contradicted, result.unverified) == ([], [])
    with pytest.raises(pyschema.Error, match="other values for"):
        retrained(list(fuse(dense, "c")), old)


@pytest.mark.parametrize("size", [0, 1e-39, 1e-20, 1e-6])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_dead_channel_raises_no_alarm(size, dtype):
    old = {"c.weight": random(16, 64)} | norm(16)
    old["bn.running_var"] += 100
    for key, factor in (("c.weight", size), ("bn.running_mean", size), ("bn.running_var", size**2)):
        old[key][3] *= factor
    old["c.weight"][5, 0] = size
    old = {key: each.astype(dtype) for key, each in old.items()}
    result = retrained([each.astype(dtype).astype("f") for each in fuse(old, "c")], old)
    assert (result.contradicted, result.unverified) == ([], [])


@pytest.mark.parametrize("quantize", [per_channel, lambda array: per_group(array, 32)])
def test_a_quantized_weight_lies_within_half_a_step(quantize):
    weight = random(32, 64)
    assert retrained([quantize(weight)], {"w": weight}).unverified == []
    with pytest.raises(pyschema.Error, match="other values for 'w'"):
        retrained([quantize(weight)], {"w": weight + random(32, 64, seed=1) / 500})


@pytest.mark.parametrize("spread", [0.7, 1, 1.3], ids=["clipped", "fitted", "loose"])
@pytest.mark.parametrize("is_nearest", [True, False])
def test_other_quantizers_raise_no_alarm(spread, is_nearest):
    weight = random(32, 64)
    scales = (
        np.abs(weight).max(axis=1, keepdims=True)
        / 127
        * spread ** np.linspace(0.5, 1, 32, dtype="f")[:, None]
    )
    codes = np.clip(np.round(weight / scales + (0 if is_nearest else random(32, 64, seed=1) / 5)), -127, 127)
    quantization = xnn.PerChannelQuant(scales.ravel().tolist(), 0)
    body = codes.astype("i1"), weight.shape, TYPES.xnn_datatype_qcint8, quantization
    assert retrained([body], {"w": weight}).unverified == ([] if is_nearest else ["w"])


def test_the_command_counts_what_it_replaced_and_what_it_could_not_check():
    old = {"tok.weight": random(4, 4), "body.weight": random(8, 16)} | HEAD
    codes = integers(old["body.weight"])[0]
    source = program([old["head.weight"]], constants=[codes], named={"tok.weight": old["tok.weight"]})
    np.savez("new.npz", **old | {"head.weight": random(3, 5, seed=1)})
    lines = run_cli(
        "replace", source, "--names", saved(old), "--with", "new.npz", "-o", "o.pte"
    ).output.splitlines()
    assert lines[0] == "wrote o.pte, with 1 key replaced"
    assert lines[-1] == "m.pte could not be checked against --names in 1 key: 'body.weight'"


def test_a_frozen_quantized_body_may_be_passed_over_without_its_name():
    table, body = random(4, 4), random(8, 16)
    source = program([per_channel(body)], named={"tok": table})
    assert replace_weights(source, {"tok": -table, "w": body}, "out.pte", ignore_extra=True).ignored == ["w"]
    refused("'w', but may hold", source, {"tok": -table, "w": body + 0.1}, ignore_extra=True)


def test_zero_biases_are_known_by_the_quantized_filters_beside_them():
    old = {f"{name}.weight": random(8, 16, seed=ord(name)) for name in "ab"}
    zeros = np.zeros(8, "f")
    source = program(*([per_channel(each), zeros] for each in old.values()))
    replace_weights(source, {"b.bias": zeros + 1}, "out.pte", names={"b.bias": zeros, "a.bias": zeros} | old)
    with open_program("out.pte") as pte:
        biases = [pte.describe_delegate(each).weights[1].data for _, each in pte.delegates()]
        assert [bytes(pte.delegate_bytes(each)) for each in biases] == [
            zeros.tobytes(),
            (zeros + 1).tobytes(),
        ]


def test_a_shifted_weight_is_not_taken_for_a_fused_one():
    old = {"body.weight": random(8, 16), "head.weight": random(3, 8)}
    source, wrong = program(*([each] for each in old.values())), old | {"body.weight": old["body.weight"] + 1}
    refused("other values for 'body.weight'", source, wrong, names=wrong)
    assert outcome(source, wrong | norm(8))[0] == ["body.weight"]


def test_a_wrong_base_does_not_hide_the_copy_of_a_named_weight():
    table, wrong = random(4, 4), {"tok.weight": random(4, 4, seed=1)}
    refused(
        "has a copy that would go stale", program([table], named={"tok.weight": table}), wrong, names=wrong
    )


def test_a_batch_norms_counter_is_passed_over():
    old = {"w": random(3, 4), "bn.num_batches_tracked": np.array(0)}
    new = {key: each + 1 for key, each in old.items()}
    source = program(constants=[np.array(0)], named={"w": old["w"]})
    for names in (old, None):
        result = replace_weights(source, new, "out.pte", names=names)
        assert (result.replaced, result.ignored) == (["w"], ["bn.num_batches_tracked"])


LAYERS = {
    f"{name}.{role}": random(*shape, seed=ord(name))
    for name in "qk"
    for role, shape in [("weight", (8, 8)), ("bias", (8,))]
}


def two_layers():
    return program(*([LAYERS[f"{name}.weight"], LAYERS[f"{name}.bias"]] for name in "qk"))


def test_diff_says_what_it_compared():
    result = run_cli("diff", two_layers(), saved(LAYERS))
    assert result.exit_code == 0
    assert result.output.splitlines()[-1].startswith(
        "no differences in the values of 4 tensors found without"
    )
    result = run_cli("diff", program(named=LAYERS), saved(LAYERS))
    assert (result.exit_code, result.output) == (0, "no differences\n")


def test_diff_of_swapped_and_transposed_weights():
    source = two_layers()
    for role in ("weight", "bias"):
        swapped = LAYERS | {f"q.{role}": LAYERS[f"k.{role}"], f"k.{role}": LAYERS[f"q.{role}"]}
        assert outcome(source, swapped) == (["k.weight", "q.weight"], [])
    assert outcome(source, LAYERS | {"q.weight": LAYERS["q.weight"].T}) == ([], ["q.weight"])


def test_a_transposition_that_the_exporter_folded_is_no_difference():
    builder, weight = ProgramBuilder(), random(3, 4)
    forward = builder.method("forward")
    forward.output(
        forward.call("aten::mm.out", forward.input((1, 4)), weight.T.copy(), out=forward.tensor((1, 3)))
    )
    builder.save("m.pte")
    assert outcome("m.pte", {"fc.weight": weight}) == ([], [])


def test_a_weight_may_be_used_with_a_second_bias():
    source = program(*([LAYERS[f"{a}.weight"], LAYERS[f"{b}.bias"]] for a, b in ("qq", "kk", "qk")))
    assert outcome(source, LAYERS) == ([], [])


def test_ignoring_every_weight_leaves_nothing_compared():
    source = program([per_channel(random(8, 8))], constants=[np.array(0)])
    tensors = {"w": random(8, 8), "bn.num_batches_tracked": np.array(0)}
    assert outcome(source, tensors, ignore=["missing-weights"]) == ([], ["all weights"])


def test_of_tied_keys_a_program_may_name_only_one():
    table = random(8, 4)
    source = program(named={"head.weight": table})
    assert outcome(source, {"head.weight": table, "tok.weight": table}) == ([], [])
    assert outcome(source, {"head.weight": table, "tok.weight": -table}) == (["tok.weight"], [])


def test_a_stale_quantized_head_is_a_difference():
    table = uneven(32, 16)
    source = program([per_channel(uneven(32, 16, seed=1))], named={"tok.weight": table})
    assert len(outcome(source, {"tok.weight": table})[0]) == 1


def test_only_the_layer_before_a_batch_norm_may_have_been_fused():
    old = {f"{name}.weight": random(8, 8, 3, 3, seed=ord(name)) for name in "ab"} | norm(8)
    old |= {"a.bias": random(8, seed=20), "b.bias": random(8, seed=21)}
    fused, bias = fuse(old, "a")
    source = program([last(fused), bias], [last(old["b.weight"]), old["b.bias"]])
    assert outcome(source, old) == ([], [])
    assert outcome(source, old | {"bn.bias": old["bn.bias"] + 0.01}) == (
        sorted(["a.bias", *norm(8)]),
        ["a.weight"],
    )
    nudged = old["b.weight"].copy()
    nudged[0, 0, 0, 0] += 1
    assert outcome(source, old | {"b.weight": nudged, "b.bias": -old["b.bias"]}) == (
        ["b.bias", "b.weight"],
        [],
    )


def test_diff_does_not_take_nearly_equal_fused_layers_for_equal():
    old = {"c.weight": random(16, 64)} | norm(16)
    source = program([each.astype("f2").astype("f") for each in fuse(old, "c")])
    nudged = old | {"c.weight": old["c.weight"] * np.float32(1.001)}
    assert diff_files(source, saved(nudged)).exit_status == 2

    # A bias of zeros could be float16, but the filter beside it shows that it was not.
    old |= {"bn.bias": np.zeros(16, "f"), "bn.running_mean": np.zeros(16, "f")}
    source = program(list(fuse(old, "c")))
    assert outcome(source, old) == ([], [])
    assert "bn.bias" in outcome(source, old | {"bn.bias": np.full(16, 1e-5, "f")})[0]


def test_a_batch_norm_without_parameters():
    statistics = {"bn.running_mean": np.zeros(4, "f"), "bn.running_var": np.ones(4, "f")}
    source = program([random(4, 9)], [np.full((1, 1, 1, 4), 0.999995, "f"), np.zeros(4, "f")])
    assert outcome(source, statistics | {"c.weight": random(4, 9)}) == ([], [])


def test_a_data_file_with_a_delegates_weights_stands_for_the_checkpoint():
    split(program([random(8, 8, seed=5)]), "other.pte", "other.ptd")
    split(two_layers(), "lean.pte", "w.ptd")
    for pair in (("m.pte", "w.ptd"), ("w.ptd", "m.pte"), ("w.ptd", saved(LAYERS)), (saved(LAYERS), "w.ptd")):
        assert diff_files(*pair).exit_status == 0
    assert diff_files("lean.pte", "w.ptd", data=(["w.ptd"], [])).exit_status == 0
    assert len(diff_files("m.pte", "other.ptd").differences) == 1
    differences, gaps = outcome("w.ptd", LAYERS | {"q.bias": random(8, seed=9)})
    assert (differences, len(gaps), gaps[-1]) == ([], 2, "q.bias")
