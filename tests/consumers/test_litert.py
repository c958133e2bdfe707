"""LiteRT runs the .tflite models that we have edited."""

import dataclasses
import io
import mmap
import re
import shutil
import subprocess
import sys
import zipfile

import flatbuffers
import numpy as np
import pytest

import pyschema
from tests.support import CORPUS, ROOT, load_text, need_module, run_cli

pytestmark = [pytest.mark.witness, pytest.mark.corpus]

FOLDER = CORPUS / "schemas" / "tflite"
WEIGHT = np.array([[1, 2], [3, 4]], np.float32)
BIAS = np.array([10, 20], np.float32)
LABELS = {"labels.txt": b"cat\ndog\n", "vocab.txt": b"a b c " * 100}


def dense_model(weights_outside):
    """`WEIGHT @ x + BIAS`, written by LiteRT's own object API."""
    api = need_module("ai_edge_litert.schema_py_generated")

    def make(cls, **fields):
        made = cls()
        vars(made).update(fields)
        return made

    def pack():
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        data = bytes(builder.Output())
        return data + bytes(-len(data) % 16)

    shapes = {"x": [1, 2], "weight": [2, 2], "bias": [2], "y": [1, 2]}
    tensors = [make(api.TensorT, name=name, shape=shape) for name, shape in shapes.items()]
    tensors[1].buffer, tensors[2].buffer = 1, 2
    dense = make(api.OperatorT, inputs=[0, 1, 2], outputs=[3])
    graph = make(api.SubGraphT, tensors=tensors, inputs=[0], outputs=[3], operators=[dense], name="main")
    code = make(api.OperatorCodeT, builtinCode=9, deprecatedBuiltinCode=9)
    model = make(api.ModelT, version=3, operatorCodes=[code], subgraphs=[graph], description="old")
    contents = [WEIGHT.tobytes(), BIAS.tobytes()]
    if not weights_outside:
        model.buffers = [api.BufferT(), *(make(api.BufferT, data=list(each)) for each in contents)]
        return pack()
    # As ai-edge-quantizer does: pack once to learn the size, then again with the weights' positions.
    model.buffers = [api.BufferT(), *(make(api.BufferT, offset=1, size=len(each)) for each in contents)]
    start = len(pack())
    model.buffers[1].offset, model.buffers[2].offset = start, start + 16
    return pack() + b"".join(each.ljust(16, b"\0") for each in contents)


def with_zip(data):
    file = io.BytesIO(data)
    with zipfile.ZipFile(file, "a") as archive:
        for name, content in LABELS.items():
            archive.writestr(name, content)
    return file.getvalue()


def files_in(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def infer(path, x=(1, 1)):
    interpreter = need_module("ai_edge_litert.interpreter").Interpreter(model_path=str(path))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.array([x], np.float32))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0].tolist()


@pytest.fixture(scope="module")
def tflite():
    return pyschema.load(FOLDER / "schema.fbs")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Runs examples/edit_tflite.py beside a mirror generated as its docstring says."""
    folder = tmp_path_factory.mktemp("example")
    script = shutil.copy(ROOT / "examples" / "edit_tflite.py", folder)
    assert run_cli("generate", FOLDER / "schema.fbs", "-o", folder / "tflite_mirror").exit_code == 0
    return lambda *args: subprocess.run([sys.executable, script, *args], capture_output=True, text=True)


@pytest.mark.parametrize("has_zip", [False, True], ids=["no zip", "zip"])
@pytest.mark.parametrize("weights_outside", [False, True], ids=["weights inside", "weights outside"])
def test_the_example_keeps_what_follows_the_buffer(example, tflite, weights_outside, has_zip, tmp_path):
    old, new, values = tmp_path / "old.tflite", tmp_path / "new.tflite", tmp_path / "weight.npy"
    data = dense_model(weights_outside)
    old.write_bytes(with_zip(data) if has_zip else data)
    np.save(values, 2 * WEIGHT)
    assert infer(old) == [13, 27]

    description = "a description long enough to move all that follows it " * 3
    done = example(old, new, "--description", description, "--weight", "weight", values)
    assert done.returncode == 0, done.stderr
    assert infer(new) == [16, 34]
    model = tflite.root.from_bytes(new.read_bytes())
    assert model.description == description
    assert [buffer.offset > 1 for buffer in model.buffers] == [False, weights_outside, weights_outside]
    assert all(buffer.offset % 16 == 0 for buffer in model.buffers)
    if has_zip:
        assert files_in(new) == LABELS
    if has_zip or weights_outside:
        with pytest.raises(pyschema.EncodeError, match="drop_trailing=True"):
            model.to_bytes()


def test_the_example_leaves_a_tensor_alone_that_shared_the_weight(example, tflite, tmp_path):
    old, new, values = tmp_path / "old.tflite", tmp_path / "new.tflite", tmp_path / "bias.npy"
    model = tflite.root.from_bytes(dense_model(False))
    tensors = model.subgraphs[0].tensors
    tensors.append(dataclasses.replace(tensors[2], name="twin"))
    old.write_bytes(model.to_bytes())
    np.save(values, -BIAS)
    assert example(old, new, "--weight", "twin", values).returncode == 0
    assert infer(new) == [13, 27]

    np.save(values, BIAS.astype(np.int32))
    refused = example(old, tmp_path / "none.tflite", "--weight", "bias", values)
    assert refused.stderr == "error: bias is float32[2], but the new values are int32[2]\n"
    assert not (tmp_path / "none.tflite").exists()


def test_a_buffer_that_mentions_no_data_is_one_that_litert_takes(tflite, tmp_path):
    model = tflite.root.from_bytes(dense_model(False))
    model.buffers[0] = tflite["Buffer"]()
    (tmp_path / "m.tflite").write_bytes(model.to_bytes())
    assert infer(tmp_path / "m.tflite") == [13, 27]


def test_a_model_of_a_newer_schema_is_edited_in_place(tmp_path):
    """Our schema lacks a field that the model stores, so it cannot be written anew without a loss."""
    text, count = re.subn(r"\bbuiltin_code:BuiltinOperator;", "", (FOLDER / "schema.fbs").read_text("utf-8"))
    assert count == 1
    older = load_text(text).root
    path, original = tmp_path / "m.tflite", with_zip(dense_model(False))
    path.write_bytes(original)
    with pytest.raises(pyschema.EncodeError, match="drop_unknown=True"):
        older.from_bytes(original).to_bytes(drop_trailing=True)

    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        model = older.view(mapped, writable=True)
        model.buffers[2].data = (-BIAS).tobytes()
        del model
    assert infer(path) == [-7, -13]
    assert path.read_bytes() == original.replace(BIAS.tobytes(), (-BIAS).tobytes())
    assert files_in(path) == LABELS
