import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from pyschema import xnnpack_schema as xnn
from pyschema.executorch import diff_files, open_data, save_data, split
from tests.support import run_cli
from tests.support.layers import program, random
from tests.support.payloads import delegated, xnn_payload, xnn_tensor
from tests.support.weights import SAMPLES

MLP = SAMPLES / "mlp.pte"
WEIGHTS = dict(open_data(SAMPLES / "mlp_external.ptd"))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved(tmp_path):
    def save(tensors):
        save_file(
            {key: np.ascontiguousarray(each) for key, each in tensors.items()}, tmp_path / "w.safetensors"
        )
        return tmp_path / "w.safetensors"

    return save


def lines(*paths, **options):
    return list(map(str, diff_files(*paths, **options).differences))


@pytest.mark.parametrize("name", ["mlp.pte", "mlp_external.pte", "xnnpack_named.pte", "xnnpack_inline.pte"])
def test_a_program_and_its_checkpoint(saved, name):
    assert diff_files(SAMPLES / name, saved(WEIGHTS)).exit_status == 0
    nudged = WEIGHTS["fc2.weight"].copy()
    nudged[1, 1] += 0.25
    changed = saved(WEIGHTS | {"fc2.weight": nudged})
    for pair in ((SAMPLES / name, changed), (changed, SAMPLES / name)):
        (difference,) = diff_files(*pair).differences
        assert (difference.subject, difference.change.changed) == ("fc2.weight", 1)
        assert diff_files(*pair, atol=0.3).exit_status == 0


def test_equal_values_of_another_dtype(saved):
    wide = saved(WEIGHTS | {"fc2.bias": WEIGHTS["fc2.bias"].astype("f8")})
    assert (
        lines(MLP, wide)
        == lines(SAMPLES / "mlp_external.pte", wide)
        == ["fc2.bias: float32[3] -> float64[3]"]
    )


def test_a_stale_copy_of_a_tied_weight(tmp_path):
    old, new = SAMPLES / "tied_old.safetensors", SAMPLES / "tied_new.safetensors"
    lean, data = tmp_path / "t.pte", tmp_path / "t.ptd"
    split(SAMPLES / "tied_xnnpack.pte", lean, data, names=old)
    assert diff_files(lean, old).exit_status == 0
    entries = {key: open_data(data).get_entry(key) for key in open_data(data)}
    save_data(data, entries | {"tok.weight": load_file(new)["tok.weight"]})
    (line,) = lines(lean, new)
    assert "filter of operator" in line and "only in the program" in line


def filter_program(path, array):
    tensor, entry = xnn_tensor(1, array.shape, 1), xnn.ConstantDataOffset(0, array.nbytes)
    payload = xnn_payload([xnn.XNNConv2d(filter_id=1)], [tensor], [entry], array.tobytes())
    return delegated(path, "XnnpackBackend", payload)


def test_a_filter_with_its_channels_last(tmp_path, saved):
    weight = np.random.default_rng(0).random((4, 3, 2, 2), "f4")
    source = filter_program(tmp_path / "m.pte", weight.transpose(0, 2, 3, 1))
    assert diff_files(source, saved({"conv.weight": weight})).exit_status == 0
    assert diff_files(source, saved({"conv.weight": weight[::-1]})).exit_status == 1


def test_a_data_file_and_a_checkpoint(saved):
    assert diff_files(SAMPLES / "mlp_external.ptd", saved(WEIGHTS)).exit_status == 0
    assert len(lines(SAMPLES / "mlp_retrained_external.ptd", saved(WEIGHTS))) == 4


def test_shards_by_their_folder_or_index(tmp_path):
    homes = {key: f"model-0000{key[2]}-of-00002.safetensors" for key in WEIGHTS}
    for name in set(homes.values()):
        save_file({key: WEIGHTS[key] for key in homes if homes[key] == name}, tmp_path / name)
    assert run_cli("diff", MLP, tmp_path).exit_code == 0
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": homes}))
    assert run_cli("diff", index, SAMPLES / "xnnpack_named.pte").exit_code == 0
    assert run_cli("diff", index, SAMPLES / "mlp_retrained_external.ptd").exit_code == 1
    assert run_cli("diff", MLP, tmp_path / homes["fc1.bias"]).exit_code == 1


def test_metadata_counts_within_one_format(tmp_path):
    a, b = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    save_file(WEIGHTS, a, {"step": "1"})
    save_file(WEIGHTS, b, {"step": "2"})
    assert lines(a, b) == ["metadata step: '1' -> '2'"]
    assert lines(a, b, ignore=["debug-info"]) == lines(a, SAMPLES / "mlp_external.ptd") == []


def outcome(source, checkpoint, **options):
    found = diff_files(source, checkpoint, **options)
    return [difference.subject for difference in found.differences], found.not_compared


def test_what_only_one_side_has(saved):
    assert lines(MLP, saved(WEIGHTS | {"extra": np.ones(5, "f4")})) == [
        "extra: only in the checkpoint (float32[5])"
    ]
    (line,) = lines(MLP, saved({key: value for key, value in WEIGHTS.items() if key != "fc1.bias"}))
    assert line.startswith("forward: constant 1 (float32[8], read by") and line.endswith(
        "only in the program"
    )


@pytest.mark.parametrize(
    "made", [lambda w: 2 * w, lambda w: (30 * w).astype("i1")], ids=["fused", "quantised"]
)
def test_what_the_exporter_may_have_computed_is_not_compared(saved, made):
    tensors = {
        "conv.weight": random(4, 3),
        "bn.running_var": random(4),
        "bn.num_batches_tracked": np.array(3),
    }
    source = program([made(tensors["conv.weight"])])
    differences, gaps = outcome(source, saved(tensors))
    assert (differences, sorted(gaps)[:2], len(gaps)) == ([], ["bn.running_var", "conv.weight"], 3)
    assert outcome(source, saved(tensors), ignore=["missing-weights"]) == ([], ["all weights"])


@pytest.mark.parametrize("more", [{"constants": [np.ones(2, "f")]}, {"other_backend": b"opaque"}])
def test_what_no_key_accounts_for_is_not_compared(saved, more):
    source, checkpoint = program([random(4, 3)], **more), saved({"w": random(4, 3)})
    assert diff_files(source, checkpoint).exit_status == 2
    assert diff_files(source, checkpoint, ignore=["missing-weights"]).exit_status == 0


LAYERS = {"q.weight": random(8, 8), "q.bias": random(8), "k.weight": random(8, 8, seed=1)}


def two_layers():
    return program([LAYERS["q.weight"], LAYERS["q.bias"]], [LAYERS["k.weight"]])


def test_the_last_line_says_what_was_compared(saved):
    result = run_cli("diff", two_layers(), saved(LAYERS))
    assert result.exit_code == 0
    assert result.output.startswith("no differences in the values of 3 tensors found without a name")
    result = run_cli("diff", program(named=LAYERS), saved(LAYERS))
    assert (result.exit_code, result.output) == (0, "no differences\n")


def test_retrained_weights_without_names(saved):
    new = saved({key: array + 0.1 for key, array in LAYERS.items()})
    assert diff_files(two_layers(), new).exit_status == 1
    assert sorted(diff_files(two_layers(), new, atol=1).not_compared) == ["k.weight", "q.weight"]


def test_a_transposed_weight(saved):
    assert outcome(two_layers(), saved(LAYERS | {"q.weight": LAYERS["q.weight"].T})) == ([], ["q.weight"])
    assert outcome(MLP, saved(WEIGHTS | {"fc1.weight": WEIGHTS["fc1.weight"].T})) == (["fc1.weight"], [])
    folded = program(constants=[LAYERS["q.weight"].T.copy()])
    assert outcome(folded, saved({"w": LAYERS["q.weight"]})) == ([], [])


def test_of_tied_keys_a_program_may_name_only_one(saved):
    table = random(8, 4)
    source = program(named={"head": table})
    assert outcome(source, saved({"head": table, "tok": table})) == ([], [])
    assert outcome(source, saved({"head": table, "tok": -table})) == (["tok"], [])


def test_a_data_file_with_a_delegates_weights_stands_for_the_checkpoint(saved):
    split(program([random(8, 8, seed=5)]), "other.pte", "other.ptd")
    split(two_layers(), "lean.pte", "w.ptd")
    for pair in (("m.pte", "w.ptd"), ("w.ptd", "m.pte"), ("w.ptd", saved(LAYERS)), (saved(LAYERS), "w.ptd")):
        assert diff_files(*pair).exit_status == 0
    assert diff_files("lean.pte", "w.ptd", data=(["w.ptd"], [])).exit_status == 0
    assert diff_files("m.pte", "other.ptd").exit_status == 2
    differences, gaps = outcome("w.ptd", saved(LAYERS | {"q.bias": random(8, seed=9)}))
    assert (differences, len(gaps), gaps[0]) == ([], 2, "q.bias")
