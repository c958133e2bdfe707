import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from pyschema import xnnpack_schema as xnn
from pyschema.executorch import ProgramBuilder, diff_files, inspect_file, open_data, save_data, split
from tests.support import run_cli
from tests.support.payloads import delegated, xnn_payload, xnn_tensor
from tests.support.weights import SAMPLES

MLP = SAMPLES / "mlp.pte"
WEIGHTS = dict(open_data(SAMPLES / "mlp_external.ptd"))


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


@pytest.mark.parametrize(
    "program", ["mlp.pte", "mlp_external.pte", "xnnpack_named.pte", "xnnpack_inline.pte"]
)
def test_a_program_and_its_checkpoint(saved, program):
    assert diff_files(SAMPLES / program, saved(WEIGHTS)).exit_status == 0
    nudged = WEIGHTS["fc2.weight"].copy()
    nudged[1, 1] += 0.25
    changed = saved(WEIGHTS | {"fc2.weight": nudged})
    for pair in ((SAMPLES / program, changed), (changed, SAMPLES / program)):
        (difference,) = diff_files(*pair).differences
        assert (difference.subject, difference.change.changed) == ("fc2.weight", 1)
        assert diff_files(*pair, atol=0.3).exit_status == 0


def test_what_only_one_side_has(saved):
    tensors = {key: value for key, value in WEIGHTS.items() if key != "fc1.bias"}
    assert lines(MLP, saved(tensors | {"extra": np.ones(5, "f4")})) == [
        "extra: only in the checkpoint (float32[5])",
        "forward: constant 1: only in the program (float32[8])",
    ]


def test_equal_values_of_another_dtype(saved):
    wide = saved(WEIGHTS | {"fc2.bias": WEIGHTS["fc2.bias"].astype("f8")})
    assert (
        lines(MLP, wide)
        == lines(SAMPLES / "mlp_external.pte", wide)
        == ["fc2.bias: float32[3] -> float64[3]"]
    )


def test_a_stale_copy_of_a_tied_weight(tmp_path):
    old, new = SAMPLES / "tied_old.safetensors", SAMPLES / "tied_new.safetensors"
    program, data = tmp_path / "t.pte", tmp_path / "t.ptd"
    split(SAMPLES / "tied_xnnpack.pte", program, data, names=old)
    assert diff_files(program, old).exit_status == 0
    entries = {key: open_data(data).get_entry(key) for key in open_data(data)}
    save_data(data, entries | {"tok.weight": load_file(new)["tok.weight"]})
    (line,) = lines(program, new)
    assert "(XnnpackBackend): filter of operator" in line and "only in the program" in line


def filter_program(path, array):
    tensor, entry = xnn_tensor(1, array.shape, 1), xnn.ConstantDataOffset(0, array.nbytes)
    payload = xnn_payload([xnn.XNNConv2d(filter_id=1)], [tensor], [entry], array.tobytes())
    return delegated(path, "XnnpackBackend", payload)


def test_a_filter_with_its_channels_last(tmp_path, saved):
    weight = np.random.default_rng(0).random((4, 3, 2, 2), "f4")
    program = filter_program(tmp_path / "m.pte", weight.transpose(0, 2, 3, 1))
    assert diff_files(program, saved({"conv.weight": weight})).exit_status == 0
    assert diff_files(program, saved({"conv.weight": weight[::-1]})).exit_status == 1


def test_what_the_exporter_may_have_changed_is_not_compared(tmp_path, saved):
    weight = np.random.default_rng(0).random((4, 3, 2, 2), "f4")
    fused = filter_program(tmp_path / "m.pte", 2 * weight.transpose(0, 2, 3, 1))
    tensors = {
        "conv.weight": weight,
        "bn.running_var": np.ones(4, "f4"),
        "bn.num_batches_tracked": np.array(3),
    }
    found = diff_files(fused, saved(tensors))
    assert (found.differences, sorted(found.not_compared)) == ([], ["bn.running_var", "conv.weight"])

    quantised = SAMPLES / "q8_xnnpack.pte"
    shape = inspect_file(quantised).methods[0].delegates[0].weights[0].shape
    assert diff_files(quantised, saved({"fc.weight": np.ones(shape, "f4")})).not_compared == ["fc.weight"]

    opaque = delegated(tmp_path / "o.pte", "Other", b"graph")
    assert diff_files(opaque, saved({"w": weight})).not_compared == ["w"]
    assert diff_files(opaque, saved({"w": weight}), ignore=["missing-weights"]).not_compared == [
        "all weights"
    ]


def test_a_literal_is_no_difference(tmp_path, saved):
    builder = ProgramBuilder()
    forward = builder.method("forward")
    forward.output(
        forward.call("aten::mul.out", forward.input((2,)), np.ones(2, "f4"), out=forward.tensor((2,)))
    )
    builder.save(tmp_path / "m.pte")
    found = diff_files(tmp_path / "m.pte", saved({}))
    assert (found.differences, found.notes[0][:20]) == ([], "left out: 1 constant")


def test_a_data_file_and_a_checkpoint(saved):
    assert diff_files(SAMPLES / "mlp_external.ptd", saved(WEIGHTS)).exit_status == 0
    assert len(lines(SAMPLES / "mlp_retrained_external.ptd", saved(WEIGHTS))) == 4


def test_a_cache_of_zeros_needs_no_stored_value(tmp_path, saved):
    builder = ProgramBuilder()
    forward = builder.method("forward")
    x, cache = forward.input((5,)), forward.tensor((5,))
    forward.output(forward.call("aten::mul.out", x, cache, out=forward.tensor((5,))))
    builder.save(tmp_path / "m.pte")
    found = diff_files(tmp_path / "m.pte", saved({"cache": np.zeros(5, "f4")}))
    assert (found.differences, found.not_compared) == ([], ["all weights"])
    assert lines(tmp_path / "m.pte", saved({"cache": np.ones(5, "f4")})) == [
        "cache: only in the checkpoint (float32[5])"
    ]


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
