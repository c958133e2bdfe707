"""Retraining, splitting and merging a delegated model, against the work that no tool could avoid."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from pyschema import xnnpack_schema as xnn
from pyschema.executorch import (
    ProgramBuilder,
    ProgramFile,
    map_weights,
    merge,
    open_program,
    replace_weights,
    split,
)
from pyschema.executorch.backends.payload import KEYED, join_payload
from pyschema.executorch.backends.xnnpack import XNNPACK
from pyschema.executorch.format.dtypes import Array
from scripts.bench.measure import Row, timed


def write_model(path: Path, weights: Mapping[str, Array]) -> ProgramFile:
    """Write a program with a delegate for each layer, as an exporter would."""
    width = len(weights["layers.0.bias"])
    builder = ProgramBuilder()
    forward = builder.method("forward")
    x = forward.input((1, width))
    for layer in range(len(weights) // 2):
        values, constants = [], [xnn.ConstantDataOffset()]
        for number, role in enumerate(("weight", "bias"), 1):
            array = weights[f"layers.{layer}.{role}"]
            key = sha256(array.data).hexdigest()
            builder.named_data[key] = array.data.toreadonly()
            constants.append(xnn.ConstantDataOffset(KEYED, array.nbytes, key))
            float32 = xnn.XNNDatatype.xnn_datatype_fp32
            values.append(
                xnn.XValue(xnn.XNNTensorValue(float32, array.ndim, list(array.shape), number, id_out=number))
            )
        graph = xnn.XNNGraph(
            "0", [xnn.XNode(xnn.XNNFullyConnected(0, 1, 2, 3))], values, constant_data=constants
        )
        y = forward.tensor((1, width))
        forward.delegate(XNNPACK.name, join_payload(XNNPACK.magic, graph.to_bytes(), b""), x, y)
        x = y
    forward.output(x)
    builder.save(path)
    return open_program(path)


def write_files(folder: Path, layers: int, width: int) -> None:
    """Write model.pte with its weights and its map, and retrained weights."""
    random = np.random.default_rng(0)
    old: dict[str, Array] = {}
    for layer in range(layers):
        old[f"layers.{layer}.weight"] = random.random((width, width), "f4")
        old[f"layers.{layer}.bias"] = random.random(width, "f4")
    write_model(folder / "model.pte", old)
    map_weights(folder / "model.pte", partial(write_model, folder / "out.pte"), old).save(folder / "map.json")
    save_file(old, folder / "old.safetensors")
    for array in old.values():
        array += random.random(width, "f4")
    save_file(old, folder / "new.safetensors")


def rows() -> Iterator[Row]:
    for layers, width in ((64, 2048), (1000, 32)):
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), layers, width)
            yield from _jobs(Path(folder), layers)


def _jobs(folder: Path, layers: int) -> Iterator[Row]:
    model, lean, data, output = (folder / name for name in ("model.pte", "lean.pte", "lean.ptd", "out.pte"))
    old, new = folder / "old.safetensors", folder / "new.safetensors"
    what = f"{layers:,} float32 delegates, {model.stat().st_size / 1e6:,.0f} MB"

    def save() -> None:
        open_program(model).save(output)

    def hash_and_save() -> None:
        """Every new key is a SHA-256."""
        with open_program(model) as pte:
            sha256(pte.buffer)
            pte.save(output)

    replace = partial(replace_weights, model, new, output)
    times = timed(
        lambda: replace(names=old), lambda: replace(map=folder / "map.json"), hash_and_save, rounds=3
    )
    yield Row(f"replace --names, {what}", "hashing and saving it", times[0], times[2])
    yield Row(f"replace --map, {what}", "hashing and saving it", times[1], times[2])
    times = timed(lambda: split(model, lean, data), lambda: merge(lean, data, output), save, rounds=3)
    yield Row(f"split, {what}", "saving it", times[0], times[2])
    yield Row(f"merge, {what}", "saving it", times[1], times[2])
