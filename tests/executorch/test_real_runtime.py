"""What we write, on ExecuTorch's own runtime and in its Python reader."""

import runpy
import shutil

import numpy as np
import pytest

from pyschema.executorch import (
    ProgramBuilder,
    TensorSequence,
    merge,
    open_data,
    open_program,
    replace_weights,
    save_data,
    split,
    upgrade,
)
from pyschema.executorch.data.any_format import read_weights
from pyschema.executorch.format.writing import save_images
from tests.support import CORPUS, ROOT, corpus_files, need_module
from tests.support.executorch_runtime import assert_recorded_outputs, load, run
from tests.support.weights import SAMPLES, contents, data_files, expected

pytestmark = pytest.mark.witness


def test_the_example_exporter_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / "export_mlp.py")
    x, w = np.array([[1, -2, 3, 0.5]], np.float32), open_data("mlp.ptd")
    wanted = np.maximum(x @ w["fc1.weight"] + w["fc1.bias"], 0) @ w["fc2.weight"] + w["fc2.bias"]
    np.testing.assert_allclose(run(load("mlp.pte", "mlp.ptd"), x)[0], wanted, rtol=1e-5)


def test_the_example_made_of_dataclasses_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / "program_by_hand.py")
    x = np.arange(4, dtype=np.float32)
    assert run(load("add.pte"), x, x * 10)[0].tolist() == [0, 11, 22, 33]


def test_all_that_the_builder_makes_runs(tmp_path):
    builder = ProgramBuilder()
    rows = TensorSequence(
        "float32", [np.ones((1, 2), "f4"), np.zeros((0, 2), "f4"), np.full((2, 2), 2, "f4")]
    )
    lists = builder.method("lists")
    joined = lists.call("aten::cat.out", rows, 0, out=lists.tensor((3, 2)))
    parts = [lists.tensor((1, 2)), lists.tensor((2, 2))]
    lists.call("aten::split_with_sizes_copy.out", joined, [1, 2], 0, out=parts)
    top = lists.tensor((3,)), lists.tensor((3,), "int64")
    lists.call("aten::max.dim_max", joined, 1, False, out=top)
    picked = lists.call("aten::index.Tensor_out", joined, [None, np.array([1])], out=lists.tensor((3, 1)))
    lists.output(parts[1], top[0], picked, 7)

    count = builder.method("count")
    total = count.state(np.array([10], "f4"), "total")
    summed = count.call("aten::add.out", total, count.input((1,)), 1, out=count.tensor((1,)))
    count.call("aten::copy_", total, summed, False)
    count.output(summed)

    relu = builder.method("relu")
    relu.output(
        relu.call("aten::relu.out", relu.input((8,), dynamic=True), out=relu.tensor((8,), dynamic=True))
    )
    builder.save(tmp_path / "all.pte")

    module = load(tmp_path / "all.pte")
    *tensors, number = run(module, method="lists")
    assert [each.tolist() for each in tensors] == [[[2, 2], [2, 2]], [1, 2, 2], [[1], [2], [2]]]
    assert number == 7
    assert [run(module, np.ones(1, "f4"), method="count")[0].item() for _ in range(2)] == [11, 12]
    assert run(module, np.array([-1, 2], "f4"), method="relu")[0].tolist() == [0, 2]


def test_a_program_whose_only_constant_is_empty_runs(tmp_path):
    builder = ProgramBuilder()
    method = builder.method()
    method.output(
        method.call("aten::cat.out", [np.zeros(0, "f4"), method.input((2,))], 0, out=method.tensor((2,)))
    )
    builder.save(tmp_path / "empty.pte")
    assert run(load(tmp_path / "empty.pte"), np.ones(2, "f4"))[0].tolist() == [1, 1]


def test_a_built_delegate_call_runs(tmp_path):
    x = np.arange(8, dtype="f4").reshape(2, 4)
    with open_program(SAMPLES / "xnnpack_named.pte") as pte:
        builder = ProgramBuilder()
        builder.named_data.update(pte.named_data)
        method = builder.method()
        y = method.tensor((2, 3))
        method.delegate(
            "XnnpackBackend", pte.delegate_payload(pte.method().delegates[0]), method.input((2, 4)), y
        )
        method.output(y)
        builder.save(tmp_path / "out.pte")
    assert run(load(tmp_path / "out.pte"), x)[0].tolist() == run(load(pte.path), x)[0].tolist()


@pytest.mark.corpus
@pytest.mark.parametrize("path", corpus_files("executorch/*.pte"))
def test_a_program_gives_its_recorded_outputs_after_each_rewrite(path, tmp_path):
    facts = expected(path)
    runs = facts.get("runs") or facts["eager_runs"]
    pte, ptd = tmp_path / "model.pte", tmp_path / "model.ptd"
    data = data_files(path)
    if path.name == "v0_6_tied_external.pte":  # Its data file lacks two keys, which only `merge` can restore.
        merge(path, data, path := tmp_path / "merged.pte")
        data = []
    elif len(data) > 1:  # The Python binding takes only one.
        save_data(ptd, open_data(*data))
    elif data:
        upgrade(data[0], ptd)

    upgrade(path, pte)
    assert_recorded_outputs(load(pte, ptd if data else None), runs)
    with open_program(pte) as opened:
        opened.save(pte)
    assert_recorded_outputs(load(pte, ptd if data else None), runs)
    keys = split(pte, pte, ptd).keys
    assert_recorded_outputs(load(pte, ptd if keys else None), runs)
    merge(pte, [ptd], pte)
    assert_recorded_outputs(load(pte), runs)
    if data:
        merge(path, data, pte)
        assert_recorded_outputs(load(pte), runs)


@pytest.mark.corpus
def test_replaced_weights_give_the_retrained_models_outputs(tmp_path):
    runs = expected(CORPUS / "executorch" / "mlp_retrained_external.pte")["runs"]
    retrained = SAMPLES / "mlp_retrained_external.ptd"
    ptd = shutil.copy(SAMPLES / "mlp_external.ptd", tmp_path)
    merge(SAMPLES / "mlp_external.pte", [ptd], tmp_path / "merged.pte")
    replace_weights(ptd, retrained, ptd)
    assert_recorded_outputs(load(SAMPLES / "mlp_external.pte", ptd), runs)
    replace_weights(tmp_path / "merged.pte", retrained, tmp_path / "merged.pte")
    assert_recorded_outputs(load(tmp_path / "merged.pte"), runs)


@pytest.mark.parametrize("name", ["tensors_and_blobs.ptd", "v0_6_dev_tensors_and_blobs.ptd"])
def test_executorchs_reader_opens_our_data_files(name, tmp_path):
    serialize = need_module("executorch.extension.flat_tensor.serialize.serialize")
    cord = need_module("executorch.exir._serialize._cord")

    weights = read_weights(SAMPLES / name)
    weights.metadata = {"format": "pt"}
    save_images([(tmp_path / "out.ptd", weights.image())])
    payload = serialize.FlatTensorSerializer().deserialize(cord.Cord((tmp_path / "out.ptd").read_bytes()))
    found = {
        key: (
            (layout := entry.tensor_layout)
            and (layout.scalar_type, tuple(layout.sizes), tuple(layout.dim_order)),
            bytes(payload.buffers[entry.buffer_index]),
        )
        for key, entry in payload.named_data.items()
    }
    assert found == contents(SAMPLES / name)
